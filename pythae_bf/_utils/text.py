"""Turning bytes into text."""

import math

from charset_normalizer import from_bytes

WESTERN = "cp1252"
"""What Windows writes in Western Europe and the Americas."""


def detect_encoding(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, whichever decodes `content`, and otherwise `WESTERN`."""
    # A few names among many digits cannot tell code pages apart, so only one code page is tried.
    # Most bytes decode as UTF-16, which without its mark is believable only among many zeros.
    unmarked = ["utf_16_le", "utf_16_be"] if content.count(0) * 4 > len(content) else ["utf_8"]
    found = from_bytes(content, cp_isolation=["utf_16", "utf_32", *unmarked], threshold=math.inf)
    best = found.best()
    return WESTERN if best is None else best.encoding


def decode(content: bytes) -> str:
    """The text of a whole file, without a byte-order mark.

    Parameters
    ----------
    content : bytes
        A whole file.
    """
    return content.decode(detect_encoding(content), "replace").removeprefix("\ufeff")
