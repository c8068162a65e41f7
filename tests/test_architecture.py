"""Imports point one way and form no circle, and the core knows no default model."""

import ast
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

# A part may import those that stand before it.
LAYERS = [
    {"notices"},
    {"errors"},
    {"_utils"},
    {"api"},
    {"stats"},
    {"hookspecs"},
    {"registry"},
    {"io"},
    {"data"},
    {"nn"},
    {"models"},
    {"trainers"},
    {"adapters"},
    {"checkpoints"},
    {"pythae_api"},
    {"results"},
    {"report"},
    {"config"},
    {"execution"},
    {"evaluation"},
    {"study"},
    {"jobs"},
    {"estimator", "recovery", "testing"},
    {"builtin"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}


def modules_of(package):
    """Each module's files, by its dotted name. A stub counts as part of its module."""
    modules = defaultdict(list)
    for path in sorted([*package.rglob("*.py"), *package.rglob("*.pyi")]):
        parts = path.relative_to(package.parent).with_suffix("").parts
        modules[".".join(parts).removesuffix(".__init__")].append(path)
    return dict(modules)


def imports(module, paths):
    """Every dotted name that a module imports: in a function or for type checkers alone, too."""
    for path in paths:
        home = module if path.stem == "__init__" else module.rpartition(".")[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), home)
                yield from (f"{source}.{alias.name}" for alias in node.names)


def import_graph(*packages):
    """For each module of `packages`, the others among them that it imports."""
    modules = {name: paths for package in packages for name, paths in modules_of(package).items()}

    def owner(name):
        return name if not name or name in modules else owner(name.rpartition(".")[0])

    return {
        module: {owner(name) for name in imports(module, paths)} - {"", module}
        for module, paths in modules.items()
    }


def find_circle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


CORE, PLUGINS = ROOT / "pythae_bf", ROOT / "plugins" / "pythae_bf_plugins"
DEFAULTS = ("pythae_bf.models.additive_vae", "pythae_bf.models.staged_vae")
PUBLIC = [
    f"pythae_bf.{name}" for name in ("api", "stats", "io", "models", "nn", "trainers", "adapters")
]
GRAPH = import_graph(CORE, PLUGINS)
# The defaults stand above the core, as plugins do. Only their names are exported from within it.
GRAPH["pythae_bf.models"] = {
    one for one in GRAPH["pythae_bf.models"] if not one.startswith(DEFAULTS)
}


def within(module, package):
    return f"{module}.".startswith(f"{package}.")


def imports_leaving(package):
    """(importer, imported) for each import of one of our modules from outside `package`."""
    inside = [module for module in GRAPH if within(module, package)]
    assert inside, f"there is no {package}"
    return [(one, other) for one in inside for other in GRAPH[one] if not within(other, package)]


def core_imports(part):
    """(module, part that it imports) for each import of another part of the core."""
    leaving = imports_leaving(f"pythae_bf.{part}")
    return [
        (module, other.split(".")[1])
        for module, other in leaving
        if other != "pythae_bf" and not module.startswith(DEFAULTS)
    ]


def test_no_modules_import_each_other_in_a_circle():
    assert find_circle(GRAPH) == []


@pytest.mark.parametrize(
    ("file", "closing"),
    [
        ("sub/c.py", "import toy.a"),
        ("sub/c.py", "from toy import a"),
        ("sub/c.py", "from ..a import name"),
        ("sub/c.py", "if TYPE_CHECKING:\n    from toy.a import Name"),
        ("sub/c.py", "def late():\n    from toy.a import name"),
        ("sub/c.pyi", "from ..a import name as name"),
    ],
)
def test_a_circle_is_found_wherever_its_last_import_hides(file, closing, tmp_path):
    toy = tmp_path / "toy"
    (toy / "sub").mkdir(parents=True)
    files = {
        "__init__.py": "",
        "a.py": "from toy.sub import name",
        "sub/__init__.py": "",
        "sub/__init__.pyi": "from .c import name as name",
        "sub/c.py": "import os",
    }
    for name, text in files.items():
        (toy / name).write_text(text)
    assert find_circle(import_graph(toy)) == []
    (toy / file).write_text(closing)
    assert set(find_circle(import_graph(toy))) == {"toy.a", "toy.sub", "toy.sub.c"}


def test_every_part_of_the_core_has_a_layer():
    found = {path.relative_to(ROOT).parts[1] for path in (ROOT / "pythae_bf").rglob("*.py")}
    assert {name.removesuffix(".py") for name in found} - {"__init__"} == set(HEIGHT)


@pytest.mark.parametrize("part", sorted(HEIGHT))
def test_imports_point_down(part):
    assert [pair for pair in core_imports(part) if HEIGHT[pair[1]] >= HEIGHT[part]] == []


def test_the_report_reads_only_stored_results():
    allowed = {"results", "api", "_utils", "errors", "notices"}
    assert {other for _, other in core_imports("report")} <= allowed


def test_the_core_imports_nothing_from_the_plugins():
    assert imports_leaving("pythae_bf") == []


@pytest.mark.parametrize("package", ["pythae_bf_plugins", *DEFAULTS])
def test_plugins_and_defaults_use_only_public_names(package):
    public = {f"{part}.{name}" for part in PUBLIC for name in import_module(part).__all__}
    used = {
        name
        for module, paths in (modules_of(CORE) | modules_of(PLUGINS)).items()
        if within(module, package)
        for name in imports(module, paths)
        if within(name, "pythae_bf") and not within(name, package)
    }
    assert used
    assert used - public == set()


def test_the_core_does_not_name_the_defaults():
    allowed = ["builtin/", "recovery/", "estimator.py", "models/__init__.pyi", "nn/__init__.py"]
    allowed += ["results/migrations.py", "models/additive_vae/", "models/staged_vae/"]
    files = [path for path in CORE.rglob("*.*") if path.is_file() and path.suffix != ".pyc"]
    naming = [
        path.relative_to(CORE).as_posix()
        for path in files
        if re.search(r"(?i)(additive|staged)_?(vae|network)", path.read_text("utf-8"))
    ]
    assert "builtin/models.py" in naming
    assert [name for name in naming if not name.startswith(tuple(allowed))] == []
