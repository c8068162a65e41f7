"""What a pretrained network sees in each image, computed once and then kept in the cache."""

import hashlib
import inspect
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from pythae_bf._utils.paths import cache_folder
from pythae_bf.api import ConfigError, Description, import_extra
from pythae_bf.io.cache import writing

_PATH = "network.descriptions.pretrained"
_BATCH = 32


class Pretrained(Description):
    """The last layer of a pretrained network for images, averaged over each cell of a grid."""

    name = "pretrained"

    weight: NonNegativeFloat = 8.0
    model: str = "facebook/dinov2-small"
    """An id on the Hugging Face Hub, or a folder, that `transformers.AutoModel` opens."""
    size: PositiveInt = 84
    """The side, in pixels, at which the network sees each image."""
    grid: PositiveInt = 3
    """The grid has this many cells across and down."""
    cache: bool = True
    """Whether each image's numbers are kept on disk, for other seeds and later runs."""

    def module(self, shape: tuple[int, int, int], side: int) -> nn.Module:
        return _Cells(self)


class _Cells(nn.Module):
    """The network is no part of this module, so checkpoints hold only its name."""

    def __init__(self, options: Pretrained) -> None:
        super().__init__()
        self.options = options

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        # To the 16 bits that a file can have, so that rounding errors do not miss the cache.
        whole = (images.float().clamp(0, 1) * 65535).round().cpu().numpy().astype(np.uint16)
        keys = [hashlib.sha256(f"{one.shape}".encode() + one.tobytes()).digest() for one in whole]
        rows = []
        for start in range(0, len(keys), _BATCH):
            rows += self._batch(keys[start : start + _BATCH], images[start : start + _BATCH])
        return torch.from_numpy(np.stack(rows)).to(images)

    def _batch(self, keys: list[bytes], images: Tensor) -> list[np.ndarray]:
        with _store(self.options) as store:
            asked = f"SELECT * FROM rows WHERE image IN ({', '.join('?' * len(keys))})"
            known = dict(store.execute(asked, keys))
            if new := [place for place, key in enumerate(keys) if key not in known]:
                seen = _describe(self.options, images[new]).half().cpu().numpy()
                found = {keys[place]: row.tobytes() for place, row in zip(new, seen, strict=True)}
                store.executemany("INSERT INTO rows VALUES (?, ?)", found.items())
                known |= found
        return [np.frombuffer(known[key], np.float16) for key in keys]


@contextmanager
def _store(options: Pretrained) -> Iterator[sqlite3.Connection]:
    """The table of rows, held by one process at a time, so that no seed repeats another's work."""

    @contextmanager
    def opened(place: Path | str) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(place)) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS rows (image BLOB PRIMARY KEY, row BLOB)")
            yield store

    if not options.cache:
        with opened(":memory:") as store:
            yield store
        return
    which = f"{_network(options.model)[3]} {options.size} {options.grid}"
    path = cache_folder() / "descriptions" / f"{hashlib.sha256(which.encode()).hexdigest()[:32]}.db"
    with writing(path), opened(path) as store:
        yield store


@lru_cache(maxsize=1)
def _network(name: str) -> tuple[Any, Tensor, Tensor, str]:
    """The network, the mean and sd that its input is scaled by, and a digest of its weights."""
    transformers = import_extra("transformers", "pretrained", "A pretrained description")
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # For any unused head that the file lacks.
            network = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
        settings = transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
    except (OSError, ValueError) as error:
        problem = f"{name!r} is no folder or Hub model for images that transformers opens. {error}"
        raise ConfigError(problem, path=f"{_PATH}.model") from None
    network = getattr(network, "vision_model", network).float().eval()
    mean, sd = (
        torch.tensor(settings.get(key, usual)).reshape(-1, 1, 1)
        for key, usual in (("image_mean", 0.0), ("image_std", 1.0))
    )
    digest = hashlib.sha256()
    for part in (mean, sd, *network.state_dict().values()):
        digest.update(part.numpy().tobytes())
    return network, mean, sd, digest.hexdigest()


def _describe(options: Pretrained, images: Tensor) -> Tensor:
    network, mean, sd, _ = _network(options.model)
    if images.shape[1] != 3:
        images = images.mean(dim=1, keepdim=True).expand(-1, 3, -1, -1)
    size = (options.size, options.size)
    images = functional.interpolate(images.float(), size, mode="bicubic", antialias=True)
    any_size = {"interpolate_pos_encoding"} & {*inspect.signature(network.forward).parameters}
    try:
        layer = network.to(images.device)(
            pixel_values=(images - mean.to(images)) / sd.to(images), **dict.fromkeys(any_size, True)
        ).last_hidden_state
    except (RuntimeError, ValueError) as error:
        problem = f"{options.model} fails on images of {options.size} pixels. {error}"
        raise ConfigError(problem, path=f"{_PATH}.size") from None
    if layer.ndim == 3:  # A transformer's patches come last, after any tokens of its own.
        side = math.isqrt(layer.shape[1])
        layer = layer[:, -(side**2) :].mT.unflatten(2, (side, side))
    return functional.adaptive_avg_pool2d(layer, min(options.grid, *layer.shape[2:])).flatten(1)
