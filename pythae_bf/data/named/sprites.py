"""White shapes on black, drawn on demand, with the factors and the geometry of dSprites."""

import numpy as np
from numpy.polynomial.chebyshev import chebval
from pydantic import Field

from pythae_bf.api import BoolArray, Factors, FloatArray, NamedDataset, Observations
from pythae_bf.io.factors import SPRITE_FACTORS, sample_classes
from pythae_bf.io.stores import LazyRows

SIDE = 64
CLASSES = (3, 6, 40, 32, 32)
_COMBINATIONS = int(np.prod(CLASSES))
_HEART_UNIT = 0.64
_HEART_LIFT = 1.5
"""As in dSprites, the heart's centre of mass lies two pixels above its position."""
_REACH = 15
"""No shape reaches further from its centre, in pixels."""


def _square(right: FloatArray, up: FloatArray) -> BoolArray:
    return np.maximum(np.abs(right), np.abs(up)) <= 9.6


def _ellipse(right: FloatArray, up: FloatArray) -> BoolArray:
    return (right / 12.8) ** 2 + (up / 7.2) ** 2 <= 1


def _heart(right: FloatArray, up: FloatArray) -> BoolArray:
    """Inside the curve (16 sin³t, 13 cos t - 5 cos 2t - 2 cos 3t - cos 4t), 20 pixels wide."""
    x, y = np.abs(right) / _HEART_UNIT, (up - _HEART_LIFT) / _HEART_UNIT
    cosine = np.sqrt(1 - np.cbrt(np.minimum(x / 16, 1)) ** 2)
    top, bottom = (chebval(c, (0, 13, -5, -2, -1)) for c in (cosine, -cosine))
    return (x < 16) & (bottom <= y) & (y <= top)


def draw(factors: FloatArray) -> np.ndarray:
    """Images of 0 and 1, (rows, 1, 64, 64), for classes of shape, scale, orientation, x and y."""
    classes = np.asarray(factors).astype(np.intp)
    shape, scale, orientation, x, y = classes.T[:, :, None, None]
    size = 0.5 + 0.5 * scale / (CLASSES[1] - 1)
    angle = 2 * np.pi * orientation / (CLASSES[2] - 1)
    centre_x, centre_y = (15.5 + 32 * position / (CLASSES[3] - 1) for position in (x, y))
    window = np.arange(-_REACH, _REACH + 1)
    columns = np.floor(centre_x).astype(np.intp) + window[None, None, :]
    rows = np.floor(centre_y).astype(np.intp) + window[None, :, None]
    # Rows count downwards, and shapes turn anticlockwise.
    across, above = (columns - centre_x) / size, (centre_y - rows) / size
    right = across * np.cos(angle) + above * np.sin(angle)
    up = above * np.cos(angle) - across * np.sin(angle)
    inside = np.empty(right.shape, dtype=bool)
    for code, covers in enumerate((_square, _ellipse, _heart)):
        chosen = shape[:, 0, 0] == code
        inside[chosen] = covers(right[chosen], up[chosen])
    images = np.zeros((len(classes), SIDE, SIDE), dtype=np.uint8)
    images[np.arange(len(classes))[:, None, None], rows, columns] = inside
    return images[:, None]


class _Sampler:
    def sample_factors(self, count: int, rng: np.random.Generator) -> FloatArray:
        return sample_classes(CLASSES, count, rng)

    def observe(self, factors: FloatArray, rng: np.random.Generator) -> FloatArray:
        return draw(factors)


class Sprites(NamedDataset):
    """Squares, ellipses and hearts of 64 by 64 pixels with five true factors, drawn on demand.

    The factors and the geometry are those of dSprites (Matthey et al. 2017). The pixels are not,
    so scores on the two sets do not compare exactly.
    """

    name = "sprites"

    rows: int = Field(5000, ge=1, le=_COMBINATIONS)
    """How many of the 737,280 combinations of factors to take, at random."""
    seed: int = Field(0, ge=0)
    """The seed of that choice."""

    def load(self) -> Observations:
        chosen = np.random.default_rng(self.seed).choice(_COMBINATIONS, self.rows, replace=False)
        values = np.column_stack(np.unravel_index(np.sort(chosen), CLASSES)).astype(np.float64)
        factors = Factors(SPRITE_FACTORS, values, (True,) * len(CLASSES), _Sampler())
        return Observations(LazyRows(values, draw, (1, SIDE, SIDE)), factors)
