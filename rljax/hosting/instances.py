"""A bank of single environments in this process."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from rljax.errors import InputError
from rljax.hosting import generators
from rljax.hosting.banks import MASK, Outcome, Reader, Seen

_MOST_THREADS = 64


def without_time_limit(make: Callable[[], Any]) -> Any:
    """Makes an environment, and takes off an outermost `TimeLimit`. A session applies its own."""
    env = make()
    is_limit = (type(env).__module__, type(env).__name__) == (
        "gymnasium.wrappers.common",
        "TimeLimit",
    )
    return env.env if is_limit else env


class Instances:
    """One Gymnasium environment for each slot. See `Bank` for its methods."""

    can_rewind = True

    def __init__(
        self, make: Callable[[], Any], size: int, reader: Reader, is_threaded: bool = False
    ) -> None:
        """Threads help an environment that waits, or that leaves Python while it steps."""
        self._reader, self._envs = reader, list[Any]()
        self._takes_numbers = hasattr(reader.action_space, "n") and not reader.action_space.shape
        self._starts: list[Any] = [None] * size
        self._generators: list[Any] = [None] * size  # Known once a slot has had its seed.
        self._pool = ThreadPoolExecutor(min(size, _MOST_THREADS)) if is_threaded else None
        self._map: Any = self._pool.map if self._pool else map
        try:
            for _ in range(size):
                self._envs.append(make())
        except BaseException:
            self.close()
            raise

    def reset(self, slots: list[int], seeds: list[int | None]) -> Seen:
        """Also notes how each episode starts."""
        obs, infos = self._columns("reset", 2, list(self._map(self._reset, slots, seeds)))
        return self._seen(slots, obs, infos)

    def step(self, slots: list[int], actions: np.ndarray) -> Outcome:
        """A Discrete action is a Python integer."""
        each = (
            actions.tolist()
            if self._takes_numbers
            else [actions[i, ...] for i in range(len(slots))]
        )
        if self._pool:
            answers = list(self._map(lambda slot, x: self._envs[slot].step(x), slots, each))
        else:
            answers = [self._envs[slot].step(x) for slot, x in zip(slots, each, strict=True)]
        obs, reward, terminated, truncated, infos = self._columns("step", 5, answers)
        return Outcome(self._seen(slots, obs, infos), reward, terminated, truncated, infos)

    def starts(self, slots: list[int]) -> list[Any]:
        """A slot's latest seed and, unless the episode began with that, its generators' states."""
        return [self._starts[slot] for slot in slots]

    def rewind(self, slots: list[int], starts: list[Any]) -> Seen:
        """A new instance first gets the seed, since that may be what makes its generators."""
        for slot, (seed, states) in zip(slots, starts, strict=True):
            if states is not None and self._generators[slot] is None:
                self._reset(slot, seed)
            for place, state in zip(self._generators[slot] or (), states or (), strict=False):
                generators.restore(getattr(*place), state)
        return self.reset(slots, [seed if states is None else None for seed, states in starts])

    def abandon(self) -> None:
        """Any slot can be reset at any time."""

    def get(self, slots: list[int], name: str) -> list[Any]:
        """Looks through the wrappers."""
        envs = (self._envs[slot] for slot in slots)
        return [env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None for env in envs]

    def set(self, slots: list[int], values: list[Any], name: str) -> None:
        """Looks through the wrappers."""
        for slot, value in zip(slots, values, strict=True):
            self._envs[slot].set_wrapper_attr(name, value)

    def render(self, slots: list[int]) -> list[Any]:
        """An environment draws although it was made without a render mode."""

        def draw(core: Any) -> Any:
            usual, core.render_mode = core.render_mode, "rgb_array"
            picture, core.render_mode = core.render(), usual
            return picture

        cores = (self._envs[slot].unwrapped for slot in slots)
        return [
            draw(x) if "rgb_array" in x.metadata.get("render_modes", ()) else None for x in cores
        ]

    def close(self) -> None:
        """Also ends the threads."""
        while self._envs:
            self._envs.pop().close()
        if self._pool:
            self._pool.shutdown(wait=False)

    def _reset(self, slot: int, seed: int | None) -> Any:
        env = self._envs[slot]
        if seed is None:
            states = [generators.state(getattr(*place)) for place in self._generators[slot]]
            self._starts[slot] = self._starts[slot][0], states
            return env.reset()
        answer = env.reset(seed=seed)
        self._starts[slot], self._generators[slot] = (seed, None), generators.find(env)
        return answer

    def _columns(self, method: str, count: int, answers: list[Any]) -> list[Any]:
        if not isinstance(answers[0], tuple | list) or len(answers[0]) != count:
            raise InputError(
                f"{self._reader.name}'s {method} must return {count} values, as in Gymnasium"
            )
        return list(zip(*answers, strict=True))

    def _seen(self, slots: list[int], obs: Sequence[Any], infos: Sequence[Any]) -> Seen:
        masks = None
        match self._reader.masks:
            case "info":
                masks = [info.get(MASK) for info in infos]
            case "method":
                masks = [self._envs[slot].get_wrapper_attr("action_masks")() for slot in slots]
            case "observation":
                masks = [each[MASK] for each in obs]
        return Seen([list(map(part, obs)) for part in self._reader.parts], masks)
