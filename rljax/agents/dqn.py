"""DQN: Mnih et al. (2015), "Human-level control through deep reinforcement learning"."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, networks, optimizers, policies, schedules
from rljax.errors import InputError
from rljax.replay import Replay
from rljax.settings import NON_NEGATIVE, POSITIVE, UNIT, Range, setting
from rljax.types import (
    Agent,
    Context,
    Environment,
    Metrics,
    PyTree,
    Transition,
    blank_transition,
    count_actions,
)

_PACE = Range(lambda x: 1e-4 <= x <= 1e3, "in [0.0001, 1000]")


class DQNState(NamedTuple):
    """All that DQN learns and stores."""

    params: PyTree  # The Q-network's Flax variables.
    target_params: PyTree
    opt_state: optax.OptState
    replay: Replay


class DQN(Agent):
    """Q-learning with a neural network, experience replay and a target network."""

    learning_rate: float = setting(1e-2, "The optimizer's step size at the start.", NON_NEGATIVE)
    learning_rate_decay: float = setting(
        1.0, "The share of the learning rate that is gone by the end, linearly.", UNIT
    )
    gamma: float = setting(0.998, "The discount factor.", UNIT)
    epsilon_start: float = setting(1.0, "The chance of a random action at the start.", UNIT)
    epsilon_end: float = setting(0.3, "The chance of a random action after annealing.", UNIT)
    epsilon_fraction: float = setting(0.1, "The share of the run over which ε anneals.", UNIT)
    target_period: int = setting(400, "Steps between copies to the target network.", POSITIVE)
    learning_starts: int = setting(1000, "Steps before the first update.", NON_NEGATIVE)
    updates_per_step: float = setting(
        0.1, "Gradient updates for each environment step.", _PACE, static=True
    )
    num_envs: int = setting(10, "Environments that are stepped together.", POSITIVE, static=True)
    rollout_length: int = setting(
        1, "Steps of each environment between rounds of updates.", POSITIVE, static=True
    )
    batch_size: int = setting(64, "Transitions in each update.", POSITIVE, static=True)
    buffer_size: int = setting(100_000, "Transitions that replay holds.", POSITIVE, static=True)
    loss: str = setting("squared", "The loss on the TD error.", choices=("squared", "huber"))
    huber_delta: float = setting(1.0, "The error at which Huber's loss turns linear.", POSITIVE)
    optimizer: optimizers.Optimizer = setting(
        "adam", "The optax optimizer.", choices=optimizers.OPTIMIZERS
    )
    max_grad_norm: float | None = setting(None, "Clips gradients to this global norm.", POSITIVE)
    hidden: tuple[int, ...] = setting(
        (64, 64), "Widths of the hidden layers.", POSITIVE, static=True
    )
    activation: str = setting("relu", "Their activation.", choices=networks.ACTIVATIONS)
    network: nn.Module | None = setting(None, "A torso to use in place of those.", static=True)
    scale_observations: bool = setting(
        True, "Divides each bounded observation by its larger bound.", static=True
    )

    def check(self, env: Environment) -> None:
        """Refuses continuous actions and settings that contradict each other."""
        count_actions(self, env)
        Replay.check_room(self.buffer_size, self.num_envs * self.rollout_length, self.batch_size)
        if not isinstance(self.network, nn.Module | None):
            raise InputError(f"network must be an instance of a Flax module, not {self.network!r}")
        rate = self.learning_rate, self.learning_rate_decay
        if optimizers.is_finished(self.optimizer) and rate != (
            DQN.learning_rate,
            DQN.learning_rate_decay,
        ):
            raise InputError(
                "learning_rate cannot reach a finished optimizer; "
                "pass a function of the rate, such as optimizer=optax.adam"
            )

    def init(self, key: Array, context: Context) -> DQNState:
        """Draws the network, and starts with an equal target network and an empty replay."""
        item = blank_transition(context.env)
        replay = Replay.empty(item, -(-self.buffer_size // self.num_envs), self.num_envs)
        params = self._network(context.env).init(key, self._inputs(context.env, item.obs[None]))
        return DQNState(params, params, self._optimizer(context).init(params["params"]), replay)

    def q_values(self, env: Environment, params: PyTree, obs: Array) -> Array:
        """The value of every action, `[B, A]`, at observations `[B, ...]`."""
        return jnp.asarray(self._network(env).apply(params, self._inputs(env, obs)))

    def act(
        self, key: Array, context: Context, params: PyTree, memory: None, obs: Array
    ) -> tuple[Array, None]:
        """Acts ε-greedily in training, and greedily in evaluation."""
        epsilon = context.training * schedules.anneal(
            self.epsilon_start, self.epsilon_end, context.progress, self.epsilon_fraction
        )
        q = self.q_values(context.env, params, obs[None])[0]
        return policies.epsilon_greedy(key, q, epsilon, context.env.action_mask(obs)), None

    def update(
        self, key: Array, context: Context, state: DQNState, rollout: Transition
    ) -> tuple[DQNState, Metrics]:
        """Stores the rollout, learns from replayed batches, and syncs the target when it is due."""
        replay, stride = state.replay.add(rollout), self.num_envs * self.rollout_length

        def learn(
            learner: tuple[PyTree, PyTree], key: Array
        ) -> tuple[tuple[PyTree, PyTree], Metrics]:
            params, opt_state = learner
            batch = replay.sample(key, self.batch_size)

            def loss_fn(weights: PyTree) -> tuple[Array, tuple[PyTree, Metrics]]:
                online = {**params, "params": weights}
                return self._loss(key, context.env, online, state.target_params, batch)

            weights, opt_state, (statistics, metrics) = optimizers.descend(
                self._optimizer(context), loss_fn, params["params"], opt_state
            )
            return ({**statistics, "params": weights}, opt_state), metrics

        (params, opt_state), metrics = schedules.paced_updates(
            learn,
            (state.params, state.opt_state),
            key,
            steps=context.steps,
            stride=stride,
            learning_starts=self.learning_starts,
            updates_per_step=self.updates_per_step,
        )
        sync = schedules.crossed(self.target_period, context.steps, stride)
        target_params = jax.lax.cond(sync, lambda: params, lambda: state.target_params)
        return DQNState(params, target_params, opt_state, replay), metrics

    def _loss(
        self, key: Array, env: Environment, params: PyTree, target_params: PyTree, batch: Transition
    ) -> tuple[Array, tuple[PyTree, Metrics]]:
        q_tm1, statistics = self._network(env).apply(
            params,
            self._inputs(env, batch.obs),
            train=True,
            rngs=jax.random.fold_in(key, 1),
            mutable=[collection for collection in params if collection != "params"],
        )
        q_t = self.q_values(env, target_params, batch.next_obs)
        q_t = policies.mask_values(q_t, jax.vmap(env.action_mask)(batch.next_obs))
        error = losses.q_learning(
            q_tm1, batch.action, batch.reward, batch.discount(self.gamma), q_t
        )
        if self.loss == "huber":
            loss = losses.huber_loss(error, self.huber_delta).mean()
        else:
            loss = losses.l2_loss(error).mean()
        q_value = losses.select_action(q_tm1, batch.action).mean()
        return loss, (statistics, {"td_loss": loss, "q_value": q_value})

    def _network(self, env: Environment) -> nn.Module:
        torso = self.network or networks.MLP(self.hidden, self.activation)
        return networks.QNetwork(torso, count_actions(self, env))

    def _inputs(self, env: Environment, obs: Array) -> Array:
        return networks.encode(env.observation_space, obs, self.scale_observations)

    def _optimizer(self, context: Context) -> optax.GradientTransformationExtraArgs:
        rate = self.learning_rate * (1 - self.learning_rate_decay * context.progress)
        return optimizers.build(self.optimizer, rate, self.max_grad_norm)
