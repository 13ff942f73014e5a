"""What each row's quasi-identifiers become."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hushql.owner.anonymity.coding import Codes, Floats, Mask, classes_of
from hushql.owner.anonymity.hierarchy import Hierarchy
from hushql.owner.anonymity.model import Model, Rows


@dataclass(frozen=True)
class Recoded:
    """The generalized values of one column."""

    picks: Codes
    """For each row, its place in `labels`, `losses` and `heights`."""
    labels: pa.Array
    losses: Floats
    heights: Floats
    """Each label's level, divided by the hierarchy's height."""


def at_level(hierarchy: Hierarchy, level: int) -> Recoded:
    chosen, column = hierarchy.levels[level], hierarchy.column
    if level == 0:
        zeros = np.zeros(len(column.values))
        return Recoded(hierarchy.leaves()[column.codes], column.values, zeros, zeros)
    heights = np.full(len(chosen.labels), level / hierarchy.height)
    return Recoded(chosen.nodes[column.codes], pa.array(chosen.labels, pa.string()), chosen.losses, heights)


def kept_rows(columns: Sequence[Recoded], rows: Rows, model: Model) -> Mask:
    classes = classes_of([each.picks for each in columns])
    return model.passing(classes, rows)[classes]
