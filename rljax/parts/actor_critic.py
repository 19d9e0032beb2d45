"""What REINFORCE, A2C and PPO share: a stochastic policy, its critic and their normalisers."""

import dataclasses
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import distributions, networks, spaces, trees
from rljax.errors import InputError
from rljax.parts import policies, units
from rljax.parts.approximators import Approximator, DeepSettings, clip_rewards, dense_layers, torso
from rljax.parts.bootstrap import next_values
from rljax.parts.normalizers import RewardScale
from rljax.settings import NON_NEGATIVE, POSITIVE, UNIT, setting
from rljax.spaces import Box, MultiDiscrete
from rljax.types import Context, Environment, PyTree, Transition

type Distribution = distributions.Categorical | distributions.Factorised | distributions.Gaussian
type Recurrent = tuple[Array, ...]  # Each GRU's memory; empty without any.


class ActorCriticSettings(DeepSettings):
    """A softmax over discrete actions or a Gaussian over continuous ones, and a state's value."""

    activation = "tanh"
    max_grad_norm = 0.5
    learning_rate = 2e-3

    entropy_weight: float = setting(0.001, "The bonus for the policy's entropy.", NON_NEGATIVE)
    value_weight: float = setting(0.5, "The weight of the critic's loss.", NON_NEGATIVE)
    initial_std: float = setting(
        1.0, "A continuous action's first spread, where its bounds are ±1.", POSITIVE
    )
    shared: bool = setting(False, "The actor and the critic share their layers.", static=True)
    normalize_rewards: bool = setting(
        True, "Divides rewards by the running size of their discounted sums.", static=True
    )

    takes_multi_discrete = has_stochastic_policy = True

    def check(self, env: Environment) -> None:
        """Refuses settings that this environment would leave unused."""
        super().check(env)
        # A PPO that was saved in format 1 has the second of these, whatever its actions.
        usual = type(self).initial_std, ActorCriticSettings.initial_std
        if not isinstance(env.action_space, Box) and self.initial_std not in usual:
            raise InputError("initial_std has no effect without continuous actions")


class AdvantageSettings(ActorCriticSettings):
    """Generalized advantage estimation (Schulman et al., 2016), and a memory of the episode."""

    lambda_: float = setting(0.95, "GAE's λ: from TD errors at 0 to whole returns at 1.", UNIT)
    normalize_advantages: bool = setting(
        False, "Gives each update's advantages a mean of 0 and deviation of 1.", static=True
    )
    recurrent: bool = setting(False, "Adds a GRU, which remembers the episode.", static=True)
    recurrent_size: int = setting(32, "The GRU's width.", POSITIVE, static=True)

    def unused_settings(self) -> dict[str, str]:
        """The width of a GRU that is not there."""
        unused = {} if self.recurrent else {"recurrent_size": "recurrent"}
        return super().unused_settings() | unused


class OnPolicyState(NamedTuple):
    """All that A2C or PPO learns and stores."""

    params: PyTree  # With the observations' normaliser, so that a saved policy keeps it.
    opt_state: optax.OptState
    reward_scale: RewardScale | None


class Memory(NamedTuple):
    """What `act` notes of one step."""

    sample: Array  # The action as it was drawn: if continuous, unclipped and in the unit box.
    log_prob: Array
    before: Recurrent
    after: Recurrent


class Steps(NamedTuple):
    """Steps to learn from, `[time, sequence]`. A loss receives them flat, `[B]`, time first."""

    obs: PyTree
    action: Array  # As it was drawn.
    reward: Array  # Clipped and scaled, as the values are.
    next_obs: PyTree
    done: Array
    memory: Recurrent  # Before each step or, once they are flat, before each sequence.
    log_prob: Array  # Under the policy that acted.
    value: Array  # By the critic of that time.
    advantage: Array

    @classmethod
    def of(cls, rollout: Transition, value: Array, advantage: Array) -> Self:
        """A rollout's steps. Without a memory, each is a sequence of its own."""
        (sample, log_prob, memory, _), (obs, _, reward, next_obs, *_) = rollout.memory, rollout
        steps = cls(obs, sample, reward, next_obs, rollout.done, memory, log_prob, value, advantage)
        return steps if memory else jax.tree.map(lambda x: x[None], trees.flatten_rows(steps))

    def flat(self, sequences: Array | slice = slice(None)) -> Self:
        """Some of the sequences, as a loss receives them."""
        chosen = jax.tree.map(lambda x: x[:, sequences], self)
        return trees.flatten_rows(chosen)._replace(memory=tuple(x[0] for x in chosen.memory))

    @property
    def target(self) -> Array:
        """What the critic learns: the λ-return."""
        return jax.lax.stop_gradient(self.value + self.advantage)


@dataclasses.dataclass(frozen=True)
class ActorCritic(Approximator):
    """The network of a policy and of its critic."""

    module: networks.ActorCritic
    agent: ActorCriticSettings
    recurrent_size: int

    @classmethod
    def of(
        cls, agent: ActorCriticSettings, env: Environment, has_critic: bool, recurrent_size: int = 0
    ) -> Self:
        """The one that an agent's settings describe."""
        options = env.action_space.size, isinstance(env.action_space, Box), has_critic, agent.shared
        module = networks.ActorCritic(torso(agent, env), dense_layers(agent), *options)
        return cls(module, agent, env, recurrent_size)

    def init(self, key: Array, *_: PyTree) -> PyTree:
        """Draws `params`, with any normaliser."""
        return super().init(key, trees.as_row(self.blank_memory().after))

    def blank_memory(self) -> Memory:
        """The memory with which an episode starts: zeros."""
        module, width = self.module, self.recurrent_size
        sample = spaces.zeros(self.env.action_space)
        sample = jnp.zeros(module.size, jnp.float32) if module.continuous else sample
        blank = (jnp.zeros(width, jnp.float32),) * len(module.bodies) if width else ()
        return Memory(sample, jnp.float32(0), blank, blank)

    def predict(
        self, params: PyTree, obs: PyTree, memory: Recurrent = (), done: Array | None = None
    ) -> tuple[Distribution, Array, Recurrent]:
        """The policy, the values `[B]` and the next memories, at observations `[B, ...]`.

        A recurrent network also takes its memories, `[N, width]`. The observations are then N
        sequences, time first, and `done`, `[B]`, marks the last step of each episode.
        """
        actions, log_std, value, memory = self(params, obs, memory, done)
        if log_std is not None:
            log_std += jnp.log(self.agent.initial_std)
            return distributions.Gaussian(actions, log_std), value, memory
        logits = policies.mask_values(actions, jax.vmap(self.env.action_mask)(obs))
        if isinstance(space := self.env.action_space, MultiDiscrete):
            return distributions.Factorised.of(logits, space.sizes), value, memory
        return distributions.Categorical(logits), value, memory

    def act(
        self, key: Array, context: Context, params: PyTree, memory: Memory, obs: PyTree
    ) -> tuple[Array, Memory]:
        """Draws an action in training, and takes the likeliest in evaluation."""
        policy, _, after = self.predict(params, trees.batch_of_one(obs), trees.as_row(memory.after))
        samples = policy.sample(key) if context.samples else policy.mode()
        noted = Memory(samples[0], policy.log_prob(samples)[0], memory.after, trees.only_row(after))
        space = self.env.action_space
        return space.from_unit(samples[0]) if isinstance(space, Box) else samples[0], noted

    def values(self, params: PyTree, rollout: Transition) -> tuple[Array, Array]:
        """The critic's values before and after each step of a rollout, `[time, env]`."""
        _, v_tm1, _ = self.predict(
            params, *trees.flatten_rows((rollout.obs, rollout.memory.before))
        )
        v_tm1 = v_tm1.reshape(rollout.reward.shape)
        return v_tm1, next_values(
            rollout, v_tm1, lambda step: self.predict(params, step.next_obs, step.memory.after)[1]
        )

    def normalized_by(self, key: Array, params: PyTree, rollout: Transition) -> PyTree:
        """Counts a rollout into the normaliser, and then into any statistics of a user's torso.

        Call it after learning, so that the policy that learns is the one that acted.
        """
        self.refuse_learning_mode(allow_statistics=True)
        params = params | units.count_in(params, rollout)
        return self.track(key, params, *trees.flatten_rows((rollout.obs, rollout.memory.before)))


def first_reward_scale(agent: ActorCriticSettings) -> RewardScale | None:
    """The rewards' normaliser, if there is one, before any reward."""
    return RewardScale.empty(agent.num_envs) if agent.normalize_rewards else None


def scale_rewards(
    agent: ActorCriticSettings, scale: RewardScale | None, rollout: Transition
) -> tuple[RewardScale | None, Transition]:
    """Clips a rollout's rewards, counts them into any normaliser, and divides them by it."""
    rollout = clip_rewards(agent, rollout)
    if scale is None:
        return None, rollout
    scale = scale.add(rollout.reward, rollout.done, agent.gamma)
    return scale, rollout._replace(reward=scale.normalize(rollout.reward))
