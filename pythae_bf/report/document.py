"""Filling a template with values and pictures."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import jinja2

from pythae_bf._utils.messages import counted
from pythae_bf._utils.paths import without_paths
from pythae_bf.notices import Advice, Notice, as_flags
from pythae_bf.report import text

PAGE_FILE, ROWS_FILE = "report.html", "rows.js"

Draw = Callable[[Sequence[Callable[[], bytes]]], list[bytes]]
"""Makes each of the calls, perhaps in other processes, and gives their results in order."""


@dataclass(frozen=True)
class Report:
    """A rendered report.

    Parameters
    ----------
    html : str
        A page that needs no other file, and holds nothing about single rows.
    figures : dict[str, bytes]
        Its figures by file name: PNG, and for a sweep also PDF.
    rows : str, default=""
        All that the page shows of single rows, if this lies beside it as ``rows.js``.
    """

    html: str
    figures: dict[str, bytes]
    rows: str = ""

    def files(self) -> dict[str, str | bytes]:
        """The page, its rows and its figures, by their paths in a job's folder."""
        figures = {f"figures/{name}": content for name, content in self.figures.items()}
        return {PAGE_FILE: self.html, **({ROWS_FILE: self.rows} if self.rows else {}), **figures}


@dataclass
class Picture:
    """What draws a PNG, the words that stand in for it, and its size on the page in CSS pixels."""

    draw: Callable[[], bytes]
    alt: str
    width: int
    height: int
    figure: Any = None
    """The matplotlib figure, if it is one."""

    @cached_property
    def png(self) -> bytes:
        return self.draw()

    @property
    def uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


class Gallery:
    """The figures of one report, under file names that are safe and distinct."""

    def __init__(self) -> None:
        self.pictures: dict[str, Picture] = {}
        self.pdfs: dict[str, bytes] = {}

    def keep(self, name: str, picture: Picture, pdf: bytes | None = None) -> Picture:
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:60] or "figure"
        while stem in self.pictures:
            stem += "_"
        self.pictures[stem] = picture
        if pdf is not None:
            self.pdfs[f"{stem}.pdf"] = pdf
        return picture

    def draw_with(self, draw: Draw) -> None:
        pictures = self.pictures.values()
        for picture, png in zip(pictures, draw([one.draw for one in pictures]), strict=True):
            picture.png = png


def fill(template: str, gallery: Gallery, **values: Any) -> Report:
    files = {f"{stem}.png": picture.png for stem, picture in gallery.pictures.items()}
    return Report(_environment().get_template(template).render(values), files | gallery.pdfs)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pythae_bf.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    for helper in (
        text.number,
        text.fixed,
        text.percent,
        text.p_value,
        counted,
        text.places_apart,
        text.spelled_out,
        text.in_prose,
        text.setting,
        text.shortened,
        without_paths,
    ):
        environment.filters[helper.__name__] = helper
    environment.filters["finding"] = lambda text: Notice.of(text).finding
    environment.filters["advice"] = _advice
    environment.filters["options"] = _options
    return environment


def _options(message: str) -> str:
    """The same advice without the values of data options, which may quote the rows."""
    advice = [
        Advice(sentence, {key: None if key.startswith("data.") else v for key, v in own.items()})
        for sentence, own in Notice.of(message).advice
    ]
    return f"{_advice(Notice('', *advice))}."


def _advice(message: str) -> str:
    """What a notice advises, with the command line's flags."""
    return Notice("", *Notice.of(message).advice).worded(as_flags).strip(". ")
