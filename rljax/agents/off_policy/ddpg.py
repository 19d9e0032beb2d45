"""DDPG: Lillicrap et al. (2016), "Continuous control with deep reinforcement learning".

TD3 (Fujimoto et al., 2018) turns on three more of its choices.
"""

import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses
from rljax.agents.off_policy.base import Learners, OffPolicy, State
from rljax.replay import Batch
from rljax.settings import NON_NEGATIVE, POSITIVE, setting
from rljax.types import Context, Metrics

_SATURATED = 3.0  # Its tanh is 0.995. Further out, the critic's gradient hardly gets through.


class DDPG(OffPolicy):
    """A deterministic actor that follows its critic's gradient, and explores by added noise."""

    twin_critics = False

    exploration_noise: float = setting(
        0.1, "The deviation of the noise on actions, where their bounds are ±1.", NON_NEGATIVE
    )
    target_noise: float = setting(
        0.0, "The deviation of the noise on the actions that targets value.", NON_NEGATIVE
    )
    target_noise_clip: float = setting(0.5, "The limit on that noise.", POSITIVE)
    policy_delay: int = setting(
        1, "Updates of the critics for each one of the actor and the targets.", POSITIVE
    )
    saturation_weight: float = setting(
        0.01, "The penalty on an actor's output beyond ±3, where its tanh is flat.", NON_NEGATIVE
    )

    def unused_settings(self) -> dict[str, str]:
        """Also the limit on noise that is not there."""
        unused = {} if self.target_noise else {"target_noise_clip": "target_noise"}
        return super().unused_settings() | unused

    def init(self, key: Array, context: Context) -> State:
        """The actor has a target network too."""
        state = super().init(key, context)
        return state._replace(learners=state.learners._replace(target_actor=state.params))

    def policy(self, outputs: Array, noise: Array) -> Array:
        """The actor's own action, and the noise."""
        return jnp.tanh(outputs) + self.exploration_noise * noise

    def learn(
        self, key: Array, context: Context, learners: Learners, batch: Batch, number: Array
    ) -> tuple[Learners, Metrics]:
        """Trains the critics and, when their turn comes, the actor and the targets."""
        env = context.env
        noise_key, critic_key, actor_key = jax.random.split(key, 3)
        action = jnp.tanh(self.outputs(env, learners.target_actor, batch.next_obs))
        noise = self.target_noise * jax.random.normal(noise_key, action.shape, action.dtype)
        action = (action + noise.clip(-self.target_noise_clip, self.target_noise_clip)).clip(-1, 1)
        q_t = self.critic_values(env, learners.target_critics, batch.next_obs, action)
        learners, metrics = self.train_critics(critic_key, context, learners, batch, q_t)

        is_due = (number + 1) % self.policy_delay == 0
        learners = jax.lax.cond(
            is_due, lambda x: self._train_actor(actor_key, context, x, batch), lambda x: x, learners
        )
        return learners, metrics

    def _train_actor(
        self, key: Array, context: Context, learners: Learners, batch: Batch
    ) -> Learners:
        env, critic = context.env, learners.critics[0].params

        def loss_fn(outputs: Array) -> tuple[Array, None]:
            action = jnp.tanh(outputs)
            dqda = jax.grad(lambda a: self.critic_values(env, [critic], batch.obs, a).sum())(action)
            excess = jax.nn.relu(jnp.abs(outputs) - _SATURATED)
            loss = losses.dpg_loss(action, dqda) + self.saturation_weight * losses.l2_loss(excess)
            return loss.sum(-1).mean(), None

        actor, _ = self.descend(key, context, learners.actor, self.actor(env), batch.obs, loss_fn)
        target_actor = self.blend(actor.params, learners.target_actor)
        return self.follow(learners._replace(actor=actor, target_actor=target_actor))


class TD3(DDPG):
    """DDPG with twin critics, noise on the targets' actions, and a delayed actor."""

    twin_critics = True
    target_noise = 0.2
    policy_delay = 2
