"""A model whose states are vectors of its own making (Schrittwieser et al., 2020)."""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rljax.planning.model import draw_outcome
from rljax.spaces import Discrete
from rljax.types import PyTree, Step


def as_latent(x: Array) -> Array:
    """Gives vectors `[..., D]` a mean of 0 and deviation of 1, so that long plans stay in range."""
    x -= x.mean(-1, keepdims=True)
    return x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6)


class LatentOutcomes(NamedTuple):
    """The K things that may follow each of B actions."""

    log_prob: Array  # [B, K]
    latent: Array  # [B, K, D]
    reward: Array  # [B, K]
    end_logit: Array  # [B, K]: the log-odds of termination.


@dataclasses.dataclass(frozen=True)
class LatentModel:
    """Steps between latent states, `[D]`, which are also what it shows.

    An action has K outcomes with learned probabilities, as in Antonoglou et al. (2022).

    Attributes:
        network: From latent states and one-hot actions to `[B, num_outputs(D, K)]`. It gives each
            outcome's change of state, reward and logit of termination, and then their own logits.
        params: Its Flax variables.
        reward_unit: What the network's reward of 1 is worth.
        action_space: The actions.
        num_outcomes: K. At 1, the model is deterministic.
    """

    network: nn.Module
    params: PyTree
    reward_unit: Array
    action_space: Discrete
    num_outcomes: int = 1

    @staticmethod
    def num_outputs(latent_size: int, num_outcomes: int) -> int:
        """The size of the network's output. The first outcome's logit is fixed at zero."""
        return num_outcomes * (latent_size + 3) - 1

    def action_mask(self, obs: Array) -> None:
        """It knows of no forbidden actions."""

    def outcomes(self, latent: Array, action: Array) -> LatentOutcomes:
        """What may follow actions, `[B]`, in latent states, `[B, D]`."""
        action = jax.nn.one_hot(action, self.action_space.n, dtype=latent.dtype)
        outputs = jnp.asarray(self.network.apply(self.params, latent, action))
        each, logits = jnp.split(outputs, [self.num_outcomes * (latent.shape[1] + 2)], 1)
        each = each.reshape(len(latent), self.num_outcomes, -1)
        return LatentOutcomes(
            nn.log_softmax(jnp.pad(logits, ((0, 0), (1, 0)))),
            as_latent(latent[:, None] + each[..., :-2]),
            self.reward_unit * each[..., -2],
            each[..., -1],
        )

    def distribution(self, state: Array, action: Array) -> tuple[Array, Step]:
        """The probabilities of one action's outcomes, and those outcomes, each `[K, ...]`."""
        log_prob, state, reward, logit = (x[0] for x in self.outcomes(state[None], action[None]))
        return jnp.exp(log_prob), Step(
            state, reward, nn.sigmoid(logit), jnp.zeros_like(logit, bool)
        )

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Step]:
        """Draws one outcome. `terminated` is a probability."""
        step = draw_outcome(jax.random.bits(key, (), jnp.uint32), *self.distribution(state, action))
        return step.obs, step
