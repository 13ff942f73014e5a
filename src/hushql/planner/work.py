"""What planning has gathered so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hushql.algebra.expressions import columns_of
from hushql.algebra.relations import Relation, Released
from hushql.algebra.rewrite import pruned
from hushql.facts import Reasoner
from hushql.planner.domains import Fetch
from hushql.privacy.request import Discovery, KeyList, Quantile, Request, Total


@dataclass
class Work:
    facts: Reasoner
    fetch: Fetch
    raw: bool
    requests: list[Request] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def request(
        self,
        rows: Relation,
        lists: Sequence[KeyList],
        totals: Sequence[Total],
        quantiles: Sequence[Quantile] = (),
        discovery: Discovery | None = None,
    ) -> Released:
        """Ask for a release, and get the table that it will give."""
        keys = [*(column for each in lists for column in each.columns), *(discovery.columns if discovery else ())]
        reads = [each for total in totals for part in total.parts.values() for each in part.reads]
        needed = columns_of(*keys, *reads, *(each.position for each in quantiles))
        request = Request(pruned(rows, needed), tuple(lists), discovery, tuple(totals), tuple(quantiles))
        self.requests.append(request)
        return Released(request.heading, len(self.requests) - 1, len(keys))
