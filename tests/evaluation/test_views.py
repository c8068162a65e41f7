import io

import numpy as np
import pytest
import torch

from pythae_bf.api import LatentModel, Posterior, Rows
from pythae_bf.data.schema import ConditionCoding, Schema
from pythae_bf.evaluation.views import compute_views


class Linear(LatentModel):
    """Its latents are the first cells of a row, and it decodes `z @ weight + c @ shift`."""

    def __init__(self, weight, shape, shift=None):
        self.weight, self.shift = self.tensor(weight), shift
        self.latent_dim, self.input_shape = len(weight), shape

    def encode(self, x, conditions=None):
        mean = x.flatten(1)[:, : self.latent_dim]
        return Posterior(mean, torch.full_like(mean, 0.1))

    def decode(self, z, conditions=None):
        return z @ self.weight + (0 if conditions is None else conditions @ self.tensor(self.shift))


WEIGHT = np.array([[1.0, 0, -2], [0, 3, 0]])
X = np.random.default_rng(0).normal(size=(101, 3))


def table_schema(**more):
    scaling = {"center": (10, 20, 30), "scale": (1, 2, 5), "fill": (0, 0, 0)}
    return Schema(kind="table", shape=(3,), columns=("a", "b", "c"), **scaling, **more)


def views_of(model, rows, schema):
    strengths = model.weight.abs().numpy()
    return compute_views(
        model, rows, model.codes(rows), schema, strengths, np.random.default_rng(0)
    )


def test_curves_follow_a_linear_decoder_in_the_datas_units_over_the_observed_scores():
    views = views_of(Linear(WEIGHT, (3,)), Rows.from_array(X), table_schema())
    grid, (low, mean, high) = views["latent0_grid"], views["latent0_curves"]
    assert grid[[0, -1]] == pytest.approx(np.sort(X[:, 0])[[1, -2]])
    assert views["latent0_features"].tolist() == [2, 0, 1]
    assert mean[:, 0] == pytest.approx(30 + 5 * -2 * grid, abs=1e-4)
    assert mean[:, 1] == pytest.approx(10 + grid, abs=1e-4)
    # Feature b follows the other latent, which stays at each row's own score.
    assert low[:, 2] == pytest.approx(20 + 6 * np.sort(X[:, 1])[10], abs=1e-4)
    assert high[:, 2] == pytest.approx(20 + 6 * np.sort(X[:, 1])[90], abs=1e-4)


def test_conditions_run_over_their_observed_range_and_their_levels_and_need_no_pickle():
    dose = ConditionCoding(name="dose", center=50, scale=10)
    schema = table_schema(conditions=(dose, ConditionCoding(name="site", levels=("north", "<s>"))))
    conditions = np.column_stack([np.linspace(-1, 2, 101), np.eye(2)[np.arange(101) % 2]])
    rows = Rows.from_array(X, conditions=conditions, condition_layout=schema.condition_layout)
    model = Linear(WEIGHT, (3,), shift=[[0, 1, 0], [0, 0, 0], [0, 0, 4]])
    stream = io.BytesIO()
    np.savez(stream, **views_of(model, rows, schema))
    views = np.load(io.BytesIO(stream.getvalue()), allow_pickle=False)

    assert (views["condition0_name"], views["condition0_features"][0]) == ("dose", 1)
    assert views["condition0_grid"][[0, -1]] == pytest.approx([40, 70])
    assert np.ptp(views["condition0_curves"][1, :, 0]) == pytest.approx(3 * 2, abs=1e-4)
    assert views["condition1_grid"].tolist() == ["north", "<s>"]
    assert np.diff(views["condition1_curves"][1, :, 0]) == pytest.approx([4 * 5], abs=1e-4)


def test_a_collapsed_latent_is_not_traversed():
    views = views_of(Linear(WEIGHT, (3,)), Rows.from_array(X * [0.01, 1, 1]), table_schema())
    assert [key for key in views if key.endswith("_curves")] == ["latent1_curves"]


def test_without_a_decoder_only_posteriors_are_kept():
    model = Linear(WEIGHT, (3,))
    model.has_decoder = False
    views = views_of(model, Rows.from_array(X), table_schema())
    assert set(views) == {"posterior_mean", "posterior_sd"}


def test_views_do_not_grow_with_the_rows():
    def size(count):
        rows = Rows.from_array(np.resize(X, (count, 3)))
        return sum(v.size for v in views_of(Linear(WEIGHT, (3,)), rows, table_schema()).values())

    assert size(2000) == size(20_000)


@pytest.mark.parametrize(("channels", "shown"), [(1, 1), (3, 3), (5, 1)])
def test_a_perfect_model_of_images_shows_the_originals_as_its_reconstructions(channels, shown):
    shape = (channels, 2, 4)
    pixels = np.random.default_rng(0).integers(256, size=(5, 1, 2, 4)).repeat(channels, axis=1)
    pixels[0, :, 0, 0] = 255
    schema = Schema(kind="image", shape=shape, center=(0.5,), scale=(0.25,))
    rows = Rows.from_array((pixels / 255 - 0.5) / 0.25)
    views = views_of(Linear(np.eye(8 * channels), shape), rows, schema)
    assert sorted(views["originals"].tolist()) == sorted(
        np.moveaxis(pixels[:, :shown], 1, 3).tolist()
    )
    assert np.array_equal(views["reconstructions"], views["originals"])
    assert views["samples"].shape == (5, 2, 4, shown)
    assert views["latent0_strips"].shape[2:] == (2, 4, shown)


def test_large_images_are_averaged_down():
    shape = (1, 300, 200)
    schema = Schema(kind="image", shape=shape, center=(0,), scale=(1,))
    rows = Rows.from_array(np.ones((2, *shape)).cumsum(axis=0))
    views = views_of(Linear(np.ones((1, 60_000)), shape), rows, schema)
    assert views["originals"].shape == (2, 75, 50, 1)
