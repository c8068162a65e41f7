"""DBSR-LS's ridge, its default penalties and its results."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pythae_bf.api import Evaluation, Seed
from pythae_bf_plugins.dbsr_ls import inputs
from pythae_bf_plugins.dbsr_ls.options import (
    USUAL_RATIO,
    DirtyRegression,
    convergence,
    halfway_ratio,
)
from pythae_bf_plugins.dbsr_ls.solver import explained_features, solve
from pythae_bf_plugins.tables import latent_table

_LEAST_SHARE = 0.01


class DbsrLs(DirtyRegression):
    """Regresses the latents on the features, and keeps what is specific to a single latent.

    With M the centred posterior means, X the standardised features and C = D + B, it minimises
    |M - X C'|^2 / 2n + lambda_d sum|D| + lambda_b sum_j max_k |B_kj| + ridge |C|^2 / 2. The matrix
    is |D|. The score `r2` is the share of the variance of M that the regression explains.

    D and B are (latents, features). Without the ridge, this is Algorithm 2 of Lang, Rahman and Liu
    (arXiv:2603.11242), after the dirty model of Jalali et al. (2010). The ridge makes it an elastic
    net (Zou and Hastie, 2005), which keeps all features that say the same thing, and not a few.
    """

    name = "dbsr_ls"
    title = "DBSR-LS"
    signed_tables = ("D", "B")

    ridge: Annotated[float, Field(ge=0)] | Literal["auto"] | None = None
    """The penalty on squared coefficients. By default `auto`, or 0 if another penalty is given."""

    def evaluate(self, seed: Seed) -> Evaluation:
        count = inputs.affordable_rows(seed.rows, self.max_rows)
        means = inputs.centred_means(seed.codes, count, self.title) / np.sqrt(count)
        x, n_varying = inputs.unit_features(seed.rows, count)
        spreads = np.linalg.norm(means, axis=0)
        ridge = self.ridge if self.ridge is not None else 0 if self._has_penalties() else "auto"
        # One penalty for all latents is fair only if the latents have the same variance.
        evened = ridge and not self._has_penalties()
        scales = inputs.latent_scales(spreads) if evened else np.ones(len(spreads))
        y = means / scales
        covariances = (y.T @ x).T
        peak = float(np.abs(covariances).max())

        if ridge:
            lambda_d = float(spreads.max()) * _chance_correlation(count, n_varying)
        else:
            lambda_d = peak * _share_without_a_ridge(count, n_varying)
        if ridge == "auto":
            # The ridge is about the sampling error of X'X. Within that, a choice among features is
            # chance.
            ridge = explained_features(covariances, y) * np.sqrt(n_varying / count)
        # Among very many features, some suit every latent at once, and a cheap B leaves D empty.
        wide = seed.rows.is_image or n_varying > count
        ratio = halfway_ratio(int(inputs.in_use(spreads).sum())) if wide else USUAL_RATIO
        penalty = self._penalty(lambda_d, ratio)

        limits = self.tolerance, self.max_iterations
        solution = solve(x, y, covariances, penalty, float(ridge), *limits)
        specific, shared = ((part * scales).T for part in penalty.split(solution.coefficients))
        total = float(np.vdot(means, means))
        if ridge:
            fits = x @ solution.coefficients
            explained = inputs.explained_when_rescaled((fits * means).sum(0), (fits**2).sum(0))
        else:
            explained = total - solution.squared_error
        return Evaluation(
            scores={"r2": explained / total if total else 0.0},
            matrix=np.abs(specific),
            tables={
                "D": latent_table(specific, seed.rows.features),
                "B": latent_table(shared, seed.rows.features),
            },
            details={"rows": count, "ridge": float(ridge), **convergence(penalty, solution)},
            warnings=self._warnings(solution, specific, collapsed=peak == 0),
        )


def _chance_correlation(n_rows: int, n_features: int) -> float:
    """A correlation that chance gives less than one of so many features, on so few rows."""
    return max(_LEAST_SHARE, float(np.sqrt(1 - max(n_features, 1) ** (-2 / (n_rows - 1)))))


def _share_without_a_ridge(n_rows: int, n_features: int) -> float:
    """lambda_d as a share of the largest covariance of a latent with a standardised feature."""
    chance = np.sqrt(2 * np.log(max(n_features, 1)) / n_rows)
    return float(np.clip(chance / 2, _LEAST_SHARE, 0.5))
