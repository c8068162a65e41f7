"""How much memory there is, and what to do when it is too little."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pythae_bf.notices import Advice, Notice, advise

LESS_DATA = (
    advise("To keep only the most variable features, pass {}.", top_features=None),
    advise("To use a sample of the rows, pass {}.", limit=None),
)
OUT_OF_MEMORY = Notice(
    "The memory ran out. Run the same command again to resume.",
    Advice("To use fewer workers, which need less memory, lower {}.", {"jobs": None}),
    *LESS_DATA,
)

# For each version of control groups: its name for the controller, its folder and its file.
_CGROUPS = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


def memory_limit(root: Path = Path("/")) -> float:
    """The machine's bytes of memory, or a container's or batch job's. Infinite if unknown."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _cgroup_files(root):
        with suppress(OSError, ValueError):  # "max" is no limit
            limits.append(int(path.read_bytes()))
    return min(limit for limit in limits if limit > 0)


def _cgroup_files(root: Path) -> list[Path]:
    """The limits of this process's control groups, and of those above, which hold for it too."""
    files = []
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines():
            _, controller, group = line.split(":", 2)
            if controller in _CGROUPS:
                (folder, name), own = _CGROUPS[controller], PurePosixPath(group.lstrip("/"))
                files += [root / "sys/fs/cgroup" / folder / g / name for g in (own, *own.parents)]
    return files


def shortage(needed: float, limit: float) -> str:
    """The two amounts, as the end of a sentence."""
    return (
        f"at least {needed / 1e9:,.1f} GB of memory, and only {limit / 1e9:,.1f} GB are available"
    )


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch raises a plain RuntimeError on the CPU, and a subclass of it on a GPU."""
    marks = ("DefaultCPUAllocator", "out of memory")
    said = isinstance(error, RuntimeError) and any(mark in str(error) for mark in marks)
    return said or isinstance(error, MemoryError)
