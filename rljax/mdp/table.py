"""A finite MDP's dynamics as a list of outcomes, so that memory follows their number."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flax import struct
from numpy.typing import ArrayLike

from rljax.errors import InputError

MAX_PAIRS = 50_000_000
SUM_TOLERANCE = 1e-5  # Passes float32 and six decimals; the rows are then rescaled.


class Table(struct.PyTreeNode, eq=False):
    """N outcomes of S states and A actions, sorted by their pair, `state * A + action`.

    Build one with `from_outcomes`. A forbidden action has one outcome: staying, for no reward.
    """

    first: np.ndarray  # [S * A + 1]; a pair's outcomes run from first[pair] to first[pair + 1].
    next_state: np.ndarray  # [N]
    probability: np.ndarray  # [N]
    threshold: np.ndarray  # [N]; the pair's cumulative probability, out of 2³².
    reward: np.ndarray  # [N]
    terminated: np.ndarray  # [N]
    allowed: np.ndarray  # [S, A]
    terminal: np.ndarray  # [S]; states in which no step is ever taken.
    starts: np.ndarray  # [M]; the states in which an episode can start.
    start_probability: np.ndarray  # [M]
    start_threshold: np.ndarray | None  # [M]; None if they are equally likely.
    most_outcomes: int = struct.field(pytree_node=False)  # Of any one pair.
    all_allowed: bool = struct.field(pytree_node=False)
    names: tuple[str, ...] | None = struct.field(pytree_node=False)  # Of the states.
    grid: tuple[int, ...] | None = struct.field(pytree_node=False, default=None)  # Their layout.

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states, and of actions."""
        return self.allowed.shape

    @property
    def pairs(self) -> np.ndarray:
        """The pair of each outcome, `[N]`."""
        return np.repeat(np.arange(self.allowed.size), np.diff(self.first))

    def name(self, state: int) -> str:
        """What to call a state."""
        return self.names[state] if self.names else str(state)

    def with_ends(self, terminal: Sequence[int], start: int | None = None) -> Table:
        """A copy with more terminal states and, if one is given, a single start."""
        num_states = self.shape[0]
        _require_indices("terminal state", np.array(terminal, int), num_states)
        starts = self.starts if start is None else np.array([start])
        _require_indices("start", starts, num_states)
        initial = np.bincount(starts, self.start_probability if start is None else None, num_states)
        ends = self.terminal | np.isin(np.arange(num_states), terminal)
        pairs = self.pairs
        kept = self.allowed.ravel()[pairs]
        state, action = np.divmod(pairs[kept], self.shape[1])
        columns = self.next_state, self.probability, self.reward, self.terminated
        rest = (column[kept] for column in columns)
        return from_outcomes(
            state, action, *rest, shape=self.shape, initial=initial, terminal=ends, names=self.names
        ).replace(grid=self.grid)


def from_outcomes(
    state: ArrayLike,
    action: ArrayLike,
    next_state: ArrayLike,
    probability: ArrayLike = 1.0,
    reward: ArrayLike = 0.0,
    terminated: ArrayLike = False,
    *,
    shape: Sequence[int] | None = None,
    initial: ArrayLike | None = None,
    terminal: ArrayLike | None = None,
    names: Sequence[str] | None = None,
) -> Table:
    """Checks and sorts outcomes. The first six arguments broadcast together.

    An action with no outcome is forbidden, and a state with no allowed action is terminal.

    Args:
        state: Where each outcome starts.
        action: The action that is taken.
        next_state: Where it leads.
        probability: Its chance. Those of one state and action sum to 1.
        reward: What it pays.
        terminated: Whether it ends the episode.
        shape: The number of states and of actions; by default, as many as are mentioned.
        initial: `[S]` weights of starting in each state; by default equal. Terminal ones get none.
        terminal: `[S]` flags of the states whose entry ends the episode.
        names: What to call the states.
    """
    columns = _columns(
        state, action, next_state, probability, reward, as_flags("terminated", terminated)
    )
    state, action, next_state, probability, reward, terminated = columns
    num_states, num_actions = shape or (max(state.max(), next_state.max()) + 1, action.max() + 1)
    size = require_size(num_states, num_actions)
    names = () if names is None else tuple(map(str, names))
    if len(names) not in (0, num_states):
        raise InputError(f"there are {len(names)} names, for {num_states} states")
    _require_indices("state", state, num_states)
    _require_indices("action", action, num_actions)
    _require_indices("next state", next_state, num_states)

    pair = state * num_actions + action
    allowed = (np.bincount(pair, minlength=size) > 0).reshape(num_states, num_actions)
    ends = ~allowed.any(1) | as_flags("terminal", _per_state("terminal", terminal, num_states, 0))
    used = ~ends[state]
    sums = np.bincount(pair, probability, size)
    for wrong, fault, values in [
        (~(probability >= 0), "a probability is {:g}", probability),
        (abs(sums[pair] - 1) > SUM_TOLERANCE, "the probabilities sum to {:g}, not 1", sums[pair]),
        (
            ~(abs(reward) <= np.finfo(np.float32).max) & (probability > 0),
            "a reward is {:g}",
            reward,
        ),
    ]:
        for row in np.flatnonzero(wrong & used)[:1]:
            where = f"state {state[row]}, action {action[row]}"
            raise InputError(f"in the row of {where}, {fault.format(values[row])}")

    # Every other pair stays where it is, so that stepping needs no special case.
    idle = np.flatnonzero(~allowed | ends[:, None])
    kept = used & (probability > 0)
    pair = np.concatenate([pair[kept], idle])
    order = np.argsort(pair, kind="stable")

    def column(values: np.ndarray, of_idle: ArrayLike) -> np.ndarray:
        return np.concatenate([values, np.broadcast_to(of_idle, idle.shape)])[order]

    counts = np.bincount(pair, minlength=size)
    first = np.concatenate([[0], counts.cumsum()])
    next_state = column(next_state[kept], idle // num_actions)
    probability = column(probability[kept] / sums[pair[: kept.sum()]], 1.0)
    starts, start_probability = _starts(_per_state("initial", initial, num_states, 1), ends)
    start_threshold = _thresholds(start_probability, np.array([0, len(starts)]))
    return Table(
        first=first.astype(np.int32),
        next_state=next_state.astype(np.int32),
        probability=probability,
        threshold=_thresholds(probability, first),
        reward=column(reward[kept], 0.0),
        terminated=column(terminated[kept], False) | ends[next_state],
        allowed=allowed,
        terminal=ends,
        starts=starts.astype(np.int32),
        start_probability=start_probability,
        start_threshold=start_threshold if np.ptp(start_probability) else None,
        most_outcomes=int(counts.max()),
        all_allowed=bool(allowed.all()),
        names=names or None,
    )


def require_size(num_states: int, num_actions: int) -> int:
    """The number of state-action pairs, unless it is past the limit."""
    size = int(num_states) * int(num_actions)
    if size > MAX_PAIRS:
        raise InputError(
            f"{num_states:,} states × {num_actions:,} actions are more than the "
            f"{MAX_PAIRS:,} pairs that a finite MDP can have"
        )
    return size


def as_flags(name: str, values: ArrayLike) -> np.ndarray:
    """Booleans, from nothing but zeros and ones."""
    values = np.asarray(values)
    if not np.array_equal(values, values.astype(bool)):
        raise InputError(f"{name} must hold only flags: true or false, 1 or 0")
    return values.astype(bool)


def _columns(*given: Any) -> list[np.ndarray]:
    arrays = [np.asarray(values) for values in given]
    try:
        arrays = [array.ravel() for array in np.broadcast_arrays(*arrays)]
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"the outcomes' arrays differ in shape: {shapes}") from None
    if not arrays[0].size:
        raise InputError("the MDP has no allowed action")
    for name, array in zip(["state", "action", "next_state"], arrays, strict=False):
        if (
            array.dtype.kind not in "iu"
            and not ((np.abs(array) < 2**53) & (array == np.floor(array))).all()
        ):
            raise InputError(f"{name} must hold whole numbers")
    kinds = np.int64, np.int64, np.int64, np.float64, np.float64, bool
    return [array.astype(kind, copy=False) for array, kind in zip(arrays, kinds, strict=True)]


def _require_indices(name: str, indices: np.ndarray, count: int) -> None:
    for index in indices[(indices < 0) | (indices >= count)][:1]:
        raise InputError(f"{name} {index} is not among 0 to {count - 1}")


def _per_state(name: str, values: ArrayLike | None, num_states: int, default: float) -> np.ndarray:
    values = np.full(num_states, default, float) if values is None else np.asarray(values, float)
    if values.shape != (num_states,):
        raise InputError(f"{name} needs one value for each of {num_states} states: {values.shape}")
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{name} has a value that is negative or not finite")
    return values


def _starts(weights: np.ndarray, terminal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(weights * ~terminal)
    if not len(starts):
        raise InputError("no episode can start: every start is a terminal state")
    return starts, weights[starts] / weights[starts].sum()


def _thresholds(probability: np.ndarray, first: np.ndarray) -> np.ndarray:
    # Whole numbers, so that one running sum over every row loses nothing.
    running = np.concatenate([[0], np.rint(probability * 2**32).astype(np.int64).cumsum()])
    starts, lengths = first[:-1], np.diff(first)
    before_row = running[starts]
    within_row = running[1:] - np.repeat(before_row, lengths)
    return np.minimum(within_row, 2**32 - 1).astype(np.uint32)
