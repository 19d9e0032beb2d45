"""PPO: Schulman et al. (2017), "Proximal policy optimization algorithms"."""

import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses, trees
from rljax.agents.epochs import Epochs
from rljax.agents.neural import Learner
from rljax.agents.on_policy.a2c import A2C, Batch
from rljax.agents.on_policy.base import State
from rljax.settings import POSITIVE, setting
from rljax.types import Context, Environment, Metrics, Transition

_LARGEST_LOG_RATIO = 20.0  # So that the ratio cannot overflow.


class PPO(Epochs, A2C):
    """A2C that reuses each rollout, with no gain from straying far from the policy that acted."""

    rollout_length = 32
    normalize_advantages = True
    entropy_weight = 0.01

    clip_range: float = setting(
        0.2, "ε: how far an action's probability ratio may usefully move from 1.", POSITIVE
    )
    value_clip_range: float | None = setting(
        None, "How far a value may usefully move from the one that the rollout had.", POSITIVE
    )

    def check(self, env: Environment) -> None:
        """Also refuses minibatches of unequal size."""
        super().check(env)
        if self.recurrent:
            self.check_minibatches(self.num_envs, "a recurrent network's num_envs")
        else:
            self.check_minibatches(self.rollout_size)

    def learn(
        self, key: Array, context: Context, state: State, rollout: Transition
    ) -> tuple[State, Metrics]:
        """Shuffles single steps or, for a recurrent network, each environment's whole sequence."""
        batch = self.appraise(context.env, state.params, rollout)
        if not self.recurrent:
            batch = jax.tree.map(lambda x: x[None], trees.flatten_rows(batch))

        def improve(learner: Learner, key: Array, indices: Array) -> tuple[Learner, Metrics]:
            minibatch = jax.tree.map(lambda x: x[:, indices], batch)
            return self.improve(context, state.params, learner, minibatch)

        learner, metrics = self.run_epochs(key, improve, state.learner, batch.done.shape[1])
        return state.with_learner(learner), metrics

    def loss_terms(self, steps: Batch, advantage: Array, log_prob: Array, value: Array) -> Metrics:
        """The clipped losses, and how far the policy has moved."""
        log_ratio = jnp.minimum(log_prob - steps.log_prob, _LARGEST_LOG_RATIO)
        ratio = jnp.exp(log_ratio)
        if self.value_clip_range is None:
            errors = losses.l2_loss(value, steps.target)
        else:
            errors = losses.clipped_value_loss(
                value, steps.value, steps.target, self.value_clip_range
            )
        return {
            "policy_loss": losses.clipped_surrogate_pg_loss(ratio, advantage, self.clip_range),
            "value_loss": errors.mean(),
            "kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": (jnp.abs(ratio - 1) > self.clip_range).mean(),
        }
