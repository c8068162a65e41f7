"""Figures for data that are images."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pythae_bf.api import FloatArray
from pythae_bf.report import canvas
from pythae_bf.report.document import Gallery, Picture
from pythae_bf.report.matrices import colour_scale, latent_label
from pythae_bf.report.text import in_prose
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.format import Results

_MOST_MAPS = 40
_MAPS_ACROSS = 5
# Variances differ by orders of magnitude, and on a linear scale only the largest map would show.
_GAMMA = 0.5
_EXAMPLES_ACROSS = 8
_MOSAIC_WIDTH = 504
_LEVELS_ACROSS = 7


def mosaic(tiles: NDArray[np.uint8], alt: str) -> Picture:
    """(rows, columns, height, width, 1 or 3) as one picture, with white lines between."""
    padded = np.pad(tiles, ((0, 0), (0, 0), (0, 1), (0, 1), (0, 0)), constant_values=255)
    pixels = np.concatenate(np.concatenate(padded, axis=1), axis=1)[:-1, :-1]
    image = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
    return canvas.picture(image, alt, _MOSAIC_WIDTH / image.width)


def contact_sheet(tiles: NDArray[np.uint8], alt: str) -> Picture:
    """(images, height, width, 1 or 3) in lines of equal length, with the last filled in white."""
    across = max(_LEVELS_ACROSS, math.ceil(math.sqrt(2 * len(tiles))))
    filled = np.pad(tiles, [(0, -len(tiles) % across), *[(0, 0)] * 3], constant_values=255)
    return mosaic(filled.reshape(-1, across, *tiles.shape[1:]), alt)


def examples(bundle: Bundle, gallery: Gallery) -> dict[str, Picture]:
    """`reconstructions` and `samples`, where the views hold them."""
    if "originals" not in bundle.views:
        return {}

    def lines(key: str) -> NDArray[np.uint8]:
        images = bundle.views[key]
        across = min(len(images), _EXAMPLES_ACROSS)
        return images[: len(images) // across * across].reshape(-1, across, *images.shape[1:])

    pairs = np.concatenate(np.stack([lines("originals"), lines("reconstructions")], axis=1))
    pictures = {
        "reconstructions": mosaic(pairs, "Rows of images, each above a row of reconstructions"),
        "samples": mosaic(lines("samples"), "New images decoded from random scores"),
    }
    return {name: gallery.keep(name, picture) for name, picture in pictures.items()}


def latent_maps(
    results: Results, matrix: FloatArray, conditions: Mapping[str, FloatArray], title: str
) -> Picture:
    """Each latent's row of an association matrix as an image, and each condition's."""
    rows = [(latent_label(results, k, 8), row) for k, row in enumerate(matrix)]
    if len(rows) > _MOST_MAPS:
        title += f" (first {_MOST_MAPS} of {len(rows)} latents)"
    named = [(canvas.drawable(name, 10, "condition"), row) for name, row in conditions.items()]
    factors = {latent_label(results, k, 8) for k in results.informative}
    return pixel_maps(rows[:_MOST_MAPS] + named, results.data.shape, title, factors, composite=True)


def pixel_maps(
    rows: list[tuple[str, FloatArray]],
    shape: list[int],
    title: str,
    bold: set[str],
    composite: bool = False,
) -> Picture:
    """A map for each named row of values, all on one scale.

    In a `composite`, three channels are drawn as red, green and blue, as in the bfVAE paper's
    Figure 6. Otherwise the channels are averaged.
    """
    maps = [np.nan_to_num(row).reshape(shape).clip(0) for _, row in rows]
    in_colour = composite and shape[0] == 3
    maps = [np.moveaxis(own, 0, -1) if in_colour else own.mean(axis=0) for own in maps]
    across = int(np.clip(math.ceil(math.sqrt(len(maps))), 2, _MAPS_ACROSS))
    step = (canvas.WIDTH - 0.75) / across
    wide = step - 0.06
    tall = wide * float(np.clip(shape[1] / shape[2], 0.25, 2))
    height = (tall + 0.24) * -(-len(maps) // across) + 0.35
    figure = canvas.new_figure(height)
    canvas.write(figure, 0.05, height - 0.14, title, weight="bold")
    peak = max(float(values.max()) for values in maps) or 1.0
    # One set of axes that measures in inches draws far faster than one for each map.
    axes = canvas.add_axes(figure, 0, 0, canvas.WIDTH, height)
    axes.set_axis_off()
    for place, ((name, _), values) in enumerate(zip(rows, maps, strict=True)):
        left, top = (
            0.05 + step * (place % across),
            height - 0.53 - (tall + 0.24) * (place // across),
        )
        axes.imshow(
            (values / peak) ** _GAMMA,
            canvas.STRENGTH,
            vmin=0,
            vmax=1,
            aspect="auto",
            origin="upper",
            interpolation="nearest",
            extent=(left, left + wide, top - tall, top),
        )
        style = {"weight": "bold"} if name in bold else {"color": canvas.MUTED}
        canvas.write(figure, left, top + 0.09, name, **style)
    axes.set(xlim=(0, canvas.WIDTH), ylim=(0, height))
    left = 0.07 + step * min(across, len(maps))
    if not in_colour:
        colour_scale(figure, left, height - 0.53 - tall, tall, peak, _GAMMA)
    names = in_prose(name for name, _ in rows if name)
    return canvas.finish(figure, f"{title}, pixel by pixel{f', for {names}' if names else ''}")
