"""Mixed precision, which the training option `amp` asks for."""

from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import torch
from torch import nn

from pythae_bf.errors import warn


class MixedPrecision(ExitStack):
    """While this is entered, a model's encoder and decoder compute in bfloat16 and give float32.

    The loss so stays in float32, which cross-entropies and matrix inverses need. Bfloat16 has the
    range of float32, so unlike float16 it needs no scaling of the gradients. A network opts out
    with the attribute ``full_precision = True``.
    """

    def __init__(self, model: nn.Module, device: str) -> None:
        super().__init__()
        networks: list[Any] = [model.encoder, model.decoder]
        self._networks = [one for one in networks if not getattr(one, "full_precision", False)]
        self._autocast = torch.autocast(torch.device(device).type, torch.bfloat16)

    def __enter__(self) -> "MixedPrecision":
        # The hooks last for one step, or a checkpoint would pickle them with a custom network.
        for network in self._networks:
            self.enter_context(network.register_forward_pre_hook(self._before))
            self.enter_context(network.register_forward_hook(self._after, always_call=True))
        return self

    def _before(self, *_: object) -> None:
        self._autocast.__enter__()

    def _after(self, network: nn.Module, inputs: object, output: Any) -> None:
        self._autocast.__exit__(None, None, None)
        for key, part in list((output or {}).items()):
            if torch.is_tensor(part) and part.dtype == torch.bfloat16:
                output[key] = part.float()


def precision_for(model: nn.Module, device: str, amp: bool) -> AbstractContextManager[Any]:
    """What to enter for each training step. `amp` has an effect only on CUDA."""
    if not (amp and device.startswith("cuda")):
        return nullcontext()
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return MixedPrecision(model, device)
    warn("This GPU has no bfloat16, so training.amp has no effect.")
    return nullcontext()
