"""Fitted Q-iteration as an agent, whose regressor runs on the host.

A fitted regressor is no pytree, so the parameters are the data that it was fitted to. A run can
then be saved without pickling, and the host fits the same model again when it is needed.
"""

import functools
import hashlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax import host, losses, policies
from rljax.agents.linear.base import LinearState
from rljax.agents.linear.batch import BatchControl
from rljax.errors import InputError
from rljax.linear import fitted
from rljax.linear.fitted import FittedValues, Regressor
from rljax.settings import POSITIVE, setting
from rljax.types import Context, Environment, Metrics, Transition, count_actions

REGRESSORS = {"linear": fitted.LinearRegression, "trees": fitted.extra_trees}


class Dataset(NamedTuple):
    """What the regressor was last fitted to."""

    inputs: Array  # [N, F]
    actions: Array  # [N]; -1 where the batch is still empty.
    targets: Array  # [N]; all NaN once the run has diverged.
    digest: Array  # [4]; a hash of the three.


class FittedQ(BatchControl):
    """Fitted Q-iteration over any regressor with `fit` and `predict` (Ernst et al., 2005)."""

    regressor: str | Regressor = setting("linear", "What fits the features.", choices=REGRESSORS)
    num_iterations: int = setting(20, "Regressions after each rollout.", POSITIVE, static=True)

    def check(self, env: Environment) -> None:
        """Also refuses a regressor that is not installed, or that lacks a method."""
        super().check(env)
        built = _built(self.regressor)
        if isinstance(built, type) or not (hasattr(built, "fit") and hasattr(built, "predict")):
            raise InputError(f"a regressor needs fit and predict, on an instance, not {built!r}")

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts with no data, where every value is zero."""
        replay = self.empty_batch(context.env)
        size, width = len(replay.everything()[1]), self.weights_shape(context.env)[0]
        inputs, targets = jnp.zeros((size, width), jnp.float32), jnp.zeros(size, jnp.float32)
        empty = Dataset(inputs, jnp.full(size, -1, jnp.int32), targets, jnp.zeros(4, jnp.uint32))
        return LinearState(empty, replay)

    def values(self, env: Environment, params: Dataset, obs: Array) -> Array:
        """Asks the host, once for a whole vmapped batch."""
        result = jax.ShapeDtypeStruct((count_actions(self, env),), jnp.float32)
        predict = functools.partial(_predict, self.regressor, result.shape[0])
        inputs = self.basis.dense(env.observation_space, obs)
        return host.call(predict, result, params, inputs, vmap_method="expand_dims")

    def update(
        self, key: Array, context: Context, state: LinearState, rollout: Transition
    ) -> tuple[LinearState, Metrics]:
        """Goes on iterating from the last fit, on the batch with the rollout added."""
        env, old = context.env, state.params
        replay = state.extra.add(self.checked(env, rollout))
        (steps, is_stored), num_actions = replay.everything(), count_actions(self, env)
        encode = jax.vmap(functools.partial(self.basis.dense, env.observation_space))
        inputs, actions = encode(steps.obs), jnp.where(is_stored, steps.action, -1)
        discount, allowed = steps.discount(self.gamma), jax.vmap(env.action_mask)(steps.next_obs)
        targets, digest = host.call(
            functools.partial(_iterate, self.regressor, num_actions, self.num_iterations),
            (old.targets, old.digest),
            old,
            (inputs, actions, steps.reward, discount, encode(steps.next_obs)),
            allowed,
            vmap_method="sequential",
        )
        params = Dataset(inputs, actions, targets, digest)
        q_tm1, q_t = (self.q_values(env, params, obs) for obs in (steps.obs, steps.next_obs))
        q_t = policies.mask_values(q_t, allowed)
        loss = losses.l2_loss(losses.q_learning(q_tm1, steps.action, steps.reward, discount, q_t))
        return LinearState(params, replay), {"td_loss": loss.mean(where=is_stored)}


def _built(regressor: str | Regressor) -> Any:
    return REGRESSORS[regressor]() if isinstance(regressor, str) else regressor


_MODELS_KEPT = 64
# The least recently used comes first. A regressor may be unhashable, so its id stands for it, and
# it is kept beside its fit so that the id stays its own.
_models: dict[Any, tuple[FittedValues, Any]] = {}


def _model(regressor: str | Regressor, num_actions: int, data: Any) -> FittedValues:
    """The fit to a `Dataset`, which is kept while it is in use."""
    key = id(regressor), num_actions, data.digest.tobytes()
    if key not in _models:
        fit = FittedValues(_built(regressor), data.inputs, data.actions, data.targets, num_actions)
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
                _built(regressor),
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
