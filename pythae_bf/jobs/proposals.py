"""Which settings a search tries next, by Optuna's TPE sampler."""

from collections.abc import Mapping, Sequence
from typing import Any

from pythae_bf.config.merging import value_at
from pythae_bf.config.search_space import Range
from pythae_bf.results.trials import Trial

# Trials are proposed in rounds of a fixed size, so that the workers' number cannot sway them.
ROUND = 4
_RANDOM_TRIALS = 8


def propose(
    optuna: Any,
    dimensions: Mapping[str, Range | list[Any]],
    earlier: Sequence[Trial],
    config: Mapping[str, Any],
) -> list[Trial]:
    """The next round, which follows from the earlier rounds alone and so survives a restart."""
    kinds = optuna.distributions
    space = {}
    for key, dimension in dimensions.items():
        if isinstance(dimension, list):  # by position, since Optuna takes no list as a choice
            space[key] = kinds.CategoricalDistribution(list(range(len(dimension))))
        else:
            whole = isinstance(dimension.low, int) and isinstance(dimension.high, int)
            kind = kinds.IntDistribution if whole else kinds.FloatDistribution
            space[key] = kind(dimension.low, dimension.high, log=dimension.log)

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=len(earlier), n_startup_trials=_RANDOM_TRIALS)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in earlier:
            params = {key: _position(dimensions[key], v) for key, v in trial.values.items()}
            if None not in params.values():  # the config's own setting may lie outside the space
                score = trial.score or 0.0
                study.add_trial(
                    optuna.create_trial(params=params, distributions=space, value=score)
                )
        asked = [study.ask(space).params for _ in range(ROUND)]
    finally:
        optuna.logging.set_verbosity(verbosity)

    settings = [
        {
            key: d[params[key]] if isinstance(d, list) else params[key]
            for key, d in dimensions.items()
        }
        for params in asked
    ]
    if not earlier:
        settings[0] = {key: value_at(config, key) for key in dimensions}
    return [Trial(number=len(earlier) + i, values=values) for i, values in enumerate(settings)]


def _position(dimension: Range | list[Any], value: Any) -> Any:
    """The value as Optuna knows it, or None if it is outside the dimension."""
    if isinstance(dimension, list):
        return dimension.index(value) if value in dimension else None
    inside = isinstance(value, int | float) and dimension.low <= value <= dimension.high
    return value if inside else None
