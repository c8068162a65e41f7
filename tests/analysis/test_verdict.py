"""The rule that calls a latent solid, weak or noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.analysis.verdict import TRUSTED, Evidence, verdicts
from pythae_bf.results.format import NoiseReference


def verdict(explained, shuffled=0.0, stability=0.99, used=None):
    """Of one latent in a table of ten features, given what it explains in each seed."""
    column = np.array(explained, dtype=float)[:, None]
    informative = np.array(used or [True] * len(column))[:, None]
    reference = np.array([[shuffled or 0.0], [0.0]])
    evidence = Evidence(
        informative=informative,
        matched=informative,
        kl=np.full_like(column, 3.0),
        explained=column,
        single_column_share=np.full_like(column, 0.1),
        matrices=np.ones((len(column), 1, 10)),
        loadings=np.ones((len(column), 1, 10)),
        stability=np.array([stability]),
        null=None if shuffled is None else NoiseReference(runs=2, kl=None, explained=reference),
    )
    return verdicts(evidence)[0]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"explained": [0.3] * 5}, "solid"),
        ({"explained": [0.3] * 5, "stability": 0.6}, "weak"),
        ({"explained": [0.3], "stability": np.nan}, "weak"),
        ({"explained": [0.3, 0.3, 0.3, 0.05, 0.05]}, "weak"),
        ({"explained": [0.9, 0.9, 0.05, 0.05, 0.05]}, "noise"),
        ({"explained": [0.099] * 5}, "noise"),
        ({"explained": [0.3] * 5, "shuffled": 0.28}, "noise"),
        ({"explained": [0.3] * 3, "used": [True, False, False]}, "inactive"),
        ({"explained": [0.01] * 3, "shuffled": None}, "not tested"),
    ],
)
def test_hand_worked_verdicts(case, expected):
    assert verdict(**case) == expected


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=6), st.floats(0, 1))
def test_a_latent_that_never_beats_the_shuffled_columns_is_not_trusted(explained, more):
    assert verdict(explained, shuffled=max(explained) + more) not in TRUSTED
