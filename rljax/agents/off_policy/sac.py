"""SAC: Haarnoja et al. (2018), "Soft actor-critic algorithms and applications"."""

import math

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, optimizers
from rljax.agents.neural import Learner
from rljax.agents.off_policy.base import Learners, OffPolicy, State
from rljax.distributions import TanhGaussian, bounded_log_std
from rljax.errors import InputError
from rljax.replay import Batch
from rljax.settings import NON_NEGATIVE, POSITIVE, setting
from rljax.types import Context, Environment, Metrics

_LOG_STD_RANGE = -5.0, 2.0


class SAC(OffPolicy):
    """A stochastic actor that seeks both value and entropy, at a learned temperature."""

    initial_temperature: float = setting(1.0, "α at the start: the worth of entropy.", POSITIVE)
    temperature_learning_rate: float = setting(
        1e-3, "Adam's step size for log α; zero keeps α fixed.", NON_NEGATIVE
    )
    target_entropy: float | None = setting(
        None, "The entropy that α aims for, within bounds of ±1; by default −1 a dimension."
    )

    outputs_per_action = 2

    def unused_settings(self) -> dict[str, str]:
        """Also the target of a temperature that is fixed."""
        is_learned = self.temperature_learning_rate > 0
        unused = {} if is_learned else {"target_entropy": "temperature_learning_rate"}
        return super().unused_settings() | unused

    def check(self, env: Environment) -> None:
        """Also refuses a target that no policy reaches, for which α would grow without end."""
        super().check(env)
        most = self.actions(env).size * math.log(2)
        if self.target_entropy is not None and self.target_entropy >= most:
            raise InputError(
                f"target_entropy must be below {most:.3g}, which uniform actions have, "
                f"not {self.target_entropy}"
            )

    def init(self, key: Array, context: Context) -> State:
        """The temperature is learned as its logarithm, which keeps it positive."""
        state, start = super().init(key, context), jnp.log(jnp.float32(self.initial_temperature))
        log_temperature = Learner(start, self._temperature_optimizer().init(start))
        return state._replace(learners=state.learners._replace(log_temperature=log_temperature))

    def distribution(self, outputs: Array) -> TanhGaussian:
        """The policy that the actor's outputs, `[..., 2D]`, stand for."""
        mean, spread = jnp.split(outputs, 2, -1)
        return TanhGaussian(mean, bounded_log_std(spread + 0.5, *_LOG_STD_RANGE))

    def policy(self, outputs: Array, noise: Array) -> Array:
        """A sample of the policy."""
        return self.distribution(outputs).from_noise(noise)

    def learn(
        self, key: Array, context: Context, learners: Learners, batch: Batch, number: Array
    ) -> tuple[Learners, Metrics]:
        """Trains the critics, the actor and the temperature in turn."""
        assert learners.log_temperature is not None
        env, temperature = context.env, jnp.exp(learners.log_temperature.params)
        next_key, critic_key, sample_key, actor_key = jax.random.split(key, 4)

        policy = self.distribution(self.outputs(env, learners.actor.params, batch.next_obs))
        action, log_prob = policy.sample_and_log_prob(next_key)
        q_t = self.critic_values(env, learners.target_critics, batch.next_obs, action)
        q_t = losses.soft_values(q_t, log_prob, temperature)
        learned, metrics = self.train_critics(critic_key, context, learners, batch, q_t)

        def loss_fn(outputs: Array) -> tuple[Array, Array]:
            action, log_prob = self.distribution(outputs).sample_and_log_prob(sample_key)
            q = self.critic_values(env, [x.params for x in learned.critics], batch.obs, action)
            return losses.soft_policy_loss(q, log_prob, temperature).mean(), log_prob.mean()

        actor, log_prob = self.descend(
            actor_key, context, learners.actor, self.actor(env), batch.obs, loss_fn
        )

        target = -self.actions(env).size if self.target_entropy is None else self.target_entropy
        *log_temperature, _ = optimizers.descend(
            self._temperature_optimizer(),
            lambda x: (losses.temperature_loss(x, log_prob, target), None),
            *learners.log_temperature,
        )
        learned = learned._replace(actor=actor, log_temperature=Learner(*log_temperature))
        return self.follow(learned), metrics | {"entropy": -log_prob, "temperature": temperature}

    def _temperature_optimizer(self) -> optax.GradientTransformationExtraArgs:
        return optimizers.build("adam", self.temperature_learning_rate, None)
