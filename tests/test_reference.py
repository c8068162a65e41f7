"""The manual names every command, flag, config key and public name, and its links hold."""

import re
import runpy
from pathlib import Path

import pytest
import typer

import pythae_bf as bf
from pythae_bf.cli import app
from pythae_bf.config.informative import InformativeRule
from pythae_bf.config.layers import ready_made
from pythae_bf.config.schema import ReferenceOptions, StudyConfig
from pythae_bf.config.search_space import TuneOptions
from pythae_bf.data import DataOptions

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
COMMANDS = typer.main.get_command(app).commands


def absent(names, text):
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]


def flags(command):
    options = [p for p in command.params if p.param_type_name == "option"]
    return {flag for option in options for flag in (*option.opts, *option.secondary_opts)}


def test_the_reference_lists_every_command_public_name_and_ready_made_config():
    assert absent([*COMMANDS, *bf.__all__, *ready_made()], REFERENCE) == []


def test_the_api_page_is_what_the_docstrings_give():
    maker = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "Run docs/make_api.py."


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_in_the_manual(name):
    assert absent(flags(COMMANDS[name]), MANUAL) == []


def test_the_manuals_commands_use_only_flags_that_exist():
    lines = re.findall(r"pythae-bf (\w+)([^`\n]*)", MANUAL)
    used = {(n, f) for n, rest in lines if n in COMMANDS for f in re.findall(r" (--[\w-]+)", rest)}
    assert used
    assert [(n, f) for n, f in used if f not in flags(COMMANDS[n]) | {"--help"}] == []


@pytest.mark.parametrize(
    ("prefix", "section"),
    [
        ("", StudyConfig),
        ("", DataOptions),
        ("informative.", InformativeRule),
        ("reference.", ReferenceOptions),
        ("tune.", TuneOptions),
    ],
)
def test_every_config_key_is_in_the_manual(prefix, section):
    assert absent([prefix + key for key in section.model_fields], MANUAL) == []


def links(page):
    """The file and the anchor of each link within the project."""
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "code", page.read_text(encoding="utf-8"))
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    return [(page.parent / file if file else page, anchor) for file, anchor in found]


def anchors(page):
    """Those that GitHub gives the headings."""
    prose = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file.name, to) for file, to in links(page) if to and to not in anchors(file)] == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links(ROOT / "README.md")}
    assert [page.name for page in PAGES[1:] if page not in linked] == []
