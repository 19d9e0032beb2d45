"""The two protocols, environment and agent, and the records that pass between them."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from flax import struct

from rljax import trees
from rljax.errors import InputError
from rljax.settings import POSITIVE, Configurable, schedules_of, setting
from rljax.spaces import Discrete, Space

type PyTree = Any
type Metrics = dict[str, Any]  # Scalars, by name.


class Step(NamedTuple):
    """What an environment answers to one action."""

    obs: jax.Array
    reward: jax.Array
    terminated: jax.Array  # A terminal state was reached: nothing follows it.
    truncated: jax.Array  # The episode was cut short: the state still has a value.

    @property
    def done(self) -> jax.Array:
        """Whether the episode ended, for either reason."""
        return self.terminated | self.truncated


class Transition(NamedTuple):
    """One step of experience. In a rollout, every field leads with `[time, env]`."""

    obs: jax.Array
    action: jax.Array
    reward: jax.Array
    next_obs: jax.Array  # Always the observation before any reset.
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
    def observation_space(self) -> Space:
        """The set that observations belong to."""
        raise NotImplementedError

    @property
    def action_space(self) -> Space:
        """The set that actions belong to."""
        raise NotImplementedError

    def reset(self, key: jax.Array) -> tuple[PyTree, jax.Array]:
        """Starts an episode, and returns its state and first observation."""
        raise NotImplementedError

    def step(self, key: jax.Array, state: PyTree, action: jax.Array) -> tuple[PyTree, Step]:
        """Takes one action, and returns the next state and what the agent sees of it."""
        raise NotImplementedError

    def action_mask(self, obs: jax.Array) -> jax.Array | None:
        """The discrete actions allowed at one observation, `[A]`; None when all always are."""
        return None

    def reset_if(
        self, is_due: jax.Array, key: jax.Array, state: PyTree
    ) -> tuple[PyTree, jax.Array]:
        """Like `reset` if `is_due`. Otherwise `state` is kept, and the observation is of no use."""
        fresh, obs = self.reset(key)
        return trees.select(is_due, fresh, state), obs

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
        self, key: jax.Array, context: Context, params: PyTree, memory: PyTree, obs: jax.Array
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


def count_actions(agent: Actor, env: Environment) -> int:
    """The number of actions, for an agent that needs them to be discrete."""
    space = env.action_space
    if not isinstance(space, Discrete):
        raise InputError(
            f"{type(agent).__name__} needs discrete actions, "
            f"but {type(env).__name__} has continuous ones: {space}"
        )
    return space.n


def blank_transition(env: Environment) -> Transition:
    """Zeros with the shapes and types of one of the environment's transitions."""
    obs, action = (jnp.zeros(s.shape, s.dtype) for s in (env.observation_space, env.action_space))
    return Transition(obs, action, jnp.float32(0), obs, jnp.bool(False), jnp.bool(False))
