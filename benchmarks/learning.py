"""Final scores of the presets on seeds that were not tuned on: python -m benchmarks.learning.

Any arguments pick the rows whose command contains one of them.
"""

import statistics
import sys
from typing import NamedTuple

from benchmarks.commands import run_script
from rljax.io.terminal import print_table

FIRST_SEED = 10_000  # Tuning uses seeds below 1,000.


class Row(NamedTuple):
    """A command, how many seeds it runs, and the score that they should reach."""

    command: str
    seeds: int
    goal: float


_TABULAR_CONTROL = (
    *("q_learning", "double_q", "sarsa", "expected_sarsa", "n_step_sarsa"),
    *("sarsa_lambda", "q_lambda", "monte_carlo"),
)
_ON_CARTPOLE = "sarsa", "q_learning", "lspi", "fqi"
ROWS = [
    Row("dqn --env=CartPole-v1", 32, 475),
    Row("dqn --env=Acrobot-v1", 16, -85),
    Row("dqn --env=MountainCar-v0", 16, -115),
    *(Row(f"tabular --env=Taxi --algorithm={name}", 32, 7) for name in _TABULAR_CONTROL),
    Row("linear --env=MountainCar-v0 --algorithm=sarsa_lambda", 32, -115),
    Row("linear --env=MountainCar-v0 --algorithm=true_online_sarsa", 32, -115),
    *(Row(f"linear --env=MountainCar-v0 --algorithm={name}", 8, -130) for name in ("lspi", "fqi")),
    *(Row(f"linear --env=CartPole-v1 --algorithm={name}", 8, 475) for name in _ON_CARTPOLE),
    Row("linear --env=CartPole-v1 --algorithm=fqi_trees", 4, 475),
    Row("linear --env=FrozenLake-v1 --algorithm=fqi_trees --epsilon_end=0.5", 4, 0.7),
]


def measure(row: Row) -> list[str]:
    """Trains one row. A seed that diverges counts as the worst."""
    flags = f"--seed={FIRST_SEED} --num_seeds={row.seeds} --eval_episodes=100 --num_evals=1"
    runs = run_script(f"{row.command} {flags}").summary["runs"]
    scores = [run["eval_return"] if run["status"] == "finished" else float("-inf") for run in runs]
    figures = [f"{function(scores):.4g}" for function in (statistics.median, min, max)]
    reached = f"{sum(score >= row.goal for score in scores)} of {row.seeds}"
    return [row.command, f"{runs[0]['steps']:,}", *figures, f"{row.goal:g}", reached]


if __name__ == "__main__":
    words = sys.argv[1:] or [""]
    chosen = [row for row in ROWS if any(word in row.command for word in words)]
    columns = ["command", "steps", "median", "min", "max", "goal", "seeds at the goal"]
    print_table(columns, [measure(row) for row in chosen])
