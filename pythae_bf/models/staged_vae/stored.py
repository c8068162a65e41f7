"""Opening the checkpoints of releases in which `layout` was the only description."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

_LAYOUT = ("unit", "edge_levels", "mean", "basis")


def upgrade(model: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Rename such a checkpoint's keys. The parts that it lacks change nothing while unfitted."""
    features = f"{prefix}encoder.features."
    if f"{features}unit" not in state:
        return
    for key, fresh in model.state_dict(prefix=prefix).items():
        stored = state.setdefault(key, fresh)
        if stored.shape != fresh.shape:  # Tiny images had fewer components than were asked for.
            more = [(0, new - old) for old, new in zip(stored.shape, fresh.shape, strict=True)]
            filling = float(stored.min()) * 1e-8 if key.endswith("variances") else 0.0
            state[key] = functional.pad(stored, sum(more[::-1], ()), value=filling)
    for name in _LAYOUT:
        state[f"{features}parts.0.{name}"] = state.pop(features + name)
