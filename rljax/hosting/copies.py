"""Copying an environment with all that was changed after it was made."""

import copy
from typing import Any

from rljax.errors import InputError


def faithful_copy(env: Any, may_rebuild: bool) -> Any:
    """A deep copy. `copy.deepcopy` alone would make a MuJoCo environment anew, with stock physics.

    Args:
        env: A Gymnasium environment, with any wrappers.
        may_rebuild: Whether a part that cannot be copied, such as a Box2D world, may come from the
            constructor instead.
    """
    core, memo = env.unwrapped, dict[int, Any]()
    try:
        if hasattr(core, "_ezpickle_args"):
            twin = memo[id(core)] = copy.copy(core) if may_rebuild else object.__new__(type(core))
            for name, value in vars(core).items():
                try:
                    vars(twin)[name] = copy.deepcopy(value, memo)
                except TypeError:
                    if not may_rebuild:
                        raise
        return copy.deepcopy(env, memo)
    except Exception as error:
        raise InputError(
            f"more than one {type(core).__name__} is needed, and it cannot be copied ({error}); "
            "give a function that makes one, or train one seed with num_envs=1"
        ) from error
