"""Giving an optimizer the short arrays as one vector, which takes fewer operations."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct

_LONG = 8192  # Copying a longer array takes more time than its own operations add.


class Packed(struct.PyTreeNode):
    """A pytree of arrays. A checkpoint holds them unpacked. Each may gain leading axes."""

    vector: Any  # The short arrays, end to end.
    long: list[Any]
    structure: Any = struct.field(pytree_node=False)
    shapes: tuple[tuple[int, ...], ...] = struct.field(pytree_node=False)

    @classmethod
    def of(cls, tree: Any) -> Self:
        """Packs a pytree."""
        leaves, structure = jax.tree.flatten(tree)
        short, long = ([x for x in leaves if (x.size >= _LONG) == is_long] for is_long in (0, 1))
        return cls(_joined(short), long, structure, tuple(x.shape for x in leaves))

    def unpack(self) -> Any:
        """The pytree again."""
        leaves, start, long = [], 0, iter(self.long)
        for shape in self.shapes:
            if (size := math.prod(shape)) >= _LONG:
                leaves.append(next(long))
            else:
                part, start = self.vector[..., start : start + size], start + size
                leaves.append(part.reshape(part.shape[:-1] + shape))
        return jax.tree.unflatten(self.structure, leaves)

    def refill(self, tree: Any, leading: tuple[int, ...]) -> Self:
        """Packs, on the host, a pytree like this one's whose arrays have more `leading` axes."""
        pairs = list(zip(jax.tree.leaves(tree), map(math.prod, self.shapes), strict=True))
        axes = leading + self.vector.shape[:-1]
        short = [np.reshape(x, (*axes, size)) for x, size in pairs if size < _LONG]
        vector = np.concatenate([np.zeros((*axes, 0), self.vector.dtype), *short], -1)
        return self.replace(vector=vector, long=[x for x, size in pairs if size >= _LONG])


def is_packed(node: Any) -> bool:
    """Whether a node of a pytree is `Packed`."""
    return isinstance(node, Packed)


def packed(inner: optax.GradientTransformationExtraArgs) -> optax.GradientTransformationExtraArgs:
    """`inner` on packed arrays. It must treat every weight alike, whatever array it is in."""

    def update(grads: Any, state: optax.OptState, params: Any, **_: Any) -> Any:
        updates, state = inner.update(Packed.of(grads), state, Packed.of(params))
        return updates.unpack(), state

    return optax.GradientTransformationExtraArgs(lambda x: inner.init(Packed.of(x)), update)


def _joined(parts: list[jax.Array]) -> jax.Array:
    """The parts end to end, without `concatenate` or `pad`.

    On a CPU, those read every part at every position, under a mask. Where that reaches unmapped
    memory, they take a thousand times as long.
    """
    vector = jnp.zeros(sum(part.size for part in parts), jnp.result_type(jnp.float32, *parts))
    vector, start = jax.lax.optimization_barrier(vector), 0  # Or the first write becomes a `pad`.
    for part in parts:
        vector = jax.lax.dynamic_update_slice(vector, part.ravel().astype(vector.dtype), [start])
        start += part.size
    return vector
