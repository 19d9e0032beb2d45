import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rljax
from rljax.replay import Experience
from rljax.spaces import Box, Discrete

KEY = jax.random.key(0, impl="philox4x32")
add, newest = jax.jit(Experience.add), jax.jit(Experience.newest)
sample = jax.jit(Experience.sample, static_argnums=2)


class Screen(rljax.Environment):
    is_stack: bool = rljax.setting(False, "", static=True)
    action_space = Discrete(1000)

    @property
    def observation_space(self):
        return Box(0, 255, (3,), np.uint8, self.is_stack)


def play(endings, rewards=None, first=1):
    """Steps that end as `endings` say: T terminates, L is truncated. An action is its time."""
    steps, frame, stack = [], first, [first] * 3
    for time, ending in enumerate(endings):
        frame, reward = frame + 1, rewards[time] if rewards else frame
        after = [*stack[1:], frame]
        steps.append((stack, time, float(reward), after, ending == "T", ending == "L"))
        frame += ending != "."
        stack = after if ending == "." else [frame] * 3
    return rljax.Transition(*(np.array(column)[:, None] for column in zip(*steps, strict=True)))


@pytest.mark.parametrize(("endings", "target"), [("...", 5), (".T.", 2), (".L.", 6)])
def test_n_steps_compound_gamma_and_stop_at_an_end(endings, target):
    experience = add(Experience.empty(Screen(), 10, 1, n_step=3), play(endings, [1, 2, 4]))
    batch = sample(experience, KEY, 4, 0.5)
    np.testing.assert_array_equal(batch.reward + batch.discount * 16, target)
    np.testing.assert_array_equal(batch.next_obs[:, -1], 4 if endings == "..." else 3)


def by_hand(steps, time, n_step, is_stack):
    """The transition from `time`, or None if it has no step to learn from."""
    reward, discount, next_obs = 0.0, 1.0, None
    for step in (jax.tree.map(lambda x, t=t: x[t], steps) for t in range(time, time + n_step)):
        if is_stack and step.truncated:
            break
        reward, next_obs = reward + discount * step.reward, step.next_obs
        discount *= 0.5 * (not step.terminated)
        if step.done:
            break
    return None if next_obs is None else (reward, discount, next_obs * (discount > 0))


@pytest.mark.parametrize(
    ("n_step", "is_stack", "prioritized"),
    [(1, False, False), (3, False, True), (1, True, True), (3, True, False)],
)
@given(endings=st.lists(st.text("...TL", min_size=4, max_size=4), min_size=2, max_size=8))
def test_every_draw_equals_the_steps_that_were_added(n_step, is_stack, prioritized, endings):
    endings = "".join(endings)
    envs = play(endings), play(endings[::-1], first=100)
    rollout = jax.tree.map(lambda *x: np.hstack(x), *envs)
    experience = Experience.empty(Screen(is_stack=is_stack), 18, 2, n_step, prioritized)
    for start in range(0, len(endings), 4):
        experience = add(experience, jax.tree.map(lambda x, s=start: x[s : s + 4], rollout))

    drawn, latest = jax.device_get((sample(experience, KEY, 400, 0.5), newest(experience, 0, 0.5)))
    last = len(endings) - n_step - is_stack
    assert set(drawn.action) == set(range(max(last - 8, 2 * is_stack), last + 1))
    assert set(latest.action) == {last}
    for index in np.unique(drawn.slots, return_index=True)[1]:
        one = jax.tree.map(lambda x, i=index: x[i], drawn)
        steps = jax.tree.map(lambda x, env=one.slots % 2: x[:, env], rollout)
        expected = by_hand(steps, one.action, n_step, is_stack)
        assert one.weight == (expected is not None)
        np.testing.assert_array_equal(one.obs, steps.obs[one.action])
        if expected:
            found = one.reward, one.discount, one.next_obs * (one.discount > 0)
            np.testing.assert_equal(found, expected)


def test_a_new_transition_gets_the_highest_priority_so_far():
    experience = add(Experience.empty(Screen(), 3, 1, prioritized=True), play("."))
    batch = sample(experience, KEY, 1, 0.5)
    for error in 2.7, 0.3:
        experience = experience.reprioritize(batch, jnp.array([error]), 1.0)
    experience = add(experience, play("."))
    np.testing.assert_allclose(experience.priorities.levels[0][0, :3], [0.3, 2.7, 0], atol=1e-5)
    batch = sample(experience, KEY, 400, 0.5, 0.5)
    np.testing.assert_allclose(batch.weight, np.where(batch.slots == 0, 1, 1 / 3), rtol=1e-4)


def test_a_step_without_its_frame_does_not_shrink_the_others_weights():
    experience = add(
        Experience.empty(Screen(is_stack=True), 9, 1, prioritized=True), play("...L..")
    )
    experience = experience.reprioritize(
        sample(experience, KEY, 400, 0.5), jnp.full(400, 1e-4), 0.5
    )
    batch = sample(experience, KEY, 400, 0.5)
    assert 3 in batch.action
    np.testing.assert_array_equal(batch.weight, batch.action != 3)


def test_a_million_atari_frames_take_seven_gigabytes():
    env = rljax.envs.make("ALE/Pong-v5")
    shapes = jax.eval_shape(lambda: Experience.empty(env, 10**6, 8, 3, prioritized=True))
    assert 7.05e9 < sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(shapes)) < 7.1e9
