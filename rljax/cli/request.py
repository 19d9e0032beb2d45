"""From flags to the arguments of `rljax.train`.

A flag beats a resumed run's saved setting, which beats a preset, which beats a field's default.
A swept value brings along the presets that its flag would.
"""

import ast
import contextlib
import dataclasses
import functools
import itertools
import math
import re
import sys
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from rljax import envs
from rljax.cli.family import Family
from rljax.cli.flags import RUNS, new_folder, out_folder, split_assignments
from rljax.envs.registry import is_passed_on
from rljax.errors import InputError
from rljax.mdp.solvers import Solver
from rljax.running import config, migrations
from rljax.running.describe import describe, label
from rljax.running.folder import holds_run
from rljax.running.sweep.grid import MAX_RUNS, Grid, find_swept
from rljax.running.sweep.options import Budget, Resources
from rljax.settings import (
    NON_NEGATIVE,
    POSITIVE,
    SEED,
    build,
    cleaned,
    find_setting,
    setting,
    settings_of,
)
from rljax.training import fitted_budget
from rljax.types import Actor, Environment

# Dynamic programming takes these flags, as every script does, but it neither trains nor saves.
FOR_TRAINING = "total_steps", "num_evals", *settings_of(Resources)


@dataclasses.dataclass(frozen=True)
class Command:
    """The flags that every training script has."""

    env: str = setting("", "The environment. It also picks a tuned preset, which yields to flags.")
    seed: int = setting(0, "The first seed.", SEED)
    num_seeds: int = setting(1, "How many seeds to run, counting up from --seed.", POSITIVE)
    out: str | None = setting(None, "The run folder; by default a new one under runs/.")
    resume: bool = setting(
        False, "Goes on from the checkpoint in --out, or else in the newest such run under runs/."
    )
    allow_code_changes: bool = setting(False, "Resumes although your own code has changed.")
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
    command: Command


class _Script(NamedTuple):
    """A script, once its environment and its algorithm are chosen."""

    family: Family
    env_name: str
    algorithm: str

    @property
    def agent_class(self) -> type[Actor]:
        return self.family.algorithms[self.algorithm]

    def preset(self, flags: dict[str, Any]) -> dict[str, Any]:
        return self.family.preset(self.env_name, self.algorithm, flags)


def resolve(family: Family, given: dict[str, Any]) -> Request:
    """Fills in what the flags leave open, and checks the whole."""
    out = None if given.get("out") is None else out_folder(given["out"])
    resume = given.get("resume", False)
    if given.get("allow_code_changes") and not resume:
        raise InputError("allow_code_changes has no effect without resume")
    saved = config.read(out) if resume and out and holds_run(out) else {}

    env_name = envs.full_name(str(given.get("env", saved.get("env_name", family.default_env))))
    if "env" not in given and saved and env_name not in [*envs.names(), family.default_env]:
        raise InputError(f"to resume {out}, name its environment again: --env={env_name}")
    algorithm = family.pick(given.get("algorithm"), saved.get("agent", {}).get("class"))
    _refuse_flags_of_others(family, algorithm, given)
    if issubclass(family.algorithms[algorithm], Solver):
        given = {name: value for name, value in given.items() if name not in FOR_TRAINING}
    env = make_env(env_name, given.get("env_param", []), saved)
    if saved.get("env_name") != env_name:
        saved = {}  # The folder will refuse this resume, and say why.

    title = f"{family.algorithms[algorithm].__name__.lower()}-{env_name}"
    stem = re.sub(r"[^\w.-]+", "_", title)[:100]

    @functools.cache
    def plan(is_format_1: bool) -> Request:
        script = _Script(family, env_name, algorithm)
        return _request(script, env, given, saved, out or new_folder(stem), is_format_1)

    if resume and not out and (found := _newest_alike(stem, plan)):
        return found
    return plan(saved.get("format_version") == 1)


def _request(
    script: _Script,
    env: Environment,
    given: dict[str, Any],
    saved: config.Config,
    out: Path,
    is_format_1: bool,
) -> Request:
    """In a run of format 1, a swept value brings no preset along, and replaces any flag for it."""
    agent_class = script.agent_class
    added = migrations.added_settings(settings_of(agent_class), 1) if is_format_1 else {}
    settled = added | _saved_values(agent_class, saved)
    values = script.preset(given) | settled | given
    agent = build(agent_class, values)
    sweep = saved_sweep = {axis["name"]: axis["values"] for axis in saved.get("sweep", [])}
    if "sweep" in given:
        sweep = _parse_sweep(agent, env, given["sweep"])
    presets: list[dict[str, Any]] = []
    if not is_format_1:
        _refuse_flags_that_are_swept(agent, env, sweep, given)
        kept = saved.get("presets", []) if describe(sweep) == saved_sweep else []
        points = _points(script, agent, env, sweep, has_presets=bool(kept))
        variants = [
            script.preset(given | point) | settled | config.spelled(agent_class, own) | given
            for point, own in zip(points, kept or itertools.repeat({}), strict=False)
        ]
        if variants:
            values, presets = variants[0], _what_varies(agent_class, variants, swept=points[0])
            agent = build(agent_class, values)

    command, budget = build(Command, values), build(Budget, values)
    seeds = range(command.seed, command.seed + command.num_seeds)
    if saved and not {"seed", "num_seeds"} & given.keys():
        seeds = saved["seeds"]
    grid = Grid(agent, env, seeds, sweep, presets)
    grid.refuse_unused(given)
    return Request(grid, budget, build(Resources, values), script.env_name, out, command)


def _points(
    script: _Script, agent: Actor, env: Environment, sweep: dict[str, list[Any]], has_presets: bool
) -> list[dict[str, Any]]:
    """Each variant's swept values as the agent's flags, or nothing if no preset depends on them."""
    axes = []
    for name, values in sweep.items():
        of_env, field = find_swept(agent, env, name)
        axes.append([{} if of_env else {field.name: field.clean(value)} for value in values])
    flags = (pair for axis in axes for flag in axis for pair in flag.items())
    if math.prod(map(len, axes)) > MAX_RUNS:
        return []  # The grid will refuse it.
    if not has_presets and not script.family.depends_on(script.env_name, flags):
        return []
    return [dict(ChainMap(*point)) for point in itertools.product(*axes)]


def _what_varies(
    agent_class: type[Actor], variants: list[dict[str, Any]], swept: Collection[str]
) -> list[dict[str, Any]]:
    """For each variant, the agent's settings in which the presets of any two differ."""
    columns = {}
    for kind in agent_class, Command, Budget, Resources:
        for name, field in settings_of(kind).items():
            column = [values.get(name, field.default) for values in variants]
            labels = list(dict.fromkeys(map(label, column)))
            if len(labels) > 1 and kind is not agent_class:
                raise InputError(
                    f"the presets of the swept values differ in {name} ({labels[0]} and "
                    f"{labels[1]}), which a sweep's runs share; give --{name}"
                )
            if len(labels) > 1 and name not in swept:
                columns[name] = column
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _refuse_flags_that_are_swept(
    agent: Actor, env: Environment, sweep: Iterable[str], given: dict[str, Any]
) -> None:
    parameters = split_assignments("env_param", given.get("env_param", []))
    for of_env, field in (find_swept(agent, env, name) for name in sweep):
        if field.name in (parameters if of_env else given):
            flag = f"--env_param={field.name}" if of_env else f"--{field.name.rstrip('_')}"
            raise InputError(f"{flag} has no effect, since it is also swept; give only one")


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


def _saved_values(agent_class: type[Actor], saved: config.Config) -> dict[str, Any]:
    if not saved:
        return {}
    same_agent = saved["agent"].get("class") == agent_class.__name__
    seeds = {"seed": saved["seeds"][0], "num_seeds": len(saved["seeds"])}
    return (
        seeds
        | config.spelled(Budget, saved)
        | config.spelled(agent_class, saved["agent"] if same_agent else {})
    )


def _parse_sweep(agent: Actor, env: Environment, texts: list[str]) -> dict[str, list[Any]]:
    return {
        name: [find_swept(agent, env, name)[1].parse(item) for item in values.split(",")]
        for name, values in split_assignments("sweep", texts).items()
    }


def _newest_alike(stem: str, plan: Callable[[bool], Request]) -> Request | None:
    """The request to resume the newest folder under runs/ that has these settings.

    One with the same code comes first. Failing that, the folder will say what has changed.
    """

    def wanted(is_format_1: bool, folder: Path) -> config.Config | None:
        with contextlib.suppress(InputError):  # It is raised again if no folder fits.
            grid, budget = plan(is_format_1).grid, plan(is_format_1).budget
            return config.settings(grid, fitted_budget(budget, grid, folder))
        return None

    edited = None
    for path in sorted(RUNS.glob(f"{stem}-*/{config.FILE_NAME}"), reverse=True):
        try:
            saved = config.read(path.parent)
        except InputError as error:
            print(f"warning: {error}", file=sys.stderr)
            continue
        settings = wanted(is_format_1 := saved["format_version"] == 1, path.parent)
        if settings and not config.differences(saved, settings | {"code": {}}):
            request = plan(is_format_1)._replace(out=path.parent)
            if not config.code_changes(saved, settings):
                return request
            edited = edited or request
    return edited
