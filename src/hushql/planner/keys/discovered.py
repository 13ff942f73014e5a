"""How to find the keys that have no public list, and how much of a release's epsilon that gets."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import when
from hushql.algebra.expressions import TRUE, Column
from hushql.algebra.relations import Aggregate, Scan, walk
from hushql.analysis.frequencies import most_owned
from hushql.core.request import MAX_PICKS, Bounded, Discovery, KeyCount, KeyList, NoisySums, Popular, Quantile, Total
from hushql.planner.aggregates.measures import Measures
from hushql.planner.keys.lists import size
from hushql.planner.rewrites.cutoffs import Cutoff
from hushql.planner.work import Work

_SHARE, _LEAST_SHARE = Fraction(2, 5), Fraction(1, 10)
_DISCOVERED = 100
"""About how many people, times its epsilon, discovery needs for a short text."""

_CHOICE_SHARE = Fraction(1, 4)
"""The choice of how many popular keys to look for gets this much, relative to partition selection."""
_BORROWED = Fraction(3, 5)
"""A few popular keys are easier to measure than to find, so finding them takes this much of the totals' epsilon."""
_BORROWED_IF_UNSEEN = Fraction(5, 6)
"""The same, where the count of people only puts the keys in order."""
_CANDIDATES = 4
"""The keys with the largest totals need not have the most people, so this many times as many are looked for."""

_ONE_FOR_EACH_OWNER = Aggregation("max", when(TRUE, 1))


@dataclass(frozen=True, kw_only=True)
class TopKeys(Popular):
    """Popular keys, with what the answer's notes need to know about the query that wants them."""

    wanted: int
    ranked_by: str | None
    """The aggregate that ranks the groups, or None if it is their number of people."""
    stored_in: tuple[str, ...]
    """Each key as TABLE.COLUMN, unless it is computed."""


def discovery_for(keys: Sequence[Column], lists: Sequence[KeyList], measured: Fraction) -> Discovery | None:
    """Partition selection for the keys that are in no list. `measured` is the weight of all that is measured."""
    hidden = tuple(key for key in keys if not any(key in each.columns for each in lists))
    # Beside a long list, a key is of use only if it has many more people than discovery needs.
    share = min(_SHARE, max(_LEAST_SHARE, Fraction(_DISCOVERED, max(size(lists), 1))))
    return Discovery(hidden, (measured or 1) * share / (1 - share)) if hidden else None


def with_key_count(
    discovery: Discovery, totals: Sequence[NoisySums], quantiles: Sequence[Quantile], measures: Measures
) -> tuple[Discovery, list[NoisySums]]:
    """Where each person has one key, takes the count of people from the weights that discover the keys.

    Both then get the larger of their two weights. Beside other totals, that leaves every one of them more epsilon.
    """
    people = [[_ONE_FOR_EACH_OWNER], *[[Aggregation("count")]] * measures.facts.single]
    counts = (each for each in totals if type(each) is Total and list(each.parts.values()) in people)
    count = next((each for each in counts if all(each is not quantile.rows for quantile in quantiles)), None)
    if count is None or not measures.one_cell_each:
        return discovery, list(totals)
    epsilon = max(count.epsilon, discovery.epsilon - count.epsilon * _SHARE / (1 - _SHARE))
    counted = KeyCount(**{each.name: getattr(count, each.name) for each in fields(Bounded)})
    counted = replace(counted, epsilon=epsilon)
    return replace(discovery, epsilon=epsilon), [counted if each is count else each for each in totals]


def with_popular(discovery: Discovery, node: Aggregate, cutoff: Cutoff, measures: Measures, work: Work) -> Discovery:
    """Lets the core choose popular keys instead, where the query wants a few large groups and people may be in many."""
    item = node.items[cutoff.column]
    highest = measures.range(item.reads[0]).high if item.function == "sum" else None
    grows_with_people = item.function in ("count", "sum") and (highest is None or highest > 0)
    spreads = not measures.one_cell_each and most_owned(node.input, work.facts) > cutoff.count
    if not (grows_with_people and spreads and cutoff.count <= MAX_PICKS):
        return discovery
    by_people = _counts_people(item, node, work)
    unseen = by_people and not cutoff.shown and len(node.items) == 1
    sources, stored = [measures.outline.inlined(key) for key in discovery.columns], measures.outline.fields
    tables = {column: scan.table for scan in walk(node.input) if isinstance(scan, Scan) for column in scan.columns}
    popular = TopKeys(
        cutoff.count if by_people else min(MAX_PICKS, _CANDIDATES * cutoff.count),
        discovery.epsilon * _CHOICE_SHARE,
        _BORROWED_IF_UNSEEN if unseen else _BORROWED,
        wanted=cutoff.count,
        ranked_by=None if by_people else cutoff.column.label,
        stored_in=tuple(f"{tables[column]}.{each.name}" for column, each in stored.items() if column in sources),
    )
    return replace(discovery, popular=popular)


def _counts_people(item: Aggregation, node: Aggregate, work: Work) -> bool:
    if not item.distinct or item.argument is None:
        return False
    total = Measures(node.input, node.keys, work.facts, by_row=False).distinct(item.argument, "").total
    return list(total.parts.values()) == [_ONE_FOR_EACH_OWNER]
