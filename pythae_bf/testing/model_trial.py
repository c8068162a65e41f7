"""A few steps of training on made-up data, as a study would run them."""

import copy
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import SkipTest

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from pythae_bf import registry
from pythae_bf._utils.options import option_fields
from pythae_bf._utils.rng import private_rng
from pythae_bf.api import Condition, DataShape, Defaults, ModelSpec, Rows
from pythae_bf.checkpoints import load_checkpoint
from pythae_bf.config.model_options import check_model_options, check_training_options
from pythae_bf.config.schema import make_network
from pythae_bf.errors import UserError
from pythae_bf.models import BaseVAE, Progress
from pythae_bf.models.assembly import default_network
from pythae_bf.trainers.dataloader import RowsDataset, batches_for
from pythae_bf.trainers.fit import Fit, fit, fit_stack
from pythae_bf.trainers.recipe import Recipe

_ROWS, _BATCH, _EPOCHS = 64, 32, 2
_TABLE, _IMAGES = (9,), (1, 16, 16)


@dataclass(frozen=True)
class Training:
    """A model as it stood when training ended, and as it came back from its checkpoint."""

    live: Any
    loaded: Any


@dataclass(frozen=True)
class _WatchedRecipe(Recipe):
    built: list[Any] = field(default_factory=list)

    def build(self, rows: Rows, seed: int) -> Any:
        self.built.append(super().build(rows, seed))
        return self.built[-1]


class _Interrupted(Exception):
    """Ends a training after its first epoch."""


class ModelTrial:
    """A model and the options to try it with. The checks of one model share its first training."""

    def __init__(self, spec: ModelSpec, options: dict[str, Any]) -> None:
        self.spec, self.options = spec, options

    @cached_property
    def setup(self) -> tuple[Recipe, Rows]:
        """A table for the model, or else the first other kind of data that it takes."""
        try:
            return self._setup("shares")
        except UserError as refusal:
            for kind in ("counts", "binary", "images"):
                with suppress(UserError):
                    return self._setup(kind)
            raise refusal from refusal.__cause__

    @property
    def rows(self) -> Rows:
        return self.setup[1]

    @cached_property
    def first(self) -> Training:
        return self.train()

    def trained(self) -> Training:
        """The first training, for the checks that only build on it."""
        try:
            return self.first
        except Exception:
            raise SkipTest("it does not train") from None

    def fresh_copy(self) -> Any:
        """The trained model, for a check that may spoil it."""
        return copy.deepcopy(self.trained().loaded)

    def train(self, interrupt: bool = False) -> Training:
        """Train seed 0, in one go or with a stop after the first epoch."""

        def stop(done: int, planned: int) -> None:
            raise _Interrupted

        recipe = _WatchedRecipe(**vars(self.setup[0]))
        with tempfile.TemporaryDirectory() as name, self._registered():
            folder = Path(name)
            for on_epoch in [stop, None] if interrupt else [None]:
                with suppress(_Interrupted):
                    fit(recipe, Fit(self.rows, None, 0, folder, on_epoch=on_epoch))
            return Training(recipe.built[-1], load_checkpoint(folder))

    def losses(self, stacked: bool) -> list[float]:
        """The loss in each epoch of seed 1, trained alone or in a stack behind seed 0."""
        recipe, rows = self.setup
        with tempfile.TemporaryDirectory() as name:
            fits = [Fit(rows, None, seed, Path(name, str(seed))) for seed in (0, 1)]
            if not stacked:
                fit(recipe, fits[1])
            elif failure := fit_stack(recipe, fits)[1]:
                raise failure
            return list(pd.read_csv(fits[1].folder / "history.csv")["loss"])

    def base_vae(self) -> Any:
        """`fresh_copy`, for a check that needs the methods of a `BaseVAE`."""
        if not issubclass(self.spec.model, BaseVAE):
            raise SkipTest("only a BaseVAE names its methods and the terms of its loss")
        return self.fresh_copy()

    def forward(self, model: Any, rows: Rows, *, training: bool) -> Any:
        """The model's output at the end of training, always with the same random draws."""
        return self.run(model, self.batch(model, rows, training=training), training=training)

    def batch(self, model: Any, rows: Rows, *, training: bool, alike: bool = False) -> Any:
        """All `rows` as the model asks for them. If `alike`, with nothing that encoding lacks."""
        batch = next(iter(batches_for(model, RowsDataset(rows), len(rows))))
        members = batch.get("members", torch.arange(len(rows))[:, None])
        if alike:
            members = members[:, :1].expand_as(members)
        if alike or "members" not in batch:
            batch.update(RowsDataset(rows)[members.flatten().numpy()])
        if alike and "labelled" in batch:
            batch["labelled"].fill_(False)
            batch["label_values"].zero_()
        if training:
            batch["row_index"] = members.flatten().fmod(_ROWS)
        return batch

    def run(self, model: Any, batch: Any, *, training: bool, steady: bool = False) -> Any:
        """`forward` on a batch. If `steady`, dropout and normalisation act as in evaluation."""
        keywords: dict[str, Any] = {"epoch": _EPOCHS, "dataset_size": _ROWS}
        if isinstance(model, BaseVAE):
            keywords["progress"] = Progress(_EPOCHS, _EPOCHS, training)
        model.train(training)
        for part in model.children() if steady else ():
            part.eval()
        with private_rng(0):
            return model(batch, **keywords)

    def _setup(self, kind: str) -> tuple[Recipe, Rows]:
        spec = self.spec
        rows = _made_up_rows(kind, spec)
        shape = rows.shape
        defaults = spec.defaults(DataShape(_ROWS, shape)) if spec.defaults else Defaults()
        options = check_model_options(spec, {**defaults.model, **self.options})
        network = {"name": default_network(shape).name, **defaults.network}
        if network["name"] == "mlp" and options.get("reconstruction_loss") == "bce":
            network["output"] = "sigmoid"
        brief = {"num_epochs": _EPOCHS, "per_device_train_batch_size": _BATCH}
        training = check_training_options(spec, {**defaults.training, **brief})
        recipe = Recipe.of(spec, options, make_network(network), training)
        recipe = replace(recipe, model_config=recipe.model_config_for(rows))
        recipe.check(rows)
        return recipe, rows

    @contextmanager
    def _registered(self) -> Iterator[None]:
        """A checkpoint names its model, which must then be registered, though not for good."""
        entry = registry.entries("model").get(self.spec.name)
        if entry and (entry.item.model, entry.item.config) == (self.spec.model, self.spec.config):
            yield
            return
        local = registry.local_plugins()
        with registry.isolated():
            registry.use_local_plugins(local)
            registry.register(self.spec)
            yield


def _made_up_rows(kind: str, spec: ModelSpec) -> Rows:
    """Three factors with a block of features each. Shares and pixels suit mse and bce alike."""
    rng, shape = np.random.default_rng(0), _IMAGES if kind == "images" else _TABLE
    features = int(np.prod(shape))
    z = rng.standard_normal((_ROWS, 3))
    x = expit(
        z[:, np.arange(features) * 3 // features] + 0.3 * rng.standard_normal((_ROWS, features))
    )
    x = {"counts": (6 * x).round(), "binary": x.round()}.get(kind, x)
    rows = Rows.from_array(x.reshape(-1, *shape), groups=z[:, 0].argsort().argsort() // 4)
    if "condition_dim" in option_fields(spec.config):
        dose = rng.standard_normal((_ROWS, 1)).astype(np.float32)
        rows = replace(rows, conditions=dose, condition_layout=(Condition("dose", (0,)),))
    if getattr(spec.model, "takes_labels", False):
        labels = np.where(np.arange(_ROWS)[:, None] % 2, np.nan, z[:, :1] > 0)
        rows = replace(rows, labels=labels, label_layout=(Condition("case", (0,), ("no", "yes")),))
    return rows
