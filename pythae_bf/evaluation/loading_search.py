"""The search for loadings that differ between groups, and each factor's verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg

from pythae_bf.api import BoolArray, FloatArray, IntArray, Skipped
from pythae_bf.evaluation.multigroup import FIXED, GroupModel, Sample, ScoreTest, ScoreTests
from pythae_bf.evaluation.overlap import overlap_weights
from pythae_bf.results.format import LEAST_DIFFERENCE, SALIENT, FactorInvariance, GroupLoadings

FEWEST_FEATURES = 3
_ALPHA = 0.05 / 3
"""The chance of a false difference in each family: whole factors, large loadings and small ones."""
_DETECTED = 2.33
"""A factor is present in a group if its variance there is so many standard errors above 0."""
_MOST_SMALL = 200
"""Of more small loadings, those that seem to differ most are tested. All count as tests."""
_FEWEST_OVERLAPPING = 15
"""The effective number of rows that a group needs where it overlaps with the others."""
_ALIKE = 0.85
"""The correlation from which a loading on one factor cannot be told from one on the other."""
_MOST_ROUNDS = 5

Weighing = Callable[[Mapping[int, FloatArray]], Sequence[Sample]]
"""From further weights for the rows of some groups, to the samples of all groups."""


def judge_factors(
    whole: GroupModel, weighed: Weighing, names: Sequence[str]
) -> dict[int, FactorInvariance]:
    """For each factor of the model of all rows that can be tested. Its `latent` is still 0.

    Slopes also differ where groups lie at different ends of a curve. So a factor `differs` only if
    the difference is found again in rows that are weighted to have the same scores.
    """
    equal = _Fit.of(whole, weighed({}))
    factors = np.unique(equal.factor).tolist()
    tested = [k for k in factors if len(equal.present[k]) > 1]
    compared = np.flatnonzero(np.isin(equal.factor, tested)).tolist()
    large = int(equal.large[compared].sum())
    small = len(names) * len(tested) - large
    partial, single = equal.search(
        {i: _ALPHA / (large if equal.large[i] else small) for i in compared}
    )

    def judged(k: int) -> FactorInvariance:
        own = np.flatnonzero(equal.factor == k).tolist()
        own = [i for i in own if equal.large[i] or i in partial.freed]
        values = {i: partial.standardised(single.get(i), k) for i in own}
        absent = np.setdiff1d(range(len(equal.samples)), equal.present[k]).tolist()
        fields: dict[str, Any] = {"verdict": "absent"}
        differing: set[int] = set()
        if k in tested:
            test = equal.whole_test(k)
            significant = test.p_value < _ALPHA / len(tested)
            wide = {i for i in own if _range(values[i]) >= LEAST_DIFFERENCE}
            verdict = "nearly the same" if significant else "same"
            if set(own) & set(partial.freed) or (significant and wide):
                differs, named = partial.confirmed(k, weighed)
                verdict, differing = "differs" if differs else "unclear", named & wide
            error = np.median([single[i].standard_error for i in own]) * partial.spread(k)
            numbers = ("chi_squared", "degrees_of_freedom", "p_value")
            fields = {key: getattr(test, key) for key in numbers}
            fields |= {"verdict": verdict, "margin": float(1.96 * error)}
        loadings = [
            GroupLoadings(
                feature=names[equal.feature[i]],
                values=values[i],
                p_value=single[i].p_value if k in tested else None,
                differs=i in differing,
            )
            for i in own
        ]
        return FactorInvariance(latent=0, absent_in=absent, loadings=loadings, **fields)

    return {k: judged(k) for k in factors}


@dataclass(frozen=True)
class _Fit:
    """The model in which the groups share all loadings but those that were `freed`."""

    model: GroupModel
    start: GroupModel
    """The fit in which they share all."""
    samples: Sequence[Sample]
    feature: IntArray
    factor: IntArray
    """These two give the loadings that are compared, each factor's largest first."""
    large: BoolArray
    present: Sequence[IntArray] = ()
    """For each factor, the groups in which it is detected."""
    freed: tuple[int, ...] = ()

    @classmethod
    def of(cls, whole: GroupModel, samples: Sequence[Sample]) -> "_Fit":
        sizes = np.abs(whole.loadings[0])
        testable = (sizes >= SALIENT).sum(axis=0) >= FEWEST_FEATURES
        if not testable.any():
            raise Skipped(f"no factor has {FEWEST_FEATURES} loadings of {SALIENT} or more")
        large, each = (sizes >= SALIENT) & testable, np.zeros(len(samples), int)
        slots = np.where(large, np.arange(sizes.size).reshape(sizes.shape), FIXED)
        slots[sizes.argmax(axis=0), range(len(testable))] = FIXED  # to give each factor its scale
        model = GroupModel(
            whole.loadings[each], slots[None][each], whole.roots[each], whole.noise[each]
        )
        model = model.fitted(samples)

        small = np.flatnonzero(~large & testable)
        small = small[np.argsort(-model.disagreement(samples).ravel()[small])[:_MOST_SMALL]]
        feature, factor = np.divmod(np.append(np.flatnonzero(large), small), len(testable))
        order = np.lexsort((-sizes[feature, factor], factor))
        fit = cls(
            model, model, samples, feature[order], factor[order], large[feature, factor][order]
        )
        return replace(
            fit, present=[np.flatnonzero(z >= _DETECTED) for z in fit.tests.variance_z.T]
        )

    @cached_property
    def tests(self) -> ScoreTests:
        """The fit holds small loadings fixed, but the tests allow for their error too."""
        loadings, slots = self.model.loadings[0], self.model.slots
        slots = np.where(slots == FIXED, np.arange(loadings.size).reshape(loadings.shape), slots)
        # One marker feature for each factor keeps the factors from rotating.
        shared = (slots == slots[0]).all(axis=(0, 2))
        markers = linalg.qr(loadings.T * shared, pivoting=True)[2][: loadings.shape[1]]
        slots[:, markers[shared[markers]]] = FIXED
        return ScoreTests(replace(self.model, slots=slots), self.samples, self.feature, self.factor)

    def whole_test(self, k: int) -> ScoreTest:
        return self.tests.test(np.flatnonzero(self.large & (self.factor == k))[1:], self.present[k])

    def search(self, levels: Mapping[int, float]) -> tuple["_Fit", dict[int, ScoreTest]]:
        """Free the loadings that differ at their level, as Byrne et al. (1989) do, and test all.

        One that is held equal would make the others of its factor and of its feature seem to
        differ, so each round frees only the clearest of those.
        """
        fit = self
        single: dict[int, ScoreTest] = {}
        for rounds_left in range(_MOST_ROUNDS, -1, -1):
            equal = [i for i in levels if i not in single or not fit.is_free(i)]
            single |= {i: fit.tests.test(np.array([i]), fit.present[fit.factor[i]]) for i in equal}
            clearest: list[int] = []
            passed: list[int] = []
            for i in sorted(equal, key=lambda i: single[i].p_value):
                k = fit.factor[i]
                values = fit.standardised(single[i], k)
                if not (single[i].p_value < levels[i] and _range(values) >= LEAST_DIFFERENCE):
                    continue
                rivals = (fit.feature[passed] == fit.feature[i]) | (
                    (fit.factor[passed] == k) & (rounds_left > 1)
                )
                if not rivals.any():
                    if not fit.can_free(i, [*fit.freed, *clearest]):
                        continue
                    clearest.append(i)
                passed.append(i)
            if not clearest or not rounds_left:
                break
            fit = fit.refitted([*fit.freed, *clearest])
        for i in fit.freed:
            if i in single:
                refitted = fit.model.loadings[:, fit.feature[i], fit.factor[i], None]
                single[i] = replace(single[i], loadings=refitted)
        return fit, single

    def is_free(self, i: int) -> bool:
        """Whether the feature's loading is free on this factor, or on one too like it to tell."""
        freed = [
            self.factor[other] for other in self.freed if self.feature[other] == self.feature[i]
        ]
        k, covariances = self.factor[i], self.start.covariances[self.present[self.factor[i]]]
        spreads = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
        alike = np.abs(covariances[:, k, freed]) > _ALIKE * spreads[:, [k]] * spreads[:, freed]
        return bool(alike.any())

    def can_free(self, i: int, freed: Sequence[int]) -> bool:
        """Each factor must keep two of its own features with all their loadings equal.

        They make it the same factor in every group. Of two, nothing says which one differs.
        """
        sizes, j = np.abs(self.start.loadings[0]), self.feature[i]
        leads = np.where(sizes.max(axis=1) >= SALIENT, sizes.argmax(axis=1), -1)
        shared = np.setdiff1d(np.flatnonzero(leads == leads[j]), self.feature[list(freed)])
        return leads[j] < 0 or j not in shared or len(shared) > 2

    def confirmed(self, k: int, weighed: Weighing) -> tuple[bool, set[int]]:
        """Whether a factor differs where the groups overlap on it, and in which freed loadings."""
        samples = weighed(overlap_weights(self.start, self.samples, k, self.present[k]))
        present = [*self.present]
        present[k] = np.array([g for g in present[k] if samples[g].size >= _FEWEST_OVERLAPPING])
        if len(present[k]) < 2:
            return False, set()
        samples = [samples[g] if g in present[k] else own for g, own in enumerate(self.samples)]
        suspects = [i for i in self.freed if self.factor[i] == k]
        fit = replace(self, samples=samples, present=present)
        fit = fit.refitted([i for i in self.freed if i not in suspects])
        if not suspects:
            return fit.whole_test(k).p_value < _ALPHA, set()
        named = set(suspects) & set(
            fit.search(dict.fromkeys(suspects, _ALPHA / len(suspects)))[0].freed
        )
        return bool(named), named

    def refitted(self, freed: Sequence[int]) -> Self:
        """With these loadings free in each group that has their factor."""
        slots = self.start.slots.copy()
        own = np.arange(slots.size).reshape(slots.shape) + slots.size
        for i in freed:
            # The first group keeps the slot of a large loading, which may fix the factor's scale.
            groups = self.present[self.factor[i]][int(self.large[i]) :]
            place = groups, self.feature[i], self.factor[i]
            slots[place] = own[place]
        loadings = np.where(slots == FIXED, self.start.loadings, self.model.loadings)
        model = replace(self.model, loadings=loadings, slots=slots).fitted(self.samples)
        return replace(self, model=model, freed=tuple(freed))

    def spread(self, k: int) -> float:
        """A factor's standard deviation within the groups, or else in the first sample."""
        if self.samples[0].x is None:
            return float(np.sqrt(self.model.covariances[0, k, k]))
        sizes = [sample.size for sample in self.samples]
        return float(np.sqrt(np.average(self.model.covariances[:, k, k], weights=sizes)))

    def standardised(self, test: ScoreTest | None, k: int) -> FloatArray:
        values = np.full(len(self.samples), np.nan)
        if test is not None:
            values[self.present[k]] = test.loadings[self.present[k], 0] * self.spread(k)
        return values


def _range(values: FloatArray) -> float:
    return float(np.nanmax(values) - np.nanmin(values))
