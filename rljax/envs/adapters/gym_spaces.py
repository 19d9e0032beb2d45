"""Gymnasium's spaces as rljax's, and how their elements cross over."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from rljax._xla.arrays import channels_last
from rljax.errors import InputError, import_extra
from rljax.hosting.banks import part_at
from rljax.hosting.rules import Part
from rljax.spaces import Box, Discrete, MultiDiscrete, Space
from rljax.types import PyTree

_MOST_NUMBERED_TUPLES = 10_000
_LARGE_SIDE = 36

type Assemble = Callable[[Iterator[Any]], PyTree]


class Observations(NamedTuple):
    """The host reads an observation's parts, and compiled code puts them together."""

    space: PyTree
    parts: tuple[Part, ...]
    assemble: Assemble
    left_out: tuple[str, ...]  # The entries that hold text.


class Actions(NamedTuple):
    """rljax's space, and the function from a batch of its actions to Gymnasium's."""

    space: Space
    convert: Callable[[np.ndarray], np.ndarray]


def observations(space: Any, flatten: bool = False, is_frame_stack: bool = False) -> Observations:
    """A Dict or a Tuple becomes a pytree or, to `flatten` it, one vector."""
    spaces = import_extra("gymnasium", "gymnasium").spaces
    parts: list[Part] = []
    left_out: list[str] = []

    def translate(space: Any, path: tuple[Any, ...]) -> tuple[PyTree, Assemble]:
        if not isinstance(space, spaces.Dict | spaces.Tuple):
            part, leaf, assemble = _leaf(space, functools.partial(part_at, path))
            parts.append(part)
            return leaf, assemble
        items = dict(space.items() if isinstance(space, spaces.Dict) else enumerate(space))
        texts = [key for key, x in items.items() if x.dtype is not None and x.dtype.kind == "U"]
        left_out.extend(map(str, texts))
        each = {key: translate(x, (*path, key)) for key, x in items.items() if key not in texts}
        pack = dict if isinstance(space, spaces.Dict) else lambda pairs: tuple(x for _, x in pairs)
        tree = pack((key, leaf) for key, (leaf, _) in each.items())
        return tree, lambda arrays: pack((key, make(arrays)) for key, (_, make) in each.items())

    tree, assemble = translate(space, ())
    if not parts:
        raise InputError(f"the observation space {space} holds no numbers")
    if isinstance(tree, tuple) and all(isinstance(leaf, Discrete) for leaf in tree):
        grid = tuple(leaf.n for leaf in tree)
        if math.prod(grid) <= _MOST_NUMBERED_TUPLES:  # So that a table can learn Blackjack.
            number = functools.partial(jnp.ravel_multi_index, dims=grid, mode="clip")
            tree = Discrete(math.prod(grid), grid)
            return Observations(tree, (*parts,), lambda x: jnp.int32(number([*x])), (*left_out,))
    if flatten and not isinstance(space, spaces.Box | spaces.Discrete):
        if left_out:
            raise InputError(f"flatten_observations cannot flatten the text in {left_out[0]}")
        part, box, _ = _leaf(spaces.flatten_space(space), functools.partial(spaces.flatten, space))
        return Observations(box, (part,), next, ())
    tree = dataclasses.replace(tree, is_frame_stack=True) if is_frame_stack else tree
    return Observations(tree, (*parts,), assemble, (*left_out,))


def _leaf(space: Any, take: Callable[[Any], Any]) -> tuple[Part, Any, Assemble]:
    spaces = import_extra("gymnasium", "gymnasium").spaces
    match space:
        case spaces.Discrete():
            part = Part(take, (), np.int32, np.int32(space.start), int(space.n))
            return part, Discrete(int(space.n)), next
        case spaces.MultiDiscrete():
            part = Part(take, space.shape, np.int32, space.start.astype(np.int32), space.nvec)
            return part, MultiDiscrete(space.nvec), lambda arrays: next(arrays).ravel()
        case spaces.MultiBinary():
            box = Box(0, 1, (math.prod(space.shape),), np.dtype(np.int8))
            return Part(take, space.shape, np.int8), box, lambda arrays: next(arrays).ravel()
        case spaces.Box() if _has_channels_first(space.shape):
            low, high = (np.moveaxis(bound, 0, -1) for bound in (space.low, space.high))
            box = _box(spaces.Box(low, high, dtype=space.dtype))
            return Part(take, space.shape, box.dtype), box, lambda x: channels_last(next(x))
        case spaces.Box():
            return Part(take, space.shape, _box(space).dtype), _box(space), next
    raise InputError(
        f"{type(space).__name__} observations are not supported: use Box, Discrete, "
        "MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
    )


def actions(space: Any) -> Actions:
    """Choices are counted from zero, and continuous actions are kept within their bounds."""
    spaces = import_extra("gymnasium", "gymnasium").spaces
    start = getattr(space, "start", 0)

    def shift(batch: np.ndarray) -> np.ndarray:
        return (batch.reshape(-1, *space.shape) + start).astype(space.dtype, copy=False)

    def clip(batch: np.ndarray) -> np.ndarray:
        batch = batch if space.dtype.kind == "f" else np.rint(batch)
        return np.minimum(np.maximum(np.float32(batch), space.low), space.high).astype(space.dtype)

    match space:
        case spaces.Discrete():
            return Actions(Discrete(int(space.n)), shift)
        case spaces.MultiDiscrete():
            return Actions(MultiDiscrete(space.nvec), shift)
        case spaces.MultiBinary():
            return Actions(MultiDiscrete((2,) * math.prod(space.shape)), shift)
        case spaces.Box():
            return Actions(_box(space, np.float32), clip)
    raise InputError(
        f"{type(space).__name__} actions are not supported: use Discrete, MultiDiscrete, "
        "MultiBinary or Box"
    )


def _has_channels_first(shape: tuple[int, ...]) -> bool:
    """Whether this is a few planes, square or large, as Gymnasium's frame stacks are."""
    if len(shape) != 3:
        return False
    planes, height, width = shape
    return planes < min(height, width) and (height == width or min(height, width) >= _LARGE_SIDE)


def _box(space: Any, dtype: Any = None) -> Box:
    def bound(values: np.ndarray) -> Any:
        with np.errstate(over="ignore"):  # A double's largest value is as good as infinite.
            values = values.astype(np.float32)
        return values.flat[0] if values.size and (values == values.flat[0]).all() else values

    # Wide integers become floats, since they might not fit 32 bits and networks read them so.
    dtype = dtype or (space.dtype if space.dtype.itemsize <= 2 else np.float32)
    return Box(bound(space.low), bound(space.high), space.shape, np.dtype(dtype))
