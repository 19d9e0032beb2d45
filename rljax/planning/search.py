"""Monte Carlo tree search in any model, by mctx."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import policies
from rljax.arrays import take
from rljax.errors import InputError, unknown
from rljax.planning.model import Model, survival
from rljax.spaces import Discrete
from rljax.types import PyTree

SEARCHES = "gumbel", "puct"


class Search(NamedTuple):
    """What a search makes of one state."""

    action: Array
    action_weights: Array  # [A]: the improved policy.
    value: Array  # Of `action`.


def tree_search(
    key: Array,
    model: Model,
    state: PyTree,
    obs: Array,
    predict: Callable[[Array], tuple[Array, Array]],
    *,
    num_simulations: int = 16,
    gamma: ArrayLike = 1.0,
    search: str = "gumbel",
    explore: bool = False,
    allowed: Array | None = None,
) -> Search:
    """Searches ahead from one state. Each edge keeps the one outcome that was drawn for it.

    Args:
        key: For the search and the model.
        model: The world to search in, with discrete actions.
        state: The model's state now.
        obs: What the model shows of that state.
        predict: From one of the model's observations to a policy's logits, `[A]`, and a value.
        num_simulations: Nodes to add to the tree.
        gamma: The discount factor.
        search: `gumbel` (Danihelka et al., 2022), or `puct` (Schrittwieser et al., 2020), which
            needs more simulations.
        explore: Whether to add noise at the root and to sample the action.
        allowed: Marks the actions that may be the first, `[A]`; by default the model's mask.
    """
    import mctx  # Only these agents should wait for it.

    if search not in SEARCHES:
        raise unknown("search", search, SEARCHES)
    if not isinstance(model.action_space, Discrete):
        raise InputError("tree_search needs discrete actions; cross_entropy_method takes any")

    def expand(key: Array, action: Array, state: PyTree) -> tuple[Any, PyTree]:
        state, step = model.step(key, state, action)
        logits, value = predict(step.obs)
        logits = policies.mask_values(logits, model.action_mask(step.obs))
        reward, discount = jnp.mean(step.reward), gamma * survival(step).mean()  # Over particles.
        return mctx.RecurrentFnOutput(
            reward=reward, discount=discount, prior_logits=logits, value=jnp.float32(value)
        ), state

    logits, value = predict(obs)
    allowed = model.action_mask(obs) if allowed is None else allowed
    root = mctx.RootFnOutput(prior_logits=logits, value=jnp.float32(value), embedding=state)
    root, forbidden = jax.tree.map(
        lambda x: jnp.asarray(x)[None], (root, None if allowed is None else ~allowed)
    )
    policy = {
        "gumbel": functools.partial(mctx.gumbel_muzero_policy, gumbel_scale=float(explore)),
        "puct": functools.partial(
            mctx.muzero_policy, dirichlet_fraction=0.25 * explore, temperature=float(explore)
        ),
    }[search]
    found = policy(
        None,
        key,
        root,
        lambda _, key, action, state: jax.vmap(expand, (None, 0, 0))(key, action, state),
        num_simulations,
        forbidden,
    )
    action = found.action[0].astype(jnp.int32)
    return Search(
        action, found.action_weights[0], take(found.search_tree.summary().qvalues[0], action)
    )
