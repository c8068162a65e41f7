"""The default for images with each of its stages taken out in turn, on real and drawn images.

python -m benchmarks.scoreboard.image_stages --data FOLDER
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from benchmarks.scoreboard.images import NO_PICTURES, SETS
from benchmarks.scoreboard.measures import Fit, recovers
from benchmarks.scoreboard.sets import DataSet, Places
from pythae_bf.adapters import adapt
from pythae_bf.data import DataOptions, prepare, read
from pythae_bf.models.staged_vae import axes, categories, model
from pythae_bf.recovery.image_families import IMAGE_FAMILIES
from pythae_bf.recovery.image_methods import image_method
from pythae_bf.recovery.summary import as_markdown

REAL = ("headpose", "yaleb", "lpc_sprites", "isomap_faces", "coil20", "coil100_part", "cmu_faces")
DRAWN = ("sprites", "spots", "rooms", "cells")
_DRAWN_ROWS = 4000

Change = Callable[[], AbstractContextManager[Any]]


def _replaced(module: Any, name: str, stand_in: Any) -> Change:
    return lambda: patch.object(module, name, stand_in)


def _without(description: str) -> list[str]:
    return [f"network.descriptions.{description}=false"]


# Each of these needs its own training. It is a list of options, or a change to the code.
BEFORE_TRAINING: dict[str, list[str] | Change] = {
    "The description `gradients`": _without("gradients"),
    "The description `layout`": _without("layout"),
    "The descriptions `colours` and `outline`": [*_without("colours"), *_without("outline")],
    "All categories": ["network.levels=0"],
    "Reading the sets as one category": _replaced(categories, "_single", lambda sets: []),
    "The fall of beta": _replaced(model, "falling_betas", lambda _, lowest: np.full(2, lowest)),
}
AFTER_TRAINING: dict[str, Change] = {
    "Dropping redundant latents": _replaced(axes, "_REDUNDANT", np.inf),
    "Rings": _replaced(axes, "find_rings", lambda *_: []),
    "The map to independent axes": _replaced(axes, "_independent_axes", lambda problem: None),
    "That map's rotation": _replaced(axes, "_rotation", lambda z: torch.eye(z.shape[1])),
}


def drawn(family: str) -> DataSet:
    images, factors = IMAGE_FAMILIES[family](_DRAWN_ROWS, 0)
    known = pd.DataFrame(factors.values, columns=factors.names)
    return DataSet(
        images, recovers(known.astype({"shape": "category"} if "shape" in known else {}))
    )


def trials(data: DataSet, seed: int) -> Iterator[tuple[str, float, int]]:
    """What was taken out, the score without it, and the number of latents in use."""
    prepared = prepare(read(data.source, DataOptions()), DataOptions())

    def trained(options: list[str]) -> tuple[float, int]:
        encode = image_method("default", [*NO_PICTURES, *options]).train(prepared, seed, None)[0]
        return scored(encode(prepared.rows))

    def scored(codes: np.ndarray) -> tuple[float, int]:
        z = codes[:, codes.std(axis=0) > 0]
        return data.measure.of(Fit(z, None)) if z.size else 0.0, z.shape[1]

    owner = model.StagedVAE
    with (
        patch.object(model, "choose_axes", wraps=axes.choose_axes) as choice,
        patch.object(owner, "_settle", autospec=True, side_effect=owner._settle) as settle,
    ):
        yield "Nothing", *trained([])
    whole = settle.call_args.args[0]
    for stage, change in AFTER_TRAINING.items():
        with change(), torch.no_grad():
            whole.encoder.unmixing = axes.choose_axes(*choice.call_args.args)
        yield stage, *scored(adapt(whole, prepared.rows.shape).codes(prepared.rows).mean)
    for stage, how in BEFORE_TRAINING.items():
        with how() if callable(how) else nullcontext():
            yield stage, *trained([] if callable(how) else how)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*REAL, *DRAWN], help="real sets or families")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    found = []
    for name in given.names:
        data = SETS[name](Places(given.data, given.data)) if name in SETS else drawn(name)
        for trial in trials(data, given.seed):
            found.append((name, *trial))
            print(*found[-1], sep="  ", file=sys.stderr)
    table = pd.DataFrame(found, columns=["data", "stage", "score", "latents"])
    scores = table.pivot_table("score", "stage", "data", sort=False)
    losses, latents = scores.iloc[0] - scores, table.groupby("stage")["latents"].mean()
    real = scores.columns.isin(SETS)
    rows = [["Taken out", "Real", "Drawn", "Latents", "Largest loss"]]
    for stage, own in scores.iterrows():
        worst = f"{losses.loc[stage].max():.2f} on `{losses.loc[stage].idxmax()}`"
        means = (f"{own[part].mean():.2f}" for part in (real, ~real))
        is_loss = losses.loc[stage].max() >= 0.005
        rows.append([stage, *means, f"{latents[stage]:.1f}", worst if is_loss else ""])
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
