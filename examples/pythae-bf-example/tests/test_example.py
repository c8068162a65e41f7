"""Run these with pytest, after installing the distribution."""

import pytest
import torch
from pythae_bf_example.hcv import dhsic

from pythae_bf.testing import checks

PLUGINS = ("HCV", "LinearFactors", "covariances", "by_scores")


@pytest.mark.parametrize("check", checks(*PLUGINS), ids=str)
def test_the_plugins_conform(check):
    check()


def test_dhsic_of_two_latents_is_the_trace_form_of_hsic():
    z = torch.randn(20, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    first, second = (torch.exp(-(torch.cdist(c[:, None], c[:, None]) ** 2) / 8) for c in z.T)
    centring = torch.eye(20, dtype=torch.float64) - 1 / 20
    expected = torch.trace(first @ centring @ second @ centring) / 20**2
    torch.testing.assert_close(dhsic(z, bandwidth=2), expected)


def test_dhsic_is_zero_on_a_full_grid_and_not_on_its_diagonal():
    grid = torch.cartesian_prod(*[torch.tensor([-1.0, 0.0, 2.0], dtype=torch.float64)] * 3)
    assert dhsic(grid, 1).item() == pytest.approx(0, abs=1e-12)
    assert dhsic(grid[::13], 1) > 0.1
