"""The pieces of the default for images, each on input whose answer is known."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from torch.autograd.functional import jacobian

from pythae_bf.models.falling_beta import beta_at, falling_betas
from pythae_bf.models.staged_vae.axes import choose_axes, distinct_latents
from pythae_bf.models.staged_vae.categories import find_categories, in_order
from pythae_bf.models.staged_vae.independence import total_correlation
from pythae_bf.models.staged_vae.levels import Levels
from pythae_bf.models.staged_vae.unmixing import Unmixing, monomials
from pythae_bf.nn.pixels import area_weights, pixel_noise
from pythae_bf.recovery.benchmark import matched_correlation


def uniform(rows, columns):
    return (torch.rand(rows, columns) - 0.5) * math.sqrt(12)


def on_new_axes(codes, slopes=None, features=None):
    slopes = 10 * torch.eye(codes.shape[1]).expand(len(codes), -1, -1) if slopes is None else slopes
    unmixing = choose_axes(codes, slopes, codes if features is None else features)
    return unmixing(codes, 0 * codes)[0][:, : unmixing.count].numpy()


def components(values):
    left, sizes, _ = torch.linalg.svd(values - values.mean(dim=0), full_matrices=False)
    return left * sizes


@given(st.integers(1, 40), st.integers(1, 40))
def test_shrinking_keeps_a_constant_and_counts_every_pixel_alike(reduced, more):
    weights = area_weights(reduced + more, reduced)
    np.testing.assert_allclose(weights.sum(dim=1), 1, atol=1e-4)
    np.testing.assert_allclose(weights.sum(dim=0), reduced / (reduced + more), atol=1e-4)


def test_noise_is_measured_and_edges_are_not_taken_for_it():
    edges = (torch.arange(24) > torch.randint(24, (200, 1, 24, 1))).float()
    assert pixel_noise(edges) == 0
    assert pixel_noise(edges + 0.02 * torch.randn_like(edges)) == pytest.approx(0.02, rel=0.15)


def test_beta_is_the_water_level_at_which_a_linear_model_has_the_capacity():
    levels = falling_betas(np.array([16.0, 4.0, 0.1]), lowest=1.0)
    # The capacity ends at log(16 * 4) / 2, and is 0.525² of that half way.
    assert levels[10] == pytest.approx(16 / 64 ** (0.525**2), rel=1e-3)
    assert levels[-1] == pytest.approx(1)
    assert [beta_at([64, 4, 1], share) for share in (0, 0.25, 1)] == pytest.approx([64, 16, 1])


def test_unused_latents_and_functions_of_others_are_dropped():
    x, y = uniform(600, 2).T
    codes = torch.stack([x, 0.05 * y, x * y, y], dim=1)
    assert distinct_latents(codes).tolist() == [0, 3]


def test_a_turned_pair_whose_range_grows_with_a_third_factor_is_put_right():
    factors = uniform(600, 3)

    def bent(f):
        x, y, size = f.unbind(-1)
        return torch.stack([*((1 + size / 5) * v / 2**0.5 for v in (x + y, x - y)), size], -1)

    codes = bent(factors)
    slopes = torch.stack([bent(factors + step) - codes for step in torch.eye(3)], dim=2)
    assert matched_correlation(factors.numpy(), codes.numpy()) < 0.85
    assert matched_correlation(factors.numpy(), on_new_axes(codes, 10 * slopes.inverse().mT)) > 0.99


def test_codes_that_no_smooth_map_makes_independent_keep_their_axes():
    clumps = torch.randn(25, 3).repeat(24, 1) + 0.1 * torch.randn(600, 3)
    ranks = [own.argsort(axis=0) for own in (clumps.numpy(), on_new_axes(clumps))]
    assert sorted(ranks[0].T.tolist()) == sorted(ranks[1].T.tolist())


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_total_correlation_is_that_of_a_normal_pair(correlation):
    x, other = torch.randn(2, 2000)
    pair = torch.stack([x, correlation * x + math.sqrt(1 - correlation**2) * other], dim=1)
    assert total_correlation(pair) == pytest.approx(-math.log(1 - correlation**2) / 2, abs=0.12)


def test_a_ring_becomes_an_angle_that_is_cut_at_the_same_images_however_it_lies():
    angle, radius = 2 * math.pi * torch.rand(600), 1.3 + 0.2 * torch.rand(600, 1)

    def ring(angles):
        return torch.stack([angles.cos(), angles.sin()], dim=1)

    one, other = (on_new_axes(radius * ring(own), None, ring(angle)) for own in (angle, 2 - angle))
    assert one.shape[1] == 1 and matched_correlation(one, other) > 0.95
    # The features' sum is lowest at 225 degrees.
    assert matched_correlation(((angle[:, None] - 1.25 * math.pi) % math.tau).numpy(), one) > 0.9


@pytest.mark.parametrize("bend", [torch.abs, torch.sign])
def test_a_fan_and_two_bands_are_no_rings(bend):
    x, y = uniform(600, 2).T
    codes = torch.stack([x, bend(y) * (1 if bend is torch.sign else x)], dim=1)
    assert choose_axes(codes, torch.eye(2).expand(600, -1, -1), codes).rings.count == 0


def test_two_crossed_categories_are_found_beside_a_continuous_factor():
    kinds = torch.randint(4, (600,)), torch.randint(3, (600,))
    marks = [*map(torch.nn.functional.one_hot, kinds), uniform(600, 1)]
    values = torch.cat(marks, dim=1) @ torch.randn(8, 20) + 0.05 * torch.randn(600, 20)
    found = sorted(find_categories([components(values)]), key=lambda labels: -labels.max())
    assert [adjusted_rand_score(*pair) for pair in zip(kinds, found, strict=True)] == [1, 1]


def test_a_smooth_sheet_has_no_category():
    waves = (uniform(600, 2) @ torch.randn(2, 40) + 6 * torch.rand(40)).sin()
    assert find_categories([components(waves)]) == []


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6))
def test_a_level_is_read_back_from_a_draw_of_its_score(sizes):
    levels, labels = Levels(4, 8), torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    marks = levels.take([labels], len(labels))
    scores, far = levels.scores(marks), 3 * (levels.log_variances / 2).exp()
    assert levels.taken.tolist() == [False] * 3 + [True] and abs(scores.mean()) < 1e-5
    assert levels.nearest(scores + far).equal(marks) and levels.nearest(scores - far).equal(marks)


def test_the_posteriors_variance_follows_the_maps_derivatives():
    unmixing, width = Unmixing(4), 3 + len(monomials(3, 3))
    unmixing.rings.add(torch.tensor([0, 3]), torch.zeros(2), torch.randn(2, 2), torch.ones(2))
    unmixing.set(
        torch.tensor([3, 0, 1]), torch.randn(width, 3) / 9, torch.ones(3), -torch.ones(3, 8)
    )
    mean, log_var = torch.randn(1, 4), torch.tensor([[-7.0, -8, -6, -9]])
    slopes = jacobian(lambda z: unmixing(z, log_var)[0], mean)[0, :3, 0]
    found = unmixing(mean, log_var)[1][0]
    np.testing.assert_allclose(found[:3].exp(), slopes.square() @ log_var[0].exp(), rtol=1e-3)
    assert found[3] == 0


def test_groups_of_identities_that_cross_are_read_as_one_category():
    # The first two components each part the twelve identities in halves that cross.
    rng = np.random.default_rng(0)
    who = np.arange(1200) % 12
    halves = 4 * np.column_stack([who % 2, who // 6])
    values = np.hstack([halves, 4 * np.eye(12)[who]]) + rng.normal(0, 0.15, (1200, 14))
    (found,) = find_categories([components(torch.tensor(values).float())])
    assert adjusted_rand_score(who, found) == 1


def test_levels_that_are_steps_of_a_factor_are_numbered_along_it():
    steps = torch.tensor([2.0, -1.0, 0.3, 3.5])
    labels = torch.arange(40) % 4
    found = in_order(labels, steps[labels, None])[:4].tolist()
    assert found in ([2, 0, 1, 3], [1, 3, 2, 0])
