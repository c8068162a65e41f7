"""Additive DBSR's options, its default penalties and its results."""

import numpy as np
from pydantic import Field

from pythae_bf.api import Codes, Evaluation, FloatArray, Seed, Skipped
from pythae_bf_plugins.dbsr_additive.penalty import CurvePenalty, curve_sizes
from pythae_bf_plugins.dbsr_additive.solver import fit_curves, times
from pythae_bf_plugins.dbsr_additive.splines import spline_basis
from pythae_bf_plugins.dbsr_ls import inputs
from pythae_bf_plugins.dbsr_ls.options import DirtyRegression, convergence, halfway_ratio
from pythae_bf_plugins.tables import latent_table

_FALSE_ENTRIES = 0.1
_LEAST_LAMBDA = 0.05
_ROUNDING = 1e-12
_ROWS_PER_SPLINE = 3


class DbsrAdditive(DirtyRegression):
    """Fits each feature as a sum of smooth curves in the latents, and keeps those specific to few.

    It finds a feature that follows a latent's square or sine, which no straight line does. With X
    the standardised features, M the posterior means and f = d + b splines, it minimises
    sum_j |X_j - sum_k f_kj(M_k)|^2 / 2n + lambda_d sum sd(d_kj) + lambda_b sum_j max_k sd(b_kj).
    The matrix is sd(d), as (latents, features). The score `r2` is the share of X that is explained.

    The regression runs the other way from DBSR-LS's, because no function of z^2 predicts z. It is
    the dirty model of Jalali et al. (2010) on a sparse additive model (Ravikumar et al., 2009).
    """

    name = "dbsr_additive"
    title = "Additive DBSR"
    signed_tables = ("linear",)

    df: int = Field(6, ge=1, le=50)
    """The degrees of freedom of each curve: 1 is a straight line, and 6 can follow sin 2z."""
    tolerance: float = Field(1e-4, ge=1e-12, lt=1)
    """Stop when the relative duality gap, and the KKT violation, are at most this."""

    def evaluate(self, seed: Seed) -> Evaluation:
        count = inputs.affordable_rows(seed.rows, self.max_rows)
        if count < _ROWS_PER_SPLINE * self.df:
            raise Skipped(
                f"curves of {self.df} degrees of freedom need {_ROWS_PER_SPLINE * self.df} rows, "
                f"and there are {count}. Lower the evaluator's df option."
            )
        means = inputs.centred_means(seed.codes, count, self.title)
        x, n_varying = inputs.unit_features(seed.rows, count)
        weights = _weights(means, seed.codes)
        n_used = int(np.count_nonzero(weights))
        # The basis has no scale, so a latent of little spread pays through larger coefficients.
        design = np.hstack(
            [w * spline_basis(z, self.df) for w, z in zip(weights, means.T, strict=True)]
        )
        covariances = (x.T @ design).reshape(x.shape[1], len(weights), self.df)
        gram = design.T @ design
        chance = _chance_size(count, self.df, n_varying * n_used)
        penalty = self._penalty(chance, halfway_ratio(n_used))
        limits = self.tolerance, self.max_iterations
        solution = fit_curves(gram, covariances, n_varying, CurvePenalty(penalty), *limits)

        curves = solution.coefficients
        specific, shared = ((part * weights).T for part in penalty.split(curve_sizes(curves)))
        specific[specific < _ROUNDING] = 0  # sizes that the penalty ties are computed apart
        bends = (curve_sizes(curves[..., 1:]) * weights).T
        explained = inputs.explained_when_rescaled(
            *((curves * other).sum(axis=(1, 2)) for other in (covariances, times(gram, curves)))
        )
        tables = {"B": shared, "linear": (curves[..., 0] * weights).T, "nonlinear": bends}
        return Evaluation(
            scores={"r2": explained / (n_varying or 1)},
            matrix=specific,
            tables={name: latent_table(one, seed.rows.features) for name, one in tables.items()},
            details={"rows": count, **convergence(penalty, solution)},
            warnings=self._warnings(solution, specific, collapsed=n_used * n_varying == 0),
        )


def _weights(means: FloatArray, codes: Codes) -> FloatArray:
    """1 for a latent that spreads half as much as the widest or more, and 0 for one out of use."""
    spreads = means.std(axis=0)
    # If all latents have collapsed, even the widest is too small to serve as a scale.
    if codes.sd is not None:
        spreads = np.where(spreads > codes.sd.mean(axis=0) / 10, spreads, 0)
    evened = spreads / inputs.latent_scales(spreads)
    return inputs.in_use(spreads) * evened / (evened.max() or 1)


def _chance_size(n_rows: int, df: int, n_curves: int) -> float:
    """The size of curve that chance gives any of so many in one table of ten.

    The R^2 of normal noise on `df` columns has a beta distribution.
    """
    from scipy.special import betaincinv

    r2 = 1 - betaincinv((n_rows - df - 1) / 2, df / 2, _FALSE_ENTRIES / max(n_curves, 1))
    return max(_LEAST_LAMBDA, float(np.sqrt(r2)))
