"""The policy, checked against the tables' columns. It is everything public that is known about the data."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction

from hushql.algebra.build import convert
from hushql.algebra.clock import seconds_of
from hushql.algebra.expressions import Column
from hushql.algebra.ranges import DAY, Range, number
from hushql.algebra.relations import Scan
from hushql.algebra.types import FLOAT, INTEGER, TEXT, TIMESTAMP, Meaning, Type, Value
from hushql.algebra.zones import shifted
from hushql.errors import PolicyError, suggestion
from hushql.policy import ColumnPolicy, Key, Policy, Source, Table, TableKey
from hushql.policy.collation import Collation, collations_of, merge_overlapping

Schema = Mapping[str, Type | str]
"""A table's columns as stored: each name, with its type or the engine's name for one we cannot read."""


@dataclass(frozen=True)
class Field:
    name: str
    """The column's name, as the table spells it."""
    type: Type
    values: tuple[Value, ...] | Key | None
    range: Range
    collation: Collation | None = None
    has_zone: bool = False
    """Whether it holds moments in UTC, as a timestamp with a time zone does, and not what a local clock showed."""
    time_zone: str = "UTC"
    """The source's zone. A scan needs it to make a moment of a stored local time, or a date of a stored moment."""
    is_text: bool = False
    """Whether it is stored as text, whatever type it is read in."""


@dataclass(frozen=True)
class Catalog:
    tables: Mapping[str, Table]
    fields: Mapping[str, Mapping[str, Field]]
    """The readable columns, by table and then by column name in lower case."""
    unreadable: Mapping[str, Mapping[str, str]]
    source: Source
    """The database that holds the tables without a `path`. It also has the time zone."""
    positions: Mapping[str, Mapping[str, int]]
    """Where each column stands in its table, whether or not it can be read."""

    @property
    def targets(self) -> set[TableKey]:
        """The keys that some table links to."""
        return {table.link.target for table in self.tables.values() if table.link}

    def key_columns(self, table: str) -> set[str]:
        """The columns of the table that lead to its owner, or that another table links to."""
        return set(self.tables[table].ties).union(*(key.columns for key in self.targets if key.table == table))

    def scan(self, table: str, *names: str) -> tuple[Scan, list[Column]]:
        return self.widened(Scan(table, {}), *names)

    def widened(self, scan: Scan, *names: str) -> tuple[Scan, list[Column]]:
        """Adds a new column to the scan for each name. Gives the new scan, and those columns."""
        added = {Column(self.fields[scan.table][name].type, name): name for name in names}
        return Scan(scan.table, {**scan.names, **added}), list(added)

    def names_people(self, key: TableKey) -> bool:
        return self.tables[key.table].unit == key.columns

    def person_columns(self, table: str) -> tuple[str, ...]:
        """The columns that name a row's person, in the unit's order: the unit, or a link straight to one."""
        declared = self.tables[table]
        return declared.link.columns if declared.link and self.names_people(declared.link.target) else declared.unit

    def population(self, table: str) -> str | None:
        """Gives the `row_level` table whose rows are this table's units, or None if its units are people."""
        declared = self.tables[table]
        return self.population(declared.link.target.table) if declared.link else table if declared.row_level else None


def build_catalog(
    policy: Policy,
    schemas: Mapping[str, Schema],
    collations: Mapping[str, Mapping[str, Collation]],
    local_times: Mapping[str, Collection[str]],
) -> Catalog:
    """Checks the policy against the columns that an engine found, and gives the catalog or raises `PolicyError`.

    `collations` has the columns that the engine does not compare byte by byte, and `local_times` those that it
    stores as timestamps without a time zone.
    """
    types: dict[Key, Type] = {}
    unreadable: dict[str, dict[str, str]] = {name: {} for name in policy.tables}
    for name in policy.tables:
        for column, stored in schemas[name].items():
            kind = policy.declared(Key(name, column.lower())).type or stored
            if isinstance(kind, str):
                unreadable[name][column.lower()] = kind
            else:
                types[Key(name, column.lower())] = kind
    for key in _mentioned(policy):
        if kind_name := unreadable[key.table].get(key.column):
            raise PolicyError(f'{key} is a {kind_name}, which hushql cannot read. Declare it: type = "text".')
        if key not in types:
            advice = suggestion(key.column, schemas[key.table])
            raise PolicyError(f"The policy names the column {key}, which that table does not have. {advice}")
    identities = _identities(policy)
    for group in identities:
        _unify(group, types)
    _check_unit_types(policy, types)
    found = {Key(name, column.lower()): each for name, own in collations.items() for column, each in own.items()}
    compared = collations_of(policy, found, identities)
    fields = {
        name: {
            column.lower(): replace(
                _field(policy, name, column, types, compared, column in local_times[name]),
                is_text=stored == TEXT or (isinstance(stored, Type) and stored.meaning is Meaning.WRITTEN),
            )
            for column, stored in schemas[name].items()
            if column.lower() not in unreadable[name]
        }
        for name in policy.tables
    }
    positions = {name: {column.lower(): i for i, column in enumerate(schemas[name])} for name in policy.tables}
    return Catalog(policy.tables, fields, unreadable, policy.source, positions)


def _mentioned(policy: Policy) -> Iterable[Key]:
    for name, table in policy.tables.items():
        yield from (Key(name, column) for column in table.mentioned)
        yield from (each.values for each in table.columns.values() if isinstance(each.values, Key))


def _identities(policy: Policy) -> list[set[Key]]:
    """The sets of columns that name the same things, and so must be compared in one type."""
    units = ([Key(name, column) for column in table.unit] for name, table in policy.tables.items() if table.unit)
    alike = [set(keys) for keys in zip(*units, strict=True)]
    for name, table in policy.tables.items():
        if table.link:
            alike += [{Key(name, column), target} for column, target in table.link.pairs.items()]
    return merge_overlapping(alike)


def _check_unit_types(policy: Policy, types: Mapping[Key, Type]) -> None:
    """Refuses a float in a unit of several columns. Such a unit becomes text, which only DuckDB can do safely."""
    units = (table for table in policy.tables.values() if len(table.unit) > 1 and policy.source.engine != "duckdb")
    for key in (Key(table.name, column) for table in units for column in table.unit):
        if types[key] == FLOAT:
            raise PolicyError(
                f"{key} is read as a float, which cannot be part of a unit of several columns on this engine. "
                f'Declare its type, for example columns.{key.column}.type = "integer".'
            )


def _unify(group: set[Key], types: dict[Key, Type]) -> None:
    kinds = {types[key] for key in group}
    if len(kinds) > 1 and not all(kind.numeric for kind in kinds):
        listing = ", ".join(f"{key} is {types[key]}" for key in sorted(group, key=str))
        raise PolicyError(
            f"These columns name the same things but differ in type: {listing}. "
            'Give them one type, for example columns.NAME.type = "integer".'
        )
    if len(kinds) > 1:
        whole = all(kind.exact and not kind.scale for kind in kinds)
        types.update(dict.fromkeys(group, max(INTEGER, *kinds, key=lambda kind: kind.digits) if whole else INTEGER))


def _field(
    policy: Policy, table: str, name: str, types: Mapping[Key, Type], compared: Mapping[Key, Collation], is_local: bool
) -> Field:
    key = Key(table, name.lower())
    kind = types[key]
    declared = _in_seconds(policy.declared(key)) if kind.is_time else policy.declared(key)
    mend = f"Correct it, or declare the column's type (columns.{name}.type)."
    values, has_zone, zone = declared.values, kind == TIMESTAMP and not is_local, policy.source.time_zone

    def held(value: Value) -> Value:
        """A time in the policy is a local one."""
        value = convert(value, kind)
        return shifted("from_local", value, zone) if has_zone and isinstance(value, datetime) else value

    if isinstance(values, Key) and types[values] != kind and not (kind.numeric and types[values].numeric):
        raise PolicyError(f"{key} is {kind.name}, but its values come from {values}, which is {types[values]}. {mend}")
    if isinstance(values, tuple):
        for value in values:
            if value is not None and convert(value, kind) is None:
                raise PolicyError(f"{key} is {kind.name}, so {value!r} cannot be one of its values. {mend}")
        values = tuple(dict.fromkeys(map(held, values)))
    ends = [convert(end, kind) if kind.temporal else end for end in (declared.min, declared.max)]
    for given, end in zip((declared.min, declared.max), ends, strict=True):
        fits = end is not None if kind.temporal else kind.numeric and convert(end, kind) is not None
        if given is not None and not fits:
            raise PolicyError(f"{key} is {kind.name}, so {given!r} cannot be its min or max. {mend}")
    within = Range(*(number(held(end)) for end in ends))
    within = within & Range(Fraction(0), Fraction(DAY)) if kind.is_time else within
    return Field(name, kind, values, within, compared.get(key), has_zone, zone)


def _in_seconds(declared: ColumnPolicy) -> ColumnPolicy:
    """What the policy says of a time of day, with each time as the algebra holds it."""

    def held(value: Value) -> Value:
        seconds = seconds_of(value) if isinstance(value, str) else None
        return value if seconds is None else seconds

    values = tuple(map(held, declared.values)) if isinstance(declared.values, tuple) else declared.values
    return replace(declared, values=values, min=held(declared.min), max=held(declared.max))
