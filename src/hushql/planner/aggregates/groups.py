"""The rows of an aggregate across people, in the forms that the rest of a query may need."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace

from hushql.algebra.build import all_of, call
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Join, Project, Relation
from hushql.algebra.rewrite import copied
from hushql.core.request import Request
from hushql.display.notes import Note
from hushql.planner.keys.emptiness import Doubtful, Graded

SIFTED = "Groups too small to tell from noise are treated as absent."


@dataclass(frozen=True)
class Needs:
    """What a query needs of the groups, besides their values."""

    sift: bool = False
    """Only those that clearly hold rows."""
    doubtful: Doubtful = Doubtful.SHOWN
    compared: bool = False
    """Whether a window sets them against each other."""
    null_keys: bool = False
    """Even a group with a NULL key that may be empty, because a public row has that key and will show it."""

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(*map(max, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Groups:
    requests: Sequence[Request]
    """Those whose tables have a row for each group."""
    shown: Relation
    sifted: Relation | None = None
    """The groups that clearly hold rows. It is None if they all do, or if no use needs it."""
    graded: Graded | None = None
    """The groups that may hold rows, with how doubtful each is. It is None in the same cases."""
    discovered: Collection[Column] = ()
    columns: Sequence[Column | None] = ()
    """The column of these relations that stands for each column of the aggregate."""
    notes: Sequence[Note] = ()

    def beside(self, other: "Groups", keys: Sequence[Column]) -> "Groups":
        """These groups, with the values that `other` has for the same keys."""
        right, names = copied(other.shown)
        matches = all_of(call("same", key, names[key]) for key in keys)
        added = {column: names[column] for column in other.shown.columns if column not in keys}

        def joined(left: Relation) -> Relation:
            return Project(Join(left, right, "inner", matches), {each: each for each in left.columns} | added)

        return replace(
            self,
            requests=[*self.requests, *other.requests],
            shown=joined(self.shown),
            sifted=self.sifted and joined(self.sifted),
            graded=self.graded and replace(self.graded, relation=joined(self.graded.relation)),
        )
