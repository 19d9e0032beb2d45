"""checkpoint.npz and, while several processes share a wave, the other processes' shards."""

import re
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from rljax.errors import InputError
from rljax.running import cluster
from rljax.running.sweep import snapshot
from rljax.running.sweep.runner import Runner
from rljax.system import files

FILE_NAME = "checkpoint.npz"
_SHARD = re.compile(rf"checkpoint-\d+-\d+-\d+\.npz({re.escape(files.PARTIAL_SUFFIX)})?")


def save(folder: Path, runner: Runner, run_id: str, shelved: dict[int, int]) -> None:
    """Replaces the checkpoint. The main file names the other files, and so is written last."""
    # The position is in a shard's name, so that the last whole checkpoint keeps its own.
    others = range(1, jax.process_count() if runner.steps else 1)
    shards = [f"checkpoint-{runner.first_run}-{runner.steps}-{number}.npz" for number in others]
    arrays = {"run_id": np.array(run_id), **snapshot.capture_blocks(runner)}
    if shards and not cluster.is_leader():
        files.write_arrays(folder / shards[jax.process_index() - 1], arrays)
    cluster.exchange(None)
    if cluster.is_leader():
        arrays |= {"shards": np.array(shards, str), **snapshot.capture_progress(runner)}
        arrays["shelved"] = np.array(list(shelved.items()), np.int64).reshape(-1, 2)
        files.write_arrays(folder / FILE_NAME, arrays)
    cluster.exchange(None)
    for path in folder.glob("checkpoint-*"):
        if _SHARD.fullmatch(path.name) and path.name not in shards:
            path.unlink(missing_ok=True)


def read(folder: Path, run_id: str, is_wanted: Callable[[str], bool]) -> dict[str, np.ndarray]:
    """The wanted arrays, from the main file and every shard."""
    arrays = read_file(folder / FILE_NAME, run_id, is_wanted)
    shards = [str(name) for name in np.ravel(arrays.get("shards", [None]))]
    if not all(map(_SHARD.fullmatch, shards)):
        raise InputError(f"{folder / FILE_NAME} is damaged: it does not list its shards")
    for name in shards:
        arrays |= read_file(folder / name, run_id, is_wanted)
    return arrays


def read_file(path: Path, run_id: str, is_wanted: Callable[[str], bool]) -> dict[str, np.ndarray]:
    """The wanted arrays of one file, which must be of this run."""
    arrays = files.read_arrays(
        path,
        is_wanted=lambda key: key in ("run_id", "shards") or is_wanted(key),
        may_wait=lambda key: snapshot.is_about_blocks(key) and not key.endswith("/host"),
    )
    if str(arrays.get("run_id")) != run_id:
        raise InputError(f"{path} is from another run than its config")
    return arrays


def read_statuses(folder: Path) -> dict[int, str]:
    """The status of each run that was over at the last checkpoint, if there is one."""
    if not (path := folder / FILE_NAME).exists():
        return {}
    arrays = files.read_arrays(path, is_wanted=snapshot.STATUS_ARRAYS.__contains__)
    if arrays.keys() != snapshot.STATUS_ARRAYS or any(
        array.ndim != 1 or not array.size for array in arrays.values()
    ):
        raise InputError(f"{path} is damaged, or is not an rljax checkpoint")
    return snapshot.read_statuses(arrays)
