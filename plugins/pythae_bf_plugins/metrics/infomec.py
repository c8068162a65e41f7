"""Modularity, explicitness and compactness (Hsu, Dorrell, Whittington, Wu and Finn)."""

import warnings

import numpy as np
from pydantic import Field

from pythae_bf.api import Evaluation, Evaluator, FloatArray, IntArray, Seed
from pythae_bf_plugins.metrics.information import entropy
from pythae_bf_plugins.metrics.truth import GroundTruth
from pythae_bf_plugins.tables import latent_table

_MOST_LEVELS = 100
_LEAST_RANGE = 1 / 20
"""A continuous latent is active if its range is above this share of the widest one's."""
_NEIGHBOURS = 10


class InfoMec(Evaluator):
    """Three scores from 0 to 1. `infom`: each latent carries information on one true factor only.
    `infoc`: each factor is captured by one latent only. `infoe`: a linear model can read the
    factors from the latents; `infoe_null` is what it gets by chance.

    InfoM and InfoC are the mean of largest / sum over the rows, and over the columns, of the table
    `nmi`, rescaled to start at 0. That is (latents, factors), and holds I(z; y) / H(y). Inactive
    latents are left out of both. From Hsu et al. (2023), arXiv:2305.18378.
    """

    name = "infomec"
    title = "Modularity, explicitness, compactness (InfoMEC)"
    needs = ("factors",)
    signed_tables = ()

    bins: int = Field(20, ge=2, le=1000)
    """Into how many equally full bins a continuous factor is cut, for InfoM and InfoC."""
    max_rows: int = Field(10_000, ge=8)
    """How many rows to use at most."""

    def evaluate(self, seed: Seed) -> Evaluation:
        truth = GroundTruth.of(seed.rows, fewest=2, max_rows=self.max_rows)
        codes = truth.means(seed.codes)
        levels = max(len(np.unique(column)) for column in codes.T)
        discrete = levels <= min(_MOST_LEVELS, len(codes) / 2)
        ranges = np.ptp(codes, axis=0)
        active = ranges > (0 if discrete else _LEAST_RANGE * ranges.max())
        factors = list(zip(truth.values.T, truth.discrete, strict=True))
        classes = [_classes(y) if is_class else self._binned(y) for y, is_class in factors]
        nmi = np.column_stack([_information(codes, y, discrete) / entropy(y) for y in classes])
        inputs = _predictors(codes, discrete)
        infoe, null = (
            float(np.mean([_explicitness(x, *factor) for factor in factors]))
            for x in (inputs, seed.rng.permutation(inputs))
        )
        infom, infoc = _sparsity(nmi[active]), _sparsity(nmi[active].T)
        return Evaluation(
            scores={"infom": infom, "infoe": infoe, "infoc": infoc, "infoe_null": null},
            tables={"nmi": latent_table(nmi, truth.names)},
            details=truth.details() | {"discrete": bool(discrete), "active": int(active.sum())},
            warnings=["InfoC needs two active latents, so it is given as 0."]
            if active.sum() < 2
            else [],
        )

    def _binned(self, values: FloatArray) -> IntArray:
        """The least value keeps out of the top bin, so that a factor with ties still varies."""
        below = np.searchsorted(np.sort(values), values)
        bins = max(2, min(self.bins, len(values) // 4))
        return _classes(np.minimum(below * bins // below.max(), bins - 1))


def _classes(values: FloatArray | IntArray) -> IntArray:
    return np.unique(values, return_inverse=True)[1]


def _information(codes: FloatArray, y: IntArray, discrete: bool) -> FloatArray:
    """I(z; y) of each latent in nats: counted, or by nearest neighbours (Ross, 2014)."""
    from sklearn.feature_selection import mutual_info_classif

    if discrete:
        joint = [entropy(z) - entropy(z * len(y) + y) for z in map(_classes, codes.T)]
        found = entropy(y) + np.array(joint)
    elif np.bincount(y).max() < 2:  # No row has a neighbour in its class.
        found = np.zeros(codes.shape[1])
    else:
        found = mutual_info_classif(codes, y, n_neighbors=_NEIGHBOURS, random_state=0)
    # The scores are ratios of these, so rounding errors must not pass for information.
    return np.where((found > 1e-12) & (np.ptp(codes, axis=0) > 0), found.clip(max=entropy(y)), 0)


def _sparsity(nmi: FloatArray) -> float:
    """The mean over rows of largest / sum, from 0 where a row is flat to 1."""
    if not len(nmi) or nmi.shape[1] < 2:
        return 0.0
    flat, sums = 1 / nmi.shape[1], nmi.sum(axis=1)
    shares = np.divide(nmi.max(axis=1), sums, out=np.full(len(nmi), flat), where=sums > 0)
    return float(np.mean(shares - flat) / (1 - flat))


def _predictors(codes: FloatArray, discrete: bool) -> FloatArray:
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    coding = OneHotEncoder(sparse_output=False) if discrete else StandardScaler()
    return coding.fit_transform(codes)


def _explicitness(x: FloatArray, y: FloatArray, is_class: bool) -> float:
    """The share of a class's entropy, or of a number's variance, that a linear model removes."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.metrics import log_loss

    if not is_class:
        # Indicators are collinear, which plain least squares solves only up to rounding.
        return max(0.0, Ridge(alpha=1e-6).fit(x, y).score(x, y))
    classes = _classes(y)
    # With no penalty, classes that can be told apart have no best weights to converge to.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = LogisticRegression(C=1e12, max_iter=100).fit(x, classes)
    return max(0.0, 1 - log_loss(classes, fitted.predict_proba(x)) / entropy(classes))
