import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

import rljax
from rljax import agents, linear, mdp
from tests.helpers import ROOMS_Q, refused


@pytest.mark.parametrize("features", [linear.Polynomial(1), linear.TileCoding(2, 2)], ids=str)
@pytest.mark.parametrize("off_policy", [False, True])
def test_lstd_reaches_the_analytic_fixed_point(features, off_policy):
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.ones(7), (7, 2)), rng.normal(size=(7, 2))
    policy = np.array([0.2, 0.8])
    behaviour = np.array([0.5, 0.5]) if off_policy else policy
    visits = np.linalg.matrix_power(behaviour @ transitions, 100)[0]
    env = rljax.envs.FiniteMDP(50, source=mdp.from_dense(transitions, rewards, initial=visits))
    x = np.array([features.dense(env.observation_space, np.int32(s)) for s in range(7)])
    a = x.T @ np.diag(visits) @ (x - 0.7 * (policy @ transitions) @ x)
    expected = x @ np.linalg.pinv(a, 1e-6) @ x.T @ (visits * (rewards @ policy))
    exact = mdp.policy_evaluation(env.table, policy, 0.7).v
    assert abs(expected - exact).max() > 0.3

    agent = agents.LSTD(gamma=0.7, features=features, policy=policy, behaviour=behaviour)
    (run,) = rljax.train(agent, env, 1_000_000, num_evals=1).runs
    np.testing.assert_allclose(x @ run.params[:, 0], expected, atol=0.02)


def test_lstd_keeps_its_precision_over_a_long_horizon():
    (run,) = rljax.train(agents.LSTD(gamma=0.999, ridge=1e-4), "Rooms", 1_000_000, num_evals=1).runs
    exact = mdp.policy_evaluation(run.env.table, None, 0.999).v
    np.testing.assert_allclose(run.params[:, 0], exact, rtol=0.02)


def test_a_random_regressor_inside_a_pipeline_fits_alike_twice():
    x, rewards = np.random.default_rng(0).random((2, 50, 1))
    data = x, np.zeros(50, int), rewards[:, 0], np.zeros(50), x
    regressor = make_pipeline(ExtraTreeRegressor(max_depth=2))
    fits = [
        linear.fitted_q_iteration(regressor, *data, num_actions=1, num_iterations=1) for _ in "ab"
    ]
    np.testing.assert_array_equal(fits[0](x), fits[1](x))


class Unhashable(DecisionTreeRegressor):
    __hash__ = None


BATCH = {
    "gamma": 0.8,
    "epsilon_end": 1.0,
    "num_envs": 100,
    "rollout_length": 10,
    "buffer_size": 4000,
}


@pytest.mark.parametrize(
    "agent",
    [
        agents.LSPI(ridge=1e-4, **BATCH),
        agents.LSPI(ridge=1e-4, features=linear.Lookup(np.eye(6)), **BATCH),
        agents.FittedQ(**BATCH),
        agents.FittedQ(regressor="trees", features="one_hot", **BATCH),
        agents.FittedQ(regressor=Unhashable(), features="raw", **BATCH),
    ],
    ids=["LSPI", "LSPI, dense", "FQI", "FQI, trees", "FQI, own regressor"],
)
def test_batch_control_reaches_the_optimal_values(agent):
    (run,) = rljax.train(agent, "Rooms", 3000, num_evals=1).runs
    q = agent.q_values(run.env, run.params, np.arange(6)) * run.env.table.allowed
    np.testing.assert_allclose(q / 5, ROOMS_Q, rtol=1e-3)


def test_each_fitted_iteration_looks_one_step_further():
    class Lookup:
        def fit(self, inputs, targets):
            self.known = dict(zip(inputs[:, 0], targets, strict=True))

        def predict(self, inputs):
            return [self.known.get(x, 0) for x in inputs[:, 0]]

    x = np.arange(3.0)[:, None]
    chain = x, np.zeros(3, int), np.array([0, 0, 8.0]), np.array([0.5, 0.5, 0]), x + 1
    for num_iterations, expected in (1, [0, 0, 8]), (2, [0, 4, 8]), (9, [2, 4, 8]):
        values = linear.fitted_q_iteration(
            Lookup(), *chain, num_actions=1, num_iterations=num_iterations
        )
        assert values(x)[:, 0].tolist() == expected


def test_what_cannot_be_solved_or_fitted_is_refused():
    with refused("LSPI takes at most 10,000 weights, and these features need 104,976"):
        rljax.train(agents.LSPI(features="tiles"), "CartPole-v1", 10)
    with refused("a regressor needs fit and predict"):
        rljax.train(agents.FittedQ(regressor=object()), "Rooms", 10)
