"""Sampling weights, and the other columns that describe how a survey was drawn."""

import re

import numpy as np

from pythae_bf._utils.messages import listed, quoted
from pythae_bf.api import FloatArray
from pythae_bf.data.columns.roles import Roles
from pythae_bf.data.columns.types import words_of
from pythae_bf.errors import DataError
from pythae_bf.io.table import WEIGHT, Table
from pythae_bf.notices import Notice, advise

SAMPLING = "part of the sampling design"

_WEIGHT = re.compile(
    r"(samp|sampling|survey|design|final|person|post ?strat\w*|raked|raking|per|hh|p|d|an|psp)"
    r" ?(weight|wght|wgt|wt)s?|wt(int|mec|ssall)\w*"
)
# A body has a weight too, and a petal a width. Even `sample weight` may be in grams.
_MAYBE_WEIGHT = re.compile(r"(sample ?)?(weight|wght|wgt|wt)s?|pw|w")
_SAMPLING = re.compile(r"fpc\d?|(sdmv)?psu|sdmvstra|strat(a|um)")


def set_aside(table: Table, inferred: dict[str, str], roles: Roles) -> None:
    """Mark in `inferred` the columns that their names show to be about the sampling."""
    names = [] if table.is_matrix else [name for name in table.numeric if name not in inferred]
    words = {name: words_of(name) for name in names if name not in roles.include}
    design = [name for name, own in words.items() if _SAMPLING.fullmatch(own)]

    def is_evident(name: str) -> bool:
        cells = table.column(name)
        return cells.min() >= 0 and (bool(design) or abs(cells.mean() - 1) < 0.01)

    weights = [
        name
        for name, own in words.items()
        if _WEIGHT.fullmatch(own) or (_MAYBE_WEIGHT.fullmatch(own) and is_evident(name))
    ]
    inferred |= dict.fromkeys(design, SAMPLING) | dict.fromkeys(weights, WEIGHT)
    chosen = {*roles.exclude, *roles.include}
    unused = [name for name, kind in inferred.items() if kind == WEIGHT and name not in chosen]
    if unused and not roles.weights:
        table.warnings.append(
            Notice(
                f"{table.source}: {listed(unused)} looks like a sampling weight, so it is not "
                "a feature. The rows are not weighted.",
                advise("To weight them, pass {}.", weights=unused[0]),
                advise("If it is a measurement, pass {}.", include=unused[:1]),
                code="unused_weights",
                columns=unused,
            )
        )


def row_weights(table: Table, roles: Roles) -> FloatArray | None:
    """The weights that the user named, with a mean of 1."""
    if not roles.weights:
        return None
    if (name := roles.weights[0]) in table.errors:
        raise DataError(table.errors[name])
    if (cells := table.column(name)).dtype.kind not in "fiu":
        raise DataError(f"data.weights: {quoted(name)} in {table.source} holds no numbers.")
    weights = cells.to_numpy(float)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any() or not weights.any():
        row = int(bad.argmax())
        found = "it is empty" if np.isnan(weights[row]) else f"this is {weights[row]:g}"
        raise DataError(
            f"{table.locations.cell(row, name)}: expected a weight of 0 or more, but {found}. At "
            "least one weight must be above 0."
        )
    table.steps.append(Notice(f"Rows were weighted by {quoted(name)}.", code="weights"))
    return weights / weights.mean()
