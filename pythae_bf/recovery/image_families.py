"""Drawn images of 64 by 64 pixels whose factors are known, uniform and independent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pythae_bf.api import Factors, FloatArray
from pythae_bf.data.named.sprites import SIDE, Sprites

_CHUNK = 250
_ACROSS = ((np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE)[None, None, None, :]
_DOWN = _ACROSS.swapaxes(2, 3)
_SKIN = np.array([1, 0.8, 0.6], np.float32)[:, None, None]


def _inside(distance: FloatArray) -> FloatArray:
    """How much of each pixel a shape covers, given the signed distance from its edge."""
    return (0.5 - SIDE * distance).clip(0, 1)


def _paint(canvas: FloatArray, cover: FloatArray, colour: FloatArray | float) -> FloatArray:
    return canvas + cover * (colour - canvas)


def _hue(turn: FloatArray) -> FloatArray:
    sixths = (np.array([5, 3, 1], np.float32)[None, :, None, None] + 6 * turn) % 6
    return 1 - np.minimum(sixths, 4 - sixths).clip(0, 1)


def _turned(x: FloatArray, y: FloatArray, angle: FloatArray) -> tuple[FloatArray, FloatArray]:
    right, down = _ACROSS - x, _DOWN - y
    return right * np.cos(angle) + down * np.sin(angle), down * np.cos(angle) - right * np.sin(
        angle
    )


def _spots(x: FloatArray, y: FloatArray, width: FloatArray, peak: FloatArray) -> FloatArray:
    return 0.2 + peak * np.exp(-((_ACROSS - x) ** 2 + (_DOWN - y) ** 2) / (2 * width**2))


def _rooms(
    wall: FloatArray, floor: FloatArray, hue: FloatArray, size: FloatArray, x: FloatArray
) -> FloatArray:
    room = np.where(_DOWN < 0.6, 0.2 + 0.6 * _hue(wall), 0.1 + 0.5 * _hue(floor))
    box = np.maximum(abs(_ACROSS - x), abs(_DOWN - 0.6)) - size
    return _paint(room, _inside(box), _hue(hue))


def _balls(
    x: FloatArray, y: FloatArray, radius: FloatArray, hue: FloatArray, light: FloatArray
) -> FloatArray:
    return _paint(light, _inside(np.hypot(_ACROSS - x, _DOWN - y) - radius), _hue(hue))


def _bars(x: FloatArray, y: FloatArray, angle: FloatArray, length: FloatArray) -> FloatArray:
    along, aside = _turned(x, y, angle)
    return _inside(np.maximum(abs(along) - length, abs(aside) - 0.05))


def _faces(
    width: FloatArray, tone: FloatArray, eyes: FloatArray, smile: FloatArray, sky: FloatArray
) -> FloatArray:
    right = _ACROSS - 0.5
    head = _inside((np.hypot(right / width, (_DOWN - 0.5) / 0.42) - 1) * width)
    face = _paint(0.3 + 0.5 * _hue(sky), head, tone * _SKIN)
    face = _paint(face, _inside(np.hypot(abs(right) - 0.13, _DOWN - 0.38) - eyes), 0.05)
    mouth = abs(_DOWN - 0.68 - smile * (0.5 - (right / 0.17) ** 2)) - 0.03
    return _paint(face, _inside(np.maximum(mouth, abs(right) - 0.17)), 0.1)


def _cells(x: FloatArray, y: FloatArray, radius: FloatArray, nucleus: FloatArray) -> FloatArray:
    distance = np.hypot(_ACROSS - x, _DOWN - y)
    return 0.05 + 0.1 * _inside(distance - radius) + nucleus * _inside(distance - 0.08)


@dataclass(frozen=True)
class ImageFamily:
    """`paint` takes each factor of `ranges`, as (rows, 1, 1, 1). `noise` is each pixel's sd."""

    paint: Callable[..., FloatArray]
    ranges: dict[str, tuple[float, float]]
    noise: float = 0.0

    def draw(self, rows: int, seed: int) -> tuple[np.ndarray, Factors]:
        """Images of 8 bits, (rows, channels, 64, 64), and their factors."""
        rng = np.random.default_rng(seed)
        low, high = np.transpose([*self.ranges.values()])
        values = rng.uniform(low, high, (rows, len(low)))
        chunks = []
        for start in range(0, rows, _CHUNK):
            own = values[start : start + _CHUNK].T.astype(np.float32)[..., None, None, None]
            images = self.paint(**dict(zip(self.ranges, own, strict=True)))
            if self.noise:
                images = images + self.noise * rng.standard_normal(images.shape, np.float32)
            chunks.append(np.rint(255 * images.clip(0, 1)).astype(np.uint8))
        return np.concatenate(chunks), Factors(tuple(self.ranges), values, (False,) * len(low))


def _sprites(rows: int, seed: int) -> tuple[np.ndarray, Factors]:
    found = Sprites(rows=rows, seed=seed).load()
    assert found.factors is not None
    chunks = [found.values[start : start + _CHUNK] for start in range(0, rows, _CHUNK)]
    return np.concatenate(chunks), found.factors


_WIDELY, _CENTRALLY, _HUES = (0.2, 0.8), (0.35, 0.65), (0.0, 0.6)
IMAGE_FAMILIES: dict[str, Callable[[int, int], tuple[np.ndarray, Factors]]] = {
    "sprites": _sprites,
    "spots": ImageFamily(
        _spots, {"x": _WIDELY, "y": _WIDELY, "width": (0.06, 0.13), "peak": (0.3, 0.7)}, noise=0.08
    ).draw,
    "rooms": ImageFamily(
        _rooms, {"wall": _HUES, "floor": _HUES, "hue": _HUES, "size": (0.1, 0.2), "x": (0.25, 0.75)}
    ).draw,
    "balls": ImageFamily(
        _balls,
        {"x": _WIDELY, "y": _WIDELY, "radius": (0.09, 0.18), "hue": _HUES, "light": (0.1, 0.5)},
    ).draw,
    "bars": ImageFamily(
        _bars, {"x": _CENTRALLY, "y": _CENTRALLY, "angle": (0.0, 2.0), "length": (0.15, 0.3)}
    ).draw,
    # These two had no part in the design of the default.
    "faces": ImageFamily(
        _faces,
        {
            "width": (0.26, 0.42),
            "tone": (0.5, 1.0),
            "eyes": (0.03, 0.08),
            "smile": (-0.1, 0.1),
            "sky": (0.3, 0.7),
        },
    ).draw,
    "cells": ImageFamily(
        _cells,
        {"x": (0.3, 0.7), "y": (0.3, 0.7), "radius": (0.14, 0.26), "nucleus": (0.03, 0.2)},
        noise=0.03,
    ).draw,
}
"""By name: from a number of rows and a seed, to images and their factors."""
