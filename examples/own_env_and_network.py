"""An environment and a network of your own: python examples/own_env_and_network.py."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import rljax

ROWS, COLUMNS = 8, 5


class Catch(rljax.envs.TimedEnvironment):
    """A ball falls, and a paddle must get under it. The world is row, column and paddle."""

    observation_space = rljax.spaces.Box(0, 1, (ROWS, COLUMNS))
    action_space = rljax.spaces.Discrete(3)

    def start(self, key: Array) -> Array:
        """The ball is in a random column."""
        return jnp.array([0, jax.random.randint(key, (), 0, COLUMNS), COLUMNS // 2])

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, Array, Array]:
        """Returns the next world, the reward, and whether the episode has terminated."""
        row, column, paddle = world[0] + 1, world[1], (world[2] + action - 1).clip(0, COLUMNS - 1)
        has_landed = row == ROWS - 1
        reward = has_landed * jnp.where(paddle == column, 1, -1)
        return jnp.array([row, column, paddle]), reward, has_landed

    def observe(self, world: Array) -> Array:
        """The screen."""
        return jnp.zeros((ROWS, COLUMNS)).at[world[0], world[1]].set(1).at[-1, world[2]].set(1)

    def render(self, state: rljax.envs.TimedState) -> np.ndarray:
        """Optional: the picture for GIFs."""
        (row, column, paddle), picture = state.world, np.full((ROWS, COLUMNS, 3), 235, np.uint8)
        picture[-1, paddle], picture[row, column] = (0, 114, 178), (213, 94, 0)
        return picture


class Residual(nn.Module):
    """A torso: from a batch of observations to a batch of features."""

    width: int = 32

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        """One residual block."""
        x = nn.Dense(self.width)(obs.reshape(len(obs), -1))
        return nn.relu(x + nn.Dense(self.width)(nn.relu(nn.LayerNorm()(x))))


def main() -> rljax.Result:
    """Trains two seeds, and films the first."""
    rljax.envs.check(Catch())
    agent = rljax.agents.PQN(network=Residual())
    result = rljax.train(agent, Catch(), total_steps=50_000, seeds=[0, 1])
    rljax.render.save_gif(result.runs[0], "runs/catch.gif")
    return result


if __name__ == "__main__":
    print(main().eval_returns)
