"""Gymnasium's spaces as rljax's, and how their elements cross over."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rljax.errors import InputError, import_extra
from rljax.spaces import Box, Discrete, Space

_MOST_NUMBERED_TUPLES = 10_000
_LARGE_SIDE = 36


class Translation(NamedTuple):
    """One of rljax's spaces, and a function on elements."""

    space: Space
    convert: Callable[[Any], Any]


def observations(space: Any) -> Translation:
    """Also gives the function from Gymnasium's observations to rljax's."""
    spaces = import_extra("gymnasium", "gymnasium").spaces
    if isinstance(space, spaces.Discrete):
        return Translation(Discrete(int(space.n)), lambda obs: obs - space.start)
    if isinstance(space, spaces.Box) and _has_channels_first(space.shape):
        move = functools.partial(np.moveaxis, source=0, destination=-1)
        moved = spaces.Box(move(space.low), move(space.high), dtype=space.dtype)
        return Translation(_box(moved), lambda obs: move(np.asarray(obs)))
    if isinstance(space, spaces.Box):
        return Translation(_box(space), np.asarray)
    parts = list(_parts(space))
    for part in parts:
        if not isinstance(
            part, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
        ):
            raise InputError(
                f"{type(part).__name__} observations are not supported: use Box, Discrete, "
                "MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
            )
    if not parts:
        raise InputError(f"the observation space {space} is empty")
    if isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
        grid, starts = tuple(int(s.n) for s in space), np.array([s.start for s in space])
        if math.prod(grid) <= _MOST_NUMBERED_TUPLES:  # So that a table can learn Blackjack.
            numbered = Discrete(math.prod(grid), grid)
            return Translation(numbered, lambda obs: np.ravel_multi_index(obs - starts, grid))
    return Translation(_box(spaces.flatten_space(space)), functools.partial(spaces.flatten, space))


def actions(space: Any) -> Translation:
    """Also gives the function from rljax's actions to Gymnasium's, which keeps them in bounds."""
    spaces = import_extra("gymnasium", "gymnasium").spaces
    if isinstance(space, spaces.Discrete):
        return Translation(Discrete(int(space.n)), lambda action: int(action) + int(space.start))
    if not isinstance(space, spaces.Box):
        raise InputError(f"{type(space).__name__} actions are not supported: use Discrete or Box")

    def convert(action: np.ndarray) -> np.ndarray:
        action = action if np.issubdtype(space.dtype, np.floating) else np.rint(action)
        return np.asarray(np.clip(action, space.low, space.high), space.dtype)

    return Translation(_box(space, np.float32), convert)


def _has_channels_first(shape: tuple[int, ...]) -> bool:
    """Whether this is a few planes, square or large, as Gymnasium's frame stacks are."""
    if len(shape) != 3:
        return False
    planes, height, width = shape
    return planes < min(height, width) and (height == width or min(height, width) >= _LARGE_SIDE)


def _parts(space: Any) -> Iterator[Any]:
    spaces = import_extra("gymnasium", "gymnasium").spaces
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _parts(part)
    else:
        yield space


def _box(space: Any, dtype: Any = None) -> Box:
    def bound(values: np.ndarray) -> Any:
        with np.errstate(over="ignore"):  # A double's largest value is as good as infinite.
            values = values.astype(np.float32)
        return values.flat[0] if values.size and (values == values.flat[0]).all() else values

    # Wide integers become floats, since they might not fit 32 bits and networks read them so.
    dtype = dtype or (space.dtype if space.dtype.itemsize <= 2 else np.float32)
    return Box(bound(space.low), bound(space.high), space.shape, np.dtype(dtype))
