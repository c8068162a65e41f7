"""The decoded examples that the report draws, so that it never needs a model.

The keys of `compute_views`, which are those of `views.npz`:

- `posterior_mean`, `posterior_sd`: (rows, latents) for a sample of rows. A deterministic encoder
  has no `posterior_sd`.
- For each traversal, under the prefix `latent{k}_` or `condition{i}_`, counted from 0:
  - `name`, and `grid`: (steps,) scores, or a condition's values in the data's units, or its levels.
  - Of a table, `features`: (shown,) positions, the strongest first; and `curves`: (3, steps, shown)
    in the data's units, which are the 10th percentile, mean and 90th percentile over rows.
  - Of images, `strips`: (examples, steps, height, width, channels), each from one image's scores;
    and `typical`: one such strip from the mean scores, which shows no single image.
  - Of a latent of images, `matched`: the user's own images in the shape of `strips`, in the order
    of that latent and alike in the others. A category has `levels` in its place: (1, levels, ...),
    one image of each.
- Of images, `originals`, `reconstructions` and `samples`: (examples, height, width, channels).

`extreme_images` adds `latent{k}_ends`: (images, 2, height, width, channels), those with the lowest
scores and those with the highest, the most extreme first.

Pictures are uint8, with 1 or 3 channels.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pythae_bf.api import Codes, Condition, FloatArray, IntArray, LatentModel, Rows
from pythae_bf.data import Schema
from pythae_bf.data.columns.types import names_individuals
from pythae_bf.evaluation.example_images import alike_but_for, levels_of, one_of_each, varied
from pythae_bf.evaluation.profile import decode_rows
from pythae_bf.results.format import latent_names

Views = dict[str, NDArray[Any]]

_MOST_LATENTS = 24
# A latent whose scores span less than this much of the prior's sd has nothing to show.
_COLLAPSED = 0.2
_MOST_LEVELS = 12
_POSTERIOR_ROWS = 1000
_CURVE_FEATURES = 8
_CURVE_STEPS = 33
_CURVE_ROWS = 128
_CURVE_CELLS = 2**18
_STRIP_STEPS = 7
_STRIP_ROWS = 3
_EXAMPLES = 16
_EXAMPLE_POOL = 128
_AT_EACH_END = 8
_LONGEST_SIDE = 96


@dataclass(frozen=True)
class _Traversal:
    """The decoder's inputs at each step: `z` and `conditions` are (steps, rows, columns)."""

    key: str
    name: str
    grid: NDArray[Any]
    z: FloatArray
    conditions: FloatArray | None
    strengths: FloatArray | None
    latent: int | None = None


def compute_views(
    model: LatentModel,
    rows: Rows,
    codes: Codes,
    schema: Schema,
    strengths: FloatArray,
    rng: np.random.Generator,
) -> Views:
    """Decode traversals and examples from one model. `codes` are those of `rows`.

    `strengths`, (latents, features), picks the features whose curves are kept. A traversal moves
    one latent between the 1st and 99th percentiles of its scores, so that the decoder is never
    asked about a region with no data, and leaves each row's other latents at their means.
    """
    sample = rng.permutation(len(rows))[:_POSTERIOR_ROWS]
    views: Views = {"posterior_mean": codes.mean[sample]}
    if codes.sd is not None:
        views["posterior_sd"] = codes.sd[sample]
    if not model.has_decoder:
        return views

    if rows.is_image:
        steps, pool = _STRIP_STEPS, sample[:_EXAMPLE_POOL]
        pictures = np.concatenate([_thinned(chunk) for chunk in rows.take(pool).chunks()])
        base = pool[varied(pictures, codes.mean[pool], _STRIP_ROWS)]
        examples = rows.take(sample[:_EXAMPLES])
        scaler = _ImageScaler(schema, examples)
        if model.own_prior:
            prior = model.sample_prior(len(examples), rng, model.conditions(examples))
        else:
            size = len(examples), model.latent_dim
            prior = codes.origin + codes.unit * rng.standard_normal(size)
        views["originals"] = scaler.show(examples.flat())
        for key, z in {"reconstructions": codes.mean[sample[:_EXAMPLES]], "samples": prior}.items():
            views[key] = scaler.show(decode_rows(model, z, examples.conditions))
    else:
        steps = _CURVE_STEPS
        base = sample[: int(np.clip(_CURVE_CELLS // len(rows.features), 16, _CURVE_ROWS))]

    for traversal in _traversals(rows, codes, schema, strengths, base, steps):
        if traversal.key.startswith("condition") and not model.conditional_decoder:
            break
        given = [None] * len(traversal.z) if traversal.conditions is None else traversal.conditions
        decoded = np.stack([*map(partial(decode_rows, model), traversal.z, given)])
        if rows.is_image:
            strips = np.stack([scaler.show(step) for step in decoded], axis=1)
            parts = {"strips": strips[:-1], "typical": strips[-1:]}
            if traversal.latent is not None:
                parts |= _own_images(rows, codes, traversal.latent, base, scaler)
        else:
            parts = _curves(decoded, traversal.strengths, schema)
        parts |= {"name": np.array(traversal.name), "grid": traversal.grid}
        views |= {f"{traversal.key}_{part}": value for part, value in parts.items()}
    return views


def extreme_images(rows: Rows, scores: FloatArray, schema: Schema) -> Views:
    """The images at each end of each leading latent. `scores` are those of all `rows`."""
    if not rows.is_image:
        return {}
    views, spaced = {}, np.linspace(0, len(rows) - 1, _EXAMPLES).astype(int)
    scaler = _ImageScaler(schema, rows.take(spaced))
    for k in np.flatnonzero(np.ptp(scores[:, :_MOST_LATENTS], axis=0) > 0):
        order = np.argsort(scores[:, k], kind="stable")
        ends = np.column_stack([order, order[::-1]])[:_AT_EACH_END]
        views[f"latent{k}_ends"] = scaler.show_at(rows, ends)
    return views


def _own_images(rows: Rows, codes: Codes, k: int, base: IntArray, scaler: "_ImageScaler") -> Views:
    """Latent k in the user's images, which are like those of `base` in all else."""
    varies = np.ptp(codes.mean, axis=0) > _COLLAPSED * codes.unit
    conditions = [] if rows.conditions is None else [rows.conditions]
    scores = np.hstack([codes.mean * varies, *conditions])
    if (levels := levels_of(scores[:, k])) is not None:
        return {"levels": scaler.show_at(rows, one_of_each(scores, k, levels, base[0])[None])}
    matched = np.array([alike_but_for(scores, k, example, _STRIP_STEPS) for example in base])
    return {"matched": scaler.show_at(rows, matched)}


def _thinned(rows: Rows) -> FloatArray:
    stride = math.ceil(max(rows.shape[1:]) / _LONGEST_SIDE)
    return rows.flat().reshape(-1, *rows.shape)[..., ::stride, ::stride].reshape(len(rows), -1)


def _traversals(
    rows: Rows, codes: Codes, schema: Schema, strengths: FloatArray, base: NDArray[Any], steps: int
) -> Iterator[_Traversal]:
    """Each leading latent's traversal from the rows `base`, and then each condition's.

    For images, the mean of all rows follows those of `base`.
    """

    def held(values: FloatArray, count: int) -> FloatArray:
        mean = [values.mean(axis=0)] if rows.is_image else []
        return np.tile(np.vstack([values[base], *mean]), (count, 1, 1))

    conditions = None if rows.conditions is None else held(rows.conditions, steps)
    for k, name in enumerate(latent_names(min(len(strengths), _MOST_LATENTS))):
        if np.ptp(codes.mean[:, k]) <= _COLLAPSED * codes.unit[k]:
            continue
        low, high = np.percentile(codes.mean[:, k], [1, 99])
        grid = np.linspace(low, high, steps)
        if rows.is_image and (levels := levels_of(codes.mean[:, k])) is not None:
            grid = levels[np.linspace(0, len(levels) - 1, steps).round().astype(int)]
        z = held(codes.mean, steps)
        z[:, :, k] = grid[:, None]
        yield _Traversal(f"latent{k}", name, grid, z, conditions, strengths[k], k)

    if rows.conditions is None:
        return
    for i, condition in enumerate(rows.condition_layout):
        if condition.levels is not None:
            held_by = rows.conditions[:, list(condition.columns)].argmax(axis=1)
            if names_individuals(condition.name, pd.Series(np.array(condition.levels)[held_by])):
                continue  # Its figure would be labelled with people.
        grid, settings = _condition_grid(condition, rows.conditions, schema, steps)
        moved = held(rows.conditions, len(grid))
        moved[:, :, list(condition.columns)] = settings[:, None, :]
        z = held(codes.mean, len(grid))
        yield _Traversal(f"condition{i}", condition.name, grid, z, moved, None)


def _condition_grid(
    condition: Condition, conditions: FloatArray, schema: Schema, steps: int
) -> tuple[NDArray[Any], FloatArray]:
    """The values that a condition runs over: for the reader, and as (steps, its columns)."""
    observed = conditions[:, list(condition.columns)]
    if condition.levels is None:
        settings = np.linspace(observed.min(), observed.max(), steps)
        return schema.conditions_to_units(condition.name, settings), settings[:, None]
    commonest = np.sort(np.argsort(-observed.sum(axis=0), kind="stable")[:_MOST_LEVELS])
    return np.array(condition.levels)[commonest], np.eye(len(condition.levels))[commonest]


def _curves(decoded: FloatArray, strengths: FloatArray | None, schema: Schema) -> Views:
    """Summarise (steps, rows, features) over rows, for the features that respond most."""
    mean = decoded.mean(axis=1)
    ranking = mean.std(axis=0) if strengths is None else np.nan_to_num(strengths)
    features = np.argsort(-ranking, kind="stable")[:_CURVE_FEATURES]
    curves = np.tile(mean, (3, 1, 1))
    curves[::2, :, features] = np.percentile(decoded[:, :, features], [10, 90], axis=1)
    in_units = np.stack([schema.to_units(curve)[:, features] for curve in curves])
    return {"features": features, "curves": in_units}


class _ImageScaler:
    """Turns flat rows into pictures, with black and white where the examples have them."""

    def __init__(self, schema: Schema, examples: Rows) -> None:
        self.schema = schema
        self.shape = examples.shape
        values = schema.to_units(examples.flat())
        self.black = min(0.0, float(values.min()))
        self.span = float(values.max()) - self.black or 1.0

    def show_at(self, rows: Rows, positions: IntArray) -> NDArray[np.uint8]:
        """The pictures of some rows, in an array that starts with the shape of `positions`."""
        shown = np.concatenate([self.show(c.flat()) for c in rows.take(positions.ravel()).chunks()])
        return shown.reshape(*positions.shape, *shown.shape[1:])

    def show(self, flat: FloatArray) -> NDArray[np.uint8]:
        """(rows, features) as (rows, height, width, 1 or 3), averaged down where they are large."""
        stride = math.ceil(max(self.shape[1:]) / _LONGEST_SIDE)
        images = self.schema.to_units(flat).reshape(-1, *self.shape)
        for axis in (2, 3):
            starts = np.arange(0, images.shape[axis], stride)
            sizes = np.diff(starts, append=images.shape[axis]).reshape(-1, *[1] * (3 - axis))
            images = np.add.reduceat(images, starts, axis) / sizes
        if self.shape[0] != 3:
            images = images.mean(axis=1, keepdims=True)
        levels = np.nan_to_num((images - self.black) / self.span).clip(0, 1)
        return np.round(255 * levels).astype(np.uint8).transpose(0, 2, 3, 1)
