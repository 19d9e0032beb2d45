"""Tasks that no preset covers: familiar ones in other units, and eight of Gymnasium's.

This needs only Gymnasium, so that a peer can import it.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers


class Task(NamedTuple):
    """How to make one, and the steps that each agent gets."""

    make: Callable[[], Any]
    steps: dict[str, int]
    is_tuned_on: bool
    reward_scale: float = 1.0  # Scores are divided by this, so that rows can be compared.


def _with_observations(name: str, scale: float, shift: float, bound: float) -> Any:
    env = gymnasium.make(name)
    space = spaces.Box(-bound, bound, env.observation_space.shape, np.float32)
    return wrappers.TransformObservation(env, lambda x: np.float32(scale * x + shift), space)


def _with_rewards(name: str, scale: float) -> Any:
    return wrappers.TransformReward(gymnasium.make(name), lambda reward: scale * reward)


def _changed(name: str, steps: dict[str, int]) -> dict[str, Task]:
    observed = functools.partial(functools.partial, _with_observations, name)
    paid = functools.partial(functools.partial, _with_rewards, name)
    short = name.partition("-")[0]
    return {
        f"{short}, bounds of ±1000": Task(observed(1, 0, 1000), steps, True),
        f"{short}, observations × 100 + 500": Task(observed(100, 500, np.inf), steps, False),
        f"{short}, rewards × 1000": Task(paid(1000), steps, True, 1000),
        f"{short}, rewards ÷ 1000": Task(paid(0.001), steps, False, 0.001),
    }


def _minigrid() -> Any:
    """Only the picture, since Stable-Baselines3 cannot leave out the text."""
    import minigrid

    return minigrid.wrappers.ImgObsWrapper(gymnasium.make("MiniGrid-Empty-Random-6x6-v0"))


def _named(name: str) -> Callable[[], Any]:
    return functools.partial(gymnasium.make, name)


_DISCRETE, _CONTINUOUS = {"dqn": 50_000, "ppo": 50_000}, {"ppo": 50_000, "sac": 6000}
TASKS = {
    **_changed("CartPole-v1", _DISCRETE),
    **_changed("Pendulum-v1", {"sac": 6000}),
    "LunarLander": Task(_named("LunarLander-v3"), _DISCRETE, True),
    "Acrobot": Task(_named("Acrobot-v1"), _DISCRETE, False),
    "MiniGrid, Empty-Random-6x6": Task(_minigrid, {"dqn": 20_000, "ppo": 20_000}, False),
    "Reacher": Task(_named("Reacher-v5"), _CONTINUOUS, True),
    "InvertedDoublePendulum": Task(_named("InvertedDoublePendulum-v5"), _CONTINUOUS, True),
    "Pusher": Task(_named("Pusher-v5"), _CONTINUOUS, True),
    "Swimmer": Task(_named("Swimmer-v5"), _CONTINUOUS, False),
    "LunarLanderContinuous": Task(_named("LunarLanderContinuous-v3"), _CONTINUOUS, False),
}
EPISODES = 16
