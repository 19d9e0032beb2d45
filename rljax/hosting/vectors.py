"""A bank that is one vector environment: Gymnasium's, ale-py's or EnvPool's.

A slot is reset alone as soon as its episode ends, so that no step is ever spent on a reset.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rljax.errors import InputError
from rljax.hosting.banks import MASK, Outcome, Reader, Seen, allowed_action


def mode_of(env: Any) -> str:
    """`NextStep`, `SameStep` or `Disabled`. A class's metadata may be from another instance."""
    mode = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode", "NextStep"))
    return getattr(mode, "value", mode)


def ask_if(env: Any, name: str) -> bool:
    """Whether it is made of single environments, which all have an attribute."""
    return hasattr(env.unwrapped, "get_attr") and all(env.unwrapped.call("has_wrapper_attr", name))


def ask(env: Any, name: str) -> list[Any] | None:
    """That attribute of each single environment, or the result of that method."""
    return list(env.unwrapped.get_attr(name)) if ask_if(env, name) else None


def why_not_alone(env: Any, reader: Reader) -> str | None:
    """Tries to reset one environment of several, and says what is wrong if that fails."""
    if getattr(env.unwrapped, "shared_memory", True) is False and mode_of(env) == "NextStep":
        return "without shared_memory, AsyncVectorEnv would reset it twice"
    if env.num_envs == 1:
        return None
    bank, slots = Vector(lambda _: env, env.num_envs, reader), list(range(env.num_envs))
    bank.reset(slots, [0])
    before = bank.step(slots, bank.idle_actions())
    before_parts = [np.array(part) for part in before.seen.parts]
    try:
        obs, _ = env.reset(options={"reset_mask": np.arange(env.num_envs) == 0})
    except Exception as error:
        return str(error).partition("\n")[0] or type(error).__name__
    goes_on = np.flatnonzero(~np.logical_or(before.terminated, before.truncated)[1:]) + 1
    pairs = zip(before_parts, (part(obs) for part in reader.parts), strict=True)
    is_kept = all(len(new) == 1 or np.array_equal(old[goes_on], new[goes_on]) for old, new in pairs)
    return None if is_kept else "it ignores reset_mask"


class _Infos(NamedTuple):
    """A vector environment's `info`, as a dict for each of some slots."""

    info: Mapping[str, Any]
    slots: list[int]

    def __getitem__(self, index: int) -> dict[str, Any]:  # type: ignore[override]
        return _row(self.info, self.slots[index], final=True)


def _row(info: Mapping[str, Any], slot: int, final: bool = False) -> dict[str, Any]:
    row = {
        name: x[slot]
        for name, x in info.items()
        if isinstance(x, np.ndarray) and not name.startswith("_")
        if f"_{name}" not in info or info[f"_{name}"][slot]
    }
    is_over = final and "final_info" in info and info["_final_info"][slot]
    return _row(info["final_info"], slot) if is_over else row


class Vector:
    """See `Bank` for its methods. A slot that is left out of a step plays on unseen."""

    can_rewind = False

    def __init__(
        self,
        make: Callable[[int], Any],
        size: int,
        reader: Reader,
        *,
        resets_alone: bool = True,
        is_seeded_by_making: bool = False,
        pads_frames: bool = False,
    ) -> None:
        """`make` takes a seed. `pads_frames` fills a new frame stack with its first frame."""
        self._make, self._size, self._reader = make, size, reader
        self._resets_alone, self._pads_frames = resets_alone, pads_frames
        self._is_seeded_by_making = is_seeded_by_making
        self._env: Any = None
        self._masks: list[Any] = [None] * size
        self._is_over = np.zeros(size, bool)
        self._ages = np.zeros(size, int)  # Of the episodes, if frames are padded.
        self._is_abandoned = False
        self._fresh: dict[int, list[Any]] = {}  # Episodes that have begun, and had no step yet.

    def reset(self, slots: list[int], seeds: list[int | None]) -> Seen:
        """A seed is for the whole bank, whose slots count up from it."""
        everyone, seed = list(range(self._size)), seeds[0]
        if seed is not None and (self._env is None or self._is_seeded_by_making):
            self.close()
            self._env = self._make(seed)
            self._mode = mode_of(self._env)
        if seed is not None or self._is_abandoned:
            options = {} if seed is None or self._is_seeded_by_making else {"seed": seed}
            self._begin(everyone, *self._env.reset(**options))
            self._is_abandoned = False
        elif missing := [slot for slot in slots if slot not in self._fresh]:
            self._reset_alone(missing)
        parts = zip(*(self._fresh.pop(slot) for slot in slots), strict=True)
        return Seen(list(parts), self._masks_of(slots, self._masks))

    def step(self, slots: list[int], actions: np.ndarray) -> Outcome:
        """In same-step mode, an episode's last observation and mask come from `info`."""
        rows: Any = slice(None)
        if len(slots) < self._size:
            if self._mode == "Disabled" and self._is_over.any():
                self._reset_alone(np.flatnonzero(self._is_over).tolist())
            chosen, actions, rows = actions, self.idle_actions(), slots
            actions[slots] = chosen
        obs, reward, terminated, truncated, info = self._env.step(actions)
        self._is_over, self._fresh = np.logical_or(terminated, truncated), {}
        parts = [part(obs) for part in self._reader.parts]
        if self._pads_frames:
            self._ages += 1
            for slot in np.flatnonzero(self._ages < len(parts[0][0])).tolist():
                first = -1 - self._ages[slot]
                parts[0][slot, :first] = parts[0][slot, first]
        masks = self._masks = self._read_masks(obs, info) if self._reader.masks else self._masks
        if self._mode == "SameStep" and self._is_over.any():
            ended = np.flatnonzero(self._is_over).tolist()
            self._begin(ended, obs, info)
            parts, masks = [np.array(part) for part in parts], list(masks)
            for slot in ended:
                last = info["final_obs"][slot]
                for array, part in zip(parts, self._reader.parts, strict=True):
                    array[slot] = part(last)
                source = last if self._reader.masks == "observation" else _row(info, slot, True)
                masks[slot] = source.get(MASK)
        seen = Seen([part[rows] for part in parts], self._masks_of(slots, masks))
        return Outcome(seen, reward[rows], terminated[rows], truncated[rows], _Infos(info, slots))

    def idle_actions(self) -> np.ndarray:
        """An allowed action for each slot."""
        pick = functools.partial(allowed_action, self._reader.action_space)
        if self._reader.masks:
            return np.stack(list(map(pick, self._masks)))
        return np.stack([pick(None)] * self._size)

    def starts(self, slots: list[int]) -> list[Any]:
        """Nothing can restore its episodes."""
        return [None] * len(slots)

    def rewind(self, slots: list[int], starts: list[Any]) -> Seen:
        """It cannot."""
        raise NotImplementedError

    def abandon(self) -> None:
        """The next reset is of every slot."""
        self._is_abandoned = True

    def get(self, slots: list[int], name: str) -> list[Any]:
        """Only Gymnasium's own vector environments can be asked."""
        values = ask(self._env, name) if self._env is not None else None
        return [values and values[slot] for slot in slots]

    def set(self, slots: list[int], values: list[Any], name: str) -> None:
        """The other slots keep theirs."""
        every = dict(enumerate(ask(self._env, name) or ())) | dict(zip(slots, values, strict=True))
        self._env.unwrapped.set_attr(name, list(every.values()))

    def render(self, slots: list[int]) -> list[Any]:
        """It draws only if it was made with a render mode."""
        can_draw = getattr(self._env, "render_mode", None) == "rgb_array"
        return [self._env.render()[slot] if can_draw else None for slot in slots]

    def close(self) -> None:
        """Closes the vector environment."""
        if self._env is not None:
            env, self._env = self._env, None
            env.close()

    def _reset_alone(self, slots: list[int]) -> None:
        if len(slots) == self._size:
            return self._begin(slots, *self._env.reset())
        if not self._resets_alone:
            raise InputError(
                f"{self._reader.name} cannot reset one environment alone, so max_steps must not "
                "be below its own time limit"
            )
        is_chosen = np.zeros(self._size, bool)
        is_chosen[slots] = True
        return self._begin(slots, *self._env.reset(options={"reset_mask": is_chosen}))

    def _begin(self, slots: list[int], obs: Any, info: Mapping[str, Any]) -> None:
        """Keeps the first observations of some slots. EnvPool answers for those alone."""
        parts = [part(obs) for part in self._reader.parts]
        masks = self._read_masks(obs, info) if self._reader.masks else None
        for index, slot in enumerate(slots):
            row = slot if len(parts[0]) == self._size else index
            first = [np.array(part[row]) for part in parts]
            if self._pads_frames:
                first[0][:] = first[0][-1]
            self._fresh[slot], self._masks[slot] = first, masks and masks[row]
        self._is_over[slots], self._ages[slots] = False, 0

    def _read_masks(self, obs: Any, info: Mapping[str, Any]) -> list[Any]:
        if self._reader.masks == "observation":
            return list(np.array(obs[MASK]))
        if self._reader.masks == "method":
            return ask(self._env, "action_masks") or list(self._env.unwrapped.action_masks())
        masks, is_given = info.get(MASK), info.get(f"_{MASK}", np.full(self._size, MASK in info))
        return [masks[slot] if is_given[slot] else None for slot in range(self._size)]  # type: ignore[index]

    def _masks_of(self, slots: list[int], masks: list[Any]) -> list[Any] | None:
        return [masks[slot] for slot in slots] if self._reader.masks else None
