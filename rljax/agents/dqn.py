"""DQN: Mnih et al. (2015), "Human-level control through deep reinforcement learning".

Each of its extensions is an independent choice. Rainbow (Hessel et al., 2018) takes six at once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import heads, losses, networks, policies, schedules, trees
from rljax.agents import largest_rewards
from rljax.agents.dqn_settings import DQNSettings
from rljax.agents.neural import Learner
from rljax.errors import InputError
from rljax.replay import Batch, Experience
from rljax.types import Context, Environment, Metrics, PyTree, Transition, count_actions


class DQNState(NamedTuple):
    """All that DQN learns and stores."""

    params: PyTree  # The Q-network's Flax variables, with the rewards that C51's atoms follow.
    target_params: PyTree  # None without a target network.
    opt_state: optax.OptState
    experience: Experience


class DQN(DQNSettings):
    """Q-learning with a neural network, experience replay and a target network."""

    def init(self, key: Array, context: Context) -> DQNState:
        """Draws the network, and starts with an equal target network and an empty replay."""
        params, opt_state = self.init_learner(key, context, self._network(context.env))
        if self.head == "categorical" and (self.min_return is None or self.max_return is None):
            params = largest_rewards.start(params)
        size = self.buffer_size if self.replay else self.rollout_size
        experience = Experience.empty(
            context.env, size, self.num_envs, self.n_step, self.prioritized
        )
        return DQNState(params, params if self.target_network else None, opt_state, experience)

    def q_values(self, env: Environment, params: PyTree, obs: Array) -> Array:
        """The value of every action, `[B, A]`, at observations `[B, ...]`, without noise."""
        return self._head(env, params).values(self._outputs(None, env, params, obs))

    def act(
        self, key: Array, context: Context, params: PyTree, memory: None, obs: Array
    ) -> tuple[Array, None]:
        """Acts ε-greedily in training. In evaluation it is greedy, and has no noise."""
        env, noise_key = context.env, jax.random.fold_in(key, 0) if context.training else None
        q = self._head(env, params).values(self._outputs(noise_key, env, params, obs[None]))[0]
        return policies.epsilon_greedy(key, q, self.epsilon(context), env.action_mask(obs)), None

    def update(
        self, key: Array, context: Context, state: DQNState, rollout: Transition
    ) -> tuple[DQNState, Metrics]:
        """Stores the rollout, learns, and syncs the target when it is due."""
        rollout = self.clipped(rollout)
        params = largest_rewards.add(state.params, rollout)
        state = state._replace(params=params, experience=state.experience.add(rollout))
        learn = self._learn_from_replay if self.replay else self._learn_incrementally
        state, metrics = learn(key, context, state)
        if self.target_network:
            sync = schedules.crossed(self.target_period, context.steps, self.rollout_size)
            target_params = jax.lax.cond(sync, lambda: state.params, lambda: state.target_params)
            state = state._replace(target_params=target_params)
        return state, metrics

    def td_loss(
        self, q_tm1: Array, a_tm1: Array, r_t: Array, discount_t: Array, q_t: Array, selector: Array
    ) -> Array:
        """Each transition's loss, `[B]`. Override it to try your own, under the scalar head.

        Values are `[B, A]`: `q_t` is the target network's, and `selector` picks the next action.
        """
        error = losses.double_q_learning(q_tm1, a_tm1, r_t, discount_t, q_t, selector)
        if self.loss == "huber":
            return losses.huber_loss(error, self.huber_delta)
        return losses.l2_loss(error)

    def check_hooks(self) -> None:
        """Also refuses a `td_loss` of your own under a head that would never call it."""
        super().check_hooks()
        if self.head != "scalar" and type(self).td_loss is not DQN.td_loss:
            raise InputError(
                f"{type(self).__name__}'s td_loss has no effect without head=scalar, "
                f"because head={self.head} has a loss of its own"
            )

    def _learn_from_replay(
        self, key: Array, context: Context, state: DQNState
    ) -> tuple[DQNState, Metrics]:
        exponent = schedules.anneal(self.importance_exponent, 1.0, context.progress)

        def learn(carry: tuple[Learner, PyTree], key: Array, _: Array) -> tuple[PyTree, Metrics]:
            experience = state.experience.replace(priorities=carry[1])
            batch = experience.sample(key, self.batch_size, self.gamma, exponent)
            network_key = jax.random.fold_in(key, 1)
            learner, errors, metrics = self._learn(network_key, context, carry[0], state, batch)
            experience = experience.reprioritize(batch, errors, self.priority_exponent)
            return (learner, experience.priorities), metrics

        carry = Learner(state.params, state.opt_state), state.experience.priorities
        (learner, priorities), metrics = self.run_updates(
            key, context, learn, carry, state.experience.warm_up
        )
        experience = state.experience.replace(priorities=priorities)
        return state._replace(**learner._asdict(), experience=experience), metrics

    def _learn_incrementally(
        self, key: Array, context: Context, state: DQNState
    ) -> tuple[DQNState, Metrics]:
        def learn(learner: Learner, age: Array) -> tuple[Learner, Metrics]:
            batch = state.experience.newest(age, self.gamma)
            learner, _, metrics = self._learn(
                jax.random.fold_in(key, age), context, learner, state, batch
            )
            return learner, metrics

        oldest_first = jnp.arange(self.rollout_length)[::-1]
        learner, metrics = trees.scan_rows(
            learn, Learner(state.params, state.opt_state), oldest_first
        )
        count = {"updates": jnp.int32(self.rollout_length), "averaged": True}
        return state._replace(**learner._asdict()), jax.tree.map(jnp.mean, metrics) | count

    def _learn(
        self, key: Array, context: Context, learner: Learner, state: DQNState, batch: Batch
    ) -> tuple[Learner, Array, Metrics]:
        """One gradient step. Also returns each transition's error."""
        env, head = context.env, self._head(context.env, learner.params)
        target_key, selector_key, online_key = jax.random.split(key, 3)
        target_params = state.target_params if self.target_network else learner.params
        target_head = self._head(env, target_params)
        targets = self._outputs(target_key, env, target_params, batch.next_obs)
        if self.double:
            selector = head.values(self._outputs(selector_key, env, learner.params, batch.next_obs))
        else:
            selector = target_head.values(targets)
        selector = policies.mask_values(selector, jax.vmap(env.action_mask)(batch.next_obs))

        def loss_fn(outputs: Array) -> tuple[Array, tuple[Array, Metrics]]:
            step = batch.action, batch.reward, batch.discount
            each, errors = head.loss(outputs, step, target_head, targets, selector)
            loss = (batch.weight * each).mean()
            q_value = losses.select_action(head.values(outputs), batch.action).mean()
            return loss, (errors, {"td_loss": loss, "q_value": q_value})

        learner, (errors, metrics) = self.descend(
            online_key, context, learner, self._network(env), batch.obs, loss_fn
        )
        return learner, errors, metrics

    def _outputs(self, key: Array | None, env: Environment, params: PyTree, obs: Array) -> Array:
        rngs = {} if key is None else {"noise": key}
        return jnp.asarray(self._network(env).apply(params, self.inputs(env, obs), rngs=rngs))

    def _network(self, env: Environment) -> networks.QNetwork:
        return networks.QNetwork(
            self.torso(env),
            self.dense_layers(
                self.action_input, noisy=self.noisy, initial_noise=self.initial_noise
            ),
            count_actions(self, env),
            1 if self.head == "scalar" else self.num_atoms,
            self.dueling,
            self.action_input,
        )

    def _head(self, env: Environment, params: PyTree) -> heads.Head:
        if self.head == "categorical":
            return heads.Categorical(*self.return_range(env, params), self.num_atoms)
        if self.head == "quantile":
            return heads.Quantile(self.huber_delta, self.num_atoms)
        return heads.Scalar(self.td_loss)


class Rainbow(DQN):
    """DQN with double, dueling, prioritized, multi-step, distributional and noisy learning."""

    double = dueling = prioritized = noisy = True
    n_step = 3
    head = "categorical"
    epsilon_start = epsilon_end = 0.0
