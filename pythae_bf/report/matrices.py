"""Latent-by-feature matrices of a table: which part to show, on the page and as a figure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from pythae_bf._utils.messages import counted
from pythae_bf.api import FloatArray, IntArray
from pythae_bf.report import canvas
from pythae_bf.report.document import Picture
from pythae_bf.report.heatmap import Heatmap, heatmap
from pythae_bf.report.text import in_prose, number
from pythae_bf.report.wording import Wording
from pythae_bf.results.format import GroupScores, Results

MOST_COLUMNS = 48
"""A heatmap has a column for so many factors, and says if there are more."""
_ALL_FEATURES_UP_TO = 100
_MOST_GROUPS = 40
_SELECTED_FEATURES = 48
_COLUMNS_WITH_NOISE = 8
# A feature that responds less than this, relative to the strongest, joins no factor's group.
_UNMOVED = 0.2


@dataclass(frozen=True)
class Selection:
    """The latents and features that a heatmap shows, in order."""

    latents: list[int]
    features: IntArray


def select(results: Results, matrix: FloatArray) -> Selection:
    """Features grouped by the factor that moves them most, in one order for every matrix.

    Of very many features, each factor's top few in `matrix`: a sparse method picks other ones.
    """
    factors = results.informative[:MOST_COLUMNS]
    # Where there is room, the latents that were turned down are shown too, to let the reader judge.
    noise = [
        k for k, latent in enumerate(results.latents) if latent.verdict in ("noise", "artefact")
    ]
    latents = factors + noise[: max(0, _COLUMNS_WITH_NOISE - len(factors))] or [0]
    if len(latents) == len(results.latents) - 1:  # one more column, whether merged or not
        latents = [*range(len(results.latents))]
    leading = factors or latents
    if len(results.features) <= _ALL_FEATURES_UP_TO:
        sizes = np.nan_to_num(results.responses[leading])
        largest = sizes.max(axis=0)
        group = np.where(largest < _UNMOVED * largest.max(), len(leading), sizes.argmax(axis=0))
        return Selection(latents, np.lexsort((-largest, group)))
    each = int(np.clip(_SELECTED_FEATURES // len(leading), 4, 12))
    sizes = np.nan_to_num(matrix[leading])
    top = np.argsort(-sizes, axis=1, kind="stable")[:, :each]
    tied = top[np.take_along_axis(sizes, top, axis=1) > 0]
    return Selection(latents, np.array([*dict.fromkeys(tied if len(tied) else top[0])]))


def association_heatmap(
    results: Results, selection: Selection, matrix: FloatArray, conditions: Mapping[str, FloatArray]
) -> Heatmap:
    """Features down and latents across, with the latents that are left out merged in a column."""
    columns = _headings(results, selection)
    lines = [matrix[k] for k in selection.latents]
    notes = [_note(results, selection)]
    rest = np.delete(matrix, selection.latents, axis=0)
    if len(rest):
        columns.append("rest")
        lines.append(rest.max(axis=0))
        notes.append(f"“rest” is the largest entry of the {counted(len(rest), 'other latent')}.")
    if conditions:
        notes.append(
            f"The model was given {in_prose(conditions)} as known input, so no latent is involved "
            "there."
        )
    return heatmap(
        np.array([*lines, *conditions.values()])[:, selection.features].T,
        columns=[*columns, *conditions],
        **_rows(results, selection),
        peak=float(np.nan_to_num(matrix[:, selection.features]).max()),
        note=" ".join(notes).strip(),
    )


def loading_heatmap(results: Results) -> Heatmap:
    selection = select(results, results.responses)
    return heatmap(
        results.loadings[selection.latents][:, selection.features].T,
        columns=_headings(results, selection),
        signed=True,
        note=_note(results, selection),
        **_rows(results, selection),
    )


def group_heatmap(results: Results, found: GroupScores) -> Heatmap:
    """Groups down and factors across. Each group stands under the factor that it is far out on."""
    means = found.means[:MOST_COLUMNS]
    shown = np.argsort(-np.abs(means).max(axis=0), kind="stable")[:_MOST_GROUPS]
    shown = shown[np.argsort(np.abs(means[:, shown]).argmax(axis=0), kind="stable")]
    most = f"These are the {len(shown)} most distinct of {len(found.groups):,} groups."
    return heatmap(
        means[:, shown].T,
        [found.groups[g] for g in shown],
        [results.names[k] for k in results.informative[:MOST_COLUMNS]],
        signed=True,
        peak=float(np.clip(np.abs(means).max(), 1, 3)),
        note=f"{most * (len(shown) < len(found.groups))} {factors_left_out(results)}".strip(),
        labels=[f"({counted(found.rows[g], 'row')})" for g in shown],
    )


def factors_left_out(results: Results, shown: int = MOST_COLUMNS) -> str:
    count = len(results.informative)
    return f"These are the {shown} largest of the {count:,} factors." * (count > shown)


def _rows(results: Results, selection: Selection) -> dict[str, Any]:
    words, features = Wording.of(results), [results.features[j] for j in selection.features]
    return {"rows": [*map(words.name, features)], "labels": [*map(words.label, features)]}


def _headings(results: Results, selection: Selection) -> list[str]:
    names = {k: results.latents[k].name for k in selection.latents}
    return [name if k in results.informative else f"({name})" for k, name in names.items()]


def _note(results: Results, selection: Selection) -> str:
    shown, total = len(selection.features), len(results.features)
    notes = [f"These are the {shown} leading features, out of {total:,}."] if shown < total else []
    notes += filter(None, [factors_left_out(results)])
    if not set(selection.latents) <= set(results.informative):
        notes.append("A latent in brackets does not count as a factor.")
    return " ".join(notes)


def association_figure(
    results: Results, selection: Selection, matrix: FloatArray, title: str
) -> Picture:
    """The heatmap for slides and papers: latents down, as in the bfVAE paper."""
    values = np.nan_to_num(
        matrix[: max(MOST_COLUMNS, max(selection.latents) + 1), selection.features]
    )
    words, few = Wording.of(results), len(selection.features) <= 30
    names = [
        canvas.drawable(words.both(results.features[j]), *room)
        for j in selection.features
        for room in [(48, f"feature {j + 1}", 2) if few else (80, f"feature {j + 1}", 1)]
    ]
    step = 0.34 if few else 0.14
    width, height = step * len(names), min(0.26 * len(values), 8)
    below = 0.3 + 0.085 * canvas.widest(names)
    labels = [latent_label(results, k, 60) for k in range(len(values))]
    left = max(0.5, 0.15 + 0.085 * max(map(len, labels)))
    figure = canvas.new_figure(below + height + 0.45, max(left + width + 1, canvas.WIDTH))
    canvas.write(figure, 0.05, below + height + 0.27, title, weight="bold")
    axes = canvas.add_axes(figure, left, below, width, height)
    peak = float(values.max()) or 1.0
    axes.imshow(values, canvas.STRENGTH, vmin=0, vmax=peak, aspect="auto", interpolation="nearest")
    axes.set_axis_off()
    # Plain text draws several times as fast as ticks do.
    for j, name in enumerate(names):
        canvas.write(
            figure, left + (j + 0.5) * step, below - 0.06, name, rotation=90, ha="center", va="top"
        )
    for k in range(0, len(values), 1 + len(values) // 50):
        middle = below + height * (1 - (k + 0.5) / len(values))
        canvas.write(figure, left - 0.06, middle, labels[k], ha="right")
    colour_scale(figure, left + width + 0.15, below, height, peak)
    return canvas.finish(figure, f"Heatmap of {title}")


def table_figure(table: Heatmap, alt: str, caption: str = "") -> Picture:
    """A heatmap for a paper, with each value in its cell, and a `caption` below."""
    names = [
        canvas.drawable(f"{name}  {label}", 52, f"row {j + 1}", 4)
        for j, ((name, _), label) in enumerate(zip(table.rows, table.labels, strict=True))
    ]
    headings = [canvas.drawable(one, 24, f"z{k + 1}", 3) for k, one in enumerate(table.columns)]
    longest, wide = canvas.widest(headings), 0.52
    left, upright = 0.2 + 0.075 * canvas.widest(names), longest > 5
    width = wide * len(headings)
    caption = canvas.drawable(caption, int((left + width) / 0.075), "", 12)
    bottom = 0.1 + 0.17 * len(caption.splitlines())
    edges = np.cumsum([0, *(0.03 + 0.16 * len(name.split("\n")) for name in names)])
    top = bottom + edges[-1]
    figure = canvas.new_figure(top + 0.25 + 0.08 * longest * upright, left + width + 0.1)
    axes = canvas.add_axes(figure, left, bottom, width, edges[-1])
    colours = [[to_rgb(cell.colour) for cell in cells] for _, cells in table.rows]
    axes.pcolormesh(np.arange(len(headings) + 1), -edges, colours)
    axes.set_axis_off()
    canvas.write(figure, 0.05, 0.04, caption, va="bottom", color=canvas.MUTED)
    for k, heading in enumerate(headings):
        style = {"ha": "center", "va": "bottom", "weight": "bold", "rotation": 90 * upright}
        canvas.write(figure, left + wide * (k + 0.5), top + 0.05, heading, **style)
    for j, (name, (_, cells)) in enumerate(zip(names, table.rows, strict=True)):
        middle = top - edges[j : j + 2].mean()
        canvas.write(figure, left - 0.06, middle, name, ha="right")
        for k, cell in enumerate(cells):
            colour = "white" if cell.dark else canvas.MUTED if cell.faint else canvas.INK
            style = {"ha": "center", "color": colour, "fontsize": canvas.FONT_SIZE - 1.5}
            canvas.write(figure, left + wide * (k + 0.5), middle, cell.text, **style)
    return canvas.finish(figure, alt)


def latent_label(results: Results, k: int, length: int, lines: int = 1) -> str:
    """A latent's name for a figure, or its number where no font has it."""
    return canvas.drawable(results.latents[k].name, length, f"z{k + 1}", lines)


def colour_scale(
    figure: Figure, left: float, bottom: float, height: float, peak: float, gamma: float = 1
) -> None:
    """An upright bar of `canvas.STRENGTH` from 0 to `peak`, placed in inches."""
    axes = canvas.add_axes(figure, left, bottom, 0.1, height)
    axes.imshow(
        np.linspace(1, 0, 64)[:, None] ** gamma, canvas.STRENGTH, aspect="auto", origin="upper"
    )
    axes.set_axis_off()
    canvas.write(figure, left + 0.15, bottom + height, number(peak, 2), va="top")
    canvas.write(figure, left + 0.15, bottom, "0", va="bottom")
