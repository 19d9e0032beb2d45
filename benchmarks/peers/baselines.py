"""SBX or Stable-Baselines3 on the work of a speed case, with rl-baselines3-zoo's settings.

python -m benchmarks.peers.baselines sbx|stable_baselines3 CASE
"""

import importlib
import sys
import time
from typing import Any

from stable_baselines3.common.callbacks import EvalCallback, StopTrainingOnRewardThreshold
from stable_baselines3.common.env_util import make_vec_env

GYMNASIUM_STEPS = 20_480


def _dqn(library: Any) -> Any:
    return library.DQN(
        "MlpPolicy",
        "CartPole-v1",
        learning_rate=2.3e-3,
        batch_size=64,
        buffer_size=100_000,
        learning_starts=1000,
        target_update_interval=10,
        train_freq=256,
        gradient_steps=128,
        exploration_fraction=0.16,
        exploration_final_eps=0.04,
        policy_kwargs={"net_arch": [256, 256]},
        seed=0,
    )


def _until_solved(model: Any, env: str, goal: float, period: int, most_steps: int) -> None:
    stop = StopTrainingOnRewardThreshold(goal)
    trial = make_vec_env(env, 16, seed=1)
    model.learn(most_steps, EvalCallback(trial, stop, None, 32, period, verbose=0))


def _time(model: Any, first_steps: int, steps: int) -> None:
    started = time.perf_counter()
    model.learn(first_steps)  # So that its first updates, which compile, are over.
    ready = time.perf_counter()
    model.learn(steps, reset_num_timesteps=False)
    print(ready - started, steps / (time.perf_counter() - ready))


def main(library_name: str, case: str) -> None:
    """Trains until the task is solved, or else prints its seconds of compiling and its speed."""
    library = importlib.import_module(library_name)
    if case == "sac_command":
        model = library.SAC("MlpPolicy", "Pendulum-v1", learning_rate=1e-3, seed=0)
        _until_solved(model, "Pendulum-v1", -170, 1000, 20_000)
    elif case == "dqn_command":
        _until_solved(_dqn(library), "CartPole-v1", 475, 5000, 50_000)
    elif case == "ppo_cheetah":
        envs = make_vec_env("HalfCheetah-v5", 16)
        _time(library.PPO("MlpPolicy", envs, n_steps=128, n_epochs=10, batch_size=64), 2048, 20_480)
    elif case == "sac_cheetah":
        _time(library.SAC("MlpPolicy", "HalfCheetah-v5", learning_starts=10), 20, 600)
    else:
        _time(_dqn(library), 1280, GYMNASIUM_STEPS)


if __name__ == "__main__":
    main(*sys.argv[1:])
