"""What the linear agents share: their features, their step size, and how they act."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from rljax import losses, policies, trees
from rljax.agents.exploration import EpsilonGreedy
from rljax.agents.step_size import Annealed
from rljax.arrays import put, take
from rljax.errors import InputError
from rljax.linear import features as kinds
from rljax.linear import weights
from rljax.linear.features import Active, Features
from rljax.settings import INT32_MAX, NON_NEGATIVE, POSITIVE, UNIT, setting
from rljax.spaces import Box, Discrete, Space
from rljax.types import Agent, Context, Environment, Metrics, PyTree, Transition, count_actions

FEATURES = {
    "one_hot": kinds.OneHot,
    "aggregation": kinds.Aggregation,
    "tiles": kinds.TileCoding,
    "fourier": kinds.Fourier,
    "rbf": kinds.RBF,
    "polynomial": kinds.Polynomial,
    "raw": kinds.Raw,
}


class LinearState(NamedTuple):
    """The weights, and whatever else an algorithm keeps."""

    params: PyTree  # [F, A]; [F, 1] for state values. With one-hot features, this is the table.
    extra: PyTree = None
    next_action: Array | None = None  # SARSA's promise to `act`; -1 for none.
    residue: PyTree = None  # What rounding has left out of an algorithm's long sums; see `sums`.


class Linear(Agent):
    """Values as `features(obs) @ weights`."""

    gamma: float = setting(0.99, "The discount factor.", UNIT)
    features: str | Features = setting("one_hot", "What values are linear in.", choices=FEATURES)
    bins: int = setting(8, "Cells, tiles or RBF centres along a dimension.", POSITIVE, static=True)
    num_tilings: int = setting(8, "Shifted grids of tiles.", POSITIVE, static=True)
    order: int = setting(3, "The highest Fourier frequency or power.", POSITIVE, static=True)

    @property
    def basis(self) -> Features:
        """The features as an object."""
        if not isinstance(self.features, str):
            return self.features
        kind = FEATURES[self.features]
        names = [field.name for field in dataclasses.fields(kind) if field.init]
        return kind(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    def unused_settings(self) -> dict[str, str]:
        """Those of the other kinds of features."""
        unused = {}
        for setting_name in "bins", "num_tilings", "order":
            users = [name for name, kind in FEATURES.items() if hasattr(kind, setting_name)]
            if self.features not in users:
                unused[setting_name] = f"features={' or '.join(users)}"
        return super().unused_settings() | unused

    def weights_shape(self, env: Environment) -> tuple[int, int]:
        """The number of features, and of values for each observation."""
        return self.basis.size(env.observation_space), count_actions(self, env)

    def check(self, env: Environment) -> None:
        """Refuses continuous actions, and features that do not fit the observations."""
        if not isinstance(self.basis, Features):
            raise InputError(
                "features must be a name or an instance of rljax.linear.Features, such as "
                f"Lookup(matrix), not {type(self.features).__name__}"
            )
        size = self.basis.size(env.observation_space)
        if size * count_actions(self, env) >= INT32_MAX:
            raise InputError(
                f"these features need over {INT32_MAX:,} weights, since their number is "
                "exponential in the observation's size; use fewer bins or a lower order"
            )

    def encode(self, env: Environment, obs: Array) -> Active:
        """The features of one observation."""
        return self.basis(env.observation_space, obs)

    def values(self, env: Environment, params: PyTree, obs: Array) -> Array:
        """The estimates at one observation: `[A]`, or `[1]` for a state value."""
        return weights.values(params, self.encode(env, obs))

    def q_values(self, env: Environment, params: PyTree, obs: ArrayLike) -> Array:
        """The estimates at a batch of observations: `[B, A]`, or `[B, 1]` for state values."""
        return jax.vmap(lambda one: self.values(env, params, one))(jnp.asarray(obs))

    @jax.jit
    def q_table(self, env: Environment, params: PyTree) -> Array | None:
        """The estimates at every state, if the states are discrete."""
        space = env.observation_space
        if not isinstance(space, Discrete):
            return None
        return jax.lax.map(
            lambda s: self.values(env, params, s), jnp.arange(space.n), batch_size=4096
        )


class Incremental(Annealed, Linear):
    """Learns from each step as it happens."""

    learning_rate: float = setting(
        0.5,
        "The step size at the start. It is divided by the features' greatest x·x.",
        NON_NEGATIVE,
    )
    initial_value: float = setting(0.0, "Every estimate at the start.")
    initial_weights: Any = setting(None, "Weights to start from instead, `[F]` or `[F, A]`.")

    def check(self, env: Environment) -> None:
        """Also refuses initial weights of the wrong shape."""
        super().check(env)
        given, shape = self.initial_weights, self.weights_shape(env)
        if given is not None and np.shape(given) not in (shape, shape[:1]):
            raise InputError(f"initial_weights must have shape {shape}, not {np.shape(given)}")

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts from the initial value."""
        start = self.initial_value * self.basis.unit_weights(context.env.observation_space)
        if self.initial_weights is not None:
            start = jnp.asarray(self.initial_weights, jnp.float32)
        params = jnp.broadcast_to(start.reshape(len(start), -1), self.weights_shape(context.env))
        return LinearState(params, self.init_extra(context.env, params))

    def init_extra(self, env: Environment, params: Array) -> PyTree:
        """Whatever the algorithm keeps besides its weights."""
        return None

    def step_size(self, context: Context) -> Array:
        """α at this point of the run."""
        rate = self.current_rate(context)
        return rate / self.basis.squared_norm(context.env.observation_space)

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Learns from one step of one environment."""
        raise NotImplementedError

    def update(
        self, key: Array, context: Context, state: LinearState, rollout: Transition
    ) -> tuple[LinearState, Metrics]:
        """Hands the rollout's only step to `learn`. An invalid observation makes a weight NaN."""
        step = jax.tree.map(lambda x: x[0, 0], rollout)
        state, metrics = self.learn(key, context, state, step)
        if isinstance(space := context.env.observation_space, Box):
            # The update alone may never read the observation, or only when its episode ends.
            def marked(table: Array) -> Array:
                corner = (0,) * table.ndim
                return put(table, nan_if_invalid(space, step, take(table, *corner)), *corner)

            state = state._replace(params=jax.tree.map(marked, state.params))
        return state, metrics


class Control(EpsilonGreedy, Linear):
    """Learns action values, and acts ε-greedily on them."""

    def choose(self, key: Array, context: Context, params: PyTree, obs: Array) -> Array:
        """Draws an ε-greedy action."""
        q, mask = self.values(context.env, params, obs), context.env.action_mask(obs)
        return policies.epsilon_greedy(key, q, self.epsilon(context), mask)

    def act(
        self, key: Array, context: Context, params: PyTree, memory: PyTree, obs: Array
    ) -> tuple[Array, PyTree]:
        """Acts ε-greedily."""
        return self.choose(key, context, params, obs), None


class Committing(Control, Incremental):
    """Control that picks its next action before it learns, and then takes that very action."""

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts with no action promised."""
        return super().init(key, context)._replace(next_action=self.initial_memory(context))

    def initial_memory(self, context: Context) -> Array:
        """No action is promised when an episode starts."""
        return jnp.int32(-1)

    def commit(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Array]:
        """Picks the action that follows `step`, and promises it unless the episode is over."""
        action = self.choose(key, context, state.params, step.next_obs)
        return state._replace(next_action=jnp.where(step.done, -1, action)), action

    def revise_memory(self, state: Any, memory: Array) -> Array:
        """Passes the promise on."""
        return state.next_action[None]

    def act(
        self, key: Array, context: Context, params: Array, memory: Array, obs: Array
    ) -> tuple[Array, Array]:
        """Takes the promised action, if there is one."""
        action = jax.lax.cond(
            memory < 0, lambda: self.choose(key, context, params, obs), lambda: memory
        )
        return action, self.initial_memory(context)


def nan_if_invalid(space: Space, steps: Transition, x: Array) -> Array:
    """`x`, or NaN if any of the steps has an invalid observation. The run then diverges."""
    if not isinstance(space, Box):
        return x
    is_valid = kinds.is_valid(space, steps.obs) & kinds.is_valid(space, steps.next_obs)
    return trees.nan_unless(is_valid.all(), x)


def td_metrics(error: Array) -> Metrics:
    """What an incremental agent logs."""
    return {"td_loss": losses.l2_loss(error)}
