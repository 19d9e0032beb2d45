"""An environment of another JAX suite, whose observation is a pytree with a mask.

It needs `pip install jumanji`: python examples/jumanji_knapsack.py --total_steps=500000
"""

import jax.numpy as jnp
import jumanji
from jax import Array
from jumanji.environments.packing.knapsack.generator import RandomGenerator

import rljax
from rljax.spaces import Box, Discrete
from rljax.types import PyTree

ITEMS = 10
GAME = jumanji.make("Knapsack-v1", generator=RandomGenerator(ITEMS, total_budget=2.5))


class Knapsack(rljax.Environment):
    """Packs the most value within a limit on weight. Jumanji does not reset itself either."""

    max_steps = ITEMS
    action_space = Discrete(ITEMS)

    @property
    def observation_space(self) -> PyTree:
        """The same pytree as an observation, with a space for each leaf."""
        amounts = Box(0, 1, (ITEMS,))
        return {"weights": amounts, "values": amounts, "fits": Box(0, 1, (ITEMS,), jnp.bool)}

    def action_mask(self, obs: PyTree) -> Array:
        """An item can be packed if it is still there and is light enough."""
        return obs["fits"]

    def reset(self, key: Array) -> tuple[PyTree, PyTree]:
        """Draws the items."""
        state, timestep = GAME.reset(key)
        return state, _observe(timestep.observation)

    def step(self, key: Array, state: PyTree, action: Array) -> tuple[PyTree, rljax.Step]:
        """Jumanji marks termination by a discount of zero. Any other end is a truncation."""
        state, timestep = GAME.step(state, action)
        terminated = timestep.discount == 0
        truncated = timestep.last() & ~terminated
        return state, rljax.Step(
            _observe(timestep.observation), timestep.reward, terminated, truncated
        )


def _observe(seen: PyTree) -> PyTree:
    return {"weights": seen.weights, "values": seen.values, "fits": seen.action_mask}


if __name__ == "__main__":
    rljax.cli.main(rljax.agents.PPO, env=f"{__name__}:Knapsack")
