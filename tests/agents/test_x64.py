"""Every agent trains where JAX's default types have 64 bits."""

import contextlib

import jax
import numpy as np
import pytest

import rljax
from rljax.agents import DQN, PQN
from rljax.running.sweep.groups import as_array
from tests.agents.test_contract import CASES

TINY = {"hidden": (4,), "num_envs": 10, "rollout_length": 1}
C51 = {"head": "categorical", "num_atoms": 3, "prioritized": True}


@pytest.mark.filterwarnings("error::FutureWarning")  # JAX warns of a write that loses bits.
@pytest.mark.parametrize("case", CASES)
def test_every_agent_traces_and_keeps_32_bits(case):
    agent, env, _ = CASES[case]

    def run(agent, env):
        return rljax.advance(agent, env, rljax.init(agent, env, 0, 1), 1)[0].agent

    with jax.enable_x64(True):
        env = rljax.envs.make(env) if isinstance(env, str) else env
        state = jax.eval_shape(run, *jax.tree.map(as_array, (agent, env)))
    assert np.dtype(float) not in {x.dtype for x in jax.tree.leaves(state)}


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        (PQN(**TINY, num_minibatches=1, num_epochs=1), "gymnasium:FrozenLake-v1"),
        (DQN(**TINY, **C51, learning_starts=0, buffer_size=64), "Rooms"),
    ],
    ids=["pqn", "prioritized c51"],
)
def test_two_agents_train(agent, env):
    with jax.enable_x64(True), contextlib.closing(rljax.envs.make(env)) as env:
        run = jax.jit(lambda: rljax.advance(agent, env, rljax.init(agent, env, 0, 100), 4)[1])
        totals = jax.device_get(run())
    assert totals.updates
    assert 0 < totals.metrics["td_loss"] < np.inf
