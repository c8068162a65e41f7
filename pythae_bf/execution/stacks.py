"""Which seeds are trained together, as one batched network."""

import math

import numpy as np
from joblib import cpu_count

from pythae_bf.api import Rows
from pythae_bf.config.resolution import ResolvedConfig
from pythae_bf.errors import warn
from pythae_bf.execution.resources import Resources

_FEWEST, _MOST = 4, 10
_MOST_PARAMETERS = 500_000
"""Above this the arithmetic outweighs the overhead that a stack saves."""


def form_stacks(config: ResolvedConfig, train: Rows, resources: Resources) -> list[list[int]]:
    """Positions among the config's seeds, in stacks of nearly equal size.

    A stack rounds differently from a lone seed, so the number of workers has no say in this.
    """
    seeds = len(config.settings.seeds)
    # Resampled groups and halves give each seed its own number of rows.
    if not config.stackable or config.settings.resample in ("groups", "halves"):
        if (resources.stack or 1) > 1:
            warn(
                f"stack: {config.spec.name} on the network {config.network.name!r} cannot be "
                "stacked with these options, so its seeds are trained one by one."
            )
        count = seeds
    elif resources.stack is not None:
        count = math.ceil(seeds / resources.stack)
    else:
        cores = cpu_count()
        count = cores * math.ceil(seeds / (cores * _MOST))
        if seeds // count < _FEWEST or not _pays(config, train, resources):
            count = seeds
    return [part.tolist() for part in np.array_split(np.arange(seeds), count)]


def _pays(config: ResolvedConfig, train: Rows, resources: Resources) -> bool:
    # A cluster has cores of its own, and resampled seeds would each bring a copy of the data.
    if resources.scheduler is not None or config.settings.resample != "none":
        return False
    model = config.build(train, seed=0)
    return sum(parameter.numel() for parameter in model.parameters()) <= _MOST_PARAMETERS
