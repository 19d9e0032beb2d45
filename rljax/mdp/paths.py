"""Where a policy leads."""

import collections
from collections.abc import Iterator

import numpy as np

from rljax.errors import InputError
from rljax.mdp.table import SUM_TOLERANCE, Table


def best_paths(
    table: Table, policy: np.ndarray, start: int, max_steps: float = np.inf
) -> Iterator[list[int]]:
    """Yields each path of states that `policy`, `[S, A]`, can take from `start`.

    A path follows the likeliest outcomes of an action, and enters no state twice. It stops where
    the episode ends, after `max_steps`, or where the policy can only stay or go back.
    """
    if not 0 <= start < table.shape[0]:
        raise InputError(f"start {start} is not among 0 to {table.shape[0] - 1}")
    path: list[int] = []
    on_path: set[int] = set()
    forks = [(0, start, False)]
    while forks:
        depth, state, ended = forks.pop()
        on_path.difference_update(path[depth:])
        path[depth:] = [state]
        on_path.add(state)
        moves = [] if ended or depth >= max_steps else _moves(table, policy, state)
        onward = [(depth + 1, *move) for move in moves if move[0] not in on_path]
        forks += reversed(onward)
        if not onward:
            yield list(path)


def _moves(table: Table, policy: np.ndarray, state: int) -> list[tuple[int, bool]]:
    """The likeliest next states of the policy's actions, and whether each ends the episode."""
    moves = set()
    for pair in state * table.shape[1] + np.flatnonzero(policy[state]):
        rows = np.arange(table.first[pair], table.first[pair + 1])
        chances: dict[tuple[int, bool], float] = collections.defaultdict(float)
        for row in rows:  # A table may list one move several times, as for two slips into a wall.
            move = int(table.next_state[row]), bool(table.terminated[row])
            chances[move] += table.probability[row]
        least = max(chances.values()) * (1 - SUM_TOLERANCE)
        moves |= {move for move, chance in chances.items() if chance >= least}
    return sorted(moves)
