"""Our defaults beside Stable-Baselines3's, on new tasks: python -m benchmarks.defaults [REGEX]."""

import functools
import re

import numpy as np
from absl import app, flags

import rljax
from benchmarks.commands import FIRST_SEED, peer, print_row, run, short
from benchmarks.new_tasks import EPISODES, TASKS
from rljax.system import workers

_SEEDS = flags.DEFINE_integer("num_seeds", 3, "Our seeds.", lower_bound=0)
_PEER_SEEDS = flags.DEFINE_integer("peer_seeds", 3, "The peer's seeds.", lower_bound=0)


def ours(agent: str, name: str) -> np.ndarray:
    """Each seed's final return, with no setting but the steps."""
    task, seeds = TASKS[name], range(FIRST_SEED, FIRST_SEED + _SEEDS.value)
    problem = getattr(rljax.agents, agent.upper())(), rljax.envs.from_gymnasium(task.make)
    options = {"eval_episodes": EPISODES, "num_evals": 1, "progress": False}
    return rljax.train(*problem, task.steps[agent], seeds, **options).eval_returns  # type: ignore[arg-type]


def theirs(agent: str, name: str, seed: int) -> float:
    """One seed's final return."""
    command = peer("baseline_defaults", agent, name, str(seed), requirements="baselines")
    return float(run(command).output.split()[-1])


def main(argv: list[str]) -> None:
    """Prints a Markdown table of the rows that match, or of all."""
    rows = [(agent, name) for name, task in TASKS.items() for agent in task.steps]
    rows = sorted(row for row in rows if re.search("|".join(argv[1:]), " ".join(row)))
    seeds = range(FIRST_SEED, FIRST_SEED + _PEER_SEEDS.value)
    jobs = [functools.partial(theirs, *row, seed) for row in rows for seed in seeds]
    peer_scores = np.reshape(workers.run(jobs, workers.count_cores()), (len(rows), len(seeds)))
    columns = "agent", "task", "tuned on", "steps", "rljax", "Stable-Baselines3"
    print_row(*columns, is_header=True)
    for (agent, name), peers in zip(rows, peer_scores, strict=True):
        task, own = TASKS[name], ours(agent, name) if _SEEDS.value else np.zeros(0)
        cells = (_spell(scores / task.reward_scale) for scores in (own, peers))
        print_row(agent.upper(), name, "yes" * task.is_tuned_on, short(task.steps[agent]), *cells)


def _spell(scores: np.ndarray) -> str:
    """The mean, and the range."""
    spread = f" ({scores.min():.4g} to {scores.max():.4g})" if len(scores) > 1 else ""
    return f"{scores.mean():.4g}{spread}".replace("-", "−") if len(scores) else ""


if __name__ == "__main__":
    app.run(main)
