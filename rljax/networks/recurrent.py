"""A recurrent layer that forgets when an episode ends."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rljax import trees
from rljax.networks.dense import MLP, Layers


class GRU(Layers):
    """Gated recurrent units (Cho et al., 2014), over `N` sequences of `T` steps."""

    @nn.compact
    def __call__(self, x: Array, memory: Array, done: Array | None = None) -> Array:
        """Returns the memory after each step, `[T * N, width]`, which is also its output.

        Args:
            x: `[T * N, features]`, time first.
            memory: `[N, width]`, before the first step.
            done: `[T * N]`. The step after one that is marked starts from zeros.
        """
        count, width = memory.shape
        kernel, bias = self.weights(0, width, 3 * width)
        # What does not depend on the memory is one product, outside the loop.
        drives = MLP((3 * width,), activation=None, name="inputs")(x)
        done = jnp.zeros(len(x), bool) if done is None else done

        def step(memory: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
            drive, echo = (jnp.split(y, 3, -1) for y in (row[0], memory @ kernel + bias))
            reset, keep = nn.sigmoid(drive[0] + echo[0]), nn.sigmoid(drive[1] + echo[1])
            memory = keep * memory + (1 - keep) * jnp.tanh(drive[2] + reset * echo[2])
            return jnp.where(row[1], 0, memory), memory

        rows = drives.reshape(-1, count, 3 * width), done.reshape(-1, count, 1)
        return jax.lax.collapse(trees.scan_rows(step, memory, rows)[1], 0, 2)
