"""The contenders. Each turns a table into the scores of the factors that it reports."""

import json
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import FactorAnalysis, FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from pythae_bf import registry
from pythae_bf._utils.messages import suggest
from pythae_bf.api import FloatArray
from pythae_bf.config.layers import merge_layers, ready_made
from pythae_bf.config.resolution import resolve
from pythae_bf.config.schema import StudyConfig, parse_config
from pythae_bf.config.yaml_io import is_yaml
from pythae_bf.data import prepare, read
from pythae_bf.errors import ConfigError, StudyWarning
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.training import Run
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.many import run_one
from pythae_bf.recovery.families import Draw

_PERMUTATIONS = 20

# The paper's settings for FA15. An epoch is as long as there, whatever the table's size.
_PAPER = {
    "model": {"name": "BfVAE", "latent_dim": 20, "beta": 0.05, "gamma": 5, "C": 15},
    "network": {"name": "mlp", "hidden": [256, 128, 64], "dropout": 0.2},
    "training": {
        "num_epochs": 150,
        "max_steps_per_epoch": 50,
        "per_device_train_batch_size": 16,
        "learning_rate": 1e-4,
        "scheduler_cls": None,
    },
    "informative": {"rule": "two_clusters"},
}
_ALONE = {"seeds": 1, "reference": {"runs": 0}}
_STUDIES: dict[str, dict[str, Any]] = {
    "default": {},
    "paper_bfvae": {**_PAPER, **_ALONE},
    "stock_beta_vae": {"model": {"name": "BetaVAE", "latent_dim": 20}, **_ALONE},
}
_LINEAR: dict[str, Callable[[int], Any]] = {
    "varimax": partial(FactorAnalysis, rotation="varimax", random_state=0),
    "fastica": partial(FastICA, random_state=0),
}
_LINEAR_NAMES = [f"{name}{told}" for name in _LINEAR for told in ("_told", "")]
DEFAULT_METHODS = ("default", *_LINEAR_NAMES, "best_possible")
BUILT_IN = (*_STUDIES, *_LINEAR_NAMES, "best_possible")
KNOW_THE_COUNT = ("varimax_told", "fastica_told", "best_possible")


@dataclass(frozen=True)
class Method:
    """`settings` is the config of a study, or None for a baseline that is no study."""

    label: str
    settings: dict[str, Any] | None
    scores: Callable[[Draw], FloatArray]


def method(name: str, overrides: Iterable[str] = (), seeds: int | None = None) -> Method:
    """A built-in method, a registered model, or a config. The other arguments are for studies."""
    if name == "best_possible":
        return Method(name, None, _best_scores)
    if name in _LINEAR_NAMES:
        make = _LINEAR[name.removesuffix("_told")]
        return Method(name, None, partial(_linear_scores, make, name.endswith("_told")))

    label = name
    config: Any
    if name in _STUDIES:
        config = _STUDIES[name]
    elif is_yaml(name) or name in ready_made():
        config, label = name, Path(name).stem
    elif name in registry.entries("model"):
        config = {"model": {"name": name}}
    else:
        hint = suggest(name, [*BUILT_IN, *registry.entries("model")])
        raise ConfigError(f"{name!r} is no built-in method, model or YAML file. {hint}")
    values, origin = merge_layers(config, None, {"seeds": seeds}, overrides)
    # Seeds are aligned on the first evaluator, and no other changes the factors.
    settings = {"evaluators": {"fvh_lt": {}}, **values}
    settings.pop("data", None)
    scores = partial(_study_scores, parse_config(settings, origin))
    return Method(label, json.loads(json.dumps(settings)), scores)


def parallel_analysis(x: FloatArray) -> int:
    """Horn's count: leading eigenvalues above their 95th percentile under the permutation null."""

    def spectrum(table: FloatArray) -> FloatArray:
        tall = table if len(table) >= table.shape[1] else table.T
        return np.linalg.eigvalsh(tall.T @ tall)[::-1]

    rng = np.random.default_rng(0)
    chance = np.quantile(
        [spectrum(rng.permuted(x, axis=0)) for _ in range(_PERMUTATIONS)], 0.95, axis=0
    )
    return int(np.argmin(np.append(spectrum(x) > chance, False)))


def _best_scores(drawn: Draw) -> FloatArray:
    return drawn.best_scores


def _linear_scores(make: Callable[[int], Any], told: bool, drawn: Draw) -> FloatArray:
    x = np.nan_to_num(scale(drawn.table))
    count = drawn.factors.shape[1] if told else parallel_analysis(x)
    if count == 0:
        return x[:, :0]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make(count).fit_transform(x)


def _study_scores(config: StudyConfig, drawn: Draw) -> FloatArray:
    """A whole study in this worker, so that its CPU time can be told."""
    with warnings.catch_warnings(action="ignore", category=StudyWarning):
        data = prepare(read(drawn.table, config.data), config.data)
        study = run_one(Run(resolve(config, data), data), Workers(Resources(jobs=1), nested=True))
    return study.latents.iloc[:, study.informative].to_numpy(dtype=float)
