import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import rljax
from experiments import dqn, pqn, rainbow
from rljax._xla.compiler import compile_later
from rljax.agents import DQN, PQN, Rainbow
from rljax.cli.family import Family
from rljax.running.sweep.grid import Grid
from rljax.running.sweep.options import Budget
from rljax.settings import build, settings_of
from tests.helpers import OWN_UNITS, SMALL, SMALL_DQN, refused

# Off-policy n-step returns have another fixed point; the next test has them.
ONE_STEP = {
    "double, dueling, prioritized": {"double": True, "dueling": True, "prioritized": True},
    "categorical, noisy": {"head": "categorical", "num_atoms": 11, "noisy": True},
    "quantile, action input": {"head": "quantile", "num_atoms": 5, "action_input": True},
    "no replay, no target": {"replay": False, "target_network": False},
}


@pytest.mark.parametrize("name", ONE_STEP)
def test_every_variant_learns_the_values_that_dp_finds(name):
    """Rooms has forbidden actions, and only its time limit ends an episode."""
    agent = SMALL_DQN.replace(hidden=(32,), gamma=0.5, epsilon_end=1, reward_clip=1)
    agent = agent.replace(**ONE_STEP[name], batch_size=32)
    (run,) = rljax.train(agent, "Rooms", 40_000, presets=[], num_evals=1).runs
    allowed, exact = run.env.table.allowed, rljax.mdp.value_iteration(run.env.table, 0.5).q / 100
    learned = jax.jit(DQN.q_values)(agent, run.env, run.params, jnp.arange(6))
    np.testing.assert_allclose(learned[allowed], exact[allowed], atol=0.05)


def test_rainbow_learns_discounted_values():
    agent = Rainbow(**SMALL, gamma=0.8, num_atoms=21, min_return=0, max_return=1)
    env = rljax.envs.make("Probe/Delay", length=5)
    (run,) = rljax.train(agent, env, 20_000, num_evals=1).runs
    values = jax.jit(DQN.q_values)(agent, env, run.params, jnp.arange(5.0)[:, None])
    np.testing.assert_allclose(values.max(1), 0.8 ** np.arange(5)[::-1], atol=0.03)


def test_rainbow_is_only_a_setting_of_dqn():
    changed = {n for n, s in settings_of(Rainbow).items() if s != settings_of(DQN)[n]}
    assert changed >= {"double", "dueling", "prioritized", "noisy", "n_step", "head"}
    values = {name: getattr(Rainbow(), name) for name in changed}
    assert jax.tree.leaves(Rainbow()) == jax.tree.leaves(DQN(**values))


def one_update(rewards=(1.0,), **changes):
    """In one state, Q is [2, 1] and the target's is [10, 20]. Action 0 is taken."""
    env = rljax.envs.make("Probe/Endless")
    agent = DQN(hidden=(), optimizer=optax.sgd(0.1), gamma=0.5, learning_starts=0, num_envs=1)
    agent = agent.replace(updates_per_step=1, rollout_length=len(rewards), **OWN_UNITS | changes)
    context = rljax.Context(env, jnp.int32(len(rewards)), jnp.int32(100))
    ones = jnp.ones((len(rewards), 1))
    obs, never = 0 * ones[..., None], ones < 0
    rollout = rljax.Transition(
        obs, jnp.int32(never), jnp.array(rewards)[:, None], obs, never, never
    )

    @jax.jit
    def update():
        state = agent.init(jax.random.key(0), context)
        state = state._replace(
            params=jax.tree.map(lambda x: 0 * x + jnp.array([2, 1]), state.params),
            target_params=jax.tree.map(lambda x: 0 * x + jnp.array([10, 20]), state.target_params),
        )
        state, metrics = agent.update(jax.random.key(0), context, state, rollout)
        return agent.q_values(env, state.params, obs[0])[0, 0], state, metrics

    return update()


@pytest.mark.parametrize(
    ("changes", "target"),
    [
        ({}, 1 + 0.5 * 20),
        ({"double": True}, 1 + 0.5 * 10),
        ({"target_network": False, "rewards": [3.0]}, 3 + 0.5 * 2),
        ({"reward_clip": 0.25}, 0.25 + 0.5 * 20),
    ],
)
def test_targets_worked_by_hand(changes, target):
    assert one_update(**changes)[0] == pytest.approx(2 + 0.1 * (target - 2))


def test_without_replay_each_step_is_learned_once_and_in_order():
    value, _, metrics = one_update([2.0, 92.0], replay=False)
    assert value == pytest.approx(3 + 0.1 * (102 - 3))  # The first target, 12, moves Q to 3.
    assert metrics["updates"] == 2


def test_an_update_sets_the_priority_from_the_error():
    priorities = one_update(prioritized=True)[1].replay.priorities
    assert priorities.levels[-1].sum() == pytest.approx((11 - 2) ** 0.5)


def test_noise_differs_between_environments_and_is_off_in_evaluation():
    env, agent = rljax.envs.make("Probe/Endless"), Rainbow(**SMALL, head="scalar")
    params = jax.jit(lambda: rljax.init(agent, env, 0, 100).agent.params)()
    keys = jax.random.split(jax.random.key(0), 200)

    def actions(training):
        context = rljax.Context(env, jnp.int32(0), jnp.int32(1), training)
        act = jax.vmap(lambda key: agent.act(key, context, params, None, jnp.zeros(1))[0])
        return set(jax.jit(act)(keys).tolist())

    assert (len(actions(True)), len(actions(False))) == (2, 1)


def test_a_step_copies_neither_the_replay_nor_its_priorities():
    agent = SMALL_DQN.replace(buffer_size=77_740, prioritized=True, n_step=3, updates_per_step=0.25)
    env = rljax.envs.make("CartPole-v1")
    state = jax.eval_shape(lambda: rljax.init(agent, env, 0, 100))
    traced = jax.jit(rljax.advance, donate_argnums=2).trace(agent, env, state, 5)
    text = compile_later(traced, jax.devices()[0])().as_text()
    assert "[7776,10,4]" in text
    assert "[4860,16]" in text
    assert not re.findall(r"\[(?:7776,10|77760|4860,16)[],]\S* copy\(", text)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prioritized": True, "replay": False}, "prioritized needs replay"),
        ({"head": "categorical", "min_return": 600}, "min_return (600) must be below max_return"),
        ({"action_input": True, "hidden": ()}, "DQN needs a hidden layer"),
        ({"convolutions": "nature"}, "not observations of shape (4,)"),
        ({"optimizer": 3}, "optimizer must be a name or one of optax's"),
        ({"n_step": 0}, "n_step must be from 1 to 100"),
        ({"num_atoms": 1}, "num_atoms must be from 2 to 1,000"),
    ],
)
def test_contradictions_are_refused(changes, message):
    with refused(message):
        rljax.train(SMALL_DQN.replace(**changes), "CartPole-v1", 10)


def test_c51s_atoms_reach_past_a_time_limit():
    env = rljax.envs.make("Probe/Endless")
    assert tuple(map(float, DQN(gamma=0.75).return_range(env))) == (-4, 4)
    assert float(DQN(gamma=1).return_range(env)[1]) == env.max_steps == 3


def test_a_setting_without_effect_is_refused(capsys):
    with refused("huber_delta has no effect without loss=huber or head=quantile"):
        rljax.train(SMALL_DQN, "CartPole-v1", 10, sweep={"huber_delta": [1, 2]})
    with pytest.raises(SystemExit):
        rljax.cli.main(DQN, argv=["dqn", "--noreplay", "--batch_size=8"])
    assert "batch_size has no effect without replay" in capsys.readouterr().err
    grid = Grid(
        DQN(), rljax.envs.CartPole(), [0], {"head": ["scalar", "quantile"], "num_atoms": [3, 5]}
    )
    assert len(grid.runs) == 4


def test_new_defaults_follow_pythons_order_of_inheritance():
    class Patient(DQN):
        gamma: float = 0.5
        hidden = (3,)

    class Both(Patient, Rainbow):
        pass

    assert (Both().gamma, Both().hidden, Both().double) == (0.5, (3,), True)
    assert settings_of(Both)["gamma"].doc == "The discount factor."
    assert 3 not in jax.tree.leaves(Both())  # The widths are still static.


@pytest.mark.parametrize("script", [dqn, pqn, rainbow])
def test_every_preset_is_valid(script):
    kind = {dqn: DQN, pqn: PQN, rainbow: Rainbow}[script]
    family = Family({"": kind}, script.PRESETS, "")
    for name in "Acrobot-v1", "MountainCar-v0", "MinAtar/SpaceInvaders", "ALE/Pong-v5":
        preset = family.preset(name, "", {})
        assert preset.keys() <= {*settings_of(kind), *settings_of(Budget)}
        assert "total_steps" in preset
        agent = build(kind, preset)
        agent.check(rljax.envs.make(name))
        assert agent.epsilon_end <= agent.epsilon_start
