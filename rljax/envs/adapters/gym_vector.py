"""Finding out how a vector environment can be used, or why it cannot."""

import contextlib
import inspect
import numbers
from collections.abc import Callable
from typing import Any

from rljax.envs.adapters import atari, gym_spaces
from rljax.envs.adapters.simulator import Simulator
from rljax.errors import InputError, call_user, import_extra
from rljax.hosting import vectors
from rljax.hosting.banks import Bank, Reader, mask_source


def sized(make: Callable[..., Any]) -> Callable[[int, int], Any]:
    """`make` as a function of a size and a seed. It is given `num_envs` if it takes that."""
    names = _parameters(make)

    def make_sized(size: int, seed: int) -> Any:
        given = {"num_envs": size, "seed": seed} if "num_envs" in names else {}
        return make(**{name: x for name, x in given.items() if name in names})

    return make_sized


def simulator(
    name: str, make: Callable[..., Any], sample: Any, is_original: bool
) -> tuple[Simulator, int | None]:
    """The simulator, and the time limit if there is a known one."""
    spaces = sample.single_observation_space, sample.single_action_space
    takes = tuple(part.take for part in gym_spaces.observations(spaces[0]).parts)
    gym_spaces.actions(spaces[1])
    core, is_sized = sample.unwrapped, not is_original and "num_envs" in _parameters(make)
    if sample is core and type(core).__module__.startswith("gymnasium.envs.") and core.spec:
        return _from_singles(name, core, None if is_sized else core.num_envs)

    is_envpool = hasattr(core, "async_reset")
    has_method = hasattr(core, "action_masks") or vectors.ask_if(sample, "action_masks")
    info = call_user(name, sample.reset, **{} if is_envpool else {"seed": 0})[1]
    reader = Reader(name, takes, mask_source(*spaces, info, has_method), spaces[1])
    cause = None if is_envpool else call_user(name, vectors.why_not_alone, sample, reader)
    _require_usable(name, vectors.mode_of(sample), cause, reader)

    def make_bank(size: int, reader: Reader) -> Bank:
        size, options = size if is_sized else sample_size, {"resets_alone": cause is None}
        if is_original:
            if made.num_runs > 1:
                raise InputError(f"each run needs its own {name}; give a function that makes one")
            return _Lent(lambda _: sample, size, reader, **options)
        options |= {"is_seeded_by_making": is_envpool, "pads_frames": made.is_frame_stack}
        return vectors.Vector(lambda seed: sized(make)(size, seed), size, reader, **options)

    sample_size = sample.num_envs
    made = Simulator(
        name, *spaces, reader.masks, None, make_bank, None if is_sized else sample_size
    )
    is_game = sample is core and type(core).__name__ in ("AtariVectorEnv", "AtariGymnasiumEnvPool")
    made.is_frame_stack = (
        is_game and not is_original and len(spaces[0].shape) == 3 and spaces[0].shape[0] == 4
    )
    made.has_normalizer = vectors.ask_if(sample, "obs_rms")
    if is_envpool:
        return made, core.config["max_episode_steps"]
    limits = vectors.ask(sample, "_max_episode_steps") or [atari.MAX_STEPS if is_game else None]
    return made, max(limits)


def _require_usable(name: str, mode: str, cause: str | None, reader: Reader) -> None:
    if cause and mode != "SameStep":
        raise InputError(
            f"{name} cannot reset one environment alone ({cause}), so its resets would be learned "
            "from; give a function that makes a single environment"
        )
    if reader.masks == "method" and mode == "SameStep":
        raise InputError(
            f"{name} resets before action_masks() can be asked about an episode's last "
            "observation; put the mask in info, or use another autoreset_mode"
        )


def _from_singles(name: str, core: Any, size: int | None) -> tuple[Simulator, int | None]:
    """Gymnasium's own NumPy CartPole resets all or nothing, so single ones stand in for it."""
    gymnasium, spec = import_extra("gymnasium", "gymnasium"), core.spec
    options = {k: x for k, x in spec.kwargs.items() if k not in ("num_envs", "vectorization_mode")}
    physics = {k: x for k, x in vars(core).items() if isinstance(x, numbers.Real | str)}

    def make() -> Any:
        env = gymnasium.make(spec.id, **options | {"max_episode_steps": -1})
        own = vars(env.unwrapped)
        own |= {k: x for k, x in physics.items() if k in own}
        return env

    with call_user(name, make) as one:
        made = Simulator(
            name, one.observation_space, one.action_space, None, make, vector_size=size
        )
    return made, getattr(core, "max_episode_steps", spec.max_episode_steps)


def _parameters(function: Callable[..., Any]) -> set[str]:
    """Those that `functools.partial` has not already filled."""
    with contextlib.suppress(ValueError, TypeError):
        return inspect.signature(function).parameters.keys() - getattr(function, "keywords", {})
    return set()


class _Lent(vectors.Vector):
    def close(self) -> None:
        """The environment is the user's to close."""
