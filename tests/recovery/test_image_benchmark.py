"""The benchmark on drawn images."""

import numpy as np
import pytest

from pythae_bf.errors import ConfigError
from pythae_bf.recovery import IMAGE_FAMILIES, image_benchmark, run_image_benchmark
from pythae_bf.recovery.image_methods import IMAGE_METHODS, image_method


@pytest.mark.parametrize("name", IMAGE_FAMILIES)
def test_a_family_follows_from_its_seed_and_no_two_images_are_alike(name):
    (images, factors), (again, _) = (IMAGE_FAMILIES[name](6, 1) for _ in range(2))
    np.testing.assert_array_equal(images, again)
    assert len(np.unique(images, axis=0)) == len(factors.values) == 6
    assert images.shape[2:] == (64, 64)


def test_a_spot_lies_where_its_factors_say():
    images, factors = IMAGE_FAMILIES["spots"](8, 0)
    bright = (images[:, 0] - 110.0).clip(0) ** 2
    for column, axis in enumerate((1, 2)):
        centres = bright.sum(axis) @ (np.arange(64) + 0.5) / bright.sum((1, 2))
        np.testing.assert_allclose(centres, 64 * factors.values[:, column], atol=2)


def test_every_method_s_settings_are_valid_and_unknown_names_are_refused():
    assert [image_method(name).label for name in IMAGE_METHODS] == [*IMAGE_METHODS]
    with pytest.raises(ConfigError, match="rooms"):
        run_image_benchmark(families=["room"])


@pytest.mark.filterwarnings("ignore:Mean of empty slice")  # the stored result has no scores
def test_a_baseline_stops_at_the_default_s_time_and_nothing_runs_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(image_benchmark, "ROWS", 40)
    (tmp_path / "brief.yaml").write_text("model: {name: VAE}\nnetwork: {name: mlp, hidden: [4]}")
    (tmp_path / "out/draws/default").mkdir(parents=True)
    default = '{"method": "default", "family": "bars", "cpu_seconds": 1e-9, "steps": 9}'
    (tmp_path / "out/draws/default/bars-0.json").write_text(default)
    arguments = {"out": tmp_path / "out", "families": ["bars"], "seeds": 1, "jobs": 1}
    first = run_image_benchmark([str(tmp_path / "brief.yaml")], **arguments)
    assert dict(zip(first["method"], first["steps"], strict=True)) == {"brief": 1, "default": 9}
    assert "| bars | brief | 1 |" in (tmp_path / "out/summary.md").read_text("utf-8")
    assert run_image_benchmark([str(tmp_path / "brief.yaml")], **arguments).equals(first)
