"""What the additive VAE offers a study: counts, refits, a null, diagnostics and its methods."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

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
from pythae_bf.models.additive_vae.factor_analysis.levels import hierarchy
from pythae_bf.models.additive_vae.factor_analysis.products import product_shares
from pythae_bf.models.additive_vae.factor_analysis.refitting import refit
from pythae_bf.models.additive_vae.model import AdditiveVAE
from pythae_bf.models.additive_vae.working_table import working_table

_SHOWN_NOISE = 8
# Of a feature's variance: Cohen's medium effect.
_PRODUCT_SHARE = 0.09
_MOST_PRODUCTS = 3
_PARALLEL = "parallel analysis (Horn, 1965) against the Tracy-Widom bound (Johnstone, 2001)"
_COUNTING = {
    "scree": f"the scree test (Cattell, 1966), among those that passed {_PARALLEL}",
    "Kaiser": f"Kaiser's rule after rotation, among those that passed {_PARALLEL}",
}
_LIKELIHOODS = {
    "binary": ("yes/no item", "the two-parameter logistic model"),
    "ordinal": ("ordered item", "the graded response model (Samejima, 1969)"),
    "count": ("count", "a negative binomial distribution"),
}


class AdditiveCapabilities(Capabilities):
    count_option = "factors"
    calibrated = encodes_gaps = linear_links = True
    no_factors = Notice(
        "The features share no structure that stands out from noise, so no latent is in use.",
        Advice("If you expect factors, bring more rows, or try {}.", {"n_factors": None}),
        code="no_factors",
    )
    refit_method = (
        "a linear maximum-likelihood fit to the training rows' Pearson correlations, rotated to "
        "the model's near-zero loadings (Browne, 1972)"
    )

    def feature_types(self, config: Any, columns: Columns) -> tuple[str, ...] | None:
        return columns.modelled if config.typed else None

    def null_options(self, model: AdditiveVAE, rows: Rows) -> Mapping[str, Mapping[str, Any]]:
        """Training starts at its optimum, so the null gets one slow epoch."""
        if model.model_config.factors is not None or not (count := model.count_factors(rows)):
            return {}
        return {"model": {"factors": count}, "training": {"num_epochs": 1, "learning_rate": 0.002}}

    def correlations(self, model: AdditiveVAE) -> FloatArray | None:
        """The prior's, for items and counts, whose scores would overstate them."""
        if (decoder := model.decoder).typed is None:
            return None
        root, whole = decoder.prior_cholesky().detach(), np.full((model.latent_dim,) * 2, np.nan)
        whole[: decoder.used, : decoder.used] = (root @ root.T).cpu().numpy()
        return whole

    def count(self, model: AdditiveVAE, rows: Rows) -> FactorCounts | None:
        rng, used = np.random.default_rng(0), model.decoder.used
        if rows.is_image:
            return None
        table = model.working_table(rows, rng)
        if (found := hierarchy(table.analysed, rng, used)) is None:
            return None
        scores = {
            criterion: z
            for criterion, z in found.scores.items()
            if z.shape[1] <= used or model.supports(table, found.index, z)
        }
        values = np.zeros((len(found.rows), len(rows.features)), np.float32)
        values[:, table.features] = found.rows
        whole, shown = found.extraction, slice(found.extraction.count + _SHOWN_NOISE)
        scree = whole.eigenvalues[shown], whole.thresholds[shown]
        positions = table.positions[found.index]
        return _Counts(
            positions, scores, found.chosen, scree, found.refits, values, table.sample.straight
        )

    def refit(
        self,
        model: AdditiveVAE,
        rows: Rows,
        samples: Sequence[IntArray],
        start: FloatArray,
        straight: BoolArray,
    ) -> Sequence[FactorSolution]:
        plain, rng = np.full(len(rows.features), "continuous"), np.random.default_rng(0)
        table = working_table(rows, plain, model.decoder.basis, rng)
        rest = (table.sample.x * table.scale)[np.argsort(table.positions)]
        try:
            with np.errstate(divide="raise", invalid="raise"):
                return refit(
                    rest, np.where(np.isnan(rest), np.nan, rows.flat()), samples, start, straight
                )
        except (np.linalg.LinAlgError, FloatingPointError):
            raise Skipped(
                "the correlations of the features do not identify these factors"
            ) from None

    def diagnose(self, model: AdditiveVAE, findings: Findings) -> Sequence[str]:
        said, fewest, most = [*_products(findings)], min(findings.in_use), max(findings.in_use)
        told = model.model_config.factors is not None
        if not told and "solid" not in findings.verdicts[:1] and 0 < fewest < most:
            finding = (
                f"The seeds counted from {fewest} to {most} factors, so they may have split one "
                "strong factor in different ways."
            )
            said.append(Notice(finding, Advice("Try {}.", {"n_factors": fewest}), code="split"))
        return said

    def methods(self, model: AdditiveVAE, findings: Findings) -> str:
        config, data = model.model_config, model.model_config.training_data
        penalty = ", with a penalty on cross-loadings" if config.overlap else ""
        sentences = [
            f"The model was {model.model_name}, a variational autoencoder (Kingma & Welling, 2014) "
            f"in which each feature is a sum of smooth functions of correlated factors{penalty}."
        ]
        found: Counter[str] = Counter(data.columns.modelled if data and config.typed else ())
        if typed := [
            f"{found[kind]:,} {noun}{'s' * (found[kind] > 1)} with {likelihood}"
            for kind, (noun, likelihood) in _LIKELIHOODS.items()
            if found[kind]
        ]:
            sentences.append(
                f"It described {' and '.join(typed)}, linearly on the scale of the link."
            )
        counted = _COUNTING.get(findings.counts.chosen if findings.counts else "", _PARALLEL)
        sentences += [
            "It started from maximum-likelihood factors under oblique geomin rotation "
            "(Yates, 1987).",
            f"We set the number of factors to {config.factors}."
            if config.factors
            else f"The number of factors was chosen by {counted}.",
        ]
        return " ".join(sentences)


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
                f"z{b + 1}: an interaction, and no further factor. This model adds its factors up, "
                "so it leaves that unexplained. BfVAE can fit it.",
                code="interaction",
                columns=names,
            )
