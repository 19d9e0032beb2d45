"""Dynamic programming with the flags, sweeps and run folder of a training script."""

import time
from pathlib import Path

import jax
import numpy as np
from jax import Array

from rljax import files, keys, mdp, tracing, workers
from rljax.errors import InputError
from rljax.evaluation import evaluate
from rljax.io import config, folder, plots
from rljax.io.tables import to_csv
from rljax.sweep.grid import Grid, Variant
from rljax.sweep.history import Table, identity_columns
from rljax.sweep.options import Budget
from rljax.sweep.results import Result, RunResult
from rljax.types import Agent, Environment


def solution(variant: Variant) -> mdp.Solution:
    """Solves a variant whose agent is a `Solver`."""
    return variant.agent.solve(variant.env.table)  # type: ignore[attr-defined]


def solve(
    grid: Grid,
    budget: Budget,
    out: Path,
    resume: bool,
    env_name: str,
    allow_code_changes: bool = False,
) -> Result:
    """Solves each variant once, evaluates it with each seed, and writes the run folder.

    Nothing is written unless all converge, so there is no checkpoint, and resuming solves anew.
    """
    if jax.process_count() > 1:
        raise InputError("dynamic programming runs in one process")
    wanted = config.settings(grid, budget, with_code=not allow_code_changes)
    folder.check(out, wanted, resume)
    if resume:
        folder.logger.info("Dynamic programming has no checkpoint, so it begins afresh.")
    started = time.perf_counter()
    solutions = list(map(solution, grid.variants))
    seconds = {"compile": 0.0, "train": time.perf_counter() - started}
    revision = tracing.new_revision()
    runs = [
        run
        for variant, solved in zip(grid.variants, solutions, strict=True)
        for run in _evaluated(variant, solved, grid.seeds, budget.eval_episodes, revision)
    ]
    result = Result(runs, _residuals(grid, runs, budget.num_logs), seconds)
    with folder.claimed(out, wanted, resume):
        files.write_json(out / config.FILE_NAME, config.build(grid, budget, env_name))
        files.write_bytes(out / folder.METRICS, to_csv(result.metrics, header=True))
        folder.write_results(out, result, env_name, plots.residual_curves)
    return result


@jax.jit(static_argnums=4)
def _returns(
    agent: Agent, env: Environment, solved: mdp.Solution, seeds: Array, episodes: int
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


def _residuals(grid: Grid, runs: list[RunResult], num_logs: int) -> Table:
    """Rows for evenly spaced sweeps, the last included."""
    logged = [np.unique(-(-np.arange(1, num_logs + 1) * run.updates // num_logs)) for run in runs]
    counts = list(map(len, logged))
    residuals = [run.params.residuals[sweeps - 1] for run, sweeps in zip(runs, logged, strict=True)]
    columns = identity_columns([variant.hyperparameters for variant in grid.variants], grid.seeds)
    identity = {name: np.repeat(column, counts) for name, column in columns.items()}
    return identity | {"updates": np.concatenate(logged), "residual": np.concatenate(residuals)}
