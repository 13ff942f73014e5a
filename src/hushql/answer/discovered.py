"""What it means for an answer that its keys were discovered: which may be missing, and how far a count may be off."""

import math
from collections.abc import Iterator

import numpy as np

from hushql.answer.denoise import Floats
from hushql.answer.key_sizes import shortfall
from hushql.core.request import Discovery, Method
from hushql.display.notes import Note, NoteKind
from hushql.planner.keys.discovered import TopKeys

_FURTHEST = math.log(10**6)
"""In scales of noise. Under one key in a million has noise above this, so no more is allowed for."""
_THINNING = 1.5
"""Keys further down have fewer people, so the epsilon that finds them grows a little faster than their number."""


def below_count(noise: Floats, above_threshold: Floats) -> Floats:
    """Widens simulated noise, by cell and draw, to allow for the luck that a key may have needed in order to appear.

    Both are in scales of noise. A key far below its threshold appears only with a count just above it, so such a count
    says little about how few people the key has. Each downward draw stands for a chance u. It becomes the true count at
    which, *among the keys that appear*, one this high or higher has that chance. A high count is hardly moved.
    """
    chance, luck = np.exp(np.minimum(noise, 0)) / 2, np.exp(-above_threshold)[:, None]
    widened = np.log(chance + np.sqrt(chance * np.maximum(chance - luck, 0)))
    return np.where(noise >= 0, noise, np.where(chance < luck, -_FURTHEST, widened))


def discovery_notes(
    discovery: Discovery, method: Method, found: int, by_popularity: bool, epsilon: float
) -> Iterator[Note]:
    """The notes for a release that found so many cells, in a query of that epsilon."""
    names, top = ", ".join(column.label for column in discovery.columns), discovery.popular
    if isinstance(top, TopKeys) and (by_popularity or found < top.wanted):
        yield from _on_top_keys(top, names, found, by_popularity, epsilon)
        return
    some = f"Only values of {names} that enough people share are shown. The policy's `values` can list them all."
    # Where rows mix units, discovery counts rows, at a share of epsilon that only the certificate knows.
    needed = shortfall(discovery, epsilon) if method is Method.CLIP else "More epsilon would help."
    none = (
        f"No value of {names} is shared by enough people to be shown. {needed} If the values are no secret, the owner "
        "can list them in the policy, as `hushql init --public-values TABLE.COLUMN` does. If each belongs to one "
        "person, group by the person's key too and aggregate the result."
    )
    yield Note(some if found else none, NoteKind.LEFT_OUT)


def _on_top_keys(top: TopKeys, names: str, found: int, by_popularity: bool, epsilon: float) -> Iterator[Note]:
    if found < top.wanted:
        needed = float(f"{epsilon * _THINNING * top.wanted / max(found, 1):.1g}")
        enough = f"about epsilon {needed:g}" if by_popularity else "more epsilon"
        enough = enough if found else f"an epsilon of over {needed:g}"
        flags = " ".join(f"--public-values {each}" for each in top.stored_in or ["TABLE.COLUMN"])
        yield Note(
            f"{f'Only {found}' if found else 'None'} of the top {top.wanted} could be found, because no list of the "
            f"values of {names} is public. If there are more, finding them would take {enough}, or less with a "
            f"shorter key such as a code. Or the owner can publish the list, with `hushql init {flags}`.",
            NoteKind.LEFT_OUT,
        )
    if by_popularity and top.ranked_by:
        yield Note(
            f"This may not be the true top {top.wanted}: {top.ranked_by} was compared only among values of {names} "
            "that many people have. One with fewer people, or longer text, is missing however high it would rank.",
            NoteKind.LEFT_OUT,
        )
    elif by_popularity:
        text = (
            f"The values of {names} were chosen with noise that favours short ones, so a larger group may be missing."
        )
        yield Note(text, NoteKind.CHOSEN_BY_NOISE)
