import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import rljax
from rljax import keys
from rljax._xla.philox import philox
from tests.helpers import StopError, stop_after

# Known answers that Random123 publishes for Philox4x32-10: counter, key and result.
PHILOX = [
    ([0] * 4, (0, 0), [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([2**32 - 1] * 4, (2**32 - 1,) * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        (0xA4093822, 0x299F31D0),
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


@pytest.mark.parametrize(("counter", "key", "expected"), PHILOX)
def test_the_generator_is_philox(counter, key, expected):
    assert list(map(int, philox(list(jnp.array(counter, jnp.uint32)), key))) == expected


def test_seeds_purposes_steps_and_splits_give_independent_uniform_numbers():
    def numbers(step):
        key = keys.make(0, keys.Stream.ACT, step)
        others = keys.make(1, keys.Stream.ACT, step), keys.make(0, keys.Stream.STEP, step)
        later, folded = keys.make(0, keys.Stream.ACT, step + 1), jax.random.fold_in(key, 0)
        singles = map(jax.random.uniform, [*others, later, folded, *jax.random.split(key)])
        return jnp.array([*jax.random.uniform(key, (4,)), *singles])

    draws = np.array(jax.jit(jax.vmap(numbers))(jnp.arange(50_000))).T
    assert abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 0.02
    many = jax.random.uniform(keys.make(0, keys.Stream.UPDATE), (50_000,))
    assert min(stats.kstest(row, "uniform").pvalue for row in [*draws, many]) > 1e-3


def test_below_reaches_every_number_evenly_and_no_other():
    drawn = keys.below(keys.make(3, keys.Stream.ACT), 7, (70_000,))
    np.testing.assert_allclose(np.bincount(drawn), [10_000] * 7, rtol=0.04)


class Queue(rljax.envs.TimedEnvironment):
    """Pays for three arrivals a step on average, drawn from the step's key or from one it keeps."""

    max_steps = 50
    keeps_key: bool = rljax.setting(False, "", static=True)
    observation_space, action_space = rljax.spaces.Discrete(1), rljax.spaces.Discrete(2)

    def start(self, key):
        return key if self.keeps_key else ()

    def observe(self, world):
        return jnp.int32(0)

    def move(self, key, world, action):
        if self.keeps_key:
            world, key = jax.random.split(world)
        key = jax.random.wrap_key_data(jax.random.key_data(key))
        return world, jax.random.poisson(key, 3.0), False


@pytest.mark.parametrize("keeps_key", [False, True])
def test_functions_that_take_only_jax_s_own_keys_work(keeps_key, tmp_path, rough_compiling):
    agent, env = rljax.agents.QLearning(), Queue(keeps_key=keeps_key)
    rljax.envs.check(env)
    options = {"seeds": [0, 1], "num_logs": 2, "out": tmp_path, "resume": True}
    with pytest.raises(StopError):
        rljax.train(agent, env, 10_000, callback=stop_after(1), **options)
    result = rljax.train(agent, env, 10_000, **options)
    returns = [*result.metrics["episode_return"], *result.eval_returns]
    np.testing.assert_allclose(returns, 150, atol=7)
    assert len(set(returns)) == 6

    _, totals = rljax.advance(agent, env, rljax.init(agent, env, 0, 5000), 5000)
    assert totals.episode_return / totals.episodes == pytest.approx(returns[0])
