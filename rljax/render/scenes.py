"""What each built-in environment looks like. Any other is shown as the agent sees it."""

import functools
from typing import Any

import numpy as np

from rljax import envs
from rljax.envs import taxi
from rljax.envs.minatar.game import Game
from rljax.render.canvas import Canvas
from rljax.reporting.palette import BLUE, GREEN, GREY, INK, ORANGE, PALE, PINK, SKY, WHITE, YELLOW
from rljax.types import Environment

_MOST_NODES, _MOST_BARS, _MOST_CELLS = 20, 32, 2500
_GROUND = {"#": INK, "H": SKY, "C": GREY, "G": GREEN}
_SPRITES = WHITE, ORANGE, GREY, YELLOW, PINK, GREEN, BLUE, SKY, "#8f6fd8", "#a6e87a"


@functools.singledispatch
def draw(env: Environment, state: Any, obs: np.ndarray) -> np.ndarray:
    """An image observation's last channel, or all three; or else a bar for each number."""
    if obs.ndim in (2, 3) and min(obs.shape[:2]) > 4:
        image = np.atleast_3d(obs).astype(float)
        image = image if image.shape[2] == 3 else image[..., -1:].repeat(3, 2)
        top = 255 if obs.dtype == np.uint8 else max(1.0, image.max())
        return (255 * image.clip(0) / top).astype(np.uint8)
    values = obs.ravel()[:_MOST_BARS].astype(float)
    canvas = Canvas(-5, 5, -max(6, len(values)) / 2, max(6, len(values)) / 2)
    for index, value in enumerate(values):
        y, length = (len(values) - 1) / 2 - index, 3 * value / (1 + abs(value))
        canvas.box((0, y), 6, 0.6, PALE)
        canvas.box((length / 2, y), length, 0.6, BLUE)
        canvas.text((-4, y), f"obs[{index}]", 0.4)
        canvas.text((4, y), f"{value:.3g}", 0.4)
    return canvas.finish()


@draw.register
def _cartpole(env: envs.CartPole, state: Any, obs: np.ndarray) -> np.ndarray:
    (x, _, angle, _), reach, length = obs, env.max_position, 2 * env.half_length
    canvas = Canvas(-reach - 0.3, reach + 0.3, -0.6, length + 0.4)
    canvas.line([(-reach, -0.22), (reach, -0.22)], 0.03, GREY)
    canvas.box((x, 0), 0.6, 0.26, INK)
    for side in -0.18, 0.18:
        canvas.disc((x + side, -0.13), 0.08, GREY)
    _limbs(canvas, [(x, 0.05), (x + length * np.sin(angle), 0.05 + length * np.cos(angle))], 0.09)
    return canvas.finish()


@draw.register
def _pendulum(env: envs.Pendulum, state: Any, obs: np.ndarray) -> np.ndarray:
    canvas = Canvas(-1.15, 1.15, -1.15, 1.15)
    _limbs(canvas, [(0, 0), (-obs[1], obs[0])], 0.13)
    return canvas.finish()


@draw.register
def _acrobot(env: envs.Acrobot, state: Any, obs: np.ndarray) -> np.ndarray:
    canvas, angles = Canvas(-2.1, 2.1, -2.1, 2.1), np.cumsum(state.world[:2])
    canvas.line([(-2.6, 1), (2.6, 1)], 0.025, GREEN)
    _limbs(canvas, [(0, 0), *np.c_[np.sin(angles), -np.cos(angles)].cumsum(0)], 0.18)
    return canvas.finish()


def _limbs(canvas: Canvas, joints: list[Any], width: float) -> None:
    for index, colour in zip(range(len(joints) - 1), (ORANGE, BLUE), strict=False):
        canvas.line(joints[index : index + 2], width, colour)
    for joint in joints[:-1]:
        canvas.disc(joint, 0.3 * width, WHITE)


@draw.register
def _mountain_car(env: envs.MountainCar, state: Any, obs: np.ndarray) -> np.ndarray:
    def road(x: Any) -> np.ndarray:
        return np.stack([x, 0.4 * np.sin(3 * x)], -1)

    canvas, hill = Canvas(-1.25, 0.65, -0.55, 0.7), road(np.linspace(-1.35, 0.75, 90))
    canvas.shape([(-1.35, -1), *hill, (0.75, -1)], PALE)
    canvas.line(hill, 0.008, GREY)
    flag = road(env.goal)
    canvas.line([flag, flag + np.array([0, 0.2])], 0.01, INK)
    canvas.shape(flag + np.array([[0, 0.2], [0.1, 0.16], [0, 0.12]]), GREEN)
    slope = np.arctan(1.2 * np.cos(3 * obs[0]))
    axes = np.array([[np.cos(slope), np.sin(slope)], [-np.sin(slope), np.cos(slope)]])
    body = [[-8, 3], [8, 3], [8, 6.5], [4, 7], [2, 10.5], [-5, 10.5], [-8, 7]]
    canvas.shape(road(obs[0]) + np.array(body) / 100 @ axes, ORANGE)
    for wheel in road(obs[0]) + np.array([[-0.045, 0.026], [0.045, 0.026]]) @ axes:
        canvas.disc(wheel, 0.023, INK)
    return canvas.finish()


@draw.register
def _minatar(env: Game, state: Any, obs: np.ndarray) -> np.ndarray:
    canvas = Canvas(-0.5, 9.5, -9.5, 0.5)
    canvas.box((4.5, -4.5), 10.2, 10.2, INK)
    for channel, row, column in np.argwhere(obs.transpose(2, 0, 1))[::-1]:  # The player on top.
        canvas.box((column, -row), 0.92, 0.92, _SPRITES[channel])
    return canvas.finish()


@draw.register
def _gridworld(env: envs.Gridworld, state: Any, obs: np.ndarray) -> np.ndarray:
    cells = env.cells
    canvas = _board(*cells.shape)
    for letter, colour in _GROUND.items():
        for row, column in np.argwhere(cells == letter).tolist():
            canvas.box((column, -row), 0.94, 0.94, colour)
    for column, wind in enumerate(env.wind):
        canvas.text((column, 0.2 - len(cells)), str(wind), 0.4)
    row, column = divmod(int(obs), cells.shape[1])
    canvas.disc((column, -row), max(0.32, max(cells.shape) / 100), ORANGE)
    return canvas.finish()


@draw.register
def _taxi(env: envs.Taxi, state: Any, obs: np.ndarray) -> np.ndarray:
    row, column, passenger, destination = np.unravel_index(obs, taxi.SHAPE)
    canvas, stops = _board(*taxi.SHAPE[:2]), taxi.STOPS[:, ::-1] * [1, -1]
    for stop in stops:
        canvas.box(stop, 0.94, 0.94, GREEN if (stop == stops[destination]).all() else SKY)
    for y, x in taxi.WALL_TO_THE_EAST:
        canvas.line([(x + 0.5, 0.45 - y), (x + 0.5, -0.45 - y)], 0.09, INK)
    canvas.box((column, -row), 0.72, 0.5, YELLOW)
    for side in -0.2, 0.2:
        canvas.disc((column + side, -row - 0.25), 0.09, INK)
    canvas.disc([*stops, (column, -row)][passenger], 0.16, ORANGE)
    return canvas.finish()


def _board(rows: int, columns: int) -> Canvas:
    canvas = Canvas(-0.5, columns - 0.5, -rows, 1)
    if rows * columns > _MOST_CELLS:
        canvas.box(((columns - 1) / 2, (1 - rows) / 2), columns, rows, PALE)
    else:
        for row, column in np.ndindex(rows, columns):
            canvas.box((column, -row), 0.94, 0.94, PALE)
    return canvas


@draw.register
def _finite(env: envs.FiniteEnvironment, state: Any, obs: np.ndarray) -> np.ndarray:
    table, count = env.table, env.table.shape[0]
    canvas = Canvas(-1.2, 1.2, -1.2, 1.2)
    if count > _MOST_NODES:
        canvas.line([(-1.4, 0), (1.4, 0)], 0.02, GREY)
        canvas.disc((2.8 * obs / (count - 1) - 1.4, 0), 0.06, ORANGE)
        canvas.text((0, 0.3), f"state {table.name(int(obs))}", 0.15)
        return canvas.finish()
    angles = 2 * np.pi * np.arange(count) / count
    places = np.c_[np.sin(angles), np.cos(angles)]
    if isinstance(env, envs.RandomWalk):
        places = np.c_[np.linspace(-1.4, 1.4, count), np.zeros(count)]
    radius = min(0.16, 1.3 / count)
    for ends in {*zip(table.pairs // table.shape[1], table.next_state, strict=True)}:
        canvas.line(places[list(ends)], 0.012, GREY)
    for number, place in enumerate(places):
        colour = ORANGE if number == obs else GREEN if table.terminal[number] else PALE
        canvas.disc(place, radius, colour)
        canvas.text(place, table.name(number), 0.9 * radius)
    return canvas.finish()
