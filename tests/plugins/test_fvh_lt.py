from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.api import Condition, Rows, Skipped, UserError
from pythae_bf_plugins.fvh_lt import FvhLt
from pythae_bf_plugins.fvh_lt.quadrature import gauss
from pythae_bf_plugins.fvh_lt.random_rules import random_rule
from tests.plugins.toys import Toy, codes_of, relu_decoder, seed_of

RANGES = ["fixed", "mean", "posterior_sd"]
WEIGHT = np.array([[2.0, 0.0, 1.0, -0.5], [0.0, 3.0, -1.0, 0.0], [0.0, 0.0, 0.0, 0.0]])


def linear(z):
    return z @ torch.tensor(WEIGHT, dtype=torch.float32) + 7


def toy_seed(decoder, shape, n=40, latents=3, split=False, **parts):
    rng = np.random.default_rng(1)
    codes = codes_of(rng.normal(size=(n, latents)), rng.uniform(0.1, 1, (n, latents)))
    model = Toy(latents, shape, decoder=decoder, split=split)
    return seed_of(codes, Rows.from_array(np.zeros((n, *shape)), **parts), model)


def grid_variance(half_width, steps):
    return half_width**2 * steps * (steps + 1) / (3 * (steps - 1) ** 2)


def algorithm_1(seed, kind, width, steps):
    mean, sd = seed.codes.mean, seed.codes.sd
    draws = mean + sd * np.random.default_rng(0).standard_normal(mean.shape)
    total = np.zeros((mean.shape[1], len(seed.rows.features)))
    for i, k in np.ndindex(*mean.shape):
        centre = 0 if kind == "fixed" else mean[i, k]
        half = width * sd[i, k] if kind == "posterior_sd" else width
        z = np.tile(draws[i], (steps, 1))
        z[:, k] = np.linspace(centre - half, centre + half, steps)
        decoded = seed.model.decoder(torch.tensor(z, dtype=torch.float32))
        total[k] += decoded.numpy().var(axis=0, ddof=1, dtype=np.float64)
    return total / len(mean)


def error(found, expected):
    return np.abs(found - expected).max() / expected.max()


@given(st.integers(1, 12), st.integers(2, 3000))
def test_gauss_rule_has_the_moments_of_the_grid(count, steps):
    rule, points = gauss(count, steps), np.linspace(-1, 1, steps)
    for power in range(2 * count):
        assert rule.weights @ rule.nodes**power == pytest.approx(np.mean(points**power), abs=1e-9)


@pytest.mark.parametrize(
    ("order", "panels", "steps"),
    [(3, 1, 10), (8, 1, 50), (5, 1, 1000), (16, 1, 1000), (7, 3, 1000)],
)
def test_each_draw_of_a_random_rule_has_the_low_moments_of_the_grid(order, panels, steps):
    nodes, weights = random_rule(order, panels, steps).at(np.linspace(0, 1, 101, endpoint=False))
    assert len(nodes) == order * panels and weights.min() > 0
    for power in range(order):
        expected = np.mean(np.linspace(-1, 1, steps) ** power)
        np.testing.assert_allclose((weights * nodes**power).sum(axis=0), expected, atol=1e-9)


@pytest.mark.parametrize(("order", "panels", "steps"), [(3, 1, 10), (6, 1, 100), (7, 3, 200)])
def test_a_random_rule_gives_every_point_of_the_grid_the_same_weight_on_average(
    order, panels, steps
):
    draws = 50_000
    nodes, weights = random_rule(order, panels, steps).at((np.arange(draws) + 0.5) / draws)
    points = np.rint((nodes + 1) / 2 * (steps - 1)).astype(int)
    shares = np.bincount(points.ravel(), weights.ravel()) / draws
    np.testing.assert_allclose(shares, np.full(steps, 1 / steps), rtol=2e-3)


@pytest.mark.parametrize("steps", [2, 3, 7, 1000])
@pytest.mark.parametrize("kind", RANGES)
def test_linear_decoder_gives_the_closed_form(kind, steps):
    seed = toy_seed(linear, (4,))
    found = FvhLt(range=kind, half_width=5, steps=steps).evaluate(seed).matrix
    scale = (seed.codes.sd**2).mean(axis=0)[:, None] if kind == "posterior_sd" else 1
    # No absolute tolerance: a latent that moves nothing must give exact zeros.
    np.testing.assert_allclose(found, WEIGHT**2 * scale * grid_variance(5, steps), rtol=1e-5)


@pytest.mark.parametrize("n", [1, 12, 200])
@pytest.mark.parametrize(("kind", "width"), [("fixed", 2), ("mean", 5), ("posterior_sd", 15)])
def test_relu_decoder_is_within_the_tolerance_of_the_literal_loop(kind, width, n):
    seed = toy_seed(relu_decoder(3, 7, random_seed=n), (7,), n)
    found = FvhLt(range=kind, half_width=width).evaluate(seed)
    assert error(found.matrix, algorithm_1(seed, kind, width, 1000)) < 1e-3
    assert 0 < found.details["error"] <= found.details["tolerance"] == 1e-3
    assert found.details["mean_nodes"] < 50


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("steps", [50, 2500])
def test_exact_grid_equals_the_literal_loop_also_when_longer_than_a_chunk(steps, split):
    seed = toy_seed(relu_decoder(3, 60), (60,), n=5, split=split)
    found = FvhLt(range="mean", half_width=4, steps=steps, exact=True).evaluate(seed)
    assert error(found.matrix, algorithm_1(seed, "mean", 4, steps)) < 1e-5
    assert found.details["mean_nodes"] == steps


def test_linear_head_gives_the_same_matrix_without_decoding_the_features():
    seed = toy_seed(relu_decoder(3, 1500), (1500,), n=20, split=True)
    seed.model.decode = None
    found = FvhLt(range="mean", half_width=5, steps=200).evaluate(seed).matrix
    assert error(found, algorithm_1(seed, "mean", 5, 200)) < 1e-3


def test_hidden_covariance_equals_decoding_every_feature():
    def matrix(split):
        seed = toy_seed(relu_decoder(3, 1100, width=150), (1100,), n=12, split=split)
        return FvhLt(steps=30, exact=True).evaluate(seed).matrix

    assert error(matrix(split=True), matrix(split=False)) < 1e-5


@pytest.mark.parametrize("steps", [100, 1000])
def test_a_kink_that_all_rows_share_averages_out_so_more_rows_take_fewer_nodes(steps):
    def run(n):
        return FvhLt(steps=steps).evaluate(toy_seed(lambda z: (z - 0.3).abs(), (1,), n, latents=1))

    few, many = run(150), run(20_000)
    expected = np.abs(np.linspace(-2, 2, steps) - 0.3).var(ddof=1)
    for found in few, many:
        assert error(found.matrix, expected) <= found.details["error"] + 1e-6 <= 1e-3
    assert many.details["mean_nodes"] < few.details["mean_nodes"]


def test_rows_that_are_sorted_from_smooth_to_rough_are_within_the_tolerance():
    seed = toy_seed(lambda z: z[:, :1] + torch.sin(z[:, :1] * z[:, 1:].relu()), (1,), 400, 2)
    seed.codes.mean[:, 1] = np.linspace(-9, 9, 400)
    found = FvhLt(steps=200).evaluate(seed)
    assert error(found.matrix, algorithm_1(seed, "fixed", 2, 200)) < 1e-3


@pytest.mark.parametrize("row", [0, -1])
def test_one_rough_row_that_makes_a_whole_entry_is_within_the_tolerance(row):
    def decoder(z):
        return torch.sin(3 * z[:, :1]) * torch.relu(z[:, 1:] - 20)

    seed = toy_seed(decoder, (1,), 600, latents=2)
    seed.codes.mean[row, 1] = 30
    found = FvhLt(steps=200).evaluate(seed)
    assert error(found.matrix, algorithm_1(seed, "fixed", 2, 200)) < 1e-3


@pytest.mark.parametrize("tolerance", [1e-2, 1e-3, 1e-5])
def test_truncating_the_hidden_covariance_of_a_wide_table_stays_within_the_stated_error(tolerance):
    seed = toy_seed(relu_decoder(2, 2100, width=96), (2100,), n=60, latents=2, split=True)
    seed.model.decoder[-1].weight[::7] = 0
    found = FvhLt(steps=40, tolerance=tolerance).evaluate(seed)
    assert error(found.matrix, algorithm_1(seed, "fixed", 2, 40)) < found.details["error"] + 1e-6
    assert found.details["error"] <= tolerance and not found.matrix[:, ::7].any()


def test_a_tighter_tolerance_takes_more_nodes_and_is_met():
    def run(**options):
        return FvhLt(half_width=4, **options).evaluate(toy_seed(relu_decoder(3, 7), (7,)))

    loose, tight = run(tolerance=0.05), run(tolerance=2e-5)
    assert loose.details["mean_nodes"] < tight.details["mean_nodes"]
    assert error(tight.matrix, run(exact=True).matrix) < 2e-5


def test_a_decoder_too_rough_for_quadrature_gets_the_whole_grid():
    seed = toy_seed(lambda z: torch.sin(4000 * z**2), (1,), n=3, latents=1)
    found = FvhLt().evaluate(seed)
    assert found.details["mean_nodes"] == 1000
    assert error(found.matrix, algorithm_1(seed, "fixed", 2, 1000)) < 1e-4


def test_largest_batch_grows_with_neither_rows_nor_steps():
    def largest(n, **options):
        seed = toy_seed(linear, (4,), n)
        FvhLt(**options).evaluate(seed)
        return max(seed.model.batches)

    assert largest(20_000) <= largest(2000)
    assert largest(1, steps=50_000, exact=True) <= largest(1, steps=5000, exact=True)


def test_images_use_a_thousand_rows_and_tables_all_unless_told():
    images, table = (toy_seed(linear, shape, n=1200) for shape in [(1, 2, 2), (4,)])
    assert FvhLt().evaluate(images).details["rows"] == 1000
    assert FvhLt().evaluate(table).details["rows"] == 1200
    found = FvhLt(range="posterior_sd", half_width=1, max_rows=3).evaluate(table).matrix
    scale = (table.codes.sd[:3] ** 2).mean(axis=0)[:, None]
    np.testing.assert_allclose(found, WEIGHT**2 * scale * grid_variance(1, 1000), rtol=1e-5)


def test_other_priors_are_traversed_where_their_codes_live():
    seed = toy_seed(torch.square, (1,), latents=1)
    seed = replace(seed, codes=codes_of(seed.codes.mean, origin=10, unit=0.5))
    expected = np.var(np.linspace(9, 11, 1000) ** 2, ddof=1)
    assert FvhLt(half_width=2).evaluate(seed).matrix[0, 0] == pytest.approx(expected, rel=1e-5)


def test_posterior_sd_range_is_skipped_for_a_deterministic_encoder():
    seed = toy_seed(linear, (4,))
    with pytest.raises(Skipped, match="'fixed' or 'mean'"):
        FvhLt(range="posterior_sd").evaluate(replace(seed, codes=codes_of(seed.codes.mean)))


def test_conditions_run_over_their_observed_range_or_their_levels():
    dose = np.linspace(-1, 3, 12)
    layout = (
        Condition("dose", (0,)),
        Condition("site", (1, 2, 3), ("a", "b", "c")),
        Condition("lab", (4,), ("only",)),
    )
    conditions = np.column_stack([dose, np.eye(3)[np.arange(12) % 3], np.ones(12)])

    def decoder(v):
        return torch.stack([v[:, 0] * v[:, 1], v[:, 1] ** 2, v[:, 3] + 5 * v[:, 4]], dim=1)

    seed = toy_seed(decoder, (3,), 12, 1, conditions=conditions, condition_layout=layout)
    found = FvhLt(half_width=1).evaluate(seed)
    assert found.matrix[0] == pytest.approx([np.mean(dose**2) * grid_variance(1, 1000), 0, 0])
    expected = np.var(np.linspace(-1, 3, 1000) ** 2, ddof=1)
    assert found.condition_rows["dose"][1:] == pytest.approx([expected, 0], rel=1e-5)
    assert found.condition_rows["site"] == pytest.approx([0, 0, np.var([0, 1, 5], ddof=1)])
    assert not found.condition_rows["lab"].any()


def test_a_decoder_that_overflows_is_an_error_that_names_the_range():
    with pytest.raises(UserError, match="half_width from 500"):
        FvhLt(half_width=500).evaluate(toy_seed(torch.exp, (1,), n=2, latents=1))


def test_a_latent_that_the_decoder_never_reads_costs_next_to_nothing():
    decoder = relu_decoder(2, 7)
    unread = toy_seed(lambda z: decoder(z[:, :2]), (7,), 300)
    weighed = toy_seed(lambda z: decoder(z[:, :2]) + 0 * z[:, 2:], (7,), 300)
    found, expected = FvhLt().evaluate(unread), FvhLt().evaluate(weighed)
    np.testing.assert_array_equal(found.matrix, expected.matrix)
    assert found.details == expected.details
    assert sum(weighed.model.batches) - sum(unread.model.batches) >= 4 * 300


def test_a_latent_that_moves_only_a_few_rows_is_not_skipped():
    seed = toy_seed(lambda z: z[:, :1] * torch.relu(z[:, 1:] - 20), (2,), 300)
    seed.codes.mean[-1, 1] = 30
    assert FvhLt().evaluate(seed).matrix[0, 0] > 0.1


@pytest.mark.parametrize(
    ("features", "split", "options", "rows"),
    [
        (9000, False, {}, 256),
        (9000, True, {}, 300),
        (9000, False, {"max_rows": 280}, 280),
        (500, False, {}, 300),
    ],
)
def test_only_a_wide_table_without_a_linear_head_is_sampled(features, split, options, rows):
    seed = toy_seed(relu_decoder(1, features, width=4), (features,), 300, latents=1, split=split)
    assert FvhLt(tolerance=0.1, **options).evaluate(seed).details["rows"] == rows


def test_large_images_are_sampled_within_the_stated_error_and_still_latents_cost_little():
    pixels = torch.linspace(-3, 3, 1024)

    def edge(z):
        return (8 * (z[:, :1] - pixels)).sigmoid() + 0.01 * z[:, 1:2]

    rng = np.random.default_rng(0)
    rows, codes = np.zeros((70, 1, 32, 32)), codes_of(rng.normal(size=(70, 3)))
    found = FvhLt().evaluate(seed_of(codes, rows, Toy(3, (1, 32, 32), decoder=edge)))
    grid = torch.linspace(-2, 2, 1000)[:, None]
    expected = np.zeros((3, 1024))
    expected[0], expected[1] = (8 * (grid - pixels)).sigmoid().var(dim=0), 1e-4 * grid.var()
    assert np.abs(found.matrix - expected).max() / expected.max() < found.details["error"] <= 0.12
    assert not found.matrix[2].any() and found.details["decoded"] < 3000
