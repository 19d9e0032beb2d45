"""Optuna with SBX on the work of `benchmarks.searching`. It prints seconds, trials and score.

It stops at the first trial whose final policy solves CartPole, which is less than our search does.
"""

import sys
import time
from typing import Any

import optuna
import sbx
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

STEPS, GOAL, _REPORTS, _NUM_ENVS = 100_000, 475, 4, 10


def _objective(trial: Any) -> float:
    """Our DQN's defaults, on our ranges."""
    model = sbx.DQN(
        "MlpPolicy",
        make_vec_env("CartPole-v1", _NUM_ENVS),
        learning_rate=trial.suggest_float("learning_rate", 1e-5, 1e-1, log=True),
        gamma=trial.suggest_float("gamma", 0.9, 1),
        exploration_final_eps=trial.suggest_float("epsilon_end", 0, 0.5),
        target_update_interval=trial.suggest_int("target_period", 10, 10_000, log=True),
        batch_size=64,
        buffer_size=STEPS,
        learning_starts=1000,
        train_freq=1,
        policy_kwargs={"net_arch": [64, 64]},
        seed=trial.number,
    )
    scores = []

    def report(*_: Any) -> bool:
        if model.num_timesteps % (STEPS // _REPORTS) == 0:
            scores.append(evaluate_policy(model, make_vec_env("CartPole-v1", 8), 8)[0])
            trial.report(scores[-1], len(scores))
            if trial.should_prune():
                raise optuna.TrialPruned
        return True

    model.learn(STEPS, report)
    if scores[-1] >= GOAL:
        trial.study.stop()
    return scores[-1]


def main(seed: int, most_seconds: float) -> None:
    """Searches by Optuna's default sampler and pruner."""
    started, sampler = time.perf_counter(), optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(_objective, n_trials=128, timeout=most_seconds)
    print(time.perf_counter() - started, len(study.trials), study.best_value)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
