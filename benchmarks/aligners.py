"""How often each aligner pairs the latents of two seeds exactly as they were made.

A simulated seed is a linear model of six factors. Its latents are the factors in a random order,
with random signs, somewhat mixed and noisy, and then damaged in one way. A latent's true partner is
the latent of the other seed that holds most of the same factor; any other pair is wrong.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import pythae_bf as bf
from pythae_bf.adapters import adapt
from pythae_bf.api import FloatArray, Latents, Rows, Seed, row_correlations
from pythae_bf_plugins.fvh_lt import FvhLt
from pythae_bf_plugins.gas import Gas
from pythae_bf_plugins.hungarian import Hungarian
from pythae_bf_plugins.transport import Transport

FACTORS, FEATURES, ROWS = 6, 60, 300
Rng = np.random.Generator


class WithoutTransport(Transport):
    """The likeness of `ot` with Hungarian's assignment, to show what the transport itself adds."""

    def match(self, reference: Latents, other: Latents) -> list[tuple[int, int]]:
        merit = self._likeness(reference, other)
        merit[merit <= self.rho] = 0
        pairs = zip(*linear_sum_assignment(merit, maximize=True), strict=True)
        return [pair for pair in pairs if merit[pair] > 0]


ALIGNERS = {
    "gas": Gas(),
    "hungarian": Hungarian(),
    "ot": Transport(),
    "ot, features alone": Transport(score_weight=0),
    "ot's likeness, no transport": WithoutTransport(),
}


@dataclass(frozen=True)
class Latent:
    """`factor` is the one of which it is the main holder in its seed, if any."""

    loadings: FloatArray
    scores: FloatArray
    factor: int | None


def blocks(rng: Rng) -> FloatArray:
    """Each feature follows one factor."""
    owners = np.sort(np.r_[np.repeat(range(FACTORS), 5), rng.integers(FACTORS, size=FEATURES - 30)])
    return np.eye(FACTORS)[:, owners] * rng.uniform(0.6, 1, FEATURES)


def overlapping(rng: Rng) -> FloatArray:
    """Each factor moves a random two fifths of the features, up or down."""
    return rng.normal(size=(FACTORS, FEATURES)) * (rng.random((FACTORS, FEATURES)) < 0.4)


def same_features(rng: Rng) -> FloatArray:
    """The factors move the same features in twos, as a shape's x and y do its pixels."""
    sizes = np.repeat(np.kron(np.eye(3), np.ones(20)) * rng.uniform(0.5, 1, FEATURES), 2, axis=0)
    return sizes * rng.choice([-1, 1], sizes.shape) * rng.uniform(0.9, 1.1, sizes.shape)


def split(latents: list[Latent], rng: Rng) -> list[Latent]:
    """Two latents divide a factor's features, two to one."""
    whole, *rest = latents
    order = rng.permutation(FEATURES)
    variance = np.cumsum(whole.loadings[order] ** 2)
    kept = np.isin(
        range(FEATURES), order[variance - whole.loadings[order] ** 2 < variance[-1] * 0.6]
    )
    major = Latent(whole.loadings * kept, blurred(whole.scores, 0.3, rng), whole.factor)
    return [*rest, major, Latent(whole.loadings * ~kept, blurred(whole.scores, 0.4, rng), None)]


def echoed(latents: list[Latent], rng: Rng) -> list[Latent]:
    """A second latent moves the same features as a factor's own, half as far or less."""
    strength, (whole, *_) = rng.uniform(0.2, 0.5), latents
    return [*latents, Latent(strength * whole.loadings, blurred(whole.scores, 0.2, rng), None)]


def merged(latents: list[Latent], rng: Rng) -> list[Latent]:
    """One latent holds two factors, one of them with about twice the variance of the other."""
    first, second, *rest = latents
    angle = rng.uniform(0.5, 0.7)
    ratio = np.linalg.norm(first.loadings) / np.linalg.norm(second.loadings)
    loadings = np.cos(angle) * first.loadings + np.sin(angle) * ratio * second.loadings
    scores = np.cos(angle) * first.scores + np.sin(angle) * second.scores
    return [*rest, Latent(loadings, scores, first.factor)]


def missing(latents: list[Latent], rng: Rng) -> list[Latent]:
    return latents[1:]


def spurious(latents: list[Latent], rng: Rng) -> list[Latent]:
    """Two latents each fit the noise of a few features."""
    weights = 0.5 * np.eye(FEATURES)[rng.integers(FEATURES, size=(2, 3))].sum(axis=1)
    return [*latents, *(Latent(row, rng.standard_normal(ROWS), None) for row in weights)]


Fault = Callable[[list[Latent], Rng], list[Latent]]
# What befalls the reference seed, and the other seed.
FAULTS: dict[str, tuple[list[Fault], list[Fault]]] = {
    "none": ([], []),
    "split by features": ([], [split]),
    "split by strength": ([], [echoed]),
    "merged": ([], [merged]),
    "missing": ([missing], [missing]),
    "spurious": ([spurious], [spurious]),
    "all at once": ([missing, spurious], [merged, split, echoed, spurious]),
}
DESIGNS = {"blocks": blocks, "overlapping": overlapping, "same features": same_features}


def blurred(scores: FloatArray, noise: float, rng: Rng) -> FloatArray:
    return scores + noise * scores.std() * rng.standard_normal(scores.shape)


def seed_of(
    loadings: FloatArray, factors: FloatArray, faults: list[Fault], mixing: float, rng: Rng
) -> tuple[Latents, list[int | None]]:
    mix = np.eye(FACTORS) + mixing * rng.standard_normal((FACTORS, FACTORS)) * (1 - np.eye(FACTORS))
    rows, scores = mix @ loadings, mix @ factors
    latents = [Latent(rows[k], scores[k], int(k)) for k in rng.permutation(FACTORS)]
    for fault in faults:
        latents = fault(latents, rng)
    latents = [
        replace(
            latents[k],
            loadings=latents[k].loadings * rng.normal(1, 0.1, FEATURES),
            scores=blurred(latents[k].scores, 0.3, rng) * rng.choice([-1, 1]),
        )
        for k in rng.permutation(len(latents))
    ]
    matrix = np.array([one.loadings for one in latents]) ** 2  # as FVH-LT gives it
    codes = np.column_stack([one.scores for one in latents])
    return Latents(matrix, codes), [one.factor for one in latents]


def trial(design: str, fault: str, mixing: float, rng: Rng) -> list[dict]:
    loadings = DESIGNS[design](rng) * rng.uniform(0.6, 1, (FACTORS, 1))
    factors = rng.standard_normal((FACTORS, ROWS))
    (first, ours), (second, theirs) = (
        seed_of(loadings, factors, faults, mixing, rng) for faults in FAULTS[fault]
    )
    truth = {(i, theirs.index(k)) for i, k in enumerate(ours) if k is not None and k in theirs}
    found = []
    for name, aligner in ALIGNERS.items():
        start = time.process_time()
        pairs = set(aligner.match(first, second))
        found.append(
            {"design": design, "fault": fault, "aligner": name, "exact": 100 * (pairs == truth)}
            | {"wrong": 100 * len(pairs - truth) / len(truth)}
            | {"missed": 100 * len(truth - pairs) / len(truth)}
            | {"ms": 1000 * (time.process_time() - start)}
        )
    return found


def trained(count: int, rng: Rng) -> pd.DataFrame:
    """All pairs of β-VAE seeds on a table of blocks. Only latents that hold a factor are judged."""
    factors = rng.standard_normal((FACTORS, 1000))
    x = factors.T @ blocks(rng) + 0.3 * rng.standard_normal((1000, FEATURES))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    model = {"name": "BetaVAE", "latent_dim": 10, "beta": 2}
    study = bf.train(x, model=model, seeds=count, reference={"runs": 0}, jobs=1)
    rows, seeds = Rows.from_array(x), []
    for number in range(count):
        seed = Seed.of(adapt(study.model(number), rows.shape), rows)
        used = seed.codes.kl.mean(axis=0) > 0.1
        latents = Latents(FvhLt().evaluate(seed).matrix[used], seed.codes.mean[:, used])
        alike = np.abs(row_correlations(factors, latents.codes.T))
        seeds.append(
            (latents, {k: row.argmax() for k, row in enumerate(alike) if row.max() > 0.75})
        )
    found = []
    for (first, ours), (second, theirs) in combinations(seeds, 2):
        truth = {(ours[k], theirs[k]) for k in ours.keys() & theirs.keys()}
        for name, aligner in ALIGNERS.items():
            right = len(truth & set(aligner.match(first, second)))
            found.append({"aligner": name, "true pairs": len(truth), "found": right})
    return pd.DataFrame(found).groupby("aligner", sort=False).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mixing", type=float, default=0.15, help="the sd of a foreign factor")
    parser.add_argument("--train", type=int, metavar="SEEDS", help="align trained seeds instead")
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    if arguments.train:
        print(trained(arguments.train, rng).to_string())
        return
    cases = [(design, fault) for design in DESIGNS for fault in FAULTS] * arguments.draws
    found = pd.DataFrame([row for case in cases for row in trial(*case, arguments.mixing, rng)])
    print("Pairs of seeds aligned exactly, in %")
    exact = found.pivot_table("exact", ["design", "fault"], "aligner", sort=False)
    print(exact.round().astype(int).to_string(), end="\n\n")
    print("Over all cases. Wrong and missed pairs are per 100 true pairs")
    summary = {"exact": "mean", "wrong": "mean", "missed": "mean", "ms": "median"}
    print(found.groupby("aligner", sort=False).agg(summary).round(1).to_string())


if __name__ == "__main__":
    main()
