"""The part of a block's state that lives in Python: the instances of a Gymnasium environment."""

import json
import statistics
import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from rljax.envs.adapters.hosted import GymnasiumEnv, HostedState, handles_of
from rljax.hosting import normalizers
from rljax.hosting.session import End
from rljax.loop import Episode
from rljax.parts.views import observed, seen_by
from rljax.running.sweep.grid import Variant
from rljax.types import Environment

type Numbers = dict[tuple[int, int], dict[str, float]]  # By a run's place in the block, and row.


class Host:
    """The session of a block of `width` runs, whose environments lie side by side in it."""

    def __init__(self, variant: Variant, width: int, number: int) -> None:
        assert isinstance(variant.env, GymnasiumEnv)
        self._agent, self._env, self._width, self._number = (
            variant.agent,
            variant.env,
            width,
            number,
        )
        self.session = self._env.session(number)
        self.session.ends, self.session.run_size = [], self._agent.num_envs
        self._is_resumed = False

    @classmethod
    def of(cls, variant: Variant, width: int, episodes: Episode) -> Host | None:
        """The host of episodes that have just started, if they have one."""
        if not isinstance(variant.env, GymnasiumEnv):
            return None
        return cls(variant, width, np.array(episodes.env_state.handle).flat[0])

    @classmethod
    def restore(cls, variant: Variant, width: int, saved: dict[str, Any], iterations: int) -> Host:
        """Opens new instances for a captured host."""
        assert isinstance(variant.env, GymnasiumEnv)
        host = cls(variant, width, variant.env.open_session(width * variant.agent.num_envs))
        host.session.restore(saved)
        host.session.ticks, host._is_resumed = iterations * variant.agent.rollout_length, True
        return host

    def state(self, like: HostedState) -> HostedState:
        """The handles by which compiled code reaches this session."""
        handles = handles_of(self._number, np.arange(self.session.size))
        handles[:, 2] = list(map(len, self.session.actions))
        return HostedState(handles.reshape(like.handle.shape))

    def replay(self, episodes: Episode) -> np.ndarray:
        """Brings the instances back to these episodes. Marks those for which that fails."""
        slots, shown = self.session.replay()
        is_lost, view = np.ones(self.session.size, bool), seen_by(self._agent, self._env)
        if slots:
            is_lost[slots] = False
            obs = jax.vmap(lambda *x: observed(view, self._env.assemble(list(x))))(*shown)
            for now, before in zip(*map(jax.tree.leaves, (obs, episodes.obs)), strict=True):
                is_close = np.isclose(now, np.reshape(np.array(before), now.shape), 1e-6, 0)
                is_lost |= ~is_close.reshape(len(is_lost), -1).all(1)
        if self._is_resumed and is_lost.any():
            warnings.warn(
                f"{self.session.rules.name} could not be restored, so the episodes that were under "
                "way start again. The agent, its replay and its metrics are as they were saved.",
                stacklevel=1,
            )
        if not self._is_resumed:
            self.session.unfinished = {*np.flatnonzero(is_lost).tolist()} - self.session.failed
        self._is_resumed = False
        return is_lost.reshape(episodes.length.shape)

    @property
    def can_lend(self) -> bool:
        """Evaluations that cut every episode short would hide the episodes' ends from the agent."""
        return not self.session.unfinished

    def start_from(self, statistics: list[str | None]) -> None:
        """Gives each run's normalising wrappers those that another run has left."""
        each = [
            json.loads(text or "{}") for text in statistics for _ in range(self._agent.num_envs)
        ]
        normalizers.write(self.session.bank, self.session.slots, each)

    def take_numbers(self, row_ends: np.ndarray, rows: slice) -> Numbers:
        """The means of `info`'s numbers over the episodes that ended in some finished rows."""
        ends = self.session.ends or []
        ticks = row_ends * self._agent.rollout_length
        places = np.searchsorted(ticks, [end.tick for end in ends]).tolist()
        pairs = list(zip(places, ends, strict=True))
        self.session.ends = [end for row, end in pairs if row >= rows.stop]
        return self._means((pair for pair in pairs if pair[0] < rows.stop), self.session.size, "")

    def evaluation_numbers(self, row: int) -> Numbers:
        """The same over the newest evaluation."""
        if (session := self.session.evaluation) is None:
            return {}
        return self._means(((row, end) for end in session.ends or ()), session.size, "eval_")

    def failed(self) -> list[int]:
        """The places of the runs whose actions could not be taken."""
        sessions = filter(None, (self.session, self.session.evaluation))
        return [slot * self._width // each.size for each in sessions for slot in each.failed]

    def statistics(self) -> list[str | None]:
        """For each run, those of its first environment's normalising wrappers."""
        each = self.session.current_statistics()[:: self._agent.num_envs]
        return [json.dumps(own) if own else None for own in each]

    def _means(self, ends: Iterable[tuple[int, End]], size: int, prefix: str) -> Numbers:
        found: dict[Any, Any] = defaultdict(lambda: defaultdict(list))
        for row, end in ends:
            for name, value in end.numbers.items():
                found[end.slot * self._width // size, row][prefix + name].append(value)
        return {key: {n: statistics.fmean(x) for n, x in own.items()} for key, own in found.items()}


def with_statistics(env: Environment, text: str | None) -> Environment:
    """A run's environment, whose normalising wrappers start as training has left them."""
    return env.replace(statistics=text) if text else env


def statistics_of(env: Environment) -> str | None:
    """What `with_statistics` has given it."""
    return env.statistics if isinstance(env, GymnasiumEnv) else None
