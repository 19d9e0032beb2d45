"""What REINFORCE, A2C and PPO share: a stochastic policy, its critic and their normalisers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import distributions, networks, policies, trees
from rljax.agents.neural import Learner, Neural
from rljax.errors import InputError
from rljax.networks.torso import streams
from rljax.normalizers import Moments, RewardScale
from rljax.replay import Replay
from rljax.settings import NON_NEGATIVE, POSITIVE, setting
from rljax.spaces import Box
from rljax.types import Context, Environment, Metrics, PyTree, Transition

type Distribution = distributions.Categorical | distributions.Gaussian
type Recurrent = tuple[Array, ...]  # Each GRU's memory; empty without any.


class Params(NamedTuple):
    """All that acting needs. So a saved policy keeps its normaliser, and acting leaves it be."""

    network: PyTree  # Flax variables.
    observations: Moments | None


class State(NamedTuple):
    """All that an on-policy agent learns and stores."""

    params: Params
    opt_state: optax.OptState
    reward_scale: RewardScale | None
    recent: Replay | None = None  # The steps that REINFORCE keeps until their episodes end.

    @property
    def learner(self) -> Learner:
        """The part that a gradient step changes."""
        return Learner(self.params.network, self.opt_state)

    def with_learner(self, learner: Learner) -> State:
        """The state after gradient steps."""
        params = self.params._replace(network=learner.params)
        return self._replace(params=params, opt_state=learner.opt_state)


class Memory(NamedTuple):
    """What `act` notes of one step."""

    sample: Array  # The action as it was drawn: if continuous, unclipped and in the unit box.
    log_prob: Array
    before: Recurrent
    after: Recurrent


class Prediction(NamedTuple):
    """What the network makes of `B` observations."""

    policy: Distribution
    value: Array  # [B]
    memory: Recurrent


class OnPolicy(Neural):
    """A softmax over discrete actions, or a Gaussian over continuous ones."""

    activation = "tanh"
    max_grad_norm = 0.5
    learning_rate = 2e-3

    entropy_weight: float = setting(0.001, "The bonus for the policy's entropy.", NON_NEGATIVE)
    value_weight: float = setting(0.5, "The weight of the critic's loss.", NON_NEGATIVE)
    initial_std: float = setting(
        1.0, "A continuous action's first spread, where its bounds are ±1.", POSITIVE
    )
    shared: bool = setting(False, "The actor and the critic share their layers.", static=True)
    normalize_observations: bool = setting(
        True,
        "Gives float observations, images aside, a running mean of 0 and deviation of 1.",
        static=True,
    )
    normalize_rewards: bool = setting(
        True, "Divides rewards by the running size of their discounted sums.", static=True
    )

    # A subclass that lets users choose redeclares these as settings.
    baseline = True
    recurrent = False
    recurrent_size = 0

    tracks_statistics = True

    def learn(
        self, key: Array, context: Context, state: State, rollout: Transition
    ) -> tuple[State, Metrics]:
        """Takes gradient steps on a rollout whose rewards are already clipped and scaled."""
        raise NotImplementedError

    def check(self, env: Environment) -> None:
        """Also refuses settings that this environment would leave unused."""
        super().check(env)
        if not isinstance(env.action_space, Box) and self.initial_std != type(self).initial_std:
            raise InputError("initial_std has no effect without continuous actions")
        if self._normalizes(env) and not self.scale_observations:
            raise InputError("scale_observations has no effect with normalize_observations")

    def init(self, key: Array, context: Context) -> State:
        """Draws the network."""
        env = context.env
        moments = Moments.empty(env.observation_space.shape) if self._normalizes(env) else None
        memory = trees.as_row(self.initial_memory(context).after)
        network, opt_state = self.init_learner(key, context, self._network(env), memory)
        return State(
            Params(network, moments),
            opt_state,
            RewardScale.empty(self.num_envs) if self.normalize_rewards else None,
        )

    def initial_memory(self, context: Context) -> Memory:
        """Zeros."""
        network = self._network(context.env)
        sample = jnp.zeros(network.size, jnp.float32) if network.continuous else jnp.int32(0)
        blank = (
            (jnp.zeros(self.recurrent_size, jnp.float32),) * len(network.bodies) * self.recurrent
        )
        return Memory(sample, jnp.float32(0), blank, blank)

    def predict(
        self,
        env: Environment,
        params: Params,
        obs: Array,
        memory: Recurrent = (),
        done: Array | None = None,
    ) -> Prediction:
        """The policy and the value at observations `[B, ...]`.

        A recurrent network also takes its memories, `[N, width]`. The observations are then N
        sequences, time first, and `done`, `[B]`, marks the last step of each episode.
        """
        inputs = self._normalized(env, params, obs)
        outputs = networks.Outputs(*self._network(env).apply(params.network, inputs, memory, done))
        policy: Distribution
        if outputs.log_std is None:
            allowed = jax.vmap(env.action_mask)(obs)
            policy = distributions.Categorical(policies.mask_values(outputs.actions, allowed))
        else:
            log_std = outputs.log_std + jnp.log(self.initial_std)
            policy = distributions.Gaussian(outputs.actions, log_std)
        return Prediction(policy, outputs.value, outputs.memory)

    def act(
        self, key: Array, context: Context, params: Params, memory: Memory, obs: Array
    ) -> tuple[Array, Memory]:
        """Draws an action in training, and takes the likeliest in evaluation."""
        space = context.env.action_space
        policy, _, after = self.predict(context.env, params, obs[None], trees.as_row(memory.after))
        samples = policy.sample(key) if context.training else policy.mode()
        memory = Memory(
            samples[0], policy.log_prob(samples)[0], memory.after, trees.only_row(after)
        )
        return space.from_unit(samples[0]) if isinstance(space, Box) else samples[0], memory

    def update(
        self, key: Array, context: Context, state: State, rollout: Transition
    ) -> tuple[State, Metrics]:
        """Learns from the rollout, between the updates of the two normalisers."""
        rollout = self.clipped(rollout)
        if state.reward_scale is not None:
            scale = state.reward_scale.add(rollout.reward, rollout.done, self.gamma)
            rollout = rollout._replace(reward=scale.normalize(rollout.reward))
            state = state._replace(reward_scale=scale)
        state, metrics = self.learn(key, context, state, rollout)
        # Only now, so that the policy that learned is the one that acted.
        return state._replace(params=self._track(key, context.env, state.params, rollout)), metrics

    def total_loss(self, terms: Metrics) -> Array:
        """The weighted sum of the policy's loss, the critic's loss and the entropy."""
        critic, entropy = terms.get("value_loss", 0.0), terms["entropy"]
        return terms["policy_loss"] + self.value_weight * critic - self.entropy_weight * entropy

    def inputs(self, env: Environment, obs: Array) -> Array:
        """The normaliser takes observations unscaled, since a bound may dwarf their spread."""
        return obs.astype(jnp.float32) if self._normalizes(env) else super().inputs(env, obs)

    def _track(self, key: Array, env: Environment, params: Params, rollout: Transition) -> Params:
        """Counts a rollout into the normaliser, and then into any statistics of the network's."""
        if params.observations is not None:
            moments = params.observations.add(self.inputs(env, rollout.obs))
            params = params._replace(observations=moments)
        if statistics := [name for name in params.network if name != "params"]:
            obs, memory = trees.flatten_rows((rollout.obs, rollout.memory.before))
            inputs, rngs = self._normalized(env, params, obs), streams(key)
            _, changed = self._network(env).apply(
                params.network, inputs, memory, train=True, rngs=rngs, mutable=statistics
            )
            params = params._replace(network={**params.network, **changed})
        return params

    def _normalized(self, env: Environment, params: Params, obs: Array) -> Array:
        inputs = self.inputs(env, obs)
        return inputs if params.observations is None else params.observations.normalize(inputs)

    def _normalizes(self, env: Environment) -> bool:
        # A rare state or pixel would be magnified, and agents then learn worse.
        space = env.observation_space
        is_real = jnp.issubdtype(space.dtype, jnp.floating) and len(space.shape) < 3
        return self.normalize_observations and is_real

    def _network(self, env: Environment) -> networks.ActorCritic:
        space = env.action_space
        return networks.ActorCritic(
            self.torso(env),
            self.dense_layers(),
            space.size,
            continuous=isinstance(space, Box),
            has_critic=self.baseline,
            shared=self.shared,
        )
