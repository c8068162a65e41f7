"""Checks that the model which is evaluated and sampled is the one that was trained."""

import difflib
import inspect
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType
from typing import Any
from unittest import SkipTest

import numpy as np
import torch
from scipy.stats import ks_2samp
from torch import Tensor, nn
from torch.distributions import Normal

from pythae_bf.adapters import adapt
from pythae_bf.adapters.base_vae import BaseVAEAdapter
from pythae_bf.api import Adapter
from pythae_bf.errors import StudyWarning, UserError
from pythae_bf.models import BaseVAE, contract
from pythae_bf.models.contract import CONTRACT, call, overrides
from pythae_bf.models.distributions import cellwise, draw, gaussian_kl, kl_per_row, moments
from pythae_bf.models.noiseless import centre_of, without_noise
from pythae_bf.models.observation import scaled
from pythae_bf.testing.model_trial import ModelTrial
from pythae_bf.testing.trial import require

# Their forward passes take random steps that evaluation leaves out, as their reports say.
_APPROXIMATE = ("hamiltonian", "sphere", "ball")
_STEP_METHODS = (*CONTRACT, "loss_terms", "loss_function", "_sample_gauss")
_DRAWS = 2048


def evaluates_what_it_trains(trial: ModelTrial) -> None:
    """Without its noise, a training step gives the codes and rows that evaluation does."""
    model = trial.fresh_copy()
    adapter = _adapted(trial, model)
    if adapter.name in _APPROXIMATE or not adapter.has_decoder:
        raise SkipTest(f"its adapter {adapter.name!r} leaves out part of the model by design")
    batch = trial.batch(model, trial.rows, training=True, alike=True)
    x, conditions = batch["data"], batch.get("conditions")
    calls: list[tuple[Tensor, Tensor]] = []

    def note(decoder: nn.Module, given: Any, output: Any) -> None:
        calls.append((given[0], output.reconstruction))

    with model.decoder.register_forward_hook(note), without_noise():
        output = trial.run(model, batch, training=True, steady=True)
    codes = adapter.encode(x, conditions).mean
    if isinstance(model, BaseVAE) and not _draws_its_centre(model, batch):
        codes = output.z.detach()
    expected = [adapter.decode(codes, conditions)]
    if isinstance(
        adapter, BaseVAEAdapter
    ):  # Its likelihood may read the row, as for a size factor.
        px = contract.likelihood_at(adapter.model, codes, contract.to_batch(model, batch))
        expected.append(scaled(px.mean, px, model._file_units))
    cure = (
        "Change the model only through posterior, sample, prior, decode and likelihood, alike in "
        "training and evaluation mode."
        if isinstance(model, BaseVAE)
        else "Register an Adapter that does what forward does."
    )
    require(
        output.get("recon_x") is None or any(_among(output.recon_x, rows) for rows in expected),
        f"Its forward pass and evaluation reconstruct a row differently. {cure}",
    )
    if isinstance(model, BaseVAE) and calls:
        slopes = torch.autograd.grad(output.loss, [out for _, out in calls], allow_unused=True)
        used = [z for (z, _), slope in zip(calls, slopes, strict=True) if slope is not None]
        require(
            not used or any(_among(z, calls[0][0]) for z in used),
            f"Its loss and evaluation decode different latents. {cure}",
        )
        require(
            _among(model.eval().embed(x, conditions), adapter.encode(x, conditions).mean),
            f"The scores from its embed method differ from those that a study stores. {cure}",
        )


def generates_from_its_prior(trial: ModelTrial) -> None:
    """New rows are drawn from the prior that its KL pulls the posterior towards."""
    model = trial.base_vae()
    # A few steps leave a learned prior where it started, which is often at N(0, I).
    networks = {id(p) for half in (model.encoder, model.decoder) for p in half.parameters()}
    for parameter in model.parameters():
        if id(parameter) not in networks:
            parameter.data += 0.5 * torch.randn_like(parameter)
    rows = trial.rows.take(np.arange(_DRAWS) % len(trial.rows))
    adapter = _adapted(trial, model)
    conditions = adapter.conditions(rows)
    with suppress(UserError), torch.no_grad():  # A model may refuse to generate.
        drawn = adapter.sample_prior(_DRAWS, np.random.default_rng(0), conditions)
        own = contract.prior_draws(model.eval(), _DRAWS, conditions).numpy()
        # The sum shows correlations, which no single latent does.
        drawn, own = (np.column_stack([z, z.sum(axis=1)]).round(4) for z in (drawn, own))
        tests = (ks_2samp(a, b, method="asymp") for a, b in zip(drawn.T, own.T, strict=True))
        require(
            drawn.shape == own.shape and all(test.statistic < 0.1 for test in tests),
            f"The adapter {adapter.name!r} draws latents that do not follow the model's prior. "
            "Give the adapter a sample_prior and set own_prior, or do without the adapter.",
        )
    if overrides(model, "prior") and hasattr(model, "generate"):
        with suppress(TypeError), _calls() as called:
            model.generate(4 if conditions is None else conditions[:4])
            require(
                inspect.unwrap(type(model).prior).__code__ in called,
                "Its own generate does not draw from its prior.",
            )
    for name in _terms_with_another_prior(trial, model, rows):
        raise AssertionError(
            f"The term {name!r} pulls the posterior towards a prior that differs from the one that "
            "new rows are drawn from. Return that prior from prior(batch), and use step.kl."
        )


def overrides_are_called(trial: ModelTrial) -> None:
    """Each method that it writes to change a training step is called in one."""
    model = trial.base_vae()
    with _calls() as called:
        trial.forward(model, trial.rows, training=True)
    cls = type(model)
    for name in dir(cls):
        own = inspect.getattr_static(cls, name)
        own = own.fget if isinstance(own, property) else own
        if not inspect.isfunction(own) or own.__module__.startswith(("pythae.", "torch.")):
            continue
        near = difflib.get_close_matches(name, _STEP_METHODS, n=1, cutoff=0.87)
        if not near or own is getattr(BaseVAE, name, None):
            continue
        meant = near[0] if near[0] in CONTRACT else "sample" if "gauss" in name else "loss_terms"
        arguments = ", ".join(inspect.signature(getattr(BaseVAE, meant)).parameters)
        require(
            inspect.unwrap(own).__code__ in called,
            f"Training never calls its {name}. BaseVAE.forward calls {meant}({arguments}): give "
            "the method that name and those arguments, and leave forward as it is.",
        )


def _adapted(trial: ModelTrial, model: Any) -> Adapter:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StudyWarning)  # `can_be_evaluated` reports these
        return adapt(model, trial.rows.shape)


def _among(found: Tensor, expected: Tensor) -> bool:
    """Whether each row of `found` is one of `expected`. A loss may shuffle or repeat rows."""
    expected = expected.detach().flatten(1)
    if found.numel() % expected.shape[1]:
        return False
    gaps = torch.cdist(found.detach().reshape(-1, expected.shape[1]), expected, p=torch.inf)
    return bool(gaps.amin(dim=1).max() <= 1e-4 * (1 + expected.abs().max()))


@torch.no_grad()
def _draws_its_centre(model: BaseVAE, inputs: Any) -> bool:
    """Whether the noise can be taken out of a draw: not so for a Gamma or a skewed posterior."""
    q = call(model.eval(), "posterior", contract.to_batch(model, inputs))
    with without_noise():
        return torch.allclose(draw(q), centre_of(q), atol=1e-5)


def _terms_with_another_prior(trial: ModelTrial, model: BaseVAE, rows: Any) -> Iterator[str]:
    """The KL terms that are from N(0, I) instead, or have a slope when `q` is the prior."""
    batch = trial.batch(model, rows, training=True, alike=True)
    prior = cellwise(call(model, "prior", contract.to_batch(model, batch)))
    if overrides(model, "posterior") or not isinstance(prior, Normal):
        q = call(model, "posterior", contract.to_batch(model, batch))
        standard = gaussian_kl(*moments(q, draw(q))).mean()
        if overrides(model, "prior") and not kl_per_row(q, prior).mean().isclose(standard, 0.01):
            terms = trial.run(model, batch, training=True, steady=True).terms
            weighted = {name: term.value for name, term in terms.items() if term.weight != 0}
            yield from (name for name, value in weighted.items() if value.isclose(standard))
        return
    shifts = torch.zeros(2, model.latent_dim, requires_grad=True)

    def at_the_prior(encoder: nn.Module, given: Any, output: Any) -> None:
        mean, sd = (part.detach().expand_as(output.embedding) for part in (prior.loc, prior.scale))
        output["embedding"] = mean + sd * shifts[0]
        output["log_covariance"] = 2 * sd.log() + shifts[1]

    with model.encoder.register_forward_hook(at_the_prior):
        terms = trial.run(model, batch, training=True).terms
    for name, term in terms.items():
        if {"kl", "kld", "prior"} & {*name.lower().split("_")} and term.value.requires_grad:
            [slope] = torch.autograd.grad(term.value, shifts, retain_graph=True, allow_unused=True)
            # Five standard errors of a KL that is estimated from draws.
            if term.weight != 0 and slope is not None and slope.abs().max() > 5 / _DRAWS**0.5:
                yield name


@contextmanager
def _calls() -> Iterator[set[CodeType]]:
    """The code of every Python function that the block runs."""
    called: set[CodeType] = set()
    before = sys.getprofile()
    sys.setprofile(lambda frame, event, argument: called.add(frame.f_code))
    try:
        yield called
    finally:
        sys.setprofile(before)
