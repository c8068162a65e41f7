"""Which latents track columns that the model never saw."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from pythae_bf import stats
from pythae_bf.api import FloatArray, IntArray, row_correlations
from pythae_bf.data.columns.types import names_individuals
from pythae_bf.results.format import AnnotationEffect, GroupScores

_FEWEST_ROWS = 4
# Whole numbers with this few values may be class codes, whose order means nothing.
_MOST_CODES = 12
# Such a column is reported as a trend if a trend accounts for this much of what its classes do.
_TREND_SUFFICES = 0.75
# The mean of a smaller group would say too much about single rows.
_SMALLEST_GROUP, _MOST_GROUPS = 5, 200
# A group is at an end if it is this far out, relative to the farthest there, and at either end.
_OF_ITS_END, _OF_EITHER_END = 1 / 2, 1 / 4


@dataclass(frozen=True)
class _Test:
    """One annotation against every latent. The arrays are (latents,)."""

    annotation: str
    n: int
    measure: Literal["spearman", "epsilon_squared"]
    effect: FloatArray
    share: FloatArray
    p: FloatArray


def annotation_effects(
    scores: pd.DataFrame, annotations: pd.DataFrame, groups: IntArray | None = None
) -> list[AnnotationEffect]:
    """The effect of each annotation on each latent, largest first. Rows match by position.

    Numbers and dates get Spearman's correlation. Categories get the Kruskal-Wallis test, with
    epsilon squared = (H - groups + 1) / (rows - groups), which is near 0 by chance however many
    groups there are. A few whole numbers may be either, so they get both tests, and the one that
    describes them better is kept. Holm's correction counts every test that was run.

    Rows in one of `groups` are not independent, so the p-values then count each group as a single
    observation. That errs towards caution for an annotation that varies within groups.
    """
    scores = scores.loc[:, (scores.max() > scores.min()).to_numpy()]
    if scores.empty:
        return []
    ranks = stats.ranks(scores.to_numpy())
    by_column = [_tests(str(name), column, ranks, groups) for name, column in annotations.items()]
    by_column = [tests for tests in by_column if tests]
    if not by_column:
        return []
    raw = np.array([test.p for tests in by_column for test in tests])
    adjusted = iter(_holm(raw.ravel()).reshape(raw.shape))

    effects = []
    for tests in by_column:
        corrected = [next(adjusted) for _ in tests]
        for k, latent in enumerate(scores.columns):
            chosen = 0 if tests[0].share[k] >= _TREND_SUFFICES * tests[-1].share[k] else -1
            test = tests[chosen]
            effects.append(
                AnnotationEffect(
                    annotation=test.annotation,
                    latent=str(latent),
                    measure=test.measure,
                    effect=test.effect[k],
                    share=test.share[k],
                    p_adjusted=corrected[chosen][k],
                    n=test.n,
                )
            )
    return sorted(effects, key=lambda effect: -effect.share)


def as_groups(name: str, column: pd.Series) -> pd.Categorical | None:
    """Labels, or a few whole numbers, as groups. None for other columns, and for people."""
    if column.dtype.kind in "iuf":
        values = column.dropna().unique()
        if len(values) > _MOST_CODES or not all(float(v).is_integer() for v in values):
            return None
        column = column.astype("Int64")
    if column.dtype.kind in "mM" or names_individuals(name, column):
        return None
    return pd.Categorical(column).remove_unused_categories()


def group_scores(scores: pd.DataFrame, annotations: pd.DataFrame) -> list[GroupScores]:
    """The mean score in each group of each annotation that has groups. Rows match by position."""
    found = []
    z = pd.DataFrame(stats.standardised(scores.to_numpy(float)))
    for name, column in annotations.items() if scores.shape[1] else ():
        if (labels := as_groups(str(name), column)) is None:
            continue
        grouped = z.groupby(labels, observed=True)
        sizes = grouped.size()
        sizes = sizes[
            sizes.index.isin(sizes[sizes >= _SMALLEST_GROUP].nlargest(_MOST_GROUPS).index)
        ]
        if len(sizes) < 2:
            continue
        means, sds = (one.loc[sizes.index].to_numpy().T for one in (grouped.mean(), grouped.std()))
        found.append(
            GroupScores(
                annotation=str(name),
                groups=[*map(str, sizes.index)],
                rows=sizes.tolist(),
                means=means,
                sds=sds,
                ends=_ends(means, sizes.to_numpy()),
            )
        )
    return found


def _ends(means: FloatArray, sizes: IntArray) -> FloatArray:
    """1 for the groups at a factor's high end, -1 for those at its low end, and otherwise 0.

    A factor that marks one kind of cell leaves all others a little below the mean, and they are
    no end of it. Nor is a group whose mean could be that of so many rows drawn at random.
    """
    apart = means - (means @ sizes / sizes.sum())[:, None]
    chance = -special.ndtri(0.025 / len(sizes)) * np.sqrt(1 / sizes - 1 / sizes.sum())
    apart = np.where(np.abs(apart) > chance, apart, 0)
    farthest = np.where(apart > 0, apart.max(axis=1)[:, None], -apart.min(axis=1)[:, None])
    least = np.maximum(_OF_ITS_END * farthest, _OF_EITHER_END * np.abs(apart).max(axis=1)[:, None])
    return np.sign(apart) * ((np.abs(apart) >= least) | (len(sizes) == 2)) + 0.0


def _tests(
    name: str, column: pd.Series, ranks: FloatArray, clusters: IntArray | None
) -> list[_Test]:
    """The tests that suit a column: a trend, a difference between groups, both or neither."""
    known = column.notna().to_numpy()
    column = column[known]
    numeric = column.dtype.kind in "biuf"
    ordered = numeric or column.dtype.kind in "mM" or getattr(column.dtype, "ordered", False)
    groups, levels = pd.factorize(column, sort=ordered)
    units = len(column) if clusters is None else len(np.unique(clusters[known]))
    if units < _FEWEST_ROWS or len(levels) < 2:
        return []
    if not known.all():
        ranks = stats.ranks(ranks[known])
    centred = ranks - ranks.mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    unit_ranks = centred / np.where(length > 0, length, 1)

    codes = (
        numeric and 2 < len(levels) <= _MOST_CODES and all(float(v).is_integer() for v in levels)
    )
    tests = [_spearman(name, groups, unit_ranks, units)] if ordered else []
    # With fewer than two rows a group, the column is an identifier and not a grouping.
    if (codes or not ordered) and 2 * len(levels) <= len(column):
        tests.append(_kruskal_wallis(name, groups, unit_ranks, units))
    return tests


def _spearman(name: str, groups: IntArray, unit_ranks: FloatArray, units: int) -> _Test:
    n = len(groups)
    rho = np.nan_to_num(row_correlations(stats.ranks(groups)[None], unit_ranks.T)[0])
    # The two-sided t test, in a form that stays finite at |rho| = 1.
    p = special.betainc((units - 2) / 2, 0.5, 1 - rho**2)
    return _Test(name, n, "spearman", rho, rho**2, p)


def _kruskal_wallis(name: str, groups: IntArray, unit_ranks: FloatArray, units: int) -> _Test:
    n, sizes = len(groups), np.bincount(groups)
    sums = np.array([np.bincount(groups, weights=latent) for latent in unit_ranks.T])
    h = (n - 1) * (sums**2 / sizes).sum(axis=1)
    epsilon = np.clip((h - len(sizes) + 1) / (n - len(sizes)), 0, 1)
    p = special.chdtrc(len(sizes) - 1, h * ((units - 1) / (n - 1)))
    return _Test(name, n, "epsilon_squared", epsilon, epsilon, p)


def _holm(p: FloatArray) -> FloatArray:
    """The step-down correction of Holm (1979), which holds for dependent tests too."""
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
