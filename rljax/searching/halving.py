"""The stages of a search. Each is a sweep, with a run folder of its own and seeds of its own."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rljax import envs
from rljax._xla import tracing
from rljax.errors import InputError
from rljax.running import cluster, warm_start
from rljax.running.describe import describe
from rljax.running.folder import holds_run
from rljax.running.sweep.grid import MAX_RUNS, Grid
from rljax.running.sweep.options import Budget
from rljax.running.sweep.results import Result
from rljax.searching import files
from rljax.searching import space as spaces
from rljax.searching.results import SearchResult, Trial
from rljax.settings import POSITIVE, SEED, Range, cleaned, setting
from rljax.system.files import user_path
from rljax.training import train
from rljax.types import Agent, Environment

logger = logging.getLogger("rljax")


class _Stage(NamedTuple):
    share_of_trials: float
    share_of_steps: float
    num_seeds: int


# A short run has its own short schedules, so that its last policy has settled as a long run's has.
_STAGES = _Stage(1, 1 / 4, 1), _Stage(1 / 4, 1 / 2, 1), _Stage(1 / 20, 1, 4)
_LEAST_KEPT = 2
_TRIALS = Range(lambda x: 1 <= x <= MAX_RUNS, f"from 1 to {MAX_RUNS:,}")


@dataclasses.dataclass(frozen=True)
class Plan:
    """The size of a search."""

    num_trials: int = setting(64, "The settings that a search tries.", _TRIALS)
    num_seeds: int = setting(8, "The fresh seeds on which the best are run again.", POSITIVE)
    seed: int = setting(0, "Decides the trials, and is the first of their seeds.", SEED)


def search(
    agent: Agent,
    env: Environment | str,
    total_steps: int,
    space: Mapping[str, Any],
    *,
    num_trials: int = Plan.num_trials,
    num_seeds: int = Plan.num_seeds,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    env_name: str | None = None,
    flags: Mapping[str, Any] | None = None,
    **options: Any,
) -> SearchResult:
    """Finds good settings: tries many briefly, the better for longer, and the best on fresh seeds.

    Args:
        agent: Its other settings stay as they are.
        env: An environment, or a name for `rljax.envs.make`.
        total_steps: The length of the runs that the settings should suit.
        space: By a setting's name: `"log:LOW:HIGH"`, `"LOW:HIGH"`, or a list of choices.
        num_trials: How many settings are drawn.
        num_seeds: The fresh seeds on which the best are run again, for the reported score.
        seed: Decides the trials, and is the first of the seeds.
        out: A folder for `best.flags`, `trials.csv`, `search.png` and each stage's runs.
        resume: Goes on with the search in `out`.
        env_name: What the files call the environment.
        flags: Further lines for `best.flags`.
        **options: For `rljax.train`, such as `eval_episodes`.
    """
    plan = cleaned(Plan(num_trials, num_seeds, seed))
    folder, source = None if out is None else user_path(out), options.get("init_from")
    if source is not None and warm_start.count_runs(source) > 1:
        raise InputError("init_from must be one run, so that all trials start alike")
    if resume and folder is None:
        raise InputError("resume needs the search's folder: pass out")
    if isinstance(env, str):
        env_name, env = env_name or envs.full_name(env), envs.make(env)
    dimensions = spaces.parse(agent, env, space)
    agent, trials = _valid(agent, env, spaces.draw(dimensions, num_trials, seed), options)
    if folder is not None and cluster.is_leader():
        described = {"agent": describe(agent), "env": describe(env), "total_steps": total_steps}
        files.begin(folder, described | {"space": describe(space)} | vars(plan), resume)

    def run(name: str, chosen: list[Trial], steps: int, seeds: range, **more: Any) -> Result:
        logger.info(f"{name.capitalize()}: {len(chosen) * len(seeds):,} runs of {steps:,} steps.")
        place = folder and folder / name.replace(" ", "_")
        saving = {"out": place, "resume": holds_run(place), "env_name": env_name}
        given: Any = {"presets": []} | options | more | saving
        given["allow_code_changes"] = given.get("allow_code_changes", False) and saving["resume"]
        result = train(agent, env, steps, seeds, sweep=[x.settings for x in chosen], **given)
        if any(each.status == "interrupted" for each in result.runs):
            raise InputError("a callback has stopped the search; resume it to go on")
        return result

    alive, first_seed = trials, seed
    with tracing.afresh():  # So that the stages share their traces.
        for number, stage in enumerate(_STAGES, 1):
            alive = alive[: max(_LEAST_KEPT, round(stage.share_of_trials * len(trials)))]
            steps = max(1, round(stage.share_of_steps * total_steps))
            seeds = range(first_seed, first_seed := first_seed + stage.num_seeds)
            brief = {
                "keep_state": False,
                "keep_best": False,
                "keep_every": None,
                "num_evals": Budget.num_evals,
            }
            _score(alive, run(f"stage {number}", alive, steps, seeds, **brief))
            alive = sorted(alive, key=lambda trial: -trial.merit)
            if alive[0].merit == -np.inf:
                raise InputError(f"every trial diverged in stage {number}; narrow the ranges")
        final = run("best", alive[:1], total_steps, range(first_seed, first_seed + num_seeds))
    found = SearchResult(alive[0].settings, final.runs[0].agent, final, trials, dimensions)
    if folder is not None and cluster.is_leader():
        named = {"env": env_name} if env_name else {}
        files.write(folder, found, {**named, **(flags or {}), "total_steps": total_steps})
    return found


def _valid(
    agent: Agent, env: Environment, drawn: list[dict[str, Any]], options: Mapping[str, Any]
) -> tuple[Any, list[Trial]]:
    """Leaves out the trials whose settings contradict each other."""
    grid, trials, errors = None, [], []
    for settings in drawn:
        try:
            grid = Grid(grid.agent if grid else agent, env, [0], [settings], [])
            trials.append(Trial(settings, []))
        except InputError as error:
            errors.append(error)
    if grid is None:
        raise errors[0]
    if errors:
        logger.warning(f"{len(errors):,} of the trials are left out, as {errors[0]}.")
    whole = Grid(grid.agent, env, [0], [trial.settings for trial in trials], options.get("presets"))
    whole.refuse_unused(whole.swept_names)
    return grid.agent, trials


def _score(trials: list[Trial], result: Result) -> None:
    """A final return alone is noisy, and ties where a task is solved, so the way there counts."""
    seeds = len(result.runs) // len(trials)
    finals = result.eval_returns.reshape(-1, seeds)
    run, scores = result.metrics["run"], result.metrics["eval_return"]
    is_scored = ~np.isnan(scores)  # Trials with other rollouts are evaluated at other steps.
    sums = (np.bincount(run // seeds, x, len(trials)) for x in (np.nan_to_num(scores), is_scored))
    for trial, final, total, count in zip(trials, finals, *sums, strict=True):
        trial.scores.append(float(final.mean()))
        merit = (final.mean() + total / max(count, 1)) / 2
        trial.merit = float(merit) if np.isfinite(merit) else -np.inf
