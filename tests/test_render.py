import gymnasium
import jax
import numpy as np
import pytest
from PIL import Image, ImageColor

import rljax
from rljax.render import canvas, frame, save_gif
from rljax.reporting import palette
from tests.helpers import Coin, refused


def middle_of(colour, env, world):
    state = rljax.envs.TimedState(np.array(world), 0)
    picture = frame(env, state, env.observe(state.world))
    row, column = np.argwhere((picture == ImageColor.getrgb(colour)).all(-1)).mean(0)
    return tuple(np.sign(np.round([column - canvas.WIDTH / 2, canvas.HEIGHT / 2 - row], -2)))


@pytest.mark.parametrize(
    ("name", "world", "colour", "right_and_up"),
    [
        ("CartPole", [2.0, 0, 0, 0], palette.INK, (1, 0)),
        ("Pendulum", [0.0, 0], palette.ORANGE, (0, 1)),
        ("Pendulum", [np.pi / 2, 0], palette.ORANGE, (-1, 0)),
        ("Acrobot", [np.pi / 2, 0, 0, 0], palette.BLUE, (1, 0)),
        ("MountainCar", [0.5, 0], palette.ORANGE, (1, 1)),
        ("Gridworld", 3, palette.ORANGE, (1, 1)),
        ("Taxi", 401, palette.YELLOW, (-1, -1)),
    ],
)
def test_things_are_drawn_where_they_are(name, world, colour, right_and_up):
    assert middle_of(colour, rljax.envs.make(name), world) == right_and_up


class Lamp(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time, 0.0, self.time == 3, False, {}

    def render(self):
        return np.full((3, 4, 3), 80 * self.time, np.uint8) if self.render_mode else None


def run_on(env):
    return rljax.RunResult(0, {}, "finished", 0, 0, 0.0, 0.0, Coin(), env)


def test_a_gymnasium_environment_draws_itself(tmp_path):
    save_gif(run_on(rljax.envs.from_gymnasium(Lamp)), tmp_path / "lamp.gif")
    with Image.open(tmp_path / "lamp.gif") as film:
        shades = [film.seek(i) or film.convert("L").getpixel((9, 9)) for i in range(film.n_frames)]
    assert shades == pytest.approx([0, 80, 160, 240], abs=4)  # A GIF has few colours.


def test_a_long_episode_is_cut_and_a_bad_picture_is_named(tmp_path):
    class Grey(rljax.envs.MountainCar):
        def render(self, state):
            return np.zeros((4, 4))

    save_gif(run_on(rljax.envs.MountainCar()), tmp_path / "car.gif", max_steps=3)
    with Image.open(tmp_path / "car.gif") as film:
        assert film.n_frames == 4
    with refused("render must return [height, width, 3] uint8, not float64[4, 4]"):
        frame(Grey(), *Grey().reset(jax.random.key(0)))
