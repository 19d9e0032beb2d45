"""The steps of an episode that still wait for their returns."""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import losses, trees
from rljax._xla.arrays import for_each, put, take
from rljax.parts import sums
from rljax.spaces import Space, visible
from rljax.types import Transition

_FEW_STEPS = 64  # Rounding cannot build up in a sum of no more rewards.


class Window(NamedTuple):
    """A ring of up to n steps."""

    obs: Array  # [n, ...]
    action: Array  # [n]
    reward: Array  # [n]
    ratio: Array  # [n]; importance-sampling ratios.
    returns: Array  # [n]; scratch space for `settle`.
    oldest: Array
    size: Array

    @classmethod
    def empty(cls, space: Space, capacity: int) -> Self:
        """Makes room for `capacity` steps."""
        obs, zeros = (
            jnp.zeros((capacity, *space.shape), space.dtype),
            jnp.zeros(capacity, "float32"),
        )
        return cls(obs, zeros.astype(jnp.int32), zeros, zeros, zeros, jnp.int32(0), jnp.int32(0))

    def push(self, step: Transition, ratio: ArrayLike = 1.0) -> Self:
        """Adds the newest step. There must be room."""
        slot = self._slot(self.size)
        return self._replace(
            obs=put(self.obs, visible(step.obs), slot),
            action=put(self.action, step.action, slot),
            reward=put(self.reward, step.reward, slot),
            ratio=put(self.ratio, ratio, slot),
            size=self.size + 1,
        )

    def cut_short(self, is_lost: Array) -> Self:
        """Drops the steps of an episode that was abandoned."""
        return self._replace(size=jnp.where(is_lost[0], 0, self.size))

    def settle[T](
        self,
        done: Array,
        final_value: Array,
        gamma: ArrayLike,
        learn: Callable[[T, Array, Array, Array, Array], T],
        learner: T,
    ) -> tuple[Self, T, Array]:
        """Learns from and drops every step if the episode is `done`, or else the oldest if full.

        Args:
            done: Whether the newest step ended its episode.
            final_value: The value of what follows the newest step; zero after termination.
            gamma: The discount factor.
            learn: Called as `learn(learner, obs, action, return, is_real)`, oldest step first.
            learner: Whatever `learn` changes.

        Returns:
            The window, the learner, and the number of steps that were settled.
        """
        due = jnp.where(done, self.size, self.size == len(self.reward))

        def step_back(age: Array, is_real: Array, carry: tuple) -> tuple:
            later, returns = carry
            slot = self._slot(jnp.where(is_real, self.size - 1 - age, 0))
            earlier = trees.select(is_real, self._return_at(slot, gamma, *later), later)
            return earlier, put(returns, earlier[0], slot)

        last = final_value, jnp.zeros_like(final_value)
        _, returns = for_each((due > 0) * self.size, step_back, (last, self.returns))

        def settle_one(position: Array, is_real: Array, learner: T) -> T:
            slot = self._slot(position)
            obs, action, target = (take(x, slot) for x in (self.obs, self.action, returns))
            return learn(learner, obs, action, target, is_real)

        window = self._replace(returns=returns, oldest=self._slot(due), size=self.size - due)
        return window, for_each(due, settle_one, learner), due

    def _return_at(
        self, slot: Array, gamma: ArrayLike, later: Array, residue: Array
    ) -> tuple[Array, Array]:
        """The return ρ (r + γ G) and its residue, from those of the step after."""
        ratio, reward = take(self.ratio, slot), take(self.reward, slot)
        if len(self.reward) <= _FEW_STEPS:
            return ratio * losses.td_target(reward, gamma, later), residue
        # If most of G is kept, the new return is G plus a change that a plain sum would round.
        kept = ratio * gamma
        whole = (kept > 0.5).astype(later.dtype)
        change = ratio * reward + (kept - whole) * later
        return jax.lax.stop_gradient(sums.add(whole * later, kept * residue, change))

    def _slot(self, position: Array) -> Array:
        slot = self.oldest + position
        return jnp.where(slot < len(self.reward), slot, slot - len(self.reward))
