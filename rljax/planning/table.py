"""A model of a finite MDP that counts what has followed each state and action."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from rljax._xla.arrays import computed_once, put, take
from rljax._xla.words import word_below, word_pick
from rljax.parts import sums
from rljax.planning.model import draw_outcome, prediction_errors
from rljax.spaces import Discrete, Masked
from rljax.types import Metrics, Step, Transition

_NEXT_STATE = 2
MOST_STATES = 2**24  # A float32 holds each of their numbers exactly.


class Visited(NamedTuple):
    """The states that have been acted in."""

    states: Array  # [S + 1]; only the first `size` count.
    size: Array

    @classmethod
    def empty(cls, num_states: int) -> Self:
        """None of them."""
        return cls(jnp.zeros(num_states + 1, jnp.int32), jnp.int32(0))

    def add(self, state: Array, model: TableModel) -> Self:
        """Adds a state, unless the model already has a step from it."""
        return type(self)(put(self.states, state, self.size), self.size + ~model.tried(state).any())


class TableModel(struct.PyTreeNode):
    """Draws outcomes as often as they were seen. Its state is the observation.

    An outcome is a next state and whether it ends the episode, and has a mean reward. An action
    that was never tried stays in place, for no reward.
    """

    outcomes: Array  # [S, A, 4, K]: counts, rewards, next states and ends, for K outcomes.
    allowed: Array | None  # [S, A]
    residue: Array  # [S, A, 2, K]: what rounding has left out of the counts and the rewards.

    @classmethod
    def empty(
        cls, num_states: int, num_actions: int, max_outcomes: int, allowed: Array | None = None
    ) -> Self:
        """A model that has seen nothing."""
        blank = jnp.array([0, 0, -1, 0], jnp.float32)[:, None]
        outcomes = jnp.broadcast_to(blank, (num_states, num_actions, 4, max_outcomes))
        return cls(outcomes, allowed, jnp.zeros_like(outcomes[:, :, :2]))

    @property
    def action_space(self) -> Discrete:
        """The actions."""
        return Discrete(self.outcomes.shape[1])

    def action_mask(self, obs: Array) -> Array | None:
        """The actions allowed in one state."""
        return None if self.allowed is None else take(self.allowed, obs)

    def note_masks(self, step: Transition) -> tuple[Self, Transition]:
        """Keeps any masks that come with a step's observations, and gives the step without them."""
        if self.allowed is None or not isinstance(step.obs, Masked):
            return self, step
        (obs, mask), (next_obs, next_mask) = step.obs, step.next_obs
        allowed = put(self.allowed, mask, obs)
        next_mask = jnp.where(step.terminated, take(allowed, next_obs), next_mask)
        allowed = put(allowed, next_mask, next_obs)
        return self.replace(allowed=allowed), step._replace(obs=obs, next_obs=next_obs)

    def tried(self, state: Array) -> Array:
        """Marks the actions that have been taken in one state, `[A]`."""
        return take(self.outcomes, state)[:, _NEXT_STATE, 0] >= 0

    def distribution(self, state: Array, action: Array) -> tuple[Array, Step]:
        """The probabilities of one action's outcomes, and those outcomes, each `[K]`."""
        counts, reward, next_state, ends = take(self.outcomes, state, action)
        counts = jnp.where(next_state[0] < 0, jnp.arange(len(counts)) == 0, counts)
        next_state = jnp.where(next_state < 0, state, next_state.astype(jnp.int32))
        return counts / counts.sum(), Step(next_state, reward, ends > 0, jnp.zeros_like(ends, bool))

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Step]:
        """Draws one outcome."""
        step = draw_outcome(jax.random.bits(key, (), jnp.uint32), *self.distribution(state, action))
        return step.obs, step

    def imagine(self, key: Array, visited: Visited, only_tried: bool) -> Transition:
        """Draws a visited state, an action that was tried there or is allowed, and its outcome."""
        for_outcome, for_action, for_state = jax.random.bits(key, (3,), jnp.uint32)
        state = take(visited.states, word_below(for_state, visited.size))
        among = self.tried(state) if only_tried else self.action_mask(state)
        action = word_pick(
            for_action, jnp.ones(self.action_space.n, bool) if among is None else among
        )
        step = draw_outcome(for_outcome, *self.distribution(state, action))
        return Transition(state, action, step.reward, step.obs, step.terminated, step.truncated)

    def errors(self, step: Transition) -> Metrics:
        """How wrong it is about one step. The state's error is the chance of any other state."""
        probs, outcomes = self.distribution(step.obs, step.action)
        wrong, reward, ends = (
            (probs * x).sum()
            for x in (outcomes.obs != step.next_obs, outcomes.reward, outcomes.terminated)
        )
        return prediction_errors(wrong, reward, ends, step)

    def add(self, key: Array, step: Transition, forgetting: ArrayLike = 0.0) -> tuple[Self, Array]:
        """Counts in one step, and says whether its outcome is new to the table.

        The action's older counts first lose the share `forgetting`. Past K outcomes, a new one
        joins the rarest count and may replace its outcome, which leaves every probability unbiased
        (Ting, 2018).
        """
        return self.add_and_report(key, step, forgetting)[:2]

    def add_and_report(
        self, key: Array, step: Transition, forgetting: ArrayLike = 0.0
    ) -> tuple[Self, Array, Array]:
        """As `add`, and also returns the next state of the outcome that it replaced, or -1."""
        counts, reward, next_state, ends = take(self.outcomes, step.obs, step.action)
        count_residue, reward_residue = take(self.residue, step.obs, step.action)
        counts, count_residue = counts * (1 - forgetting), count_residue * (1 - forgetting)
        matches = (next_state == step.next_obs) & (ends == step.terminated)
        index = jnp.where(matches, -2, jnp.where(next_state < 0, -1, counts)).argmin()
        is_chosen = jnp.arange(len(counts)) == index
        counts, count_residue = sums.add(counts, count_residue, is_chosen)
        is_new = is_chosen & ~matches & (jax.random.uniform(key, (), jnp.float32) * counts < 1)
        gap = jnp.where(matches, step.reward - reward - reward_residue, 0)
        change = gap / jnp.where(matches, counts, 1)
        reward, reward_residue = sums.add(reward, reward_residue, change)
        seen = step.reward, step.next_obs, step.terminated
        rest = [jnp.where(is_new, *x) for x in zip(seen, (reward, next_state, ends), strict=True)]
        residues = count_residue, jnp.where(is_new, 0, reward_residue)
        # One read of the old entries serves every use, so that XLA copies neither table.
        rows = computed_once(jnp.stack([counts, *rest, *residues, next_state]))
        model = self.replace(
            outcomes=put(self.outcomes, rows[:4], step.obs, step.action),
            residue=put(self.residue, rows[4:6], step.obs, step.action),
        )
        is_changed = rows[_NEXT_STATE] != rows[-1]
        return model, is_changed.any(), jnp.where(is_changed, rows[-1], -1).max().astype(jnp.int32)
