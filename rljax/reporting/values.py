"""The values that runs on a finite MDP end with: as q.npy, and as text."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from rljax import mdp
from rljax.envs import FiniteEnvironment, Gridworld
from rljax.mdp.dp import ROUNDING
from rljax.mdp.solvers import PolicyIteration, ValueIteration
from rljax.reporting.terminal import print_table
from rljax.running.sweep.results import Result, RunResult, variant_label

ARROWS = {"U": "↑", "R": "→", "D": "↓", "L": "←"}
_MOST_STATES_PRINTED, _MOST_ACTIONS_PRINTED, _WIDEST_MAP_PRINTED = 30, 12, 40
_MOST_STARTS, _MOST_PATHS_FROM_A_START, _MOST_STATES_IN_A_LINE = 12, 4, 20
_FLOAT32_ROUNDING = 3e-7  # A few units in the last place. Any wider gap is no tie.


def q_table(run: RunResult) -> np.ndarray | None:
    """A finished run's `[S, A]` values, with zero for forbidden actions and terminal states."""
    q = None if run.params is None else run.agent.q_table(run.env, run.params)
    if q is None or not isinstance(run.env, FiniteEnvironment):
        return None if q is None else np.asarray(q)
    table = run.env.table
    counts = ~table.terminal[:, None] & (table.allowed if q.shape == table.shape else True)
    return np.where(counts, q, 0)


def stacked_q(result: Result) -> np.ndarray | None:
    """Every run's values, `[run, state, action]`; NaN where a run has none."""
    tables = {i: q for i, run in enumerate(result.runs) if (q := q_table(run)) is not None}
    if not tables:
        return None
    shape = np.max([q.shape for q in tables.values()], 0)
    stacked = np.full((len(result.runs), *shape), np.nan, next(iter(tables.values())).dtype)
    for index, q in tables.items():
        stacked[index, : len(q), : q.shape[1]] = q
    return stacked


class Shown(NamedTuple):
    """One run's values, and where acting greedily on them leads."""

    caption: str
    env: FiniteEnvironment
    q: np.ndarray  # [S, A]
    v: np.ndarray  # [S]
    policy: np.ndarray | None  # [S, A]; None if only state values were learned.
    paths: list[list[int]]  # Empty unless the MDP is deterministic.


def first_shown(result: Result) -> Shown | None:
    """What there is to show of the first finished run."""
    run = next((run for run in result.runs if run.status == "finished"), None)
    if run is None or not isinstance(run.env, FiniteEnvironment) or (q := q_table(run)) is None:
        return None
    caption = variant_label({"seed": run.seed, **run.hyperparameters}) * (len(result.runs) > 1)
    table = run.env.table
    paths: list[list[int]] = []
    if q.shape != table.shape:
        return Shown(caption, run.env, q, q[:, 0], None, paths)
    if isinstance(run.agent, ValueIteration | PolicyIteration):
        policy = run.params.policy
    else:
        rounding = _FLOAT32_ROUNDING if q.dtype == np.float32 else ROUNDING
        policy = mdp.greedy_policy(table, q, ties=rounding)
    if table.most_outcomes == 1 and len(table.starts) <= _MOST_STARTS:
        for start in table.starts.tolist():
            found = mdp.best_paths(table, policy, start, run.env.max_steps)
            paths += itertools.islice(found, _MOST_PATHS_FROM_A_START)
    v = run.params.v if isinstance(run.params, mdp.Solution) else (policy * q).sum(1)
    return Shown(caption, run.env, q, v, policy, paths)


def print_values(result: Result) -> None:
    """Prints the first finished run's table, map and best paths, as far as they are small."""
    if (shown := first_shown(result)) is None:
        return
    table, which = shown.env.table, f" ({shown.caption})" if shown.caption else ""
    if table.shape[0] <= _MOST_STATES_PRINTED and table.shape[1] <= _MOST_ACTIONS_PRINTED:
        print(f"\n{'State' if shown.policy is None else 'Action'} values{which}:")
        _print_table(shown, 1.0)
        if _actions_are_states(table) and shown.policy is not None:
            top = shown.q.max()
            if top > 0 and not np.isclose(top, 100):
                print(f"The same, divided by {top / 100:.4g} so that the best is 100:")
                _print_table(shown, top / 100)
    if isinstance(shown.env, Gridworld) and shown.policy is not None:
        cells = shown.env.cells
        if max(cells.shape) <= _WIDEST_MAP_PRINTED:
            arrows = np.array([ARROWS[move] for move in shown.env.moves])[shown.policy.argmax(1)]
            marks = np.where(table.terminal, cells.ravel(), arrows).reshape(cells.shape)
            print(f"\nA best move in each cell{which}:", *map(" ".join, marks), sep="\n  ")
    if shown.paths:
        lines = dict.fromkeys(path_text(table, path) for path in shown.paths)
        print(f"\nBest paths{which}:", *lines, sep="\n  ")


def path_text(table: mdp.Table, path: list[int]) -> str:
    """The states joined by arrows, without the middle of a long path."""
    names, half = list(map(table.name, path)), _MOST_STATES_IN_A_LINE // 2
    if len(names) <= _MOST_STATES_IN_A_LINE:
        return "→".join(names)
    return f"{'→'.join([*names[:half], '…', *names[-half:]])} ({len(path) - 1:,} steps)"


def _actions_are_states(table: mdp.Table) -> bool:
    if table.shape[0] != table.shape[1] or table.most_outcomes > 1:
        return False
    is_target = table.next_state.reshape(table.shape) == np.arange(table.shape[1])
    return bool(is_target[table.allowed & ~table.terminal[:, None]].all())


def _print_table(shown: Shown, scale: float) -> None:
    table = shown.env.table
    actions: Any = map(table.name if _actions_are_states(table) else str, range(table.shape[1]))
    if isinstance(shown.env, Gridworld):
        actions = map(ARROWS.get, shown.env.moves)
    columns, values = ["V"], shown.v[:, None]
    if shown.policy is not None:
        columns, values = [*actions, "V"], np.hstack([shown.q, values])
    rows = [[table.name(s), *(f"{x:.5g}" for x in row / scale)] for s, row in enumerate(values)]
    print_table(["state", *columns], rows)
