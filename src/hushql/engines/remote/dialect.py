"""The pieces of SQL that each engine spells in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import count

from hushql.algebra.relations import Relation
from hushql.algebra.types import INTEGER, Type
from hushql.errors import QueryRefused
from hushql.policy.collation import Fold

_SHORT = 200
"""Longer SQL is bound to a name rather than repeated, or nested guards would grow exponentially."""


class Dialect(ABC):
    """Spells the pieces of one statement. Methods take and give SQL, which fails on no value of its types."""

    name: str
    has_unbounded_sums: bool
    fence: str = ""
    """Ends a SELECT whose expressions would otherwise be worked out again at each use of its columns."""

    def __init__(self) -> None:
        self.parameters: list[object] = []
        self.patterns: set[str] = set()
        """The analyst's regular expressions, which an engine may compile only when a row reaches them."""
        self.zones: set[str] = set()
        """The time zones, which an engine may look up only when a row reaches them."""
        self._names = count(1)

    def fresh(self) -> str:
        return f"v{next(self._names)}"

    def let(self, template: str, *arguments: str) -> str:
        """Puts the arguments into a template that may use each many times. A long one is written only once."""
        bound = {each: self.fresh() for each in arguments if len(each) > _SHORT}
        body = f"({template.format(*(bound.get(each, each) for each in arguments))})"
        return self.bind(body, {name: sql for sql, name in bound.items()}) if bound else body

    def cast(self, sql: str, kind: Type) -> str:
        """Casts a value that is sure to fit the type."""
        return f"CAST({sql} AS {self.type_name(kind)})"

    def literal(self, spelling: str, kind: Type) -> str:
        """Gives a constant of any type but text, from the spelling that a cast reads."""
        return self.cast(f"'{spelling}'", kind)

    def truncated(self, sql: str) -> str:
        """Rounds a float towards zero. It must be sure to fit an integer."""
        return self.cast(self.floating("trunc", sql), INTEGER)

    def within(self, sql: str, low: int, high: int) -> str:
        """Gives NULL for a value outside the range. GREATEST turns a NULL into the value that stands for too low."""
        return f"nullif(nullif(least(greatest({sql}, {low - 1}), {high + 1}), {low - 1}), {high + 1})"

    def small(self, sql: str, low: int = 1 - 2**31, high: int = 2**31 - 1) -> str:
        return f"CAST({self.within(self.cast(sql, INTEGER), low, high)} AS INT)"

    def refusal(self, what: str, advice: str) -> QueryRefused:
        return QueryRefused(f"{what} cannot be computed safely on {self.name}.", advice)

    def stored_value(self, sql: str, stored: str) -> str:
        """Gives a stored column in a form that can be compared and cast. `stored` is the engine's name for its type."""
        return sql

    def part_of(self, sql: str, name: str) -> str:
        """Gives a field of a stored struct."""
        return f"{sql}.{self.quoted(name)}"

    @abstractmethod
    def folded(self, sql: str, fold: Fold) -> str:
        """Removes from text one difference that a collation of this engine ignores, just as `Fold.of` does."""

    @abstractmethod
    def bind(self, body: str, values: dict[str, str]) -> str: ...

    @abstractmethod
    def type_name(self, kind: Type) -> str: ...

    @abstractmethod
    def quoted(self, name: str) -> str: ...

    @abstractmethod
    def text(self, value: str) -> str: ...

    @abstractmethod
    def rows(self, columns: Sequence[Sequence[str | None]], count: int) -> str:
        """Gives `count` rows for a FROM clause, with the texts in columns c0, c1 and so on."""

    @abstractmethod
    def sanitized(self, sql: str, stored: str) -> str:
        """Makes a column of the engine's type `stored` finite, inside the calendar, and compared by bytes."""

    @abstractmethod
    def narrow(self, sql: str, kind: Type) -> str:
        """Casts an exact number that has no more places than the type, and gives NULL if it is too large."""

    @abstractmethod
    def exact(self, operator: str, a: str, b: str, kind: Type) -> str:
        """Adds, subtracts or multiplies integers, or decimals whose result fits the type."""

    @abstractmethod
    def divided(self, a: str, b: str) -> str:
        """Divides integers, rounding towards zero. `b` is neither 0 nor -1."""

    @abstractmethod
    def floating(self, operator: str, *arguments: str) -> str:
        """Applies an operator of the algebra, or `trunc` or `rint`, to floats."""

    @abstractmethod
    def whole(self, sql: str) -> str:
        """Converts a whole float under 1e38 to an exact number."""

    @abstractmethod
    def number(self, sql: str, kind: Type) -> str:
        """Converts text that spells a number, or is NULL, to the type."""

    @abstractmethod
    def same(self, a: str, b: str, kind: Type) -> str: ...

    @abstractmethod
    def matches(self, sql: str, pattern: str) -> str:
        """Tests whether a portable regular expression is found in the text."""

    @abstractmethod
    def textual(self, operator: str, *arguments: str) -> str:
        """Applies `position`, `ltrim`, `rtrim` or `scramble`."""

    @abstractmethod
    def in_document(self, sql: str, steps: Sequence[str | int], as_text: bool) -> str:
        """Applies `json_extract`, or with `as_text` `json_extract_string`."""

    @abstractmethod
    def plus_days(self, date: str, days: str) -> str: ...

    @abstractmethod
    def days_between(self, start: str, end: str) -> str: ...

    @abstractmethod
    def in_zone(self, operator: str, micros: str, zone: str) -> str:
        """Applies `to_local` or `from_local` to a timestamp. The result may lie just outside the calendar."""

    @abstractmethod
    def part(self, name: str, date: str) -> str:
        """Extracts a date's year, quarter, month, week, day, doy or isoyear."""

    @abstractmethod
    def numbering(self, columns: Sequence[str]) -> str:
        """Numbers the rows, so that every use of a shared relation sees the same number for a row."""

    @abstractmethod
    def computed_once(self, shared: Sequence[Relation]) -> Sequence[Relation]:
        """Takes the relations that have several uses, and gives those that the engine is to compute only once."""

    @abstractmethod
    def step(self, name: str, select: str, once: bool, is_fence: bool) -> str:
        """Gives a common table expression. With `once` its uses share it, and a fence is never inlined at all."""

    @abstractmethod
    def collected(self, sql: str, over: str) -> str:
        """Aggregates the values that are not NULL into an array, in any order."""

    @abstractmethod
    def of_array(self, function: str, array: str) -> str:
        """Applies `sorted`, `unique`, `size`, `distinct` (a count), `mode`, `var_samp` or `var_pop` to an array."""

    @abstractmethod
    def pair(self, x: str, y: str) -> str:
        """Gives two floats as one value, which is NULL if either is."""

    @abstractmethod
    def covariance(self, pairs: str) -> str:
        """Gives the population covariance of an array of pairs, which it takes in sorted order.

        It measures from one of the values, so that equal values give exactly 0.
        """

    @abstractmethod
    def element(self, array: str, place: str) -> str:
        """Gives the element at a place, which is counted from 1."""

    @abstractmethod
    def in_order(self, sql: str, keys: Sequence[tuple[str, bool, bool]]) -> str:
        """Collects the values sorted by the keys. A key is SQL, whether it descends, and whether NULLs come first."""

    @abstractmethod
    def joined(self, array: str, separator: str) -> str: ...

    @abstractmethod
    def extreme(self, function: str, kind: Type) -> str:
        """Gives the name of the aggregate that is `min` or `max` for the type."""

    @abstractmethod
    def summed(self, sql: str, kind: Type, distinct: bool, over: str) -> str:
        """Adds up exactly numbers that have at most 28 digits, or that clipping has made."""
