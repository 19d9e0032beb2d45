"""Atari games from the Arcade Learning Environment, with the standard preprocessing."""

from collections.abc import Callable
from typing import Any

from rljax.errors import import_extra
from rljax.hosting.banks import Bank, Reader
from rljax.hosting.vectors import Vector

_SKIP, _FRAMES, _SIDE = 4, 4, 84
MAX_STEPS = 108_000 // _SKIP  # Half an hour of play.
_IDLE_FRAMES = 18_000  # Five minutes, as in Toromanoff et al. (2019).
_VECTOR_OPTIONS = {"repeat_action_probability", "full_action_space", "max_num_frames_per_episode"}


def is_game(name: str) -> bool:
    """Whether an ID is one of ale-py's."""
    return name.startswith(("ALE/", "ale_py:")) or "NoFrameskip-v" in name


def register() -> None:
    """Imports ale-py, which registers the games."""
    ale = import_extra("ale_py", "atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # Or it prints a banner.


def is_from_pixels(spec: Any, options: dict[str, Any]) -> bool:
    """Whether a registered environment is an Atari game that shows its screen."""
    shows = (spec.kwargs | options).get("obs_type")
    return str(spec.entry_point).startswith("ale_py") and shows != "ram"


def patience(frameskip: int | None) -> int:
    """The steps without a reward after which a policy counts as stuck, as if it never fires."""
    return _IDLE_FRAMES // (frameskip or _SKIP)


def make(name: str, **options: Any) -> Any:
    """The game as in Machado et al. (2018): a lost life ends nothing, and rewards are unclipped.

    An action lasts four frames. An observation stacks the last four steps, each as the maximum of
    two frames, in grey at 84 × 84. An episode starts with up to 30 no-ops.
    """
    gymnasium = import_extra("gymnasium", "atari")
    import_extra("cv2", "atari")
    register()
    skip = options.pop("frameskip", _SKIP)
    # The wrapper reads the screen itself, so the game need only copy its 128 bytes of RAM.
    game = gymnasium.make(name, **(options | {"frameskip": 1, "obs_type": "ram"}))
    game.observation_space = gymnasium.spaces.Box(0, 255, game.unwrapped.ale.getScreenDims(), "u1")
    game = gymnasium.wrappers.AtariPreprocessing(game, frame_skip=skip, screen_size=_SIDE)
    return gymnasium.wrappers.FrameStackObservation(game, _FRAMES, padding_type="reset")


def vector_maker(spec: Any, options: dict[str, Any]) -> Callable[[int, Reader], Bank] | None:
    """Makes banks of the same game in ale-py's vector environment, if that has the options."""
    if not options.keys() <= _VECTOR_OPTIONS:
        return None
    chosen = {name: x for name, x in (spec.kwargs | options).items() if name in _VECTOR_OPTIONS}
    chosen |= {"frameskip": _SKIP, "reward_clipping": False, "use_fire_reset": False}

    def make_bank(size: int, reader: Reader) -> Bank:
        kind = import_extra("ale_py", "atari").AtariVectorEnv
        return Vector(
            lambda _: kind(spec.kwargs["game"], size, **chosen), size, reader, pads_frames=True
        )

    return make_bank
