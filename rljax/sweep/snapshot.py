"""A runner's whole state as named arrays, and back."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from rljax.errors import InputError
from rljax.sweep.layout import Layout
from rljax.sweep.runner import Runner
from rljax.types import PyTree


def capture(runner: Runner) -> dict[str, Any]:
    """Names every array that resuming needs. Device arrays are not copied."""
    trees = {
        **_bookkeeping(runner),
        "params": runner.final_params,
        "blocks": [block.carry for block in runner.blocks],
    }
    return {_name(path): _raw(leaf) for path, leaf in jax.tree.leaves_with_path(trees)}


def restore(runner: Runner, arrays: Mapping[str, np.ndarray]) -> None:
    """Puts a new runner where a captured one was."""
    saved = {name: _read(arrays, name, like) for name, like in _bookkeeping(runner).items()}
    history = runner.history
    history.columns.update(saved["metrics"])  # In place, since JAX sorts a dict's keys.
    history.rows, history.diverged = saved["rows"], saved["diverged"]
    runner.first_run, runner.steps, *layout = saved["position"].tolist()
    runner.layout = _kept_layout(runner, Layout(*layout))
    runner.seconds = {name: float(value) for name, value in saved["seconds"].items()}
    for run in runner.grid.runs[: runner.first_run]:
        if not history.diverged[run.number]:
            like = runner.groups[run.variant].carry.state.agent.params
            runner.final_params[run.number] = _read(arrays, f"params/{run.number}", like)
    if runner.steps:
        runner.load_wave()
    for index, block in enumerate(runner.blocks):
        carry = _read(arrays, f"blocks/{index}", block.group.carry, block.leading_shape)
        block.carry = jax.device_put(carry, block.device)


def _kept_layout(runner: Runner, saved: Layout) -> Layout:
    """A checkpoint holds whole blocks of a whole wave, so neither can change."""
    asked, planned = runner.resources, runner.layout
    if asked.vmap_width not in (None, saved.block_width):
        raise InputError(f"cannot resume with another vmap_width than {saved.block_width}")
    if asked.max_memory_gb is not None and planned.wave_size < saved.wave_size and not runner.done:
        raise InputError(
            f"max_memory_gb is too low: the checkpoint holds {saved.wave_size} runs at once"
        )
    return saved


def _bookkeeping(runner: Runner) -> dict[str, PyTree]:
    return {
        "position": np.array([runner.first_run, runner.steps, *runner.layout], np.int64),
        "seconds": {name: np.float64(value) for name, value in runner.seconds.items()},
        "metrics": runner.history.columns,
        "rows": runner.history.rows,
        "diverged": runner.history.diverged,
    }


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _raw(leaf: Any) -> Any:
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf


def _read(
    arrays: Mapping[str, np.ndarray], prefix: str, like: PyTree, leading: tuple[int, ...] = ()
) -> PyTree:
    def read(path: Any, leaf: Any) -> Any:
        name = f"{prefix}/{_name(path)}".rstrip("/")
        raw = jax.eval_shape(_raw, leaf) if _is_key(leaf) else leaf
        array = arrays.get(name)
        if array is None or (array.shape, array.itemsize) != (
            leading + raw.shape,
            raw.dtype.itemsize,
        ):
            raise InputError(
                f"the checkpoint does not fit this agent: {name} is missing or differs"
            )
        array = array.view(raw.dtype)  # NumPy's format saves bfloat16 as plain bytes.
        return jax.random.wrap_key_data(array, dtype=leaf.dtype) if _is_key(leaf) else array

    return jax.tree.map_with_path(read, like)
