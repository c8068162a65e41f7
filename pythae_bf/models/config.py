"""The base of our model configs."""

import inspect
from dataclasses import field
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass
from pythae.models import VAEConfig

from pythae_bf.errors import PluginError
from pythae_bf.models.training_data import TrainingData


@dataclass(config=ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True))
class BaseVAEConfig(VAEConfig):
    """A Pythae config that refuses unknown options and numbers that are not finite.

    Put `@pydantic.dataclasses.dataclass` on each subclass. A string under a field documents it.
    A field `condition_dim` makes the model conditional; conditions are optional if it defaults
    to 0.
    """

    conditional_decoder: ClassVar[bool] = True
    """If False, a conditional model's decoder is built and called without the conditions."""

    latent_dim: PositiveInt = 10
    """How many latents the model has."""
    # Keywords only, so that the options of subclasses keep their positions.
    likelihood: str | dict[str, Any] | list[str | dict[str, Any]] | None = field(
        default=None, kw_only=True
    )
    """A likelihood's name, or its name and options, or a list of those, each with the `columns`
    or the `types` that it is for. By default each column's type decides."""
    falling_beta: (
        Literal["auto"] | Annotated[tuple[PositiveFloat, ...], Field(min_length=2)] | None
    ) = field(default=None, kw_only=True)
    """The values through which an extra weight on KL falls, over the first 80% of training. The
    last value is subtracted from each, so training ends on the model's own loss. With `auto`, a
    study derives them from the variances of the data's principal components."""
    training_data: TrainingData | None = field(default=None, kw_only=True, repr=False)
    """Facts about the training rows, which a study fills in."""

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        require_dataclass(cls)
        return super().__new__(cls)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any]) -> Self:
        """The inverse of `to_dict`.

        Parameters
        ----------
        config_dict : mapping
            Options by name. The key `name` is ignored.
        """
        return cls(**{key: value for key, value in config_dict.items() if key != "name"})


def takes_likelihoods(config: type) -> bool:
    """Whether a config class has our option `likelihood`, and not none or one of its own."""
    declaring = (cls for cls in config.__mro__ if "likelihood" in inspect.get_annotations(cls))
    return next(declaring, None) is BaseVAEConfig


def decoder_takes_conditions(config: Any) -> bool:
    """Whether a model's conditions, if it has any, go to its decoder."""
    return getattr(config, "conditional_decoder", True)


def require_dataclass(config: type) -> None:
    """Refuse a config class whose own fields pydantic has not seen, as Pythae would drop them."""
    if inspect.get_annotations(config) and "__pydantic_fields__" not in vars(config):
        raise PluginError(
            f"{config.__name__} would lose its options. Put @dataclass on the class, after "
            "'from pydantic.dataclasses import dataclass'."
        )
