"""Reading and writing YAML safely, and `--set` overrides."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from pythae_bf._utils.text import decode
from pythae_bf.errors import ConfigError
from pythae_bf.results.migrations import current_config

MAX_BYTES = 4 * 2**20
MAX_VALUES = 500_000
"""Counted with every alias written out, which is what stops an alias bomb."""
MAX_DEPTH = 30

_TAG = "tag:yaml.org,2002:"
_MERGE = f"{_TAG}merge"
_FLOAT = r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+|\.(inf|Inf|INF))|\.(nan|NaN|NAN)"
# YAML 1.2's plain scalars. PyYAML follows 1.1, where 1e-4 is text, a column called NO is false,
# and 010 is eight.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9]\d*)",
    "float": _FLOAT,
    "merge": r"<<",
}
_RESOLVERS = [(_TAG + tag, re.compile(f"(?:{pattern})$")) for tag, pattern in _SCALARS.items()]


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {None: _RESOLVERS}


class _Dumper(yaml.SafeDumper):
    """Quotes text that either version of YAML would read as something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(f"{_TAG}float", re.compile(f"(?:{_FLOAT})$"), list("-+.0123456789"))


def is_yaml(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() in (".yaml", ".yml")


def read_config(path: Path) -> dict[str, Any]:
    """The values in a config file. That of a run folder is first brought up to date."""
    values = read_yaml(path)
    stored = path.name == "config.yaml" and path.with_name("run.json").is_file()
    return current_config(values, path.parent) if stored else values


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    try:
        values = _parse(decode(_content(path)), str(path))
        if not isinstance(values, dict):
            found = "nothing" if values is None else f"{values!r:.60}"
            raise ConfigError(
                f"{path}: expected sections such as 'data: {{source: table.csv}}', found {found}."
            )
    except ConfigError as error:
        error.file = str(path)
        raise
    return values


def dump_yaml(values: Mapping[str, Any]) -> str:
    return yaml.dump(dict(values), Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def one_line(value: Any) -> str:
    """A value as it is written within a line of YAML."""
    style: dict[str, Any] = {"default_flow_style": True, "width": MAX_BYTES, "sort_keys": False}
    return yaml.dump([value], Dumper=_Dumper, allow_unicode=True, **style).strip()[1:-1]


def read_override(override: str) -> tuple[tuple[str, ...], Any]:
    """The key's parts and the value of `dotted.key=value`. The value is read as YAML."""
    key, equals, text = override.partition("=")
    parts = tuple(key.strip().split("."))
    if not equals or not all(parts):
        raise ConfigError(
            f"The override {override!r}: expected dotted.key=value, as in model.beta=0.5."
        )
    return parts, _parse(text, f"The override of {key}")


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot read this config. {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(
            f"{path}: a config may not be larger than {MAX_BYTES >> 20} MB. Check that this is a "
            "config, and not a data file."
        )
    return content


def _parse(text: str, where: str) -> Any:
    try:
        _check_size(text, where)
        loader = _Loader(text)
        node = loader.get_single_node()
        if node is None:
            return None
        _check_keys(node, where)
        return loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        raise ConfigError(_explain(error, text, where)) from None
    except ConfigError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{where}: this is not valid YAML: {error}") from None


def _explain(error: yaml.MarkedYAMLError, text: str, where: str) -> str:
    problem, mark = str(error.problem), error.problem_mark
    if mark is None:
        return f"{where}: this is not valid YAML: {problem}."
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    if "\t" in line[: mark.column + 1]:
        problem = "it has a tab, where YAML takes only spaces"
    elif "\xa0" in text:
        number = text.count("\n", 0, text.index("\xa0")) + 1
        problem += f". Line {number} has a no-break space: retype it as a plain one"
    elif line.startswith("```"):
        problem = "remove the ``` lines around it"
    elif "\\" in line and "quoted" in str(error.context):
        problem += ". Put a Windows path in single quotes"
    return f"{where}, line {mark.line + 1}: this is not valid YAML: {problem}."


def _check_size(text: str, where: str) -> None:
    """Count values and depth from the event stream, before anything is built."""
    total = 0
    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unclosed):
                raise ConfigError(f"{where}: the alias *{event.anchor} contains itself.")
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = total - before
        if total > MAX_VALUES:
            raise ConfigError(
                f"{where}: with its aliases written out, this config holds more than "
                f"{MAX_VALUES:,} values, which is the limit."
            )
        if len(unclosed) > MAX_DEPTH:
            raise ConfigError(f"{where}: a config may nest {MAX_DEPTH} levels deep at most.")


def _check_keys(node: yaml.Node, where: str) -> None:
    """Refuse a repeated key, of which PyYAML would silently keep the last."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_keys(item, where)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ConfigError(
                        f"{where}, line {line}: {key.value!r} is given twice. Remove one of the "
                        "two."
                    )
                seen.add(key.value)
            _check_keys(value, where)
