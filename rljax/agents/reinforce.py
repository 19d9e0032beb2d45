"""REINFORCE: Williams (1992), and Sutton and Barto (2018), sections 13.3 and 13.4."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, trees
from rljax.parts.actor_critic import (
    ActorCritic,
    ActorCriticSettings,
    Memory,
    first_reward_scale,
    scale_rewards,
)
from rljax.parts.bootstrap import next_values
from rljax.parts.normalizers import RewardScale
from rljax.parts.optimizers import make_optimizer
from rljax.replay import Replay
from rljax.settings import setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition, blank_transition

_PIECE = 64  # Time steps that the network reads at once. Checkpoints hold a whole number of these.


class KeptStep(NamedTuple):
    """What is kept of a step until its episode ends."""

    obs: PyTree
    sample: Array
    reward: Array
    done: Array


class REINFORCEState(NamedTuple):
    """All that REINFORCE learns and stores."""

    params: PyTree
    opt_state: optax.OptState
    reward_scale: RewardScale | None
    recent: Replay  # Of `KeptStep`s.


class REINFORCE(ActorCriticSettings):
    """Makes each action likelier in proportion to the return of the rest of its episode.

    After a rollout, it takes one step on the whole of every episode that ended in it.
    """

    num_envs = 4
    rollout_length = 256

    baseline: bool = setting(True, "Subtracts a learned value from each return.", static=True)

    def actor_critic(self, env: Environment) -> ActorCritic:
        """The network of the policy π and of any baseline V."""
        return ActorCritic.of(self, env, self.baseline)

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """Draws the weights θ of the policy and the critic."""
        return self.actor_critic(env).init(key)

    def init(self, key: Array, context: Context) -> REINFORCEState:
        """Starts with random weights, and room for the longest episode that a rollout can end."""
        params = self.init_params(key, context.env)
        opt_state = make_optimizer(self, context).init(params["params"])
        blank, sample = blank_transition(context.env), self.initial_memory(context).sample
        pieces = -(-(context.env.max_steps - 1 + self.rollout_length) // _PIECE)
        step = KeptStep(blank.obs, sample, blank.reward, blank.done)
        recent = Replay.empty(step, pieces * _PIECE, self.num_envs)
        return REINFORCEState(params, opt_state, first_reward_scale(self), recent)

    def initial_memory(self, context: Context) -> Memory:
        """A place for each action's probability."""
        return self.actor_critic(context.env).blank_memory()

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Memory, obs: PyTree
    ) -> tuple[Array, Memory]:
        """Draws an action from the policy, and notes its log-probability."""
        return self.actor_critic(context.env).act(key, context, params, memory, obs)

    def step_losses(
        self, env: Environment, params: PyTree, steps: KeptStep, returns: Array
    ) -> tuple[Array, Metrics]:
        """Each step's whole loss, −(G − V(s)) log π(a|s) and the rest, and its terms: all `[B]`."""
        policy, value, _ = self.actor_critic(env).predict(params, steps.obs)
        log_prob, entropy = policy.log_prob(steps.sample), policy.entropy()
        terms = {"policy_loss": losses.score_function_loss(log_prob, returns - value)}
        loss = terms["policy_loss"] - self.entropy_weight * entropy
        if self.baseline:
            terms["value_loss"] = losses.l2_loss(value, returns)
            loss += self.value_weight * terms["value_loss"]
        return loss, terms | {"entropy": entropy}

    def update(
        self, key: Array, context: Context, state: REINFORCEState, rollout: Transition
    ) -> tuple[REINFORCEState, Metrics]:
        """Stores the rollout, and learns if an episode ended in it."""
        env, network, params = context.env, self.actor_critic(context.env), state.params
        reward_scale, rollout = scale_rewards(self, state.reward_scale, rollout)
        # The baseline stands in for the rest of an episode that a time limit cuts short.
        zeros = 0 * rollout.reward
        rest = next_values(rollout, zeros, lambda step: network.predict(params, step.next_obs)[1])
        reward = rollout.reward + rollout.truncated * rollout.discount(self.gamma) * rest
        recent = state.recent.add(
            KeptStep(rollout.obs, rollout.memory.sample, reward, rollout.done)
        )

        def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
            loss, sums, count = self._sum_over_episodes(env, params | {"params": weights}, recent)
            # A divisor that depended on these episodes' lengths would bias the gradient.
            return loss / self.rollout_size, {k: x / jnp.maximum(count, 1) for k, x in sums.items()}

        def sgd_step(carry: tuple[PyTree, PyTree]) -> tuple[tuple, Metrics]:
            grads, metrics = jax.grad(loss_fn, has_aux=True)(carry[0])
            return make_optimizer(self, context).step(*carry, grads, loss_fn), metrics

        has_ended, carry = rollout.done.any(), (params["params"], state.opt_state)
        (weights, opt_state), metrics = trees.if_due(has_ended, sgd_step, carry)
        learned = network.normalized_by(key, params | {"params": weights}, rollout)
        metrics |= {"updates": has_ended, "averaged": True}
        return REINFORCEState(learned, opt_state, reward_scale, recent), metrics

    def _sum_over_episodes(self, env: Environment, params: PyTree, recent: Replay) -> tuple:
        """Sums the loss, its terms and the steps, over the episodes that the rollout has ended."""
        positions = recent.rows + jnp.arange(-recent.shape[0], 0)  # Below zero, there is no step.
        slots = recent.slots(positions)
        _, _, reward, done = recent.read(slots)
        returns = losses.discounted_returns(reward, self.gamma, 0 * reward, done_t=done)
        ends = jnp.where(done, positions[:, None], -1)
        learned_until, ended_until = ends[: -self.rollout_length].max(0, initial=-1), ends.max(0)
        is_due = (learned_until < positions[:, None]) & (positions[:, None] <= ended_until)

        @jax.checkpoint  # Or a skipped piece would fill in zeros for all that a gradient keeps.
        def sums(slots: Array, returns: Array, is_due: Array) -> tuple:
            each = *self.step_losses(env, params, recent.read(slots), returns), jnp.float32(1)
            return jax.tree.map(lambda x: jnp.where(is_due, x, 0).sum(), each)

        @jax.checkpoint  # Memory follows one piece, and time the episodes, whatever `max_steps` is.
        def piece(rows: tuple[Array, Array, Array]) -> tuple:
            return trees.if_due(rows[2].any(), lambda _: (None, sums(*rows)), None)[1]

        slots, returns, is_due = (
            x.reshape(-1, _PIECE * self.num_envs) for x in (slots, returns, is_due)
        )
        return jax.tree.map(jnp.sum, jax.lax.map(piece, (slots, returns, is_due)))

    def unused_settings(self) -> dict[str, str]:
        """Those of the critic, if there is none."""
        unused = [] if self.baseline else ["value_weight", "shared"]
        return super().unused_settings() | dict.fromkeys(unused, "baseline")
