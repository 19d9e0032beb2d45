"""Gridworlds from a text map, and the well-known ones."""

import re
from typing import Any

import numpy as np

from rljax.envs.finite import FiniteEnvironment
from rljax.errors import InputError
from rljax.mdp.table import Table, from_outcomes, require_size
from rljax.settings import POSITIVE, UNIT, setting

MOVES = {"U": (-1, 0), "R": (0, 1), "D": (1, 0), "L": (0, -1)}


class Gridworld(FiniteEnvironment):
    """A walk on a map. The state is `row * columns + column`; a wall or an edge stops a move.

    On the map, `S` is a start, `G` a goal, `H` a hole, `C` a cliff, `#` a wall, and `.` or `F`
    free ground. Goals and holes end the episode, and a cliff leads back to the first start.
    """

    map: str = setting("S.../.#.#/..../#..G", "Rows, split by new lines or slashes.", static=True)
    step_reward: float = setting(-1.0, "The reward for an ordinary step.", static=True)
    goal_reward: float = setting(-1.0, "The reward for a step into a goal.", static=True)
    hole_reward: float = setting(-100.0, "The reward for a step into a hole.", static=True)
    cliff_reward: float = setting(-100.0, "The reward for a step over a cliff.", static=True)
    slip: float = setting(0.0, "The chance of veering to one side or other.", UNIT, static=True)
    wind: tuple[int, ...] = setting((), "The upward push in each column.", static=True)
    moves: str = setting("URDL", "The actions' order: up, right, down and left.", static=True)

    @property
    def cells(self) -> np.ndarray:
        """The map as `[rows, columns]` characters."""
        rows = [row for row in map(str.strip, re.split(r"[/\r\n]", self.map)) if row]
        for number, row in enumerate(rows, 1):
            if strange := re.search(r"[^SGHC#.F]", row):
                raise InputError(f"row {number} of the map has {strange[0]!r}; use S G H C # or .")
            if len(row) != len(rows[0]):
                raise InputError(
                    f"row {number} of the map has {len(row)} cells, and row 1 has {len(rows[0])}"
                )
        if "S" not in self.map:
            raise InputError("the map has no start, S")
        return np.array(rows).view("U1").reshape(len(rows), -1)

    def tabulate(self) -> Table:
        """Works on `[state, action, veer]` arrays."""
        cells = self.cells
        require_size(cells.size, len(MOVES))
        if sorted(self.moves) != sorted(MOVES):
            raise InputError(f"moves must hold each of U, R, D and L once, not {self.moves!r}")
        if self.wind and len(self.wind) != cells.shape[1]:
            raise InputError(f"wind needs a value for each of {cells.shape[1]} columns")
        ahead = np.array([MOVES[letter] for letter in self.moves])
        moves = np.stack([ahead, ahead[:, ::-1], -ahead[:, ::-1]], 1)[:, : 3 if self.slip else 1]
        chances = np.array([1 - self.slip, self.slip / 2, self.slip / 2])[: moves.shape[1]]

        state = np.arange(cells.size)[:, None, None]
        wind = np.array(self.wind or [0] * cells.shape[1])[state % cells.shape[1]]
        kind = {letter: (cells == letter).ravel() for letter in "SGHC#"}

        def shifted(origin: np.ndarray, down: Any, right: Any) -> np.ndarray:
            row, column = np.divmod(origin, cells.shape[1])
            onward = np.ravel_multi_index((row + down, column + right), cells.shape, mode="clip")
            return np.where(kind["#"][onward], origin, onward)

        target, drop = shifted(state, 0, moves[..., 1]), moves[..., 0] - wind
        for distance in range(min(abs(drop).max(), len(cells))):  # So that wind passes no wall.
            target = shifted(target, np.sign(drop) * (abs(drop) > distance), 0)
        special = self.goal_reward, self.hole_reward, self.cliff_reward
        reward = np.select([kind[letter] for letter in "GHC"], special, self.step_reward)[target]
        target = np.where(kind["C"][target], kind["S"].argmax(), target)
        ends = kind["G"] | kind["H"] | kind["C"] | kind["#"]
        action = np.arange(len(MOVES))[:, None]
        table = from_outcomes(
            state, action, target, chances, reward, initial=kind["S"], terminal=ends
        )
        return table.replace(grid=cells.shape)


class OpenGridworld(Gridworld):
    """An empty square, from one corner to the other."""

    max_steps = 10_000
    size: int = setting(10, "Cells along a side.", POSITIVE, static=True)

    @property
    def cells(self) -> np.ndarray:
        """The square as `[size, size]` characters."""
        if self.map != Gridworld.map:
            raise InputError("OpenGridworld has a size, and no map; Gridworld takes one")
        require_size(self.size**2, len(MOVES))
        cells = np.full((self.size, self.size), ".")
        cells[0, 0], cells[-1, -1] = "S", "G"
        return cells


def frozen_lake(large: bool = False) -> Gridworld:
    """Gymnasium's FrozenLake: the goal pays 1, and two moves in three veer."""
    lakes = (
        "S.../.H.H/...H/H..G",
        "S......./......../...H..../.....H../...H..../.HH...H./.H..H.H./...H...G",
    )
    rewards: dict[str, Any] = {"step_reward": 0.0, "goal_reward": 1.0, "hole_reward": 0.0}
    return Gridworld(200 if large else 100, map=lakes[large], **rewards, slip=2 / 3, moves="LDRU")


def cliff_walking() -> Gridworld:
    """Sutton and Barto's example 6.6, as Gymnasium's CliffWalking."""
    return Gridworld(map="/".join(["." * 12] * 3 + [f"S{'C' * 10}G"]))


def windy_gridworld() -> Gridworld:
    """Sutton and Barto's example 6.5. The shortest path takes 15 steps."""
    rows = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
    return Gridworld(map="/".join(rows), wind=(0, 0, 0, 1, 1, 1, 2, 2, 1, 0))


def dyna_maze() -> Gridworld:
    """Sutton and Barto's example 8.1: only the goal pays. The shortest path takes 14 steps."""
    maze = ".......#G/..#....#./S.#....#./..#....../.....#.../........."
    return Gridworld(map=maze, step_reward=0.0, goal_reward=1.0)
