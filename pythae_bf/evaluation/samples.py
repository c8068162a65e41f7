"""The rows of a table as samples whose covariances can be compared between groups.

A run stores its own sample in `views.npz`, for a second one to be compared with. The keys are the
fields of `Baseline`, each after `baseline_`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from pythae_bf.api import BoolArray, FloatArray, IntArray, Rows
from pythae_bf.evaluation.multigroup import Sample
from pythae_bf.stats import WorkingTable

_MOST_FEATURES = 300
_LEAST_SEEN = 0.6
"""A feature is compared only if this share of each sample's rows has it."""
_LEAST_SLOPE = 0.02
_SHIFTS = np.linspace(-4, 4, 41)

Group = Callable[[FloatArray | None], tuple[Sample, BoolArray]]
"""From an emphasis on each of a group's rows to its sample, and the features that can be used."""


@dataclass(frozen=True)
class Baseline:
    """All rows of a study, summed up. It says nothing of any single row."""

    features: IntArray
    """Those that are compared: all, or of a wide table each factor's leading ones."""
    item_curves: FloatArray
    """(features, 2, shifts): an item's mean answer, and its slope, as its underlying normal
    variable shifts. They are 0 for other features."""
    covariance: FloatArray
    size: int
    usable: BoolArray
    means: FloatArray | None = None
    """On the scale on which each feature is straight. Not every stored run has them."""

    @classmethod
    def of(cls, table: WorkingTable, loadings: FloatArray) -> Self:
        """`loadings` are (factors, features)."""
        features = leading_features(table.features, loadings)
        curves, answers = np.zeros((len(features), 2, len(_SHIFTS))), _answers(table, features)
        for j in np.flatnonzero(table.items[features]):
            curves[j] = _item_curve(answers[~np.isnan(answers[:, j]), j])
        sample, usable = sample_of(table, features, curves, np.ones(len(table.x), bool))
        return cls(features, curves, sample.covariance, len(table.x), usable, sample.means)

    @classmethod
    def stored_in(cls, views: Mapping[str, Any]) -> Self | None:
        keys = [key for key in views if key.startswith("baseline_")]
        own = {key.removeprefix("baseline_"): views[key][()] for key in keys}
        return cls(**own) if own else None

    def views(self) -> dict[str, Any]:
        return {f"baseline_{name}": np.asarray(value) for name, value in vars(self).items()}

    @property
    def sample(self) -> Sample:
        means = np.zeros(len(self.features)) if self.means is None else self.means
        return Sample(self.covariance, int(self.size), means)

    @property
    def units(self) -> FloatArray:
        """Each feature's standard deviation. An item has that of its underlying variable."""
        spread = np.sqrt(self.covariance.diagonal())
        return np.where(self.item_curves.any(axis=(1, 2)), 1, spread)


def leading_features(features: IntArray, loadings: FloatArray) -> IntArray:
    """All of the `features`, or of too many, those that lead each factor."""
    if len(features) <= _MOST_FEATURES:
        return features
    places = np.argsort(np.argsort(-np.abs(loadings[:, features]), axis=1), axis=1)
    return features[np.sort(np.argsort(places.min(axis=0), kind="stable")[:_MOST_FEATURES])]


def emphasised(weights: FloatArray, emphasis: FloatArray | None) -> FloatArray:
    """Weights with a mean of 1. Under a further `emphasis`, they sum to Kish's effective size."""
    weights = weights / weights.mean()
    if emphasis is None:
        return weights
    emphasis = emphasis / emphasis.max()
    return weights * emphasis * (weights @ emphasis) / (weights @ emphasis**2)


def working_table(rows: Rows) -> WorkingTable:
    """Not winsorised, since that would clip a group with a high mean more than the others."""
    return WorkingTable.of(rows, limit=np.inf)


def sample_of(
    table: WorkingTable,
    features: IntArray,
    item_curves: FloatArray,
    members: BoolArray,
    emphasis: FloatArray | None = None,
) -> tuple[Sample, BoolArray]:
    """The sample of some of the table's rows, and which of the `features` can be used in it.

    Answers near the end of a scale, and small counts, follow a factor less steeply. So each is
    divided by its slope in these rows, or a difference in means would pass for one in loadings.
    """
    design, size = table.rows.design, len(table.x)
    weights = emphasised(design.row_weights(size)[members], emphasis)
    answers, slopes = _answers(table, features)[members], np.ones(len(features))
    x = table.x[np.ix_(members, features)] * table.scale[features] + table.centre[features]
    seen = ~np.isnan(answers)
    shares = seen * weights[:, None] / (weights @ seen).clip(1e-12)
    means, errors = np.nansum(shares * x, axis=0), np.zeros(x.shape)
    usable = (seen.mean(axis=0) >= _LEAST_SEEN) & (
        np.fmax.reduce(answers) > np.fmin.reduce(answers)
    )
    for j in np.flatnonzero(usable):
        own, share = answers[seen[:, j], j], shares[seen[:, j], j]
        if item_curves[j].any():
            (answer, slope), mean = item_curves[j], share @ own
            slopes[j], means[j] = np.interp(mean, answer, slope), np.interp(mean, answer, _SHIFTS)
        elif table.types[features[j]] == "count" and table.rows.columns is not None:
            counts = table.rows.columns.take([features[j]]).to_units(own[:, None])[:, 0].round()
            # For Poisson counts, this is how the mean of log(1 + count) grows with the log rate.
            each = counts * np.log1p(1 / counts.clip(1))
            slopes[j], means[j] = share @ each, np.log(np.expm1(means[j]).clip(1e-6))
            errors[seen[:, j], j] = each - slopes[j]
    units = slopes.clip(_LEAST_SLOPE)
    sample = Sample.of(x / units, weights, design.blocks(size)[members])
    usable &= (slopes >= _LEAST_SLOPE) & (sample.covariance.diagonal() > 1e-12)
    return replace(
        sample, means=means, unit_errors=errors / units if errors.any() else None
    ), usable


def _answers(table: WorkingTable, features: IntArray) -> FloatArray:
    """The values as the model takes them, with NaN in the gaps."""
    return np.where(np.isnan(table.x[:, features]), np.nan, table.rows.flat()[:, features])


def _item_curve(answers: FloatArray) -> FloatArray:
    values, counts = np.unique(answers.astype(float), return_counts=True)
    above = _SHIFTS[:, None] - special.ndtri(counts.cumsum()[:-1] / len(answers))
    density = np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi)
    return np.array([values[0] + special.ndtr(above) @ np.diff(values), density @ np.diff(values)])
