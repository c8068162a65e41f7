"""What happens to the decoded data as one latent or condition moves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pythae_bf.report import canvas
from pythae_bf.report.document import Gallery, Picture
from pythae_bf.report.factors import Factor
from pythae_bf.report.images import contact_sheet, mosaic
from pythae_bf.report.text import LONGEST_NAME, in_prose, number, shortened
from pythae_bf.report.wording import Wording
from pythae_bf.results.bundle import Bundle

_PANELS = 4
_PANEL_HEIGHT, _LINE_HEIGHT = 1.5, 0.16
_TITLE_LETTERS, _TITLE_LINES = 28, 6
_MOST_CURVE_FIGURES = 16
_MOST_CONDITIONS = 8


@dataclass(frozen=True)
class Traversal:
    """`span` says what the latent or condition ran over, and `features` which were drawn.

    `mailed` is what the page itself may show: not the user's images, nor the levels of a
    condition, which may be people.
    """

    name: str
    is_condition: bool
    span: str
    features: list[str]
    picture: Picture
    mailed: Picture | None
    own: Picture | None = None
    """The user's images in the order of a factor, or one of each of a category's `levels`."""
    levels: int = 0


def traversals(bundle: Bundle, factors: list[Factor], gallery: Gallery) -> list[Traversal]:
    """Those of the factors, then those of the conditions, as far as the views hold them."""
    if bundle.results.data.kind == "table":
        factors = factors[:_MOST_CURVE_FIGURES]
    panels = {f"latent{factor.position}": _panel_count(factor) for factor in factors}
    panels |= {f"condition{i}": _PANELS for i in range(_MOST_CONDITIONS)}
    drawn, words = [], Wording.of(bundle.results)
    for key, count in panels.items():
        parts = {
            name.removeprefix(f"{key}_"): values
            for name, values in bundle.views.items()
            if name.startswith(f"{key}_")
        }
        if not parts:
            continue
        name, grid, is_condition = str(parts["name"]), parts["grid"], key.startswith("condition")
        if grid.dtype.kind == "U":
            span = f"over {in_prose(grid.tolist(), len(grid))}"
        else:
            span = f"from {number(grid[0])} to {number(grid[-1])}"
        if "strips" in parts:
            features = []
            picture = mosaic(parts["strips"], f"Example images as {name} moves {span}")
            alt = f"The average image as {name} moves {span}"
            mailed = mosaic(parts["typical"], alt) if "typical" in parts else None
        else:
            features = [words.both(bundle.results.features[j]) for j in parts["features"][:count]]
            mailed = picture = _curves(parts, features, is_condition)
        stem = name if is_condition else f"z{int(key.removeprefix('latent')) + 1}"
        gallery.keep(f"traversal_{stem}", picture)
        mailed = None if grid.dtype.kind == "U" else mailed
        own = _own_images(parts)
        drawn.append(Traversal(name, is_condition, span, features, picture, mailed, *own))
    return drawn


def _own_images(parts: Mapping[str, NDArray[Any]]) -> tuple[Picture | None, int]:
    if "levels" in parts:
        alt = f"One image of each category of {parts['name']}"
        return contact_sheet(parts["levels"][0], alt), len(parts["levels"][0])
    alt = f"Your own images in the order of {parts['name']}, alike in the other factors"
    return mosaic(parts["matched"], alt) if "matched" in parts else None, 0


def _panel_count(factor: Factor) -> int:
    """An even number, to fill the figure, and enough to show each curve that the findings name."""
    curved = [
        i
        for i, response in enumerate(factor.leading)
        if response.direction == "no single direction"
    ]
    count = max(min(len(factor.leading), _PANELS), max(curved, default=0) + 1)
    return count + count % 2


def _level_labels(levels: list[str]) -> list[str]:
    """Short names, or else places in the caption's list, where short names would be alike."""
    places = [f"#{i + 1}" for i in range(len(levels))]
    labels = [canvas.drawable(name, 9, place) for name, place in zip(levels, places, strict=True)]
    return labels if len(set(labels)) == len(labels) else places


def _curves(parts: Mapping[str, NDArray[Any]], features: list[str], is_condition: bool) -> Picture:
    """A panel for each feature, since each has units of its own."""
    grid, name = parts["grid"], str(parts["name"])
    levels = grid.dtype.kind == "U"
    colour = canvas.PURPLE if is_condition else canvas.BLUE
    labels = _level_labels(grid.tolist()) if levels else []
    upright = len("  ".join(labels)) > 20
    titles = [
        canvas.drawable(feature, _TITLE_LETTERS, f"feature {j + 1}", _TITLE_LINES)
        for feature, j in zip(features, parts["features"], strict=False)
    ]
    wrapped = _LINE_HEIGHT * max((title.count("\n") for title in titles), default=0)
    step = _PANEL_HEIGHT + wrapped + (0.45 if upright else 0)
    height = step * -(-len(features) // 2) + 0.2
    figure = canvas.new_figure(height)
    stories = []
    for panel, feature in enumerate(features):
        left, top = (panel % 2) * canvas.WIDTH / 2, height - (panel // 2) * step - wrapped
        canvas.write(figure, left + 0.08, top - 0.21, titles[panel], va="bottom")
        axes = canvas.add_axes(figure, left + 0.64, top - 1.25, 1.56, 0.95)
        low, mean, high = parts["curves"][:, :, panel]
        if levels:
            across = np.arange(len(grid))
            axes.vlines(across, low, high, color=colour, alpha=0.25, linewidth=5)
            axes.plot(across, mean, "o", color=colour, markersize=4)
            axes.set_xticks(across, labels, rotation=90 if upright else 0)
            axes.set_xlim(-0.5, len(grid) - 0.5)
        else:
            axes.fill_between(grid, low, high, color=colour, alpha=0.14, linewidth=0)
            axes.plot(grid, mean, color=colour, linewidth=1.8)
            axes.margins(x=0)
            axes.locator_params(axis="x", nbins=3, min_n_ticks=2)
        values = ", ".join(number(value) for value in mean[[0, len(mean) // 2, -1]])
        stories.append(f"{shortened(feature, LONGEST_NAME)} {values}")
    label = canvas.drawable(name, 50, "the condition" if is_condition else "the factor")
    label = label if is_condition else f"score on {label}"
    canvas.write(figure, canvas.WIDTH / 2 + 0.2, 0.11, label, ha="center", color=canvas.MUTED)
    alt = f"Features at the start, middle and end of the range of {name}: {'; '.join(stories)}"
    return canvas.finish(figure, alt)
