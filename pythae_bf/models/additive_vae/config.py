"""The options of the additive VAE, and the settings that suit a table's size."""

import math
from dataclasses import field
from typing import Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass

from pythae_bf.api import WIDE_TABLE_COLUMNS, Columns, DataShape, Defaults
from pythae_bf.models import BfVAEConfig
from pythae_bf.models.additive_vae.factor_analysis.counting import Plan
from pythae_bf.models.additive_vae.factor_analysis.criteria import Criteria
from pythae_bf.models.additive_vae.programs.components import Standardised
from pythae_bf.stats import FactorModel, Moments, WideTable, WorkingTable

_USUAL_LATENTS = 30
# For general factors.
_SPARE_LATENTS = 3
_STEPS = 200
# With more typed features than this, the initial fit is near the optimum and needs fewer steps.
_FULLY_TRAINED, _FEWEST_STEPS = 500, 60
_FEWEST_ROWS, _MOST_CELLS = 48, 2**19
# The learning rate falls between epochs, so they are kept short.
_STEPS_PER_EPOCH = 20
_STEPS_OF_PROGRAMS = 2
"""The one epoch that logs their loss would otherwise take as long as the fit."""


@dataclass
class AdditiveVAEConfig(BfVAEConfig):
    """The options of `AdditiveVAE`."""

    latent_dim: PositiveInt = _USUAL_LATENTS
    """The most factors that the model may find. Latents that it does not need stay unused. A run
    raises this number if a first count of the factors calls for more."""
    reconstruction_loss: Literal["mse"] = "mse"
    """Always squared error, in units of each feature's noise."""
    likelihood: None = field(default=None, kw_only=True)
    """The likelihood follows from the columns' types: see `typed`."""
    typed: bool | None = field(default=None, kw_only=True)
    """Whether items get the graded response model and counts a negative binomial. A study turns it
    on where it has such columns. Otherwise all noise is Gaussian."""
    programs: bool | None = field(default=None, kw_only=True)
    """Whether the factors are found as gene programs are, from the principal components of the
    informative features. A study turns it on for a matrix of counts, for several views, and for a
    table of measurements that has over 500 features and fewer rows than features."""
    gamma: NonNegativeFloat = 0.0
    """Weight on the total correlation. Leave it at 0 if the factors may correlate."""
    factors: PositiveInt | None = None
    """Fit this many factors, in place of counting them."""
    counting: Criteria | None = field(default=None, kw_only=True)
    """The criteria by which factors are counted, such as `level` and `salience`."""
    overlap: NonNegativeFloat = 0.0
    """Strength of the penalty on features that follow several latents. It biases the loadings."""
    curvature: NonNegativeFloat = 1.0
    """Strength of the penalty on responses that are not straight, where the model is trained."""
    study_plan: Plan | None = field(default=None, kw_only=True)
    """The number of factors, as a study counted it on all rows. Without it, the model counts the
    factors itself."""
    condition_dim: NonNegativeInt = field(default=0, kw_only=True)
    """Columns of conditions: one for a number, and one for each level of a category."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.factors is not None and self.factors > self.latent_dim:
            raise ValueError(
                f"factors is {self.factors}, but latent_dim is only {self.latent_dim}. Raise "
                "model.latent_dim"
            )


def rows_at_once(features: int) -> int:
    """The most rows of a typed batch, whose likelihood keeps many copies of its cells."""
    return max(_FEWEST_ROWS, _MOST_CELLS // features)


def _has_programs(columns: Columns, rows: int) -> bool:
    measured = sum(kind not in ("binary", "ordinal") for kind in columns.modelled)
    is_wide = measured > max(rows, WIDE_TABLE_COLUMNS)
    return is_wide or columns.is_count_matrix or len({*columns.views}) > 1


def additive_defaults(data: DataShape) -> Defaults:
    """Where it is trained at all, about 200 steps at a falling rate: it starts near its end."""
    batch = min(max(64, data.rows // 100), 512)
    held_out, steps, per_epoch = 1024, _STEPS, _STEPS_PER_EPOCH
    # A factor needs two features.
    model: dict[str, Any] = {"latent_dim": min((math.prod(data.shape) + 3) // 2, _USUAL_LATENTS)}
    if (rows := data.training) is not None and rows.columns is not None and not rows.is_image:
        if {"binary", "ordinal", "count"} & {*rows.columns.modelled}:
            model["typed"], size = True, len(rows.features)
            batch, held_out = (min(own, rows_at_once(size)) for own in (batch, held_out))
            steps = max(_FEWEST_STEPS, min(steps, _STEPS * _FULLY_TRAINED // size))
        if _has_programs(rows.columns, len(rows)):
            wide = WideTable.of(rows)
            count = Standardised.of(wide, wide.overdispersed()).count()[0]
            model |= {"programs": True, "latent_dim": count + _SPARE_LATENTS}
            per_epoch = _STEPS_OF_PROGRAMS
        elif len(rows.features) > 2 * (_USUAL_LATENTS - _SPARE_LATENTS):
            found = FactorModel.counted(Moments(WorkingTable.of(rows)), Criteria.alpha)
            needed = min(found.loadings.shape[1] + _SPARE_LATENTS, len(rows.features) // 2 + 1)
            model["latent_dim"] = max(model["latent_dim"], needed)
    epochs = math.ceil(steps / min(math.ceil(data.rows / batch), per_epoch))
    return Defaults(
        model=model,
        network={"name": "additive"},
        training={
            "num_epochs": epochs,
            "per_device_train_batch_size": batch,
            "per_device_eval_batch_size": held_out,
            "max_steps_per_epoch": per_epoch,
            "learning_rate": 0.02,
            "scheduler_cls": "CosineAnnealingLR",
        },
    )
