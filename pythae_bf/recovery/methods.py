"""The contenders. Each turns a table into the scores of the factors that it reports."""

import json
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pythae_bf import registry
from pythae_bf._utils.messages import suggest
from pythae_bf.api import FloatArray
from pythae_bf.config.layers import merge_layers, ready_made
from pythae_bf.config.resolution import prepared_for_model, resolve
from pythae_bf.config.schema import Origin, StudyConfig, parse_config
from pythae_bf.config.yaml_io import is_yaml
from pythae_bf.errors import ConfigError, StudyWarning
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.training import Run
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.many import run_one
from pythae_bf.recovery import baselines
from pythae_bf.recovery.families import Draw
from pythae_bf.study.study import Study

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
    # Steps this small are lost in the rounding of the weights.
    "initialisation": {"training": {"num_epochs": 1, "learning_rate": 1e-30}},
    "paper_bfvae": {**_PAPER, **_ALONE},
    "stock_beta_vae": {"model": {"name": "BetaVAE", "latent_dim": 20}, **_ALONE},
}
_BASELINES = {
    f"{fit.__name__}{told}": fit
    for fit in (
        baselines.varimax,
        baselines.fastica,
        baselines.oblimin,
        baselines.psych,
        baselines.normalised_varimax,
    )
    for told in ("_told", "")
} | {"nmf_told": baselines.nmf}
NEED_R = ("psych_told", "psych")
NEED_COUNTS = ("normalised_varimax_told", "normalised_varimax", "nmf_told")
DEFAULT_METHODS = ("default", *(one for one in _BASELINES if one not in NEED_R), "best_possible")
BUILT_IN = (*_STUDIES, *_BASELINES, "best_possible")
KNOW_THE_COUNT = (*(one for one in _BASELINES if one.endswith("_told")), "best_possible")


@dataclass(frozen=True)
class Method:
    """`settings` is the config of a study, or None for a baseline that is no study."""

    label: str
    settings: dict[str, Any] | None
    scores: Callable[[Draw], FloatArray]
    config: StudyConfig | None = None


def method(name: str, overrides: Iterable[str] = (), seeds: int | None = None) -> Method:
    """A built-in method, a registered model, or a config. The other arguments are for studies."""
    if name == "best_possible":
        return Method(name, None, _best_scores)
    if name in _BASELINES:
        return Method(name, None, partial(_baseline_scores, name))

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
        raise ConfigError(f"{name!r} is not a built-in method, model or YAML file. {hint}")
    values, origin = merge_layers(config, None, {"seeds": seeds}, overrides)
    # Seeds are aligned on the first evaluator, and no other changes the factors.
    settings = {"evaluators": {"fvh_lt": {}}, **values}
    settings.pop("data", None)
    parsed = parse_config(settings, origin)
    return Method(label, json.loads(json.dumps(settings)), partial(_study_scores, parsed), parsed)


def _best_scores(drawn: Draw) -> FloatArray:
    return drawn.best_scores


def _baseline_scores(name: str, drawn: Draw) -> FloatArray:
    return _BASELINES[name](drawn, drawn.factors.shape[1] if name in KNOW_THE_COUNT else None)


def _study_scores(config: StudyConfig, drawn: Draw) -> FloatArray:
    table: Any = drawn.table
    if drawn.conditions is not None:
        table = pd.DataFrame(table).add_prefix("x").join(drawn.conditions)
        options = config.data.model_copy(update={"conditions": list(drawn.conditions)})
        config = config.model_copy(update={"data": options})
    study = study_of(config, table)
    return study.latents.iloc[:, study.informative].to_numpy(dtype=float)


def study_of(config: StudyConfig, table: Any) -> Study:
    """A whole study in this worker, so that its CPU time can be told."""
    with warnings.catch_warnings(action="ignore", category=StudyWarning):
        config = config.model_copy()
        config._origin = Origin(data=table)
        config, data = prepared_for_model(config)
        return run_one(Run(resolve(config, data), data), Workers(Resources(jobs=1), nested=True))
