"""The negative binomial for thousands of mostly small counts."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, distributions
from torch.nn import functional

from pythae_bf.api import Columns
from pythae_bf.models import NegativeBinomial

State = Mapping[str, Any]

_TABULATED = 32


class TabulatedNegativeBinomial(NegativeBinomial):
    """The same distribution, with lgamma left to the few large counts. It cannot be stacked.

    Its `mean` stops at the column's largest training count. At scores that no row has, the log link
    would otherwise give one column more variance than the whole table.
    """

    def initial_state(self, columns: Columns) -> State:
        return {**super().initial_state(columns), "high": torch.tensor(columns.high)}

    def distribution(
        self, output: Tensor, state: State, target: Tensor, observed: Tensor | None
    ) -> distributions.Distribution:
        log_theta, logits = self._parameters(output, state, target, observed)
        return _Tabulated(log_theta.exp(), logits, state["high"])


class _Tabulated(distributions.NegativeBinomial):
    def __init__(self, theta: Tensor, logits: Tensor, high: Tensor) -> None:
        super().__init__(theta, logits=logits, validate_args=False)
        self._theta, self._high = theta, high

    @property
    def mean(self) -> Tensor:
        return torch.minimum(super().mean, self._high)

    def log_prob(self, value: Tensor) -> Tensor:
        theta, logits = self._theta, self.logits
        if value.shape != logits.shape:
            return super().log_prob(value)
        steps = torch.arange(_TABULATED, device=value.device)[:, None]
        table = functional.pad(((theta + steps) / (steps + 1)).log().cumsum(dim=0), (0, 0, 1, 0))
        index = value.clamp(0, _TABULATED).long()
        cells = table.gather(0, index) + value * logits
        cells = cells - (theta + value) * functional.softplus(logits)
        rest = (index != value).nonzero(as_tuple=True)
        # In single precision the differences of lgamma lose their digits.
        parts = theta[rest[1]], logits[rest], value[rest]
        theta, logits, large = (part.cpu().double() for part in parts)
        exact = distributions.NegativeBinomial(theta, logits=logits, validate_args=False)
        return cells.index_put(rest, exact.log_prob(large).to(cells))
