"""A picture of a finite MDP's values and best paths: a map, a graph or a line."""

import collections
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from rljax.envs import Gridworld
from rljax.envs.gridworld import MOVES
from rljax.reporting.palette import BLUE, GREEN, ORANGE, PINK
from rljax.reporting.plots import add_legend, new_figure, plain
from rljax.reporting.values import Shown, path_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CELLS_WITH_ARROWS, _MOST_NODES = 900, 20
_PATH_COLOURS = ORANGE, BLUE, GREEN, PINK


def draw_values(shown: Shown, title: str) -> Figure:
    """Picks the picture that suits the MDP."""
    table = shown.env.table
    figure, (axis,) = new_figure(width=6.5, height=5)
    if isinstance(shown.env, Gridworld):
        _draw_map(axis, shown, shown.env)
    elif shown.policy is not None and table.shape[0] <= _MOST_NODES:
        _draw_graph(axis, shown, shown.policy)
    else:
        axis.plot(shown.v, ".")
        axis.set(xlabel="State", ylabel="Value")
        axis.locator_params("x", integer=True)
    figure.suptitle(plain(f"{title}, {shown.caption}" if shown.caption else title))
    return figure


def _draw_map(axis: Any, shown: Shown, env: Gridworld) -> None:
    from matplotlib import colormaps

    cells, terminal = env.cells, env.table.terminal
    values = np.ma.masked_array(shown.v, terminal).reshape(cells.shape)
    image = axis.imshow(values, cmap=colormaps["YlGnBu_r"].with_extremes(bad="0.35"), alpha=0.8)
    bar = axis.figure.colorbar(image, label="Value", location="bottom", shrink=0.6)
    bar.ax.locator_params(nbins=5)
    axis.figure.set_figheight(np.clip(6 * len(cells) / len(cells.T), 1, 6) + 1.4)
    axis.set_axis_off()
    for path in shown.paths[:1]:
        row, column = np.divmod(path, cells.shape[1])
        axis.plot(column, row, color=_PATH_COLOURS[0], linewidth=3, alpha=0.8, zorder=1)
    if cells.size > _MOST_CELLS_WITH_ARROWS:
        return
    for row, column in np.argwhere(np.isin(cells, [*"GHC"])):
        axis.text(column, row, cells[row, column], ha="center", va="center", color="white")
    for row, column in np.argwhere(cells == "S"):
        axis.text(column - 0.42, row - 0.42, "S", va="top", weight="bold")
    if shown.policy is not None:
        state, action = np.nonzero(shown.policy * ~terminal[:, None])
        row, column = np.divmod(state, cells.shape[1])
        down, right = np.array([MOVES[move] for move in env.moves])[action].T
        style = {"angles": "xy", "scale_units": "xy", "scale": 2.6, "units": "xy", "width": 0.04}
        axis.quiver(column, row, right, down, zorder=2, **style)


def _draw_graph(axis: Any, shown: Shown, policy: np.ndarray) -> None:
    table = shown.env.table
    angles = np.pi / 2 - 2 * np.pi * np.arange(table.shape[0]) / table.shape[0]
    places = np.stack([np.cos(angles), np.sin(angles)], 1)

    def arrow(start: int, end: int, colour: str, width: float, bend: float = 0.08) -> None:
        style = {"arrowstyle": "-|>", "color": colour, "lw": width, "shrinkA": 17, "shrinkB": 17}
        curve = {"connectionstyle": f"arc3,rad={bend}"}
        axis.annotate("", places[end], places[start], arrowprops=style | curve)

    longest, drawn = max(map(len, shown.paths), default=0), collections.Counter[Any]()
    paths = [path for path in shown.paths if len(path) == longest > 1]
    legend: dict[str, dict[str, Any]] = {}
    for path, colour in zip(paths, _PATH_COLOURS, strict=False):
        legend[f"Best path {path_text(table, path)}"] = {"color": colour, "linewidth": 3}
        for edge in itertools.pairwise(path):
            arrow(*edge, colour, 3, bend=0.08 + 0.25 * drawn[edge])
            drawn[edge] += 1
    state, action = np.divmod(table.pairs, table.shape[1])
    moves = state != table.next_state
    for kept, colour in (moves & (policy[state, action] > 0), "0.2"), (moves, "0.8"):
        for edge in {*zip(state[kept], table.next_state[kept], strict=True)} - drawn.keys():
            arrow(*edge, colour, 1.3)
            drawn[edge] += 1
    axis.scatter(*places.T, s=900, c=np.where(table.terminal, "0.85", "white"), edgecolors="0.2")
    centred = {"ha": "center", "va": "center"}
    for number, place in enumerate(places):
        axis.text(*place, plain(table.name(number)), **centred)
        axis.text(*place * [1.44, 1.26], f"V = {shown.v[number]:.4g}", color="0.3", **centred)
    axis.set(xlim=(-1.6, 1.6), ylim=(-1.35, 1.35), aspect="equal")
    axis.set_axis_off()
    actions = {"Best action": {"color": "0.2"}, "Other action": {"color": "0.8"}}
    add_legend(axis.figure, legend | actions)
