"""The modules in which a release defined public names, for imports and pickles that name them."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "pythae_bf.checkpoints.adapting": ["adapters.adapting"],
    "pythae_bf.data.preparation": ["data.preprocessing.scaling", "data.reading"],
    "pythae_bf.options": ["_utils.options"],
    "pythae_bf.origins": ["registry.origins"],
    "pythae_bf.study.compare": ["jobs.compare"],
    "pythae_bf.study.config": ["config.schema"],
    "pythae_bf.study.evaluate": ["jobs.evaluate"],
    "pythae_bf.study.run": ["jobs.run"],
    "pythae_bf.study.tune": ["jobs.tune"],
}


class _Aliases(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__]:
            names = vars(import_module(f"pythae_bf.{home}"))
            vars(module).update({key: item for key, item in names.items() if key[0] != "_"})


def keep_importable() -> None:
    sys.meta_path.append(_Aliases())
