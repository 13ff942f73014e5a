"""The statements that read one release's exact values from the engine."""

from functools import cache

from hushql.algebra.relations import Relation, Values
from hushql.algebra.tables import values
from hushql.core.bounding.buckets import Contributions
from hushql.core.bounding.cells import Cells, KeySlots
from hushql.core.bounding.clip import sums_for
from hushql.core.mechanisms.discovery import key_weights
from hushql.core.mechanisms.quantile import Ranks
from hushql.core.request import Request
from hushql.core.units.methods import Units
from hushql.core.units.ownership import by_owner
from hushql.core.units.weights import weighted_sums


class Statements:
    """Builds the statements of one request, so that they can be checked before the charge and run after it.

    Keys are supplied when a statement runs, so it is built again only if a key that was not known turns out to be
    NULL. A quantile's statement holds a released bound, so it is checked with a bound of 1.
    """

    def __init__(self, request: Request, units: Units, index: int) -> None:
        self.units, self._index = units, index
        self.request = request.scaled(1 / units.most)
        """The request, with each step's epsilon divided by the stability."""
        self.sums = [each for measurement in self.request.summed for each in sums_for(measurement)]
        self.contributions = Contributions(units.rows, units.owner, request.keys, self.sums)
        self.keys, self.totals = cache(self._keys), cache(self._totals)

    @property
    def readings(self) -> list[Relation]:
        """The request's rows, once for each time that they are read."""
        return [self.units.rows] * (1 + len(self.request.quantiles))

    def _keys(self, listed: KeySlots) -> Relation:
        """The contributions have a row for each owner and cell, so they are grouped again only to merge listed keys."""
        found, owner, pairs = self.request.discovery, self.units.owner, self.contributions.rows
        assert found is not None
        if listed.lists:
            pairs = by_owner(listed.assign(pairs)[0], owner, found.columns, {})
        return key_weights(found, pairs, owner)

    def _totals(self, slots: KeySlots) -> Relation:
        weighted = self.units.weighted
        return weighted_sums(weighted, slots, self.sums) if weighted else self.contributions.bucket_sums(slots)

    def ranks(self, ranks: Ranks, slots: KeySlots) -> Relation:
        return ranks.weights(*slots.assign(self.units.rows), self.units.owner)

    def all(self) -> list[Relation]:
        """Every statement, in the order in which they run."""
        request, elastic, found = self.request, self.units.elastic, []
        known = (each.source if isinstance(each.source, Values) else values(each.columns, []) for each in request.lists)
        cells = Cells([(each.columns, source.rows) for each, source in zip(request.lists, known, strict=True)])
        if request.discovery:
            found.append(self.keys(cells.slots(self._index)))
            cells = cells.with_keys(request.discovery.columns, [])
        slots = cells.slots(self._index)
        found += [elastic.statement()] if elastic and elastic.questions else []
        found += [self.totals(slots)] if self.sums else []
        return found + [self.ranks(Ranks(quantile, 1, 1), slots) for quantile in request.quantiles]
