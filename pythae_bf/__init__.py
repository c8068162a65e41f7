"""Find the hidden factors in a table or a set of images, on top of Pythae.

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from importlib.metadata import version
from typing import Any

_HOMES = {
    "run": "jobs.run",
    "train": "jobs.run",
    "evaluate": "jobs.evaluate",
    "compare": "jobs.compare",
    "tune": "jobs.tune",
    "load": "study.study",
    "Study": "study.study",
    "StudyConfig": "config.schema",
    "lssi": "api.lssi",
    "AutoModel": "pythae_api",
    "TrainingPipeline": "pythae_api",
    "register_with_pythae": "pythae_api",
    "register": "registry",
    "load_plugin": "registry",
    "hookimpl": "hookspecs",
    "UserError": "errors",
}

__all__ = list(_HOMES)
__version__ = version("pythae-bf")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
