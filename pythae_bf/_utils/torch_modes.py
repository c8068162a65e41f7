"""Undoing, for the length of a call, the modes that a caller has put torch in."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def default_modes() -> Iterator[None]:
    """Gradients on, no autocast, and float32 as the default type. It also serves as a decorator."""
    import torch  # Opening a study does not need it.

    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            yield
    finally:
        torch.set_default_dtype(dtype)
