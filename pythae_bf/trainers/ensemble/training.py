"""Training several seeds as one batched network: model ensembling with `torch.func.vmap`.

On a small network most of a step goes to dispatching operations, which a stack pays only once.
Each seed keeps its own trainer, folder and checkpoints, so it can go on alone or in other company.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch.optim import Optimizer

from pythae_bf._utils import rng
from pythae_bf.errors import PluginError, TrainingError
from pythae_bf.models import Progress
from pythae_bf.trainers.checkpointing import CheckpointTimer, parts_of
from pythae_bf.trainers.ensemble.stack import StackedModels
from pythae_bf.trainers.loop import Loop
from pythae_bf.trainers.optimizers import take_steps


class EnsembleMember(Loop):
    """A trainer whose steps a stack takes for it. Combine it with the model's own trainer."""

    failure: TrainingError | None = None

    def begin(self) -> None:
        self._begin()
        self.stepped = list(parts_of(self, Optimizer).values())
        # The global generator is shared, so each member's stream is kept here in between.
        self.generator = torch.Generator(self.device)
        self.generator.set_state(rng.global_state(self.device))

    @property
    def active(self) -> bool:
        return self.failure is None and self._unfinished()

    def open_epoch(self) -> None:
        rng.set_global_state(self.device, self.generator.get_state())
        epoch = self._open_epoch()
        self.callback_handler.on_train_step_begin(
            self.training_config, train_loader=self.train_loader, epoch=epoch, rank=self.rank
        )
        self.generator.set_state(rng.global_state(self.device))
        self.train_loader.between = None
        self.model.train()

    def step(self, values: dict[str, float], rows: int) -> None:
        """Apply the gradients that the stack has set."""
        if self.failure is None:
            try:
                self._count(values, rows)
            except TrainingError as error:
                self.failure = error
            else:
                take_steps(self.stepped)
                self.callback_handler.on_train_step_end(self.training_config)

    def close_epoch(self) -> None:
        if self.failure is None:
            rng.set_global_state(self.device, self.generator.get_state())
            self.model.update()
            self._log(self._close_epoch(self.epoch_means.means()))

    def save(self) -> None:
        """Write the final model, or a checkpoint if there is more to do."""
        if self.failure is None:
            rng.set_global_state(self.device, self.generator.get_state())
            try:
                if self._unfinished():
                    self._save_latest()
                else:
                    self.finish()
                    self.callback_handler.on_train_end(self.training_config)
            except TrainingError as error:
                self.failure = error


def train_ensemble(slots: Mapping[int, EnsembleMember], width: int) -> None:
    """Train every member to its end. One that diverges gets a `failure`, and the rest go on."""
    for member in slots.values():
        member.begin()
        if not member.active:
            member.save()
    timer = CheckpointTimer()
    with timer.catching_interrupt():
        while active := {slot: member for slot, member in slots.items() if member.active}:
            save = partial(_save, list(active.values()), timer)
            # Members resumed from different checkpoints meet once those behind have caught up.
            hindmost = min(member.steps_taken for member in active.values())
            running = {n: member for n, member in active.items() if member.steps_taken == hindmost}
            _run_epoch(running, width, timer, save)
            ended = any(m.failure is None and not m.active for m in running.values())
            # After the first epoch too, so that a run that diverges early leaves something.
            if ended or timer.due() or any(len(m.history) == 1 for m in running.values()):
                save()


def _run_epoch(
    slots: Mapping[int, EnsembleMember],
    width: int,
    timer: CheckpointTimer,
    save: Callable[[], None],
) -> None:
    members = list(slots.values())
    first = members[0]
    for member in members:
        member.open_epoch()
    epoch, start = len(first.history) + 1, first.steps_taken
    length = len(first.train_loader)
    total = first.training_config.num_epochs * length
    models = {slot: member.model for slot, member in slots.items()}
    stack = StackedModels(models, {slot: member.generator for slot, member in slots.items()}, width)
    with ExitStack() as stacked:
        stacked.enter_context(stack)
        loaders: Any = zip(*(member.train_loader for member in members), strict=True)
        for step, batches in enumerate(loaders, start):
            if step > start and timer.due():
                stacked.close()
                save()
                stacked.enter_context(stack)
            with _refusing_shared_draws(first) if step == start else nullcontext():
                histories = stack.backward(
                    [first._set_inputs_to_device(batch) for batch in batches],
                    progress=Progress(step, total, training=True),
                    epoch=epoch,
                    dataset_size=len(first.train_dataset),
                )
            for member, values in zip(members, histories, strict=True):
                member.step(values, len(batches[0]["data"]))
    for member in members:
        member.close_epoch()


@contextmanager
def _refusing_shared_draws(member: EnsembleMember) -> Iterator[None]:
    def state() -> list[Any]:
        parts = rng.get_state(member.device).values()
        return [part.numpy().tobytes() if torch.is_tensor(part) else part for part in parts]

    before = state()
    yield
    if state() != before:
        raise PluginError(
            f"{member.model_name} is marked stackable, but draws random numbers that its seeds "
            "would share. Use only torch.rand, randn, rand_like and randn_like."
        )


def _save(members: Sequence[EnsembleMember], timer: CheckpointTimer) -> None:
    with timer.saving():
        for member in members:
            member.save()
