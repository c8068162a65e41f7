"""Each adapter, against what the stock model computes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pythae import models
from pythae.data.datasets import DatasetOutput
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseEncoder
from pythae.models.nn.benchmarks import mnist
from torch import nn

from pythae_bf.adapters import adapt
from pythae_bf.api import Adapter, Posterior, Rows
from pythae_bf.checkpoints import load_checkpoint
from pythae_bf.errors import CheckpointError, DataError, StudyWarning
from pythae_bf.models import BfCVAE, BfCVAEConfig
from tests.checkpoints import stock
from tests.checkpoints.stock import FEATURES, LATENTS, custom, make, rows

SHAPE = (FEATURES,)
KINDS = {
    "deterministic": ["AE", "WAE_MMD", "RAE_L2", "RAE_GP"],
    "other_prior": ["VAMP", "Adversarial_AE"],
    "flow": ["VAE_IAF", "VAE_LinNF"],
    "hamiltonian": ["HVAE", "RHVAE"],
    "sphere": ["SVAE"],
    "ball": ["PoincareVAE"],
    "quantised": ["VQVAE"],
}
points = st.lists(st.floats(-1e3, 1e3, width=32), min_size=LATENTS, max_size=LATENTS)


def decoder_input(adapter, z):
    seen = []
    with adapter.model.decoder.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        adapter.decode(torch.tensor([z]))
    return seen[0][0]


@pytest.mark.parametrize("name", stock.NAMES)
def test_a_saved_stock_model_decodes_as_its_own_forward_pass_does(name, tmp_path, monkeypatch):
    model = make(name)
    adapter = adapt(load_checkpoint(stock.saved(model, tmp_path)), SHAPE)

    kind = next((kind for kind, names in KINDS.items() if name in names), "gaussian")
    assert adapter.name == kind
    assert bool(adapter.notes) == (kind != "gaussian")
    assert (adapter.encode(rows()).kl is not None) == (kind in ("gaussian", "flow", "hamiltonian"))
    stock.assert_matches_own_pass(adapter, model, rows(), monkeypatch)


def test_the_kl_of_the_latents_sums_to_pythaes_own():
    model = make().eval()
    expected = model(DatasetOutput(data=rows())).reg_loss.detach()
    torch.testing.assert_close(adapt(model, SHAPE).encode(rows()).kl.sum(1).mean(), expected)


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_conditional_model_gets_its_conditions_in_every_part(on_disk, tmp_path):
    model = BfCVAE(BfCVAEConfig(input_dim=SHAPE, latent_dim=LATENTS, condition_dim=2)).eval()
    adapter = adapt(load_checkpoint(stock.saved(model, tmp_path)) if on_disk else model, SHAPE)
    conditions = 5 * rows(8, (2,))
    z, head = adapter.encode(rows(), conditions).mean, adapter.linear_head()
    expected = model.reconstruct(rows(), conditions).detach()
    assert (adapter.name, adapter.notes) == ("base_vae", ())
    torch.testing.assert_close(adapter.decode(z, conditions), expected)
    torch.testing.assert_close(head.hidden(z, conditions) @ head.weight.T + head.bias, expected)


def test_a_latent_that_a_flow_only_shifts_and_scales_has_no_kl():
    model = make("VAE_LinNF")
    for layer in (model.encoder.embedding, model.encoder.log_var):
        layer.weight.data[0], layer.bias.data[0] = 0, -3
    model.encoder.log_var.weight.data[1], model.encoder.log_var.bias.data[1] = 0, -8
    codes = adapt(model, SHAPE).codes(Rows.from_array(rows(50).numpy()))
    # The capacity of a Gaussian channel: half the log of 1 + signal / noise.
    capacity = 0.5 * np.log1p(codes.mean[:, 1].var() / np.exp(-8))
    assert codes.kl.mean(axis=0)[:2] == pytest.approx([0, capacity], abs=1e-4)


def test_a_deterministic_adversarial_autoencoder_has_no_variances():
    adapter = adapt(make("Adversarial_AE", deterministic_posterior=True), SHAPE)
    assert adapter.encode(rows()).sd is None


def test_hvae_with_cross_entropy_decodes_to_the_mean_of_its_likelihood():
    model = make("HVAE", networks={"decoder": stock.Decoder}, reconstruction_loss="bce")
    z = rows(4, (LATENTS,))
    logits = model.decoder(z).reconstruction.detach()
    adapter = adapt(model, SHAPE)
    torch.testing.assert_close(adapter.decode(z), torch.distributions.Bernoulli(logits=logits).mean)
    assert adapter.linear_head() is None


def test_any_point_reaches_a_spherical_decoder_on_the_sphere():
    adapter = adapt(make("SVAE"), SHAPE)

    @given(points)
    def check(z):
        assert decoder_input(adapter, z).norm().item() == pytest.approx(1, abs=1e-5)

    check()


def test_any_point_reaches_a_hyperbolic_decoder_inside_the_ball_and_inner_ones_unmoved():
    adapter = adapt(make("PoincareVAE", curvature=4), SHAPE)

    @given(points)
    def check(z):
        assert decoder_input(adapter, z).norm() < 0.5

    check()
    assert decoder_input(adapter, [0.25, 0.0, -0.25]).tolist() == [0.25, 0.0, -0.25]


@pytest.mark.parametrize("use_ema", [False, True])
def test_a_quantised_decoder_gets_the_nearest_codebook_entries(use_ema):
    model = make("VQVAE", num_embeddings=3, use_ema=use_ema)
    book = model.quantizer.embeddings if use_ema else model.quantizer.embeddings.weight
    book.data = torch.tensor([[-1.0], [0.0], [2.0]])
    given = decoder_input(adapt(model, SHAPE), [0.9, 1.1, -7.0])
    torch.testing.assert_close(given, torch.tensor([0.0, 2.0, -1.0]))


def test_a_code_of_one_cell_is_quantised_as_a_whole_vector(monkeypatch):
    class OneCell(stock.Encoder):
        def forward(self, x):
            return ModelOutput(embedding=super().forward(x).embedding[:, :, None, None])

    class FromOneCell(stock.Decoder):
        def forward(self, z):
            return super().forward(z.flatten(1))

    model = make("VQVAE", networks={"encoder": OneCell, "decoder": FromOneCell})
    model.quantizer.embeddings.weight.data.normal_()
    stock.assert_matches_own_pass(adapt(model, SHAPE), model, rows(), monkeypatch)


def test_flat_codes_are_rounded_as_pythae_rounds_them(monkeypatch):
    model = make("VQVAE", num_embeddings=16)
    model.quantizer.embeddings.weight.data.normal_(std=0.2)
    stock.assert_matches_own_pass(adapt(model, SHAPE), model, rows(200), monkeypatch)


def test_convolutional_quantised_codes_are_refused_with_the_reason():
    networks = {
        "encoder": mnist.Encoder_ResNet_VQVAE_MNIST,
        "decoder": mnist.Decoder_ResNet_VQVAE_MNIST,
    }
    with pytest.raises(CheckpointError, match=r"convolutional latent space of shape \(3, 4, 4\)"):
        adapt(make("VQVAE", (1, 28, 28), networks), (1, 28, 28))


def test_adapting_leaves_the_model_its_mode_and_the_generator_alone():
    model = custom().train()
    before = {key: value.clone() for key, value in model.state_dict().items()}
    state = torch.get_rng_state()

    adapter = adapt(model, SHAPE)
    first, again = adapter.encode(rows()).mean, adapter.encode(rows()[:1]).mean

    assert torch.equal(state, torch.get_rng_state())
    assert all(module.training for module in model.modules())
    assert all(weight.requires_grad for weight in model.parameters())
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    torch.testing.assert_close(again, first[:1])
    assert not first.requires_grad


def test_a_network_that_draws_in_evaluation_mode_is_repeatable_and_spares_the_generator():
    class AlwaysDrops(nn.Module):
        def forward(self, x):
            return nn.functional.dropout(x)

    adapter = adapt(make(networks={"decoder": lambda c: stock.Decoder(c, AlwaysDrops())}), SHAPE)
    state, z = torch.get_rng_state(), rows(8, (LATENTS,))
    assert torch.equal(adapter.decode(z), adapter.decode(z))
    assert torch.equal(state, torch.get_rng_state())
    assert "random numbers" in adapter.notes[-1]


def test_a_double_precision_model_that_keeps_part_of_a_graph_can_be_adapted():
    model = make().double()
    model.last = model.encoder(rows().double()).embedding
    torch.testing.assert_close(adapt(model, SHAPE).encode(rows()).mean, model.last.float().detach())


@pytest.mark.parametrize("features", [FEATURES - 1, 2 * FEATURES])
@pytest.mark.parametrize("build", [make, custom])
def test_data_of_another_width_is_refused_with_both_widths(build, features):
    with pytest.raises(DataError, match=f"takes rows of 6 features.*has rows of {features} "):
        adapt(build(), (features,))


def test_a_silent_reshape_is_caught_where_the_config_records_no_shape():
    model = make()
    model.model_config.input_dim = None
    model.encoder.input_dim = FEATURES
    with pytest.raises(DataError, match="3 rows gave latents of shape"):
        adapt(model, (2 * FEATURES,))


def test_flattened_images_are_taken_and_reordered_axes_are_not():
    model = make(shape=(3, 4, 4))
    x = rows(5, (3, 4, 4))
    codes = adapt(model, (48,)).codes(Rows.from_array(x.flatten(1).numpy()))
    assert codes.mean == pytest.approx(model.encoder(x).embedding.detach().numpy())
    with pytest.raises(DataError, match=r"\(3, 4, 4\).*\(4, 4, 3\)"):
        adapt(model, (4, 4, 3))


def test_custom_networks_overrule_the_sizes_in_the_config():
    adapter = adapt(custom(shape=(1, 28, 28), latent_dim=10), SHAPE)
    assert (adapter.input_shape, adapter.latent_dim) == (SHAPE, LATENTS)


def test_diverged_weights_are_refused():
    model = make()
    model.encoder.embedding.bias.data[0] = float("nan")
    with pytest.raises(CheckpointError, match="diverged"):
        adapt(model, SHAPE)


@pytest.mark.parametrize(
    ("thing", "message"), [(nn.Linear(2, 2), "no encoder"), (3, "Expected a Pythae model")]
)
def test_something_that_is_no_autoencoder_is_refused(thing, message):
    with pytest.raises(CheckpointError, match=message):
        adapt(thing, SHAPE)


@pytest.mark.filterwarnings("error::pythae_bf.errors.StudyWarning")
@pytest.mark.parametrize("name", ["VAE", "IWAE", "FactorVAE", "AE"])
def test_an_unknown_model_is_read_from_what_its_encoder_gives(name, monkeypatch):
    model = make(name)
    model.__class__ = type("Novel", (type(model),), {})
    adapter = adapt(model, SHAPE)
    assert adapter.name == "generic"
    assert "There is no adapter for Novel" in adapter.notes[0]
    assert adapter.standard_prior == (name != "AE")
    stock.assert_matches_own_pass(adapter, model, rows(), monkeypatch)


def test_an_unknown_model_that_transforms_its_codes_is_warned_of():
    class Warped(models.VAE):
        def forward(self, inputs, **kwargs):
            return self.decoder(self.encoder(inputs["data"]).embedding.exp())

    with pytest.warns(StudyWarning, match="changes its latents"):
        adapter = adapt(Warped(make().model_config), SHAPE)
    assert "may be wrong" in adapter.notes[-1]


def test_an_encoder_alone_with_a_grid_of_codes_gives_a_latent_per_cell():
    class Grid(BaseEncoder):
        def forward(self, x):
            return ModelOutput(embedding=x.reshape(-1, 2, 3))

    model = nn.ModuleDict({"encoder": Grid()})
    adapter = adapt(model, SHAPE)
    assert not adapter.has_decoder
    assert adapter.linear_head() is None
    assert torch.equal(adapter.encode(rows()).mean, rows())


def test_a_plugins_adapter_goes_before_the_built_in_ones(fresh_registry):
    @fresh_registry.register
    class FirstColumns(Adapter):
        name = "first_columns"

        @classmethod
        def accepts(cls, model):
            return isinstance(model, models.BetaVAE)

        def encode(self, x, conditions=None):
            return Posterior(x[:, :LATENTS])

        def decode(self, z, conditions=None):
            return z.repeat(1, 2)

    assert adapt(make("BetaVAE"), SHAPE).name == "first_columns"
    assert adapt(make(), SHAPE).name == "gaussian"
