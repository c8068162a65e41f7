"""Where plugins come from: installed distributions, and Python files."""

import hashlib
import os
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from pythae_bf.api.hooks import PROJECT
from pythae_bf.errors import PluginError, warn
from pythae_bf.notices import Advice, Notice


@dataclass(frozen=True)
class Origin:
    """Where a plugin came from. Stored with checkpoints and results, as text only."""

    way: Literal["distribution", "file", "python"]
    name: str
    version: str = ""

    def __str__(self) -> str:
        if self.way == "distribution":
            return f"{self.name} {self.version}"
        return f"file {self.name}" if self.way == "file" else "a call to pythae_bf.register"

    def cure(self) -> str:
        """How to get the plugin back where it is missing."""
        if self.way == "distribution":
            return f"Install the distribution {self.name} (it was version {self.version})."
        if self.way == "file":
            return Notice(
                f"It is the file {self.name}.", Advice("Pass {}.", {"plugins": [self.name]})
            )
        return "It was registered from Python: call pythae_bf.register on it again."


@dataclass(frozen=True)
class PluginFile:
    """A file as it was when it was loaded, so that workers run that code whatever is edited."""

    path: Path
    source: bytes = field(repr=False)


def installed_plugins() -> Iterator[tuple[Any, Origin]]:
    for point in entry_points(group=PROJECT):
        dist = point.dist
        origin = Origin("distribution", dist.name if dist else "?", dist.version if dist else "")
        try:
            yield point.load(), origin
        except (Exception, SystemExit) as error:
            warn(
                f"The plugin {point.name!r} of {origin} failed to import: {error!r}. It was "
                "skipped."
            )


def read_plugin_file(path: str | os.PathLike[str]) -> PluginFile:
    file = Path(path).expanduser().resolve()
    if not file.is_file() or file.suffix != ".py":
        raise PluginError(
            f"{path}: a plugin must be a Python file, and there is none at this path."
        )
    return PluginFile(file, file.read_bytes())


def import_plugin_file(file: PluginFile) -> ModuleType:
    # The name follows from the file, so that every process gives its classes one name.
    digest = hashlib.sha256(bytes(file.path) + file.source).hexdigest()[:8]
    name = f"pythae_bf_plugin_{file.path.stem}_{digest}".replace(".", "_")
    if name not in sys.modules:
        sys.modules[name] = module = ModuleType(name)
        module.__file__ = where = str(file.path)
        try:
            exec(compile(file.source, where, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}," for frame in frames if frame.filename == where]
            raise PluginError(
                f"The plugin {where}{''.join(lines[-1:])} failed to import: "
                f"{type(error).__name__}: {error}"
            ) from error
    return sys.modules[name]
