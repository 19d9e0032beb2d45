"""Masks, pytree observations and several choices at once, for every agent that can have them."""

import flax.linen as nn
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces, vector

import rljax
from rljax import agents
from rljax.envs import from_gymnasium, make
from rljax.spaces import Box, Discrete, MultiDiscrete
from tests.envs.recording import record
from tests.helpers import SMALL, refused

pytestmark = pytest.mark.usefixtures("rough_compiling")
KEY = jax.random.key(0)
BRIEF = {"num_evals": 1, "num_logs": 1, "eval_episodes": 8}
REPLAY = {"hidden": (8,), "batch_size": 16, "buffer_size": 400, "learning_starts": 40}
SEARCH = REPLAY | {"num_envs": 4, "rollout_length": 5, "num_simulations": 3, "num_outcomes": 1}


class Shop(gymnasium.Env):
    """Three steps. Action 3 would pay most but is forbidden, and so is one other, at random."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(4)

    def __init__(self, way="info"):
        self.way = way
        if way == "method":
            self.action_masks = lambda: self.mask
        if way == "observation":
            mask = spaces.MultiBinary(4)
            self.observation_space = spaces.Dict(time=spaces.Discrete(4), action_mask=mask)
        if way == "box":
            self.observation_space = spaces.Box(0, 3, (), np.float64)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show()

    def step(self, action):
        assert self.mask[action], "forbidden"
        self.time += 1
        obs, info = self.show()
        return obs, float(action == 2), self.time == 3, False, info

    def show(self):
        self.mask = np.int8([1, 1, 1, 0]) if self.time < 3 else np.zeros(4, np.int8)
        self.mask[self.np_random.integers(2)] = 0
        obs = (
            {"time": self.time, "action_mask": self.mask}
            if self.way == "observation"
            else self.time
        )
        return obs, {"action_mask": self.mask} if self.way in ("info", "box") else {}


DISCRETE_AGENTS = [
    *(kind() for kind in (agents.QLearning, agents.DoubleQLearning, agents.Sarsa, agents.QLambda)),
    *(kind() for kind in (agents.ExpectedSarsa, agents.NStepSarsa, agents.SarsaLambda)),
    *(kind() for kind in (agents.TrueOnlineSarsa, agents.MonteCarloControl, agents.DynaQ)),
    agents.DynaQPlus(),
    agents.PrioritizedSweeping(),
    agents.LSPI(rollout_length=20, buffer_size=2000),
    agents.FittedQ(rollout_length=20, buffer_size=2000, num_iterations=3),
    agents.DQN(**SMALL, learning_rate=1e-2, n_step=2, double=True),
    agents.PQN(hidden=(8,), num_envs=4, rollout_length=8, num_minibatches=2, learning_rate=0.02),
    agents.PPO(hidden=(), num_envs=4, rollout_length=8, learning_rate=0.02),
    agents.REINFORCE(hidden=(), rollout_length=8, learning_rate=0.05),
    agents.MuZero(**SEARCH, latent_size=4, unroll_steps=1, updates_per_step=0.2),
]


@pytest.mark.parametrize("agent", DISCRETE_AGENTS, ids=lambda agent: type(agent).__name__)
def test_every_discrete_agent_keeps_to_a_mask_and_learns(agent):
    env = from_gymnasium(Shop).replace(max_steps=3)
    assert rljax.train(agent, env, 2000, **BRIEF).eval_returns == 3


@pytest.mark.parametrize(
    ("agent", "way"),
    [(agents.TD0(), "info"), (agents.PETS(**REPLAY, horizon=2, ensemble_size=2), "box")],
    ids=["TD0", "PETS"],
)
def test_the_other_agents_keep_to_a_mask(agent, way):
    assert (
        rljax.train(agent, from_gymnasium(Shop, way=way), 100, **BRIEF).runs[0].status == "finished"
    )


@pytest.mark.parametrize("kind", [agents.QLearning, agents.DynaQ, agents.PrioritizedSweeping])
def test_a_forbidden_actions_value_reaches_no_target(kind):
    agent = kind(initial_value=100.0, gamma=1.0)
    (run,) = rljax.train(agent, from_gymnasium(Shop), 2000, **BRIEF).runs
    np.testing.assert_allclose(run.params[:3, 2], [3, 2, 1], atol=0.01)


@pytest.mark.parametrize("mode", [None, "NextStep", "SameStep"])
@pytest.mark.parametrize("way", ["info", "method", "observation"])
def test_masks_are_found_wherever_they_are_given(way, mode):
    def make_shops():
        return (
            vector.SyncVectorEnv([lambda: Shop(way)] * 3, autoreset_mode=mode)
            if mode
            else Shop(way)
        )

    if (way, mode) == ("method", "SameStep"):
        with refused("put the mask in info"):
            from_gymnasium(make_shops)
        return
    steps = record(from_gymnasium(make_shops).replace(max_steps=3))
    assert (steps.obs.action_mask.sum(-1) == 2).all()
    goes_on = ~steps.done[:-1]
    np.testing.assert_array_equal(
        steps.next_obs.action_mask[:-1][goes_on], steps.obs.action_mask[1:][goes_on]
    )


def test_predict_needs_the_mask_and_keeps_to_it():
    (run,) = rljax.train(agents.QLearning(), from_gymnasium(Shop), 2000, **BRIEF).runs
    assert run.predict(0, info={"action_mask": [0, 1, 1, 0]}) == (2, None)
    assert run.predict(0, info={"action_mask": [0, 1, 0, 0]}) == (1, None)
    with refused("Shop masks its actions, so pass info=info"):
        run.predict(0)


class Dials(gymnasium.Env):
    """Pays for each of two dials that is turned to what is shown. Both spaces start below zero."""

    observation_space = action_space = spaces.MultiDiscrete([3, 2], start=[-1, -5])

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.integers([-1, -5], [2, -3])
        return self.shown, {"action_mask": (np.int8([1, 1, 1]), np.arange(-5, -3) == self.shown[1])}

    def step(self, action):
        assert self.action_space.contains(action)
        assert action[1] == self.shown[1]
        return self.shown, float((action == self.shown).sum()), True, False, {}


@pytest.mark.parametrize(
    "agent", [DISCRETE_AGENTS[i] for i in (0, -5, -3)], ids=["table", "DQN", "PPO"]
)
def test_several_choices_are_learned_and_predicted_in_the_users_own_space(agent):
    (run,), own = rljax.train(agent, from_gymnasium(Dials), 2000, **BRIEF).runs, Dials()
    for seed in range(8):
        obs, info = own.reset(seed=seed)
        assert own.step(run.predict(obs, info=info)[0])[1] == 2


class Switches(rljax.envs.TimedEnvironment):
    observation_space, action_space = Discrete(1), MultiDiscrete((2,) * 40)

    def start(self, key):
        return jnp.int32(0)

    def move(self, key, world, action):
        return world, (action == jnp.arange(40) % 2).sum(), True


def test_many_choices_need_a_factorised_policy():
    agent = agents.PPO(hidden=(), learning_rate=0.05)
    assert rljax.train(agent, Switches(), 10_000, **BRIEF).eval_returns == 40
    with refused("1,099,511,627,776 combinations of choices, and takes at most 1,024"):
        rljax.train(agents.DQN(), Switches(), 10)


def test_a_factorised_policy_is_the_product_of_its_softmaxes():
    policy = rljax.distributions.Factorised.of(
        jnp.log(jnp.array([0.2, 0.3, 0.5, 0.9, 0.1])), (3, 2)
    )
    assert np.exp(policy.log_prob(jnp.array([1, 1]))) == pytest.approx(0.03)
    assert policy.entropy() == pytest.approx(1.029653 + 0.325083)
    draws = jax.vmap(policy.sample)(jax.random.split(KEY, 4000))
    np.testing.assert_allclose(draws.mean(0), [1.3, 0.1], atol=0.03)


class Signs(rljax.envs.TimedEnvironment):
    """The right action is whether a picture and a vector agree, so neither alone tells."""

    observation_space = {  # noqa: RUF012
        "image": Box(0, 255, (4, 4, 1), np.uint8),
        "more": (Box(-9, 9, (1,)), Discrete(3)),
    }
    action_space = Discrete(2)

    def start(self, key):
        return jax.random.bernoulli(key, shape=(2,))

    def observe(self, world):
        image = jnp.eye(4, dtype=jnp.uint8)[..., None] * world[0]
        return {"image": image, "more": (jnp.float32(world[1:]), jnp.int32(1))}

    def move(self, key, world, action):
        return world, jnp.ravel(action > 0)[0] == (world[0] == world[1]), True


class SteeredSigns(Signs):
    action_space = Box(-1, 1, (1,))


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        (agents.DQN(**SMALL), Signs()),
        (agents.PPO(hidden=(16,), rollout_length=4, recurrent=True, recurrent_size=8), Signs()),
        (
            agents.SAC(**REPLAY | {"hidden": (32,)}, num_envs=4, updates_per_step=0.25),
            SteeredSigns(),
        ),
    ],
    ids=["DQN", "PPO", "SAC"],
)
def test_a_pytree_observation_is_learned_from(agent, env):
    rljax.envs.check(env)
    (run,) = rljax.train(agent, env, 4000, **BRIEF).runs
    assert run.eval_return == 1
    action, _ = run.predict({"image": np.zeros((4, 4, 1)), "more": ([1], 1)})
    assert np.ravel(action) <= 0


@pytest.mark.parametrize(
    "agent",
    [
        *(agents.Rainbow(), agents.PQN(), agents.A2C(), agents.REINFORCE(), agents.PETS()),
        *(agents.AlphaZero(), agents.MuZero(), agents.SarsaLambda(features="raw")),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_the_other_agents_take_a_pytree(agent):
    def iterate():
        return rljax.advance(agent, Signs(), rljax.init(agent, Signs(), 0, 1), 1)[1].episodes

    assert jax.eval_shape(iterate).shape == ()


def test_an_image_gets_convolutions_and_is_replayed_as_bytes():
    state = jax.eval_shape(lambda: rljax.init(agents.DQN(), Signs(), 0, 1)).agent
    shapes = [x.shape for x in jax.tree.leaves(state.params["params"]["torso"])]
    assert {(3 * 3, 16), (1 + 3, 64)} < {*shapes}
    assert state.replay.ring.data.obs["image"].dtype == np.uint8


def test_a_users_network_gets_the_pytree():
    network = nn.Sequential([lambda x: x["more"][1], nn.Dense(5)])
    params = jax.eval_shape(lambda: agents.DQN(network=network).init_params(KEY, Signs()))
    assert (3, 5) in [x.shape for x in jax.tree.leaves(params)]


def test_a_pytree_that_does_not_match_its_space_is_named():
    class Wrong(Signs):
        def observe(self, world):
            return {"image": super().observe(world)["image"]}

    with refused(
        "obs is {image: uint8[4, 4, 1]} where observation_space says {image: uint8[4, 4, 1], more:"
    ):
        rljax.envs.check(Wrong())


def test_predict_speaks_a_tables_own_numbers():
    class Offset(gymnasium.Env):
        observation_space, action_space = spaces.Discrete(1, start=4), spaces.Discrete(3, start=-1)
        P = {4: {a: [(1.0, 4, float(a == -1), True)] for a in (-1, 0, 1)}}  # noqa: RUF012

        def reset(self, seed=None, options=None):
            return 4, {}

        def step(self, action):
            return 4, float(action == -1), True, False, {}

    assert rljax.train(agents.QLearning(), from_gymnasium(Offset), 200).runs[0].predict(4)[0] == -1


def test_ppos_defaults_solve_minigrid_as_it_is_registered(shipped_compiling):
    with pytest.warns(UserWarning, match="'mission' is text, so it is left out"):
        env = make("gymnasium:MiniGrid-Empty-5x5-v0")
    (run,) = rljax.train(agents.PPO(), env, 15_000, [90], num_evals=1, eval_episodes=1).runs
    assert run.eval_return > 0.94
    own = gymnasium.make("MiniGrid-Empty-5x5-v0")
    obs, done = own.reset()[0], False
    while not done:
        obs, reward, *ends, _ = own.step(run.predict(obs)[0])
        done = any(ends)
    assert reward == pytest.approx(run.eval_return)
