"""Tuning a step size by differentiating through training: python examples/meta_gradient.py."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

import rljax

STEPS = 300
env, untuned = rljax.envs.RandomWalk(), rljax.agents.TD0(gamma=1.0, learning_rate_decay=0.0)
true_values = rljax.mdp.policy_evaluation(env.table, None, gamma=1.0).v


def error_after_training(log_rate: Array) -> Array:
    """TD(0)'s mean squared error after `STEPS` steps, over 32 seeds."""
    agent = untuned.replace(learning_rate=jnp.exp(log_rate))

    def error(seed: Array) -> Array:
        state, _ = rljax.advance(agent, env, rljax.init(agent, env, seed, STEPS), STEPS)
        values = agent.q_values(env, state.agent.params, jnp.arange(env.size))[:, 0]
        return jnp.mean((values - true_values) ** 2)

    return jax.vmap(error)(jnp.arange(32)).mean()


def main() -> list[tuple[float, float]]:
    """Descends the meta-gradient, and returns each step size with its error."""
    error_and_gradient = jax.jit(jax.value_and_grad(error_after_training))
    optimizer, log_rate, path = optax.adam(0.2, b1=0.5), jnp.log(jnp.float32(0.01)), []
    opt_state = optimizer.init(log_rate)
    for _ in range(40):
        error, gradient = error_and_gradient(log_rate)
        path.append((float(jnp.exp(log_rate)), float(error)))
        update, opt_state = optimizer.update(gradient, opt_state)
        log_rate += update
    return path


if __name__ == "__main__":
    for rate, error in main()[::3]:
        print(f"step size {rate:.3f}: error {error:.4f}")
