"""A regressor's fit as an array-only `Dataset`, which compiled code can hold and call.

A fitted regressor is no pytree, so the parameters are the data that it was fitted to. A run can
then be saved without pickling, and the host fits the same model again when it is needed.
"""

import functools
import hashlib
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax._xla import callbacks
from rljax.linear import fitted
from rljax.linear.fitted import FittedValues, Regressor

REGRESSORS = {"linear": fitted.LinearRegression, "trees": fitted.extra_trees}


class Dataset(NamedTuple):
    """What the regressor was last fitted to."""

    inputs: Array  # [N, F]
    actions: Array  # [N]; -1 where the batch is still empty.
    targets: Array  # [N]; all NaN once the run has diverged.
    digest: Array  # [4]; a hash of the three.

    @classmethod
    def empty(cls, size: int, width: int) -> Self:
        """No data, where every value is zero."""
        inputs, targets = jnp.zeros((size, width), jnp.float32), jnp.zeros(size, jnp.float32)
        return cls(inputs, jnp.full(size, -1, jnp.int32), targets, jnp.zeros(4, jnp.uint32))

    def predict(self, regressor: str | Regressor, num_actions: int, inputs: Array) -> Array:
        """The values, `[A]`, at one input. A whole vmapped batch makes one call to the host."""
        result = jax.ShapeDtypeStruct((num_actions,), jnp.float32)
        predict = functools.partial(_predict, regressor, num_actions)
        return callbacks.call(predict, result, self, inputs, vmap_method="expand_dims")

    def iterate(
        self, regressor: str | Regressor, num_actions: int, count: int, batch: tuple, allowed: Any
    ) -> Self:
        """Goes on from this fit by `fitted_q_iteration`. `batch` holds that function's arrays."""
        iterate = functools.partial(_iterate, regressor, num_actions, count)
        fit = callbacks.call(iterate, self[2:], self, batch, allowed, vmap_method="sequential")
        return type(self)(*batch[:2], *fit)


def built(regressor: str | Regressor) -> Any:
    """The regressor itself, if it was given by name."""
    return REGRESSORS[regressor]() if isinstance(regressor, str) else regressor


_MODELS_KEPT = 64
# The least recently used comes first. A regressor may be unhashable, so its id stands for it, and
# it is kept beside its fit so that the id stays its own.
_models: dict[Any, tuple[FittedValues, Any]] = {}


def _model(regressor: str | Regressor, num_actions: int, data: Any) -> FittedValues:
    """The fit to a `Dataset`, which is kept while it is in use."""
    key = id(regressor), num_actions, data.digest.tobytes()
    if key not in _models:
        fit = FittedValues(built(regressor), data.inputs, data.actions, data.targets, num_actions)
        _models[key] = fit, regressor
    _models[key] = _models.pop(key)
    if len(_models) > _MODELS_KEPT:
        del _models[next(iter(_models))]
    return _models[key][0]


def _predict(regressor: str | Regressor, num_actions: int, data: Any, inputs: Any) -> np.ndarray:
    # Each vmap has added a leading axis, whose length is one for what it does not map.
    runs = data.digest.shape[:-1]
    batch = np.broadcast_shapes(runs, inputs.shape[:-1])
    inputs = np.broadcast_to(inputs, (*batch, inputs.shape[-1]))
    is_finite = np.isfinite(inputs).all(-1, keepdims=True)  # A regressor may raise at any other.
    inputs = np.where(is_finite, inputs, 0)
    values = np.full((*batch, num_actions), np.nan, np.float32)
    for run in np.ndindex(runs):
        own = Dataset._make(np.broadcast_to(x, runs + x.shape[len(runs) :])[run] for x in data)
        if np.isnan(np.asarray(own.targets)[0]):
            continue
        served = tuple(i if size > 1 else slice(None) for i, size in zip(run, runs, strict=True))
        rows = inputs[served].reshape(-1, inputs.shape[-1])
        values[served] = _model(regressor, num_actions, own)(rows).reshape(values[served].shape)
    return np.where(is_finite, values, np.nan)


def _iterate(
    regressor: str | Regressor,
    num_actions: int,
    num_iterations: int,
    old: Any,
    batch: Any,
    allowed: Any,
) -> tuple[np.ndarray, np.ndarray]:
    stored, targets = batch[1] >= 0, np.zeros_like(old.targets)
    columns = [column[stored] for column in batch]
    is_sound = all(np.isfinite(x).all() for x in (old.targets, *columns))
    if is_sound:
        with np.errstate(all="ignore"):
            targets[stored] = fitted.fitted_q_iteration(
                built(regressor),
                *columns,
                num_actions=num_actions,
                num_iterations=num_iterations,
                allowed_t=None if allowed is None else allowed[stored],
                start=_model(regressor, num_actions, old),
            ).targets
    if not (is_sound and (abs(targets) < fitted.LARGEST_TARGET).all()):
        targets[:] = np.nan
    digest = hashlib.sha256(b"".join(x.tobytes() for x in (*batch[:2], targets))).digest()
    return targets, np.frombuffer(digest, np.uint32, 4)
