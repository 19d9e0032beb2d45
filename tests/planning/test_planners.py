"""Each planner runs unchanged on a true environment and on a learned model."""

import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

import rljax
from rljax import losses, mdp, planning
from rljax.envs import FiniteMDP, Gridworld, TimedState, make
from rljax.parts.normalizers import Moments
from rljax.planning.chance import is_predictable
from rljax.planning.ensemble import EnsembleParams
from tests.helpers import Regulator, refused

KEY = jax.random.key(0, impl="philox4x32")
# Down pays at once but ends the episode. The goal lies three steps to the right, past the limit.
WORLD = Gridworld(2, map="S..G/H###", step_reward=0.0, hole_reward=0.5, goal_reward=1.0)
RIGHT, DOWN = 1, 2


@functools.cache
def models(name):
    """A model, and the function from a state's number to the model's own state."""
    if name == "true":
        return WORLD, lambda obs: TimedState(jnp.int32(obs), jnp.int32(0))

    def add(model, pair):
        _, step = WORLD.step(KEY, TimedState(pair[0], 0), pair[1])
        return model.add(KEY, rljax.Transition(*pair, step.reward, step.obs, *step[2:]))

    pairs = np.int32(list(itertools.product(range(3), range(4))))
    return jax.lax.scan(add, planning.TableModel.empty(8, 4, 1), pairs)[0], jnp.int32


both_models = pytest.mark.parametrize("name", ["true", "learned"])


@both_models
def test_backups_reach_the_values_that_dp_finds(name):
    model, state_at = models(name)

    def back_up(q, pair):
        return planning.q_backup(KEY, model, q, state_at(pair[0]), *pair, 0.9, 1.0), None

    pairs = np.int32(list(itertools.product(range(3), range(4))) * 5)
    q, _ = jax.lax.scan(back_up, jnp.zeros((8, 4)), pairs)
    np.testing.assert_allclose(q, mdp.value_iteration(WORLD.table, 0.9).q, rtol=1e-6)


@both_models
def test_cross_entropy_weighs_a_near_end_against_a_far_goal(name):
    model, state_at = models(name)

    @jax.jit
    def plan(gamma, allowed):
        start = jnp.zeros((4, 4))
        return planning.cross_entropy_method(
            KEY, model, state_at(0), 0, start, gamma=gamma, allowed=allowed
        )

    anything = np.ones(4, bool)
    assert plan(0.9, anything)[:2] == (RIGHT, pytest.approx(0.81))
    assert plan(0.5, anything)[:2] == (DOWN, 0.5)
    assert plan(0.5, np.arange(4) != DOWN).action != DOWN


def test_cross_entropy_explores_when_no_reward_is_in_sight():
    corridor = Gridworld(99, map="S....G", step_reward=0.0)
    start = TimedState(jnp.int32(0), jnp.int32(0))

    def first_action(key):
        return planning.cross_entropy_method(key, corridor, start, 0, jnp.zeros((2, 4))).action

    assert {*jax.jit(jax.vmap(first_action))(jax.random.split(KEY, 64)).tolist()} == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("name", "kind"), [("true", "gumbel"), ("learned", "gumbel"), ("true", "puct")]
)
def test_tree_search_weighs_a_near_end_against_a_far_goal(name, kind):
    """The value of a terminal state is wrong on purpose, and must not count."""
    model, state_at = models(name)

    @jax.jit
    def search(gamma, allowed):
        def predict(obs):
            return jnp.zeros(4), jnp.array([0, gamma, 1, 99, 99, 0, 0, 0])[obs]

        options = {"gamma": gamma, "allowed": allowed, "search": kind, "num_simulations": 64}
        return planning.tree_search(KEY, model, state_at(0), jnp.int32(0), predict, **options)

    anything = np.ones(4, bool)
    assert search(0.99, anything).action == search(0.99, anything).action_weights.argmax() == RIGHT
    assert search(0.5, anything)[::2] == (DOWN, 0.5)
    assert search(0.5, np.arange(4) != DOWN).action_weights[DOWN] == 0


@pytest.mark.parametrize("kind", ["gumbel", "puct"])
def test_without_chance_the_search_is_mctxs(kind):
    env, random = make("Taxi"), np.random.default_rng(0)
    logits, values = jnp.float32(random.normal(size=(500, 6))), jnp.float32(random.normal(size=500))
    states, obs = jax.vmap(env.reset)(jax.random.split(KEY, 20))

    def expand(_, key, action, state):
        state, step = jax.vmap(env.step, (None, 0, 0))(key, state, action)
        return mctx.RecurrentFnOutput(
            reward=step.reward,
            discount=0.9 * ~step.terminated,
            prior_logits=logits[step.obs],
            value=values[step.obs],
        ), state

    def search(state, obs):
        return planning.tree_search(
            KEY,
            env,
            state,
            obs,
            lambda x: (logits[x], values[x]),
            num_simulations=30,
            gamma=0.9,
            search=kind,
        )

    policy = {
        "gumbel": functools.partial(mctx.gumbel_muzero_policy, gumbel_scale=0),
        "puct": functools.partial(mctx.muzero_policy, dirichlet_fraction=0.0),
    }[kind]
    root = mctx.RootFnOutput(prior_logits=logits[obs], value=values[obs], embedding=states)
    theirs = jax.jit(lambda: policy(None, KEY, root, expand, 30))()
    ours, summary = jax.jit(jax.vmap(search))(states, obs), theirs.search_tree.summary()
    np.testing.assert_allclose(ours.action_weights, theirs.action_weights, atol=1e-4)
    tried = summary.visit_counts > 0
    np.testing.assert_allclose(ours.action_values[tried], summary.qvalues[tried], atol=1e-4)


def test_the_search_finds_the_values_of_a_slippery_lake_exactly():
    env = make("FrozenLake")
    exact, states = mdp.value_iteration(env.table, 0.99), np.flatnonzero(~env.table.terminal)
    logits, values = jnp.float32(1e4 * exact.q), jnp.float32(exact.v)

    def search(x):
        return planning.tree_search(
            KEY, env, TimedState(x, 0), x, lambda x: (logits[x], values[x]), gamma=0.99
        )

    found = jax.jit(jax.vmap(search))(states)
    np.testing.assert_allclose(found.action_values, exact.q[states], atol=1e-5)


class Unlisted(FiniteMDP):
    """Adds noise to the rewards, so that a search cannot read its outcomes from the table."""

    def move(self, key, world, action):
        world, reward, terminated = super().move(key, world, action)
        return world, reward + 0.1 * jax.random.normal(jax.random.fold_in(key, 1)), terminated


# In state 0, action 0 ends the episode for a sure 1. Each row is an outcome: its state, action,
# next state, probability and reward. State 3 is terminal.
GAMBLES = {
    "a likely win": ([(0, 1, 3, 0.8, 2), (0, 1, 3, 0.2, -5)], 0.6),
    "a rare win": ([(0, 1, 3, 0.1, 14), (0, 1, 3, 0.9, 0)], 1.4),
    # A search that knew the coin in advance would expect 2.
    "a call before a coin": (
        [(0, 1, 1, 1, 0), *[(1, a, 3, 0.5, r) for a in (0, 1) for r in (2, -0.8)]],
        0.6,
    ),
    # A search that could not react to the coin would expect 0.
    "a call after a coin": (
        [(0, 1, 1, 0.5, 0), (0, 1, 2, 0.5, 0)]
        + [(s, a, 3, 1, 1.4 if s == a + 1 else -1.4) for s in (1, 2) for a in (0, 1)],
        1.4,
    ),
}


@jax.jit(static_argnums=1)
def search_a_gamble(env, kind):
    def search(key):
        return planning.tree_search(
            key,
            env,
            TimedState(0, 0),
            0,
            lambda _: (jnp.zeros(2), 0),
            num_simulations=400,
            search=kind,
        )

    return jax.vmap(search)(jax.random.split(KEY, 4))


@pytest.mark.parametrize(
    ("name", "world", "kind"),
    [
        ("a likely win", FiniteMDP, "puct"),
        ("a rare win", Unlisted, "puct"),
        ("a call before a coin", Unlisted, "gumbel"),
        ("a call after a coin", Unlisted, "gumbel"),
    ],
)
def test_the_search_weighs_a_gamble_by_its_mean(name, world, kind):
    rows, worth = GAMBLES[name]
    table = mdp.from_outcomes(*zip((0, 0, 3, 1, 1), *rows, strict=True))
    found = search_a_gamble(world(source=table), kind)
    assert (found.action == (worth > 1)).all()
    np.testing.assert_allclose(found.action_values.mean(0), [1, worth], atol=0.1)


def test_the_search_averages_over_what_a_table_has_counted():
    model = planning.TableModel.empty(3, 1, 2)
    add = jax.jit(lambda model, x: model.add(KEY, rljax.Transition(0, 0, 0.0, x, False, False))[0])
    model = functools.reduce(add, [1, 1, 1, 2], model)
    found = planning.tree_search(KEY, model, 0, 0, lambda x: (jnp.zeros(1), x), num_simulations=1)
    assert found.value == 1.25


def test_an_environment_is_predictable_only_if_nothing_is_random_or_hidden():
    names = (
        "CartPole",
        "Taxi",
        "FrozenLake",
        "MaximizationBias",
        "Probe/Recall",
        "gymnasium:CartPole-v1",
    )
    assert [name for name in names if is_predictable(make(name))] == ["CartPole", "Taxi"]


class Wager(nn.Module):
    """Pays the position. Action 0 moves by 1, and action 1 by 0.6 with much noise."""

    def __call__(self, x, action):
        risk, zero = action[:, 1:], jnp.zeros_like(x)
        return jnp.hstack([1 - 0.4 * risk, x, 20 * risk - 20, zero, zero - 30])


@pytest.mark.parametrize(
    ("rule", "value"), [(lambda _: None, 3), (lambda x: jnp.array([x[0] < 0.8, x[0] >= 0.8]), 2.6)]
)
def test_a_plan_in_the_ensemble_counts_on_no_luck_and_keeps_to_the_mask(rule, value):
    params = EnsembleParams(
        {"unused": {"x": jnp.zeros(5)}}, Moments.empty((1,)), Moments.empty((2,))
    )
    spaces = rljax.spaces.Box(-np.inf, np.inf, (1,)), rljax.spaces.Discrete(2)
    model, obs = planning.Ensemble(Wager(), params, *spaces, rule), jnp.zeros(1)

    def plan(key):
        return planning.cross_entropy_method(key, model, model.start(obs), obs, jnp.zeros((3, 2)))

    plans = jax.jit(jax.vmap(plan))(jax.random.split(KEY, 50))
    assert not plans.action.any()
    np.testing.assert_allclose(plans.value, value, atol=1e-3)


def test_cross_entropy_finds_the_optimal_regulator():
    state, options = (
        TimedState(jnp.ones(1), 0),
        {"population_size": 200, "num_elites": 20, "gamma": 0.9},
    )
    plan = jax.jit(
        lambda: planning.cross_entropy_method(
            KEY,
            Regulator(),
            state,
            state.world,
            jnp.zeros((5, 1)),
            num_iterations=12,
            noise_correlation=0,
            **options,
        )
    )()
    assert plan.action == pytest.approx(10 - Regulator.GAIN, abs=0.02)
    assert plan.value == pytest.approx(-1 - Regulator.GAIN, abs=0.01)


def test_a_plan_keeps_to_the_allowed_actions_at_every_step():
    """From room 2 the doors lead to 3, then 1 or 4, then 5. A forbidden action would only wait."""
    env = make("Rooms")

    @jax.jit
    def plan(room, gamma):
        state = TimedState(room, 0)
        return planning.cross_entropy_method(KEY, env, state, room, jnp.zeros((3, 6)), gamma=gamma)

    assert plan(2, 0.5)[:2] == (3, 25)
    assert all(env.table.allowed[room, plan(room, 0.0).action] for room in range(6))


def test_an_unbounded_action_may_leave_the_unit_box():
    class Free(Regulator):
        action_space = rljax.spaces.Box(7, np.inf, (1,))

    state, options = TimedState(jnp.zeros(1), 0), {"num_iterations": 10, "num_elites": 4}
    plan = jax.jit(
        lambda: planning.cross_entropy_method(
            KEY, Free(), state, state.world, jnp.zeros((1, 1)), **options
        )
    )()
    assert plan.action > 8.5  # The unit box ends at 8, and the best is 10.


def test_planners_refuse_what_they_cannot_plan():
    with pytest.raises(ValueError, match=r"start has shape \(9, 1\), but \(9, 4\)"):
        planning.cross_entropy_method(KEY, WORLD, None, 0, np.zeros((9, 1)))
    with refused("tree_search needs discrete actions"):
        planning.tree_search(KEY, Regulator(), None, None, None)
    with refused("num_outcomes of at least 1"):
        planning.tree_search(KEY, WORLD, None, None, None, num_outcomes=0)


def test_an_imagined_return_stops_at_a_termination_and_not_at_a_time_limit():
    imagine, actions = jax.jit(planning.imagined_return), jnp.zeros(5, jnp.int32)
    for name, expected in ("Probe/Delay", 0.25), ("Probe/Counter", 1.9375):
        assert imagine(KEY, make(name), make(name).reset(KEY)[0], actions, 0.5) == expected


def test_model_losses_equal_values_worked_by_hand():
    mean, log_std, target = jnp.array(1.0), jnp.log(2.0), jnp.array(5.0)
    fit = jax.jit(jax.value_and_grad(losses.gaussian_loss, (0, 1, 2)))
    for beta, weight in (0.0, 1), (0.5, 2):
        loss, gradients = fit(mean, log_std, target, beta)
        np.testing.assert_allclose(
            [loss, *gradients], weight * np.array([2 + np.log(2), -1, -3, 0]), 1e-6
        )

    ends = losses.termination_loss(
        jnp.array([np.log(3), np.log(3), 1e4]), np.array([1, 0, 0], bool)
    )
    np.testing.assert_allclose(ends, [-np.log(0.75), -np.log(0.25), 1e4], rtol=1e-6)
    imitation = losses.search_policy_loss(
        jnp.array([0, np.log(3), -np.inf]), jnp.array([0.5, 0.5, 0])
    )
    assert imitation == pytest.approx(-np.log(0.25 * 0.75) / 2)
    gap, gradients = jax.value_and_grad(losses.consistency_loss, (0, 1))(
        jnp.ones(2), jnp.array([1.0, 3])
    )
    assert (gap, np.array(gradients).tolist()) == (1, [[0, -1], [0, 0]])
