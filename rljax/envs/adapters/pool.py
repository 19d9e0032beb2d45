"""The Python instances behind a Gymnasium environment.

An episode is its seed and its actions so far. An instance is only a cache of where those lead: if
none is there, as after resuming, a new one is reset with the seed and given the actions again.
"""

import atexit
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rljax.envs.adapters.gym_spaces import Translation
from rljax.errors import InputError, call_user
from rljax.spaces import Discrete


class Cursor(NamedTuple):
    """How far an episode has come."""

    seed: int
    time: int
    digest: int  # Of every action and observation so far.
    is_over: int


class Outcome(NamedTuple):
    """What one step gave."""

    cursor: Cursor
    obs: np.ndarray
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


class Pool:
    """Lends an instance to each episode under way. Calls must come one at a time."""

    def __init__(
        self,
        name: str,
        make: Callable[[], Any],
        observations: Translation,
        actions: Translation,
        assumed_limit: int | None,
    ) -> None:
        """`assumed_limit` is the time limit that stands in for one that was never stated."""
        self.name, self.observations, self.actions = name, observations, actions
        self._assumed_limit = assumed_limit
        self._make = make
        self._idle: list[Any] = []
        self._playing: defaultdict[Cursor, list[Any]] = defaultdict(list)
        self._blank = np.zeros(observations.space.shape, observations.space.dtype)
        atexit.register(self.close)

    def reset(self, seed: int, is_wanted: bool) -> Outcome:
        """Starts an episode, if one is wanted."""
        if not is_wanted:
            return Outcome(Cursor(seed, 0, 0, True), self._blank)
        instance = self._borrow()
        return self._keep(instance, self._reset(instance, seed))

    def step(self, cursor: Cursor, actions: np.ndarray) -> Outcome:
        """Takes `actions[cursor.time]`. The episode is truncated when `actions` runs out."""
        if cursor.is_over:
            return Outcome(cursor, self._blank, terminated=True)
        if cursor in self._playing:
            instance = self._playing[cursor].pop()
            if not self._playing[cursor]:
                del self._playing[cursor]
            return self._keep(instance, self._step(instance, cursor, actions))
        instance = self._borrow()
        outcome = self._reset(instance, cursor.seed)
        while outcome.cursor.time < cursor.time and not outcome.cursor.is_over:
            outcome = self._step(instance, outcome.cursor, actions)
        if outcome.cursor == cursor:
            return self._keep(instance, self._step(instance, cursor, actions))
        warnings.warn(
            f"{self.name} does not repeat itself from a seed, so an episode could not be "
            "restored and was cut short",
            stacklevel=1,
        )
        ended = cursor._replace(is_over=True)
        return self._keep(instance, Outcome(ended, outcome.obs, truncated=True))

    def render(self, cursor: Cursor) -> Any:
        """The picture of the instance that is at `cursor`, if there is one and it can draw."""
        instances = self._idle if cursor.is_over else self._playing.get(cursor)
        if not instances or "rgb_array" not in instances[-1].metadata.get("render_modes", ()):
            return None
        core = instances[-1].unwrapped
        core.render_mode = "rgb_array"
        return call_user(f"{self.name}'s render", core.render)

    def close(self) -> None:
        """Closes every instance. The pool can still be used."""
        instances = [*self._idle, *(x for group in self._playing.values() for x in group)]
        self._idle, self._playing = [], defaultdict(list)
        for instance in instances:
            instance.close()

    def _borrow(self) -> Any:
        return self._idle.pop() if self._idle else call_user(self.name, self._make)

    def _keep(self, instance: Any, outcome: Outcome) -> Outcome:
        (self._idle if outcome.cursor.is_over else self._playing[outcome.cursor]).append(instance)
        return outcome

    def _reset(self, instance: Any, seed: int) -> Outcome:
        obs = self._read(self._answer("reset", 2, instance.reset, seed=seed)[0])
        return Outcome(Cursor(seed, 0, zlib.crc32(obs.data), False), obs)

    def _step(self, instance: Any, cursor: Cursor, actions: np.ndarray) -> Outcome:
        action, time = actions[cursor.time], cursor.time + 1
        obs, reward, terminated, truncated, _ = self._answer(
            "step", 5, instance.step, self.actions.convert(action)
        )
        obs, reward = self._read(obs), np.asarray(reward)
        if reward.size != 1 or reward.dtype.kind not in "biuf" or not abs(reward.item()) < np.inf:
            raise InputError(f"{self.name} returned the reward {reward}, not one finite number")
        if time == len(actions) == self._assumed_limit and not (terminated or truncated):
            warnings.warn(
                f"{self.name} states no time limit, so an episode was cut at {time:,} steps; "
                "choose a limit with max_steps, as in --env_param=max_steps=500",
                stacklevel=1,
            )
        terminated, truncated = bool(terminated), bool(truncated) or time >= len(actions)
        digest = zlib.crc32(obs.data, zlib.crc32(action.tobytes(), cursor.digest))
        after = Cursor(cursor.seed, time, digest, terminated or truncated)
        return Outcome(after, obs, reward.item(), terminated, truncated)

    def _answer(self, name: str, length: int, method: Any, *args: Any, **options: Any) -> Any:
        answer = call_user(self.name, method, *args, **options)
        if not isinstance(answer, tuple | list) or len(answer) != length:
            raise InputError(f"{self.name}'s {name} must return {length} values, as in Gymnasium")
        return answer

    def _read(self, obs: Any) -> np.ndarray:
        """A checked copy, since an environment may write to its array again."""
        space, convert = self.observations
        try:
            array = np.array(convert(obs), space.dtype, order="C")
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise InputError(f"{self.name}'s observation does not fit its space: {error}") from None
        if array.shape != space.shape:
            raise InputError(
                f"{self.name} returned an observation of shape {array.shape}, not {space.shape}"
            )
        if isinstance(space, Discrete) and not 0 <= array < space.n:
            raise InputError(f"{self.name} returned the observation {obs}, outside its space")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError(f"{self.name} returned an observation with NaN or infinity in it")
        return array
