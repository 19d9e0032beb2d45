"""Groups: the variants that differ only in traced values, and so share compiled programs."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from rljax._xla import tracing
from rljax.errors import InputError
from rljax.running.sweep import debugging
from rljax.running.sweep.grid import Variant
from rljax.running.sweep.options import Budget
from rljax.running.sweep.programs import Signature, abstract_carry
from rljax.settings import INT32_MAX, settings_of


class Group:
    """What the runs of one signature have in common."""

    def __init__(
        self, signature: Signature, variants: list[Variant], log_steps: np.ndarray
    ) -> None:
        self.signature, self.variants = signature, variants
        self.stride = variants[0].agent.rollout_size
        self.row_ends = self.iterations(log_steps).astype(np.int32)  # [num_logs]
        self.evaluation_steps = 1  # How many one call plays. It grows to fit their speed.
        try:
            self.carry = abstract_carry(signature)
        except OverflowError as error:
            values = {
                name: getattr(variants[0].agent, name) for name in settings_of(variants[0].agent)
            }
            sizes = {name: value for name, value in values.items() if isinstance(value, int)}
            largest = max(sizes, key=sizes.__getitem__, default="none")
            raise InputError(
                f"an index overflows 32 bits; the largest size is {largest}"
            ) from error
        self.leaves = {
            variant: jax.tree.leaves((variant.agent, variant.env)) for variant in variants
        }
        columns = zip(*self.leaves.values(), strict=True)
        self.swept = tuple(any(leaf is not column[0] for leaf in column) for column in columns)

    def iterations(self, steps: Any) -> Any:
        """The iterations that it takes to reach `steps`."""
        return -(-steps // self.stride)


def as_array(leaf: Any) -> Any:
    """Gives Python numbers one fixed type each, so that their values never recompile."""
    for kind, dtype in (bool, np.bool_), (int, np.int32), (float, np.float32):
        if isinstance(leaf, kind):
            return np.asarray(leaf, dtype)
    return leaf


def logging_steps(
    variants: Sequence[Variant], budget: Budget, earlier_steps: Sequence[int] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The evenly spaced steps at which every run logs, and the rows that have an evaluation.

    A run that was once planned for `earlier_steps` keeps the rows of those plans.
    """
    stride = max(variant.agent.rollout_size for variant in variants)
    if budget.total_steps + stride > INT32_MAX:
        raise InputError(f"total_steps and one more rollout must stay within {INT32_MAX:,} steps")
    logged, evaluated = [], []
    for last, total in itertools.pairwise([0, *earlier_steps, budget.total_steps]):
        count = max(1, min(budget.num_logs, total // stride))
        steps = np.arange(1, count + 1, dtype=np.int64) * total // count
        evals = min(budget.num_evals, count)
        with_evaluation = steps[np.arange(1, evals + 1) * count // evals - 1]
        logged.append(steps[steps > last])
        evaluated.append(with_evaluation[with_evaluation > last])
    steps = np.concatenate(logged)
    return steps, np.searchsorted(steps, np.concatenate(evaluated))


def group_variants(
    variants: Sequence[Variant], log_steps: np.ndarray, budget: Budget, has_params: bool = False
) -> dict[Variant, Group]:
    """Finds each variant's group."""

    @functools.cache
    def spec(shape: tuple[int, ...], dtype: np.dtype) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(
            shape, jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)
        )

    members: dict[Signature, list[Variant]] = {}
    revision = tracing.current() or tracing.new_revision()
    shared = len(log_steps), budget.eval_episodes, budget.manner, has_params
    for variant in variants:
        leaves, structure = jax.tree.flatten((variant.agent, variant.env))
        specs = tuple(spec(array.shape, array.dtype) for array in map(as_array, leaves))
        signature = Signature(structure, specs, *shared, revision, debugging.mode())
        members.setdefault(signature, []).append(variant)
    groups = [Group(signature, alike, log_steps) for signature, alike in members.items()]
    return {variant: group for group in groups for variant in group.variants}
