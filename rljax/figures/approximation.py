"""Two figures on linear function approximation."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rljax import agents, envs
from rljax.envs import Baird
from rljax.reporting.plots import new_figure
from rljax.running.episodes import train_episodes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _weights(params: Any, totals: Any) -> Any:
    return params


def cost_to_go(seed: int = 0, num_seeds: int = 1) -> Figure:
    """Figure 10.1: what semi-gradient SARSA with tile coding believes of the mountain car."""
    env = envs.MountainCar(max_steps=100_000)
    agent = agents.Sarsa(
        gamma=1.0, features="tiles", learning_rate=0.3, epsilon_start=0.0, epsilon_end=0.0
    )
    episodes, seeds = np.array([1, 12, 104, 9000]), range(seed, seed + num_seeds)
    kept = [train_episodes(agent, env, 9000, [one], _weights)[0, episodes - 1] for one in seeds]
    position, velocity = np.meshgrid(*np.linspace(*env.observation_space.bounds).T)
    obs = np.stack([position.ravel(), velocity.ravel()], 1)
    figure, axes = new_figure(len(episodes), 3.4, 3.4, subplot_kw={"projection": "3d"})
    for axis, count, weights in zip(axes, episodes, np.mean(kept, 0), strict=True):
        cost = -np.max(agent.q_values(env, weights, obs), 1).reshape(position.shape)
        axis.plot_surface(position, velocity, cost, cmap="viridis", linewidth=0)
        axis.set(title=f"After {count:,} episode{'s' * int(count > 1)}", xlabel="Position")
        axis.set(ylabel="Velocity", xticks=[-1, -0.5, 0, 0.5], yticks=[-0.05, 0, 0.05])
        axis.tick_params(labelsize=8, pad=0)
        axis.set_box_aspect(None, zoom=0.88)
    figure.suptitle("The cost to go, −max q(s, a)")
    return figure


def baird(seed: int = 0, num_seeds: int = 100) -> Figure:
    """Figures 11.2 and 11.5: off-policy TD diverges on Baird's counterexample, and TDC does not."""
    problem = Baird.agent_settings()
    learners = {
        "Off-policy TD(0), α = 0.01": agents.TD0(learning_rate=0.01, **problem),
        "TDC, α = 0.005, β = 0.05": agents.TDC(learning_rate=0.005, correction_ratio=10, **problem),
    }
    figure, (*panels, errors) = new_figure(3, width=4.2)
    # Starts are as uniform as the behaviour's states are, so an episode can be one step.
    env, seeds = Baird(max_steps=1), range(seed, seed + num_seeds)
    for axis, (name, agent), colour in zip(panels, learners.items(), ["C3", "C0"], strict=True):
        weights = train_episodes(agent, env, 1000, seeds, _weights)[..., 0]
        axis.plot(weights.mean(0), label=[f"w{i}" for i in range(1, 9)])
        axis.set(title=name, xlabel="Steps", ylabel=f"Weights, mean of {num_seeds:,} runs")
        # The features span every value function, so projecting changes nothing.
        values = weights @ Baird.FEATURES.T
        bellman = np.sqrt(np.mean((agent.gamma * values[..., 6:] - values) ** 2, -1))
        errors.semilogy(bellman.mean(0), color=colour, label=name.split(",")[0])
    errors.set(title="Projected Bellman error", xlabel="Steps", ylabel="Root mean square")
    panels[0].legend(frameon=False, ncols=2)
    errors.legend(frameon=False)
    return figure
