"""Rotations that need nothing but the model and its data."""

import numpy as np
from pydantic import Field

from pythae_bf.api import Axes, LatentSpace, Rotation
from pythae_bf.stats import geomin_axes, independent_axes, inverse_root, varimax_axes


class _Searched(Rotation):
    starts: int = Field(4, ge=1, le=1000)
    """From how many random axes to search. The criterion has local optima, and the best is kept."""


class Geomin(_Searched):
    """Each feature responds to few latents, which may correlate (Yates, 1987)."""

    name = "geomin"

    offset: float = Field(0.03, gt=0)
    """A squared response counts as 0 if it is well below this share of the average feature's."""
    image_gain: float = Field(0.15, ge=0, le=1)
    """A model of images is rotated only if that raises its simplicity by this much. Factors such as
    position move the same pixels, so a small gain usually gives worse axes."""

    def axes(self, space: LatentSpace) -> Axes | None:
        responses = space.responses
        matrix = np.linalg.eigh(np.einsum("tfa,tfb->ab", responses, responses))[1]
        # The criterion would let a direction that moves no feature collapse onto any other.
        seen = ((responses @ matrix) ** 2).sum(axis=0).max(axis=0) > self.offset
        # If none is left out, the search starts from the given axes.
        matrix = np.eye(len(seen)) if seen.all() else matrix
        if seen.sum() > 1:
            own = matrix[:, seen]
            matrix[:, seen] = own @ geomin_axes(responses @ own, self.offset, self.starts)
        is_slight = space.simplicity(matrix) - space.simplicity() < self.image_gain
        return None if space.rows.is_image and is_slight else Axes(matrix)


class Varimax(_Searched):
    """Each feature responds to few latents, which stay at right angles (Kaiser, 1958)."""

    name = "varimax"
    orthogonal = True

    def axes(self, space: LatentSpace) -> Axes:
        return Axes(varimax_axes(space.responses, self.starts))


class Independent(_Searched):
    """The scores are independent and far from normal, as in ICA (Comon, 1994).

    It suits factors that are skewed, flat or clustered. It cannot separate factors that are
    normally distributed.
    """

    name = "independent"

    def axes(self, space: LatentSpace) -> Axes:
        whitening = inverse_root(space.scores.T @ space.scores / len(space.scores))
        return Axes(whitening @ independent_axes(space.scores @ whitening, starts=self.starts))
