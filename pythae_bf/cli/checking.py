"""Running the conformance checks, with a printed line for each."""

import itertools
import textwrap
from collections import Counter
from unittest import SkipTest

from pythae_bf import registry
from pythae_bf.errors import PluginError
from pythae_bf.testing import Check, checks
from pythae_bf.testing.collect import CHECKED_KINDS


def run_checks(names: list[str] | None, from_files: bool) -> bool:
    """Whether no check failed."""
    found = checks(*(names or _default_items(from_files)))
    counts: Counter[str] = Counter()
    for subject, own in itertools.groupby(found, key=lambda one: one.subject):
        print(subject)
        counts.update(_run(one) for one in own)
    print(", ".join(f"{counts[word]} {word}" for word in ("passed", "failed", "skipped")))
    return not counts["failed"]


def _default_items(from_files: bool) -> list[object]:
    entries = [entry for kind in CHECKED_KINDS for entry in registry.entries(kind).values()]
    if not from_files:
        others = [entry for entry in entries if entry.origin.name != "pythae-bf"]
        return [entry.item for entry in others or entries]
    if items := [entry.item for entry in entries if entry.origin.way == "file"]:
        return items
    raise PluginError(
        "The --plugin files register no model, rotation, evaluator or aligner to check."
    )


def _run(one: Check) -> str:
    """Run a check, print its line, and return the outcome."""
    try:
        one()
    except SkipTest as reason:
        print(f"  skipped  {one.name}: {reason}", flush=True)
        return "skipped"
    except AssertionError as failure:
        lines = [one.claim, str(failure).removeprefix(f"{one.subject} fails {one.name}. ")]
        print(f"  FAILED   {one.name}")
        print(textwrap.indent("\n".join(lines), " " * 11), flush=True)
        return "failed"
    print(f"  ok       {one.name}", flush=True)
    return "passed"
