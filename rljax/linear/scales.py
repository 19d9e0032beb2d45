"""Finding where observations lie, when their bounds do not say.

Features are fixed functions, so this is done once, before training, and saved as a setting.
"""

import jax
import jax.numpy as jnp
import numpy as np

from rljax.errors import InputError
from rljax.linear.features import coordinates
from rljax.parts.views import flat_space, flatten
from rljax.spaces import Box
from rljax.types import Environment, PyTree

_LEAST_SPREAD = 0.005  # Real bounds leave random play at least this deviation, as their share.
_SIGMOID_SPREAD = 0.08, 0.35  # What a plain sigmoid makes of numbers whose scale suits it.
_WIDTH = 1.5  # In deviations.


def parse(text: str, env: Environment) -> np.ndarray | None:
    """Centres and widths, `[2, D]`, from `observation_scales`."""
    if text in ("auto", "bounds"):
        return None
    size = sum(leaf.size for leaf in jax.tree.leaves(env.observation_space))
    try:
        frame = np.array([pair.split(":") for pair in text.split(",")], np.float32).T
    except ValueError:
        frame = np.zeros((0, 0), np.float32)
    if frame.shape != (2, size) or not np.isfinite(frame).all() or (frame[1] < 0).any():
        raise InputError(
            f"observation_scales must be auto, bounds or {size} pairs of CENTRE:WIDTH, not {text!r}"
        )
    return frame


def are_needed(env: Environment) -> bool:
    """Whether features would place observations by their bounds."""
    return any(isinstance(leaf, Box) for leaf in jax.tree.leaves(env.observation_space))


def measure(space: PyTree, seen: PyTree) -> str:
    """The `observation_scales` for a batch of observations. Bounds that serve are kept."""
    box = flat_space(space)
    flat = jax.vmap(lambda obs: flatten(space, obs))(seen)
    placed = np.asarray(jax.vmap(lambda obs: coordinates(box, obs))(flat), np.float64)
    spread, values = placed.std(0), np.asarray(jnp.nan_to_num(flat, posinf=0, neginf=0), np.float64)
    suits_sigmoid = (spread > _SIGMOID_SPREAD[0]) & (spread < _SIGMOID_SPREAD[1])
    suits_sigmoid &= abs(placed.mean(0) - 0.5) < 0.25
    is_kept = np.where(box.is_bounded, spread > _LEAST_SPREAD, suits_sigmoid)
    widths = np.where(is_kept, 0, _WIDTH * values.std(0))
    pairs = (
        f"{centre:.7g}:{width:.3g}" for centre, width in zip(values.mean(0), widths, strict=True)
    )
    return ",".join(pairs) if widths.any() else "bounds"
