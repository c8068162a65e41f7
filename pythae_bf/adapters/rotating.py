"""From a rotation's axes to a matrix for all latents, and the model as seen through that."""

from dataclasses import dataclass, field

import numpy as np
from scipy import linalg
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from pythae_bf._utils.rng import private_rng
from pythae_bf.api import (
    Axes,
    Codes,
    FactorSolution,
    FloatArray,
    LatentModel,
    LatentSpace,
    Posterior,
    Rotation,
    Rows,
)
from pythae_bf.api.reparametrised import Reparametrised
from pythae_bf.errors import CheckpointError, PluginError

_LEAST_SIGNAL = 0.1
"""A direction is in use if the means hold this share of its variance, and noise the rest."""
_LEAST_SPREAD = 1e-3
"""Without posterior variances, noise is taken as this share of the largest variance."""
_WORST_CONDITION = 1e4
"""Past this condition number, single precision would not give the reconstructions back."""


@dataclass(frozen=True)
class NewAxes:
    """The new latents are `matrix` times the model's own."""

    matrix: FloatArray
    simplicity: tuple[float, float] = (1.0, 1.0)
    """Before and after: the share of the features' responses that goes to their leading latents."""
    targets: dict[str, tuple[int, float]] = field(default_factory=dict)
    """By the name of a target: its new latent, and their correlation."""


def require_rotatable(model: LatentModel, name: str) -> None:
    """Raise if a model has no axes to choose."""
    if reason := model.fixed_axes or "it has no decoder" * (not model.has_decoder):
        raise CheckpointError(f"{name} cannot be rotated: {reason}.")


def choose_axes(
    model: LatentModel, rows: Rows, rotation: Rotation, codes: Codes | None = None
) -> NewAxes:
    """Apply `rotation` to the directions that `model` uses on `rows`.

    Each new latent takes the place and the sign of the old one that it is most like. Latents that
    repeat each other become one that is in use, and others that are not.
    """
    codes, matrix = codes or model.codes(rows), np.eye(model.latent_dim)
    signal = np.atleast_2d(np.cov(codes.mean.T.astype(float), bias=True))
    if codes.sd is None:
        noise = np.full(len(signal), _LEAST_SPREAD * signal.diagonal().max() + 1e-30)
    else:
        noise = np.mean(codes.sd.astype(float) ** 2, axis=0).clip(1e-12)
    live = np.flatnonzero(signal.diagonal() > _LEAST_SIGNAL * (signal.diagonal() + noise))
    if not len(live):
        return NewAxes(matrix)
    signal = signal[np.ix_(live, live)]
    total = signal + np.diag(noise[live])
    keeps_prior = rotation.orthogonal and model.standard_prior and not model.own_prior
    basis = linalg.eigh(signal, None if keeps_prior else total)[1]
    used = _variances(signal, basis) > _LEAST_SIGNAL * _variances(total, basis)

    weights, directions = np.zeros((len(matrix), used.sum())), np.zeros((used.sum(), len(matrix)))
    weights[live], directions[:, live] = basis[:, used], np.linalg.inv(basis)[used]
    space = LatentSpace(model, rows, codes.mean, weights, directions)
    with private_rng(0):
        chosen = rotation.axes(space)
    if chosen is None:
        return NewAxes(matrix, (space.simplicity(),) * 2)
    axes = _checked(chosen, rotation, int(used.sum()))

    turned = np.column_stack([basis[:, used] @ axes, basis[:, ~used]]).T
    likeness = turned @ total / np.sqrt(total.diagonal())
    places = linear_sum_assignment(np.abs(likeness), maximize=True)[1]
    signs = np.where(likeness[np.arange(len(live)), places] < 0, -1, 1)
    signs[: len(chosen.targets)] = 1  # A latent points the way of its target.
    matrix[np.ix_(live[places], live)] = turned * signs[:, None]
    fits = zip(chosen.targets.items(), live[places].tolist(), strict=False)
    targets = {name: (k, float(fit)) for (name, fit), k in fits}
    return NewAxes(matrix, (space.simplicity(), space.simplicity(axes)), targets)


def _variances(covariance: FloatArray, directions: FloatArray) -> FloatArray:
    return (directions * (covariance @ directions)).sum(axis=0)


def _checked(chosen: Axes, rotation: Rotation, count: int) -> FloatArray:
    matrix = np.array(getattr(chosen, "matrix", ()), dtype=float)
    if matrix.shape != (count, count) or not np.isfinite(matrix).all():
        raise PluginError(
            f"The rotation {rotation.name!r} must return Axes with a finite matrix of shape "
            f"({count}, {count}), and gave {chosen!r:.200}."
        )
    matrix /= np.linalg.norm(matrix, axis=0).clip(1e-300)
    if np.linalg.cond(matrix) > _WORST_CONDITION:
        raise CheckpointError(
            f"The rotation {rotation.name!r} made two latents nearly the same, so the model's "
            "reconstructions would change. An orthogonal rotation, such as varimax, cannot do that."
        )
    return matrix


class RotatedModel(Reparametrised):
    """`original`, with `matrix` times its latents.

    The posteriors of the new latents correlate. Each latent's sd and KL are its marginal ones.
    """

    def __init__(self, original: LatentModel, matrix: FloatArray) -> None:
        super().__init__(original)
        self.own_prior = original.own_prior or original.standard_prior
        self._matrix = np.asarray(matrix, dtype=float)
        self._inverse = original.tensor(np.linalg.inv(self._matrix))
        self._changed = (self._matrix != np.eye(self.latent_dim)).any(axis=1)

    def encode(self, x: Tensor, conditions: Tensor | None = None) -> Posterior:
        return self._rotated(self.original.encode(x, conditions))

    def codes(self, rows: Rows) -> Codes:
        own = self.original.codes(rows)
        parts = (None if part is None else self.tensor(part) for part in (own.sd, own.kl))
        turned = self._rotated(Posterior(self.tensor(own.mean), *parts))
        mean, sd, kl = (
            None if part is None else part.cpu().numpy() for part in vars(turned).values()
        )
        assert mean is not None
        if self.standard_prior:
            return Codes(mean, sd, kl, own.origin, own.unit)
        return Codes(mean, sd, kl, mean.mean(axis=0), mean.std(axis=0))

    def sample_prior(
        self, count: int, rng: np.random.Generator, conditions: Tensor | None = None
    ) -> FloatArray:
        return self.original.sample_prior(count, rng, conditions) @ self._matrix.T

    def to_original(self, z: Tensor) -> Tensor:
        return z @ self._inverse.T

    def solution(self, own: FactorSolution) -> FactorSolution:
        """A model's own loadings and correlations on the new axes, at a variance of 1 again."""
        covariance = self._matrix @ own.correlations @ self._matrix.T
        spread, inverse = np.sqrt(covariance.diagonal()), np.linalg.inv(self._matrix)
        shares = inverse.T**2 / (inverse**2).sum(axis=1)
        return FactorSolution(
            inverse.T @ own.loadings * spread[:, None],
            covariance / np.outer(spread, spread),
            None if own.curved is None else shares @ own.curved,
        )

    def _rotated(self, own: Posterior) -> Posterior:
        matrix = self.tensor(self._matrix)
        mean = own.mean @ matrix.T
        if own.sd is None:
            return Posterior(mean)
        variance = own.sd.square() @ matrix.square().T
        if own.kl is None or not self.standard_prior:
            return Posterior(mean, variance.sqrt())
        kl = 0.5 * (mean.square() + variance - 1 - variance.log())
        return Posterior(mean, variance.sqrt(), kl.where(self.tensor(self._changed) > 0, own.kl))
