import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from experiments import dyna
from rljax import mdp
from rljax.agents import DynaQ, DynaQPlus, PrioritizedSweeping, QLearning
from rljax.envs import make
from tests.agents.test_tabular import ENV, GAMMA, OPTIMAL, TABLE
from tests.helpers import refused


@pytest.mark.parametrize(
    "agent",
    [DynaQ(learning_rate=0.005), DynaQPlus(learning_rate=0.005, bonus=0.1), PrioritizedSweeping()],
    ids=lambda agent: type(agent).__name__,
)
def test_reaches_the_optimal_values_of_a_stochastic_mdp(agent):
    """It has noise, a forbidden action and a short time limit."""
    result = rljax.train(agent.replace(gamma=GAMMA, epsilon_end=1), ENV, 200_000, num_evals=1)
    allowed = TABLE.allowed & ~TABLE.terminal[:, None]
    np.testing.assert_allclose(
        agent.q_table(ENV, result.runs[0].params)[allowed], OPTIMAL[allowed], atol=0.05
    )


def test_the_preset_reaches_dps_policy_on_the_slippery_lake(tmp_path):
    flags = "--env=FrozenLake", "--seed=10000", "--num_seeds=4", f"--out={tmp_path}"
    rljax.cli.main(dyna.ALGORITHMS, dyna.PRESETS, argv=["dyna", *flags])
    best = mdp.value_iteration(make("FrozenLake").table, 0.99).policy > 0
    assert best[np.arange(16), np.load(tmp_path / "q.npy").argmax(-1)].all()


def test_the_bonus_stays_out_of_the_values_even_without_a_discount():
    agent, env = DynaQPlus(gamma=1), make("RandomWalk")
    (run,) = rljax.train(agent, env, 20_000, num_evals=1).runs
    assert run.params.plain.max() == pytest.approx(1) != run.params.with_bonus.max()


def test_without_planning_it_is_q_learning():
    dyna, plain = (
        rljax.train(x, "CliffWalking", 3000) for x in (DynaQ(planning_steps=0), QLearning())
    )
    np.testing.assert_array_equal(dyna.runs[0].params, plain.runs[0].params)


def test_sweeping_solves_the_maze_as_soon_as_it_has_seen_it():
    agent, env = PrioritizedSweeping(gamma=0.95, epsilon_end=1, threshold=0), make("DynaMaze")
    result = rljax.train(agent, env, 20_000, num_evals=1)
    exact = mdp.value_iteration(env.table, 0.95).q
    np.testing.assert_allclose(result.runs[0].params, exact, atol=1e-6)
    errors = result.metrics["state_error"]
    assert errors[0] > 0.2 > errors[-1] == 0  # Each step is predicted before it is learned.


def test_continuous_observations_are_refused():
    with refused("DynaQ needs discrete observations"):
        rljax.train(DynaQ(), "CartPole", 10)


class Scatter(rljax.envs.TimedEnvironment):
    """Leads to any of its first `reach` states, and has no table to say so."""

    observation_space, action_space = rljax.spaces.Discrete(40), rljax.spaces.Discrete(2)
    reach: int = rljax.setting(40, "The states that a step can lead to.")

    def start(self, key):
        return jnp.int32(0)

    def move(self, key, world, action):
        return jax.random.randint(key, (), 0, self.reach, jnp.int32), 1.0 * world, False


def test_sweeping_knows_every_pair_that_leads_to_a_state_however_often_outcomes_are_replaced():
    agent, env = PrioritizedSweeping(max_outcomes=2, forgetting=1.0, epsilon_end=1), Scatter()

    def run(seed):
        state = rljax.advance(agent, env, rljax.init(agent, env, seed, 3000), 3000)[0].agent
        return state.model, state.agenda

    model, agenda = jax.device_get(
        jax.tree.map(lambda x: x[0], jax.jit(jax.vmap(run))(np.arange(2)))
    )
    leads_to = model.outcomes[:, :, 2].reshape(80, 2)
    for state, (link, count) in enumerate(agenda.heads):
        pairs = []
        for _ in range(count):
            pair, link = agenda.links[link]
            pairs.append(pair)
        assert sorted(pairs) == np.nonzero(leads_to == state)[0].tolist()
