"""The findings in plain words."""

from collections import Counter, defaultdict

from pythae_bf._utils.messages import counted
from pythae_bf.notices import Advice, Notice, advise
from pythae_bf.report import groups as group_words
from pythae_bf.report.factors import SIGNIFICANCE, Factor, factors
from pythae_bf.report.text import LONGEST_NAME, fixed, in_prose, p_value, percent, shortened
from pythae_bf.report.wording import Wording
from pythae_bf.results.format import (
    SOLID_P,
    SOLID_STABILITY,
    AnnotationEffect,
    LatentSummary,
    Results,
    Verdict,
)

VERDICT_LABELS: dict[Verdict, str] = {
    "solid": "solid",
    "weak": "weak",
    "artefact": "artefact",
    "noise": "not distinguishable from noise",
    "inactive": "unused",
    "not tested": "not tested",
}
MOST_FACTORS = 24
_MOST_SETS, _MOST_TRACKED = 3, 3
_NEGLIGIBLE = 0.001
_WORTH_ROTATING = 0.05
"""The least gain in simplicity for which a rotation is suggested."""
_UNREPEATED = "not yet confirmed by a second fit"
_CHANCE = {
    "independent": "what unrelated features show by chance",
    "series": "what unrelated time series show by chance",
    "groups": "what unrelated features show by chance in grouped rows",
}
_TYPES = {
    "binary": "yes/no items",
    "ordinal": "ordered answers",
    "count": "counts",
    "categorical": "levels of a category",
}


def findings(results: Results) -> list[str]:
    """How many factors there are, whether to trust them, and what each one does.

    Parameters
    ----------
    results : Results
        What `results.json` holds.
    """
    found = factors(results)
    sentences = [f"{headline(results)}.", *trust(results)]
    sentences += [describe(factor, results) for factor in found[:MOST_FACTORS]]
    if len(found) > MOST_FACTORS:
        rest = counted(len(found) - MOST_FACTORS, "smaller factor")
        sentences.append(f"This list leaves out {rest}. All are in factors.csv.")
    return sentences + group_words.elsewhere(results)


def headline(results: Results) -> str:
    count = len(results.informative)
    return f"Found {counted(count, 'factor')}" if count else "Found no factors"


def trust(results: Results) -> list[str]:
    """What speaks for and against the factors, and how much of the data they account for."""
    return [
        *_against_chance(results),
        *_repeats(results),
        *_left_out(results),
        *_rotation(results),
        *_general(results),
        *_other_counts(results),
        *_fit(results),
        *_given(results),
        *_types(results),
    ]


def describe(factor: Factor, results: Results) -> str:
    """One factor in a sentence or two."""
    latent = factor.latent
    share = f"{percent(latent.explained.mean)} of the variance"
    sentence = (
        f"{latent.name} ({VERDICT_LABELS[latent.verdict]}, {share}) {action(factor, results)}."
    )
    return " ".join([sentence, *tracked(factor, results), *known_of(factor, results)])


def known_of(factor: Factor, results: Results) -> list[str]:
    """Sentences on a factor's share of each view, and on the known sets that it holds."""
    views = factor.latent.by_view.items()
    shares = [f"{percent(share)} of {shortened(view, LONGEST_NAME)}" for view, share in views]
    sets = [
        f"{shortened(one.set, LONGEST_NAME)} ({len(one.higher + one.lower)} of its {one.size:,} "
        f"features, corrected p {'' if '<' in (p := p_value(one.p_adjusted)) else '= '}{p})"
        for one in results.enrichment
        if one.latent == factor.position and one.p_adjusted < SIGNIFICANCE
    ]
    sentences = {"It explains {}.": shares, "Its leading features include {}.": sets[:_MOST_SETS]}
    return [form.format(in_prose(parts, 10)) for form, parts in sentences.items() if parts]


def tracked(factor: Factor, results: Results) -> list[str]:
    """A sentence for each annotation that a factor tracks, with the groups at the factor's ends."""
    sentences = [_tracking(one, factor, results) for one in factor.tracks[:_MOST_TRACKED]]
    if rest := [shortened(one.annotation, LONGEST_NAME) for one in factor.tracks[_MOST_TRACKED:]]:
        sentences.append(f"It also tracks {in_prose(rest, 4)}.")
    return sentences


def _tracking(effect: AnnotationEffect, factor: Factor, results: Results) -> str:
    name, is_trend = shortened(effect.annotation, LONGEST_NAME), effect.measure == "spearman"
    size = f"rank correlation {fixed(effect.effect)}"
    size = size if is_trend else f"{percent(effect.share)} of its rank variance"
    for found in results.annotation_groups:
        # For a trend over several values, the sign of the correlation is enough.
        if found.annotation == effect.annotation and not (is_trend and len(found.groups) > 2):
            ends = group_words.ends(found, results.informative.index(factor.position))
            return f"It tracks {name} ({size}){f': {ends}' if ends else ''}."
    return f"It tracks {name} ({size})."


def action(factor: Factor, results: Results) -> str:
    """What a higher score does, as text that continues a sentence about the factor."""
    if factor.region:
        return f"changes {factor.region}"
    groups, words = defaultdict(list), Wording.of(results)
    for response in factor.leading:
        groups[response.direction].append(shortened(words.name(response.feature), LONGEST_NAME))
    bent = groups.pop("no single direction", None)
    unsettled = groups.pop("seeds disagree", None)
    parts = []
    if groups:
        trends = (f"with {direction} {in_prose(names)}" for direction, names in groups.items())
        parts.append(f"goes {', and '.join(trends)}")
    if bent:
        parts.append(f"moves {in_prose(bent)} along a curve with no single direction")
    if unsettled:
        parts.append(f"moves {in_prose(unsettled)} in a direction that differs between seeds")
    if factor.unlisted:
        parts.append(f"also moves {counted(factor.unlisted, 'other feature')}")
    return ". It ".join(parts) or "changes no feature"


def _against_chance(results: Results) -> list[str]:
    if results.null_test is not None:
        return _tested(results)
    if not results.informative:
        if results.noise_reference is None:
            return ["The model makes no real use of any latent."]
        return [
            "Nothing that the model learned stands out from what it finds when every column is "
            "shuffled. Either the features share no structure, or too little for this model to "
            "find in this many rows."
        ]
    if results.noise_reference is None:
        reason = (
            "no model was trained on shuffled data to compare with"
            if results.model.trained_here
            else "a model trained elsewhere cannot be retrained on shuffled data"
        )
        sentences = [f"This was not tested against chance: {reason}."]
        latents = [results.latents[k] for k in results.informative]
        if tiny := [latent.name for latent in latents if latent.explained.mean < _NEGLIGIBLE]:
            sentences.append(
                f"{_subject(results, tiny)} may well be noise, explaining under "
                f"{percent(_NEGLIGIBLE)} of the variance."
            )
        return sentences

    doubt = "not consistent across training runs" if len(results.seeds) > 1 else _UNREPEATED
    meanings: dict[Verdict, str] = {
        "solid": "stronger than anything found in shuffled data, and consistent across training "
        "runs",
        "weak": f"stronger than anything found in shuffled data, but {doubt}",
    }
    if _named(results, "solid"):
        meanings["weak"] = f"also stronger than anything in shuffled data, but {doubt}"
    return [
        _verdict(results, names, verdict, meaning)
        for verdict, meaning in meanings.items()
        if (names := _named(results, verdict))
    ]


def _tested(results: Results) -> list[str]:
    assert results.null_test is not None
    chance = _CHANCE[results.null_test.dependence]
    if not results.informative:
        return [
            f"Nothing that the model learned stands out from {chance}. Either the features share "
            "no structure, or too little for this model to find in this many rows."
        ]
    sentences = []
    if solid := _named(results, "solid"):
        meaning = f"clearly stronger than {chance}, and consistent {_between(results)}"
        sentences.append(_verdict(results, solid, "solid", meaning))
        chance = "chance too"
    doubts = defaultdict(list)
    for latent in results.latents:
        if latent.verdict == "weak":
            doubts[_doubt(latent, results)].append(latent.name)
    return sentences + [
        _verdict(results, names, "weak", f"stronger than {chance}, but {doubt}")
        for doubt, names in doubts.items()
    ]


def _verdict(results: Results, names: list[str], verdict: Verdict, meaning: str) -> str:
    verb, again = ("is", "it is") if len(names) == 1 else ("are", "they are")
    return f"{_subject(results, names)} {verb} {verdict}: {again} {meaning}."


def _between(results: Results) -> str:
    halves = results.resampled == "halves"
    return "across fits to random halves of the rows" if halves else "across training runs"


def _doubt(latent: LatentSummary, results: Results) -> str:
    if latent.duplicate_of:
        return f"nearly the same as {latent.duplicate_of}"
    if (latent.p_value or 0) > SOLID_P:
        return "only just"
    if latent.stability is None:
        return _UNREPEATED
    unsteady = latent.stability < SOLID_STABILITY
    return f"not consistent {_between(results)}" if unsteady else "short of the other criteria"


def _rotation(results: Results) -> list[str]:
    if (found := results.rotation) is None:
        return []
    before, after = (f"{share:.0%}" for share in found.simplicity)
    share = "of a feature's response is to its main latent"
    if found.applied and before == after and not found.targets:
        return [
            f"The rotation {found.name} did not make the factors clearly simpler: {before} {share}."
        ]
    if found.applied:
        fits = [
            f"{results.names[one.latent]} with {shortened(one.name, LONGEST_NAME)} at "
            f"{fixed(one.correlation)}"
            for one in found.targets
        ]
        return [
            f"The latents were rotated by {found.name}, which changes no reconstruction. Now "
            f"{after} {share}, against {before} before the rotation.",
            *[f"They correlate with their targets: {in_prose(fits, MOST_FACTORS)}."] * bool(fits),
        ]
    if found.simplicity[1] - found.simplicity[0] < _WORTH_ROTATING:
        return [f"A rotation would gain little: {before} {share} already."]
    finding = (
        f"A rotation would separate these factors better, with no retraining: {before} {share} "
        f"now, and it would be {after}."
    )
    advice = Advice(
        "To see the rotated factors, run the same command again with {}.", {"rotation": found.name}
    )
    return [Notice(finding, advice, code="rotation_gain")]


def _general(results: Results) -> list[str]:
    if results.psychometrics is None or (found := results.psychometrics.general) is None:
        return []
    what = "The factors correlate enough to share a general factor"
    if found.latent:
        what = (
            f"{found.latent} is a general factor, and the other factors of the same features are "
            "its parts"
        )
    return [f"{what} (omega-hierarchical {found.omega_hierarchical:.2f})."]


def _subject(results: Results, names: list[str]) -> str:
    if len(names) == len(results.informative) > 1:
        return "Both" if len(names) == 2 else "All"
    return in_prose(names)


def _named(results: Results, verdict: Verdict) -> list[str]:
    return [latent.name for latent in results.latents if latent.verdict == verdict]


def _left_out(results: Results) -> list[str]:
    noise, artefacts, sentences = _named(results, "noise"), _named(results, "artefact"), []
    if noise and results.informative:
        sentences.append(
            f"{counted(len(noise), 'further latent')} could not be distinguished from noise."
        )
    if artefacts:
        sentences.append(
            f"{in_prose(artefacts)} {'is an artefact' if len(artefacts) == 1 else 'are artefacts'} "
            "of how the table was built, as the warnings say."
        )
    return sentences


def _repeats(results: Results) -> list[str]:
    seeds = len(results.seeds)
    if not results.informative:
        return []
    if seeds == 1:
        one = "seed" if results.model.trained_here else "checkpoint"
        return [f"There is only one {one}, so nothing shows that training again would agree."]
    if results.resampled == "halves":  # The verdicts have said how the halves agree.
        return []
    latents = [results.latents[k] for k in results.informative]
    patchy = [latent.name for latent in latents if latent.found_in < seeds]
    if patchy:
        return [f"{_subject(results, patchy)} turned up in only some of the {seeds} runs (seeds)."]
    each = "It" if len(latents) == 1 else "Each"
    return [
        f"{each} turned up in {'both' if seeds == 2 else f'all {seeds}'} training runs (seeds)."
    ]


def _other_counts(results: Results) -> list[str]:
    others = [count for count in results.factor_counts if count != len(results.informative)]
    if not others:
        return []
    counts = " or ".join(map(str, others))
    noun = "general factor" if others == [1] else "factors"
    advice = Advice("To fit another number of factors, set {}.", {"n_factors": None})
    return [
        Notice(
            f"The data also supports a solution with {counts} {noun}.", advice, code="other_counts"
        )
    ]


def _given(results: Results) -> list[str]:
    names = [shortened(name, LONGEST_NAME) for name in results.data.conditions]
    if not names:
        return []
    if not results.model.conditional_decoder:
        return [f"The model used {in_prose(names)} to find the factors, and did not adjust for it."]
    return [f"The model adjusted for {in_prose(names)}, so the factors describe what is left."]


def _types(results: Results) -> list[str]:
    found = Counter(results.data.types.values())
    parts = [f"{found[kind]:,} as {words}" for kind, words in _TYPES.items() if found[kind]]
    if not parts:
        return []
    total = counted(len(results.features), "feature")
    if len(parts) == 1 and found.total() == len(results.features):
        finding = f"All {total} were modelled as {_TYPES[next(iter(found))]}."
    else:
        finding = f"Of the {total}, the model treated {in_prose(parts)}."
    return [Notice(finding, advise("Set a column's type with {}.", types=None), code="types")]


def _fit(results: Results) -> list[str]:
    if results.r2 is None or not results.informative:
        return []
    if results.r2.mean <= 0 and results.resampled == "halves":
        return [
            "A fit to half of the rows does not predict the other half, so these factors describe "
            "these rows only."
        ]
    if results.r2.mean <= 0:
        return [
            "The model reconstructs the data worse than the column means do, so do not rely on "
            "these factors."
        ]
    if any(step.code == "correlation_matrix" for step in results.data.notices):
        return []
    rows = "images" if results.data.kind == "image" else "rows"
    unseen = results.data.split.get("test") or results.resampled == "halves"
    where = f"{rows} that it was not fitted to" if unseen else f"these {rows}"
    if results.of_changes:
        return [
            "Each feature also drifts on its own, so the shares of variance refer to the changes "
            f"from row to row. The model reproduces {percent(results.r2.mean)} of the variance of "
            f"these changes in {where}."
        ]
    return [f"The model reproduces {percent(results.r2.mean)} of the variance in {where}."]
