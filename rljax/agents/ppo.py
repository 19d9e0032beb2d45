"""PPO: Schulman et al. (2017), "Proximal policy optimization algorithms"."""

import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses, trees
from rljax.parts import minibatches
from rljax.parts.actor_critic import (
    ActorCritic,
    AdvantageSettings,
    Memory,
    OnPolicyState,
    Steps,
    first_reward_scale,
    scale_rewards,
)
from rljax.parts.minibatches import EpochSettings
from rljax.parts.optimizers import make_optimizer
from rljax.settings import POSITIVE, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition

_LARGEST_LOG_RATIO = 20.0  # So that the ratio cannot overflow.


class PPO(EpochSettings, AdvantageSettings):
    """An actor-critic that reuses each rollout, and gains nothing by straying far in one round."""

    num_envs = 16  # N
    rollout_length = 32  # T
    normalize_advantages = True
    entropy_weight = 0.01
    initial_std = 0.5
    scores_hold_in_bfloat16 = True

    clip_range: float = setting(
        0.2, "ε: how far an action's probability ratio may usefully move from 1.", POSITIVE
    )
    value_clip_range: float | None = setting(
        None, "How far a value may usefully move from the one that the rollout had.", POSITIVE
    )

    def actor_critic(self, env: Environment) -> ActorCritic:
        """The network of the policy π and the value V."""
        size = self.recurrent_size if self.recurrent else 0
        return ActorCritic.of(self, env, has_critic=True, recurrent_size=size)

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """Draws the weights θ of the policy and the critic."""
        return self.actor_critic(env).init(key)

    def init(self, key: Array, context: Context) -> OnPolicyState:
        """Starts with random weights."""
        params = self.init_params(key, context.env)
        opt_state = make_optimizer(self, context).init(params["params"])
        return OnPolicyState(params, opt_state, first_reward_scale(self))

    def initial_memory(self, context: Context) -> Memory:
        """A place for each action's probability, and for the state of any GRU."""
        return self.actor_critic(context.env).blank_memory()

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Memory, obs: PyTree
    ) -> tuple[Array, Memory]:
        """Draws an action from the policy, and notes its log-probability."""
        return self.actor_critic(context.env).act(key, context, params, memory, obs)

    def batch_loss(
        self, key: Array, env: Environment, params: PyTree, batch: Steps
    ) -> tuple[Array, Metrics]:
        """The whole loss, which is equation 9 negated, and metrics."""
        network, advantage = self.actor_critic(env), batch.advantage
        policy, value, _ = network.predict(params, batch.obs, batch.memory, batch.done)
        if self.normalize_advantages:
            advantage = losses.standardize(advantage)

        # Equation 7: the mean of min(r Â, clip(r, 1 − ε, 1 + ε) Â), where r = π(a|s) / π_old(a|s).
        log_ratio = jnp.minimum(policy.log_prob(batch.action) - batch.log_prob, _LARGEST_LOG_RATIO)
        ratio = jnp.exp(log_ratio)
        policy_loss = losses.clipped_surrogate_pg_loss(ratio, advantage, self.clip_range)

        if (limit := self.value_clip_range) is None:
            value_loss = losses.l2_loss(value, batch.target).mean()
        else:
            value_loss = losses.clipped_value_loss(value, batch.value, batch.target, limit).mean()
        entropy = policy.entropy().mean()
        return policy_loss + self.value_weight * value_loss - self.entropy_weight * entropy, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": (jnp.abs(ratio - 1) > self.clip_range).mean(),
        }

    def update(
        self, key: Array, context: Context, state: OnPolicyState, rollout: Transition
    ) -> tuple[OnPolicyState, Metrics]:
        """The rest of algorithm 1, after N actors have run π_old for T steps."""
        # Compute the advantage estimates, by equation 11.
        env, network = context.env, self.actor_critic(context.env)
        reward_scale, rollout = scale_rewards(self, state.reward_scale, rollout)
        v_tm1, v_t = network.values(state.params, rollout)
        r_t, discount_t = rollout.reward, rollout.discount(self.gamma)
        advantage = losses.generalized_advantages(
            v_tm1, r_t, discount_t, v_t, self.lambda_, done_t=rollout.done
        )
        steps, optimizer = Steps.of(rollout, v_tm1, advantage), make_optimizer(self, context)

        def sgd_step(carry: tuple, row: tuple[Array, Array]) -> tuple[tuple, Metrics]:
            (weights, opt_state), key, batch = carry, row[0], steps.flat(row[1])

            def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
                return self.batch_loss(key, env, state.params | {"params": weights}, batch)

            grads, metrics = jax.grad(loss_fn, has_aux=True)(weights)
            return optimizer.step(weights, opt_state, grads, loss_fn), metrics

        # Optimize the loss for K epochs, in minibatches of steps or, if recurrent, of sequences.
        rows = minibatches.shuffled(self, key, steps.done.shape[1])
        carry = state.params["params"], state.opt_state
        (weights, opt_state), metrics = trees.scan_rows(sgd_step, carry, rows)

        # θ_old ← θ: the next rollout acts on these weights, and notes their log-probabilities.
        params = network.normalized_by(key, state.params | {"params": weights}, rollout)
        metrics = minibatches.averaged(metrics, len(rows[0]))
        return OnPolicyState(params, opt_state, reward_scale), metrics

    def check(self, env: Environment) -> None:
        """Refuses minibatches of unequal size."""
        super().check(env)
        if self.recurrent:
            minibatches.require_equal(self, self.num_envs, "a recurrent network's num_envs")
        else:
            minibatches.require_equal(self, self.rollout_size)
