"""Readers: further formats of files, and what particular tools put into the general ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pythae_bf.api.component import Component


class Reader(Component):
    """Knows the files of one format or tool. `pythae_bf.io` has the types and parts to build on.

    For a format of its own, override `accepts` and `read`. For a tool that writes CSV, Excel or
    another general format, override `find_preamble` or `interpret`. Your own readers are asked
    before the installed ones, and all before the general formats.
    """

    def accepts(self, path: Path) -> bool:
        """Whether to call `read`. It is asked of every source that is a path, so keep it quick.

        Parameters
        ----------
        path : Path
            A file or a folder. An archive of several files is also offered unpacked, as a folder.
        """
        return False

    def read(self, path: Path, options: Any) -> Any:
        """A `Table`, or a DataFrame or an array to make one of. None leaves the path to others.

        Parameters
        ----------
        path, options : Path and DataOptions
            What `accepts` took, and the config's data section. Raise `DataError` for a bad file.
        """
        raise NotImplementedError(
            f"{type(self).__name__} accepts {path.name}, but does not define the method read."
        )

    def find_preamble(self, head: Sequence[Any], source: str) -> Any:
        """The `Preamble` that the tool puts above its data, or None. `as_is` skips this.

        Parameters
        ----------
        head, source : sequence of Record, and str
            The first rows of a text file, a sheet or a DataFrame, and its name for messages.
        """
        return None

    def interpret(self, table: Any, options: Any) -> Any:
        """The table, with what the tool's own columns and rows mean. `as_is` skips this.

        Parameters
        ----------
        table, options : Table and DataOptions
            Any table that was read, which may be changed in place, and the data section.
        """
        return table
