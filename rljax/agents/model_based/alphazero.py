"""AlphaZero: Silver et al. (2018), for one player, and with rewards along the way."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, networks, planning, policies, trees
from rljax.agents.bootstrap import next_values
from rljax.agents.neural import Learner, Neural
from rljax.agents.replaying import Replaying
from rljax.errors import InputError
from rljax.normalizers import Moments
from rljax.planning.chance import blank_state, chance_in
from rljax.planning.search import SEARCHES, was_tried
from rljax.replay import Replay
from rljax.settings import NON_NEGATIVE, POSITIVE, UNIT, setting
from rljax.types import (
    Context,
    Environment,
    Metrics,
    PyTree,
    Transition,
    blank_transition,
    count_actions,
)

_EPSILON_WITH_CHANCE = 0.1
_SMOOTHING = 0.1  # The uniform policy's share of a target.
_SHARPNESS = 40.0  # Logits for an advantage of the usual range. A search adds up to about 5.


class Params(NamedTuple):
    """All that acting needs. Networks give returns and rewards in units of their running size."""

    network: PyTree
    returns: Moments
    rewards: Moments
    ranges: Moments | None = None  # Of `Targets.action_values`, from the worst to the best.


class State(NamedTuple):
    """All that is learned and stored."""

    params: Params
    opt_state: optax.OptState
    replay: Replay  # Of transitions, with `Targets` as their memory.


class Targets(NamedTuple):
    """What the network should say of a state. `act` notes the search's own value."""

    action_weights: Array  # [A]
    value: Array
    action_values: Array | None = None  # [A]; kept only where outcomes are drawn.
    is_random: Array | None = None  # Whether a random action took the place of the search's.


class AlphaZero(Replaying, Neural):
    """Acts by a tree search in the true environment, and trains the network that guides it."""

    num_envs = 16
    rollout_length = 32
    learning_rate = 3e-3
    max_grad_norm = 5.0
    buffer_size = 4000  # Targets are worked out once, so old steps mislead.
    batch_size = 128
    updates_per_step = 1 / 16

    num_simulations: int = setting(8, "Actions that each search tries.", POSITIVE, static=True)
    num_outcomes: int = setting(
        8,
        "The most outcomes of an action that a simulation averages; 1 ignores chance.",
        POSITIVE,
        static=True,
    )
    epsilon: float | None = setting(
        None,
        "The share of random actions in training; by default 0.1 if there is chance, or else 0.",
        UNIT,
    )
    search: str = setting("gumbel", "How the search picks its branches.", choices=SEARCHES)
    lambda_: float = setting(1.0, "λ of the value's targets, over the searches' values.", UNIT)
    value_weight: float = setting(30.0, "The weight of the value's loss.", NON_NEGATIVE)

    unroll_steps = 0  # MuZero trains on sequences.

    def check(self, env: Environment) -> None:
        """Also refuses continuous actions, and a world that it cannot search."""
        count_actions(self, env)
        super().check(env)
        self.check_buffer(env)
        self.check_model(env)

    def check_model(self, env: Environment) -> None:
        """The true environment must be able to branch, and its rewards are not clipped."""
        if not env.can_branch:
            raise InputError(
                "AlphaZero searches copies of the environment's state, and a Gymnasium "
                "environment's cannot be copied; MuZero learns a model instead"
            )
        if self.reward_clip is not None:
            raise InputError("AlphaZero searches the true rewards, so it takes no reward_clip")

    def init(self, key: Array, context: Context) -> State:
        """Draws the network, and starts with an empty replay."""
        network, opt_state = self.init_learner(key, context, self.networks(context.env))
        step = blank_transition(context.env)._replace(memory=self.initial_memory(context))
        rows = Replay.rows_for(self.buffer_size, self.num_envs) + self.unroll_steps
        ranges = Moments.empty() if self.samples_outcomes(context.env) else None
        params = Params(network, Moments.empty(), Moments.empty(), ranges)
        return State(params, opt_state, Replay.empty(step, rows, self.num_envs))

    def initial_memory(self, context: Context) -> Targets:
        """A place for what the search finds."""
        each = jnp.zeros(count_actions(self, context.env), jnp.float32)
        action_values = each if self.samples_outcomes(context.env) else None
        is_random = None if self.random_share(context.env) is None else jnp.bool(False)
        return Targets(each, jnp.float32(0), action_values, is_random)

    def random_share(self, env: Environment) -> float | None:
        """ε, if there is one. Under chance, an action that was unlucky must be tried again."""
        if self.epsilon is None and self.count_outcomes(env) > 1:
            return _EPSILON_WITH_CHANCE
        return self.epsilon

    def act(
        self, key: Array, context: Context, params: Params, memory: Targets, obs: Array
    ) -> tuple[Array, Targets]:
        """Searches, with noise in training."""
        env, seen = context.env, self.represent(context.env, params, obs[None])[0]
        search_key, epsilon_key = jax.random.split(key)
        found = planning.tree_search(
            search_key,
            *self.world(context, params, seen),
            seen,
            lambda x: jax.tree.map(lambda y: y[0], self.predict(env, params, x[None])),
            num_simulations=self.num_simulations,
            num_outcomes=self.num_outcomes,
            gamma=self.gamma,
            search=self.search,
            explore=context.training,
            allowed=env.action_mask(obs),
        )
        action_values = None if params.ranges is None else found.action_values
        targets = Targets(found.action_weights, found.value, action_values)
        if (epsilon := self.random_share(env)) is None:
            return found.action, targets
        epsilon = epsilon if context.training else 0.0
        chosen = nn.one_hot(found.action, len(found.action_weights))
        action = policies.epsilon_greedy(epsilon_key, chosen, epsilon, env.action_mask(obs))
        return action, targets._replace(is_random=action != found.action)

    def update(
        self, key: Array, context: Context, state: State, rollout: Transition
    ) -> tuple[State, Metrics]:
        """Stores the rollout with its targets, and learns from replay."""
        env, params, rollout = context.env, state.params, self.clipped(rollout)
        errors = self.model_errors(env, params, trees.flatten_rows(rollout))
        returns, q = self.value_targets(env, params, rollout), rollout.memory.action_values
        replay = state.replay.add(rollout._replace(memory=rollout.memory._replace(value=returns)))
        params = params._replace(
            returns=params.returns.add(returns), rewards=params.rewards.add(rollout.reward)
        )
        if params.ranges is not None:
            ranges = q.max(-1) - q.min(-1, where=was_tried(q), initial=jnp.inf)
            params = params._replace(ranges=params.ranges.add(ranges))

        def learn(learner: Learner, key: Array, _: Array) -> tuple[Learner, Metrics]:
            first = replay.draw(key, self.batch_size, after=self.unroll_steps)
            window = replay.read(replay.shift(first, jnp.arange(self.unroll_steps + 1)[:, None]))
            learner, metrics = self.minimize(
                context, learner, lambda x: self.loss(env, params._replace(network=x), window)
            )
            return learner, metrics | errors

        learner, warm_up = (
            Learner(params.network, state.opt_state),
            self.unroll_steps * self.num_envs,
        )
        (network, opt_state), metrics = self.run_updates(key, context, learn, learner, warm_up)
        return State(params._replace(network=network), opt_state, replay), metrics

    def value_targets(self, env: Environment, params: Params, rollout: Transition) -> Array:
        """λ-returns, `[time, env]`. Where no search followed a step, the network stands in."""
        v_t = next_values(
            rollout,
            rollout.memory.value,
            lambda step: self.predict(env, params, self.represent(env, params, step.next_obs))[1],
        )
        r_t, discount_t = rollout.reward, rollout.discount(self.gamma)
        if (is_random := rollout.memory.is_random) is not None:
            # What follows a random action says nothing of the policy, so the search stands in.
            r_t = jnp.where(is_random, rollout.memory.value, r_t)
            discount_t = jnp.where(is_random, 0, discount_t)
        return losses.lambda_returns(r_t, discount_t, v_t, self.lambda_, done_t=rollout.done)

    def loss(self, env: Environment, params: Params, window: Transition) -> tuple[Array, Metrics]:
        """The loss, and its terms, on consecutive steps, `[unroll_steps + 1, B]`."""
        steps = trees.flatten_rows(window)
        terms = self.prediction_losses(env, params, self.represent(env, params, steps.obs), steps)
        terms = jax.tree.map(jnp.mean, terms)
        return terms["policy_loss"] + self.value_weight * terms["value_loss"], terms

    def prediction_losses(
        self, env: Environment, params: Params, seen: Array, steps: Transition
    ) -> Metrics:
        """How far the policy and the value at `seen` are from the steps' targets, each `[B]`."""
        logits, value = self.predict(env, params, seen)
        return {
            "policy_loss": self.policy_loss(env, params, logits, steps),
            "value_loss": losses.l2_loss((value - steps.memory.value) / params.returns.size),
        }

    def policy_loss(
        self, env: Environment, params: Params, logits: Array, steps: Transition
    ) -> Array:
        """How far logits `[B, A]` are from what the steps' searches found: `[B]`."""
        weights, q = steps.memory.action_weights, steps.memory.action_values
        if q is not None and params.ranges is not None:  # The outcomes were drawn.
            # A search favours the best action in its sample, so its policy would teach the action
            # that wins most often, however much it loses otherwise. The logits learn the actions'
            # values instead, up to a constant, and luck cancels over many searches.
            tried = was_tried(q)
            error = logits / _SHARPNESS - jnp.where(tried, q, 0) / params.ranges.size
            error -= (tried * error).sum(1, keepdims=True) / tried.sum(1, keepdims=True)
            return (tried * losses.l2_loss(error)).sum(1)
        if self.count_outcomes(env) > 1:
            # Noisy values settle slowly, so the search must stay able to overrule the policy.
            allowed = jax.vmap(env.action_mask)(steps.obs)
            uniform = nn.softmax(policies.mask_values(jnp.zeros_like(weights), allowed))
            weights += _SMOOTHING * (uniform - weights)
        return losses.search_policy_loss(logits, weights)

    def predict(self, env: Environment, params: Params, seen: Array) -> tuple[Array, Array]:
        """The policy's logits, `[B, A]`, and the values, `[B]`, of what the model shows."""
        outputs = self.predictor_outputs(env, params, seen)
        sharpness = 1 if params.ranges is None else _SHARPNESS
        return sharpness * outputs[:, :-1], params.returns.size * outputs[:, -1]

    # MuZero replaces what follows.

    def networks(self, env: Environment) -> nn.Module:
        """One network gives the policy and the value."""
        outputs = count_actions(self, env) + 1
        return networks.Network(self.torso(env), self.dense_layers(), outputs, networks.POLICY_GAIN)

    def world(self, context: Context, params: Params, seen: Array) -> tuple[planning.Model, PyTree]:
        """The model to search in, and its state now."""
        if context.env_state is None:
            raise InputError("AlphaZero searches in the environment, so it needs env_state")
        return context.env, context.env_state

    def count_outcomes(self, env: Environment) -> int:
        """How many outcomes of an action a simulation adds."""
        return chance_in(env, blank_state(env), self.num_outcomes).count

    def samples_outcomes(self, env: Environment) -> bool:
        """Whether the search draws outcomes, for want of a list of them all."""
        return chance_in(env, blank_state(env), self.num_outcomes).is_sampled

    def represent(self, env: Environment, params: Params, obs: Array) -> Array:
        """What the model shows for real observations, `[B, ...]`: those themselves."""
        return obs

    def predictor_outputs(self, env: Environment, params: Params, seen: Array) -> Array:
        """The logits and, last, the value: `[B, A + 1]`."""
        return jnp.asarray(self.networks(env).apply(params.network, self.inputs(env, seen)))

    def model_errors(self, env: Environment, params: Params, steps: Transition) -> Metrics:
        """The true environment makes none."""
        return {}
