"""The command line that evaluates and films a saved agent."""

import contextlib
import dataclasses
import pkgutil
import sys
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from rljax import stats
from rljax._xla import callbacks
from rljax.cli.errors import short_errors
from rljax.cli.flags import ENV_PARAM, Flags, split_assignments
from rljax.cli.request import make_env
from rljax.errors import InputError, call_user
from rljax.evaluation import evaluate
from rljax.render import film
from rljax.reporting.comparison.tables import spell
from rljax.running import config
from rljax.running.loading import load
from rljax.running.process import tune_process
from rljax.running.sweep.results import Result, variant_label
from rljax.settings import NON_NEGATIVE, SEED, UNIT, Range, build, setting
from rljax.system import workers
from rljax.system.files import user_path

_USAGE = "Evaluates a saved agent, and films it: python -m experiments.play DIR [flags]"
_EPISODES = Range(lambda x: 1 <= x <= 10_000, "from 1 to 10,000")


@dataclasses.dataclass(frozen=True)
class Command:
    """The flags."""

    run: int | None = setting(
        None, "The run's number; by default the first that has parameters.", NON_NEGATIVE
    )
    eval_episodes: int | None = setting(
        None, "Episodes to play; by default as in training.", _EPISODES
    )
    seed: int = setting(0, "The seed of those episodes, and of the film.", SEED)
    out: str | None = setting(None, "The GIF; by default run_NUMBER.gif in the run folder.")
    max_steps: int = setting(500, "Steps after which the film is cut.", film.STEPS)
    params: str | None = setting(None, "best or a step, of the parameters that the run has kept.")
    eval_stochastic: bool = setting(False, "Draws actions from a stochastic policy.")
    eval_epsilon: float = setting(0.0, "The chance of a random action.", UNIT)
    agent: str | None = setting(None, "module:name of your own agent, or of its class.")
    env: str | None = setting(None, "Your own environment, or another one to try the agent in.")


def main(argv: Sequence[str] | None = None) -> np.ndarray:
    """Prints the run's score on fresh episodes, saves a GIF, and returns each episode's return."""
    flags = Flags()
    flags.define("Flags", Command)
    flags.add("Flags", ENV_PARAM)
    with short_errors():
        flags.answer_help(argv := argv or sys.argv, _USAGE)
        given, folders = flags.parse_with_arguments(argv)
        command = build(Command, given)
        if len(folders) != 1:
            raise InputError("name one run folder")
        folder, gif = user_path(folders[0]), command.out is not None and film.gif_path(command.out)
        tune_process()
        saved = config.read(folder)
        result = load(folder, _agent(command.agent), _env(saved, command.env, given))
        number = _pick(result, command.run)
        run, count = result.runs[number], command.eval_episodes or saved["eval_episodes"]
        if (kept := command.params) is not None:
            run = run.at(int(kept) if kept.isdigit() else kept)
        manner: Any = {"stochastic": command.eval_stochastic, "epsilon": command.eval_epsilon}
        with contextlib.closing(run.env), callbacks.original_errors():
            play = jax.jit(lambda x, key: evaluate(run.agent, run.env, x, key, count, **manner))
            arguments = run.require_params(), jax.random.key(command.seed)
            (returns,) = workers.run([lambda: np.asarray(play(*arguments), np.float64)])

        which = variant_label({"seed": run.seed, **run.hyperparameters})
        mean = stats.estimate(lambda tasks: np.mean(tasks[0], -1), [returns])
        print(f"Run {number} of {saved['agent']['class']} ({which}) is {run.status}.")
        print(f"Mean return over {count:,} episodes, with its 95% interval: {spell(mean)}")
        gif = gif or folder / f"run_{number}.gif"
        film.save_gif(run, gif, command.seed, command.max_steps)
        print(f"The film is {gif}")
        return returns


def _agent(name: str | None) -> Any:
    return name and call_user(f"importing {name}", pkgutil.resolve_name, name)


def _env(saved: config.Config, name: str | None, given: dict[str, Any]) -> Any:
    if "env_param" not in given:
        return name
    if name is None:
        raise InputError(f"--env_param needs --env, as in --env={saved['env_name']}")
    swept = {axis["name"].removeprefix("env.") for axis in saved["sweep"]}
    for parameter in swept & split_assignments("env_param", given["env_param"]).keys():
        raise InputError(f"{parameter} was swept, so pick its value with --run")
    return make_env(name, given["env_param"], saved)


def _pick(result: Result, number: int | None) -> int:
    if number is None:
        return next((n for n, run in enumerate(result.runs) if run.params is not None), 0)
    if number >= len(result.runs):
        raise InputError(f"run must be from 0 to {len(result.runs) - 1}, not {number}")
    return number
