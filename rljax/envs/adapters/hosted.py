"""A Gymnasium environment inside the compiled loop, which calls the host to step it."""

import contextlib
import functools
import json
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from rljax._xla import callbacks
from rljax.envs.adapters import Origin, gym_spaces
from rljax.envs.adapters.simulator import PARALLEL, Simulator
from rljax.errors import InputError, call_user
from rljax.hosting import normalizers
from rljax.hosting.banks import MASK, Reader, Seen
from rljax.hosting.instances import Instances
from rljax.hosting.rules import Arrays, Rules
from rljax.hosting.session import Session
from rljax.settings import POSITIVE, derived, setting
from rljax.spaces import Box, Masked, Space
from rljax.system.workers import count_cores
from rljax.types import Environment, PyTree, Step

_WIDEST_EVALUATION = 32


class HostedState(NamedTuple):
    """Which instance plays the episode. The episode itself lives in that instance."""

    handle: Any  # [3]: the session's number, the slot, and the episode's steps so far.


class GymnasiumEnv(Environment):
    """Each parallel environment owns an instance, seeds it once, and plays its episodes in order.

    A step returns the episode's true last observation, and no step is spent on a reset.
    """

    max_steps = 10_000
    parallel: str = setting(
        "auto", "How a run's instances share the cores; auto times a few steps.", choices=PARALLEL
    )
    max_instances: int | None = setting(
        None, "The most instances that may be open at once.", POSITIVE, static=True
    )
    use_masks: bool = setting(True, "Obeys the environment's action masks.", static=True)
    flatten_observations: bool = setting(
        False, "Makes one vector of a Dict, a Tuple or a MultiDiscrete.", static=True
    )
    reseed: bool = setting(
        False, "Gives every episode a seed, and not only the first.", static=True
    )
    max_idle_steps: int | None = setting(
        None,
        "Evaluation ends an episode after so many steps without a reward; in Atari, five minutes.",
        POSITIVE,
        static=True,
    )

    can_branch = False

    simulator: Simulator = derived(static=True)
    origin: Origin = derived(static=True)
    library: str = derived(static=True)
    statistics: str | None = derived(static=True)  # Of a trained run's normalising wrappers.
    recipe: tuple[str, ...] = struct.field(pytree_node=False, kw_only=True)

    @property
    def observation_space(self) -> PyTree:
        """Gymnasium's, counted from zero, and with images' channels last."""
        return self._translation.observations.space

    @property
    def action_space(self) -> Space:
        """Gymnasium's, counted from zero."""
        return self._translation.actions.space

    @property
    def carries_mask(self) -> bool:
        """Whether the environment gives masks."""
        return self._translation.reader.masks is not None

    @property
    def normalizes_itself(self) -> bool:
        """Whether it has `NormalizeObservation`. Runs of format 1, which reseed, had both."""
        return self.simulator.has_normalizer and not self.reseed

    def reset(self, key: Array) -> tuple[HostedState, PyTree]:
        """Opens an instance, and seeds it from `key`. A vmapped batch of them is one session."""
        return self._begin(self._open, key, jnp.zeros(3, jnp.int32), True)

    def reset_if(self, is_due: Array, key: Array, state: HostedState) -> tuple[HostedState, PyTree]:
        """Starts the same instance's next episode."""
        return self._begin(lambda handles: handles, key, state.handle, is_due)

    def reset_beside(self, key: Array, training_state: HostedState) -> tuple[HostedState, PyTree]:
        """Borrows the run's own instances, unless others are sure to be alike."""
        return self._begin(self._open_beside, key, training_state.handle, True)

    def evaluation_width(self, episodes: int, num_envs: int | None) -> int:
        """No more instances are needed than the run has."""
        if self._evaluates_apart:
            return min(episodes, _WIDEST_EVALUATION)
        return min(episodes, num_envs or self.simulator.vector_size or 1)

    @property
    def evaluation_patience(self) -> int | None:
        """The setting, or else what suits the simulator."""
        return self.max_idle_steps or self.simulator.patience

    def step(self, key: Array, state: HostedState, action: Array) -> tuple[HostedState, Step]:
        """Takes one action. The instance's own seed decides its luck, and `key` does not."""
        action = jnp.asarray(action, self.action_space.dtype).reshape(self.action_space.shape)
        numbers, *shown = self._call(self._step, jnp.float32, state.handle, action)
        handle = state.handle + jnp.array([0, 0, 1], jnp.int32)
        obs = self.assemble(shown)
        return HostedState(handle), Step(obs, numbers[0], numbers[1] > 0, numbers[2] > 0)

    def assemble(self, shown: list[Any]) -> PyTree:
        """The observation that one slot's arrays make."""
        if self.carries_mask:
            return Masked(self._translation.observations.assemble(iter(shown[:-1])), shown[-1])
        return self._translation.observations.assemble(iter(shown))

    def import_observation(self, obs: Any, info: Mapping[str, Any] | None) -> PyTree:
        """A mask comes from `info`, even where the environment gives it by a method."""
        reader, mask = self._translation.reader, (info or {}).get(MASK)
        parts = [[call_user("reading the observation", take, obs)] for take in reader.parts]
        if reader.masks == "observation":
            mask = obs[MASK]
        elif reader.masks and mask is None and (info is None or reader.masks == "method"):
            info_text = "info" if reader.masks == "info" else f'{{"{MASK}": env.action_masks()}}'
            raise InputError(f"{reader.name} masks its actions, so pass info={info_text}")
        return self.assemble([x[0] for x in self._rules.read(Seen(parts, [mask]), 1)])

    def export_action(self, action: Array) -> Any:
        """An element of Gymnasium's own action space."""
        converted = self._translation.actions.convert(np.asarray(action)[None])[0, ...]
        return (
            converted if converted.shape or isinstance(self.action_space, Box) else int(converted)
        )

    def make_instance(self) -> Any:
        """A new Gymnasium environment, whose normalising wrappers are as a run has left them."""
        if self.simulator.make is None:
            raise InputError(f"{self.simulator.name} is a vector environment")
        env = self.simulator.make()
        bank = Instances(lambda: env, 1, self._translation.reader)
        normalizers.write(bank, [0], [json.loads(self.statistics or "{}")], is_frozen=True)
        return env

    def render(self, state: HostedState) -> Any:
        """Gymnasium's picture of the state that was reached last."""
        number, slot, _ = state.handle.tolist()
        return call_user(
            f"{self.simulator.name}'s render", self.session(number).bank.render, [slot]
        )[0]

    def close(self) -> None:
        """Closes the instances."""
        self.simulator.close()

    def runs_at_once(self, num_runs: int, num_envs: int) -> int:
        """How many of a sweep's runs may train at once. It is told before any of them starts."""
        simulator, most = self.simulator, num_runs
        if self.max_instances is not None:
            if num_envs > self.max_instances:
                raise InputError(
                    f"num_envs ({num_envs}) is over max_instances ({self.max_instances})"
                )
            most = self.max_instances // num_envs
        simulator.num_runs = min(num_runs, most)
        if simulator.placement(num_envs, self._translation.reader, self._parallel) == "processes":
            most = min(most, count_cores())
        return most

    def session(self, number: int) -> Session:
        """The session that a handle names."""
        try:
            return self.simulator.sessions[number]
        except KeyError:
            raise InputError(f"this state of {self.simulator.name} has been closed") from None

    def open_session(self, size: int) -> int:
        """Opens instances for a batch of environments, and returns their session's number."""
        simulator = self.simulator
        if size > (simulator.vector_size or size):
            raise InputError(
                f"{simulator.name} has {simulator.vector_size} environments, not {size}"
            )
        if simulator.make is None and (self.reseed or self.flatten_observations):
            raise InputError("reseed and flatten_observations need a single environment")
        with simulator.lock:
            # A loop of the user's own may call `reset` for each episode.
            idle = [x for x in simulator.sessions.values() if x.ends is None and all(x.is_over)]
            if old := next((x for x in idle if x.size == size and x.ticks), None):
                simulator.drop(old)
        bank = old.bank if old else simulator.open(size, self._translation.reader, self._parallel)
        session = Session(bank, size, self._rules)
        if self.statistics:
            session.statistics, session.is_frozen = [json.loads(self.statistics)] * size, True
        return simulator.add(session)

    @property
    def _translation(self) -> _Translation:
        return _translate(self.simulator, self.flatten_observations, self.use_masks)

    @property
    def _parallel(self) -> str:
        is_careful = self.parallel == "auto" and (self.max_instances or self.reseed)
        return "none" if is_careful else self.parallel

    @property
    def _evaluates_apart(self) -> bool:
        return self.simulator.is_stock and self.max_instances is None

    @property
    def _rules(self) -> Rules:
        (observations, actions, reader), simulator = self._translation, self.simulator
        sizes = getattr(actions.space, "sizes", (actions.space.size,)) if reader.masks else ()

        def on_limit() -> None:
            if not simulator.has_limit and self.max_steps == GymnasiumEnv.max_steps:
                warnings.warn(
                    f"{reader.name} states no time limit, so an episode was cut at "
                    f"{self.max_steps:,} steps; choose a limit with max_steps, as in "
                    "--env_param=max_steps=500",
                    stacklevel=1,
                )

        def on_mask() -> None:
            if self.use_masks and not isinstance(actions.space, Box):
                raise InputError(f"{reader.name}'s step gives an {MASK}, so its reset must too")

        steps = self.max_steps, on_limit, on_mask, self.reseed
        return Rules(reader.name, observations.parts, sizes, actions.convert, *steps)

    def _begin(
        self, find: Any, key: Array, handle: Array, is_due: Any
    ) -> tuple[HostedState, PyTree]:
        """`find(handles)` gives the handles of the slots that are to be reset."""

        def reset(handles: np.ndarray, requests: np.ndarray) -> Arrays:
            handles, (seeds, is_due) = find(handles), requests.T.tolist()
            session = self.session(handles[0, 0])
            shown = session.reset(handles[:, 1].tolist(), seeds, is_due)
            return [handles * np.where(requests[:, 1:], np.int32([1, 1, 0]), np.int32(1)), *shown]

        # Some vector environments add a slot's number to a seed, which must still fit 31 bits.
        seed = (jax.random.bits(key, (), jnp.uint32) >> 2).astype(jnp.int32)
        handle, *shown = self._call(reset, jnp.int32, handle, jnp.stack([seed, jnp.int32(is_due)]))
        return HostedState(handle), self.assemble(shown)

    def _open(self, handles: np.ndarray) -> np.ndarray:
        return handles_of(self.open_session(len(handles)), np.arange(len(handles)))

    def _open_beside(self, handles: np.ndarray) -> np.ndarray:
        """Each run's handles are those of its first training environment."""
        training, size = self.session(handles[0, 0]), len(handles)
        slots, last = np.arange(size), training.evaluation
        self.simulator.drop(last)
        if self._evaluates_apart:
            reader = self._translation.reader
            bank = last.bank if last else self.simulator.open(size, reader, self._parallel)
            training.evaluation = Session(bank, size, self._rules)
        else:
            slots = handles[:, 1] + slots % (size // len(np.unique(handles[:, 1])))
            training.evaluation = training.lend()
        training.evaluation.ends = []
        return handles_of(self.simulator.add(training.evaluation), slots)

    def _step(self, handles: np.ndarray, actions: np.ndarray) -> Arrays:
        sessions, slots, times = handles.T.tolist()
        session = self.session(sessions[0])
        first = slots[0]
        if times[0] != len(session.actions[first]) and session.is_playing(first):
            raise InputError(f"a state of {session.rules.name} can be stepped only once")
        shown, numbers = session.step(slots, actions)
        return [numbers, *shown]

    def _call(self, function: Callable[..., Arrays], dtype: Any, handle: Array, data: Array) -> Any:
        """Calls `function` once for a whole vmapped batch. It gives 3 numbers, and what is seen."""
        seen = [jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x in self._rules.blank(0)]
        like = [jax.ShapeDtypeStruct((3,), dtype), *seen]
        lock = self.simulator.lock if self.parallel == "none" else contextlib.nullcontext()

        def for_batch(handles: np.ndarray, data: np.ndarray) -> Arrays:
            batch = handles.shape[:-1]
            with lock:
                if len(batch) == 1:
                    return function(handles, data)
                rows = data.reshape(math.prod(batch), *data.shape[len(batch) :])
                answers = function(handles.reshape(-1, 3), rows)
            return [x.reshape(batch + x.shape[1:]) for x in answers]

        options: Any = {"vmap_method": "broadcast_all", "is_thread_safe": True}
        return callbacks.call(for_batch, like, handle, data, **options)


def handles_of(number: int, slots: np.ndarray) -> np.ndarray:
    """The handles, `[slots, 3]`, of some slots of a session, before any step."""
    return np.stack([np.full_like(slots, number), slots, 0 * slots], 1).astype(np.int32)


class _Translation(NamedTuple):
    observations: gym_spaces.Observations
    actions: gym_spaces.Actions
    reader: Reader


@functools.lru_cache(maxsize=64)
def _translate(simulator: Simulator, flatten: bool, use_masks: bool) -> _Translation:
    name, space = simulator.name, simulator.action_space
    seen = gym_spaces.observations(simulator.observation_space, flatten, simulator.is_frame_stack)
    takes = tuple(part.take for part in seen.parts)
    reader = Reader(name, takes, simulator.masks if use_masks else None, space)
    return _Translation(seen, gym_spaces.actions(space), reader)
