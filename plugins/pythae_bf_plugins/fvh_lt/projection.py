"""From the scatter C of a decoder's last hidden layer to the features' variances, diag(W C W')."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pythae_bf.api import FloatArray

if TYPE_CHECKING:
    from torch import Tensor

_BAND = 128
_CHUNK_FEATURES = 512
_RANK_STEP = 8
_CHECKED_FEATURES = 256
# With fewer features, checking a truncation costs what it would save.
_FEWEST_TRUNCATED = 8 * _CHECKED_FEATURES
_WORST_OVER_RMS = 6.5
"""The errors have heavy tails: the worst of some 20,000 is about this many times their rms."""
_RIDGE = 1e-6


@dataclass(frozen=True)
class LowRank:
    """F F' + diag(d), standing for C with at most `error` in any feature's variance."""

    factor: Tensor
    remainder: Tensor
    error: float = 0.0


@dataclass(frozen=True)
class Projection:
    """The last layer's `weight`, W, which is (features, units)."""

    weight: Tensor

    def is_cheaper(self, n_points: int) -> bool:
        """Whether going through C takes fewer multiplications than decoding `n_points`."""
        n_features, width = self.weight.shape
        return (n_points + n_features) * width < n_points * n_features

    def exact(self, scatter: Tensor) -> FloatArray:
        """diag(W C W'): (features,)."""
        upper = scatter.triu() + scatter.triu(1)
        variances = []
        for w in self.weight.split(_CHUNK_FEATURES):
            forms = [
                (w[:, rest] @ upper[own, rest].T * w[:, own]).sum(1) for own, rest in self._bands
            ]
            variances.append(np.sum([form.cpu().numpy() for form in forms], axis=0, dtype=float))
        return np.concatenate(variances).clip(min=0)

    def low_rank(self, scatters: Sequence[LowRank]) -> FloatArray:
        """The same for several, in one pass over W: (scatters, features)."""
        import torch

        factors = torch.cat([one.factor for one in scatters], dim=1)
        remainders = torch.stack([one.remainder for one in scatters])
        ranks = [one.factor.shape[1] for one in scatters]
        variances = []
        for w in self.weight.split(_CHUNK_FEATURES):
            leading = [part.norm(dim=1) for part in (w @ factors).split(ranks, dim=1)]
            forms = torch.stack(leading).square_().addmm_(remainders, (w * w).T)
            variances.append(forms.cpu().numpy())
        return np.concatenate(variances, axis=1, dtype=float).clip(min=0)

    def scatter(self, blocks: Iterable[Tensor], n_rows: int) -> Tensor:
        """C, from blocks of the hidden layer's deviations, averaged over rows."""
        width = self.weight.shape[1]
        total = np.zeros((width, width))
        for block in blocks:
            for own, rest in self._bands:
                total[own, rest] += (block[:, own].T @ block[:, rest]).cpu().numpy()
        upper = self.weight.new_tensor(total / n_rows)
        return upper.triu() + upper.triu(1).T

    def truncate(self, scatter: Tensor, allowed: float) -> LowRank | None:
        """C at the lowest rank whose error, as a sample of the features shows it, is `allowed`.

        None if that rank is too high to save time.
        """
        most = len(scatter) // 4
        if not allowed or most < _RANK_STEP or len(self.weight) < _FEWEST_TRUNCATED:
            return None
        if (factor := _nystrom(scatter, most)) is None:
            return None
        checked, largest = self._checked
        # The diagonal is kept whole, so it is only the rest of C that each column explains.
        off_diagonal = (checked @ scatter * checked).sum(1) - checked.square() @ scatter.diagonal()
        explained = (checked @ factor).square_() - checked.square() @ factor.square()
        gaps = (explained.cumsum(1) - off_diagonal[:, None]).cpu().numpy() * largest
        errors = np.maximum(_WORST_OVER_RMS * np.sqrt((gaps**2).mean(0)), np.abs(gaps).max(0))
        for rank in range(_RANK_STEP, most + 1, _RANK_STEP):
            if errors[rank - 1] <= allowed:
                leading = factor[:, :rank]
                remainder = scatter.diagonal() - leading.square().sum(1)
                return LowRank(leading, remainder, float(errors[rank - 1]))
        return None

    @cached_property
    def _checked(self) -> tuple[Tensor, float]:
        """Rows of W of all lengths, scaled to length 1, and the largest squared length."""
        norms = self.weight.norm(dim=1)
        longest_first = norms.argsort(descending=True)[: max(1, int(norms.count_nonzero()))]
        chosen = longest_first[:: max(1, len(longest_first) // _CHECKED_FEATURES)]
        return self.weight[chosen] / norms[chosen, None], float(norms.max()) ** 2

    @property
    def _bands(self) -> list[tuple[slice, slice]]:
        """C is symmetric, so only its bands from the diagonal onwards are formed and used."""
        starts = range(0, self.weight.shape[1], _BAND)
        return [(slice(at, at + _BAND), slice(at, None)) for at in starts]


def _nystrom(scatter: Tensor, rank: int) -> Tensor | None:
    """F of a Nyström approximation F F' to C. Its first columns give those of lower rank.

    The sketch spans C's columns for the units that vary most.
    """
    import torch

    busiest = scatter.diagonal().argsort(descending=True)[:rank]
    basis = torch.linalg.qr(scatter[:, busiest]).Q
    sketch = scatter @ basis
    core = basis.T @ sketch
    core.diagonal().add_(_RIDGE * core.trace())
    root, failed = torch.linalg.cholesky_ex(core)
    return None if failed else torch.linalg.solve_triangular(root, sketch.T, upper=False).T
