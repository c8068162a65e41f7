"""The epoch loop that we put in place of Pythae's, over the steps of any of its trainers."""

import logging
import math
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from pythae.data.datasets import DatasetOutput
from pythae.models import BaseAE
from pythae.trainers import BaseTrainer
from pythae.trainers.training_callbacks import CallbackHandler
from torch.nn.functional import binary_cross_entropy
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from pythae_bf._utils import rng
from pythae_bf.errors import TrainingError
from pythae_bf.trainers.checkpointing import STATE_FILE, CheckpointMixin, CheckpointTimer, parts_of
from pythae_bf.trainers.dataloader import Batches
from pythae_bf.trainers.metrics import MetricReader, RunningMeans
from pythae_bf.trainers.precision import precision_for

TRAINER_LOGGER = logging.getLogger(BaseTrainer.__module__)


class Loop(CheckpointMixin):
    """Keeps the last epoch, logs every term, stops at a loss that is not finite, and resumes.

    Optimizers and `train_step` are left to the Pythae trainer that it is combined with. Such
    trainers call `BaseTrainer.__init__` directly, so the settings below are attributes.
    """

    test_dataset: Any = None
    """Rows that are only logged: no scheduler or stopping rule sees them."""
    quiet = False
    monitor: Callable[[Any, int], dict[str, float]] | None = None
    """From the model and the epoch that has just ended to scores, which are only logged."""

    def train(self, log_output_dir: str | None = None) -> None:
        """Train to the last epoch, from the checkpoint in `folder` if there is one.

        Parameters
        ----------
        log_output_dir : str, default=None
            A folder for Pythae's log file.
        """
        config = self.training_config
        self._begin()
        if log_output_dir is not None and self.is_main_process:
            self._get_file_logger(log_output_dir).info(f"Training params: {config.to_dict()}")
        with self._checkpoint_timer.catching_interrupt(), self._metric_reader.attached():
            while self._unfinished():
                epoch = self._open_epoch()
                with self._naming_divergence():
                    logs = self._close_epoch(self._train_epoch(epoch))
                try:
                    # After the first epoch too, so that a run that diverges early leaves something.
                    if epoch < config.num_epochs and (epoch == 1 or self._checkpoint_timer.due()):
                        self._checkpoint()
                finally:  # a checkpoint delivers a Ctrl-C, and its epoch is not repeated
                    self._log(logs)
            self.finish()
        self.callback_handler.on_train_end(config)

    def get_train_dataloader(self, train_dataset: Any) -> Batches:
        config = self.training_config
        size, workers = config.per_device_train_batch_size, config.train_dataloader_num_workers
        return self._batches(train_dataset, size, seed=config.seed, workers=workers)

    def get_eval_dataloader(self, eval_dataset: Any) -> Batches:
        config = self.training_config
        size, workers = config.per_device_eval_batch_size, config.eval_dataloader_num_workers
        return self._batches(eval_dataset, size, workers=workers)

    def _batches(self, dataset: Any, size: int, **options: Any) -> Batches:
        return Batches(dataset, size, **options)

    def _begin(self) -> None:
        self.history, self.epoch_means = [], RunningMeans()
        self._checkpoint_timer, self._metric_reader = CheckpointTimer(), MetricReader(self.model)
        self._start()
        self.callback_handler.on_train_begin(self.training_config, model_config=self.model_config)

    def _start(self) -> None:
        """Make the optimizers, and take up the folder's checkpoint or start afresh."""
        state = None if self.folder is None else self.folder / STATE_FILE
        resuming = state is not None and state.is_file()
        if not resuming:
            self._initialize()
        self.model.to(self.device)
        self.model.device = self.device
        self.amp_context = precision_for(self.model, self.device, self.training_config.amp)
        self.prepare_training()
        self.train_loader.position = 0
        if state is not None and resuming:
            self._restore_training_state(state)
        self.train_loader.between = self._between_steps

    def _initialize(self) -> None:
        """What happens once, before a fresh training."""

    def _converged(self) -> bool:
        return False

    def _unfinished(self) -> bool:
        return len(self.history) < self.training_config.num_epochs and not self._converged()

    def _open_epoch(self) -> int:
        config, epoch = self.training_config, len(self.history) + 1
        self.callback_handler.on_epoch_begin(
            config, epoch=epoch, train_loader=self.train_loader, eval_loader=self.eval_loader
        )
        self.train_loader.epoch = epoch
        if self.train_loader.position == 0:
            # Each epoch has its own stream, so evaluating rows never changes what is learnt.
            rng.reseed(config.seed, epoch, max(self.rank, 0), device=self.device)
            self.epoch_means = RunningMeans()
        return epoch

    def _close_epoch(self, train: dict[str, float]) -> dict[str, float]:
        """Evaluate and step the schedulers, given the training steps' means. Returns the logs."""
        epoch = len(self.history) + 1
        optimizer = next(iter(parts_of(self, Optimizer).values()))
        train["learning_rate"] = float(optimizer.param_groups[0]["lr"])
        validation = self._evaluate(self.eval_dataset, epoch)
        test = self._evaluate(self.test_dataset, epoch)
        for name, scheduler in parts_of(self, LRScheduler).items():
            if isinstance(scheduler, ReduceLROnPlateau):
                watched = validation or train
                scheduler.step(watched.get(name.replace("scheduler", "loss"), watched["loss"]))
            else:
                scheduler.step()
        scores = {} if self.monitor is None else self.monitor(self.model, epoch)
        only_logged = _named("test", test) | _named("monitor", scores)
        self.history.append(
            {"epoch": epoch, **train, **_named("validation", validation), **only_logged}
        )
        self._end_epoch(epoch)
        # Pythae's loggers drop every name that starts otherwise.
        logs = _named("train", train) | _named("eval", validation | only_logged)
        logs["train_epoch_loss"] = logs.pop("train_loss")
        if validation:
            logs["eval_epoch_loss"] = logs.pop("eval_loss")
        return logs

    def _log(self, logs: dict[str, float]) -> None:
        config, epoch = self.training_config, len(self.history)
        self.callback_handler.on_log(
            config, logs, logger=TRAINER_LOGGER, global_step=epoch, rank=self.rank
        )

    def _train_epoch(self, epoch: int) -> dict[str, float]:
        """One pass of the Pythae trainer's own `train_step`, watched from outside."""

        def record(model: Any, arguments: tuple[Any, ...], output: Any) -> None:
            self._record(arguments[0], output)

        with self.model.register_forward_hook(record):
            self.train_step(epoch)
        return self.epoch_means.means()

    @contextmanager
    def _naming_divergence(self) -> Iterator[None]:
        """Some models refuse NaN in their own way before they return a loss."""
        try:
            yield
        except (RuntimeError, ValueError) as error:
            if isinstance(error, TrainingError):
                raise
            self._require_finite_weights()
            # Torch's cross-entropy raises where other losses would return NaN.
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            if frame.f_code is binary_cross_entropy.__code__:
                given = frame.f_locals["input"]
                if not ((given >= 0) & (given <= 1)).all():
                    wanted = "from 0 to 1" if given.isfinite().all() else "finite"
                    raise self._diverged(f"the reconstruction stopped being {wanted}") from None
            raise

    def _record(self, batch: Any, output: Any) -> None:
        self._count(self._metric_reader.read(batch, output, with_settings=True), len(batch["data"]))

    def _count(self, values: dict[str, float], rows: int) -> None:
        """Count a training step, or stop before its gradient spoils the weights."""
        if not math.isfinite(sum(values.values())):
            faults = [name for name, value in values.items() if not math.isfinite(value)]
            name = next((name for name in faults if name != "loss"), "loss")
            raise self._diverged(f"the term {name!r} became {values[name]}")
        self.epoch_means.add(values, rows)

    def _evaluate(self, dataset: Any, epoch: int) -> dict[str, float]:
        if dataset is None:
            return {}
        config, loader, running = (
            self.training_config,
            self.get_eval_dataloader(dataset),
            RunningMeans(),
        )
        self.callback_handler.on_eval_step_begin(
            config, eval_loader=loader, epoch=epoch, rank=self.rank
        )
        self.model.eval()
        keywords = self._evaluation_keywords(epoch)
        for batch in loader:
            batch = self._set_inputs_to_device(batch)
            try:
                with torch.no_grad():
                    output = self.model(batch, **keywords)
            except RuntimeError:
                # As in Pythae: some losses take gradients of their own.
                output = self.model(batch, **keywords)
            running.add(
                self._metric_reader.read(batch, output, with_settings=False), len(batch["data"])
            )
            self.callback_handler.on_eval_step_end(config)
        return running.means()

    def _evaluation_keywords(self, epoch: int) -> dict[str, Any]:
        return {"epoch": epoch, "dataset_size": len(self.train_dataset), "uses_ddp": False}

    def _end_epoch(self, epoch: int) -> None:
        config = self.training_config
        if self.is_main_process:
            if config.steps_predict and epoch % config.steps_predict == 0 and self.eval_loader:
                rows, decoded, generated = self.predict(self.model)
                self.callback_handler.on_prediction_step(
                    config,
                    true_data=rows,
                    reconstructions=decoded,
                    generations=generated,
                    global_step=epoch,
                )
            if config.steps_saving and epoch % config.steps_saving == 0:
                self.save_checkpoint(self.model, self.training_dir, epoch)
        self.callback_handler.on_epoch_end(config)

    def _between_steps(self) -> None:
        if not self._checkpoint_timer.due():
            return
        # A model with an `update` gathers state during an epoch that its weights do not hold.
        gathers = type(self.model).update is not BaseAE.update
        if not (gathers or self.distributed):
            self._checkpoint()
        elif self._checkpoint_timer.interrupted:
            raise KeyboardInterrupt

    def _checkpoint(self) -> None:
        with self._checkpoint_timer.saving():
            self._save_latest()

    def _run_model_sanity_check(self, model: Any, loader: Any) -> None:
        # Pythae's trial pass runs in training mode, which would move controllers and running
        # statistics.
        was_training = model.training
        with rng.private_rng(0):
            super()._run_model_sanity_check(model.eval(), loader)
        model.train(was_training)

    def _set_inputs_to_device(self, inputs: Any) -> Any:
        if self.device == "cpu" and inputs.get("data").is_cpu:
            return inputs
        return DatasetOutput(
            (key, part.to(self.device) if torch.is_tensor(part) else part)
            for key, part in inputs.items()
        )

    def _setup_callbacks(self) -> None:
        if self.quiet:
            self.callback_handler = CallbackHandler(self.callbacks or [], self.model)
        else:
            super()._setup_callbacks()


def _named(prefix: str, values: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{name}": value for name, value in values.items()}
