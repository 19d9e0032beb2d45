"""The taxi problem (Dietterich, 2000), as Gymnasium's Taxi."""

import numpy as np

from rljax.envs.finite import FiniteEnvironment
from rljax.mdp.table import Table, from_outcomes

STOPS = np.array([(0, 0), (0, 4), (4, 0), (4, 3)])
WALL_TO_THE_EAST = (0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)
_ABOARD = len(STOPS)
SHAPE = 5, 5, len(STOPS) + 1, len(STOPS)  # Row, column, passenger and destination.


class Taxi(FiniteEnvironment):
    """Drives south, north, east or west, picks up, or drops off.

    A step costs 1, a pointless pick-up or drop-off costs 10, and a delivery pays 20.
    """

    max_steps = 200

    def tabulate(self) -> Table:
        """Works on `[state, action]` arrays."""
        state, action = np.ogrid[: np.prod(SHAPE), :6]
        row, column, passenger, destination = np.unravel_index(state, SHAPE)
        south, north, east, west, pick_up, drop_off = (action == number for number in range(6))

        blocked = np.zeros(SHAPE[:2], bool)
        blocked[:, -1] = blocked[*np.transpose(WALL_TO_THE_EAST)] = True
        next_row = (row + south - north).clip(0, SHAPE[0] - 1)
        next_column = column + (east & ~blocked[row, column]) - (west & ~blocked[row, column - 1])

        stops = np.full(SHAPE[:2], -1)
        stops[*STOPS.T] = range(len(STOPS))
        stop = stops[row, column]
        boards = pick_up & (stop == passenger)
        alights = drop_off & (passenger == _ABOARD) & (stop >= 0)
        delivered = alights & (stop == destination)
        next_passenger = np.select([boards, alights], [_ABOARD, stop], passenger)
        reward = np.select([delivered, (pick_up | drop_off) & ~boards & ~alights], [20, -10], -1)

        after = np.ravel_multi_index((next_row, next_column, next_passenger, destination), SHAPE)
        waiting = (passenger != _ABOARD) & (passenger != destination)
        table = from_outcomes(state, action, after, 1, reward, delivered, initial=waiting.ravel())
        return table.replace(grid=SHAPE)
