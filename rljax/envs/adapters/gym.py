"""From an ID, an instance or a factory of Gymnasium's to an rljax environment."""

import copy
import functools
from collections.abc import Callable
from typing import Any

from rljax.envs.adapters import atari, gym_origin, gym_spaces, gym_table, recipe
from rljax.envs.adapters.hosted import GymnasiumEnv
from rljax.envs.adapters.pool import Pool
from rljax.errors import InputError, call_user, import_extra
from rljax.types import Environment


def from_gymnasium(source: Any, /, **options: Any) -> Environment:
    """Adapts a Gymnasium environment. One that lists its dynamics in `P` becomes a finite MDP.

    Args:
        source: An ID, a function that makes an instance, or an instance to make deep copies of.
        **options: Keywords for `gymnasium.make` or for the function.
    """
    gymnasium = import_extra("gymnasium", "gymnasium")
    if isinstance(source, str):
        return _from_id(source, options)
    if isinstance(source, gymnasium.Env | gymnasium.vector.VectorEnv):
        make = functools.partial(copy.deepcopy, source, **options)
        return _adapt(type(source.unwrapped).__name__, make, options, source=source)
    name = getattr(source, "__name__", type(source).__name__)
    return _adapt(name, functools.partial(source, **options), options, source=source)


def _from_id(name: str, options: dict[str, Any]) -> Environment:
    gymnasium = import_extra("gymnasium", "gymnasium")
    atari.register(name)
    with call_user(f"gymnasium.make({name!r})", gymnasium.make, name, **options) as sample:
        spec = sample.spec
    # The limit is rljax's to apply, so that max_steps can also raise it.
    unlimited = options | {"max_episode_steps": -1, "disable_env_checker": True}
    if atari.is_from_pixels(spec, options):
        make = functools.partial(atari.make, spec.id, **unlimited)
        return _adapt(
            name,
            make,
            options,
            options.get("max_episode_steps", atari.MAX_STEPS),
            atari.OBSERVATIONS,
        )
    make = functools.partial(gymnasium.make, spec.id, **unlimited)
    return _adapt(name, make, options, spec.max_episode_steps)


def _adapt(
    name: str,
    make: Callable[[], Any],
    options: dict[str, Any],
    max_steps: int | None = None,
    observations: gym_spaces.Translation | None = None,
    source: Any = None,
) -> Environment:
    gymnasium, sample = import_extra("gymnasium", "gymnasium"), call_user(name, make)
    if isinstance(sample, gymnasium.vector.VectorEnv):
        sample.close()
        raise InputError(f"{name} is a vector environment; give a single one, and set num_envs")
    if not isinstance(sample, gymnasium.Env):
        raise InputError(f"{name} gives {type(sample).__name__}, not a Gymnasium environment")
    with sample:
        if sample.has_wrapper_attr("_max_episode_steps"):
            max_steps = sample.get_wrapper_attr("_max_episode_steps")
        if gym_table.has_table(sample):
            return gym_table.from_table(sample, max_steps, recipe(name, options))
        observations = observations or gym_spaces.observations(sample.observation_space)
        actions = gym_spaces.actions(sample.action_space)
        origin = gym_origin.origin(name, source, options, sample)

    def make_unlimited() -> Any:
        made = make()
        return made.env if type(made) is gymnasium.wrappers.TimeLimit else made

    limit = max_steps or GymnasiumEnv.max_steps
    pool = Pool(name, make_unlimited, observations, actions, None if max_steps else limit)
    return GymnasiumEnv(limit, pool=pool, origin=origin, recipe=recipe(name, options))
