"""A small questionnaire whose structure is known."""

import numpy as np
import pandas as pd

# The fifth item loads on both factors. Nearer a tie, the noise of training picks its leading one.
PATTERN = np.array(
    [[0.8, 0.75, -0.7, 0.6, 0.5, 0, 0, 0, 0], [0, 0, 0, 0, 0.34, 0.75, 0.7, -0.6, 0]]
).T
CORRELATIONS = np.array([[1, 0.3], [0.3, 1]])
NOISE = 1 - np.diag(PATTERN @ CORRELATIONS @ PATTERN.T)
NAMES = ["=a1", "a2", "a3", "a4", "50% & $both_", "b1", "b2", "b3", "lone"]
QUICK = {"seeds": 1, "reference": {"runs": 0}, "evaluators": {"dbsr_ls": {}}, "jobs": 1}


def draw(rows, rng, group_size=1):
    """The features, and the factors. Rows of a group share half of the variance of each."""
    normal = rng.normal(size=(rows, 11))
    if group_size > 1:
        normal = (normal + rng.normal(size=(rows, 11))[np.arange(rows) // group_size]) / 2**0.5
    z = normal[:, :2] @ np.linalg.cholesky(CORRELATIONS).T
    return z @ PATTERN.T + normal[:, 2:] * NOISE**0.5, z


def questionnaire():
    x, z = draw(600, np.random.default_rng(1))
    x[::7, 1] = np.nan
    table = pd.DataFrame(x, pd.Index([f"p{i}" for i in range(len(x))], name="person"), NAMES)
    return table.assign(truth=z[:, 0])
