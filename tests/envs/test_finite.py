import collections

import gymnasium
import jax
import numpy as np
import pytest

import rljax
from rljax import mdp
from tests.helpers import refused

TOY_TEXT = ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi"]
KEYS = jax.random.split(jax.random.key(0), 20_000)


def merged(outcomes):
    totals = collections.Counter()
    for probability, *outcome in outcomes:
        totals[tuple(outcome)] += probability
    return totals


@pytest.mark.parametrize("prefix", ["", "gymnasium:"])
@pytest.mark.parametrize("name", TOY_TEXT)
def test_every_outcome_and_start_equals_gymnasiums(name, prefix):
    env, theirs = rljax.envs.make(prefix + name), gymnasium.make(name)
    table, core = env.table, theirs.unwrapped
    assert table.shape == (theirs.observation_space.n, theirs.action_space.n)
    assert env.max_steps == (theirs.spec.max_episode_steps or 1000)
    np.testing.assert_allclose(
        np.bincount(table.starts, table.start_probability, table.shape[0]),
        core.initial_state_distrib,
    )
    columns = table.probability, table.next_state, table.reward, table.terminated
    for pair, (state, action) in enumerate(np.ndindex(table.shape)):
        if not table.terminal[state]:
            rows = slice(*table.first[pair : pair + 2])
            ours = merged(zip(*(column[rows] for column in columns), strict=True))
            assert ours == pytest.approx(merged(core.P[state][action]))


def test_a_p_table_may_count_from_any_number_and_lack_its_starts():
    class Shifted(gymnasium.Env):
        observation_space = gymnasium.spaces.Discrete(2, start=5)
        action_space = gymnasium.spaces.Discrete(1, start=-1)
        P = {5: {-1: [(1.0, 5, 0.0, True)]}, 6: {-1: [(1.0, 5, 3.0, False)]}}  # noqa: RUF012

        def reset(self, seed=None):
            return 6, {}

    table = rljax.envs.from_gymnasium(Shifted()).table
    assert (table.starts.tolist(), mdp.value_iteration(table, 1.0).v.tolist()) == ([1], [0, 3])
    with refused("gymnasium.make('Taxy') raised NameNotFound"):
        rljax.envs.make("gymnasium:Taxy")


def test_starts_and_outcomes_are_drawn_with_their_probabilities():
    chances = np.array([0.05, 0.4, 0, 0.25, 0.3])
    transitions, rewards = np.tile(chances, (5, 1, 1)), np.tile(np.arange(5.0), (5, 1, 1))
    env = rljax.envs.FiniteMDP(source=mdp.from_dense(transitions, rewards, initial=chances[::-1]))
    states, first = jax.vmap(env.reset)(KEYS)
    _, steps = jax.vmap(env.step, (0, 0, None))(KEYS[::-1], states, 0)
    np.testing.assert_allclose(np.bincount(first) / len(KEYS), chances[::-1], atol=0.01)
    np.testing.assert_allclose(np.bincount(steps.obs) / len(KEYS), chances, atol=0.01)
    np.testing.assert_array_equal(steps.reward, steps.obs)
    assert 2 not in steps.obs


def test_the_random_walk_has_the_books_values():
    table = rljax.envs.make("RandomWalk").table
    np.testing.assert_allclose(mdp.policy_evaluation(table, None, 1.0).v, np.arange(1, 6) / 6)
    longer = rljax.envs.make("RandomWalk", size=19, left_reward=-1).table
    values = mdp.policy_evaluation(longer, None, 1.0).v
    np.testing.assert_allclose(values, np.arange(-9, 10) / 10, atol=1e-9)


def test_older_and_unversioned_names_are_the_same_environments():
    names = "Taxi", "Taxi-v3", "CliffWalking-v0", "CartPole"
    expected = ["Taxi-v4", "Taxi-v4", "CliffWalking-v1", "CartPole-v1"]
    assert list(map(rljax.envs.full_name, names)) == expected
