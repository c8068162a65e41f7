import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pythae_bf._utils.options import parse_options
from pythae_bf.api import Latents
from pythae_bf.errors import ConfigError
from pythae_bf_plugins.transport import Transport

pytest.importorskip("ot")

BLOCKS = np.kron(np.eye(6), np.ones(6))
SCORES = np.random.default_rng(0).normal(size=(200, 6))


def seed(*latents):
    """Each latent is a factor's number, or its own row and scores."""
    parts = [(BLOCKS[k], SCORES[:, k]) if isinstance(k, int) else k for k in latents]
    return Latents(np.array([row for row, _ in parts]), np.column_stack([z for _, z in parts]))


@settings(max_examples=15)
@given(order=st.permutations(range(6)), kept=st.integers(1, 6), power=st.integers(-200, 200))
def test_any_order_sign_and_overall_scale_is_undone_whatever_is_missing(order, kept, power):
    other = seed(*order[:kept])
    pairs = Transport().match(seed(*range(5)), Latents(other.matrix * 10.0**power, -other.codes))
    assert pairs == sorted((k, place) for place, k in enumerate(order[:kept]) if k < 5)


def test_a_lone_pair_carries_the_mass_that_minimises_the_objective_by_hand():
    # -m log(r) + p KL(m | 1) + p KL(m | 1/4) is least at m = sqrt(1/4) r^(1 / 2p).
    mixed = SCORES[:, 1] + SCORES[:, 2] / 2
    r = np.corrcoef(SCORES[:, 1], mixed)[0, 1] ** 0.5
    plan = Transport(mass_penalty=0.2).plan(seed(0, 1), seed((BLOCKS[1] / 4, mixed), 0))
    np.testing.assert_allclose(plan, [[0, 1], [r**2.5 / 2, 0]], atol=1e-6)


def test_of_two_latents_that_split_a_factor_the_strong_one_is_its_partner():
    strong = (BLOCKS[0], SCORES[:, 0] + SCORES[:, 5] / 5)
    other = seed((BLOCKS[0] / 10, SCORES[:, 0]), strong, 1)
    assert Transport().match(seed(0, 1), other) == [(0, 1), (1, 2)]
    assert (Transport().plan(seed(0, 1), other)[0, :2] > 0.05).all()


def test_a_merged_latent_goes_to_the_factor_that_it_holds_more_of():
    merged = (0.6 * BLOCKS[1] + 0.4 * BLOCKS[0], 0.77 * SCORES[:, 1] + 0.63 * SCORES[:, 0])
    assert Transport().match(seed(0, 1, 2), seed(2, merged)) == [(1, 1), (2, 0)]


def test_scores_tell_apart_latents_that_move_the_same_features():
    x, y = ((BLOCKS[0], SCORES[:, k]) for k in (0, 1))
    assert Transport().match(seed(x, y), seed(y, x)) == [(0, 1), (1, 0)]
    assert Transport().match(seed(x), seed(y)) == []
    assert Transport(score_weight=0).match(seed(x), seed(y)) == [(0, 0)]


def test_constant_scores_leave_it_to_the_features_and_a_constant_row_matches_nothing():
    unscored = Latents(np.vstack([BLOCKS[1], np.zeros(36), BLOCKS[0]]), np.zeros((200, 3)))
    assert Transport().match(seed(0, 1), unscored) == [(0, 2), (1, 0)]
    assert Transport().match(seed(0), Latents(np.empty((0, 36)), np.empty((200, 0)))) == []


def test_without_pot_the_config_is_refused_with_the_extras_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "ot", None)
    with pytest.raises(ConfigError, match=r"aligner: The aligner ot needs .* pythae-bf\[ot\]"):
        parse_options(Transport, {}, "aligner", "ot")
