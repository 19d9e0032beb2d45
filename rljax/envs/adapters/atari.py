"""Atari games from the Arcade Learning Environment, with the standard preprocessing."""

from typing import Any

import numpy as np

from rljax.envs.adapters.gym_spaces import Translation
from rljax.errors import import_extra
from rljax.spaces import Box

_SKIP, _FRAMES, _SIDE = 4, 4, 84
MAX_STEPS = 108_000 // _SKIP  # Half an hour of play.

# Gymnasium stacks frames along the first axis, and images have their channels last.
OBSERVATIONS = Translation(
    Box(0, 255, (_SIDE, _SIDE, _FRAMES), np.uint8, is_frame_stack=True),
    lambda frames: np.stack(frames, -1),
)


def register(name: str) -> None:
    """Imports ale-py, which registers the games, if the ID is one of its own."""
    if name.startswith(("ALE/", "ale_py:")) or "NoFrameskip-v" in name:
        ale = import_extra("ale_py", "atari")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # Or it prints a banner.


def is_from_pixels(spec: Any, options: dict[str, Any]) -> bool:
    """Whether a registered environment is an Atari game that shows its screen."""
    shows = (spec.kwargs | options).get("obs_type")
    return str(spec.entry_point).startswith("ale_py") and shows != "ram"


def make(name: str, **options: Any) -> Any:
    """The game as in Machado et al. (2018): a lost life ends nothing, and rewards are unclipped.

    An action lasts four frames. An observation stacks the last four steps, each as the maximum of
    two frames, in grey at 84 × 84. An episode starts with up to 30 no-ops.
    """
    gymnasium = import_extra("gymnasium", "atari")
    import_extra("cv2", "atari")
    skip = options.pop("frameskip", _SKIP)
    # The wrapper reads the screen itself, so the game need only copy its 128 bytes of RAM.
    game = gymnasium.make(name, **(options | {"frameskip": 1, "obs_type": "ram"}))
    game.observation_space = gymnasium.spaces.Box(0, 255, game.unwrapped.ale.getScreenDims(), "u1")
    game = gymnasium.wrappers.AtariPreprocessing(game, frame_skip=skip, screen_size=_SIDE)
    return gymnasium.wrappers.FrameStackObservation(game, _FRAMES, padding_type="reset")
