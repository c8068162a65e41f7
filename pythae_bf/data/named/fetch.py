"""Downloading a file, so that a broken download is never taken for the data."""

import sys
from pathlib import Path

import pooch

from pythae_bf.errors import DataError
from pythae_bf.io.cache import writing
from pythae_bf.notices import Advice


def fetch(url: str, path: Path, md5: str | None = None) -> Path:
    """Download `url` to `path` in up to three attempts, unless that is there already."""
    if path.is_file():
        return path
    registry = {path.name: md5 and f"md5:{md5}"}
    source = pooch.Pooch(path.parent, "", registry, {path.name: url}, retry_if_failed=2)
    with writing(path):
        try:
            source.fetch(path.name, downloader=_download)
        except (OSError, ValueError) as error:
            raise DataError(
                f"Could not download {url}: {str(error).rstrip('.')}. Try again.",
                Advice("Or download it yourself, and pass {}.", {"data.options.folder": "FOLDER"}),
            ) from None
    return path


def _download(url: str, file: str, source: pooch.Pooch) -> None:
    download = pooch.HTTPDownloader(sys.stderr.isatty(), chunk_size=2**16, timeout=30)
    download(url, file, source)
    with Path(file).open("rb") as stream:
        if stream.peek().lstrip()[:1] in (b"<", b""):
            raise ValueError("it is a web page or empty, and not the data")
