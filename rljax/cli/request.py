"""From flags to the arguments of `rljax.train`.

A flag beats a resumed run's saved setting, which beats a preset, which beats a field's default.
"""

import ast
import dataclasses
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from rljax import envs
from rljax.cli.family import Family
from rljax.cli.flags import RUNS, new_folder, out_folder, split_assignments
from rljax.envs.registry import is_passed_on
from rljax.errors import InputError
from rljax.io import config
from rljax.settings import (
    NON_NEGATIVE,
    POSITIVE,
    build,
    cleaned,
    find_setting,
    setting,
    settings_of,
)
from rljax.sweep.grid import Grid, find_swept
from rljax.sweep.options import Budget, Resources
from rljax.types import Agent, Environment


@dataclasses.dataclass(frozen=True)
class Command:
    """The flags that every training script has."""

    env: str = setting("", "The environment. It also picks a tuned preset, which yields to flags.")
    seed: int = setting(0, "The first seed.", NON_NEGATIVE)
    num_seeds: int = setting(1, "How many seeds to run, counting up from --seed.", POSITIVE)
    out: str | None = setting(None, "The run folder; by default a new one under runs/.")
    resume: bool = setting(
        False, "Goes on from the checkpoint in --out, or else in the newest such run under runs/."
    )
    tensorboard: bool = setting(False, "Also logs to the run folder's tensorboard/.")


@dataclasses.dataclass(frozen=True)
class Cluster:
    """The flags that share a sweep among processes."""

    distributed: bool = setting(False, "Shares the runs among the tasks of srun or mpirun.")
    coordinator: str | None = setting(None, "Without those, HOST:PORT of process 0.")
    num_processes: int | None = setting(None, "And how many processes there are.", POSITIVE)
    process_id: int | None = setting(None, "And this one's number, from 0.", NON_NEGATIVE)


class Request(NamedTuple):
    """A checked command."""

    grid: Grid
    budget: Budget
    resources: Resources
    env_name: str
    out: Path
    resume: bool
    tensorboard: bool


def resolve(family: Family, given: dict[str, Any]) -> Request:
    """Fills in what the flags leave open, and checks the whole."""
    out = None if given.get("out") is None else out_folder(given["out"])
    resume = given.get("resume", False)
    saved: config.Config = {}
    if resume and out and (out / config.FILE_NAME).exists():
        saved = config.read(out)

    env_name = envs.full_name(str(given.get("env", saved.get("env_name", family.default_env))))
    if "env" not in given and saved and env_name not in [*envs.names(), family.default_env]:
        raise InputError(f"to resume {out}, name its environment again: --env={env_name}")
    algorithm = family.pick(given.get("algorithm"), saved.get("agent", {}).get("class"))
    agent_class = family.algorithms[algorithm]
    _refuse_flags_of_others(family, algorithm, given)
    env = make_env(env_name, given.get("env_param", []), saved)
    if saved.get("env_name") != env_name:
        saved = {}  # The folder will refuse this resume, and say why.
    values = {
        **family.preset(env_name, algorithm, given),
        **_saved_values(agent_class, saved),
        **given,
    }
    command, agent = build(Command, values), build(agent_class, values)
    budget, resources = build(Budget, values), build(Resources, values)

    seeds = range(command.seed, command.seed + command.num_seeds)
    if saved and not {"seed", "num_seeds"} & given.keys():
        seeds = saved["seeds"]
    sweep = {axis["name"]: axis["values"] for axis in saved.get("sweep", [])}
    if "sweep" in given:
        sweep = _parse_sweep(agent, env, given["sweep"])
    grid = Grid(agent, env, seeds, sweep)
    grid.refuse_unused(given)
    out = out or _default_folder(grid, budget, env_name, resume)
    return Request(grid, budget, resources, env_name, out, resume, command.tensorboard)


def make_env(name: str, assignments: list[str], saved: config.Config) -> Environment:
    """An environment with `--env_param`'s values, over any that were saved for it."""
    name, texts = envs.full_name(name), split_assignments("env_param", assignments)
    passed_on = [parameter for parameter in texts if is_passed_on(name, parameter)]
    env = envs.make(name, **{parameter: _literal(texts.pop(parameter)) for parameter in passed_on})
    changes = config.spelled(type(env), saved["env"]) if saved.get("env_name") == name else {}
    for parameter, text in texts.items():
        changes[parameter] = find_setting(env, parameter).parse(text)
    return cleaned(env, **changes)


def _literal(text: str) -> Any:
    """A Python literal, such as a number or a list, or else the text itself."""
    text = text.strip()
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except ValueError, SyntaxError:
        return text


def _refuse_flags_of_others(family: Family, algorithm: str, given: dict[str, Any]) -> None:
    for flag in given:
        owners = [name for name, cls in family.algorithms.items() if flag in settings_of(cls)]
        if owners and algorithm not in owners:
            raise InputError(
                f"--{flag.rstrip('_')} is not a flag of {algorithm}, but of {', '.join(owners)}"
            )


def _saved_values(agent_class: type[Agent], saved: config.Config) -> dict[str, Any]:
    if not saved:
        return {}
    same_agent = saved["agent"].get("class") == agent_class.__name__
    seeds = {"seed": saved["seeds"][0], "num_seeds": len(saved["seeds"])}
    return (
        seeds
        | config.spelled(Budget, saved)
        | config.spelled(agent_class, saved["agent"] if same_agent else {})
    )


def _parse_sweep(agent: Agent, env: Environment, texts: list[str]) -> dict[str, list[Any]]:
    return {
        name: [find_swept(agent, env, name)[1].parse(item) for item in values.split(",")]
        for name, values in split_assignments("sweep", texts).items()
    }


def _default_folder(grid: Grid, budget: Budget, env_name: str, resume: bool) -> Path:
    """A new folder or, to resume, the newest with these settings."""
    stem = re.sub(r"[^\w.-]+", "_", f"{type(grid.agent).__name__.lower()}-{env_name}")[:100]
    if resume:
        wanted = config.settings(grid, budget)
        for path in sorted(RUNS.glob(f"{stem}-*/{config.FILE_NAME}"), reverse=True):
            try:
                if not config.differences(config.read(path.parent), wanted):
                    return path.parent
            except InputError as error:
                print(f"warning: {error}", file=sys.stderr)
    return new_folder(stem)
