"""Final scores of the presets on seeds that were not tuned on: python -m benchmarks.learning.

Any arguments are regular expressions, which pick rows by their commands.
"""

import re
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
_DQN_CHOICES = (
    *("--double", "--dueling", "--prioritized", "--n_step=3", "--noisy", "--action_input"),
    *("--head=categorical", "--head=quantile", "--noreplay", "--notarget_network"),
)
# The scores of DQN and of the best agent in Young and Tian (2019).
_MINATAR = {
    "Asterix": (17, 20),
    "Breakout": (10, 17),
    "Freeway": (50, 50),
    "Seaquest": (20, 20),
    "SpaceInvaders": (45, 185),
}
_CLASSIC = {
    "CartPole-v1": 475,
    "Acrobot-v1": -80,
    "MountainCar-v0": -115,
    "Pendulum-v1": -175,
    "MountainCarContinuous-v0": 90,
}
_FINITE = {"Taxi": 7, "FrozenLake-v1": 0.7, "FrozenLake8x8-v1": 0.8, "CliffWalking": -13}
_ON_POLICY, _OFF_POLICY = ("reinforce", "a2c", "ppo"), ("ddpg", "td3", "sac")
ROWS = [
    Row("dqn --env=CartPole-v1", 32, 475),
    Row("dqn --env=Acrobot-v1", 16, -85),
    Row("dqn --env=MountainCar-v0", 16, -115),
    *(Row(f"dqn --env=CartPole-v1 {flag}", 8, 475) for flag in _DQN_CHOICES),
    Row("rainbow --env=CartPole-v1", 8, 475),
    Row("rainbow --env=Acrobot-v1", 2, -85),
    Row("pqn --env=CartPole-v1", 16, 475),
    Row("pqn --env=Acrobot-v1", 8, -85),
    Row("pqn --env=MountainCar-v0", 8, -115),
    Row("pqn --env=gymnasium:LunarLander-v3", 4, 200),
    *(Row(f"dqn --env=MinAtar/{game}", 2, goals[0]) for game, goals in _MINATAR.items()),
    *(Row(f"pqn --env=MinAtar/{game}", 2, goals[1]) for game, goals in _MINATAR.items()),
    Row("rainbow --env=MinAtar/Asterix --total_steps=1e6", 2, 17),
    *(Row(f"{x} --env={env}", 8, goal) for x in _ON_POLICY for env, goal in _CLASSIC.items()),
    Row("reinforce --env=CartPole-v1 --nobaseline", 8, 475),
    *(Row(f"ppo --env=Probe/Recall{flag}", 8, 0.95) for flag in ("", " --recurrent")),
    *(Row(f"{x} --env=Pendulum-v1", 8, -160) for x in _OFF_POLICY),
    *(Row(f"{x} --env=MountainCarContinuous-v0", 8, 90) for x in _OFF_POLICY),
    *(Row(f"{x} --env=gymnasium:InvertedPendulum-v5", 8, 950) for x in ("ppo", "td3", "sac")),
    *(Row(f"{x} --env={env}", 4, goal) for x in _ON_POLICY for env, goal in _FINITE.items()),
    *(
        Row(f"{x} --env=MinAtar/{game}", 2, goals[0])
        for x in _ON_POLICY
        for game, goals in _MINATAR.items()
    ),
    *(
        Row(f"dyna --env={env} --algorithm={name}", 8, _FINITE[env])
        for name in ("dyna_q", "dyna_q_plus", "prioritized_sweeping")
        for env in ("Taxi", "FrozenLake-v1")
    ),
    Row("pets --env=Pendulum-v1", 4, -200),
    Row("pets --env=CartPole-v1", 2, 475),
    *(Row(f"{x} --env=CartPole-v1", 8, 475) for x in ("alphazero", "muzero")),
    *(Row(f"{x} --env=Acrobot-v1", 4, -85) for x in ("alphazero", "muzero")),
    *(Row(f"{x} --env=MinAtar/Breakout", 2, 10) for x in ("alphazero", "muzero")),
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
    outcome = run_script(f"{row.command} {flags} --num_logs=20")
    runs = outcome.summary["runs"]
    scores = [run["eval_return"] if run["status"] == "finished" else float("-inf") for run in runs]
    figures = [f"{function(scores):.4g}" for function in (statistics.median, min, max)]
    reached = f"{sum(score >= row.goal for score in scores)} of {row.seeds}"
    # Each run's last twentieth in which an episode ended.
    last = {m["run"]: float(m["episode_return"]) for m in outcome.metrics if m["episode_return"]}
    training = f"{min(last.values()):.4g} to {max(last.values()):.4g}"
    cells = [f"{runs[0]['steps']:,}", *figures, f"{row.goal:g}", reached, training]
    print(row.command, *cells, f"{outcome.seconds:.0f} s", sep=" | ", file=sys.stderr, flush=True)
    return [row.command, *cells]


if __name__ == "__main__":
    patterns = sys.argv[1:] or [""]
    chosen = [row for row in ROWS if any(re.search(p, row.command) for p in patterns)]
    columns = ["command", "steps", "median", "min", "max", "goal", "seeds at the goal", "training"]
    print_table(columns, [measure(row) for row in chosen])
