"""An environment as an agent needs to see it: with flat observations, or numbered actions."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from rljax import spaces
from rljax.spaces import Box, Discrete, Masked, MultiDiscrete, Space
from rljax.types import MOST_NUMBERED_ACTIONS, Actor, Environment, PyTree, Step

_MOST_NUMBERED_STATES = 10**7


def seen_by(agent: Actor, env: Environment) -> Environment:
    """`env` itself if the agent can take it as it is, and otherwise a `View` of it."""
    if isinstance(env, View) or not isinstance(env, Environment):
        return env
    actions = env.action_space
    is_numbered = (
        isinstance(actions, MultiDiscrete)
        and not agent.takes_multi_discrete
        and math.prod(actions.sizes) <= MOST_NUMBERED_ACTIONS
    )
    is_flat = not (agent.takes_pytrees or isinstance(env.observation_space, Box | Discrete))
    frame = agent.observation_frame(env)
    if not (is_numbered or is_flat) and frame is None:
        return env
    return View(env.max_steps, env=env, frame=frame, is_flat=is_flat, is_numbered=is_numbered)


class View(Environment):
    """Its states are those of `env`. Any mask travels with the observations."""

    env: Environment = struct.field(kw_only=True)
    frame: Any = struct.field(kw_only=True)  # See `Actor.observation_frame`.
    is_flat: bool = struct.field(pytree_node=False, kw_only=True)
    is_numbered: bool = struct.field(pytree_node=False, kw_only=True)

    @property
    def can_branch(self) -> bool:  # type: ignore[override]
        """As in `env`."""
        return self.env.can_branch

    @property
    def observation_space(self) -> PyTree:
        """Discrete parts alone are numbered, so that they fit a table. Others make one vector."""
        space = (
            flat_space(self.env.observation_space) if self.is_flat else self.env.observation_space
        )
        if self.frame is None:
            return space
        low, high = (x.ravel() for x in space.bounds)
        is_squashed = self.frame[1] > 0
        return Box(jnp.where(is_squashed, 0, low), jnp.where(is_squashed, 1, high), (space.size,))

    @property
    def action_space(self) -> Space:
        """Each combination of choices has a number, with the last choice changing fastest."""
        return flat_space(self.env.action_space) if self.is_numbered else self.env.action_space

    @property
    def carries_mask(self) -> bool:
        """Whether `env` has a mask of any kind."""
        blank = functools.partial(spaces.zeros, self.env.observation_space)
        mask = jax.eval_shape(lambda: self.env.action_mask(blank()))
        return self.env.carries_mask or mask is not None

    @property
    def normalizes_itself(self) -> bool:
        """As in `env`."""
        return self.env.normalizes_itself

    def observe(self, obs: PyTree) -> PyTree:
        """From an observation of `env` to this view's."""
        mask, obs, actions = self.env.action_mask(obs), spaces.visible(obs), self.env.action_space
        if self.is_flat:
            obs = flatten(self.env.observation_space, obs)
        if self.frame is not None:
            (centre, width), obs = self.frame, jnp.float32(obs).ravel()
            squashed = jax.nn.sigmoid((obs - centre) / jnp.where(width > 0, width, 1))
            obs = jnp.where((width > 0) & jnp.isfinite(obs), squashed, obs)
        if mask is not None and self.is_numbered and isinstance(actions, MultiDiscrete):
            mask = functools.reduce(lambda a, b: (a[:, None] & b).ravel(), actions.split(mask))
        return obs if mask is None else Masked(obs, mask)

    def action_in_env(self, action: Array) -> Array:
        """From this view's action to that of `env`."""
        if not (self.is_numbered and isinstance(space := self.env.action_space, MultiDiscrete)):
            return action
        return jnp.stack(jnp.unravel_index(action, space.sizes)).astype(space.dtype)

    def reset(self, key: Array) -> tuple[PyTree, PyTree]:
        """As in `env`."""
        return self._seen(*self.env.reset(key))

    def reset_if(self, is_due: Array, key: Array, state: PyTree) -> tuple[PyTree, PyTree]:
        """As in `env`."""
        return self._seen(*self.env.reset_if(is_due, key, state))

    def reset_beside(self, key: Array, training_state: PyTree) -> tuple[PyTree, PyTree]:
        """As in `env`."""
        return self._seen(*self.env.reset_beside(key, training_state))

    def step(self, key: Array, state: PyTree, action: Array) -> tuple[PyTree, Step]:
        """As in `env`."""
        state, step = self.env.step(key, state, self.action_in_env(action))
        return state, step._replace(obs=self.observe(step.obs))

    def _seen(self, state: PyTree, obs: PyTree) -> tuple[PyTree, PyTree]:
        return state, self.observe(obs)


def observed(env: Environment, obs: PyTree) -> PyTree:
    """One observation of the environment behind `env`, as `env` shows it."""
    return env.observe(obs) if isinstance(env, View) else obs


def flat_space(space: PyTree) -> Any:
    """One Discrete or one Box for a pytree of spaces."""
    leaves = jax.tree.leaves(space)
    if grid := _grid(leaves):
        return Discrete(math.prod(grid), grid)
    units = [x if isinstance(x, Box) else Box(0, 1, (x.size,)) for x in leaves]
    low, high = (jnp.concatenate([x.bounds[i].ravel() for x in units]) for i in (0, 1))
    return Box(low, high, low.shape)


def flatten(space: PyTree, obs: PyTree) -> Array:
    """The element of `flat_space(space)` that stands for one observation."""
    leaves, parts = jax.tree.leaves(space), jax.tree.leaves(obs)
    if grid := _grid(leaves):
        strides = np.cumprod([1, *grid[:0:-1]])[::-1]
        return (jnp.hstack(parts) * strides).sum(dtype=jnp.int32)
    pairs = zip(leaves, parts, strict=True)
    return jnp.concatenate([spaces.as_floats(leaf, x).ravel() for leaf, x in pairs])


def _grid(leaves: list[Space]) -> tuple[int, ...]:
    """The sizes of all choices, if there is nothing else and they can be numbered."""
    if any(isinstance(leaf, Box) for leaf in leaves):
        return ()
    grid = tuple(n for leaf in leaves for n in getattr(leaf, "sizes", (leaf.size,)))
    return grid if math.prod(grid) <= _MOST_NUMBERED_STATES else ()
