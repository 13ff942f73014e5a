"""Finds the type and spelling of each column of a text file, over all its rows."""

import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from duckdb import DuckDBPyConnection

from hushql.algebra.clock import CLOCK
from hushql.algebra.types import BOOLEAN, DATE, DURATION, FLOAT, INTEGER, TEXT, TIME, TIMESTAMP
from hushql.engines.files.source import FileRows
from hushql.engines.files.values import NO_VALUE, Typed, quoted, text, tidied
from hushql.errors import DataError
from hushql.sniffing.layout import Hints

MISSING = ("?", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "\\N", "NaN")
"""These stand for a missing value in any column."""

_NUMBERS = (None, "1,234.5", "1234,5", "1.234,5", "1 234,5", "1 234.5", "1'234.5")
_CURRENCIES = "$€£¥"
_DATES = (
    None,
    *(f"%{a}{gap}%{b}{gap}%{year}" for year in "Yy" for gap in "/.-" for a, b in ("dm", "md")),
    "%Y.%m.%d",
    *(
        form.replace("%b", month)
        for month in ("%b", "%B")
        for form in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y")
    ),
    "%d-%b-%y",
)
_LENGTH = r"-?\d{1,7} days?|(-?\d{1,7} days?,? \+?)?-?\d{1,7}:[0-5]\d:[0-5]\d(\.\d{1,9})?"
"""A length of time, as databases, Python and pandas write it."""
_SAMPLE = 300
_MISFIT_SHARE, _FEWEST = 0.02, 10
"""A column of `_FEWEST` or more values keeps its type despite this share of misfits, if at most one has a digit."""


@dataclass
class Types:
    columns: dict[str, Typed] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _TypeGuess:
    rivals: Sequence[Typed]
    """The types and formats that fit best. If there are several, they read `example` differently."""
    example: str = ""
    is_decisive: bool = False
    """Whether the values rule out another decimal mark or order of day and month, and so can guide other columns."""


def sniff_types(
    connection: DuckDBPyConnection, source: FileRows, hints: Hints, needed: Collection[str] | None, lenient: bool
) -> Types:
    """Guesses each column's type and format, and the markers of missing values.

    An ambiguous column is an error if it is `needed` (None means all), and text otherwise. If `lenient`, a few values
    that do not fit become NULL. Otherwise they make their column text, and so do times of day and intervals.
    """
    found, guesses, markers = Types(), {}, set[str]()
    countries = False
    for name in source.stored:
        connection.execute(
            f"CREATE OR REPLACE TEMP TABLE seen AS SELECT {tidied('raw')} AS v, sum(n) AS n FROM (SELECT "
            f"{quoted(name)} AS raw, count(*) AS n FROM {source.sql} GROUP BY 1) GROUP BY 1 HAVING v IS NOT NULL"
        )
        listed = f"v IN ({', '.join(map(text, MISSING))})"
        own = {each for (each,) in connection.execute(f"SELECT v FROM seen WHERE {listed}").fetchall()}
        codes = "SELECT bool_and(regexp_full_match(v, '[A-Z]{2,5}')) AND count(*) > 2 FROM seen"
        countries |= "NA" in own and bool(connection.execute(codes).fetchall()[0][0])
        markers |= own
        connection.execute(f"DELETE FROM seen WHERE regexp_full_match(v, {text(NO_VALUE)})")
        guesses[name] = _guess_type(connection, name, hints, lenient, found.notes)
    connection.execute("DROP TABLE IF EXISTS seen")
    if hints.missing is None:
        found.missing = tuple(each for each in MISSING if each in markers and not (each == "NA" and countries))
        found.notes += ["NA looks like a code, and is kept as text. --missing NA makes it missing."] * countries
        found.notes += [f"{', '.join(found.missing)} is read as missing. --missing lists others."] * bool(found.missing)
    customs = {each.rivals[0].custom for each in guesses.values() if each.is_decisive and len(each.rivals) == 1}
    for name, guess in guesses.items():
        rivals = [each for each in guess.rivals if each.custom in customs] or guess.rivals
        rivals = [each for each in guess.rivals if hints.prefers_point and each == Typed(FLOAT)] or rivals
        if len(rivals) > 1 and (needed is None or name in needed):
            raise _ambiguous(name, guess)
        found.columns[name] = rivals[0] if len(rivals) == 1 else Typed(TEXT)
        if "%y" in (found.columns[name].format or ""):
            found.notes.append(f"Column {name} has years of two digits, which are read as 1969 to 2068.")
    return found


def _ambiguous(name: str, guess: _TypeGuess) -> DataError:
    doubt, fix = ("day first or month first", "--dates dmy or --dates mdy")
    if guess.rivals[0].type.numeric:
        doubt, fix = "a decimal mark or a thousands separator", "--decimal . or --decimal ,"
    return DataError(f"Column {name} is ambiguous: {guess.example!r} could have {doubt}. Say which with {fix}")


def _near_duplicate_notes(name: str, sample: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    for value in sample:
        if (twin := first.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)) != value:
            return [f"Column {name} has both {twin[:60]!r} and {value[:60]!r}, which count as different values."]
    return []


def _candidates(sample: Sequence[str], hints: Hints) -> Iterator[Typed]:
    signs = [sign for sign in _CURRENCIES if any(sign in value for value in sample)]
    for spelling in _NUMBERS:
        number = Typed(FLOAT, f"{signs[0]}{spelling or '1234.5'}" if signs else spelling)
        yield from [number] if hints.decimal in (None, number.custom) else []
    dates = (Typed(TIMESTAMP, spelling) for spelling in _DATES)
    yield from (each for each in dates if hints.dates is None or each.custom in (None, hints.dates))


def _guess_type(connection: DuckDBPyConnection, name: str, hints: Hints, lenient: bool, notes: list[str]) -> _TypeGuess:
    """Finds the types that fit one column. The table `seen` holds each of its values, `v`, and their counts, `n`."""

    def one(*items: str, rows: str = "seen") -> Sequence[Any]:
        return connection.execute(f"SELECT {', '.join(items)} FROM {rows}").fetchall()[0]

    total, truths, codes, long = one(
        "sum(n)",
        "bool_and(lower(v) IN ('true', 'false'))",
        r"bool_or(regexp_full_match(v, '(0|\+\d{6})\d+(\.\d+)?|\d+(_\d+)+'))",
        r"bool_or(regexp_full_match(v, '\d{19,}'))",
    )
    if not total or truths or codes or long:
        return _TypeGuess([Typed(BOOLEAN if truths else TEXT)])
    if lenient:
        times, lengths = one(*(f"bool_and(regexp_full_match(v, {text(each)}))" for each in (CLOCK, _LENGTH)))
        if times or lengths:
            return _TypeGuess([Typed(TIME if times else DURATION)])
    few = f"(FROM seen ORDER BY n DESC, hash(v) LIMIT {_SAMPLE})"
    sample = [value for value, _ in connection.execute(f"FROM {few}").fetchall()]
    if not any(character.isdigit() for value in sample for character in value):
        notes += _near_duplicate_notes(name, sample)
        return _TypeGuess([Typed(TEXT)])
    candidates = list(_candidates(sample, hints))
    shares = one(
        *(f"coalesce(sum(n) FILTER ({each.sql('v')} IS NOT NULL), 0) / sum(n)" for each in candidates), rows=few
    )
    candidates = [each for each, share in zip(candidates, shares, strict=True) if share >= max(0.5, max(shares) - 0.05)]
    misfits: dict[Typed, int] = {}
    for each in candidates:
        # Once one fits every value, only one with another custom could still be a rival.
        if not any(count == 0 and other.custom == each.custom for other, count in misfits.items()):
            [misfits[each]] = one(f"coalesce(sum(n) FILTER ({each.sql('v')} IS NULL), 0)")
    if not misfits:
        return _TypeGuess([Typed(TEXT)])
    best = min(misfits, key=misfits.__getitem__)
    if misfits[best]:
        odd, example = one(
            r"coalesce(sum(n) FILTER (regexp_matches(v, '\d')), 0)",
            "min(v)",
            rows=f"seen WHERE {best.sql('v')} IS NULL",
        )
        what = (
            f"{misfits[best]:,} value(s) such as {example[:60]!r} are not {'numbers' if best.type.numeric else 'dates'}"
        )
        if not (lenient and total >= _FEWEST and odd <= 1 and misfits[best] <= max(1, total * _MISFIT_SHARE)):
            notes.append(f"Column {name} is text, because {what}.")
            return _TypeGuess([Typed(TEXT)])
        notes.append(f"In column {name}, {what}, and will be NULL.")
    rivals, example, alike = [best], "", False
    for other in (each for each, count in misfits.items() if count == misfits[best]):
        if other.custom not in [each.custom for each in rivals] and other.type == best.type:
            [differing] = one(f"min(v) FILTER ({best.sql('v')} <> {other.sql('v')})")
            rivals, example, alike = [*rivals, *[other] * bool(differing)], differing or example, alike or not differing
    narrowed = []
    for each in rivals:
        value = each.sql("v")
        narrow = Typed(INTEGER if each.type.numeric else DATE, each.format)
        [fits] = one(f"bool_and({narrow.sql('v')} IS NOT DISTINCT FROM {value})")
        narrowed.append(narrow if fits else each)
    return _TypeGuess(narrowed, example, not alike)
