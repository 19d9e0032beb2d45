"""The rules by which a tree search picks its branches and, at the end, its action."""

import dataclasses
import math
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax import keys
from rljax._xla.arrays import take
from rljax.parts import policies
from rljax.planning.tree import Node

_MOST_CONSIDERED = 16
_C_VISIT, _C_SCALE = 50, 0.1
_C_1, _C_2 = 1.25, 19652
_DIRICHLET_ALPHA, _DIRICHLET_SHARE = 0.3, 0.25
_LEAST_RANGE = 1e-8


@dataclasses.dataclass(frozen=True)
class Gumbel:
    """Danihelka et al. (2022), "Policy improvement by planning with Gumbel".

    Attributes:
        noise: What is added to the root's logits, `[A]`.
        schedule: For each simulation, the visits that the root's next action must have had.
        is_sampled: Whether values are means of samples, which may be unlucky.
    """

    noise: Array
    schedule: Array
    is_sampled: bool

    @classmethod
    def draw(
        cls, key: Array, root: Node, num_simulations: int, explore: bool, is_sampled: bool
    ) -> Self:
        """The rule for one search."""
        most = min(len(root.logits), _MOST_CONSIDERED)
        schedules = np.int32([_halving(count, num_simulations) for count in range(most + 1)])
        schedule = take(schedules, jnp.minimum(policies.is_unmasked(root.logits).sum(), most))
        noise = explore * jax.random.gumbel(key, root.logits.shape, jnp.float32)
        return cls(noise, schedule, is_sampled)

    def at_root(self, root: Node) -> Array:
        """Sequential halving: the better half of the actions go on to each next round."""
        return self._best(root, take(self.schedule, root.visits.sum()))

    def below_root(self, node: Node) -> Array:
        """The action whose share of the visits is furthest below the improved policy's."""
        lack = jax.nn.softmax(_improved_logits(node)) - node.visits / (1 + node.visits.sum())
        return _argmax(lack, _candidates(node, self.is_sampled))

    def decide(self, root: Node) -> tuple[Array, Array]:
        """The action to take, and the improved policy."""
        return self._best(root, root.visits.max()), jax.nn.softmax(_improved_logits(root))

    def _best(self, root: Node, visits: Array) -> Array:
        is_considered = policies.is_unmasked(root.logits) & (root.visits == visits)
        return _argmax(self.noise + _improved_logits(root), is_considered)


@dataclasses.dataclass(frozen=True)
class PUCT:
    """The upper confidence bound in appendix B of Schrittwieser et al. (2020).

    Attributes:
        root_prior: The root's policy, with any noise, `[A]`.
        key: Draws the action from the visits. Without one, the best is taken.
        is_sampled: Whether values are means of samples, which may be unlucky.
    """

    root_prior: Array
    key: Array | None
    is_sampled: bool

    @classmethod
    def draw(
        cls, key: Array, root: Node, num_simulations: int, explore: bool, is_sampled: bool
    ) -> Self:
        """The rule for one search."""
        prior, (noise_key, action_key) = jax.nn.softmax(root.logits), jax.random.split(key)
        if not explore:
            return cls(prior, None, is_sampled)
        alpha = jnp.full_like(prior, _DIRICHLET_ALPHA)
        noise = jax.random.dirichlet(noise_key, alpha, dtype=prior.dtype)
        prior = policies.is_unmasked(root.logits) * (prior + _DIRICHLET_SHARE * (noise - prior))
        return cls(prior / prior.sum(), action_key, is_sampled)

    def at_root(self, root: Node) -> Array:
        """The action with the highest bound, under the noisy policy."""
        return _argmax(_upper_bounds(root, self.root_prior), _candidates(root, self.is_sampled))

    def below_root(self, node: Node) -> Array:
        """The action with the highest bound."""
        bounds = _upper_bounds(node, jax.nn.softmax(node.logits))
        return _argmax(bounds, _candidates(node, self.is_sampled))

    def decide(self, root: Node) -> tuple[Array, Array]:
        """The action to take, and each action's share of the visits."""
        shares = jnp.float32(root.visits / root.visits.sum())
        if self.key is not None:
            return keys.draw(self.key, shares), shares
        if self.is_sampled:  # The best action may lag in visits, if its first draws were unlucky.
            return _argmax(_improved_logits(root), root.visits > 0), shares
        return _argmax(root.q, root.visits == root.visits.max()), shares


def _completed_q(node: Node) -> Array:
    """The actions' values, `[A]`, with an estimate of the state's own for any that is unvisited.

    This is appendix D of Danihelka et al. (2022).
    """
    is_visited, total = node.visits > 0, node.visits.sum()
    prior = is_visited * jnp.maximum(jax.nn.softmax(node.logits), jnp.finfo(jnp.float32).tiny)
    visited = (prior / jnp.where(total > 0, prior.sum(), 1) * node.q).sum()
    return jnp.where(is_visited, node.q, (node.prediction + total * visited) / (1 + total))


def _improved_logits(node: Node) -> Array:
    q = _completed_q(node)
    q = (q - q.min()) / jnp.maximum(q.max() - q.min(), _LEAST_RANGE)
    return node.logits + (_C_VISIT + node.visits.max()) * _C_SCALE * q


def _halving(num_actions: int, num_simulations: int) -> list[int]:
    """Gives each round an equal share of the simulations, and splits it among its actions."""
    if num_actions < 2:
        return list(range(num_simulations))
    rounds, passes = math.ceil(math.log2(num_actions)), list[int]()
    while sum(passes) < num_simulations:
        passes += [num_actions] * max(1, num_simulations // (rounds * num_actions))
        num_actions = max(2, num_actions // 2)
    return np.repeat(np.arange(len(passes)), passes)[:num_simulations].tolist()


def _upper_bounds(node: Node, prior: Array) -> Array:
    is_visited, total = node.visits > 0, 1 + node.visits.sum()
    low = node.q.min(where=is_visited, initial=jnp.inf).clip(max=node.value)
    high = node.q.max(where=is_visited, initial=-jnp.inf).clip(min=node.value)
    q = jnp.where(is_visited, node.q - low, 0) / jnp.maximum(high - low, _LEAST_RANGE)
    weight = jnp.sqrt(total) * (_C_1 + jnp.log((total + _C_2 + 1) / _C_2))
    return q + weight * prior / (1 + node.visits)


def _candidates(node: Node, is_sampled: bool) -> Array:
    """The allowed actions, or first any whose visits lag behind the square root of them all.

    Otherwise one unlucky sample could rule an action out for good.
    """
    allowed = policies.is_unmasked(node.logits)
    if not is_sampled:
        return allowed
    lags = allowed & ((node.visits + 2) ** 2 <= node.visits.sum())
    return jnp.where(lags.any(), lags, allowed)


def _argmax(scores: Array, among: Array) -> Array:
    return jnp.where(among, scores, -jnp.inf).argmax().astype(jnp.int32)
