"""Gymnasium environments that list their dynamics in a `P` table, as pure finite MDPs."""

from typing import Any

import numpy as np

from rljax.envs.finite import FiniteMDP
from rljax.errors import InputError, import_extra
from rljax.mdp.table import from_outcomes

_RESETS_TO_SAMPLE = 10_000


def from_gymnasium(env: Any) -> FiniteMDP:
    """Imports an environment, or its ID, by its `P` table and its time limit.

    Starts follow its `initial_state_distrib` or, if it has none, 10,000 seeded resets.
    """
    gymnasium = import_extra("gymnasium", "gymnasium")
    if isinstance(env, str):
        try:
            made = gymnasium.make(env)
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(f"Gymnasium cannot make {env!r}: {error}") from None
        with made:
            return from_gymnasium(made)
    core = env.unwrapped
    spaces = core.observation_space, core.action_space
    if not hasattr(core, "P") or not all(isinstance(s, gymnasium.spaces.Discrete) for s in spaces):
        raise InputError(f"{type(core).__name__} has no P table of discrete states and actions")
    (num_states, first_state), (num_actions, first_action) = ((int(s.n), s.start) for s in spaces)
    outcomes = [
        (state - first_state, action - first_action, after - first_state, chance, reward, ends)
        for state, actions in _items(core.P)
        for action, listed in _items(actions)
        for chance, after, reward, ends in listed
    ]
    initial = getattr(core, "initial_state_distrib", None)
    if initial is None:
        core.reset(seed=0)
        starts = [core.reset()[0] - first_state for _ in range(_RESETS_TO_SAMPLE)]
        initial = np.bincount(starts, minlength=num_states)
    columns = np.array(outcomes, float).reshape(-1, 6).T
    table = from_outcomes(*columns, shape=(num_states, num_actions), initial=initial)
    limit = getattr(env.spec, "max_episode_steps", None)
    return FiniteMDP(limit or FiniteMDP.max_steps, source=table)


def _items(table: Any) -> Any:
    return table.items() if hasattr(table, "items") else enumerate(table)
