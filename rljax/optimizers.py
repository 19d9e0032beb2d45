"""Gradient steps with any optax optimizer."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

OPTIMIZERS: dict[str, Callable[..., optax.GradientTransformation]] = {
    "adam": optax.adam,
    "adamw": optax.adamw,
    "radam": optax.radam,
    "rmsprop": optax.rmsprop,
    "sgd": optax.sgd,
}

_LONG = 8192  # Copying a longer array takes more time than its own operations add.

# A name, a function from a learning rate to an optimizer, or a finished optimizer.
type Optimizer = str | Callable[..., optax.GradientTransformation] | optax.GradientTransformation


def is_finished(optimizer: Any) -> bool:
    """Whether this is an optimizer itself, with its own learning rate."""
    return hasattr(optimizer, "update") and not isinstance(optimizer, type)


def build(
    optimizer: Any, learning_rate: jax.typing.ArrayLike, max_grad_norm: float | None
) -> optax.GradientTransformationExtraArgs:
    """Makes the optimizer for one step. A finished one keeps its own learning rate."""
    if isinstance(optimizer, str):
        # These treat every weight alike, whatever array it is in.
        return _packed(build(OPTIMIZERS[optimizer], learning_rate, max_grad_norm))
    clip = [] if max_grad_norm is None else [optax.clip_by_global_norm(max_grad_norm)]

    def clipped(inner: Any) -> optax.GradientTransformationExtraArgs:
        is_wrapper = isinstance(inner, optax.MultiSteps)
        return optax.chain(*clip, inner.gradient_transformation() if is_wrapper else inner)

    if is_finished(optimizer):
        return clipped(optimizer)
    return _at_rate(lambda rate: clipped(optimizer(rate)), learning_rate)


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


def _packed(inner: optax.GradientTransformationExtraArgs) -> optax.GradientTransformationExtraArgs:
    """Gives `inner` the short arrays as one vector, which takes fewer operations."""

    def is_short(leaf: jax.Array) -> bool:
        return leaf.size < _LONG

    def pack(tree: Any) -> list[jax.Array]:
        leaves = jax.tree.leaves(tree)
        return [_joined([*filter(is_short, leaves)]), *itertools.filterfalse(is_short, leaves)]

    def update(grads: Any, state: optax.OptState, params: Any, **_: Any) -> Any:
        (vector, *long), state = inner.update(pack(grads), state, pack(params))
        ends = np.cumsum(
            [leaf.size for leaf in jax.tree.leaves(grads) if is_short(leaf)], dtype=int
        )
        parts = {True: iter(jnp.split(vector, ends[:-1])), False: iter(long)}
        return jax.tree.map(lambda x: next(parts[is_short(x)]).reshape(x.shape), grads), state

    return optax.GradientTransformationExtraArgs(lambda params: inner.init(pack(params)), update)


def _joined(parts: list[jax.Array]) -> jax.Array:
    """The parts end to end, without `concatenate` or `pad`.

    On a CPU, those read every part at every position, under a mask. Where that reaches unmapped
    memory, they take a thousand times as long.
    """
    vector = jnp.zeros(sum(part.size for part in parts), jnp.result_type(jnp.float32, *parts))
    vector, start = jax.lax.optimization_barrier(vector), 0  # Or the first write becomes a `pad`.
    for part in parts:
        vector = jax.lax.dynamic_update_slice(vector, part.ravel().astype(vector.dtype), [start])
        start += part.size
    return vector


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
