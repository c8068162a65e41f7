"""Each check of a model fails on a model that is broken in that way."""

from unittest import SkipTest

import numpy as np
import pytest
import torch
from pydantic.dataclasses import dataclass
from pythae.models import VAE, VAEConfig
from torch.distributions import Gamma, Laplace, NegativeBinomial, Normal, Poisson, kl_divergence

from pythae_bf import registry
from pythae_bf.api import Adapter, Capabilities, FactorCounts, FactorSolution, ModelSpec, Posterior
from pythae_bf.models import BaseVAE, BaseVAEConfig, Labelled, PIDController, TCDiscriminator, Term
from pythae_bf.testing import checks
from pythae_bf.trainers import Trainer


@dataclass
class Config(BaseVAEConfig):
    pass


class UndecoratedConfig(BaseVAEConfig):
    weight: float = 1.0


class WithExtra(BaseVAE):
    """A sound model, until a subclass changes its extra term."""

    def loss_terms(self, step):
        return {**super().loss_terms(step), "extra": Term(self.extra(step))}

    def extra(self, step):
        return step.z.square().mean()


class ReadsItsValues(WithExtra):
    stackable = True

    def extra(self, step):
        return step.z.square().mean() / step.z.std().item()


class KeepsAnAttribute(WithExtra):
    stackable = True

    def __init__(self, model_config, encoder=None, decoder=None):
        super().__init__(model_config, encoder, decoder)
        self.weight = torch.rand(()).item()

    def extra(self, step):
        return self.weight * step.z.square().mean()


class NotFinite(WithExtra):
    def extra(self, step):
        return step.z.mean() / 0


class IgnoresItsDecoder(BaseVAE):
    def loss_terms(self, step):
        return {"kl": Term(step.kl)}


class OwnGenerator(WithExtra):
    def extra(self, step):
        return step.z.mean() * np.random.default_rng().random()


class CountsInAnAttribute(WithExtra):
    steps = 0

    def extra(self, step):
        self.steps += step.progress.training
        return self.steps * step.z.square().mean()


class Detached(WithExtra):
    def extra(self, step):
        return step.z.detach().square().mean()


class Rounded(WithExtra):
    def extra(self, step):
        return step.z.round().square().mean()


class FitsFilledCells(BaseVAE):
    def loss_terms(self, step):
        error = (step.reconstruction - step.x).square().sum(dim=1)
        return {"reconstruction": Term(error), "kl": Term(step.kl)}


class NeedsTwoRows(WithExtra):
    def extra(self, step):
        return (step.z - step.z.mean(dim=0)).square().sum() / (len(step.z) - 1)


class CentresEachBatch(BaseVAE):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.encoder.register_forward_pre_hook(lambda _, given: given[0] - given[0].mean(dim=0))


class LearnsFromTestRows(WithExtra):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.register_buffer("average", torch.zeros(()))

    def extra(self, step):
        self.average += step.kl.detach().mean()
        return super().extra(step)


class WarpsItsCodes(VAE):
    def _sample_gauss(self, mu, std):
        z, noise = super()._sample_gauss(mu, std)
        return z + 1, noise


class ScalesItsInput(BaseVAE):
    def forward(self, inputs, **kwargs):
        return super().forward({**inputs, "data": 2 * inputs["data"]}, **kwargs)


class DecodesOtherwiseInTraining(BaseVAE):
    def decode(self, z, conditions=None):
        return super().decode(z, conditions) + self.training


class DecodesAgainInItsLoss(BaseVAE):
    def loss_terms(self, step):
        error = (self.decode(step.z.tanh() + 1) - step.x).square().sum(dim=1)
        return {"reconstruction": Term(error), "kl": Term(step.kl)}


class SquashesItsOutput(VAE):
    def forward(self, inputs, **kwargs):
        output = super().forward(inputs, **kwargs)
        output["recon_x"] = output.recon_x.sigmoid()
        return output


class EmbedsOtherwise(BaseVAE):
    def embed(self, inputs, conditions=None):
        return super().embed(inputs, conditions) + 1


class LearnsItsPrior(BaseVAE):
    """Sound: the models below go wrong with it."""

    stackable = True

    def __init__(self, model_config, encoder=None, decoder=None):
        super().__init__(model_config, encoder, decoder)
        self.centre = torch.nn.Parameter(torch.zeros(model_config.latent_dim))

    def prior(self, batch):
        return Normal(self.centre, 1.0)


class KeepsItsPriorToItself(LearnsItsPrior):
    def prior(self, batch):
        return BaseVAE.prior(self, batch)

    def loss_terms(self, step):
        kl = kl_divergence(step.q, Normal(self.centre, 1.0)).sum(dim=1)
        return {**super().loss_terms(step), "kl": Term(kl)}


class GeneratesByHand(LearnsItsPrior):
    def generate(self, count):
        return self.decode(torch.randn(count, self.latent_dim))


class HasAnOldAdapter(LearnsItsPrior):
    pass


class OldAdapter(Adapter):
    name = "old"

    @classmethod
    def accepts(cls, model):
        return isinstance(model, HasAnOldAdapter)

    def encode(self, x, conditions=None):
        return Posterior(self.model.embed(x))

    def decode(self, z, conditions=None):
        return self.model.decode(z)


class WritesPythaesLoss(BaseVAE):
    def loss_function(self, recon_x, x, mu, log_var, z):
        return (recon_x - x).abs().sum()


class Misspelt(BaseVAE):
    def priors(self, batch):
        return Normal(1.0, 1.0)


class TakesOtherArguments(BaseVAE):
    def posterior(self, x):
        return Normal(self.encoder(x).embedding, 1.0)


class FitsFilledCounts(BaseVAE):
    def likelihood(self, output, batch):
        return NegativeBinomial(3.0, logits=output)

    def loss_terms(self, step):
        error = -step.px.log_prob(step.batch.target).sum(dim=1)
        return {"reconstruction": Term(error), "kl": Term(step.kl)}


class KeepsTheUsualKL(BaseVAE):
    def prior(self, batch):
        return Laplace(2.0, 1.0)

    def loss_terms(self, step):
        kl = kl_divergence(step.q, Normal(0.0, 1.0)).sum(dim=1)
        return {**super().loss_terms(step), "kl": Term(kl)}


class PriorAsAProperty(BaseVAE):
    @property
    def prior(self):
        return Laplace(2.0, 1.0)


class PriorAsAnAttribute(BaseVAE):
    def __init__(self, model_config, encoder=None, decoder=None):
        super().__init__(model_config, encoder, decoder)
        self.prior = Normal(0.0, 1.0)


class HidesItsSchedule(WithExtra):
    def extra(self, step):
        return step.z.square().mean() * step.progress.ramp(0.5)


class OwnNoise(BaseVAE):
    def posterior(self, batch):
        return Normal(self.encoder(batch.x).embedding, 5.0)


def offering(name, model=WithExtra, **members):
    return ModelSpec(model, Config, name=name, capabilities=type(name, (Capabilities,), members)())


def covariances(self, model):
    return FactorSolution(np.zeros((2, model.model_config.input_dim[0])), 2 * np.eye(2))


def same_refit(self, model, rows, folds):
    return [covariances(self, model)] * (folds.max() + 1)


def short_counts(self, model, rows):
    return FactorCounts(np.arange(5), {"mine": np.ones((4, 1))}, "mine")


BROKEN = [
    ("declares_its_schedule", ModelSpec(HidesItsSchedule, Config), "reads_total_steps"),
    ("fits_the_count_it_is_given", offering("Count", count_option="k"), "no option 'k'"),
    ("scores_are_calibrated", offering("Noisy", OwnNoise, calibrated=True), "add up to"),
    ("encodes_without_the_gaps", offering("Gaps", encodes_gaps=True), "batch.observed"),
    (
        "shares_options_that_it_has",
        offering("Shared", shared_options=lambda *_: {"k": 1}),
        r"no options \['k'\]",
    ),
    ("gives_a_valid_solution", offering("Covariances", solution=covariances), "not a correlation"),
    ("follows_the_weights", offering("Unweighted", takes_weights=True), "design.weights"),
    ("gives_valid_counts", offering("Short", count=short_counts), "finite scores of shape"),
    ("refits_follow_the_rows", offering("Same", refit=same_refit), "no width"),
    ("describes_itself", offering("Uncited", references={"A, 1990": "A."}), "Nothing cites"),
    ("trains_in_a_stack", ModelSpec(ReadsItsValues, Config), "fails when its seeds are stacked"),
    ("trains_in_a_stack", ModelSpec(KeepsAnAttribute, Config), "nothing but parameters"),
    ("options_round_trip", ModelSpec(WithExtra, UndecoratedConfig), "Put @dataclass"),
    ("trains", ModelSpec(NotFinite, Config), "'extra' became"),
    ("trains", ModelSpec(IgnoresItsDecoder, Config), "left the decoder as it was"),
    ("same_seed_same_result", ModelSpec(OwnGenerator, Config), "Two trainings differ"),
    ("resumes", ModelSpec(CountsInAnAttribute, Config), "register_buffer"),
    ("saves_and_loads", ModelSpec(CountsInAnAttribute, Config), "after loading"),
    ("terms_have_gradients", ModelSpec(Detached, Config), r"from \['extra'\]"),
    ("terms_have_gradients", ModelSpec(Rounded, Config), r"from \['extra'\]"),
    ("ignores_missing_cells", ModelSpec(FitsFilledCells, Config), "step.observed"),
    ("takes_a_batch_of_one", ModelSpec(NeedsTwoRows, Config), "min_batch_size"),
    ("takes_a_batch_of_one", ModelSpec(CentresEachBatch, Config), "depend on the other rows"),
    ("evaluation_leaves_it_unchanged", ModelSpec(LearnsFromTestRows, Config), "changed average"),
    ("can_be_evaluated", ModelSpec(WarpsItsCodes, VAEConfig), "changes its latents"),
    ("ignores_missing_cells", ModelSpec(FitsFilledCounts, Config), "step.observed"),
    (
        "evaluates_what_it_trains",
        ModelSpec(ScalesItsInput, Config),
        "reconstruct a row differently",
    ),
    ("evaluates_what_it_trains", ModelSpec(DecodesOtherwiseInTraining, Config), "evaluation mode"),
    ("evaluates_what_it_trains", ModelSpec(DecodesAgainInItsLoss, Config), "different latents"),
    ("evaluates_what_it_trains", ModelSpec(SquashesItsOutput, VAEConfig), "Register an Adapter"),
    ("evaluates_what_it_trains", ModelSpec(EmbedsOtherwise, Config), "its embed method"),
    ("generates_from_its_prior", ModelSpec(KeepsItsPriorToItself, Config), "prior that differs"),
    ("generates_from_its_prior", ModelSpec(GeneratesByHand, Config), "Its own generate"),
    ("generates_from_its_prior", ModelSpec(HasAnOldAdapter, Config), "The adapter 'old'"),
    ("overrides_are_called", ModelSpec(WritesPythaesLoss, Config), "calls loss_terms"),
    ("generates_from_its_prior", ModelSpec(KeepsTheUsualKL, Config), "prior that differs"),
    ("overrides_are_called", ModelSpec(PriorAsAProperty, Config), "never calls its prior"),
    ("overrides_are_called", ModelSpec(PriorAsAnAttribute, Config), "never reads self.prior"),
    ("overrides_are_called", ModelSpec(Misspelt, Config), "priors. BaseVAE.forward calls prior"),
    ("overrides_are_called", ModelSpec(TakesOtherArguments, Config), r"posterior\(self, batch"),
]


def named(spec):
    return {check.name: check for check in checks(spec)}


@pytest.mark.parametrize(("name", "spec", "message"), BROKEN, ids=[b[1].name for b in BROKEN])
def test_a_broken_model_fails_the_check_for_its_fault(name, spec, message, fresh_registry):
    fresh_registry.register(OldAdapter)
    with pytest.raises(AssertionError, match=f"{spec.name} fails {name}.*({message})"):
        named(spec)[name]()


def test_every_check_has_a_broken_model():
    assert {name for name, _, _ in BROKEN} == set(named("AdditiveVAE"))


def test_a_sound_model_passes_unregistered_and_stays_so():
    class Declared(NeedsTwoRows):
        min_batch_size = 2

    for check in checks(ModelSpec(Declared, Config)):
        check()
    assert "Declared" not in registry.entries("model")


class FreeBits(BaseVAE):
    def loss_terms(self, step):
        sampled = (step.q.log_prob(step.z) - step.prior.log_prob(step.z)).sum(dim=1)
        return {**super().loss_terms(step), "kl": Term(sampled.clamp(min=-5))}


class Positive(BaseVAE):
    def posterior(self, batch):
        return Gamma(super().posterior(batch).mean.exp() + 1, 1.0)

    def prior(self, batch):
        return Gamma(2.0, 1.0)

    def likelihood(self, output, batch):
        return Poisson(output.exp())


class LabelledPairs(BaseVAE):
    stackable = takes_labels = True

    def __init__(self, model_config, encoder=None, decoder=None):
        super().__init__(model_config, encoder, decoder)
        self.offsets = torch.nn.Parameter(torch.zeros(model_config.training_data.rows))

    def batch_sampler(self, rows):
        return Labelled(rows)

    def loss_terms(self, step):
        batch = step.batch
        offsets = 0 if batch.index is None else self.offsets[batch.index]
        miss = (step.z[:, 0] + offsets - batch.labels[:, 0]).square() * batch.labelled[:, 0]
        return {**super().loss_terms(step), "labels": Term(batch.grouped(miss)[:, 1])}


@pytest.mark.parametrize("model", [LearnsItsPrior, FreeBits, Positive, LabelledPairs])
def test_a_sound_model_passes_whatever_it_overrides(model):
    for check in checks(ModelSpec(model, Config)):
        check()


def test_a_model_that_does_not_train_skips_the_checks_that_need_it_trained():
    with pytest.raises(SkipTest, match="does not train"):
        named(ModelSpec(NotFinite, Config))["saves_and_loads"]()


def test_a_model_with_our_controller_and_discriminator_and_its_own_trainer_passes():
    epochs = []

    class Steered(BaseVAE):
        reads_total_steps = True

        def __init__(self, model_config, encoder=None, decoder=None):
            super().__init__(model_config, encoder, decoder)
            self.controller = PIDController()
            self.discriminator = TCDiscriminator(model_config.latent_dim, hidden=[8])

        def loss_terms(self, step):
            return {
                "reconstruction": Term(step.reconstruction_error),
                "kl": Term(step.kl, self.controller(step, step.kl, 0.0)),
                "tc": Term(self.discriminator(step), step.progress.ramp(0.5)),
            }

    class Counting(Trainer):
        def train_step(self, epoch):
            epochs.append(epoch)
            return super().train_step(epoch)

    for check in checks(ModelSpec(Steered, Config, trainer=Counting)):
        check()
    assert epochs == [1, 2] * 3  # once, again, and with a stop in between
