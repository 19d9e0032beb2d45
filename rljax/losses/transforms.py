"""Element-wise functions that rescale values, and pairs of each with its inverse, as in rlax."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class TxPair(NamedTuple):
    """`apply` turns a value into what a network predicts, and `apply_inv` turns that back."""

    apply: Callable[[Array], Array]
    apply_inv: Callable[[Array], Array]


def compose_tx(*tx_list: TxPair) -> TxPair:
    """The pair that applies the given ones in order, and undoes them in reverse."""
    return TxPair(
        lambda x: reduce(lambda y, tx: tx.apply(y), tx_list, x),
        lambda x: reduce(lambda y, tx: tx.apply_inv(y), reversed(tx_list), x),
    )


def identity(x: ArrayLike) -> Array:
    """Leaves values as they are."""
    return jnp.asarray(x)


def sigmoid(x: ArrayLike) -> Array:
    """The logistic function, 1 / (1 + exp(-x))."""
    return jax.nn.sigmoid(x)


def logit(x: ArrayLike) -> Array:
    """The log-odds of a probability, which undoes `sigmoid`."""
    return jax.scipy.special.logit(x)


def signed_logp1(x: ArrayLike) -> Array:
    """The symlog, sign(x) log(1 + |x|) (Hafner et al., 2023)."""
    return _odd(jnp.log1p, x)


def signed_expm1(x: ArrayLike) -> Array:
    """The symexp, sign(x) (exp|x| - 1), which undoes `signed_logp1`."""
    return _odd(jnp.expm1, x)


def signed_hyperbolic(x: ArrayLike, eps: float = 1e-3) -> Array:
    """R2D2's and MuZero's rescaling, sign(x) (√(|x| + 1) - 1) + εx (Pohlen et al., 2018)."""
    return _odd(lambda size: jnp.sqrt(size + 1) - 1 + eps * size, x)


def signed_parabolic(x: ArrayLike, eps: float = 1e-3) -> Array:
    """Undoes `signed_hyperbolic` with the same `eps`."""

    def undo(size: Array) -> Array:
        # The root of εu² + bu = size, in the form where nothing cancels as ε shrinks.
        b = 1 + 2 * eps
        u = 2 * size / (b + jnp.sqrt(b**2 + 4 * eps * size))
        return u * (u + 2)

    return _odd(undo, x)


def hyperbolic_arcsin(x: ArrayLike) -> Array:
    """The inverse hyperbolic sine, which is linear near 0 and logarithmic far from it."""
    return jnp.arcsinh(x)


def hyperbolic_sin(x: ArrayLike) -> Array:
    """The hyperbolic sine, which undoes `hyperbolic_arcsin`."""
    return jnp.sinh(x)


def power(x: ArrayLike, p: float) -> Array:
    """A signed power with slope 1 at 0: sign(x) ((|x| / √p + 1)^p - 1) / √p. `1 / p` undoes it."""
    root = p**0.5
    return _odd(lambda size: ((size / root + 1) ** p - 1) / root, x)


def _odd(function: Callable[[Array], Array], x: ArrayLike) -> Array:
    """Extends a function of |x| to both signs. `jnp.sign` would make its slope at 0 vanish."""
    sign = jnp.where(jnp.less(x, 0), -1, 1)
    return sign * function(sign * x)


IDENTITY_PAIR = TxPair(identity, identity)
SIGNED_LOGP1_PAIR = TxPair(signed_logp1, signed_expm1)
SIGNED_HYPERBOLIC_PAIR = TxPair(signed_hyperbolic, signed_parabolic)
HYPERBOLIC_SIN_PAIR = TxPair(hyperbolic_arcsin, hyperbolic_sin)
# From a discount to the logarithm of its horizon, 1 / (1 - γ).
DISCOUNT_TRANSFORM_PAIR = TxPair(lambda x: -jnp.log1p(-x), lambda x: -jnp.expm1(-x))
