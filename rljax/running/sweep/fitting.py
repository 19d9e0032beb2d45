"""The settings of an agent that only its environment can decide."""

import logging
from collections.abc import Collection
from typing import Any

import jax

from rljax._xla.compiler import is_faster_in_bfloat16
from rljax.envs.adapters.hosted import GymnasiumEnv
from rljax.envs.checker import random_observations
from rljax.errors import InputError
from rljax.linear import scales
from rljax.networks import ConvNet
from rljax.parts.approximators import DeepSettings, torso
from rljax.running.describe import describe
from rljax.settings import settings_of
from rljax.types import Environment

_EPISODES_MEASURED = 10


def fitted(agent: Any, env: Environment, swept: Collection[str]) -> Any:
    """Fills in what was left open: a vector's size, the precision, and features' scales."""
    size, known = _vector_size(env), settings_of(agent)
    if size and "num_envs" in known.keys() - swept and agent.num_envs == known["num_envs"].default:
        agent = agent.replace(num_envs=size)
    if getattr(agent, "precision", None) == "auto" and isinstance(agent, DeepSettings):
        # By the settings as they are given, so that all runs of a sweep have one precision.
        is_own, layers = agent.network is None, torso(agent, env)
        is_deep = is_own and isinstance(layers, ConvNet) and len(layers.layers) > 1
        width = max(agent.hidden, default=0) * (is_own and (is_deep or len(agent.hidden) > 1))
        device = jax.local_devices()[0]
        gains = agent.scores_hold_in_bfloat16 and is_faster_in_bfloat16(device, width)
        agent = agent.replace(precision="bfloat16" if gains else "float32")
    if getattr(agent, "observation_scales", None) == "auto" and scales.are_needed(env):
        text = "bounds"
        if not _is_as_shipped(env):
            seen = random_observations(env, _EPISODES_MEASURED)
            text = scales.measure(env.observation_space, seen)
        if text != "bounds":
            logging.getLogger("rljax").warning(
                "The observations' bounds do not suit features, so random play has measured "
                "their scales. They are in run.agent, which is the agent to use with run.params."
            )
        agent = agent.replace(observation_scales=text)
    return agent


def require_vector_size(agent: Any, env: Environment) -> None:
    """Refuses an agent that wants another number of environments than a vector has."""
    size, wanted = _vector_size(env), getattr(agent, "num_envs", None)
    if size and wanted and size != wanted:
        raise InputError(
            f"num_envs is {wanted}, but the vector environment has {size}; make them equal, or "
            "give its function a num_envs argument"
        )


def _vector_size(env: Environment) -> int | None:
    return env.simulator.vector_size if isinstance(env, GymnasiumEnv) else None


def _is_as_shipped(env: Environment) -> bool:
    """The bounds of rljax's own environments are known to serve."""
    module = type(env).__module__
    is_own = module.startswith("rljax.envs.") and "adapters" not in module
    return is_own and describe(env.replace(max_steps=1)) == describe(type(env)(max_steps=1))
