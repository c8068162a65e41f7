"""Running a benchmark, with a file for each result so that a stopped one goes on."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd

from pythae_bf._utils.files import write_atomic, write_csv
from pythae_bf._utils.versioned import read_json
from pythae_bf.config.schema import check_labels
from pythae_bf.errors import ConfigError, FolderError
from pythae_bf.execution.folder import Folder, differences
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.arguments import Arguments

FORMAT_VERSION = 1
"""It also rises when a family changes, since stored results would then be of other tables."""

RESULTS = "draws"
_METHOD = "method.json"


class Case(NamedTuple):
    """One method on one set of data. `measure` is given the benchmark's folder."""

    label: str
    data: str
    measure: Callable[[Path], dict[str, Any]]


def run_suite(
    suite: str,
    methods: Sequence[Any],
    rounds: Iterable[Iterable[Case]],
    summaries: Callable[[pd.DataFrame], Mapping[str, str | pd.DataFrame]],
    out: Folder,
    jobs: int | None,
) -> pd.DataFrame:
    """Measure the cases that `out` lacks, round by round, and write the `summaries` by name."""
    check_labels([one.label for one in methods], "method")
    resources = Arguments.of({"jobs": jobs}).resources
    with TemporaryDirectory(prefix="pythae-bf-") as scratch, Workers(resources) as workers:
        folder = Path(scratch if out is None else out).expanduser().resolve()
        _record_methods(folder, methods, suite)
        for cases in rounds:
            left = [one for one in cases if not result_file(folder, one.label, one.data).is_file()]
            tasks = [
                Task(f"{one.label} on {one.data}", partial(_keep, one, folder)) for one in left
            ]
            workers.map(tasks, "Measuring")
        results = pd.DataFrame(map(read_result, sorted(folder.glob(f"{RESULTS}/*/*-*.json"))))
        write_csv(folder / "draws.csv", results, index=False)
        for name, content in summaries(results).items():
            if isinstance(content, str):
                write_atomic(folder / name, content)
            else:
                write_csv(folder / name, content)
    return results


def draw_numbers(draws: int, first: int) -> range:
    if draws < 1 or first < 0:
        raise ConfigError(
            f"Expected 1 or more draws, from draw 0 or later, found {draws} from {first}."
        )
    return range(first, first + draws)


def result_file(folder: Path, label: str, data: str) -> Path:
    return folder / RESULTS / label / f"{data}.json"


def _keep(case: Case, folder: Path) -> None:
    result = {"method": case.label, **case.measure(folder)}
    write_atomic(result_file(folder, case.label, case.data), json.dumps(result))


def _record_methods(folder: Path, methods: Sequence[Any], suite: str) -> None:
    """Store what each method is, and refuse to mix its results with those of another."""
    begun = any(folder.glob(f"{RESULTS}/*/*.json"))
    if folder.is_file() or (any(folder.glob("[!.]*")) and not begun):
        raise FolderError(
            f"{folder} holds something other than a benchmark. Choose another folder."
        )
    for stored in folder.glob(f"{RESULTS}/*/{_METHOD}"):
        described = read_result(stored)
        if (other := described.get("suite", "tables")) != suite:
            raise FolderError(f"{folder} holds the benchmark of {other}. Choose another folder.")
        version = described.get("format_version")
        if version != FORMAT_VERSION:
            raise FolderError(
                f"{stored} has format version {version}, and this pythae-bf has {FORMAT_VERSION}. "
                "Use the release that wrote it, or choose another folder."
            )
    for one in methods:
        path = folder / RESULTS / one.label / _METHOD
        ran = any(path.parent.glob("*-*.json")) and path.is_file()
        if ran and (changes := differences(read_result(path).get("settings"), one.settings)):
            raise FolderError(
                f"{folder} holds results of {one.label} with other settings: "
                f"{'; '.join(changes.values())}. Choose another folder, or delete {path.parent}."
            )
        described = {"format_version": FORMAT_VERSION, "suite": suite, "settings": one.settings}
        write_atomic(path, json.dumps(described))


def read_result(path: Path) -> dict[str, Any]:
    return read_json(path, FolderError, "Delete it, and run again.")
