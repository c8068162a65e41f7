"""A generalised linear latent variable model: sampling from it, and its posterior means."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pythae_bf.api import FloatArray

_NEWTON_STEPS = 100
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Continuous:
    """Normal around the linear predictor."""

    sd: float

    def sample(self, predictor: FloatArray, rng: np.random.Generator) -> FloatArray:
        return rng.normal(predictor, self.sd)

    def derivatives(self, x: FloatArray, predictor: FloatArray) -> FloatArray:
        """The first three of the log-likelihood in the predictor, as (3, rows)."""
        return np.array([x - predictor, np.full_like(x, -1), np.zeros_like(x)]) / self.sd**2


@dataclass(frozen=True)
class Graded:
    """Samejima's graded responses, from 0. With one threshold, the two-parameter logistic model."""

    thresholds: FloatArray

    def sample(self, predictor: FloatArray, rng: np.random.Generator) -> FloatArray:
        return np.searchsorted(self.thresholds, rng.logistic(predictor)).astype(float)

    def derivatives(self, x: FloatArray, predictor: FloatArray) -> FloatArray:
        # expit(p - a) - expit(p - b) is proportional to expit(p - a) expit(b - p).
        edges, level = np.r_[-np.inf, self.thresholds, np.inf], x.astype(int)
        result = -_logistic(predictor - edges[level]) - _logistic(predictor - edges[level + 1])
        result[0] += 1
        return result


@dataclass(frozen=True)
class Count:
    """Negative binomial with a log link, and variance mean + mean^2 / size."""

    size: float

    def sample(self, predictor: FloatArray, rng: np.random.Generator) -> FloatArray:
        return rng.poisson(rng.gamma(self.size, np.exp(predictor) / self.size)).astype(float)

    def derivatives(self, x: FloatArray, predictor: FloatArray) -> FloatArray:
        result = -(x + self.size) * _logistic(predictor - np.log(self.size))
        result[0] += x
        return result


Response = Continuous | Graded | Count


@dataclass(frozen=True)
class LatentTraits:
    """Column j responds to `offsets[:, j] + z @ loadings[:, j]`, with z from N(0, prior)."""

    prior: FloatArray
    loadings: FloatArray
    offsets: FloatArray
    responses: list[Response]

    def sample(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """The latents and the table."""
        normal = rng.standard_normal((len(self.offsets), len(self.prior)))
        z = normal @ np.linalg.cholesky(self.prior).T
        columns = zip(self.responses, (self.offsets + z @ self.loadings).T, strict=True)
        return z, np.column_stack([one.sample(predictor, rng) for one, predictor in columns])

    def posterior_mean(self, table: FloatArray) -> FloatArray:
        """Laplace's method with its third-order term, exact for normal columns. NaN is a gap."""
        count, precision = len(self.prior), np.linalg.inv(self.prior)
        outer = np.einsum("kj,lj->jkl", self.loadings, self.loadings).reshape(-1, count**2)
        seen, filled = ~np.isnan(table), np.nan_to_num(table).T
        mode, mean = np.zeros((2, len(table), count))
        rows = np.arange(len(table))
        for _ in range(_NEWTON_STEPS):
            predictors = (self.offsets[rows] + mode[rows] @ self.loadings).T
            columns = zip(self.responses, filled[:, rows], predictors, strict=True)
            each = np.array([one.derivatives(x, predictor) for one, x, predictor in columns])
            first, second, third = each.transpose(1, 2, 0) * seen[rows]
            covariance = np.linalg.inv(precision - (second @ outer).reshape(-1, count, count))
            gradient = first @ self.loadings.T - mode[rows] @ precision
            skew = (third * (covariance.reshape(len(rows), -1) @ outer.T)) @ self.loadings.T / 2
            step, shift = np.einsum("nkl,snl->snk", covariance, np.array([gradient, skew]))
            mean[rows] = mode[rows] + step + shift
            # A full step can overshoot where a logistic curve is flat. This length cannot.
            reach = np.abs(step @ self.loadings).max(axis=1, keepdims=True) + 1e-12
            mode[rows] += step * np.log1p(reach) / reach
            rows = rows[reach[:, 0] > _TOLERANCE]
            if not len(rows):
                break
        return mean


def _logistic(x: FloatArray) -> FloatArray:
    """The logistic function and its first two derivatives."""
    p = expit(x)
    return np.array([p, p * (1 - p), p * (1 - p) * (1 - 2 * p)])
