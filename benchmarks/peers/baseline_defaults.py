"""Stable-Baselines3's defaults on one of the new tasks. It prints the final policy's mean return.

python -m benchmarks.peers.baseline_defaults AGENT TASK SEED
"""

import sys

import stable_baselines3
import torch
from stable_baselines3.common.evaluation import evaluate_policy

from benchmarks.new_tasks import EPISODES, TASKS


def main(agent: str, name: str, seed: str) -> None:
    """Trains on one core, so that several can run side by side."""
    torch.set_num_threads(1)
    task, kind = TASKS[name], getattr(stable_baselines3, agent.upper())
    model = kind("MlpPolicy", task.make(), seed=int(seed)).learn(task.steps[agent])
    print(evaluate_policy(model, task.make(), EPISODES, warn=False)[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
