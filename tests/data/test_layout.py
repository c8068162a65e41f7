"""Imports inside `pythae_bf.data` point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pythae_bf.data

HOME = Path(pythae_bf.data.__file__).parent
FILES = {
    ".".join(path.relative_to(HOME).with_suffix("").parts): path for path in HOME.rglob("*.py")
}
PACKAGES = {"readers", "columns", "preprocessing", "named"}


def imported(module):
    """The modules of the package that one imports, also in functions and for type checkers."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            found |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return {name for name in FILES if f"pythae_bf.data.{name}" in found}


def test_no_module_imports_itself_through_others():
    order = list(TopologicalSorter({module: imported(module) for module in FILES}).static_order())
    assert order.index("table") < order.index("readers.dispatch") < order.index("reading")


def test_the_readers_import_nothing_from_their_sibling_packages():
    used = {name.split(".")[0] for m in FILES if m.startswith("readers.") for name in imported(m)}
    assert used & PACKAGES == {"readers"}
