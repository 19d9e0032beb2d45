"""The runs of a sweep: every combination of the swept values, each with every seed."""

import dataclasses
import itertools
import math
import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rljax.envs.checker import check_types
from rljax.envs.finite import FiniteEnvironment
from rljax.errors import InputError, unknown
from rljax.running.describe import describe, label
from rljax.settings import Setting, at_step, cleaned, find_setting, settings_of
from rljax.types import Actor, Environment

MAX_RUNS = 100_000
_ENV_PREFIX = "env."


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

    `presets` holds, for each variant, the agent's settings that come along with its swept values.
    It is empty if none do. None says that the agent is just as a user wrote it, so that any
    setting which differs from its default must have an effect.
    """

    def __init__(
        self,
        agent: Actor,
        env: Environment,
        seeds: Iterable[int],
        sweep: Mapping[str, Iterable[Any]],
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
        self.seeds = [_check_seed(seed) for seed in _listed("seeds", seeds)]
        self._targets = {name: find_swept(agent, env, name) for name in sweep}
        self.axes = {
            name: [self._targets[name][1].clean(value) for value in _listed(name, values)]
            for name, values in sweep.items()
        }
        _refuse_repeats("sweep", [f"{s.name}{' of env' * e}" for e, s in self._targets.values()])
        for name, values in {"seeds": self.seeds, **self.axes}.items():
            _refuse_repeats(name, map(label, values))
        _require_few(len(self.seeds) * math.prod(map(len, self.axes.values())))

        points = list(itertools.product(*self.axes.values()))
        self.presets = list(presets or ())
        if len(self.presets) not in (0, len(points)):
            raise InputError(
                f"the sweep has {len(points)} variants, and presets for {len(self.presets)}"
            )
        each = self.presets or [{}] * len(points)
        self.variants = list(map(self._variant, points, each, strict=True))
        self.refuse_unused(setting.name for of_env, setting in self._targets.values() if not of_env)
        if presets is None:
            self.refuse_unused(self._changed_settings())
        pairs = itertools.product(self.variants, self.seeds)
        self.runs = [Run(number, seed, variant) for number, (variant, seed) in enumerate(pairs)]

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
        at_step(agent, np.int32(0)).check(env)
        return Variant(dict(zip(self.axes, point, strict=True)), agent, env)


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
