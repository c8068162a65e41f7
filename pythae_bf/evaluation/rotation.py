"""Giving each model of a study new axes, or trying what that would gain."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from pythae_bf import registry
from pythae_bf.adapters.rotating import NewAxes, choose_axes, require_rotatable
from pythae_bf.api import Codes, Rotation, Rows
from pythae_bf.data.preprocessing.resampling import MAX_EVALUATION_ROWS
from pythae_bf.errors import UserError
from pythae_bf.evaluation.aligned import Alignment
from pythae_bf.evaluation.measure import TrainedSeed
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers
from pythae_bf.results.format import RotationSummary, RotationTarget

SUGGESTED = "geomin"


def rotated(
    seeds: Sequence[TrainedSeed],
    nulls: Sequence[TrainedSeed],
    rotation: Rotation,
    rows: Rows,
    name: str,
    workers: Workers,
) -> list[TrainedSeed]:
    """The `seeds` of the model `name` and then its `nulls`, each with axes of its own.

    Of all `rows`, the labelled ones are shown to the rotation first, however few they are.
    """
    labelled = None if rows.labels is None else rotation_rows(rows)
    calls: list[Callable[[], NewAxes | None]]
    calls = [partial(_axes, seed, rotation, labelled, name) for seed in seeds]
    calls += [partial(_axes_of_null, null, rotation) for null in nulls]
    models = [*seeds, *nulls]
    tasks = [Task(f"the rotation of {m.name}", call) for m, call in zip(models, calls, strict=True)]
    found = workers.map(tasks, "Rotating")
    return [replace(model, axes=axes) for model, axes in zip(models, found, strict=True)]


def rotation_rows(rows: Rows) -> Rows:
    """A bounded sample in random order, which loses a labelled row only if there are too many."""
    order = np.random.default_rng(0).permutation(len(rows))
    if rows.labels is None:
        return rows.take(order[:MAX_EVALUATION_ROWS])
    first = np.argsort(np.isnan(rows.labels[order]).all(axis=1), kind="stable")
    return rows.take(order[np.sort(first[:MAX_EVALUATION_ROWS])])


def _axes(seed: TrainedSeed, rotation: Rotation, rows: Rows | None, name: str) -> NewAxes:
    model, own, _ = seed.open()
    require_rotatable(model, name)
    return choose_axes(model, own if rows is None else rows, rotation)


def _axes_of_null(null: TrainedSeed, rotation: Rotation) -> NewAxes | None:
    """Shuffled columns may leave too few latents for a target."""
    with suppress(UserError):
        return _axes(null, rotation, None, "")
    return None


def applied(rotation: Rotation, axes: NewAxes, alignment: Alignment) -> RotationSummary:
    """What the rotation did to the reference seed."""
    place = np.argsort(alignment.order)
    targets = [
        RotationTarget(name=name, latent=place[k], correlation=fit * alignment.signs[place[k]])
        for name, (k, fit) in axes.targets.items()
    ]
    return RotationSummary(
        name=rotation.name, applied=True, simplicity=axes.simplicity, targets=targets
    )


def tried(seed: TrainedSeed, codes: Codes) -> RotationSummary | None:
    """What the usual rotation would do to a seed whose rows have these `codes`, if it can."""
    with suppress(UserError):
        model, rows, _ = seed.open()
        require_rotatable(model, "")
        axes = choose_axes(
            model, rows, registry.lookup("rotation", SUGGESTED).item(starts=1), codes
        )
        return RotationSummary(name=SUGGESTED, applied=False, simplicity=axes.simplicity)
    return None
