"""What the checks of all kinds share."""

import json
import pickle
from dataclasses import dataclass
from typing import Any

import cloudpickle

from pythae_bf._utils.options import parse_options
from pythae_bf.api import Component


@dataclass(frozen=True)
class ComponentTrial:
    """An evaluator or an aligner, and the options to try it with."""

    cls: type[Component]
    options: dict[str, Any]

    def make(self) -> Any:
        return parse_options(self.cls, self.options, "options", self.cls.__name__)


def require(condition: object, complaint: str) -> None:
    """Like `assert`, which `python -O` would remove."""
    if not condition:
        raise AssertionError(complaint)


def options_round_trip(trial: ComponentTrial) -> None:
    """It has a name, and its options survive a config file and the trip to a worker."""
    require(getattr(trial.cls, "name", ""), 'It has no name. Add name = "..." to the class.')
    made = trial.make()
    stored = json.loads(made.model_dump_json())
    again = parse_options(trial.cls, stored, "options", trial.cls.name)
    require(again == made, f"Stored and read again, {made!r} became {again!r}.")
    pickle.loads(cloudpickle.dumps(made))
