"""How much memory there is, and refusing what would need more."""

import math
from pathlib import Path
from typing import Any

import jax
import psutil

from rljax.errors import InputError

GB = 1e9
_RESERVE = 10**9  # For the compiler, threads, checkpoints and pictures.

_OWN_GROUP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def of_host() -> int:
    """The machine's bytes, or fewer if a container, a SLURM job or `ulimit -v` allows fewer."""
    return min(limit for limit, _ in _limits())


def of_device(device: Any) -> int:
    """The bytes that a device's arrays may take."""
    # Some allocators keep no statistics. The host's size then stands in, and XLA has the last word.
    return (device.memory_stats() or {}).get("bytes_limit") or of_host()


def free_on(device: Any = None) -> int:
    """The bytes that new arrays can have now, on a device or else on the host."""
    if device is not None and device.platform != "cpu":
        return of_device(device) - (device.memory_stats() or {}).get("bytes_in_use", 0)
    free = min(limit - used for limit, used in _limits())
    return max(free - _RESERVE, free // 3, 1)


def _limits() -> list[tuple[int, int]]:
    """Each limit on the host's memory, with the bytes that already count against it."""
    machine, own = psutil.virtual_memory(), psutil.Process().memory_info()
    limits = [(machine.total, machine.total - machine.available)]
    if psutil.LINUX:
        limits.append((psutil.Process().rlimit(psutil.RLIMIT_AS)[0], own.vms))
    if _OWN_GROUP.exists():
        group = _GROUPS / _OWN_GROUP.read_text().partition("0::/")[2].partition("\n")[0]
        files = (folder / "memory.max" for folder in (group, *group.parents))
        texts = [file.read_text().strip() for file in files if file.exists()]
        limits += [(int(text), own.rss) for text in texts if text.isdigit()]
    return [(limit, used) for limit, used in limits if limit > 0]


def taken_by(tree: Any) -> int:
    """The bytes of a pytree of arrays, or of their shapes."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def require(what: str, needed: int, available: int | None = None) -> None:
    """Refuses a request for more bytes than are free, by default in the host's memory."""
    available = available or free_on()
    if needed > available:
        raise InputError(f"{what} needs {spell(needed)} of memory, and there is {spell(available)}")


def spell(size: int) -> str:
    """Bytes as gigabytes."""
    return f"{size / GB:,.0f} GB" if size >= 100 * GB else f"{size / GB:.3g} GB"
