"""From flags to the arguments of `rljax.train`.

A flag beats a resumed run's saved setting, which beats a preset, which beats a field's default.
A swept value brings along the presets that its flag would.
"""

import ast
import contextlib
import dataclasses
import functools
import itertools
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
from rljax.running import config
from rljax.running.describe import describe, label
from rljax.running.folder import holds_run
from rljax.running.sweep.grid import MAX_RUNS, Grid, as_sweep, count_points, find_swept, list_points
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
    init_from: str | None = setting(None, "A run folder whose parameters the runs start from.")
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
    if "num_trials" in given and "search_space" not in given:
        raise InputError("num_trials has no effect without search")
    if "sweep" in given and "variants" in given:
        raise InputError("a sweep is either a grid or a list: give --sweep or --variant")
    saved = config.read(out) if resume and out and holds_run(out) else {}

    env_name = envs.full_name(str(given.get("env", saved.get("env_name", family.default_env))))
    if "env" not in given and saved and env_name not in [*envs.names(), family.default_env]:
        raise InputError(f"to resume {out}, name its environment again: --env={env_name}")
    algorithm = family.pick(given.get("algorithm"), saved.get("agent", {}).get("class"))
    _refuse_flags_of_others(family, algorithm, given)
    if issubclass(family.algorithms[algorithm], Solver):
        given = {name: value for name, value in given.items() if name not in FOR_TRAINING}
    title = f"{family.algorithms[algorithm].__name__.lower()}-{env_name}"
    stem, script = re.sub(r"[^\w.-]+", "_", title)[:100], _Script(family, env_name, algorithm)
    env = make_env(env_name, given.get("env_param", []), saved)
    if saved.get("env_name") != env_name:
        saved = {}  # The folder will refuse this resume, and say why.

    def plan(like: config.Config) -> Request:
        """The request as it stands or, given one, as a folder of format 1 would have it."""
        old_env = config.as_saved(env, like, "env") if like else env
        return _request(script, old_env, given, saved or _left_open(like), out or new_folder(stem))

    usual = functools.cache(functools.partial(plan, {}))
    if (
        resume
        and not out
        and "search_space" not in given
        and (found := _newest_alike(stem, plan, usual))
    ):
        return found
    return usual()


def _left_open(old: config.Config) -> config.Config:
    """Of an old folder, only the agent's settings, since defaults and presets have changed."""
    return old and {"format_version": 1, "agent": old["agent"]}


def _request(
    script: _Script,
    env: Environment,
    given: dict[str, Any],
    saved: config.Config,
    out: Path,
) -> Request:
    """In a run of format 1, a swept value brings no preset along, and replaces any flag for it."""
    agent_class = script.agent_class
    settled = _saved_values(agent_class, saved)
    is_format_1 = saved.get("format_version") == 1
    values = script.preset(given) | settled | given
    agent = build(agent_class, values)
    sweep = saved_sweep = {axis["name"]: axis["values"] for axis in saved.get("sweep", [])}
    is_listed = saved.get("sweep_is_listed", False)
    if "sweep" in given:
        sweep, is_listed = _parse_sweep(agent, env, given["sweep"]), False
    elif "variants" in given:
        sweep, is_listed = _parse_variants(agent, env, given["variants"]), True
    presets: list[dict[str, Any]] = []
    if not is_format_1:
        _refuse_flags_that_are_swept(agent, env, sweep, given)
        kept = saved.get("presets", []) if describe(sweep) == saved_sweep else []
        points = _points(script, agent, env, sweep, is_listed, has_presets=bool(kept))
        variants = [
            script.preset(given | point) | settled | config.spelled(agent_class, own) | given
            for point, own in zip(points, kept or itertools.repeat({}), strict=False)
        ]
        if variants:
            values, presets = variants[0], _what_varies(agent_class, variants, swept=points[0])
            agent = build(agent_class, values)

    command, budget = build(Command, values), build(Budget, values)
    seeds = range(command.seed, command.seed + command.num_seeds)
    if "seeds" in saved and not {"seed", "num_seeds"} & given.keys():
        seeds = saved["seeds"]
    grid = Grid(agent, env, seeds, as_sweep(sweep, is_listed), presets)
    grid.refuse_unused([] if "search_space" in given else [*given, *grid.swept_names])
    return Request(grid, budget, build(Resources, values), script.env_name, out, command)


def _points(
    script: _Script,
    agent: Actor,
    env: Environment,
    sweep: dict[str, list[Any]],
    is_listed: bool,
    has_presets: bool,
) -> list[dict[str, Any]]:
    """Each variant's swept values as the agent's flags, or nothing if no preset depends on them."""
    axes = []
    for name, values in sweep.items():
        of_env, field = find_swept(agent, env, name)
        axes.append([{} if of_env else {field.name: field.clean(value)} for value in values])
    flags = (pair for axis in axes for flag in axis for pair in flag.items())
    if count_points(axes, is_listed) > MAX_RUNS:
        return []  # The grid will refuse it.
    if not has_presets and not script.family.depends_on(script.env_name, flags):
        return []
    return [dict(ChainMap(*point)) for point in list_points(axes, is_listed)]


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
    seeds = (
        {"seed": saved["seeds"][0], "num_seeds": len(saved["seeds"])} if "seeds" in saved else {}
    )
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


def _parse_variants(agent: Actor, env: Environment, texts: list[str]) -> dict[str, list[Any]]:
    """A column for each setting. An entry that leaves one out keeps its usual value."""
    entries = [split_assignments("variant", re.split(r",(?=\s*[\w.]+\s*=)", x)) for x in texts]
    columns = {}
    for name in dict.fromkeys(name for entry in entries for name in entry):
        of_env, field = find_swept(agent, env, name)
        usual = getattr(env if of_env else agent, field.name)
        columns[name] = [field.parse(x[name]) if name in x else usual for x in entries]
    return columns


def _newest_alike(
    stem: str, plan: Callable[[config.Config], Request], usual: Callable[[], Request]
) -> Request | None:
    """The request to resume the newest folder under runs/ that has these settings.

    One with the same code and length comes first. Failing that, a shorter run is made longer, or
    the folder will say what has changed.
    """
    found: dict[tuple[bool, bool], Request] = {}
    for path in sorted(RUNS.glob(f"{stem}-*/{config.FILE_NAME}"), reverse=True):
        try:
            saved = config.read(path.parent)
        except InputError as error:
            print(f"warning: {error}", file=sys.stderr)
            continue
        with contextlib.suppress(InputError):  # It is raised again if no folder fits.
            request = plan(saved) if saved["format_version"] == 1 else usual()
            budget = fitted_budget(request.budget, request.grid, path.parent)
            wanted = config.settings(request.grid, budget)
            as_long = {"code": {}, "total_steps": min(budget.total_steps, saved["total_steps"])}
            if not config.differences(saved, wanted | as_long):
                rank = (
                    budget.total_steps > saved["total_steps"],
                    bool(config.code_changes(saved, wanted)),
                )
                found.setdefault(rank, request._replace(out=path.parent))
    return found[min(found)] if found else None
