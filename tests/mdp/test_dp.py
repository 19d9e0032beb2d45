import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rljax
from rljax import mdp
from tests.helpers import ROOMS_Q, refused

optimal_solvers = pytest.mark.parametrize("solve", [mdp.value_iteration, mdp.policy_iteration])


@optimal_solvers
def test_rooms_gives_the_known_table_and_both_best_paths(solve):
    table = rljax.envs.make("Rooms").table
    solution = solve(table, 0.8)
    np.testing.assert_allclose(solution.q / 5, ROOMS_Q)
    assert 0 <= solution.residual < 1e-9
    assert list(mdp.best_paths(table, solution.policy, 2)) == [[2, 3, 1, 5], [2, 3, 4, 5]]

    episodic = solve(rljax.envs.make("Rooms-Episodic").table, 0.8)
    np.testing.assert_allclose(episodic.q, [*ROOMS_Q[:5], [0] * 6])


@optimal_solvers
def test_a_forbidden_action_never_wins_among_negative_values(solve):
    solution = solve(mdp.from_reward_matrix([[-1, -2], [-4, -1]]), 0.5)
    np.testing.assert_allclose(solution.v, [-16 / 3, -20 / 3])
    np.testing.assert_array_equal(solution.policy, [[0, 1], [1, 0]])


def test_the_random_policy_has_the_values_of_figure_4_1():
    table = rljax.envs.Gridworld(map="G.../.S../..../...G").table
    expected = [0, -14, -20, -22, -14, -18, -20, -20, -20, -20, -18, -14, -22, -20, -14, 0]
    np.testing.assert_allclose(mdp.policy_evaluation(table, None, 1.0).v, expected)


@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [("CliffWalking", 1, -13), ("WindyGridworld", 1, -15), ("DynaMaze", 0.95, 0.95**13)],
)
@optimal_solvers
def test_shortest_paths_have_the_books_lengths(solve, name, gamma, value):
    table = rljax.envs.make(name).table
    np.testing.assert_allclose(solve(table, gamma).v[table.starts], value)


@given(st.integers(0, 2**32 - 1), st.integers(1, 4), st.integers(1, 3), st.floats(0, 0.95))
def test_solvers_agree_with_linear_algebra_over_every_policy(seed, states, actions, gamma):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.ones(states) / 2, (states, actions))
    rewards, allowed = rng.normal(-1, 1, (states, actions)), rng.random((states, actions)) < 0.7
    allowed[:, 0] = True
    table, rows, values = mdp.from_dense(transitions, rewards, allowed=allowed), range(states), []
    for picks in itertools.product(*map(np.flatnonzero, allowed)):
        system = np.eye(states) - gamma * transitions[rows, picks]
        values.append(np.linalg.solve(system, rewards[rows, picks]))
    evaluated = mdp.policy_evaluation(table, np.eye(actions)[list(picks)], gamma)
    np.testing.assert_allclose(evaluated.v, values[-1], atol=1e-8)
    for solve in mdp.value_iteration, mdp.policy_iteration:
        np.testing.assert_allclose(solve(table, gamma).v, np.max(values, 0), atol=1e-8)


def test_not_converging_is_an_error_that_gives_the_residual():
    table = rljax.envs.make("Rooms").table
    for solve in mdp.value_iteration, mdp.policy_iteration:
        with pytest.raises(
            mdp.NotConvergedError, match="in 2,000 sweeps: the residual is still 100"
        ):
            solve(table, 1.0, max_sweeps=2000)
    with pytest.raises(mdp.NotConvergedError):
        mdp.policy_evaluation(table, None, 0.99, max_sweeps=10)


def test_a_policy_that_is_none_gets_its_row_named():
    table = rljax.envs.make("Rooms").table
    with refused("row 0 of policy takes a forbidden action"):
        mdp.policy_evaluation(table, np.ones(6) / 6, 0.8)
    with refused("row 0 of policy is not probabilities that sum to 1"):
        mdp.policy_evaluation(table, table.allowed / 2, 0.8)


def test_a_million_states_take_memory_in_proportion():
    table = rljax.envs.OpenGridworld(size=1000).table
    assert sum(array.nbytes for array in vars(table).values() if hasattr(array, "nbytes")) < 150e6
    assert mdp.value_iteration(table, 0.5, tolerance=1e-3).v[-3:].tolist() == [-1.5, -1, 0]
    with refused("10,000,000,000 states × 4 actions are more than"):
        rljax.envs.OpenGridworld(size=100_000)


def test_an_unpaid_loop_without_discounting_gives_the_truth_or_an_error():
    tempting = mdp.from_reward_matrix([[0, 5, -1], [-1, -1, -10], [-1, -1, -1]])
    hole = rljax.envs.Gridworld(map="S.H", step_reward=0.0).table
    walk = rljax.envs.RandomWalk(left_reward=-1.0).table
    for solve, table in (mdp.value_iteration, tempting), (mdp.policy_iteration, hole):
        with refused("a loop that pays nothing leaves the value of state 0 unsettled"):
            solve(table, 1.0)
        np.testing.assert_allclose(solve(walk, 1.0).v, 1)
    assert mdp.value_iteration(hole, 1.0).v.tolist() == [0, 0, 0]


@optimal_solvers
def test_a_distant_reward_reaches_the_start(solve):
    table = rljax.envs.Gridworld(map=f"S{'.' * 200}G", step_reward=0.0, goal_reward=1.0).table
    assert solve(table, 0.8).policy[0].tolist() == [0, 1, 0, 0]


def test_wind_does_not_blow_through_a_wall():
    table = rljax.envs.Gridworld(map="G./#./S.", wind=(1, 0)).table
    assert table.next_state.reshape(6, 4)[4].tolist() == [4, 3, 4, 4]


def test_a_ragged_matrix_gets_its_row_named():
    with refused("row 1 has 1 rewards, for 2 states"):
        mdp.from_reward_matrix([[0, 1], [2]])


def evaluate_uniform(table, gamma):
    return mdp.policy_evaluation(table, None, gamma)


@pytest.mark.parametrize("solve", [mdp.value_iteration, mdp.policy_iteration, evaluate_uniform])
@pytest.mark.parametrize(("reward", "other"), [(1, -1e12), (1, 1e30), (1e-20, 1)])
def test_a_state_out_of_reach_changes_no_other_value(solve, reward, other):
    table = mdp.from_outcomes([0, 1], 0, [0, 1], 1, [reward, other], [False, True])
    np.testing.assert_allclose(solve(table, 0.99).v, [100 * reward, other], rtol=1e-9)


@optimal_solvers
def test_a_ruinous_action_changes_neither_the_value_nor_the_choice_among_the_others(solve):
    solution = solve(mdp.from_outcomes(0, [0, 1, 2], 0, 1, [1, 0.999, -1e15]), 0.99)
    np.testing.assert_allclose(solution.v, 100, rtol=1e-9)
    assert solution.policy.tolist() == [[1, 0, 0]]


@optimal_solvers
def test_a_huge_prize_does_not_hide_the_shortest_path_to_it(solve):
    table = rljax.envs.Gridworld(map="S../..G", goal_reward=1e12).table
    paths = list(mdp.best_paths(table, solve(table, 1.0).policy, 0))
    assert paths == [[0, 1, 2, 5], [0, 1, 4, 5], [0, 3, 4, 5]]


@optimal_solvers
def test_only_equal_actions_tie_whatever_the_tolerance(solve):
    close = mdp.from_outcomes(0, [0, 1], 0, 1, [1, 0.9])
    assert solve(close, 0.9, tolerance=1e-3).policy.tolist() == [[1, 0]]
    # A loop that pays 1 only tends to the 10 that the other way pays at once.
    equal = mdp.from_outcomes(
        [0, 0, 1, 2], [0, 1, 0, 0], [1, 2, 1, 2], 1, [0, 0, 1, 10], [0, 0, 0, 1]
    )
    assert solve(equal, 0.9).policy[0].tolist() == [0.5, 0.5]


@optimal_solvers
def test_values_that_cancel_or_fade_to_zero_converge(solve):
    cancelling = mdp.from_reward_matrix([[-1, 0, -1], [-1, -1, 0.3], [-1, -0.3 / 0.9, -1]])
    np.testing.assert_allclose(solve(cancelling, 0.9, max_sweeps=999).v, [0, 0, -1 / 3], atol=1e-10)
    # The prize looks good until its cost is known, and then echoes around an unpaid loop.
    fading = mdp.from_outcomes([0, 0, 1, 2], [0, 1, 0, 0], [1, 2, 0, 3], 1, [0, 5, 0, -10])
    np.testing.assert_allclose(solve(fading, 0.9, max_sweeps=999).v, [0, 0, -10, 0], atol=1e-10)


def test_a_large_value_does_not_hide_an_unsettled_loop():
    table = mdp.from_outcomes([0, 0, 1, 3], [0, 1, 0, 0], [0, 1, 2, 2], 1, [0, 5, -10, 1e12])
    with refused("leaves the value of state 0 unsettled"):
        mdp.value_iteration(table, 1.0)


@optimal_solvers
def test_tiny_values_far_from_a_reward_are_as_exact_as_near_ones(solve):
    state = np.arange(100)[:, None]
    table = mdp.from_outcomes(state, 0, state + np.arange(2), 0.5, (state == 99) * np.arange(2))
    expected = (2 / 3) * (1 / 3) ** np.arange(100)[::-1]
    np.testing.assert_allclose(solve(table, 0.5).v[:100], expected, rtol=1e-9)


def test_a_path_adds_up_the_chances_of_a_move_that_is_listed_twice():
    table = mdp.from_outcomes(0, 0, [1, 2, 2], [0.4, 0.3, 0.3])
    assert list(mdp.best_paths(table, np.ones((3, 1)), 0)) == [[0, 2]]
