"""Dynamic programming (Sutton and Barto, 2018, chapter 4), on the host and in double precision.

A residual is the largest change that one more sweep would make to a state's value. For γ < 1, no
value is further than residual / (1 - γ) from the truth. A solver stops once every state's change
is within `tolerance` times the size of its own value.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rljax.errors import InputError
from rljax.mdp.table import SUM_TOLERANCE, Table

TOLERANCE, MAX_SWEEPS = 1e-12, 200_000
# A policy that never ends its episodes may have no finite value, and improving it cannot wait.
_SWEEPS_PER_EVALUATION = 1000
ROUNDING = 1e-14  # Values that differ by no more than this share may differ by rounding alone.
# A wider gap is a tie too, up to this share, if it would close at its pace in this many sweeps.
_WIDEST_TIE, _SWEEPS_TO_CLOSE = 1e-10, 1000


class NotConvergedError(InputError):
    """The sweeps ran out before the residual was small enough."""


class Solution(NamedTuple):
    """Values and their policy. A forbidden action, and a terminal state, has the value zero."""

    q: np.ndarray  # [S, A]
    v: np.ndarray  # [S]
    policy: np.ndarray  # [S, A] probabilities. An optimal one splits ties evenly.
    residuals: np.ndarray  # [sweeps]

    @property
    def residual(self) -> float:
        """The last sweep's residual."""
        return float(self.residuals[-1])


class _Rule(NamedTuple):
    """One sweep, of the values and of their sizes.

    A value's size is what it would be if no reward cancelled another. Its rounding errors follow
    that, even where the value itself is zero.
    """

    values: Callable[[np.ndarray], np.ndarray]  # From the values.
    sizes: Callable[[np.ndarray, np.ndarray], np.ndarray]  # From the values and their sizes.


class _Backup:
    """The Bellman backup as one sparse product. Actions lead, which makes their max fast."""

    def __init__(self, table: Table, gamma: float) -> None:
        from scipy import sparse  # Slow to import, and only solvers need it.

        if not isinstance(table, Table):
            raise InputError(f"expected a Table, such as env.table, not {type(table).__name__}")
        if not 0 <= gamma <= 1:
            raise InputError(f"gamma must be in [0, 1], not {gamma}")
        self._sparse, (num_states, num_actions) = sparse, table.shape
        state, action = np.divmod(table.pairs, num_actions)
        row = (action * num_states + state).astype(np.int32)
        weight = gamma * table.probability * ~table.terminated
        shape = num_actions * num_states, num_states
        self._onward = sparse.csr_array((weight, (row, table.next_state)), shape)
        self._reward = np.bincount(row, table.probability * table.reward, shape[0])
        self._barred = np.where(
            table.allowed.T | table.terminal, self._reward.reshape(-1, num_states), -np.inf
        )
        self._allowed = table.allowed
        self.table, self.gamma = table, gamma
        self.least_reward = float(abs(self._reward[self._reward != 0]).min(initial=np.inf))

    def q(self, v: np.ndarray) -> np.ndarray:
        return (self._reward + self._onward @ v).reshape(-1, len(v)).T * self._allowed + 0.0

    def best(self) -> _Rule:
        def choices(v: np.ndarray) -> np.ndarray:
            q = (self._onward @ v).reshape(-1, len(v))
            q += self._barred
            return q

        def best_sizes(v: np.ndarray, sizes: np.ndarray) -> np.ndarray:
            rows = choices(v).argmax(0) * len(v) + np.arange(len(v))
            return abs(self._reward[rows]) + (self._onward @ sizes)[rows]

        return _Rule(lambda v: choices(v).max(0), best_sizes)

    def idle_states(self) -> np.ndarray:
        """Marks the states from which a policy can go on forever, undiscounted and unpaid."""
        unpaid, idle = (self._reward == 0).reshape(-1, len(self._allowed)), ~self.table.terminal
        while True:
            stays = (self._onward @ idle).reshape(unpaid.shape) > 1 - 1e-9
            before, idle = idle, (unpaid & stays & self._allowed.T).any(0)
            if np.array_equal(before, idle):
                return idle

    def following(self, policy: np.ndarray) -> _Rule:
        state, action = np.nonzero(policy)
        entries = policy[state, action], (state, action * len(policy) + state)
        mix = self._sparse.csr_array(entries, (len(policy), policy.size))
        reward, onward = mix @ self._reward, mix @ self._onward
        return _Rule(lambda v: reward + onward @ v, lambda _, sizes: abs(reward) + onward @ sizes)


class _Sweeps:
    """Repeats backups from values of zero, and keeps their residuals."""

    def __init__(self, backup: _Backup, tolerance: float, max_sweeps: int) -> None:
        self.tolerance, self.max_sweeps = tolerance, max_sweeps
        self.v: np.ndarray = np.zeros(backup.table.shape[0])
        self.sizes: np.ndarray = np.zeros_like(self.v)
        self._peaks: np.ndarray = np.zeros_like(self.v)
        self._least_reward = backup.least_reward
        self.residuals: list[float] = []
        self.converged = False

    def run(self, rule: _Rule, most: float = np.inf) -> None:
        stop, self.converged = len(self.residuals) + most, False
        while not self.converged and len(self.residuals) < stop:
            if len(self.residuals) >= max(1, self.max_sweeps):
                raise NotConvergedError(
                    f"no convergence in {len(self.residuals):,} sweeps: the residual is still "
                    f"{self.residuals[-1]:.3g}. Lower gamma, or raise max_sweeps or tolerance"
                )
            self._sweep(rule)

    def scales(self) -> np.ndarray:
        """What each state's change is measured against, `[S]`."""
        # A value that fades to zero loses the same share in every sweep, so it needs a floor.
        return np.maximum(self.sizes, np.minimum(self._peaks, self._least_reward))

    def _sweep(self, rule: _Rule) -> None:
        old, self.v = self.v, rule.values(self.v)
        change, sizes = abs(self.v - old), abs(self.v)
        self.residuals.append(change.max())
        np.maximum(self._peaks, sizes, out=self._peaks)
        # True sizes cost two more backups, so they wait until the largest values have settled.
        if self.residuals[-1] > self.tolerance * self._peaks.max():
            self.sizes = sizes
            return
        self.sizes = np.maximum(sizes, rule.sizes(old, self.sizes))
        # A change below the floor still matters to the policy if it is the first news of a reward.
        is_news = np.count_nonzero(self.v > 0) > np.count_nonzero(old > 0)
        self.converged = not is_news and bool((change <= self.tolerance * self.scales()).all())


def greedy_policy(
    table: Table, q: ArrayLike, epsilon: float = 0.0, ties: float = 0.0
) -> np.ndarray:
    """The ε-greedy probabilities, `[S, A]`. Values within the share `ties` of the best tie."""
    q = np.where(table.allowed, q, -np.inf)
    best = np.where(table.terminal[:, None], 0, q).max(1, keepdims=True)
    greedy = table.allowed & ((q >= best - ties * abs(best)) | table.terminal[:, None])
    return (1 - epsilon) * _evenly(greedy) + epsilon * _evenly(table.allowed)


def policy_evaluation(
    table: Table,
    policy: ArrayLike | None,
    gamma: float,
    tolerance: float = TOLERANCE,
    max_sweeps: int = MAX_SWEEPS,
) -> Solution:
    """The values of a policy: `[S, A]` or `[A]` probabilities, or None for the uniform one."""
    policy = check_policy("policy", policy, table.allowed, table.terminal)
    sweeps = _Sweeps(backup := _Backup(table, gamma), tolerance, max_sweeps)
    sweeps.run(backup.following(policy))
    return Solution(backup.q(sweeps.v), sweeps.v, policy, np.array(sweeps.residuals))


def value_iteration(
    table: Table, gamma: float, tolerance: float = TOLERANCE, max_sweeps: int = MAX_SWEEPS
) -> Solution:
    """The optimal values, by repeating the Bellman optimality backup."""
    sweeps = _Sweeps(backup := _Backup(table, gamma), tolerance, max_sweeps)
    sweeps.run(backup.best())
    return _optimal(backup, sweeps)


def policy_iteration(
    table: Table, gamma: float, tolerance: float = TOLERANCE, max_sweeps: int = MAX_SWEEPS
) -> Solution:
    """The optimal values, by evaluating a policy and making it greedy, in turn.

    An evaluation starts from the last one's values, and takes at most 1,000 sweeps.
    """
    sweeps = _Sweeps(backup := _Backup(table, gamma), tolerance, max_sweeps)
    policy = _evenly(table.allowed)
    while not sweeps.converged:
        sweeps.run(backup.following(policy), _SWEEPS_PER_EVALUATION)
        policy = greedy_policy(table, backup.q(sweeps.v))
        sweeps.run(backup.best(), 1)  # This converges once no action is any better.
    return _optimal(backup, sweeps)


def check_policy(
    name: str, policy: ArrayLike | None, allowed: np.ndarray, terminal: ArrayLike = False
) -> np.ndarray:
    """Returns `policy` as `[S, A]` probabilities, or names the first row that is not one."""
    if policy is None:
        return _evenly(allowed)
    policy = np.asarray(policy, float)
    if policy.shape not in (allowed.shape, allowed.shape[1:]):
        shapes = f"{allowed.shape} or {allowed.shape[1:]}"
        raise InputError(f"{name} must be probabilities of shape {shapes}, not {policy.shape}")
    policy = np.broadcast_to(policy, allowed.shape)
    sums = policy.sum(1, keepdims=True)
    for wrong, fault in [
        (~(policy >= 0) | ~(abs(sums - 1) <= SUM_TOLERANCE), "is not probabilities that sum to 1"),
        ((policy > 0) & ~allowed, "takes a forbidden action"),
    ]:
        for state in np.flatnonzero(wrong.any(1) & ~np.asarray(terminal))[:1]:
            raise InputError(f"row {state} of {name} {fault}")
    return policy / np.where(sums > 0, sums, 1)


def _optimal(backup: _Backup, sweeps: _Sweeps) -> Solution:
    table, v, q = backup.table, sweeps.v, backup.q(sweeps.v)
    policy = _evenly(table.allowed & _ties(backup, sweeps))
    if backup.gamma == 1 and table.reward.min() < 0 and (idle := backup.idle_states()).any():
        # The Bellman equation then has other solutions. The right one is earned by its policy,
        # and is no worse than idling.
        earned = policy_evaluation(table, policy, 1.0, sweeps.tolerance, sweeps.max_sweeps).v
        slack = max(sweeps.tolerance, ROUNDING) ** 0.5 * sweeps.scales()
        for state in np.flatnonzero((abs(earned - v) > slack) | (idle & (v < -slack)))[:1]:
            raise InputError(
                f"with gamma=1, a loop that pays nothing leaves the value of state {state} "
                "unsettled; use a gamma below 1"
            )
    return Solution(q, v, policy, np.array(sweeps.residuals))


def _ties(backup: _Backup, sweeps: _Sweeps) -> np.ndarray:
    """Marks each action that trails the best by only rounding, or by a gap that is closing."""
    best, q = backup.best(), backup.q(sweeps.v)
    v = best.values(sweeps.v)
    gap, next_gap = v[:, None] - q, best.values(v)[:, None] - backup.q(v)
    closing = np.minimum(_SWEEPS_TO_CLOSE * abs(gap - next_gap), _WIDEST_TIE * abs(v[:, None]))
    return gap <= closing + ROUNDING * sweeps.sizes[:, None]


def _evenly(chosen: np.ndarray) -> np.ndarray:
    return chosen / np.maximum(chosen.sum(1, keepdims=True), 1)
