import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import rljax
from rljax import mdp
from rljax._xla.words import permutation
from rljax.agents import A2C, PPO, REINFORCE
from rljax.envs import FiniteMDP, make
from rljax.parts.actor_critic import Memory, Steps
from tests.helpers import Regulator, refused

KEY = jax.random.key(0, impl="philox4x32")
PLAIN = {"hidden": (), "normalize_observations": False, "normalize_rewards": False}
# It leaves the policy as it is, and sums the gradients.
GATHER = optax.GradientTransformation(
    optax.tree.zeros_like, lambda g, total, _: (optax.tree.zeros_like(g), optax.tree.add(total, g))
)


def linear(kernel):
    return {"kernel_0": jnp.float32(kernel), "bias_0": jnp.zeros(np.shape(kernel)[1])}


@pytest.mark.parametrize(
    "agent",
    [
        REINFORCE(baseline=False),
        REINFORCE(),
        A2C(),
        PPO(num_epochs=1, num_minibatches=1, normalize_advantages=False),
    ],
    ids=["reinforce", "baseline", "a2c", "ppo"],
)
def test_the_estimate_is_the_gradient_of_the_exact_return(agent):
    """Episodes last five steps on average, so most span several rollouts of two."""
    rng = np.random.default_rng(1)
    moves = np.zeros((4, 2, 4))
    moves[:3], moves[3, :, 3] = rng.dirichlet([1, 1, 1, 0.75], (3, 2)), 1
    rewards, logits = rng.normal(size=(4, 2)) * [[1], [1], [1], [0]], rng.normal(size=(4, 2))
    table = mdp.from_dense(moves, rewards, initial=[1, 0, 0, 0], terminal=[0, 0, 0, 1])

    def exact_return(logits):
        policy = jax.nn.softmax(logits)[:3]
        onward = jnp.einsum("sa,sat->st", policy, moves[:3, :, :3])
        return jnp.linalg.solve(jnp.eye(3) - onward, (policy * rewards[:3]).sum(1))[0]

    value, gradient = jax.jit(jax.value_and_grad(exact_return))(logits)
    v = mdp.policy_evaluation(table, np.exp(logits) / np.exp(logits).sum(1)[:, None], 1).v
    assert value == pytest.approx(v[0], rel=1e-4)

    options = {"num_envs": 200, "rollout_length": 2, "max_grad_norm": None, "entropy_weight": 0}
    agent = agent.replace(gamma=1.0, optimizer=GATHER, **PLAIN, **options)
    env = FiniteMDP(source=table, max_steps=100)
    # A baseline may be wrong. A critic that is bootstrapped from must be right.
    critic = {"critic": linear((v + isinstance(agent, REINFORCE))[:, None])}
    params = {
        "params": {"actor": linear(logits)} | (critic if getattr(agent, "baseline", 1) else {})
    }

    @jax.jit
    def estimate():
        state = rljax.init(agent, env, 0, 1)
        state = state._replace(agent=state.agent._replace(params=params))
        state, totals = rljax.advance(agent, env, state, 2000)
        return -state.agent.opt_state[0]["actor"]["kernel_0"] * agent.rollout_size / totals.episodes

    assert np.abs(gradient).max() > 0.2
    np.testing.assert_allclose(estimate(), gradient, atol=0.02)


@pytest.mark.parametrize(("ending", "expected"), [("truncated", 10), ("terminated", 1)])
def test_advantages_stop_at_an_episodes_end(ending, expected):
    """A value is the observation: 10 where the first episode ends, and otherwise 0."""
    params = {"params": {"actor": linear([[0, 0]]), "critic": linear([[1]])}}
    zeros, next_obs = jnp.zeros((2, 1)), jnp.array([10.0, 0])[:, None, None]
    ends = [jnp.array([[ending == kind], [False]]) for kind in ("terminated", "truncated")]
    memory, reward = Memory(jnp.int32(zeros), zeros, (), ()), jnp.array([[1.0], [100]])
    rollout = rljax.Transition(0 * next_obs, memory.sample, reward, next_obs, *ends, memory)

    class Watched(A2C):
        def batch_loss(self, key, env, params, batch):
            return 0.0, {"advantage": batch.advantage}

    agent, context = Watched(gamma=0.9, **PLAIN), rljax.Context(make("Probe/Counter"), 0, 1)
    state = jax.jit(agent.init)(KEY, context)._replace(params=params)
    metrics = jax.jit(agent.update)(KEY, context, state, rollout)[1]
    np.testing.assert_allclose(metrics["advantage"], [expected, 100])


def test_reinforce_learns_from_each_whole_episode_once():
    """Episodes of 150 steps pay 1 at the end. The critic is zero, so its loss shows the returns."""
    agent = REINFORCE(num_envs=1, rollout_length=100, gamma=0.99, optimizer=GATHER, **PLAIN)
    env = make("Probe/Delay", length=150, max_steps=200)

    def iterate(state, _):
        return rljax.advance(agent, env, state, 1)

    state = jax.jit(rljax.init)(agent, env, 0, 1)
    state = state._replace(agent=jax.tree.map(np.zeros_like, state.agent))
    totals = jax.lax.scan(iterate, state, length=6)[1]
    assert totals.updates.tolist() == [0, 1, 1, 0, 1, 1]
    expected = np.mean(0.99 ** (2 * np.arange(150))) / 2
    np.testing.assert_allclose(totals.metrics["value_loss"], expected * totals.updates, rtol=1e-4)


def test_reinforces_baseline_bootstraps_at_a_time_limit():
    agent = REINFORCE(gamma=0.8, rollout_length=4, learning_rate=0.1, **PLAIN)
    (run,) = rljax.train(agent, "Probe/Endless", 10_000, num_evals=1).runs
    value = jax.jit(agent.actor_critic(run.env).predict)(run.params, np.zeros((1, 1)))[1]
    assert value == pytest.approx(5, abs=0.01)


def test_ppo_finds_the_optimal_regulator_within_its_bounds():
    agent = PPO(gamma=0.9, hidden=(16,), entropy_weight=0, learning_rate=3e-3)
    Regulator.assert_solved(rljax.train(agent, Regulator(), 60_000, num_evals=1).runs[0])


@pytest.mark.parametrize("recurrent", [False, True])
def test_only_a_recurrent_policy_recalls_the_cue(recurrent):
    agent = PPO(recurrent=recurrent, hidden=(16,), rollout_length=20, learning_rate=5e-3)
    result = rljax.train(agent, "Probe/Recall", 40_000, eval_episodes=400, num_evals=1)
    assert result.eval_returns == pytest.approx(int(recurrent), abs=0 if recurrent else 0.2)

    # At a standstill, the policy that learns is the one that acted, across resets and rollouts,
    # although the normaliser changes.
    still = agent.replace(learning_rate=0, clip_range=1e-5)
    metrics = rljax.train(still, "Probe/Recall", 40_000, eval_episodes=400, num_evals=1).metrics
    assert not metrics["clip_fraction"].any()


def test_a_saved_policy_keeps_its_normaliser_and_evaluation_leaves_it_be(tmp_path):
    agent, options = A2C(hidden=(8,), num_envs=2, rollout_length=6), {"out": tmp_path}
    (run,) = rljax.train(agent, "Probe/Counter", 1200, **options).runs
    (loaded,) = rljax.train(agent, "Probe/Counter", 1200, resume=True, **options).runs
    jax.tree.map(np.testing.assert_array_equal, run.params, loaded.params)
    count, mean, variance, *_ = loaded.params["observations"]  # Of 0, 1 and 2, not evaluated.
    assert (count, mean, variance) == (1200, pytest.approx(1), pytest.approx(2 / 3))

    obs = np.float32([[0], [1], [2]])
    predict = jax.jit(agent.actor_critic(run.env).predict)
    by_hand = predict({"params": run.params["params"]}, (obs - 1) / (2 / 3) ** 0.5)[0]
    np.testing.assert_allclose(predict(loaded.params, obs)[0].logits, by_hand.logits, atol=1e-5)


def test_a_wide_bound_does_not_flatten_what_is_normalised():
    env = make("Pendulum", max_speed=1e5)

    def inputs(agent):
        return agent.actor_critic(env).inputs(agent.init_params(KEY, env), jnp.ones(3))

    assert jax.jit(inputs)(PPO()).tolist() == [1, 1, 1]
    assert jax.jit(inputs)(PPO(normalize_observations=False))[2] == pytest.approx(1e-5)


@pytest.mark.parametrize(("clip", "error"), [(None, 1), (0.5, 3.5)])
def test_ppos_losses_are_clipped(clip, error):
    """The action has become twice as likely, and the value has moved from 0 to 3, towards 4."""
    params = {"params": {"actor": linear([[0, 0]]), "critic": linear([[3]])}}
    old = np.float32([[np.log(0.25)], [0], [4]])  # The log-probability, value and advantage.
    steps = Steps(jnp.ones((1, 1)), jnp.int32([0]), None, None, None, (), *old)
    agent = PPO(value_clip_range=clip, **PLAIN)
    terms = jax.jit(agent.batch_loss)(KEY, make("Probe/Counter"), params, steps)[1]
    del terms["entropy"]
    expected = {"policy_loss": -4.8, "value_loss": error**2 / 2, "kl": 1 - np.log(2)}
    assert jax.tree.map(float, terms) == pytest.approx(expected | {"clip_fraction": 1})


def test_forbidden_actions_have_no_chance():
    agent, env = PPO(hidden=()), make("Rooms")

    @jax.jit
    def chances():
        params = rljax.init(agent, env, 0, 1).agent.params
        return jax.nn.softmax(agent.actor_critic(env).predict(params, jnp.arange(6))[0].logits)

    np.testing.assert_array_equal(chances() > 0, env.table.allowed)


@pytest.mark.parametrize(("shared", "torsos"), [(False, 2), (True, 1)])
def test_the_actor_and_the_critic_share_a_users_torso_only_if_asked(shared, torsos):
    agent = PPO(network=nn.Sequential([nn.Dense(7), nn.relu]), shared=shared)
    params = jax.eval_shape(rljax.init, agent, make("CartPole"), 0, 1).agent.params
    assert [x.shape for x in jax.tree.leaves(params)].count((4, 7)) == torsos


def test_every_order_of_minibatches_is_as_likely():
    orders = jax.jit(jax.vmap(lambda key: permutation(key, 3)))(jax.random.split(KEY, 6000))
    orders, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(orders) == [0, 1, 2]).all()
    np.testing.assert_allclose(counts, [1000] * 6, rtol=0.1)


@pytest.mark.parametrize(
    ("agent", "sweep", "message"),
    [
        (PPO(num_minibatches=7), {}, "must divide num_envs × rollout_length (512)"),
        (PPO(recurrent=True, num_envs=6), {}, "must divide a recurrent network's num_envs (6)"),
        (PPO(), {"recurrent_size": [8, 16]}, "recurrent_size has no effect without recurrent"),
        (PPO(network=nn.Dense(3)), {"activation": ["relu", "tanh"]}, "without network=None"),
        (A2C(initial_std=0.5), {}, "initial_std has no effect without continuous actions"),
        (REINFORCE(baseline=False), {"value_weight": [1, 2]}, "no effect without baseline"),
    ],
)
def test_settings_that_cannot_work_are_refused(agent, sweep, message):
    with refused(message):
        rljax.train(agent, "CartPole-v1", 10, sweep=sweep)
