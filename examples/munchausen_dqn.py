"""A whole loss of your own: python examples/munchausen_dqn.py --sweep=bonus_weight=0,0.9.

The loss is always the squared error of the mean return, so it ignores `double` and `loss`.
"""

import jax
import jax.numpy as jnp
from jax import Array

import rljax
from experiments.dqn import PRESETS
from rljax import losses
from rljax.parts.policies import mask_values
from rljax.replay import Batch
from rljax.settings import POSITIVE, UNIT
from rljax.types import Environment, Metrics, PyTree


class MunchausenDQN(rljax.agents.DQN):
    """Soft Q-learning that adds α τ log π(a|s) to each reward (Vieillard et al., 2020)."""

    temperature: float = rljax.setting(0.03, "τ: π is the softmax of Q / τ.", POSITIVE)
    bonus_weight: float = rljax.setting(0.9, "α: the weight of the log-policy.", UNIT)

    def soft_value(self, env: Environment, q: Array, obs: Array) -> Array:
        """V(s) = τ log Σ exp(Q(s, a) / τ) over the allowed actions, so that τ log π = Q − V."""
        q = mask_values(q, jax.vmap(env.action_mask)(obs))
        return self.temperature * jax.nn.logsumexp(q / self.temperature, -1)

    def batch_loss(
        self, key: Array, env: Environment, params: PyTree, target_params: PyTree, batch: Batch
    ) -> tuple[Array, Metrics]:
        """The squared error against a target in which both π and V come from the target network."""
        q_tm1, q_t = (self.q_values(env, target_params, x) for x in (batch.obs, batch.next_obs))
        v_tm1 = self.soft_value(env, q_tm1, batch.obs)
        v_t = self.soft_value(env, q_t, batch.next_obs)
        bonus = self.bonus_weight * (losses.select_action(q_tm1, batch.action) - v_tm1).clip(-1, 0)
        q = losses.select_action(self.q_values(env, params, batch.obs, key), batch.action)
        error = losses.td_learning(q, batch.reward + bonus, batch.discount, v_t)
        loss = (batch.weight * losses.l2_loss(error)).mean()
        return loss, {"td_loss": loss, "bonus": bonus.mean(), "priority": jnp.abs(error)}


if __name__ == "__main__":
    rljax.cli.main(MunchausenDQN, PRESETS)
