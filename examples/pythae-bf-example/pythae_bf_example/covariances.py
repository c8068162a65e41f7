"""An evaluator that gives a score, a matrix, a table and a figure."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from pythae_bf.api import Evaluation, Evaluator, Seed, hookimpl


class Covariances(Evaluator):
    """How the latents vary with the features and with each other. It needs no decoder."""

    name = "covariances"
    title = "Covariances"
    signed_tables = ("Between latents",)

    max_rows: int = Field(2000, ge=2)
    """How many rows to use at most."""

    def evaluate(self, seed: Seed) -> Evaluation:
        x = seed.rows.take(slice(self.max_rows)).flat()
        z = seed.codes.mean[: self.max_rows]
        # In these units a latent in full use has variance 1, and a collapsed one 0.
        z = (z - z.mean(axis=0)) / np.where(seed.codes.unit > 0, seed.codes.unit, 1)
        between = z.T @ z / len(z)
        names = [f"z{k + 1}" for k in range(len(between))]

        figure = Figure(figsize=(5, 2.5))
        axes = figure.subplots()
        axes.bar(names, between.diagonal())
        axes.set_ylabel("variance of the scores")
        return Evaluation(
            scores={"largest_covariance": float(np.abs(np.triu(between, 1)).max())},
            matrix=np.abs(z.T @ (x - x.mean(axis=0))) / len(z),
            tables={"Between latents": pd.DataFrame(between, names, names)},
            figures={"Latents in use": figure},
        )


@hookimpl
def register_evaluators() -> list[type[Evaluator]]:
    return [Covariances]
