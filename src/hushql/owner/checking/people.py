"""Finds columns that name people whom the policy does not protect in that table, such as an order's seller.

A row has one owner. Removing anyone else whom it names leaves the row in place, so the guarantee says nothing of it.
"""

from collections.abc import Iterator, Sequence

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_equal, call, present
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Filter, Join
from hushql.algebra.types import INTEGER, common
from hushql.core.units.ownership import with_owner
from hushql.engines import Engine
from hushql.engines.engine import Finding
from hushql.owner.checking import names
from hushql.owner.checking.declared import DeclaredKeys
from hushql.owner.checking.references import Evidence, Reference, can_identify, count_rows, guessed_references
from hushql.policy import Link, Table, TableKey
from hushql.policy.catalog import Catalog


def other_people(engine: Engine, catalog: Catalog, table: Table, declared: DeclaredKeys) -> Iterator[Finding]:
    """A warning for each column of the table that names people other than a row's owner.

    The engine reads the rows, and `catalog` says whose they are. For `init`, that is not yet the engine's own catalog.
    """
    people = [each for each in catalog.tables.values() if _belongs_to_people(each, catalog)]
    settled = {_owner_column(table)}
    for reference in sorted(_references(engine, table, people, declared), key=lambda each: each.evidence):
        if reference.column not in settled:
            settled.add(reference.column)
            if _names_others(engine, catalog, table, reference):
                verb = "names" if reference.evidence is Evidence.DECLARED else "seems to name"
                through = "" if catalog.names_people(reference.target) else f", through {reference.target},"
                yield _warning(catalog, table, reference.column, f"{verb}{through} people")
    for name in catalog.fields[table.name] if _belongs_to_people(table, catalog) else ():
        if name not in (*settled, *table.ties) and _is_named_for_others(engine, catalog, table, name):
            yield _warning(catalog, table, name, "seems, by its name, to name people")


def _owner_column(table: Table) -> str | None:
    """The main column of the table's unit or link. Any others only give a scope, as tenant_id does."""
    if table.link:
        return Reference(table.link.columns, table.link.target).column
    return names.main_column(table.name, table.unit) if table.unit else None


def _belongs_to_people(table: Table, catalog: Catalog) -> bool:
    return not table.public and catalog.population(table.name) is None


def _references(engine: Engine, table: Table, people: Sequence[Table], declared: DeclaredKeys) -> Iterator[Reference]:
    """The table's columns that refer to a person, or to a row that belongs to one. Direct ones come first."""
    parents = {each.name for each in people}
    yield from (Reference(link.columns, link.target) for link in declared.links if link.target.table in parents)
    for parent in sorted(people, key=lambda each: not each.unit):
        for key in dict.fromkeys(filter(None, (parent.unit, *parent.unique))):
            yield from guessed_references(engine, table.name, declared, TableKey(parent.name, key), key == parent.unit)


def _names_others(engine: Engine, catalog: Catalog, table: Table, reference: Reference) -> bool:
    """Whether the reference leads to anyone but the row's owner. An order's delivery address often does not."""
    if not _belongs_to_people(table, catalog):
        return True
    if count_leading(engine, catalog, table.name, reference, to_owner=False):
        return True
    # A declared second link to people that no row uses yet will name others as soon as one does.
    is_second_link = reference.evidence is Evidence.DECLARED and catalog.names_people(reference.target)
    return is_second_link and not count_leading(engine, catalog, table.name, reference, to_owner=True)


def count_leading(engine: Engine, catalog: Catalog, table: str, link: Link, to_owner: bool) -> int:
    """Counts the table's rows from which the link leads to the row's own owner, or else to another."""
    scan, ours = catalog.scan(table, *link.columns)
    parents, theirs = catalog.scan(link.target.table, *link.target.columns)
    (rows, owner), (others, other) = with_owner(scan, catalog), with_owner(parents, catalog)
    if any(common(a.type, b.type) is None for a, b in zip((owner, *ours), (other, *theirs), strict=True)):
        return 0
    test = call("and", all_equal(ours, theirs), call("eq" if to_owner else "ne", owner, other))
    return count_rows(engine, Join(rows, others, "semi", test))


def _is_named_for_others(engine: Engine, catalog: Catalog, table: Table, name: str) -> bool:
    """Whether a column that matches no key still names people, as `seller_id` does where no seller is a buyer."""
    if not (names.is_role(name) and names.is_key(name) and can_identify(catalog.fields[table.name][name].type)):
        return False
    owners_names = (_owner_column(each) for each in catalog.tables.values() if catalog.person_columns(each.name))
    if name in owners_names:
        return False
    is_alias = names.is_person(table.name, name) or names.stem(name) in map(names.stem, (*table.ties, table.name))
    return not is_alias or _is_shared(engine, catalog, table, name)


def _is_shared(engine: Engine, catalog: Catalog, table: Table, name: str) -> bool:
    """Whether several owners have one value of the column, so that it is not just another name for the owner."""
    unit, main = catalog.person_columns(table.name), _owner_column(table)
    scan, columns = catalog.scan(table.name, name, *(each for each in unit if each != main))
    (rows, owner), owners = with_owner(scan, catalog), Column(INTEGER)
    counted = {owners: Aggregation("count", owner, distinct=True)}
    groups = Aggregate(Filter(rows, present(columns[0])), tuple(columns), counted)
    return count_rows(engine, Filter(groups, call("lt", 1, owners))) > 0


def _warning(catalog: Catalog, table: Table, name: str, claim: str) -> Finding:
    fields = catalog.fields[table.name]
    column, ties = fields[name].name, " and ".join(fields[each].name for each in table.ties)
    link = "give the table a `belongs_to` that leads to them"
    if table.public:
        problem, fix = f"{claim}, but the table is public, so all its rows are open", f"If that is not meant, {link}."
    elif not _belongs_to_people(table, catalog):
        problem = f"{claim}, but the rows are not protected as theirs"
        fix = f"To protect all of a person's rows together, {link}."
    else:
        problem = f"{claim} who are not protected here. A row protects only its owner, who is found by {ties}"
        fix = (
            "Answers can reveal facts about the people whom such a column leads to, such as their totals. If they are "
            "the ones to protect, make it the table's unit or link. Otherwise keep it from analysts with a view. "
            '"Two people in one row" in docs/policy.md explains.'
        )
    return Finding(table.name, column, problem, 0, None, fix, is_warning=True)
