"""Finding out, and saying, what an environment gets wrong."""

import contextlib
import dataclasses
import functools
import numbers
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from rljax import spaces
from rljax._xla import callbacks
from rljax.errors import InputError, call_user
from rljax.spaces import Space, visible
from rljax.types import Environment, Step, random_action

_EPISODES, _STEPS, _SHORT_LIMIT = 16, 200, 3
_NEEDS_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)


def check(env: Environment) -> None:
    """Plays a few random episodes, and raises `InputError` with every fault that they show."""
    check_types(env)
    if env.can_branch:  # A simulator checks its own steps as they come.
        _refuse(env, _faults_in_play(env))


def check_types(env: Environment) -> None:
    """The part of `check` that compiles nothing: spaces, shapes and types, and tracing."""
    if not isinstance(env, Environment):
        raise InputError(f"expected an rljax.Environment, not {env!r}")
    _refuse(env, _faults_in_fields(env))
    _refuse(env, _faults_in_types(env))


def _refuse(env: Environment, faults: Iterator[str]) -> None:
    if found := list(dict.fromkeys(faults)):
        raise InputError(f"{type(env).__name__} is not a valid environment: {'; '.join(found)}")


def _faults_in_fields(env: Environment) -> Iterator[str]:
    for name in "observation_space", "action_space":
        space = call_user(name, getattr, env, name)
        for leaf in (jax.tree.leaves(space) or [space]) if name == "observation_space" else [space]:
            if not isinstance(leaf, Space):
                kinds = "an rljax.spaces.Box, Discrete or MultiDiscrete"
                yield f"{name} must be {kinds}, not {type(leaf).__qualname__}"
    for path, leaf in jax.tree.leaves_with_path(env):
        if not isinstance(leaf, numbers.Number | np.generic | np.ndarray | Array):
            yield f"the field {path[0].name} holds more than numbers, so it needs static=True"
    for field in dataclasses.fields(env):
        value = getattr(env, field.name)
        if not field.metadata.get("pytree_node", True) and not isinstance(value, Hashable):
            yield f"the static field {field.name} cannot be hashed; use a tuple, or trace it"


def _traced(name: str, function: Callable[..., Any], *args: Any) -> Any:
    """The shapes that `function` returns when it is compiled."""
    try:
        return call_user(name, jax.eval_shape, function, *args)
    except InputError as error:
        if isinstance(error.__cause__, _NEEDS_A_VALUE):
            raise InputError(
                f"{type(args[0]).__name__}'s {name} needs a concrete value where JAX has a traced "
                "one. Use jnp.where for if, jax.numpy for numpy, and static=True for a setting "
                f"that fixes a shape. {error}"
            ) from error.__cause__
        raise


def _faults_in_types(env: Environment) -> Iterator[str]:
    key = jax.eval_shape(jax.random.key, 0)
    first = _traced("reset", lambda env, key: env.reset(key), env, key)
    if not isinstance(first, tuple) or len(first) != 2:
        yield "reset must return (state, obs)"
        return
    state, obs = first
    if faults := list(_faults_in_obs(env, obs)):
        yield from (f"reset returns (state, obs), and {fault}" for fault in faults)
        return
    action = jax.ShapeDtypeStruct(env.action_space.shape, env.action_space.dtype)
    second = _traced("step", lambda env, *args: env.step(*args), env, key, state, action)
    if not isinstance(second, tuple) or len(second) != 2 or not isinstance(second[1], Step):
        yield "step must return (state, rljax.Step(obs, reward, terminated, truncated))"
        return
    after, step = second
    yield from (f"in step, {fault}" for fault in _faults_in_obs(env, step.obs))
    if _words(step.obs) != _words(obs):
        yield f"obs is {_words(obs)} after reset, but {_words(step.obs)} after step"
    if getattr(step.reward, "shape", None) != ():
        yield f"reward must be one number, not {_words(step.reward)}"
    for name in "terminated", "truncated":
        if _words(getattr(step, name)) != "bool[]":
            yield f"{name} must be one boolean, not {_words(getattr(step, name))}"
    if len({jax.tree.structure(after), jax.tree.structure(state)}) > 1:
        yield "the state has another structure after step than after reset"
    else:
        for (path, old), new in zip(
            jax.tree.leaves_with_path(state), jax.tree.leaves(after), strict=True
        ):
            if _words(old) != _words(new):
                name = f"state{jax.tree_util.keystr(path)}"
                yield f"{name} is {_words(old)} after reset, but {_words(new)} after step"
    mask = _traced("action_mask", lambda env, obs: env.action_mask(obs), env, obs)
    wanted = f"bool[{env.action_space.size}]"
    if mask is not None and _words(mask) != wanted:
        yield f"action_mask must return {wanted}, not {_words(mask)}"


def _faults_in_obs(env: Environment, obs: Any) -> Iterator[str]:
    def fits(space: Any, x: Any) -> bool:
        return x.shape == space.shape and np.can_cast(x.dtype, space.dtype, "same_kind")

    obs, like = visible(obs), jax.eval_shape(lambda: spaces.zeros(env.observation_space))
    is_alike = len({jax.tree.structure(obs), jax.tree.structure(like)}) == 1
    if not is_alike or not jax.tree.all(jax.tree.map(fits, like, obs)):
        yield f"obs is {_words(obs)} where observation_space says {_words(like)}"


def _words(x: Any) -> str:
    if isinstance(x, dict) or (dataclasses.is_dataclass(x) and jax.tree.leaves(x) != [x]):
        return str(jax.tree.map(_words, x)).replace("'", "")
    return f"{x.dtype}{list(x.shape)}" if hasattr(x, "shape") else f"a {type(x).__name__}"


def random_observations(env: Environment, episodes: int) -> Any:
    """What some random episodes show, without masks, `[N, ...]`. They are played one by one."""
    play = jax.jit(functools.partial(_episode))  # Traced anew each time.
    with contextlib.closing(env), callbacks.original_errors():
        played = []
        for key in jax.random.split(jax.random.key(0), episodes):
            played.append(jax.device_get(play(env, key)))
            env.close()
    first, steps, _ = jax.tree.map(lambda *x: np.stack(x), *played)
    return _seen(first, steps, _is_live(env, steps))


def _is_live(env: Environment, steps: Step) -> np.ndarray:
    return (np.cumsum(steps.done, 1) - steps.done == 0) & (np.arange(_STEPS) < env.max_steps)


def _seen(first: Any, steps: Step, is_live: np.ndarray) -> Any:
    return visible(jax.tree.map(lambda a, b: np.concatenate([a, b[is_live]]), first, steps.obs))


def _faults_in_play(env: Environment) -> Iterator[str]:
    (first, steps, stuck), again = _play(env), _play(env)
    if not jax.tree.all(jax.tree.map(_equal, (first, steps), again[:2])):
        yield (
            "the same key gives different episodes; draw from the key with jax.random, since "
            "numpy.random and Python state are read only once, when the step is compiled"
        )
        return
    is_live = _is_live(env, steps)
    seen = _seen(first, steps, is_live)
    is_inside = jax.vmap(functools.partial(spaces.contains, env.observation_space))(seen)
    for index in np.flatnonzero(~np.asarray(is_inside))[:1]:
        parts = (x[index] for x in jax.tree.leaves(seen))
        text = ", ".join(np.array2string(x, threshold=12, max_line_width=200) for x in parts)
        yield f"the observation {text} is outside observation_space"
    if not np.isfinite(np.asarray(steps.reward)[is_live]).all():
        yield "a reward is NaN or infinite"
    if stuck[is_live].any():
        yield "action_mask allows no action in a state that is not terminal"
    if env.max_steps > _SHORT_LIMIT:
        short, is_live = _play(env.replace(max_steps=_SHORT_LIMIT))[1], is_live[:, :_SHORT_LIMIT]
        if (short.terminated & ~steps.terminated)[:, :_SHORT_LIMIT][is_live].any():
            yield (
                "reaching max_steps sets terminated, but a time limit must set only truncated; "
                "a horizon that the observation shows needs a setting of its own"
            )


_equal = functools.partial(np.array_equal, equal_nan=True)


def _play(env: Environment) -> tuple[np.ndarray, Step, np.ndarray]:
    """Random episodes: first observations, `[episode, time]` steps, and where all is masked."""
    episode_keys = jax.random.split(jax.random.key(0), _EPISODES)
    play = jax.jit(jax.vmap(functools.partial(_episode), (None, 0)))  # Traced anew each time.
    with contextlib.closing(env), callbacks.original_errors():
        return jax.device_get(play(env, episode_keys))


def _episode(env: Environment, key: Array) -> tuple[Array, Step, Array]:
    def act(carry: tuple[Any, Array], key: Array) -> tuple[tuple[Any, Array], tuple[Step, Any]]:
        (state, obs), (action_key, step_key) = carry, jax.random.split(key)
        action, mask = random_action(action_key, env, obs), env.action_mask(obs)
        state, step = env.step(step_key, state, action)
        return (state, step.obs), (step, mask is not None and ~mask.any())

    reset_key, key = jax.random.split(key)
    start = env.reset(reset_key)
    return start[1], *jax.lax.scan(act, start, jax.random.split(key, _STEPS))[1]
