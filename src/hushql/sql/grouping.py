"""Binds ROLLUP, CUBE and GROUPING SETS as a union of ordinary aggregates, one for each set of keys."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, compress, product

from sqlglot import exp

from hushql.algebra.build import all_of, cast, literal
from hushql.algebra.expressions import Column, Expression, Literal, columns_of, conjuncts, size_of, substitute
from hushql.algebra.relations import Aggregate, Project, Union, walk
from hushql.algebra.rewrite import copied
from hushql.algebra.types import BOOLEAN
from hushql.analysis.subtotals import RolledUp
from hushql.planner.effort import MAX_OPERATORS
from hushql.sql.block import MAX_STEPS, Block
from hushql.sql.deferred import Grouping
from hushql.sql.parse import only, place_of, refuse
from hushql.sql.scope import Context

MAX_SETS = 64
MAX_KEYS = 63
"""GROUPING gives a bit for each key, in a signed integer of 64 bits."""

KeySet = frozenset[Expression]
BindKey = Callable[[exp.Expr], Expression]


def grouping_sets(group: exp.Group, bind: BindKey) -> list[KeySet]:
    """The sets of keys that a GROUP BY lists, with their repeats. A plain GROUP BY lists one."""
    if any(map(group.args.get, ("rollup", "cube", "grouping_sets"))):
        raise refuse(
            group,
            "ROLLUP, CUBE and GROUPING SETS belong in the list of keys, and not after it.",
            "Write GROUP BY ROLLUP (a, b), or GROUP BY a, GROUPING SETS (b, c).",
        )
    only(group, "expressions", "all")
    sets = [KeySet()]
    for node in group.expressions:
        own = _sets(node, bind)
        _check_count(len(sets) * len(own), node)
        sets = [before | after for before in sets for after in own]
    is_distinct = group.args.get("all") is False
    return list(dict.fromkeys(sets)) if is_distinct else sets


def _sets(node: exp.Expr, bind: BindKey) -> list[KeySet]:
    if not isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets):
        return [_keys(node, bind)]
    only(node, "expressions")
    if not node.expressions:
        raise refuse(node, "ROLLUP and CUBE need at least one key.", "List the keys in the parentheses.")
    if isinstance(node, exp.GroupingSets):
        sets: list[KeySet] = []
        for each in node.expressions:
            sets += _sets(each, bind)
            _check_count(len(sets), node)
        return sets
    width = len(node.expressions)
    _check_count(2**width if isinstance(node, exp.Cube) else width + 1, node)
    parts = [_keys(each, bind) for each in node.expressions]
    if isinstance(node, exp.Cube):
        return [KeySet().union(*compress(parts, picks)) for picks in product((True, False), repeat=width)]
    return list(accumulate(parts, KeySet.union, initial=KeySet()))[::-1]


def _keys(node: exp.Expr, bind: BindKey) -> KeySet:
    """One key, or several in parentheses that are rolled up together."""
    if isinstance(node, exp.Paren) and isinstance(node.this, exp.Paren | exp.Tuple):
        return _keys(node.this, bind)
    if isinstance(node, exp.Tuple):
        return KeySet().union(*(_keys(each, bind) for each in node.expressions))
    return KeySet([bind(node)])


def _check_count(count: int, node: exp.Expr) -> None:
    if count > MAX_SETS:
        raise refuse(
            node,
            f"this GROUP BY is past the limit of {MAX_SETS} grouping sets, which a CUBE of 6 keys reaches.",
            "Use ROLLUP, or list the sets that you need with GROUPING SETS.",
        )


def group_by_sets(
    block: Block,
    keys: dict[Expression, str],
    sets: Sequence[KeySet],
    having: Expression,
    node: exp.Expr,
    context: Context,
) -> Expression:
    """Groups the block by each set of the labelled keys. Gives what is left of HAVING for the rows to meet."""
    groupings = {column: _arguments(part, keys, call) for column, (part, call) in block.groupings().items()}
    columns = block.group(keys, place_of(node))
    if len(sets) == 1:
        block.define(dict.fromkeys(groupings, literal(0)))
        return having
    whole = block.relation
    assert isinstance(whole, Aggregate)
    _check_size(whole, len(sets), node)
    if any(isinstance(key, Literal) for key in keys.keys() - KeySet.intersection(*sets)):
        raise refuse(node, "a constant cannot be rolled up.", "Leave it out of GROUP BY. It can still be selected.")
    levels = [
        ({columns[key] for key in each}, {column: _bits(arguments, each) for column, arguments in groupings.items()})
        for each in sets
    ]
    # A set that HAVING rules out by GROUPING alone is never measured, and so takes no share of epsilon.
    by_level = [part for part in conjuncts(having) if columns_of(part) and columns_of(part) <= groupings.keys()]
    if by_level and (kept := [each for each in levels if context.evaluate(substitute(all_of(by_level), each[1]))]):
        levels, having = kept, all_of(part for part in conjuncts(having) if part not in by_level)
    block.relation = _united(whole, levels)
    block.define({column: column for column in groupings})
    return having


def _arguments(part: Grouping, keys: Mapping[Expression, str], node: exp.Expr) -> tuple[Expression, ...]:
    """The keys that a call of GROUPING asks about. With no arguments it asks about them all."""
    if not keys:
        raise refuse(
            node,
            "GROUPING tells a subtotal from a group, but this SELECT has no GROUP BY keys.",
            "Add GROUP BY ROLLUP (…), or leave it out.",
        )
    for argument, written in zip(part.arguments, node.expressions, strict=True):
        if argument not in keys:
            raise refuse(written, "GROUPING takes only this SELECT's GROUP BY keys.", "Write the key as GROUP BY does.")
    arguments = part.arguments or tuple(keys)
    if len(arguments) > MAX_KEYS:
        raise refuse(node, f"this GROUPING is past the limit of {MAX_KEYS} keys.", "Split it into several.")
    return arguments


def _bits(arguments: Sequence[Expression], present: KeySet) -> Expression:
    """The value of GROUPING, which has a 1 for each key that the set lacks. The last argument is the lowest bit."""
    return literal(sum(1 << place for place, key in enumerate(reversed(arguments)) if key not in present))


def _check_size(whole: Aggregate, count: int, node: exp.Expr) -> None:
    """Refuses before the rows are copied for each set, since that is what would take the time."""
    if len(whole.keys) > MAX_KEYS:
        raise refuse(node, f"these grouping sets are past the limit of {MAX_KEYS} keys.", "Group by fewer.")
    operators = sum(size_of(each) for part in walk(whole) for each in part.reads)
    if count * (whole.size + 1) > MAX_STEPS or count * operators > MAX_OPERATORS:
        raise refuse(
            node,
            f"each of these {count} grouping sets repeats the FROM and WHERE, which takes the query past the limit of "
            f"{MAX_STEPS:,} steps or {MAX_OPERATORS:,} operators.",
            "List fewer sets, with ROLLUP or GROUPING SETS.",
        )


def _united(whole: Aggregate, levels: Sequence[tuple[set[Column], dict[Column, Expression]]]) -> Union:
    """The union of a copy of the aggregate for each level, which is some of its keys and the values of GROUPING.

    The union takes over the aggregate's own columns, so that the rest of the SELECT reads it as it would the aggregate.
    """
    # The keys that are rolled up least come first, as they do in the order of the rows.
    keys = sorted(whole.keys, key=lambda key: sum(key not in present for present, _ in levels))
    flags = [RolledUp(BOOLEAN, key=key) for key in keys]
    heading = (*whole.columns, *levels[0][1], *flags)
    branches = []
    for present, groupings in levels:
        own = replace(whole, keys=tuple(key for key in whole.keys if key in present))
        copy, names = copied(own)
        values: dict[Column, Expression] = {key: cast(None, key.type) for key in keys}
        values |= {column: names[column] for column in own.columns} | groupings
        values |= {flag: literal(flag.key not in present) for flag in flags}
        branches.append(Project(copy, {column.twin(): values[column] for column in heading}))
    return Union(heading, tuple(branches), place=whole.place)
