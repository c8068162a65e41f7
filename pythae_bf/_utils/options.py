"""Strict parsing of options, with errors that give the path and the nearest valid name."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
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
        defer_build=True,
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
    fields, known = option_fields(cls, hidden), {}
    with all_mistakes() as noting:
        for key, value in values.items():
            with noting:
                _check_one(key, value, fields, join_path(path, key), owner)
                known[key] = value
        try:
            parsed = cls(**known)
        except ValidationError as error:
            by_option: dict[object, list[Any]] = {}
            for fault in error.errors():
                # An option that was refused above is not also missing.
                if fault["type"] != "missing" or fault["loc"][0] not in values.keys() - known:
                    by_option.setdefault(fault["loc"][:1], []).append(fault)
            noting.errors += [_explained(faults, path, values) for faults in by_option.values()]
        except (AssertionError, AttributeError, TypeError, ValueError) as error:
            raise ConfigError(f"{owner} refuses these options. {error}", path=path) from None
        else:
            for key in known:
                value = getattr(parsed, key, None)
                if isinstance(value, float) and not math.isfinite(value):
                    problem = f"expected a finite number, found {value}."
                    noting.errors.append(ConfigError(problem, path=join_path(path, key)))
    return parsed


def _check_one(
    key: Any, value: Any, fields: Mapping[str, FieldInfo], path: str, owner: str
) -> None:
    if key not in fields:
        raise ConfigError(f"{owner} has no such option. {suggest(str(key), fields)}", path=path)
    # Pydantic would take `true` for 1.
    if isinstance(value, bool) and not _admits_bool(fields[key].annotation):
        raise ConfigError(
            f"this option does not take true or false, found {str(value).lower()}.", path=path
        )


class _Mistakes:
    """As a context, it notes a `ConfigError` and lets the program go on."""

    def __init__(self) -> None:
        self.errors: list[ConfigError] = []

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        if isinstance(error, ConfigError):
            self.errors.append(error)
        return isinstance(error, ConfigError)


@contextmanager
def all_mistakes() -> Iterator[_Mistakes]:
    """Gives a context that notes mistakes in a config. At the end they are raised as one error."""
    noting = _Mistakes()
    with noting:
        yield noting
    if noting.errors:
        raise ConfigError.of_all(noting.errors)


def join_path(*parts: object) -> str:
    """A dotted config path."""
    return ".".join(str(part) for part in parts if part != "")


def _admits_bool(annotation: object) -> bool:
    if annotation in (bool, Any, object) or isinstance(annotation, bool):
        return True
    return any(_admits_bool(part) for part in get_args(annotation))


def _in_plain_words(message: str) -> str:
    """What pydantic says that a value should be, in the terms of a YAML file."""
    wanted = message.replace("Input should be", "").split(", unable")[0].strip()
    wanted = re.sub(r"^(?=(greater|less) than)", "a number ", wanted)
    wanted = re.sub(r"a valid (tuple|list)", "a list", wanted)
    return re.sub(r"a valid dictionary( or instance of \w+)?", "'name: value' pairs", wanted)


def _explained(faults: list[Any], path: str, values: Mapping[str, Any]) -> ConfigError:
    """Word the fault of one option. A union reports one per member, so those are joined."""
    first = faults[0]
    key = first["loc"][:1]
    where = join_path(path, *key) or "config"
    if first["type"] == "missing":
        return ConfigError("this option is required.", path=join_path(path, *first["loc"]))
    if first["type"] == "extra_forbidden":
        return ConfigError("no such option.", path=join_path(path, *first["loc"]))
    if first["type"] in ("value_error", "assertion_error"):
        return ConfigError(f"{first['msg'].split(', ', 1)[-1].rstrip('.')}.", path=where)
    wanted = dict.fromkeys(_in_plain_words(fault["msg"]) for fault in faults)
    found = values.get(str(key[0])) if key else first["input"]
    message = f"expected {' or '.join(wanted)}, found {found!r:.200}."
    if first["type"] == "literal_error" and isinstance(found, str):
        choices = first["ctx"]["expected"].split("'")[1::2]
        message = f"{message} {did_you_mean(found, choices)}".rstrip()
    return ConfigError(message, path=where)
