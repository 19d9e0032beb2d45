"""DDPG: Lillicrap et al. (2016), "Continuous control with deep reinforcement learning".

TD3 (Fujimoto et al., 2018) turns on three more of its choices.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, trees
from rljax.parts import continuous, units
from rljax.parts.approximators import Approximator, clip_rewards
from rljax.parts.continuous import CriticSettings, Noise
from rljax.parts.optimizers import make_optimizer
from rljax.parts.replaying import paced
from rljax.replay import Batch, Experience
from rljax.settings import NON_NEGATIVE, POSITIVE, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition

_SATURATED = 3.0  # Its tanh is 0.995. Further out, the critic's gradient hardly gets through.


class DDPGState(NamedTuple):
    """All that DDPG learns and stores."""

    params: PyTree  # The actor's.
    opt_state: optax.OptState
    critics: tuple[PyTree, ...]
    critic_opt_states: tuple[optax.OptState, ...]
    target_critics: tuple[PyTree, ...]
    target_actor: PyTree
    replay: PyTree  # An `Experience`.


class DDPG(CriticSettings):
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

    def actor(self, env: Environment) -> Approximator:
        """The network whose tanh is the policy μ(s)."""
        return continuous.actor_network(self, env, env.action_space.size)

    def critic(self, env: Environment) -> Approximator:
        """The network of each critic Q(s, a)."""
        return continuous.critic_network(self, env)

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """Draws the actor's weights. The statistics of observations and rewards go with them."""
        return self.actor(env).init(key) | units.reward_statistics(self)

    def init_critic(self, key: Array, env: Environment) -> PyTree:
        """Draws one critic's weights."""
        return self.critic(env).init(key, jnp.zeros((1, env.action_space.size), jnp.float32))

    def init(self, key: Array, context: Context) -> DDPGState:
        """Starts with random weights, equal target networks, and an empty replay."""
        env, optimizer = context.env, make_optimizer(self, context)
        actor_key, *critic_keys = jax.random.split(key, 2 + self.twin_critics)
        params = self.init_params(actor_key, env)
        critics = tuple(self.init_critic(key, env) for key in critic_keys)
        opt_state, *opt_states = (optimizer.init(x["params"]) for x in (params, *critics))
        replay = Experience.empty(env, self.buffer_size, self.num_envs, self.n_step)
        return DDPGState(params, opt_state, critics, tuple(opt_states), critics, params, replay)

    def initial_memory(self, context: Context) -> Noise:
        """The exploration noise starts anew in each episode."""
        return Noise.start(context.env)

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Noise, obs: PyTree
    ) -> tuple[Array, Noise]:
        """Takes μ(s) with noise added. Evaluation has none."""
        noise, memory = memory.draw(self, key, context)
        action = jnp.tanh(self.actor(context.env)(params, trees.batch_of_one(obs))[0])
        action += self.exploration_noise * noise
        return continuous.for_env(self, context, action, noise), memory

    def target(self, key: Array, env: Environment, state: DDPGState, batch: Batch) -> Array:
        """What the critics learn, `[B]`: r + γ min Q′(s′, μ′(s′) + clipped noise)."""
        action = jnp.tanh(self.actor(env)(state.target_actor, batch.next_obs))
        noise = self.target_noise * jax.random.normal(key, action.shape, action.dtype)
        action = (action + noise.clip(-self.target_noise_clip, self.target_noise_clip)).clip(-1, 1)
        q_t = continuous.values(self.critic(env), state.target_critics, batch.next_obs, action)
        return losses.td_target(batch.reward, batch.discount, q_t.min(-1))

    def critic_loss(
        self, key: Array, env: Environment, critic: PyTree, batch: Batch, target: Array
    ) -> tuple[Array, Metrics]:
        """One critic's whole loss, the mean of ½ (Q(s, a) − target)², and metrics."""
        q = self.critic(env).learning(key, critic, batch.obs, batch.action)[:, 0]
        loss = (batch.weight * losses.l2_loss(q, target)).mean()
        return loss, {"td_loss": loss, "q_value": q.mean()}

    def actor_loss(
        self, key: Array, env: Environment, params: PyTree, state: DDPGState, batch: Batch
    ) -> tuple[Array, Metrics]:
        """The actor's whole loss, the mean of −Q₁(s, μ(s)) and of a penalty, and metrics."""
        outputs = self.actor(env).learning(key, params, batch.obs)
        q = self.critic(env)(state.critics[0], batch.obs, jnp.tanh(outputs))
        penalty = losses.l2_loss(jax.nn.relu(jnp.abs(outputs) - _SATURATED)).sum(-1)
        return self.saturation_weight * penalty.mean() - q.mean(), {}

    def update(
        self, key: Array, context: Context, state: DDPGState, rollout: Transition
    ) -> tuple[DDPGState, Metrics]:
        """Stores the rollout, and takes the gradient steps that it has earned."""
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

        def train_actor(key: Array, batch: Batch, state: DDPGState) -> tuple[DDPGState, Metrics]:
            def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
                return self.actor_loss(key, env, state.params | {"params": weights}, state, batch)

            weights = state.params["params"]
            grads, metrics = jax.grad(loss_fn, has_aux=True)(weights)
            weights, opt_state = optimizer.step(weights, state.opt_state, grads, loss_fn)
            params = self.actor(env).track(key, state.params, batch.obs) | {"params": weights}
            old = state.target_critics, state.target_actor
            critics, actor = continuous.moving_average((state.critics, params), old, self.tau)
            state = state._replace(params=params, opt_state=opt_state)
            return state._replace(target_critics=critics, target_actor=actor), metrics

        def sgd_step(state: DDPGState, key: Array, number: Array) -> tuple[DDPGState, Metrics]:
            batch = continuous.sample(self, env, key, replay, state.params)
            target_key, critic_key, actor_key = jax.random.split(jax.random.fold_in(key, 1), 3)

            # Each critic takes a step towards the same target.
            train = functools.partial(
                train_critic, batch, self.target(target_key, env, state, batch)
            )
            keys = jax.random.split(critic_key, len(state.critics))
            trained = map(train, keys, state.critics, state.critic_opt_states, strict=True)
            critics, opt_states, (metrics, *_) = zip(*trained, strict=True)
            state = state._replace(critics=critics, critic_opt_states=opt_states)

            # The actor and the target networks take theirs once in `policy_delay` updates.
            is_due = (number + 1) % self.policy_delay == 0
            state, more = trees.if_due(
                is_due, functools.partial(train_actor, actor_key, batch), state
            )
            return state, metrics | {name: self.policy_delay * x for name, x in more.items()}

        state, metrics = paced(self, context, key, sgd_step, state, replay.warm_up)
        return state._replace(replay=replay), continuous.in_own_units(metrics, state.params)

    def learned_parameters(self, state: DDPGState) -> PyTree:
        """The critics count too. A ReLU can keep their NaN from ever reaching the actor."""
        return state.params, state.critics

    def unused_settings(self) -> dict[str, str]:
        """The limit on noise that is not there."""
        unused = {} if self.target_noise else {"target_noise_clip": "target_noise"}
        return super().unused_settings() | unused


class TD3(DDPG):
    """DDPG with twin critics, noise on the targets' actions, and a delayed actor."""

    twin_critics = True
    target_noise = 0.2
    policy_delay = 2
