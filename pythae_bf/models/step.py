"""What a loss is given, and what it returns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from torch import Tensor
from torch.distributions import Distribution

from pythae_bf.errors import PluginError
from pythae_bf.models.batch import Batch
from pythae_bf.models.distributions import (
    CrossEntropy,
    DiagonalNormal,
    UnitNormal,
    gaussian_kl,
    kl_per_row,
)
from pythae_bf.models.observation import cell_errors


class Term(NamedTuple):
    """One part of a loss, which is the sum of `weight * value` over the parts."""

    value: Tensor
    """A scalar, or one value per row, which are averaged."""
    weight: float | Tensor = 1.0
    """With 0, the term is only logged."""
    target: float | None = None
    """The set point or capacity that the value should reach, for the log and the report."""


class Progress(NamedTuple):
    """How far training has come. Outside a trainer, schedules stand at their end."""

    step: int = 0
    """The optimizer steps already taken."""
    total_steps: int = 0
    """The steps that are planned, or 0 outside a trainer."""
    training: bool = False
    """False when rows are only being evaluated: no state may change then."""

    @property
    def fraction(self) -> float:
        """`step / total_steps`, and 1 outside a trainer."""
        return self.step / self.total_steps if self.total_steps else 1.0

    def ramp(self, share: float) -> float:
        """Rises linearly from 0 to 1, and stays there.

        Parameters
        ----------
        share : float
            The share of training that the rise takes.
        """
        return min(1.0, self.fraction / share) if share > 0 else 1.0


@dataclass
class Step:
    """One batch on its way through the model."""

    x: Tensor
    """The rows, (rows, *shape). A missing cell holds its column's mean."""
    observed: Tensor | None
    """False at the missing cells of `x`, or None if there are none."""
    conditions: Tensor | None
    """(rows, condition_dim), or None for a model that takes none."""
    mean: Tensor
    """The posterior mean, (rows, latents)."""
    log_var: Tensor
    """The posterior log-variance, (rows, latents)."""
    z: Tensor
    """What `sample` drew from the posterior, (rows, latents)."""
    reconstruction: Tensor
    """E[x | z] in the model's units, shaped like `x`."""
    progress: Progress
    """How far training has come."""
    dataset_size: int
    """How many rows the model is trained on. Outside a trainer, the rows of this batch."""
    reconstruction_loss: str = "mse"
    """`mse` or `bce`, which stands in for `px` in a step that is made by hand."""
    logged: dict[str, float | Tensor] = field(default_factory=dict)
    """Put a number here to get a column in the history for something that is not a term."""
    side_losses: dict[str, Tensor] = field(default_factory=dict)
    """Losses that train a discriminator and are no part of the model's own loss."""
    batch: Any = None
    """The `Batch`."""
    q: Any = None
    """The posterior, a torch distribution."""
    prior: Any = None
    """The prior, a torch distribution."""
    px: Any = None
    """The likelihood p(x | z), a torch distribution."""
    _first: Any = field(default=None, repr=False)
    """The fields as they were made. A loss may set some anew, or use `dataclasses.replace`."""

    def __post_init__(self) -> None:
        self._first = self._first or dict(vars(self))

    def _changed(self, *names: str) -> bool:
        return any(getattr(self, name) is not self._first[name] for name in names)

    @cached_property
    def reconstruction_error(self) -> Tensor:
        """(rows,): -log p(x | z), summed over observed cells.

        By default that is half the squared error, or the cross-entropy, as in Pythae.
        """
        px, batch = self.px, self.batch or Batch(self.x, self.observed)
        if self._changed("x", "observed"):
            batch = replace(batch, x=self.x, observed=self.observed)
        if self._changed("reconstruction", "reconstruction_loss") and not self._changed("px"):
            if not isinstance(px, UnitNormal | CrossEntropy | None):
                raise PluginError(
                    "loss_terms changes step.reconstruction, which this model's likelihood cannot "
                    "follow. Set step.px too, or override decode."
                )
            px = None
        px = px or pythae_likelihood(self.reconstruction, self.reconstruction_loss)
        return row_errors(px, batch)

    @cached_property
    def kl(self) -> Tensor:
        """(rows,): KL(q || prior) in nats, summed over latents."""
        if self.q is None:
            return gaussian_kl(self.mean, self.log_var)
        if self._changed("mean", "log_var") and not self._changed("q"):
            return kl_per_row(DiagonalNormal(self.mean, self.log_var), self.prior)
        return kl_per_row(self.q, self.prior)


def pythae_likelihood(output: Tensor, kind: str) -> Distribution:
    """The distribution behind Pythae's `reconstruction_loss`, which is `mse` or `bce`."""
    return CrossEntropy(output) if kind == "bce" else UnitNormal(output)


def row_errors(px: Distribution, batch: Batch) -> Tensor:
    """The reconstruction term of each row."""
    cells = cell_errors(px, batch.x, batch.units)
    if batch.observed is not None:
        cells = cells.where(batch.observed.bool(), 0)
    return cells.flatten(1).sum(dim=1)


def reconstruction_error(
    reconstruction: Tensor, x: Tensor, kind: str, observed: Tensor | None = None
) -> Tensor:
    """Pythae's reconstruction term for each row. `kind` is `mse` or `bce`."""
    return row_errors(pythae_likelihood(reconstruction, kind), Batch(x, observed))
