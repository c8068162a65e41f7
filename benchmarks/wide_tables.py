"""Which features DBSR names on simulated tables, where it is known what each feature follows.

The latents are what a good model would give: estimates of the factors from the table, of unequal
spread, beside two latents that are out of use. With --train they are the default model's.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import pythae_bf as bf
from pythae_bf.api import Codes, FloatArray, IntArray, Rows, Seed
from pythae_bf_plugins.dbsr_ls import DbsrLs

NOISE = -1
EVALUATORS = {"no ridge": DbsrLs(ridge=0), "default": DbsrLs()}


@dataclass(frozen=True)
class Design:
    rows: int = 120
    blocks: tuple[int, ...] = (150, 150, 150, 150)
    noise_columns: int = 30
    loadings: tuple[float, float] = (0.6, 0.9)
    correlation: float = 0.0
    noise: Callable[[np.random.Generator, tuple[int, int]], FloatArray] = (
        np.random.Generator.standard_normal
    )

    def draw(self, rng: np.random.Generator) -> tuple[FloatArray, IntArray, FloatArray]:
        """The table, the factor of each feature, and the true loadings (features, factors)."""
        count = len(self.blocks)
        owners = np.repeat([*range(count), NOISE], [*self.blocks, self.noise_columns])
        sizes = rng.uniform(*self.loadings, len(owners)) * (owners != NOISE)
        loadings = np.eye(count)[owners] * (sizes * rng.choice([-1, 1], len(owners)))[:, None]
        covariance = self.correlation + (1 - self.correlation) * np.eye(count)
        factors = rng.multivariate_normal(np.zeros(count), covariance, self.rows)
        noise = self.noise(rng, (self.rows, len(owners))) * np.sqrt(1 - sizes**2)
        return factors @ loadings.T + noise, owners, loadings


DESIGNS = {
    "120 × 630, four blocks of 150": Design(),
    "120 × 630, blocks of 400 to 10": Design(blocks=(400, 140, 50, 10)),
    "120 × 630, half of it noise": Design(blocks=(80,) * 4, noise_columns=310),
    "120 × 630, near copies": Design(loadings=(0.98, 0.999)),
    "120 × 630, factors correlate at 0.5": Design(correlation=0.5),
    "120 × 630, noise of t with 3 df": Design(noise=lambda r, s: r.standard_t(3, s) / 3**0.5),
    "120 × 630, loadings of 0.3 to 0.6": Design(loadings=(0.3, 0.6)),
    "40 × 2,000, three blocks": Design(40, (600, 500, 400), 500, (0.7, 0.95)),
    "300 × 5,000, twelve blocks": Design(300, (250,) * 12, 2000),
    "1,000 × 300, six blocks": Design(1000, (40,) * 6, 60, (0.4, 0.9)),
    "500 × 24, four blocks": Design(500, (5,) * 4, 4),
}


def estimated(x: FloatArray, loadings: FloatArray, rng: np.random.Generator) -> Seed:
    means = x @ loadings
    means *= rng.uniform(0.7, 1, means.shape[1]) / means.std(axis=0)
    unused = 0.02 * (means[:, :2] + rng.standard_normal((len(x), 2)))
    means = np.hstack([means, unused])
    ones = np.ones(means.shape[1])
    return Seed(None, Rows.from_array(x), Codes(means, None, None, 0 * ones, ones), rng)


def matrices(x: FloatArray, loadings: FloatArray, rng: np.random.Generator, train: bool) -> dict:
    if not train:
        seed = estimated(x, loadings, rng)
        return {label: one.evaluate(seed).matrix for label, one in EVALUATORS.items()}
    options = [{"name": one.name, **one.model_dump()} for one in EVALUATORS.values()]
    evaluators = {"fvh_lt": {}} | {f"e{n}": one for n, one in enumerate(options)}
    study = bf.run(x, seeds=2, evaluators=evaluators, reference={"runs": 0}, jobs=1)
    found = (study.evaluators[f"e{n}"].matrix.to_numpy() for n in range(len(options)))
    return dict(zip(EVALUATORS, found, strict=True))


def scores(matrix: FloatArray, owners: IntArray) -> dict[str, float]:
    """A feature goes to the latent of its largest entry. Those without one are a group too."""
    named = matrix.any(axis=0)
    return {
        "named": named[owners != NOISE].mean(),
        "noise named": named[owners == NOISE].mean(),
        "adjusted Rand": adjusted_rand_score(owners, np.where(named, matrix.argmax(axis=0), NOISE)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--designs", type=int, help="only the first so many")
    parser.add_argument("--train", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", bf.errors.StudyWarning)
    found = []
    for number, (title, design) in enumerate(list(DESIGNS.items())[: arguments.designs]):
        for draw in range(arguments.draws):
            rng = np.random.default_rng([arguments.seed, number, draw])
            x, owners, loadings = design.draw(rng)
            for label, matrix in matrices(x, loadings, rng, arguments.train).items():
                found.append({"design": title, "evaluator": label, **scores(matrix, owners)})
    groups = pd.DataFrame(found).groupby(["design", "evaluator"], sort=False)
    print(groups.mean().assign(worst=groups["adjusted Rand"].min()).round(3).to_string())


if __name__ == "__main__":
    main()
