"""Downloading a file so that an interrupted download goes on, and is never taken for whole."""

import hashlib
import http.client
import re
import urllib.error
import urllib.request
from pathlib import Path

from tqdm import tqdm

from pythae_bf._utils.files import PARTIAL_SUFFIX
from pythae_bf.data.cache import writing
from pythae_bf.errors import DataError

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 30
_BLOCK_BYTES = 2**16
_RANGE_REFUSED = 416
_PARTIAL_CONTENT = 206


class _Interrupted(Exception):
    """The network failed, and another attempt may do better."""


def fetch(url: str, path: Path, md5: str | None = None) -> Path:
    """Download `url` to `path`, unless that is there already."""
    if path.is_file():
        return path
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    cure = "download it yourself and pass its folder, as in --set data.options.folder=FOLDER"
    with writing(path):
        for attempt in range(1, _ATTEMPTS + 1):
            if path.is_file():
                break
            try:
                _continue_download(url, partial)
            except _Interrupted as error:
                if attempt < _ATTEMPTS:
                    continue
                raise DataError(
                    f"Could not download {url}: {error}. Run the command again to go on from "
                    f"where it stopped, or {cure}."
                ) from None
            if fault := _fault(partial, md5):
                partial.unlink()
                raise DataError(f"The download from {url} {fault}. Try again, or {cure}.")
            partial.replace(path)
    return path


def _continue_download(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
    except (OSError, http.client.HTTPException) as error:
        if getattr(error, "code", None) == _RANGE_REFUSED:
            partial.unlink(missing_ok=True)
        raise _Interrupted(
            error if hasattr(error, "code") else getattr(error, "reason", error)
        ) from None
    with response:
        if response.status != _PARTIAL_CONTENT:
            have = 0
        elif not re.match(rf"bytes {have}-", response.headers.get("Content-Range", "")):
            partial.unlink(missing_ok=True)
            raise _Interrupted("the server sent another part than was asked for")
        total = None if response.length is None else have + response.length
        with (
            partial.open("ab" if have else "wb") as stream,
            tqdm(
                desc=partial.stem,
                total=total,
                initial=have,
                unit="B",
                unit_scale=True,
                disable=None,
            ) as bar,
        ):
            while block := _next_block(response):
                have += stream.write(block)
                bar.update(len(block))
    if total is not None and have < total:
        raise _Interrupted(f"the connection closed after {have:,} of {total:,} bytes")


def _next_block(response: http.client.HTTPResponse) -> bytes:
    try:
        return response.read1(_BLOCK_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise _Interrupted(error) from None


def _fault(path: Path, md5: str | None) -> str | None:
    with path.open("rb") as stream:
        if stream.peek(1).lstrip()[:1] in (b"<", b""):
            return "is a web page or empty, and not the data"
        if md5 is None:
            return None
        digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    return None if digest == md5 else f"has the MD5 sum {digest}, and the publisher's is {md5}"
