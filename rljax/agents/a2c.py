"""A2C: the synchronous form of Mnih et al. (2016), "Asynchronous methods for deep RL".

Its advantages are those of Schulman et al. (2016), "High-dimensional continuous control using
generalized advantage estimation".
"""

import jax
from jax import Array

from rljax import losses
from rljax.parts.actor_critic import (
    ActorCritic,
    AdvantageSettings,
    Memory,
    OnPolicyState,
    Steps,
    first_reward_scale,
    scale_rewards,
)
from rljax.parts.optimizers import make_optimizer
from rljax.types import Context, Environment, Metrics, PyTree, Transition


class A2C(AdvantageSettings):
    """An actor and a critic that take one gradient step for each short rollout."""

    num_envs = 16
    rollout_length = 8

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
        """The whole loss, −Â log π(a|s) with the critic's error and the entropy, and metrics."""
        network, advantage = self.actor_critic(env), batch.advantage
        policy, value, _ = network.predict(params, batch.obs, batch.memory, batch.done)
        if self.normalize_advantages:
            advantage = losses.standardize(advantage)
        policy_loss = losses.score_function_loss(policy.log_prob(batch.action), advantage).mean()
        value_loss, entropy = losses.l2_loss(value, batch.target).mean(), policy.entropy().mean()
        loss = policy_loss + self.value_weight * value_loss - self.entropy_weight * entropy
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}

    def update(
        self, key: Array, context: Context, state: OnPolicyState, rollout: Transition
    ) -> tuple[OnPolicyState, Metrics]:
        """Works out the advantages, and takes one step on the whole rollout."""
        env, network = context.env, self.actor_critic(context.env)
        reward_scale, rollout = scale_rewards(self, state.reward_scale, rollout)
        v_tm1, v_t = network.values(state.params, rollout)
        r_t, discount_t = rollout.reward, rollout.discount(self.gamma)
        advantage = losses.generalized_advantages(
            v_tm1, r_t, discount_t, v_t, self.lambda_, done_t=rollout.done
        )
        batch, optimizer = Steps.of(rollout, v_tm1, advantage).flat(), make_optimizer(self, context)

        def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
            return self.batch_loss(key, env, state.params | {"params": weights}, batch)

        grads, metrics = jax.grad(loss_fn, has_aux=True)(state.params["params"])
        weights, opt_state = optimizer.step(state.params["params"], state.opt_state, grads, loss_fn)
        params = network.normalized_by(key, state.params | {"params": weights}, rollout)
        return OnPolicyState(params, opt_state, reward_scale), metrics
