"""The rotation towards what the user knows."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator
from scipy import linalg

from pythae_bf.api import (
    Axes,
    ConfigError,
    FloatArray,
    LatentSpace,
    Rotation,
    Rows,
    counted,
    listed,
)
from pythae_bf.io import read_factor_loadings, read_feature_sets
from pythae_bf.stats import geomin_axes, standardised
from pythae_bf_plugins.rotations.criteria import Geomin

_PENALTIES = np.logspace(-3, 3, 13)
_FEWEST_LABELLED = 5

_Target = tuple[str, FloatArray]
"""A name, and a value for each row, which is NaN where it is not known."""


class Target(Rotation):
    """Rotates one latent towards each target: a questionnaire scale, a label or a run's factor.

    Each such latent becomes the best linear predictor of its target. The other latents are
    uncorrelated with those, and are rotated among themselves by geomin. Without `key` or `run`, the
    targets are the columns of `data.labels`, which only a few rows need to have.
    """

    name = "target"

    key: str | dict[str, list[str]] | None = None
    """The features of each scale: a table of feature and scale, a GMT file, or lists by name."""
    run: str | None = None
    """A run folder on the same features. Its factors are the targets."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.key is not None and self.run is not None:
            raise ValueError("give key or run, and not both")
        return self

    def axes(self, space: LatentSpace) -> Axes:
        targets, count = dict(self._targets(space.rows)), space.scores.shape[1]
        if len(targets) > count:
            raise ConfigError(
                f"there are {len(targets)} targets ({listed(list(targets))}), and the model uses "
                f"only {counted(count, 'latent')}. Name fewer, or train a model that uses more.",
                path="rotation",
            )
        fits = {name: _regression(space.scores, values, name) for name, values in targets.items()}
        aimed = np.column_stack([weights for weights, _ in fits.values()])
        matrix = np.column_stack([aimed, free := linalg.null_space(aimed.T)])
        if free.shape[1] > 1 and len(targets) + free.shape[1] == count:
            matrix[:, len(targets) :] = free @ geomin_axes(space.responses @ free, Geomin().offset)
        return Axes(matrix[:, :count], {name: fit for name, (_, fit) in fits.items()})

    def _targets(self, rows: Rows) -> Iterator[_Target]:
        if self.run is not None:
            return _of_loadings(read_factor_loadings(self.run), rows)
        if self.key is not None:
            return _of_key(
                read_feature_sets(self.key) if isinstance(self.key, str) else self.key, rows
            )
        if rows.labels is None:
            raise ConfigError(
                "the rotation 'target' needs targets. Give a scoring key in rotation.key, another "
                "run's folder in rotation.run, or columns in data.labels.",
                path="rotation",
            )
        return _of_labels(rows)


def _of_key(key: dict[str, list[str]], rows: Rows) -> Iterator[_Target]:
    """Each scale's first principal component, which turns reversed items round by itself."""
    for name, members in key.items():
        x = _columns(rows, members, f"the scale {name!r}").to_numpy()
        weights = np.linalg.svd(x, full_matrices=False)[2][0]
        yield name, x @ (weights if weights.sum() >= 0 else -weights)


def _of_loadings(loadings: pd.DataFrame, rows: Rows) -> Iterator[_Target]:
    """The least-squares scores under those loadings, so that the rows may be other ones."""
    x = _columns(rows, list(loadings.columns), "that run")
    scores = np.linalg.lstsq(loadings[x.columns].to_numpy().T, x.to_numpy().T, rcond=None)[0]
    yield from zip(loadings.index, scores, strict=True)


def _of_labels(rows: Rows) -> Iterator[_Target]:
    """A class with several levels gives a target for each but the first."""
    assert rows.labels is not None
    for label, values in zip(rows.label_layout, rows.labels.T, strict=True):
        if label.levels is None:
            yield label.name, values
        for code, level in [*enumerate(label.levels or ())][1:]:
            yield f"{label.name} = {level}", np.where(np.isnan(values), np.nan, values == code)


def _columns(rows: Rows, names: list[str], owner: str) -> pd.DataFrame:
    """Those of `names` that are features. A table's are standardised."""
    places = pd.Index(rows.features).get_indexer(names)
    if not len(places := places[places >= 0]):
        problem = f"the data has none of the features of {owner}, such as {listed(names, 3)}."
        raise ConfigError(problem, path="rotation")
    x = np.concatenate([chunk.flat()[:, places] for chunk in rows.chunks()]).astype(float)
    x = x - x.mean(axis=0) if rows.is_image else standardised(x)
    return pd.DataFrame(x, columns=[rows.features[j] for j in places])


def _regression(scores: FloatArray, values: FloatArray, name: str) -> tuple[FloatArray, float]:
    """Ridge weights, and the correlation that they reach on rows that were left out in turn."""
    from sklearn.linear_model import RidgeCV

    known = ~np.isnan(values)
    if known.sum() < _FEWEST_LABELLED or np.ptp(values[known]) == 0:
        problem = (
            f"{name} needs a value in {_FEWEST_LABELLED} rows or more, and those values must not "
            "all be equal."
        )
        raise ConfigError(problem, path="rotation")
    y = standardised(values[known, None].astype(float))[:, 0]
    fitted = RidgeCV(_PENALTIES).fit(scores[known], y)
    return fitted.coef_, float(np.sqrt(max(1 + fitted.best_score_, 0)))
