"""Lists the present values of the columns that the owner declares public, and finds those that few people hold."""

from collections.abc import Collection, Iterable

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.clock import time_at
from hushql.algebra.expressions import Column
from hushql.algebra.ranges import DAY
from hushql.algebra.relations import Aggregate, Limit
from hushql.algebra.tables import rows_of
from hushql.algebra.types import INTEGER, Value
from hushql.core.units.ownership import with_owner
from hushql.display.text import exact_text
from hushql.engines import Engine
from hushql.errors import Error
from hushql.owner.drafting.draft import Catalogue, Draft, DraftTable
from hushql.owner.drafting.roles import columns_named
from hushql.policy import Key
from hushql.policy.catalog import Catalog

MOST_VALUES = 100_000
"""Every command reads the list when it opens the policy, and a longer one would slow them all."""
_FEW = 5
_MOSTLY = 0.9
_ENOUGH_TO_JUDGE = 20
"""A column is an identifier if at least this many values have one holder, and they are most of what people hold."""
_EXAMPLES = 10
_LONGEST_SHOWN = 60


def named_columns(draft: Draft, given: Iterable[str]) -> list[Key]:
    """The columns that the owner names with --public-values, each once."""
    keys = []
    for each in given:
        table, columns = columns_named(draft, each, "--public-values", "values to list")
        keys += [Key(table.name, column) for column in columns]
    return list(dict.fromkeys(keys))


def add_catalogue(draft: Draft, engine: Engine, catalog: Catalog, key: Key, naming_people: Collection[Key]) -> None:
    """Gives the draft the column's values. `catalog` says whose the rows are, which the engine's own does not."""
    table = draft.tables[key.table]
    name = f"{table.name}.{table.columns[key.column]}"
    if table.public:
        draft.notes.append(f"{name} needs no list of values, because its whole table is public.")
        return
    if not table.has_role:
        raise Error(
            f"--public-values {name}: no link leads from {table.name} to the unit, so it is left out of the policy. "
            f"If it is about nobody, give --public {table.name} instead. Nothing was written."
        )
    if reason := _declared_identifier(table, catalog, key, naming_people):
        raise _is_identifier(name, reason)
    people = _people_by_value(engine, catalog, key)
    if not people:
        raise Error(f"--public-values {name}: the table has no rows, so there is nothing to list. Nothing was written.")
    counts = [count for value, count in people.items() if value is not None]
    if counts.count(1) >= max(_ENOUGH_TO_JUDGE, _MOSTLY * sum(counts)):
        raise _is_identifier(name, "has a value of its own for nearly every person")
    if len(people) > MOST_VALUES:
        raise Error(
            f"--public-values {name}: it has more than {MOST_VALUES:,} values, which is too many to list. Name a "
            "coarser column, or let the policy's `values` name a column of a public table. Nothing was written."
        )
    if catalog.fields[key.table][key.column].type.is_time:
        people = {time_at(each) if isinstance(each, float) and each < DAY else each: n for each, n in people.items()}
    table.catalogues[key.column] = Catalogue(name, people)


def rarity_warning(catalogue: Catalogue) -> str | None:
    """A warning of the values that few people hold. It quotes private counts, so it is for the owner alone."""
    rare = [(value, count) for value, count in catalogue.people.items() if count < _FEW]
    if not rare:
        return None
    rare.sort(key=lambda each: (each[1] == 0, each[1]))
    examples = ", ".join(f"{_shown(value)} ({_people(count)})" for value, count in rare[:_EXAMPLES])
    more = f", and {len(rare) - _EXAMPLES:,} more" * (len(rare) > _EXAMPLES)
    return (
        f"Only a few people, under {_FEW}, hold {len(rare):,} of the {len(catalogue.people):,} values of "
        f"{catalogue.name}: {examples}{more}. Publishing such a value may reveal those people, and no epsilon covers "
        f"that. Keep a value in {catalogue.file} only if it would be known without them, as in a printed catalogue."
    )


def _shown(value: Value) -> str:
    return f'"{value[:_LONGEST_SHOWN]}"' if isinstance(value, str) else exact_text(value)


def _people(count: int) -> str:
    return {0: "only in rows with no owner", 1: "1 person"}.get(count, f"{count} people")


def _declared_identifier(table: DraftTable, catalog: Catalog, key: Key, naming_people: Collection[Key]) -> str | None:
    """Why the draft itself shows that the column identifies people or their rows, if it does."""
    if key.column in catalog.person_columns(table.name):
        return "names the protected person"
    if key.column in catalog.key_columns(table.name):
        return "links rows to the person whom they belong to"
    if (key.column,) in catalog.tables[table.name].unique:
        return "is a unique key of a private table"
    return "names people" if key in naming_people else None


def _is_identifier(name: str, reason: str) -> Error:
    return Error(
        f"--public-values {name}: it {reason}, so it is an identifier, and a list of its values would show who is in "
        "the data. Name a column that people share, such as a product or a country. Nothing was written."
    )


def _people_by_value(engine: Engine, catalog: Catalog, key: Key) -> dict[Value, int]:
    """How many people hold each value, for at most one value more than can be listed.

    A value that only rows with no owner have is held by 0 people.
    """
    scan, [column] = catalog.scan(key.table, key.column)
    rows, owner = with_owner(scan, catalog)
    pairs = Aggregate(rows, (column, owner), {})
    counted = Limit(Aggregate(pairs, (column,), {Column(INTEGER): Aggregation("count", owner)}), (), MOST_VALUES + 1)
    found = engine.run(counted, order=(SortKey(column),))
    return {value: count for value, count in rows_of(found, counted.columns) if isinstance(count, int)}
