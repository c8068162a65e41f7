"""The trainer of our models."""

import copy
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from pythae.trainers import BaseTrainerConfig
from pythae.trainers.training_callbacks import TrainingCallback
from torch import Tensor
from torch.optim import Optimizer

from pythae_bf._utils import rng
from pythae_bf.errors import ConfigError, FolderError, TrainingError
from pythae_bf.models import BaseVAE, PIDController, Progress, TCDiscriminator
from pythae_bf.models.contract import call, prior_draws
from pythae_bf.trainers import distributed
from pythae_bf.trainers.checkpointing import is_finished, parts_of
from pythae_bf.trainers.dataloader import Batches, batches_for, rows_of
from pythae_bf.trainers.device import resolve_device, suggest_gpu
from pythae_bf.trainers.loop import Loop
from pythae_bf.trainers.optimizers import make_optimizer, parameter_groups, take_steps


class Trainer(Loop):
    """Trains any `BaseVAE`, with its schedules, controllers and discriminators.

    It keeps the last epoch, not the best. After `train`, `history` has a row for each epoch.

    Parameters
    ----------
    model : BaseVAE
        The model, which is trained in place.
    train_dataset : Pythae dataset
        The rows to train on.
    eval_dataset : Pythae dataset, default=None
        The rows to evaluate after each epoch. Schedulers and stopping rules may read them.
    training_config : BaseTrainerConfig, default=None
        Pythae's options, or a `TrainerConfig`.
    callbacks : list[TrainingCallback], default=None
        Pythae's callbacks.
    folder : path-like, default=None
        Where the model goes, and a stopped training goes on from. If None, under `output_dir`.
    device : {'auto', 'cpu', 'cuda', 'mps'}, default=None
        'auto' is the CPU. If None, it is chosen as Pythae does.
    """

    def __init__(
        self,
        model: BaseVAE,
        train_dataset: Any,
        eval_dataset: Any = None,
        training_config: BaseTrainerConfig | None = None,
        callbacks: list[TrainingCallback] | None = None,
        *,
        folder: str | os.PathLike[str] | None = None,
        device: str | None = None,
    ) -> None:
        if not isinstance(model, BaseVAE):
            raise TrainingError(
                f"This trainer is for subclasses of BaseVAE, and {type(model).__name__} is not "
                "one. Use pythae_bf.TrainingPipeline, which picks each model's trainer."
            )
        config = copy.copy(training_config or BaseTrainerConfig())
        world_size, no_cuda = config.world_size, config.no_cuda
        if device is None:
            device = "cuda" if torch.cuda.is_available() and not no_cuda else "cpu"
        elif device == "auto":
            suggest_gpu(lambda: model)
        device = resolve_device(device)
        self._batched_model = model  # Pythae makes its loaders before it keeps the model.
        self._ranks = max(world_size, 1)
        self._least = max(model.min_batch_size, 2)
        require_batch(model, config.per_device_train_batch_size, len(train_dataset) // self._ranks)
        # Pythae's constructor would wrap the model in a way that works on GPUs alone.
        config.world_size, config.no_cuda = -1, True
        super().__init__(model, train_dataset, eval_dataset, config, callbacks)
        config.world_size, config.no_cuda = world_size, no_cuda
        self.world_size, self.distributed = world_size, world_size > 1
        if self.distributed and device == "cuda":
            torch.cuda.set_device(self.local_rank)
            device = f"cuda:{self.local_rank}"
        self.device = device
        self.folder = None if folder is None else Path(folder)

    def train(self, log_output_dir: str | None = None) -> None:
        if self.folder is not None and is_finished(self.folder):
            raise FolderError(
                f"{self.folder} holds a finished training run. Load it with load_from_folder, or "
                "train in another folder."
            )
        own_group = self.distributed and distributed.join_group(self.training_config, self.device)
        controllers = [part for part in self.model.modules() if isinstance(part, PIDController)]
        for controller in controllers:
            controller.distributed = self.distributed
        try:
            super().train(log_output_dir)
            if self.distributed:
                # Held until the group is gone. If gloo's own thread frees it, PyTorch 2.6 can hang.
                barrier = dist.barrier(async_op=True)
                barrier.wait()
        finally:
            for controller in controllers:
                controller.distributed = False
            if own_group:
                dist.destroy_process_group()

    def set_optimizer(self) -> None:
        """One optimizer for each `TCDiscriminator`, and `optimizer` for all other parameters."""
        config = self.training_config
        modules = self.model.named_modules()
        discriminators = {name: part for name, part in modules if isinstance(part, TCDiscriminator)}
        theirs = {id(p) for part in discriminators.values() for p in part.parameters()}
        own = [parameter for parameter in self.model.parameters() if id(parameter) not in theirs]
        options, spared = config.optimizer_params or {}, self.model.without_weight_decay()
        self.optimizer = make_optimizer(
            config.optimizer_cls, parameter_groups(own, spared), config.learning_rate, options
        )
        for name, part in discriminators.items():
            rate = part.learning_rate or config.learning_rate
            optimizer = make_optimizer("Adam", list(part.parameters()), rate, {"betas": part.betas})
            setattr(self, f"{name}_optimizer", optimizer)

    def train_step(self, epoch: int) -> float:
        """One epoch, as Pythae names it. Returns the mean loss.

        Parameters
        ----------
        epoch : int
            Counted from 1.
        """
        config, model, callbacks = self.training_config, self.model, self.callback_handler
        callbacks.on_train_step_begin(
            config, train_loader=self.train_loader, epoch=epoch, rank=self.rank
        )
        model.train()
        total, rows = config.num_epochs * len(self.train_loader), len(self.train_dataset)
        for step, batch in enumerate(self.train_loader, start=self.steps_taken):
            batch = self._set_inputs_to_device(batch)
            progress = Progress(step, total, training=True)
            with self.amp_context:
                output = model(batch, epoch=epoch, dataset_size=rows, progress=progress)
            self._record(batch, output)
            self._optimizers_step(output)
            callbacks.on_train_step_end(config)
        model.update()
        return self.epoch_means.means()["loss"]

    @torch.no_grad()
    def predict(self, model: BaseVAE) -> tuple[Tensor, Tensor, Tensor]:
        """Ten evaluation rows, their reconstructions and ten decoded prior draws, for callbacks."""
        batch = self._set_inputs_to_device(next(iter(self.eval_loader)))
        x = batch["data"][:10]
        conditions = batch.get("conditions", batch.get("labels"))
        conditions = None if conditions is None else conditions[:10]
        output = model.eval().predict(x, conditions)
        generated = call(model, "decode", prior_draws(model, len(x), conditions), conditions)
        return x, output.recon_x.cpu(), generated.cpu()

    def _optimizers_step(self, model_output: Any = None) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        if not self.model.needs_training():
            self.optimizer.step()  # Without gradients this moves nothing, and schedulers expect it.
            return
        # No parameter is reached by two of these losses, so one backward pass serves them all.
        torch.autograd.backward([model_output.loss, *model_output.side_losses.values()])
        if self.distributed:
            distributed.average_gradients(self._parameters)
        take_steps(self._stepped)

    def _batches(self, dataset: Any, size: int, **options: Any) -> Batches:
        rank = max(self.rank, 0) if self._ranks > 1 else 0
        config = self.training_config
        steps = getattr(config, "max_steps_per_epoch", None)
        most = steps and steps * config.per_device_train_batch_size * self._ranks
        options |= {"least": self._least, "most": most, "rank": rank, "ranks": self._ranks}
        return batches_for(self._batched_model, dataset, size, **options)

    def _start(self) -> None:
        super()._start()
        self._parameters = list(self.model.parameters())
        self._seen_by_model: list[dict[str, float]] = []
        self._stepped = list(parts_of(self, Optimizer).values())
        if self.distributed:
            distributed.copy_first_rank([*self._parameters, *self.model.buffers()])

    def _initialize(self) -> None:
        if type(self.model).initialize is not BaseVAE.initialize:
            rng.reseed(self.training_config.seed, 0, 0)
            self.model.initialize(rows_of(self.train_dataset, bool(self.model.condition_dim)))

    def _converged(self) -> bool:
        seen = self._seen_by_model
        for row in self.history[len(seen) :]:
            seen.append({k: v for k, v in row.items() if not k.startswith(("test_", "monitor_"))})
        return bool(seen) and (not self.model.needs_training() or self.model.should_stop(seen))

    def _train_epoch(self, epoch: int) -> dict[str, float]:
        self.train_step(epoch)
        if self.distributed:
            distributed.copy_first_rank(self.model.buffers())
        return self._across_ranks(self.epoch_means.means())

    def _evaluate(self, dataset: Any, epoch: int) -> dict[str, float]:
        return self._across_ranks(super()._evaluate(dataset, epoch))

    def _evaluation_keywords(self, epoch: int) -> dict[str, Any]:
        steps = len(self.train_loader)
        progress = Progress(epoch * steps, self.training_config.num_epochs * steps)
        return {**super()._evaluation_keywords(epoch), "progress": progress}

    def _across_ranks(self, values: dict[str, float]) -> dict[str, float]:
        if self.distributed and values:
            return distributed.average_values(values, self.device)
        return values


def require_batch(model: BaseVAE, batch_size: int, rows: int) -> None:
    """Refuse batches that are too small for the model's loss."""
    least = model.min_batch_size
    if min(batch_size, rows) < least:
        cure = "Use more rows" if rows < least else "Raise training.per_device_train_batch_size"
        raise ConfigError(
            f"With these options, {model.model_name} needs batches of at least {least} rows, and "
            f"would get {min(batch_size, rows)}. {cure}, or lower model.latent_dim."
        )
