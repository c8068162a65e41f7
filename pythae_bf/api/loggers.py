"""Loggers: what watches a training, through one of Pythae's callbacks."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pythae_bf.api.component import Component


@dataclass(frozen=True)
class LoggedSeed:
    """One seed that is about to be trained, or to go on training.

    Parameters
    ----------
    root : Path
        The folder that the job writes, which all its seeds share.
    group : str
        The compared model, the cell or the trial that the seed belongs to. Empty in a single run.
    seed : int
        The seed.
    folder : Path
        Its checkpoint folder. A file that is left there is found again when the training goes on.
    config : mapping
        The config with every value filled in.
    """

    root: Path
    group: str
    seed: int
    folder: Path
    config: Mapping[str, Any]

    @property
    def name(self) -> str:
        """`seed-0` or `<group>/seed-0`, which also serves as a relative path."""
        return f"{self.group}/seed-{self.seed}".removeprefix("/")


class Logger(Component):
    """Gives each seed a Pythae `TrainingCallback`. A config chooses it under `loggers`."""

    def set_up(self, root: Path) -> Self:
        """The logger that workers are sent. Called before a run trains, in the calling process.

        Parameters
        ----------
        root : Path
            The folder that the job writes.
        """
        return self

    @abstractmethod
    def callback(self, seed: LoggedSeed) -> Any:
        """A new `TrainingCallback`. Several may be open at once, since seeds train in stacks.

        If the training stops early, its `on_train_end` gets the keyword ``stopped=True``.

        Parameters
        ----------
        seed : LoggedSeed
            What is trained, and where.
        """
