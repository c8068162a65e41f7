"""Numbers and lists, written for people."""

import math
from collections.abc import Iterable

ABSENT = "–"
LONGEST_NAME = 120
"""A sentence cuts only names that are longer than this."""
_MINUS = "−"
_MOST_PLACES = 6
_SPELLED_OUT = {
    "FVH-LT": "feature variance heterogeneity via latent traversal",
    "DBSR-LS": "dirty block sparse regression in latent space",
    "Additive DBSR": "additive dirty block sparse regression",
}


def number(value: float | None, digits: int = 3) -> str:
    """`digits` significant digits, with an exponent only for the very large and very small."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if value == 0:
        return "0"
    exponent = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    if -4 <= exponent < 7:
        return fixed(value, max(0, digits - 1 - exponent))
    return f"{value:.1e}".replace("-", _MINUS)


def fixed(value: float | None, places: int = 2) -> str:
    """`places` decimals, and never a negative zero."""
    if value is None or not math.isfinite(value):
        return ABSENT
    return f"{value:z,.{places}f}".replace("-", _MINUS)


def percent(share: float | None) -> str:
    """A share as a percentage, with a decimal where rounding would mislead."""
    if share is None or not math.isfinite(share):
        return ABSENT
    return f"{fixed(100 * share, 0 if 0.095 <= abs(share) < 0.995 else 1)}%"


def places_apart(value: float | None, limits: Iterable[float | None], places: int = 2) -> int:
    """So many decimals, or more if `value` would otherwise be shown as equal to one of `limits`."""
    others = [limit for limit in limits if limit is not None and limit != value]
    while places < _MOST_PLACES and fixed(value, places) in (fixed(one, places) for one in others):
        places += 1
    return places


def p_value(p: float) -> str:
    """Never rounded onto a level that it does not meet."""
    return "< 0.001" if p < 0.001 else fixed(p, places_apart(p, (0.01, 0.05), 3))


def in_prose(items: Iterable[str], most: int = 8) -> str:
    """`a, b and c`; past `most` items, the rest are counted."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} others"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def setting(value: object) -> str:
    """Any JSON value, without Python's quotes and brackets."""
    if isinstance(value, dict):
        return "; ".join(f"{key}: {setting(part)}" for key, part in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(setting, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    return ABSENT if value is None else str(value)


def measure_title(key: str) -> str:
    """What to call a score, given its name in a comparison, such as `lssi.fvh_lt` or `mig.mig`."""
    kind, _, rest = key.partition(".")
    if not rest:
        return {"reconstruction_l2": "Reconstruction error"}.get(key, key)
    if kind in ("lssi", "lssi_info"):
        return f"LSSI{kind.removeprefix('lssi')} ({rest})"
    return rest if rest == kind else f"{rest} ({kind})"


def spelled_out(title: str) -> str:
    """An evaluator's title, followed by what its letters stand for."""
    words = _SPELLED_OUT.get(title.partition(":")[0])
    return f"{title} ({words})" if words else title


def shortened(name: str, length: int) -> str:
    """A name on one line. Its middle is cut, since similar names tend to differ at the end."""
    name = " ".join(name.split())
    if len(name) <= length:
        return name
    tail = length // 3
    return f"{name[: length - tail - 1]}…{name[-tail:]}"
