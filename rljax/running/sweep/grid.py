"""The runs of a sweep: every combination of the swept values, each with every seed."""

import dataclasses
import itertools
import math
import numbers
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rljax.envs.checker import check_types
from rljax.envs.finite import FiniteEnvironment
from rljax.errors import InputError, unknown
from rljax.parts.views import seen_by
from rljax.running.describe import describe, label
from rljax.running.sweep import fitting
from rljax.settings import Setting, at_step, cleaned, find_setting, settings_of
from rljax.types import Actor, Environment

MAX_RUNS = 100_000
_ENV_PREFIX = "env."

type Sweep = Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class Variant:
    """One point of the grid."""

    hyperparameters: dict[str, Any]
    agent: Any  # An `Agent`, or a solver of dynamic programming.
    env: Environment


class Run(NamedTuple):
    """One seed of one variant."""

    number: int
    seed: int
    variant: Variant


def find_swept(agent: Actor, env: Environment, name: str) -> tuple[bool, Setting]:
    """Resolves `NAME` or `env.NAME` to whether it is the environment's, and its setting."""
    of_env = settings_of(env)
    known = (
        {field: (True, setting) for field, setting in of_env.items()}
        | {_ENV_PREFIX + field: (True, setting) for field, setting in of_env.items()}
        | {field: (False, setting) for field, setting in settings_of(agent).items()}
    )
    name = f"{name}_" if f"{name}_" in known else name  # As lambda is for lambda_.
    if name not in known:
        raise unknown("setting to sweep", name, known)
    return known[name]


class Grid:
    """A checked sweep. `runs` is ordered by variant, then by seed.

    A `sweep` that maps names to values gives every combination, and a list gives its own entries.
    `presets` holds, for each variant, the agent's settings that come along with its swept values.
    It is empty if none do. None says that the agent is just as a user wrote it, so that any
    setting which differs from its default must have an effect.
    """

    def __init__(
        self,
        agent: Actor,
        env: Environment,
        seeds: Iterable[int],
        sweep: Sweep,
        presets: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        for value, kind, name in (agent, Actor, "Agent"), (env, Environment, "Environment"):
            if not isinstance(value, kind):
                advice = "; rljax.envs.from_gymnasium adapts it" * hasattr(value, "unwrapped")
                raise InputError(f"expected an rljax.{name}, not {value!r}{advice}")
        if isinstance(env, FiniteEnvironment) and not type(env).__module__.startswith("rljax."):
            env = env.tabulated_again()  # What its code reads may have changed since it was made.
        self.agent, self.env = cleaned(agent), cleaned(env)
        if not type(env).__module__.startswith("rljax."):
            check_types(self.env)
        self.is_listed = not isinstance(sweep, Mapping)
        sweep = sweep if isinstance(sweep, Mapping) else self._as_columns(sweep)
        self.agent = fitting.fitted(self.agent, self.env, swept=sweep.keys())
        self.seeds = [_check_seed(seed) for seed in _listed("seeds", seeds)]
        self._targets = {name: find_swept(agent, env, name) for name in sweep}
        self.axes = {
            name: [self._targets[name][1].clean(value) for value in _listed(name, values)]
            for name, values in sweep.items()
        }
        _refuse_repeats("sweep", [f"{s.name}{' of env' * e}" for e, s in self._targets.values()])
        for name, values in {"seeds": self.seeds, **({} if self.is_listed else self.axes)}.items():
            _refuse_repeats(name, map(label, values))
        _require_few(len(self.seeds) * count_points(self.axes.values(), self.is_listed))

        points = list_points(self.axes.values(), self.is_listed)
        _refuse_repeats("sweep", (", ".join(map(label, x)) for x in points if self.is_listed))
        self.presets = list(presets or ())
        if len(self.presets) not in (0, len(points)):
            raise InputError(
                f"the sweep has {len(points)} variants, and presets for {len(self.presets)}"
            )
        each = self.presets or [{}] * len(points)
        self.variants = list(map(self._variant, points, each, strict=True))
        if presets is None or not self.is_listed:
            self.refuse_unused(self.swept_names)
        if presets is None:
            self.refuse_unused(self._changed_settings())
        pairs = itertools.product(self.variants, self.seeds)
        self.runs = [Run(number, seed, variant) for number, (variant, seed) in enumerate(pairs)]

    @property
    def swept_names(self) -> list[str]:
        """The agent's settings that are swept."""
        return [setting.name for of_env, setting in self._targets.values() if not of_env]

    @property
    def sweep(self) -> Sweep:
        """The checked sweep, in the form in which it was given."""
        return (
            [variant.hyperparameters for variant in self.variants] if self.is_listed else self.axes
        )

    def _as_columns(self, entries: Any) -> dict[str, list[Any]]:
        """An entry that leaves a setting out keeps the agent's or the environment's own."""
        entries = _listed("sweep", entries)
        if not all(isinstance(entry, Mapping) for entry in entries):
            raise InputError("sweep must map names to lists of values, or be a list of dicts")
        columns = {}
        for name in dict.fromkeys(name for entry in entries for name in entry):
            of_env, field = find_swept(self.agent, self.env, name)
            usual = getattr(self.env if of_env else self.agent, field.name)
            columns[name] = [entry.get(name, usual) for entry in entries]
        return columns

    def refuse_unused(self, names: Iterable[str]) -> None:
        """Refuses any of the agent's settings, by name, that no variant would use."""
        for name in names:
            if all(name in variant.agent.unused_settings() for variant in self.variants):
                need = self.variants[0].agent.unused_settings()[name]
                raise InputError(f"{name} has no effect without {need}")

    def _changed_settings(self) -> Iterable[str]:
        """Those of the first variant's unused settings that differ from their defaults."""
        known = settings_of(self.agent)
        for name in filter(known.__contains__, self.variants[0].agent.unused_settings()):
            if describe(getattr(self.agent, name)) != describe(known[name].default):
                yield name

    def _variant(self, point: tuple[Any, ...], preset: Mapping[str, Any]) -> Variant:
        changes = [{n: find_setting(self.agent, n).clean(x) for n, x in preset.items()}, {}]
        for (of_env, setting), value in zip(self._targets.values(), point, strict=True):
            changes[of_env][setting.name] = value
        agent = self.agent.replace(**changes[0]) if changes[0] else self.agent
        env = self.env.replace(**changes[1]) if changes[1] else self.env
        fitting.require_vector_size(agent, env)
        at_step(agent, np.int32(0)).check(seen_by(agent, env))
        return Variant(dict(zip(self.axes, point, strict=True)), agent, env)


def count_points(axes: Collection[Collection[Any]], is_listed: bool) -> int:
    """How many variants some swept values make."""
    return min(map(len, axes), default=1) if is_listed else math.prod(map(len, axes))


def list_points(axes: Collection[Iterable[Any]], is_listed: bool) -> list[tuple[Any, ...]]:
    """Each variant's swept values."""
    return list(zip(*axes, strict=True) if is_listed and axes else itertools.product(*axes))


def as_sweep(axes: Mapping[str, Any], is_listed: bool) -> Sweep:
    """Saved columns of swept values, in the form that `Grid` takes."""
    if not is_listed:
        return axes
    return [dict(zip(axes, point, strict=True)) for point in list_points(axes.values(), True)]


def _listed(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} needs a list of values, not {values!r}")
    _require_few(operator.length_hint(values))
    listed = list(itertools.islice(values, MAX_RUNS + 1))
    if not listed:
        raise InputError(f"{name} needs at least one value")
    return listed


def _require_few(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"this asks for {runs:,} runs, and a sweep holds at most {MAX_RUNS:,} runs"
        )


def _check_seed(seed: Any) -> int:
    seed = seed.item() if getattr(seed, "shape", None) == () else seed
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"a seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")
    return int(seed)


def _refuse_repeats(name: str, labels: Iterable[str]) -> None:
    seen = set()
    for text in labels:
        if text in seen:
            raise InputError(f"{name} has {text} twice")
        seen.add(text)
