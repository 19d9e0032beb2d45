"""config.json: what a run was asked to do, and with which software."""

import dataclasses
import importlib.metadata
import json
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

import rljax
from rljax import envs, user_code
from rljax.envs.adapters import Origin
from rljax.errors import InputError
from rljax.running import migrations
from rljax.running.describe import describe, label, without_digests
from rljax.running.sweep.grid import MAX_RUNS, Grid, count_points, find_swept
from rljax.running.sweep.options import Budget
from rljax.settings import cleaned, settings_of
from rljax.system import files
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
# What a config means if it lacks these.
_LATER_PARTS: dict[str, Any] = {
    "sweep_is_listed": False,
    "earlier_total_steps": [],
    "eval_stochastic": False,
    "eval_epsilon": 0.0,
    "keep_best": False,
    "keep_every": None,
}

type Config = dict[str, Any]
type Code = dict[str, user_code.Record]  # For the "agent" and the "env".


def settings(grid: Grid, budget: Budget, with_code: bool = True) -> Config:
    """The part of the config that decides the results.

    The agent and the environment are the first variant's, so that no value is one that a sweep
    has replaced.
    """
    return {
        "agent": describe(grid.variants[0].agent),
        "env": describe(grid.variants[0].env),
        "seeds": grid.seeds,
        "sweep": [{"name": name, "values": describe(values)} for name, values in grid.axes.items()],
        "sweep_is_listed": grid.is_listed,
        "presets": describe(grid.presets),
        **dataclasses.asdict(budget),
    } | ({"code": code_of(grid)} if with_code else {})


def code_of(grid: Grid) -> Code:
    """The user's code behind the agent, and behind the environment."""
    first = grid.variants[0]
    held: dict[str, dict[str, Any]] = {"agent": {"agent": first.agent}, "env": {"env": first.env}}
    for name, values in grid.axes.items():
        of_env, _ = find_swept(first.agent, first.env, name)
        held["env" if of_env else "agent"][f"swept {name}"] = values[1:]
    held["agent"]["presets"] = grid.presets[1:]
    origin = getattr(first.env, "origin", None)
    sources = origin.sources if isinstance(origin, Origin) else {}
    return {"agent": user_code.record(held["agent"]), "env": user_code.record(held["env"], sources)}


def build(grid: Grid, budget: Budget, env_name: str | None) -> Config:
    """The whole config."""
    packages = "jax", "jaxlib", "flax", "optax", "numpy"
    device = jax.local_devices()[0]
    return {
        "format_version": FORMAT_VERSION,
        "env_name": env_name or name_env(grid.env),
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
        config = _LATER_PARTS | config
        variants = count_points(
            [axis["values"] for axis in config["sweep"]], config["sweep_is_listed"]
        )
        whole &= all(isinstance(steps, int) for steps in config["earlier_total_steps"])
        whole &= 0 < variants * len(config["seeds"]) <= MAX_RUNS
        presets, code = config.setdefault("presets", []), config.get("code", {})
        whole &= isinstance(presets, list) and len(presets) in (0, variants)
        whole &= all(isinstance(part, dict) for part in [*presets, *code.values()])
    except json.JSONDecodeError, UnicodeError, KeyError, TypeError, AttributeError:
        whole = False
    if not whole:
        raise InputError(f"{path} is damaged, or is not an rljax config")
    first_steps = [*config["earlier_total_steps"], config["total_steps"]][0]
    run_id = label([(config | {"total_steps": first_steps})[name] for name in _PARTS])
    for part in "agent", "env":
        config[part] = (
            migrations.added_settings(config[part], config["format_version"]) | config[part]
        )
    return config | {"run_id": run_id}


def as_saved[T](owner: T, saved: Config, part: str) -> T:
    """The "agent" or the "env" of a resumed run, with the saved values of what it leaves open.

    That is what was chosen or measured when the run began. For an earlier format, it is every
    setting that is at its default, since that may be new or have had another.
    """
    if saved[part].get("class") != type(owner).__name__:
        return owner
    is_old, known = saved["format_version"] < FORMAT_VERSION, settings_of(owner)
    gained = migrations.CHANGED_IN_GYMNASIUM if part == "env" else known
    changes = {
        name: value
        for name, value in spelled(type(owner), saved[part]).items()
        if (is_old and name in gained) or name in ("observation_scales", "precision")
        if describe(getattr(owner, name)) == describe(known[name].default)
    }
    return cleaned(owner, **changes) if changes else owner


def amend(folder: Path, **parts: Any) -> None:
    """Replaces parts of a saved config that its checkpoint does not depend on."""
    path = folder / FILE_NAME
    files.write_json(path, json.loads(path.read_bytes()) | parts)


def spelled(cls: type, saved: Mapping[str, Any]) -> dict[str, Any]:
    """The saved fields that flags could have set."""
    return {
        name: saved[name]
        for name, field in settings_of(cls).items()
        if field.kind and name in saved and (not field.choices or saved[name] in [*field.choices])
        if not (field.takes_schedules and isinstance(saved[name], str | dict | list))
    }


def name_env(env: Environment) -> str:
    """What to call an environment that came without a name: its ID, or the nearest built-in."""
    described = describe(env)
    if library := getattr(env, "library", None):
        origin = getattr(env, "origin", None)
        return f"{library}:{origin.title if origin else described['recipe'][0]}"
    alike = {name: like for name in envs.names() if type(like := envs.make(name)) is type(env)}
    changes = {name: _compare("env", describe(like), described) for name, like in alike.items()}
    # Another map or table is another task, and other physics is not.
    names = [
        n for n in alike if not any(c.startswith(("env.map", "env.source")) for c in changes[n])
    ]
    return min(names, key=lambda name: len(changes[name]), default=type(env).__name__)


def swept_field(saved: Config, name: str) -> tuple[str, str]:
    """Whether a swept name is the "agent"'s or the "env"'s, and the field that it sets."""
    for part, field in ("agent", f"{name}_"), ("agent", name), ("env", f"{name}_"):
        if field in saved[part]:
            return part, field
    return "env", name.removeprefix("env.")


def differences(saved: Config, wanted: Config) -> list[str]:
    """Words for each of the `wanted` settings that is not as `saved`, and for changed code."""
    found = []
    swept = {swept_field(saved, axis["name"]) for axis in saved.get("sweep", [])}
    for part, now in wanted.items():
        before = saved.get(part)
        if part in ("agent", "env") and before and before.get("class") == now["class"]:
            for name in (name for name in now if (part, name) not in swept):
                found += _compare(
                    name if part == "agent" else f"env.{name}", before.get(name), now[name]
                )
        elif part != "code":
            found += _compare(part, before, now)
    if not found and ("agent", "optimizer") not in swept and _has_another_optimizer(saved, wanted):
        found.append("optimizer has other arguments")
    return found + code_changes(saved, wanted)


def code_changes(saved: Config, wanted: Config) -> list[str]:
    """Words for each function, class and value of the user's that is not as `saved`."""
    before, now = saved.get("code", {}), wanted.get("code", {})
    changes = (user_code.changes(before.get(part, {}), now[part]) for part in now)
    return list(dict.fromkeys(words for found in changes for words in found.values()))


def _compare(name: str, before: Any, now: Any) -> list[str]:
    """Functions count by their names, since the record of the code covers the rest."""
    if isinstance(before, dict) and isinstance(now, dict):
        if before.get("class") != now.get("class"):
            return _compare(name, before.get("class"), now.get("class"))
        # A library's class may have gained or lost a field.
        keys = [key for key in before | now if "class" not in now or key in before.keys() & now]
        return [x for key in keys for x in _compare(f"{name}.{key}", before.get(key), now.get(key))]
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        is_alike = not any(_compare(name, *pair) for pair in zip(before, now, strict=True))
    else:
        # A library may rename the functions that its functions make.
        is_made = all(isinstance(text, str) and "<locals>" in text for text in (before, now))
        is_alike = is_made or without_digests(before) == without_digests(now)
    return [] if is_alike else [f"{name} was {_brief(before)}, and is now {_brief(now)}"]


def _has_another_optimizer(saved: Config, wanted: Config) -> bool:
    """Format 1 has no record of code, but its digest of optax's own optimizers still holds."""
    if "code" in saved or "optimizer" not in wanted.get("agent", {}):
        return False
    before, now = saved["agent"].get("optimizer"), wanted["agent"]["optimizer"]
    return (
        isinstance(now, list)
        and before != now == without_digests(now, "@")
        and saved.get("versions", {}).get("optax") == importlib.metadata.version("optax")
    )


def _brief(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 90 else f"{text[:60]}…{text[-25:]}"
