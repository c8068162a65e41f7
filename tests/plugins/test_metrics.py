import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pythae_bf.api import AlignedSeeds, Factors, Rows, Seed, Skipped
from pythae_bf_plugins.metrics import (
    Dci,
    Higgins,
    InfoMec,
    Jemmig,
    KimMnih,
    Lssi0,
    Mcc,
    Mig,
    Modularity,
    Sap,
    Udr,
)
from tests.plugins.toys import Toy, codes_of, seed_of

SUPERVISED = [Mig, Modularity, Jemmig, Sap, Dci, Mcc]
# Every combination of two factors, so that they are exactly independent in any 8 rows in a row.
GRID = np.tile(np.array(list(product(range(2), range(4))), dtype=float), (12, 1))
NORMAL = np.random.default_rng(0).normal(size=(120, 2))


def rows_with(factors, discrete=False, sampler=None):
    count = factors.shape[1]
    truth = Factors(tuple("abcdef"[:count]), factors, (discrete,) * count, sampler)
    return Rows.from_array(factors, factors=truth)


def scores(metric, codes, factors, discrete=False):
    return metric.evaluate(seed_of(codes_of(codes), rows_with(factors, discrete))).scores


def aligned(codes, factors=GRID, matrices=None, informative=()):
    rng = np.random.default_rng(0)
    return AlignedSeeds(rows_with(factors), codes, matrices or {}, informative, 0, rng)


@pytest.fixture
def reference(shared):
    folder = shared / "data" / "metrics"
    return np.load(folder / "codes.npz"), json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("code", ["clean", "leaky", "rotated", "noise"])
def test_scores_match_the_reference_libraries(reference, code):
    data, expected = reference[0], reference[1][code]
    found = {}
    for metric in (Mig, Modularity, Jemmig, Sap):
        found |= scores(metric(), data[code], data["factors"], discrete=True)
    theirs = {"jemmig": "one_minus_jemmig", "sap": "sap_discrete"}
    assert found == pytest.approx({key: expected[theirs.get(key, key)] for key in found}, abs=1e-3)
    assert len(found) == 5


def test_dci_matches_disentanglement_lib(reference):
    data, expected = reference[0], reference[1]["leaky"]
    found = scores(Dci(), data["leaky"], data["factors"], discrete=True)
    found["dci_disentanglement"] = found.pop("dci")
    assert found == pytest.approx({key: expected[key] for key in found}, abs=0.02)


def test_information_scores_of_hand_worked_codes():
    # z1 holds both factors (1 and 2 bits), z2 holds the first, and z3 is dead.
    codes = np.column_stack([4 * GRID[:, 0] + GRID[:, 1], GRID[:, 0], np.zeros(len(GRID))])
    assert scores(Mig(), codes, GRID, True)["mig"] == pytest.approx((0 + 1) / 2)
    assert scores(Modularity(), codes, GRID, True)["modularity"] == pytest.approx((0.75 + 1) / 3)
    # z1 alone: joint entropy 3 bits, against 16 bins' 4 bits.
    expected = 1 - ((3 - 1) / (1 + 4) + (3 - 2) / (2 + 4)) / 2
    assert scores(Jemmig(bins=16), codes[:, :1], GRID, True)["jemmig"] == pytest.approx(expected)


def test_mig_can_divide_by_the_summed_information():
    factor = GRID[:, 1:]
    codes = np.column_stack([factor, factor // 2])  # 2 bits and 1 bit
    assert scores(Mig(), codes, factor, True)["mig"] == pytest.approx(1 / 2)
    assert scores(Mig(normalize="sum"), codes, factor, True)["mig"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("metric", SUPERVISED)
def test_continuous_factors_score_higher_unmixed_than_rotated(metric):
    factors = np.random.default_rng(0).normal(size=(4000, 2))
    metric = metric(max_rows=200) if metric is Dci else metric()
    unmixed = scores(metric, factors, factors)[metric.name]
    rotated = scores(metric, factors @ [[1, 1], [1, -1]], factors)[metric.name]
    assert unmixed > 0.9
    assert rotated < 0.75


@pytest.mark.parametrize("metric", [Mig, Modularity, Jemmig, Sap, Mcc])
@settings(max_examples=10)
@given(seed=st.integers(0, 999))
def test_order_sign_scale_and_offset_of_latents_do_not_matter(metric, seed):
    rng = np.random.default_rng(seed)
    codes = NORMAL @ rng.normal(size=(2, 4)) + rng.normal(size=(len(NORMAL), 4))
    changed = rng.permutation(codes, axis=1) * rng.choice([-1e-3, -2, 50], 4) + rng.normal(size=4)
    found = scores(metric(), codes, NORMAL)
    assert scores(metric(), changed, NORMAL) == pytest.approx(found)
    assert 0 <= found[metric.name] <= 1


@pytest.mark.parametrize("metric", [*SUPERVISED, InfoMec])
def test_constant_factors_and_rows_with_a_missing_factor_are_left_out(metric):
    codes = NORMAL @ [[1, 0.3], [0.2, 1]]
    padded = np.column_stack([np.full(120, 3.0), NORMAL, np.full(120, np.nan)])
    padded[:20, 1] = np.nan
    assert scores(metric(), codes, padded) == scores(metric(), codes[20:], NORMAL[20:])
    with pytest.raises(Skipped, match="factors that vary"):
        scores(metric(), codes, np.ones((120, 2)))
    with pytest.raises(Skipped, match="8 rows"):
        scores(metric(), codes[:3], NORMAL[:3])


@pytest.mark.parametrize("metric", [Mig, Modularity, Sap, Dci, Mcc])
def test_collapsed_latents_score_zero(metric):
    assert scores(metric(), np.ones((120, 3)), NORMAL)[metric.name] == 0


@pytest.mark.parametrize("metric", [Sap, Dci])
def test_classifiers_cope_with_a_class_seen_only_in_test_rows_and_spare_the_global_rng(metric):
    factors = np.column_stack([GRID[:, 0], np.arange(len(GRID)) > 90])
    before = np.random.get_state()[1:3]
    assert scores(metric(), GRID - GRID.mean(axis=0), factors, True)[metric.name] > 0.2
    np.testing.assert_equal(np.random.get_state()[1:3], before)


def test_mcc_uses_ranks_and_each_latent_once():
    assert scores(Mcc(), np.exp(-NORMAL[:, ::-1]), NORMAL)["mcc"] == pytest.approx(1)
    assert scores(Mcc(), GRID[:, [1, 1]], GRID)["mcc"] == pytest.approx(0.5)
    assert scores(Mcc(), GRID[:, :1], GRID)["mcc"] == pytest.approx(0.5)


def test_lssi_0_takes_its_pairs_from_the_informative_latents_matched_to_factors():
    noisy = GRID + 0.3 * NORMAL[: len(GRID)]
    codes = codes_of(np.column_stack([1e-3 * GRID[:, 0], noisy[:, 1], noisy[:, 0]]))
    worked = np.array([[0.1, 0, 0, 0], [4, 3, 0, 0.5], [0, 1, 2, 2.5]])
    dominated = np.array([[0, 0, 0, 0], [4, 3, 1, 1], [3, 2, 0, 0]])
    found = Lssi0().evaluate_seeds(
        aligned([codes], GRID, {"one": worked, "two": dominated}, [1, 2])
    )
    assert found.details["matched"] == {"a": "z3", "b": "z2"}
    expected = {"lssi_0": 10 / 13, "lssi_0_one": 10 / 13, "lssi_0_two": 0}
    assert found.scores == pytest.approx(expected)


def test_lssi_0_falls_with_each_factor_that_has_no_active_latent():
    factors = np.random.default_rng(0).normal(size=(50, 3))
    seeds = aligned([codes_of(factors)], factors, {"m": np.array([[1.0, 0], [0, 1], [0, 0]])})
    assert Lssi0().evaluate_seeds(seeds).scores["lssi_0"] == pytest.approx(0.5)
    with pytest.raises(Skipped, match="association matrix"):
        Lssi0().evaluate_seeds(replace(seeds, matrices={}))


def test_udr_is_the_median_over_partners_of_latents_with_enough_kl():
    square = np.tile(np.array(list(product(range(2), repeat=2)), dtype=float), (5, 1))

    def codes(mean, kl):
        return codes_of(np.column_stack([mean, square[:, 0]]), kl=np.tile([kl, kl, 0.005], (20, 1)))

    same, flipped = codes(square, 1), codes(-square[:, ::-1], 1)
    rotated, collapsed = codes(square @ [[1, 1], [1, -1]], 1), codes(square, 0)
    found = Udr().evaluate_seeds(aligned([same, flipped, rotated]))
    mixed = 0.5 / (2 * 0.5**0.5)  # every correlation is sqrt(1/2)
    assert found.details["by_seed"] == pytest.approx([(1 + mixed) / 2, (1 + mixed) / 2, mixed])
    assert found.scores["udr"] == pytest.approx((1 + 2 * mixed) / 3)
    assert Udr().evaluate_seeds(aligned([same, collapsed])).scores["udr"] == 0


def test_udr_without_kl_uses_the_latents_that_vary():
    codes = codes_of(np.column_stack([GRID, np.ones(len(GRID))]))
    assert Udr().evaluate_seeds(aligned([codes, codes])).scores["udr"] == pytest.approx(1)


class Independent:
    """A constant factor and two standard normal ones, observed as they are."""

    def sample_factors(self, count, rng):
        return rng.normal(size=(count, 3)) * [0, 1, 1]

    def observe(self, factors, rng):
        return factors


def sampled_seed(mixing):
    rows = rows_with(
        Independent().sample_factors(500, np.random.default_rng(0)), False, Independent()
    )
    mixing = torch.tensor(mixing, dtype=torch.float32)
    return Seed.of(Toy(mixing.shape[1], (3,), encoder=lambda x: x[:, 1:] @ mixing), rows)


@pytest.mark.parametrize("metric", [Higgins, KimMnih])
def test_fixed_factor_is_named_always_when_unmixed_and_by_chance_when_rotated(metric):
    def accuracy(mixing):
        found = metric(train_batches=100, test_batches=200).evaluate(sampled_seed(mixing))
        assert found.details["factors"] == ["b", "c"]
        return found.scores[metric.name]

    assert accuracy([[0, 3], [-1, 0]]) == 1
    assert accuracy([[1, 1], [1, -1]]) == pytest.approx(0.5, abs=0.12)


def test_kim_mnih_gives_collapsed_latents_no_vote():
    seed = sampled_seed([[0.01, 0], [0, 0.01]])
    few = {"train_batches": 10, "test_batches": 10}
    assert KimMnih(**few).evaluate(seed).scores["kim_mnih"] == 0
    assert KimMnih(min_sd=0.001, **few).evaluate(seed).scores["kim_mnih"] == 1


@pytest.mark.parametrize("metric", [Higgins, KimMnih])
def test_fixed_factor_scores_are_skipped_without_a_sampler(metric):
    with pytest.raises(Skipped, match="held fixed"):
        metric().evaluate(seed_of(codes_of(NORMAL), rows_with(NORMAL)))
