"""What one cell of text means."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

MISSING_LABELS = frozenset(
    {"", "na", "n/a", "#n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "\\n"}
)
"""Missing in any column, in any letter case."""
MISSING_NUMBERS = MISSING_LABELS | {
    *("none", "nil", "missing", "filtered", "?", ".", "..", "...", ":", "-", "--", "---", "–", "—"),
    *("#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "1.#qnan"),
    *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_"),  # Stata's and SAS's
}
"""Missing among numbers. In a column of labels, `none` or `-` may be a level."""

LARGEST_EXACT = 2**53
"""From here on, a float no longer holds every whole number."""

# A number that a workbook or a DataFrame held as a number gets this exponent, so that its point
# is never taken for a thousands separator.
_TYPED = "e0"
_TYPED_NUMBER = re.compile(rf"-?\d+\.\d+{_TYPED}")
_CURRENCY = "[$€£¥₹₩₽₺]|R\\$|US\\$|USD|EUR|GBP|CHF|JPY"
_NUMBER = re.compile(
    rf"""(?P<sign>[-+])?\ ?(?P<currency>{_CURRENCY})?\ ?(?P<inner_sign>-)?
    (?P<digits>[.,]?\d(?:[\d.,'\ ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<last_sign>-)?
    (?P<gap>\ ?)(?P<unit>[%‰°$€£¥₹₩₽₺][^\d\s]{{0,6}}|[^\W\d_](?:[^\W\d]|[/.·^]){{0,11}}[23]?)?""",
    re.VERBOSE,
)
_INFINITY = re.compile(r"([-+]?)(inf|infinity|∞)", re.IGNORECASE)
_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'", "\u200b": None, "\ufeff": None})
# Without a space before it, any other suffix makes a label, such as 12A or 3rd.
_ATTACHED_UNITS = re.compile(r"[^\w].*|[kmμn]g|[kcmμn]m|[mμd][lL]|ms|min|[kM]?Hz|lbs?|yrs?|kcal")


def _grouped(group: str, point: str) -> re.Pattern[str]:
    """Digits with a decimal `point`, and thousands or India's lakhs set off by `group`."""
    thousands = rf"[1-9]\d{{0,2}}([{group} '])\d{{3}}(?:\1\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return re.compile(rf"(?:\d*|{thousands}|{lakhs})(?:[{point}]\d*)?")


_DIGITS = {".": _grouped(",", "."), ",": _grouped(".", ",")}


_NON_ANSWER = re.compile(
    r"""(i('d|\ would)?\ )?((prefer|choose|rather)\ not|(do\ not|don't)\ (wish|want)|declined?)
        (\ (to\ )?(say|answer|respond|disclose|state|tell))?
    |(i\ )?(do\ not|don'?t|can'?t|cannot)\ (know|say|choose|remember|recall|judge)
    |(i'm\ |i\ am\ )?(not\ sure|unsure)|no\ (opinion|answer|response|comment)|refus(ed|al)|dk|n/?a
    |not\ (applicable|answered|asked|stated)|(does\ not|doesn't)\ apply|skipped|missing|unknown
    |\.[a-z]?
    |keine\ angabe|wei(ß|ss)\ nicht|(je\ )?ne\ sai[st]\ pas|sans\ (opinion|réponse)
    |no\ (sabe|sé|contesta)|prefiero\ no\ (decirlo|responder|contestar)""",
    re.VERBOSE,
)


@functools.lru_cache(maxsize=4096)
def is_non_answer(cell: str) -> bool:
    """Whether a cell says "Prefer not to say", "Don't know / No opinion" or the like."""
    text = " ".join(cell.casefold().replace("’", "'").replace("n/a", "na").split())
    text = re.sub(r"^\(?-?\d+ ?[-–=:.)]? ?(?=[a-z]{2})", "", text)  # as in 9 - Refused
    parts = re.split(r" ?/ ?| or | - | \(", text.removesuffix(")"))
    if parts[0] in ("na", "not applicable"):  # the rest says why
        return True
    return all(_NON_ANSWER.fullmatch(p) or _NON_ANSWER.fullmatch(p.rstrip(".")) for p in parts)


class Number(NamedTuple):
    value: float
    unit: str = ""


def clean(cell: str) -> str:
    """A name or a label without padding, and with one spelling of its accents and spaces.

    Parameters
    ----------
    cell : str
        As it stands in the file.
    """
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\ufeff", "").replace("\u200b", "")
    cell = " ".join(cell.split())
    return cell[:-2] if cell[-2:] == _TYPED and _TYPED_NUMBER.fullmatch(cell) else cell


def cell_text(value: Any) -> str:
    """A typed value as a cell that reads back to it. None is empty."""
    if isinstance(value, float):
        if value.is_integer() and abs(value) < LARGEST_EXACT:
            return str(int(value))
        text = repr(float(value))
        return text + _TYPED if "." in text and "e" not in text else text
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    text = "" if value is None else str(value).replace("\0", "")
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def read_number(cell: str, point: str) -> Number | None:
    """The number in a cell where `point` is the decimal mark, or None if there is none."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell.replace("²", "^2").replace("³", "^3"))
        cell = cell.translate(_SIGNS)
    cell = cell.strip()
    bracketed = cell.startswith("(") and cell.endswith(")")  # an accountant's minus sign
    found = _NUMBER.fullmatch(cell[1:-1] if bracketed else cell)
    if found is None:
        infinity = _INFINITY.fullmatch(cell)
        return infinity and Number(-math.inf if infinity[1] == "-" else math.inf)
    digits, unit = found["digits"], found["unit"] or ""
    signs = [found[part] for part in ("sign", "inner_sign", "last_sign") if found[part]]
    signs += ["-"] * bracketed
    if found["exponent"]:
        point = "," if "," in digits else "."
    if len(signs) > 1 or not _DIGITS[point].fullmatch(digits):
        return None
    if unit and not found["gap"] and not _ATTACHED_UNITS.fullmatch(unit):
        return None
    plain = re.sub(rf"[^\d{point}]", "", digits).replace(",", ".")
    value = float(plain + (found["exponent"] or ""))
    return Number(-value if signs == ["-"] else value, (found["currency"] or "") + unit)


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


@functools.lru_cache(maxsize=4096)
def any_number(cell: str) -> Number | None:
    """The number in a cell under either decimal mark. A bound such as `<0.5` counts as one."""
    if "_" not in cell:
        try:
            return Number(float(cell))
        except ValueError:
            pass
    cell = cell.strip().lstrip("<>≤≥=~")
    return read_number(cell, ".") or read_number(cell, ",")


def numbers_in(cells: Iterable[Any]) -> list[float]:
    """The bare number in each cell, or NaN. pandas' `to_numeric` crashes on some hashes."""
    found = (any_number(cell) if isinstance(cell, str) else None for cell in cells)
    return [number.value if number and not number.unit else math.nan for number in found]


class Missing:
    """The spellings of a missing cell: the usual ones, and the user's.

    Parameters
    ----------
    na_values : iterable of str
        Further spellings.
    """

    def __init__(self, na_values: Iterable[str]) -> None:
        given = {clean(value) for value in na_values}
        self.labels = MISSING_LABELS | {value.lower() for value in given}
        """The spellings in any column, in lower case."""
        self._numbers = MISSING_NUMBERS | self.labels
        self.exact = frozenset(
            spelled
            for value in self._numbers | given
            for spelled in (value, value.upper(), value.title())
        )
        """Enough of the spellings among numbers for a quick look-up of an unchanged cell."""
        numbers = (read_number(value, ".") or read_number(value, ",") for value in given)
        codes = {number.value for number in numbers if number is not None and not number.unit}
        self.codes = sorted(codes | {-code for code in codes if math.isinf(code)})
        """The user's codes as numbers, so that -200 also matches -200.0."""

    def label(self, cell: str) -> str | None:
        """A cell as a label, or None if it is missing.

        Parameters
        ----------
        cell : str
            As it stands in the file.
        """
        label = clean(cell)
        return None if label.lower() in self.labels else label

    def as_number(self, cell: str) -> bool:
        """Whether a cell among numbers is missing.

        Parameters
        ----------
        cell : str
            As it stands in the file.
        """
        return cell in self.exact or clean(cell).lower() in self._numbers
