"""Three figures of chapter 6."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rljax import agents, envs, mdp
from rljax.reporting.plots import new_figure
from rljax.running.episodes import train_episodes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CONSTANT: dict[str, Any] = {"gamma": 1.0, "learning_rate_decay": 0.0}
_EXPLORING: dict[str, Any] = {**_CONSTANT, "epsilon_start": 0.1, "epsilon_end": 0.1}


def _values(params: Any, totals: Any) -> Any:
    return params[:, 0]


def random_walk(seed: int = 0, num_seeds: int = 100) -> Figure:
    """Example 6.2: TD(0) learns the random walk's values faster than Monte Carlo."""
    env, seeds = envs.RandomWalk(), range(seed, seed + num_seeds)
    truth = mdp.policy_evaluation(env.table, None, gamma=1.0).v
    figure, (left, right) = new_figure(2)
    for name, kind, rates, colour in [
        ("TD", agents.TD0, (0.05, 0.1, 0.15), "C0"),
        ("MC", agents.MonteCarloPrediction, (0.01, 0.02, 0.04), "C3"),
    ]:
        for rate, dashes in zip(rates, ("-", "--", ":"), strict=True):
            agent = kind(learning_rate=rate, initial_value=0.5, **_CONSTANT)
            values = train_episodes(agent, env, 100, seeds, _values)
            values = np.insert(values, 0, 0.5, axis=1)
            errors = np.sqrt(np.mean((values - truth) ** 2, -1)).mean(0)
            right.plot(errors, dashes, color=colour, label=f"{name}, α = {rate}")
            if (name, rate) == ("TD", 0.1):
                for episodes, shade in (0, "0.8"), (1, "C2"), (10, "C1"), (100, "C0"):
                    label = f"After {episodes} episode{'s' * (episodes != 1)}"
                    left.plot([*"ABCDE"], values[0, episodes], "o-", color=shade, label=label)
    left.plot(truth, "ko--", label="True values")
    left.set(title="One run of TD(0), α = 0.1", xlabel="State", ylabel="Estimated value")
    right.set(title=f"Mean of {num_seeds:,} runs", xlabel="Episodes", ylabel="RMS error")
    right.set_ylim(0)
    left.legend(frameon=False)
    right.legend(frameon=False, ncols=2)
    return figure


def _return_and_table(params: Any, totals: Any) -> Any:
    return totals.episode_return, params


def cliff(seed: int = 0, num_seeds: int = 500) -> Figure:
    """Example 6.6: Q-learning learns the path along the edge, and SARSA the one that pays more."""
    env: Any = envs.make("CliffWalking", max_steps=100_000)
    figure, (left, right) = new_figure(2)
    left.imshow(env.cells == "C", cmap="Greys", vmax=3)
    for name, kind, colour in ("SARSA", agents.Sarsa, "C0"), ("Q-learning", agents.QLearning, "C3"):
        agent = kind(learning_rate=0.5, **_EXPLORING)
        seeds = range(seed, seed + num_seeds)
        returns, tables = train_episodes(agent, env, 500, seeds, _return_and_table)
        right.plot(np.arange(1, 501), returns.mean(0), color=colour, label=name)
        policy = mdp.greedy_policy(env.table, tables[:, -1].mean(0))
        rows, columns = np.divmod(next(mdp.best_paths(env.table, policy, env.table.starts[0])), 12)
        offset = 0.08 if kind is agents.Sarsa else -0.08
        left.plot(columns + offset, rows, color=colour, linewidth=3, label=name)
    for column, text in (0, "S"), (5.5, "The cliff"), (11, "G"):
        left.text(column, 3.3, text, ha="center", va="center")
    left.set(title="The greedy path of the mean values", xticks=[], yticks=[])
    left.spines[:].set_visible(True)
    right.set(title=f"Mean of {num_seeds:,} runs, ε = 0.1", ylim=(-100, 0))
    right.set(xlabel="Episodes", ylabel="Return of the episode")
    right.legend(frameon=False, loc="lower right")
    return figure


def _went_left(params: Any, totals: Any) -> Any:
    return totals.episode_length > 1


def maximization_bias(seed: int = 0, num_seeds: int = 10_000) -> Figure:
    """Figure 6.5: Q-learning prefers a losing gamble, and double Q-learning does not."""
    figure, (axis,) = new_figure(width=6.5)
    for name, kind, colour in [
        ("Q-learning", agents.QLearning, "C3"),
        ("Double Q-learning", agents.DoubleQLearning, "C2"),
    ]:
        agent, seeds = kind(learning_rate=0.1, **_EXPLORING), range(seed, seed + num_seeds)
        left = train_episodes(agent, envs.MaximizationBias(), 300, seeds, _went_left)
        axis.plot(np.arange(1, 301), 100 * left.mean(0), color=colour, label=name)
    axis.axhline(5, color="0.3", linestyle="--", label="Optimal for ε = 0.1")
    axis.set(title=f"Mean of {num_seeds:,} runs", ylim=(0, 100))
    axis.set(xlabel="Episodes", ylabel="Episodes that gamble (%)")
    axis.legend(frameon=False)
    return figure
