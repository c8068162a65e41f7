"""A decoder is split at its last layer only where that is exact."""

import pytest
import torch
from torch import nn

from pythae_bf.adapters import adapt
from tests.checkpoints.stock import FEATURES, LATENTS, Decoder, make, rows


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def adapter_ending_in(finish, name="VAE"):
    return adapt(make(name, networks={"decoder": lambda c: Decoder(c, finish)}), (FEATURES,))


@pytest.mark.parametrize("name", ["VAE", "VAE_IAF", "SVAE", "VQVAE"])
@pytest.mark.parametrize(
    "finish",
    [None, nn.Unflatten(1, (1, 2, 3)), nn.Dropout(), nn.Linear(FEATURES, FEATURES, bias=False)],
    ids=["plain", "reshaped", "dropout", "no bias"],
)
def test_the_split_reproduces_the_decoder_far_from_the_probe(finish, name):
    adapter = adapter_ending_in(finish, name)
    head = adapter.linear_head()
    z = 50 * (rows(20, (LATENTS,)) - 0.5)
    torch.testing.assert_close(head.hidden(z, None) @ head.weight.T + head.bias, adapter.decode(z))


@pytest.mark.parametrize(
    "finish",
    [
        nn.Sigmoid(),
        nn.Hardtanh(-100, 100),
        nn.Hardtanh(-100, 100, inplace=True),
        Apply(lambda x: x.reshape(-1, 2, 3).transpose(1, 2)),
    ],
    ids=["sigmoid", "idle clamp", "idle clamp in place", "transposed"],
)
def test_anything_after_the_last_linear_layer_prevents_the_split(finish):
    assert adapter_ending_in(finish).linear_head() is None


def test_a_last_layer_that_is_used_twice_prevents_the_split():
    layer = nn.Linear(FEATURES, FEATURES)
    assert adapter_ending_in(nn.Sequential(layer, nn.Tanh(), layer)).linear_head() is None


def test_the_split_is_found_in_inference_mode():
    adapter = adapter_ending_in(None)
    with torch.inference_mode():
        assert adapter.linear_head().weight.shape == (FEATURES, 8)
