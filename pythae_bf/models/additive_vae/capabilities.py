"""What the additive VAE offers a study: counts, refits, a null, diagnostics and its methods."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pythae_bf.api import (
    Advice,
    BoolArray,
    Capabilities,
    Columns,
    FactorCounts,
    FactorSolution,
    Findings,
    FloatArray,
    IntArray,
    Notice,
    Rows,
    Skipped,
    listed,
)
from pythae_bf.models.additive_vae.factor_analysis.analysis import extended
from pythae_bf.models.additive_vae.factor_analysis.counting import CURVE_ROWS
from pythae_bf.models.additive_vae.factor_analysis.criteria import Criteria
from pythae_bf.models.additive_vae.factor_analysis.products import product_shares
from pythae_bf.models.additive_vae.factor_analysis.solution import Solution, geomin_offset
from pythae_bf.models.additive_vae.model import AdditiveVAE
from pythae_bf.models.additive_vae.networks import LOGISTIC_SD
from pythae_bf.models.additive_vae.programs.batches import ANCHORS, FEWEST_ROWS, offset_to
from pythae_bf.stats import Moments, WorkingTable

# A share of a feature's variance: Cohen's medium effect.
_PRODUCT_SHARE = 0.09
_MOST_PRODUCTS = 3
_FEW_ROWS = 30
_PARALLEL = (
    "the directions of a maximum-likelihood fit that exceeded the Tracy-Widom bound (Johnstone, "
    "2001), or the eigenvalues that passed parallel analysis (Horn, 1965) if these were more "
    "numerous"
)
_COUNTING = {
    "scree": f"the scree test (Cattell, 1966), among {_PARALLEL}",
    "Kaiser": f"Kaiser's rule after rotation, among {_PARALLEL}",
}
_LIKELIHOODS = {
    "binary": ("yes/no item", "the two-parameter logistic model"),
    "ordinal": ("ordered item", "the graded response model (Samejima, 1969)"),
    "count": ("count", "a negative binomial distribution"),
}


class AdditiveCapabilities(Capabilities):
    count_option = "factors"
    calibrated = encodes_gaps = linear_links = cross_fitted = takes_weights = pins_axes = True
    data_options = {"test_fraction": 0, "transform": True}
    no_factors = Notice(
        "The features share no structure that stands out from noise, so no latent is in use.",
        Advice(
            "If you expect factors, use more rows, or set their number with {}.",
            {"n_factors": None},
        ),
        code="no_factors",
    )
    refit_method = "the same fit and rotation"

    def feature_types(self, config: Any, columns: Columns) -> tuple[str, ...] | None:
        if config.typed and config.programs:
            return tuple(kind if kind == "count" else "continuous" for kind in columns.modelled)
        return columns.modelled if config.typed else None

    def measures_columns(self, config: Any) -> bool:
        return bool(config.programs)

    def shared_options(self, model: AdditiveVAE, rows: Rows) -> Mapping[str, Any]:
        return {"study_plan": model.plan(rows)}

    @torch.no_grad()
    def solution(self, model: AdditiveVAE) -> FactorSolution | None:
        """None for a matrix of counts under a log link, which has no standardised loadings."""
        decoder, data = model.decoder, model.model_config.training_data
        typed = decoder.typed is not None and data is not None
        if typed and data.columns.is_count_matrix:  # type: ignore[union-attr]
            return None
        weights, root = decoder.weights().cpu().double(), decoder.prior_cholesky().cpu().double()
        lines, curved, noise = (
            weights[:, 0],
            weights[:, 1:].square().sum(dim=1),
            decoder.noise().cpu(),
        )
        if typed:
            items = np.isin(data.columns.modelled, ["binary", "ordinal"])  # type: ignore[union-attr]
            noise = noise.masked_fill(torch.from_numpy(items), LOGISTIC_SD**2)
        variance = (root.T @ lines).square().sum(dim=0) + curved.sum(dim=0) + noise
        general = [] if decoder.general is None else decoder.general.nonzero()[:, 0].tolist()
        pattern, shares = (lines / variance.sqrt()).numpy(), (curved / variance).numpy()
        return FactorSolution(pattern, (root @ root.T).numpy(), shares, general)

    def takes_other_data(self, model: AdditiveVAE) -> bool:
        return bool(model.model_config.programs)

    @torch.no_grad()
    def shift_of_new_level(self, model: AdditiveVAE, rows: Rows) -> FloatArray | None:
        own = model.encoder.projection
        if len(rows) < FEWEST_ROWS or not len(own.anchors):
            return None
        batches = map(model.batch_of, rows.take(slice(ANCHORS)).chunks())
        found = torch.cat([own.components(one.x, one.conditions, one.observed) for one in batches])
        shift = offset_to(own.anchors.numpy(), found.numpy()) @ own.shrunken.numpy()
        return np.pad(shift, (0, model.latent_dim - len(shift)))

    def count(self, model: AdditiveVAE, rows: Rows) -> FactorCounts | None:
        plan = model.model_config.study_plan or copy.deepcopy(model).plan(rows)
        if rows.is_image or not plan.counts:
            return None
        if model.model_config.programs:
            scree = np.array(plan.eigenvalues), np.array(plan.edge)
            return FactorCounts(np.arange(min(len(rows), CURVE_ROWS)), {}, plan.criterion, scree)
        table = model.working_table(rows)
        moments, follows = Moments(table, plan.whitened), model.model_config.factors is None
        # The study has the scores of the level that was fitted.
        scores = {
            criterion: Solution.fit(moments, count).scores()[:CURVE_ROWS]
            for criterion, count in plan.counts.items()
            if count and not (follows and count == plan.counts[plan.criterion])
        }
        values = np.zeros((min(len(table.x), CURVE_ROWS), len(rows.features)), np.float32)
        values[:, table.features] = np.nan_to_num(table.x[:CURVE_ROWS, table.features])
        scree, straight = (
            (np.array(plan.eigenvalues), np.array(plan.edge)),
            table.types != "continuous",
        )
        return _Counts(
            table.positions[:CURVE_ROWS], scores, plan.criterion, scree, values, straight
        )

    def refit(self, model: AdditiveVAE, rows: Rows, folds: IntArray) -> Sequence[FactorSolution]:
        config = model.model_config
        if (plan := config.study_plan) is None or model.needs_training() or config.programs:
            raise Skipped("the model would have to be trained many times")
        table = model.working_table(rows)
        if (whole := model.analysis(table, plan).oblique) is None:
            raise Skipped(
                "some features depend on the factors non-linearly, through a curve or a product"
            )
        salience, own, found = (config.counting or Criteria()).salience, folds[table.positions], []
        scores = whole.with_general(plan.joins, config.latent_dim, salience).scores()
        for fold in range(folds.max() + 1):
            moments = whole.moments.without(np.flatnonzero(own == fold))
            again = Solution.fit(moments, whole.count, whole.unrotated, whole.pattern)
            again = again.with_general(plan.joins, config.latent_dim, salience)
            if again.count != scores.shape[1]:
                raise Skipped("the parts of the general factor change when rows are left out")
            pattern, correlations, _ = extended(again, scores, own != fold)
            found.append(FactorSolution(pattern.T, correlations, rows=len(table.x)))
        return found

    def diagnose(self, model: AdditiveVAE, findings: Findings) -> Sequence[str]:
        said, plan = [*_products(findings)], model.model_config.study_plan
        if plan is not None and not plan.converged:
            finding = "The factor analysis did not converge, as happens with too many factors."
            said.append(
                Notice(finding, Advice("Try a lower {}.", {"n_factors": None}), code="converged")
            )
        if model.model_config.programs and findings.verdicts and len(findings.rows) < _FEW_ROWS:
            finding = (
                f"With only {len(findings.rows)} rows, a factor shows only that these particular "
                "samples differ in many features at once. It does not show that other samples "
                "would, and it cannot tell a treatment effect from a batch effect or one odd "
                "sample."
            )
            said.append(Notice(finding, code="few_rows"))
        return said

    def methods(self, model: AdditiveVAE, findings: Findings) -> str:
        config, data = model.model_config, model.model_config.training_data
        plan, rows = config.study_plan, findings.rows
        if config.programs:
            return _methods_of_programs(model)
        found: Counter[str] = Counter(data.columns.modelled if data and config.typed else ())
        sentences = [
            f"The model was {model.model_name}, a variational autoencoder (Kingma & Welling, 2014) "
            "in which each feature is a sum of lines or smooth curves of correlated factors."
        ]
        if typed := [
            f"{found[kind]:,} {noun}{'s' * (found[kind] > 1)} with {likelihood}"
            for kind, (noun, likelihood) in _LIKELIHOODS.items()
            if found[kind]
        ]:
            sentences.append(
                f"It modelled {' and '.join(typed)}, with effects that are linear on the link "
                "scale."
            )
        whitened = plan is not None and plan.whitened
        items = found["binary"] + found["ordinal"] and len(rows.features) <= 1000 and not whitened
        fitted = min(findings.training_rows, WorkingTable.most_rows(len(rows.features)))
        sentences.append(
            "Its parameters were set from an unweighted least-squares (minres) factor analysis of "
            f"the pairwise correlations of {'the whitened changes between ' * whitened}{fitted:,} "
            "rows, under oblique geomin rotation (Yates, 1987) with an offset of "
            f"{geomin_offset(fitted):.2g}."
        )
        if items:
            sentences.append(
                "Polychoric correlations (McDonald, 1967) were used for the items, so their "
                "loadings are those of the underlying normal variables."
            )
        logs = "Counts were log-transformed. " * bool(found["count"])
        if found.total() == 0 or found["continuous"] or logs:
            sentences.append(f"{logs}Measurements were winsorised at 3 standard deviations.")
        if model.decoder.general is not None and model.decoder.general.any():
            sentences.append(
                f"Factors that correlated at {(config.counting or Criteria()).general} or more "
                "were reported as a general factor, with its parts (Schmid & Leiman, 1957) or the "
                "contrasts between them."
            )
        penalty = ", with a penalty on cross-loadings" * bool(config.overlap)
        sentences.append(
            f"From there it was trained on the evidence lower bound{penalty}."
            if model.needs_training()
            else "It was not trained further."
        )
        counted = _COUNTING.get(plan.criterion if plan else "", _PARALLEL)
        sentences.append(
            f"We set the number of factors to {config.factors}."
            if config.factors
            else f"The number of factors was chosen by {counted}."
        )
        return " ".join(sentences)


def _methods_of_programs(model: AdditiveVAE) -> str:
    config, own = model.model_config, model.encoder.projection
    plan, has_counts = config.study_plan, bool(own.counts.any())
    sentences = [
        f"The model was {model.model_name}, in which each feature is a weighted sum of factors.",
        "Counts were divided by each row's sequencing depth and log-transformed. The most "
        "overdispersed features were used, together with those that a first fit explained best."
        * has_counts,
        "The views were scaled so that their largest noise eigenvalues were equal."
        * bool(own.views.any()),
        f"The scores are principal components of {len(own.features):,} standardised features, "
        "clipped at 5 standard deviations. Each component was shrunk according to how close it "
        "was to noise.",
        "Their axes maximise the negentropy (Comon, 1994) of scores and loadings together."
        if plan is not None and plan.independent
        else "They were rotated by oblique geomin (Yates, 1987).",
        "Batches were aligned by mutual nearest neighbours (Haghverdi et al., 2018)."
        * bool(len(own.anchors)),
        "The loadings are the standardised regression weights of all features on the factors.",
        f"We set the number of factors to {config.factors}."
        if config.factors
        else "The number of factors was chosen by parallel analysis (Horn, 1965).",
    ]
    return " ".join(filter(None, sentences))


@dataclass(frozen=True)
class _Counts(FactorCounts):
    straight: BoolArray | None = None
    """The features that are additive on the scale of a link, even where their values are not."""


def _products(findings: Findings) -> Iterator[Notice]:
    """A warning for each pair of factors whose product some features follow."""
    counts = findings.counts
    if not isinstance(counts, _Counts) or counts.values is None or len(findings.verdicts) < 2:
        return
    curved = np.flatnonzero(~np.asarray(counts.straight) & counts.values.any(axis=0))
    if not len(curved):
        return
    shares = product_shares(findings.scores[counts.positions], counts.values[:, curved])
    following = {pair: curved[own > _PRODUCT_SHARE] for pair, own in shares.items()}
    for (a, b), own in sorted(following.items(), key=lambda one: -len(one[1]))[:_MOST_PRODUCTS]:
        if names := [findings.rows.features[j] for j in own]:
            yield Notice(
                f"{listed(names)} follow{'s' * (len(names) == 1)} the product of z{a + 1} and "
                f"z{b + 1}. That is an interaction, not a further factor. This model is additive, "
                "so it leaves the interaction unexplained. The model BfVAE can fit it.",
                code="interaction",
                columns=names,
            )
