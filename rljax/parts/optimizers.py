"""Gradient steps with any optax optimizer."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from rljax._xla.packing import packed
from rljax.errors import InputError
from rljax.parts.schedules import RateSettings, learning_rate
from rljax.settings import POSITIVE, setting
from rljax.types import Context, Environment, PyTree

OPTIMIZERS: dict[str, Callable[..., optax.GradientTransformation]] = {
    "adam": optax.adam,
    "adamw": optax.adamw,
    "radam": optax.radam,
    "rmsprop": optax.rmsprop,
    "centered_rmsprop": functools.partial(optax.rmsprop, decay=0.95, centered=True),  # DQN's own.
    "sgd": optax.sgd,
}


class OptimizerSettings(RateSettings):
    """The optimizer of a network."""

    optimizer: str | Callable[..., Any] | optax.GradientTransformation = setting(
        "adam", "The optax optimizer.", choices=OPTIMIZERS
    )
    optimizer_epsilon: float | None = setting(
        None, "The ε in a named optimizer's denominator; by default optax's.", POSITIVE
    )
    max_grad_norm: float | None = setting(None, "Clips gradients to this global norm.", POSITIVE)

    def unused_settings(self) -> dict[str, str]:
        """An optimizer that has a rate of its own keeps it."""
        names = ["learning_rate", "learning_rate_decay"] * _has_own_rate(self.optimizer)
        need = "an optimizer that is a function of it, such as optimizer=optax.adam"
        unused = dict.fromkeys(names, need)
        if not isinstance(self.optimizer, str) or self.optimizer == "sgd":
            unused["optimizer_epsilon"] = "an adaptive optimizer that is given by its name"
        return super().unused_settings() | unused

    def check(self, env: Environment) -> None:
        """Refuses what is no optimizer."""
        super().check(env)
        optimizer = self.optimizer
        if not (isinstance(optimizer, str) or callable(optimizer) or _has_own_rate(optimizer)):
            raise InputError(f"optimizer must be a name or one of optax's, not {optimizer!r}")


class Optimizer(NamedTuple):
    """An optax optimizer, at one point of a run."""

    transformation: optax.GradientTransformationExtraArgs
    may_read_loss: bool = False  # As a line search does.

    def init(self, weights: PyTree) -> optax.OptState:
        """The state before any step."""
        return self.transformation.init(weights)

    def step(
        self, weights: PyTree, state: optax.OptState, grads: PyTree, loss_fn: Any = None
    ) -> tuple[PyTree, optax.OptState]:
        """The new weights and state. `grads` is the gradient of `loss_fn(weights)[0]`."""
        more: dict[str, Any] = {}
        if self.may_read_loss:
            more = {"value": loss_fn(weights)[0], "value_fn": lambda x: loss_fn(x)[0]}
        updates, state = self.transformation.update(grads, state, weights, grad=grads, **more)
        return optax.apply_updates(weights, updates), state


def make_optimizer(agent: OptimizerSettings, context: Context) -> Optimizer:
    """The optimizer that an agent's settings describe, at its current learning rate."""
    rate, epsilon = learning_rate(agent, context), agent.optimizer_epsilon
    transformation = build(agent.optimizer, rate, agent.max_grad_norm, epsilon)
    return Optimizer(transformation, may_read_loss=not isinstance(agent.optimizer, str))


def build(
    optimizer: Any,
    rate: jax.typing.ArrayLike,
    max_grad_norm: float | None = None,
    epsilon: float | None = None,
) -> optax.GradientTransformationExtraArgs:
    """Takes a name, a function of the learning rate, or an optimizer with a rate of its own."""
    if isinstance(optimizer, str):
        options = {} if epsilon is None or optimizer == "sgd" else {"eps": epsilon}
        make = functools.partial(OPTIMIZERS[optimizer], **options)
        return packed(build(make, rate, max_grad_norm))
    clip = [] if max_grad_norm is None else [optax.clip_by_global_norm(max_grad_norm)]

    def clipped(inner: Any) -> optax.GradientTransformationExtraArgs:
        is_wrapper = isinstance(inner, optax.MultiSteps)
        return optax.chain(*clip, inner.gradient_transformation() if is_wrapper else inner)

    if _has_own_rate(optimizer):
        return clipped(optimizer)
    return _at_rate(lambda rate: clipped(optimizer(rate)), rate)


def _has_own_rate(optimizer: Any) -> bool:
    return hasattr(optimizer, "update") and not isinstance(optimizer, type)


def _at_rate(
    make: Callable[[Any], optax.GradientTransformationExtraArgs], rate: jax.typing.ArrayLike
) -> optax.GradientTransformationExtraArgs:
    """`make(rate)`, even where `optax.inject_hyperparams` keeps the first rate in the state."""
    inner = make(rate)

    def is_injected(node: Any) -> bool:
        return isinstance(node, optax.InjectStatefulHyperparamsState | optax.InjectHyperparamsState)

    def refresh(kept: Any, fresh: Any, other: Any) -> Any:
        if not is_injected(kept):
            return kept
        # A value that does not depend on the rate stays, because a user may have set it.
        values = {
            name: jnp.where(value == other.hyperparams[name], kept.hyperparams[name], value)
            for name, value in fresh.hyperparams.items()
        }
        nested = (state.inner_state for state in (kept, fresh, other))
        inner_state = jax.tree.map(refresh, *nested, is_leaf=is_injected)
        return kept._replace(hyperparams=values, inner_state=inner_state)

    def update(grads: Any, state: optax.OptState, params: Any = None, **more: Any) -> Any:
        if any(map(is_injected, jax.tree.leaves(state, is_leaf=is_injected))):
            fresh = inner.init(params), make(2 * rate + 1).init(params)
            state = jax.tree.map(refresh, state, *fresh, is_leaf=is_injected)
        return inner.update(grads, state, params, **more)

    return optax.GradientTransformationExtraArgs(inner.init, update)
