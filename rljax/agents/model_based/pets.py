"""PETS: Chua et al. (2018), "Deep reinforcement learning in a handful of trials"."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import networks, planning, policies, trees
from rljax.agents.neural import Learner, Neural
from rljax.agents.replaying import Replaying
from rljax.errors import InputError
from rljax.normalizers import Moments
from rljax.planning.ensemble import EnsembleParams, changes
from rljax.replay import Replay
from rljax.settings import POSITIVE, UNIT, setting
from rljax.spaces import Box
from rljax.types import Context, Environment, Metrics, Transition, blank_transition


class State(NamedTuple):
    """All that PETS learns and stores."""

    params: EnsembleParams
    opt_state: optax.OptState  # One for each member.
    replay: Replay


class PETS(Replaying, Neural):
    """Learns an ensemble of models, and plans each action anew in it. It has no policy network."""

    gamma = 1.0
    num_envs = 1
    rollout_length = 20
    activation = "silu"
    learning_rate = 5e-3
    learning_starts = 200
    updates_per_step = 2.0

    ensemble_size: int = setting(5, "Networks in the model.", POSITIVE, static=True)
    horizon: int = setting(20, "Steps that a plan looks ahead.", POSITIVE, static=True)
    population_size: int = setting(48, "Plans that each iteration tries.", POSITIVE, static=True)
    num_elites: int = setting(6, "The best plans, which guide the next.", POSITIVE, static=True)
    num_iterations: int = setting(
        2, "Rounds of improving plans, in each step.", POSITIVE, static=True
    )
    num_particles: int = setting(1, "Runs of each network for each plan.", POSITIVE, static=True)
    noise_correlation: float = setting(
        0.7, "The correlation of a plan's noise from one step to the next.", UNIT
    )

    def has_action_input(self) -> bool:
        """The model has."""
        return True

    def unused_settings(self) -> dict[str, str]:
        """The model standardizes its own inputs."""
        return super().unused_settings() | {"scale_observations": "a policy or value network"}

    def check(self, env: Environment) -> None:
        """Also refuses discrete observations."""
        if not isinstance(env.observation_space, Box):
            raise InputError(
                f"PETS needs continuous observations, but {type(env).__name__} has discrete ones; "
                "Dyna takes those"
            )
        super().check(env)
        self.check_buffer(env)
        if self.num_elites > self.population_size:
            raise InputError(
                f"num_elites ({self.num_elites}) is larger than "
                f"population_size ({self.population_size})"
            )

    def init(self, key: Array, context: Context) -> State:
        """Draws each member from a key of its own."""
        env, blank = context.env, blank_transition(context.env)
        action = jnp.zeros((1, env.action_space.size), jnp.float32)
        members, opt_state = jax.vmap(
            lambda key: self.init_learner(key, context, self._network(env), action)
        )(jax.random.split(key, self.ensemble_size))
        moments = Moments.empty(blank.obs.shape), Moments.empty((blank.obs.size + 1,))
        replay = Replay.empty(
            blank, Replay.rows_for(self.buffer_size, self.num_envs), self.num_envs
        )
        return State(EnsembleParams(members, *moments), opt_state, replay)

    def model(self, env: Environment, params: EnsembleParams) -> planning.Ensemble:
        """The learned model. Of the environment, it gets only the spaces and the action mask."""
        assert isinstance(env.observation_space, Box)
        return planning.Ensemble(
            self._network(env), params, env.observation_space, env.action_space, env.action_mask
        )

    def initial_memory(self, context: Context) -> Array:
        """What is left of the last plan: nothing yet."""
        return jnp.zeros((self.horizon, context.env.action_space.size), jnp.float32)

    def act(
        self, key: Array, context: Context, params: EnsembleParams, memory: Array, obs: Array
    ) -> tuple[Array, Array]:
        """Acts at random until learning starts, and then takes the best plan's first action."""
        env, model = context.env, self.model(context.env, params)
        allowed = env.action_mask(obs)

        def at_random() -> tuple[Array, Array]:
            if allowed is None:
                return env.action_space.sample(key), memory
            return policies.draw(key, allowed.astype(jnp.float32)), memory

        def by_plan() -> tuple[Array, Array]:
            plan = planning.cross_entropy_method(
                key,
                model,
                model.start(obs),
                obs,
                memory,
                population_size=self.population_size,
                num_elites=self.num_elites,
                num_iterations=self.num_iterations,
                num_particles=self.num_particles,
                gamma=self.gamma,
                noise_correlation=self.noise_correlation,
                allowed=allowed,
            )
            return plan.action, plan.onward

        if not context.training:
            return by_plan()
        return jax.lax.cond(context.steps < self.learning_starts, at_random, by_plan)

    def update(
        self, key: Array, context: Context, state: State, rollout: Transition
    ) -> tuple[State, Metrics]:
        """Tests the model on the new steps, and then trains each member on its own draws."""
        rollout = self.clipped(rollout)._replace(memory=None)
        steps, replay = trees.flatten_rows(rollout), state.replay.add(rollout)
        errors = self.model(context.env, state.params).errors(steps)
        params = state.params._replace(
            observations=state.params.observations.add(steps.obs.astype(jnp.float32)),
            changes=state.params.changes.add(changes(steps)),
        )
        model = self.model(context.env, params)

        def train_member(row: tuple[Learner, Array]) -> tuple[Learner, Array]:
            batch = replay.read(replay.draw(row[1], self.batch_size))
            return self.minimize(context, row[0], lambda x: (model.loss(x, batch),) * 2)

        def learn(learners: Learner, key: Array, _: Array) -> tuple[Learner, Metrics]:
            keys = jax.random.split(key, self.ensemble_size)
            learners, loss = jax.lax.map(train_member, (learners, keys))
            return learners, {"model_loss": loss.mean(), **errors}

        learners = Learner(params.members, state.opt_state)
        (members, opt_state), metrics = self.run_updates(key, context, learn, learners)
        return State(params._replace(members=members), opt_state, replay), metrics

    def _network(self, env: Environment) -> networks.Network:
        outputs = 2 * (blank_transition(env).obs.size + 1) + 1
        return networks.Network(self.torso(env), self.dense_layers(takes_action=True), outputs)
