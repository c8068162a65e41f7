"""The page that sets several models side by side."""

import math
from dataclasses import dataclass
from itertools import cycle

from pythae_bf.report import canvas
from pythae_bf.report.document import Gallery, Picture, Report, fill
from pythae_bf.report.text import fixed, in_prose, measure_title, number
from pythae_bf.results.comparison import ComparedModel, Comparison, Measure, PairedDifference

_ERROR = "reconstruction_l2"
_INDICES = ("lssi", "lssi_info")
_COLOURS = (
    canvas.BLUE,
    canvas.ORANGE,
    canvas.TEAL,
    canvas.PURPLE,
    "#b8326e",
    "#8a7a10",
    canvas.INK,
)
_MARKERS = "osD^vP"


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
    gallery = Gallery()
    keys = dict.fromkeys(key for model in comparison.models for key in model.measures)
    kinds = [*_INDICES, _ERROR]
    ordered = sorted(keys, key=lambda key: [*kinds, key.split(".")[0]].index(key.split(".")[0]))
    lines = [_line(comparison, key) for key in ordered]
    plots = []
    for line in lines:
        models = [m for m in comparison.models if {line.key, _ERROR} <= m.measures.keys()]
        if line.key.startswith("lssi.") and models:
            plots.append(gallery.keep(f"{line.key}_and_reconstruction", _trade_off(models, line)))
    return fill(
        "comparison.html",
        gallery,
        comparison=comparison,
        lines=lines,
        leaders=_leaders(comparison, lines),
        plots=plots,
    )


def _line(comparison: Comparison, key: str) -> _Line:
    label, sign = measure_title(key), -1 if key == _ERROR else int(key.split(".")[0] in _INDICES)
    measures = [model.measures.get(key) for model in comparison.models]
    merits = [math.nan if measure is None else sign * measure.value for measure in measures]
    known = {merit for merit in merits if math.isfinite(merit)}
    best = [len(known) > 1 and merit == max(known) for merit in merits]
    differences = {d.label: d for d in comparison.differences if d.measure == key}
    return _Line(key, label, sign, measures, best, differences)


def _leaders(comparison: Comparison, lines: list[_Line]) -> list[str]:
    """Who comes first on separation and on reconstruction, in sentences."""
    sentences = []
    for line in lines:
        labels = [m.label for m, best in zip(comparison.models, line.best, strict=True) if best]
        if labels and not line.key.startswith("lssi_info."):
            feat = "lowest reconstruction error" if line.key == _ERROR else f"highest {line.label}"
            sentences.append(
                f"{in_prose(labels)} {'has' if len(labels) == 1 else 'have'} the {feat}."
            )
    intervals = [d.interval for d in comparison.differences if d.interval]
    if intervals and all(low <= 0 <= high for low, high in intervals):
        first = comparison.models[0].label
        sentences.append(f"But no difference from {first} is beyond the luck of the seeds.")
    return sentences


def _trade_off(models: list[ComparedModel], line: _Line) -> Picture:
    """Separation against reconstruction: a large mark for each model, and a small one per seed."""
    columns = 4 if max(len(model.label) for model in models) <= 10 else 2
    key_height = 0.2 * -(-len(models) // columns)
    figure = canvas.new_figure(3.3 + key_height)
    heading = canvas.drawable(line.label, 50, "LSSI")
    canvas.write(figure, 0.05, 3.14 + key_height, heading, weight="bold")
    axes = canvas.add_axes(figure, 0.62, 0.45, canvas.WIDTH - 0.75, 2.45)
    points = []
    for place, (model, colour, marker) in enumerate(zip(models, cycle(_COLOURS), cycle(_MARKERS))):
        error, index = model.measures[_ERROR], model.measures[line.key]
        if len(error.by_seed) == len(index.by_seed):
            axes.plot(error.by_seed, index.by_seed, marker, color=colour, ms=4, alpha=0.45, mew=0)
        # Matplotlib leaves a label that starts with an underscore out of the legend.
        label = f" {canvas.drawable(model.label, 26, f'model {place + 1}')}"
        axes.plot(error.value, index.value, marker, color=colour, ms=8, alpha=0.8, label=label)
        points.append(f"{model.label} {fixed(index.value)} at {number(error.value)}")
    axes.set_xlabel("reconstruction error (lower is better)")
    axes.set_ylabel("separation (higher is better)")
    axes.margins(0.1)
    canvas.add_legend(axes, columns)
    return canvas.finish(figure, f"{line.label} against reconstruction error: {'; '.join(points)}")
