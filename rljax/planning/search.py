"""Monte Carlo tree search in any model, which averages over chance."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax._xla.arrays import take
from rljax.errors import InputError, unknown
from rljax.parts import policies
from rljax.planning.chance import chance_in
from rljax.planning.model import Model, survival
from rljax.planning.selection import PUCT, Gumbel
from rljax.planning.tree import ROOT, Outcome, Tree
from rljax.spaces import Discrete
from rljax.types import PyTree, Step

SEARCHES = "gumbel", "puct"


class Search(NamedTuple):
    """What a search makes of one state."""

    action: Array
    action_weights: Array  # [A]: the improved policy.
    value: Array  # Of `action`.
    action_values: Array  # [A]; as low as can be for an action that was not tried.


def tree_search(
    key: Array,
    model: Model,
    state: PyTree,
    obs: Array,
    predict: Callable[[Array], tuple[Array, Array]],
    *,
    num_simulations: int = 16,
    num_outcomes: int = 8,
    gamma: ArrayLike = 1.0,
    search: str = "gumbel",
    explore: bool = False,
    allowed: Array | None = None,
) -> Search:
    """Searches ahead from one state. An action is worth the mean over its outcomes.

    Each simulation follows the tree to an action, and adds that action's outcomes. They are exact
    where the model lists them, as a finite MDP does. Otherwise they are drawn, and later visits
    draw more.

    Args:
        key: For the search and the model.
        model: The world to search in, with discrete actions.
        state: The model's state now.
        obs: What the model shows of that state.
        predict: From one of the model's observations to a policy's logits, `[A]`, and a value.
        num_simulations: How often outcomes are added to the tree.
        num_outcomes: The most outcomes that one simulation adds. At 1, an action keeps its first
            outcome, which is right only in a deterministic model.
        gamma: The discount factor.
        search: `gumbel` (Danihelka et al., 2022), or `puct` (Schrittwieser et al., 2020), which
            needs more simulations.
        explore: Whether to add noise at the root and to sample the action.
        allowed: Marks the actions that may be the first, `[A]`; by default the model's mask.
    """
    if search not in SEARCHES:
        raise unknown("search", search, SEARCHES)
    if not isinstance(model.action_space, Discrete):
        raise InputError("tree_search needs discrete actions; cross_entropy_method takes any")
    if min(num_simulations, num_outcomes) < 1:
        raise InputError("tree_search needs num_simulations and num_outcomes of at least 1")

    def evaluate(obs: Array, allowed: Array | None) -> tuple[Array, Array]:
        logits, value = predict(obs)
        return policies.mask_values(jnp.float32(logits), allowed), jnp.float32(value)

    def judge(weight: Array, state: PyTree, step: Step) -> Outcome:
        reward, discount = jnp.mean(step.reward), gamma * survival(step).mean()  # Over particles.
        predicted = evaluate(step.obs, model.action_mask(step.obs))
        return Outcome(state, weight, reward, jnp.asarray(discount), *predicted)

    def simulate(number: Array, tree: Tree) -> Tree:
        edge = tree.descend(rule.at_root(tree.node(ROOT)), rule.below_root, chance.is_sampled)
        parent, action = jnp.divmod(edge, tree.q.shape[1])
        before = jax.tree.map(lambda x: take(x, parent), tree.outcomes.state)
        outcomes = chance.outcomes(jax.random.fold_in(model_key, number), before, action)
        new = jax.vmap(judge)(*outcomes)
        tree = tree.add(1 + number * chance.count, edge, new, chance.is_sampled)
        return tree.back_up(edge, has_chance=chance.count > 1)

    state, zero = jax.tree.map(jnp.asarray, state), jnp.float32(0)
    chance, (model_key, rule_key) = chance_in(model, state, num_outcomes), jax.random.split(key)
    predicted = evaluate(obs, model.action_mask(obs) if allowed is None else allowed)
    size = 1 + num_simulations * chance.count
    tree = Tree.of_root(Outcome(state, zero, zero, zero, *predicted), size)
    rule = (Gumbel if search == "gumbel" else PUCT).draw(
        rule_key, tree.node(ROOT), num_simulations, explore, chance.is_sampled
    )
    root = jax.lax.fori_loop(0, num_simulations, simulate, tree).node(ROOT)
    action, action_weights = rule.decide(root)
    action_values = policies.mask_values(root.q, root.visits > 0)
    return Search(action, action_weights, take(root.q, action), action_values)


def was_tried(action_values: Array) -> Array:
    """Marks the entries of a search's `action_values` that hold an estimate."""
    return policies.is_unmasked(action_values)
