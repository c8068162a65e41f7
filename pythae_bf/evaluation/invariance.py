"""Whether each factor has the same loadings in several groups, or in a second sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pythae_bf.api import BoolArray, FloatArray, IntArray, Rows, Skipped
from pythae_bf.evaluation.multigroup import FIXED, GroupModel, Sample, ScoreTest, ScoreTests
from pythae_bf.evaluation.samples import Baseline, sample_of
from pythae_bf.results.format import (
    LEAST_DIFFERENCE,
    SALIENT,
    FactorInvariance,
    GroupLoadings,
    Invariance,
    Results,
)
from pythae_bf.stats import WorkingTable

_ALPHA = 0.05
"""The chance of a false difference. Half is spent on whole factors, and half on single loadings."""
_FEWEST_ROWS, _FEWEST_CLUSTERS, _MOST_GROUPS = 30, 8, 12
_FEWEST_FEATURES = 3
_CONGRUENT = 0.85
"""Tucker's congruence from which a factor of the linear model is the one that was reported."""
_DETECTED = 2.33
"""A factor is present in a group if its variance there is so many standard errors above 0."""
_MOST_ROUNDS = 5


def between_groups(
    results: Results, table: WorkingTable, baseline: Baseline, name: str, labels: pd.Categorical
) -> Invariance:
    """Compare the groups of the annotation `name`."""
    codes, blocks = labels.codes[table.positions], table.rows.design.blocks(len(table.x))
    sizes = np.bincount(codes[codes >= 0], minlength=len(labels.categories))
    large = [
        g
        for g in np.argsort(-sizes, kind="stable")
        if sizes[g] >= _FEWEST_ROWS and len(np.unique(blocks[codes == g])) >= _FEWEST_CLUSTERS
    ]
    chosen = sorted(large[:_MOST_GROUPS])
    found = Invariance(
        annotation=name,
        groups=[str(labels.categories[g]) for g in chosen],
        rows=sizes[chosen].tolist(),
        groups_left_out=int((sizes > 0).sum()) - len(chosen),
    )
    if len(chosen) < 2:
        reason = f"fewer than two groups have {_FEWEST_ROWS} rows that are independent enough"
        return found.model_copy(update={"skipped": reason})
    samples = [
        sample_of(table, baseline.features, baseline.item_curves, codes == g) for g in chosen
    ]
    return _compared(found, results, results.informative, table.rows, baseline, samples)


def with_first_sample(results: Results, table: WorkingTable, baseline: Baseline) -> Invariance:
    """Compare these rows with those that the model was fitted to, which `baseline` sums up."""
    everyone = np.ones(len(table.x), bool)
    second, usable = sample_of(table, baseline.features, baseline.item_curves, everyone)
    groups, rows = ["the first sample", "this sample"], [int(baseline.size), second.size]
    found = Invariance(annotation=None, groups=groups, rows=rows)
    clusters = len(np.unique(table.rows.design.blocks(second.size)))
    if second.size < _FEWEST_ROWS or clusters < _FEWEST_CLUSTERS:
        reason = f"this sample does not have {_FEWEST_ROWS} rows that are independent enough"
        return found.model_copy(update={"skipped": reason})
    # A factor that is missing from this sample has the verdict `noise` here, and must be named.
    latents = [k for k, latent in enumerate(results.latents) if latent.verdict != "inactive"]
    samples = [(baseline.sample, baseline.usable), (second, usable)]
    found = _compared(found, results, latents, table.rows, baseline, samples)
    factors = [one for one in found.factors if one.loadings or one.latent in results.informative]
    return found.model_copy(update={"factors": factors})


def _compared(
    found: Invariance,
    results: Results,
    latents: Sequence[int],
    rows: Rows,
    baseline: Baseline,
    samples: Sequence[tuple[Sample, BoolArray]],
) -> Invariance:
    usable = np.flatnonzero(np.all([baseline.usable, *(own for _, own in samples)], axis=0))
    features, units = baseline.features[usable], baseline.units[usable]
    target = results.loadings[np.ix_(np.array(latents, int), features)].T
    if results.loadings_per == "scores":
        target = target / np.sqrt(baseline.covariance.diagonal()[usable])[:, None]
    try:
        kept, start = _linear_model(baseline.sample.take(usable, units), np.nan_to_num(target))
        search = _Search.of(start, [sample.take(usable, units) for sample, _ in samples])
    except Skipped as reason:
        return found.model_copy(update={"skipped": str(reason)})
    names = [rows.features[j] for j in features]
    tested = {latents[k]: one for k, one in zip(kept, search.factors(names), strict=True)}
    untested = FactorInvariance(latent=0, verdict="not tested")
    factors = [tested.get(k, untested).model_copy(update={"latent": k}) for k in latents]
    left_out = [rows.features[j] for j in np.setdiff1d(baseline.features, features)]
    return found.model_copy(update={"factors": factors, "features_left_out": left_out})


def _linear_model(whole: Sample, target: FloatArray) -> tuple[IntArray, GroupModel]:
    """The factor analysis of all rows, turned to the reported loadings, and which those are.

    So the comparison is the same for every model. A factor that it does not find is left out.
    """
    kept = np.arange(target.shape[1])
    while len(kept) and len(target) >= _FEWEST_FEATURES:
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
    raise Skipped("no factor is a straight-line factor of the features that every group has")


@dataclass
class _Search:
    """Frees the loadings that differ, the clearest of each factor first, as Byrne et al. (1989) do.

    A loading that differs and is held equal would make the others of its factor seem to differ.
    """

    model: GroupModel
    samples: Sequence[Sample]
    feature: IntArray
    factor: IntArray
    """These two give the loadings that are compared, each factor's largest first."""

    @classmethod
    def of(cls, whole: GroupModel, samples: Sequence[Sample]) -> "_Search":
        sizes = np.abs(whole.loadings[0])
        salient = sizes >= SALIENT
        feature, factor = np.nonzero(salient & (salient.sum(axis=0) >= _FEWEST_FEATURES))
        if not len(feature):
            raise Skipped(f"no factor has {_FEWEST_FEATURES} loadings of {SALIENT} or more")
        order = np.lexsort((-sizes[feature, factor], factor))
        feature, factor = feature[order], factor[order]
        slots = np.full(sizes.shape, FIXED)
        # The largest loading of each factor is fixed, to give the factor its scale.
        slots[feature, factor] = np.where(np.diff(factor, prepend=-1), FIXED, range(len(factor)))
        each = np.zeros(len(samples), int)
        model = GroupModel(
            whole.loadings[each], slots[None][each], whole.roots[each], whole.noise[each]
        )
        return cls(model.fitted(samples), samples, feature, factor)

    def factors(self, names: Sequence[str]) -> list[FactorInvariance]:
        """One for each factor of the model. They have yet to be given their `latent`."""
        tests = ScoreTests(self.model, self.samples, self.feature, self.factor)
        present = [np.flatnonzero(z >= _DETECTED) for z in tests.variance_z.T]
        members = [np.flatnonzero(self.factor == k) for k in range(len(present))]
        whole = {
            k: tests.test(own[1:], present[k])
            for k, own in enumerate(members)
            if len(own) and len(present[k]) > 1
        }
        single, freed = self._freed(tests, {k: members[k] for k in whole}, present)
        found = []
        for k, own in enumerate(members):
            absent = np.setdiff1d(range(len(self.samples)), present[k]).tolist()
            loadings = [
                GroupLoadings(
                    feature=names[self.feature[i]],
                    values=self._standardised(single[i] if k in whole else None, k, present[k]),
                    p_value=single[i].p_value if k in whole else None,
                    differs=i in freed,
                )
                for i in own.tolist()
            ]
            one = FactorInvariance(latent=0, verdict="absent", absent_in=absent, loadings=loadings)
            if k in whole:
                error = np.median([single[i].standard_error for i in own.tolist()]) * self._spread(
                    k
                )
                one = _judged(one, whole[k], _ALPHA / 2 / len(whole), 1.96 * error)
            found.append(one if len(own) else FactorInvariance(latent=0, verdict="not tested"))
        return found

    def _freed(
        self, tests: ScoreTests, members: dict[int, IntArray], present: Sequence[IntArray]
    ) -> tuple[dict[int, ScoreTest], list[int]]:
        """Each loading's test, once those that differ are free, and which those are."""
        level = _ALPHA / 2 / max(sum(map(len, members.values())), 1)
        single: dict[int, ScoreTest] = {}
        freed: list[int] = []
        for rounds_left in range(_MOST_ROUNDS, -1, -1):
            clearest = []
            for k, own in members.items():
                equal = [i for i in own if i not in freed]
                single |= {i: tests.test(np.array([i]), present[k]) for i in equal}
                differing = [
                    i
                    for i in equal
                    if single[i].p_value < level
                    and _range(self._standardised(single[i], k, present[k])) >= LEAST_DIFFERENCE
                ]
                # Of two loadings that are left, nothing says which is the one that differs.
                if differing and len(equal) > 2:
                    differing.sort(key=lambda i: -single[i].chi_squared)
                    clearest += differing[:1] if rounds_left > 1 else differing[: len(equal) - 2]
            if not clearest or not rounds_left:
                break
            slots = self.model.slots.copy()
            for i in clearest:
                others = present[self.factor[i]][1:]
                slots[others, self.feature[i], self.factor[i]] = len(self.factor) * (others + 1) + i
            freed += clearest
            self.model = replace(self.model, slots=slots).fitted(self.samples)
            tests = ScoreTests(self.model, self.samples, self.feature, self.factor)
        for i in freed:
            refitted = self.model.loadings[:, self.feature[i], self.factor[i], None]
            single[i] = replace(single[i], loadings=refitted)
        return single, freed

    def _spread(self, k: int) -> float:
        """A factor's standard deviation within the groups."""
        sizes = [sample.size for sample in self.samples]
        return float(np.sqrt(np.average(self.model.covariances[:, k, k], weights=sizes)))

    def _standardised(self, test: ScoreTest | None, k: int, groups: IntArray) -> FloatArray:
        values = np.full(len(self.samples), np.nan)
        if test is not None:
            values[groups] = test.loadings[groups, 0] * self._spread(k)
        return values


def _range(values: FloatArray) -> float:
    return float(np.nanmax(values) - np.nanmin(values))


def _judged(
    one: FactorInvariance, test: ScoreTest, level: float, margin: float
) -> FactorInvariance:
    large = max(_range(own.values) for own in one.loadings) >= LEAST_DIFFERENCE
    differs = any(own.differs for own in one.loadings) or (test.p_value < level and large)
    verdict = "differs" if differs else "nearly the same" if test.p_value < level else "same"
    numbers = {key: getattr(test, key) for key in ("chi_squared", "degrees_of_freedom", "p_value")}
    return one.model_copy(update={"verdict": verdict, "margin": float(margin), **numbers})
