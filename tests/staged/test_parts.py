"""The pieces of the default for images, each on input whose answer is known."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd.functional import jacobian

from pythae_bf.models.falling_beta import beta_at, falling_betas
from pythae_bf.models.staged_vae.axes import distinct_latents, find_axes
from pythae_bf.models.staged_vae.image_features import area_weights, pixel_noise
from pythae_bf.models.staged_vae.rings import find_rings
from pythae_bf.models.staged_vae.unmixing import Rings, Unmixing, monomials
from pythae_bf.recovery.benchmark import matched_correlation


def uniform(rows, columns):
    return (torch.rand(rows, columns) - 0.5) * math.sqrt(12)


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
    unmixing = Unmixing(3)
    unmixing.set(torch.arange(3), *find_axes(codes, 100 * torch.linalg.inv(slopes @ slopes.mT)))
    assert matched_correlation(factors.numpy(), codes.numpy()) < 0.85
    assert matched_correlation(factors.numpy(), unmixing(codes, 0 * codes)[0].numpy()) > 0.99


def test_a_ring_becomes_a_radius_and_an_angle_and_a_turned_square_is_left():
    radius, angle, (x, y) = 1 + torch.rand(900), 6 * torch.rand(900), uniform(900, 2).T
    codes = torch.stack([x + y, radius * angle.cos(), x - y, radius * angle.sin()], dim=1) / 1.2
    rings = Rings(4)
    for ring in find_rings(codes):
        rings.add(*ring)
    assert rings.pairs[: rings.count].tolist() == [[1, 3]]
    truth = torch.stack([radius, angle], dim=1).numpy()
    assert matched_correlation(truth, rings(codes)[0].numpy()) > 0.95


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
