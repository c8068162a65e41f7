"""Figures in one style, made without pyplot and without touching matplotlib's settings."""

import io
import math
import textwrap
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.ticker import Formatter, MaxNLocator
from PIL import Image

from pythae_bf.report.document import Picture
from pythae_bf.report.text import fixed, number, shortened

INK = "#1c2733"
MUTED = "#5b6876"
FAINT = "#c5ccd4"
BLUE = "#1f66ad"
ORANGE = "#c45a10"
PURPLE = "#7a4bb0"
TEAL = "#2a8c8a"
STRENGTH = LinearSegmentedColormap.from_list("strength", ["#f6f8fa", "#9fd0c7", TEAL, "#0b3c49"])
SIGNED = LinearSegmentedColormap.from_list("signed", [ORANGE, "#f6f8fa", BLUE], N=255)

WIDTH = 4.6
"""Inches. A figure this wide is legible on a phone, and two sit side by side on a desk."""
FONT_SIZE = 9.5
_DPI = 168
_CSS_DPI = 96
_FONT = "DejaVu Sans"


class _Ticks(Formatter):
    """Short labels, with as few decimals as tell the ticks apart, and never an offset."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return number(x)

    def format_ticks(self, values: Any) -> list[str]:
        ticks = np.asarray(values, dtype=float)
        if len(ticks) < 2:
            return [number(tick) for tick in ticks]
        size = np.abs(ticks).max()
        power = 0 if 1e-3 <= size < 1e5 else 3 * math.floor(math.log10(size) / 3)
        unit = {0: "", 3: "k", 6: "M"}.get(power, f"e{fixed(power, 0)}")
        ticks = ticks / 10.0**power
        slack = 1e-3 * np.diff(ticks).min()
        places = next((n for n in range(8) if np.abs(ticks.round(n) - ticks).max() < slack), 8)
        return [fixed(tick, places) + (unit if tick else "") for tick in ticks]


class _Figure(Figure):
    """One that a notebook shows, whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        return _drawn(self)


def new_figure(height: float, width: float = WIDTH) -> Figure:
    # Margins are given in inches: a layout engine would draw every figure twice.
    figure = _Figure(figsize=(width, height), dpi=_DPI, facecolor="white")
    figure.set_layout_engine("none")
    return figure


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Plain axes, placed in inches from the lower left corner."""
    across, up = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / up, width / across, height / up))
    axes.set_facecolor("white")
    axes.grid(False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(color=FAINT, labelcolor=MUTED, labelsize=FONT_SIZE - 0.5, length=3, pad=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
        axis.set_major_formatter(_Ticks())
        axis.label.set(color=MUTED, fontsize=FONT_SIZE)
    return axes


def single_axes(heading: str, height: float = 2.6, below: float = 0) -> tuple[Figure, Axes]:
    """A figure with one plot, a heading above it and room for a legend between them.

    `below` inches are left free under the plot.
    """
    figure = new_figure(height)
    write(figure, 0.05, height - 0.16, heading, weight="bold")
    return figure, add_axes(figure, 0.62, 0.45 + below, WIDTH - 0.75, height - 1.0 - below)


def add_legend(axes: Axes, columns: int = 4) -> None:
    """A key in the strip that `single_axes` leaves above the plot."""
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(-0.14, 1.02),
        ncols=columns,
        frameon=False,
        fontsize=FONT_SIZE - 1,
        labelcolor=MUTED,
        borderpad=0,
        borderaxespad=0.2,
        handlelength=1.4,
        handletextpad=0.5,
        columnspacing=1.1,
    )


def write(figure: Figure, x: float, y: float, words: str, **style: Any) -> None:
    """Text placed in inches from the lower left corner."""
    across, up = figure.get_size_inches()
    style = {"color": INK, "fontsize": FONT_SIZE, "va": "center", **style}
    figure.text(x / across, y / up, words, **style)


def drawable(name: str, length: int, otherwise: str, lines: int = 1) -> str:
    """A user's name in lines of `length` Latin letters, or `otherwise` if no font can draw it."""
    if any(unicodedata.east_asian_width(letter) in "WF" for letter in name):
        length //= 2
    first = textwrap.wrap(name := " ".join(name.split()), length)[: lines - 1]
    for line in first:
        name = name.removeprefix(line).lstrip()
    wrapped = [*first, *[shortened(name, length)] * bool(name)]
    return "\n".join(wrapped) if all(map(_font_with, "".join(wrapped))) else otherwise


def widest(labels: Iterable[str]) -> int:
    """The number of letters in the longest line of any label."""
    return max((len(line) for label in labels for line in label.split("\n")), default=0)


def finish(figure: Figure, alt: str) -> Picture:
    """A figure, to be drawn when needed."""
    width, height = (round(inches * _CSS_DPI) for inches in figure.get_size_inches())
    return Picture(lambda: _drawn(_lettered(figure)), alt, width, height, figure)


def _lettered(figure: Figure) -> Figure:
    """`figure`, with a font for each letter. All of its text is taken literally, also a `$`."""
    for label in figure.findobj(Text):
        fallbacks = {_font_with(letter) for letter in label.get_text() if not letter.isascii()}
        label.set_fontfamily([_FONT, *sorted(font for font in fallbacks if font)])
        label.set_usetex(False)
        label.set_parse_math(False)
    return figure


def as_figure(shown: Picture) -> Figure:
    """A picture's own figure, or one that holds its pixels."""
    if shown.figure is not None:
        return _lettered(shown.figure)
    figure = new_figure(shown.height / _CSS_DPI, shown.width / _CSS_DPI)
    axes = add_axes(figure, 0, 0, *figure.get_size_inches())
    axes.imshow(Image.open(io.BytesIO(shown.png)).convert("RGB"), interpolation="none")
    axes.set_axis_off()
    return figure


def saved(figure: Figure, kind: str) -> bytes:
    """A figure as a pdf, svg or png file for print."""
    stream, undated = io.BytesIO(), {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default Type 3 fonts
        figure.savefig(stream, format=kind, dpi=300, metadata=undated.get(kind))
    return stream.getvalue()


def _drawn(figure: Figure) -> bytes:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    # A chart has few colours, and a palette makes its file a third of the size.
    return _png(image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE))


def _png(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()


def picture(image: Image.Image, alt: str, scale: float) -> Picture:
    """An image as PNG, shown at `scale` CSS pixels to each of its own."""
    return Picture(
        partial(_png, image), alt, round(image.width * scale), round(image.height * scale)
    )


@lru_cache(maxsize=4096)
def _font_with(letter: str) -> str | None:
    """An installed font family that has `letter`."""
    return next((name for name, face in _faces().items() if face.get_char_index(ord(letter))), None)


@cache
def _faces() -> dict[str, FT2Font]:
    """A regular face of each installed family, matplotlib's own first."""
    faces = {}
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda e: (e.name != _FONT, e.name)):
        # The Last Resort font answers every letter, with a box.
        placeholder = entry.name.replace(" ", "").lstrip(".").startswith("LastResort")
        regular = entry.style == "normal" and entry.weight in (400, "normal")
        if regular and not placeholder and entry.name not in faces:
            try:
                faces[entry.name] = FT2Font(entry.fname)
            except (OSError, RuntimeError):  # removed since matplotlib listed it
                continue
    return faces
