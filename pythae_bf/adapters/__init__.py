"""Seeing any model as a `LatentModel`: an adapter for each kind of latent space."""

from pythae_bf.adapters.adapting import adapt

__all__ = ["adapt"]
