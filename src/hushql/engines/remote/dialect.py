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
    """One for each statement. Arguments are SQL, and no method fails on any value of the types that it is given."""

    name: str
    has_unbounded_sums: bool
    fence: str = ""
    """Ends a SELECT whose expressions would otherwise be worked out again at each use of its columns."""

    def __init__(self) -> None:
        self.parameters: list[object] = []
        self.patterns: set[str] = set()
        """The analyst's regular expressions, which an engine may compile only when a row reaches them."""
        self._names = count(1)

    def fresh(self) -> str:
        return f"v{next(self._names)}"

    def let(self, template: str, *arguments: str) -> str:
        """A template that may use each argument many times."""
        bound = {each: self.fresh() for each in arguments if len(each) > _SHORT}
        body = f"({template.format(*(bound.get(each, each) for each in arguments))})"
        return self.bind(body, {name: sql for sql, name in bound.items()}) if bound else body

    def cast(self, sql: str, kind: Type) -> str:
        """For a value that is sure to fit."""
        return f"CAST({sql} AS {self.type_name(kind)})"

    def literal(self, spelling: str, kind: Type) -> str:
        """A value other than text, as a cast from text reads it."""
        return self.cast(f"'{spelling}'", kind)

    def truncated(self, sql: str) -> str:
        """A float that is sure to fit, as the integer towards zero."""
        return self.cast(self.floating("trunc", sql), INTEGER)

    def within(self, sql: str, low: int, high: int) -> str:
        """NULL outside the range. GREATEST turns a NULL into the value that stands for too low."""
        return f"nullif(nullif(least(greatest({sql}, {low - 1}), {high + 1}), {low - 1}), {high + 1})"

    def small(self, sql: str, low: int = 1 - 2**31, high: int = 2**31 - 1) -> str:
        return f"CAST({self.within(self.cast(sql, INTEGER), low, high)} AS INT)"

    def refusal(self, what: str, advice: str) -> QueryRefused:
        return QueryRefused(f"{what} cannot be computed safely on {self.name}.", advice)

    def stored_value(self, sql: str, stored: str) -> str:
        """A stored column as a value that can be compared and cast, given the engine's name for its type."""
        return sql

    @abstractmethod
    def folded(self, sql: str, fold: Fold) -> str:
        """Text without a difference that one of this engine's collations ignores, as `Fold.of` spells it."""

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
        """For a FROM clause: that many rows, with texts in columns c0, c1 and so on."""

    @abstractmethod
    def sanitized(self, sql: str, stored: str) -> str:
        """A stored column, given the engine's name for its type, as a tame value of the type that stands for that."""

    @abstractmethod
    def narrow(self, sql: str, kind: Type) -> str:
        """An exact number that has no more places than the exact type, in that type, or NULL if it is too large."""

    @abstractmethod
    def exact(self, operator: str, a: str, b: str, kind: Type) -> str:
        """Adds, subtracts or multiplies integers, or decimals whose result fits the type."""

    @abstractmethod
    def divided(self, a: str, b: str) -> str:
        """Integers, towards zero. `b` is neither 0 nor -1."""

    @abstractmethod
    def floating(self, operator: str, *arguments: str) -> str:
        """An operator of the algebra, or `trunc` or `rint`, on floats."""

    @abstractmethod
    def whole(self, sql: str) -> str:
        """A whole float under 1e38 as an exact number."""

    @abstractmethod
    def number(self, sql: str, kind: Type) -> str:
        """Text that spells a number, or NULL, in that type."""

    @abstractmethod
    def same(self, a: str, b: str, kind: Type) -> str: ...

    @abstractmethod
    def matches(self, sql: str, pattern: str) -> str:
        """Whether a portable regular expression is found in the text."""

    @abstractmethod
    def textual(self, operator: str, *arguments: str) -> str:
        """`position`, `ltrim`, `rtrim` or `scramble`."""

    @abstractmethod
    def plus_days(self, date: str, days: str) -> str: ...

    @abstractmethod
    def days_between(self, start: str, end: str) -> str: ...

    @abstractmethod
    def part(self, name: str, date: str) -> str:
        """year, quarter, month, week, day, doy or isoyear."""

    @abstractmethod
    def numbering(self, columns: Sequence[str]) -> str:
        """A number for each row, which every use of the shared relation sees alike."""

    @abstractmethod
    def computed_once(self, shared: Sequence[Relation]) -> Sequence[Relation]:
        """Which of the relations that have several uses are not written out at each."""

    @abstractmethod
    def step(self, name: str, select: str, once: bool) -> str:
        """A common table expression."""

    @abstractmethod
    def collected(self, sql: str, over: str) -> str:
        """An aggregate: the values that are not NULL, as an array in any order."""

    @abstractmethod
    def of_array(self, function: str, array: str) -> str:
        """`sorted`, `unique`, `size`, `distinct` (how many), `mode`, `var_samp` or `var_pop`."""

    @abstractmethod
    def element(self, array: str, place: str) -> str:
        """Counted from 1."""

    @abstractmethod
    def in_order(self, sql: str, keys: Sequence[tuple[str, bool, bool]]) -> str:
        """An aggregate like `collected`, sorted by the keys, each with whether it descends and has NULLs first."""

    @abstractmethod
    def joined(self, array: str, separator: str) -> str: ...

    @abstractmethod
    def extreme(self, function: str, kind: Type) -> str:
        """The name of `min` or `max` for that type."""

    @abstractmethod
    def summed(self, sql: str, kind: Type, distinct: bool, over: str) -> str:
        """The exact sum of exact numbers that have at most 28 digits, or are the clip's own."""
