"""The closed set of exact aggregate and window functions.

None raises, and none depends on the order in which the engine meets the rows: that order depends on
everyone's data. Functions that need an order get a total one, with ties broken by the rows' own values.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal as OneOf

from hushql.algebra.expressions import Column, Expression, TypeMismatch, substitute
from hushql.algebra.types import FLOAT, INTEGER, MAX_DIGITS, TEXT, TIMESTAMP, WIDE, Kind, Type, decimal

RANKINGS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile")
NEIGHBOURS = ("lag", "lead", "first_value", "last_value", "nth_value")
_TAKE_A_COUNT = ("ntile", "lag", "lead", "nth_value")
_SORTING = ("var_samp", "var_pop", "mode", "quantile_cont", "quantile_disc", "first", "string_agg")
_MAX_COUNT = 2**31

NARROW_DIGITS = 18
"""A decimal with at most this many digits fits in 64 bits."""
SUM_LIMIT = 2**62
"""`sum` clamps each wider value to this size, so that the total cannot overflow. `clip_sum` does not clamp."""


@dataclass(frozen=True)
class SortKey:
    column: Column
    descending: bool = False
    nulls_first: bool = False


@dataclass(frozen=True)
class Frame:
    """The rows that a window function sees, as offsets from the current row. An end that is None is unbounded."""

    unit: OneOf["rows", "range"] = "range"
    start: int | None = None
    end: int | None = 0

    def __post_init__(self) -> None:
        # A RANGE offset is added to the sort key, which can overflow on one person's row.
        limit = _MAX_COUNT if self.unit == "rows" else 0
        if self.unit not in ("rows", "range") or any(abs(each or 0) > limit for each in (self.start, self.end)):
            raise TypeMismatch("a RANGE frame takes no offset, and a ROWS offset is at most 2^31")


@dataclass(frozen=True)
class Aggregation:
    """A call of an aggregate or window function. It ignores NULL arguments, and `count` needs no argument."""

    function: str
    argument: Expression | None = None
    distinct: bool = False
    setting: int | float | str | None = None
    """A quantile's fraction, an offset, a number of tiles, or a separator."""
    order: tuple[SortKey, ...] = ()
    """The order in which `first` and `string_agg` take their rows."""

    def __post_init__(self) -> None:
        if self._type() is None:
            given = self.argument.type if self.argument else "no argument"
            raise TypeMismatch(f"it does not take {given}" + (" with that setting" if self.setting else ""))

    @property
    def type(self) -> Type:
        result = self._type()
        assert result is not None
        return result

    def _type(self) -> Type | None:
        given, setting = self.argument.type if self.argument else None, self.setting
        if self.distinct and (given is None or self.function not in ("count", "sum", "string_agg")):
            return None
        if self.function in _TAKE_A_COUNT:
            least = 1 if self.function in ("ntile", "nth_value") else 0
            if not (type(setting) is int and least <= setting <= _MAX_COUNT):
                return None
        match self.function:
            case "count":
                return INTEGER
            case "percent_rank" | "cume_dist" if given is None:
                return FLOAT
            case name if name in RANKINGS and given is None:
                return INTEGER
            case "sum" if given == FLOAT:
                return FLOAT
            case "sum" if self.distinct and given and given != INTEGER and given.digits > NARROW_DIGITS:
                return None
            case "sum" if given and given.kind is Kind.INTEGER:
                return WIDE
            case "clip_sum" if given == WIDE:
                return WIDE
            case "sum" if given and given.kind is Kind.DECIMAL:
                return decimal(MAX_DIGITS, given.scale)
            case "avg" if given and given.numeric:
                return FLOAT
            case "var_samp" | "var_pop" if given == FLOAT:
                return FLOAT
            case "quantile_cont" | "quantile_disc" if isinstance(setting, float) and 0 <= setting <= 1:
                narrow = given and given.kind is Kind.DECIMAL and given.digits <= NARROW_DIGITS
                return given if self.function == "quantile_disc" or given in (FLOAT, TIMESTAMP) or narrow else None
            case "string_agg" if given == TEXT and isinstance(setting, str):
                return TEXT
            case name if name in ("min", "max", "mode", "first", *NEIGHBOURS):
                return given
        return None

    @property
    def sorts(self) -> bool:
        """Whether an engine must gather all the values, and sort them, to compute it."""
        return self.distinct or self.function in _SORTING

    @property
    def reads(self) -> tuple[Expression, ...]:
        return (*([self.argument] if self.argument else []), *(key.column for key in self.order))

    def renamed(self, names: Mapping[Column, Column]) -> Aggregation:
        argument = self.argument and substitute(self.argument, names)
        return replace(self, argument=argument, order=renamed_order(self.order, names))


def renamed_order(order: tuple[SortKey, ...], names: Mapping[Column, Column]) -> tuple[SortKey, ...]:
    return tuple(replace(key, column=names.get(key.column, key.column)) for key in order)
