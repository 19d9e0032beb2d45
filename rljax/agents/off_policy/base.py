"""What DDPG, TD3 and SAC share: an actor, critics of its actions, their targets and replay.

Actors and critics see actions in the unit box, ±1, whatever the environment's bounds are.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, networks
from rljax.agents.neural import Learner, Neural
from rljax.agents.replaying import MultiStep
from rljax.errors import InputError
from rljax.replay import Batch, Experience
from rljax.settings import UNIT, Range, setting
from rljax.spaces import Box
from rljax.types import Context, Environment, Metrics, PyTree, Transition

_RATE = Range(lambda x: 0 < x <= 1, "in (0, 1]")


class Learners(NamedTuple):
    """All that updates change."""

    actor: Learner
    critics: tuple[Learner, ...]
    target_critics: tuple[PyTree, ...]
    target_actor: PyTree = None  # DDPG's.
    log_temperature: Learner | None = None  # SAC's.


class State(NamedTuple):
    """All that an off-policy agent learns and stores."""

    learners: Learners
    experience: Experience

    @property
    def params(self) -> PyTree:
        """The actor's Flax variables."""
        return self.learners.actor.params


class Noise(NamedTuple):
    """One environment's next standard normal noise is `carried + fresh × a new draw`."""

    carried: Array  # [D]
    fresh: Array


class OffPolicy(MultiStep, Neural):
    """Learns the values of continuous actions from replay, and an actor that climbs them."""

    num_envs = 1
    updates_per_step = 1.0
    batch_size = 128
    learning_rate = 3e-3

    tau: float = setting(0.02, "τ: how far target networks move in each of their steps.", _RATE)
    twin_critics: bool = setting(
        True, "Learns two critics, and bootstraps from the lower.", static=True
    )
    noise_correlation: float = setting(
        0.0, "The correlation of exploration noise from one step to the next.", UNIT
    )

    outputs_per_action = 1  # Of the actor, for each number in an action.

    def policy(self, outputs: Array, noise: Array) -> Array:
        """The action, `[D]`, for the actor's outputs and standard normal noise."""
        raise NotImplementedError

    def learn(
        self, key: Array, context: Context, learners: Learners, batch: Batch, number: Array
    ) -> tuple[Learners, Metrics]:
        """Makes the update of this `number`, counting from zero."""
        raise NotImplementedError

    def has_action_input(self) -> bool:
        """The critics have."""
        return True

    def check(self, env: Environment) -> None:
        """Also refuses actions that are discrete or unbounded."""
        if not self.actions(env).is_bounded.all():
            raise InputError(
                f"{type(self).__name__} needs finite bounds on every action, "
                f"and {type(env).__name__} lacks some; PPO does without"
            )
        super().check(env)
        self.check_buffer(env)

    def actions(self, env: Environment) -> Box:
        """The environment's actions, which must be continuous."""
        if not isinstance(space := env.action_space, Box):
            raise InputError(
                f"{type(self).__name__} needs continuous actions, "
                f"but {type(env).__name__} has {space.n} discrete ones"
            )
        return space

    def init(self, key: Array, context: Context) -> State:
        """Draws each network from a key of its own, and starts with an empty replay."""
        env = context.env
        actor_key, *critic_keys = jax.random.split(key, 2 + self.twin_critics)
        actor = self.init_learner(actor_key, context, self.actor(env))
        action = jnp.zeros((1, self.actions(env).size), jnp.float32)
        critics = tuple(
            self.init_learner(key, context, self.critic(env), action) for key in critic_keys
        )
        learners = Learners(actor, critics, tuple(critic.params for critic in critics))
        return State(learners, Experience.empty(env, self.buffer_size, self.num_envs, self.n_step))

    def learned_parameters(self, state: State) -> PyTree:
        """The critics count too. A ReLU can keep their NaN from ever reaching the actor."""
        return state.params, [critic.params for critic in state.learners.critics]

    def initial_memory(self, context: Context) -> Noise:
        """An episode's first noise is all fresh."""
        return Noise(jnp.zeros(self.actions(context.env).size, jnp.float32), jnp.float32(1))

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Noise, obs: Array
    ) -> tuple[Array, Noise]:
        """Acts uniformly until learning starts, and then with noise. Evaluation has none."""
        space, outputs = self.actions(context.env), self.outputs(context.env, params, obs[None])[0]
        if not context.training:
            return space.from_unit(self.policy(outputs, 0 * memory.carried)), memory
        noise = memory.carried + memory.fresh * jax.random.normal(key, (space.size,), jnp.float32)
        uniform = jax.lax.erf(noise * 0.5**0.5)
        is_early = context.steps < self.learning_starts
        action = space.from_unit(jnp.where(is_early, uniform, self.policy(outputs, noise)))
        kept = jnp.float32(self.noise_correlation)
        return action, Noise(kept * noise, jnp.sqrt(1 - kept**2))

    def update(
        self, key: Array, context: Context, state: State, rollout: Transition
    ) -> tuple[State, Metrics]:
        """Stores the rollout, and makes the updates that it has earned."""
        experience = state.experience.add(self.clipped(rollout))

        def learn(learners: Learners, key: Array, number: Array) -> tuple[Learners, Metrics]:
            batch = experience.sample(key, self.batch_size, self.gamma)
            batch = batch._replace(action=self.actions(context.env).to_unit(batch.action))
            return self.learn(jax.random.fold_in(key, 1), context, learners, batch, number)

        learners, metrics = self.run_updates(
            key, context, learn, state.learners, experience.warm_up
        )
        return State(learners, experience), metrics

    def outputs(self, env: Environment, params: PyTree, obs: Array) -> Array:
        """The actor's outputs at observations `[B, ...]`."""
        return jnp.asarray(self.actor(env).apply(params, self.inputs(env, obs)))

    def critic_values(
        self,
        env: Environment,
        critics: list[PyTree] | tuple[PyTree, ...],
        obs: Array,
        action: Array,
    ) -> Array:
        """Each critic's values, `[B, K]`, of actions in the unit box, `[B, D]`."""
        critic, inputs = self.critic(env), self.inputs(env, obs)
        return jnp.hstack([jnp.asarray(critic.apply(x, inputs, action)) for x in critics])

    def train_critics(
        self, key: Array, context: Context, learners: Learners, batch: Batch, q_t: Array
    ) -> tuple[Learners, Metrics]:
        """Steps each critic towards the reward and the lowest of the next values, `[B, K]`."""

        def loss_fn(q: Array) -> tuple[Array, Metrics]:
            errors = losses.clipped_double_q_learning(q, batch.reward, batch.discount, q_t)
            loss = (batch.weight * losses.l2_loss(errors[:, 0])).mean()
            return loss, {"td_loss": loss, "q_value": q.mean()}

        network, keys = self.critic(context.env), jax.random.split(key, len(learners.critics))
        steps = [
            self.descend(key, context, critic, network, batch.obs, loss_fn, batch.action)
            for key, critic in zip(keys, learners.critics, strict=True)
        ]
        return learners._replace(critics=tuple(critic for critic, _ in steps)), steps[0][1]

    def follow(self, learners: Learners) -> Learners:
        """Moves the target critics a share `tau` of the way to the critics."""
        critics = tuple(critic.params for critic in learners.critics)
        return learners._replace(target_critics=self.blend(critics, learners.target_critics))

    def blend(self, variables: PyTree, targets: PyTree) -> PyTree:
        """Moves weights and batch statistics a share `tau` of the way. A counter is copied."""

        def move(new: Array, old: Array) -> Array:
            is_real = jnp.issubdtype(new.dtype, jnp.inexact)
            return (
                jnp.asarray(optax.incremental_update(new, old, self.tau), new.dtype)
                if is_real
                else new
            )

        return jax.tree.map(move, variables, targets)

    def actor(self, env: Environment) -> networks.Network:
        """The actor's network."""
        outputs = self.actions(env).size * self.outputs_per_action
        return networks.Network(self.torso(env), self.dense_layers(), outputs, networks.POLICY_GAIN)

    def critic(self, env: Environment) -> networks.Network:
        """Each critic's network."""
        return networks.Network(self.torso(env), self.dense_layers(takes_action=True), 1)
