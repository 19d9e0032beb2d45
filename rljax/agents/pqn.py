"""PQN: Gallici et al. (2025), "Simplifying deep temporal difference learning"."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses, networks, trees
from rljax.parts import largest_rewards, minibatches, policies, units
from rljax.parts.approximators import Approximator, DeepSettings, clip_rewards, dense_layers, torso
from rljax.parts.bootstrap import next_values
from rljax.parts.minibatches import EpochSettings
from rljax.parts.optimizers import make_optimizer
from rljax.parts.policies import EpsilonSettings
from rljax.settings import UNIT, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition, count_actions


class PQNState(NamedTuple):
    """All that PQN learns."""

    params: PyTree
    opt_state: optax.OptState


class PQN(EpochSettings, EpsilonSettings, units.ValueUnitSettings, DeepSettings):
    """Q(λ) on parallel environments, with layer norm in place of replay and a target network."""

    num_envs = 32
    rollout_length = 32
    num_epochs = 2
    num_minibatches = 16
    layer_norm = True
    max_grad_norm = 10.0

    lambda_: float = setting(0.8, "λ: from one-step targets at 0 to whole returns at 1.", UNIT)

    def q_network(self, env: Environment) -> Approximator:
        """From observations to values, `[B, A, 1]`, in units of the largest reward so far."""
        module = networks.QNetwork(torso(self, env), dense_layers(self), count_actions(self, env))
        return Approximator(module, self, env)

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """Draws the weights. The size of the rewards is kept beside them."""
        params = self.q_network(env).init(key)
        return largest_rewards.start(params) if self.normalize_rewards else params

    def init(self, key: Array, context: Context) -> PQNState:
        """Starts with random weights."""
        params = self.init_params(key, context.env)
        return PQNState(params, make_optimizer(self, context).init(params["params"]))

    def q_values(self, env: Environment, params: PyTree, obs: PyTree) -> Array:
        """The value of every action, `[B, A]`, at observations `[B, ...]`."""
        return largest_rewards.unit(params) * self.q_network(env)(params, obs)[..., 0]

    def initial_memory(self, context: Context) -> Array:
        """A place for the value that `act` finds, which saves `update` a pass over the rollout."""
        return jnp.float32(0)

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Array, obs: PyTree
    ) -> tuple[Array, Array]:
        """Acts ε-greedily, and notes the best action's value."""
        q, allowed = (
            self.q_values(context.env, params, trees.batch_of_one(obs))[0],
            context.env.action_mask(obs),
        )
        action = policies.epsilon_greedy(key, q, policies.epsilon(self, context), allowed)
        return action, policies.mask_values(q, allowed).max()

    def batch_loss(
        self, key: Array, env: Environment, params: PyTree, batch: Transition, targets: Array
    ) -> tuple[Array, Metrics]:
        """The whole loss, and metrics, on `B` steps and their Q(λ) returns."""
        unit, outputs = (
            largest_rewards.unit(params),
            self.q_network(env).learning(key, params, batch.obs),
        )
        q = losses.select_action(outputs[..., 0], batch.action)
        loss = losses.l2_loss(q, targets / unit).mean()
        return loss, {"td_loss": unit**2 * loss, "q_value": unit * q.mean()}

    def update(
        self, key: Array, context: Context, state: PQNState, rollout: Transition
    ) -> tuple[PQNState, Metrics]:
        """Works out the rollout's λ-returns once, then regresses on shuffled minibatches."""
        env, optimizer = context.env, make_optimizer(self, context)
        rollout = clip_rewards(self, rollout)
        steps = trees.flatten_rows((rollout, self.targets(env, state.params, rollout)))

        def sgd_step(state: PQNState, row: tuple[Array, Array]) -> tuple[PQNState, Metrics]:
            (params, opt_state), (key, indices) = state, row
            batch, targets = jax.tree.map(lambda x: x[indices], steps)

            def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
                return self.batch_loss(key, env, params | {"params": weights}, batch, targets)

            grads, metrics = jax.grad(loss_fn, has_aux=True)(params["params"])
            weights, opt_state = optimizer.step(params["params"], opt_state, grads, loss_fn)
            learned = self.q_network(env).track(key, params, batch.obs) | {"params": weights}
            return PQNState(learned, opt_state), metrics

        rows = minibatches.shuffled(self, key, self.rollout_size)
        state = state._replace(
            params=_rescaled(state.params, rollout) | units.count_in(state.params, rollout)
        )
        state, metrics = trees.scan_rows(sgd_step, state, rows)
        return state, minibatches.averaged(metrics, len(rows[0]))

    def targets(self, env: Environment, params: PyTree, rollout: Transition) -> Array:
        """The Q(λ) returns, `[time, env]`, of a rollout that `params` collected."""

        def best_values(step: Transition) -> Array:
            q, allowed = self.q_values(env, params, step.next_obs), jax.vmap(env.action_mask)
            return policies.mask_values(q, allowed(step.next_obs)).max(-1)

        v_t = next_values(rollout, rollout.memory, best_values)
        discount = rollout.discount(self.gamma)
        return losses.lambda_returns(
            rollout.reward, discount, v_t, self.lambda_, done_t=rollout.done
        )

    def check(self, env: Environment) -> None:
        """Refuses continuous actions, and minibatches of unequal size."""
        count_actions(self, env)
        super().check(env)
        minibatches.require_equal(self, self.rollout_size)


def _rescaled(params: PyTree, rollout: Transition) -> PyTree:
    """Makes the largest reward so far the unit of the network's outputs, and keeps every value.

    After layer norm, outputs can only grow by about the learning rate in each update, so they would
    never reach large returns. The head shrinks as the unit grows (van Hasselt et al., 2016).
    """
    grown = largest_rewards.add(params, rollout)
    growth = largest_rewards.growth(params, grown)
    head = jax.tree.map(lambda x: x / growth, params["params"]["head"])
    return {**grown, "params": {**params["params"], "head": head}}
