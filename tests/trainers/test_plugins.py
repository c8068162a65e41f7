import pickle
import subprocess
import sys
from functools import partial

import pytest
import torch
from pydantic.dataclasses import dataclass
from pythae.models import VAE, VAEConfig
from pythae.trainers import BaseTrainer, BaseTrainerConfig

from pythae_bf.api import ModelSpec
from pythae_bf.execution.tasks import Task
from pythae_bf.models import BaseVAE, BaseVAEConfig
from pythae_bf.models.storage import load_model
from pythae_bf.trainers import Trainer
from pythae_bf.trainers.fit import Fit, fit
from tests.trainers.support import recipe, same_result, table, trained

PLUGIN = """
from pydantic import PositiveFloat
from pydantic.dataclasses import dataclass
from pythae_bf.api import ModelSpec, hookimpl
from pythae_bf.models import BaseVAE, BaseVAEConfig, PIDController, TCDiscriminator, Term

@dataclass
class NAMEConfig(BaseVAEConfig):
    tc_target: PositiveFloat = 0.1

class NAME(BaseVAE):
    def __init__(self, model_config, encoder=None, decoder=None):
        super().__init__(model_config, encoder, decoder)
        self.critic = TCDiscriminator(model_config.latent_dim, [8])
        self.controller = PIDController()

    def loss_terms(self, step):
        tc, target = self.critic(step), self.model_config.tc_target
        terms = super().loss_terms(step)
        return {**terms, "tc": Term(tc, self.controller(step, tc, target), target)}

@hookimpl
def register_models():
    return [ModelSpec(NAME, NAMEConfig)]
"""
WORKER = """
import pickle, sys
from pythae_bf.execution.tasks import perform_packed

for packed in pickle.load(sys.stdin.buffer):
    perform_packed(*packed)
"""


@dataclass
class OrdinaryConfig(VAEConfig):
    pull: float = 1.0


class Ordinary(VAE):
    """Written for Pythae alone."""

    def __init__(self, model_config, encoder=None, decoder=None):
        VAE.__init__(self, model_config, encoder, decoder)
        self.centre = torch.nn.Parameter(torch.ones(model_config.latent_dim))

    def forward(self, inputs, **kwargs):
        output = super().forward(inputs)
        output["pull_loss"] = (output.z - self.centre).square().mean()
        output["loss"] = output.loss + self.model_config.pull * output.pull_loss
        return output


def test_models_from_a_notebook_and_a_file_train_alike_in_another_process(tmp_path, fresh_registry):
    cell = {"__name__": "__main__"}
    exec(PLUGIN.replace("NAME", "FromCell"), cell)
    fresh_registry.register(cell["FromCell"], cell["FromCellConfig"])
    (tmp_path / "mine.py").write_text(PLUGIN.replace("NAME", "FromFile"))
    fresh_registry.load_plugin(tmp_path / "mine.py")
    plans = {name: recipe(name, {"tc_target": 0.2}) for name in ("FromCell", "FromFile")}
    work = [
        Task(name, partial(fit, plan, Fit(table(), None, 0, tmp_path / name / "there"))).packed(1)
        for name, plan in plans.items()
    ]
    subprocess.run([sys.executable, "-c", WORKER], input=pickle.dumps(work), check=True)
    for name, plan in plans.items():
        history = trained(plan, tmp_path / name / "here")
        assert same_result(tmp_path / name / "here", tmp_path / name / "there")
        assert history.tc_target[0] == pytest.approx(0.2) and history.tc_weight.nunique() == 3
        critics = load_model(tmp_path / name / "there").critic, plan.build(table(), 0).critic
        assert not torch.equal(critics[0].logit.weight, critics[1].logit.weight)


def test_an_ordinary_pythae_model_trains_logs_and_reloads_unchanged(tmp_path, fresh_registry):
    fresh_registry.register(Ordinary, OrdinaryConfig)
    history = trained(recipe("Ordinary", {"pull": 2}), tmp_path)
    model = load_model(tmp_path)
    assert type(model) is Ordinary and model.model_config.pull == 2 and model.centre.max() < 1
    parts = history.reconstruction + history.kl + 2 * history.pull_loss
    assert history.loss.tolist() == pytest.approx(parts.tolist())


def test_initialize_runs_once_under_the_seed_and_not_on_resume(tmp_path, fresh_registry):
    calls = []

    class Primed(BaseVAE):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            self.register_buffer("start", torch.zeros(2))

        def initialize(self, rows):
            calls.append(len(rows))
            self.start += torch.tensor([rows.x.max(), torch.rand(())])

    def stop(done, planned):
        raise InterruptedError

    fresh_registry.register(Primed, BaseVAEConfig)
    with pytest.raises(InterruptedError):
        trained(recipe("Primed"), tmp_path / "cut", on_epoch=stop)
    trained(recipe("Primed"), tmp_path / "cut")
    assert calls == [49]
    trained(recipe("Primed"), tmp_path / "whole")
    assert same_result(tmp_path / "cut", tmp_path / "whole")
    assert load_model(tmp_path / "cut").start[0] == table().x.max()


@pytest.mark.parametrize(("base", "model"), [(BaseTrainer, VAE), (Trainer, BaseVAE)])
def test_a_plugins_trainer_and_its_options_are_used(base, model, tmp_path):
    @dataclass
    class CountingConfig(BaseTrainerConfig):
        stride: int = 1

    class Counting(base):
        def _optimizers_step(self, model_output=None):
            strides.append(self.training_config.stride)
            super()._optimizers_step(model_output)

    strides = []
    spec = ModelSpec(model, BaseVAEConfig, Counting, CountingConfig, name="Counted")
    assert "kl" in trained(recipe(spec, stride=7), tmp_path)
    assert strides == [7] * 9


def test_a_trainer_with_a_loop_all_its_own_still_leaves_a_checkpoint(tmp_path):
    class OwnLoop(BaseTrainer):
        train = BaseTrainer.train

    history = trained(recipe(ModelSpec(VAE, VAEConfig, OwnLoop)), tmp_path)
    assert history.epoch.tolist() == [1, 2, 3] and history.loss[2] < history.loss[0]
    assert type(load_model(tmp_path)) is VAE and not list(tmp_path.rglob("*.pkl"))
