"""The processes that share a sweep through `jax.distributed`. One process alone is a team too.

Every member must make the same calls here, in the same order.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from flax import serialization

from rljax import signals

# Messages are padded to a few sizes, since each size compiles, and sent in pieces.
_SMALLEST_PIECE, _LARGEST_PIECE = 2**12, 2**22


class TeamError(ConnectionError):
    """Another process has failed."""


class LostProcessError(TeamError):
    """Another process has died without a word."""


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
            raise TeamError(f"process {number} stopped: {envelope['failure']}")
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
        is_known = isinstance(error, TeamError) or hasattr(error, "is_passed_on")
        if jax.distributed.is_initialized() and not is_known:
            error.is_passed_on = True  # type: ignore[attr-defined]
            with contextlib.suppress(TeamError):
                _all_gather({"failure": str(error) or type(error).__name__})
        raise
    exchange(None)


def _all_gather(envelope: dict[str, Any]) -> list[dict[str, Any]]:
    from jax.experimental.multihost_utils import process_allgather

    data = np.frombuffer(serialization.msgpack_serialize(envelope), np.uint8)
    try:
        with signals.deferred():  # Leaving half-way would put the processes out of step.
            sizes = process_allgather(np.array([len(data)]).view(np.uint8)).view(int).ravel()
            longest = int(sizes.max())
            size = min(max(1 << longest.bit_length(), _SMALLEST_PIECE), _LARGEST_PIECE)
            pieces = np.pad(data, (0, longest + -longest % size - len(data))).reshape(-1, size)
            received = np.hstack([process_allgather(piece) for piece in pieces])
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise LostProcessError("another process has died, or cannot be reached") from error
    rows = zip(received, sizes, strict=True)
    return [serialization.msgpack_restore(row[:size].tobytes()) for row, size in rows]
