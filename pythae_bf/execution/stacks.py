"""Which seeds are trained together, as one batched network."""

import math

import numpy as np
from joblib import cpu_count

from pythae_bf.config.resolution import Plan
from pythae_bf.errors import warn
from pythae_bf.execution.workers import Resources

_FEWEST, _MOST = 4, 10
_MOST_PARAMETERS = 500_000
"""Above this the arithmetic outweighs the overhead that a stack saves."""


def form_stacks(plan: Plan, resources: Resources) -> list[list[int]]:
    """Positions among the plan's seeds, in stacks of nearly equal size.

    A stack rounds differently from a lone seed, so the number of workers has no say in this.
    """
    seeds = len(plan.config.seeds)
    # Resampled groups give each seed its own number of rows.
    if not plan.recipe.stackable or plan.config.resample == "groups":
        if (resources.stack or 1) > 1:
            warn(
                f"stack: {plan.recipe.spec.name} on the network {plan.recipe.network.name!r} "
                "cannot be stacked as it is set up, so its seeds are trained one by one."
            )
        count = seeds
    elif resources.stack is not None:
        count = math.ceil(seeds / resources.stack)
    else:
        cores = cpu_count()
        count = cores * math.ceil(seeds / (cores * _MOST))
        if seeds // count < _FEWEST or not _pays(plan, resources):
            count = seeds
    return [part.tolist() for part in np.array_split(np.arange(seeds), count)]


def _pays(plan: Plan, resources: Resources) -> bool:
    # A cluster has cores of its own, and resampled seeds would each bring a copy of the data.
    if resources.scheduler is not None or plan.config.resample != "none":
        return False
    model = plan.recipe.build(plan.prepared.part("train"), seed=0)
    return sum(parameter.numel() for parameter in model.parameters()) <= _MOST_PARAMETERS
