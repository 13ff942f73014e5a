"""Aggregate and window functions as DuckDB SQL that cannot raise and does not depend on row order."""

from hushql.algebra.aggregates import NARROW_DIGITS, RANKINGS, SUM_LIMIT, Aggregation
from hushql.algebra.expressions import Call, Expression, Literal
from hushql.algebra.operators import MAX_TEXT
from hushql.algebra.relations import Window
from hushql.algebra.types import FLOAT, INTEGER, TEXT, WIDE, Kind
from hushql.engines.compiler.ordering import BY_PEERS, SQUARABLE, framing, order_by, ordering, range_ordering
from hushql.engines.duckdb.scalars import FINITE, DuckDBScalars, saturated, type_name

_FEW_PLACES = 6
"""With no more, 38 digits have room for the sum of 10^13 saturated values."""


def aggregate(sql: DuckDBScalars, item: Aggregation, over: str = "") -> str:
    if item.argument is None:
        return f"count(*){over}"
    value, distinct = sql(item.argument), "DISTINCT " * item.distinct
    match item.function:
        case "count" | "min" | "max":
            return f"{item.function}({distinct}{value}){over}"
        case "clip_sum":
            return f"sum({sql(_unwidened(item.argument))}){over}"
        case "sum":
            return _sum(sql, item, value, over)
        case "avg":
            return f"({_sum(sql, item, value, over)}::DOUBLE / count({value}){over})"
        case "quantile_disc":
            return f"quantile_disc({value}, {item.setting!r}::DOUBLE){over}"
        case "quantile_cont" if item.type == FLOAT:
            return f"quantile_cont({sql.fill(saturated(SQUARABLE), value)}, {item.setting!r}::DOUBLE){over}"
        case "quantile_cont":
            # DuckDB interpolates in floats, whose rounding can carry the result out of the type.
            between = f"quantile_cont({value}, {item.setting!r}::DOUBLE){over}"
            return f"least(greatest({between}, min({value}){over}), max({value}){over})"
        case "var_samp" | "var_pop" | "mode":
            values = value if item.function == "mode" else sql.fill(saturated(SQUARABLE), value)
            return f"list_aggregate(list_sort(list({values}){over}), '{item.function}')"
        case "paired_avg":
            return aggregate(sql, Aggregation("avg", item.paired_argument), over)
        case "paired_var":
            return aggregate(sql, Aggregation("var_pop", item.paired_argument), over)
        case "covar_pop":
            pair = ", ".join(sql.fill(saturated(SQUARABLE), sql(each)) for each in item.reads[:2])
            return f"covar_pop({pair} ORDER BY {pair}){over}"
        case "first":
            keys = order_by([*ordering(sql, item.order), value])
            return f"first({value}{keys}) FILTER (WHERE {value} IS NOT NULL)"
        case "string_agg":
            keys = order_by([*ordering(sql, item.order), value])
            return f"left(string_agg({distinct}{value}, {sql(Literal(item.setting, TEXT))}{keys}), {MAX_TEXT})"
    raise NotImplementedError(item.function)


def _unwidened(value: Expression) -> Expression:
    """Drops a cast from 64 bits to 128. DuckDB adds in 128 bits anyway, and is quicker without it."""
    match value:
        case Call("cast", (narrow,)) if (narrow.type, value.type) == (INTEGER, WIDE):
            return narrow
    return value


def _sum(sql: DuckDBScalars, item: Aggregation, value: str, over: str) -> str:
    """Adds 64-bit integers in 128 bits, which is exact in any order and has room for 2^64 rows.

    A float, or a decimal with many places, is split into its whole part and its fraction, which are added apart.
    """
    assert item.argument is not None
    given = item.argument.type
    if given == INTEGER or (given.exact and given.digits <= NARROW_DIGITS):
        return f"sum({'DISTINCT ' * item.distinct}{value}){over}"
    if item.distinct:
        return sql.fill(FINITE, f"list_sum(list_sort(list(DISTINCT {value}){over}))")
    bounded = sql.fill(saturated(SUM_LIMIT), value)
    if given.kind is Kind.DECIMAL and given.scale <= _FEW_PLACES:
        return f"sum(TRY_CAST({bounded} AS DECIMAL({19 + given.scale},{given.scale}))){over}"
    whole = f"sum(TRY_CAST(trunc({bounded}) AS BIGINT)){over}"
    if given == WIDE:
        return whole
    fraction = sql.fill(f"{{0}} - trunc({{0}})::{type_name(given)}", value)
    if given == FLOAT:
        return f"({whole}::DOUBLE + sum(TRY_CAST({fraction} * {SUM_LIMIT} AS BIGINT)){over}::DOUBLE / {SUM_LIMIT})"
    roomy = f"DECIMAL(37,{given.scale})"
    fractions = f"sum(TRY_CAST({fraction} AS DECIMAL({NARROW_DIGITS},{given.scale}))){over}"
    return f"(TRY_CAST({whole} AS {roomy}) + TRY_CAST({fractions} AS {roomy}))"


def window(sql: DuckDBScalars, node: Window) -> str:
    """Gives a window function's SQL. Ties that could change the result are broken by all the row's columns.

    Rows that still tie are the same in every column, so exchanging them changes nothing.
    """
    item, frame = node.item, node.frame
    total = order_by(ordering(sql, node.order, node.input.columns))
    framed = item.function not in (*RANKINGS, "lag", "lead")
    by_peers = item.function in BY_PEERS or (framed and frame.unit == "range")
    peers = range_ordering(sql, node.order, frame) if framed else ordering(sql, node.order)
    partition = f"PARTITION BY {', '.join(map(sql, node.partition))}" if node.partition else ""
    clauses = partition + (order_by(peers) if by_peers else total)
    if framed:
        clauses += framing(frame)
    over = f" OVER ({clauses.strip()})"
    arguments = [sql(item.argument)] if item.argument else []
    if item.function in ("ntile", "lag", "lead", "nth_value"):
        arguments.append(str(item.setting))
    if item.function in ("first_value", "last_value", "nth_value"):
        return f"{item.function}({', '.join(arguments)}{total if by_peers else ''}){over}"
    return aggregate(sql, item, over) if framed else f"{item.function}({', '.join(arguments)}){over}"
