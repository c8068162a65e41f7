"""The rule that calls a latent solid, weak, an artefact or noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.evaluation.verdict import TRUSTED, Evidence, verdict


def judged(explained=(0.3,) * 5, level=0.1, used=None, **changes):
    informative = np.array(used or [True] * len(explained))
    rest = {"stability": 0.99, "p_value": 0.001, "replication": 0.95} | changes
    levels = None if level is None else np.full(len(explained), level)
    return verdict(Evidence(informative, informative, np.array(explained), levels, **rest))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({}, "solid"),
        ({"tied": True}, "solid"),
        ({"stability": 0.6}, "weak"),
        ({"replication": 0.6}, "weak"),
        ({"p_value": 0.03}, "weak"),
        ({"duplicate": True}, "weak"),
        ({"explained": [0.3], "stability": np.nan}, "weak"),
        ({"explained": [0.3, 0.3, 0.3, 0.05, 0.05]}, "weak"),
        ({"explained": [0.9, 0.9, 0.05, 0.05, 0.05]}, "noise"),
        ({"explained": [0.099] * 5}, "noise"),
        ({"explained": [0.099] * 5, "chance": 0.02}, "weak"),
        ({"explained": [0.079] * 5, "chance": 0.02}, "noise"),
        ({"explained": [0.099] * 5, "chance": 0.02, "p_value": 0.02}, "noise"),
        ({"explained": [0.099] * 5, "chance": 0.02, "replication": 0.7}, "noise"),
        ({"explained": [0.099] * 5, "chance": 0.02, "tied": True}, "artefact"),
        ({"p_value": 0.06}, "noise"),
        ({"p_value": 0.06, "tied": True}, "artefact"),
        ({"nuisance": True}, "artefact"),
        ({"explained": [0.3] * 3, "used": [True, False, False]}, "inactive"),
        ({"explained": [0.01] * 3, "level": None}, "not tested"),
    ],
)
def test_hand_worked_verdicts(case, expected):
    assert judged(**case) == expected


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=6), st.floats(0, 1), st.booleans())
def test_a_latent_that_never_passes_its_level_is_not_trusted(explained, more, tied):
    assert judged(explained, max(explained) + more, tied=tied) not in TRUSTED
