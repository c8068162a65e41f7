"""Descriptions of images: what each is blind to, and how they are chosen."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pythae_bf as bf
from pythae_bf.api import Description
from pythae_bf.errors import ConfigError
from pythae_bf.nn import make_descriptions
from pythae_bf.nn.descriptions import pretrained
from pythae_bf.testing import checks


def described(name, images, side=8, **options):
    return make_descriptions({name: options})[name].module(images.shape[1:], side)(images)


@given(st.floats(0.2, 1), st.floats(0, 0.5))
def test_gradients_ignore_contrast_and_brightness(contrast, brightness):
    images = torch.rand(2, 3, 12, 10, generator=torch.Generator().manual_seed(0))
    changed = described("gradients", contrast * images + brightness)
    np.testing.assert_allclose(changed, described("gradients", images), atol=1e-3)


def test_colours_are_the_roots_of_the_shares_of_the_pixels():
    image = torch.zeros(1, 3, 4, 4)
    image[:, 0, 0] = 1
    found = described("colours", image)[0].square()
    assert sorted(found[found > 1e-6].tolist()) == pytest.approx([0.25, 0.75])


def test_an_outline_tells_shapes_apart_wherever_they_lie_and_however_large():
    down, across = torch.meshgrid(torch.arange(64.0), torch.arange(64.0), indexing="ij")

    def ellipse(x, y, wide, tall):
        return (8 - 8 * torch.hypot((across - x) / wide, (down - y) / tall)).clamp(0, 1)

    shapes = [ellipse(20, 30, 14, 7), ellipse(40, 35, 10, 20), ellipse(20, 30, 10, 10)]
    first, turned, disc = described("outline", torch.stack(shapes)[:, None], side=16)
    assert (first - turned).norm() < (first - disc).norm() / 5


class Rows(Description):
    """The mean of each row of pixels."""

    name = "rows"

    def module(self, shape, side):
        return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d((None, 1)), torch.nn.Flatten())


def test_a_plugin_s_description_decides_what_the_model_sees(fresh_registry):
    bf.register(Rows)
    only = {"rows": True} | dict.fromkeys(["gradients", "layout", "colours", "outline"], False)
    images = np.random.default_rng(0).random((40, 1, 4, 1)) + np.linspace(0, 1, 6)
    network = {"descriptions": only, "hidden": [8], "picture_hidden": [8]}
    model = bf.train(images, network=network, training={"num_epochs": 1}, seeds=1, jobs=1).model()
    x, none = torch.rand(3, 1, 4, 6), torch.zeros(3, 0)
    seen, mirrored, upside_down = (
        model.encoder.features(one, none)[0] for one in (x, x.flip(3), x.flip(2))
    )
    assert torch.allclose(seen, mirrored, atol=1e-4) and not torch.allclose(seen, upside_down)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"gradient": True}, r"network\.descriptions\.gradient: .*'gradients'"),
        ({"layout": {"wieght": 1}}, r"network\.descriptions\.layout\.wieght: .*'weight'"),
        ({"layout": False, "gradients": False}, "a weight above 0"),
    ],
)
def test_mistakes_in_the_descriptions_are_named(section, message):
    images, network = np.random.default_rng(0).random((9, 1, 4, 4)), {"descriptions": section}
    with pytest.raises(ConfigError, match=message):
        bf.train(images, network=network, seeds=1, jobs=1)


def test_a_description_that_depends_on_its_batch_fails_its_check():
    class Centred(Description):
        name = "centred"

        def module(self, shape, side):
            return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Softmax(dim=0))

    with pytest.raises(AssertionError, match="change with the batch"):
        next(check for check in checks(Centred) if check.name == "ignores_the_batch")()


def test_a_local_network_s_patches_are_pooled_and_each_image_is_seen_once(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    network = transformers.ViTModel(transformers.ViTConfig(image_size=8, patch_size=4, **sizes))
    network.eval().save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.25}')
    images, options = torch.rand(3, 3, 8, 8), {"model": str(tmp_path), "size": 8, "grid": 1}
    expected = network(4 * images - 2).last_hidden_state[:, 1:].mean(dim=1).detach()
    np.testing.assert_allclose(described("pretrained", images, **options), expected, atol=5e-3)
    monkeypatch.setattr(pretrained, "_describe", None)
    again = described("pretrained", images.flip(0), **options)
    np.testing.assert_allclose(again, expected.flip(0), atol=5e-3)
    with pytest.raises(ConfigError, match=r"pretrained\.model"):
        described("pretrained", images, model=str(tmp_path / "absent"))
