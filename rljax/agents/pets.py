"""PETS: Chua et al. (2018), "Deep reinforcement learning in a handful of trials"."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import networks, planning, trees
from rljax.errors import InputError
from rljax.parts.approximators import Approximator, DeepSettings, clip_rewards, dense_layers, torso
from rljax.parts.normalizers import Moments
from rljax.parts.optimizers import make_optimizer
from rljax.parts.replaying import ReplaySettings, paced
from rljax.planning.ensemble import EnsembleParams, changes
from rljax.replay import Replay
from rljax.settings import POSITIVE, UNIT, setting
from rljax.spaces import Box, visible
from rljax.types import (
    Context,
    Environment,
    Metrics,
    PyTree,
    Transition,
    random_action,
)


class PETSState(NamedTuple):
    """All that PETS learns and stores."""

    params: EnsembleParams
    opt_state: optax.OptState  # One for each member.
    replay: Replay


class PETS(ReplaySettings, DeepSettings):
    """Learns an ensemble of models, and plans each action anew in it. It has no policy network."""

    gamma = 1.0
    num_envs = 1
    rollout_length = 20
    activation = "silu"
    learning_rate = 5e-3
    learning_starts = 200
    updates_per_step = 2.0
    action_input = True
    normalize_observations = takes_pytrees = False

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

    def member(self, env: Environment) -> Approximator:
        """The network of each member, from an observation and an action to what follows."""
        layers = torso(self, env), dense_layers(self, takes_action=True)
        outputs = 2 * (env.observation_space.size + 1) + 1
        return Approximator(networks.Network(*layers, outputs), self, env)

    def init(self, key: Array, context: Context) -> PETSState:
        """Draws each member from a key of its own."""
        env, obs = context.env, context.env.observation_space
        action = jnp.zeros((1, env.action_space.size), jnp.float32)
        member_keys = jax.random.split(key, self.ensemble_size)
        members = jax.vmap(lambda key: self.member(env).init(key, action))(member_keys)
        opt_state = jax.vmap(make_optimizer(self, context).init)(members["params"])
        params = EnsembleParams(members, Moments.empty(obs.shape), Moments.empty((obs.size + 1,)))
        replay = Replay.of_transitions(env, self.buffer_size, self.num_envs)
        return PETSState(params, opt_state, replay)

    def model(self, env: Environment, params: EnsembleParams) -> planning.Ensemble:
        """The learned model. Of the environment, it gets only the spaces and the action mask."""
        space, network = env.observation_space, self.member(env).module
        assert isinstance(space, Box)
        return planning.Ensemble(network, params, space, env.action_space, env.action_mask)

    def initial_memory(self, context: Context) -> Array:
        """What is left of the last plan: nothing yet."""
        return jnp.zeros((self.horizon, context.env.action_space.size), jnp.float32)

    def act(
        self, key: Array, context: Context, params: EnsembleParams, memory: Array, obs: PyTree
    ) -> tuple[Array, Array]:
        """Acts at random until learning starts, and then takes the best plan's first action."""
        env, model = context.env, self.model(context.env, params)
        allowed = env.action_mask(obs)

        def by_plan() -> tuple[Array, Array]:
            plan = planning.cross_entropy_method(
                key,
                model,
                model.start(visible(obs)),
                visible(obs),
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
        is_early = context.steps < self.learning_starts
        return jax.lax.cond(is_early, lambda: (random_action(key, env, obs), memory), by_plan)

    def update(
        self, key: Array, context: Context, state: PETSState, rollout: Transition
    ) -> tuple[PETSState, Metrics]:
        """Tests the model on the new steps, and then trains each member on its own draws."""
        self.member(context.env).refuse_learning_mode()
        rollout = clip_rewards(self, rollout)._replace(memory=None)
        steps, replay = _unmasked(trees.flatten_rows(rollout)), state.replay.add(rollout)
        errors = self.model(context.env, state.params).errors(steps)
        params = state.params._replace(
            observations=state.params.observations.add(steps.obs.astype(jnp.float32)),
            changes=state.params.changes.add(changes(steps)),
        )
        model, optimizer = self.model(context.env, params), make_optimizer(self, context)

        def train_member(row: tuple) -> tuple[tuple, Array]:
            member, opt_state, key = row
            batch = _unmasked(replay.read(replay.draw(key, self.batch_size)))

            def loss_fn(weights: PyTree) -> tuple[Array, Array]:
                return (model.loss(member | {"params": weights}, batch),) * 2

            grads, loss = jax.grad(loss_fn, has_aux=True)(member["params"])
            weights, opt_state = optimizer.step(member["params"], opt_state, grads, loss_fn)
            return (member | {"params": weights}, opt_state), loss

        def sgd_step(carry: tuple, key: Array, _: Array) -> tuple[tuple, Metrics]:
            member_keys = jax.random.split(key, self.ensemble_size)
            carry, loss = jax.lax.map(train_member, (*carry, member_keys))
            return carry, {"model_loss": loss.mean(), **errors}

        carry = params.members, state.opt_state
        (members, opt_state), metrics = paced(self, context, key, sgd_step, carry)
        return PETSState(params._replace(members=members), opt_state, replay), metrics

    def unused_settings(self) -> dict[str, str]:
        """The model standardizes its own inputs."""
        names = "scale_observations", "normalize_observations", "normalize_images"
        return super().unused_settings() | dict.fromkeys(names, "a policy or value network")

    def check(self, env: Environment) -> None:
        """Also refuses discrete observations."""
        if not isinstance(env.observation_space, Box):
            raise InputError(
                f"PETS needs continuous observations, but {type(env).__name__} has discrete ones; "
                "Dyna takes those"
            )
        super().check(env)
        if self.num_elites > self.population_size:
            raise InputError(
                f"num_elites ({self.num_elites}) is larger than "
                f"population_size ({self.population_size})"
            )


def _unmasked(steps: Transition) -> Transition:
    """A mask that comes with an observation holds for the first action, and is not modelled."""
    return steps._replace(obs=visible(steps.obs), next_obs=visible(steps.next_obs))
