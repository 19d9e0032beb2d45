"""Where a policy leads."""

from collections.abc import Iterator

import numpy as np

from rljax.errors import InputError
from rljax.mdp.table import Table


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
        rows = rows[np.isclose(table.probability[rows], table.probability[rows].max())]
        moves |= {(int(table.next_state[row]), bool(table.terminated[row])) for row in rows}
    return sorted(moves)
