"""Each score of a sweep against each swept key."""

import io
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, NullLocator

from pythae_bf.report import canvas
from pythae_bf.report.document import Gallery, Picture
from pythae_bf.report.text import measure_title, number, setting
from pythae_bf.results.comparison import ComparedModel, Comparison

COLOURS = (canvas.BLUE, canvas.ORANGE, canvas.TEAL, canvas.PURPLE, "#b8326e", "#8a7a10", canvas.INK)
MARKERS = "osD^vP"
_MOST_LINES = 12
_MOST_TICKS = 8
_LOG_SPAN = 20

Lines = dict[str, list[ComparedModel]]


def sweep_figures(
    comparison: Comparison, key: str, scores: Sequence[str], gallery: Gallery
) -> tuple[list[Picture], list[str]]:
    """A figure for each score, kept as PNG and PDF, and the keys that the lines average over."""
    others = [other for other, values in comparison.sweep.items() if other != key and values[1:]]
    # Scores on other data are the last to be averaged.
    apart = sorted(others, key=lambda other: other.split(".")[0] != "data")
    while len(lines := _lines(comparison, apart)) > _MOST_LINES and apart:
        apart.pop()
    pictures = [_figure(lines, key, comparison.sweep[key], score, gallery) for score in scores]
    return pictures, [other for other in others if other not in apart]


def _lines(comparison: Comparison, keys: Sequence[str]) -> Lines:
    several = len({model.variant for model in comparison.models}) > 1
    lines: Lines = {}
    for model in comparison.models:
        words = [_named(key, model.setting[key]) for key in keys if key in model.setting]
        lines.setdefault(", ".join([model.variant] * several + words), []).append(model)
    return lines


def _named(key: str, value: float | str) -> str:
    short = key.rpartition(".")[2]
    return str(value) if short in ("name", "source", "data", "model") else f"{short} {value}"


def _figure(
    lines: Lines, key: str, values: Sequence[float | str], score: str, gallery: Gallery
) -> Picture:
    title = measure_title(score)
    columns = 3 if max(map(len, lines)) <= 14 else 2 if max(map(len, lines)) <= 24 else 1
    key_height = 0.19 * -(-len(lines) // columns) * any(lines)
    figure = canvas.new_figure(2.9 + key_height)
    canvas.write(
        figure, 0.05, 2.74 + key_height, canvas.drawable(title, 50, "Score"), weight="bold"
    )
    axes = canvas.add_axes(figure, 0.62, 0.45, canvas.WIDTH - 0.75, 2.1)
    places, said = _place(axes, values), []
    for count, (name, colour, marker) in enumerate(zip(lines, cycle(COLOURS), cycle(MARKERS))):
        # Matplotlib leaves a label that starts with an underscore out of the legend.
        label = f" {canvas.drawable(name, 56, f'line {count + 1}')}"
        found: dict[float | None, list[float]] = {}
        for model in lines[name]:
            if measure := model.measures.get(score):
                place = places[model.setting[key]] if key in model.setting else None
                found.setdefault(place, []).extend(measure.by_seed or [measure.value])
        if (level := found.pop(None, None)) is not None:  # the key does not apply to this model
            axes.axhline(
                float(np.mean(level)), color=colour, ls="--", lw=1.1, label=None if found else label
            )
            said.append(f"{name} {number(float(np.mean(level)))}")
        if x := sorted(place for place in found if place is not None):
            mean = np.array([np.mean(found[place]) for place in x])
            sd = [np.std(found[place], ddof=min(1, len(found[place]) - 1)) for place in x]
            joined = "" if any(isinstance(value, str) for value in values) else "-"
            # Categories have room to set the lines' marks side by side.
            at = np.add(x, 0 if joined else 0.5 * ((count + 0.5) / len(lines) - 0.5))
            axes.vlines(at, mean - sd, mean + sd, color=colour, lw=1.1, alpha=0.55)
            axes.plot(at, mean, marker + joined, color=colour, ms=4.5, lw=1.3, label=label)
            said.append(f"{name} {', '.join(map(number, mean[:_MOST_TICKS]))}".strip())
    axes.set_xlabel(canvas.drawable(key, 60, "swept key"))
    if key_height:
        canvas.add_legend(axes, columns)
    picture = canvas.finish(figure, f"{title} against {key}: {'; '.join(said)}")
    _, pdf = picture.png, io.BytesIO()  # The PNG is drawn before the letters change.
    # Letters become outlines: publishers refuse Type 3 fonts, and embedding others is slow.
    for text in figure.findobj(Text):
        text.set_path_effects([patheffects.Normal()])
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return gallery.keep(f"{score}_by_{key}", picture, pdf.getvalue())


def _place(axes: Axes, values: Sequence[float | str]) -> dict[float | str, float]:
    """Set up the horizontal axis, and say where each value lies on it."""
    numbers = sorted(value for value in values if not isinstance(value, str))
    if len(numbers) < len(values):
        places = {value: float(place) for place, value in enumerate(values)}
        axes.set_xlim(-0.5, len(values) - 0.5)
    else:
        places = {value: value for value in numbers}
        gaps = np.diff(numbers)
        if numbers[-1] >= _LOG_SPAN * numbers[0] > 0 and gaps.max() > 2 * gaps.min():
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        elif len(numbers) > _MOST_TICKS or gaps.min() < 0.08 * gaps.sum():
            return places  # labels at the values would run into each other
    ticks = list(places)[:: -(-len(places) // _MOST_TICKS)]
    axes.xaxis.set_major_locator(FixedLocator([places[value] for value in ticks]))
    room = 48 // len(ticks)
    axes.set_xticklabels(canvas.drawable(setting(v), room, f"#{places[v] + 1:g}") for v in ticks)
    return places
