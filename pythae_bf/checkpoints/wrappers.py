"""Networks that put a rotation around a model's own.

Pythae pickles this module whole into a checkpoint, so it imports nothing of pythae-bf.
"""

from collections.abc import Mapping
from typing import Any

from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import Tensor, nn


def rotated_output(encoded: Mapping[str, Tensor], matrix: Tensor) -> dict[str, Tensor]:
    """An encoder's output for the latents `matrix` @ z, with their marginal variances."""
    output = {**encoded, "embedding": encoded["embedding"] @ matrix.T}
    if (log_variance := encoded.get("log_covariance")) is not None:
        variance = log_variance.expand_as(encoded["embedding"]).exp()
        output["log_covariance"] = (variance @ matrix.square().T).log()
    return output


class RotatedEncoder(BaseEncoder):
    matrix: Tensor

    def __init__(self, original: nn.Module, matrix: Tensor) -> None:
        BaseEncoder.__init__(self)
        self.original = original
        self.register_buffer("matrix", matrix)

    def forward(self, *inputs: Any, **options: Any) -> ModelOutput:
        return ModelOutput(**rotated_output(self.original(*inputs, **options), self.matrix))


class RotatedDecoder(BaseDecoder):
    inverse: Tensor

    def __init__(self, original: nn.Module, inverse: Tensor) -> None:
        BaseDecoder.__init__(self)
        self.original = original
        self.register_buffer("inverse", inverse)

    def forward(self, z: Tensor, *inputs: Any, **options: Any) -> ModelOutput:
        return self.original(z @ self.inverse.T, *inputs, **options)
