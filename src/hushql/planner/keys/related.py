"""Keys that the query ties to one another, so that some of their combinations cannot occur.

A cohort table is the usual case: nobody buys before their first month, or after the last month that WHERE allows.
Such cells would hold only noise, so they are not measured, or where a key has to be discovered, not shown.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hushql.algebra.build import all_of, any_of, call, cast
from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of, substitute
from hushql.algebra.relations import Aggregate, Filter, Join, Project, Relation, Values, extend
from hushql.algebra.rewrite import with_inputs
from hushql.algebra.tables import Row, rows_of, values
from hushql.analysis.extremes import without_rounding
from hushql.analysis.facts import Analyzer
from hushql.core.request import KeyList
from hushql.planner.keys.combinations import Formulas, combinations, unless_null
from hushql.planner.keys.domains import MAX_GUESSED, Fetch, row_count

_MOST_CASES = 4
"""Each left join doubles the cases to consider."""
_MOST_LISTED = 100_000
_SORTED_AS_TEXT = ("%Y", "%Y-%m", "%Y%m", "%Y/%m", "%Y-%m-01", "%Y-%m-%d")


class RelatedKeys:
    """What ties together the keys of some rows."""

    def __init__(self, rows: Relation, keys: Sequence[Column], facts: Analyzer, fetch: Fetch) -> None:
        self._keys, self._fetch = keys, fetch
        self._cases = [Formulas(each, keys, facts) for each in _cases(rows, facts)] if len(keys) > 1 else []

    def listed(self, lists: list[KeyList]) -> list[KeyList]:
        """The lists, with one in place of those of several tied keys wherever that rules out some of their cells."""
        shared = {column for each in lists if len(each.columns) > 1 for column in each.columns}
        for keys in self._groups([key for key in self._keys if key not in shared]):
            apart = [each for each in lists if each.columns[0] in keys]
            if together := self._together(keys, apart):
                lists = [*(each for each in lists if each not in apart), together]
        return lists

    def conditions(self, lists: Sequence[KeyList]) -> list[Expression]:
        """What the keys of every cell with rows must meet, if these lists do not see to that already."""
        found = [list(_on_keys(case)) for case in self._cases]
        tied = (columns for own in found for each in own if len(columns := columns_of(each)) > 1)
        is_needed = any(not any(columns <= set(each.columns) for each in lists) for columns in tied)
        return [any_of(map(all_of, found))] if is_needed else []

    def span(self, lists: Sequence[KeyList]) -> bool:
        """Whether keys of different lists are tied, taking those that are to be discovered as one more list.

        Two parts of one time, such as its day and its hour, do not count. Were they tied, they would have one list.
        """
        places = {column: each for each in lists for column in each.columns}
        for keys in self._groups(self._keys):
            read = [columns_of(*(case.keys[key] for key in keys)) for case in self._cases]
            one_time = all(len(each) <= 1 and all(column.type.temporal for column in each) for each in read)
            if len(set(map(places.get, keys))) > 1 and not (one_time and places.keys() >= set(keys)):
                return True
        return False

    def _groups(self, keys: Sequence[Column]) -> list[tuple[Column, ...]]:
        """The sets of two or more of these keys that share a column, or whose columns a condition compares."""
        groups = [{key} for key in keys]
        for tied in (each for case in self._cases for each in _tied(case)):
            merged = {key for each in groups if each & tied for key in each}
            groups = [*(each for each in groups if not each & tied), merged]
        return [tuple(key for key in keys if key in each) for each in groups if len(each) > 1]

    def _together(self, keys: tuple[Column, ...], apart: Sequence[KeyList]) -> KeyList | None:
        """One list for the keys, unless it would be too long, or no shorter than the lists that they have `apart`."""
        most, found = _MOST_LISTED if len(apart) == len(keys) else MAX_GUESSED, set[Row]()
        for case in self._cases:
            possible = combinations(case, keys, self._fetch)
            if possible is None or row_count(possible, self._fetch) > most:
                return None
            found.update(rows_of(self._fetch(possible), keys))
        sizes = []
        for each in apart:
            assert isinstance(each.source, Values)
            allowed = {value for (value,) in rows_of(each.source.rows, each.columns)}
            place = keys.index(each.columns[0])
            found = {row for row in found if row[place] in allowed}
            sizes.append(len(allowed - {None}))
        if len(apart) == len(keys) and sum(None not in row for row in found) == math.prod(sizes):
            return None
        rows = sorted(found, key=lambda row: [(value is None, value) for value in row])
        return KeyList(keys, values([key.twin() for key in keys], rows))


def _cases(node: Relation, facts: Analyzer) -> list[Relation]:
    """Relations that together have the node's rows. In each, a left join always matches or never does."""
    match node:
        case _ if not facts(node).private:
            return [node]
        case Filter() | Project() | Aggregate() if not (isinstance(node, Aggregate) and node.items):
            return [with_inputs(node, [each]) for each in _cases(node.input, facts)]
        case Join() if node.kind == "inner" or (node.kind == "left" and facts(node.right).private):
            lefts, rights = _cases(node.left, facts), _cases(node.right, facts)
            found: list[Relation] = [replace(node, left=a, right=b, kind="inner") for a in lefts for b in rights]
            nulls = {column: cast(None, column.type) for column in node.right.columns}
            found += [extend(left, nulls) for left in lefts if node.kind == "left"]
            return found if len(found) <= _MOST_CASES else [node]
    return [node]


def _tied(case: Formulas) -> Iterator[set[Column]]:
    """Yields the keys that read one column, and those that read the columns of one condition."""
    read = columns_of(*case.keys.values())
    compared = (columns_of(each) for each in (*case.conditions, *case.orders))
    for columns in (*({each} for each in read), *(each for each in compared if each <= read)):
        yield {key for key, value in case.keys.items() if not columns_of(value).isdisjoint(columns)}


def _on_keys(case: Formulas) -> Iterator[Expression]:
    """Yields what can be said in terms of the keys alone."""
    names = {value: key for key, value in case.keys.items()}
    found = [_named(each, names) for each in case.conditions]
    found += [unless_null(_named(each, names)) for order in case.orders for each in (order, *_rounded(order, case))]
    for key, value in case.keys.items():
        others = {each: other for other, each in case.keys.items() if other is not key}
        found.append(call("same", key, _named(value, others)))
    yield from (each for each in found if columns_of(each) <= case.keys.keys())


def _rounded(order: Expression, case: Formulas) -> Iterator[Expression]:
    """Yields the same comparison with both its sides rounded as one of the keys is, if that keeps their order."""
    assert isinstance(order, Call)
    for value in case.keys.values():
        match value:
            case Call("strftime", (time, Literal(form))) if form in _SORTED_AS_TEXT:
                source = without_rounding(time)
            case Call("date_part", (Literal("year"), time)):
                source = without_rounding(time)
            case _:
                source = without_rounding(value)
        if isinstance(source, Column) and source in order.arguments:
            yield call("le", *(substitute(value, {source: side}) for side in order.arguments))


def _named(expression: Expression, names: Mapping[Expression, Column]) -> Expression:
    """The expression, with a key in place of each part that is that key's formula."""
    if expression in names and columns_of(expression):
        return names[expression]
    if not isinstance(expression, Call):
        return expression
    return replace(expression, arguments=tuple(_named(each, names) for each in expression.arguments))
