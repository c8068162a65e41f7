"""Bytes to text. Short files give a detector little to go by."""

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from pythae_bf._utils.text import decode
from pythae_bf.errors import DataError
from tests.data.helpers import warned
from tests.wording import raises_with_flags

WESTERN = st.text("aeinrstäöüßéèêñçøåÆµ°²€", min_size=1, max_size=10)
WORLD = st.text("abcéжарβΩ高血压😊", min_size=1, max_size=6)
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
NUMBERS = "1.5,70\n2.25,82\n-4.5,65\n0.5,91\n"
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@with_fixtures
@given(WESTERN, st.integers(3, 4))
def test_a_short_windows_file_keeps_its_letters(read_text, name, rows):
    text = f"x{name},b\n" + "".join(NUMBERS.splitlines(keepends=True)[:rows])
    content = text.encode("cp1252")
    assume("\ufffd" in content.decode(errors="replace"))
    dataset = read_text(content)
    assert dataset.features == (f"x{name}", "b")
    assert warned(dataset, "Windows-1252")
    assert decode(content) == text


@with_fixtures
@given(WESTERN | WORLD, st.sampled_from(UNICODE))
def test_a_short_unicode_file_keeps_its_letters(read_text, name, encoding):
    text = f"x{name},b\n{NUMBERS}"
    dataset = read_text(text.encode(encoding))
    assert (dataset.features, dataset.warnings) == ((f"x{name}", "b"), [])
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("shift", range(4))
def test_a_long_file_may_be_judged_by_bytes_that_end_within_a_character(read_text, encoding, shift):
    rows = "".join(f"{'😊' * 3}{k},{k % 7}.5,{k % 5}\n" for k in range(600))
    for width in range(1 + shift, 18, 4):
        dataset = read_text(f"{'n' * width},é,b\n{rows}".encode(encoding))
        assert (dataset.features, dataset.warnings) == (("é", "b"), [])


def test_one_late_windows_letter_decides_for_the_whole_file(read_text):
    rows = "".join(f"r{k},{k % 7}.5,{k % 5}\n" for k in range(30_000))
    assert read_text(f"id,a,b\n{rows}Zoë,1,2\n".encode("cp1252")).ids[-1] == "Zoë"


def test_bytes_that_windows_leaves_undefined_keep_two_names_apart(read_text):
    assert read_text(b"a\x81,a\x8d\n" + NUMBERS.encode()).features == ("a\\x81", "a\\x8d")


def test_a_wrong_encoding_by_option_is_named(read_text):
    with raises_with_flags(DataError, match=r"not valid utf-8.*--encoding"):
        read_text(f"é,b\n{NUMBERS}".encode("cp1252"), encoding="utf-8")
