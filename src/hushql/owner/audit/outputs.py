"""Takes any output apart into named numbers and categories, from which events can be made."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import asdict, is_dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from hushql.answer.result import Result
from hushql.errors import Error

Part = tuple[str, float | str]
"""A name, with a finite number or a category."""

ERROR = "the error"
_PATTERN_LENGTH = 64


def parts_of(output: Any, name: str = "the output") -> Iterator[Part]:
    if isinstance(output, np.ndarray | np.generic):
        output = output.tolist()
    if _is_number(output):
        yield name, _number(output)
    elif isinstance(output, BaseException):
        yield ERROR, f"{type(output).__name__}: {output}"
    elif isinstance(output, Result):
        yield from _table(name, output.columns, output.rows, output.aggregated)
        yield from _uncertainty(output)
    elif (frame := _frame(output)) is not None:
        yield from _table(name, *frame)
    elif isinstance(output, Mapping | Set):
        yield f"the size of {name}", float(len(output))
        for key in output:
            yield f"{key!r} in {name}", "there"
            yield from parts_of(output[key], f"{name}[{key!r}]") if isinstance(output, Mapping) else ()
    elif isinstance(output, Sequence) and not isinstance(output, str | bytes):
        yield from _sequence(output, name)
    elif is_dataclass(output) and not isinstance(output, type):
        yield from parts_of(asdict(output), name)
    elif hasattr(output, "to_pylist") or hasattr(output, "to_list"):
        yield from _series(output, name)
    elif repr(output) == object.__repr__(output):
        kind = type(output).__name__
        raise Error(f"The mechanism returned a {kind}. Return a number, a category, a tuple or a table.")
    else:
        yield name, repr(output)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _number(value: Any) -> float | str:
    try:
        number = float(value)
    except (OverflowError, ValueError):
        return "out of range"
    return number if math.isfinite(number) else str(number)


def _series(output: Any, name: str) -> Iterator[Part]:
    """The parts of a pandas, Polars or Arrow series. A pandas index may hold keys, so it is kept."""
    if hasattr(output, "items"):
        return parts_of(dict(output.items()), name)
    return _sequence(output.to_pylist() if hasattr(output, "to_pylist") else output.to_list(), name)


def _frame(output: Any) -> tuple[list[str], list[Sequence[Any]]] | None:
    """The column names and rows of a pandas, Polars or Arrow table."""
    if hasattr(output, "itertuples"):
        keyed = type(output.index).__name__ != "RangeIndex"
        names = ["the index"] * keyed + [str(each) for each in output.columns]
        return names, list(output.itertuples(index=keyed, name=None))
    if hasattr(output, "iter_rows"):
        return list(output.columns), list(output.iter_rows())
    if hasattr(output, "column_names"):
        return list(output.column_names), list(zip(*(each.to_pylist() for each in output.columns), strict=True))
    return None


def _sequence(items: Sequence[Any], name: str) -> Iterator[Part]:
    if items and all(isinstance(each, tuple | list) and len(each) == len(items[0]) for each in items):
        yield from _table(name, [f"column {i}" for i in range(len(items[0]))], items)
        return
    yield f"the length of {name}", float(len(items))
    if len(items) <= _PATTERN_LENGTH:
        yield name, f"({', '.join('a number' if isinstance(each, float) else repr(each) for each in items)})"
    for index, item in enumerate(items):
        yield from parts_of(item, f"{name}[{index}]")
        if isinstance(item, str):
            yield f"{item!r} in {name}", "there"


def _table(
    name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], measured: Sequence[bool] = ()
) -> Iterator[Part]:
    """The parts of a table. Rows are named by their keys: the columns not `measured`, or else those with no numbers."""
    measured = measured or [any(_is_number(row[i]) for row in rows) for i in range(len(columns))]
    for position, (label, row) in enumerate(zip(_labels(rows, measured), rows, strict=True), 1):
        for column, value, is_measured in zip(columns, row, measured, strict=True):
            if is_measured:
                yield from parts_of(value, f"{column} for {label}" if label else column)
        if not all(measured):
            yield f"the place of {label}", float(position)
    yield f"the number of rows in {name}", float(len(rows))


def _labels(rows: Iterable[Sequence[Any]], measured: Sequence[bool]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for row in rows:
        keys = ", ".join(repr(value) for value, skip in zip(row, measured, strict=True) if not skip)
        seen[keys] += 1
        yield keys if seen[keys] == 1 else f"{keys or 'row'} #{seen[keys]}"


def _uncertainty(result: Result) -> Iterator[Part]:
    """An answer's marks, interval widths and notes, any of which could reveal what its values do not."""
    for label, spans, noisy in zip(
        _labels(result.rows, result.aggregated), result.intervals, result.noisy, strict=True
    ):
        if noisy:
            yield f"the mark on {label or 'the row'}", "there"
        for column, span in zip(result.columns, spans, strict=True):
            if span and _is_number(span[0]):
                low, high = map(float, span)  # type: ignore[arg-type]
                yield f"the width of the interval of {column}{' for ' * bool(label)}{label}", _number(high - low)
    if result.notes:
        yield "the notes", repr(result.notes)
