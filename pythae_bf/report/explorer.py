"""The data behind the page's interactive part, which `templates/explorer.js` draws."""

import base64
from typing import Any

import numpy as np

from pythae_bf.api import FloatArray
from pythae_bf.report.factors import Factor
from pythae_bf.report.text import shortened
from pythae_bf.results.bundle import Bundle

_MOST_ROWS = 10_000
_AT_EACH_END = 8
_LONGEST_NAME, _LONGEST_LABEL = 80, 200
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
    features = [results.features[j] for j in views[f"latent{k}_features"]]
    return slider | {
        "features": _names(features),
        "labels": _names((results.data.feature_labels.get(name, "") for name in features), 110),
        "curves": [_packed(curve) for curve in views[f"latent{k}_curves"][1].T],
    }


def _loadings(bundle: Bundle, shown: list[int]) -> dict[str, Any]:
    results, labels = bundle.results, bundle.results.data.feature_labels
    length = int(np.clip(_LABEL_LETTERS // max(len(labels), 1), 20, _LONGEST_LABEL))
    table = {
        "features": _names(results.features),
        "labels": _names((labels.get(name, "") for name in results.features if labels), length),
        "values": [_packed(row) for row in results.loadings[shown]],
    }
    if results.intervals is not None:
        low, high = (
            [_packed(row) for row in end[: len(shown)]] for end in results.intervals.loadings
        )
        table |= {"low": low, "high": high}
    return table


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
        levels = views.get(f"{key}_levels")
        colours.append(
            {
                "name": shortened(str(views[f"{key}_name"]), _LONGEST_NAME),
                "values": _packed(views[f"{key}_values"]),
                "levels": None if levels is None else _names(levels, 40),
            }
        )
    ends = []
    for column in scores.T:
        order = np.argsort(column, kind="stable")
        sides = order[:_AT_EACH_END], order[::-1][:_AT_EACH_END]
        ends.append([{"names": _names(ids[own]), "scores": _packed(column[own])} for own in sides])
    return {
        "total": len(ids),
        "names": _names(ids[sample]),
        "scores": [_packed(column) for column in scores[sample].T],
        "colours": colours,
        "ends": ends,
    }
