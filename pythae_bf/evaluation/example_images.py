"""Choosing which of the user's own images to show for a latent. Each function gives positions."""

import numpy as np

from pythae_bf.api import FloatArray, IntArray

_MOST_LEVELS = 64
_ROWS_PER_LEVEL = 5
_OTHER_LEVEL = 10.0
"""Another level of a category counts as so many squared standard deviations of a score."""


def levels_of(scores: FloatArray) -> FloatArray | None:
    """The values that a latent takes, if they are so few that it is a category."""
    values = np.unique(scores)
    return values if 1 < len(values) <= min(_MOST_LEVELS, len(scores) / _ROWS_PER_LEVEL) else None


def varied(images: FloatArray, scores: FloatArray, count: int) -> IntArray:
    """Some flat images that can be seen and that differ, with none of the most unusual scores."""
    contrast, unusual = images.std(axis=1), _distances(scores, np.median(scores, axis=0)).sum(1)
    pool = np.flatnonzero(contrast >= np.median(contrast))
    pool = pool[np.argsort(unusual[pool], kind="stable")[: max(count, len(pool) // 2)]]
    pool = pool if len(pool) >= count else np.arange(len(images))
    chosen, apart = [0], np.full(len(pool), np.inf)
    while len(chosen) < min(count, len(pool)):
        apart = np.minimum(apart, np.linalg.norm(images[pool] - images[pool[chosen[-1]]], axis=1))
        apart[chosen] = -1
        chosen.append(int(apart.argmax()))
    return pool[chosen]


def alike_but_for(scores: FloatArray, k: int, example: int, steps: int) -> IntArray:
    """From each of `steps` equal parts of column k's range of ranks, the row most like `example`.

    `scores` may hold conditions too, in further columns.
    """
    apart = np.delete(_distances(scores, scores[example]), k, axis=1).sum(axis=1)
    parts = np.array_split(np.argsort(scores[:, k], kind="stable"), min(steps, len(scores)))
    return np.array([part[apart[part].argmin()] for part in parts])


def one_of_each(scores: FloatArray, k: int, levels: FloatArray, example: int) -> IntArray:
    """For each level of the category in column k, the row that is otherwise most like `example`."""
    apart = np.delete(_distances(scores, scores[example]), k, axis=1).sum(axis=1)
    return np.where(scores[:, k] == levels[:, None], apart, np.inf).argmin(axis=1)


def _distances(scores: FloatArray, point: FloatArray) -> FloatArray:
    """(rows, columns): squared, in standard deviations."""
    squares = ((scores - point) / scores.std(axis=0).clip(1e-12)) ** 2
    is_category = np.array([levels_of(column) is not None for column in scores.T])
    return np.where(is_category, _OTHER_LEVEL * (scores != point), squares)
