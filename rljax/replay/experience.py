"""Transitions for off-policy learning: over n steps, by priority, and with each frame kept once."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from rljax import losses
from rljax.errors import InputError
from rljax.replay.priorities import Priorities
from rljax.replay.ring import Replay
from rljax.spaces import Box
from rljax.types import Environment, PyTree, Transition, blank_transition

_LEAST_ERROR = 1e-6  # So that every transition can still be drawn.


class Batch(NamedTuple):
    """Transitions of up to n steps. Every field leads with `[B]`."""

    obs: PyTree
    action: Array
    reward: Array  # The discounted sum over the k ≤ n steps within the episode.
    discount: Array  # γ^k, or zero if the episode terminated.
    next_obs: PyTree  # The observation after those steps.
    weight: Array  # Of this transition's loss.
    slots: Array


class Experience(struct.PyTreeNode):
    """A replay of an environment's transitions.

    Of a frame stack it keeps only each observation's newest frame, and rebuilds both stacks from
    the steps around. The frame that follows a truncated step is then not kept, so returns end
    before that step, and it has weight zero itself.
    """

    ring: Replay
    priorities: Priorities | None
    n_step: int = struct.field(pytree_node=False)
    frames: int = struct.field(pytree_node=False)  # In a stack; zero for other observations.

    @classmethod
    def empty(
        cls,
        env: Environment,
        buffer_size: int,
        num_envs: int,
        n_step: int = 1,
        prioritized: bool = False,
    ) -> Self:
        """Makes room for that many transitions, and for the steps around them that they read."""
        space = env.observation_space
        is_stack = isinstance(space, Box) and space.is_frame_stack and not env.carries_mask
        frames = space.shape[-1] if is_stack else 0
        rows = Replay.rows_for(buffer_size, num_envs) + sum(_reach(n_step, frames))
        ring = Replay.empty(_kept(blank_transition(env), frames), rows, num_envs)
        return cls(ring, Priorities.empty(rows * num_envs) if prioritized else None, n_step, frames)

    @property
    def warm_up(self) -> int:
        """There is a transition to draw once more than this many steps are stored."""
        return sum(_reach(self.n_step, self.frames)) * self.ring.shape[1]

    def add(self, rollout: Transition) -> Self:
        """Stores a `[time, env]` rollout. A transition starts with the highest priority so far."""
        added = self.replace(ring=self.ring.add(_kept(rollout, self.frames)))
        if self.priorities is None:
            return added
        before, after = _reach(self.n_step, self.frames)
        newest = added.ring.rows + jnp.arange(-len(rollout.reward) - after, 0)
        slots, is_whole = added._rows(jnp.concatenate([jnp.arange(before), newest]))
        priorities = self.priorities.set(slots.ravel(), is_whole.ravel() * self.priorities.maximum)
        return added.replace(priorities=priorities)

    def sample(
        self, key: Array, batch_size: int, gamma: ArrayLike, importance_exponent: ArrayLike = 1.0
    ) -> Batch:
        """Draws transitions with replacement, each with its importance weight."""
        if self.priorities is None:
            slots = self.ring.draw(key, batch_size, *_reach(self.n_step, self.frames))
            return self._read(slots, gamma, 1.0)
        slots, priorities = self.priorities.draw(key, batch_size)
        batch = self._read(slots, gamma, 1.0)
        priorities = jnp.where(batch.weight > 0, priorities, priorities.max())
        return batch._replace(
            weight=batch.weight * losses.importance_weights(priorities, importance_exponent)
        )

    def newest(self, age: Array, gamma: ArrayLike) -> Batch:
        """Each environment's newest whole transition, or the one `age` steps before it."""
        _, after = _reach(self.n_step, self.frames)
        slots, is_whole = self._rows(self.ring.rows - 1 - after - age)
        return self._read(slots, gamma, is_whole)

    def reprioritize(self, batch: Batch, errors: Array | None, exponent: ArrayLike) -> Self:
        """Sets the batch's priorities, if there are any, to a power of its `errors`, `[B]`."""
        if self.priorities is None:
            return self
        if errors is None:
            raise InputError(
                'prioritized replay needs a "priority", [B], among the loss\'s metrics'
            )
        priorities = (jnp.where(batch.weight > 0, errors, 0) + _LEAST_ERROR) ** exponent
        return self.replace(priorities=self.priorities.set(batch.slots, priorities))

    def _rows(self, positions: Array) -> tuple[Array, Array]:
        """The slots of some rows, and whether all the steps that they read are stored."""
        before, after = _reach(self.n_step, self.frames)
        slots = self.ring.slots(positions)
        is_whole = (before <= positions) & (positions < self.ring.rows - after)
        return slots, jnp.broadcast_to(is_whole[..., None], slots.shape)

    def _read(self, slots: Array, gamma: ArrayLike, weight: ArrayLike) -> Batch:
        ring = self.ring
        reward, discount = jnp.zeros(len(slots), jnp.float32), jnp.ones(len(slots), jnp.float32)
        length, goes_on = jnp.zeros_like(slots), jnp.ones(len(slots), bool)
        for offset in range(self.n_step):
            step = ring.read(ring.shift(slots, offset) if offset else slots)
            if self.frames:
                goes_on &= step.terminated | ~step.truncated
            reward += jnp.where(goes_on, discount * step.reward, 0)
            discount *= jnp.where(goes_on, step.discount(gamma), 1)
            length, goes_on = length + goes_on, goes_on & ~step.done
        first = ring.read(slots)
        if self.frames:
            obs, next_obs = self._stack(slots), self._stack(ring.shift(slots, length))
        else:
            last = ring.read(ring.shift(slots, length - 1)) if self.n_step > 1 else first
            obs, next_obs = first.obs, last.next_obs
        weight = jnp.where(length > 0, jnp.float32(weight), 0)
        return Batch(obs, first.action, reward, discount, next_obs, weight, slots)

    def _stack(self, slots: Array) -> Array:
        """The observations in `slots`. None reaches back past its episode's first frame."""
        newest_first = [slots]
        for _ in range(self.frames - 1):
            earlier = self.ring.shift(newest_first[-1], -1)
            newest_first.append(jnp.where(self.ring.read(earlier).done, newest_first[-1], earlier))
        return jnp.moveaxis(self.ring.read(jnp.stack(newest_first[::-1])).obs, 0, -1)


def _reach(n_step: int, frames: int) -> tuple[int, int]:
    """How many earlier and later steps a transition reads."""
    return (frames - 1, n_step) if frames else (0, n_step - 1)


def _kept(step: Transition, frames: int) -> Transition:
    changes: dict[str, Any] = {"obs": step.obs[..., -1], "next_obs": None} if frames else {}
    return jax.tree.map(jnp.asarray, step._replace(memory=None, **changes))
