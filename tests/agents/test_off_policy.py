import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import rljax
from rljax.agents import DDPG, SAC, TD3
from rljax.envs import make
from rljax.parts import continuous
from rljax.replay import Batch
from tests.helpers import OWN_UNITS, Regulator, refused

KEY = jax.random.key(0, impl="philox4x32")
SMALL = {"hidden": (32,), "activation": "silu", "batch_size": 64, "buffer_size": 6000}


@functools.cache
def regulate(kind):
    agent = kind(gamma=0.9, learning_rate=1e-2, **SMALL)
    if kind is SAC:
        agent = agent.replace(temperature_learning_rate=1e-2, target_entropy=-1.2)
    else:
        agent = agent.replace(exploration_noise=0.3)
    return rljax.train(agent, Regulator(), 6000, num_evals=1, num_logs=10)


@pytest.mark.parametrize("kind", [DDPG, TD3, SAC])
def test_finds_the_optimal_regulator_within_its_bounds(kind):
    (run,) = regulate(kind).runs
    Regulator.assert_solved(run)
    assert run.updates == 5000


def test_the_temperature_brings_the_entropy_to_its_target():
    metrics = regulate(SAC).metrics
    assert metrics["entropy"][-1] == pytest.approx(-1.2, abs=0.05)
    assert metrics["temperature"][-1] < 0.5


@jax.jit
def explore(agent, env, steps):
    """Two steps' actions in each of many environments, from one observation and a zero actor."""
    context = rljax.Context(env, steps, 10**6)
    params = jax.tree.map(jnp.zeros_like, agent.init(KEY, context).params)

    def act(memory, key):
        return agent.act(key, context, params, memory, jnp.zeros(3))[::-1]

    def episode(keys):
        return jax.lax.scan(act, agent.initial_memory(context), keys)[1][:, 0]

    return jax.vmap(episode)(jax.random.split(KEY, (5000, 2))).T


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_noise_follows_the_bounds_and_is_correlated_only_as_asked(correlation):
    agent = TD3(exploration_noise=0.2, noise_correlation=correlation, hidden=(4,))
    narrow, wide = (explore(agent, make("Pendulum", max_torque=x), 1000) for x in (2, 4))
    np.testing.assert_allclose(wide, 2 * narrow, rtol=1e-6)
    np.testing.assert_allclose(narrow.std(1), 0.4, rtol=0.03)
    assert np.corrcoef(narrow)[0, 1] == pytest.approx(correlation, abs=0.04)

    early = explore(agent, make("Pendulum", max_torque=2), 999)
    assert min(stats.kstest(row, stats.uniform(-2, 4).cdf).pvalue for row in early) > 0.001


def test_parallel_environments_draw_their_own_noise():
    agent, env = DDPG(num_envs=2, rollout_length=500, hidden=(4,)), make("Pendulum")
    agent = agent.replace(learning_starts=0, updates_per_step=1e-3)
    state, _ = jax.jit(lambda: rljax.advance(agent, env, rljax.init(agent, env, 0, 1), 1))()
    actions = state.agent.replay.ring.data.action[:500, :, 0]
    assert abs(np.corrcoef(actions.T)[0, 1]) < 0.15


class Watched(TD3):
    """Its critics are worth the action that they are asked about, and 5 more than that."""

    def target(self, key, env, state, batch):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(continuous, "values", lambda *args: jnp.hstack([args[3] + 5, args[3]]))
            return super().target(key, env, state, batch)


def one_step(agent, state, steps=1):
    """The state after one update, on a transition whose observations are zero."""
    env = make("Pendulum")
    step = rljax.types.blank_transition(env)._replace(reward=jnp.float32(1))
    rollout = jax.tree.map(lambda x: x[None, None], step)
    return agent.update(KEY, rljax.Context(env, jnp.int32(steps), 10**9), state, rollout)[0]


@pytest.fixture(scope="module")
def two_updates():
    agent = TD3(hidden=(4,), tau=0.25, learning_starts=0, buffer_size=200, **OWN_UNITS)
    start = jax.jit(agent.init)(KEY, rljax.Context(make("Pendulum"), 0, 1))
    first = jax.jit(one_step)(agent, start, 1)
    return start, first, jax.jit(one_step)(agent, first, 2)


def weights(tree):
    return np.concatenate([np.ravel(x) for x in jax.tree.leaves(tree)])


def test_twin_critics_differ_from_the_start(two_updates):
    first, second = two_updates[0].critics
    assert (weights(first) != weights(second)).all()


def test_each_target_has_its_own_clipped_noise_and_takes_the_lower_critic(two_updates):
    obs, ones = jnp.zeros((4000, 3)), jnp.ones(4000)
    batch = Batch(obs, obs[:, :1], ones, 0.5 * ones, obs, ones, ones)
    agent, env = Watched(hidden=(4,), target_noise=0.4), make("Pendulum")
    actions = 2 * (np.array(jax.jit(agent.target)(KEY, env, two_updates[0], batch)) - 1)
    assert (np.ptp(actions), actions.mean()) == pytest.approx((1, 0), abs=0.02)
    expected = stats.norm(0, 0.4).rvs(10**5, 0).clip(-0.5, 0.5).std()
    assert actions.std() == pytest.approx(expected, 0.03)


def test_the_actor_and_the_targets_move_in_every_second_update(two_updates):
    start, first, second = two_updates
    assert (weights(first.critics) != weights(start.critics)).any()
    slow = [weights([x.params, x.opt_state, x.target_critics, x.target_actor]) for x in two_updates]
    np.testing.assert_array_equal(slow[1], slow[0])
    assert (weights(second.params) != weights(start.params)).any()
    old, new = (weights([x.target_critics, x.target_actor]) for x in (start, second))
    online = weights([second.critics, second.params])
    np.testing.assert_allclose(new, 0.75 * old + 0.25 * online, atol=1e-6)


def test_a_saturated_actor_is_pulled_back():
    agent = DDPG(hidden=(4,), optimizer="sgd", learning_starts=0, buffer_size=200)

    @jax.jit
    def output_after_a_step(weight):
        tuned = agent.replace(saturation_weight=weight, learning_rate=1.0)
        state = jax.tree.map(jnp.zeros_like, tuned.init(KEY, rljax.Context(make("Pendulum"), 0, 1)))
        state.params["params"]["head"]["bias_0"] += 23
        return one_step(tuned, state).params["params"]["head"]["bias_0"]

    assert (output_after_a_step(0.0), output_after_a_step(0.25)) == (23, 18)


class Unbounded(Regulator):
    action_space = rljax.spaces.Box(0, np.inf, (1,))


@pytest.mark.parametrize(
    ("agent", "env", "sweep", "message"),
    [
        (SAC(), "CartPole", {}, "SAC needs continuous actions, but CartPole has discrete ones"),
        (TD3(), Unbounded(), {}, "TD3 needs finite bounds on every action"),
        (TD3(hidden=()), "Pendulum", {}, "TD3 needs a hidden layer"),
        (SAC(buffer_size=10), "Pendulum", {}, "batch_size (128) is larger than buffer_size (10)"),
        (DDPG(), "Pendulum", {"target_noise_clip": [1, 2]}, "no effect without target_noise"),
        (SAC(target_entropy=1), "Pendulum", {}, "target_entropy must be below 0.693"),
        (DDPG(tau=0), "Pendulum", {}, "tau must be in (0, 1], not 0"),
    ],
)
def test_settings_that_cannot_work_are_refused(agent, env, sweep, message):
    with refused(message):
        rljax.train(agent, env, 10, sweep=sweep)
