"""What a user adds to an agent takes effect, or is refused."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import rljax
from rljax.agents import DQN, PPO, REINFORCE, NStepSarsa, Rainbow
from rljax.envs import make
from rljax.mdp.solvers import ValueIteration
from rljax.parts import optimizers, policies
from rljax.reporting import plots
from tests.helpers import SMALL, Coin, StopError, refused, stop_after

pytestmark = pytest.mark.usefixtures("rough_compiling")


def logged(agent, env, iterations):
    env = make(env)
    run = jax.jit(lambda: rljax.advance(agent, env, rljax.init(agent, env, 0, 1000), iterations))
    totals = run.lower().compile({"xla_backend_optimization_level": 0})()[1]
    return {name: x / totals.updates for name, x in totals.metrics.items()}, totals.updates


@pytest.mark.parametrize(
    ("kind", "options", "updates"),
    [
        (PPO, {"hidden": ()}, 8 * 16),
        (DQN, SMALL | {"hidden": (), "learning_starts": 20, "updates_per_step": 0.25}, 15),
        (DQN, {"hidden": (), "replay": False, "rollout_length": 3}, 8 * 3),
        (REINFORCE, {"hidden": (), "rollout_length": 1}, 2),
        (NStepSarsa, {"n_step": 2, "features": "raw"}, 7),
    ],
)
def test_a_metric_that_a_subclass_adds_is_logged_as_it_is(kind, options, updates):
    class Logging(kind):
        def update(self, key, context, state, rollout):
            state, metrics = super().update(key, context, state, rollout)
            count = jnp.float32(metrics["updates"])
            return state, metrics | {"one": 1.0, "nan_when_idle": count / count}

    metrics, count = logged(Logging(**options), "Probe/Counter", 8)
    assert (metrics["one"], metrics["nan_when_idle"], count) == (1, 1, updates)
    assert "averaged" not in metrics


@pytest.mark.parametrize(("more", "mean"), [({}, 2), ({"averaged": True}, 8)])
def test_an_agent_of_ones_own_gives_sums_unless_it_says_that_they_are_means(more, mean):
    class Counting(Coin):
        def update(self, key, context, state, rollout):
            return state, {"loss": 8.0, "updates": 4} | more

    assert logged(Counting(), "Probe/Counter", 3) == ({"loss": mean}, 12)


@pytest.mark.parametrize(("kind", "head"), [(Rainbow, "categorical"), (DQN, "quantile")])
def test_a_td_loss_that_would_never_be_called_is_refused(kind, head):
    class Own(kind):
        def td_loss(self, *step):
            return 2 * super().td_loss(*step)

    with refused("Own's td_loss has no effect without head=scalar"):
        rljax.train(Own(head=head), "CartPole", 10)


def test_a_schedule_that_an_optimizer_with_its_own_rate_would_ignore_is_refused():
    agent = PPO(optimizer=optax.sgd(0.1), learning_rate=optax.constant_schedule(0.1))
    with refused("learning_rate has no effect without an optimizer that is a function of it"):
        rljax.train(agent, "CartPole", 10)


injected = optax.inject_hyperparams(optax.sgd)


@pytest.mark.parametrize(
    ("optimizer", "distance"),
    [
        (injected, 4 + 3 + 2 + 1),
        (lambda rate: optax.chain(optax.clip(9.0), injected(2 * rate)), 20),
        (lambda rate: optax.MultiSteps(injected(rate), 2), 3 + 1),
        (optax.inject_hyperparams(lambda rate: injected(rate)), 10),
        (injected(0.5), 2),
    ],
    ids=["alone", "chain", "multi-steps", "nested", "finished"],
)
def test_an_injected_rate_follows_the_decay(optimizer, distance):
    def step(carry, rate):
        built = optimizers.Optimizer(optimizers.build(optimizer, rate, 10.0))
        return built.step(*carry, jnp.float32(-1)), None

    start = jnp.float32(0), optimizers.build(optimizer, 4.0, 10.0).init(jnp.float32(0))
    assert jax.lax.scan(step, start, np.float32([4, 3, 2, 1]))[0][0] == distance


def test_an_injected_value_that_a_user_sets_is_kept():
    built = optimizers.build(lambda rate: injected(rate, momentum=0.5), 1.0, None)
    state = optax.tree.set(built.init(np.float32(0)), momentum=np.float32(0.25))
    state = jax.jit(built.update)(np.float32(1), state, np.float32(0))[1]
    assert optax.tree.get(state, "momentum") == 0.25


class Position(NamedTuple):
    params: jax.Array
    opt_state: optax.OptState


class Drifting(optimizers.OptimizerSettings):
    """Its loss has a slope of -1, so plain descent moves its one weight by the sum of the rates."""

    def init(self, key, context):
        weight = jnp.float32(0)
        return Position(weight, optimizers.make_optimizer(self, context).init(weight))

    def act(self, key, context, params, memory, obs):
        return jnp.int32(0), None

    def update(self, key, context, state, rollout):
        step = optimizers.make_optimizer(self, context).step
        return Position(*step(*state, jnp.float32(-1), lambda x: (-x, {}))), {}


def test_an_injected_rate_is_swept_and_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)  # Drawing would take most of the time.
    options = {"sweep": {"learning_rate": [1, 2]}, "out": tmp_path, "checkpoint_seconds": 0}
    problem = Drifting(optimizer=injected), "Probe/Match", 100
    with pytest.raises(StopError):
        rljax.train(*problem, callback=stop_after(1), **options)
    runs = rljax.train(*problem, resume=True, **options).runs
    np.testing.assert_allclose([run.params for run in runs], [49.5, 99], rtol=1e-5)


def test_a_schedule_is_followed_saved_and_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)
    agent = Drifting(optimizer="sgd", learning_rate=optax.linear_schedule(0, 1, 100))
    options = {"out": tmp_path, "checkpoint_seconds": 0, "resume": True}
    with pytest.raises(StopError):
        rljax.train(agent, "Probe/Match", 100, callback=stop_after(1), **options)
    with refused("learning_rate"):
        other = agent.replace(learning_rate=optax.linear_schedule(0, 2, 100))
        rljax.train(other, "Probe/Match", 100, **options)
    (run,) = rljax.train(agent, "Probe/Match", 100, **options).runs
    assert run.params == pytest.approx(50.5)
    assert rljax.load(tmp_path, agent).runs[0].params == run.params


def test_a_schedule_for_epsilon_replaces_its_annealing():
    class Watched(rljax.agents.QLearning):
        def update(self, key, context, state, rollout):
            return state, {"epsilon": policies.epsilon(self, context)}

    agent = Watched(epsilon_start=lambda steps: 1 / (1 + steps))
    logged = rljax.train(agent, "Rooms", 4).metrics["epsilon"]
    np.testing.assert_allclose(logged, [1 / 2, 1 / 3, 1 / 4, 1 / 5])
    with refused("epsilon_end has no effect without a number for epsilon_start"):
        rljax.train(agent.replace(epsilon_end=0.5), "Rooms", 4)


def test_what_does_not_learn_cannot_be_trained():
    with refused("ValueIteration does not learn"):
        rljax.train(ValueIteration(), "Rooms", 10)
