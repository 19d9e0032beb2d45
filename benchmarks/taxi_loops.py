"""Q-learning on Taxi as people write it without rljax: python -m benchmarks.taxi_loops numba.

Each loop prints its steps a second, on one core and without compiling. It breaks ties at random,
and truncates episodes at 200 steps, as rljax does.
"""

import sys
import time

import gymnasium
import numba
import numpy as np

import rljax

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


def numba_loop() -> float:
    """Runs every seed in turn, on the table of transitions."""
    table = rljax.envs.Taxi().table
    columns = table.next_state, table.reward, table.terminated
    after, reward, ends = (column.reshape(table.shape) for column in columns)
    _compiled_run(0, 1, after, reward, ends, table.starts)
    started = time.perf_counter()
    for seed in range(SEEDS):
        _compiled_run(seed, STEPS, after, reward, ends, table.starts)
    return SEEDS * STEPS / (time.perf_counter() - started)


def gymnasium_loop(steps: int = 200_000) -> float:
    """Runs part of one seed, since more would go no faster."""
    env, rng, q = gymnasium.make("Taxi-v4"), np.random.default_rng(0), np.zeros((500, 6))
    state, _ = env.reset(seed=0)
    started = time.perf_counter()
    for _ in range(steps):
        options = np.flatnonzero((q[state] == q[state].max()) | (rng.random() < EPSILON))
        action = options[int(rng.random() * len(options))]
        next_state, reward, terminated, truncated, _ = env.step(action)
        target = float(reward) + GAMMA * (not terminated) * q[next_state].max()
        q[state, action] += ALPHA * (target - q[state, action])
        state = env.reset()[0] if terminated or truncated else next_state
    return steps / (time.perf_counter() - started)


if __name__ == "__main__":
    print(round(numba_loop() if sys.argv[1] == "numba" else gymnasium_loop()))
