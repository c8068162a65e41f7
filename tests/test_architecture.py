"""Imports point one way, and the light parts stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

# A part may import those that stand before it.
LAYERS = [
    {"errors"},
    {"_utils"},
    {"api"},
    {"hookspecs"},
    {"registry"},
    {"data"},
    {"nn"},
    {"models"},
    {"trainers"},
    {"adapters"},
    {"checkpoints"},
    {"pythae_api"},
    {"results"},
    {"analysis"},
    {"report"},
    {"config"},
    {"execution"},
    {"evaluation"},
    {"study"},
    {"jobs"},
    {"recovery", "testing"},
    {"builtin"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import, which this test cannot follow"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def core_imports(part):
    """(file, part that it imports) for each import of another part of the core."""
    home = ROOT / "pythae_bf" / part
    for path in home.rglob("*.py") if home.is_dir() else [home.with_suffix(".py")]:
        for name in imports(path):
            package, other, *_ = [*name.split("."), ""]
            if package == "pythae_bf" and other in HEIGHT and other != part:
                yield str(path.relative_to(ROOT)), other


def test_every_part_of_the_core_has_a_layer():
    found = {path.relative_to(ROOT).parts[1] for path in (ROOT / "pythae_bf").rglob("*.py")}
    assert {name.removesuffix(".py") for name in found} - {"__init__"} == set(HEIGHT)


@pytest.mark.parametrize("part", sorted(HEIGHT))
def test_imports_point_down(part):
    assert [pair for pair in core_imports(part) if HEIGHT[pair[1]] >= HEIGHT[part]] == []


def test_the_report_reads_only_stored_results():
    allowed = {"results", "api", "_utils", "errors"}
    assert {other for _, other in core_imports("report")} <= allowed


def test_analysis_does_not_know_how_a_model_was_trained():
    assert {other for _, other in core_imports("analysis")}.isdisjoint({"models", "trainers", "nn"})


def test_the_core_imports_nothing_from_the_plugins():
    for path in (ROOT / "pythae_bf").rglob("*.py"):
        assert not [name for name in imports(path) if name.startswith("pythae_bf_plugins")], path


def test_the_plugins_use_only_the_public_api():
    from pythae_bf import api

    public = {f"pythae_bf.api.{name}" for name in api.__all__}
    used = {
        name
        for path in (ROOT / "plugins").rglob("*.py")
        for name in imports(path)
        if name.split(".")[0] == "pythae_bf"
    }
    assert used
    assert used <= public


def modules_after(code):
    program = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def test_help_imports_no_heavy_library():
    code = """
from pythae_bf.cli import main, COMMANDS
for command in ([], *([name] for name in COMMANDS)):
    try:
        main([*command, "--help"])
    except SystemExit as stop:
        assert stop.code == 0
"""
    assert modules_after(code).isdisjoint({"torch", "pandas", "matplotlib", "numpy"})


def test_reading_data_and_results_needs_no_torch():
    code = "import pythae_bf as bf, pythae_bf.registry; from pythae_bf.data import read; bf.load"
    assert "torch" not in modules_after(code)
