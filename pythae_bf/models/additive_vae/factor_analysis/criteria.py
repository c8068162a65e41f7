"""The settings that decide how many factors a table is said to have."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass


@dataclass(frozen=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class Criteria:
    """The options under `model.counting`."""

    level: Literal["auto", "parallel analysis", "scree", "Kaiser"] = "auto"
    """The criterion whose count is fitted. Where it gives none, parallel analysis does."""
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.025
    """The chance that parallel analysis lets a direction of Gaussian noise pass."""
    salience: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """The standardised loading from which a feature counts for a factor. A factor needs two."""
    fewest_rows: Annotated[int, Field(ge=1)] = 5
    """A factor's variance must be spread over so many rows."""
    elbow: Annotated[float, Field(gt=1)] = 1.4
    """The ratio of one direction's shared variance to the next one's that is an elbow."""
    major: Annotated[float, Field(ge=0)] = 0.75
    """The shared variance of the last direction before an elbow: that of three loadings of 0.5."""
    parsimony: Annotated[float, Field(ge=0)] = 0.05
    """How much simpler Kaiser's narrow factors must be, to be fitted in place of the broad ones."""
    curvature: Annotated[float, Field(gt=0, le=1)] = 0.6
    """Minor directions are no factors if so much of their variance is a function of the others."""
    general: Annotated[float, Field(gt=0, le=1)] = 0.75
    """Factors that correlate so highly are reported as a general factor with its parts."""
