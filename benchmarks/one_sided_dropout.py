"""A plugin file for conventions.py: the network `mlp`, with dropout in one half only."""

from pythae_bf import hookimpl
from pythae_bf.nn import MLPNetwork


def without_dropout(half):
    half.dense.dropout = 0
    return half


class EncoderDropout(MLPNetwork):
    """`mlp`, with no dropout in the decoder."""

    name = "encoder_dropout"

    def decoder(self, shape, latent_dim, condition_dim=0):
        return without_dropout(super().decoder(shape, latent_dim, condition_dim))


class DecoderDropout(MLPNetwork):
    """`mlp`, with no dropout in the encoder."""

    name = "decoder_dropout"

    def encoder(self, shape, latent_dim, condition_dim=0):
        return without_dropout(super().encoder(shape, latent_dim, condition_dim))


@hookimpl
def register_networks():
    return [EncoderDropout, DecoderDropout]
