"""A bank: the environments of one run, each in a numbered slot, wherever they are stepped."""

import math
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

MASK = "action_mask"  # Its key in `info`, or in a Dict observation.
# These only say where an environment is in its batch or its episode.
_BOOKKEEPING = {"env_id", "elapsed_step", "frame_number", "episode_frame_number"}


class Reader(NamedTuple):
    """Where an environment's answers hold what an agent needs."""

    name: str
    parts: tuple[Callable[[Any], Any], ...]  # From an observation to each of its arrays.
    masks: Literal["info", "method", "observation"] | None
    action_space: Any  # Gymnasium's.


class Seen(NamedTuple):
    """What some slots show. Each sequence has an entry for each of those slots."""

    parts: Sequence[Sequence[Any]]
    masks: Sequence[Any] | None  # An entry of None allows every action.


class Outcome(NamedTuple):
    """What a step of some slots gave."""

    seen: Seen
    reward: Sequence[Any]
    terminated: Sequence[Any]
    truncated: Sequence[Any]
    infos: Any  # An index among those slots gives a dict.


class Bank(Protocol):
    """A slot plays its episodes in order, and never resets itself."""

    can_rewind: bool

    def reset(self, slots: list[int], seeds: list[int | None]) -> Seen:
        """Starts each slot's next episode."""

    def step(self, slots: list[int], actions: np.ndarray) -> Outcome:
        """Takes one action in each slot."""

    def starts(self, slots: list[int]) -> list[Any]:
        """JSON data by which `rewind` starts each slot's newest episode again."""

    def rewind(self, slots: list[int], starts: list[Any]) -> Seen:
        """Starts earlier episodes again, if they depend on nothing but their randomness."""

    def abandon(self) -> None:
        """Notes that no episode under way will be stepped again."""

    def get(self, slots: list[int], name: str) -> list[Any]:
        """An attribute of each slot's environment or of its wrappers, or None."""

    def set(self, slots: list[int], values: list[Any], name: str) -> None:
        """Changes that attribute."""

    def render(self, slots: list[int]) -> list[Any]:
        """Each slot's picture, or None."""

    def close(self) -> None:
        """Closes the environments."""


def part_at(path: tuple[Any, ...], obs: Any) -> Any:
    """The entry of a nested observation that some keys and indices lead to."""
    for key in path:
        obs = obs[key]
    return obs


def mask_source(observation_space: Any, action_space: Any, info: Any, has_method: bool) -> Any:
    """Where an environment gives its masks, as in `Reader`, judged by its first `info`."""
    if hasattr(action_space, "low"):
        return None
    if MASK in (info or ()):
        return "info"
    if has_method:
        return "method"
    return (
        "observation"
        if isinstance(observation_space, Mapping) and MASK in [*observation_space]
        else None
    )


def numbers_in(info: Any) -> dict[str, float]:
    """The finite numbers and booleans of an `info`, under names that suit a column."""
    items = info.items() if isinstance(info, Mapping) else ()
    scalars = ((str(name), x[()] if isinstance(x, np.ndarray) else x) for name, x in items)
    return {
        re.sub(r"\W+", "_", name): float(x)
        for name, x in scalars
        if isinstance(x, numbers.Real | np.bool_) and math.isfinite(x) and name not in _BOOKKEEPING
    }


def flat_mask(mask: Any) -> np.ndarray:
    """A mask as one vector. Gymnasium gives a tuple for several choices, and others join them."""
    is_ragged = isinstance(mask, tuple | list) and np.ndim(mask[0])
    return np.concatenate(mask) if is_ragged else np.ravel(mask)


def allowed_action(space: Any, mask: Any) -> np.ndarray:
    """Some action of Gymnasium's `space` that the mask allows."""
    if hasattr(space, "low"):
        return np.clip(0, space.low, space.high).astype(space.dtype)
    sizes = np.ravel(getattr(space, "nvec", np.full(space.shape, 2) if space.shape else space.n))
    mask = np.ones(sizes.sum()) if mask is None else flat_mask(mask)
    first = [part.argmax() for part in np.split(mask, sizes.cumsum()[:-1])]
    return (np.reshape(first, space.shape) + getattr(space, "start", 0)).astype(space.dtype)
