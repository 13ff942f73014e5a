"""Says how many people a key with no public list needs in order to appear in an answer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from fractions import Fraction

from hushql.algebra.tables import Row
from hushql.algebra.types import Kind, Value
from hushql.core.request import Discovery, Method, Request
from hushql.core.thresholds import owners_needed
from hushql.display.digits import about
from hushql.display.text import exact_text
from hushql.planner.keys.discovered import TopKeys

_EXAMPLES: dict[Kind, tuple[Value, Value]] = {
    Kind.TEXT: ("France", "Large red ceramic flower pot"),
    Kind.INTEGER: (7, 123_456),
    Kind.DECIMAL: (2.5, 1234.56),
    Kind.FLOAT: (2.5, 1234.56),
    Kind.DATE: (date(2024, 3, 15),) * 2,
    Kind.TIMESTAMP: (datetime(2024, 3, 15), datetime(2024, 3, 15, 10, 42, 7)),
    Kind.BOOLEAN: (True, True),
    Kind.NULL: (None, None),
}
"""A short and a long key of each type. A key needs more people the more it takes to spell it."""

_MARGIN = math.log(10)
"""A key that is this many scales of noise above its threshold appears 95% of the time."""
_CHOICE_MARGIN = 5
"""In scales of the noise in choosing how many popular keys to pick, the people that the last one needs to spare."""
_EXAMPLE_DELTA = Fraction(1, 10**6)


@dataclass(frozen=True)
class KeySize:
    columns: list[str]
    example: str
    people: int
    """How many people make such a key appear 95% of the time, under the query's own epsilon and delta."""
    people_without_delta: int
    people_with_delta: int
    delta: float
    """The delta behind `people_with_delta`: what this discovery spends, or else an example."""
    people_for_top: int | None
    """For a top k that may pick popular keys: about how many people each needs, whatever other keys they have."""
    text: str


def key_sizes(request: Request, stability: Fraction) -> Iterator[KeySize]:
    """An entry for a short key and for a long one, or just one if all keys of the type are alike.

    Where one unit can change `stability` rows, it is rows that are counted.
    """
    request = request.scaled(1 / stability)
    if (found := request.discovery) is None:
        return
    names, delta = [column.label for column in found.columns], found.delta or _EXAMPLE_DELTA
    one, many = ("person", "people") if request.method is Method.CLIP else ("row", "rows")
    for key in _example_keys(found):
        pure, relaxed = (_people(key, found.epsilon, each) for each in (Fraction(0), delta))
        people, top = relaxed if found.delta else pure, None
        other = f"{about(pure)} with no delta" if found.delta else f"{about(relaxed)} with a delta of {float(delta):g}"
        text = f"A value such as {_spelt(key)} needs about {about(people)} {one if people == 1 else many}, or {other}."
        if isinstance(wanted := found.popular, TopKeys):
            picking = found.epsilon + wanted.borrowed * sum(total.epsilon for total in request.totals)
            top = _people(key, picking / wanted.wanted, Fraction(0)) + math.ceil(_CHOICE_MARGIN / wanted.epsilon)
            text += f" To fill the top {wanted.wanted}, about {about(top)} each will do, whatever else they have."
        yield KeySize(names, _spelt(key), people, pure, relaxed, float(delta), top, text)


def shortfall(discovery: Discovery, epsilon: float) -> str:
    """For a query of that epsilon in which no key appeared: how many people or how much epsilon one would need."""
    key = _example_keys(discovery)[0]
    people = _people(key, discovery.epsilon, discovery.delta)
    fewer = _people(key, 10 * discovery.epsilon, discovery.delta)
    return (
        f"One such as {_spelt(key)} needs about {about(people)} people at this epsilon, or {about(fewer)} at "
        f"epsilon {10 * epsilon:g}."
    )


def _example_keys(discovery: Discovery) -> list[Row]:
    return list(dict.fromkeys(zip(*(_EXAMPLES[column.type.kind] for column in discovery.columns), strict=True)))


def _people(key: Row, epsilon: Fraction, delta: Fraction) -> int:
    return math.ceil(owners_needed(key, epsilon, delta) + _MARGIN / epsilon)


def _spelt(key: Row) -> str:
    texts = [f"'{value}'" if isinstance(value, str) else exact_text(value) for value in key]
    return f"({', '.join(texts)})" if len(texts) > 1 else texts[0]
