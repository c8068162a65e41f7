"""Rotations: new axes for the latents of a trained model, which change no reconstruction."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from pythae_bf.api.arrays import FloatArray
from pythae_bf.api.component import Component
from pythae_bf.api.latent import LatentModel
from pythae_bf.api.rows import Rows

_PROBED_ROWS, _PROBED_IMAGES = 256, 64
_STEP = 0.5
"""In standard deviations. A shorter step would measure the corners of a ReLU network."""
_MOST_FEATURES = 1000
_FAINTEST = 1e-5
"""Below this share of the largest, a direction's response is rounding error."""
_RESPONSE_KEPT = 0.98
"""The share of the squared responses that the terms must hold."""


@dataclass(frozen=True)
class LatentSpace:
    """The directions that a model uses, as uncorrelated factors. Unused ones are left out.

    Parameters
    ----------
    model : LatentModel
        The model, frozen.
    rows : Rows
        Its data, in random order.
    codes : ndarray of shape (rows, latents)
        The posterior means of `rows`.
    weights : ndarray of shape (latents, factors)
        From the model's latents to the factors.
    directions : ndarray of shape (factors, latents)
        How the model's latents move when one factor rises by 1.
    """

    model: LatentModel
    rows: Rows
    codes: FloatArray
    weights: FloatArray
    directions: FloatArray

    @cached_property
    def scores(self) -> FloatArray:
        """(rows, factors): the centred posterior means of the factors."""
        return (self.codes - self.codes.mean(axis=0)) @ self.weights

    @cached_property
    def responses(self) -> FloatArray:
        """(terms, features, factors): the loadings of a decoder that need not be linear.

        For any direction `a`, `((responses @ a) ** 2).sum(axis=0)` is each feature's mean squared
        slope along it, which is what FVH-LT measures to first order. A linear decoder needs one
        term. A table's features are in units of their standard deviations. Of more than 1,000
        features, the most telling are kept. The mean feature's squares add up to 1.
        """
        count = _PROBED_IMAGES if self.rows.is_image else _PROBED_ROWS
        slopes = self._slopes(self.rows.take(slice(count)))
        values, vectors = np.linalg.eigh(slopes @ slopes.transpose(0, 2, 1).astype(float))
        values, vectors = values[:, ::-1].clip(0), vectors[..., ::-1]
        held = values.sum(axis=0).cumsum()
        terms = 1 + int(np.searchsorted(held, _RESPONSE_KEPT * held[-1]))
        values = values[:, :terms] * len(values) / max(held[terms - 1], 1e-300)
        return np.ascontiguousarray(
            (vectors[..., :terms] * np.sqrt(values)[:, None]).transpose(2, 0, 1)
        )

    def simplicity(self, matrix: FloatArray | None = None) -> float:
        """The share of the features' squared responses that goes to their leading latents.

        Parameters
        ----------
        matrix : ndarray of shape (factors, factors), default=None
            Some axes, as in `Axes`. By default, those that the model was trained to.
        """
        if matrix is None:
            steps = self.weights.T * np.linalg.norm(self.directions, axis=0)
        else:
            steps = np.linalg.inv(matrix / np.linalg.norm(matrix, axis=0)).T
        squares = ((self.responses @ steps) ** 2).sum(axis=0)
        return float(squares.max(axis=1).sum() / max(squares.sum(), 1e-300))

    def _slopes(self, probe: Rows) -> FloatArray:
        """(features, factors, rows), by central differences."""
        model, z = self.model, self.codes[: len(probe)]
        conditions, slopes = model.conditions(probe), []
        for direction in _STEP * self.directions:
            ends = (
                model.decode(model.tensor(z + way), conditions) for way in (direction, -direction)
            )
            slopes.append((next(ends) - next(ends)).detach().cpu().numpy())
        found = np.array(slopes)
        if not probe.is_image:  # A pixel that hardly varies is background, and must stay small.
            spread = self.rows.take(slice(4 * len(probe))).flat().std(axis=0)
            found /= np.where(spread > 1e-6 * spread.max(), spread, np.inf)
        if found.shape[2] > _MOST_FEATURES:
            # By leverage, since the features that respond most may all belong to one strong factor.
            flat = found.reshape(len(found), -1)
            white = np.linalg.pinv(flat @ flat.T, _FAINTEST, hermitian=True) @ flat
            leverages = np.einsum("krj,krj->j", found, white.reshape(found.shape))
            found = found[..., np.sort(np.argsort(-leverages)[:_MOST_FEATURES])]
        return found.transpose(2, 0, 1)


@dataclass(frozen=True)
class Axes:
    """What a rotation has chosen.

    Parameters
    ----------
    matrix : ndarray of shape (factors, factors)
        The new scores are `space.scores @ matrix`. It must be invertible. The length, the sign and
        the order of its columns do not matter.
    targets : Mapping[str, float], default={}
        If the first columns were aimed at something that the user knows: for each in turn, its
        name, and the correlation with it that was reached.
    """

    matrix: FloatArray
    targets: Mapping[str, float] = field(default_factory=dict)


class Rotation(Component):
    """Chooses the axes of a trained model's latent space.

    The study finds the directions in use, applies the axes, and leaves the unused latents alone.
    """

    orthogonal: ClassVar[bool] = False
    """Whether `Axes.matrix` is always orthogonal. A standard normal prior then stays as it is."""

    @abstractmethod
    def axes(self, space: LatentSpace) -> Axes | None:
        """The new axes, or None to leave them. It must be repeatable, and may raise `UserError`.

        Parameters
        ----------
        space : LatentSpace
            It has one factor or more.
        """
