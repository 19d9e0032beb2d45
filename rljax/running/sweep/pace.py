"""How much work goes into one call of a compiled program."""

from collections.abc import Iterable

# A chunk is short enough to answer Ctrl-C, and long enough to hide the cost of its calls.
CHUNK_SECONDS = 0.25
FIRST_STEPS, _MOST_GROWTH = 500, 8


def chunk_seconds(num_blocks: int) -> float:
    """How long a chunk should last that makes one call for each block."""
    return max(CHUNK_SECONDS, min(0.005 * num_blocks, 2), 0.001 * num_blocks)


def next_length(length: int, steps: int, seconds: float, aim: float = CHUNK_SECONDS) -> int:
    """The steps to ask for next, after a request for `length` took `seconds` for `steps`."""
    return max(1, int(min(steps * aim / seconds, length * _MOST_GROWTH)))


def within_warm_up(length: int, steps: int, warm_ups: Iterable[int]) -> int:
    """Shortens a chunk that starts at `steps`, so that the first one which learns is short too.

    Steps are far cheaper until a warm-up ends, so their pace says nothing of what follows.
    """
    limits = [max(end - steps, FIRST_STEPS) for end in warm_ups if steps < end + FIRST_STEPS]
    return min([length, *limits])
