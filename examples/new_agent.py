"""A new agent, with flags, sweeps and resuming: python examples/new_agent.py --help."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

import rljax


class State(NamedTuple):
    """`params` is what acting needs, and what a finished run keeps."""

    params: Array  # Each action's preference, [S, A].
    values: Array  # [S]


class ActorCritic(rljax.Agent):
    """One-step actor-critic with tables (Sutton and Barto, section 13.5)."""

    gamma: float = rljax.setting(0.99, "The discount factor.")
    actor_rate: float = rljax.setting(0.1, "The policy's step size.")
    critic_rate: float = rljax.setting(0.1, "The values' step size.")

    def init(self, key: Array, context: rljax.Context) -> State:
        """Starts with a uniform policy."""
        states, actions = context.env.observation_space.size, context.env.action_space.size
        return State(jnp.zeros((states, actions)), jnp.zeros(states))

    def act(
        self, key: Array, context: rljax.Context, params: Array, memory: None, obs: Array
    ) -> tuple[Array, None]:
        """Samples in training, and takes the likeliest action in evaluation."""
        logits = params[obs]
        return jax.random.categorical(key, logits) if context.training else logits.argmax(), None

    def update(
        self, key: Array, context: rljax.Context, state: State, rollout: rljax.Transition
    ) -> tuple[State, dict[str, Array]]:
        """Moves both tables by the TD error. Each field of the rollout is `[time, env]`."""
        obs, (logits, values) = rollout.obs, state
        error = rljax.losses.td_learning(
            values[obs], rollout.reward, rollout.discount(self.gamma), values[rollout.next_obs]
        )
        score = jax.nn.one_hot(rollout.action, logits.shape[1]) - jax.nn.softmax(logits[obs])
        logits = logits.at[obs].add(self.actor_rate * error[..., None] * score)
        values = values.at[obs].add(self.critic_rate * error)
        return State(logits, values), {"td_error": jnp.abs(error).mean()}


if __name__ == "__main__":
    rljax.cli.main(ActorCritic, env="WindyGridworld")
