"""PQN: Gallici et al. (2025), "Simplifying deep temporal difference learning"."""

import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses, networks, policies, trees
from rljax.agents import largest_rewards
from rljax.agents.bootstrap import next_values
from rljax.agents.epochs import Epochs
from rljax.agents.exploration import EpsilonGreedy
from rljax.agents.neural import Learner, Neural
from rljax.settings import UNIT, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition, count_actions


class PQN(Epochs, EpsilonGreedy, Neural):
    """Q(λ) on parallel environments, with layer norm in place of replay and a target network."""

    num_envs = 32
    rollout_length = 32
    num_epochs = 2
    num_minibatches = 16
    layer_norm = True
    max_grad_norm = 10.0

    lambda_: float = setting(0.8, "λ: from one-step targets at 0 to whole returns at 1.", UNIT)

    def check(self, env: Environment) -> None:
        """Also refuses continuous actions, and minibatches of unequal size."""
        count_actions(self, env)
        super().check(env)
        self.check_minibatches(self.rollout_size)

    def init(self, key: Array, context: Context) -> Learner:
        """Draws the network."""
        params, opt_state = self.init_learner(key, context, self._network(context.env))
        return Learner(largest_rewards.start(params), opt_state)

    def q_values(self, env: Environment, params: PyTree, obs: Array) -> Array:
        """The value of every action, `[B, A]`, at observations `[B, ...]`."""
        outputs = jnp.asarray(self._network(env).apply(params, self.inputs(env, obs)))
        return largest_rewards.unit(params) * outputs[..., 0]

    def initial_memory(self, context: Context) -> Array:
        """A place for the value that `act` finds, which saves `update` a pass over the rollout."""
        return jnp.float32(0)

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Array, obs: Array
    ) -> tuple[Array, Array]:
        """Acts ε-greedily, and notes the best action's value."""
        q, allowed = self.q_values(context.env, params, obs[None])[0], context.env.action_mask(obs)
        action = policies.epsilon_greedy(key, q, self.epsilon(context), allowed)
        return action, policies.mask_values(q, allowed).max()

    def update(
        self, key: Array, context: Context, state: Learner, rollout: Transition
    ) -> tuple[Learner, Metrics]:
        """Works out the rollout's λ-returns once, then regresses on shuffled minibatches."""
        env, rollout = context.env, self.clipped(rollout)
        returns = self.targets(env, state.params, rollout)
        state = state._replace(params=_rescaled(state.params, rollout))
        unit = largest_rewards.unit(state.params)
        steps = trees.flatten_rows((rollout.obs, rollout.action, returns / unit))

        def learn(learner: Learner, key: Array, indices: Array) -> tuple[Learner, Metrics]:
            obs, action, target = (x[indices] for x in steps)

            def loss_fn(outputs: Array) -> tuple[Array, Metrics]:
                q = losses.select_action(outputs[..., 0], action)
                loss = losses.l2_loss(q, target).mean()
                return loss, {"td_loss": unit**2 * loss, "q_value": unit * q.mean()}

            return self.descend(key, context, learner, self._network(env), obs, loss_fn)

        return self.run_epochs(key, learn, state, self.rollout_size)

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

    def _network(self, env: Environment) -> networks.QNetwork:
        return networks.QNetwork(self.torso(env), self.dense_layers(), count_actions(self, env))


def _rescaled(params: PyTree, rollout: Transition) -> PyTree:
    """Makes the largest reward so far the unit of the network's outputs, and keeps every value.

    After layer norm, outputs can only grow by about the learning rate in each update, so they would
    never reach large returns. The head shrinks as the unit grows (van Hasselt et al., 2016).
    """
    grown = largest_rewards.add(params, rollout)
    share = largest_rewards.unit(params) / jnp.float32(largest_rewards.unit(grown))
    head = jax.tree.map(lambda x: share * x, params["params"]["head"])
    return {**grown, "params": {**params["params"], "head": head}}
