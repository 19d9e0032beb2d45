"""gymnax's environments, without their automatic reset."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.flatten_util import ravel_pytree

from rljax import user_code
from rljax.envs.adapters import Origin, recipe
from rljax.envs.checker import check_types
from rljax.envs.timed import TimedEnvironment
from rljax.errors import InputError, call_user, import_extra, unknown
from rljax.settings import derived
from rljax.spaces import Box, Discrete, Space


class GymnaxEnv(TimedEnvironment):
    """Its world is gymnax's state and observation. Its `params` are traced."""

    library = "gymnax"

    params: Any = struct.field(kw_only=True)
    game: Any = derived(static=True)
    spaces: tuple[Space, Space] = derived(static=True)
    recipe: tuple[str, ...] = struct.field(pytree_node=False, kw_only=True)

    @property
    def observation_space(self) -> Space:
        """A Box or a Discrete. Any other observation is flattened."""
        return self.spaces[0]

    @property
    def action_space(self) -> Space:
        """A Box or a Discrete."""
        return self.spaces[1]

    @property
    def origin(self) -> Origin:
        """The game's own options, and its class if that is the user's."""
        kind = type(self.game)
        held = user_code.lasting_attributes(self.game)
        sources = {f"{kind.__name__}.{name}": value for name, value in held.items()}
        return Origin(
            self.recipe[0], sources | ({kind.__name__: kind} if user_code.is_users(kind) else {})
        )

    def start(self, key: Array) -> tuple[Any, Array]:
        """Resets the game."""
        obs, state = self.game.reset_env(key, self.params)
        return jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), state), self._read(obs)

    def move(self, key: Array, world: tuple[Any, Array], action: Array) -> tuple[Any, Array, Array]:
        """Steps the game."""
        obs, state, reward, terminated, _ = self.game.step_env(key, world[0], action, self.params)
        state = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), state, world[0])
        return (state, self._read(obs)), jnp.reshape(reward, ()), jnp.reshape(terminated, ())

    def observe(self, world: tuple[Any, Array]) -> Array:
        """What the game last showed."""
        return world[1]

    def _read(self, obs: Any) -> Array:
        space = self.observation_space
        return ravel_pytree(obs)[0].reshape(space.shape).astype(space.dtype)


def from_gymnax(game: Any, params: Any = None, /, **options: Any) -> GymnaxEnv:
    """Adapts a gymnax environment, or its ID.

    Each of `options` changes the field of `params` that it names, or else goes to `gymnax.make`.
    """
    gymnax, name = import_extra("gymnax", "gymnax"), game if isinstance(game, str) else game.name
    if isinstance(game, str):
        if name not in gymnax.registered_envs:
            raise unknown("gymnax environment", name, gymnax.registered_envs)
        fields = {field.name for field in dataclasses.fields(call_user(name, gymnax.make, name)[1])}
        arguments = {option: x for option, x in options.items() if option not in fields}
        game, _ = call_user(name, gymnax.make, name, **arguments)
    else:
        arguments = {}
    if not game.step.__module__.startswith("gymnax.environments."):
        raise InputError(
            f"{type(game).__name__} wraps or overrides gymnax's step, which rljax does not call "
            "because it resets; put the change in a subclass's step_env"
        )
    params = game.default_params if params is None else params
    changes = {option: x for option, x in options.items() if option not in arguments}
    params = call_user(name, params.replace, **changes)

    actions = game.action_space(params)
    if not isinstance(
        actions, gymnax.environments.spaces.Discrete | gymnax.environments.spaces.Box
    ):
        raise InputError(f"{type(actions).__name__} actions are not supported: use Discrete or Box")
    obs = call_user(name, jax.eval_shape, game.reset_env, jax.random.key(0), params)[0]
    sizes = [leaf.size for leaf in jax.tree.leaves(obs)]
    shape = obs.shape if hasattr(obs, "shape") else (sum(sizes),)
    spaces = _space(game.observation_space(params), shape), _space(actions, actions.shape)
    limit = int(params.max_steps_in_episode)
    env = GymnaxEnv(limit, params=params, game=game, spaces=spaces, recipe=recipe(name, arguments))
    check_types(env)
    return env


def _space(space: Any, shape: tuple[int, ...]) -> Space:
    """Trusts the elements' true shape over a declared one."""
    if hasattr(space, "n") and not shape:
        return Discrete(int(space.n))
    shape = tuple(np.ravel(shape).tolist())
    if hasattr(space, "low") and tuple(np.ravel(space.shape)) == shape:
        return Box(np.asarray(space.low, np.float32), np.asarray(space.high, np.float32), shape)
    return Box(-np.inf, np.inf, shape)
