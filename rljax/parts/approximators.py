"""What the deep agents share: their settings, and a network that reads observations.

A deep agent's `params` is a dict. The optimizer changes its entry `"params"`, which holds Flax's
weights. Every other entry is state that is saved with them, such as batch statistics.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rljax import networks, trees
from rljax.errors import InputError
from rljax.networks import contract
from rljax.networks.torso import STATISTICS, streams
from rljax.parts import units
from rljax.parts.optimizers import OptimizerSettings
from rljax.settings import POSITIVE, UNIT, setting
from rljax.types import Environment, PyTree, Transition, blank_transition

_CONVOLUTIONS = "auto", *networks.CONVOLUTIONS
_BRANCH_WIDTH = 64


class DeepSettings(units.InputSettings, OptimizerSettings):
    """The discount, the rollout's shape and the network's layers."""

    gamma: float = setting(0.99, "The discount factor.", UNIT)
    reward_clip: float | None = setting(
        None, "Clips rewards to ± this for learning. Reported returns stay unclipped.", POSITIVE
    )
    num_envs: int = setting(10, "Environments that are stepped together.", POSITIVE, static=True)
    rollout_length: int = setting(
        1, "Steps of each environment between rounds of updates.", POSITIVE, static=True
    )
    convolutions: str = setting(
        "auto",
        "The layers that read a [height, width, channels] image; auto takes nature or minatar.",
        choices=_CONVOLUTIONS,
    )
    hidden: tuple[int, ...] = setting(
        (64, 64), "Widths of the dense hidden layers.", POSITIVE, static=True
    )
    activation: str = setting("relu", "The layers' activation.", choices=networks.ACTIVATIONS)
    layer_norm: bool = setting(False, "Normalises each layer before its activation.", static=True)
    network: nn.Module | None = setting(None, "A torso in place of those layers.", static=True)
    precision: str = setting(
        "auto",
        "Of the products in rljax's wide layers; auto takes bfloat16 where it should pay.",
        choices=("auto", "float32", "bfloat16"),
    )

    action_input = False  # Whether a network takes actions, and so needs layers after any torso.
    # Whether precision=auto may round. That can hide the small gaps between actions' values.
    scores_hold_in_bfloat16 = False

    def unused_settings(self) -> dict[str, str]:
        """Those of the layers that a user's network replaces."""
        dense = [] if self.action_input else ["hidden", "activation", "layer_norm"]
        replaced = [] if self.network is None else ["convolutions", *dense]
        return super().unused_settings() | dict.fromkeys(replaced, "network=None")

    def check(self, env: Environment) -> None:
        """Refuses a network that cannot read the observations."""
        super().check(env)
        if self.network is not None:
            contract.check_type(self.network)
        if self.action_input and not self.hidden:
            raise InputError(
                f"{type(self).__name__} needs a hidden layer, in which state and action meet"
            )
        shapes = [leaf.shape for leaf in jax.tree.leaves(env.observation_space)]
        fitting = [name for shape in shapes for name in networks.fitting_convolutions(shape)]
        if self.convolutions not in ("auto", *fitting):
            raise InputError(
                f"convolutions={self.convolutions} needs [height, width, channels] images that "
                f"are large enough, not observations of shape {', '.join(map(str, shapes))}"
            )


def torso(agent: DeepSettings, env: Environment) -> nn.Module | None:
    """What reads the observation before any dense layers."""

    def convolutions(shape: tuple[int, ...]) -> nn.Module | None:
        fitting = networks.fitting_convolutions(shape)
        layers = networks.CONVOLUTIONS[
            agent.convolutions if agent.convolutions in fitting else fitting[0]
        ]
        options = agent.activation, agent.layer_norm, agent.precision == "bfloat16"
        return networks.ConvNet(layers, *options) if layers else None

    leaves, structure = jax.tree.flatten(env.observation_space)
    images = tuple(convolutions(leaf.shape) for leaf in leaves)
    if agent.network is not None or not any(images):
        return agent.network
    if jax.tree_util.treedef_is_leaf(structure):
        return images[0]
    return networks.Branches(
        images, networks.MLP((_BRANCH_WIDTH,), agent.activation, agent.layer_norm)
    )


def dense_layers(agent: DeepSettings, takes_action: bool = False, **options: Any) -> networks.MLP:
    """The layers after the torso. A user's torso needs them only to mix in an action."""
    widths = agent.hidden if agent.network is None or takes_action else ()
    options["bfloat16"] = agent.precision == "bfloat16"
    return networks.MLP(widths, agent.activation, agent.layer_norm, **options)


def clip_rewards(agent: DeepSettings, rollout: Transition) -> Transition:
    """The rollout, with the rewards that are learned from."""
    if agent.reward_clip is None:
        return rollout
    return rollout._replace(reward=jnp.clip(rollout.reward, -agent.reward_clip, agent.reward_clip))


@dataclasses.dataclass(frozen=True)
class Approximator:
    """A Flax module as a function of `params`, observations `[B, ...]` and any `more` inputs."""

    module: nn.Module
    agent: DeepSettings
    env: Environment

    def init(self, key: Array, *more: Any) -> PyTree:
        """Draws `params`, with any normaliser. Any `more` inputs are a batch of one."""
        if self.agent.network is not None:
            contract.check_acting(self.agent.network, self._blank_inputs(2))
        variables = dict(self.module.init(key, self._blank_inputs(1), *more))
        return variables | units.observation_statistics(self.agent, self.env)

    def __call__(self, params: PyTree, obs: PyTree, *more: Any, key: Array | None = None) -> Any:
        """The outputs in acting mode. Noisy layers have noise only if there is a key."""
        return self._apply(params, obs, *more, rngs={} if key is None else {"noise": key})

    def learning(self, key: Array, params: PyTree, obs: PyTree, *more: Any) -> Any:
        """The outputs in learning mode, with dropout, noise and the batch's own statistics."""
        return self._learn(key, params, obs, *more)[0]

    def features(self, params: PyTree, obs: PyTree, *more: Any) -> Array:
        """What the head reads, `[B, features]`, in acting mode."""
        _, noted = self._apply(params, obs, *more, mutable=["intermediates"])
        return noted["intermediates"]["features"][0]

    def track(self, key: Array, params: PyTree, obs: PyTree, *more: Any) -> PyTree:
        """`params`, with the batch counted into any statistics that a user's torso keeps."""
        if self.agent.network is None:
            return params
        return params | self._learn(key, params, obs, *more)[1]

    def blank_obs(self, count: int = 1) -> PyTree:
        """A batch of observations of zeros, with which to draw the weights of further layers."""
        obs = blank_transition(self.env).obs
        return jax.tree.map(lambda x: jnp.broadcast_to(x, (count, *x.shape)), obs)

    def refuse_learning_mode(self, allow_statistics: bool = False) -> None:
        """For an agent that learns in acting mode. It is not in `check`, so saved runs load."""
        if self.agent.network is not None:
            mode = contract.check_learning(self.agent.network, self._blank_inputs(2))
            cause = f"{type(self.agent).__name__} learns with the network as it acts, so its"
            if mode.is_random:
                raise InputError(f"{cause} dropout or noise would never apply; take that out")
            if mode.has_statistics and not allow_statistics:
                raise InputError(f"{cause} batch statistics would never update; use LayerNorm")

    def inputs(self, params: PyTree, obs: PyTree) -> PyTree:
        """What the module takes for observations with any batch axes."""
        return units.inputs(self.agent, self.env, params, obs)

    def _learn(self, key: Array, params: PyTree, obs: PyTree, *more: Any) -> tuple[Any, PyTree]:
        if self.agent.network is not None:
            contract.check_learning(self.agent.network, self._blank_inputs(trees.length(obs)))
        return self._apply(params, obs, *more, train=True, rngs=streams(key), mutable=STATISTICS)

    def _apply(self, params: PyTree, obs: PyTree, *more: Any, **options: Any) -> Any:
        variables = {name: x for name, x in params.items() if isinstance(x, Mapping)}
        return self.module.apply(variables, self.inputs(params, obs), *more, **options)

    def _blank_inputs(self, count: int) -> PyTree:
        return self.inputs({}, self.blank_obs(count))
