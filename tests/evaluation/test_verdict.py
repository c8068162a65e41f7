"""The rule that calls a latent solid, weak, an artefact or noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.evaluation.verdict import TRUSTED, Evidence, verdict


def judged(**changes):
    return verdict(Evidence(**{"in_use": True, "stability": 0.99, "p_value": 0.001} | changes))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({}, "solid"),
        ({"tied": True}, "solid"),
        ({"stability": 0.6}, "weak"),
        ({"p_value": 0.03}, "weak"),
        ({"duplicate": True}, "weak"),
        ({"stability": np.nan}, "weak"),
        ({"p_value": 0.06}, "noise"),
        ({"p_value": 0.06, "tied": True}, "artefact"),
        ({"nuisance": True}, "artefact"),
        ({"in_use": False}, "inactive"),
        ({"p_value": None}, "not tested"),
    ],
)
def test_hand_worked_verdicts(case, expected):
    assert judged(**case) == expected


@given(st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_whether_a_latent_is_real_does_not_depend_on_its_stability(p, stability, tied):
    assert (judged(p_value=p, stability=stability, tied=tied) in TRUSTED) == (p <= 0.05)
