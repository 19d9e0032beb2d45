"""Each tabular agent reaches what dynamic programming gives for the values that it estimates."""

import numpy as np
import pytest

import rljax
from rljax import agents, mdp
from tests.helpers import ROOMS_Q, refused

GAMMA, EPSILON = 0.8, 0.5


def random_mdp(max_steps):
    """Four states and an end, with noise, negative rewards and a forbidden action."""
    rng = np.random.default_rng(1)
    allowed = np.ones((5, 3), bool)
    allowed[1, 0] = False
    transitions, rewards = rng.dirichlet(np.ones(5), (5, 3)), rng.uniform(-2, 0, (5, 3, 5))
    table = mdp.from_dense(transitions, rewards, allowed=allowed, terminal=np.arange(5) == 4)
    return rljax.envs.FiniteMDP(max_steps, source=table)


ENV = random_mdp(max_steps=6)  # Short enough for a wrong use of the time limit to show.
TABLE = ENV.table
OPTIMAL = mdp.value_iteration(TABLE, GAMMA).q
UNIFORM = mdp.policy_evaluation(TABLE, None, GAMMA)


def soft_optimal():
    q = OPTIMAL
    for _ in range(10):
        q = mdp.policy_evaluation(TABLE, mdp.greedy_policy(TABLE, q, EPSILON), GAMMA).q
    return q


def learned(agent, env=ENV):
    (run,) = rljax.train(agent, env, 2_000_000, presets=[], num_evals=1).runs
    q = np.array(agent.q_values(env, run.params, np.arange(4)))
    return q * TABLE.allowed[:4] if q.shape[1] > 1 else q[:, 0]


def control(kind, **changes):
    return kind(
        gamma=GAMMA, learning_rate=0.005, epsilon_start=EPSILON, epsilon_end=EPSILON, **changes
    )


def test_the_three_kinds_of_values_can_be_told_apart():
    assert abs(OPTIMAL - soft_optimal()).max() > 0.2 < abs(UNIFORM.q - soft_optimal()).max()


@pytest.mark.parametrize("kind", [agents.QLearning, agents.DoubleQLearning, agents.QLambda])
def test_off_policy_control_reaches_the_optimal_values(kind):
    np.testing.assert_allclose(learned(control(kind)), OPTIMAL[:4], atol=0.04)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        (agents.Sarsa, {}),
        (agents.ExpectedSarsa, {}),
        (agents.NStepSarsa, {}),
        (agents.SarsaLambda, {}),
        (agents.SarsaLambda, {"traces": "accumulating"}),
        (agents.TrueOnlineSarsa, {}),
        (agents.MonteCarloControl, {}),
        (agents.MonteCarloControl, {"first_visit": True, "sample_average": True}),
    ],
)
def test_on_policy_control_reaches_the_best_epsilon_greedy_values(kind, changes):
    np.testing.assert_allclose(learned(control(kind, **changes)), soft_optimal()[:4], atol=0.04)


@pytest.mark.parametrize("off_policy", [False, True])
@pytest.mark.parametrize(
    "kind", [agents.TD0, agents.TDLambda, agents.TDC, agents.MonteCarloPrediction]
)
def test_prediction_reaches_the_policys_values(kind, off_policy):
    policy = mdp.greedy_policy(TABLE, OPTIMAL, EPSILON)
    behaviour = UNIFORM.policy if off_policy else None
    agent = kind(gamma=GAMMA, learning_rate=0.002, policy=policy, behaviour=behaviour)
    expected = mdp.policy_evaluation(TABLE, policy, GAMMA).v
    np.testing.assert_allclose(learned(agent), expected[:4], atol=0.04)


@pytest.mark.parametrize(("name", "scale", "rows"), [("Rooms", 5, 6), ("Rooms-Episodic", 1, 5)])
def test_q_learning_with_full_steps_gives_the_rooms_table(name, scale, rows):
    agent = agents.QLearning(gamma=0.8, learning_rate=1, learning_rate_decay=0, epsilon_end=1)
    (run,) = rljax.train(agent, name, 20_000).runs
    np.testing.assert_allclose(run.params[:rows] / scale, ROOMS_Q[:rows], rtol=1e-6)


def test_ties_break_at_random_so_an_untrained_agent_walks_evenly():
    agent = agents.QLearning(learning_rate=0, epsilon_start=0, epsilon_end=0)
    result = rljax.train(agent, "RandomWalk", 100_000, num_logs=1)
    assert result.metrics["episode_return"] == pytest.approx(0.5, abs=0.02)


def test_settings_that_cannot_work_are_refused():
    with refused("a table needs discrete states"):
        rljax.train(agents.QLearning(), "CartPole-v1", 10)
    with refused("row 0 of behaviour never takes an action that policy does"):
        rljax.train(agents.TD0(behaviour=np.array([1.0, 0])), "RandomWalk", 10)
    with refused("initial_weights must have shape (5, 2), not (3,)"):
        rljax.train(agents.Sarsa(initial_weights=np.zeros(3)), "RandomWalk", 10)
