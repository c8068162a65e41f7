"""Where the cache is, and keeping the paths of this machine out of what is shared."""

import os
import re
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

CACHE_VARIABLE = "PYTHAE_BF_CACHE"

_ROOT = r"(?:\w+://(?=/)|\b[A-Za-z]:(?!//)|\\)?[/\\]+"
# A folder's name may hold spaces, though not at its end or before another path begins.
_FOLDER = r"[^\s/\\](?:[^/\\\n:\"<>|]*[^\s/\\:'\"(=])?[/\\]+"
_FOLDERS = re.compile(rf"(?<![^\s'\"(\[=,]){_ROOT}(?:{_FOLDER})+")
_LOGIN = re.compile(r"(?<=://)[^\s/]+@")


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).expanduser().resolve()
    root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    usual = Path(root or Path.home() / ".cache", "pythae-bf")  # On macOS too, if it has downloads.
    return usual if root or usual.is_dir() else user_cache_path("pythae-bf", appauthor=False)


def without_paths(value: Any) -> Any:
    """Text or JSON values, with each absolute path cut to its last name and no login in a URL."""
    if isinstance(value, dict):
        return {without_paths(key): without_paths(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [without_paths(part) for part in value]
    return _FOLDERS.sub("", _LOGIN.sub("", value)) if isinstance(value, str) else value
