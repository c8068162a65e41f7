"""The benchmark on drawn images."""

import os
import time
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pythae_bf import registry
from pythae_bf._utils.messages import suggest
from pythae_bf.api import Codes, FloatArray, Rows, Seed
from pythae_bf.data import Prepared, prepare, read
from pythae_bf.errors import ConfigError, TrainingError, warn
from pythae_bf.io.options import DataOptions
from pythae_bf.recovery.image_families import IMAGE_FAMILIES
from pythae_bf.recovery.image_methods import IMAGE_METHODS, ImageMethod, image_method
from pythae_bf.recovery.runner import Case, read_result, result_file, run_suite

ROWS = 5000
SCORES = {
    "mig": "MIG",
    "mcc": "MCC",
    "dci": "DCI",
    "infom": "InfoM",
    "infoe": "InfoE",
    "infoc": "InfoC",
}

_SLOW_METRICS_ROWS = 1000


def run_image_benchmark(
    methods: Sequence[str] = IMAGE_METHODS,
    out: str | os.PathLike[str] | None = None,
    *,
    families: Sequence[str] = tuple(IMAGE_FAMILIES),
    seeds: int | None = None,
    overrides: Iterable[str] = (),
    jobs: int | None = None,
) -> pd.DataFrame:
    """Run each method on 5,000 drawn images of each family, and score it against their factors.

    The default goes first, and each other model is stopped after as much CPU time as it took.

    Parameters
    ----------
    methods : list of str, default=IMAGE_METHODS
        Built-in methods, names of registered models, or YAML configs.
    out : path, default=None
        The folder to write. Results that it holds are not computed again. With None, nothing is
        left on disk.
    families : list of str, default=all of IMAGE_FAMILIES
        The kinds of image to draw.
    seeds : int, default=None
        Seeds for each method. By default 5.
    overrides : iterable of str, default=()
        Texts such as ``"model.latent_dim=6"``, for each method that is a model.
    jobs : int, default=None
        Worker processes. None or -1 is one for each core.

    Returns
    -------
    DataFrame
        A row for each result in `out`, as in draws.csv.
    """
    if seeds is not None and seeds < 1:
        raise ConfigError(f"Expected 1 or more seeds, found {seeds}.")
    for name in families:
        if name not in IMAGE_FAMILIES:
            raise ConfigError(
                f"{name!r} is not a family of images. {suggest(name, IMAGE_FAMILIES)}"
            )
    overrides = tuple(overrides)
    default, *others = [image_method(n, overrides) for n in dict.fromkeys(["default", *methods])]
    rounds = [
        [
            Case(one.label, f"{name}-{seed}", partial(_try, one, name, seed))
            for name in dict.fromkeys(families)
            for seed in range(seeds or 5)
            for one in group
        ]
        for group in ([default], others)
    ]
    try:
        return run_suite(
            "images",
            [default, *others],
            rounds,
            lambda found: {"summary.md": image_tables(found)},
            out,
            jobs,
        )
    finally:
        _data.cache_clear()


def image_tables(results: pd.DataFrame) -> str:
    """For each family, a Markdown table of the medians over seeds, with their ranges."""
    order = {name: place for place, name in enumerate([*IMAGE_METHODS, *IMAGE_FAMILIES])}
    results = results.sort_values(["family", "method"], key=lambda names: names.map(order))
    head = ["Family", "Method", "Seeds", "CPU s", "Steps", *SCORES.values()]
    lines = [head, ["---"] * len(head)]
    for (family, label), own in results.groupby(["family", "method"], sort=False):
        costs = [f"{own[key].median():,.0f}" for key in ("cpu_seconds", "steps")]
        lines.append([family, label, str(len(own)), *costs, *(_spread(own[key]) for key in SCORES)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _spread(scores: pd.Series) -> str:
    ends = f" ({scores.min():.2f}–{scores.max():.2f})" if len(scores) > 1 else ""
    return f"{scores.median():.2f}{ends}"


@lru_cache(maxsize=1)
def _data(family: str) -> tuple[Prepared, Rows]:
    """The images, and the training rows with their factors, in random order."""
    images, factors = IMAGE_FAMILIES[family](ROWS, 0)
    data = prepare(read(images, DataOptions()), DataOptions())
    order = np.random.default_rng(0).permutation(np.flatnonzero(data.split == "train"))
    return data, replace(data.rows, factors=factors).take(order)


def _try(one: ImageMethod, family: str, seed: int, folder: Path) -> dict[str, Any]:
    data, rows = _data(family)
    allowed = None
    if one.label != "default":
        allowed = read_result(result_file(folder, "default", f"{family}-{seed}"))["cpu_seconds"]
    result: dict[str, Any] = {"family": family, "seed": seed, "error": None}
    started = time.process_time()
    try:
        encode, steps = one.train(data, seed, allowed)
        result |= {"cpu_seconds": time.process_time() - started, "steps": steps}
        result |= _scores(encode(rows), rows)
    except TrainingError as failure:
        warn(f"{one.label} failed on {family} {seed}, which counts as a miss. {failure}")
        result |= {"cpu_seconds": time.process_time() - started, "steps": 0, "error": str(failure)}
        result |= dict.fromkeys(SCORES, 0.0)
    return result


def _scores(codes: FloatArray, rows: Rows) -> dict[str, float]:
    """The project's own evaluators, on the codes alone."""
    assert rows.factors is not None
    # As classes, the 40 orientations of a sprite would each take a forest of their own.
    numbers = replace(rows.factors, discrete=(False,) * len(rows.factors.names))
    few = {"max_rows": _SLOW_METRICS_ROWS}
    found: dict[str, float] = {}
    for name, options in {"mig": {}, "mcc": {}, "dci": few, "infomec": few}.items():
        seed = Seed(
            None,  # type: ignore[arg-type]
            replace(rows, factors=numbers) if name == "dci" else rows,
            Codes(codes, None, None, codes.mean(axis=0), codes.std(axis=0)),
            np.random.default_rng(0),
        )
        with warnings.catch_warnings(action="ignore"):
            found |= registry.lookup("evaluator", name).item(**options).evaluate(seed).scores
    return {key: float(found[key]) for key in SCORES}
