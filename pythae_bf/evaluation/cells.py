"""Groups of cells in a matrix of counts, made alike in all but their loadings.

Small counts follow a program less steeply than large ones, and no program is quite straight. So a
difference in depth, in the mix of cell types or in a gene's level would pass for one in loadings.
Weights remove the first two, and binomial thinning removes the third.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from pythae_bf.api import BoolArray, FloatArray, IntArray, Rows, Skipped
from pythae_bf.evaluation.multigroup import Sample
from pythae_bf.evaluation.samples import Baseline, Group, emphasised, leading_features

TOO_UNLIKE = "the groups have too few cells that are alike in their programs and their depth"
_MOST_CELLS, _AT_ONCE = 20_000, 1000
_FEWEST_EXPRESSING = 5
"""A gene is compared only if so many cells of each group have it."""
_MOST_IMBALANCE = 0.25
"""The standard deviations by which a weighted group's mean may lie from that of the others."""


def cell_groups(
    rows: Rows, loadings: FloatArray, codes: IntArray, chosen: Sequence[int]
) -> tuple[Baseline, list[Group]]:
    """All cells of the `chosen` groups, and each group. `loadings` are (programs, genes)."""
    assert rows.columns is not None
    rng, columns = np.random.default_rng(0), rows.columns
    cells = rng.permutation(np.flatnonzero(np.isin(codes, chosen)))[:_MOST_CELLS]
    complete = True if rows.observed is None else rows.observed.all(axis=0)
    genes = np.flatnonzero((np.array(columns.modelled) == "count") & complete)
    features = leading_features(genes, loadings)
    parts, totals = [], []
    for start in range(0, len(cells), _AT_ONCE):
        own = columns.to_units(rows.flat()[cells[start : start + _AT_ONCE]]).clip(0)
        parts.append(own[:, features].round().astype(int))
        totals.append(own[:, genes].sum(axis=1).clip(1))
    counts, depth, group = (
        np.vstack(parts),
        np.hstack(totals),
        np.searchsorted(chosen, codes[cells]),
    )
    depth, members = depth / depth.mean(), group == np.arange(len(chosen))[:, None]

    scores = _standardised(_logarithms(counts, depth)) @ np.linalg.pinv(loadings[:, features])
    weights = rows.design.row_weights(len(rows))[cells]
    overlap = _overlap_weights(np.column_stack([scores, np.log(depth)]), group, weights)
    shares = members * weights * overlap
    levels = (shares @ (counts / depth[:, None]) / shares.sum(axis=1)[:, None]).clip(1e-12)
    counts = rng.binomial(counts, (levels.min(axis=0) / levels)[group])
    x, blocks = _logarithms(counts, depth), rows.design.blocks(len(rows))[cells]

    def sample(own: BoolArray, emphasis: FloatArray | None) -> tuple[Sample, BoolArray]:
        emphasis = overlap[own] * (1 if emphasis is None else emphasis)
        found = Sample.of(x[own], emphasised(weights[own], emphasis), blocks[own])
        return found, np.count_nonzero(counts[own], axis=0) >= _FEWEST_EXPRESSING

    whole, no_items = Sample.of(x, weights, blocks), np.zeros((len(features), 2, 0))
    baseline = Baseline(features, no_items, whole.covariance, len(x), counts.sum(axis=0) > 0)
    return baseline, [partial(sample, own) for own in members]


def _logarithms(counts: IntArray, depth: FloatArray) -> FloatArray:
    """log(1 + count / depth), less what the depth predicts of it: zeros stay zeros at any depth."""
    logs, powers = np.log1p(counts / depth[:, None]), np.vander(np.log(depth), 4)
    return logs - powers @ np.linalg.lstsq(powers, logs, rcond=None)[0]


def _standardised(values: FloatArray) -> FloatArray:
    return (values - values.mean(axis=0)) / values.std(axis=0).clip(1e-9)


def _overlap_weights(known: FloatArray, group: IntArray, weights: FloatArray) -> FloatArray:
    """The weights of Li and Li (2019), which favour cells that could be from any group."""
    known = _standardised(known)
    terms = np.hstack([known, np.tanh(known), np.abs(known)])
    fit = LogisticRegression(max_iter=2000).fit(terms, group, weights / weights.mean())
    inverse = 1 / fit.predict_proba(terms).clip(1e-30)
    overlap = inverse[np.arange(len(group)), group] / inverse.sum(axis=1)
    shares = (group == np.unique(group)[:, None]) * weights * overlap
    means = shares @ known / shares.sum(axis=1)[:, None]
    if np.abs(means - means.mean(axis=0)).max() > _MOST_IMBALANCE:
        raise Skipped(TOO_UNLIKE)
    return overlap
