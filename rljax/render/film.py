"""From one episode to a GIF."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from rljax import loop
from rljax._xla import callbacks
from rljax.envs.minatar.game import Game
from rljax.errors import InputError
from rljax.evaluation import context_for
from rljax.render import scenes
from rljax.render.canvas import HEIGHT, WIDTH
from rljax.reporting.palette import INK, WHITE
from rljax.running.sweep.results import RunResult
from rljax.settings import Range
from rljax.spaces import Discrete, visible
from rljax.system import files
from rljax.types import Environment, PyTree

STEPS = Range(lambda x: 1 <= x <= 5000, "from 1 to 5,000")
_CAPTION_HEIGHT, _LAST_FRAME_MILLISECONDS = 28, 1000


def frame(env: Environment, state: PyTree, obs: PyTree) -> np.ndarray:
    """A picture of one moment, `[height, width, 3]` bytes: the environment's own, if it has one."""
    state, obs = jax.device_get((state, obs))
    if (picture := env.render(state)) is None:
        largest = max(jax.tree.leaves(visible(obs)), key=np.size)
        return scenes.draw(env, state, np.asarray(largest))
    picture = np.asarray(picture)
    if picture.dtype != np.uint8 or picture.shape[2:] != (3,):
        raise InputError(
            f"render must return [height, width, 3] uint8, not {picture.dtype}{list(picture.shape)}"
        )
    return picture


def save_gif(
    run: RunResult, path: str | os.PathLike[str], seed: int = 0, max_steps: int = 500
) -> None:
    """Films a run's policy for one episode, or for the first `max_steps` of a longer one."""
    path = gif_path(path)
    if not STEPS.holds(max_steps):
        raise InputError(f"max_steps must be {STEPS.words}, not {max_steps}")
    with contextlib.closing(run.env), callbacks.original_errors():
        first, *rest = (_captioned(run.env, episode) for episode in _play(run, seed, max_steps))
    pauses = [_milliseconds(run.env)] * len(rest) + [_LAST_FRAME_MILLISECONDS]
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0)


def gif_path(path: str | os.PathLike[str]) -> Path:
    """Refuses any name but a GIF's, so that no other file is overwritten."""
    if files.user_path(path).suffix.lower() != ".gif":
        raise InputError(f"the GIF's name must end in .gif, not {str(path)!r}")
    return files.user_path(path)


def _play(run: RunResult, seed: int, max_steps: int) -> Iterator[loop.Episode]:
    params, context = jax.device_put(run.require_params()), context_for(run.agent, run.env)
    keys = jax.random.split(jax.random.key(seed), (max_steps + 1, 2))

    @jax.jit
    def step(params: PyTree, time: int, episode: loop.Episode) -> tuple[loop.Episode, jax.Array]:
        act_key, env_key = keys[time]
        episode, transition = loop.take_step(run.agent, context, params, act_key, env_key, episode)
        return episode, transition.done

    episode = jax.jit(functools.partial(loop.begin_episode, run.agent, context))(keys[-1, 0])
    yield episode
    for time in range(max_steps):
        episode, is_over = step(params, time, episode)
        yield episode
        if is_over:
            return


def _captioned(env: Environment, episode: loop.Episode) -> Image.Image:
    picture = Image.fromarray(frame(env, episode.env_state, episode.obs))
    is_small = picture.width < WIDTH and picture.height < HEIGHT
    method = Image.Resampling.NEAREST if is_small else Image.Resampling.LANCZOS
    picture = ImageOps.pad(picture, (WIDTH, HEIGHT), method, WHITE)
    picture = ImageOps.expand(picture, (0, 0, 0, _CAPTION_HEIGHT), WHITE)
    caption = f"step {int(episode.length):,}    return {float(episode.reward_sum):.5g}"
    ImageDraw.Draw(picture).text((16, HEIGHT + 2), caption, INK, ImageFont.load_default(16))
    return picture.quantize(128, Image.Quantize.FASTOCTREE)


def _milliseconds(env: Environment) -> int:
    if isinstance(env.observation_space, Discrete) or env.max_steps <= 20:
        return 250
    # Browsers slow down frames of under 20 ms.
    return 80 if isinstance(env, Game) else max(20, round(1000 * getattr(env, "dt", 0.03)))
