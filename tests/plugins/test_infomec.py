import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mutual_info_score

from pythae_bf_plugins.metrics import InfoMec
from tests.plugins.test_metrics import GRID, NORMAL, rows_with
from tests.plugins.toys import codes_of, seed_of

DEAD = np.zeros(len(GRID))


def evaluated(codes, factors=GRID, discrete=True):
    return InfoMec().evaluate(seed_of(codes_of(codes), rows_with(factors, discrete)))


def mec(*arguments):
    scores = evaluated(*arguments).scores
    return [scores[name] for name in ("infom", "infoe", "infoc")]


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ([GRID[:, 1], GRID[:, 0]], [1, 1, 1]),
        ([GRID[:, 1], DEAD, GRID[:, 0]], [1, 1, 1]),
        # The second factor's two bits lie in two of three latents: (1/2 - 1/3) / (2/3) = 1/4.
        ([GRID[:, 0], GRID[:, 1] // 2, GRID[:, 1] % 2], [1, 1, (1 + 1 / 4) / 2]),
        # The first latent holds both factors, and the first factor lies in both latents.
        ([4 * GRID[:, 0] + GRID[:, 1], GRID[:, 0]], [1 / 2, 1, 1 / 2]),
        # One of the second factor's two bits is lost.
        ([GRID[:, 0], GRID[:, 1] // 2], [1, (1 + 1 / 2) / 2, 1]),
        # No single latent tells of the first factor, and no linear model can undo the xor.
        ([(GRID[:, 0] + GRID[:, 1]) % 2, GRID[:, 1]], [1 / 2, 1 / 2, 1 / 2]),
    ],
    ids=["perfect", "inactive", "split", "mixed", "lossy", "xor"],
)
def test_scores_of_hand_worked_codes(codes, expected):
    assert mec(np.column_stack(codes)) == pytest.approx(expected, abs=2e-3)


def test_discrete_latents_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    factors = rng.integers(3, size=(600, 2)).astype(float)
    codes = np.clip(factors @ [[1, 0.4, 0], [0, 1, 0.5]] + rng.normal(size=(600, 3)), 0, 3).round()
    found = evaluated(codes, factors)
    entropies = [mutual_info_score(y, y) for y in factors.T]
    nmi = np.array([[mutual_info_score(z, y) for y in factors.T] for z in codes.T]) / entropies
    np.testing.assert_allclose(found.tables["nmi"], nmi)
    x = np.eye(4)[codes.astype(int)].reshape(600, -1)
    model = LogisticRegression(C=1e6, solver="newton-cg")
    losses = np.array([log_loss(y, model.fit(x, y).predict_proba(x)) for y in factors.T])
    assert found.scores["infoe"] == pytest.approx(np.mean(1 - losses / entropies), abs=1e-3)


def test_a_continuous_latents_information_is_that_of_its_mixture():
    rng = np.random.default_rng(0)
    factors = rng.integers(2, size=(4000, 2)).astype(float)
    nmi = evaluated(2 * factors + rng.normal(size=factors.shape), factors).tables["nmi"]
    bits = 1 - stats.norm(1).expect(lambda z: np.logaddexp(0, -2 * z)) / np.log(2)
    np.testing.assert_allclose(nmi, bits * np.eye(2), atol=0.03)


def test_continuous_factors_are_explicit_but_not_modular_once_rotated():
    factors = np.random.default_rng(0).normal(size=(2000, 2))
    assert mec(factors, factors, False) == pytest.approx([1, 1, 1], abs=0.02)
    assert mec(factors @ [[1, 1], [1, -1]], factors, False) == pytest.approx([0, 1, 0], abs=0.1)
    noisy = factors + np.random.default_rng(1).normal(size=factors.shape)
    assert mec(noisy, factors, False)[1] == pytest.approx(1 / 2, abs=0.03)


@pytest.mark.parametrize(("share", "active"), [(0.049, 2), (0.051, 3)])
def test_a_continuous_latent_is_inactive_below_a_twentieth_of_the_widest_range(share, active):
    mixed = NORMAL.sum(axis=1)
    codes = np.column_stack([NORMAL, share * np.ptp(NORMAL, axis=0).max() * mixed / np.ptp(mixed)])
    found = evaluated(codes, NORMAL, False)
    assert found.details["active"] == active
    assert found.scores["infom"] == pytest.approx(2 / active, abs=0.1)


@settings(max_examples=10)
@given(seed=st.integers(0, 999), rounded=st.booleans(), classes=st.booleans())
def test_order_sign_scale_and_offset_of_active_latents_do_not_matter(seed, rounded, classes):
    rng = np.random.default_rng(seed)
    codes = np.tanh(NORMAL @ rng.normal(size=(2, 3)) + rng.normal(size=(len(NORMAL), 3)))
    codes, factors = codes.round() if rounded else codes, NORMAL > 0 if classes else NORMAL
    changed = rng.permutation(codes, axis=1) * rng.choice([-10, -20, 50], 3) + rng.normal(size=3)
    found = mec(codes, factors, classes)
    # A neighbour at exactly the radius may be counted or not, as rounding has it.
    assert mec(changed, factors, classes) == pytest.approx(found, abs=1e-3 if rounded else 0.05)
    assert all(0 <= score <= 1 for score in found)


def test_collapsed_latents_score_zero_and_a_lone_one_is_not_called_compact():
    assert mec(np.ones((len(GRID), 3))) == pytest.approx([0, 0, 0], abs=1e-6)
    lone = evaluated(np.column_stack([GRID[:, 1], DEAD]))
    assert lone.scores["infoc"] == 0 and "two active latents" in lone.warnings[0]


def test_the_null_shows_how_much_of_infoe_is_overfitting():
    rng = np.random.default_rng(0)
    scores = evaluated(rng.integers(10, size=(1000, 8)), rng.integers(8, size=(1000, 2))).scores
    wilks = 8 * 9 * 7 / (2 * 1000) / np.log(8)  # Each free weight gains half a nat in all.
    assert [scores["infoe"], scores["infoe_null"]] == pytest.approx([wilks] * 2, rel=0.25)
    assert evaluated(GRID).scores["infoe_null"] < 0.1
