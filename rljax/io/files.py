"""Files that are whole or absent, whenever the process dies."""

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from rljax.errors import InputError

PARTIAL_SUFFIX = ".partial"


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


def write_json(path: Path, data: Any) -> None:
    """Writes indented JSON, atomically."""
    with replacing(path) as file:
        file.write(json.dumps(data, indent=2).encode() + b"\n")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Reads a whole `.npz` file, checking every checksum and unpickling nothing."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if damaged := archive.zip.testzip():  # type: ignore[union-attr]
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
            return dict(archive)
    except Exception as error:  # Damage surfaces as a dozen kinds of error from zipfile and NumPy.
        raise InputError(f"{path} is damaged or cannot be read: {error}") from error
