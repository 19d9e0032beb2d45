"""Gradient steps with any optax optimizer."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import optax

OPTIMIZERS: dict[str, Callable[..., optax.GradientTransformation]] = {
    "adam": optax.adam,
    "adamw": optax.adamw,
    "radam": optax.radam,
    "rmsprop": optax.rmsprop,
    "sgd": optax.sgd,
}

# A name, a function from a learning rate to an optimizer, or a finished optimizer.
Optimizer: TypeAlias = (
    str | Callable[..., optax.GradientTransformation] | optax.GradientTransformation
)


def is_finished(optimizer: Any) -> bool:
    """Whether this is an optimizer itself, with its own learning rate."""
    return hasattr(optimizer, "update") and not isinstance(optimizer, type)


def build(
    optimizer: Any, learning_rate: jax.typing.ArrayLike, max_grad_norm: float | None
) -> optax.GradientTransformationExtraArgs:
    """Makes the optimizer for one step. A finished one keeps its own learning rate."""
    if isinstance(optimizer, str):
        # These treat every weight alike, and one long vector is faster than many short ones.
        return optax.flatten(build(OPTIMIZERS[optimizer], learning_rate, max_grad_norm))
    if not is_finished(optimizer):
        optimizer = optimizer(learning_rate)
    if isinstance(optimizer, optax.MultiSteps):
        optimizer = optimizer.gradient_transformation()
    clip = [] if max_grad_norm is None else [_clip(max_grad_norm)]
    return optax.chain(*clip, optimizer)


def _clip(max_norm: float) -> optax.GradientTransformation:
    """As `optax.clip_by_global_norm`, which spends a pass of divisions on every gradient."""

    def scale(grads: Any, _: Any) -> Any:
        return optax.tree.scale(max_norm / jnp.maximum(optax.tree.norm(grads), max_norm), grads)

    return optax.stateless(scale)


def descend(
    optimizer: optax.GradientTransformationExtraArgs,
    loss_fn: Callable[[Any], tuple[jax.Array, Any]],
    params: Any,
    opt_state: optax.OptState,
) -> tuple[Any, optax.OptState, Any]:
    """Takes one step down `loss_fn(params) -> (loss, aux)`, and returns params, state and aux."""
    (loss, aux), grads = jax.value_and_grad(loss_fn, has_aux=True)(params)
    updates, opt_state = optimizer.update(
        grads, opt_state, params, value=loss, grad=grads, value_fn=lambda p: loss_fn(p)[0]
    )
    return optax.apply_updates(params, updates), opt_state, aux
