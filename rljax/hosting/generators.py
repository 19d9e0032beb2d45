"""The random generators inside an environment, whose states say how its next episode starts."""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np

_KINDS = np.random.Generator, np.random.RandomState, random.Random


def layers(env: Any) -> Iterator[Any]:
    """An environment's wrappers from the outside in, and then its core."""
    yield env
    if env is not env.unwrapped and hasattr(env, "env"):
        yield from layers(env.env)


def find(env: Any) -> list[tuple[Any, str]]:
    """The owner and the name of each generator. Atari's lives inside its emulator."""
    return [
        (layer, name)
        for layer in layers(env)
        for name, value in sorted(getattr(layer, "__dict__", {}).items())
        if isinstance(value, _KINDS) or hasattr(value, "cloneState")
    ]


def state(generator: Any) -> Any:
    """A copy of a generator's state."""
    match generator:
        case np.random.Generator():
            return generator.bit_generator.state
        case np.random.RandomState():
            return generator.get_state(legacy=False)
        case random.Random():
            return generator.getstate()
    return generator.cloneState(include_rng=True).serialize().hex()


def restore(generator: Any, saved: Any) -> None:
    """Puts a generator into a `state`, which may have been through JSON."""
    match generator:
        case np.random.Generator():
            generator.bit_generator.state = saved
        case np.random.RandomState():
            generator.set_state(saved)
        case random.Random():
            generator.setstate((saved[0], tuple(saved[1]), saved[2]))
        case _:
            generator.restoreState(type(generator.cloneState())(bytes.fromhex(saved)))
