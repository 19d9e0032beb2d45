"""From an ID, an instance or a factory of Gymnasium's to an rljax environment."""

import contextlib
import functools
import logging
import warnings
from collections.abc import Callable
from typing import Any

from rljax.envs.adapters import atari, gym_origin, gym_spaces, gym_table, gym_vector, recipe
from rljax.envs.adapters.hosted import GymnasiumEnv
from rljax.envs.adapters.simulator import Simulator
from rljax.errors import InputError, call_user, import_extra
from rljax.hosting import generators
from rljax.hosting.banks import mask_source
from rljax.hosting.copies import faithful_copy
from rljax.hosting.instances import without_time_limit
from rljax.types import Environment

# The packages whose environments and registered wrappers carry nothing between episodes.
_STOCK = "gymnasium.envs.", "gymnasium.wrappers.common", "ale_py.", "minigrid."


def from_gymnasium(source: Any, /, **options: Any) -> Environment:
    """Adapts a Gymnasium environment. One that lists its dynamics in `P` becomes a finite MDP.

    Args:
        source: An ID; a function that makes an instance or a vector environment; or an instance,
            which is copied if more than one is needed.
        **options: Keywords for `gymnasium.make` or for the function.
    """
    gymnasium = import_extra("gymnasium", "gymnasium")
    if isinstance(source, str):
        return _from_id(source, options)
    if isinstance(source, gymnasium.Env | gymnasium.vector.VectorEnv):
        core = source.unwrapped
        if options:
            raise InputError(f"an instance takes no options, such as {next(iter(options))}")
        make = functools.partial(faithful_copy, source, _can_be_rebuilt(core))
        return _adapt(type(core).__name__, make, source, options, source=source)
    name = getattr(source, "__name__", type(source).__name__)
    make = functools.partial(source, **options)
    sample = call_user(name, gym_vector.sized(make), 2, 0)
    return _adapt(name, make, sample, options, source=source)


def from_envpool(name: str, /, **options: Any) -> Environment:
    """Adapts an EnvPool environment, by its ID. `options` go to `envpool.make`."""
    envpool = import_extra("envpool", "envpool")

    def make(num_envs: int, seed: int) -> Any:
        with warnings.catch_warnings(action="ignore"):  # That its bounds become float32.
            return envpool.make_gymnasium(name, num_envs=num_envs, seed=seed, **options)

    sample = call_user(f"envpool.make({name!r})", make, 2, 0)
    env = _adapt(name, make, sample, options)
    assert isinstance(env, GymnasiumEnv)
    if "repeat_action_probability" in sample.config:  # Only Atari has sticky actions.
        env.simulator.patience = atari.patience(sample.config["frame_skip"])
    env.simulator.is_stock = True
    return env.replace(library="envpool")


def _from_id(name: str, options: dict[str, Any]) -> Environment:
    gymnasium = import_extra("gymnasium", "gymnasium")
    if atari.is_game(name):
        atari.register()
    elif name.startswith(("MiniGrid-", "BabyAI-")):
        import_extra("minigrid", "minigrid")
    elif "mujoco" in str(getattr(gymnasium.registry.get(name), "entry_point", "")):
        _log_mujocos_warnings(import_extra("mujoco", "mujoco"))
    with call_user(f"gymnasium.make({name!r})", gymnasium.make, name, **options) as sample:
        spec, layers = sample.spec, list(generators.layers(sample))
    # The limit is rljax's to apply, so that max_steps can also raise it.
    unlimited = options | {"max_episode_steps": -1, "disable_env_checker": True}
    is_atari = atari.is_from_pixels(spec, options)
    if is_atari:
        make = functools.partial(atari.make, spec.id, **unlimited)
        limit = options.get("max_episode_steps", atari.MAX_STEPS)
    else:  # A worker process need not have registered the ID.
        make = functools.partial(gymnasium.make, gymnasium.spec(spec.id), **unlimited)
        limit = spec.max_episode_steps
    env = _adapt(name, make, call_user(name, make), options, limit, is_atari=is_atari)
    if isinstance(env, GymnasiumEnv):
        env.simulator.is_stock = all(type(x).__module__.startswith(_STOCK) for x in layers)
        if is_atari:
            env.simulator.make_vector = atari.vector_maker(spec, options)
            env.simulator.patience = atari.patience(options.get("frameskip"))
    return env


def _log_mujocos_warnings(mujoco: Any) -> None:
    """Once each. MuJoCo would print them for every instance, and write a file of them too."""
    if mujoco.get_mju_user_warning() is None:
        mujoco.set_mju_user_warning(functools.cache(logging.getLogger("mujoco").warning))


def _adapt(
    name: str,
    make: Callable[..., Any],
    sample: Any,
    options: dict[str, Any],
    max_steps: int | None = None,
    source: Any = None,
    is_atari: bool = False,
) -> Environment:
    """Learns what it can from `sample`, and closes that unless it is the user's own."""
    gymnasium = import_extra("gymnasium", "gymnasium")
    is_vector = isinstance(sample, gymnasium.vector.VectorEnv)
    if not (is_vector or isinstance(sample, gymnasium.Env)):
        raise InputError(f"{name} gives {type(sample).__name__}, not a Gymnasium environment")
    with contextlib.nullcontext() if sample is source else contextlib.closing(sample):
        origin = gym_origin.origin(name, source, options, sample)
        if is_vector:
            simulator, max_steps = gym_vector.simulator(name, make, sample, sample is source)
        else:
            if sample.has_wrapper_attr("_max_episode_steps"):
                max_steps = sample.get_wrapper_attr("_max_episode_steps")
            spaces = sample.observation_space, sample.action_space
            gym_spaces.observations(spaces[0]), gym_spaces.actions(spaces[1])  # They may refuse.
            masks = None if is_atari else call_user(name, _find_masks, sample)
            if gym_table.has_table(sample, has_masks=masks is not None):
                return gym_table.from_table(sample, max_steps, recipe(name, options))
            simulator = Simulator(name, *spaces, masks, functools.partial(without_time_limit, make))
            simulator.is_frame_stack = is_atari
            simulator.has_normalizer = sample.has_wrapper_attr("obs_rms")
            simulator.original = without_time_limit(lambda: source) if sample is source else None
    simulator.has_limit = max_steps is not None
    for key in gym_spaces.observations(simulator.observation_space).left_out:
        warnings.warn(f"{name}'s observation {key!r} is text, so it is left out", stacklevel=1)
    parts: Any = {"simulator": simulator, "origin": origin, "library": "gymnasium"}
    return GymnasiumEnv(max_steps or GymnasiumEnv.max_steps, recipe=recipe(name, options), **parts)


def _find_masks(env: Any) -> str | None:
    answer: Any = None
    with contextlib.suppress(NotImplementedError):  # A table alone is enough.
        answer = env.reset(seed=0)
    info = answer[1] if isinstance(answer, tuple) and len(answer) == 2 else {}
    spaces = env.observation_space, env.action_space
    return mask_source(*spaces, info, env.has_wrapper_attr("action_masks"))


def _can_be_rebuilt(core: Any) -> bool:
    """Box2D and Atari cannot be copied, and set their worlds up from attributes that can."""
    return type(core).__module__.startswith(("gymnasium.envs.box2d.", "ale_py."))
