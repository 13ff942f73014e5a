"""The tables, keys and foreign keys that a database declares, and those that its views and partitions inherit."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

from hushql.owner.checking.schemas import Rows, read_schema
from hushql.policy import Link, Source, TableKey
from hushql.policy.catalog import Catalog
from hushql.sql.lineage import Copy, Shape, view_shape

TablePath = tuple[str, ...]
"""A table's schema and name, as the database spells them."""
Names = tuple[str, ...]
_T = TypeVar("_T")


@dataclass(frozen=True)
class ForeignKey:
    columns: Names
    parent: TablePath
    target: Names

    def __str__(self) -> str:
        return f"({', '.join(self.columns)}) to {self.parent[-1]}({', '.join(self.target)})"

    def to(self, target: Names) -> "ForeignKey | None":
        """The part that refers to these columns of the parent, if it has them all."""
        own = dict(zip(self.target, self.columns, strict=True))
        return (
            ForeignKey(tuple(own[name] for name in target), self.parent, target) if own.keys() >= set(target) else None
        )


@dataclass
class Declaration:
    """What a database says of one table. Columns are in lower case."""

    is_default: bool = False
    """Whether its name finds it without a schema."""
    is_readable: bool = True
    columns: Names = ()
    view: str | None = None
    """A view's SQL."""
    primary: Names = ()
    unique: list[Names] = field(default_factory=list)
    """Keys that are never NULL, with the primary key first."""
    nullable: list[Names] = field(default_factory=list)
    """Keys whose values never repeat, but can be NULL."""
    foreign: list[ForeignKey] = field(default_factory=list)
    """Those of a view are the keys and the foreign keys that it copies."""
    copies: list[ForeignKey] = field(default_factory=list)
    """For each table that a view reads, in order, all the columns that it copies."""
    reads: set[TablePath] = field(default_factory=set)
    """The tables that its rows come from or are part of, if it is a view, a partition or an heir."""
    is_partitioned: bool = False
    binary: list[str] = field(default_factory=list)
    """Its columns of bytes, as the database spells them."""


@dataclass(frozen=True)
class DeclaredKeys:
    """A table's declaration, with its foreign keys resolved to the policy's tables. It is empty for a file."""

    own: Declaration = field(default_factory=Declaration)
    links: tuple[Link, ...] = ()
    """The foreign keys to tables in the policy, between columns that hushql can read."""
    reaches: frozenset[str] = frozenset()
    """The policy's tables to which a chain of foreign keys and views leads, even by way of tables that it lacks."""
    origins: Mapping[str, frozenset[tuple[TablePath, str]]] = field(default_factory=dict)
    """For each column, itself and every column to which a chain of foreign keys leads from it."""
    bases: tuple[tuple[str, Mapping[str, str]], ...] = ()
    """The policy's tables that a view reads, each with the view's name for every column of it that is copied."""

    def is_foreign(self, column: str) -> bool:
        return any(column in key.columns for key in self.own.foreign)


def read_declarations(source: Source) -> dict[TablePath, Declaration]:
    """Read the declaration of every table in the source. For Spark and plain files the result is empty."""
    schema = read_schema(source)
    found: dict[TablePath, Declaration] = {
        (group, name): Declaration(is_default, is_readable, _lower(columns), view)
        for group, name, is_default, is_readable, columns, view in schema.tables
    }
    for group, name, columns, is_primary, is_nullable in sorted(schema.keys, key=lambda row: not row[3]):
        if own := found.get((group, name)):
            (own.nullable if is_nullable else own.unique).append(_lower(columns))
            own.primary = _lower(columns) if is_primary else own.primary
    for group, name, columns, *parent, target in schema.foreign:
        if (group, name) in found and tuple(parent) in found:
            found[group, name].foreign.append(ForeignKey(_lower(columns), tuple(parent), _lower(target)))
    for group, name, column in schema.binary:
        if own := found.get((group, name)):
            own.binary.append(column)
    _inherit(found, schema.heirs)
    _trace_views(found, "sqlite" if source.is_sqlite else source.engine)
    return found


def _lower(names: Iterable[str]) -> Names:
    return tuple(name.lower() for name in names)


def _inherit(found: Mapping[TablePath, Declaration], heirs: Rows) -> None:
    """Shares foreign keys among a table, its partitions and its heirs, since any one of them may declare them."""
    parents = {(group, name): (above, parent) for group, name, above, parent, _ in heirs}
    parents = {child: parent for child, parent in parents.items() if child in found and parent in found}

    def root(path: TablePath) -> TablePath:
        return root(parents[path]) if path in parents else path

    shared: dict[TablePath, list[ForeignKey]] = {}
    for path, own in found.items():
        to_roots = (replace(key, parent=root(key.parent)) for key in own.foreign if not found[key.parent].is_readable)
        own.foreign += [key for key in to_roots if key not in own.foreign]
        shared.setdefault(root(path), []).extend(own.foreign)
    for path, own in found.items():
        own.foreign = list(dict.fromkeys(key for key in shared[root(path)] if set(key.columns) <= set(own.columns)))
        own.reads |= {root(path)} - {path}
    for *_, group, name, is_partition in heirs:
        if is_partition and (group, name) in found:
            found[group, name].is_partitioned = True


def _trace_views(found: Mapping[TablePath, Declaration], dialect: str) -> None:
    """Gives each view the tables that it reads, and a foreign key for each key or foreign key that it copies."""
    shapes: dict[TablePath, Shape] = {}

    def shape_of(path: TablePath) -> Shape:
        if path not in shapes:
            own = found[path]
            # Views that read each other end here.
            shapes[path] = Shape(own.columns)
            places = {name: i for i, name in enumerate(own.columns)}
            referred = (
                Copy(key.parent, dict(zip(key.target, map(places.__getitem__, key.columns), strict=True)), False)
                for key in own.foreign
            )
            shapes[path] = traced(path, own) if own.view else Shape(own.columns, [Copy(path, places), *referred])
        return shapes[path]

    def traced(path: TablePath, own: Declaration) -> Shape:
        def lookup(parts: Sequence[str]) -> Shape:
            # DuckDB looks in the view's own schema first.
            beside = dialect == "duckdb" and len(parts) == 1 and _path_of([path[0], *parts], found)
            if not (table := (beside != path and beside) or _path_of(parts, found)):
                return Shape()
            own.reads.add(table)
            return shape_of(table)

        shape = view_shape(str(own.view), dialect, own.columns, lookup)
        for copy in shape.copies:
            columns, parent = tuple(own.columns[i] for i in copy.places.values()), cast(TablePath, copy.table)
            whole = ForeignKey(columns, parent, tuple(copy.places))
            own.copies += [whole] * copy.is_read
            keys = map(whole.to, (*found[parent].unique, *found[parent].nullable))
            own.foreign += [key for key in keys if key and key not in own.foreign]
        return shape

    for path in (path for path, each in found.items() if each.view):
        shape_of(path)


def declared_keys(declarations: Mapping[TablePath, Declaration], catalog: Catalog) -> dict[str, DeclaredKeys]:
    """For each table of the catalog, what the database declares of it."""
    located = {
        name: _path_of(each.source_path, declarations) for name, each in catalog.tables.items() if each.source_name
    }
    paths = {name: path for name, path in located.items() if path}
    # Where the policy lacks a table, a view of it takes its place.
    stand_ins = [
        (name, copy)
        for name, path in paths.items()
        for copy in declarations[path].copies
        if copy.parent not in paths.values()
    ]

    def parents(path: TablePath) -> list[TablePath]:
        return [*(key.parent for key in declarations[path].foreign), *declarations[path].reads]

    def referred(column: tuple[TablePath, str]) -> list[tuple[TablePath, str]]:
        path, name = column
        keys = (key for key in declarations[path].foreign if name in key.columns)
        return [(key.parent, key.target[key.columns.index(name)]) for key in keys]

    def targets(key: ForeignKey, child: str) -> Iterator[TableKey]:
        yield from (TableKey(name, key.target) for name, path in paths.items() if path == key.parent)
        for view, copy in stand_ins:
            if view != child and copy.parent == key.parent and (own := copy.to(key.target)):
                yield TableKey(view, own.columns)

    def keys_of(name: str, path: TablePath) -> DeclaredKeys:
        own, fields = declarations[path], catalog.fields[name]
        links = tuple(
            Link(key.columns, target)
            for key in own.foreign
            for target in targets(key, name)
            if fields.keys() >= set(key.columns) and catalog.fields[target.table].keys() >= set(target.columns)
        )
        above = _reachable(parents(path), parents)
        reaches = {table for table in paths if paths[table] in above}
        reaches |= {view for view, copy in stand_ins if copy.parent in above and view != name}
        origins = {column: _reachable([(path, column)], referred) for column in fields}
        bases = tuple(
            (base, {theirs: ours for ours, theirs in zip(copy.columns, copy.target, strict=True) if ours in fields})
            for copy in own.copies
            for base in paths
            if paths[base] == copy.parent
        )
        return DeclaredKeys(own, links, frozenset(reaches), origins, bases)

    return {name: keys_of(name, paths[name]) if name in paths else DeclaredKeys() for name in catalog.tables}


def _path_of(parts: Sequence[str], declarations: Mapping[TablePath, Declaration]) -> TablePath | None:
    """Find a table in the database. As in the engines, case is ignored unless it tells two tables apart."""
    given = tuple(parts[-2:])
    matches = [
        path
        for path, each in declarations.items()
        if _lower(path[-len(given) :]) == _lower(given) and (len(given) > 1 or each.is_default)
    ]
    return min(matches, key=lambda path: path[-len(given) :] != given, default=None)


def _reachable(starts: Iterable[_T], following: Callable[[_T], Iterable[_T]]) -> frozenset[_T]:
    """The starts, and all that can be reached from them in any number of steps."""
    found, waiting = set[_T](), list(starts)
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            waiting += following(each)
    return frozenset(found)
