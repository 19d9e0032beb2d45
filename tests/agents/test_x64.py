"""Every agent trains where JAX's default types have 64 bits."""

import jax
import numpy as np
import pytest

import rljax
from rljax.sweep.groups import as_array
from tests.agents.test_contract import CASES
from tests.helpers import python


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


def test_pqn_and_rainbow_train_on_built_in_and_gymnasium_environments(monkeypatch):
    monkeypatch.setenv("JAX_ENABLE_X64", "1")
    monkeypatch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")
    program = """
from rljax import agents, train
small = {"hidden": (4,), "num_envs": 2, "rollout_length": 8}
for agent, env in [
    (agents.PQN(**small), "gymnasium:FrozenLake-v1"),
    (agents.Rainbow(**small, learning_starts=0, num_atoms=3), "Rooms"),
]:
    print(train(agent, env, 160, num_evals=1, eval_episodes=1).runs[0].status)
"""
    assert python("-W", "error::FutureWarning", "-c", program).split() == ["finished"] * 2
