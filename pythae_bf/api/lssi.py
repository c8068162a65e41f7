"""The latent space separation index (Lang, Rahman and Liu, Definition 2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pythae_bf.api.arrays import FloatArray
from pythae_bf.errors import UserError


@dataclass(frozen=True)
class Lssi:
    """LSSI and its parts. An entry of the matrix is kept if it is at least `tau` and not 0.

    Parameters
    ----------
    value : float
        `c1 * c2 * separation`, or 0 in a degenerate case.
    c1 : float
        The share of features with a kept entry.
    c2 : float
        How evenly the kept mass spreads over latents, from 0 to 1.
    separation : float
        The summed L1 distances of all pairs of rows, over the summed L1 norms of those pairs.
    tau : float
        The p-th largest entry, for p features.
    k_eff : float
        The effective number of latents that hold the kept mass.
    """

    value: float
    c1: float
    c2: float
    separation: float
    tau: float
    k_eff: float

    def __float__(self) -> float:
        return self.value


def lssi(matrix: ArrayLike, k_max: int, *, rows: Sequence[int] | None = None) -> Lssi:
    """How far the latents control separate features, from 0 (not at all) to 1 (disjoint blocks).

    This is Definition 2 of Lang, Rahman and Liu (arXiv:2603.11242).

    Parameters
    ----------
    matrix : array-like of shape (latents, features)
        An association matrix. Its signs are ignored.
    k_max : int
        The largest number of informative latents in any seed.
    rows : Sequence[int], default=None
        Count only these latents, at the full matrix's threshold. For the informative rows, that is
        LSSI_info.

    Examples
    --------
    >>> lssi([[1, 1, 0, 0], [0, 0, 1, 1]], k_max=2).value
    1.0
    """
    full = _checked(matrix, k_max, rows)
    n_features = full.shape[1]
    tau = float(np.partition(full.ravel(), -n_features)[-n_features])
    strengths = full if rows is None else full[list(rows)]
    if not strengths.any():
        return Lssi(0.0, 0.0, 0.0, 0.0, tau, 0.0)

    kept = (strengths >= tau) & (strengths > 0)
    scaled = strengths / strengths.max()  # so that sums neither overflow nor underflow
    mass = (scaled * kept).sum(axis=1)
    k_eff = float(mass.sum() ** 2 / (mass**2).sum()) if mass.any() else 0.0
    c1 = float(kept.any(axis=0).mean())
    c2 = float(np.clip((k_eff - 1) / (k_max - 1), 0, 1)) if k_max > 1 else 0.0
    separation = _separation(scaled)
    one_row_dominates = (strengths >= strengths.max(axis=0)).all(axis=1).any()
    value = 0.0 if one_row_dominates else c1 * c2 * separation
    return Lssi(value, c1, c2, separation, tau, k_eff)


def _separation(strengths: FloatArray) -> float:
    """The summed L1 distances of all pairs of rows, over the summed L1 norms of those pairs."""
    count = len(strengths)
    if count < 2:
        return 0.0
    # In a sorted column, the gap above the i-th value lies between i * (count - i) pairs.
    below = np.arange(1, count)
    gaps = np.diff(np.sort(strengths, axis=0), axis=0).sum(axis=1)
    return min(1.0, float(gaps @ (below * (count - below)) / ((count - 1) * strengths.sum())))


def _checked(matrix: ArrayLike, k_max: int, rows: Sequence[int] | None) -> FloatArray:
    try:
        values = np.abs(np.asarray(matrix, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise UserError(f"lssi: the matrix must hold numbers in equal rows. {error}") from None
    if values.ndim != 2 or values.size == 0:
        raise UserError(f"lssi: expected a latents by features matrix, found shape {values.shape}.")
    if not np.isfinite(values).all():
        raise UserError("lssi: the matrix holds NaN or infinite entries.")
    if k_max < 0 or k_max != int(k_max):
        raise UserError(f"lssi: k_max counts informative latents, so it cannot be {k_max}.")
    if rows is not None and not (
        len(set(rows)) == len(rows) and set(rows) <= {*range(len(values))}
    ):
        raise UserError(f"lssi: rows must be distinct and from 0 to {len(values) - 1}: {rows}.")
    return values
