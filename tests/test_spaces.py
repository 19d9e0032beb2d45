import jax
import numpy as np

from rljax.spaces import Box


def test_the_unit_box_stands_for_any_bounds():
    space = Box(np.array([[1, -np.inf], [3, 2]]), np.array([[5, np.inf], [np.inf, 2]]), (2, 2))
    unit = np.float32([[-1] * 4, [0.5] * 4, [7] * 4])
    elements = jax.jit(space.from_unit)(unit)
    assert elements.reshape(3, 4).tolist() == [[1, -1, 3, 2], [4, 0.5, 3.5, 2], [5, 7, 10, 2]]
    assert jax.jit(space.to_unit)(elements)[1].tolist() == [0.5, 0.5, 0.5, 0]


def test_whole_numbers_are_rounded_and_a_scalar_stays_one():
    space = Box(0, 10, (), np.int32)
    assert jax.jit(space.from_unit)(np.float32([[-0.07], [2]])).tolist() == [5, 10]
    assert jax.jit(space.to_unit)(np.int32([5, 10])).tolist() == [[0], [1]]
