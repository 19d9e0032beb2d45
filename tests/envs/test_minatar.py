"""Frames and rewards against the original games, which are given our random numbers."""

import functools

import jax
import minatar
import numpy as np
import pytest

import rljax
from rljax.envs.minatar.freeway import draw_paces

GAMES = {
    "Asterix": "asterix",
    "Breakout": "breakout",
    "Freeway": "freeway",
    "Seaquest": "seaquest",
    "SpaceInvaders": "space_invaders",
}


class Script:
    """Stands in for the original's generator, and answers with the given numbers in [0, 1)."""

    def __init__(self, numbers):
        self.numbers = iter(numbers)

    def rand(self, *shape):
        return next(self.numbers)

    def randint(self, low, high=None, size=None):
        low, high = (0, low) if high is None else (low, high)
        return low + np.int64(next(self.numbers) * (high - low))


def script(name, original, words):
    """What the original draws next, in its order, to agree with our four words."""
    _, a, b, c = words / 2**32
    if name == "Freeway":
        speeds = np.array([a * 5**lane % 1 for lane in range(8)])
        return [speeds, np.array([int(words[2]) >> lane & 1 for lane in range(8)])]
    if name == "Seaquest":
        enemy = [a, b, 2 * a % 1] * (original.env.e_spawn_timer == 0)
        return [*enemy, c, 2 * c % 1]
    return [a, b, c]


def skilled(name, game, obs, rng):
    """Plays well enough to reach a game's late stages."""
    if rng.random() < 0.1:
        return rng.integers(6)
    if name == "Breakout":
        return 1 if game.ball_x < game.pos else 3 * (game.ball_x > game.pos)
    if name == "Freeway":
        return 2
    if name == "SpaceInvaders":
        column = np.flatnonzero(obs[..., 1].any(0))[0]
        return 5 if game.shot_timer == 0 else 1 if column < game.pos else 3 * (column > game.pos)
    if name == "Seaquest":
        if game.sub_y and (game.diver_count == 6 or (game.oxygen < 60 and game.diver_count)):
            return 2
        if game.divers and rng.random() < 0.7:
            dx, dy = game.divers[0][0] - game.sub_x, game.divers[0][1] - game.sub_y
            return (4 if dy > 0 else 2) if dy else (3 if dx > 0 else 1)
        return rng.choice([1, 3, 5, 5])
    return rng.integers(6)


@functools.cache
def play_both(name, frames, seed=0, ramping=True):
    """Plays on after most losses, so that one game lasts. Returns the original after each game."""
    env = rljax.envs.make(f"MinAtar/{name}", **({} if ramping else {"ramping": False}))
    original = minatar.Environment(GAMES[name], difficulty_ramping=ramping)
    keys = jax.random.split(jax.random.key(seed), frames)
    words = np.array(jax.vmap(lambda key: jax.random.bits(key, (4,), np.uint32))(keys))
    reset = jax.jit(lambda index: env.reset(keys[index]))
    step = jax.jit(lambda index, state, action: env.step(keys[index], state, action))
    rng, is_over, total, level = np.random.default_rng(seed), True, 0, 0
    for frame in range(frames):
        original.random = Script([words[frame, 0] / 2**32])
        original.env.random = Script(script(name, original, words[frame]))
        if is_over:
            original.reset()
            original.last_action = 0
            (state, obs), is_over = reset(frame), False
        else:
            action = np.int32(skilled(name, original.env, original.state(), rng))
            reward, ends = original.act(action)
            state, outcome = step(frame, state, action)
            obs, ours, terminated, truncated = jax.device_get(outcome)
            assert (ours, truncated if name == "Freeway" else terminated) == (reward, ends), frame
            total, level = total + reward, max(level, original.env.difficulty_ramp() or 0)
            is_over = truncated or (ends and (name == "Breakout" or rng.random() < 0.001))
            original.env.terminal = False
            original.env.surface = name == "Seaquest" and original.env.sub_y == 0
        assert np.array_equal(obs, original.state()), frame
    return total, level


@pytest.mark.parametrize(
    ("name", "least_reward", "least_level"),
    [
        ("Asterix", 50, 9),
        ("Breakout", 100, 0),
        ("Freeway", 20, 0),
        ("Seaquest", 100, 19),
        ("SpaceInvaders", 200, 6),
    ],
)
def test_long_games_equal_the_original(name, least_reward, least_level):
    reward, level = play_both(name, 6000)
    assert reward >= least_reward
    assert level >= least_level


@pytest.mark.parametrize("name", ["Asterix", "Seaquest", "SpaceInvaders"])
def test_games_without_ramping_equal_the_original(name):
    assert play_both(name, 1000, ramping=False)[1] == 0


def test_every_pace_is_as_likely_in_every_lane():
    luck = jax.random.bits(jax.random.key(0), (50_000, 3), np.uint32)
    for lane in np.array(jax.vmap(draw_paces)(luck)).T:
        paces, counts = np.unique(lane, return_counts=True)
        assert paces.tolist() == [-5, -4, -3, -2, -1, 1, 2, 3, 4, 5]
        np.testing.assert_allclose(counts, 5000, rtol=0.06)
