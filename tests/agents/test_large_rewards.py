"""Values are right, in the user's units, whatever the size of the rewards."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax.agents import DQN, PQN, Rainbow
from rljax.parts import largest_rewards
from rljax.reporting import plots


class Arms(rljax.envs.TimedEnvironment):
    """Two arms that pay 600 and 1,000, or cost as much."""

    sign: float = rljax.setting(1.0, "1 or -1.")
    observation_space = rljax.spaces.Box(0, 1, (1,))
    action_space = rljax.spaces.Discrete(2)

    def start(self, key):
        return jnp.ones(1, jnp.float32)

    def move(self, key, world, action):
        return world, self.sign * jnp.where(action == 0, 600, 1000), True


@pytest.mark.parametrize(
    "agent",
    [Rainbow(), DQN(head="quantile"), PQN()],
    ids=["rainbow", "quantile", "pqn"],
)
def test_the_defaults_tell_two_rich_arms_apart(agent, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)  # Drawing would take most of the time.
    options = {"sweep": {"sign": [1, -1]}, "num_evals": 1, "eval_episodes": 1, "out": tmp_path}
    assert rljax.train(agent, Arms(), 10_000, **options).eval_returns.tolist() == [1000, -600]
    for run in rljax.load(tmp_path, env=Arms()).runs:
        values = jax.jit(type(agent).q_values)(agent, run.env, run.params, np.ones((1, 1)))
        np.testing.assert_allclose(values[0] * run.env.sign, [600, 1000], rtol=0.03)


def rollout(reward, terminated):
    return rljax.Transition(None, None, np.float32([reward]), None, np.bool([terminated]), None)


@pytest.mark.parametrize(
    ("rewards", "limit"),
    [([0.5, -1], 2 + 0.5), ([-10, 3], 40), ([0, 100], 100), ([2, -100], 8 + 98)],
)
def test_the_atoms_hold_every_return_and_count_a_terminal_reward_once(rewards, limit):
    params = largest_rewards.add(largest_rewards.start({}), rollout(rewards, [False, True]))
    params = largest_rewards.add(params, rollout([0], [False]))
    assert DQN(gamma=0.75).return_range(Arms(), params) == (-limit, limit)
    assert DQN(gamma=0.75, min_return=0).return_range(Arms(), params) == (0, limit)


def test_a_larger_reward_leaves_pqns_values_as_they_were():
    agent = PQN(hidden=(), learning_rate=0, num_envs=1, rollout_length=1, num_minibatches=1)
    agent = agent.replace(normalize_observations=False)

    @jax.jit
    def values():
        before = rljax.init(agent, Arms(), 0, 1)
        after_a_reward_of_1 = largest_rewards.start(before.agent.params, 1.0)
        before = before._replace(agent=before.agent._replace(params=after_a_reward_of_1))
        after, totals = rljax.advance(agent, Arms(), before, 1)
        q = [agent.q_values(Arms(), x.agent.params, jnp.ones((1, 1))) for x in (before, after)]
        return *q, totals

    before, after, totals = jax.device_get(values())
    np.testing.assert_allclose(after, before, rtol=1e-5)
    error = totals.episode_return - totals.metrics["q_value"] / 2  # Of two updates.
    assert totals.metrics["td_loss"] / 2 == pytest.approx(error**2 / 2, rel=1e-4)
