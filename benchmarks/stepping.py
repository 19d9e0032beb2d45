"""Steps a second of 256 environments under random actions, with resets and observations."""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

import rljax
from rljax import keys
from rljax.errors import import_extra

NUM_ENVS = 256
_CLASSIC = "CartPole-v1", "Acrobot-v1", "Pendulum-v1"
_GAMES = "Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"
# Our names, and gymnax's.
NAMES = {name: name for name in _CLASSIC} | {f"MinAtar/{g}": f"{g}-MinAtar" for g in _GAMES}


class Stepper(NamedTuple):
    """A compiled loop."""

    speed: Callable[[], float]  # Measures for about half a second.
    compile_seconds: float


class _State(NamedTuple):
    params: None = None


class Random(rljax.Agent):
    """Takes random actions, and learns nothing."""

    num_envs = NUM_ENVS

    def init(self, key: jax.Array, context: rljax.Context) -> _State:
        """There is nothing to draw."""
        return _State()

    def act(self, key: jax.Array, context: rljax.Context, *_: Any) -> Any:
        """Any action."""
        return context.env.action_space.sample(key), None

    def update(self, key: jax.Array, context: rljax.Context, state: _State, rollout: Any) -> Any:
        """Nothing changes."""
        return state, {}


def ours(name: str) -> Stepper:
    """Times the loop that agents train in, under a plain `jit`."""
    agent, env = Random(), rljax.envs.make(name)
    state = rljax.init(agent, env, 0, 1)
    return _timer(lambda count: rljax.advance(agent, env, state, count))


def gymnax(name: str, fast_keys: bool) -> Stepper:
    """Times gymnax with JAX's default keys, or with ours."""
    env, params = import_extra("gymnax", "gymnax").make(NAMES[name])
    seed = keys.make(0, keys.Stream.STEP) if fast_keys else jax.random.key(0)

    def step(index: jax.Array, carry: Any) -> Any:
        act_keys, step_keys = jax.random.split(jax.random.fold_in(seed, index), (2, NUM_ENVS))
        actions = jax.vmap(env.action_space(params).sample)(act_keys)
        step = jax.vmap(functools.partial(env.step, params=params))
        obs, state, reward, *_ = step(step_keys, carry[1], actions)
        return obs, state, carry[2] + reward.sum()

    first = jax.vmap(env.reset, (0, None))(jax.random.split(seed, NUM_ENVS), params)
    return _timer(lambda count: jax.lax.fori_loop(0, count, step, (*first, 0.0)))


def _timer(run: Callable[[int], Any]) -> Stepper:
    compiled = jax.jit(run)

    def speed(count: int) -> float:
        started = time.perf_counter()
        jax.block_until_ready(compiled(count))
        return count * NUM_ENVS / (time.perf_counter() - started)

    compile_seconds = NUM_ENVS / speed(1)
    count = max(50, int(speed(20) / NUM_ENVS / 2))
    return Stepper(functools.partial(speed, count), compile_seconds)
