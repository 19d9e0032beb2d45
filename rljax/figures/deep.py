"""What DQN's replay and target network are for."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rljax.agents import DQN
from rljax.reporting.plots import draw_band, new_figure, steps_axis
from rljax.training import train

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Task(NamedTuple):
    """An environment, how long to train on it, and the settings that suit it."""

    env: str
    total_steps: int
    settings: dict[str, Any]
    learning_rates: tuple[float, ...] = (3e-4, 1e-3, 4e-3)


# One environment, so that without replay each update sees one step, and the next its successor.
_AGENT = DQN(num_envs=1, gamma=0.99, batch_size=32, updates_per_step=0.25, epsilon_end=0.05)
_TASKS = (
    Task("Acrobot-v1", 60_000, {"target_period": 500, "scale_observations": False}),
    Task(
        "MountainCar-v0",
        150_000,
        {"target_period": 1000, "activation": "tanh", "rollout_length": 100, "epsilon_end": 0.02},
    ),
)
_ABLATIONS: dict[str, dict[str, Any]] = {
    "DQN": {},
    "No target network": {"target_network": False},
    "No replay": {"replay": False},
    "Neither": {"replay": False, "target_network": False},
}


def dqn_ablations(seed: int = 0, num_seeds: int = 16, tasks: tuple[Task, ...] = _TASKS) -> Figure:
    """DQN without replay and without a target network, each at its own best learning rate."""
    figure, axes = new_figure(len(tasks))
    for axis, task in zip(axes, tasks, strict=True):
        for index, (name, changes) in enumerate(_ABLATIONS.items()):
            result = train(
                _AGENT.replace(**task.settings, **changes),
                task.env,
                task.total_steps,
                range(seed, seed + num_seeds),
                sweep={"learning_rate": task.learning_rates},
                presets=[],  # An ablation leaves some of the shared settings unused.
                eval_episodes=10,
                num_evals=20,
            )
            steps, returns = result.curve("eval_return")
            returns = returns.reshape(-1, num_seeds, len(steps))
            best = np.nan_to_num(returns[..., -1].mean(1), nan=-np.inf).argmax()
            label = f"{name}, rate {task.learning_rates[best]:g}"
            draw_band(axis, steps, returns[best], f"C{index}", label=label)
        steps_axis(axis).set(title=task.env, ylabel="Return of the greedy policy")
        axis.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2)
    figure.suptitle(f"Mean and middle half of {num_seeds:,} seeds")
    return figure
