"""Arithmetic, and casts between numbers."""

import math

from hushql.algebra.operators import FIXED_POINT_LIMIT, FRACTION_BITS
from hushql.algebra.types import FLOAT, INTEGER, TEXT, WIDE, Type, decimal
from hushql.engines.remote.dialect import Dialect


def real(sql: Dialect, value: float) -> str:
    return sql.literal(repr(float(value)), FLOAT)


def saturated(sql: Dialect, value: str, limit: str) -> str:
    return sql.let(f"CASE WHEN {{0}} > {limit} THEN {limit} WHEN {{0}} < -{limit} THEN -{limit} ELSE {{0}} END", value)


def _half_away(sql: Dialect, value: str) -> str:
    whole = sql.floating("trunc", "{0}")
    return sql.let(f"{whole} + CASE WHEN abs({{0}} - {whole}) >= 0.5 THEN sign({{0}}) ELSE 0 END", value)


def _under(sql: Dialect, value: str, limit: float) -> str:
    return sql.let(f"CASE WHEN abs({{0}}) < {real(sql, limit)} THEN {{0}} END", value)


def converted(sql: Dialect, value: str, source: Type, target: Type) -> str:
    """Casts between numbers. A half is rounded to even from a float to an integer, and otherwise away from zero."""
    if target == FLOAT:
        return sql.cast(value, FLOAT)
    if source != FLOAT:
        if target.scale < source.scale:
            return sql.narrow(f"round({value}, {target.scale})", target)
        roomy = target != INTEGER and target.digits - target.scale >= source.digits - source.scale
        return sql.cast(value, target) if roomy else sql.narrow(value, target)
    if target == INTEGER:
        test = f"{{0}} >= {real(sql, -(2**63))} AND {{0}} < {real(sql, 2**63)}"
        return sql.cast(sql.floating("rint", sql.let(f"CASE WHEN {test} THEN {{0}} END", value)), INTEGER)
    value = _under(sql, value, 1e38)
    if target == WIDE:
        return sql.narrow(sql.whole(sql.floating("rint", value)), WIDE)
    units = sql.whole(_under(sql, _half_away(sql, f"({value} * {real(sql, 10**target.scale)})"), 1e38))
    return sql.number(f"({sql.cast(units, TEXT)} || 'e-{target.scale}')", target)


def rounded(sql: Dialect, operator: str, value: str, kind: Type, result: Type, places: int = 0) -> str:
    """Renders `floor`, `ceil`, `trunc` or `round`."""
    if operator == "round" and kind == FLOAT:
        factor, (up, down) = real(sql, 10 ** abs(places)), "*/" if places >= 0 else "/*"
        usual = f"CASE WHEN abs({{0}}) BETWEEN {real(sql, 1e-100)} AND {real(sql, 1e280)} THEN {{0}} END"
        done = f"{_half_away(sql, f'({usual} {up} {factor})')} {down} {factor}"
        return sql.let(f"coalesce({done}, CASE WHEN abs({{0}}) < 1 THEN 0 ELSE {{0}} END)", value)
    if operator == "round":
        roomy = sql.cast(value, WIDE if kind == INTEGER else result)
        return sql.narrow(f"round({roomy}, {places})", result)
    if kind == INTEGER:
        return value
    whole = sql.floating("trunc", "{0}") if kind == FLOAT else sql.narrow("{0} - mod({0}, 1)", result)
    step = {
        "floor": f" - CASE WHEN {{0}} < {whole} THEN 1 ELSE 0 END",
        "ceil": f" + CASE WHEN {{0}} > {whole} THEN 1 ELSE 0 END",
    }
    return sql.cast(sql.let(whole + step.get(operator, ""), value), result)


def arithmetic(sql: Dialect, operator: str, a: str, b: str, kind: Type) -> str:
    if kind == FLOAT:
        return sql.floating(operator, a, b)
    if operator == "remainder":
        return sql.cast(f"mod({a}, nullif({b}, 0))", kind)
    if operator == "quotient":
        divided = sql.divided(sql.cast("{0}", INTEGER), "nullif(nullif({1}, 0), -1)")
        return sql.let(
            f"CASE WHEN {{1}} = -1 THEN {sql.exact('subtract', '0', '{0}', INTEGER)} ELSE {divided} END", a, b
        )
    return sql.exact(operator, a, b, kind)


def clip(sql: Dialect, operator: str, arguments: list[str], kind: Type) -> str:
    """Renders an operator that only clipping uses. `kind` is the first argument's type."""
    match operator, arguments:
        case "fixed_point", [value] if kind == WIDE:
            return sql.cast(saturated(sql, value, str(FIXED_POINT_LIMIT)), WIDE)
        case "fixed_point", [value]:
            bounded = saturated(sql, value, real(sql, FIXED_POINT_LIMIT >> FRACTION_BITS))
            return sql.cast(sql.whole(sql.floating("rint", f"({bounded} * {real(sql, 2**FRACTION_BITS)})")), WIDE)
        case "norm", values:
            return "(" + " + ".join(f"abs({value})" for value in values) + ")"
        case "edge", [value]:
            return sql.cast(sql.let(_edge(sql), f"least(greatest({value}, 1), {2**120})"), WIDE)
        case _, [value, norm, steps]:
            # A value is never above its norm, so this fits.
            share = f"{sql.cast(value, FLOAT)} / {sql.cast(f'nullif({norm}, 0)', FLOAT)} * {sql.cast(steps, FLOAT)}"
            return sql.truncated(f"({share})")
    raise NotImplementedError(operator)


def _edge(sql: Dialect) -> str:
    """Gives a template that rounds its argument up to a multiple of a step. However the step rounds, it is no less.

    There is no shift, since after the word `array` Spark reads >> as the end of a type.
    """
    shift = f"greatest(floor(ln({sql.cast('{0}', FLOAT)}) / {real(sql, math.log(2))} + 1e-13) - 2, 0)"
    low, high = (
        sql.cast(f"power({real(sql, 2)}, {by})", INTEGER)
        for by in (f"least({shift}, 60)", f"greatest({shift} - 60, 0)")
    )
    step, small = (
        f"({sql.cast(low, decimal(19, 0))} * {sql.cast(high, decimal(18, 0))})",
        sql.cast(f"least({{0}}, {2**62})", INTEGER),
    )
    quick, exact = (f"{value} - 1 - mod({value} - 1, {by}) + {by}" for value, by in ((small, low), ("{0}", step)))
    return f"CASE WHEN {{0}} < {2**62} THEN {quick} ELSE {exact} END"
