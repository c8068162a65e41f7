"""Users' text as LaTeX that prints it."""

import re
import unicodedata

_LATEX = {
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
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
}


def escaped(text: object) -> str:
    one_line = re.sub(r"[\s\x00-\x1f\x7f]+", " ", str(text))
    return "".join(_LATEX.get(letter, letter) for letter in one_line)
