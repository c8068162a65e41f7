"""Saying in a few words what each factor does to the images."""

from collections import Counter
from typing import Any

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf.results.format import Results

_SIDES: dict[str, Any] = {
    "top": np.s_[0, :],
    "bottom": np.s_[2, :],
    "left": np.s_[:, 0],
    "right": np.s_[:, 2],
}
_NINTHS = (
    *("upper left", "top", "upper right"),
    *("left", "centre", "right"),
    *("lower left", "bottom", "lower right"),
)
_SHADES = {
    ("darker", "brighter"): (1, 1, 1),
    ("bluer", "redder"): (1, 0, -1),
    ("more purple", "greener"): (-1, 2, -1),
}
_PLAIN = 0.2
"""Words are given only if they account for this share of the squared response."""


def image_changes(results: Results) -> dict[int, str]:
    """For each factor, what follows "changes". Where words would fit two, each gets its peak."""
    loadings, responses = (
        np.nan_to_num(own).reshape(-1, *results.data.shape)
        for own in (results.loadings, results.responses)
    )
    said = {k: _change(loadings[k], responses[k]) for k in results.informative}
    counts = Counter(said.values())
    return {k: words if counts[words] == 1 else _peak(responses[k]) for k, words in said.items()}


def _peak(responses: FloatArray) -> str:
    sizes = (responses**2).sum(axis=0)
    down, across = (np.array(np.unravel_index(sizes.argmax(), sizes.shape)) + 0.5) / sizes.shape
    return f"the image most at {across:.0%} of the way across and {down:.0%} of the way down"


def _change(loadings: FloatArray, responses: FloatArray) -> str:
    """Both are (channels, height, width): the signed slopes, and the size of the whole response."""
    whole = float((responses**2).sum())
    if min(loadings.shape[1:]) < 3 or not whole:
        return _peak(responses)
    shades = _SHADES if len(loadings) == 3 else {next(iter(_SHADES)): (1,) * len(loadings)}
    maps = {
        words: _ninths(np.tensordot(mix / np.linalg.norm(mix), loadings, 1))
        for words, mix in ((words, np.array(mix)) for words, mix in shades.items())
    }
    ways, ninths = max(maps.items(), key=lambda item: (item[1] ** 2).sum())
    if (ninths**2).mean() * loadings[0].size < _PLAIN * whole:
        sizes = _ninths((responses**2).sum(axis=0))
        stands_out = sizes.max() > 2 * sizes.mean()
        return f"details in {_leading(sizes)}" if stands_out else "details all over the image"
    if abs(ninths.mean()) > 2 * ninths.std():
        return f"the whole image, which gets {ways[int(ninths.mean() > 0)]}"
    signs = sorted((1, -1), key=lambda sign: -(sign * ninths).max())
    clauses = [
        f"{_leading(sign * ninths)} gets {ways[sign > 0]}"
        for sign in signs
        if (sign * ninths).max() > abs(ninths).max() / 2
    ]
    return f"the image so that {' and '.join(clauses)}"


def _ninths(values: FloatArray) -> FloatArray:
    bands = [np.array_split(band, 3, axis=1) for band in np.array_split(values, 3)]
    return np.array([[cell.mean() for cell in band] for band in bands])


def _leading(ninths: FloatArray) -> str:
    """The side that holds the largest values, or the ninth if that stands out from its side."""
    sides = (name for name, side in _SIDES.items() if ninths[side].mean() > 0.7 * ninths.max())
    return f"the {next(sides, _NINTHS[ninths.argmax()])}"
