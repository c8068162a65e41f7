"""The contenders on images. Each is trained, and then turns images into codes."""

import json
import math
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pythae.trainers.training_callbacks import TrainingCallback

from pythae_bf import registry
from pythae_bf._utils.messages import suggest
from pythae_bf.adapters import adapt
from pythae_bf.api import FloatArray, Rows
from pythae_bf.config.layers import merge_layers, ready_made
from pythae_bf.config.resolution import resolve
from pythae_bf.config.schema import StudyConfig, parse_config
from pythae_bf.config.yaml_io import is_yaml
from pythae_bf.data import Prepared
from pythae_bf.errors import ConfigError, StudyWarning
from pythae_bf.trainers.fit import Fit, fit

Encode = Callable[[Rows], FloatArray]

_LATENTS = 10


def _published(model: dict[str, Any], rate: float, **training: Any) -> dict[str, Any]:
    """On the network `conv`, which is that of Burgess et al., with the cross-entropy."""
    training = {"per_device_train_batch_size": 64, "learning_rate": rate, **training}
    return {"model": {"reconstruction_loss": "bce", **model}, "training": training}


_MODELS: dict[str, dict[str, Any]] = {
    "default": {},
    "stock_beta_vae": _published({"name": "BetaVAE", "beta": 4}, 5e-4),
    "stock_beta_tcvae": _published({"name": "BetaTCVAE", "beta": 6}, 5e-4),
    "stock_factor_vae": _published({"name": "FactorVAE", "gamma": 10}, 1e-4),
    # The bfVAE paper's weights for MNIST are for a squared error, and collapse in a short run.
    "bfvae": {"model": {"name": "BfVAE"}},
    "gcvae": _published({"name": "GCVAE", "variant": "II"}, 1e-3),
}
IMAGE_METHODS = (*_MODELS, "pca_ica")


@dataclass(frozen=True)
class ImageMethod:
    """`train` takes the data, a seed and any limit of CPU seconds. It also gives its steps."""

    label: str
    settings: dict[str, Any] | None
    train: Callable[[Prepared, int, float | None], tuple[Encode, int]]


def image_method(name: str, overrides: Iterable[str] = ()) -> ImageMethod:
    """A built-in method, a registered model, or a config."""
    if name == "pca_ica":
        return ImageMethod(name, None, _pca_ica)
    label = name
    config: Any = _MODELS.get(name, {"model": {"name": name}})
    if is_yaml(name) or name in ready_made():
        config, label = name, Path(name).stem
    elif name not in (known := [*IMAGE_METHODS, *registry.entries("model")]):
        raise ConfigError(f"{name!r} is not a method, model or YAML file. {suggest(name, known)}")
    values, origin = merge_layers(config, None, {}, overrides)
    values.pop("data", None)
    train = partial(_model, parse_config(values, origin))
    return ImageMethod(label, json.loads(json.dumps(values)), train)


class _OutOfTime(Exception):
    pass


class _Clock(TrainingCallback):
    """Counts steps, and ends training once `seconds` of CPU time are spent."""

    def __init__(self, seconds: float | None) -> None:
        self.end, self.steps = time.process_time() + (seconds or math.inf), 0

    def on_train_step_end(self, training_config: Any, **kwargs: Any) -> None:
        self.steps, self.model = self.steps + 1, kwargs["model"]
        if time.process_time() > self.end:
            raise _OutOfTime


def _model(
    config: StudyConfig, data: Prepared, seed: int, seconds: float | None
) -> tuple[Encode, int]:
    clock, train = _Clock(seconds), data.part("train")
    with warnings.catch_warnings(action="ignore", category=StudyWarning):
        recipe = resolve(config, data)
    with TemporaryDirectory() as folder, suppress(_OutOfTime):
        fit(recipe, Fit(train, None, seed, Path(folder), callbacks=[clock]))
    model = adapt(clock.model.eval(), train.shape)
    return lambda rows: model.codes(rows).mean, clock.steps


def _pca_ica(data: Prepared, seed: int, seconds: float | None) -> tuple[Encode, int]:
    from sklearn.decomposition import PCA, FastICA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.pipeline import make_pipeline

    pca, ica = PCA(_LATENTS, random_state=seed), FastICA(max_iter=1000, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        both = make_pipeline(pca, ica).fit(data.part("train").flat())
    return lambda rows: np.asarray(both.transform(rows.flat())), ica.n_iter_
