"""How much work goes into one call of a compiled program."""

# A chunk is short enough to answer Ctrl-C, and long enough to hide the cost of its calls.
CHUNK_SECONDS = 0.25
_MOST_GROWTH = 8


def chunk_seconds(num_blocks: int) -> float:
    """How long a chunk should last that makes one call for each block."""
    return max(CHUNK_SECONDS, min(0.005 * num_blocks, 2), 0.001 * num_blocks)


def next_length(length: int, steps: int, seconds: float, aim: float = CHUNK_SECONDS) -> int:
    """The steps to ask for next, after a request for `length` took `seconds` for `steps`."""
    return max(1, int(min(steps * aim / seconds, length * _MOST_GROWTH)))
