"""Each figure shows what the book's does."""

import numpy as np
import pytest

import rljax
from rljax import figures
from rljax.cli.figures import main
from tests.helpers import refused


def curves(axis):
    return {line.get_label(): np.array(line.get_ydata()) for line in axis.lines}


def test_td_beats_monte_carlo_on_the_random_walk():
    errors = curves(figures.random_walk().axes[1])
    assert errors["TD, α = 0.05"][0] == pytest.approx(0.2357, abs=1e-4)
    assert errors["TD, α = 0.05"][-1] < 0.05 < min(e[-1] for n, e in errors.items() if "MC" in n)


def test_sarsa_keeps_off_the_cliff_and_earns_more():
    rows, returns = map(curves, figures.cliff(num_seeds=30).axes)
    assert (rows["SARSA"].min(), rows["Q-learning"].min()) == (0, 2)
    assert returns["SARSA"][200:].mean() == pytest.approx(-27, abs=4)
    assert returns["Q-learning"][200:].mean() == pytest.approx(-50, abs=4)


def test_double_q_learning_removes_the_maximization_bias():
    gambles = curves(figures.maximization_bias(num_seeds=1000).axes[0])
    assert gambles["Q-learning"].max() > 90 > 55 > gambles["Double Q-learning"].max()
    assert gambles["Double Q-learning"][-50:].mean() < 8 < gambles["Q-learning"][-50:].mean()


def test_fifty_planning_steps_solve_the_maze_in_three_episodes():
    lengths = curves(figures.maze().axes[0])  # From the second episode on.
    assert lengths["50 planning steps"][1] < 22 < 100 < lengths["0 planning steps"][1]
    assert lengths["50 planning steps"][-10:].mean() < 18


def test_the_bonus_finds_the_way_when_the_maze_changes():
    blocked, opened = map(curves, figures.blocking_maze(num_seeds=10).axes)
    assert blocked["Dyna-Q+"][-1] > 1.3 * blocked["Dyna-Q"][-1]
    steps_to_goal = {
        name: 1000 / (opened[name][-1] - opened[name][-1001]) for name in ("Dyna-Q", "Dyna-Q+")
    }
    assert steps_to_goal["Dyna-Q+"] < 16 < steps_to_goal["Dyna-Q"]


def test_the_cost_to_go_grows_to_the_length_of_a_good_episode():
    peaks = [axis.zz_dataLim.x1 for axis in figures.cost_to_go().axes]
    assert peaks == sorted(peaks)
    assert 100 < peaks[-1] < 140


def test_tdc_cures_bairds_divergence():
    errors = curves(figures.baird(num_seeds=10).axes[2])
    assert errors["TDC"][-1] < 0.5 < 50 < errors["Off-policy TD(0)"][-1]


def test_the_command_saves_the_chosen_figure(tmp_path):
    main(["figures", "--figure=baird", "--num_seeds=10", f"--out={tmp_path}"])
    assert [path.name for path in tmp_path.iterdir()] == ["baird.png"]


def test_training_by_episodes_is_the_same_run_as_training_by_steps():
    agent = rljax.agents.QLearning(epsilon_start=0.1, learning_rate_decay=0)
    env = rljax.envs.make("CliffWalking", max_steps=10)
    returns = rljax.train_episodes(agent, env, 20, seeds=[5, 6, 7])
    by_steps = rljax.train(agent, env, 200, [5, 6, 7], num_logs=20).metrics["episode_return"]
    np.testing.assert_array_equal(returns.T.ravel(), by_steps)
    with refused("whose num_envs and rollout_length are 1"):
        rljax.train_episodes(rljax.agents.LSTD(), env, 1)


def test_each_ablation_is_drawn_at_its_best_rate():
    small = {"hidden": (), "learning_starts": 0, "buffer_size": 100}
    task = figures.deep.Task("Probe/Match", 2000, small, learning_rates=(0.0, 0.1))
    drawn = curves(figures.dqn_ablations(0, 4, (task,)).axes[0])
    names = "DQN", "No target network", "No replay", "Neither"
    assert {name: y[-1] for name, y in drawn.items()} == {f"{n}, rate 0.1": 1 for n in names}


@pytest.mark.usefixtures("rough_compiling")
def test_sample_efficiency_has_a_point_for_each_episode():
    drawn = curves(
        figures.sample_efficiency(0, 2, ((rljax.agents.A2C(num_envs=1, hidden=()), 600),)).axes[0]
    )
    assert drawn["A2C"].shape == (3,)
    assert (drawn["A2C"] < -500).all()
