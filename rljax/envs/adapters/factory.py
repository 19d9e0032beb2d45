"""A user's environment, named as `module:factory`."""

import pkgutil

from rljax.envs.adapters.gym import from_gymnasium
from rljax.envs.adapters.gym_vector import sized
from rljax.envs.adapters.gymnax import from_gymnax
from rljax.envs.checker import check
from rljax.errors import InputError, call_user
from rljax.types import Environment


def from_factory(name: str) -> Environment:
    """Imports and calls a class or function that makes an environment, and checks the result."""
    factory = call_user(f"importing {name}", pkgutil.resolve_name, name)
    made = call_user(name, sized(factory), 2, 0) if callable(factory) else factory
    if isinstance(made, Environment):
        check(made)
        return made
    if hasattr(made, "unwrapped"):
        if not callable(factory):
            return from_gymnasium(made)
        made.close()
        return from_gymnasium(factory)
    game, *params = made if isinstance(made, tuple) and made else [made]
    if hasattr(game, "step_env"):
        return from_gymnax(game, *params)
    raise InputError(
        f"{name} gives {type(made).__name__}, not an environment of rljax, Gymnasium or gymnax"
    )
