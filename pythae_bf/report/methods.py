"""A paper's methods paragraph, from what a study really ran."""

from collections import Counter
from collections.abc import Iterator

from pythae_bf._utils.messages import counted
from pythae_bf.report.text import fixed, in_prose, p_value
from pythae_bf.results.format import LEAST_DIFFERENCE, SALIENT, WEAK_P, Results

_REFERENCES = {
    "Bartlett, 1950": "Bartlett, M. S. (1950). Tests of significance in factor analysis. British "
    "Journal of Statistical Psychology, 3(2), 77–85.",
    "Browne, 1972": "Browne, M. W. (1972). Oblique rotation to a partially specified target. "
    "British Journal of Mathematical and Statistical Psychology, 25(2), 207–212.",
    "Cattell, 1966": "Cattell, R. B. (1966). The scree test for the number of factors. "
    "Multivariate Behavioral Research, 1(2), 245–276.",
    "Chadebec et al., 2022": "Chadebec, C., Vincent, L. J., & Allassonnière, S. (2022). Pythae: "
    "Unifying generative autoencoders in Python - A benchmarking use case. NeurIPS 2022.",
    "Comon, 1994": "Comon, P. (1994). Independent component analysis, a new concept? Signal "
    "Processing, 36(3), 287–314.",
    "Ezukwoke et al., 2022": "Ezukwoke, K., Hoayek, A., Batton-Hubert, M., & Boucher, X. (2022). "
    "GCVAE: Generalized-controllable variational autoencoder. HAL emse-03712594.",
    "Haghverdi et al., 2018": "Haghverdi, L., Lun, A. T. L., Morgan, M. D., & Marioni, J. C. "
    "(2018). Batch effects in single-cell RNA-sequencing data are corrected by matching mutual "
    "nearest neighbors. Nature Biotechnology, 36(5), 421–427.",
    "Horn, 1965": "Horn, J. L. (1965). A rationale and test for the number of factors in factor "
    "analysis. Psychometrika, 30(2), 179–185.",
    "Johnstone, 2001": "Johnstone, I. M. (2001). On the distribution of the largest eigenvalue in "
    "principal components analysis. The Annals of Statistics, 29(2), 295–327.",
    "Kaiser, 1974": "Kaiser, H. F. (1974). An index of factorial simplicity. Psychometrika, 39(1), "
    "31–36.",
    "Kingma & Welling, 2014": "Kingma, D. P., & Welling, M. (2014). Auto-encoding variational "
    "Bayes. ICLR 2014.",
    "Kott, 2001": "Kott, P. S. (2001). The delete-a-group jackknife. Journal of Official "
    "Statistics, 17(4), 521–526.",
    "Lang et al., 2026": "Lang, X., Rahman, M. M., & Liu, F. (2026). A unified latent space "
    "disentanglement VAE framework with robust disentanglement effectiveness evaluation. "
    "arXiv:2603.11242.",
    "McDonald, 1967": "McDonald, R. P. (1967). Nonlinear factor analysis. Psychometric Monograph "
    "15.",
    "Schmid & Leiman, 1957": "Schmid, J., & Leiman, J. M. (1957). The development of hierarchical "
    "factor solutions. Psychometrika, 22(1), 53–61.",
    "McDonald, 1999": "McDonald, R. P. (1999). Test theory: A unified treatment. Erlbaum.",
    "Meredith, 1993": "Meredith, W. (1993). Measurement invariance, factor analysis and factorial "
    "invariance. Psychometrika, 58(4), 525–543.",
    "Samejima, 1969": "Samejima, F. (1969). Estimation of latent ability using a response pattern "
    "of graded scores. Psychometrika Monograph Supplement, 17.",
    "Yates, 1987": "Yates, A. (1987). Multivariate exploratory data analysis: A perspective on "
    "exploratory factor analysis. State University of New York Press.",
}
_REPORTED = ("logs", "depth", "codes_applied", "weights", "correlation_matrix")
"""The steps of reading that change the analysis."""
_PAPERS = {"gas": " (Lang et al., 2026)", "geomin": " (Yates, 1987)"}
_NULLS = {
    "independent": "surrogate data with independent features",
    "series": "surrogate series that keep each feature's autocorrelation",
    "groups": "surrogate data that keep the similarity of rows within groups",
}
_LEFT_OUT = {"rows": "random sets of rows", "groups": "sets of whole groups", "series": "stretches"}


def methods(results: Results) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    text = " ".join([*_data(results), *_model(results), *_rotation(results)])
    text = " ".join([text, *_testing(results), *_classical(results), *_invariance(results)])
    known = _REFERENCES | results.model.references
    return text, [known[key] for key in sorted(known) if key in text]


def _data(results: Results) -> Iterator[str]:
    data, version = results.data, results.versions.get("pythae-bf", "")
    what = counted(data.n_rows, "image")
    if data.kind == "table":
        what = f"{counted(len(results.features), 'feature')} in {counted(data.n_rows, 'row')}"
    yield f"We analysed {what} with pythae-bf {version}, built on Pythae (Chadebec et al., 2022)."
    if held_out := data.split.get("test"):
        yield f"Of these, {data.split['train']:,} were for training and {held_out:,} for testing."
    yield from (
        step.finding for step in data.notices if step.code in _REPORTED or step.startswith("log(")
    )
    gaps, outliers = sum(data.missing.values()), sum(data.outliers.values())
    if outliers:
        yield (
            f"We removed {counted(outliers, 'gross outlier')}, far from all other values of the "
            "same feature."
        )
    if gaps or outliers:
        cells = [f"missing values ({gaps:,})"] * bool(gaps) + ["removed outliers"] * bool(outliers)
        fate = (
            "left out of the likelihood"
            if results.model.can("encodes_gaps")
            else "filled in for the encoder"
        )
        yield f"{in_prose(cells).capitalize()} were {fate}."


def _model(results: Results) -> Iterator[str]:
    name, options, seeds = results.model.name, results.settings.get("model", {}), len(results.seeds)
    if not results.model.trained_here:
        yield f"We evaluated {counted(seeds, 'checkpoint')} of {name}, trained elsewhere."
        return
    cited = f" ({results.model.citation})" * bool(results.model.citation)
    yield (
        results.model.methods
        or f"The model was {name}{cited}, with {len(results.latents)} latents."
    )
    if others := [str(n) for n in results.factor_counts if n != len(results.informative)]:
        yield f"Other criteria gave {in_prose(others)}."
    if results.data.conditions:
        role = "adjusted for" if results.model.conditional_decoder else "was given"
        yield f"The model {role} {in_prose(results.data.conditions, 20)}."
    weights = [f"{key} = {options[key]:g}" for key in ("beta", "gamma", "C") if options.get(key)]
    if weights and weights != ["beta = 1"]:
        yield f"The loss had {in_prose(weights)}."
    if results.resampled == "halves":
        yield (
            f"We report the fit to all {'training ' * bool(results.data.split.get('test'))}rows. "
            f"Its stability was judged by {counted(seeds - 1, 'further fit')}, each to a random "
            "half of them."
        )
        return
    if seeds == 1 and results.settings.get("resample") == "halves":
        yield "It was fitted once, so its stability was not judged."
        return
    training = f"It was trained from {counted(seeds, 'random start')}"
    epochs = results.settings.get("training", {}).get("num_epochs")
    if epochs and results.loadings_per == "scores":
        training += f", for at most {counted(epochs, 'epoch')}"
    if results.resampled:
        training += f", each on a bootstrap sample of the {results.resampled}"
    yield f"{training}."
    if seeds > 1 and (aligner := results.settings.get("aligner", {}).get("name")):
        averaged = any(latent.noise_level is not None for latent in results.latents)
        yield (
            f"The runs were aligned by the method '{aligner}'{_PAPERS.get(aligner, '')}"
            f"{' and their loadings averaged' * averaged}; the scores"
            f"{' and loadings' * (not averaged)} are those of one run."
        )


def _rotation(results: Results) -> Iterator[str]:
    if results.rotation is not None and results.rotation.applied:
        name = results.rotation.name
        yield (
            f"After training, each model's latents were rotated by the method '{name}'"
            f"{_PAPERS.get(name, '')}, which leaves its reconstructions as they are."
        )


def _testing(results: Results) -> Iterator[str]:
    kept = counted(len(results.informative), "factor")
    if results.null_test is not None:
        null = _NULLS[results.null_test.dependence]
        yield f"Each latent was tested against {null}, at a familywise level of {WEAK_P}."
    elif results.noise_reference is not None:
        yield "Each latent was compared with models that were trained on shuffled columns."
    else:
        yield "The latents were not tested against chance."
    verdicts = Counter(results.latents[k].verdict for k in results.informative)
    judged = in_prose(f"{verdicts[v]} {v}" for v in ("solid", "weak") if verdicts[v])
    yield f"We retained {kept}{f' ({judged})' if judged else ''}."
    if results.enrichment:
        yield (
            "Each factor's leading features were tested for over-representation in known sets by "
            "the hypergeometric test, with the false discovery rate controlled over all tests."
        )
    if flipped := [latent.name for latent in results.latents if latent.flipped]:
        yield f"We reflected {in_prose(flipped, 50)}."


def _invariance(results: Results) -> Iterator[str]:
    across = [
        "the two samples" if one.annotation is None else f"the groups of {one.annotation}"
        for one in results.invariance
        if one.factors
    ]
    if across:
        yield (
            f"Metric invariance (Meredith, 1993) was tested between {in_prose(across, 20)}, by "
            "robust score tests in a linear multi-group factor model, at a familywise level of "
            f"{WEAK_P} for each comparison. Differences below {LEAST_DIFFERENCE} were disregarded, "
            "and the others had to recur in rows weighted to have similar factor scores."
        )


def _classical(results: Results) -> Iterator[str]:
    found, intervals = results.psychometrics, results.intervals
    if intervals is not None:
        pattern = results.loadings_per == "factor"
        yield (
            f"{'Loadings are the standardised pattern. ' * pattern}The 95% intervals come from a "
            f"jackknife (Kott, 2001) of {results.model.refit_method}, over {intervals.folds} "
            f"{_LEFT_OUT[intervals.unit]}."
        )
    if found is None:
        return
    if any(found.omega):
        yield (
            "Reliability is omega total (McDonald, 1999) of the features whose largest "
            f"standardised loading, of {SALIENT} or more, is on the factor."
        )
    if found.general is not None:
        yield (
            "Omega-hierarchical of the general factor (Schmid & Leiman, 1957) was "
            f"{fixed(found.general.omega_hierarchical)}."
        )
    if (test := found.adequacy) is not None:
        sentence = f"The Kaiser-Meyer-Olkin index (Kaiser, 1974) was {fixed(test.kmo)}"
        if test.p_value is not None:
            p = p_value(test.p_value)
            sentence += (
                f", and the test of sphericity (Bartlett, 1950) gave χ²({test.degrees_of_freedom})"
                f" = {fixed(test.chi_squared, 1)}, p {p if '<' in p else f'= {p}'}"
            )
        yield f"{sentence}."
    if (fit := found.fit) is not None:
        rows = "held-out" if fit.held_out else "training"
        yield f"The root mean square residual correlation in {rows} rows was {fixed(fit.rms, 3)}."
