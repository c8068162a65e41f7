"""The default model for images."""

from pythae_bf.models.staged_vae.config import StagedVAEConfig
from pythae_bf.models.staged_vae.model import StagedVAE

__all__ = ["StagedVAE", "StagedVAEConfig"]
