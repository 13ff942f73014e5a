"""Guesses, from names and values, which columns of a table refer to a key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_equal, all_of, present
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Filter, Join, Relation
from hushql.algebra.types import INTEGER, TEXT, Type
from hushql.engines import Engine
from hushql.owner.checking import names
from hushql.owner.checking.declared import DeclaredKeys
from hushql.policy import Link, TableKey


class Evidence(IntEnum):
    """Why columns are taken to refer to a key. The strongest comes first."""

    DECLARED = 0
    NAME = 1
    """They are named for the key or its table."""
    VALUES = 2
    """Their name says nothing, but they hold the key's values, which are text."""
    ROLE = 3
    """They are named for a part that a person plays, and the key names people."""


@dataclass(frozen=True)
class Reference(Link):
    evidence: Evidence = Evidence.DECLARED
    share: float = 1.0
    """The share of the columns' different values that the key also has."""
    filled: float = 1.0
    """The share of the rows in which a declared foreign key is not NULL."""
    variety: float = 1.0
    """Its number of different values, as a share of the rows."""

    @property
    def column(self) -> str:
        """The column that refers to the key's main column. Any others only give a scope, as tenant_id does."""
        return self.columns[self.target.columns.index(names.main_column(self.target.table, self.target.columns))]


def can_identify(kind: Type) -> bool:
    return kind == TEXT or (kind.numeric and not kind.scale and not kind.is_duration)


def count_rows(engine: Engine, rows: Relation) -> int:
    return int(engine.run(Aggregate(rows, (), {Column(INTEGER): Aggregation("count")})).column(0)[0].as_py())


def distinct_values(rows: Relation, columns: Sequence[Column]) -> Relation:
    """Each combination of the columns' values once, without those that hold a NULL."""
    return Aggregate(Filter(rows, all_of(map(present, columns))), tuple(columns), {})


def count_distinct(engine: Engine, table: str, columns: Sequence[str]) -> int:
    return count_rows(engine, distinct_values(*engine.catalog.scan(table, *columns)))


def guessed_references(
    engine: Engine, table: str, declared: DeclaredKeys, key: TableKey, names_people: bool
) -> Iterator[Reference]:
    """The columns of the table that seem to refer to the key. A column of a declared foreign key is never guessed at.

    A key's columns other than its main one must be in the table under the same names.
    """
    fields, parent = engine.catalog.fields[table], engine.catalog.fields[key.table]
    main = names.main_column(key.table, key.columns)
    alike = {names.plain(name): name for name in fields}
    scope = {name: alike.get(names.plain(name), "") for name in key.columns if name != main}
    if not all(scope.values()):
        return
    for name, field in fields.items():
        columns = tuple(scope.get(each, name) for each in key.columns)
        kinds = [(fields[a].type, parent[b].type) for a, b in zip(columns, key.columns, strict=True)]
        if (
            name in scope.values()
            or TableKey(table, columns) == key
            or declared.is_foreign(name)
            or not can_identify(field.type)
            or not all(a == b or (a.numeric and b.numeric) for a, b in kinds)
        ):
            continue
        if needed := _evidence_needed(engine, table, name, key.table, main, names_people):
            evidence, least_share, fewest = needed
            # Trying every key of text against every other takes long, and this table says what it refers to.
            if (
                evidence is Evidence.VALUES
                and declared.own.foreign
                and not (names_people or names.is_person(table, name))
            ):
                continue
            rows, ours = engine.catalog.scan(table, *columns)
            parents, theirs = engine.catalog.scan(key.table, *key.columns)
            values = distinct_values(rows, ours)
            if (total := count_rows(engine, values)) >= fewest:
                share = count_rows(engine, Join(values, parents, "semi", all_equal(ours, theirs))) / total
                if share >= least_share:
                    yield Reference(columns, key, evidence, share)


def _evidence_needed(
    engine: Engine, table: str, column: str, parent: str, target: str, names_people: bool
) -> tuple[Evidence, float, int] | None:
    """The evidence in a column's name that it refers to the target, or None, and what its values must then show.

    That is the least share of the column's different values that the key must have, and the fewest different values.
    Numbers overlap by chance, so they need a suggestive name. Values never outweigh a name that points elsewhere.
    """
    if names.is_named_for(column, parent, target):
        return Evidence.NAME, 0.5, 1
    if any(names.mentions(column, other) for other in engine.catalog.tables):
        return None
    if names_people and names.is_role(column):
        return Evidence.ROLE, 0.5, 1 if names.is_key(column) else 3
    if names_people and names.is_edge_end(column):
        return Evidence.ROLE, 0.9, 10
    is_text = engine.catalog.fields[table][column].type == TEXT
    if is_text and (
        names.is_key(column) or names.is_person(table, column) or names.plain(column) == names.plain(target)
    ):
        return Evidence.VALUES, 0.9, 10
    return None
