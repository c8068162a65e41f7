"""Putting a `BaseVAE`'s methods together, in the same way for training and for evaluation.

These are functions, so that they take no names from subclasses.
"""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Distribution

from pythae_bf.errors import DataError, PluginError
from pythae_bf.models.batch import Batch
from pythae_bf.models.distributions import DiagonalNormal, cellwise, draw
from pythae_bf.models.noiseless import centre_of, drawing_its_centre, without_noise
from pythae_bf.models.observation import scaled

CONTRACT = (
    "posterior",
    "sample",
    "prior",
    "decoder_output",
    "likelihood",
    "decode",
    "batch_sampler",
)
_GIVE_DISTRIBUTIONS = ("posterior", "prior", "likelihood")
_BATCH_KEYS = frozenset(
    {"data", "observed", "conditions", "row_index", "label_values", "labelled", "members"}
)


def call(model: Any, name: str, *arguments: Any) -> Any:
    """Call one of the contract's methods. An override may leave out the conditions."""
    if name in model._modules or name in vars(model):
        raise PluginError(
            f"{type(model).__name__} has an attribute {name!r}, which is the name of a method of "
            f"BaseVAE. Rename it, and return it from a method {name} if it is to be used."
        )
    method = getattr(model, name)
    if name in ("decode", "decoder_output") and not _takes_conditions(model.__class__, name):
        arguments = arguments[:1]
    result = method(*arguments)
    if name in _GIVE_DISTRIBUTIONS and not isinstance(result, Distribution):
        raise PluginError(
            f"{type(model).__name__}.{name} must return a torch distribution, and gave "
            f"{result!r:.80}. If it is a helper of your own, give it another name."
        )
    return result


def overrides(model: Any, name: str) -> bool:
    """Whether a model replaces a method of the contract.

    Parameters
    ----------
    model, name : BaseVAE and str
        The model, and a method such as "prior".
    """
    return sum(name in vars(cls) for cls in type(model).__mro__) > 1


@cache
def _takes_conditions(cls: type, name: str) -> bool:
    parameters = inspect.signature(getattr(cls, name)).parameters.values()
    return len(parameters) > 2 or any(one.kind is one.VAR_POSITIONAL for one in parameters)


def to_batch(model: Any, inputs: Mapping[str, Any]) -> Batch:
    """What a Pythae dataset gives, as the model's methods take it.

    Parameters
    ----------
    model, inputs : BaseVAE and mapping
        The model, and the argument of its `forward`.
    """
    x, members = inputs["data"], inputs.get("members")
    given = network_arguments(model, inputs.get("conditions", inputs.get("labels")), len(x))
    return Batch(
        x,
        inputs.get("observed"),
        given[0] if given else None,
        inputs.get("row_index"),
        inputs.get("label_values"),
        inputs.get("labelled"),
        1 if members is None else members.shape[1],
        {key: value for key, value in inputs.items() if key not in _BATCH_KEYS},
        model._file_units,
    )


def unseen(model: Any, count: int, conditions: Tensor | None, like: Tensor) -> Batch:
    """Rows of which only the conditions are known."""
    x = like.new_zeros(()).expand(count, *(model.model_config.input_dim or like.shape[1:]))
    observed = like.new_zeros((), dtype=torch.bool).expand_as(x)
    return to_batch(model, {"data": x, "observed": observed, "conditions": conditions})


def scores(model: Any, q: Distribution) -> Tensor:
    """The latents that stand for each row: what `sample` gives without its noise."""
    if not overrides(model, "sample"):
        return centre_of(q)
    with without_noise():
        return call(model, "sample", drawing_its_centre(q))


def likelihood_at(model: Any, z: Tensor, batch: Batch) -> Distribution:
    """p(x | z), which an override of `decode` moves."""
    if not overrides(model, "decode"):
        output = call(model, "decoder_output", z, batch.conditions)
    elif model.observation_model is None:
        output = call(model, "decode", z, batch.conditions)
    else:
        output = model.observation_model.link(call(model, "decode", z, batch.conditions))
    return call(model, "likelihood", shaped(output, batch), batch)


def shaped(output: Tensor, batch: Batch) -> Tensor:
    """A custom decoder may give flat rows for images."""
    x = batch.x
    return (
        output.reshape_as(x) if output.shape != x.shape and output.numel() == x.numel() else output
    )


def prior_draws(model: Any, count: int, conditions: Tensor | None) -> Tensor:
    """Latents for `count` new rows, drawn from the prior."""
    like = next(model.parameters()).new_zeros(count, 0)
    prior = cellwise(call(model, "prior", unseen(model, count, conditions, like)))
    shape = torch.Size([count] if prior.event_shape else [count, model.latent_dim])
    prior = prior if prior.batch_shape == shape else prior.expand(shape)
    z = call(model, "sample", prior)
    if overrides(model, "sample") and torch.equal(z, scores(model, prior)):
        # The model's `sample` returns the mean, as is common in evaluation mode, so it gets a draw
        # as its mean.
        drawn = draw(prior)
        return scores(model, DiagonalNormal(drawn, torch.zeros_like(drawn)))
    return z


def require_gradients(model: Any, batch: Batch) -> None:
    """Refuse a posterior whose encoder would learn nothing from the reconstruction."""
    q = call(model, "posterior", batch)
    if not (q.has_rsample or overrides(model, "sample")):
        raise PluginError(
            f"No gradient passes through a draw from a {type(cellwise(q)).__name__}, so the "
            f"encoder of {model.model_name} would not learn to reconstruct. Override sample(q) "
            "with a differentiable draw, or with q.sample() if the loss supplies the gradient in "
            "another way."
        )


@torch.no_grad()
def require_one_mean(model: Any, batch: Batch) -> None:
    """Refuse a model whose likelihood is centred elsewhere than on what its `decode` gives."""
    if not (overrides(model, "decode") and overrides(model, "likelihood")):
        return
    with without_noise():
        z = scores(model, call(model, "posterior", batch))
        decoded = call(model, "decode", z, batch.conditions)
        px = likelihood_at(model, z, unseen(model, len(z), batch.conditions, decoded))
    mean = scaled(px.mean, px, model._file_units)
    if not torch.allclose(mean.flatten(1), decoded.flatten(1), atol=1e-4):
        raise PluginError(
            f"{model.model_name} overrides both decode and likelihood, and the likelihood's mean "
            "is not what decode gives, so the model that is evaluated would differ from the one "
            "that was trained. Override decoder_output instead of decode, and decode will follow "
            "from the likelihood."
        )


def network_arguments(model: Any, conditions: Tensor | None, rows: int) -> tuple[Tensor, ...]:
    """The networks' arguments after the first."""
    if not model.condition_dim:
        return ()
    if conditions is None or conditions.numel() != rows * model.condition_dim:
        found = "none" if conditions is None else f"shape {tuple(conditions.shape)}"
        raise DataError(
            f"{model.model_name} needs conditions of shape ({rows}, {model.condition_dim}), and "
            f"got {found}. For training, pass them as the labels of a Pythae BaseDataset."
        )
    return (conditions.reshape(rows, model.condition_dim).float(),)
