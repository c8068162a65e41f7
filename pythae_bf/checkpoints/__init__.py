"""Finding Pythae checkpoints, loading them safely, and adapting them for evaluation."""

from pythae_bf.adapters.adapting import adapt
from pythae_bf.checkpoints.finding import find_checkpoints
from pythae_bf.checkpoints.loading import load_checkpoint

__all__ = ["adapt", "find_checkpoints", "load_checkpoint"]
