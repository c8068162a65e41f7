"""Reading the JSON files that we store, most of which carry a `format_version`."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pythae_bf.errors import UserError

_RESTORE = "Restore it from a copy."


def read_json(
    path: Path,
    error: type[UserError],
    cure: str = _RESTORE,
    *,
    version: int | None = None,
    parse: Callable[[dict[str, Any]], Any] = dict,
) -> Any:
    """What `parse` makes of the object in a file of at most `version`, or else an `error`."""
    try:
        values = json.loads(path.read_bytes())
        if not isinstance(values, dict):
            raise ValueError("expected a JSON object")
        if version is not None:
            require_version(path, values, version, error, cure)
        return parse(values)
    except UserError:
        raise
    except OSError as fault:
        raise error(f"{path} is missing or cannot be read ({fault.strerror}). {cure}") from None
    except (KeyError, RecursionError, TypeError, ValueError) as fault:
        reason = f"it has no {fault}" if isinstance(fault, KeyError) else str(fault)
        raise error(f"{path} is damaged ({' '.join(reason.split()):.300}). {cure}") from None


def require_version(
    path: Path, stored: Mapping[str, Any], newest: int, error: type[UserError], cure: str = _RESTORE
) -> None:
    """Refuse the content of a file whose format is not named, or is newer than `newest`."""
    found = stored.get("format_version")
    if not isinstance(found, int):
        raise error(f"{path} is damaged, or was not written by pythae-bf. {cure}")
    if found > newest:
        raise error(
            f"{path} has format version {found}, from a newer pythae-bf; this one reads up to "
            f"{newest}. Upgrade pythae-bf."
        )
