"""What is known of a group's first or last value beside the rows of that group, as in a cohort table.

`MIN(day)` is the `day` of one of the group's rows. That row gets columns of its own, so that ordinary comparisons can
say that it comes no later than any other row of the group.
"""

from collections.abc import Iterator, Mapping
from itertools import islice, product

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call
from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of, in_order, substitute
from hushql.algebra.ranges import implied_by
from hushql.algebra.relations import Aggregate, Filter, Join, Project, Relation, Scan, Window, walk
from hushql.analysis.outline import Outline

_MOST_PAIRINGS = 16
"""How many ways are tried to pair a group's tables with the same tables elsewhere in the query."""

_Row = Mapping[Column, Column]
"""Another row of the same tables, as the column that holds each of its values."""


class Extremes:
    """The first and last values in some rows, whose outline is given, in terms of the rows that they come from."""

    def __init__(self, rows: Relation, outline: Outline) -> None:
        self.values: dict[Column, Expression] = {}
        """For each such value, an expression over new columns."""
        self.sources: dict[Column, tuple[Outline, Column]] = {}
        """For each new column, the column that it is a value of, and the outline of the group's rows."""
        self.orders: list[Expression] = []
        """Comparisons that hold in every row, unless one of their sides is NULL."""
        self._outline = outline
        # An outline does not describe what lies inside a union, or on the padded side of an outer join.
        nodes = [node for node in walk(rows) if outline.facts(node).private and self._is_described(node)]
        self._scans = [node for node in nodes if isinstance(node, Scan)]
        self._members: list[_Row] = []
        self._pairs: list[tuple[Expression, Expression, bool]] = []
        for node in nodes:
            if isinstance(node, Aggregate):
                for column, item in node.items.items():
                    self._add(node, column, item)
            elif isinstance(node, Window) and node.frame.start is None and (node.frame.end or 0) >= 0:
                self._add(node, node.column, node.item)
        for extreme, other, is_last in self._pairs:
            # What holds for any row of a group holds for the rows that its own extremes come from.
            for each in (other, *(substitute(other, row) for row in self._members if columns_of(other) <= row.keys())):
                self.orders.append(call("le", each, extreme) if is_last else call("le", extreme, each))

    def _is_described(self, node: Relation) -> bool:
        return any(isinstance(each, Scan) and self._outline.fields.keys() & each.columns for each in walk(node))

    def _add(self, node: Aggregate | Window, column: Column, item: Aggregation) -> None:
        if item.function not in ("min", "max", "first_value"):
            return
        group = Outline(self._outline.facts).add(node.input)
        value = group.inlined(item.reads[0])
        if item.function != "first_value":
            value = _flattened(value, item.function, node.input, group)
            by, is_last = without_rounding(value), item.function == "max"
        elif isinstance(node, Window) and node.order:
            by, is_last = group.inlined(node.order[0].column), node.order[0].descending
        else:
            return
        own = {each: each.twin() for each in in_order(columns_of(value, by))}
        self.values[column] = substitute(value, own)
        self.sources |= {new: (group, old) for old, new in own.items()}
        self._members += [own] if isinstance(node, Aggregate) else []
        others = (substitute(by, row) for row in self._rows_in(node, group) if columns_of(by) <= row.keys())
        self._pairs += [(substitute(by, own), other, is_last) for other in (by, *others)]

    def _rows_in(self, node: Aggregate | Window, group: Outline) -> Iterator[_Row]:
        """Yields the rows elsewhere in the query that have the group's keys and meet its conditions."""
        below = list(walk(node.input))
        if group.public or not all(map(_is_transparent, below)):
            return
        scans = [each for each in below if isinstance(each, Scan)]
        keys = [group.inlined(key) for key in (node.keys if isinstance(node, Aggregate) else node.partition)]
        options = ([each for each in self._scans if each.table == scan.table and each not in scans] for scan in scans)
        for pairing in islice(product(*options), _MOST_PAIRINGS):
            row = {
                ours: theirs
                for scan, other in zip(scans, pairing, strict=True)
                for (ours, name), (theirs, their_name) in product(scan.names.items(), other.names.items())
                if name == their_name
            }
            needed = [substitute(each, row) for each in group.conditions]
            needed += [call("eq", key, substitute(key, row)) for key in keys]
            if columns_of(*keys, *group.conditions) <= row.keys() and all(map(self._holds, needed)):
                yield row

    def _holds(self, condition: Expression) -> bool:
        outline = self._outline
        match condition:
            case _ if condition in outline.conditions:
                return True
            case Call("eq", (a, b)):
                is_same = any(call("same", *sides) in outline.conditions for sides in ((a, b), (b, a)))
                return call("eq", b, a) in outline.conditions or (is_same and {a, b} <= outline.required)
            case Call("not", (Call("is_null", (inner,)),)):
                return inner in outline.required
            case Call("lt" | "le", (Column() as time, Literal()) | (Literal(), Column() as time)) if time.type.temporal:
                wanted, known = implied_by([condition]).get(time), outline.range(time, declared=False)
                return wanted is not None and known & wanted == known
        return False


def without_rounding(time: Expression) -> Expression:
    """The time that an expression rounds down, or else the expression. Rounding down keeps times in order."""
    match time:
        case Call("date_trunc", (_, source)) | Call("cast", (source,)) if time.type.temporal and source.type.temporal:
            return without_rounding(source)
    return time


def _flattened(value: Expression, function: str, rows: Relation, group: Outline) -> Expression:
    """The value to take the extreme of, looking through an inner one: the first of first days is the first day."""
    inner = without_rounding(value)
    for node in walk(rows):
        if isinstance(node, Aggregate) and isinstance(inner, Column) and inner in node.items:
            item = node.items[inner]
            # A padded column is outlined as itself, and the rows behind it are not.
            if item.function == function and columns_of(found := group.inlined(item.reads[0])) <= group.fields.keys():
                return substitute(value, {inner: found})
    return value


def _is_transparent(node: Relation) -> bool:
    """Whether an outline's conditions say all that there is to say about which rows pass through the node."""
    return isinstance(node, Scan | Filter | Project | Aggregate) or (isinstance(node, Join) and node.kind == "inner")
