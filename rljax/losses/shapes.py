"""Shape checks. Broadcasting `[B]` against `[B, 1]` is the classic silent error in a TD loss."""

import jax.numpy as jnp
from jax.typing import ArrayLike


def require_shape(shape: tuple[int, ...], **arrays: ArrayLike) -> None:
    """Raises `ValueError`, naming the argument, unless every array has `shape`."""
    for name, array in arrays.items():
        if jnp.shape(array) != shape:
            raise ValueError(f"{name} has shape {jnp.shape(array)}, but {shape} is needed")


def require_shape_or_scalar(shape: tuple[int, ...], **arrays: ArrayLike) -> None:
    """Like `require_shape`, but lets a scalar stand for every element."""
    require_shape(shape, **{name: array for name, array in arrays.items() if jnp.ndim(array)})
