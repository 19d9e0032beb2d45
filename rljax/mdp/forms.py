"""Tables from the dense forms in which textbooks write an MDP."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rljax.errors import InputError
from rljax.mdp.table import Table, as_flags, from_outcomes

NO_DOOR = -1


def from_reward_matrix(rewards: ArrayLike, names: Sequence[str] | None = None) -> Table:
    """Reads `rewards[state, next state]`. An action is the next state; -1 or NaN forbids it."""
    rows: Any = rewards
    for number, row in enumerate(rows if isinstance(rows, list | tuple) else ()):
        if np.size(row) != len(rows):
            raise InputError(f"row {number} has {np.size(row)} rewards, for {len(rows)} states")
    rewards = np.asarray(rewards, float)
    if rewards.ndim != 2 or len(rewards) != len(rewards.T):
        raise InputError(f"a reward matrix must be square, and this one is {rewards.shape}")
    state, door = np.nonzero((rewards != NO_DOOR) & ~np.isnan(rewards))
    return from_outcomes(
        state, door, door, 1, rewards[state, door], shape=rewards.shape, names=names
    )


def from_dense(
    transitions: ArrayLike,
    rewards: ArrayLike,
    *,
    allowed: ArrayLike | None = None,
    initial: ArrayLike | None = None,
    terminal: ArrayLike | None = None,
) -> Table:
    """Reads the probabilities `transitions[state, action, next state]`.

    `rewards` is `[S, A]` or `[S, A, S]`, and `allowed` is `[S, A]`. The rest is as in
    `from_outcomes`.
    """
    transitions, rewards = np.asarray(transitions), np.asarray(rewards)
    shape = transitions.shape
    if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
        raise InputError(f"transitions must be [state, action, next state], not of shape {shape}")
    if rewards.shape not in (shape[:2], shape):
        raise InputError(f"rewards must have shape {shape[:2]} or {shape}, not {rewards.shape}")
    allowed = np.ones(shape[:2], bool) if allowed is None else as_flags("allowed", allowed)
    if allowed.shape != shape[:2]:
        raise InputError(f"allowed must have shape {shape[:2]}, not {allowed.shape}")

    listed = transitions != 0
    listed[..., 0] |= ~listed.any(-1)  # So that a row of zeros is named, not taken as forbidden.
    index = np.nonzero(listed & allowed[..., None])
    reward = rewards[index[: rewards.ndim]]
    state, action, next_state = index
    return from_outcomes(
        state,
        action,
        next_state,
        transitions[index],
        reward,
        shape=shape[:2],
        initial=initial,
        terminal=terminal,
    )
