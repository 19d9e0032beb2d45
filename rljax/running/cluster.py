"""The processes that share a sweep through `jax.distributed`. One process alone counts too.

Every process must make the same calls here, in the same order.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from flax import serialization

from rljax._xla.callbacks import all_gather
from rljax.errors import InputError
from rljax.system import signals

# Messages are padded to a few sizes, since each size compiles, and sent in pieces.
_SMALLEST_PIECE, _LARGEST_PIECE = 2**12, 2**22


class ClusterError(ConnectionError):
    """Another process has failed."""


class LostProcessError(ClusterError):
    """Another process has died without a word."""


def join_cluster(
    coordinator: str | None = None, num_processes: int | None = None, process_id: int | None = None
) -> None:
    """Connects this process to the others, so that `rljax.train` shares each sweep among them.

    Call it before any JAX computation. Under SLURM or Open MPI, JAX finds all three arguments.

    Args:
        coordinator: `HOST:PORT`, at which process 0 listens.
        num_processes: How many there are.
        process_id: This one's number, from 0.
    """
    if coordinator is not None and not re.fullmatch(r".+:\d+", coordinator):
        raise InputError(f"coordinator must be HOST:PORT, not {coordinator!r}")
    if num_processes is not None and not 0 <= (process_id or 0) < num_processes:
        raise InputError(f"process_id must be from 0 to {num_processes - 1}, not {process_id}")
    # That service would take SIGTERM, which is how a scheduler asks for a checkpoint.
    jax.config.update("jax_enable_preemption_service", False)
    # JAX listens on every interface, even for processes that are all on this machine.
    is_local = coordinator is not None and coordinator.startswith(("localhost:", "127.", "[::1]"))
    try:
        jax.distributed.initialize(
            coordinator,
            num_processes,
            process_id,
            coordinator_bind_address=coordinator if is_local else None,
        )
    except ValueError as error:
        raise InputError(
            "outside srun or mpirun, several processes need coordinator, num_processes and "
            "process_id"
        ) from error


def is_leader() -> bool:
    """Whether this is the process that writes and reports."""
    return jax.process_index() == 0


def exchange(message: Any) -> list[Any]:
    """Every process's message, in order. One may hold dicts, lists, text, numbers and arrays."""
    if jax.process_count() == 1:
        return [message]
    envelopes = _all_gather({"message": message})
    for number, envelope in enumerate(envelopes):
        if "failure" in envelope:
            raise ClusterError(f"process {number} stopped: {envelope['failure']}")
    return [envelope["message"] for envelope in envelopes]


def from_leader(message: Any) -> Any:
    """The leader's message."""
    return exchange(message)[0]


@contextlib.contextmanager
def failing_together() -> Iterator[None]:
    """Passes an error on to the others, who would otherwise wait for this process for ever."""
    try:
        yield
    except BaseException as error:
        is_known = isinstance(error, ClusterError) or hasattr(error, "is_passed_on")
        if jax.distributed.is_initialized() and not is_known:
            error.is_passed_on = True  # type: ignore[attr-defined]
            with contextlib.suppress(ClusterError):
                _all_gather({"failure": str(error) or type(error).__name__})
        raise
    exchange(None)


def _all_gather(envelope: dict[str, Any]) -> list[dict[str, Any]]:
    data = np.frombuffer(serialization.msgpack_serialize(envelope), np.uint8)
    try:
        with signals.deferred():  # Leaving half-way would put the processes out of step.
            sizes = all_gather(np.array([len(data)]).view(np.uint8)).view(int).ravel()
            longest = int(sizes.max())
            size = min(max(1 << longest.bit_length(), _SMALLEST_PIECE), _LARGEST_PIECE)
            pieces = np.pad(data, (0, longest + -longest % size - len(data))).reshape(-1, size)
            received = np.hstack([all_gather(piece) for piece in pieces])
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise LostProcessError("another process has died, or cannot be reached") from error
    rows = zip(received, sizes, strict=True)
    return [serialization.msgpack_restore(row[:size].tobytes()) for row, size in rows]
