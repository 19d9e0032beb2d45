"""Experience replay: a ring of any pytree, priorities over it, and transitions read from it."""

from rljax.replay.experience import Batch, Experience
from rljax.replay.priorities import Priorities
from rljax.replay.ring import Replay

__all__ = ["Batch", "Experience", "Priorities", "Replay"]
