"""A runner's whole state as named arrays, and back."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rljax._xla.arrays import as_numbers, is_key
from rljax._xla.packing import Packed, is_packed
from rljax.errors import InputError
from rljax.running import migrations
from rljax.running.sweep.layout import SHARE_FOR_STATES, Layout
from rljax.running.sweep.runner import Runner
from rljax.system import files
from rljax.types import PyTree

type Arrays = Mapping[str, Any]  # NumPy's, or `files.LargeArray`s.
type Reader = Callable[[Callable[[str], bool]], Arrays]  # Takes a test of the arrays' names.

STATUS_ARRAYS = frozenset({"position", "diverged"})  # All that `read_statuses` needs.
_HAS_ROWS = re.compile(r"metrics/|blocks/\d+/log/")  # A longer run has more of those.


def capture_progress(runner: Runner) -> dict[str, Any]:
    """What every process knows: the position, the metrics, and the parameters that are kept."""
    kept = {n: {str(label): x for label, x in own.items()} for n, own in runner.kept.items()}
    each = {"params": runner.last_params, "kept": kept, "statistics": as_bytes(runner.statistics)}
    each["kept_statistics"] = {
        n: as_bytes({str(label): text for label, text in own.items()})
        for n, own in runner.kept_statistics.items()
    }
    # A wave that was made longer has newer parameters than those with which it once ended.
    under_way = range(len(runner.grid.runs))[runner.wave] if runner.steps else ()
    for name in "params", "statistics":
        each[name] = {number: x for number, x in each[name].items() if number not in under_way}
    return named(_bookkeeping(runner) | each)


def capture_blocks(runner: Runner) -> dict[str, Any]:
    """The runs that this process has under way. Their whole states are not copied."""
    blocks = {block.index: block.carry for block in runner.blocks}
    params = dict(pair for block in runner.blocks for pair in block.params())
    statistics = as_bytes(runner.own_statistics())
    hosts = {
        f"blocks/{block.index}/host": as_bytes(
            json.dumps(block.host.session.capture(), default=np.ndarray.tolist)
        )
        for block in runner.blocks
        if block.host
    }
    return named({"blocks": blocks, "params": params, "statistics": statistics}) | hosts


def restore(runner: Runner, read: Reader) -> bool:
    """Puts a new runner where a captured one was. Says whether the runs are now longer."""
    arrays, history = read(lambda name: not is_about_blocks(name)), runner.history
    for name in (name.removeprefix("metrics/") for name in arrays if name.startswith("metrics/")):
        history.column(name)
    saved = {name: _read(arrays, name, like) for name, like in _bookkeeping(runner).items()}
    history.columns.update(saved["metrics"])  # In place, since JAX sorts a dict's keys.
    history.rows, history.diverged = saved["rows"], saved["diverged"]
    history.causes = saved["causes"]
    runner.first_run, runner.steps, *layout = saved["position"].tolist()
    runner.layout = _kept_layout(runner, Layout(*layout))
    runner.seconds = {name: float(value) for name, value in saved["seconds"].items()}
    runner.last_params = read_params(arrays, len(runner.grid.runs), runner.params_shapes)
    runner.kept = read_kept(arrays, runner.params_shapes)
    runner.statistics = read_statistics(arrays)
    runner.kept_statistics = read_kept_statistics(arrays)
    for number in np.flatnonzero(~history.diverged[: runner.first_run]).tolist():
        if number not in runner.last_params:
            raise InputError(f"the checkpoint does not fit this agent: params/{number} is missing")
    if runner.steps:
        restore_blocks(runner, read)
    return arrays["metrics/step"].shape != history.columns["step"].shape


def restore_blocks(runner: Runner, read: Reader) -> None:
    """Gives the current wave the state that it had after `runner.steps`."""
    runner.load_wave()
    own = {f"blocks/{block.index}" for block in runner.blocks}
    arrays = read(lambda name: "/".join(name.split("/")[:2]) in own)
    for block in runner.blocks:
        prefix = f"blocks/{block.index}"
        with jax.default_device(block.device):
            carry = _read(arrays, prefix, block.group.carry, block.leading_shape)
        text = arrays.get(f"{prefix}/host")
        host = migrations.host(arrays, prefix) if text is None else json.loads(bytes(text))
        block.restore(carry, host, runner.steps, runner.budget.total_steps)


def is_about_blocks(name: str) -> bool:
    """Whether the array of this name is part of the state of runs that are under way."""
    return name.startswith("blocks/")


def is_about_params(name: str) -> bool:
    """Whether the array of this name belongs to a policy: the newest, or one that was kept."""
    return name.startswith(("params/", "kept/", "statistics/", "kept_statistics/"))


def read_params(arrays: Arrays, count: int, shapes: Callable[[int], PyTree]) -> dict[int, PyTree]:
    """The newest parameters of those of `count` runs that have any, given each one's `shapes`."""
    saved = {name.split("/")[1] for name in arrays if name.startswith("params/")}
    numbers = (number for number in range(count) if str(number) in saved)
    return {number: _read(arrays, f"params/{number}", shapes(number)) for number in numbers}


def read_kept(
    arrays: Arrays, shapes: Callable[[int], PyTree]
) -> dict[int, dict[int | str, PyTree]]:
    """Each run's best and periodic parameters."""
    found = {tuple(name.split("/")[1:3]) for name in arrays if name.startswith("kept/")}
    kept: dict[int, dict[int | str, PyTree]] = {}
    for number, label in sorted(found, key=lambda pair: pair[1].rjust(20)):
        params = _read(arrays, f"kept/{number}/{label}", shapes(int(number)))
        kept.setdefault(int(number), {})[_label(label)] = params
    return kept


def read_statistics(arrays: Arrays) -> dict[int, str]:
    """Those of each run's normalising wrappers."""
    names = (name for name in arrays if name.startswith("statistics/"))
    return {int(name.partition("/")[2]): bytes(arrays[name]).decode() for name in names}


def read_kept_statistics(arrays: Arrays) -> dict[int, dict[int | str, str]]:
    """Those that go with each run's kept parameters."""
    kept: dict[int, dict[int | str, str]] = {}
    for name in (name for name in arrays if name.startswith("kept_statistics/")):
        _, number, label = name.split("/")
        kept.setdefault(int(number), {})[_label(label)] = bytes(arrays[name]).decode()
    return kept


def _label(text: str) -> int | str:
    return int(text) if text.isdigit() else text


def read_statuses(arrays: Arrays) -> dict[int, str]:
    """The status of each run that is over."""
    over = range(len(arrays["diverged"]))[: int(arrays["position"][0])]
    lost = np.flatnonzero(arrays["diverged"]).tolist()
    return dict.fromkeys(over, "finished") | dict.fromkeys(lost, "diverged")


def _kept_layout(runner: Runner, saved: Layout) -> Layout:
    """A checkpoint holds whole blocks of a whole wave, so neither can change."""
    asked, planned = runner.resources, runner.fitting_memory
    if asked.vmap_width not in (None, saved.block_width):
        raise InputError(f"cannot resume with another vmap_width than {saved.block_width}")
    share, limit = (1, "max_memory_gb") if asked.max_memory_gb else (SHARE_FOR_STATES, "memory")
    if planned.wave_size < share * saved.wave_size and not runner.done:
        raise InputError(f"{limit} is too low: the checkpoint holds {saved.wave_size} runs at once")
    return saved


def _bookkeeping(runner: Runner) -> dict[str, PyTree]:
    return {
        "position": np.array([runner.first_run, runner.steps, *runner.layout], np.int64),
        "seconds": {name: np.float64(value) for name, value in runner.seconds.items()},
        "metrics": runner.history.columns,
        "rows": runner.history.rows,
        "diverged": runner.history.diverged,
        "causes": runner.history.causes,
    }


def as_bytes(texts: PyTree) -> PyTree:
    """Each text in a pytree, as an array."""
    return jax.tree.map(lambda text: np.frombuffer(text.encode(), np.uint8), texts)


def named(tree: PyTree) -> dict[str, Any]:
    """A pytree's arrays, by their paths."""

    def unpacked(node: Any) -> Any:
        return node.replace(vector=np.array(node.vector)).unpack() if is_packed(node) else node

    leaves = jax.tree.leaves_with_path(jax.tree.map(unpacked, tree, is_leaf=is_packed))
    return {_name(path): as_numbers(leaf) for path, leaf in leaves}


def _name(path: Any, prefix: str = "") -> str:
    return f"{prefix}/{jax.tree_util.keystr(path, simple=True, separator='/')}".strip("/")


def _read(arrays: Arrays, prefix: str, like: PyTree, leading: tuple[int, ...] = ()) -> PyTree:
    def read(path: Any, node: Any) -> Any:
        reader = _read_packed if is_packed(node) else _read_array
        return reader(arrays, _name(path, prefix), node, leading)

    return jax.tree.map_with_path(read, like, is_leaf=is_packed)


def _read_packed(arrays: Arrays, name: str, like: Packed, leading: tuple[int, ...]) -> Packed:
    def read_former(number: int, shape: tuple[int, ...]) -> Any:
        spec = jax.ShapeDtypeStruct(like.vector.shape[:-1] + shape, like.vector.dtype)
        return _read_array(arrays, f"{name}/{number}", spec, leading)

    tree = jax.eval_shape(Packed.unpack, like)
    if all(_name(path, name) in arrays for path, _ in jax.tree.leaves_with_path(tree)):
        return like.refill(_read(arrays, name, tree, leading), leading)
    return like.refill(list(migrations.unpacked_moments(read_former, like.shapes)), leading)


def _read_array(arrays: Arrays, name: str, like: Any, leading: tuple[int, ...]) -> Any:
    raw = jax.eval_shape(as_numbers, like) if is_key(like) else like
    shape, saved = leading + raw.shape, migrations.saved_name(name, arrays)
    array = arrays[saved] if saved else migrations.added_array(name, shape, raw.dtype)
    if isinstance(array, np.ndarray) and _HAS_ROWS.match(name) and array.shape[-1:] < shape[-1:]:
        blank = np.nan if name.startswith("metrics/") and array.dtype.kind == "f" else 0
        more = [(0, 0)] * (array.ndim - 1) + [(0, shape[-1] - array.shape[-1])]
        array = np.pad(array, more, constant_values=blank)
    if array is None or (array.shape, array.itemsize) != (shape, raw.dtype.itemsize):
        raise InputError(f"the checkpoint does not fit this agent: {name} is missing or differs")
    # NumPy's format saves bfloat16 as plain bytes, hence the views.
    if isinstance(array, files.LargeArray):
        pieces, array = array.pieces(), jnp.zeros(shape, raw.dtype)
        for row, piece in pieces:
            array = _write_rows(array, piece.view(raw.dtype), row).block_until_ready()
    else:
        array = array.view(raw.dtype)
    return jax.random.wrap_key_data(array, dtype=like.dtype) if is_key(like) else array


@jax.jit(donate_argnums=0)
def _write_rows(array: jax.Array, rows: jax.Array, first: int) -> jax.Array:
    return jax.lax.dynamic_update_slice_in_dim(array, rows, first, 0)
