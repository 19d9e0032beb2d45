"""A bank whose slots are shared among processes, for environments that compute in Python.

Gymnasium's `AsyncVectorEnv` runs the processes. Each of its environments is a `_Worker`, which
holds several slots, so there need be no more processes than cores.
"""

import contextlib
import functools
import itertools
import signal
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from rljax.errors import InputError, call_user
from rljax.hosting.banks import Outcome, Reader, Seen, numbers_in
from rljax.hosting.instances import Instances

_STARTING = threading.Lock()


class _Worker(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, number: int) -> None:
        self._number, self._bank = number, None

    def open(self, recipe: bytes, sizes: list[int]) -> Any:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The run saves first, and then closes this.
        try:
            make, reader = call_user("a worker process", cloudpickle.loads, recipe)
            self._name = reader.name
            self._bank = call_user(reader.name, Instances, make, sizes[self._number], reader)
        except InputError as error:
            return error

    def perform(self, method: str, requests: list[Any]) -> Any:
        if not (request := requests[self._number])[0]:
            return None
        try:
            answer = call_user(self._name, getattr(self._bank, method), *request)
        except InputError as error:  # To raise it here would end the process.
            return error
        if isinstance(answer, Outcome):
            return answer._replace(infos=list(map(numbers_in, answer.infos)))
        return answer

    def close(self) -> None:
        if self._bank:
            self._bank.close()


class Processes:
    """Each process has a run of consecutive slots. See `Bank` for the methods."""

    can_rewind = True

    def __init__(self, make: Callable[[], Any], size: int, reader: Reader, count: int) -> None:
        shares = np.array_split(np.arange(size), count)
        self._places = [(n, i) for n, share in enumerate(shares) for i in range(len(share))]
        recipe = cloudpickle.dumps((make, reader))
        workers = [functools.partial(_Worker, number) for number in range(count)]
        with _STARTING, _without_main():
            self._workers = gymnasium.vector.AsyncVectorEnv(workers, False, context="spawn")
        try:
            _raise_first(self._workers.call("open", recipe, list(map(len, shares))))
        except BaseException:
            self.close()
            raise

    def __getattr__(self, method: str) -> Any:
        """Every other method takes slots, then a value for each slot, then any text."""
        return functools.partial(self._perform, method)

    def abandon(self) -> None:
        """Any slot can be reset at any time."""

    def close(self) -> None:
        """Ends the processes."""
        self._workers.close()

    def _perform(self, method: str, slots: list[int], *more: Any) -> Any:
        owners = [self._places[slot][0] for slot in slots]
        bounds = np.searchsorted(owners, range(self._workers.num_envs + 1))
        own_slots = [self._places[slot][1] for slot in slots]
        requests = [
            [x if isinstance(x, str) else x[start:stop] for x in (own_slots, *more)]
            for start, stop in itertools.pairwise(bounds)
        ]
        try:
            answers = _raise_first(self._workers.call("perform", method, requests))
        except (EOFError, ConnectionError) as error:
            self._workers.close(terminate=True)
            raise InputError("a process that steps the environment has died") from error
        return _joined([answer for answer in answers if answer is not None] or [None])


def _raise_first(answers: Any) -> Any:
    for answer in answers:
        if isinstance(answer, InputError):
            raise answer
    return answers


def _joined(answers: list[Any]) -> Any:
    match answers[0]:
        case None:
            return None
        case Seen():
            parts, masks = zip(*answers, strict=True)
            return Seen([_joined(list(x)) for x in zip(*parts, strict=True)], _joined(list(masks)))
        case Outcome():
            return Outcome(*(_joined(list(x)) for x in zip(*answers, strict=True)))
    return list(itertools.chain(*answers))


@contextlib.contextmanager
def _without_main() -> Iterator[None]:
    """A new process would run the user's script again. It gets what it needs by cloudpickle."""
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
