"""Chooses each table's way to the unit, says why, and finds the other ways that lead to the same person."""

from collections.abc import Iterator

from hushql.algebra.build import all_equal, present
from hushql.algebra.relations import Filter, Join
from hushql.core.units.ownership import with_owner
from hushql.engines import Engine
from hushql.owner.checking import names
from hushql.owner.checking.people import count_leading
from hushql.owner.checking.references import Evidence, Reference, count_rows
from hushql.owner.drafting.draft import Draft, DraftTable
from hushql.owner.drafting.keys import find_links, guess_links
from hushql.policy import TableKey
from hushql.policy.catalog import Catalog

_REASONS = (
    "it has the stronger evidence",
    "{} is NULL in most rows",
    "{} leads to a row that people share",
    "{} names someone who only handled the row",
    "it is shorter than the way by {}",
    "it is named after the table that it leads to",
    "it names whoever made or owns the row",
    "it is named for a person",
    "it has more different values than {}",
    "it is NULL in fewer rows",
    "more of its values are found",
)
"""Why one way is better than another, for each part of `_rank`. The gap is for the other's columns."""
_MOSTLY = 0.5


def link_tables(draft: Draft, engine: Engine) -> None:
    """Links each table that has a way to the unit. It guesses only for those that the declared keys leave without."""
    find_links(draft, engine)
    _follow_links(draft, views_wait=True)
    guess_links(draft, engine)
    _follow_links(draft, views_wait=True)
    _follow_links(draft, views_wait=False)
    for table in draft.tables.values():
        table.why = _why(draft, table)


def _follow_links(draft: Draft, views_wait: bool) -> None:
    """A link goes only to a table that has its way already, so the links form no cycle."""
    while offers := list(_offers(draft, views_wait)):
        _, table, link = min(offers, key=lambda offer: offer[0])
        _link(draft, table, link)


def _link(draft: Draft, table: DraftTable, link: Reference) -> None:
    table.link, parent = link, draft.tables[link.target.table]
    # A policy says that a column never repeats, but can be NULL, with max_frequency. `text.py` writes that.
    is_listed = set(link.target.columns) in map(set, (parent.unit, *parent.unique))
    if not is_listed and len(link.target.columns) > 1:
        parent.unique.append(link.target.columns)


def _offers(draft: Draft, views_wait: bool) -> Iterator[tuple[tuple[float, ...], DraftTable, Reference]]:
    """The best way of each table that has no role yet, after how soon it should be taken.

    A poor way is put off while a better one may still open, and so is a view while a table that it reads has no role.
    """
    for table in (each for each in draft.tables.values() if not each.has_role):
        if views_wait and not all(draft.tables[base].has_role for base, _ in table.declared.bases):
            continue
        inherited = _inherited(draft, table)
        if ways := [inherited[1]] if inherited else _ways(draft, table):
            evidence, is_rare, is_shared, is_bystander, steps, *_ = _rank(draft, ways[0])
            may_improve = any(not draft.tables[each.target.table].has_role for each in table.links)
            is_poor = is_rare or is_shared or is_bystander
            yield (evidence, is_poor, is_poor and may_improve, steps), table, ways[0]


def _ways(draft: Draft, table: DraftTable) -> list[Reference]:
    """The table's links that lead to the unit, and not by way of the table itself, best first."""
    routes = ((link, draft.route(link)) for link in table.links)
    found = (link for link, route in routes if route[-1].unit and all(each is not table for each in route))
    return sorted(found, key=lambda link: _rank(draft, link))


def _rank(draft: Draft, link: Reference) -> tuple[float, ...]:
    column, target, route = link.column, link.pairs[link.column], draft.route(link)
    # A tenant may have an owner, but its other users' rows are not that person's.
    shared = {each.target.table for each in route[-1].links if each.variety < each.filled}
    return (
        link.evidence,
        link.filled < _MOSTLY,
        any(each.name in shared for each in route[:-1]),
        names.is_bystander(column),
        len(route),
        not (names.is_plainly_named_for(column, target.table, target.column) or names.ends(target.table, column)),
        not names.is_maker(column),
        not names.is_person("", column),
        -link.variety * (len(route) > 1),
        -link.filled,
        -link.share,
    )


def _inherited(draft: Draft, view: DraftTable) -> tuple[DraftTable, Reference] | None:
    """The table from whose rows a view takes its owners, and the link that gives it those.

    That is the table's own link if the view has its columns, and otherwise a key of the table. Of several tables it
    takes the furthest from the unit, since a join of orders with their customers has a row for each order.
    """
    owned = [(draft.tables[name], copied) for name, copied in view.declared.bases]
    owned = [(base, copied) for base, copied in owned if base.unit or base.link]
    for base, copied in sorted(owned, key=lambda each: -len(draft.route(each[0].link)) if each[0].link else 0):
        options = [Reference(key, TableKey(base.name, key)) for key in base.keys]
        for link in [base.link, *options] if base.link else options:
            if copied.keys() >= set(link.columns):
                return base, Reference(tuple(copied[name] for name in link.columns), link.target, link.evidence)
    return None


def _why(draft: Draft, table: DraftTable) -> str:
    """Why the table has its link, if there was a choice. It quotes no value and no count."""
    if not (link := table.link):
        return ""
    if (inherited := _inherited(draft, table)) and inherited[1] == link:
        return f"It is a view of {inherited[0].name}, so its rows have the same owners."
    if not (others := [each for each in _ways(draft, table) if each.columns != link.columns]):
        return ""
    compared = zip(_REASONS, _rank(draft, link), _rank(draft, others[0]), strict=True)
    differing = ((reason, ours < theirs) for reason, ours, theirs in compared if ours != theirs)
    reason, is_better = next(differing, ("nothing tells them apart, and it comes first", True))
    reason = reason.format(table.spelt(others[0].columns)) if is_better else "the links form a cycle, which it breaks"
    listed = ", ".join(dict.fromkeys(table.spelt(each.columns) for each in others))
    return f"It could also go by {listed}. This way was taken because {reason}."


def take_fuller_ways(draft: Draft, engine: Engine, catalog: Catalog) -> None:
    """Where a link is NULL in some rows, takes instead a way that leads to the same people and from more rows."""
    for table in draft.tables.values():
        if (old := table.link) and old.filled < 1:
            ways = [each for each in _ways(draft, table) if _leads_to_owner(engine, catalog, table, each)]
            best = max([old, *ways], key=lambda link: _count_owned(engine, catalog, table, link))
            if best is not old:
                _link(draft, table, best)
                table.why = f"It could also go by {table.spelt(old.columns)}, but that is NULL in some rows."
                table.why += " Both ways lead to the same people."
    for view in draft.tables.values():
        if view.link and (inherited := _inherited(draft, view)):
            _link(draft, view, inherited[1])


def _count_owned(engine: Engine, catalog: Catalog, table: DraftTable, link: Reference) -> int:
    scan, ours = catalog.scan(table.name, *link.columns)
    parents, theirs = catalog.scan(link.target.table, *link.target.columns)
    rows, owner = with_owner(parents, catalog)
    return count_rows(engine, Join(scan, Filter(rows, present(owner)), "semi", all_equal(ours, theirs)))


def find_keys_of_one_person(draft: Draft, engine: Engine, catalog: Catalog) -> None:
    """Lists in `one_person_per` each other foreign key that always leads to the row's own owner.

    An order's line that names both the customer and the order is linked by one of them, and is then joined by either.
    """
    for table in (each for each in draft.tables.values() if each.unit or each.link):
        for link in table.links:
            is_new = set(link.columns) not in map(set, (catalog.tables[table.name].ties, *table.one_person_per))
            is_owned = link.target.table != table.name and draft.route(link)[-1].unit
            if is_new and is_owned and _leads_to_owner(engine, catalog, table, link):
                table.one_person_per.append(link.columns)


def _leads_to_owner(engine: Engine, catalog: Catalog, table: DraftTable, link: Reference) -> bool:
    """Whether a foreign key leads only to each row's own owner. With `changed_by`, that would be by chance."""
    if link.evidence is not Evidence.DECLARED or names.is_bystander(link.column):
        return False
    others = count_leading(engine, catalog, table.name, link, to_owner=False)
    return not others and count_leading(engine, catalog, table.name, link, to_owner=True) > 0
