"""Messages name options, which each interface spells in its own way."""

import ast
import pickle
import re
from pathlib import Path

import pytest
import typer

import pythae_bf as bf
from pythae_bf.cli import app, main
from pythae_bf.data import DataOptions
from pythae_bf.errors import DataError
from pythae_bf.notices import advise, as_flags
from tests.wording import flagged

ROOT = Path(__file__).parents[1]
FILES = [*ROOT.glob("pythae_bf/**/*.py"), *ROOT.glob("plugins/**/*.py")]
NODES = [(path, node) for path in FILES for node in ast.walk(ast.parse(path.read_bytes()))]


def advised_options():
    for _, node in NODES:
        called = isinstance(node, ast.Call) and getattr(node.func, "id", "")
        if called == "advise":
            yield from (f"data.{one.arg}" for one in node.keywords if one.arg)
        elif called == "Advice" and isinstance(node.args[-1], ast.Dict):
            yield from (key.value for key in node.args[-1].keys)


def test_every_option_that_is_advised_exists_and_has_a_flag():
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for one in command.params for flag in one.opts}
    options = set(advised_options())
    assert len(options) > 30
    assert {as_flags({key: None}).split()[0] for key in options} <= flags
    of_data = {key.split(".")[1] for key in options if key.startswith("data.")}
    assert of_data <= set(DataOptions.model_fields)


def test_only_the_command_line_writes_flags():
    docstrings = {id(node.value) for _, node in NODES if isinstance(node, ast.Expr)}
    writing = {
        path.relative_to(ROOT).as_posix()
        for path, node in NODES
        if isinstance(node, ast.Constant)
        and id(node) not in docstrings
        and re.search(r"(?<![\w-])--[a-z]", str(node.value))
        and "cli" not in path.parts
    }
    assert writing == {"pythae_bf/notices.py", "pythae_bf/data/overview.py"}


def test_one_mistake_is_worded_for_python_and_for_the_shell(capsys):
    Path("t.csv").write_text("a,b\n" + "".join(f"{n},{n % 4}.5\n" for n in range(30)) + "n a,1\n")
    with pytest.raises(DataError, match=r"pass data\.na_values=\['n a'\]"):
        bf.run("t.csv")
    with pytest.raises(SystemExit):
        main(["inspect", "t.csv"])
    assert re.search("pass --na-value .n a.", capsys.readouterr().err)


def test_advice_comes_back_from_a_worker():
    error = pickle.loads(pickle.dumps(DataError("Too many.", advise("Pass {}.", limit=5))))
    assert (str(error), flagged(error)) == (
        "Too many. Pass data.limit=5.",
        "Too many. Pass --limit 5.",
    )
