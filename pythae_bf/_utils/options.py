"""Strict parsing of options, with errors that give the path and the nearest valid name."""

import math
from collections.abc import Collection, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from pythae_bf._utils.messages import did_you_mean, suggest
from pythae_bf.errors import ConfigError

T = TypeVar("T")


class Options(BaseModel):
    """A frozen set of options. A string under a field documents it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )


def option_fields(cls: type, hidden: Collection[str] = ()) -> dict[str, FieldInfo]:
    """The options of an `Options` class or of a Pythae config, which is a pydantic dataclass."""
    fields: dict[str, FieldInfo] = getattr(cls, "__pydantic_fields__", {})
    return {
        name: field
        for name, field in fields.items()
        if field.init is not False and name not in hidden
    }


def parse_options(
    cls: type[T], values: object, path: str, owner: str, hidden: Collection[str] = ()
) -> T:
    """Build `cls` from a user's mapping, or raise `ConfigError`.

    `path` is where the mapping stands in the config (`model`), `owner` is what the message calls
    it (`BfVAE`), and `hidden` lists fields that are not the user's to set.
    """
    if values is None:
        values = {}
    if not isinstance(values, Mapping):
        raise ConfigError(f"expected options as 'name: value' pairs, found {values!r}.", path=path)
    fields = option_fields(cls, hidden)
    for key, value in values.items():
        where = join_path(path, key)
        if key not in fields:
            raise ConfigError(
                f"{owner} has no such option. {suggest(str(key), fields)}", path=where
            )
        # Pydantic would take `true` for 1, and Pythae's configs take NaN.
        if isinstance(value, bool) and not _admits_bool(fields[key].annotation):
            raise ConfigError(
                f"this option is not a switch, found {str(value).lower()}.", path=where
            )
    try:
        parsed = cls(**values)
    except ValidationError as error:
        raise _explained(error, path, values) from None
    except (AssertionError, AttributeError, TypeError, ValueError) as error:
        raise ConfigError(f"{owner} refuses these options. {error}", path=path) from None
    for key in values:
        value = getattr(parsed, key, None)
        if isinstance(value, float) and not math.isfinite(value):
            raise ConfigError(
                f"expected a finite number, found {value}.", path=join_path(path, key)
            )
    return parsed


def join_path(*parts: object) -> str:
    """A dotted config path."""
    return ".".join(str(part) for part in parts if part != "")


def _admits_bool(annotation: object) -> bool:
    if annotation in (bool, Any, object) or isinstance(annotation, bool):
        return True
    return any(_admits_bool(part) for part in get_args(annotation))


def _explained(error: ValidationError, path: str, values: Mapping[str, Any]) -> ConfigError:
    """Word the first fault. A union reports one fault per member, so those are joined."""
    faults = error.errors()
    first = faults[0]
    key = first["loc"][:1]
    where = join_path(path, *key) or "config"
    if first["type"] == "missing":
        return ConfigError("this option is required.", path=join_path(path, *first["loc"]))
    if first["type"] == "extra_forbidden":
        return ConfigError("no such option.", path=join_path(path, *first["loc"]))
    if first["type"] in ("value_error", "assertion_error"):
        return ConfigError(f"{first['msg'].split(', ', 1)[-1].rstrip('.')}.", path=where)
    wanted = dict.fromkeys(
        fault["msg"].replace("Input should be", "").split(", unable")[0].strip()
        for fault in faults
        if fault["loc"][:1] == key
    )
    found = values.get(str(key[0])) if key else first["input"]
    message = f"expected {' or '.join(wanted)}, found {found!r:.200}."
    if first["type"] == "literal_error" and isinstance(found, str):
        choices = first["ctx"]["expected"].split("'")[1::2]
        message = f"{message} {did_you_mean(found, choices)}".rstrip()
    return ConfigError(message, path=where)
