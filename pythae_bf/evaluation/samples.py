"""The rows of a table as samples whose covariances can be compared between groups.

A run stores its own sample in `views.npz`, for a second one to be compared with. The keys are the
fields of `Baseline`, each after `baseline_`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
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

    @classmethod
    def of(cls, table: WorkingTable, loadings: FloatArray) -> Self:
        """`loadings` are (factors, features)."""
        features = table.features
        if len(features) > _MOST_FEATURES:
            places = np.argsort(np.argsort(-np.abs(loadings[:, features]), axis=1), axis=1)
            chosen = np.argsort(places.min(axis=0), kind="stable")[:_MOST_FEATURES]
            features = features[np.sort(chosen)]
        curves, answers = np.zeros((len(features), 2, len(_SHIFTS))), _answers(table, features)
        for j in np.flatnonzero(table.items[features]):
            curves[j] = _item_curve(answers[~np.isnan(answers[:, j]), j])
        sample, usable = sample_of(table, features, curves, np.ones(len(table.x), bool))
        return cls(features, curves, sample.covariance, sample.size, usable)

    @classmethod
    def stored_in(cls, views: Mapping[str, Any]) -> Self | None:
        if "baseline_size" not in views:
            return None
        return cls(*(views[f"baseline_{field.name}"][()] for field in fields(cls)))

    def views(self) -> dict[str, Any]:
        return {f"baseline_{name}": np.asarray(value) for name, value in vars(self).items()}

    @property
    def sample(self) -> Sample:
        return Sample(self.covariance, int(self.size))

    @property
    def units(self) -> FloatArray:
        """Each feature's standard deviation. An item has that of its underlying variable."""
        spread = np.sqrt(self.covariance.diagonal())
        return np.where(self.item_curves.any(axis=(1, 2)), 1, spread)


def working_table(rows: Rows) -> WorkingTable:
    """Not winsorised, since that would clip a group with a high mean more than the others."""
    return WorkingTable.of(rows, limit=np.inf)


def sample_of(
    table: WorkingTable, features: IntArray, item_curves: FloatArray, members: BoolArray
) -> tuple[Sample, BoolArray]:
    """The sample of some of the table's rows, and which of the `features` can be used in it.

    Answers near the end of a scale, and small counts, follow a factor less steeply. So each is
    divided by its slope in these rows, or a difference in means would pass for one in loadings.
    """
    answers, slopes = _answers(table, features)[members], np.ones(len(features))
    seen = ~np.isnan(answers)
    usable = (seen.mean(axis=0) >= _LEAST_SEEN) & (
        np.fmax.reduce(answers) > np.fmin.reduce(answers)
    )
    for j in np.flatnonzero(usable):
        own = answers[seen[:, j], j]
        if item_curves[j].any():
            slopes[j] = np.interp(own.mean(), *item_curves[j])
        elif table.types[features[j]] == "count" and table.rows.columns is not None:
            counts = table.rows.columns.take([features[j]]).to_units(own[:, None]).round()
            # For Poisson counts, this is how the mean of log(1 + count) grows with the log rate.
            slopes[j] = np.mean(counts * np.log1p(1 / counts.clip(1)))
    x = table.x[np.ix_(members, features)] * table.scale[features] / slopes.clip(_LEAST_SLOPE)
    design, size = table.rows.design, len(table.x)
    sample = Sample.of(x, design.row_weights(size)[members], design.blocks(size)[members])
    return sample, usable & (slopes >= _LEAST_SLOPE) & (sample.covariance.diagonal() > 1e-12)


def _answers(table: WorkingTable, features: IntArray) -> FloatArray:
    """The values as the model takes them, with NaN in the gaps."""
    return np.where(np.isnan(table.x[:, features]), np.nan, table.rows.flat()[:, features])


def _item_curve(answers: FloatArray) -> FloatArray:
    values, counts = np.unique(answers.astype(float), return_counts=True)
    above = _SHIFTS[:, None] - special.ndtri(counts.cumsum()[:-1] / len(answers))
    density = np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi)
    return np.array([values[0] + special.ndtr(above) @ np.diff(values), density @ np.diff(values)])
