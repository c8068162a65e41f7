"""Seeing any model as a `LatentModel`: an adapter for each kind of latent space."""

from pythae_bf.adapters.adapting import adapt
from pythae_bf.adapters.base_vae import BaseVAEAdapter

__all__ = ["BaseVAEAdapter", "adapt"]
