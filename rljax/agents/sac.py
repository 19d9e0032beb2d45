"""SAC: Haarnoja et al. (2018), "Soft actor-critic algorithms and applications", algorithm 1."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, trees
from rljax.distributions import TanhGaussian, bounded_log_std
from rljax.errors import InputError
from rljax.parts import continuous, optimizers, units
from rljax.parts.approximators import Approximator, clip_rewards
from rljax.parts.continuous import CriticSettings, Noise
from rljax.parts.optimizers import make_optimizer
from rljax.parts.replaying import paced
from rljax.replay import Batch, Experience
from rljax.settings import NON_NEGATIVE, POSITIVE, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition

_LOG_STD_RANGE = -5.0, 2.0


class SACState(NamedTuple):
    """All that SAC learns and stores."""

    params: PyTree  # φ, the actor's.
    opt_state: optax.OptState
    critics: tuple[PyTree, ...]  # θ₁ and θ₂
    critic_opt_states: tuple[optax.OptState, ...]
    target_critics: tuple[PyTree, ...]  # θ̄₁ and θ̄₂
    log_temperature: Array  # log α, so that α stays positive.
    temperature_opt_state: optax.OptState
    replay: PyTree  # D, an `Experience`.


class SAC(CriticSettings):
    """A stochastic actor that seeks both value and entropy, at a learned temperature."""

    initial_temperature: float = setting(
        0.1, "α at the start: the worth of entropy, in the critics' unit.", POSITIVE
    )
    temperature_learning_rate: float = setting(
        1e-3, "Adam's step size for log α; zero keeps α fixed.", NON_NEGATIVE
    )
    target_entropy: float | None = setting(
        None, "The entropy that α aims for, within bounds of ±1; by default −1 a dimension."
    )

    has_stochastic_policy = scores_hold_in_bfloat16 = True

    def actor(self, env: Environment) -> Approximator:
        """The network that gives the mean and the spread of the policy π."""
        return continuous.actor_network(self, env, 2 * env.action_space.size)

    def critic(self, env: Environment) -> Approximator:
        """The network of each critic Q(s, a)."""
        return continuous.critic_network(self, env)

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """Draws the actor's weights. The statistics of observations and rewards go with them."""
        return self.actor(env).init(key) | units.reward_statistics(self)

    def init_critic(self, key: Array, env: Environment) -> PyTree:
        """Draws one critic's weights."""
        return self.critic(env).init(key, jnp.zeros((1, env.action_space.size), jnp.float32))

    def init(self, key: Array, context: Context) -> SACState:
        """Starts with random weights, target critics θ̄ = θ, and an empty replay."""
        env, optimizer = context.env, make_optimizer(self, context)
        actor_key, *critic_keys = jax.random.split(key, 2 + self.twin_critics)
        params = self.init_params(actor_key, env)
        critics = tuple(self.init_critic(key, env) for key in critic_keys)
        opt_state, *opt_states = (optimizer.init(x["params"]) for x in (params, *critics))
        replay = Experience.empty(env, self.buffer_size, self.num_envs, self.n_step)
        log_alpha = jnp.log(jnp.float32(self.initial_temperature))
        temperature = log_alpha, self._temperature_optimizer().init(log_alpha)
        return SACState(
            params, opt_state, critics, tuple(opt_states), critics, *temperature, replay
        )

    def distribution(self, outputs: Array) -> TanhGaussian:
        """The policy that the actor's outputs, `[..., 2D]`, stand for."""
        mean, spread = jnp.split(outputs, 2, -1)
        # The shift makes an output of zero a deviation of about a half.
        return TanhGaussian(mean, bounded_log_std(spread + 0.5, *_LOG_STD_RANGE))

    def initial_memory(self, context: Context) -> Noise:
        """The exploration noise starts anew in each episode."""
        return Noise.start(context.env)

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Noise, obs: PyTree
    ) -> tuple[Array, Noise]:
        """Draws a ~ π(·|s), or a uniform action until learning starts. Evaluation has no noise."""
        policy = self.distribution(self.actor(context.env)(params, trees.batch_of_one(obs))[0])
        noise, memory = memory.draw(self, key, context)
        return continuous.for_env(self, context, policy.from_noise(noise), noise), memory

    def target(self, key: Array, env: Environment, state: SACState, batch: Batch) -> Array:
        """What the critics learn, `[B]`: r + γ (min Q̄(s′, a′) − α log π(a′|s′)), with a′ ~ π."""
        policy = self.distribution(self.actor(env)(state.params, batch.next_obs))
        action, log_prob = policy.sample_and_log_prob(key)
        q_t = continuous.values(self.critic(env), state.target_critics, batch.next_obs, action)
        v_t = losses.soft_values(q_t, log_prob, jnp.exp(state.log_temperature)).min(-1)
        return losses.td_target(batch.reward, batch.discount, v_t)

    def critic_loss(
        self, key: Array, env: Environment, critic: PyTree, batch: Batch, target: Array
    ) -> tuple[Array, Metrics]:
        """J_Q of equation 5, for one critic: the mean of ½ (Q(s, a) − target)², and metrics."""
        q = self.critic(env).learning(key, critic, batch.obs, batch.action)[:, 0]
        loss = (batch.weight * losses.l2_loss(q, target)).mean()
        return loss, {"td_loss": loss, "q_value": q.mean()}

    def actor_loss(
        self, key: Array, env: Environment, params: PyTree, state: SACState, batch: Batch
    ) -> tuple[Array, Metrics]:
        """J_π of equation 9: the mean of α log π(a|s) − min Q(s, a), with a ~ π, and metrics."""
        outputs = self.actor(env).learning(jax.random.fold_in(key, 1), params, batch.obs)
        action, log_prob = self.distribution(outputs).sample_and_log_prob(key)
        q = continuous.values(self.critic(env), state.critics, batch.obs, action)
        alpha = jnp.exp(state.log_temperature)
        loss = losses.soft_policy_loss(q, log_prob, alpha).mean()
        return loss, {"entropy": -log_prob.mean(), "temperature": alpha}

    def update(
        self, key: Array, context: Context, state: SACState, rollout: Transition
    ) -> tuple[SACState, Metrics]:
        """Stores the rollout in D, and takes the gradient steps that it has earned."""
        env, optimizer = context.env, make_optimizer(self, context)
        rollout = clip_rewards(self, rollout)
        replay = state.replay.add(rollout)
        state = continuous.share_statistics(state._replace(replay=None), rollout)

        def train_critic(
            batch: Batch, y: Array, key: Array, critic: PyTree, opt_state: PyTree
        ) -> tuple:
            def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
                return self.critic_loss(key, env, critic | {"params": weights}, batch, y)

            grads, metrics = jax.grad(loss_fn, has_aux=True)(critic["params"])
            weights, opt_state = optimizer.step(critic["params"], opt_state, grads, loss_fn)
            tracked = self.critic(env).track(key, critic, batch.obs, batch.action)
            return tracked | {"params": weights}, opt_state, metrics

        def sgd_step(state: SACState, key: Array, _: Array) -> tuple[SACState, Metrics]:
            batch = continuous.sample(self, env, key, replay, state.params)
            target_key, critic_key, actor_key = jax.random.split(jax.random.fold_in(key, 1), 3)

            # θᵢ ← θᵢ − λ ∇J_Q(θᵢ), for each critic
            train = functools.partial(
                train_critic, batch, self.target(target_key, env, state, batch)
            )
            keys = jax.random.split(critic_key, len(state.critics))
            trained = map(train, keys, state.critics, state.critic_opt_states, strict=True)
            critics, opt_states, each = zip(*trained, strict=True)
            state = state._replace(critics=critics, critic_opt_states=opt_states)

            # φ ← φ − λ ∇J_π(φ)
            def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
                params = state.params | {"params": weights}
                return self.actor_loss(actor_key, env, params, state, batch)

            weights = state.params["params"]
            grads, actor_metrics = jax.grad(loss_fn, has_aux=True)(weights)
            weights, opt_state = optimizer.step(weights, state.opt_state, grads, loss_fn)
            params = self.actor(env).track(actor_key, state.params, batch.obs) | {"params": weights}

            # α ← α − λ ∇J(α), where J(α) = −α (log π + the target entropy): equation 18.
            aim = -env.action_space.size if self.target_entropy is None else self.target_entropy
            log_alpha, log_prob = state.log_temperature, -actor_metrics["entropy"]
            grad = jax.grad(losses.temperature_loss)(log_alpha, log_prob, aim)
            temperature = self._temperature_optimizer().step(
                log_alpha, state.temperature_opt_state, grad
            )

            # θ̄ᵢ ← τ θᵢ + (1 − τ) θ̄ᵢ
            targets = continuous.moving_average(critics, state.target_critics, self.tau)
            learned = SACState(params, opt_state, critics, opt_states, targets, *temperature, None)
            return learned, each[0] | actor_metrics

        state, metrics = paced(self, context, key, sgd_step, state, replay.warm_up)
        return state._replace(replay=replay), continuous.in_own_units(metrics, state.params)

    def learned_parameters(self, state: SACState) -> PyTree:
        """The critics count too. A ReLU can keep their NaN from ever reaching the actor."""
        return state.params, state.critics

    def _temperature_optimizer(self) -> optimizers.Optimizer:
        return optimizers.Optimizer(optimizers.build("adam", self.temperature_learning_rate))

    def unused_settings(self) -> dict[str, str]:
        """The target of a temperature that is fixed."""
        is_learned = bool(self.temperature_learning_rate)
        unused = {} if is_learned else {"target_entropy": "temperature_learning_rate"}
        return super().unused_settings() | unused

    def check(self, env: Environment) -> None:
        """Refuses a target that no policy reaches, for which α would grow without end."""
        super().check(env)
        most = env.action_space.size * math.log(2)
        if self.target_entropy is not None and self.target_entropy >= most:
            raise InputError(
                f"target_entropy must be below {most:.3g}, which uniform actions have, "
                f"not {self.target_entropy}"
            )
