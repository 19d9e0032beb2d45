"""Reading files within limits, and writing ones that are whole or absent if the process dies."""

import contextlib
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from rljax.errors import InputError

PARTIAL_SUFFIX = ".partial"
MAX_TEXT_BYTES = 50 * 10**6
PIECE_BYTES = 2**26


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Opens a scratch file that takes `path`'s place once it is fully on disk."""
    scratch = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        with naming_errors(path), scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


@contextlib.contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Says which file a failed write was for, as the error of a full disk does not."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expands `~` as a shell does. `Path.expanduser` would raise on an unknown user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def make_folder(path: str | os.PathLike[str]) -> Path:
    """Makes a folder that a user has named, unless it is there."""
    refuse_file(folder := user_path(path))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def refuse_file(folder: Path) -> None:
    """Raises if a file has the name that a folder should have."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")


def write_bytes(path: Path, data: bytes) -> None:
    """Writes a file, atomically."""
    with replacing(path) as file:
        file.write(data)


def write_json(path: Path, data: Any) -> None:
    """Writes indented JSON, atomically."""
    write_bytes(path, json.dumps(data, indent=2).encode() + b"\n")


def read_text(path: Path) -> str:
    """Reads UTF-8 text, with or without a byte-order mark."""
    _require_within(path, MAX_TEXT_BYTES, _size(path))
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Writes an `.npz` file, atomically."""
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


class LargeArray(NamedTuple):
    """An array that is still in its `.npz` file, since memory might not hold it twice."""

    path: Path
    member: zipfile.ZipInfo
    shape: tuple[int, ...]
    itemsize: int

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        """Some rows at a time, as plain bytes, each with the number of its first row."""
        row_bytes = math.prod(self.shape[1:]) * self.itemsize
        count = max(1, PIECE_BYTES // row_bytes)
        with _archive(self.path) as archive, archive.open(self.member) as file:
            file.read(self.member.file_size - self.shape[0] * row_bytes)  # The header.
            for row in range(0, self.shape[0], count):
                piece = np.frombuffer(file.read(count * row_bytes), f"V{self.itemsize}")
                yield row, piece.reshape(-1, *self.shape[1:])


def read_arrays(
    path: Path,
    max_bytes: float = math.inf,
    is_wanted: Callable[[str], bool] = bool,
    may_wait: Callable[[str], bool] = lambda _: False,
) -> dict[str, Any]:
    """Reads the wanted arrays of an `.npz` file, checking each checksum and unpickling nothing.

    A large array that `may_wait` comes as a `LargeArray`.
    """

    def read(name: str, member: zipfile.ZipInfo) -> Any:
        with archive.open(member) as file:
            if member.file_size > PIECE_BYTES and may_wait(name):
                np.lib.format.read_magic(file)
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                return LargeArray(path, member, shape, dtype.itemsize)
            array = np.lib.format.read_array(file, allow_pickle=False)
            if file.read(1):  # The checksum is compared only at the end.
                raise zipfile.BadZipFile(f"{member.filename} is longer than its header says")
            return array

    with _archive(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.filelist}
        _require_within(path, max_bytes, sum(m.file_size for m in members.values()))
        return {name: read(name, member) for name, member in members.items() if is_wanted(name)}


@contextlib.contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    _size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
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
