"""The data behind the page's interactive part, which `templates/explorer.js` draws."""

import base64
from typing import Any

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf.report.factors import Factor
from pythae_bf.report.images import mosaic
from pythae_bf.report.text import shortened
from pythae_bf.report.wording import Wording
from pythae_bf.results.bundle import Bundle

_MOST_ROWS = 10_000
_AT_EACH_END = 8
_LONGEST_NAME, _LONGEST_LABEL = 200, 400
_MOST_LOADINGS = 500_000
_MOST_CODES = 12
_BARELY_MOVED = 0.1
"""A slider leaves out the features that move less than this, beside the factor's strongest."""
_LABEL_LETTERS = 1_000_000
_LARGEST_CODE = 32_000


def explorer_data(bundle: Bundle, factors: list[Factor]) -> dict[str, Any] | None:
    """The part that is in the page itself, and so is about no single row."""
    if not factors:
        return None
    shown = [factor.position for factor in factors]
    return {
        "factors": [factor.latent.name for factor in factors],
        "sliders": [one for k in shown if (one := _slider(bundle, k))],
        "loadings": _loadings(bundle, shown) if bundle.results.data.kind == "table" else None,
    }


def _packed(values: FloatArray) -> dict[str, Any]:
    """Numbers as 16-bit steps from their middle, in base64. The lowest code marks a gap."""
    values = np.asarray(values, dtype=float)
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if known.size else (0, 0)
    middle, step = low / 2 + high / 2, (high / 2 - low / 2) / _LARGEST_CODE or 1
    codes = np.where(np.isfinite(values), (values - middle) / step, -(2**15)).round().astype("<i2")
    return {
        "middle": float(middle),
        "step": float(step),
        "codes": base64.b64encode(codes.tobytes()).decode(),
    }


def _names(names: Any, length: int = _LONGEST_NAME) -> list[str]:
    return [shortened(str(name), length) for name in names]


def _slider(bundle: Bundle, k: int) -> dict[str, Any] | None:
    views, results = bundle.views, bundle.results
    if f"latent{k}_grid" not in views:
        return None
    slider: dict[str, Any] = {"name": results.names[k], "grid": _packed(views[f"latent{k}_grid"])}
    if f"latent{k}_strips" in views:  # The pixels are in the page already, on the factor's card.
        return slider | {"position": k, "tiles": views[f"latent{k}_strips"].shape[2:4]}
    words, responses = Wording.of(results), np.nan_to_num(results.responses)
    sizes = responses[k, views[f"latent{k}_features"]]
    moved = sizes >= _BARELY_MOVED * sizes.max()
    features = [results.features[j] for j in views[f"latent{k}_features"][moved]]
    return slider | {
        "features": _names(map(words.name, features)),
        "labels": _names(map(words.label, features), _LONGEST_LABEL),
        # How far each moves, in standard deviations, as a share of the most that any feature does.
        "reach": _packed(sizes[moved] / (responses.max() or 1)),
        "curves": [_packed(curve) for curve in views[f"latent{k}_curves"][1].T[moved]],
    }


def _loadings(bundle: Bundle, shown: list[int]) -> dict[str, Any]:
    results, words = bundle.results, Wording.of(bundle.results)
    labels, shown = words.labels, shown[: max(_MOST_LOADINGS // len(results.features), 1)]
    length = int(np.clip(_LABEL_LETTERS // max(len(labels), 1), 20, _LONGEST_LABEL))
    table = {
        "features": _names(map(words.name, results.features)),
        "labels": _names((labels.get(name, "") for name in results.features if labels), length),
        "values": [_packed(row) for row in results.loadings[shown]],
    }
    if results.intervals is not None:
        low, high = (
            [_packed(row) for row in end[: len(shown)]] for end in results.intervals.loadings
        )
        table |= {"low": low, "high": high}
    return table


def _colour(name: str, values: FloatArray, levels: Any) -> dict[str, Any]:
    """An annotation to colour the rows by. A few whole numbers are levels, in their order."""
    known = np.unique(values[np.isfinite(values)])
    whole = levels is None and bool((known == known.round()).all())
    if whole and len(known) <= _MOST_CODES:
        levels = [f"{value:z.0f}" for value in known]
        values = np.where(np.isfinite(values), np.searchsorted(known, values), np.nan)
    return {
        "name": shortened(name, _LONGEST_NAME),
        "values": _packed(values),
        "levels": None if levels is None else _names(levels),
        "whole": whole,
    }


def explorer_rows(bundle: Bundle, factors: list[Factor]) -> dict[str, Any] | None:
    """The rows' names, scores and annotations, for `rows.js`."""
    if not (shown := [factor.position for factor in factors]) or not len(bundle.latents):
        return None
    views, ids = bundle.views, bundle.latents.index
    scores = bundle.latents.iloc[:, shown].to_numpy(float)
    sample = views.get("sample_rows", np.random.default_rng(0).permutation(len(ids))[:_MOST_ROWS])
    colours: list[dict[str, Any]] = []
    while f"annotation{len(colours)}_name" in views:
        key = f"annotation{len(colours)}"
        name, levels = str(views[f"{key}_name"]), views.get(f"{key}_levels")
        colours.append(_colour(name, views[f"{key}_values"], levels))
    tracked = [effect for factor in factors for effect in factor.tracks]
    closest = max(tracked, key=lambda effect: effect.share).annotation if tracked else None
    colours.sort(key=lambda colour: colour["name"] != closest)
    ends = []
    for k, column in zip(shown, scores.T, strict=True):
        order = np.argsort(column, kind="stable")
        sides = order[:_AT_EACH_END], order[::-1][:_AT_EACH_END]
        ends.append([{"names": _names(ids[own]), "scores": _packed(column[own])} for own in sides])
        if f"latent{k}_ends" in views:
            for end, tiles in zip(ends[-1], views[f"latent{k}_ends"].swapaxes(0, 1), strict=True):
                end["images"] = [mosaic(tile[None, None], "").uri for tile in tiles]
    return {
        "total": len(ids),
        "names": _names(ids[sample]),
        "scores": [_packed(column) for column in scores[sample].T],
        "colours": colours,
        "ends": ends,
    }
