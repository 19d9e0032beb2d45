"""A linear agent that has seen a NaN never ends with weights that look sound."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax import agents, linear, trees
from rljax.spaces import Box, Discrete

# One that bootstraps, one with a trace, and one that waits. All share `Incremental.update`.
INCREMENTAL = agents.QLearning, agents.SarsaLambda, agents.MonteCarloPrediction
BATCH = {"num_envs": 1, "rollout_length": 1}


@dataclasses.dataclass(frozen=True)
class Sign(linear.Features):
    """Features of a user's own, which hide a NaN."""

    def size(self, space):
        return 2

    def __call__(self, space, obs):
        return linear.Active((obs > 0).astype(jnp.int32), jnp.ones(1, jnp.float32))


class Glitch(rljax.envs.TimedEnvironment):
    """Counts to 3 and ends. At one count, it shows a NaN."""

    max_steps = 3
    observation_space, action_space = Box(0.0, 3.0, (1,)), Discrete(2)
    at: int = rljax.setting(1, "The count.")

    def start(self, key):
        return jnp.zeros(1, jnp.float32)

    def move(self, key, world, action):
        return world + 1, 1.0, world[0] == 2

    def observe(self, world):
        return jnp.where(world == self.at, jnp.nan, world)


@pytest.mark.parametrize(
    "agent",
    [
        *(kind(features=Sign()) for kind in INCREMENTAL),
        agents.LSTD(features=Sign(), **BATCH),
        agents.LSPI(features=Sign(), buffer_size=2, **BATCH),
        agents.FittedQ(features=Sign(), buffer_size=2, num_iterations=1, **BATCH),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_one_nan_even_in_a_terminal_observation_stays_in_the_parameters(agent):
    key, context = jax.random.key(0), rljax.Context(Glitch(), jnp.int32(1), jnp.int32(10))

    def update(state, next_obs):
        step = jnp.ones(1), jnp.int32(0), jnp.float32(1), next_obs[None], True, False
        rollout = rljax.Transition(*(jnp.asarray(x)[None, None] for x in step))
        state, _ = agent.update(key, context, state, rollout)
        return state, trees.all_finite(state.params)

    seen = jnp.array([1, np.nan, 1, 1, 1, 1])
    is_finite = jax.jit(lambda: jax.lax.scan(update, agent.init(key, context), seen)[1])()
    assert is_finite.tolist() == [True] + [False] * 5


@pytest.mark.parametrize(
    "agent",
    [
        agents.QLearning(features="tiles"),
        agents.FittedQ(features="rbf", regressor="trees", num_iterations=1, rollout_length=3),
    ],
    ids=["tiles", "trees"],
)
def test_only_the_runs_that_see_a_nan_diverge(agent, rough_compiling):
    result = rljax.train(agent, Glitch(), 60, sweep={"env.at": [0, 3, 4]}, num_evals=1, num_logs=1)
    assert [run.status for run in result.runs] == ["diverged", "diverged", "finished"]


def test_fitted_values_that_grow_without_bound_end_as_nan():
    class Exploding:
        def fit(self, inputs, targets):
            self.value = 1e6 * targets.mean()

        def predict(self, inputs):
            return np.full(len(inputs), self.value)

    agent, env = (
        agents.FittedQ(features="raw", regressor=Exploding(), buffer_size=5000),
        Glitch(at=4),
    )
    state = jax.jit(lambda: rljax.advance(agent, env, rljax.init(agent, env, 0, 10), 1)[0])()
    assert np.isnan(state.agent.params.targets).all()
