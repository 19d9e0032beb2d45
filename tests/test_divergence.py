"""What counts as a diverged run, and finding the operation at fault."""

import threading
import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from tests.helpers import Coin, assert_same_runs


class Logging(Coin):
    mine: float = rljax.setting(0.0, "The metric after 50 steps, divided by itself.")

    def update(self, key, context, state, rollout):
        state, metrics = super().update(key, context, state, rollout)
        return state, metrics | {"mine": jnp.where(context.steps > 50, self.mine / self.mine, 1.0)}


def test_nan_in_a_metric_leaves_a_healthy_run_alone():
    problem = "CartPole-v1", 100
    result = rljax.train(Logging(), *problem, num_logs=10)
    assert_same_runs(result.runs, rljax.train(Logging(mine=1), *problem, num_logs=10).runs)
    np.testing.assert_array_equal(result.metrics["mine"], [1] * 5 + [np.nan] * 5)


class Trap(rljax.envs.TimedEnvironment):
    """The action 2, which a coin never takes, pays NaN; or every action does."""

    max_steps = 2
    least_fatal: int = rljax.setting(2, "")
    observation_space, action_space = rljax.spaces.Discrete(1), rljax.spaces.Discrete(3)

    def start(self, key):
        return jnp.int32(0)

    def move(self, key, world, action):
        return world, jnp.where(action >= self.least_fatal, jnp.nan, 0), False


class Reckless(Coin):
    def act(self, key, context, params, memory, obs):
        return jnp.int32(0 if context.training else 2), None


@pytest.mark.parametrize(
    ("agent", "env", "cause"),
    [
        (Coin(growth=2.0), Trap(), "the agent's parameters became NaN or infinite"),
        (Coin(), Trap(least_fatal=0), "a training episode's return was NaN or infinite"),
        (Reckless(), Trap(), "an evaluation episode's return was NaN or infinite"),
    ],
)
def test_a_diverged_run_says_what_diverged(agent, env, cause, tmp_path):
    for resume in False, True:
        (run,) = rljax.train(agent, env, 3000, out=tmp_path, resume=resume).runs
        assert (run.status, run.cause) == ("diverged", cause)
    assert rljax.load(tmp_path, policies=False).runs[0].cause == cause


def test_critics_that_diverge_count_although_the_actor_is_finite(rough_compiling):
    class Poisoned(rljax.agents.DDPG):
        def update(self, key, context, state, rollout):
            critics = jax.tree.map(lambda x: x * x.dtype.type(2**30), state.critics)
            return state._replace(critics=critics), {}

    (run,) = rljax.train(Poisoned(hidden=(2,), buffer_size=200), "Pendulum-v1", 100).runs
    assert (run.status, run.steps) == ("diverged", 10)


def test_without_jit_a_user_steps_through_real_values_in_the_calling_thread():
    seen = []

    class Watched(Coin):
        def update(self, key, context, state, rollout):
            if not isinstance(context.steps, jax.core.Tracer):
                seen.append((int(context.steps), threading.current_thread()))
            return super().update(key, context, state, rollout)

    options = {"total_steps": 6, "seeds": [0, 1], "eval_episodes": 2, "num_logs": 1}
    with jax.disable_jit():
        slow = rljax.train(Watched(), "Probe/Counter", **options)
    assert seen == [(steps, threading.current_thread()) for steps in (2, 4, 6)] * 2
    for a, b in zip(
        slow.runs, rljax.train(Watched(), "Probe/Counter", **options).runs, strict=True
    ):
        assert (a.params, a.eval_return) == pytest.approx((b.params, b.eval_return))


def test_debug_nans_finds_the_operation_however_late_it_comes():
    class Faulty(Coin):
        def update(self, key, context, state, rollout):
            root = jnp.sqrt(jnp.float32(700_001 - context.steps))
            return state._replace(params=root), {}

    with jax.debug_nans(True), pytest.raises(FloatingPointError, match="in sqrt") as raised:
        rljax.train(Faulty(), "Probe/Counter", 10**6)
    assert "root = jnp.sqrt" in "".join(traceback.format_exception(raised.value))


def test_debug_nans_leaves_a_healthy_run_as_it_is():
    expected = rljax.train(rljax.agents.QLearning(), "Taxi", 1000)
    with jax.debug_nans(True):
        assert_same_runs(rljax.train(rljax.agents.QLearning(), "Taxi", 1000).runs, expected.runs)


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        (rljax.agents.QLearning(features="tiles"), rljax.envs.make("MountainCar", max_steps=2)),
        (rljax.agents.DynaQ(planning_steps=1), rljax.envs.make("FrozenLake", max_steps=2)),
    ],
)
def test_our_own_operations_make_no_nan_to_be_blamed(agent, env):
    with jax.disable_jit(), jax.debug_nans(True):
        assert rljax.train(agent, env, 2, num_logs=1, eval_episodes=1).runs[0].status == "finished"
