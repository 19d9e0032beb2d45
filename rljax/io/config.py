"""config.json: what a run was asked to do, and with which software."""

import dataclasses
import importlib.metadata
import json
import platform
from pathlib import Path
from typing import Any

import jax

import rljax
from rljax.describe import describe
from rljax.errors import InputError
from rljax.sweep.grid import Grid
from rljax.sweep.options import Budget

FORMAT_VERSION = 1
FILE_NAME = "config.json"

PARTS = {"env_name": str, "agent": dict, "env": dict, "seeds": list, "sweep": list}

Config = dict[str, Any]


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
            "count": jax.local_device_count(),
        },
    }


def read(folder: Path) -> Config:
    """Reads a run folder's config."""
    path = folder / FILE_NAME
    try:
        config = json.loads(path.read_bytes())
        if config["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was saved by a newer rljax; upgrade to open it")
        whole = all(isinstance(config[name], kind) for name, kind in PARTS.items())
        whole &= bool(config["seeds"]) and all(
            axis["name"] and axis["values"] for axis in config["sweep"]
        )
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError):
        whole = False
    if not whole:
        raise InputError(f"{path} is damaged, or is not an rljax config")
    return config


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
