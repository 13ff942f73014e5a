"""The templates of PostgreSQL's `to_char`, for dates and timestamps."""

import re
from collections.abc import Callable
from itertools import groupby

from hushql.algebra.build import call, cast, literal, when
from hushql.algebra.expressions import Expression, TypeMismatch
from hushql.algebra.types import TEXT
from hushql.sql.typer import Typer

_Number = Callable[[Expression], Expression]


def _part(name: str) -> _Number:
    return lambda time: call("date_part", name, time)


def _counted(name: str, size: int) -> _Number:
    return lambda time: call("add", call("quotient", call("subtract", _part(name)(time), 1), size), 1)


def _on_the_dial(time: Expression) -> Expression:
    return call("add", call("remainder", call("add", _part("hour")(time), 11), 12), 1)


_NUMBERS: dict[str, tuple[_Number, int, str]] = {
    "YYYY": (_part("year"), 4, "%Y"),
    "YY": (lambda time: call("remainder", _part("year")(time), 100), 2, "%y"),
    "IYYY": (_part("isoyear"), 4, ""),
    "Q": (_part("quarter"), 1, ""),
    "MM": (_part("month"), 2, "%m"),
    "IW": (_part("week"), 2, ""),
    "WW": (_counted("doy", 7), 2, ""),
    "W": (_counted("day", 7), 1, ""),
    "DDD": (_part("doy"), 3, "%j"),
    "DD": (_part("day"), 2, "%d"),
    "ID": (_part("isodow"), 1, ""),
    "D": (lambda time: call("add", _part("dow")(time), 1), 1, ""),
    "HH24": (_part("hour"), 2, "%H"),
    "HH12": (_on_the_dial, 2, ""),
    "HH": (_on_the_dial, 2, ""),
    "MI": (_part("minute"), 2, "%M"),
    "SS": (_part("second"), 2, "%S"),
}
"""Each field's value, its number of digits, and its code in `strftime` if every engine has one."""
_NAMES = {"MONTH": "%B", "MON": "%b", "DAY": "%A", "DY": "%a"}
_LONGEST_NAME = 9
_OTHERS = "Y,YYY YYY Y IYY IY I IDDD SSSS MS US FF TZ OF CC J RM TM TH FX A.M. P.M. BC B.C. AD A.D."
"""PostgreSQL's other fields. They are refused, since they would otherwise be taken for plain text."""
_FIELDS = sorted([*_NUMBERS, *_NAMES, "AM", "PM", *_OTHERS.split()], key=len, reverse=True)
_TOKEN = re.compile(rf'"([^"]*)"?|(FM)?({"|".join(map(re.escape, _FIELDS))})|(.)', re.IGNORECASE | re.DOTALL)
_MAX_TEMPLATE = 100


def formatted(typer: Typer, time: Expression, template: str) -> Expression:
    """The time as the template spells it. Neighbouring fields share one call of `strftime` where it has them."""
    if len(template) > _MAX_TEMPLATE:
        raise TypeMismatch(f"its template is past the limit of {_MAX_TEMPLATE} characters", "Shorten it.")
    pieces = [
        _field(time, field, is_padded=not unpadded) if field else (quoted or plain).replace("%", "%%")
        for quoted, unpadded, field, plain in _TOKEN.findall(template)
    ]
    parts: list[Expression] = []
    for is_layout, run in groupby(pieces, lambda each: isinstance(each, str)):
        own = list(run)
        if is_layout:
            layout = "".join(map(str, own))
            parts.append(typer.call("strftime", time, layout) if "%" in layout or own == pieces else literal(layout))
        else:
            parts += [each for each in own if not isinstance(each, str)]
    return parts[0] if len(parts) == 1 else typer.call("concat", *parts or [literal(None)])


def _field(time: Expression, written: str, is_padded: bool) -> Expression | str:
    """The field's text, or its code in `strftime`."""
    name = written.upper()
    if name in _NUMBERS:
        number, digits, code = _NUMBERS[name]
        if not is_padded or digits == 1:
            return cast(number(time), TEXT)
        return code or call("right", cast(call("add", number(time), 10_000), TEXT), digits)
    if name in ("AM", "PM"):
        morning, later = ("AM", "PM") if written.isupper() else ("am", "pm")
        hour = _part("hour")(time)
        return call("case", call("lt", hour, 12), morning, when(call("le", 12, hour), later))
    if name not in _NAMES:
        raise TypeMismatch(
            f"the field {written} is not supported",
            f"Use {', '.join([*_NUMBERS, *map(str.title, _NAMES)])} or AM, and put other text in double quotes.",
        )
    is_padded &= _NAMES[name].isupper()
    if written.istitle() and not is_padded:
        return _NAMES[name]
    text = call("strftime", time, _NAMES[name])
    text = text if written.istitle() else call("upper" if written.isupper() else "lower", text)
    return call("left", call("concat", text, " " * _LONGEST_NAME), _LONGEST_NAME) if is_padded else text
