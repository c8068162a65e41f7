"""The one reader of stored JSON."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pythae_bf._utils.versioned import read_json
from pythae_bf.errors import FolderError


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "is missing.*Mend it"),
        ("[1]", "is damaged.*Mend it"),
        ("[" * 100_000, "is damaged.*Mend it"),
        ('{"a": 1}', "not written by pythae-bf.*Mend it"),
        ('{"format_version": "1", "a": 1}', "not written by pythae-bf"),
        ('{"format_version": 2}', r"is damaged \(it has no 'a'\)"),
        ('{"format_version": 3}', "format version 3.*up to 2. Upgrade"),
    ],
    ids=["missing", "list", "nested", "no version", "text version", "no key", "newer"],
)
def test_a_bad_file_is_refused_with_its_cause_and_cure(content, message, tmp_path):
    path = tmp_path / "stored.json"
    if content is not None:
        path.write_text(content)
    with pytest.raises(FolderError, match=message):
        read_json(path, FolderError, "Mend it.", version=2, parse=lambda values: values["a"])


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.dictionaries(st.text(), st.text() | st.integers()), st.integers(1, 2), st.data())
def test_a_whole_file_is_read_back_and_one_cut_short_is_damaged(
    tmp_path_factory, values, version, data
):
    path = tmp_path_factory.mktemp("versioned") / "stored.json"
    values["format_version"] = version
    content = json.dumps(values, ensure_ascii=False).encode()
    path.write_bytes(content)
    assert read_json(path, FolderError, version=2) == values
    path.write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(FolderError, match="is damaged"):
        read_json(path, FolderError, version=2)
