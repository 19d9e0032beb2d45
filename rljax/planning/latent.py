"""A model whose states are vectors of its own making (Schrittwieser et al., 2020)."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rljax.spaces import Discrete
from rljax.types import PyTree, Step


def as_latent(x: Array) -> Array:
    """Gives vectors `[..., D]` a mean of 0 and deviation of 1, so that long plans stay in range."""
    x -= x.mean(-1, keepdims=True)
    return x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6)


@dataclasses.dataclass(frozen=True)
class LatentModel:
    """Deterministic steps between latent states, `[D]`, which are also what it shows.

    Attributes:
        network: From latent states and one-hot actions to `[B, D + 2]`: the change of state, the
            reward, and the logit of termination.
        params: Its Flax variables.
        reward_unit: What the network's reward of 1 is worth.
        action_space: The actions.
    """

    network: nn.Module
    params: PyTree
    reward_unit: Array
    action_space: Discrete

    def action_mask(self, obs: Array) -> None:
        """It knows of no forbidden actions."""

    def advance(self, latent: Array, action: Array) -> tuple[Array, Array, Array]:
        """The next states, `[B, D]`, the rewards and the logits of termination, `[B]`."""
        action = jax.nn.one_hot(action, self.action_space.n, dtype=latent.dtype)
        outputs = jnp.asarray(self.network.apply(self.params, latent, action))
        return (
            as_latent(latent + outputs[:, :-2]),
            self.reward_unit * outputs[:, -2],
            outputs[:, -1],
        )

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Step]:
        """Takes one action. `terminated` is a probability."""
        state, reward, logit = (x[0] for x in self.advance(state[None], action[None]))
        return state, Step(state, reward, nn.sigmoid(logit), jnp.bool(False))
