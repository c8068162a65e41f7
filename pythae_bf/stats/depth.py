"""Sequencing depth."""

from typing import Any


def size_factors(counts: Any, usual: Any, observed: Any = None) -> Any:
    """Each row's total count, relative to the `usual` counts of the cells that are `observed`.

    `counts` and `observed` are (rows, features), and all three are arrays or all are tensors.
    """
    if observed is not None:
        counts, usual = counts * observed, usual * observed
    # Half a count keeps an empty row's rate above 0, and gives an unseen row a factor of 1.
    return counts.sum(-1).clip(min=0.5) / usual.sum(-1).clip(min=0.5)
