"""Splits the rows above `public LEFT JOIN private` into those that have a match and those that are padded with NULLs.

The first are the inner join's, and each has an owner. The others are public rows, and only which of them are there is
private. That is decided from a release, so the split needs no rule of its own in the core.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from hushql.algebra.build import all_of, call, cast, present
from hushql.algebra.expressions import FALSE, Column, Expression, columns_of, conjuncts, in_order, substitute
from hushql.algebra.relations import Aggregate, Filter, Join, Project, Relation, extend
from hushql.algebra.rewrite import copied, rebuilt, with_inputs
from hushql.analysis.conditions import Columns, needed_for
from hushql.analysis.facts import Analyzer
from hushql.core.units.ownership import is_public
from hushql.policy import TableKey


@dataclass(frozen=True)
class Split:
    join: Join
    matched: Relation
    padded: Relation
    """What the rows would be if nothing had a match. It is public."""
    nulls: Columns
    """The columns that are NULL in every padded row."""
    varying: Columns
    """The columns whose values depend on the match."""
    is_steady: bool = True
    """Whether each public row gives rows with the same other values, whether or not it has a match."""

    def unmatched(self, facts: Analyzer) -> Relation | None:
        """The padded rows of the public rows for which a release shows no match. None if no release could."""
        if (absent := looked_up(replace(self.join, kind="anti"), facts)) is None:
            return None
        return rebuilt(
            self.padded, lambda node, inputs: absent if node is self.join.left else with_inputs(node, inputs)
        )

    def drops_padded(self, condition: Expression) -> bool:
        return not self.nulls.isdisjoint(needed_for(condition))

    def drops_matched(self, condition: Expression, facts: Analyzer) -> bool:
        """Whether the condition asks for a NULL in a column that every match fills, as it does a unique key."""
        known = facts(self.matched)
        keys = known.keys | facts(self.join.right).keys
        stored = (key for label, key in known.identifying(self.varying) if isinstance(label, TableKey))
        filled = known.required.union(*(key for key in stored if frozenset(key) in keys))
        return any(call("is_null", column) in conjuncts(condition) for column in filled)


def split(node: Relation, facts: Analyzer) -> Split | None:
    """The two kinds of rows, if the relation is such a join under filters, computed columns and further joins."""
    if isinstance(node, Join):
        return _split_join(node, facts)
    if not isinstance(node, Filter | Project) or (below := split(node.input, facts)) is None:
        return None
    above = replace(below, matched=replace(node, input=below.matched), padded=replace(node, input=below.padded))
    if isinstance(node, Filter):
        return replace(above, is_steady=below.is_steady and below.varying.isdisjoint(columns_of(node.condition)))
    return replace(
        above,
        nulls=frozenset(new for new, value in node.items.items() if below.drops_padded(present(value))),
        varying=frozenset(new for new, value in node.items.items() if columns_of(value) & below.varying),
    )


def _split_join(node: Join, facts: Analyzer) -> Split | None:
    if node.kind == "left" and is_public(node.left, facts.catalog) and facts(node.right).private:
        own = frozenset(node.right.columns)
        return Split(node, replace(node, kind="inner"), extend(node.left, _nulls(node.right.columns)), own, own)
    if node.kind == "inner" and is_public(node.left, facts.catalog):
        node = replace(node, left=node.right, right=node.left)
    if node.kind == "full" or (below := split(node.left, facts)) is None:
        return None
    added = [column for column in node.columns if column not in node.left.columns]
    nulls = frozenset(added if node.kind == "left" and below.drops_padded(node.condition) else ())
    padded: Relation
    if is_public(node.right, facts.catalog):
        padded = replace(node, left=below.padded)
    elif below.drops_padded(node.condition) and node.kind in ("left", "anti", "mark"):
        padded = extend(below.padded, {node.mark: FALSE} if node.mark else _nulls(added))
    else:
        return None
    varies = not below.varying.isdisjoint(columns_of(node.condition))
    return Split(
        below.join,
        replace(node, left=below.matched),
        padded,
        below.nulls | nulls,
        below.varying.union(added if varies else ()),
        below.is_steady and (not varies or node.kind in ("left", "mark")),
    )


def _nulls(columns: Iterable[Column]) -> dict[Column, Expression]:
    return {column: cast(None, column.type) for column in columns}


def looked_up(join: Join, facts: Analyzer) -> Join | None:
    """A test of whether public rows have a private match, as a look-up among released groups of the matches.

    The groups are by the public columns that the condition reads. It gives None if it reads none, or if a group would
    be one person's.
    """
    read = in_order(columns_of(join.condition) & set(join.left.columns))
    source = join.left
    # An earlier test of this kind only takes rows away, so the rows before it have all the keys.
    while not is_public(source, facts.catalog) and isinstance(source, Filter | Project | Join):
        source = source.inputs[0]
    if not (read and is_public(source, facts.catalog) and set(read) <= set(source.columns)):
        return None
    copy, names = copied(source)
    keys = tuple(names[column] for column in read)
    condition = substitute(join.condition, dict(zip(read, keys, strict=True)))
    matches = Join(join.right, Aggregate(copy, keys, {}), "inner", condition, place=join.place)
    groups = Aggregate(matches, keys, {}, place=join.place)
    if facts(groups).private:
        return None
    needed = needed_for(join.condition)
    equal = all_of(call("eq" if column in needed else "same", column, names[column]) for column in read)
    return replace(join, right=groups, condition=equal)
