import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from rljax import keys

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
    assert list(map(int, keys.philox(list(jnp.array(counter, jnp.uint32)), key))) == expected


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
