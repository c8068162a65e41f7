"""Filling a template with values and pictures."""

import base64
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from pythae_bf._utils.messages import counted
from pythae_bf.report import text


@dataclass(frozen=True)
class Report:
    """A rendered report.

    Parameters
    ----------
    html : str
        A page that needs no other file.
    figures : dict[str, bytes]
        Its figures by file name: PNG, and for a sweep also PDF.
    """

    html: str
    figures: dict[str, bytes]


@dataclass(frozen=True)
class Picture:
    """A PNG, the words that stand in for it, and its size on the page in CSS pixels."""

    png: bytes
    alt: str
    width: int
    height: int

    @property
    def uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


class Gallery:
    """The figures of one report, under file names that are safe and distinct."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def keep(self, name: str, picture: Picture, pdf: bytes | None = None) -> Picture:
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:60] or "figure"
        while f"{stem}.png" in self.files:
            stem += "_"
        self.files[f"{stem}.png"] = picture.png
        if pdf is not None:
            self.files[f"{stem}.pdf"] = pdf
        return picture


def fill(template: str, gallery: Gallery, **values: Any) -> Report:
    return Report(_environment().get_template(template).render(values), gallery.files)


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
        text.in_prose,
        text.setting,
        text.shortened,
    ):
        environment.filters[helper.__name__] = helper
    return environment
