"""Whether each factor has the same loadings in several groups, or in a second sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pythae_bf.api import BoolArray, FloatArray, IntArray, Rows, Skipped
from pythae_bf.evaluation.cells import TOO_UNLIKE, cell_groups
from pythae_bf.evaluation.loading_search import FEWEST_FEATURES, judge_factors
from pythae_bf.evaluation.multigroup import GroupModel, Sample
from pythae_bf.evaluation.samples import Baseline, Group, sample_of
from pythae_bf.results.format import FactorInvariance, Invariance, Results
from pythae_bf.stats import WorkingTable

_FEWEST_ROWS, _FEWEST_CLUSTERS, _MOST_GROUPS = 30, 8, 12
_CONGRUENT = 0.85
"""Tucker's congruence from which a factor of the linear model is the one that was reported."""


def between_groups(
    results: Results, table: WorkingTable, baseline: Baseline, name: str, labels: pd.Categorical
) -> Invariance:
    """Compare the groups of the annotation `name`."""
    codes = labels.codes[table.positions]
    found, chosen = _large_groups(name, labels[table.positions], table.rows)
    if found.skipped:
        return found
    groups = [_group(table, baseline, codes == g) for g in chosen]
    return _compared(found, results, results.informative, table.rows, baseline, groups)


def between_cells(results: Results, rows: Rows, name: str, labels: pd.Categorical) -> Invariance:
    """The same for a matrix of counts. Each group's size is what its weighted cells are worth."""
    found, chosen = _large_groups(name, labels, rows)
    if found.skipped:
        return found
    try:
        loadings = results.loadings[results.informative]
        baseline, groups = cell_groups(rows, loadings, labels.codes, chosen)
        sizes = [round(group(None)[0].size) for group in groups]
        if min(sizes) < _FEWEST_ROWS:
            raise Skipped(TOO_UNLIKE)
    except Skipped as reason:
        return found.model_copy(update={"skipped": str(reason)})
    found = found.model_copy(update={"rows": sizes, "matched": True})
    return _compared(found, results, results.informative, rows, baseline, groups)


def _large_groups(name: str, labels: pd.Categorical, rows: Rows) -> tuple[Invariance, list[int]]:
    codes, blocks = labels.codes, rows.design.blocks(len(rows))
    sizes = np.bincount(codes[codes >= 0], minlength=len(labels.categories))
    large = [
        g
        for g in np.argsort(-sizes, kind="stable")
        if sizes[g] >= _FEWEST_ROWS and len(np.unique(blocks[codes == g])) >= _FEWEST_CLUSTERS
    ]
    chosen = sorted(large[:_MOST_GROUPS])
    too_few = f"fewer than two groups have {_FEWEST_ROWS} independent rows"
    found = Invariance(
        annotation=name,
        groups=[str(labels.categories[g]) for g in chosen],
        rows=sizes[chosen].tolist(),
        groups_left_out=int((sizes > 0).sum()) - len(chosen),
        skipped=too_few if len(chosen) < 2 else None,
    )
    return found, chosen


def with_first_sample(results: Results, table: WorkingTable, baseline: Baseline) -> Invariance:
    """Compare these rows with those that the model was fitted to, which `baseline` sums up."""
    size, names = len(table.x), ["the first sample", "this sample"]
    found = Invariance(annotation=None, groups=names, rows=[int(baseline.size), size])
    clusters = len(np.unique(table.rows.design.blocks(size)))
    if size < _FEWEST_ROWS or clusters < _FEWEST_CLUSTERS:
        reason = f"this sample does not have {_FEWEST_ROWS} independent rows"
        return found.model_copy(update={"skipped": reason})
    # A factor that is missing from this sample has the verdict `noise` here, and must be named.
    latents = [k for k, latent in enumerate(results.latents) if latent.verdict != "inactive"]
    second = _group(table, baseline, np.ones(size, bool))
    groups: list[Group] = [lambda _: (baseline.sample, baseline.usable), second]
    found = _compared(found, results, latents, table.rows, baseline, groups)
    factors = [one for one in found.factors if one.loadings or one.latent in results.informative]
    return found.model_copy(update={"factors": factors})


def _group(table: WorkingTable, baseline: Baseline, members: BoolArray) -> Group:
    return partial(sample_of, table, baseline.features, baseline.item_curves, members)


def _compared(
    found: Invariance,
    results: Results,
    latents: Sequence[int],
    rows: Rows,
    baseline: Baseline,
    groups: Sequence[Group],
) -> Invariance:
    usable = np.flatnonzero(np.all([baseline.usable, *(one(None)[1] for one in groups)], axis=0))
    features, units = baseline.features[usable], baseline.units[usable]

    def samples(weights: Mapping[int, FloatArray]) -> list[Sample]:
        return [one(weights.get(g))[0].take(usable, units) for g, one in enumerate(groups)]

    target = results.loadings[np.ix_(np.array(latents, int), features)].T
    if results.loadings_per == "scores":
        target = target / np.sqrt(baseline.covariance.diagonal()[usable])[:, None]
    try:
        kept, start = _linear_model(baseline.sample.take(usable, units), np.nan_to_num(target))
        judged = judge_factors(start, samples, [rows.features[j] for j in features])
    except Skipped as reason:
        return found.model_copy(update={"skipped": str(reason)})
    tested = {latents[kept[k]]: one for k, one in judged.items()}
    untested = FactorInvariance(latent=0, verdict="not tested")
    factors = [tested.get(k, untested).model_copy(update={"latent": k}) for k in latents]
    left_out = [rows.features[j] for j in np.setdiff1d(baseline.features, features)]
    return found.model_copy(update={"factors": factors, "features_left_out": left_out})


def _linear_model(whole: Sample, target: FloatArray) -> tuple[IntArray, GroupModel]:
    """The factor analysis of all rows, turned to the reported loadings, and which those are.

    So the comparison is the same for every model. A factor that it does not find is left out.
    """
    kept = np.arange(target.shape[1])
    while len(kept) and len(target) >= FEWEST_FEATURES:
        wanted, variances = target[:, kept], whole.covariance.diagonal()
        start = wanted * 0.7 / np.abs(wanted).max(axis=0).clip(1e-12)
        slots, unit = np.arange(start.size).reshape(start.shape), np.eye(len(kept))
        fit = GroupModel(start[None], slots[None], unit[None], variances[None] / 2).fitted([whole])
        common = fit.loadings[0] @ fit.roots[0]
        turn = np.linalg.lstsq(common, wanted, rcond=None)[0]
        lengths = np.linalg.norm(wanted, axis=0).clip(1e-12)
        congruence = np.linalg.norm(common @ turn, axis=0) / lengths
        if congruence.min() >= _CONGRUENT:
            root = np.linalg.pinv(turn)
            spread = np.linalg.norm(root, axis=1).clip(1e-12)
            pattern, root = common @ turn * spread, root / spread[:, None]
            return kept, replace(fit, loadings=pattern[None], roots=root[None])
        kept = np.delete(kept, congruence.argmin())
    raise Skipped("no factor acts linearly on the features that every group has")
