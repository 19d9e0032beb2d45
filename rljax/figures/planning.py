"""What a model is worth: three figures of chapter 8, and PETS beside SAC."""

import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax import agents, envs, loop
from rljax.reporting.plots import draw_band, new_figure, steps_axis
from rljax.running.episodes import train_episodes
from rljax.training import train

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TEXTBOOK: dict[str, Any] = {
    "gamma": 0.95,
    "learning_rate_decay": 0.0,
    "epsilon_start": 0.1,
    "epsilon_end": 0.1,
}
# The wall before and after, the step at which it moves, and the last step.
_CHANGING_MAZES = {
    "The short way is blocked": ("########.", ".########", 1000, 3000),
    "A short cut opens": (".########", ".#######.", 3000, 6000),
}
# Each starts to learn after one episode, and makes two updates a step.
_RIVALS = (
    (agents.PETS(), 2000),
    (agents.SAC(gamma=0.98, learning_rate=1e-2, learning_starts=200, updates_per_step=2), 3000),
)


def _episode_length(params: Any, totals: Any) -> Any:
    return totals.episode_length


def maze(seed: int = 0, num_seeds: int = 30) -> Figure:
    """Figure 8.2: the more Dyna-Q plans, the fewer episodes it needs."""
    figure, (axis,) = new_figure(width=6.5)
    env, seeds = envs.make("DynaMaze", max_steps=100_000), range(seed, seed + num_seeds)
    for steps in 0, 5, 50:
        agent = agents.DynaQ(planning_steps=steps, learning_rate=0.1, **_TEXTBOOK)
        lengths = train_episodes(agent, env, 50, seeds, _episode_length).mean(0)
        axis.plot(np.arange(2, 51), lengths[1:], label=f"{steps} planning steps")
    axis.axhline(14, color="k", linestyle=":", linewidth=1, label="The shortest path, 14")
    axis.set(xlabel="Episodes", ylabel="Steps in the episode", ylim=(0, None))
    axis.set_title(f"Dyna-Q in the maze: mean of {num_seeds:,} runs")
    axis.legend(frameon=False)
    return figure


def blocking_maze(seed: int = 0, num_seeds: int = 30) -> Figure:
    """Figures 8.4 and 8.5: when the maze changes, Dyna-Q+ notices sooner, or at all."""
    figure, axes = new_figure(2)
    shared = {"planning_steps": 50, "learning_rate": 1.0, "forgetting": 1.0, **_TEXTBOOK}
    rivals = {
        "Dyna-Q": agents.DynaQ(**shared),
        "Dyna-Q+": agents.DynaQPlus(**shared),
    }
    for axis, (title, (*walls, change, last)) in zip(axes, _CHANGING_MAZES.items(), strict=True):
        mazes = [_maze_with(str(wall)) for wall in walls]
        for name, agent in rivals.items():
            seeds = np.arange(seed, seed + num_seeds, dtype=np.uint32)
            goals = _goals_reached(agent, mazes, seeds, (change, last - change))
            axis.plot(np.cumsum(np.mean(goals, 0)), label=name)
        axis.axvline(change, color="k", linestyle=":", linewidth=1)
        steps_axis(axis).set(title=title, ylabel="Total reward")
        axis.legend(frameon=False)
    figure.suptitle(f"Mean of {num_seeds:,} runs; the wall changes at the dotted line")
    return figure


def _maze_with(wall: str) -> envs.Gridworld:
    free = "." * 9
    rows = ["........G", free, free, wall, free, "...S....."]
    return envs.Gridworld(100_000, map="/".join(rows), step_reward=0.0, goal_reward=1.0)


@functools.partial(jax.jit, static_argnums=3)
def _goals_reached(agent: Any, mazes: list[Any], seeds: Array, lengths: tuple[int, ...]) -> Array:
    """Each step's reward, `[seed, step]`, of an agent that goes on from one maze in the next."""

    def run(seed: Array) -> Array:
        state, rewards = loop.init(agent, mazes[0], seed, sum(lengths)), []
        for env, length in zip(mazes, lengths, strict=True):
            step = functools.partial(_one_step, agent, env)
            state, totals = jax.lax.scan(step, state, length=length)
            rewards.append(totals.episode_return)
        return jnp.concatenate(rewards)

    return jax.lax.map(run, seeds)


def _one_step(agent: Any, env: Any, state: loop.LoopState, _: None) -> Any:
    return loop.advance(agent, env, state, 1)


def sample_efficiency(
    seed: int = 0, num_seeds: int = 8, rivals: tuple[tuple[Any, int], ...] = _RIVALS
) -> Figure:
    """PETS swings the pendulum up in far fewer steps than SAC. A rival is (agent, steps)."""
    figure, (axis,) = new_figure(width=6.5)
    env, seeds = envs.Pendulum(), range(seed, seed + num_seeds)
    for index, (agent, steps) in enumerate(rivals):
        episodes = steps // env.max_steps
        result = train(agent, env, steps, seeds, eval_episodes=1, num_evals=1, num_logs=episodes)
        times, returns = result.curve("episode_return")
        draw_band(axis, times, returns, f"C{index}", label=type(agent).__name__, marker="o")
    steps_axis(axis).set(ylabel="Return of each training episode", xlim=(0, None))
    axis.set_title(f"Pendulum: mean and middle half of {num_seeds:,} seeds")
    axis.legend(frameon=False, loc="lower right")
    return figure
