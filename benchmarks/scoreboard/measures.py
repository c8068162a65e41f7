"""How good a set of factors is. Each measure takes a `Fit`, and higher is better."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score, average_precision_score, r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

FOLDS = KFold(10, shuffle=True, random_state=0)


@dataclass(frozen=True)
class Fit:
    scores: np.ndarray
    """(rows, factors)."""
    loadings: pd.DataFrame
    """(features, factors)."""
    solid: int | None = None


@dataclass(frozen=True)
class Measure:
    name: str
    of: Callable[[Fit], float]


def keyed(key: pd.Series) -> Measure:
    """The adjusted Rand index of each item's scale and the factor of its largest loading."""

    def rand(fit: Fit) -> float:
        strengths = fit.loadings.abs().reindex(key.index).fillna(0)
        leading = np.column_stack([np.zeros(len(key)), strengths]).argmax(axis=1)
        return adjusted_rand_score(key, leading)

    return Measure("Rand index", rand)


def predicts(outcome: pd.Series) -> Measure:
    """Cross-validated R² of a linear regression on the scores, where the outcome is known."""
    known = outcome.notna().to_numpy()

    def r2(fit: Fit) -> float:
        guess = cross_val_predict(LinearRegression(), fit.scores[known], outcome[known], cv=FOLDS)
        return r2_score(outcome[known], guess)

    return Measure(f"R² of {outcome.name}", r2)


def classifies(labels: pd.Series) -> Measure:
    """Cross-validated accuracy of a linear discriminant on the scores."""
    codes = pd.factorize(labels)[0]

    def accuracy(fit: Fit) -> float:
        guess = cross_val_predict(LinearDiscriminantAnalysis(), fit.scores, codes, cv=FOLDS)
        return float((guess == codes).mean())

    return Measure(f"accuracy on {labels.name}", accuracy)


def marks(labels: pd.Series) -> Measure:
    """Mean average precision, with each label matched to one end of one factor."""

    def precision(fit: Fit) -> float:
        ends = np.hstack([fit.scores, -fit.scores]).T
        kinds = labels.dropna().unique()
        return _matched([[average_precision_score(labels == k, e) for e in ends] for k in kinds])

    return Measure("average precision", precision)


def recovers(factors: pd.DataFrame, angles: Sequence[str] = ()) -> Measure:
    """Each true factor is matched to one score.

    A number counts by Spearman's correlation, and a category by the accuracy of a tree on that
    score, scaled so that chance is 0. One of the `angles`, in degrees, counts as a number whose
    circle is cut wherever suits the score best, in steps of 15 degrees.
    """

    def strength(truth: pd.Series, score: np.ndarray) -> float:
        if truth.name in angles:
            cuts = range(0, 360, 15)
            return max(strength(((truth + cut) % 360).rename(None), score) for cut in cuts)
        if not isinstance(truth.dtype, pd.CategoricalDtype):
            return float(np.nan_to_num(abs(spearmanr(truth, score).statistic)))
        codes, chance = truth.cat.codes, truth.value_counts(normalize=True).max()
        tree = DecisionTreeClassifier(max_leaf_nodes=2 * truth.nunique(), random_state=0)
        right = (cross_val_predict(tree, score[:, None], codes, cv=FOLDS) == codes).mean()
        return max(0.0, (right - chance) / (1 - chance))

    return Measure(
        "matched factors",
        lambda fit: _matched([[strength(factors[n], z) for z in fit.scores.T] for n in factors]),
    )


def _matched(strengths: list[list[float]]) -> float:
    table = np.array(strengths)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(table))
