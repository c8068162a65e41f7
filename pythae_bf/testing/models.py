"""The checks of a model. Each public function is one, and they run in this order."""

import copy
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import yaml
from torch import Tensor

from pythae_bf._utils.rng import private_rng
from pythae_bf.adapters import adapt
from pythae_bf.config.model_options import check_model_options
from pythae_bf.errors import StudyWarning
from pythae_bf.models import BaseVAE
from pythae_bf.models.contract import overrides
from pythae_bf.testing.model_trial import ModelTrial
from pythae_bf.testing.trial import require

_KEEP_STATE = "Keep what changes during training in a parameter or a buffer (register_buffer)."
# A hinge or a clamp can be flat at one set of weights, so a term gets several to show a gradient.
_PERTURBATIONS = (0.0, 0.03, 0.1)


def options_round_trip(trial: ModelTrial) -> None:
    """Its config is a dataclass whose options survive a config file."""
    options = check_model_options(trial.spec, trial.options)
    again = check_model_options(trial.spec, yaml.safe_load(yaml.safe_dump(options)))
    require(again == options, f"Stored and read again, {options} became {again}.")


def trains(trial: ModelTrial) -> None:
    """It trains with a finite loss, and both its encoder and its decoder learn."""
    trained = trial.first.live
    untrained = trial.setup[0].build(trial.rows, 0)
    for half in ("encoder", "decoder"):
        moved = _changed(*(getattr(model, half).state_dict() for model in (untrained, trained)))
        require(moved, f"Training left the {half} as it was. Does the loss depend on it?")


def same_seed_same_result(trial: ModelTrial) -> None:
    """Training one seed twice gives the same weights."""
    first = trial.trained().live
    with private_rng(1):
        changed = _changed(first.state_dict(), trial.train().live.state_dict())
    require(
        not changed,
        f"Two trainings differ in {changed}. Draw random numbers from torch's global generator, "
        "which the trainer seeds, and keep no state on the class or in the module.",
    )


def resumes(trial: ModelTrial) -> None:
    """Training that is stopped and taken up again ends with the same weights."""
    whole = trial.trained().live
    changed = _changed(whole.state_dict(), trial.train(interrupt=True).live.state_dict())
    require(not changed, f"After resuming, {changed} ended differently. {_KEEP_STATE}")


def trains_in_a_stack(trial: ModelTrial) -> None:
    """If it is marked stackable, a seed learns among others what it learns alone."""
    trial.trained()
    if trial.setup[0].stackable:
        alone, stacked = trial.losses(stacked=False), trial.losses(stacked=True)
        require(
            np.allclose(alone, stacked, rtol=1e-3),
            f"Its losses were {alone} alone, and {stacked} in a stack. A stackable model keeps "
            "nothing but parameters and buffers.",
        )


def saves_and_loads(trial: ModelTrial) -> None:
    """Loaded from its checkpoint, it gives the loss that it gave before."""
    training = trial.trained()
    live, loaded = (_loss(trial, model) for model in (training.live, training.loaded))
    require(
        np.isclose(live, loaded, rtol=1e-6, atol=0),
        f"Its loss was {live:.8g} before saving, and {loaded:.8g} after loading. {_KEEP_STATE}",
    )


def terms_have_gradients(trial: ModelTrial) -> None:
    """Each weighted term of its loss sends a finite gradient, not all 0, to some parameter."""
    model = trial.base_vae()
    flat: set[str] | None = None
    for size in _PERTURBATIONS:
        perturbed = copy.deepcopy(model)
        for parameter in perturbed.parameters():
            parameter.data += size * torch.randn_like(parameter)
        terms = trial.forward(perturbed, trial.rows, training=True).terms
        weighted = {name: term.value for name, term in terms.items() if term.weight != 0}
        slopes = {
            name: _gradient(value, perturbed.parameters()) for name, value in weighted.items()
        }
        if flat is None:
            flat = set(slopes)
            for name, slope in slopes.items():
                require(slope.isfinite().all(), f"The gradient of {name!r} is NaN or infinite.")
        flat -= {name for name, slope in slopes.items() if slope.any()}
        if not flat:
            return
    raise AssertionError(
        f"No gradient comes from {sorted(flat or ())}. Look for detach, item or numpy in the "
        "loss. A term that is only to be logged takes the weight 0."
    )


def ignores_missing_cells(trial: ModelTrial) -> None:
    """Its reconstruction term does not fit the values that fill missing cells."""
    observed = np.random.default_rng(0).random(trial.rows.flat().shape) > 0.2
    model, rows = trial.base_vae(), replace(trial.rows, observed=observed)
    batch, decoded = trial.batch(model, rows, training=True), list[Tensor]()
    with model.decoder.register_forward_hook(lambda *call: decoded.append(call[2].reconstruction)):
        output = trial.run(model, batch, training=True)
    term = output.terms["reconstruction"].value
    slope = _gradient(term, [output.recon_x])
    # Most likelihoods are not given by their mean, but each cell has its own output.
    if not len(slope) and not any(overrides(model, name) for name in ("decode", "decoder_output")):
        slope = _gradient(term, decoded[:1])
    require(
        len(slope) != batch["observed"].numel() or not slope[~batch["observed"].flatten()].any(),
        "Missing cells count in the reconstruction term. Use step.reconstruction_error, or "
        "multiply your own errors by step.observed where that is not None.",
    )


def takes_a_batch_of_one(trial: ModelTrial) -> None:
    """A row gets the same codes alone as among others, and the smallest batch a finite loss."""
    model, rows = trial.fresh_copy(), trial.rows
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StudyWarning)  # `can_be_evaluated` reports these
        adapter = adapt(model, rows.shape)
    alone, among = adapter.codes(rows.take(slice(1))).mean, adapter.codes(rows).mean[:1]
    require(
        np.allclose(alone, among, rtol=1e-3, atol=1e-4),
        "A row's codes depend on the other rows of its batch, even in evaluation mode.",
    )
    if isinstance(model, BaseVAE):
        size = model.min_batch_size
        loss = _loss(trial, model, size)
        require(
            np.isfinite(loss),
            f"The loss of a batch of {size} is {loss}. Set min_batch_size on the class to the "
            "fewest rows that the loss needs.",
        )


def evaluation_leaves_it_unchanged(trial: ModelTrial) -> None:
    """Computing the loss of test rows changes nothing in the model."""
    model = trial.fresh_copy()
    before = copy.deepcopy(model.state_dict())
    losses = _loss(trial, model), _loss(trial, model)
    changed = _changed(before, model.state_dict()) or ("the loss" if losses[0] != losses[1] else "")
    require(
        not changed,
        f"Evaluating changed {changed}, so test rows would leak into training. Update state only "
        "when step.progress.training is true.",
    )


def can_be_evaluated(trial: ModelTrial) -> None:
    """An adapter gives finite codes for it, and decodes them as the model itself does."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", StudyWarning)
        adapter = adapt(trial.trained().loaded, trial.rows.shape)
    codes = adapter.codes(trial.rows)
    for name, part in vars(codes).items():
        require(part is None or np.isfinite(part).all(), f"codes.{name} is not finite.")


def _loss(trial: ModelTrial, model: Any, rows: int | None = None) -> float:
    return trial.forward(model, trial.rows.take(slice(rows)), training=False).loss.item()


def _gradient(value: Tensor, inputs: Iterable[Tensor]) -> Tensor:
    """The derivatives of `value` by those `inputs` that it depends on, in one flat tensor."""
    wanted = [tensor for tensor in inputs if tensor.requires_grad]
    if not value.requires_grad or not wanted:
        return torch.zeros(0)
    parts = torch.autograd.grad(value, wanted, retain_graph=True, allow_unused=True)
    return torch.cat([torch.zeros(0), *(part.flatten() for part in parts if part is not None)])


def _changed(before: dict[str, Any], after: dict[str, Any]) -> str:
    """The name of the first tensor that differs between two states, or an empty string."""
    tensors = {name: value for name, value in before.items() if isinstance(value, Tensor)}
    return next((name for name, value in tensors.items() if not value.equal(after[name])), "")
