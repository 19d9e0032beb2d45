"""rljax's losses in a loop that uses nothing else of it: python examples/own_loop.py."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rljax import losses

LENGTH, GAMMA = 6, 0.9
optimizer = optax.sgd(2.0)


@jax.jit
def update(q: jax.Array, opt_state: optax.OptState, batch: tuple) -> tuple:
    """One step of Q-learning on a batch."""
    state, action, reward, discount, next_state = batch

    def loss(q: jax.Array) -> jax.Array:
        error = losses.q_learning(q[state], action, reward, discount, q[next_state])
        return losses.huber_loss(error).mean()

    updates, opt_state = optimizer.update(jax.grad(loss)(q), opt_state)
    return optax.apply_updates(q, updates), opt_state


def main() -> jax.Array:
    """Learns the values of a corridor that pays 1 at its right end, from random steps."""
    rng, q = np.random.default_rng(0), jnp.zeros((LENGTH, 2))
    opt_state = optimizer.init(q)
    for _ in range(500):
        state, action = rng.integers(LENGTH, size=32), rng.integers(2, size=32)
        after = state + 2 * action - 1
        has_left = after == LENGTH
        batch = state, action, 1.0 * has_left, GAMMA * ~has_left, after.clip(0, LENGTH - 1)
        q, opt_state = update(q, opt_state, batch)
    return q


if __name__ == "__main__":
    print(main().max(1))
