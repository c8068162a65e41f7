"""Users' text as LaTeX that prints it, in tables that fit the page."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

_PREAMBLE = r"\providecommand{\unicodeor}[2]{\ifdefined\Umathcode#1\else#2\fi}"
"""Gives its first argument under XeLaTeX and LuaLaTeX, and its second under pdfLaTeX."""

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_MATHEMATICS = {
    **{"≥": r"\geq", "≤": r"\leq", "≠": r"\neq", "≈": r"\approx", "∼": r"\sim", "−": "-"},
    **{"∞": r"\infty", "√": r"\surd", "∑": r"\sum", "∆": r"\Delta", "∂": r"\partial", "′": "'"},
    **{"→": r"\to", "←": r"\gets", "↑": r"\uparrow", "↓": r"\downarrow", "∈": r"\in"},
}
_COMMANDS = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as options of the line break before them.
    "[": "{[}",
    "*": "{*}",
    **{mark: f"${command}$" for mark, command in _MATHEMATICS.items()},
    **{one: f"$\\{name if one.islower() else name.title()}$" for one, name in _GREEK.items()},
}
# What pdfLaTeX prints with no package: most of Latin-1, and a few more.
_PRINTED = ({*map(chr, range(0x20, 0x100))} - {*"«»ÐðÞþ"}) | {*"ŒœŁłı–—‘’“”…•€‰™†"}
_ACCENTS = {
    chr(0x300 + offset): command
    for offset, command in zip(
        (0, 1, 2, 3, 4, 6, 7, 8, 10, 11, 12, 35, 39), "`'^~=u.\"rHvdc", strict=True
    )
}
"""The command for each combining mark."""
_LONGEST_RUN = 12
# Widths in ems. The text of LaTeX's standard classes is 32 of them wide at the least.
_LETTER, _NUMBER, _GAP, _FOR_COLUMNS = 0.62, 2.7, 0.6, 23.2


def escaped(text: object) -> str:
    """Text on one line."""
    words = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", unicodedata.normalize("NFC", str(text)))
    return "".join(map(_character, words))


def wrappable(text: object) -> str:
    """As `escaped`, but a line may also break inside a long word."""
    pieces = re.sub(rf"\S{{{_LONGEST_RUN + 1},}}", _with_breaks, " ".join(str(text).split()))
    return r"\penalty500{}".join(map(escaped, pieces.split("\n")))


def document_part(lines: Sequence[str]) -> str:
    """The text of a file for `\\input`, which defines our one macro if it uses it."""
    text = "\n".join([*lines, ""])
    return f"{_PREAMBLE}\n{text}" if r"\unicodeor" in text else text


def table_parts(headings: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
    """Share out columns of numbers among as many tables as the page's width needs.

    Gives each table's column specification, and the positions of its columns. A column of names
    comes before them, and takes the width that is left.
    """
    longest = [max(map(len, heading.split()), default=0) for heading in headings]
    sizes = [max(_NUMBER, letters * _LETTER) for letters in longest]
    parts: list[list[int]] = [[]]
    for position in range(len(sizes)):
        if sum(sizes[j] + _GAP for j in [*parts[-1], position]) > _FOR_COLUMNS and parts[-1]:
            parts.append([])
        parts[-1].append(position)
    for part in parts:
        taken = sum(sizes[j] + _GAP for j in part)
        columns = "".join(rf"@{{\hspace{{{_GAP}em}}}}p{{{sizes[j]:.1f}em}}" for j in part)
        yield rf"@{{}}p{{\dimexpr\linewidth-{taken + 0.5:.1f}em}}{columns}@{{}}", part


def row(name: str, cells: Sequence[str]) -> str:
    """A line of a table from `table_parts`. Its parts are LaTeX already."""
    aligned = [rf"\raggedright {name}", *(cell and rf"\raggedleft {cell}" for cell in cells)]
    return " & ".join(aligned) + r" \tabularnewline"


def _with_breaks(word: re.Match[str]) -> str:
    """A long word, with a newline after each separator and after each run that has none."""
    return "\n".join(re.findall(rf"[^\W_]{{1,{_LONGEST_RUN - 4}}}[\W_]?|[\W_]", word[0]))


def _character(letter: str) -> str:
    if letter in _COMMANDS or letter in _PRINTED:
        return _COMMANDS.get(letter, letter)
    kind, plain = unicodedata.decomposition(letter), unicodedata.normalize("NFKD", letter)
    if kind.startswith(("<sub>", "<super>")):
        return rf"\text{kind[1 : kind.index('>')]}script{{{''.join(map(_character, plain))}}}"
    known = [part for part in plain if part in _COMMANDS or part in _PRINTED]
    simple = "".join(map(_character, known)) or rf"[U+{ord(letter):04X}]\allowbreak"
    for mark in (part for part in plain if known and part in _ACCENTS):
        simple = f"\\{_ACCENTS[mark]}{{{simple}}}"
    return rf"\unicodeor{{{letter}}}{{{simple}}}"
