"""What watches a seed while it trains: loggers, callbacks, and evaluators every few epochs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pythae_bf._utils.rng import private_rng
from pythae_bf.api import LoggedSeed, Logger
from pythae_bf.errors import ConfigError, UserError, warn


@dataclass(frozen=True)
class Watch:
    """What a run's seeds are watched by. `monitor` takes the splits, a model and an epoch."""

    root: Path
    group: str
    config: Mapping[str, Any]
    loggers: Sequence[Logger] = ()
    callbacks: Sequence[Any] = ()
    monitor: Callable[..., dict[str, float]] | None = None

    @contextmanager
    def over(self, seed: int, folder: Path) -> Iterator[list[Any]]:
        """The callbacks of one seed. The loggers' are closed even if its training stops early."""
        logged = _Logged(self.loggers, LoggedSeed(self.root, self.group, seed, folder, self.config))
        try:
            yield [*self.callbacks, *([logged] if self.loggers else [])]
        finally:
            logged.on_train_end(logged.training_config, stopped=True)


def set_up(loggers: Mapping[str, Logger], root: Path) -> list[Logger]:
    """The loggers, ready for workers. One that cannot start stops the job before it trains."""
    ready = []
    for label, logger in loggers.items():
        try:
            ready.append(logger.set_up(root))
        except UserError:
            raise
        except Exception as error:
            problem = f"this logger cannot start. {type(error).__name__}: {error!s:.500}"
            raise ConfigError(problem, path=f"loggers.{label}") from error
    return ready


class _Logged:
    """Passes each event to the loggers' callbacks. One that fails is dropped, and costs no work."""

    def __init__(self, loggers: Sequence[Logger], seed: LoggedSeed) -> None:
        self.loggers, self.seed = loggers, seed
        self.training_config: Any = None
        self.open: dict[int, Any] = {}

    def on_train_begin(self, training_config: Any, **keywords: Any) -> None:
        self.training_config = training_config
        with private_rng(self.seed.seed):  # a resumed training has just restored its generators
            for place, logger in enumerate(self.loggers):
                with self._contained(place):
                    self.open[place] = logger.callback(self.seed)
            self._tell("on_train_begin", training_config, **keywords)

    def on_train_end(self, training_config: Any, **keywords: Any) -> None:
        self._tell("on_train_end", training_config, **keywords)
        self.open.clear()

    def __getattr__(self, event: str) -> Callable[..., None]:
        return partial(self._tell, event)

    def _tell(self, event: str, *arguments: Any, **keywords: Any) -> None:
        for place, callback in list(self.open.items()):
            with self._contained(place):
                getattr(callback, event)(*arguments, **keywords)

    @contextmanager
    def _contained(self, place: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.open.pop(place, None)
            warn(
                f"The logger {self.loggers[place].name} failed, and training went on without it; "
                f"history.csv has every value. {type(error).__name__}: {error!s:.500}"
            )
