"""Q-learning on Taxi as a numba loop on one core: python -m benchmarks.peers.numba_loops.

It prints its seconds of compiling, and its steps a second. It breaks ties at random, and truncates
episodes at 200 steps, as rljax does.
"""

import time
from typing import Any

import gymnasium
import numba
import numpy as np

SEEDS, STEPS = 256, 1_000_000
ALPHA, GAMMA, EPSILON = 0.5, 0.99, 0.1


@numba.njit
def _compiled_run(
    seed: int,
    steps: int,
    after: np.ndarray,
    reward: np.ndarray,
    ends: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    np.random.seed(seed)
    q, actions = np.zeros(after.shape, np.float32), after.shape[1]
    state, age = starts[np.random.randint(len(starts))], 0
    for _ in range(steps):
        action, ties = 0, 1
        if np.random.random() < EPSILON:
            action = np.random.randint(actions)
        else:
            for other in range(1, actions):
                if q[state, other] > q[state, action]:
                    action, ties = other, 1
                elif q[state, other] == q[state, action]:
                    ties += 1
                    if np.random.random() * ties < 1:
                        action = other
        next_state, target = after[state, action], reward[state, action]
        if not ends[state, action]:
            best = q[next_state, 0]
            for other in range(1, actions):
                best = max(best, q[next_state, other])
            target += GAMMA * best
        q[state, action] += ALPHA * (target - q[state, action])
        age += 1
        if ends[state, action] or age == 200:
            next_state, age = starts[np.random.randint(len(starts))], 0
        state = next_state
    return q


def main() -> None:
    """Runs every seed in turn, on Gymnasium's table of transitions."""
    taxi: Any = gymnasium.make("Taxi-v4").unwrapped
    outcomes = np.array([[outcome for (outcome,) in row.values()] for row in taxi.P.values()])
    after, reward, ends = (outcomes[..., i].astype(kind) for i, kind in enumerate("if?", 1))
    starts = np.flatnonzero(taxi.initial_state_distrib)
    started = time.perf_counter()
    _compiled_run(0, 1, after, reward, ends, starts)
    ready = time.perf_counter()
    for seed in range(SEEDS):
        _compiled_run(seed, STEPS, after, reward, ends, starts)
    print(ready - started, SEEDS * STEPS / (time.perf_counter() - ready))


if __name__ == "__main__":
    main()
