"""Each rotation finds known axes, and changes no reconstruction."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

import pythae_bf as bf
from pythae_bf.adapters import adapt
from pythae_bf.adapters.rotating import RotatedModel, choose_axes
from pythae_bf.api import Axes, LatentSpace, Rotation, Rows
from pythae_bf.errors import PluginError, UserError
from pythae_bf.stats import geomin_axes, varimax_axes
from pythae_bf.testing import checks
from pythae_bf_plugins.rotations.criteria import Geomin
from tests.evaluation.linear import Linear
from tests.rotation.mixed import KEY, LOADINGS, encoded, mcc, mixed_vae, reconstruction, table


@pytest.mark.parametrize(
    "name", ["geomin", "varimax", "independent", {"name": "target", "key": KEY}]
)
def test_a_rotation_unmixes_the_factors_and_keeps_the_reconstructions(name):
    x, factors = table(flat=True)
    model = mixed_vae()
    before = {key: value.clone() for key, value in model.state_dict().items()}
    rotated = bf.rotate(model, x, rotation=name)
    assert mcc(model, x, factors) < 0.85 < 0.98 < mcc(rotated, x, factors)
    torch.testing.assert_close(
        reconstruction(rotated, x), reconstruction(model, x), atol=1e-4, rtol=0
    )
    torch.testing.assert_close(model.state_dict(), before)
    assert not encoded(rotated, x).embedding[:, 3:].any()


def test_geomin_lets_factors_correlate_and_varimax_keeps_the_prior():
    (x, factors), model = table(2000, correlation=0.5), mixed_vae(correlation=0.5)
    oblique, orthogonal = (bf.rotate(model, x, rotation=name) for name in ("geomin", "varimax"))
    assert mcc(oblique, x, factors) > 0.985 > 0.95 > mcc(orthogonal, x, factors)
    assert abs(np.corrcoef(encoded(oblique, x).embedding.T[:2])[0, 1]) == pytest.approx(
        0.5, abs=0.07
    )
    matrix = orthogonal.prior_rotation
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(5), atol=1e-9)


def test_latents_that_repeat_each_other_become_one():
    (x, factors), model = table(), mixed_vae(twin=True)
    rotated = bf.rotate(model, x)
    assert (encoded(rotated, x).embedding.var(dim=0) > 0.01).sum() == 3
    assert mcc(rotated, x, factors) > 0.98
    assert bf.evaluate(rotated, x, evaluators=["fvh_lt"]).results.k_max == 3


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([varimax_axes, lambda r: geomin_axes(r, 0.003)]))
def test_simple_responses_are_found_from_any_axes_also_in_several_terms(seed, solve):
    terms = LOADINGS.T * np.random.default_rng(seed).uniform(0.3, 1, (2, 12, 1))
    mixed = terms @ ortho_group.rvs(3, random_state=seed)
    squares = ((mixed @ np.linalg.inv(solve(mixed)).T) ** 2).sum(axis=0)
    np.testing.assert_allclose(squares.max(axis=1), (terms**2).sum(axis=(0, 2)), atol=1e-3)


def test_a_rotated_posterior_has_the_variances_of_rotated_draws():
    x, matrix = table(5)[0], np.eye(5) + 0.4 * np.random.default_rng(0).normal(size=(5, 5))
    model, rows = adapt(mixed_vae(), (12,)), Rows.from_array(x)
    own, turned = model.codes(rows), RotatedModel(model, matrix).codes(rows)
    draws = (own.mean + own.sd * np.random.default_rng(1).normal(size=(40_000, 5, 5))) @ matrix.T
    np.testing.assert_allclose(turned.sd, draws.std(axis=0), rtol=0.03)


def test_a_few_labelled_rows_aim_one_latent_and_the_others_stay_simple():
    x, factors = table()
    x["known"] = np.where(np.arange(len(x)) % 50 == 0, factors[:, 1], np.nan)
    options = {"rotation": "target", "data_options": {"labels": ["known"]}}
    study = bf.evaluate(mixed_vae(), x, evaluators=["fvh_lt"], **options)
    (target,) = study.results.rotation.targets
    scores = study.latents.iloc[:, :3].to_numpy()
    real = np.corrcoef(scores[:, target.latent], factors[:, 1])[0, 1]
    assert abs(real) > 0.97
    assert target.correlation == pytest.approx(real, abs=0.05)
    assert np.abs(np.corrcoef(scores.T, factors.T)[:3, 3:]).max(axis=0).min() > 0.97


def test_a_key_in_a_file_and_another_run_are_targets(tmp_path):
    x, factors = table()
    lines = [f"{item};{scale}" for scale, items in KEY.items() for item in items]
    (tmp_path / "key.csv").write_text("\n".join(["item;scale", *lines]))
    first = {"name": "target", "key": tmp_path / "key.csv"}
    bf.evaluate(mixed_vae(), x, tmp_path / "run", rotation=first, evaluators=["fvh_lt"])
    second = bf.rotate(mixed_vae(2), x, rotation={"name": "target", "run": tmp_path / "run"})
    assert mcc(second, x, factors) > 0.98


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs targets"),
        ({"key": {"a": ["nothing"]}}, "none of the features of the scale 'a'"),
        ({"key": KEY | {"d": ["a0"]}}, "4 targets .* only 3 latents"),
    ],
)
def test_a_target_that_cannot_be_met_is_explained(options, message):
    with pytest.raises(UserError, match=message):
        bf.rotate(mixed_vae(), table()[0], rotation={"name": "target", **options})


def test_images_keep_their_axes_unless_others_are_clearly_simpler():
    x = np.asarray(table()[0]).reshape(-1, 1, 3, 4)
    model, rows = adapt(mixed_vae(), (12,)), Rows.from_array(x)
    assert (choose_axes(model, rows, Geomin(image_gain=0.9)).matrix == np.eye(5)).all()
    assert choose_axes(model, rows, Geomin()).simplicity[1] > 0.99


class Lazy(Rotation):
    name = "lazy"

    def axes(self, space):
        return Axes(np.eye(space.scores.shape[1]))


class Flat(Lazy):
    def axes(self, space):
        return Axes(np.eye(2))


class Dice(Lazy):
    def axes(self, space):
        count = space.scores.shape[1]
        return Axes(np.eye(count) + 0.1 * np.random.default_rng().random((count, count)))


class Slanted(Geomin):
    orthogonal = True

    def axes(self, space):
        return Axes(np.tri(space.scores.shape[1]))


@pytest.mark.parametrize(
    ("broken", "name"),
    [
        (Lazy, "undoes_a_mixing"),
        (Flat, "gives_invertible_axes"),
        (Dice, "same_input_same_result"),
        (Slanted, "is_orthogonal_if_it_says_so"),
    ],
)
def test_each_check_fails_a_rotation_that_breaks_it(broken, name):
    with pytest.raises(AssertionError, match=name):
        next(check for check in checks(broken) if check.name == name)()


def test_a_plugin_that_gives_the_wrong_shape_is_named():
    with pytest.raises(PluginError, match=r"'lazy' must return Axes .* \(3, 3\)"):
        choose_axes(adapt(mixed_vae(), (12,)), Rows.from_array(table()[0]), Flat())


def space_of(weights):
    """Uncorrelated scores of variance 1, which `weights` decode."""
    scores, identity = (
        np.random.default_rng(0).normal(size=(300, len(weights))),
        np.eye(len(weights)),
    )
    rows = Rows.from_array(
        scores @ weights + np.random.default_rng(1).normal(size=(300, weights.shape[1]))
    )
    return LatentSpace(Linear(weights), rows, scores, identity, identity)


def test_a_weak_factor_is_seen_beside_one_that_moves_over_a_thousand_features():
    weights = np.zeros((2, 1500))
    weights[0, :1400], weights[1, 1400:] = 3, 0.5
    assert (np.abs(space_of(weights).responses[..., 1]).max(axis=0) > 0.1).sum() == 100


def test_directions_that_move_no_feature_do_not_become_copies_of_the_others():
    rng = np.random.default_rng(2)
    weights = rng.normal(size=(8, 60)) * np.array([1, 0.4, *[2e-3] * 6])[:, None]
    matrix = Geomin().axes(space_of(ortho_group.rvs(8, random_state=0) @ weights)).matrix
    assert np.linalg.eigvalsh(matrix.T @ matrix).min() > 0.3
