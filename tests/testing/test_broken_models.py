"""Each check of a model fails on a model that is broken in that way."""

from unittest import SkipTest

import numpy as np
import pytest
import torch
from pydantic.dataclasses import dataclass
from pythae.models import VAE, VAEConfig

from pythae_bf import registry
from pythae_bf.api import ModelSpec
from pythae_bf.models import BaseVAE, BaseVAEConfig, PIDController, TCDiscriminator, Term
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


BROKEN = [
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
    ("can_be_evaluated", ModelSpec(WarpsItsCodes, VAEConfig), "changes its codes"),
]


def named(spec):
    return {check.name: check for check in checks(spec)}


@pytest.mark.parametrize(("name", "spec", "message"), BROKEN, ids=[b[1].name for b in BROKEN])
def test_a_broken_model_fails_the_check_for_its_fault(name, spec, message):
    with pytest.raises(AssertionError, match=f"{spec.name} fails {name}.*{message}"):
        named(spec)[name]()


def test_every_check_has_a_broken_model():
    assert {name for name, _, _ in BROKEN} == set(named("BfVAE"))


def test_a_sound_model_passes_unregistered_and_stays_so():
    class Declared(NeedsTwoRows):
        min_batch_size = 2

    for check in checks(ModelSpec(Declared, Config)):
        check()
    assert "Declared" not in registry.entries("model")


def test_a_model_that_does_not_train_skips_the_checks_that_need_it_trained():
    with pytest.raises(SkipTest, match="does not train"):
        named(ModelSpec(NotFinite, Config))["saves_and_loads"]()


def test_a_model_with_our_controller_and_discriminator_and_its_own_trainer_passes():
    epochs = []

    class Steered(BaseVAE):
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
