"""The user's own images on the page, and the words beside them."""

import base64
import io
from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image

from pythae_bf.data import DataOptions, read
from pythae_bf.evaluation.example_images import alike_but_for, levels_of, one_of_each, varied
from pythae_bf.io.factors import stored_columns
from pythae_bf.report import render
from pythae_bf.report.explorer import explorer_rows
from pythae_bf.report.factors import factors
from pythae_bf.report.image_changes import image_changes
from pythae_bf.report.images import pixel_maps
from tests.report.bundles import full_bundle, make_results

RNG = np.random.default_rng(0)
SCORES = np.column_stack([RNG.normal(size=(2000, 2)), RNG.integers(3, size=2000)])


def test_matched_images_rise_in_one_score_and_keep_the_others():
    chosen = SCORES[alike_but_for(SCORES, 0, example=5, steps=7)]
    assert (np.diff(chosen[:, 0]) > 0).all() and np.ptp(chosen[:, 0]) > 2
    assert abs(chosen[:, 1] - SCORES[5, 1]).max() < 0.2 and (chosen[:, 2] == SCORES[5, 2]).all()


def test_a_category_gets_one_image_of_each_level():
    assert levels_of(SCORES[:, 0]) is None
    assert SCORES[one_of_each(SCORES, 2, levels_of(SCORES[:, 2]), 5), 2].tolist() == [0, 1, 2]


def test_the_examples_differ_and_none_is_blank():
    images = np.tile(np.eye(6)[:, :3], (20, 1))
    assert sorted(images[varied(images, SCORES[:120], 3)].argmax(axis=1)) == [0, 1, 2]


def changes(*patterns):
    results = make_results(shape=[3, 6, 6])
    loadings = np.zeros_like(results.loadings)
    loadings[:2] = [np.broadcast_to(one, (3, 6, 6)).ravel() for one in patterns]
    return image_changes(
        results.model_copy(update={"loadings": loadings, "responses": abs(loadings)})
    )


def test_cards_say_what_changes_and_never_say_it_twice():
    ramp, red = np.linspace(1, -0.9, 6), np.array([1, 0, -1])[:, None, None]
    assert changes(ramp, red) == {
        0: "the image so that the left gets brighter and the right gets darker",
        1: "the whole image, which gets redder",
    }
    ramps = (ramp * (1 + 0.1 * np.eye(6)[row])[:, None] for row in (0, 4))
    assert [words.split(" most at ")[1] for words in changes(*ramps).values()] == [
        f"8% of the way across and {down}% of the way down" for down in (8, 75)
    ]


def test_the_users_images_are_shown_and_only_from_the_rows_file():
    bundle = full_bundle(make_results(shape=[1, 8, 8]))
    tiles = RNG.integers(256, size=(8, 9, 8, 8, 1), dtype="u1")
    own = {"latent0_matched": tiles[:2], "latent1_levels": tiles[2:3], "latent0_ends": tiles[:, :2]}
    bundle = replace(
        bundle, views=bundle.views | own, histories={}, latents=pd.DataFrame(SCORES[:20])
    )
    report = render(bundle)
    assert "This factor has 9 categories" in report.html
    for words in ("Your own images in the order of z1", "One image of each category of z2"):
        assert words in report.rows and words not in report.html
    highest = explorer_rows(bundle, factors(bundle.results))["ends"][0][1]["images"][3]
    shown = Image.open(io.BytesIO(base64.b64decode(highest.split(",")[1])))
    np.testing.assert_array_equal(shown, tiles[3, 1, ..., 0])


def test_a_composite_draws_each_channel_s_ties_in_its_colour():
    png = pixel_maps([("z1", np.array([0.0, 4, 0]))], [3, 1, 1], "Maps", set(), composite=True).png
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).reshape(-1, 3)
    assert (abs(pixels - [0, 255, 0]).max(axis=1) < 9).mean() > 0.1


def test_stored_factors_take_the_file_s_names_if_each_has_its_own():
    def names(*given):
        return (*stored_columns("factors", 2, lambda: SCORES[:, :2], None, np.array(given)),)

    assert names("pan", "tilt") == names(b"pan ", b"tilt") == ("pan", "tilt")
    assert names("pan", "pan") == names("pan") == ("factor1", "factor2")


def test_stored_factors_are_annotations_in_the_file_s_units_and_can_be_conditions(tmp_path):
    pan, person = np.tile([-90, -15, 60], 20), np.repeat([7, 3], 30)
    np.savez(
        tmp_path / "heads.npz",
        images=np.random.default_rng(0).random((60, 8, 8)),
        factors=np.column_stack([pan, person]),
        factor_names=["pan", "person"],
        factor_kinds=["number", "category"],
    )
    dataset = read(tmp_path / "heads.npz", DataOptions(conditions=["person"]))
    assert dataset.annotations["pan"].tolist() == pan.tolist()
    assert dataset.annotations["person"].tolist() == ["7"] * 30 + ["3"] * 30
    assert list(dataset.conditions["person"].cat.categories) == ["3", "7"]


def test_a_stored_factor_that_names_many_people_stays_a_category(tmp_path):
    images, person = np.random.default_rng(0).random((60, 4, 4)), np.arange(60)[:, None] % 15
    kinds = {"factor_names": ["person"], "factor_kinds": ["category"]}
    np.savez(tmp_path / "a.npz", images=images, factors=person, **kinds)
    assert read(tmp_path / "a.npz", DataOptions()).annotations["person"].dtype == "category"


def test_names_of_factors_that_cannot_be_used_get_a_warning(tmp_path):
    images = np.random.default_rng(0).random((len(SCORES), 4, 4))
    np.savez(tmp_path / "a.npz", images=images, factors=SCORES[:, :2], factor_names=["x", "x"])
    assert "'factor_names' was not used" in read(tmp_path / "a.npz", DataOptions()).warnings[0]
