import re
import subprocess
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax

SMALL = {
    "hidden": (16,),
    "batch_size": 16,
    "buffer_size": 400,
    "learning_starts": 100,
    "target_period": 100,
    "updates_per_step": 0.1,
}
SMALL_DQN = rljax.agents.DQN(**SMALL)
SMALL_PQN = {"hidden": (16,), "num_envs": 10, "rollout_length": 10, "num_minibatches": 5}
SMALL_DQN_FLAGS = [f"--{name}={str(value).strip('(,)')}" for name, value in SMALL.items()]

ROOMS_CSV = """\
-1,-1,-1,-1,0,-1
-1,-1,-1,0,-1,100
-1,-1,-1,0,-1,-1
-1,0,0,-1,0,-1
0,-1,-1,0,-1,100
-1,0,-1,-1,0,100
"""
ROOMS_Q = [
    [0, 0, 0, 0, 80, 0],
    [0, 0, 0, 64, 0, 100],
    [0, 0, 0, 64, 0, 0],
    [0, 80, 51.2, 0, 80, 0],
    [64, 0, 0, 64, 0, 100],
    [0, 80, 0, 0, 80, 100],
]


OWN_UNITS = {"normalize_observations": False, "normalize_rewards": False}


class Tally(NamedTuple):
    params: jax.Array


class Coin(rljax.Agent):
    """Acts at random, and compounds a number with every rollout. It compiles quickly."""

    growth: float = rljax.setting(0.5, "What the number is multiplied by.")
    num_envs: int = rljax.setting(2, "Environments.", static=True)
    tag: str = rljax.setting("plain", "Any text.", static=True)

    def init(self, key, context):
        return Tally(jax.random.uniform(key, dtype=jnp.float32))

    def act(self, key, context, params, memory, obs):
        return jax.random.bernoulli(key).astype(jnp.int32), None

    def update(self, key, context, state, rollout):
        value = self.growth * state.params + rollout.obs.mean() + rollout.action.mean()
        return Tally(value), {"value": value}


class StopError(Exception):
    pass


def stop_after(chunks):
    """A callback that raises, which leaves a checkpoint and no summary."""
    remaining = iter(range(chunks - 1))

    def callback(report):
        if next(remaining, None) is None:
            raise StopError

    return callback


def refused(message):
    return pytest.raises(rljax.InputError, match=re.escape(message))


def assert_same_runs(first, second):
    for a, b in zip(first, second, strict=True):
        assert (a.seed, a.status, a.steps, a.updates) == (b.seed, b.status, b.steps, b.updates)
        assert a.eval_return == b.eval_return
        jax.tree.map(np.testing.assert_array_equal, a.params, b.params)


def assert_same_results(first, second, in_order=True):
    def rows(metrics):
        order = slice(None) if in_order else np.lexsort([metrics["step"], metrics["run"]])
        return {name: column[order] for name, column in metrics.items()}

    assert_same_runs(first.runs, second.runs)
    np.testing.assert_equal(rows(first.metrics), rows(second.metrics))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def python(*args, **options):
    done = subprocess.run([sys.executable, *args], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Regulator(rljax.envs.TimedEnvironment):
    """A linear-quadratic problem with lopsided bounds, in which only time ends an episode.

    At γ = 0.9 the best action is 10 - `GAIN` × x. Were a time limit an end, it would be far less.
    """

    GAIN = 0.5884  # From Riccati's equation, 0.9p² - 0.8p - 1 = 0: 0.9p / (1 + 0.9p).
    max_steps = 2
    observation_space = rljax.spaces.Box(-np.inf, np.inf, (1,))
    action_space = rljax.spaces.Box(8.5, 12.5, (1,))

    def start(self, key):
        return jax.random.uniform(key, (1,), minval=-1.5, maxval=1.5)

    def move(self, key, x, action):
        reward = jnp.where(
            self.action_space.contains(action), -(x**2) - (action - 10) ** 2, jnp.nan
        )
        return x + action - 10, reward[0], False

    @classmethod
    def assert_solved(cls, run):
        context, x = rljax.Context(cls(), 1, 1, training=False), np.float32([[-1], [0], [1]])

        def act(params, obs):
            memory = run.agent.initial_memory(context)
            return run.agent.act(jax.random.key(0), context, params, memory, obs)[0]

        actions = jax.jit(jax.vmap(act, (None, 0)))(run.params, x)
        np.testing.assert_allclose(actions, 10 - cls.GAIN * x, atol=0.1)
