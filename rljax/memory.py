"""How much memory there is, and refusing what would need more."""

import math
from pathlib import Path
from typing import Any

import jax
import psutil

from rljax.errors import InputError

GB = 1e9

_OWN_GROUP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def of_host() -> int:
    """The machine's bytes, or fewer if a container, a SLURM job or `ulimit -v` allows fewer."""
    limits = [psutil.virtual_memory().total]
    if psutil.LINUX:
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    if _OWN_GROUP.exists():
        group = _GROUPS / _OWN_GROUP.read_text().partition("0::/")[2].partition("\n")[0]
        files = (folder / "memory.max" for folder in (group, *group.parents))
        texts = [file.read_text().strip() for file in files if file.exists()]
        limits += map(int, filter(str.isdigit, texts))
    return min(limit for limit in limits if limit > 0)


def of_device(device: Any) -> int:
    """The bytes that a device's arrays may take."""
    return of_host() if device.platform == "cpu" else device.memory_stats()["bytes_limit"]


def taken_by(tree: Any) -> int:
    """The bytes of a pytree of arrays, or of their shapes."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def require(what: str, needed: int, available: int | None = None) -> None:
    """Refuses a request for more bytes than there are, by default in the host's memory."""
    available = available or of_host()
    if needed > available:
        raise InputError(f"{what} needs {spell(needed)} of memory, and there is {spell(available)}")


def spell(size: int) -> str:
    """Bytes as gigabytes."""
    return f"{size / GB:,.0f} GB" if size >= 100 * GB else f"{size / GB:.3g} GB"
