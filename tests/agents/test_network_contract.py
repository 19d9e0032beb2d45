"""A user's network either learns in its learning mode, or is refused with the cause."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax.agents import A2C, DDPG, DQN, PETS, PPO, PQN, REINFORCE, SAC, AlphaZero, MuZero
from rljax.envs import make
from rljax.networks import contract
from rljax.parts.approximators import Approximator
from rljax.reporting import plots
from tests.helpers import refused

X = np.ones((2, 3), np.float32)


def regularized(x, train, rate=0.5):
    x = nn.BatchNorm(use_running_average=not train, momentum=0.5)(x)
    return nn.Dropout(rate, deterministic=not train)(x)


class Train(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        return regularized(x, train)


class Training(nn.Module):
    @nn.compact
    def __call__(self, x, training=False):
        return regularized(x, training)


class IsTraining(nn.Module):
    @nn.compact
    def __call__(self, x, *, is_training):
        return regularized(x, is_training)


class Deterministic(nn.Module):
    @nn.compact
    def __call__(self, x, deterministic=True):
        return regularized(x, not deterministic)


class Both(nn.Module):
    @nn.compact
    def __call__(self, x, deterministic=True, use_running_average=True):
        return nn.Dropout(0.5)(nn.BatchNorm()(x, use_running_average), deterministic)


class Keywords(nn.Module):
    flag: str = "train"

    @nn.compact
    def __call__(self, x, **options):
        return regularized(x, options.get(self.flag, False))


class Custom(nn.Module):
    """Calls `body(self, x, train)`."""

    body: object

    @nn.compact
    def __call__(self, x, train=False):
        return self.body(self, x, train)


def counting(module, x, train):
    count = module.variable("counters", "passes", lambda: jnp.int32(0))
    if train:
        count.value += 1
    return nn.BatchNorm(use_running_average=not train, momentum=0.5)(x)


def own_stream(module, x, train):
    x = counting(module, x, train)
    return x + jax.random.normal(module.make_rng("jitter"), x.shape) if train else x


def guarded(module, x, train):
    return regularized(x, module.has_rng("dropout"))


def idle_statistics(module, x, train):
    return x - module.variable("batch_stats", "mean", jnp.zeros, x.shape[1:]).value


def sowing(module, x, train):
    module.sow("losses", "size", x.sum())
    return x


def frozen_backbone(module, x, train):
    variables = Train().init(jax.random.key(0), x, False)
    return Train().apply(variables, x, False)


WORKING = [Train(), Training(), IsTraining(), Deterministic(), Both(), Keywords()]
WORKING += [Custom(own_stream), Custom(guarded)]
WORKING += [nn.Sequential([nn.WeightNorm(nn.Dense(3)), nn.BatchNorm(), nn.relu, nn.Dropout(0.5)])]
WORKING += [nn.Sequential([nn.Sequential([Training()]), nn.relu])]


@pytest.mark.parametrize("network", WORKING)
def test_every_way_to_take_the_mode_gets_it(network):
    contract.check_acting(network, X)
    assert contract.check_learning(network, X) == (True, True)


@pytest.mark.parametrize("network", [nn.Dense(3), nn.Dropout(0.0), Custom(frozen_backbone)])
def test_a_network_with_one_mode_needs_no_flag(network):
    assert contract.check_learning(network, X) == (False, False)


def trace(agent, env="CartPole"):
    env = make(env)
    return jax.eval_shape(lambda: rljax.advance(agent, env, rljax.init(agent, env, 0, 1), 1))


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (Keywords("learning"), "BatchNorm would never update its statistics; give its __call__"),
        (nn.BatchNorm(use_running_average=True), "BatchNorm would never update"),
        (nn.Sequential([nn.Dropout(0.5, deterministic=True)]), "Dropout would never drop"),
        (Custom(idle_statistics), "batch statistics would never update"),
        (nn.BatchNorm(use_running_average=False), "changes its variables even while it only acts"),
        (nn.Dropout(0.5, deterministic=False), "draws random numbers even while it only acts"),
        (Custom(sowing), "collection 'losses' changes its shapes"),
        (Custom(lambda _, x, train: nn.Dropout(0.5)(x)), 'Parameter "deterministic" must be'),
        (Custom(lambda _, x, train: nn.Dense(2)(x) if train else x), "while it learns, raised"),
        (Custom(lambda _, x, train: (x, x)), "must return one array with a row for each"),
        (Custom(lambda _, x, train: x.ravel()), "must return one array with a row for each"),
        (type("Net", (type("Module", (), {"__module__": "flax.nnx.module"}),), {})(), "an NNX one"),
    ],
)
def test_a_network_that_cannot_meet_the_contract_is_refused(network, message):
    with refused(message):
        rljax.train(PQN(network=network), "CartPole", 10)


def test_batch_norm_needs_a_batch():
    with refused("BatchNorm would make zeros of a batch of one"):
        trace(DQN(network=Train(), replay=False, num_envs=1))


@pytest.mark.parametrize("kind", [REINFORCE, PPO, PETS, MuZero])
def test_dropout_that_would_stay_off_is_refused(kind):
    with refused(f"{kind.__name__} learns with the network as it acts, so its dropout"):
        trace(kind(network=nn.Dropout(0.1)))


def test_statistics_that_would_stay_as_they_start_are_refused():
    with refused("AlphaZero learns with the network as it acts, so its batch statistics"):
        trace(AlphaZero(network=nn.BatchNorm()))


def statistics(variables):
    return np.concatenate([np.ravel(x) for x in jax.tree.leaves(variables["batch_stats"])])


def after(agent, env, iterations):
    env = make(env)
    run = jax.jit(lambda: rljax.advance(agent, env, rljax.init(agent, env, 0, 1000), iterations))
    state, totals = run.lower().compile({"xla_backend_optimization_level": 0})()
    return state.agent, totals


def test_dqns_target_network_gets_the_statistics():
    agent = DQN(
        network=Training(),
        learning_starts=0,
        target_period=10,
        buffer_size=100,
        updates_per_step=0.1,
    )
    state, _ = after(agent, "Probe/Endless", 3)  # Every observation is zero.
    assert statistics(state.params).tolist() == [0, 0.5**3]
    assert statistics(state.target_params).tolist() == [0, 0.5**3]


def test_target_networks_follow_the_statistics_and_copy_counters():
    options = {"network": Custom(counting), "hidden": (2,), "learning_starts": 0, "tau": 0.25}
    options |= {"normalize_observations": False}
    state = after(DDPG(**options, buffer_size=200), "Pendulum", 1)[0]
    pairs = (state.params, state.target_actor), (state.critics[0], *state.target_critics)
    start = np.repeat([0, 1], 3)
    for params, target in pairs:
        learned = statistics(params)
        assert (learned != start).all()
        np.testing.assert_allclose(statistics(target), 0.75 * start + 0.25 * learned, rtol=1e-6)
        assert jax.tree.leaves(target["counters"]) == [1]
    trace(SAC(**options), "Pendulum")


def test_an_on_policy_agent_updates_statistics_only_between_rollouts():
    agent = PPO(network=nn.BatchNorm(momentum=0.5), normalize_observations=False)
    agent = agent.replace(
        num_epochs=1, num_minibatches=1, rollout_length=3, learning_rate=0, clip_range=1e-5
    )
    state, totals = after(agent, "Probe/Counter", 2)  # It shows 0, 1 and 2.
    expected = [0.75 * 1, 0.25 + 0.75 * 2 / 3]
    np.testing.assert_allclose(statistics(state.params), expected * 2, rtol=1e-5)
    assert totals.metrics["clip_fraction"] == 0  # The policy that learned is the one that acted.
    trace(agent.replace(recurrent=True))


def test_a_saved_run_whose_network_is_now_refused_still_loads(
    tmp_path, monkeypatch, rough_compiling
):
    agent = A2C(network=nn.Dropout(0.1), shared=True)
    with monkeypatch.context() as patch:
        patch.setattr(plots, "save", lambda *_: None)
        patch.setattr(
            Approximator, "refuse_learning_mode", lambda *_, **__: None
        )  # As release 0.1.0 had it.
        (run,) = rljax.train(agent, "Probe/Match", 128, out=tmp_path).runs
    (loaded,) = rljax.load(tmp_path, agent).runs
    jax.tree.map(np.testing.assert_array_equal, loaded.params, run.params)
    assert loaded.policy(jax.random.key(0), np.zeros(1, np.float32))[0] in (0, 1)
