"""A2C: the synchronous form of Mnih et al. (2016), "Asynchronous methods for deep RL".

Its advantages are those of Schulman et al. (2016), "High-dimensional continuous control using
generalized advantage estimation".
"""

from typing import NamedTuple

import jax
from jax import Array

from rljax import losses, trees
from rljax.agents.bootstrap import next_values
from rljax.agents.neural import Learner
from rljax.agents.on_policy.base import OnPolicy, Params, Recurrent, State
from rljax.settings import POSITIVE, UNIT, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition


class Batch(NamedTuple):
    """Steps to learn from. Every field leads with `[time, sequence]`."""

    obs: Array
    sample: Array
    done: Array
    memory: Recurrent  # Before each step.
    log_prob: Array  # Under the policy that acted.
    value: Array
    advantage: Array

    @property
    def target(self) -> Array:
        """What the critic learns: the λ-return."""
        return jax.lax.stop_gradient(self.value + self.advantage)


class A2C(OnPolicy):
    """An actor and a critic that take one gradient step for each short rollout."""

    num_envs = 16
    rollout_length = 8

    lambda_: float = setting(0.95, "GAE's λ: from TD errors at 0 to whole returns at 1.", UNIT)
    normalize_advantages: bool = setting(
        False, "Gives each update's advantages a mean of 0 and deviation of 1.", static=True
    )
    recurrent: bool = setting(False, "Adds a GRU, which remembers the episode.", static=True)
    recurrent_size: int = setting(32, "The GRU's width.", POSITIVE, static=True)

    def unused_settings(self) -> dict[str, str]:
        """Also the width of a GRU that is not there."""
        return super().unused_settings() | (
            {} if self.recurrent else {"recurrent_size": "recurrent"}
        )

    def learn(
        self, key: Array, context: Context, state: State, rollout: Transition
    ) -> tuple[State, Metrics]:
        """One step on the whole rollout."""
        batch = self.appraise(context.env, state.params, rollout)
        learner, metrics = self.improve(context, state.params, state.learner, batch)
        return state.with_learner(learner), metrics

    def appraise(self, env: Environment, params: Params, rollout: Transition) -> Batch:
        """Works out the advantages of a rollout that `params` collected."""
        sample, log_prob, memory, _ = rollout.memory
        value = self.predict(env, params, *trees.flatten_rows((rollout.obs, memory))).value
        value, discount = value.reshape(log_prob.shape), rollout.discount(self.gamma)
        next_value = next_values(
            rollout, value, lambda x: self.predict(env, params, x.next_obs, x.memory.after).value
        )
        advantage = losses.generalized_advantages(
            value, rollout.reward, discount, next_value, self.lambda_, done_t=rollout.done
        )
        return Batch(rollout.obs, sample, rollout.done, memory, log_prob, value, advantage)

    def improve(
        self, context: Context, params: Params, learner: Learner, batch: Batch
    ) -> tuple[Learner, Metrics]:
        """Takes one gradient step. Of `params`, it reads the normaliser."""
        memory, steps = tuple(x[0] for x in batch.memory), trees.flatten_rows(batch)
        advantage = steps.advantage
        if self.normalize_advantages:
            advantage = losses.standardize(advantage)

        def loss_fn(network: PyTree) -> tuple[Array, Metrics]:
            policy, value, _ = self.predict(
                context.env, params._replace(network=network), steps.obs, memory, steps.done
            )
            terms = self.loss_terms(steps, advantage, policy.log_prob(steps.sample), value)
            terms["entropy"] = policy.entropy().mean()
            return self.total_loss(terms), terms

        return self.minimize(context, learner, loss_fn)

    def loss_terms(self, steps: Batch, advantage: Array, log_prob: Array, value: Array) -> Metrics:
        """The policy's and the critic's losses, from arrays of `[B]`."""
        return {
            "policy_loss": losses.score_function_loss(log_prob, advantage).mean(),
            "value_loss": losses.l2_loss(value, steps.target).mean(),
        }
