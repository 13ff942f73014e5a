"""The closed set of exact aggregate and window functions.

None raises, and none depends on the order in which the engine meets the rows: that order depends on
everyone's data. Functions that need an order get a total one, with ties broken by the rows' own values.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal as OneOf

from hushql.algebra.build import present, when
from hushql.algebra.expressions import Column, Expression, TypeMismatch, substitute
from hushql.algebra.types import FLOAT, INTEGER, MAX_DIGITS, TEXT, TIMESTAMP, WIDE, Kind, Type, decimal

RANKINGS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile")
NEIGHBOURS = ("lag", "lead", "first_value", "last_value", "nth_value")
PAIRED = ("covar_pop", "paired_var", "paired_avg")
"""These see only the rows where both the argument and its partner are not NULL. The last two give the argument's
population variance and its mean."""
_TAKE_A_COUNT = ("ntile", "lag", "lead", "nth_value")
_SORTING = ("var_samp", "var_pop", "mode", "quantile_cont", "quantile_disc", "first", "string_agg", *PAIRED[:2])
_MAX_COUNT = 2**31
MAX_DISTANCE = 2**62
"""The largest offset of a RANGE frame."""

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
    """The rows that a window function sees, as offsets from the current row. An end that is None is unbounded.

    A ROWS offset counts rows. A RANGE offset is a distance along the sort key, in the direction of the order.
    """

    unit: OneOf["rows", "range"] = "range"
    start: float | None = None
    end: float | None = 0

    def __post_init__(self) -> None:
        limit, kinds = (_MAX_COUNT, (int,)) if self.unit == "rows" else (MAX_DISTANCE, (int, float))
        offsets = [each for each in (self.start, self.end) if each is not None]
        if self.unit not in ("rows", "range") or not all(type(x) in kinds and abs(x) <= limit for x in offsets):
            raise TypeMismatch("a ROWS offset is at most 2^31, and a RANGE offset at most 2^62 of its key's steps")

    @property
    def has_distance(self) -> bool:
        """Whether it is a RANGE frame with an offset."""
        return self.unit == "range" and bool(self.start or self.end)

    def suits(self, order: tuple[SortKey, ...]) -> bool:
        """Whether an engine can add the offsets to any row's sort key without an overflow, which would show that row.

        The largest float plus `MAX_DISTANCE` rounds back to itself. A 64-bit integer is first widened to 38 digits.
        """
        if not self.has_distance:
            return True
        wanted = {INTEGER: int, FLOAT: float}.get(order[0].column.type) if len(order) == 1 else None
        is_forward = self.start is None or self.end is None or self.start <= self.end
        return is_forward and all(type(each) is wanted for each in (self.start, self.end) if each)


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
    partner: Expression | None = None
    """The second argument of a function in `PAIRED`."""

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
        if self.partner or self.function in PAIRED:
            is_pair = self.partner and self.function in PAIRED and given == self.partner.type == FLOAT
            return FLOAT if is_pair else None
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
            case "sum" | "avg" if given == FLOAT:
                return given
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
        return (*filter(None, (self.argument, self.partner)), *(key.column for key in self.order))

    @property
    def paired_argument(self) -> Expression:
        """The argument, or NULL where its partner is NULL."""
        assert self.argument and self.partner
        return self.argument if self.partner == self.argument else when(present(self.partner), self.argument)

    def renamed(self, names: Mapping[Column, Column]) -> Aggregation:
        argument, partner = (each and substitute(each, names) for each in (self.argument, self.partner))
        return replace(self, argument=argument, partner=partner, order=renamed_order(self.order, names))


def renamed_order(order: tuple[SortKey, ...], names: Mapping[Column, Column]) -> tuple[SortKey, ...]:
    return tuple(replace(key, column=names.get(key.column, key.column)) for key in order)
