"""The episodes that one batch of environments plays in a bank, with every answer checked."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rljax.errors import InputError, call_user
from rljax.hosting import normalizers
from rljax.hosting.banks import MASK, Bank, numbers_in
from rljax.hosting.rules import Arrays, Rules

_POOLING_PERIOD = 8


class End(NamedTuple):
    """The numbers in `info` at the end of one episode."""

    slot: int
    tick: int
    numbers: dict[str, float]


class Session:
    """Calls must come one at a time. A slot whose episode is over answers with blanks."""

    def __init__(self, bank: Bank, size: int, rules: Rules, is_seeded: bool = False) -> None:
        self.bank, self.size, self.rules = bank, size, rules
        self.actions: list[list[Any]] = [[] for _ in range(size)]  # Of each newest episode.
        self.is_over = [True] * size
        self.failed: set[int] = set()  # Slots that were given an action which is no action.
        self.unfinished: set[int] = set()  # Slots with no whole episode since one was cut short.
        self.ticks = 0  # How often it has stepped.
        self.run_size = 0  # The slots that pool their normalisers' statistics, if there are any.
        self.ends: list[End] | None = None  # Kept only if it is made a list.
        self.evaluation: Session | None = None
        self.statistics: normalizers.Statistics = []  # To start from, or to go back to.
        self.is_frozen = False  # Whether those must stay as they are.
        self._is_seeded = [is_seeded] * size
        self._firsts: list[Any] = [None] * size  # A digest of each episode's first observation.
        self._masks = np.ones((size, sum(rules.mask_sizes)), bool)
        self._starts: list[Any] | None = None  # While the bank is not where the episodes are.
        self._waiting: dict[int, Arrays] = {}  # Episodes that began in place of one that was lost.

    @property
    def slots(self) -> list[int]:
        """All of them."""
        return list(range(self.size))

    @property
    def is_displaced(self) -> bool:
        """Whether the episodes under way need `replay` before they can go on."""
        return self._starts is not None

    def is_playing(self, slot: int) -> bool:
        """Whether a slot has an episode that can take a step."""
        return not self.is_over[slot] and slot not in self.failed

    def reset(self, slots: list[int], seeds: list[int], is_due: list[bool]) -> Arrays:
        """Starts episodes where they are due. Only a slot's first gets its seed."""
        shown = self.rules.blank(len(slots))
        rows = [i for i, slot in enumerate(slots) if is_due[i] and slot not in self.failed]
        for row in [row for row in rows if slots[row] in self._waiting]:
            rows.remove(row)
            _put(shown, [row], self._begin([slots[row]], self._waiting.pop(slots[row])))
        if due := [slots[row] for row in rows]:
            is_new = not all(self._is_seeded[slot] for slot in due)
            given = [seeds[row] if is_new or self.rules.reseed else None for row in rows]
            _put(shown, rows, self._begin(due, self._call(self._reset, due, given, is_new)))
        return shown

    def step(self, slots: list[int], actions: np.ndarray) -> tuple[Arrays, np.ndarray]:
        """Returns the observations, and `[slots, 3]`: reward, terminated and truncated.

        A slot that has failed ends each episode at once, with a reward of NaN.
        """
        self.ticks += 1
        is_due = self.run_size > 1 and self.ticks % _POOLING_PERIOD == 0 and not self.is_frozen
        if is_due and not normalizers.pool(self.bank, self.slots, self.run_size):
            self.run_size = 0  # It has no normaliser, so it is not asked again.
        if actions.dtype.kind == "f" and not np.isfinite(actions).all():
            is_sound = np.isfinite(actions.reshape(len(slots), -1)).all(1)
            self.failed.update(np.array(slots)[~is_sound].tolist())
        rows = [row for row, slot in enumerate(slots) if self.is_playing(slot)]
        if len(rows) == len(slots) and (answer := self._step_allowed(slots, actions)):
            return answer
        shown, numbers = self.rules.blank(len(slots)), np.zeros((len(slots), 3), np.float32)
        rows = [row for row in rows if slots[row] not in self.failed]
        numbers[:, 1] = 1
        if rows and (answer := self._step_allowed([slots[row] for row in rows], actions[rows])):
            _put([*shown, numbers], rows, [*answer[0], answer[1]])
        numbers[[slot in self.failed for slot in slots], 0] = np.nan
        return shown, numbers

    def lend(self) -> Session:
        """A session for an evaluation in the same environments, whose normalisers stand still."""
        if not self.is_displaced:
            self._starts = self.bank.starts(self.slots)
            self.statistics = normalizers.read(self.bank, self.slots)
        is_open = all(self._is_seeded)
        if is_open:
            normalizers.write(self.bank, self.slots, self.statistics, is_frozen=True)
        self.bank.abandon()
        borrowed = Session(self.bank, self.size, self.rules, is_open)
        borrowed.statistics, borrowed.is_frozen = self.statistics, True
        return borrowed

    def replay(self) -> tuple[list[int], Arrays]:
        """Plays the episodes under way again. Returns the slots that got as far, and all views."""
        starts, self._starts, shown = self._starts, None, self.rules.blank(self.size)
        self.bank.abandon()
        slots = list(filter(self.is_playing, self.slots))
        if not (self.bank.can_rewind and starts and slots):
            if all(self._is_seeded):
                normalizers.write(self.bank, self.slots, self.statistics, self.is_frozen)
            return [], shown
        normalizers.write(self.bank, self.slots, self.statistics, is_frozen=True)
        seen = self._call(self.bank.rewind, slots, [starts[slot] for slot in slots])
        _put(shown, slots, self.rules.read(seen, len(slots)))
        self._is_seeded = [True] * self.size
        for slot in list(slots):
            if self._firsts[slot] not in (None, _digest(shown, slot)):
                self._waiting[slot] = [array[[slot]] for array in shown]
                slots.remove(slot)
        for time in range(max((len(self.actions[slot]) for slot in slots), default=0)):
            taken = {x: self.actions[x][time] for x in slots if time < len(self.actions[x])}
            # The episode may have taken another turn, after which the action is forbidden.
            going = [x for x in taken if self._allows(shown[-1][x], taken[x])]
            slots = [x for x in slots if x in going or x not in taken]
            if going:
                actions = self.rules.convert(np.array([taken[slot] for slot in going]))
                outcome = self._call(self.bank.step, going, actions)
                has_ended = np.logical_or(outcome.terminated, outcome.truncated).ravel()
                _put(shown, going, self.rules.read(outcome.seen, len(going), has_ended))
                slots = sorted({*slots} - {*np.array(going)[has_ended].tolist()})
        normalizers.write(self.bank, self.slots, self.statistics, self.is_frozen)
        return slots, shown

    def current_statistics(self) -> normalizers.Statistics:
        """Those of the normalising wrappers, as training has left them."""
        return self.statistics if self.is_displaced else normalizers.read(self.bank, self.slots)

    def capture(self) -> dict[str, Any]:
        """All that `restore` needs."""
        return {
            "starts": self._starts or self.bank.starts(self.slots),
            "firsts": self._firsts,
            "actions": self.actions if self.bank.can_rewind else [[]] * self.size,
            "ends": self.ends,
            "statistics": self.current_statistics(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Takes up a captured session, in a new bank."""
        self._starts, self._firsts = saved["starts"], saved["firsts"]
        self.actions, self.statistics = saved["actions"], saved["statistics"]
        self.ends, self.is_over = [End(*end) for end in saved["ends"]], [False] * self.size

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        return call_user(self.rules.name, function, *args)

    def _reset(self, slots: list[int], seeds: list[Any], is_new: bool) -> Arrays:
        seen = self.bank.reset(slots, seeds)
        if is_new and any(self.statistics):  # A vector environment is made by its first reset.
            normalizers.write(self.bank, self.slots, self.statistics, self.is_frozen)
            seen = self.bank.reset(slots, seeds)
        return self.rules.read(seen, len(slots))

    def _begin(self, slots: list[int], shown: Arrays) -> Arrays:
        for row, slot in enumerate(slots):
            self.actions[slot], self.is_over[slot], self._is_seeded[slot] = [], False, True
            self._firsts[slot] = _digest(shown, row)
        if self.rules.mask_sizes:
            self._masks[slots] = shown[-1]
        return shown

    def _allows(self, mask: np.ndarray, action: Any) -> bool:
        sizes = self.rules.mask_sizes
        return not sizes or bool(mask[np.ravel(action) + np.cumsum([0, *sizes[:-1]])].all())

    def _step_allowed(self, slots: list[int], actions: np.ndarray) -> Any:
        """A step, unless the environment refuses an action that its mask had forbidden."""
        try:
            return self._step(slots, actions)
        except InputError:
            if all(map(self._allows, self._masks[slots], actions, strict=True)):
                raise
        self.failed.update(slots)  # The others may or may not have stepped.
        return None

    def _step(self, slots: list[int], actions: np.ndarray) -> tuple[Arrays, np.ndarray]:
        rules = self.rules
        outcome = self._call(self.bank.step, slots, rules.convert(actions))
        numbers = rules.read_numbers(outcome[1:4], len(slots))
        for row, (slot, action, (_, terminated, truncated)) in enumerate(
            zip(slots, actions.tolist(), numbers.tolist(), strict=True)
        ):
            self.actions[slot].append(action)
            if len(self.actions[slot]) >= rules.max_steps and not (terminated or truncated):
                truncated = numbers[row, 2] = True
                rules.on_limit()
            if terminated or truncated:
                self._end(slot, outcome.infos[row])
        shown = rules.read(outcome.seen, len(slots), [self.is_over[slot] for slot in slots])
        if rules.mask_sizes:
            self._masks[slots] = shown[-1]
        elif isinstance(outcome.infos, tuple) and MASK in (outcome.infos[0] or ()):
            rules.on_mask()
        return shown, numbers

    def _end(self, slot: int, info: Any) -> None:
        self.is_over[slot] = True
        self.unfinished.discard(slot)
        if self.ends is not None and (numbers := numbers_in(info)):
            self.ends.append(End(slot, self.ticks, numbers))


def _put(arrays: Arrays, rows: list[int], new: Arrays) -> None:
    for array, values in zip(arrays, new, strict=True):
        array[rows] = values


def _digest(arrays: Arrays, row: int) -> int:
    return zlib.crc32(b"".join(array[row].tobytes() for array in arrays))
