import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax.agents import PQN
from tests.helpers import SMALL_PQN, refused


@pytest.mark.parametrize(
    ("ending", "expected"),
    [(".", [2, 3, 4]), ("terminated", [0.5, 0, 4]), ("truncated", [1.5, 2, 4])],
)
def test_targets_bootstrap_from_the_next_state(ending, expected):
    """The greatest Q is the observation. After an end in step 2, the next episode starts at 50."""
    agent, env = PQN(gamma=1, lambda_=0.5, hidden=()), rljax.envs.make("Probe/Counter")
    params = {"params": {"head": {"kernel_0": jnp.array([[1.0, 0]]), "bias_0": jnp.zeros(2)}}}
    obs, next_obs = jnp.array([[7.0, 1, 2 if ending == "." else 50], [1, 2, 4]])[..., None, None]
    context = rljax.Context(env, jnp.int32(0), jnp.int32(1))
    act = jax.vmap(jax.vmap(lambda obs: agent.act(jax.random.key(0), context, params, 0, obs)))
    actions, memory = jax.jit(act)(obs)
    ends = [jnp.array([[0], [ending == kind], [0]], bool) for kind in ("terminated", "truncated")]
    rollout = rljax.Transition(obs, actions, jnp.zeros((3, 1)), next_obs, *ends, memory)
    assert jax.jit(PQN.targets)(agent, env, params, rollout)[:, 0].tolist() == expected


def test_learns_the_values_that_dp_finds():
    agent = PQN(**SMALL_PQN, gamma=0.5, lambda_=0, epsilon_end=1, reward_clip=1, learning_rate=1e-2)
    (run,) = rljax.train(agent, "Rooms", 40_000, num_evals=1).runs
    allowed, exact = run.env.table.allowed, rljax.mdp.value_iteration(run.env.table, 0.5).q / 100
    learned = jax.jit(PQN.q_values)(agent, run.env, run.params, jnp.arange(6))
    np.testing.assert_allclose(learned[allowed], exact[allowed], atol=0.02)
    assert run.updates == 400 * 2 * 5


def test_learns_breakout_from_pixels():
    agent = PQN(hidden=(32,), num_epochs=1, rollout_length=16, learning_rate=4e-3)
    assert (
        rljax.train(agent, "MinAtar/Breakout", 100_000, num_evals=1).eval_returns > 3
    )  # Luck: 0.5


def test_unequal_minibatches_are_refused():
    with refused("num_minibatches (7) must divide num_envs × rollout_length (1024)"):
        rljax.train(PQN(num_minibatches=7), "CartPole-v1", 10)
