import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax import mdp, planning
from rljax.agents import PETS, AlphaZero, MuZero
from rljax.envs import make
from rljax.planning.self_play import with_returns
from tests.helpers import refused

KEY = jax.random.key(0, impl="philox4x32")


class Ledge(rljax.envs.TimedEnvironment):
    """Steps left or right on a line, with noise. It pays the position, and ends beyond 1."""

    max_steps = 6
    observation_space = rljax.spaces.Box(-np.inf, np.inf, (1,))
    action_space = rljax.spaces.Discrete(2)

    def start(self, key):
        return jax.random.uniform(key, (1,), minval=-0.5, maxval=1)

    def move(self, key, x, action):
        aim = x + 0.25 * (2 * action - 1)
        return aim + 0.02 * jax.random.normal(key, (1,)), 1 + x[0], aim[0] > 1


@pytest.fixture(scope="module")
def ledge():
    agent = PETS(hidden=(32, 32), horizon=4, population_size=16, num_elites=4, ensemble_size=3)
    return rljax.train(
        agent.replace(learning_starts=1000, learning_rate=1e-2),
        Ledge(),
        2000,
        eval_episodes=400,
        num_evals=1,
    )


def test_the_ensemble_learns_dynamics_noise_reward_and_ends_but_no_time_limit(ledge):
    model = ledge.runs[0].agent.model(Ledge(), ledge.runs[0].params)

    @jax.jit
    def steps(x):
        keys = jax.random.split(KEY, 1000)
        return jax.vmap(lambda key: model.step(key, model.start(jnp.full(1, x)), jnp.int32(1))[1])(
            keys
        )

    safe, fatal = jax.device_get((steps(0.4), steps(0.9)))
    assert (safe.obs.mean(), safe.obs.std()) == pytest.approx((0.65, 0.02), abs=0.005)
    np.testing.assert_allclose([safe.reward, fatal.reward - 0.5], 1.4, atol=0.02)
    assert safe.terminated.max() < 0.02 < 0.98 < fatal.terminated.min()
    assert len(set(safe.reward[0])) == 3  # The members differ.


def test_tree_search_runs_on_the_ensemble(ledge):
    model = ledge.runs[0].agent.model(Ledge(), ledge.runs[0].params)

    @jax.jit
    def action(x):
        state = model.start(jnp.full(1, x))
        return planning.tree_search(
            KEY,
            model,
            state,
            state,
            lambda obs: (jnp.zeros(2), 3 + 3 * obs.mean()),
            num_simulations=2,
        ).action

    assert (action(0.4), action(0.9)) == (1, 0)


def test_pets_logs_held_out_errors_and_keeps_off_the_ledge(ledge):
    late = {name: column[-20:].mean() for name, column in ledge.metrics.items()}
    assert late["state_error"] == pytest.approx(0.02**2, rel=0.3)
    assert late["reward_error"] < 1e-4
    assert late["termination_error"] < 0.01
    assert late["episode_length"] > 5.8
    assert ledge.eval_returns > 9  # At random, about 6.


@pytest.mark.parametrize("kind", [AlphaZero, MuZero])
def test_search_learns_the_optimal_values_and_policy(kind):
    """Rooms has forbidden actions, and only its time limit ends an episode."""
    agent, env = (
        kind(gamma=0.8, hidden=(32,), buffer_size=1000, num_simulations=6, batch_size=32),
        make("Rooms", max_steps=5),
    )
    result = rljax.train(agent.replace(learning_rate=1e-2), env, 15_000, num_evals=1)
    (run,), exact = result.runs, mdp.value_iteration(env.table, 0.8)

    @jax.jit
    def predict(params):
        states = jnp.arange(6)
        inputs = agent.represent(env, params, states) if kind is MuZero else states
        return agent.predict(env, params, inputs)

    logits, values = predict(run.params)
    np.testing.assert_allclose(values, exact.v, rtol=0.05)
    assert exact.policy[np.arange(6), logits.argmax(1)].all()
    if kind is MuZero:
        assert (
            result.metrics["reward_error"][-1] < 1 < 100 < np.nanmax(result.metrics["reward_error"])
        )
        assert result.metrics["termination_error"][-1] < 1e-4


class Lotteries(rljax.envs.TimedEnvironment):
    """In states 0 and 1, action 0 pays a sure 1, and action 1 enters a lottery.

    The first lottery is mostly won and worth 0.6, and the second mostly lost and worth 1.4. A
    ticket is one of states 2 to 5, and costs 2 to cash unless the action says whether it won. So
    the agent's actions reveal its luck, which a model with one outcome takes for a cause.
    """

    observation_space = rljax.spaces.Discrete(6)
    action_space = rljax.spaces.Discrete(2)

    def start(self, key):
        return jax.random.randint(key, (), 0, 2)

    def move(self, key, state, action):
        won = jax.random.bernoulli(key, jnp.where(state == 0, 0.8, 0.2))
        prize = jnp.array([0, 0, -5, 2, 0, 7])[state] - 2 * (action != state % 2)
        enters = (state < 2) & (action == 1)
        reward = jnp.where(state < 2, 1 - action, prize)
        return jnp.where(enters, 2 + 2 * state + won, state), reward, ~enters


@pytest.mark.parametrize("kind", [AlphaZero, MuZero])
def test_search_takes_a_lottery_only_if_it_is_worth_more_than_a_sure_thing(kind):
    agent, env = kind(gamma=1.0), Lotteries()
    (run,) = rljax.train(agent, env, 20_000, eval_episodes=1, num_evals=1).runs

    def act(key, obs):
        context = rljax.Context(env, 0, 1, False, rljax.envs.TimedState(obs, 0))
        return agent.act(key, context, run.params, agent.initial_memory(context), obs)

    obs = jnp.arange(400) % 2
    actions, found = jax.jit(jax.vmap(act))(jax.random.split(KEY, len(obs)), obs)
    np.testing.assert_array_equal(actions, obs)
    np.testing.assert_allclose(found.value.reshape(-1, 2).mean(0), [1, 1.4], atol=0.25)


def test_a_return_ends_in_the_searchs_value_where_an_action_was_random():
    agent, env = AlphaZero(gamma=0.5, hidden=()), make("Probe/Counter")
    steps = np.arange(3)[:, None]
    memory = agent.initial_memory(rljax.Context(env, 0, 1))
    memory = memory._replace(
        action_weights=None, value=np.float32(10 + steps), is_random=steps == 1
    )
    obs, reward = np.zeros((3, 1, 1), np.float32), np.float32(1 + steps)
    rollout = rljax.Transition(obs, steps, reward, obs, steps == 2, steps < 0, memory)

    @jax.jit
    def targets(rollout):
        return with_returns(agent, rollout, lambda obs: jnp.zeros(len(obs))).memory.value

    assert targets(rollout).ravel().tolist() == [1 + 0.5 * 11, 11, 3]


def test_muzeros_loss_ignores_what_follows_an_episodes_end():
    agent, env = MuZero(hidden=(4,), latent_size=4, unroll_steps=3), make("Probe/Counter")

    @jax.jit
    def loss(changed_row):
        params = rljax.init(agent, env, 0, 1).agent.params
        x = (jnp.arange(4) == changed_row)[:, None] + 0.5
        targets = agent.initial_memory(rljax.Context(env, 0, 1))._replace(
            action_weights=jnp.stack([x, 1 - x], -1), value=x
        )
        ends = (jnp.arange(4) == 1)[:, None]
        obs, action = x[..., None], jnp.int32(x)
        window = rljax.Transition(obs, action, x, obs, jnp.zeros_like(ends), ends, targets)
        return agent.batch_loss(KEY, env, params, window)[0]

    assert [loss(row) != loss(-1) for row in range(4)] == [True, True, False, False]


@pytest.mark.parametrize(
    ("agent", "env", "message"),
    [
        (PETS(), "Taxi", "PETS needs continuous observations"),
        (PETS(population_size=4), "Pendulum", "num_elites (6) is larger than population_size (4)"),
        (MuZero(), "Pendulum", "MuZero needs discrete actions"),
        (AlphaZero(), "gymnasium:CartPole-v1", "MuZero learns a model instead"),
        (AlphaZero(reward_clip=1), "CartPole", "takes no reward_clip"),
    ],
)
def test_what_cannot_work_is_refused(agent, env, message):
    with refused(message):
        rljax.train(agent, env, 10)
