"""Reads the epsilons, mechanisms and number of runs that the owner asks to compare."""

from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral

from hushql.errors import Error
from hushql.owner.evaluation.flex import FLEX
from hushql.planner.strategies import MECHANISMS
from hushql.policy.amounts import Amount, read_epsilon

ZERO = "zero"
MAX_RUNS = 1_000_000


def read_epsilons(given: Amount | Iterable[Amount]) -> list[Decimal]:
    epsilons = list(dict.fromkeys(map(read_epsilon, _listed(given))))
    if not epsilons:
        raise Error("epsilon is an empty list. Give at least one, such as 1 or [0.1, 1].")
    return epsilons


def read_mechanisms(given: str | Iterable[str]) -> list[str]:
    """The mechanisms to compare. `zero` is left out, since it is always scored and needs no plan."""
    names, known = _listed(given), dict.fromkeys(("all", *MECHANISMS, FLEX))
    for name in names or [""]:
        if name not in known:
            raise Error(f"mechanism must be one or more of {', '.join(known)}, not {name[:40]!r}.")
    chosen = dict.fromkeys(each for name in names for each in (MECHANISMS if name == "all" else [name]))
    return [name for name in chosen if name != ZERO]


def read_run_count(given: object) -> int:
    if isinstance(given, bool) or not isinstance(given, Integral) or not 1 <= int(given) <= MAX_RUNS:
        raise Error(f"runs must be a whole number from 1 to {MAX_RUNS:,}, not {repr(given)[:40]}.")
    return int(given)


def _listed(given: object) -> list[str]:
    """One item or several, any of which may be a list with commas."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    return [part.strip() for item in items for part in str(item).split(",")]
