"""Scores that ask how well latents predict the true factors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from pythae_bf.api import Evaluation, Evaluator, FloatArray, Seed, Skipped, row_correlations
from pythae_bf_plugins.metrics.truth import GroundTruth, top_two_gap
from pythae_bf_plugins.tables import latent_table


@dataclass(frozen=True)
class _Task:
    """Predicting one factor `y` from `codes`. The first `n_train` rows fit, and the rest test."""

    codes: FloatArray
    y: FloatArray
    discrete: bool
    n_train: int

    @property
    def learnable(self) -> bool:
        return bool(np.ptp(self.y[: self.n_train]) > 0)

    def fit_and_test(self, predictor: Any, latents: slice = slice(None)) -> float:
        """Accuracy for a discrete factor; R², at least 0, for a continuous one."""
        x, n = self.codes[:, latents], self.n_train
        y = np.unique(self.y, return_inverse=True)[1] if self.discrete else self.y
        return max(0.0, float(predictor.fit(x[:n], y[:n]).score(x[n:], y[n:])))


class _Predictive(Evaluator):
    needs = ("factors",)
    signed_tables = ()

    max_rows: int = Field(2000, ge=8)
    """How many rows to use at most. Three quarters of them fit, and the rest test."""

    def _tasks(self, truth: GroundTruth, seed: Seed) -> list[_Task]:
        codes = truth.means(seed.codes)
        return [
            _Task(codes, y, discrete, len(y) * 3 // 4)
            for y, discrete in zip(truth.values.T, truth.discrete, strict=True)
        ]


class Sap(_Predictive):
    """How much better the best latent predicts each true factor than the next best, from 0 to 1.

    A continuous factor is scored by squared correlation, and a discrete one by the test accuracy
    of a linear classifier. `sap_continuous` scores every factor by squared correlation.

    From Kumar, Sattigeri and Balakrishnan (2017).
    """

    name = "sap"
    title = "Separated attribute predictability (SAP)"

    def evaluate(self, seed: Seed) -> Evaluation:
        truth = GroundTruth.of(seed.rows, max_rows=self.max_rows)
        tasks = self._tasks(truth, seed)
        own = [_accuracies(task) if task.discrete else _r_squared(task) for task in tasks]
        scores = {self.name: own, "sap_continuous": [_r_squared(task) for task in tasks]}
        return Evaluation(
            scores={key: float(top_two_gap(np.array(s).T).mean()) for key, s in scores.items()},
            details=truth.details(),
        )


def _r_squared(task: _Task) -> FloatArray:
    n = task.n_train
    return np.nan_to_num(row_correlations(task.codes[:n].T, task.y[None, :n])[:, 0]) ** 2


def _accuracies(task: _Task) -> FloatArray:
    from sklearn.svm import LinearSVC

    n_latents = task.codes.shape[1]
    if not task.learnable:
        return np.zeros(n_latents)
    # Without a seed of its own, scikit-learn would draw from numpy's global generator.
    svm = LinearSVC(C=0.01, class_weight="balanced", dual=False, random_state=0)
    return np.array([task.fit_and_test(svm, slice(k, k + 1)) for k in range(n_latents)])


class Dci(_Predictive):
    """Whether each latent matters for one true factor only, from 0 to 1, by gradient boosting.

    `dci_completeness` is whether each factor rests on one latent only, and `dci_informativeness`
    is how well all latents together predict the factors.

    The first two are 1 minus the entropy of a row, or a column, of the table `importance`, which is
    (latents, factors). From Eastwood and Williams (2018).
    """

    name = "dci"
    title = "Disentanglement, completeness, informativeness (DCI)"

    def evaluate(self, seed: Seed) -> Evaluation:
        from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

        truth = GroundTruth.of(seed.rows, fewest=2, max_rows=self.max_rows)
        importance = np.zeros((seed.codes.mean.shape[1], len(truth.names)))
        if len(importance) < 2:
            raise Skipped("it needs 2 or more latents.")
        predictability = np.zeros(len(truth.names))
        for j, task in enumerate(self._tasks(truth, seed)):
            if task.learnable:
                kind = GradientBoostingClassifier if task.discrete else GradientBoostingRegressor
                trees = kind(random_state=int(seed.rng.integers(2**31)))
                predictability[j] = task.fit_and_test(trees)
                importance[:, j] = np.abs(trees.feature_importances_)
        return Evaluation(
            scores={
                self.name: _concentration(importance),
                "dci_completeness": _concentration(importance.T),
                "dci_informativeness": float(predictability.mean()),
            },
            tables={"importance": latent_table(importance, truth.names)},
            details=truth.details(),
        )


def _concentration(importance: FloatArray) -> float:
    """1 minus each row's entropy over its largest possible, weighted by the row's sum."""
    from scipy.stats import entropy

    used = importance[importance.any(axis=1)]
    if not len(used):
        return 0.0
    spread = entropy(used, base=used.shape[1], axis=1)
    return float(1 - np.average(spread, weights=used.sum(axis=1)))
