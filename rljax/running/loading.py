"""`rljax.load`: from a run folder back to its results."""

import copy
import functools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax

from rljax import agents, envs, loop, user_code
from rljax._xla import tracing
from rljax.envs.adapters import options_in
from rljax.envs.registry import names_a_module
from rljax.errors import InputError
from rljax.mdp.solvers import Solver
from rljax.running import checkpoint, config, records, solving
from rljax.running.describe import describe
from rljax.running.sweep import snapshot
from rljax.running.sweep.grid import Grid, Variant, as_sweep
from rljax.running.sweep.groups import as_array
from rljax.running.sweep.hosts import with_statistics
from rljax.running.sweep.results import Result
from rljax.settings import build, cleaned
from rljax.system.files import user_path
from rljax.types import Actor, Environment, PyTree

_OWN_AGENTS = {
    kind.__name__: kind
    for kind in [*vars(agents).values(), *Solver.__subclasses__()]
    if isinstance(kind, type) and issubclass(kind, Actor)
}


def load(
    folder: str | os.PathLike[str],
    agent: Actor | type[Actor] | None = None,
    env: Environment | str | None = None,
    *,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    policies: bool = True,
) -> Result:
    """Reads a run folder, whether or not it is finished. Nothing that it names is imported.

    Args:
        folder: What `out` was in training.
        agent: Needed if it is your own class, or holds objects such as a network. The saved
            numbers and switches replace its own.
        env: Needed if it is your own. The name that it was trained under gets the saved
            parameters; an instance or another name gets only the swept ones.
        sweep: Needed if objects were swept: their values again, by name.
        policies: If false, only metrics and outcomes are read, which needs none of those three.

    Returns:
        What `rljax.train` returned. An unfinished run has the parameters of the last checkpoint.
    """
    path = user_path(folder)
    saved, result = records.read(path)
    if not policies:
        return result
    axes = {axis["name"]: axis["values"] for axis in saved["sweep"]}
    agent, env = _agent(path, saved, agent), _env(path, saved, env)
    presets = [config.spelled(type(agent), preset) for preset in saved["presets"]]
    for name in (
        name for a, b in zip(saved["presets"], presets, strict=True) for name in a.keys() - b
    ):
        raise InputError(f"the presets of {path} set {name} to objects, which cannot be rebuilt")
    axes |= {name: list(values) for name, values in (sweep or {}).items()}
    grid = Grid(agent, env, saved["seeds"], as_sweep(axes, saved["sweep_is_listed"]), presets)
    if len(grid.runs) != len(result.runs):
        raise InputError(f"sweep must have the names and as many values as {path} was trained with")
    if isinstance(grid.agent, Solver):  # Its folder has no checkpoint, so it solves again.
        if changes := config.differences(saved, {"env": describe(grid.env)}):
            raise InputError(f"dynamic programming's policy needs its own MDP: {changes[0]}")
        params, kept, arrays = _solve(grid), dict[int, Any](), dict[str, Any]()
    else:
        params, kept, arrays = _read(path, saved, grid)
    statistics = snapshot.read_statistics(arrays)
    kept_statistics = snapshot.read_kept_statistics(arrays)
    runs = [
        copy.replace(
            outcome,
            params=None if outcome.status == "diverged" else params.get(number),
            agent=variant.agent,
            env=with_statistics(variant.env, statistics.get(number)),
            kept=kept.get(number, {}),
            kept_statistics=kept_statistics.get(number, {}),
        )
        for outcome, (number, _, variant) in zip(result.runs, grid.runs, strict=True)
    ]
    return copy.replace(result, runs=runs)


def _agent(path: Path, saved: config.Config, given: Actor | type[Actor] | None) -> Actor:
    name = saved["agent"].get("class")
    given = given or (None if _is_users(saved, "agent") else _OWN_AGENTS.get(str(name)))
    if given is None:
        raise InputError(f"{path} holds {name}, which is not one of rljax's; give it as the agent")
    kind = given if isinstance(given, type) else type(given)
    if not issubclass(kind, Actor) or kind.__name__ != name:
        raise InputError(f"{path} holds the agent {name}, not {kind.__name__}")
    values = config.spelled(kind, saved["agent"])
    if isinstance(given, Actor):
        return cleaned(given, **values)
    agent = build(kind, values)
    _require_as_saved(path, saved, "agent", agent)
    return agent


def _env(path: Path, saved: config.Config, given: Environment | str | None) -> Environment:
    name = saved["env_name"]
    if given is None and names_a_module(name):
        raise InputError(f"loading {path} would import {name}; to allow it, give it as the env")
    if given is not None and not (isinstance(given, str) and envs.full_name(given) == name):
        return config.as_saved(envs.make(given) if isinstance(given, str) else given, saved, "env")
    try:
        env = envs.make(name, **options_in(saved["env"].get("recipe", [])))
    except InputError as error:
        raise InputError(f"{path} needs its environment; give it as the env ({error})") from error
    if _is_users(saved, "env") and not user_code.is_users(type(env)):
        raise InputError(f"{path} holds your own {name}, not rljax's; give it as the env")
    env = cleaned(env, **config.spelled(type(env), saved["env"]))
    _require_as_saved(path, saved, "env", env)
    return env


def _is_users(saved: config.Config, part: str) -> bool:
    """Whether the saved class was the user's, though one of rljax's may have its name."""
    return f"class {saved[part].get('class')}" in saved.get("code", {}).get(part, {})


def _require_as_saved(path: Path, saved: config.Config, part: str, value: Any) -> None:
    # A user's class may have gained settings since.
    described = {name: x for name, x in describe(value).items() if name in {"class", *saved[part]}}
    if changes := config.differences(saved, {part: described}):
        raise InputError(f"the {part} of {path} cannot be rebuilt, so give it: {changes[-1]}")


def _solve(grid: Grid) -> dict[int, PyTree]:
    solve = functools.cache(solving.solution)
    return {run.number: solve(run.variant) for run in grid.runs}


def _read(path: Path, saved: config.Config, grid: Grid) -> tuple[Any, ...]:
    """Each run's newest parameters, those that it has kept, and all the arrays that were read."""
    if not (path / checkpoint.FILE_NAME).exists():
        return {}, {}, {}
    begin = jax.jit(loop.begin, static_argnums=4)  # So that variants of one shape are traced once.

    @functools.cache
    def shapes(variant: Variant) -> PyTree:
        problem = jax.tree.map(as_array, (variant.agent, variant.env))
        state = loop.with_suitable_keys(lambda needed: begin.eval_shape(*problem, 0, 1, needed))
        return state.agent.params

    arrays = checkpoint.read(path, saved["run_id"], snapshot.is_about_params)

    def shapes_of(number: int) -> PyTree:
        return shapes(grid.runs[number].variant)

    with tracing.afresh():
        params = snapshot.read_params(arrays, len(grid.runs), shapes_of)
        return params, snapshot.read_kept(arrays, shapes_of), arrays
