"""Angles. XLA's own sine calls the C library one number at a time; a polynomial vectorizes."""

import math

import jax.numpy as jnp
from jax import Array

_PI_HEAD = 3.140625  # It has so few bits that its multiples are exact.
_TAYLOR = [(-1) ** k / math.factorial(2 * k + 1) for k in range(6, -1, -1)]


def wrap(angle: Array) -> Array:
    """The same direction, within [-π, π]."""
    return angle - 2 * jnp.pi * jnp.round(angle / (2 * jnp.pi))


def sin(angle: Array) -> Array:
    """The sine, within 3 × 10⁻⁷ for angles of up to 1,000."""
    return _sine(angle, 0.0)


def cos(angle: Array) -> Array:
    """The cosine, as accurate as `sin`."""
    return _sine(angle, 0.5)


def _sine(angle: Array, phase: float) -> Array:
    """sin(angle + phase × π), from the series at the nearest zero."""
    half_turns = jnp.floor(angle / math.pi + (phase + 0.5))
    zero = half_turns - phase
    rest = angle - zero * _PI_HEAD - zero * (math.pi - _PI_HEAD)
    series = jnp.full_like(rest, _TAYLOR[0])
    for coefficient in _TAYLOR[1:]:
        series = series * rest**2 + coefficient
    sine = jnp.where(half_turns.astype(jnp.int32) & 1, -rest, rest) * series
    # This clips to ±1. XLA does not repeat a division, so it works the series out only once.
    return sine / jnp.maximum(jnp.abs(sine), 1)
