import importlib.machinery
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch
from pythae import models as stock
from pythae import pipelines, samplers, trainers
from pythae.data.datasets import BaseDataset
from pythae.models.auto_model import AutoConfig
from pythae.models.base.base_utils import CPU_Unpickler
from pythae.models.nn.default_architectures import Decoder_AE_MLP, Encoder_VAE_MLP
from pythae.trainers import training_callbacks

import pythae_bf as bf
from pythae_bf import models
from pythae_bf.errors import CheckpointError, ConfigError, DataError, FolderError, TrainingError
from pythae_bf.trainers import Trainer
from tests.models.support import FEATURES, OURS, batch, config_of, same_weights, tiny
from tests.trainers.test_plugins import Ordinary, OrdinaryConfig

DATA = batch(rows=33)["data"]
DATASET = BaseDataset(DATA, batch(rows=33)["labels"])


@pytest.fixture
def config(tmp_path):
    def make(cls=trainers.BaseTrainerConfig, **options):
        sizes = {"num_epochs": 2, "per_device_train_batch_size": 16}
        return cls(output_dir=str(tmp_path), **{**sizes, **options})

    return make


@pytest.fixture
def pythae_restored(monkeypatch):
    for owner, name in [
        (stock.AutoModel, "load_from_folder"),
        (AutoConfig, "from_json_file"),
        (CPU_Unpickler, "find_class"),
        (pipelines.TrainingPipeline, "__init__"),
        (pipelines.TrainingPipeline, "__call__"),
    ]:
        monkeypatch.setattr(owner, name, vars(owner)[name])


def run(pipeline_class, model, config, data=DATA, **keywords):
    pipeline = pipeline_class(model=model, training_config=config)
    pipeline(data, data, **keywords)
    return Path(pipeline.trainer.training_dir, "final_model")


class Warped(Decoder_AE_MLP):
    def forward(self, z):
        return super().forward(z.tanh())


@pytest.mark.parametrize("case", OURS)
def test_the_pipeline_trains_our_models_from_a_plain_config(case, config):
    model = tiny(OURS[case][0], **OURS[case][1])
    folder = run(bf.TrainingPipeline, model, config(steps_predict=1, steps_saving=1), DATASET)
    assert same_weights(bf.AutoModel.load_from_folder(folder), model)
    assert not same_weights(
        bf.AutoModel.load_from_folder(folder.parent / "checkpoint_epoch_1"), model
    )


@pytest.mark.parametrize("name", ["BfVAE", "GCVAE"])
def test_custom_networks_train_save_and_reload(name, config):
    sizes, cls = config_of(name), getattr(models, name)
    model = cls(sizes, Encoder_VAE_MLP(sizes), Warped(sizes))
    folder = run(bf.TrainingPipeline, model, config())
    for loaded in (cls.load_from_folder(folder), bf.AutoModel.load_from_folder(folder, True)):
        assert torch.equal(loaded.reconstruct(DATA), model.reconstruct(DATA))
    with pytest.raises(CheckpointError, match="trust"):
        bf.AutoModel.load_from_folder(folder)


@pytest.mark.parametrize(
    ("model", "trainer"),
    [
        (stock.VAE(stock.VAEConfig(input_dim=(FEATURES,))), trainers.BaseTrainer),
        (
            stock.RAE_L2(stock.RAE_L2_Config(input_dim=(FEATURES,))),
            trainers.CoupledOptimizerTrainer,
        ),
        (
            stock.Adversarial_AE(stock.Adversarial_AE_Config(input_dim=(FEATURES,))),
            trainers.AdversarialTrainer,
        ),
    ],
)
def test_the_pipeline_gives_stock_models_their_trainer_and_the_rate(model, trainer, config):
    pipeline = bf.TrainingPipeline(model, config(learning_rate=0.02))
    pipeline(DATA.numpy())
    optimizers = [
        o for o in vars(pipeline.trainer).values() if isinstance(o, torch.optim.Optimizer)
    ]
    assert type(pipeline.trainer) is trainer
    assert {optimizer.param_groups[0]["lr"] for optimizer in optimizers} == {0.02}
    folder = Path(pipeline.trainer.training_dir, "final_model")
    assert type(bf.AutoModel.load_from_folder(folder)) is type(model)


def test_the_pipeline_refuses_what_it_would_have_to_ignore(config):
    with pytest.raises(ConfigError, match="would ignore options such as autoencoder_learning_rate"):
        bf.TrainingPipeline(tiny("BfVAE"), config(trainers.AdversarialTrainerConfig))
    with pytest.raises(DataError, match="BaseDataset"):
        bf.TrainingPipeline(tiny("BfCVAE"), config())(DATA)


@pytest.mark.parametrize(
    ("name", "options"),
    [("BfVAE", {}), ("BfVAE", {"gamma": 0, "C": 1}), ("GCVAE", {}), ("ControlVAE", {})],
)
def test_a_model_refuses_a_trainer_that_would_train_it_wrongly(name, options, config):
    with pytest.raises(TrainingError, match=r"pythae_bf\.TrainingPipeline"):
        run(pipelines.TrainingPipeline, tiny(name, **options), config())


def test_a_model_with_a_fixed_loss_trains_under_pythaes_own_trainer(config):
    folder = run(pipelines.TrainingPipeline, tiny("DIPVAE"), config())
    assert not same_weights(models.DIPVAE.load_from_folder(folder), tiny("DIPVAE"))


def test_pythae_knows_registered_models_only_once_asked(config, pythae_restored, fresh_registry):
    fresh_registry.register(Ordinary, OrdinaryConfig)
    folder = run(bf.TrainingPipeline, tiny("GCVAE"), config())
    with pytest.raises(NameError):
        stock.AutoModel.load_from_folder(folder)
    bf.register_with_pythae()
    bf.register_with_pythae()
    for model in (
        tiny("GCVAE"),
        Ordinary(OrdinaryConfig(input_dim=(FEATURES,), pull=3)),
        stock.VAE(stock.VAEConfig(input_dim=(FEATURES,))),
    ):
        folder = run(pipelines.TrainingPipeline, model, config())
        for loader in (stock.AutoModel, type(model)):
            loaded = loader.load_from_folder(str(folder))
            assert type(loaded) is type(model) and loaded.model_config == model.model_config


def test_two_quick_runs_do_not_share_a_folder(config):
    assert len({run(bf.TrainingPipeline, tiny("DIPVAE"), config()) for _ in range(3)}) == 3


def test_a_trainer_resumes_in_its_folder_and_never_overwrites_a_finished_one(config, tmp_path):
    whole, resumed = tiny("GCVAE"), tiny("GCVAE")
    Trainer(whole, DATASET, None, config(steps_saving=1), folder=tmp_path / "a").train()
    Trainer(resumed, DATASET, None, config(), folder=tmp_path / "a" / "checkpoint_epoch_1").train()
    assert same_weights(resumed, whole)
    with pytest.raises(FolderError, match="finished"):
        Trainer(tiny("GCVAE"), DATASET, None, config(), folder=tmp_path / "a").train()


@pytest.mark.parametrize(
    ("module", "callback", "logs", "joint"),
    [
        ("mlflow", "MLFlowCallback", lambda m: m.log_metrics.call_args.kwargs["metrics"], "/"),
        ("wandb", "WandbCallback", lambda m: m.log.call_args.args[0], "/"),
        (
            "comet_ml",
            "CometCallback",
            lambda m: m.get_global_experiment().log_metrics.call_args.args[0],
            "_",
        ),
    ],
)
def test_trackers_receive_every_term(module, callback, logs, joint, config, monkeypatch):
    mock = MagicMock(__spec__=importlib.machinery.ModuleSpec(module, None))
    monkeypatch.setitem(sys.modules, module, mock)
    model, settings = tiny("BfVAE", C=1), config()
    tracker = getattr(training_callbacks, callback)()
    tracker.setup(settings, model.model_config)
    run(bf.TrainingPipeline, model, settings, callbacks=[tracker])
    terms = ["epoch_loss", "reconstruction", "kl", "capacity_gap", "tc", "discriminator_loss"]
    expected = {f"{part}{joint}{term}" for part in ("train", "eval") for term in terms}
    assert expected | {f"train{joint}tc_weight", f"train{joint}kl_target"} <= set(logs(mock))


@pytest.mark.parametrize("name", ["BfVAE", "GCVAE", "ControlVAE", "DIPVAE"])
@pytest.mark.parametrize("sampler", ["Normal", "GaussianMixture", "MAF", "TwoStageVAE"])
def test_pythaes_samplers_draw_from_our_models(name, sampler, config, pythae_restored):
    if sampler == "TwoStageVAE" and torch.__version__ >= "2.15":
        bf.register_with_pythae()  # it reloads a pickled network of its own
    drawer = getattr(samplers, f"{sampler}Sampler")(tiny(name))
    trains = sampler in ("MAF", "TwoStageVAE")
    drawer.fit(DATA.clamp(0, 1), **({"training_config": config(num_epochs=1)} if trains else {}))
    drawn = drawer.sample(7)
    assert drawn.shape == (7, FEATURES) and drawn.isfinite().all()
