import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from pythae_bf.errors import ConfigError
from pythae_bf.nn import ConvNetwork, GCVAENetwork, MLPNetwork, ResNetNetwork
from pythae_bf.nn.dense import Dense
from pythae_bf.nn.parts import start_at_mean


def round_trip(network, shape, condition_dim=0):
    given = [torch.ones(2, condition_dim)] if condition_dim else []
    posterior = network.encoder(shape, 3, condition_dim)(torch.rand(2, *shape), *given)
    assert posterior.embedding.shape == posterior.log_covariance.shape == (2, 3)
    return network.decoder(shape, 3, condition_dim)(posterior.embedding, *given).reconstruction


@given(
    st.sampled_from([ConvNetwork(), GCVAENetwork(), MLPNetwork(hidden=(4,))]),
    st.tuples(st.integers(1, 4), st.integers(1, 40), st.integers(1, 40)),
    st.integers(0, 2),
)
def test_images_of_any_size_come_back_in_their_shape(network, shape, condition_dim):
    assert round_trip(network, shape, condition_dim).shape == (2, *shape)


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (3, 64, 64)])
def test_resnets_take_pythaes_three_sizes(shape):
    assert round_trip(ResNetNetwork(), shape).shape == (2, *shape)


@pytest.mark.parametrize(
    ("network", "shape", "conditions", "cure"),
    [
        (ConvNetwork(), (11,), 0, "'mlp'"),
        (ResNetNetwork(), (1, 64, 64), 0, "'conv'"),
        (ResNetNetwork(), (1, 28, 28), 1, "no conditions"),
    ],
)
def test_a_network_that_cannot_take_the_data_names_one_that_can(network, shape, conditions, cure):
    with pytest.raises(ConfigError, match=cure):
        network.encoder(shape, 3, conditions)


def test_gcvae_network_has_the_layers_of_the_papers_table():
    def widths(half):
        return [len(bias) for name, bias in half.named_parameters() if "bias" in name]

    network = GCVAENetwork(batch_norm=False)
    assert widths(network.encoder((1, 64, 64), 10)) == [64, 64, 32, 32, 200, 25, 20]
    assert widths(network.decoder((1, 64, 64), 10)) == [25, 200, 32, 32, 64, 64, 1]


@pytest.mark.parametrize("hidden", [(), (6, 4)])
def test_a_linear_decoder_splits_into_hidden_and_head(hidden):
    decoder = MLPNetwork(hidden=hidden).decoder((5,), 3, 2)
    z, conditions = torch.randn(4, 3), torch.randn(4, 2)
    expected = decoder(z, conditions).reconstruction
    assert torch.equal(decoder.head(decoder.hidden(z, conditions)), expected)


def test_a_decoder_with_a_sigmoid_has_no_head():
    assert MLPNetwork(output="sigmoid").decoder((5,), 3).head is None


def test_dense_equals_a_plain_stack_of_torch_layers():
    torch.manual_seed(0)
    dense, x = Dense(3, (5, 4), dropout=0.5).eval(), torch.randn(2, 6, 3)
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(3, 5), nn.ReLU(), nn.Linear(5, 4), nn.ReLU())
    torch.testing.assert_close(dense(x), plain(x))


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    dense = Dense(1, (7,), dropout=share)
    nn.init.ones_(dense.bias0)
    h = dense(torch.zeros(20_001, 1)).detach()
    assert (h == 0).float().mean(dim=0).tolist() == pytest.approx([share] * 7, abs=0.015)
    assert h.max().item() == pytest.approx(1 / (1 - share), rel=1e-4)
    assert (torch.corrcoef(h.T) - torch.eye(7)).abs().max() < 0.03


@pytest.mark.parametrize("network", [ConvNetwork(), ResNetNetwork(), MLPNetwork()])
def test_an_image_decoder_can_start_at_the_mean_colour(network):
    torch.manual_seed(0)
    decoder, colour = network.decoder((3, 32, 32), 2), torch.tensor([0.05, 0.5, 0.95])
    start_at_mean(decoder, colour[:, None, None].expand(3, 32, 32))
    found = decoder(torch.randn(4, 2)).reconstruction.mean(dim=(0, 2, 3))
    assert found.tolist() == pytest.approx(colour.tolist(), abs=0.03)


def test_a_row_far_in_the_tail_has_a_finite_posterior_variance():
    torch.manual_seed(0)
    encoder = MLPNetwork().encoder((5,), 8)
    assert encoder(1e5 * torch.randn(20, 5)).log_covariance.exp().isfinite().all()
