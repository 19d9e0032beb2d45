"""Checks that a user's torso meets the contract in `torso.py`. They only trace it."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.errors import InvalidRngError, ModifyScopeVariableError
from jax import Array

from rljax.errors import InputError, call_user
from rljax.networks.torso import STATISTICS, features, streams

_ADVICE = "give its __call__ a train flag, and pass that on"


class _Alone(nn.Module):
    """A torso without any layers after it."""

    network: nn.Module

    def __call__(self, x: Array, train: bool = False) -> Array:
        return features(self.network, x, train)


class LearningMode(NamedTuple):
    """What a torso does while it learns that it does not do while it acts."""

    is_random: bool
    has_statistics: bool


def check_type(network: object) -> None:
    """Refuses anything but a Linen module. It knows NNX by name, since that may not import."""
    kind = network if isinstance(network, type) else type(network)
    if any(base.__module__.startswith("flax.nnx") for base in kind.__mro__):
        raise InputError(f"network must be a flax.linen module, and {kind.__name__} is an NNX one")
    if not isinstance(network, nn.Module):
        raise InputError(f"network must be an instance of a Flax module, not {network!r}")


def check_acting(torso: nn.Module, x: Array) -> None:
    """Refuses a torso that cannot act on inputs like `x`, `[B, ...]`."""
    alone = _Alone(torso)

    def act(x: Array) -> Any:
        variables = call_user("network", alone.init, jax.random.key(0), x)
        try:
            return alone.apply(variables, x)
        except InvalidRngError:
            cause = "draws random numbers"
        except ModifyScopeVariableError:
            cause = "changes its variables"
        raise InputError(f"network {cause} even while it only acts; {_ADVICE}")

    jax.eval_shape(act, x)


def check_learning(torso: nn.Module, x: Array) -> LearningMode:
    """Refuses a torso that cannot learn on inputs like `x`, or that would stay as it acts."""
    alone, changed = _Alone(torso), []

    def run(x: Array, key: Array, train: bool) -> Any:
        before = alone.init(key, x)
        if not train:
            return alone.apply(before, x)
        options = {"rngs": streams(key), "mutable": STATISTICS}
        with nn.intercept_methods(_refuse_idle_layer):
            _, after = call_user(
                "network, while it learns,", alone.apply, before, x, True, **options
            )
        changed.extend(_changed(before, after))
        return None

    draws = [
        str(jax.make_jaxpr(run, static_argnums=2)(x, jax.random.key(0), train)).count("random_bits")
        for train in (False, True)
    ]
    return LearningMode(is_random=draws[1] > draws[0], has_statistics=bool(changed))


def _changed(before: Any, after: Any) -> list[str]:
    """The collections that a pass wrote to. Each keeps its shapes, and statistics must change."""
    names = []
    for name, new in after.items():
        old = before.get(name)
        if jax.tree.map(_form, old) != jax.tree.map(_form, new):
            raise InputError(
                f"network's collection {name!r} changes its shapes or types while it learns; "
                "keep arrays that are replaced, and sow only into 'intermediates'"
            )
        is_kept = jax.tree.leaves(jax.tree.map(lambda a, b: a is b, old, new))
        if not all(is_kept):
            names.append(name)
        elif name == "batch_stats":
            raise InputError(f"network's batch statistics would never update; {_ADVICE}")
    return names


def _form(x: Array) -> tuple[tuple[int, ...], Any]:
    return jnp.shape(x), jnp.result_type(x)


def _refuse_idle_layer(call: Callable[..., Any], args: Any, options: Any, context: Any) -> Any:
    """Watches a pass in learning mode for one of Flax's layers that has not been told of it."""
    layer = context.module
    # A frozen model, which the torso applies to variables of its own, has none of our keys.
    if context.method_name == "__call__" and layer.has_rng("dropout"):
        if isinstance(layer, nn.BatchNorm):
            flag, fault = "use_running_average", "would never update its statistics"
        elif (isinstance(layer, nn.Dropout) and layer.rate) or (
            isinstance(layer, nn.MultiHeadDotProductAttention) and layer.dropout_rate
        ):
            flag, fault = "deterministic", "would never drop anything"
        else:
            return call(*args, **options)
        given = inspect.signature(layer.__call__).bind_partial(*args, **options).arguments
        if given.get(flag) is True or getattr(layer, flag) is True:
            raise InputError(f"network's {type(layer).__name__} {fault}; {_ADVICE}")
        if isinstance(layer, nn.BatchNorm) and _is_one_row(given["x"], layer.axis):
            raise InputError(
                "network's BatchNorm would make zeros of a batch of one; use LayerNorm"
            )
    return call(*args, **options)


def _is_one_row(x: Array, axis: Any) -> bool:
    return isinstance(axis, int) and x.size == x.shape[axis]
