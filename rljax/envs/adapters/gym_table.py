"""Gymnasium environments that list their dynamics in a `P` table, as pure finite MDPs."""

from typing import Any

import numpy as np
from flax import struct

from rljax.envs.finite import FiniteMDP
from rljax.errors import import_extra
from rljax.mdp.table import from_outcomes
from rljax.settings import derived

_RESETS_TO_SAMPLE, _STEPS_TO_TRY = 10_000, 2000


class GymnasiumTable(FiniteMDP):
    """A Gymnasium environment's `P` table."""

    library = "gymnasium"

    recipe: tuple[str, ...] = struct.field(pytree_node=False, kw_only=True)
    starts: tuple[int, int] = derived(static=True)  # Gymnasium's first state and first action.

    def import_observation(self, obs: Any, info: Any) -> Any:
        """States are counted from zero."""
        return super().import_observation(np.subtract(obs, self.starts[0]), info)

    def export_action(self, action: Any) -> int:
        """Actions are counted from zero."""
        return int(action) + self.starts[1]


def has_table(env: Any, has_masks: bool) -> bool:
    """Whether a `P` table says all that the environment does, with no wrapper to change that."""
    gymnasium = import_extra("gymnasium", "gymnasium")
    wrappers = gymnasium.wrappers
    while isinstance(
        env, wrappers.TimeLimit | wrappers.OrderEnforcing | wrappers.PassiveEnvChecker
    ):
        env = env.env
    spaces = env.observation_space, env.action_space
    return (
        hasattr(env, "P")
        and all(isinstance(space, gymnasium.spaces.Discrete) for space in spaces)
        # Taxi's mask marks moves that change nothing, which the task allows.
        and (not has_masks or type(env).__module__.startswith("gymnasium.envs."))
        and not getattr(env, "fickle_passenger", False)  # Taxi's table leaves this out.
        and _steps_follow_table(env)
    )


def _steps_follow_table(core: Any) -> bool:
    """Whether `P` lists what some random steps do. It may be of another form, or out of date."""
    random, first = np.random.default_rng(0), int(core.action_space.start)
    try:
        state = core.reset(seed=0)[0]
        for action in (first + random.integers(core.action_space.n, size=_STEPS_TO_TRY)).tolist():
            listed = [tuple(outcome) for _, *outcome in core.P[state][action]]
            state, reward, terminated, truncated, _ = core.step(action)
            if (state, reward, terminated) not in listed:
                return False
            state = core.reset()[0] if terminated or truncated else state
    except Exception as error:  # Any fault of the environment's own is reported when it trains.
        return isinstance(error, NotImplementedError)  # A table alone is enough.
    return True


def from_table(env: Any, max_steps: int | None, recipe: tuple[str, ...]) -> FiniteMDP:
    """Copies the table. Starts follow `initial_state_distrib`, or else 10,000 seeded resets."""
    core = env.unwrapped
    spaces = core.observation_space, core.action_space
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
    limit, firsts = max_steps or FiniteMDP.max_steps, (int(first_state), int(first_action))
    return GymnasiumTable(limit, source=table, recipe=recipe, starts=firsts)


def _items(table: Any) -> Any:
    return table.items() if hasattr(table, "items") else enumerate(table)
