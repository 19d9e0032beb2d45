"""config.json: what a run was asked to do, and with which software."""

import dataclasses
import importlib.metadata
import json
import math
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

import rljax
from rljax import envs, migrations
from rljax.describe import describe, label
from rljax.errors import InputError
from rljax.settings import settings_of
from rljax.sweep.grid import MAX_RUNS, Grid
from rljax.sweep.options import Budget
from rljax.types import Environment

FORMAT_VERSION = 2
FILE_NAME = "config.json"

_PARTS = {
    "env_name": str,
    "agent": dict,
    "env": dict,
    "seeds": list,
    "sweep": list,
    "total_steps": int,
}

type Config = dict[str, Any]


def settings(grid: Grid, budget: Budget) -> Config:
    """The part of the config that decides the results."""
    return {
        "agent": describe(grid.agent),
        "env": describe(grid.env),
        "seeds": grid.seeds,
        "sweep": [{"name": name, "values": describe(values)} for name, values in grid.axes.items()],
        **dataclasses.asdict(budget),
    }


def build(grid: Grid, budget: Budget, env_name: str) -> Config:
    """The whole config."""
    packages = "jax", "jaxlib", "flax", "optax", "numpy"
    device = jax.local_devices()[0]
    return {
        "format_version": FORMAT_VERSION,
        "env_name": env_name,
        **settings(grid, budget),
        "versions": {"rljax": rljax.__version__, "python": platform.python_version()}
        | {name: importlib.metadata.version(name) for name in packages},
        "device": {
            "platform": device.platform,
            "kind": device.device_kind,
            "count": jax.device_count(),
            "processes": jax.process_count(),
        },
    }


def read(folder: Path) -> Config:
    """Reads a run folder's config, in today's format.

    It gains `run_id`, a short text for the settings, which ties a checkpoint to its folder.
    """
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {FILE_NAME}")
    try:
        config = json.loads(path.read_bytes())
        if config["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was saved by a newer rljax; upgrade to open it")
        whole = all(isinstance(config[name], kind) for name, kind in _PARTS.items())
        whole &= all(isinstance(seed, int) for seed in config["seeds"])
        whole &= all(isinstance(axis["name"], str) for axis in config["sweep"])
        variants = math.prod(len(axis["values"]) for axis in config["sweep"])
        whole &= 0 < variants * len(config["seeds"]) <= MAX_RUNS
    except json.JSONDecodeError, UnicodeError, KeyError, TypeError:
        whole = False
    if not whole:
        raise InputError(f"{path} is damaged, or is not an rljax config")
    return config | {
        "run_id": label([config[name] for name in _PARTS]),
        "agent": migrations.agent_settings(config["agent"], config["format_version"]),
    }


def spelled(cls: type, saved: Mapping[str, Any]) -> dict[str, Any]:
    """The saved fields that flags could have set."""
    return {
        name: saved[name]
        for name, field in settings_of(cls).items()
        if field.kind and name in saved and (not field.choices or saved[name] in [*field.choices])
    }


def name_env(env: Environment) -> str:
    """What to call an environment that came without a name: its ID, or the nearest built-in."""
    described = describe(env)
    if library := getattr(env, "library", None):
        return f"{library}:{described['recipe'][0]}"
    alike = {name: like for name in envs.names() if type(like := envs.make(name)) is type(env)}
    changes = {name: differences(describe(like), described) for name, like in alike.items()}
    # Another map or table is another task, and other physics is not.
    names = [n for n in alike if not any(c.startswith(("map", "source")) for c in changes[n])]
    return min(names, key=lambda name: len(changes[name]), default=type(env).__name__)


def differences(saved: Config, wanted: Config, prefix: str = "") -> list[str]:
    """Words for each of the `wanted` settings that is not as `saved`."""
    found = []
    for name, now in wanted.items():
        before = saved.get(name)
        if isinstance(before, dict) and isinstance(now, dict):
            if before.get("class") == now.get("class"):
                found += differences(before, now, "" if name == "agent" else f"{prefix}{name}.")
                continue
            before, now = before.get("class"), now.get("class")
        if before != now:
            found.append(f"{prefix}{name} was {_brief(before)}, and is now {_brief(now)}")
    return found


def _brief(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 90 else f"{text[:60]}…{text[-25:]}"
