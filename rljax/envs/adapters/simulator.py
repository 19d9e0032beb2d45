"""Where a Gymnasium environment's instances come from, and the sessions that are open in them."""

import atexit
import dataclasses
import itertools
import statistics
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from rljax.errors import InputError, call_user
from rljax.hosting.banks import Bank, Reader, allowed_action
from rljax.hosting.instances import Instances
from rljax.hosting.session import Session
from rljax.system.workers import count_cores

PARALLEL = "auto", "none", "threads", "processes"
# A step must take this many seconds for handing it to a thread or a process to pay.
_WORTH_A_THREAD, _WORTH_A_PROCESS = 1e-4, 3e-4
_TIMED_STEPS = 5


@dataclasses.dataclass(eq=False)
class Simulator:
    """All that is known of one adapted environment, whatever its settings."""

    name: str
    observation_space: Any  # Gymnasium's, for one environment.
    action_space: Any
    masks: Any  # Where they are found, as in `Reader`.
    make: Callable[[], Any] | None = None  # One instance.
    make_vector: Callable[[int, Reader], Bank] | None = None  # A bank of that many.
    vector_size: int | None = None  # If the vector environment's size cannot be chosen.
    original: Any = None  # The user's own instance, which serves if no other is needed.
    is_stock: bool = False  # Whether it is known to carry nothing from one episode to the next.
    is_frame_stack: bool = False
    has_normalizer: bool = False
    has_limit: bool = True  # Whether it states a time limit.
    patience: int | None = None  # See `Environment.evaluation_patience`.
    num_runs: int = 1  # That train at once.

    def __post_init__(self) -> None:
        self.sessions: dict[int, Session] = {}
        self.lock = threading.RLock()
        self._numbers, self._best = itertools.count(1), ""
        atexit.register(self.close)

    def add(self, session: Session) -> int:
        """Gives a session the number by which compiled code knows it."""
        with self.lock:
            self.sessions[number := next(self._numbers)] = session
            return number

    def drop(self, session: Session | None) -> None:
        """Forgets a session, and leaves its bank open."""
        with self.lock:
            self.sessions = {n: x for n, x in self.sessions.items() if x is not session}

    def open(self, size: int, reader: Reader, parallel: str) -> Bank:
        """A new bank. Atari has both kinds, and its vector environment is the faster."""
        if self.make_vector and (self.make is None or (size > 1 and parallel == "auto")):
            return self.make_vector(size, reader)
        if self.original is not None and size == self.num_runs == 1 and not self.sessions:
            return _Lent(lambda: self.original, 1, reader)
        assert self.make is not None
        parallel = self.placement(size, reader, parallel)
        if parallel == "processes":
            from rljax.hosting.processes import Processes

            count = min(size, max(1, count_cores() // self.num_runs))
            return call_user(self.name, Processes, self.make, size, reader, count)
        try:
            return call_user(self.name, Instances, self.make, size, reader, parallel == "threads")
        except InputError as error:
            if size == 1 and not self.sessions:
                raise
            raise InputError(
                f"{error}. If only one can be open, set num_envs=1 and, for several runs, the "
                "environment's max_instances=1"
            ) from error.__cause__

    def placement(self, size: int, reader: Reader, parallel: str) -> str:
        """How single environments are stepped. By default, a few timed steps decide."""
        if parallel != "auto" or self.make_vector or size == self.num_runs == 1:
            return "none" if parallel == "auto" else parallel
        with self.lock:
            self._best = self._best or call_user(self.name, self._time_steps, reader)
        return self._best

    def close(self) -> None:
        """Closes every bank. More can be opened afterwards."""
        with self.lock:
            sessions, self.sessions = self.sessions, {}
        for bank in {id(session.bank): session.bank for session in sessions.values()}.values():
            bank.close()

    def _time_steps(self, reader: Reader) -> str:
        assert self.make is not None
        bank, times = Instances(self.make, 1, reader), []
        try:
            seen = bank.reset([0], [0])
            for _ in range(_TIMED_STEPS):
                action = allowed_action(self.action_space, seen.masks and seen.masks[0])
                before = time.perf_counter(), time.thread_time()
                seen, _, terminated, truncated, _ = bank.step([0], action[None])
                times.append(np.subtract((time.perf_counter(), time.thread_time()), before))
                seen = bank.reset([0], [None]) if terminated[0] or truncated[0] else seen
        finally:
            bank.close()
        wall, busy = map(statistics.median_low, zip(*times, strict=True))
        if busy >= max(_WORTH_A_PROCESS, wall / 2) and count_cores() > 1 and _can_pickle(self.make):
            return "processes"
        return "threads" if wall - busy >= _WORTH_A_THREAD or busy >= _WORTH_A_PROCESS else "none"


class _Lent(Instances):
    def close(self) -> None:
        """The instance is the user's to close."""


def _can_pickle(function: Any) -> bool:
    import cloudpickle

    try:
        return bool(cloudpickle.dumps(function))
    except Exception:
        return False
