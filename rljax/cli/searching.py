"""A training script under `--search`."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rljax.cli.flags import RUNS, split_assignments
from rljax.cli.request import Request
from rljax.errors import InputError
from rljax.reporting import terminal
from rljax.running.describe import describe
from rljax.running.sweep.grid import find_swept
from rljax.running.sweep.results import Report, Result
from rljax.searching import files
from rljax.searching.halving import Plan, search
from rljax.settings import build, settings_of
from rljax.types import Agent


def run(
    request: Request, given: dict[str, Any], callback: Callable[[Report], object] | None
) -> Result:
    """Searches, prints the leading trials, and returns the best settings' runs on fresh seeds."""
    agent, env, command = request.grid.agent, request.grid.env, request.command
    space, plan = split_assignments("search", given["search_space"]), build(Plan, given)
    if not isinstance(agent, Agent):
        raise InputError("dynamic programming has nothing to search for")
    for flag in {"sweep", "variants", "tensorboard"} & given.keys():
        raise InputError(f"--search cannot be combined with --{flag.removesuffix('s')}")
    for of_env, field in (find_swept(agent, env, name) for name in space):
        if not of_env and field.name in given:
            raise InputError(f"--{field.name} has no effect, since it is also searched")
    out = request.out
    if command.resume and "out" not in given:
        out = _newest_alike(request, {"space": space} | vars(plan)) or out
    print(f"Searching {type(agent).__name__} on {request.env_name}, in {out}", flush=True)
    kept = "algorithm", "env_param", "init_from", *settings_of(request.budget)
    found = search(
        agent,
        env,
        space=space,
        out=out,
        resume=command.resume,
        env_name=request.env_name,
        flags={name: given[name] for name in kept if name in given},
        presets=[],
        callback=callback,
        progress=True,
        init_from=command.init_from,
        allow_code_changes=command.allow_code_changes,
        **vars(plan),
        **dataclasses.asdict(request.budget),
        **dataclasses.asdict(request.resources),
    )
    terminal.print_table(*found.table())
    print(found.summary(), f"To train with them: --flagfile={out / files.FLAGS}", sep="\n")
    return found.result


def _newest_alike(request: Request, wanted: dict[str, Any]) -> Path | None:
    grid, stem = request.grid, request.out.name.rsplit("-", 3)[0]
    wanted |= {"agent": describe(grid.agent), "env": describe(grid.env)}
    wanted |= {"total_steps": request.budget.total_steps}
    folders = (
        path.parent for path in sorted(RUNS.glob(f"{stem}-*/{files.SETTINGS}"), reverse=True)
    )
    return next((folder for folder in folders if not files.differences(folder, wanted)), None)
