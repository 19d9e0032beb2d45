"""The update rules, step by step against the book's pseudocode, and what features do to them."""

import functools
import os
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
import rljax.running.sweep.block
from rljax import agents, linear
from rljax.envs import Baird
from rljax.linear import traces
from tests.helpers import refused

ALPHA, GAMMA, LAMBDA = 0.2, 0.9, 0.8
CONSTANT = {"learning_rate": ALPHA, "learning_rate_decay": 0.0, "gamma": GAMMA}
CONTROL = [
    agents.QLearning,
    agents.DoubleQLearning,
    agents.Sarsa,
    agents.ExpectedSarsa,
    agents.NStepSarsa,
    agents.SarsaLambda,
    agents.QLambda,
    agents.TrueOnlineSarsa,
    agents.MonteCarloControl,
]
INCREMENTAL = [*CONTROL, agents.TD0, agents.TDLambda, agents.TDC, agents.MonteCarloPrediction]
WALK = rljax.envs.RandomWalk(max_steps=8, left_reward=-1.0)


def final_weights(agent, env=WALK, steps=300):
    @jax.jit
    def run(agent, env):
        return rljax.advance(agent, env, rljax.init(agent, env, 0, steps), steps)[0].agent.params

    return np.array(run(agent, env))


@pytest.mark.parametrize("kind", INCREMENTAL)
def test_dense_one_hot_features_learn_what_the_table_does(kind):
    options = CONSTANT | {"initial_weights": np.linspace(0.1, 0.2, 5)}
    options |= {"epsilon_end": 1.0} if kind in CONTROL else {}  # So that rounding picks no action.
    options |= {"traces": "accumulating"} if hasattr(kind, "traces") else {}
    table = final_weights(kind(**options))
    assert np.ptp(table) > 0.3
    dense = final_weights(kind(features=linear.Lookup(np.eye(5)), **options))
    np.testing.assert_allclose(dense, table, atol=1e-5)


def episodes_of(agent, env, steps=200):
    """Trains, and returns the weights and each episode's (s, a, r, s', terminated) steps."""

    class Recording(type(agent)):
        def update(self, key, context, state, rollout):
            state, _ = super().update(key, context, state, rollout)
            return state, {name: getattr(rollout, name)[0, 0] for name in names}

    def one_step(state, _):
        state, totals = rljax.advance(recording, env, state, 1)
        return state, (totals.metrics, state.agent.params)

    names = "obs", "action", "reward", "next_obs", "terminated", "done"
    recording = Recording(**vars(agent))
    _, (log, weights) = jax.lax.scan(one_step, rljax.init(recording, env, 0, steps), length=steps)
    rows, ends = np.array([log[name] for name in names[:-1]], int).T, np.flatnonzero(log["done"])
    return weights[ends[-1]], np.split(rows, ends + 1)[:-1]


def dense_features(features, env):
    return np.array([features.dense(env.observation_space, jnp.int32(s)) for s in range(5)], float)


def terminating_walk():
    return WALK.replace(max_steps=1000)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("kind", ["replacing", "accumulating"])
def test_sarsa_lambda_with_tiles_follows_section_12_7(kind, listed, monkeypatch):
    monkeypatch.setattr(traces, "MOST_WEIGHTS_TO_SWEEP", 0 if listed else 1000)
    tiles, env = linear.TileCoding(2, 3), terminating_walk()
    agent = agents.SarsaLambda(features=tiles, lambda_=LAMBDA, traces=kind, **CONSTANT)
    actual, episodes = episodes_of(agent, env)
    x, w = dense_features(tiles, env), np.zeros(actual.shape)
    for episode in episodes:
        z = np.zeros_like(w)
        for t, (s, a, r, after, ended) in enumerate(episode):
            error = (
                r - x[s] @ w[:, a] + (0 if ended else GAMMA * x[after] @ w[:, episode[t + 1, 1]])
            )
            z[:, a] = np.maximum(z[:, a], x[s]) if kind == "replacing" else z[:, a] + x[s]
            w, z = w + ALPHA / 3 * error * z, GAMMA * LAMBDA * z
    np.testing.assert_allclose(actual, w, atol=1e-4)


@pytest.mark.parametrize("listed", [False, True])
def test_true_online_sarsa_equals_the_online_lambda_return(listed, monkeypatch):
    monkeypatch.setattr(traces, "MOST_WEIGHTS_TO_SWEEP", 0 if listed else 1000)
    tiles, env = linear.TileCoding(2, 3), terminating_walk()
    agent = agents.TrueOnlineSarsa(features=tiles, lambda_=LAMBDA, **CONSTANT)
    actual, episodes = episodes_of(agent, env)
    x, w = dense_features(tiles, env), np.zeros(actual.shape)
    for episode in episodes:
        start, bootstraps = w, []
        for horizon, (_, _, _, after, ended) in enumerate(episode):
            bootstraps.append(0 if ended else x[after] @ w[:, episode[horizon + 1, 1]])
            returns = [bootstraps[-1]]
            for r, q in zip(episode[horizon::-1, 2], bootstraps[::-1], strict=True):
                returns.insert(0, r + GAMMA * ((1 - LAMBDA) * q + LAMBDA * returns[0]))
            w = start.copy()
            for (s, a, *_), target in zip(episode, returns[:-1], strict=False):
                w[:, a] += ALPHA / 3 * (target - x[s] @ w[:, a]) * x[s]
    np.testing.assert_allclose(actual, w, atol=1e-4)


def test_n_step_sarsa_follows_section_7_2():
    actual, episodes = episodes_of(agents.NStepSarsa(n_step=3, **CONSTANT), terminating_walk())
    q = np.zeros((5, 2))
    for episode in episodes:
        for t, (s, a, *_) in enumerate(episode):
            target = episode[t : t + 3, 2] @ GAMMA ** np.arange(len(episode[t : t + 3]))
            target += GAMMA**3 * q[*episode[t + 3, :2]] if t + 3 < len(episode) else 0
            q[s, a] += ALPHA * (target - q[s, a])
    np.testing.assert_allclose(actual, q, atol=1e-5)


def test_watkins_cuts_the_trace_after_an_exploring_action():
    agent = agents.QLambda(lambda_=LAMBDA, epsilon_end=0.5, **CONSTANT)
    actual, episodes = episodes_of(agent, terminating_walk())
    q = np.zeros((5, 2))
    for episode in episodes:
        z = np.zeros_like(q)
        for t, (s, a, r, after, ended) in enumerate(episode):
            is_greedy = not ended and q[after, episode[t + 1, 1]] == q[after].max()
            z[s, a] = 1
            q = q + ALPHA * (r + GAMMA * (not ended) * q[after].max() - q[s, a]) * z
            z *= GAMMA * LAMBDA * is_greedy
    np.testing.assert_allclose(actual, q, atol=1e-5)


def test_first_visit_monte_carlo_averages_the_first_returns():
    agent = agents.MonteCarloPrediction(gamma=GAMMA, first_visit=True, sample_average=True)
    actual, episodes = episodes_of(agent, terminating_walk())
    returns = [[] for _ in range(5)]
    for episode in episodes:
        for s, t in zip(*np.unique(episode[:, 0], return_index=True), strict=True):
            returns[s].append(episode[t:, 2] @ GAMMA ** np.arange(len(episode) - t))
    np.testing.assert_allclose(actual[:, 0], list(map(np.mean, returns)), atol=1e-5)


def test_td_diverges_on_bairds_counterexample_and_tdc_does_not():
    problem = {
        "initial_weights": Baird.WEIGHTS,
        "policy": Baird.POLICY,
        "behaviour": Baird.BEHAVIOUR,
    }
    problem |= {"features": linear.Lookup(Baird.FEATURES), "learning_rate": 0.005}
    assert abs(final_weights(agents.TD0(**problem), Baird(), 10_000)).max() > 1000
    weights = final_weights(agents.TDC(correction_ratio=10.0, **problem), Baird(), 10_000)
    values = Baird.FEATURES @ weights[:, 0]
    assert abs(0.99 * values[6] - values).max() < 0.03  # The Bellman error starts at 8.9.


def test_tile_coded_sarsa_lambda_drives_up_the_mountain():
    agent = agents.SarsaLambda(features="tiles", epsilon_start=0, epsilon_end=0)
    result = rljax.train(agent, "MountainCar-v0", 300_000, range(20_000, 20_003), num_evals=1)
    assert np.median(result.eval_returns) >= -115


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="reads the CPU's compiled program")
@pytest.mark.parametrize(
    "kind",
    [
        *INCREMENTAL[:-1],
        functools.partial(agents.MonteCarloPrediction, sample_average=True),
        agents.DynaQPlus,
        agents.PrioritizedSweeping,
    ],
)
def test_a_step_is_one_kernel_that_never_copies_the_table(kind, monkeypatch, rough_compiling):
    compiled, compile_programs = [], rljax.running.sweep.block.compile_programs

    def keep(*args):
        assert args[0].device.client is not jax.devices()[0].client
        assert "PJRT_NPROC" not in os.environ
        compiled.append(compile_programs(*args))
        return compiled[-1]

    monkeypatch.setattr(rljax.running.sweep.block, "compile_programs", keep)
    rljax.train(kind(), rljax.envs.OpenGridworld(max_steps=10, size=37), 10)
    computations = compiled[0].train.as_text().split("\n\n")
    assert 'xla_cpu_small_call="true"' in next(c for c in computations if c.startswith("ENTRY"))
    inside_loops = "".join(c for c in computations if not c.startswith(("ENTRY", "%kernel")))
    assert "f32[1369," in inside_loops
    # Sweeping's list of predecessors has 10,953 rows.
    assert not re.search(r"\[(1369|10953)(,\d)+\]\S* copy\(", inside_loops)


def test_too_many_features_are_refused():
    with refused("exponential in the observation's size"):
        rljax.train(agents.Sarsa(features="tiles", bins=100), "Acrobot-v1", 10)
    with refused("first_visit and sample_average count visits"):
        rljax.train(agents.MonteCarloControl(features="tiles", first_visit=True), "MountainCar", 10)


def test_settings_without_effect_are_refused():
    with refused("order has no effect without features=fourier or polynomial"):
        rljax.train(rljax.agents.QLearning(), "Rooms", 10, sweep={"order": [1, 2]})
    with refused("ε cannot fall without total_steps"):
        rljax.train_episodes(rljax.agents.QLearning(), "Rooms", 10)
