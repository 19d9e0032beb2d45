"""`rljax.train`: a sweep from its settings to its results."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rljax import envs
from rljax.errors import InputError
from rljax.files import user_path
from rljax.io import plots, signals
from rljax.io.folder import RunFolder
from rljax.settings import cleaned
from rljax.sweep.grid import Grid
from rljax.sweep.layout import count_cores
from rljax.sweep.options import Budget, Resources
from rljax.sweep.results import Report, Result
from rljax.sweep.runner import Runner
from rljax.types import Agent, Environment


def train(
    agent: Agent,
    env: Environment | str,
    total_steps: int,
    seeds: Iterable[int] = (0,),
    *,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    eval_episodes: int = Budget.eval_episodes,
    num_evals: int = Budget.num_evals,
    num_logs: int = Budget.num_logs,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    env_name: str | None = None,
    callback: Callable[[Report], object] | None = None,
    checkpoint_seconds: float = Resources.checkpoint_seconds,
    max_memory_gb: float | None = None,
    vmap_width: int | None = None,
) -> Result:
    """Trains one run for each seed and each combination of swept values, on every core or device.

    Args:
        agent: The algorithm and its hyperparameters.
        env: An environment, or a name for `rljax.envs.make`.
        total_steps: Environment steps for each run, rounded up to a whole rollout.
        seeds: A run depends on its own seed, and not on the others.
        sweep: Lists of values, by the name of a field of the agent or, as `env.NAME`, of `env`.
        eval_episodes: Episodes in each evaluation.
        num_evals: Evaluations in a run; the last is of the final policy.
        num_logs: Rows of metrics for each run.
        out: The run folder. Without one, nothing is written. With one, Ctrl-C and SIGTERM wait
            for a checkpoint.
        resume: Goes on from the checkpoint in `out`, or starts afresh if there is none yet.
        env_name: What the run folder calls the environment.
        callback: Receives a `Report` after each chunk of training.
        checkpoint_seconds: Seconds between checkpoints, or more if saving would take over 5%.
        max_memory_gb: Memory for the runs in one wave; by default a third of the device's.
        vmap_width: Runs that are vmapped together; by default 1 on a CPU, and all on a GPU.

    Raises:
        InputError: If a setting or the run folder cannot be used.
    """
    if resume and out is None:
        raise InputError("resume needs the run folder: pass out")
    if isinstance(env, str):
        env_name, env = env_name or env, envs.make(env)
    budget = cleaned(Budget(total_steps, eval_episodes, num_evals, num_logs))
    resources = cleaned(Resources(checkpoint_seconds, max_memory_gb, vmap_width))
    runner = Runner(Grid(agent, env, seeds, sweep or {}), budget, resources)
    with contextlib.closing(runner.grid.env):
        if out is not None:
            name = env_name or type(env).__name__
            folder = RunFolder(user_path(out), runner, name, resources.checkpoint_seconds)
            return _train_into(folder, runner, resume, callback or (lambda _: None))
        for report in runner.chunks():
            if callback:
                callback(report)
        return runner.result()


def _train_into(
    folder: RunFolder, runner: Runner, resume: bool, callback: Callable[[Report], object]
) -> Result:
    with signals.deferred() as stop_requested, folder.opened(resume):
        for chunk, report in enumerate(runner.chunks()):
            if chunk == 0 and len(runner.blocks) < count_cores():
                plots.preload()
            folder.log(report.rows)
            callback(report)
            if stop_requested:
                break
        result = runner.result()
        folder.close(result)
    return result
