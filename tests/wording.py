"""Checking an error in the words that the command line gives it."""

import re
from contextlib import contextmanager

import pytest

from pythae_bf.errors import notice_of
from pythae_bf.notices import as_flags


def flagged(message):
    return notice_of(message).worded(as_flags)


@contextmanager
def raises_with_flags(kind, match=""):
    with pytest.raises(kind) as caught:
        yield caught
    assert re.search(match, flagged(caught.value))
