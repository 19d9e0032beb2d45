"""Planning by backups to a Q-table (Sutton and Barto, 2018, chapter 8)."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from rljax import losses, trees
from rljax._xla.arrays import computed_once, for_each, put, take
from rljax.linear import q_update
from rljax.parts import policies
from rljax.planning.model import Model, survival
from rljax.planning.table import TableModel
from rljax.replay.priorities import CHILDREN, blank_tree
from rljax.types import PyTree, Step


def q_backup(
    key: Array,
    model: Model,
    q: Array,
    state: PyTree,
    obs: Array,
    action: Array,
    gamma: ArrayLike,
    learning_rate: ArrayLike,
    bonus: ArrayLike = 0.0,
) -> Array:
    """One step of Q-learning on `q`, `[S, A]`, from a step that is drawn from a model (§8.1).

    `obs` is the number of the model's `state`, and `bonus` is added to the reward.
    """
    _, step = model.step(key, state, action)
    mask = model.action_mask(step.obs)
    allowed = None if mask is None else jnp.broadcast_to(mask, q.shape)
    reward, discount = step.reward + bonus, gamma * survival(step)
    return q_update(q, obs, action, reward, discount, step.obs, learning_rate, allowed)


class Agenda(struct.PyTreeNode):
    """What prioritized sweeping keeps: each pair's priority, and the pairs that lead to each state.

    A pair is `state * A + action`. No operation's cost grows faster than the table's logarithm.
    """

    levels: tuple[Array, ...]  # A tree of maxima, the leaves first. Each is [parents, children].
    heads: Array  # [S, 2]: a state's newest link, and how many it has.
    links: Array  # [L, 2]: a pair that leads to the state, and the state's link before.
    num_links: Array

    @classmethod
    def empty(cls, model: TableModel) -> Self:
        """Makes room for twice the model's outcomes, which is the size that checkpoints hold."""
        states, actions, _, outcomes = model.outcomes.shape
        heads, links = (
            jnp.zeros((n, 2), jnp.int32) for n in (states, 2 * states * actions * outcomes + 1)
        )
        return cls(blank_tree(states * actions), heads, links, jnp.int32(0))

    def link(self, is_due: Array, pair: Array, state: Array, replaced: ArrayLike = -1) -> Self:
        """Notes, if `is_due`, that `pair` leads to `state`, and no longer to any `replaced` one.

        The replaced outcome hands its link on, so there are never more links than outcomes.
        """
        agenda, link = self._unlink(pair, jnp.where(is_due, replaced, -1))
        is_fresh, link = link < 0, jnp.where(link < 0, self.num_links, link)
        is_due &= link < len(self.links) - 1
        head = take(agenda.heads, state)
        return agenda.replace(
            heads=put(agenda.heads, jnp.where(is_due, jnp.stack([link, head[1] + 1]), head), state),
            links=put(agenda.links, jnp.stack([pair, head[0]]), link),
            num_links=self.num_links + (is_due & is_fresh),
        )

    def _unlink(self, pair: Array, state: Array) -> tuple[Self, Array]:
        """Takes `pair` off the list of `state`, unless that is -1. Returns its link, or -1."""
        row, spare = jnp.maximum(state, 0), jnp.int32(len(self.links) - 1)
        newest, count = take(self.heads, row)

        def search(_: Array, is_real: Array, carry: tuple) -> tuple:
            after, link, found = carry
            owner, before = take(self.links, link)
            return (
                link,
                before,
                trees.select(is_real & (owner == pair), (after, link, before), found),
            )

        # Where no link points to the one found, the spare one takes the write.
        start = spare, newest, (spare, jnp.int32(-1), jnp.int32(0))
        after, link, before = for_each(jnp.where(state < 0, 0, count), search, start)[2]
        is_newest = (link >= 0) & (after == spare)
        head = take(self.heads, row)
        head = jnp.where(
            jnp.array([True, False]), jnp.where(is_newest, before, head), head - (link >= 0)
        )
        heads, links = put(self.heads, head, row), put(self.links, before, after, 1)
        return self.replace(heads=heads, links=links), link

    def review(self, model: TableModel, q: Array, pair: Array, gamma: ArrayLike) -> Self:
        """Sets a pair's priority to the size of its expected TD error."""
        state, action = jnp.divmod(pair, q.shape[1])
        priority = jnp.abs(_expected_error(model, q, state, action, gamma))
        return self.with_priority(pair, priority)

    def with_priority(self, pair: Array, priority: ArrayLike) -> Self:
        """Changes one priority."""
        levels, index = [], pair
        for level in self.levels:
            index, child = jnp.divmod(index, CHILDREN)
            levels.append(put(level, priority, index, child))
            priority = take(levels[-1], index).max()
        return self.replace(levels=tuple(levels))

    def most_urgent(self) -> tuple[Array, Array]:
        """The pair with the highest priority, and that priority."""
        index = jnp.int32(0)
        for level in reversed(self.levels):
            index = index * CHILDREN + take(level, index).argmax().astype(jnp.int32)
        return index, self.levels[-1].max()


def prioritized_sweep(
    model: TableModel,
    q: Array,
    agenda: Agenda,
    planning_steps: ArrayLike,
    gamma: ArrayLike,
    threshold: ArrayLike,
    learning_rate: ArrayLike = 1.0,
) -> tuple[Array, Agenda]:
    """Prioritized sweeping (Moore and Atkeson, 1993; §8.4), with expected backups.

    It backs up the most urgent pair and reviews those that lead to it, `planning_steps` times or
    until no priority is above `threshold`.
    """

    def back_up(carry: tuple[Array, Agenda, Array]) -> tuple[Array, Agenda, Array]:
        q, agenda, count = carry
        pair, _ = agenda.most_urgent()
        state, action = jnp.divmod(pair, q.shape[1])
        change = learning_rate * _expected_error(model, q, state, action, gamma)
        q = put(q, computed_once(take(q, state, action) + change), state, action)

        def review(_: Array, is_real: Array, carry: tuple[Agenda, Array]) -> tuple[Agenda, Array]:
            earlier, link = take(agenda.links, carry[1])
            return carry[0].review(model, q, jnp.where(is_real, earlier, pair), gamma), link

        link, links = take(agenda.heads, state)
        return (
            q,
            for_each(links, review, (agenda.review(model, q, pair, gamma), link))[0],
            count + 1,
        )

    def is_due(carry: tuple[Array, Agenda, Array]) -> Array:
        return (carry[2] < planning_steps) & (carry[1].most_urgent()[1] > threshold)

    return jax.lax.while_loop(is_due, back_up, (q, agenda, jnp.int32(0)))[:2]


def _expected_error(
    model: TableModel, q: Array, state: Array, action: Array, gamma: ArrayLike
) -> Array:
    """Q-learning's error, averaged over an action's outcomes."""

    def target(step: Step) -> Array:
        best = policies.mask_values(take(q, step.obs), model.action_mask(step.obs)).max()
        return losses.td_target(step.reward, gamma * survival(step), best)

    probs, outcomes = model.distribution(state, action)
    return (probs * jax.vmap(target)(outcomes)).sum() - take(q, state, action)
