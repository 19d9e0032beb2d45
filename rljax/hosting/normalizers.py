"""The statistics of Gymnasium's normalising wrappers, without which a policy's inputs are wrong."""

import itertools
from typing import Any

import numpy as np

from rljax.hosting.banks import Bank

_NAMES = "obs_rms", "return_rms"
_FROZEN_COUNT = 1e15  # Beside so many samples, a new one changes nothing.

type Statistics = list[dict[str, Any]]  # For each slot, by name: a mean, a variance and a count.


def read(bank: Bank, slots: list[int]) -> Statistics:
    """Copies the statistics, as JSON data."""
    found: Statistics = [{} for _ in slots]
    for name in _NAMES:
        for own, moments in zip(found, bank.get(slots, name), strict=True):
            if hasattr(moments, "count"):
                own[name] = [
                    np.asarray(x).tolist() for x in (moments.mean, moments.var, moments.count)
                ]
    return found


def write(bank: Bank, slots: list[int], statistics: Statistics, is_frozen: bool = False) -> None:
    """Gives the wrappers these statistics."""
    for name in statistics[0] if statistics else ():
        each = bank.get(slots, name)
        if not hasattr(each[0], "count"):
            continue
        for moments, own in zip(each, statistics, strict=True):
            mean, variance, count = own[name]
            dtype = np.asarray(moments.mean).dtype
            moments.mean, moments.var = np.array(mean, dtype), np.array(variance, dtype)
            moments.count = _FROZEN_COUNT if is_frozen else count
        bank.set(slots, each, name)


def pool(bank: Bank, slots: list[int], run_size: int) -> bool:
    """Gives each run's environments the same statistics. Says whether there are any.

    Otherwise one observation would mean something else in each, and no policy could suit them all.
    """
    each, pooled = read(bank, slots), list[dict[str, Any]]()
    for run in itertools.batched(each, run_size, strict=True):
        shared = {}
        for name in run[0]:
            means, variances, counts = (np.array([own[name][i] for own in run]) for i in range(3))
            mean = np.average(means, 0, counts)
            shared[name] = (
                mean,
                np.average(variances + (means - mean) ** 2, 0, counts),
                counts.mean(),
            )
        pooled += [shared] * run_size
    write(bank, slots, pooled)
    return any(each)
