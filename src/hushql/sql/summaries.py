"""Binds calls of aggregate and window functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from sqlglot import exp

from hushql.algebra.aggregates import NARROW_DIGITS, NEIGHBOURS, RANKINGS, Aggregation, Frame
from hushql.algebra.build import as_quantile_of, call, cast, meant_as, present, when
from hushql.algebra.expressions import TRUE, Expression, Literal, TypeMismatch
from hushql.algebra.types import BOOLEAN, DATE, DURATION, FLOAT, INTEGER, TEXT, TIMESTAMP, UNTYPED, Kind
from hushql.sql.deferred import Ordering, Over, Summary
from hushql.sql.durations import comparable
from hushql.sql.frames import Frames, Framings
from hushql.sql.parse import only, refuse
from hushql.sql.statistics import STATISTICS, as_number, mean_time, statistic
from hushql.sql.typer import Typer

_SYNONYMS = {
    "mean": "avg",
    "variance": "var_samp",
    "stddev": "stddev_samp",
    "quantile": "quantile_disc",
    "countif": "count_if",
    "max_by": "arg_max",
    "min_by": "arg_min",
    "approx_quantile": "quantile_disc",
    "arbitrary": "first",
}
AGGREGATES = (
    *("count", "count_if", "sum", "avg", "min", "max", "bool_and", "bool_or"),
    *("var_samp", "var_pop", "stddev_samp", "stddev_pop"),
    *("median", "quantile_cont", "quantile_disc", "percentile_cont", "percentile_disc"),
    *("mode", "any_value", "arg_min", "arg_max", "string_agg", "first", "last", "approx_count_distinct"),
    *STATISTICS,
    *_SYNONYMS,
)
WINDOWS = RANKINGS + NEIGHBOURS


@dataclass(frozen=True)
class Summaries:
    typer: Typer
    bind: Callable[[exp.Expr], Expression]
    bind_row: Callable[[exp.Expr], Expression]
    """Binds an aggregate's argument, where a column wins over an alias of the same name."""
    defer: Callable[[Summary, exp.Expr], Expression]
    windows: Mapping[str, exp.Window]

    def __call__(self, whole: exp.Expr) -> Expression:
        node, over, framings, test, within = whole, None, Framings(), None, None
        if isinstance(node, exp.Window):
            node, (over, framings) = node.this, self._over(node)
        bind = self.bind if over else self.bind_row
        if isinstance(node, exp.Filter):
            node, test = node.this, self.typer.condition(bind(node.expression.this))
        if isinstance(node, exp.WithinGroup):
            node, within = node.this, node.expression
        name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
        if name not in AGGREGATES and not (name in WINDOWS and over and test is None):
            if name in WINDOWS:
                raise refuse(whole, f"{name} needs OVER (…), and takes no FILTER.")
            raise refuse(whole, f"{name or 'this'} is not a supported aggregate or window function.")
        if within and name not in ("percentile_cont", "percentile_disc", "mode"):
            raise refuse(within, f"{name} takes no WITHIN GROUP.", "Put ORDER BY inside the parentheses.")
        nodes, distinct, sort = _unwrapped(node.expressions)
        arguments = [comparable(bind(each)) for each in nodes if not (name == "count" and _is_star(each))]
        order = tuple(ordering(each, bind) for each in (within or sort or exp.Order()).expressions)
        call_ = _CallParts(self, whole, over, framings, test, distinct, order)
        if name in WINDOWS:
            return call_.window(name, *arguments)
        return call_.aggregate(_SYNONYMS.get(name, name), arguments, within is not None)

    def _over(self, node: exp.Window) -> tuple[Over, Framings]:
        """Gives the window without its frame, and with it."""
        only(node, "this", "partition_by", "order", "spec", "alias", "over")
        parts, seen = {name: node.args.get(name) for name in ("partition_by", "order", "spec")}, set()
        while (base := node.alias.lower()) and base not in seen:
            if base not in self.windows:
                raise refuse(node, f"there is no window {node.alias}.", "Define it in a WINDOW clause.")
            node = self.windows[base]
            seen.add(base)
            parts = {name: part or node.args.get(name) for name, part in parts.items()}
        order = tuple(ordering(each, self.bind) for each in (parts["order"] or exp.Order()).expressions)
        over = Over(tuple(map(self.bind, parts["partition_by"] or ())), order, Frame())
        return over, Frames(self.typer, self.bind)(over, parts["spec"]) if parts["spec"] else [(TRUE, over)]


def ordering(node: exp.Expr, bind: Callable[[exp.Expr], Expression]) -> Ordering:
    only(node, "this", "desc", "nulls_first")
    return Ordering(bind(node.this), bool(node.args.get("desc")), bool(node.args.get("nulls_first")))


def _is_star(node: exp.Expr) -> bool:
    return isinstance(node, exp.Star) and not any(node.args.values())


def _unwrapped(nodes: list[exp.Expr]) -> tuple[list[exp.Expr], bool, exp.Order | None]:
    sort = nodes[-1] if nodes and isinstance(nodes[-1], exp.Order) else None
    nodes = [*nodes[:-1], sort.this] if sort else nodes
    if nodes and isinstance(nodes[0], exp.Distinct):
        only(nodes[0], "expressions")
        return [*nodes[0].expressions, *nodes[1:]], True, sort
    return nodes, False, sort


@dataclass(frozen=True)
class _CallParts:
    summaries: Summaries
    node: exp.Expr
    over: Over | None
    framings: Framings
    test: Expression | None
    distinct: bool
    order: tuple[Ordering, ...]

    def _defer(
        self,
        function: str,
        argument: Expression | None,
        setting: int | float | str | None = None,
        partner: Expression | None = None,
    ) -> Expression:
        """Defers one aggregation, and gives its value. FILTER makes the argument NULL, which aggregates ignore."""
        if self.test is not None:
            argument, partner = when(self.test, argument or TRUE), partner and when(self.test, partner)
        item = Aggregation(
            function, argument, self.distinct and function not in ("min", "max"), setting, partner=partner
        )
        ordered = function in ("first", "string_agg")
        if ordered and (self.over or (self.distinct and self.order)):
            raise TypeMismatch("it cannot be a window function, nor have both DISTINCT and ORDER BY")

        def value(over: Over | None) -> Expression:
            # An equal aggregate may have been deferred already with another meaning.
            return meant_as(
                self.summaries.defer(Summary(item, self.order if ordered else (), over), self.node), item.type
            )

        if not self.over or function in (*RANKINGS, "lag", "lead"):
            return value(self.over)
        *branches, (_, last) = self.framings
        cases = [each for test, over in branches for each in (test, value(over))]
        return call("case", *cases, value(last)) if cases else value(last)

    def _constant(self, expression: Expression, *kinds: type) -> int | float | str:
        value = self.summaries.typer.constant(expression, "its setting")
        if not isinstance(value, kinds) or not isinstance(value, int | float | Decimal | str):
            raise TypeMismatch(f"its setting cannot be {expression.type}")
        return float(value) if float in kinds else value if isinstance(value, str) else int(value)

    def window(self, name: str, *arguments: Expression) -> Expression:
        if self.order or self.distinct:
            raise TypeMismatch("its ORDER BY belongs in OVER (…), and it takes no DISTINCT")
        match name, arguments:
            case "ntile", (tiles,):
                return self._defer(name, None, self._constant(tiles, int))
            case "nth_value", (value, which):
                return self._defer(name, value, self._constant(which, int))
            case "first_value" | "last_value", (value,):
                return self._defer(name, value)
            case "lag" | "lead", (value, *rest) if len(rest) <= 2:
                offset = self._constant(rest[0], int) if rest else 1
                found = self._defer(name, value, offset)
                if len(rest) < 2:
                    return found
                return self.summaries.typer.case([(present(self._defer(name, TRUE, offset)), found)], rest[1])
            case _, () if name in RANKINGS:
                return self._defer(name, None)
        raise TypeMismatch(f"it does not take {len(arguments)} arguments")

    def aggregate(self, name: str, arguments: list[Expression], within: bool) -> Expression:
        if self.order and not within and name in ("median", "quantile_cont", "quantile_disc"):
            raise refuse(self.node, f"{name} takes no ORDER BY.", "Use percentile_cont(…) WITHIN GROUP (ORDER BY …).")
        if within and len(self.order) == 1:
            arguments = [comparable(self.order[0].value), *arguments]
        arguments = [cast(each, INTEGER) if each.type == UNTYPED else each for each in arguments]
        match name, arguments:
            case "sum", [value] if value.type.is_time:
                return self.aggregate(name, [meant_as(value, DURATION)], within)
            case "count", [] | [Literal(value=int() | str())] if not self.distinct:
                return self._defer(name, None)
            case "count" | "min" | "max" | "mode", [value]:
                return self._defer(name, value)
            case "approx_count_distinct", [value]:
                return replace(self, distinct=True)._defer("count", value)
            case "first" | "last", [value]:
                return self._at_one_end(name, value)
            case _, [y, x] if name in STATISTICS:
                return statistic(name, y, x, lambda function, a, b: self._defer(function, a, partner=b))
            case "any_value", [_] if self.over and self.over.order:
                raise refuse(self.node, "any_value cannot follow a window's order.", "Use first_value, min or max.")
            case "any_value", [value]:
                return self._defer("first" if self.order else "min", value)
            case "bool_and" | "bool_or", [value] if value.type == BOOLEAN:
                return self._defer("min" if name == "bool_and" else "max", value)
            case "count_if", [value]:
                return self.aggregate("sum", [self.summaries.typer.condition(value)], False)
            case "avg", [value] if value.type.temporal and self.distinct:
                return mean_time(value, lambda days: self.aggregate(name, [days], False))
            case "avg", [value] if value.type.temporal:
                # Across people, this mean is measured from the median, so the distance from zero costs nothing.
                return mean_time(value, lambda days: self._defer("paired_avg", days, partner=days))
            case "avg", [value] if self.distinct:
                mean = call("divide", self.aggregate("sum", [value], False), self._defer("count", value))
                return meant_as(mean, value.type) if value.type == FLOAT else mean
            case "sum" | "avg", [value]:
                value = cast(value, INTEGER) if value.type == BOOLEAN else value
                wide = self.distinct and value.type != INTEGER and value.type.digits > NARROW_DIGITS
                return self._defer(name, cast(value, FLOAT) if wide else value)
            case "var_samp" | "var_pop" | "stddev_samp" | "stddev_pop", [value]:
                variance = self._defer(name.replace("stddev", "var"), as_number(value))
                return variance if name.startswith("var") else call("sqrt", variance)
            case "median", [value]:
                return self._quantile("disc" if value.type in (TEXT, BOOLEAN) else "cont", value, 0.5)
            case _, [value, fraction] if name.startswith("percentile" if within else "quantile"):
                share = float(self._constant(fraction, int, float, Decimal))
                if within and self.order[0].descending:
                    if name.endswith("disc"):
                        raise TypeMismatch("order it ascending, with 1 minus the fraction")
                    share = float(1 - Decimal(repr(share)))
                return self._quantile(name.rpartition("_")[2], value, share)
            case "arg_min" | "arg_max", [value, by]:
                ranked = replace(self, order=(Ordering(by, name == "arg_max"), *self.order))
                return ranked._defer("first", when(present(by), value))
            case "string_agg", [value, *rest] if len(rest) <= 1:
                text = self.summaries.typer.converted(value, TEXT)
                return self._defer(name, text, self._constant(rest[0], str) if rest else ",")
        raise TypeMismatch(f"it does not take ({', '.join(str(each.type) for each in arguments)})")

    def _at_one_end(self, name: str, value: Expression) -> Expression:
        """Gives `first` or `last`. Unlike the algebra's `first`, they do not pass over a row whose value is NULL."""
        if self.over and self.test is None:
            return self.window(f"{name}_value", value)
        if self.over:
            raise refuse(self.node, f"over a window, {name} takes no FILTER.", "Filter the rows in a subquery first.")
        if not self.order:
            raise refuse(
                self.node,
                f"rows are stored in no order, so {name} needs one.",
                f"Within one person's rows, write {name}(x ORDER BY time). Where any row will do, use any_value(x).",
            )
        opposite = tuple(Ordering(key.value, not key.descending, not key.nulls_first) for key in self.order)
        ranked = self if name == "first" else replace(self, order=opposite)
        # Among rows that tie, FALSE comes first, so both aggregates pick a row with a value if there is one.
        return when(call("not", ranked._defer("first", call("is_null", value))), ranked._defer("first", value))

    def _quantile(self, kind: str, value: Expression, fraction: float) -> Expression:
        if not 0 <= fraction <= 1:
            raise TypeMismatch("its fraction must be from 0 to 1")
        if kind == "cont" and value.type == DATE:
            value = cast(value, TIMESTAMP)
        elif kind == "cont" and value.type.kind is Kind.INTEGER:
            value = cast(value, FLOAT)
        elif kind == "cont" and value.type.digits > NARROW_DIGITS:
            return as_quantile_of(value.type, self._defer("quantile_cont", cast(value, FLOAT), fraction))
        return self._defer(f"quantile_{kind}", value, fraction)
