"""Keeping all that is about single rows out of a page, in a script that lies beside it."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from markupsafe import Markup


def as_json(data: Any) -> Markup:
    """JSON for a script. It holds no `<`, so no name can end a script element."""
    return Markup(json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"))


class RowsFile:
    """Collects the parts of a page that go into `rows.js`, beside the `explorer`'s own rows."""

    def __init__(self, explorer: dict[str, Any] | None) -> None:
        self.explorer = explorer
        self.parts: list[str] = []

    def part(self, otherwise: str = "", *, caller: Callable[[], str]) -> Markup:
        """For Jinja's `call`: keep its body here, and give a slot that shows `otherwise`."""
        self.parts.append(str(caller()))
        return Markup('<div data-rows="{}">{}</div>').format(len(self.parts) - 1, otherwise)

    def key(self) -> str:
        """What tells this page's rows from those of another, once all parts are collected."""
        return hashlib.sha256(as_json([self.explorer, self.parts]).encode()).hexdigest()[:32]

    def script(self) -> str:
        content = {"key": self.key(), "parts": self.parts, "explorer": self.explorer}
        return (
            "// The names, scores, annotations and images of single rows, for the report beside\n"
            "// this file. Share it only with those who may see the data itself.\n"
            f"window.pythaeBfRows = {as_json(content)};\n"
        )
