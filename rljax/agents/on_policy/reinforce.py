"""REINFORCE: Williams (1992), and Sutton and Barto (2018), sections 13.3 and 13.4."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses, trees
from rljax.agents.bootstrap import next_values
from rljax.agents.on_policy.base import OnPolicy, Params, State
from rljax.replay import Replay
from rljax.settings import setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition, blank_transition

_PIECE = 64  # Time steps that the network reads at once.


class Step(NamedTuple):
    """What is kept of a step until its episode ends."""

    obs: Array
    sample: Array
    reward: Array
    done: Array


class REINFORCE(OnPolicy):
    """Makes each action likelier in proportion to the return of the rest of its episode.

    After a rollout, it takes one step on the whole of every episode that ended in it.
    """

    num_envs = 4
    rollout_length = 256

    baseline: bool = setting(True, "Subtracts a learned value from each return.", static=True)

    def unused_settings(self) -> dict[str, str]:
        """Also those of the critic, if there is none."""
        unused = [] if self.baseline else ["value_weight", "shared"]
        return super().unused_settings() | dict.fromkeys(unused, "baseline")

    def init(self, key: Array, context: Context) -> State:
        """Also makes room for the longest episode that a rollout can end."""
        blank, sample = blank_transition(context.env), self.initial_memory(context).sample
        pieces = -(-(context.env.max_steps - 1 + self.rollout_length) // _PIECE)
        step = Step(blank.obs, sample, blank.reward, blank.done)
        recent = Replay.empty(step, pieces * _PIECE, self.num_envs)
        return super().init(key, context)._replace(recent=recent)

    def learn(
        self, key: Array, context: Context, state: State, rollout: Transition
    ) -> tuple[State, Metrics]:
        """Stores the rollout, and learns if an episode ended in it."""
        assert state.recent is not None
        env, params = context.env, state.params
        # The baseline stands in for the rest of an episode that a time limit cuts short.
        rest = next_values(
            rollout, 0 * rollout.reward, lambda x: self.predict(env, params, x.next_obs).value
        )
        reward = rollout.reward + rollout.truncated * rollout.discount(self.gamma) * rest
        recent = state.recent.add(Step(rollout.obs, rollout.memory.sample, reward, rollout.done))

        def loss_fn(network: PyTree) -> tuple[Array, Metrics]:
            sums = self._sum_over_episodes(env, params._replace(network=network), recent)
            steps = sums.pop("steps")
            # A divisor that depended on these episodes' lengths would bias the gradient.
            loss = self.total_loss(sums) / self.rollout_size
            return loss, {name: x / jnp.maximum(steps, 1) for name, x in sums.items()}

        learner, metrics = trees.if_due(
            rollout.done.any(), lambda x: self.minimize(context, x, loss_fn), state.learner
        )
        metrics |= {"updates": rollout.done.any(), "averaged": True}
        return state.with_learner(learner)._replace(recent=recent), metrics

    def _sum_over_episodes(self, env: Environment, params: Params, recent: Replay) -> Metrics:
        """Sums the loss's terms over the episodes that ended in the newest rollout."""
        positions = recent.rows + jnp.arange(-recent.shape[0], 0)  # Below zero, there is no step.
        slots = recent.slots(positions)
        _, _, reward, done = recent.read(slots)
        returns = losses.discounted_returns(reward, self.gamma, 0 * reward, done_t=done)
        ends = jnp.where(done, positions[:, None], -1)
        learned_until, ended_until = ends[: -self.rollout_length].max(0, initial=-1), ends.max(0)
        is_due = (learned_until < positions[:, None]) & (positions[:, None] <= ended_until)

        def sums(slots: Array, returns: Array, is_due: Array) -> Metrics:
            steps = recent.read(slots)
            policy, value, _ = self.predict(env, params, steps.obs)
            log_prob = jnp.where(is_due, policy.log_prob(steps.sample), 0)
            terms: Metrics = {
                "policy_loss": losses.score_function_loss(log_prob, returns - value),
                **({"value_loss": losses.l2_loss(value, returns)} if self.baseline else {}),
                "entropy": policy.entropy(),
                "steps": jnp.float32(1),
            }
            return {name: jnp.where(is_due, x, 0).sum() for name, x in terms.items()}

        @jax.checkpoint  # Memory follows one piece, and time the episodes, whatever `max_steps` is.
        def piece(rows: tuple[Array, Array, Array]) -> Metrics:
            return trees.if_due(rows[2].any(), lambda _: (None, sums(*rows)), None)[1]

        slots, returns, is_due = (
            x.reshape(-1, _PIECE * self.num_envs) for x in (slots, returns, is_due)
        )
        return jax.tree.map(jnp.sum, jax.lax.map(piece, (slots, returns, is_due)))
