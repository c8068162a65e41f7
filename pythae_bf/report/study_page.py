"""Gathering the tables and figures of one study's report."""

import hashlib
import io
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import yaml
from matplotlib.figure import Figure
from PIL import Image

from pythae_bf._utils.paths import without_paths
from pythae_bf.report import canvas, groups, images, latent_plots, levels, matrices, summary
from pythae_bf.report.document import Draw, Gallery, Picture, Report, fill
from pythae_bf.report.explorer import explorer_data, explorer_rows
from pythae_bf.report.factors import SIGNIFICANCE, Factor, factors
from pythae_bf.report.heatmap import Heatmap, heatmap, table_heatmap
from pythae_bf.report.paper import paper_section
from pythae_bf.report.rows_file import RowsFile, as_json
from pythae_bf.report.training import training_figures
from pythae_bf.report.traversals import traversals
from pythae_bf.report.wording import Wording
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.format import AnnotationEffect, EvaluatorResult, Results

_ALL_R2_UP_TO = 30
_R2_EXTREMES = 8
_LARGEST_EFFECTS = 12
_MOST_EFFECTS = 50
_GROUP_TABLES = 4
_WIDEST_FIGURE = 720


@dataclass(frozen=True)
class _Evaluator:
    """An evaluator's part of the page. Its matrix is a `heat` for tables and `maps` for images."""

    title: str
    result: EvaluatorResult
    heat: Heatmap | None
    maps: Picture | None
    tables: dict[str, Heatmap]
    figures: dict[str, Picture]


def study_page(bundle: Bundle, draw: Draw | None = None) -> Report:
    gallery = Gallery()
    values = _sections(bundle, gallery) | paper_section(bundle.results)
    if draw is not None:
        gallery.draw_with(draw)
    rows = RowsFile(explorer_rows(bundle, values["all_factors"]))
    explorer = explorer_data(bundle, values["all_factors"])
    page = fill(
        "study.html",
        gallery,
        explorer=explorer and as_json(explorer),
        rows=rows,
        # Scripts run only with this nonce. It hashes the user's text, so that text cannot contain
        # it.
        nonce=hashlib.sha256(
            f"{bundle.results.model_dump_json()}{rows.key()}".encode()
        ).hexdigest()[:32],
        has_sd=bundle.latents_sd is not None,
        has_scores=len(bundle.latents) > 0,
        **values,
    )
    return replace(page, rows=rows.script() if len(bundle.latents) else "")


def study_figures(bundle: Bundle) -> dict[str, Figure]:
    """The report's figures, and its signed loadings as one too. None is drawn yet."""
    results, gallery = bundle.results, Gallery()
    for evaluator in _sections(bundle, gallery)["evaluators"]:
        for title, picture in evaluator.figures.items():
            gallery.keep(f"{evaluator.title} {title}", picture)
    if results.data.kind == "table":
        stems = " ".join(letter + stem for letter, stem in Wording.of(results).stems)
        table, alt = matrices.loading_heatmap(results), "Heatmap of the signed loadings"
        gallery.keep("loadings", matrices.table_figure(table, alt, stems))
    return {name: canvas.as_figure(picture) for name, picture in gallery.pictures.items()}


def _sections(bundle: Bundle, gallery: Gallery) -> dict[str, Any]:
    results, views = bundle.results, bundle.views
    found = (all_factors := factors(results))[: summary.MOST_FACTORS]
    is_table = results.data.kind == "table"
    sizes = [gallery.keep("explained", latent_plots.size_figure(results, "explained"))]
    if results.latents[0].kl is not None:
        sizes.append(gallery.keep("kl", latent_plots.size_figure(results, "kl")))
    posterior, scatter = None, None
    if "posterior_mean" in views:
        mean, sd = views["posterior_mean"], views.get("posterior_sd")
        posterior = gallery.keep("posterior", latent_plots.posterior_figure(results, mean, sd))
        if len(found) > 1:
            scatter = gallery.keep("scores", latent_plots.scatter_figure(results, mean))
    scree = results.scree and levels.scree_figure(results.scree, results.factor_counts)
    return dict(
        results=results,
        summary=summary,
        factors=found,
        all_factors=all_factors,
        words=Wording.of(results),
        group_tables=_group_tables(results, all_factors, gallery),
        elsewhere=groups.elsewhere(results),
        invariance=groups.invariance_tables(results),
        unreported=levels.unreported(results),
        evaluators=[_evaluator(bundle, label, gallery) for label in results.evaluators],
        loadings=matrices.loading_heatmap(results) if is_table else None,
        sizes=sizes,
        scree=scree and gallery.keep("scree", scree),
        criteria=levels.CRITERIA,
        nesting=levels.nesting(results.levels),
        seed_agreement=_seed_agreement(results),
        evaluator_agreement=_evaluator_agreement(results),
        traversals=traversals(bundle, found, gallery),
        examples=images.examples(bundle, gallery),
        posterior=posterior,
        scatter=scatter,
        correlations=_correlations(results),
        effects=_effects(results),
        significance=SIGNIFICANCE,
        training=training_figures(bundle.histories, gallery),
        config=_settings(results, whole=False),
        whole_config=_settings(results, whole=True),
        **_feature_fit(results, gallery),
    )


def _group_tables(results: Results, found: list[Factor], gallery: Gallery) -> dict[str, Heatmap]:
    """The mean scores by group, for the annotations that the factors track most closely."""
    shares = {one.annotation: one.share for one in sorted(results.annotations, key=_share)}
    tracked = sorted(groups.tracked_groups(results, found), key=lambda g: -shares[g.annotation])
    tables = {
        one.annotation: matrices.group_heatmap(results, one) for one in tracked[:_GROUP_TABLES]
    }
    for name, table in tables.items():
        caption = f"Mean score by {name}, in standard deviations."
        gallery.keep(f"groups_{name}", matrices.table_figure(table, caption, caption))
    return tables


def _share(effect: AnnotationEffect) -> float:
    return effect.share


def _settings(results: Results, whole: bool) -> str:
    """The config as YAML. Unless `whole`, it lacks the options that quote the data's values."""
    settings = without_paths(results.model_dump(mode="json", include={"settings"})["settings"])
    for option in ("na_values", "levels") * (not whole):
        if settings.get("data", {}).get(option):
            settings["data"][option] = "(left out)"
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def _title(results: Results, label: str) -> str:
    """An evaluator's title, with its label where it ran under another name."""
    result = results.evaluators[label]
    return (result.title or label) if label == result.evaluator else f"{result.title}: {label}"


def _evaluator(bundle: Bundle, label: str, gallery: Gallery) -> _Evaluator:
    results = bundle.results
    result, title = results.evaluators[label], _title(results, label)
    heading = canvas.drawable(title, 50, "Associations")
    table, maps = None, None
    if result.matrix is not None and results.data.kind == "image":
        maps = images.latent_maps(results, result.matrix, result.condition_rows, heading)
        gallery.keep(f"{label}_maps", maps)
    elif result.matrix is not None:
        selection = matrices.select(results, result.matrix)
        table = matrices.association_heatmap(
            results, selection, result.matrix, result.condition_rows
        )
        figure = matrices.association_figure(results, selection, result.matrix, heading)
        gallery.keep(f"{label}_heatmap", figure)
    figures = {
        name: _given_picture(bundle.figures[path], f"{title}: {name}")
        for name, path in result.figures.items()
        if path in bundle.figures
    }
    words = Wording.of(results)
    tables = {name: table_heatmap(table, words) for name, table in result.tables.items()}
    return _Evaluator(title, result, table, maps, tables, figures)


def _given_picture(png: bytes, alt: str) -> Picture:
    width, height = Image.open(io.BytesIO(png)).size
    scale = min(1, _WIDEST_FIGURE / width)
    return Picture(lambda: png, alt, round(width * scale), round(height * scale))


def _by_factor(results: Results, rows: dict[str, Any]) -> Heatmap | None:
    """Correlations, given for each latent, as a table with a column for each factor."""
    shown = results.informative[: matrices.MOST_COLUMNS]
    if not rows or not shown:
        return None
    values = np.array([np.asarray(row)[shown] for row in rows.values()])
    names, note = [results.latents[k].name for k in shown], matrices.factors_left_out(results)
    return heatmap(values, list(rows), names, signed=True, peak=1, note=note)


def _seed_agreement(results: Results) -> Heatmap | None:
    others = [seed for seed in results.seeds if seed.name != results.reference_seed]
    prefix = "seed " if results.model.trained_here else ""
    return _by_factor(results, {prefix + seed.name: seed.agreement for seed in others})


def _evaluator_agreement(results: Results) -> Heatmap | None:
    rows = {
        _title(results, label): result.agreement
        for label, result in results.evaluators.items()
        if result.agreement is not None and label != results.aligned_on
    }
    return _by_factor(results, rows)


def _correlations(results: Results) -> Heatmap | None:
    shown = results.informative[: matrices.MOST_COLUMNS]
    rows = {results.latents[k].name: results.latent_correlations[k] for k in shown}
    return _by_factor(results, rows) if len(shown) > 1 else None


def _effects(results: Results) -> list[AnnotationEffect]:
    """The largest effects, and each annotation's largest, so that none goes unmentioned."""
    ranked = sorted(results.annotations, key=lambda effect: -effect.share)
    best = {effect.annotation: effect for effect in reversed(ranked)}
    kept = [e for i, e in enumerate(ranked) if i < _LARGEST_EFFECTS or best[e.annotation] is e]
    return kept[:_MOST_EFFECTS]


def _feature_fit(results: Results, gallery: Gallery) -> dict[str, Any]:
    """Each feature's R²: lists of (name, value) by heading, and a figure where there are many."""
    r2 = results.feature_r2
    known = np.flatnonzero(np.isfinite(r2))
    if not len(known):
        return {"r2_lists": {}, "r2_figure": None}
    if results.data.kind == "image":
        picture = images.pixel_maps([("", r2)], results.data.shape, "R² of each pixel", set())
        return {"r2_lists": {}, "r2_figure": gallery.keep("feature_r2", picture)}
    ranked = [(results.features[j], r2[j]) for j in known[np.argsort(-r2[known], kind="stable")]]
    if len(ranked) <= _ALL_R2_UP_TO:
        return {"r2_lists": {"R² of each feature": ranked}, "r2_figure": None}
    figure, axes = canvas.single_axes("Number of features, by R²")
    axes.hist(r2[known].clip(0, 1), bins=40, range=(0, 1), color=canvas.BLUE)
    axes.set_xlabel("R² (below 0 counts as 0)")
    alt = f"Histogram of the features' R², whose median is {np.median(r2[known]):.2f}"
    return {
        "r2_lists": {"Best explained": ranked[:_R2_EXTREMES], "Worst": ranked[-_R2_EXTREMES:]},
        "r2_figure": gallery.keep("feature_r2", canvas.finish(figure, alt)),
    }
