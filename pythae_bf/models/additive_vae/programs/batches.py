"""Laying batches over each other by the kinds of row that they share (Haghverdi et al., 2018).

Centring each batch would also remove a kind of cell that only one batch has, and shift its others.
"""

import numpy as np

from pythae_bf.api import FloatArray, Rows

FEWEST_ROWS = 30
"""A smaller batch is centred."""
ANCHORS = 1000
_NEIGHBOURS, _ROUNDS = 0.12, 15
"""A share of the rows. With fewer neighbours, two clouds stop as soon as their edges touch."""


def batch_offsets(scores: FloatArray, rows: Rows) -> FloatArray:
    """(conditions, factors): what to add for each level to `scores` that are centred by level."""
    known = np.zeros((len(rows), 0)) if rows.conditions is None else rows.conditions
    offsets = np.zeros((known.shape[1], scores.shape[1]))
    for condition in (one for one in rows.condition_layout if one.levels):
        sizes = known[:, condition.columns].sum(axis=0)
        placed = np.zeros(len(rows), bool)
        for level in np.array(condition.columns)[np.argsort(-sizes)][
            : (sizes >= FEWEST_ROWS).sum()
        ]:
            own = known[:, level] > 0
            if placed.any():
                anchors = (scores[placed] + known[placed] @ offsets)[:ANCHORS]
                offsets[level] = offset_to(anchors, scores[own] + known[own] @ offsets)
            placed |= own
        offsets[[*condition.columns]] -= (known @ offsets).mean(axis=0)
    return offsets


def offset_to(anchors: FloatArray, scores: FloatArray) -> FloatArray:
    """The shift that brings `scores`, in random order, onto mutual neighbours in `anchors`."""
    scores, offset = scores[:ANCHORS], np.zeros(scores.shape[1])
    for _ in range(_ROUNDS):
        moved = scores + offset
        distances = (
            (moved**2).sum(axis=1)[:, None] - 2 * moved @ anchors.T + (anchors**2).sum(axis=1)
        )
        near = (distances <= _kth(distances, axis) for axis in (0, 1))
        ours, theirs = np.nonzero(np.logical_and(*near))
        offset += (anchors[theirs] - moved[ours]).mean(axis=0)
    return offset


def _kth(distances: FloatArray, axis: int) -> FloatArray:
    place = int(_NEIGHBOURS * distances.shape[axis])
    return np.partition(distances, place, axis).take([place], axis)
