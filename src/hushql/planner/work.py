"""What the parts of the planner share while they separate a plan's queries, and how they ask for a release."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from hushql.algebra.expressions import Column, columns_of
from hushql.algebra.relations import Relation, Values
from hushql.algebra.rewrite import pruned
from hushql.analysis.facts import Analyzer
from hushql.core.request import (
    Discovery,
    DistinctCount,
    KeyList,
    Method,
    NoisySums,
    Quantile,
    Request,
    Search,
    Selection,
)
from hushql.display.notes import Note, NoteKind
from hushql.errors import QueryRefused
from hushql.planner.keys.domains import Fetch
from hushql.planner.requested import Requested
from hushql.planner.strategies.cuts import Undeclared, cut
from hushql.planner.strategies.strategy import BoundedRows, Strategy

AMPLE_EPSILON = 1_000


@dataclass
class Work:
    """The plan's settings, with the notes that have been made for it so far."""

    facts: Analyzer
    fetch: Fetch
    epsilon: Decimal
    delta: Decimal
    raw: bool
    strategy: Strategy
    ratios: frozenset[tuple[Column, Column]] = frozenset()
    """The pairs of columns of which the queries divide the first by the second."""
    notes: list[Note] = field(default_factory=list)
    uncut: Undeclared | None = None
    """Why a release that does not mix units was left to the clip."""

    @property
    def has_ample_epsilon(self) -> bool:
        """Whether the noise is so small that steps which only add precision are worth a share of epsilon."""
        return self.epsilon >= AMPLE_EPSILON

    def note(self, kind: NoteKind, text: str) -> None:
        self.notes.append(Note(text, kind))

    def by_row(self, rows: Relation) -> bool:
        """Whether a release of these rows takes each row as a unit, rather than each owner."""
        if not self.strategy.mixes or self.facts(rows).mixed or not self.strategy.reads_rows:
            return self.strategy.mixes
        try:
            cut(rows, self.facts, self.fetch)
        except Undeclared as reason:
            self.uncut = reason
            return False
        return True

    def request(
        self,
        rows: Relation,
        lists: Sequence[KeyList],
        totals: Sequence[NoisySums],
        quantiles: Sequence[Quantile] = (),
        discovery: Discovery | None = None,
        selection: Selection | None = None,
    ) -> Requested:
        """The table that such a release would give. It is made only if a query comes to use the table."""
        keys = [*(column for each in lists for column in each.columns), *(discovery.columns if discovery else ())]
        summed = [*totals, *([selection] if selection else [])]
        reads = [each for total in summed for part in total.parts.values() for each in part.reads]
        rows = pruned(rows, columns_of(*keys, *reads, *(each.position for each in quantiles)))
        bounded = (
            self.strategy.bounded(rows, self.facts, self.fetch) if self.by_row(rows) else BoundedRows(rows, Method.CLIP)
        )
        request = Request(
            bounded.rows,
            tuple(lists),
            discovery,
            tuple(totals),
            tuple(quantiles),
            bounded.method,
            selection=selection,
        )
        if request.method in (Method.ELASTIC, Method.WEIGHTED):
            _check_sums_only(request, self.strategy.name)
        return Requested(request.heading, 0, len(keys), request, bounded.notes, bounded.differs)


def _check_sums_only(request: Request, name: str) -> None:
    if request.discovery:
        keys = ", ".join(column.label for column in request.discovery.columns)
        raise QueryRefused(f"{name} cannot discover the values of {keys}.", "List them in the policy, or with IN (…).")
    if (
        request.quantiles
        or request.selection
        or (request.method is Method.WEIGHTED and any(isinstance(total, DistinctCount) for total in request.totals))
    ):
        raise QueryRefused(f"{name} cannot measure one of these aggregates.", 'Use the mechanism "cap".')
    for total in request.totals:
        if isinstance(total.bound, Search):
            raise QueryRefused(f"{name} needs a bound on {total.purpose}.", "Declare min and max in the policy.")
    if not all(isinstance(each.source, Values) for each in request.lists):
        raise QueryRefused(f"{name} cannot measure a variance by group.", 'Use the mechanism "cap".')
