"""Calling a torso, which may be any Flax module.

A torso maps a batch, which is a pytree if observations are, to one array. It acts without random
keys and without changing its variables. While it learns, it may do both, and a flag of its
`__call__` tells it which mode it is in.
"""

import inspect
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rljax import trees
from rljax._xla.convolutions import for_flax
from rljax.errors import InputError

STATISTICS = nn.DenyList(["params", "intermediates"])  # The collections that learning may change.

# The names that a flag may have, each with its value while the network learns.
_FLAGS = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}


def features(torso: nn.Module | None, x: Any, train: bool) -> Array:
    """`[B, ...]` to `[B, features]`. The torso, or each layer of a Sequential, is told the mode."""
    size = trees.length(x)
    if torso is None:
        return jnp.hstack([leaf.reshape(size, -1) for leaf in jax.tree.leaves(x)])
    layers = _layers(torso)

    def with_mode(call: Callable[..., Any], args: Any, options: Any, context: Any) -> Any:
        if context.method_name == "__call__" and any(context.module is y for y in layers):
            options = _mode(context.module, train) | options
        if isinstance(layer := context.module, nn.Conv) and layer.conv_general_dilated is None:
            object.__setattr__(layer, "conv_general_dilated", for_flax)  # On this call's own copy.
        return call(*args, **options)

    with nn.intercept_methods(with_mode):
        y = torso(x, **_mode(torso, train))
    if getattr(y, "shape", ())[:1] != (size,):
        raise InputError(
            f"network must return one array with a row for each of its {size} observations, "
            f"not {jax.tree.map(jnp.shape, y)}"
        )
    return y.reshape(len(y), -1).astype(jnp.float32)


def streams(key: Array) -> dict[str, Array]:
    """The keys of a network that learns. Flax serves any other stream from `params`."""
    params_key, noise_key = jax.random.split(key)
    return {"params": params_key, "noise": noise_key, "dropout": jax.random.fold_in(key, 2)}


def _layers(module: Any) -> list[Any]:
    """All that a Sequential holds, through any nested ones. It cannot pass a flag on itself."""
    if not isinstance(module, nn.Sequential):
        return []
    return [x for layer in module.layers for x in (layer, *_layers(layer))]


def _mode(module: nn.Module, train: bool) -> dict[str, bool]:
    """The flags that a module takes, apart from those that its own fields have fixed."""
    parameters = inspect.signature(module.__call__).parameters
    names = [name for name in _FLAGS if name in parameters]
    takes_any = any(x.kind is x.VAR_KEYWORD for x in parameters.values())
    # Flax's own wrappers hand their keywords to a layer that may take none.
    is_wrapper = type(module).__module__.startswith("flax.") or isinstance(module, nn.Sequential)
    if not names and takes_any and not is_wrapper:
        names = ["train"]
    fixed = [
        x for x in ("deterministic", "use_running_average") if getattr(module, x, None) is not None
    ]
    return {name: _FLAGS[name] == train for name in names if name not in fixed}
