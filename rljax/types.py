"""The two protocols, environment and agent, and the records that pass between them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from rljax import keys, spaces, trees
from rljax.errors import InputError
from rljax.settings import POSITIVE, Configurable, schedules_of, setting
from rljax.spaces import Box, Discrete, Masked, MultiDiscrete, Space

type PyTree = Any
type Metrics = dict[str, Any]  # Scalars, by name.

MOST_NUMBERED_ACTIONS = 1024


class Step(NamedTuple):
    """What an environment answers to one action."""

    obs: PyTree
    reward: jax.Array
    terminated: jax.Array  # A terminal state was reached: nothing follows it.
    truncated: jax.Array  # The episode was cut short: the state still has a value.

    @property
    def done(self) -> jax.Array:
        """Whether the episode ended, for either reason."""
        return self.terminated | self.truncated


class Transition(NamedTuple):
    """One step of experience. In a rollout, every field leads with `[time, env]`."""

    obs: PyTree
    action: jax.Array
    reward: jax.Array
    next_obs: PyTree  # Always the observation before any reset.
    terminated: jax.Array
    truncated: jax.Array
    memory: PyTree = None  # What `Agent.act` returned beside the action.

    @property
    def done(self) -> jax.Array:
        """Whether the episode ended, for either reason."""
        return self.terminated | self.truncated

    def discount(self, gamma: jax.typing.ArrayLike) -> jax.Array:
        """The weight of `next_obs`'s value: zero after termination, γ otherwise."""
        return jnp.where(self.terminated, 0.0, gamma)


class Environment(Configurable):
    """A frozen pytree of parameters, with pure `reset` and `step` for one instance.

    It never resets itself, so it also serves as a model to plan in.
    """

    max_steps: int = setting(
        1000, "Steps after which an episode is truncated.", POSITIVE, static=True
    )
    can_branch = True  # Whether stepping one state with several actions is cheap.

    @property
    def observation_space(self) -> PyTree:
        """The set that observations belong to: a space, or a pytree of them."""
        raise NotImplementedError

    @property
    def action_space(self) -> Space:
        """The set that actions belong to."""
        raise NotImplementedError

    def reset(self, key: jax.Array) -> tuple[PyTree, PyTree]:
        """Starts an episode, and returns its state and first observation."""
        raise NotImplementedError

    def step(self, key: jax.Array, state: PyTree, action: jax.Array) -> tuple[PyTree, Step]:
        """Takes one action, and returns the next state and what the agent sees of it."""
        raise NotImplementedError

    def action_mask(self, obs: PyTree) -> jax.Array | None:
        """The discrete actions allowed at one observation, `[A]`; None when all always are."""
        return obs.action_mask if isinstance(obs, Masked) else None

    @property
    def carries_mask(self) -> bool:
        """Whether observations are `Masked`, since the mask cannot be worked out from them."""
        return False

    @property
    def normalizes_itself(self) -> bool:
        """Whether it has a running normaliser. With a second, observations would drift."""
        return False

    def reset_if(self, is_due: jax.Array, key: jax.Array, state: PyTree) -> tuple[PyTree, PyTree]:
        """Like `reset` if `is_due`. Otherwise `state` is kept, and the observation is of no use."""
        fresh, obs = self.reset(key)
        return trees.select(is_due, fresh, state), obs

    def evaluation_width(self, episodes: int, num_envs: int | None) -> int:
        """How many of an evaluation's episodes are played at once, beside any in training."""
        return episodes

    @property
    def evaluation_patience(self) -> int | None:
        """The steps in a row without a reward after which an evaluation gives up on an episode."""
        return None

    def reset_beside(self, key: jax.Array, training_state: PyTree) -> tuple[PyTree, PyTree]:
        """Like `reset`, for an evaluation of the run whose first environment is in that state."""
        return self.reset(key)

    def import_observation(self, obs: Any, info: Mapping[str, Any] | None) -> PyTree:
        """From an observation as the user's own loop has it, to the one that an agent takes."""
        return spaces.cast(self.observation_space, obs)

    def export_action(self, action: jax.Array) -> Any:
        """From an agent's action to the one that the user's own loop takes."""
        return int(action) if isinstance(self.action_space, Discrete) else np.array(action)

    def render(self, state: PyTree) -> Any:
        """A picture for GIFs, as `[height, width, 3]` bytes, from a state of NumPy arrays.

        None leaves it to rljax, which draws its own environments and any other's observation.
        """
        return None

    def close(self) -> None:
        """Frees whatever is held outside JAX. The environment can still be used afterwards."""


class Context(struct.PyTreeNode):
    """What an agent may know besides its own state."""

    env: Environment
    steps: jax.Array  # Environment steps so far, summed over the parallel environments.
    total_steps: jax.Array
    training: bool = struct.field(pytree_node=False, default=True)  # False in evaluation.
    env_state: PyTree = None  # In `act`, for an agent that plans in the true environment.
    stochastic: bool = struct.field(pytree_node=False, default=False)  # Evaluation samples too.
    epsilon: float = struct.field(pytree_node=False, default=0.0)  # Evaluation's random actions.

    @property
    def samples(self) -> bool:
        """Whether a stochastic policy should draw its action, and not take the likeliest."""
        return self.training or self.stochastic

    @property
    def progress(self) -> jax.Array:
        """The fraction of the run that is behind, from 0 to 1."""
        return jnp.minimum(self.steps / self.total_steps, 1.0)


class AgentState(Protocol):
    """Any pytree with a `params` attribute."""

    @property
    def params(self) -> PyTree:
        """All that `act` reads. It is the part that a finished run keeps."""


class Actor(Configurable):
    """A frozen pytree of hyperparameters that can act on given parameters."""

    # What it can take as it is. Otherwise it sees the environment through a `View`.
    takes_pytrees = True  # Observations other than one Box or one Discrete.
    takes_multi_discrete = False  # Several choices as one action.
    has_stochastic_policy = False  # Whether `act` heeds `context.samples`.

    def observation_frame(self, env: Environment) -> np.ndarray | None:
        """For an actor that takes no pytrees: any centres and widths, `[2, D]`, to squash by."""
        return None

    def check(self, env: Environment) -> None:
        """Raises `InputError` if the settings contradict each other or do not fit `env`."""

    def unused_settings(self) -> dict[str, str]:
        """The fields that have no effect as the others stand, each with what it would need."""
        return {
            replaced: f"a number for {name}"
            for name, field in schedules_of(self).items()
            for replaced in field.if_scheduled or ()
        }

    def initial_memory(self, context: Context) -> PyTree:
        """Returns what `act` remembers in one environment when an episode starts."""
        return None

    def act(
        self, key: jax.Array, context: Context, params: PyTree, memory: PyTree, obs: PyTree
    ) -> tuple[jax.Array, PyTree]:
        """Returns the action for one observation, and the memory for the next call."""
        raise NotImplementedError

    def q_table(self, env: Environment, params: PyTree) -> jax.Array | None:
        """The values of every state, `[S, A]`, if the run folder should hold them as q.npy."""
        return None


class Agent(Actor):
    """An actor that learns, with pure `init`, `act` and `update`."""

    # The shape of a rollout. An agent that lets users choose redeclares these as settings.
    num_envs = 1
    rollout_length = 1

    @property
    def rollout_size(self) -> int:
        """Environment steps in one rollout, summed over the parallel environments."""
        return self.num_envs * self.rollout_length

    def init(self, key: jax.Array, context: Context) -> AgentState:
        """Returns the state before any experience."""
        raise NotImplementedError

    def update(
        self, key: jax.Array, context: Context, state: Any, rollout: Transition
    ) -> tuple[AgentState, Metrics]:
        """Learns from a `[time, env]` rollout.

        Returns:
            The new state, and scalars to log. An agent that makes other than one update per
            rollout gives their number as `"updates"`. The other scalars are then means over those
            updates if it also gives `"averaged": True`, and sums if it does not. rljax's own
            agents give means, so a subclass adds a scalar as it should appear in the log.
        """
        raise NotImplementedError

    def learned_parameters(self, state: Any) -> PyTree:
        """All that the agent learns. The run has diverged once any of it is NaN or infinite."""
        return state.params

    def revise_memory(self, state: Any, memory: PyTree) -> PyTree:
        """Lets an update change the memory, `[env, ...]`, that the next `act` receives."""
        return memory

    def cut_short(self, state: Any, is_lost: jax.Array) -> AgentState:
        """The state once some episodes, `[env]`, have been abandoned after their newest step.

        A simulator's episode is lost if it cannot be restored. By default, each part of the state
        that has a `cut_short` method, such as a replay, is told.
        """

        def can_cut(node: Any) -> bool:
            return hasattr(node, "cut_short")

        def cut(node: Any) -> Any:
            return node.cut_short(is_lost) if can_cut(node) else node

        return jax.tree.map(cut, state, is_leaf=can_cut)


def count_actions(agent: Actor, env: Environment) -> int:
    """The number of actions, for an agent that needs them to be discrete."""
    space = env.action_space
    if isinstance(space, Discrete):
        return space.n
    name, kind = type(agent).__name__, type(env).__name__
    if isinstance(space, Box):
        raise InputError(f"{name} needs discrete actions, but {kind} has continuous ones: {space}")
    if (count := math.prod(space.sizes)) > MOST_NUMBERED_ACTIONS:
        raise InputError(
            f"{name} needs a value for each of {kind}'s {count:,} combinations of choices, and "
            f"takes at most {MOST_NUMBERED_ACTIONS:,}; PPO learns each choice apart"
        )
    return count


def random_action(key: jax.Array, env: Environment, obs: PyTree) -> jax.Array:
    """Draws uniformly among the actions that are allowed at one observation."""
    space, mask = env.action_space, env.action_mask(obs)
    if mask is None:
        return space.sample(key)
    if not isinstance(space, MultiDiscrete):
        return keys.draw(key, jnp.float32(mask))
    each = jax.random.split(key, len(space.sizes)), space.split(jnp.float32(mask))
    return jnp.stack(list(map(keys.draw, *each, strict=True)))


def blank_transition(env: Environment) -> Transition:
    """Zeros with the shapes and types of one of the environment's transitions."""
    obs, action = spaces.zeros((env.observation_space, env.action_space))
    if env.carries_mask:
        obs = Masked(obs, jnp.ones(env.action_space.size, bool))
    return Transition(obs, action, jnp.float32(0), obs, jnp.bool(False), jnp.bool(False))
