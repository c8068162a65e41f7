"""The figures on which models are compared, and their differences seed by seed."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from pythae_bf.api import lssi
from pythae_bf.results.bundle import Bundle
from pythae_bf.results.comparison import ComparedModel, Measure, PairedDifference
from pythae_bf.results.format import Spread


def measures(bundle: Bundle) -> dict[str, Measure]:
    """One study's figures, under the names that `ComparedModel.measures` lists."""
    results = bundle.results
    found: dict[str, tuple[float | None, Sequence[float | None]]] = {}
    if results.reconstruction_l2 is not None:
        errors = [seed.reconstruction_l2 for seed in results.seeds]
        found["reconstruction_l2"] = results.reconstruction_l2.mean, errors
    for label, result in results.evaluators.items():
        matrices = bundle.seed_matrices.get(label, ())
        info = [lssi(m, results.k_max, rows=results.informative).value for m in matrices]
        found[f"lssi.{label}"] = result.lssi, result.lssi_by_seed if len(matrices) else []
        found[f"lssi_info.{label}"] = result.lssi_info, info
        for name, score in result.scores.items():
            found[f"{label}.{name}"] = score, result.scores_by_seed.get(name, [])
    return {
        name: _measure(value, by_seed)
        for name, (value, by_seed) in found.items()
        if value is not None
    }


def paired_differences(models: Sequence[ComparedModel]) -> list[PairedDifference]:
    """Each model less the first, on every measure that both have for each seed."""
    first, differences = models[0], []
    for model in models[1:]:
        for name, measure in model.measures.items():
            base = first.measures.get(name)
            if base is None or not base.by_seed or len(base.by_seed) != len(measure.by_seed):
                continue
            count, gap = len(base.by_seed), Spread.of(np.subtract(measure.by_seed, base.by_seed))
            interval = None
            if count > 1:
                half = stdtrit(count - 1, 0.975) * gap.sd / np.sqrt(count)
                interval = (gap.mean - half, gap.mean + half)
            differences.append(
                PairedDifference(label=model.label, measure=name, mean=gap.mean, interval=interval)
            )
    return differences


def _measure(value: float, by_seed: Sequence[float | None]) -> Measure:
    """A gap among the seeds would break the pairing, so then none is kept."""
    known = [] if None in by_seed else [score for score in by_seed if score is not None]
    return Measure(value=value, by_seed=known, sd=Spread.of(known).sd if known else 0.0)
