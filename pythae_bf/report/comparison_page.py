"""The page that sets several models side by side."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any

import pandas as pd

from pythae_bf._utils.messages import counted
from pythae_bf.report import canvas
from pythae_bf.report.document import Gallery, Picture, Report, fill
from pythae_bf.report.sweep_figures import COLOURS, MARKERS, sweep_figures
from pythae_bf.report.text import fixed, in_prose, measure_title, number
from pythae_bf.results.comparison import ComparedModel, Comparison, Measure, PairedDifference

_ERROR = "reconstruction_l2"
_INDICES = ("lssi", "lssi_info")
_MOST_RANKINGS, _MOST_WARNINGS = 6, 5


@dataclass(frozen=True)
class _Line:
    """One measure across the models. `sign` is 1 where more is better, and 0 where unknown."""

    key: str
    label: str
    sign: int
    measures: list[Measure | None]
    best: list[bool]
    differences: dict[str, PairedDifference]


def comparison_page(comparison: Comparison) -> Report:
    gallery, lines = Gallery(), [_line(comparison, key) for key in measure_titles(comparison)]
    groups = list(dict.fromkeys(found.group for found in comparison.rank_correlations))
    rankings = [_ranking(comparison, group, lines) for group in groups[:_MOST_RANKINGS]]
    shared: dict[str, Any] = {"comparison": comparison, "lines": lines}
    shared |= {"rankings": [r for r in rankings if r], "leaders": outcome(comparison)}
    if comparison.sweep:
        scores = [line.key for line in lines]
        figures = {
            key: sweep_figures(comparison, key, scores, gallery)
            for key, values in comparison.sweep.items()
            if len(values) > 1
        }
        shared |= {"figures": figures, "most_warnings": _MOST_WARNINGS, "title_of": _cell_title}
        return fill("sweep.html", gallery, **shared)
    plots = []
    for line in lines:
        models = [m for m in comparison.models if {line.key, _ERROR} <= m.measures.keys()]
        if line.key.startswith("lssi.") and len({model.group for model in models}) == 1:
            plots.append(gallery.keep(f"{line.key}_and_reconstruction", _trade_off(models, line)))
    return fill("comparison.html", gallery, plots=plots, **shared)


def measure_titles(comparison: Comparison) -> dict[str, str]:
    """What each measure is called, in the order in which they are shown."""
    keys = dict.fromkeys(key for model in comparison.models for key in model.measures)
    kinds = [*_INDICES, _ERROR]
    ordered = sorted(keys, key=lambda key: [*kinds, key.split(".")[0]].index(key.split(".")[0]))
    return {key: measure_title(key) for key in ordered}


def _line(comparison: Comparison, key: str) -> _Line:
    label, sign = measure_title(key), -1 if key == _ERROR else int(key.split(".")[0] in _INDICES)
    measures = [model.measures.get(key) for model in comparison.models]
    groups = [model.group for model in comparison.models]
    merits = pd.Series(
        [m and sign * (m.mean if comparison.sweep else m.value) for m in measures], dtype=float
    )
    alike = merits.groupby(groups)
    best = (merits == alike.transform("max")) & (alike.transform("nunique") > 1)
    differences = {d.label: d for d in comparison.differences if d.measure == key}
    return _Line(key, label, sign, measures, best.tolist(), differences)


def _ranking(comparison: Comparison, group: int, lines: list[_Line]) -> dict[str, Any] | None:
    """What each score picks in one group, and its correlations with the scores before it."""
    models = [model for model in comparison.models if model.group == group]
    pairs = {
        frozenset((found.first, found.second)): found.spearman
        for found in comparison.rank_correlations
        if found.group == group and found.over == "cells"
    }
    ranked = [line for line in lines if any(line.key in pair for pair in pairs)]
    scores = []
    for place, line in enumerate(ranked):
        merits = {
            model.label: (line.sign or 1) * model.measures[line.key].mean
            for model in models
            if line.key in model.measures
        }
        top = max(merits.values())
        picks = [label for label, merit in merits.items() if merit == top]
        earlier = [pairs.get(frozenset((line.key, other.key))) for other in ranked[:place]]
        pick = picks[0] if len(picks) == 1 else f"a tie of {len(picks)}"
        scores.append({"title": line.label, "pick": pick, "correlations": earlier})
    return (
        {"rows": len(models), "title": models[0].data_setting, "scores": scores} if scores else None
    )


def _cell_title(model: ComparedModel) -> str:
    """A row's model, with the swept values that make it this row."""
    if not model.setting:
        return model.variant or model.label
    values = ", ".join(f"{key} = {value}" for key, value in model.setting.items())
    return f"{model.variant or model.model} ({values})"


def outcome(comparison: Comparison) -> list[str]:
    """The result in sentences: who comes first, whether that is luck, and what was found."""
    models = comparison.models
    if not models:
        return []
    fewest, most = (pick(model.n_informative for model in models) for pick in (min, max))
    found = counted(most, "factor") if fewest == most else f"from {fewest} to {most} factors"
    count = f"The {'model' if len(models) == 1 else 'models'} found {found}."
    if len({model.group for model in models}) > 1:
        return [f"The models were fitted to different data, so they are not ranked. {count}"]
    lines = [_line(comparison, key) for key in measure_titles(comparison)]
    feats: dict[tuple[str, ...], list[str]] = {}
    first = next((line for line in lines if line.key.startswith("lssi.")), None)
    for line in lines:
        best = tuple(_cell_title(m) for m, top in zip(models, line.best, strict=True) if top)
        if best and (line is first or line.key == _ERROR):
            feat = (
                "most cleanly separated factors" if line is first else "lowest reconstruction error"
            )
            feats.setdefault(best, []).append(f"the {feat}")
    clauses = [
        f"{in_prose(best, 3)} {'has' if len(best) == 1 else 'have'} {in_prose(own)}"
        for best, own in feats.items()
    ]
    sentences = [f"{', and '.join(clauses)}."] * bool(clauses)
    differences = [
        one
        for one in comparison.differences
        if one.interval and one.measure in (_ERROR, first and first.key)
    ]
    paired = len({one.label for one in differences}) == len(models) - 1 > 0
    if paired and all(
        one.interval and one.interval[0] <= 0 <= one.interval[1] for one in differences
    ):
        base = next((m for m in models if m.label == differences[0].baseline), models[0])
        sentences.append(
            f"On these two scores, however, no difference from {_cell_title(base)} is larger than "
            "the random variation between seeds."
        )
    return [*sentences, count]


def _trade_off(models: list[ComparedModel], line: _Line) -> Picture:
    """Separation against reconstruction: a large mark for each model, and a small one per seed."""
    columns = 4 if max(len(model.label) for model in models) <= 10 else 2
    labels = [canvas.drawable(m.label, 26, f"model {k + 1}", 3) for k, m in enumerate(models)]
    lines = max(label.count("\n") + 1 for label in labels)
    key_height = (0.05 + 0.15 * lines) * -(-len(models) // columns)
    figure = canvas.new_figure(3.3 + key_height)
    heading = canvas.drawable(line.label, 50, "LSSI")
    canvas.write(figure, 0.05, 3.14 + key_height, heading, weight="bold")
    axes = canvas.add_axes(figure, 0.62, 0.45, canvas.WIDTH - 0.75, 2.45)
    points = []
    for place, (model, colour, marker) in enumerate(zip(models, cycle(COLOURS), cycle(MARKERS))):
        error, index = model.measures[_ERROR], model.measures[line.key]
        if len(error.by_seed) == len(index.by_seed):
            axes.plot(error.by_seed, index.by_seed, marker, color=colour, ms=4, alpha=0.45, mew=0)
        # Matplotlib leaves a label that starts with an underscore out of the legend.
        label = f" {labels[place]}"
        axes.plot(error.value, index.value, marker, color=colour, ms=8, alpha=0.8, label=label)
        points.append(f"{model.label} {fixed(index.value)} at {number(error.value)}")
    axes.set_xlabel("reconstruction error (lower is better)")
    axes.set_ylabel("separation (higher is better)")
    axes.margins(0.1)
    canvas.add_legend(axes, columns)
    return canvas.finish(figure, f"{line.label} against reconstruction error: {'; '.join(points)}")
