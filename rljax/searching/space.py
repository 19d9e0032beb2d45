"""The settings that a search draws, spread evenly by a scrambled Sobol sequence."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from rljax.errors import InputError
from rljax.running.sweep.grid import find_swept
from rljax.settings import Setting, own_fields
from rljax.types import Actor, Environment

_LEVELS = 4  # Of a number that fixes a shape, since each value compiles.


class Dimension(NamedTuple):
    """One setting, with its choices or else its range."""

    setting: Setting
    choices: tuple[Any, ...] = ()
    low: float = 0.0
    high: float = 0.0
    is_log: bool = False

    def at(self, share: float) -> Any:
        """The value that lies a share of the way through, from 0 to 1."""
        if self.choices:
            return self.choices[min(int(share * len(self.choices)), len(self.choices) - 1)]
        if self.is_log:
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + (self.high - self.low) * share
        if self.setting.kind is int:
            return round(value)
        # Three figures of the distance to the nearer of 0 and 1, as suits both a rate and γ.
        size = min(abs(value), abs(1 - value), self.high - self.low) or 1
        return min(max(round(value, 2 - math.floor(math.log10(size))), self.low), self.high)


def parse(agent: Actor, env: Environment, space: Mapping[str, Any]) -> dict[str, Dimension]:
    """Reads `"log:LOW:HIGH"`, `"LOW:HIGH"`, `"A,B,C"` or a list of choices, for each name."""
    if not isinstance(space, Mapping) or not space:
        raise InputError("a search needs at least one setting, with its range or its choices")
    return {name: _dimension(agent, env, name, given) for name, given in space.items()}


def draw(dimensions: Mapping[str, Dimension], count: int, seed: int) -> list[dict[str, Any]]:
    """The settings of `count` trials. There are fewer if some come out the same."""
    from scipy.stats import qmc

    with warnings.catch_warnings(action="ignore"):  # That a power of two would be more even.
        points = qmc.Sobol(len(dimensions), rng=seed).random(count).tolist()
    trials = (
        {name: x.at(share) for (name, x), share in zip(dimensions.items(), point, strict=True)}
        for point in points
    )
    return list({repr(trial): trial for trial in trials}.values())


def _dimension(agent: Actor, env: Environment, name: str, given: Any) -> Dimension:
    of_env, setting = find_swept(agent, env, name)
    if not isinstance(given, str):
        if not isinstance(given, list | tuple) or not given:
            raise InputError(f"{name} needs a range such as '0.1:1', or a list, not {given!r}")
        return Dimension(setting, tuple(map(setting.clean, given)))
    if ":" not in given:
        return Dimension(setting, tuple(setting.clean(setting.parse(x)) for x in given.split(",")))
    ends = given.removeprefix("log:").split(":")
    if len(ends) != 2 or setting.kind not in (int, float):
        form = "LOW:HIGH or log:LOW:HIGH" if setting.kind in (int, float) else "choices, as A,B,C"
        raise InputError(f"a search of {name} needs {form}, not {given!r}")
    low, high = (setting._replace(optional=False).parse(end) for end in ends)
    dimension = Dimension(
        setting, (), setting.clean(low), setting.clean(high), given.startswith("log:")
    )
    if low >= high or (dimension.is_log and low <= 0):
        need = "0 < LOW < HIGH" if dimension.is_log else "LOW < HIGH"
        raise InputError(f"a search of {name} needs {need}, not {given!r}")
    (field,) = (x for x in own_fields(env if of_env else agent) if x.name == setting.name)
    if field.metadata.get("pytree_node", True):
        return dimension
    levels = (dimension.at(level / (_LEVELS - 1)) for level in range(_LEVELS))
    return dimension._replace(choices=tuple(dict.fromkeys(levels)))
