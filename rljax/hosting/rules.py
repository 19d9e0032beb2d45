"""What an environment's answers must look like, and reading them as arrays."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rljax.errors import InputError
from rljax.hosting.banks import Seen, flat_mask

type Arrays = list[np.ndarray]  # An observation's parts and then any mask, each `[slots, ...]`.


class Part(NamedTuple):
    """One array of an observation."""

    take: Callable[[Any], Any]  # From the whole observation.
    shape: tuple[int, ...]
    dtype: Any
    start: Any = None  # For discrete choices: the first option of each, and how many there are.
    sizes: Any = None


class Rules(NamedTuple):
    """What a session must know of its environment."""

    name: str
    parts: tuple[Part, ...]
    mask_sizes: tuple[int, ...]  # The options of each choice in an action; empty without masks.
    convert: Callable[[np.ndarray], np.ndarray]  # From rljax's actions to the environment's.
    max_steps: int
    on_limit: Callable[[], None]  # Called when only `max_steps` has ended an episode.
    on_mask: Callable[[], None]  # Called if a mask turns up where none was expected.
    reseed: bool

    def read(self, seen: Seen, count: int, is_over: Sequence[Any] = ()) -> Arrays:
        """Checks what `count` slots show, and counts discrete values from zero."""
        arrays = [
            self._read_part(*pair, count) for pair in zip(self.parts, seen.parts, strict=True)
        ]
        if self.mask_sizes and seen.masks is not None:
            arrays.append(self._read_masks(seen.masks, is_over))
        return arrays

    def read_numbers(self, columns: tuple[Any, ...], count: int) -> np.ndarray:
        """Checks the rewards, terminations and truncations of `count` slots: `[count, 3]`."""
        try:
            numbers: Any = np.array(columns, np.float32).reshape(3, count).T
        except ValueError, TypeError:  # Some may be arrays of one number.
            cells = [[np.ravel(x) for x in column] for column in columns]
            are_numbers = all(x.size == 1 and x.dtype.kind in "biuf" for y in cells for x in y)
            numbers = np.array(cells, np.float32)[..., 0].T if are_numbers else np.full(1, np.nan)
        if not np.isfinite(numbers).all():
            reward = next((x for x in columns[0] if not _is_finite_number(x)), columns[0][0])
            raise InputError(f"{self.name} returned the reward {reward}, not one finite number")
        return numbers

    def blank(self, count: int) -> Arrays:
        """What stands for slots that show nothing."""
        masks = [np.ones((count, sum(self.mask_sizes)), bool)] if self.mask_sizes else []
        return [np.zeros((count, *part.shape), part.dtype) for part in self.parts] + masks

    def _read_part(self, part: Part, values: Any, count: int) -> np.ndarray:
        try:
            array = np.asarray(values, part.dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"{self.name}'s observation does not fit its space: {error}") from None
        if array.shape != (count, *part.shape):
            raise InputError(
                f"{self.name} returned an observation of shape {array.shape[1:]}, not {part.shape}"
            )
        if part.sizes is not None:
            array = array - part.start
            if (is_outside := array.view(np.uint32) >= part.sizes).any():
                value = (array + part.start)[is_outside][0]
                raise InputError(f"{self.name} returned the observation {value}, outside its space")
        elif array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError(f"{self.name} returned an observation with NaN or infinity in it")
        return array

    def _read_masks(self, each: Sequence[Any], is_over: Sequence[Any]) -> np.ndarray:
        size, firsts = sum(self.mask_sizes), np.cumsum([0, *self.mask_sizes[:-1]])
        rows = [np.ones(size) if mask is None else flat_mask(mask) for mask in each]
        if wrong := [len(row) for row in rows if len(row) != size]:
            raise InputError(f"{self.name}'s action mask has {wrong[0]} entries, not {size}")
        masks = np.array(rows, bool)
        for row in np.flatnonzero(~np.logical_or.reduceat(masks, firsts, 1).all(1)).tolist():
            if not (len(is_over) and is_over[row]):
                raise InputError(f"{self.name}'s action mask allows no action")
            masks[row] = True
        return masks


def _is_finite_number(x: Any) -> bool:
    x = np.ravel(x)
    return x.size == 1 and x.dtype.kind in "biuf" and bool(abs(x[0]) <= np.finfo(np.float32).max)
