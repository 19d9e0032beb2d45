import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rljax.replay import Priorities

KEY = jax.random.key(0, impl="philox4x32")
draw = jax.jit(Priorities.draw, static_argnums=2)


@pytest.mark.parametrize(
    ("size", "slots", "priorities"),
    [(3, [0, 1, 2], [1, 1, 1]), (1, [0], [2]), (301, [0, 16, 255, 300], [1, 2, 3, 4])],
)
def test_slots_are_drawn_in_proportion_at_any_capacity(size, slots, priorities):
    tree = jax.jit(Priorities.set)(Priorities.empty(size), np.array(slots), np.float32(priorities))
    drawn, found = draw(tree, KEY, 30_000)
    expected = np.zeros(size)
    expected[slots] = priorities
    np.testing.assert_array_equal(found, expected[drawn])
    shares = np.bincount(drawn, minlength=size) / 30_000
    np.testing.assert_allclose(shares, expected / expected.sum(), rtol=0.05)


def test_sums_do_not_drift_and_an_empty_slot_is_never_drawn():
    def update(tree, key):
        slots = 2 * jax.random.randint(key, (4,), 0, 500)  # Odd slots stay empty.
        return tree.set(slots, 10 ** jax.random.uniform(key, (4,), minval=-6, maxval=6)), None

    tree, _ = jax.lax.scan(update, Priorities.empty(1001), jax.random.split(KEY, 100_000))
    np.testing.assert_allclose(tree.levels[-1].sum(), np.float64(tree.levels[0]).sum(), rtol=1e-6)
    assert not (draw(tree, KEY, 30_000)[0] % 2).any()

    # After all those large sums, the one tiny priority that is left is the exact total.
    tree = tree.set(jnp.arange(1001), jnp.zeros(1001).at[999].set(1e-9))
    assert tree.levels[-1].sum() == np.float32(1e-9)
    assert (draw(tree, KEY, 30_000)[0] == 999).all()
