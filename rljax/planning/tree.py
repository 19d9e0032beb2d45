"""A search tree in which an action leads to several outcomes, and is worth their mean."""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from rljax._xla.arrays import put, take
from rljax.types import PyTree

ROOT = 0
_NO_EDGE = -1


class Outcome(NamedTuple):
    """A step, and what is predicted of the state that it reaches. Fields may lead with an axis."""

    state: PyTree
    weight: Array  # Its probability, or its share of each sample, summed over the samples.
    reward: Array
    discount: Array  # γ, times the chance that the episode goes on.
    logits: Array  # [A]; as low as can be for a forbidden action.
    prediction: Array  # The state's value before any search.


class Node(NamedTuple):
    """What a search knows of one state, from which it chooses an action there."""

    logits: Array  # [A]
    prediction: Array
    value: Array
    q: Array  # [A]; of use only for the actions that were visited.
    visits: Array  # [A]


class Tree(NamedTuple):
    """Room for M states, of which the first is the root. An edge is an action in one of them."""

    outcomes: Outcome  # [M]
    edge: Array  # [M]: `parent * A + action`, of the edge that leads to each state.
    value: Array  # [M]: what each state is worth, by the search so far.
    q: Array  # [M, A]: the mean return of each edge's outcomes, by their weights.
    visits: Array  # [M, A]

    @classmethod
    def of_root(cls, root: Outcome, size: int) -> Self:
        """A tree that holds only its root."""
        outcomes = jax.tree.map(lambda x: jnp.broadcast_to(x, (size, *jnp.shape(x))), root)
        q, edge = jnp.zeros(outcomes.logits.shape, jnp.float32), jnp.full(size, _NO_EDGE, jnp.int32)
        return cls(outcomes, edge, outcomes.prediction, q, jnp.zeros_like(q, jnp.int32))

    def node(self, index: Array | int) -> Node:
        """The statistics of one state."""
        columns = self.outcomes.logits, self.outcomes.prediction, self.value, self.q, self.visits
        return Node(*(take(column, index) for column in columns))

    def descend(self, first: Array, choose: Callable[[Node], Array], is_sampled: bool) -> Array:
        """Follows actions and outcomes from the root's action `first` to an edge that needs more.

        Each outcome has a state of its own, so a later action may depend on it.
        """

        def go_on(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            index = carry[1]
            edge = index * self.q.shape[1] + choose(self.node(index))
            return edge, self._next_state(edge, is_sampled)

        start = first, self._next_state(first, is_sampled)
        return jax.lax.while_loop(lambda carry: carry[1] != ROOT, go_on, start)[0]

    def _next_state(self, edge: Array, is_sampled: bool) -> Array:
        """The outcome of `edge` to search on from, or the root if it is time to add outcomes."""
        is_outcome = self.edge == edge
        # This shares an edge's visits among its outcomes as they count towards its value.
        claim = self.outcomes.weight * self.outcomes.discount / (1 + self.visits.sum(1))
        index = jnp.where(is_outcome, claim, -1).argmax().astype(jnp.int32)
        if not is_sampled:
            return index
        # Every other visit draws again, unless that would scatter the visits over so many states
        # that none is searched. This is progressive widening (Couëtoux et al., 2011).
        visits, samples = take(self.visits.ravel(), edge), (is_outcome * self.outcomes.weight).sum()
        ongoing = (is_outcome & (self.outcomes.discount > 0)).sum()
        widens = (2 * samples.round() <= visits) & (ongoing**2 <= 4 * visits)
        return jnp.where(widens | (ongoing == 0), ROOT, index)

    def add(self, start: Array, edge: Array, new: Outcome, is_sampled: bool) -> Self:
        """Stores K outcomes of `edge` in the places from `start` on."""

        def store(column: Array, rows: Array) -> Array:
            return jax.lax.dynamic_update_slice_in_dim(column, rows.astype(column.dtype), start, 0)

        tree = self._replace(
            outcomes=jax.tree.map(store, self.outcomes, new),
            edge=store(self.edge, jnp.where(new.weight > 0, edge, _NO_EDGE)),
            value=store(self.value, new.prediction),
        )
        return tree._merged(start + jnp.arange(len(new.weight)), edge) if is_sampled else tree

    def _merged(self, places: Array, edge: Array) -> Self:
        """Joins each draw at `places` to the edge's first in the same state, to share a subtree."""
        outcomes = self.outcomes
        is_same = self.edge == edge
        for x in jax.tree.leaves((outcomes.state, outcomes.discount)):
            is_same &= (x[places, None] == x).all(range(2, x.ndim + 1))
        is_same |= places[:, None] == jnp.arange(len(self.edge))  # A NaN differs from itself.
        first = is_same.argmax(1)

        def joined(x: Array) -> Array:
            return x.at[places].set(0).at[first].add(x[places])

        weight = joined(outcomes.weight)
        reward = joined(outcomes.weight * outcomes.reward) / jnp.where(weight > 0, weight, 1)
        return self._replace(
            outcomes=outcomes._replace(weight=weight, reward=reward),
            edge=jnp.where(weight > 0, self.edge, _NO_EDGE),
        )

    def back_up(self, edge: Array, has_chance: bool) -> Self:
        """Counts a visit to `edge` and to each edge above it, and works out their values anew.

        A state is worth the mean of its prediction and of its visits' values. Where there is
        chance, few visits reach each state, so all count as visits to its most visited action:
        the mean would blame the state for a bad action that was only tried, and the highest value
        would credit it with a lucky sample.
        """
        _, weight, reward, discount, logits, prediction = self.outcomes

        def go_up(carry: tuple[Array, ...]) -> tuple[Array, ...]:
            edge, value, q, visits = carry
            parent, action = jnp.divmod(edge, q.shape[1])
            is_outcome, is_taken = self.edge == edge, jnp.arange(q.shape[1]) == action
            returns = reward + jnp.where(discount > 0, discount * value, 0)
            mean = (weight * returns).sum(where=is_outcome) / weight.sum(where=is_outcome)
            row, counts = (
                jnp.where(is_taken, mean, take(q, parent)),
                take(visits, parent) + is_taken,
            )
            found = (counts * row).sum()
            if has_chance:  # The policy breaks ties, since it knows nothing of this search's luck.
                rank = jnp.where(counts == counts.max(), take(logits, parent), -jnp.inf)
                found = counts.sum() * take(row, rank.argmax())
            own = (take(prediction, parent) + found) / (1 + counts.sum())
            changed = put(value, own, parent), put(q, row, parent), put(visits, counts, parent)
            return take(self.edge, parent), *changed

        start: tuple[Array, ...] = edge, self.value, self.q, self.visits
        _, value, q, visits = jax.lax.while_loop(lambda carry: carry[0] != _NO_EDGE, go_up, start)
        return self._replace(value=value, q=q, visits=visits)
