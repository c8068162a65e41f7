"""How features are called on a page: by their names and questions, with a shared stem said once."""

import re
from collections import Counter
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Self

from pythae_bf.results.format import Results

_SHORTEST_STEM = 30
_BREAK = re.compile(r" [-–—] |(?<=[:?.!…]) +(?![-–—] )| *(?=\[)")
"""Where survey tools join a stem to its statement."""


@dataclass(frozen=True)
class Wording:
    """Names and labels without their stems. With several stems, each starts with its letter."""

    names: dict[str, str]
    labels: dict[str, str]
    stems: list[tuple[str, str]]
    """Each stem's letter, if it has one, and its text."""

    @classmethod
    def of(cls, results: Results) -> Self:
        labels = results.data.feature_labels
        texts = results.features if results.data.kind == "table" else []
        splits = {text: _splits(text) for text in (*texts, *labels.values())}
        uses = Counter(stem for own in splits.values() for stem, _ in own)
        chosen = {text: one for text, own in splits.items() for one in own if uses[one[0]] > 1}
        stems = [*dict.fromkeys(stem for stem, _ in chosen.values())][: len(ascii_uppercase)]
        letters = {
            stem: f"({letter}) " * (len(stems) > 1)
            for stem, letter in zip(stems, ascii_uppercase, strict=False)
        }
        short = {t: letters[stem] + rest for t, (stem, rest) in chosen.items() if stem in letters}
        return cls(
            {name: short[name] for name in texts if name in short},
            {name: short.get(label, label) for name, label in labels.items()},
            [(letter, stem) for stem, letter in letters.items()],
        )

    def name(self, feature: str) -> str:
        return self.names.get(feature, feature)

    def label(self, feature: str) -> str:
        return self.labels.get(feature, "")

    def both(self, feature: str) -> str:
        return ": ".join(filter(None, (self.name(feature), self.label(feature))))


def _splits(text: str) -> list[tuple[str, str]]:
    """Each way to part a text into a stem and a statement, from the shortest stem up."""
    found = [
        (text[: one.start()].rstrip(), text[one.end() :].strip())
        for one in _BREAK.finditer(text, _SHORTEST_STEM)
    ]
    return [
        (stem, re.sub(r"^\[(.+)\]$", r"\1", rest)) for stem, rest in dict(found).items() if rest
    ]
