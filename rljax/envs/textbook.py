"""Small MDPs that each make one point. Numbers refer to Sutton and Barto, second edition."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from rljax.envs.finite import FiniteEnvironment, FiniteMDP
from rljax.linear.features import Lookup
from rljax.mdp.forms import NO_DOOR, from_reward_matrix
from rljax.mdp.table import Table, from_outcomes, require_size
from rljax.settings import POSITIVE, setting

_DOORS = (0, 4), (1, 3), (1, 5), (2, 3), (3, 4), (4, 5), (5, 5)


def maze_of_doors(table: Table) -> FiniteMDP:
    """The environment of a reward matrix. Episodes are short, so that they start everywhere."""
    return FiniteMDP(max(20, 2 * table.shape[0]), source=table)


@functools.cache  # The same table compiles only once.
def rooms(episodic: bool = False) -> FiniteMDP:
    """Five rooms and the outside, 5. An action is the next room, and stepping outside pays 100.

    The outside leads to itself, or ends the episode if `episodic`.
    """
    is_door = np.zeros((6, 6), bool)
    is_door[*np.transpose(_DOORS)] = True
    rewards = np.where(is_door | is_door.T, 100 * (np.arange(6) == 5), NO_DOOR)
    return maze_of_doors(from_reward_matrix(rewards)).replace(
        terminal_states=(5,) if episodic else ()
    )


class RandomWalk(FiniteEnvironment):
    """Goes left or right from the middle of a line, until it leaves (examples 6.2, 7.1 and 9.1)."""

    max_steps = 10_000
    size: int = setting(5, "States on the line.", POSITIVE, static=True)
    jump: int = setting(1, "A move's length is uniform from 1 to this.", POSITIVE, static=True)
    left_reward: float = setting(0.0, "The reward for leaving on the left.", static=True)
    right_reward: float = setting(1.0, "The reward for leaving on the right.", static=True)

    def tabulate(self) -> Table:
        """Works on `[state, action, length]` arrays."""
        require_size(self.size, 2 * self.jump)
        state, action, length = np.ogrid[: self.size, :2, 1 : self.jump + 1]
        target = state + (2 * action - 1) * length
        after = target.clip(0, self.size - 1)
        reward = self.left_reward * (target < after) + self.right_reward * (target > after)
        middle = np.arange(self.size) == self.size // 2
        return from_outcomes(
            state, action, after, 1 / self.jump, reward, target != after, initial=middle
        )


class MaximizationBias(FiniteEnvironment):
    """Example 6.7. From state 0, action 1 ends the episode and action 0 leads to the gambles."""

    gambles: int = setting(10, "Actions in state 1, each paying N(-0.1, 1).", POSITIVE, static=True)

    def tabulate(self) -> Table:
        """Holds the mean rewards."""
        require_size(3, self.gambles)
        state = np.repeat([0, 1], [2, self.gambles])
        action = np.concatenate([[0, 1], np.arange(self.gambles)])
        after = np.where(state + action == 0, 1, 2)
        return from_outcomes(state, action, after, 1, -0.1 * state, initial=[1, 0, 0])

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, Array, Array]:
        """Adds the noise."""
        after, reward, terminated = super().move(key, world, action)
        return after, reward + (world == 1) * jax.random.normal(key, dtype=reward.dtype), terminated


class Baird(FiniteEnvironment):
    """Baird's counterexample (section 11.2). Nothing pays, yet off-policy linear TD diverges.

    Action 0, dashed, leads to any of the states 0 to 5. Action 1, solid, leads to state 6.
    """

    FEATURES = np.block([[2 * np.eye(6), np.zeros((6, 1)), np.ones((6, 1))], [np.zeros(6), 1, 2]])
    WEIGHTS = np.array([1.0, 1, 1, 1, 1, 1, 10, 1])
    POLICY = np.array([0.0, 1.0])
    BEHAVIOUR = np.array([6 / 7, 1 / 7])

    @classmethod
    def agent_settings(cls) -> dict[str, Any]:
        """The fields that pose this problem to a prediction agent."""
        return {
            "features": Lookup(cls.FEATURES),
            "initial_weights": cls.WEIGHTS,
            "policy": cls.POLICY,
            "behaviour": cls.BEHAVIOUR,
        }

    def tabulate(self) -> Table:
        """Works on `[state, next state]` arrays."""
        state, after = np.ogrid[:7, :7]
        return from_outcomes(state, 1 * (after == 6), after, np.where(after == 6, 1, 1 / 6))
