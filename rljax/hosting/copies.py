"""Copying an environment with all that was changed after it was made."""

import copy
import inspect
import types
from typing import Any

from rljax.errors import InputError
from rljax.hosting import generators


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
        twin = copy.deepcopy(env, memo)
        for layer in generators.layers(twin):
            for name, value in vars(layer).items():
                if isinstance(value, types.FunctionType):
                    vars(layer)[name] = _rebound(value, memo)
        return twin
    except Exception as error:
        raise InputError(
            f"more than one {type(core).__name__} is needed, and it cannot be copied ({error}); "
            "give a function that makes one, or train one seed with num_envs=1"
        ) from error


def _rebound(function: Any, copies: dict[int, Any]) -> Any:
    """A wrapper's function, made to read the copy where it read the original."""

    def moved(values: dict[str, Any]) -> dict[str, Any]:
        return {name: copies[id(x)] for name, x in values.items() if id(x) in copies}

    reads = inspect.getclosurevars(function)
    local, shared = moved(dict(reads.nonlocals)), moved(dict(reads.globals))
    pairs = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return types.FunctionType(
        function.__code__,
        function.__globals__ | shared if shared else function.__globals__,
        argdefs=tuple(copies.get(id(x), x) for x in function.__defaults__ or ()),
        closure=tuple(types.CellType(local[name]) if name in local else x for name, x in pairs),
        kwdefaults=function.__kwdefaults__,
    )
