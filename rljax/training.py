"""`rljax.train`: a sweep from its settings to its results."""

import contextlib
import copy
import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from rljax import envs
from rljax.errors import InputError
from rljax.reporting import plots, terminal
from rljax.reporting.results import write_results
from rljax.running import cluster, config, solving, warm_start
from rljax.running.folder import CHECKPOINT, METRICS, RunFolder, check, claimed, holds_run, logger
from rljax.running.sweep.grid import Grid, Sweep
from rljax.running.sweep.options import Budget, Resources
from rljax.running.sweep.results import Report, Result
from rljax.running.sweep.runner import Runner
from rljax.running.tables import to_csv
from rljax.settings import cleaned
from rljax.system import files, signals
from rljax.system.files import user_path
from rljax.system.workers import count_cores
from rljax.types import Agent, Environment


def train(
    agent: Agent,
    env: Environment | str,
    total_steps: int,
    seeds: Iterable[int] = (0,),
    *,
    sweep: Sweep | None = None,
    presets: Sequence[Mapping[str, Any]] | None = None,
    eval_episodes: int = Budget.eval_episodes,
    num_evals: int = Budget.num_evals,
    num_logs: int = Budget.num_logs,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    allow_code_changes: bool = False,
    env_name: str | None = None,
    callback: Callable[[Report], object] | None = None,
    checkpoint_seconds: float = Resources.checkpoint_seconds,
    max_memory_gb: float | None = None,
    vmap_width: int | None = None,
    init_from: warm_start.Source | None = None,
    eval_stochastic: bool = False,
    eval_epsilon: float = 0.0,
    keep_best: bool = False,
    keep_every: int | None = None,
    keep_state: bool | None = None,
    progress: bool | None = None,
) -> Result:
    """Trains one run for each seed and each combination of swept values, on every core or device.

    After `rljax.join_cluster`, every process makes the same call and gets the whole result.

    Args:
        agent: The algorithm and its hyperparameters.
        env: An environment, or a name for `rljax.envs.make`.
        total_steps: Environment steps for each run, rounded up to a whole rollout.
        seeds: A run depends on its own seed, and not on the others.
        sweep: Lists of values, by the name of a field of the agent or, as `env.NAME`, of `env`.
            Every combination is run. A list of dicts gives just those settings instead.
        presets: For each combination of swept values, further settings of the agent, as a script
            gives them. With any list, even an empty one, the agent may hold unused settings.
        eval_episodes: Episodes in each evaluation.
        num_evals: Evaluations in a run; the last is of the final policy.
        num_logs: Rows of metrics for each run: at most one for each rollout, and by default at
            least one for each evaluation.
        out: The run folder. Without one, nothing is written. With one, a signal or an
            exception in the callback leaves a checkpoint.
        resume: Goes on from the checkpoint in `out`, or starts afresh if there is none yet.
            With a larger `total_steps`, it makes the runs longer, even if they have finished.
        allow_code_changes: Resumes although your code has changed since the run began.
        env_name: What the run folder calls the environment.
        callback: Receives a `Report` after each chunk of training, in the first process.
        checkpoint_seconds: Seconds between checkpoints, or more if saving would take over 5%.
        max_memory_gb: Memory for the runs in one wave; by default a third of the device's.
        vmap_width: Runs that are vmapped together; by default 1 on a CPU, and all on a GPU.
        init_from: A run folder, a result or a run, whose parameters the runs start from.
        eval_stochastic: Evaluations draw actions from a stochastic policy.
        eval_epsilon: The chance of a random action in evaluations.
        keep_best: Also keeps the parameters that were evaluated highest, for `run.at("best")`.
        keep_every: Also keeps the parameters every so many steps, for `run.at(step)`.
        keep_state: Saves the replay and the optimizer of finished runs, so that they can be made
            longer. By default it does for at most 256 runs that fit in one wave or in 2 GB.
        progress: Shows the progress; by default, in a terminal or a notebook.

    Raises:
        InputError: If a setting or the run folder cannot be used.
    """
    with cluster.failing_together():
        if resume and out is None:
            raise InputError("resume needs the run folder: pass out")
        if allow_code_changes and not resume:
            raise InputError("allow_code_changes has no effect without resume")
        if isinstance(env, str):
            env_name, env = env_name or envs.full_name(env), envs.make(env)
        measures = eval_episodes, num_evals, num_logs, eval_stochastic, eval_epsilon
        budget = cleaned(Budget(total_steps, *measures, keep_best, keep_every))
        resources = cleaned(Resources(checkpoint_seconds, max_memory_gb, vmap_width, keep_state))
        saved = config.read(user_path(out)) if out is not None and resume and holds_run(out) else {}
        if saved:
            agent, env = config.as_saved(agent, saved, "agent"), config.as_saved(env, saved, "env")
            presets = presets or []  # Its agent must be as it was saved, unused settings and all.
        grid = Grid(agent, env, seeds, {} if sweep is None else sweep, presets)
        if not isinstance(agent, Agent):
            raise InputError(f"{type(agent).__name__} does not learn, so it cannot be trained")
        budget = fitted_budget(budget, grid, out if resume else None)
        if jax.process_count() > 1:
            settings = config.settings(grid, budget, with_code=not allow_code_changes)
            _require_agreement(settings | dataclasses.asdict(resources))
        code = {} if out is None else config.code_of(grid)
        path = cluster.from_leader(None if out is None else str(user_path(out)))
        with contextlib.closing(grid.env), terminal.showing_progress(progress) as show:
            runner = _runner(grid, budget, resources, saved, path, init_from)

            def notify(report: Report) -> None:
                for listen in filter(None, (show, callback)) if cluster.is_leader() else ():
                    listen(report)

            if path is not None:
                env_name = env_name or config.name_env(grid.env)
                folder = RunFolder(Path(path), runner, env_name, code, allow_code_changes)
                result = _train_into(folder, runner, resume, notify)
            else:
                for report in filter(None, runner.chunks()):
                    notify(report)
                    if any(cluster.exchange(runner.is_stopped)):
                        break
                result = runner.result()
        return copy.replace(
            result, describe=functools.partial(config.build, grid, budget, env_name)
        )


def _runner(
    grid: Grid,
    budget: Budget,
    resources: Resources,
    saved: config.Config,
    path: str | None,
    init_from: warm_start.Source | None,
) -> Runner:
    """A resumed run goes on with the first parameters and the earlier lengths that it has saved."""
    folder, earlier = Path(path or ""), list(saved.get("earlier_total_steps", []))
    is_begun = bool(saved) and (folder / CHECKPOINT).exists()
    if is_begun and saved["total_steps"] < budget.total_steps:
        earlier.append(saved["total_steps"])
    has_saved = saved.get("has_initial_params", False)
    if is_begun and init_from is not None and not has_saved:
        raise InputError(f"cannot resume {folder} with init_from, since it began without")
    runner = Runner(grid, budget, resources, earlier, has_saved or init_from is not None)
    if has_saved:
        warm_start.read_saved(folder, runner)
    elif init_from is not None:
        warm_start.read(init_from, runner)
    return runner


def solve_into(
    out: Path, grid: Grid, budget: Budget, env_name: str, resume: bool, allow_code_changes: bool
) -> Result:
    """Runs dynamic programming, and writes its run folder.

    Nothing is written unless all converge, so there is no checkpoint, and resuming solves anew.
    """
    if jax.process_count() > 1:
        raise InputError("dynamic programming runs in one process")
    wanted = config.settings(grid, budget, with_code=not allow_code_changes)
    check(out, wanted, resume)
    if resume:
        logger.info("Dynamic programming has no checkpoint, so it begins afresh.")
    result = solving.solve(grid, budget)
    with claimed(out, wanted, resume):
        files.write_json(out / config.FILE_NAME, config.build(grid, budget, env_name))
        files.write_bytes(out / METRICS, to_csv(result.metrics, header=True))
        write_results(out, result, env_name, plots.residual_curves)
    return result


def fitted_budget(budget: Budget, grid: Grid, resumed: str | os.PathLike[str] | None) -> Budget:
    """Makes room for the evaluations, unless a resumed run began with exactly these counts."""
    if resumed is not None and holds_run(resumed):
        saved = config.read(user_path(resumed))
        if (saved.get("num_evals"), saved.get("num_logs")) == (budget.num_evals, budget.num_logs):
            return budget
    return budget.with_room_to_evaluate(max(v.agent.rollout_size for v in grid.variants))


def _require_agreement(settings: config.Config) -> None:
    first, *others = map(json.loads, cluster.exchange(json.dumps(settings)))
    for number, other in enumerate(others, 1):
        if changes := config.differences(first, other):
            raise InputError(f"process {number} has other settings than process 0: {changes[0]}")


def _train_into(
    folder: RunFolder, runner: Runner, resume: bool, callback: Callable[[Report], object]
) -> Result:
    with signals.deferred() as received, folder.opened(resume):
        for chunk, report in enumerate(runner.chunks()):
            if chunk == 0 and len(runner.blocks) < count_cores():
                plots.preload()
            if report:
                folder.log(report.rows)
            folder.save_if_due()
            if report:
                with _saving_on_failure(folder):
                    callback(report)
            if stops := max(cluster.exchange(received[:1])):
                received += stops  # So that every process ends alike.
                break
            if any(cluster.exchange(runner.is_stopped)):
                break
        result = runner.result()
        folder.save()
        if cluster.is_leader():
            write_results(folder.path, result, folder.env_name, plots.learning_curves)
    return result


@contextlib.contextmanager
def _saving_on_failure(folder: RunFolder) -> Iterator[None]:
    """Every process takes part in a checkpoint, even if only the first has failed."""
    has_failed = True
    try:
        yield
        has_failed = False
    finally:
        if any(cluster.exchange(has_failed)):
            folder.save()
