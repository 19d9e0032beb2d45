"""Dynamic programming with the sweeps and the results of training."""

import time

import jax
import numpy as np
from jax import Array

from rljax import keys, mdp
from rljax._xla import tracing
from rljax.errors import InputError
from rljax.evaluation import Manner, evaluate
from rljax.running import config
from rljax.running.sweep.grid import Grid, Variant
from rljax.running.sweep.history import Columns, identity_columns
from rljax.running.sweep.options import Budget
from rljax.running.sweep.results import Result, RunResult
from rljax.system import workers
from rljax.types import Actor, Environment


def solution(variant: Variant) -> mdp.Solution:
    """Solves a variant whose agent is a `Solver`."""
    return variant.agent.solve(variant.env.table)  # type: ignore[attr-defined]


def solve(grid: Grid, budget: Budget) -> Result:
    """Solves each variant once, and evaluates it with each seed."""
    if budget.manner != Manner() or budget.keep_best or budget.keep_every:
        raise InputError("dynamic programming has one solution, and evaluates it as it is")
    started = time.perf_counter()
    solutions = list(map(solution, grid.variants))
    seconds = {"compile": 0.0, "train": time.perf_counter() - started}
    revision = tracing.new_revision()
    runs = [
        run
        for variant, solved in zip(grid.variants, solutions, strict=True)
        for run in _evaluated(variant, solved, grid.seeds, budget.eval_episodes, revision)
    ]
    return Result(
        runs,
        _residuals(grid, runs, budget.num_logs),
        seconds,
        lambda: config.build(grid, budget, None),
    )


@jax.jit(static_argnums=4)
def _returns(
    agent: Actor, env: Environment, solved: mdp.Solution, seeds: Array, episodes: int
) -> Array:
    def play(seed: Array) -> Array:
        return evaluate(agent, env, solved, keys.make(seed, keys.Stream.EVALUATE), episodes)

    return jax.lax.map(play, seeds)


def _evaluated(
    variant: Variant, solved: mdp.Solution, seeds: list[int], episodes: int, revision: int
) -> list[RunResult]:
    problem, sweeps = (variant.agent, variant.env), len(solved.residuals)
    one_shape = solved._replace(residuals=solved.residuals[-1:])  # So that it compiles once.

    def score() -> np.ndarray:
        with tracing.afresh(revision):
            returns = _returns(*problem, one_shape, np.array(seeds, np.uint32), episodes)
        return np.asarray(returns).mean(1, np.float64)

    scores = workers.run([score])[0].tolist()
    return [
        RunResult(seed, variant.hyperparameters, "finished", 0, sweeps, score, solved, *problem)
        for seed, score in zip(seeds, scores, strict=True)
    ]


def _residuals(grid: Grid, runs: list[RunResult], num_logs: int) -> Columns:
    """Rows for evenly spaced sweeps, the last included."""
    logged = [np.unique(-(-np.arange(1, num_logs + 1) * run.updates // num_logs)) for run in runs]
    counts = list(map(len, logged))
    residuals = [run.params.residuals[sweeps - 1] for run, sweeps in zip(runs, logged, strict=True)]
    columns = identity_columns([variant.hyperparameters for variant in grid.variants], grid.seeds)
    identity = {name: np.repeat(column, counts) for name, column in columns.items()}
    return identity | {"updates": np.concatenate(logged), "residual": np.concatenate(residuals)}
