"""What every agent promises. Its runs are compiled as a user's are."""

import functools

import jax
import numpy as np
import pytest

import rljax
from rljax import agents, evaluation
from rljax.envs import make
from rljax.reporting import plots
from tests.helpers import (
    SMALL,
    SMALL_DQN,
    SMALL_PQN,
    StopError,
    assert_same_results,
    assert_same_runs,
    stop_after,
)

pytestmark = pytest.mark.usefixtures("rough_compiling")

TABULAR = {
    agents.QLearning: "Taxi",
    agents.DoubleQLearning: "Rooms",
    agents.Sarsa: "CliffWalking",
    agents.ExpectedSarsa: "Rooms-Episodic",
    agents.NStepSarsa: "Gridworld",
    agents.SarsaLambda: "Rooms",
    agents.QLambda: "Taxi",
    agents.TrueOnlineSarsa: "Taxi",
    agents.MonteCarloControl: "MaximizationBias",
    agents.MonteCarloPrediction: "RandomWalk",
    agents.TD0: "RandomWalk",
    agents.TDLambda: "Rooms",
    agents.TDC: "WindyGridworld",
    agents.DynaQ: "Taxi",
    agents.DynaQPlus: "Rooms",
    agents.PrioritizedSweeping: "Taxi",
}
NO_TARGET = {"target_network": False, "target_period": agents.DQN.target_period}
BATCH = {"features": "raw", "num_envs": 4, "rollout_length": 50}
ON_POLICY = {"hidden": (), "num_envs": 4, "rollout_length": 25}
OFF_POLICY = {"hidden": (8,), "num_envs": 10, "updates_per_step": 0.1, "buffer_size": 400}
OFF_POLICY |= {"batch_size": 16, "learning_starts": 100}
SEARCHING = OFF_POLICY | {"rollout_length": 10, "num_simulations": 3}
# For each agent: a small one, an environment that it fits, and a traced field with two values.
CASES = {
    "DQN": (SMALL_DQN, "CartPole-v1", {"learning_rate": [1e-3, 1e-2]}),
    # Between them, these three have every one of DQN's choices.
    "Rainbow": (agents.Rainbow(**SMALL, num_atoms=5), "CartPole-v1", {"gamma": [0.5, 0.9]}),
    "quantile, action input, no target": (
        SMALL_DQN.replace(head="quantile", num_atoms=5, action_input=True, **NO_TARGET),
        "CartPole-v1",
        {"huber_delta": [0.1, 1]},
    ),
    "no replay": (
        agents.DQN(hidden=(16,), target_period=100, replay=False),
        "CartPole-v1",
        {"gamma": [0.5, 0.9]},
    ),
    "PQN": (agents.PQN(**SMALL_PQN), "MinAtar/Breakout", {"lambda_": [0.5, 0.9]}),
    "REINFORCE": (agents.REINFORCE(**ON_POLICY), "Rooms", {"gamma": [0.5, 0.9]}),
    "A2C": (agents.A2C(**ON_POLICY), "Pendulum-v1", {"initial_std": [0.5, 1]}),
    "PPO": (
        agents.PPO(**ON_POLICY, recurrent=True, recurrent_size=4, shared=True, num_minibatches=2),
        "CartPole-v1",
        {"entropy_weight": [0, 0.1]},
    ),
    "DDPG": (agents.DDPG(**OFF_POLICY), make("gymnasium:Pendulum-v1"), {"tau": [0.1, 0.5]}),
    "TD3": (agents.TD3(**OFF_POLICY, n_step=2), "Pendulum-v1", {"policy_delay": [2, 3]}),
    "SAC": (agents.SAC(**OFF_POLICY), "Pendulum-v1", {"noise_correlation": [0, 0.9]}),
    "PETS": (
        agents.PETS(**OFF_POLICY, horizon=3, population_size=6, ensemble_size=2),
        "Pendulum-v1",
        {"learning_rate": [1e-3, 1e-2]},
    ),
    "AlphaZero": (agents.AlphaZero(**SEARCHING), "CartPole-v1", {"gamma": [0.5, 0.9]}),
    "MuZero": (agents.MuZero(**SEARCHING, latent_size=4), "CartPole-v1", {"lambda_": [0.5, 0.9]}),
    "DQN on Gymnasium": (SMALL_DQN, make("gymnasium:CartPole-v1"), {"gamma": [0.5, 0.9]}),
    "SARSA on Gymnasium": (agents.Sarsa(), make("gymnasium:Blackjack-v1"), {"gamma": [0.5, 0.9]}),
    **{kind.__name__: (kind(), env, {"gamma": [0.5, 0.9]}) for kind, env in TABULAR.items()},
    "tiles": (agents.SarsaLambda(features="tiles"), "MountainCar-v0", {"lambda_": [0.5, 0.9]}),
    "LSTD": (agents.LSTD(**BATCH), "CartPole-v1", {"gamma": [0.5, 0.9]}),
    "LSPI": (agents.LSPI(buffer_size=1000, **BATCH), "CartPole-v1", {"gamma": [0.5, 0.9]}),
    "FittedQ": (
        agents.FittedQ(buffer_size=1000, num_iterations=2, **BATCH),
        "CartPole-v1",
        {"gamma": [0.5, 0.9]},
    ),
}
every_agent = pytest.mark.parametrize("case", CASES, scope="module")  # One case at a time.


def train(case, **changes):
    agent, env, sweep = CASES[case]
    options = {"seeds": [3, 4], "sweep": sweep, "eval_episodes": 4, "num_logs": 10} | changes
    return rljax.train(agent, env, 2000, **options)


reference = functools.cache(train)


def test_every_agent_is_covered():
    exported = [getattr(rljax.agents, name) for name in rljax.agents.__all__]
    agents = {cls for cls in exported if isinstance(cls, type) and issubclass(cls, rljax.Agent)}
    assert agents == {type(agent) for agent, _, _ in CASES.values()}


@every_agent
def test_seeds_and_swept_values_each_change_the_run(case):
    runs = reference(case).runs
    assert all(run.status == "finished" and run.steps == 2000 and run.updates for run in runs)
    flat = {b"".join(x.tobytes() for x in jax.tree.leaves(run.params)) for run in runs}
    assert len(flat) == 4


@every_agent
def test_a_run_depends_on_neither_its_neighbours_nor_its_evaluations(case, compilations):
    expected, ((name, values),) = reference(case).runs[3], CASES[case][2].items()
    compilations.clear()
    alone = train(case, seeds=[4], sweep={name: values[1:]}, num_evals=1)
    assert_same_runs(alone.runs, [expected])
    assert not compilations


@every_agent
def test_five_stops_and_resumes_equal_an_unbroken_run_and_load(case, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)  # Drawing would take most of the time.
    saving = {"out": tmp_path, "resume": True, "checkpoint_seconds": 0}
    for _ in range(5):
        with pytest.raises(StopError):
            train(case, callback=stop_after(1), **saving)
    resumed = []
    assert_same_results(train(case, callback=resumed.append, **saving), reference(case))
    assert resumed[0].steps == 4 * 1200

    loaded = rljax.load(tmp_path)
    assert_same_results(loaded, reference(case))
    run, key = loaded.runs[0], jax.random.key(0)
    state, obs = jax.eval_shape(run.env.reset, key)
    assert jax.eval_shape(run.policy, key, obs, None, state)[0].shape == run.env.action_space.shape


@every_agent
def test_vmapped_runs_start_as_single_ones_do(case, monkeypatch):
    single = reference(case).metrics
    # Evaluations are not compared, and would take a quarter of the compiling.
    monkeypatch.setattr(
        evaluation, "play", lambda *args: args[3]._replace(done=args[3].done | True)
    )
    vmapped = train(case, vmap_width=3, eval_episodes=1).metrics
    assert len(vmapped["step"]) == 40
    for name, column in single.items():  # Rounding differs, so later rows may drift apart.
        if name != "eval_return":
            np.testing.assert_allclose(vmapped[name][:4], column[:4], rtol=1e-3, err_msg=name)


@every_agent
def test_every_agent_lowers_for_cuda(case, monkeypatch):
    """With vmap, as a GPU runs it. Nothing is compiled, so no GPU is needed."""
    agent, env, _ = CASES[case]
    env = make(env) if isinstance(env, str) else env
    # A callback's lowering asks for the device's client, but only a TPU's is ever used.
    monkeypatch.setattr(
        "jax._src.interpreters.mlir.ModuleContext.get_backend", lambda *_, **__: None
    )

    def run(seed):
        state = rljax.advance(agent, env, rljax.init(agent, env, seed, 100), 1)[0]
        return state.agent.params

    lowered = jax.jit(jax.vmap(run)).trace(np.arange(2)).lower(lowering_platforms=("cuda",))
    assert "_cpu" not in lowered.as_text()
