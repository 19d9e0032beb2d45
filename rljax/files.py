"""Reading files within limits, and writing ones that are whole or absent if the process dies."""

import contextlib
import json
import math
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from rljax.errors import InputError

PARTIAL_SUFFIX = ".partial"
MAX_TEXT_BYTES = 50 * 10**6


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Opens a scratch file that takes `path`'s place once it is fully on disk."""
    scratch = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expands `~` as a shell does. `Path.expanduser` would raise on an unknown user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def write_json(path: Path, data: Any) -> None:
    """Writes indented JSON, atomically."""
    with replacing(path) as file:
        file.write(json.dumps(data, indent=2).encode() + b"\n")


def read_text(path: Path) -> str:
    """Reads UTF-8 text, with or without a byte-order mark."""
    _require_within(path, MAX_TEXT_BYTES, _size(path))
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None


def read_arrays(path: Path, max_bytes: float = math.inf) -> dict[str, np.ndarray]:
    """Reads a whole `.npz` file, checking every checksum and unpickling nothing."""
    _size(path)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            members: Any = archive.zip
            _require_within(path, max_bytes, sum(m.file_size for m in members.infolist()))
            if damaged := members.testzip():
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            return {name: np.asarray(array) for name, array in archive.items()}
    except InputError:
        raise
    except Exception as error:  # Damage surfaces as a dozen kinds of error from zipfile and NumPy.
        raise InputError(f"{path} is damaged or cannot be read: {error}") from error


def _size(path: Path) -> int:
    if not path.is_file():
        raise InputError(f"{path} is not a file that exists")
    return path.stat().st_size


def _require_within(path: Path, limit: float, size: int) -> None:
    if size > limit:
        raise InputError(
            f"{path} holds {size / 1e6:,.0f} MB, and the limit is {limit / 1e6:,.0f} MB"
        )
