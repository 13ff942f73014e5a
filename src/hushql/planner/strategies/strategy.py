"""What a strategy decides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from hushql.algebra.relations import Query, Relation
from hushql.analysis.facts import Analyzer
from hushql.core.request import Method
from hushql.display.notes import Note
from hushql.planner.keys.domains import Fetch


@dataclass(frozen=True)
class BoundedRows:
    rows: Relation
    method: Method
    notes: Sequence[Note] = ()
    differs: str = ""
    """How the question that is answered differs from the one that was asked, if it does."""


@dataclass(frozen=True)
class Rewritten:
    query: Query
    notes: Sequence[Note] = ()
    differs: str = ""
    noise_factor: float = 1.0
    """A shown value's typical noise, over a released value's."""


class Strategy(ABC):
    """A way to bound what one unit adds. Decisions rest on its properties, and its name is only shown."""

    name: str
    mixes = True
    """Whether it can bound rows that depend on several units."""
    needs_delta = False
    reads_rows = True
    hides_noise = False
    """Whether the size of its noise is private, so that no value can be compared with it."""
    weighs_rows = False

    def rewritten(self, query: Query, facts: Analyzer, raw: bool) -> Rewritten:
        return Rewritten(query)

    @abstractmethod
    def bounded(self, rows: Relation, facts: Analyzer, fetch: Fetch) -> BoundedRows:
        """The rows of one release, in the form in which the certificate can bound them."""
