import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rljax
from rljax.planning import Agenda, TableModel

KEY = jax.random.key(0, impl="philox4x32")


def transition(next_obs, reward=0.0, terminated=False, truncated=False):
    next_obs = jnp.asarray(next_obs, jnp.int32)
    fields = 0, 1, jnp.float32(reward), next_obs, terminated, truncated
    return rljax.Transition(*(jnp.broadcast_to(jnp.asarray(x), next_obs.shape) for x in fields))


@jax.jit(static_argnums=2)
def counted(key, steps, max_outcomes, forgetting=0.0):
    def add(model, row):
        return model.add(*row, forgetting)

    rows = jax.random.split(key, len(steps.obs)), steps
    return jax.lax.scan(add, TableModel.empty(9, 2, max_outcomes), rows)


def test_outcomes_keep_their_frequencies_and_their_mean_rewards():
    ends, limits = np.array([0, 0, 1, 0], bool), np.array([0, 1, 0, 0], bool)
    model, is_new = counted(KEY, transition([3, 3, 3, 0], [1, 2, 7, -4], ends, limits), 4)
    assert is_new.tolist() == [True, False, True, True]
    probs, outcomes = jax.jit(TableModel.distribution)(model, 0, 1)
    assert probs.tolist() == [0.5, 0.25, 0.25, 0]
    assert [x[:3].tolist() for x in outcomes[:3]] == [[3, 3, 0], [1.5, 7, -4], [False, True, False]]

    draws = jax.jit(jax.vmap(lambda key: model.step(key, 0, 1)[1]))(jax.random.split(KEY, 4000))
    assert (draws.terminated.mean(), draws.reward.mean()) == pytest.approx((0.25, 1.5), rel=0.1)
    errors = jax.jit(TableModel.errors)(model, transition(3, 0.5))
    assert errors == {"state_error": 0.25, "reward_error": 1, "termination_error": 0.0625}


def test_counts_and_mean_rewards_go_on_moving_after_a_hundred_million_steps():
    old, new = 1e8, 20_000
    model, _ = counted(KEY, transition([3, 4], 1.0), 2)
    model = model.replace(outcomes=model.outcomes.at[0, 1, 0].set(old))
    steps = transition(np.full(new, 3), 2.0)
    model, _ = jax.lax.scan(lambda model, step: model.add(KEY, step), model, steps)
    probs, outcomes = model.distribution(0, 1)
    np.testing.assert_allclose(probs, np.array([old + new, old]) / (2 * old + new), rtol=1e-6)
    np.testing.assert_allclose(outcomes.reward, [1 + new / (old + new), 1], rtol=1e-6)


def test_an_untried_action_stays_in_place():
    state, step = jax.jit(TableModel.step)(TableModel.empty(9, 2, 3), KEY, 5, 0)
    assert (state, step.obs, step.reward, step.terminated) == (5, 5, 0, False)


def test_forgetting_favours_recent_outcomes():
    for forgetting, expected in (0.5, [0.75 / 1.75, 1 / 1.75]), (1.0, [0, 1]):
        model, _ = counted(KEY, transition([3, 3, 4]), 2, forgetting)
        np.testing.assert_allclose(model.distribution(0, 1)[0], expected, rtol=1e-6)


def test_too_few_slots_leave_the_probabilities_unbiased():
    seen = [1, 1, 2, 3, 1, 4, 4, 5, 1, 2]

    def chances(key):
        probs, outcomes = counted(key, transition(seen), 2)[0].distribution(0, 1)
        return probs @ jax.nn.one_hot(outcomes.obs, 6)

    mean = jax.jit(jax.vmap(chances))(jax.random.split(KEY, 4000)).mean(0)
    np.testing.assert_allclose(mean, np.bincount(seen) / 10, atol=0.015)


set_priority, most_urgent = jax.jit(Agenda.with_priority), jax.jit(Agenda.most_urgent)


@given(
    st.lists(st.tuples(st.sampled_from([0, 15, 16, 255, 256, 299]), st.integers(0, 9)), min_size=1)
)
def test_the_agenda_always_knows_its_highest_priority(changes):
    agenda, plain = Agenda.empty(TableModel.empty(100, 3, 1)), np.zeros(300)
    for pair, priority in changes:
        agenda, plain[pair] = set_priority(agenda, pair, np.float32(priority)), priority
        assert most_urgent(agenda) == (plain.argmax(), plain.max())
