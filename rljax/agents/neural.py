"""What the deep agents share: their network's settings, and how they take a gradient step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import optax
from jax import Array

from rljax import networks, optimizers
from rljax.agents.step_size import Annealed
from rljax.errors import InputError
from rljax.networks import contract
from rljax.networks.torso import streams
from rljax.settings import POSITIVE, UNIT, setting
from rljax.types import Context, Environment, PyTree, Transition, blank_transition

_CONVOLUTIONS = "auto", *networks.CONVOLUTIONS
_UNREACHED = (
    "cannot reach a finished optimizer; pass a function of the rate, such as optimizer=optax.adam"
)


class Learner(NamedTuple):
    """One network's Flax variables, and its optimizer's state."""

    params: PyTree
    opt_state: optax.OptState


class Neural(Annealed):
    """Learns a network by gradient descent, from parallel environments."""

    gamma: float = setting(0.99, "The discount factor.", UNIT)
    reward_clip: float | None = setting(
        None, "Clips rewards to ± this for learning. Reported returns stay unclipped.", POSITIVE
    )
    num_envs: int = setting(10, "Environments that are stepped together.", POSITIVE, static=True)
    rollout_length: int = setting(
        1, "Steps of each environment between rounds of updates.", POSITIVE, static=True
    )
    optimizer: optimizers.Optimizer = setting(
        "adam", "The optax optimizer.", choices=optimizers.OPTIMIZERS
    )
    max_grad_norm: float | None = setting(None, "Clips gradients to this global norm.", POSITIVE)
    convolutions: str = setting(
        "auto",
        "The layers that read a [height, width, channels] image; auto is the first that fits.",
        choices=_CONVOLUTIONS,
    )
    hidden: tuple[int, ...] = setting(
        (64, 64), "Widths of the dense hidden layers.", POSITIVE, static=True
    )
    activation: str = setting("relu", "The layers' activation.", choices=networks.ACTIVATIONS)
    layer_norm: bool = setting(False, "Normalises each layer before its activation.", static=True)
    network: nn.Module | None = setting(None, "A torso in place of those layers.", static=True)
    scale_observations: bool = setting(
        True, "Divides each bounded observation by its larger bound.", static=True
    )

    tracks_statistics = False  # Whether `update` refreshes the statistics that `minimize` leaves.

    def has_action_input(self) -> bool:
        """Whether a network takes actions, and so needs the `hidden` layers after any torso."""
        return False

    def unused_settings(self) -> dict[str, str]:
        """Those of the layers that a user's network replaces."""
        if self.network is None:
            return {}
        dense = [] if self.has_action_input() else ["hidden", "activation", "layer_norm"]
        return dict.fromkeys(["convolutions", *dense], "network=None")

    def check(self, env: Environment) -> None:
        """Refuses a network that cannot read the observations, and a rate that would be ignored."""
        if self.network is not None:
            contract.check_type(self.network)
        if self.has_action_input() and not self.hidden:
            raise InputError(
                f"{type(self).__name__} needs a hidden layer, in which state and action meet"
            )
        optimizer = self.optimizer
        if not (
            isinstance(optimizer, str) or callable(optimizer) or optimizers.is_finished(optimizer)
        ):
            raise InputError(f"optimizer must be a name or one of optax's, not {optimizer!r}")
        shape = env.observation_space.shape
        if self.convolutions not in ("auto", *networks.fitting_convolutions(shape)):
            raise InputError(
                f"convolutions={self.convolutions} needs [height, width, channels] images that "
                f"are large enough, not observations of shape {shape}"
            )
        rate = self.learning_rate, self.learning_rate_decay
        default_rate = type(self).learning_rate, type(self).learning_rate_decay
        if optimizers.is_finished(optimizer) and rate != default_rate:
            raise InputError(f"learning_rate {_UNREACHED}")

    def check_hooks(self) -> None:
        """Refuses a method that a subclass overrides, if these settings would never use it.

        A gradient step calls it as it is traced, before any work. It is no part of `check`, so
        that a saved run with such a fault still loads and acts.
        """
        has_schedule = type(self).current_rate is not Annealed.current_rate
        if has_schedule and optimizers.is_finished(self.optimizer):
            raise InputError(f"{type(self).__name__}'s current_rate {_UNREACHED}")

    def torso(self, env: Environment) -> nn.Module | None:
        """What reads the observation before any dense layers."""
        name = self.convolutions
        if name == "auto":
            name = networks.fitting_convolutions(env.observation_space.shape)[0]
        if self.network is not None or name == "none":
            return self.network
        return networks.ConvNet(networks.CONVOLUTIONS[name], self.activation, self.layer_norm)

    def dense_layers(self, takes_action: bool = False, **options: Any) -> networks.MLP:
        """The layers after the torso. A user's torso needs them only to mix in an action."""
        widths = self.hidden if self.network is None or takes_action else ()
        return networks.MLP(widths, self.activation, self.layer_norm, **options)

    def inputs(self, env: Environment, obs: Array) -> Array:
        """What a network takes for observations with any batch axes."""
        return networks.encode(env.observation_space, obs, self.scale_observations)

    def clipped(self, rollout: Transition) -> Transition:
        """The rollout, with the rewards that are learned from."""
        if self.reward_clip is None:
            return rollout
        return rollout._replace(
            reward=jnp.clip(rollout.reward, -self.reward_clip, self.reward_clip)
        )

    def init_learner(self, key: Array, context: Context, network: nn.Module, *more: Any) -> Learner:
        """Draws the parameters of a network that takes one observation, and any `more` inputs."""
        if self.network is not None:
            contract.check_acting(self.network, self._blank_inputs(context.env, 2))
        params = network.init(key, self._blank_inputs(context.env, 1), *more)
        return Learner(params, self._optimizer(context).init(params["params"]))

    def minimize(
        self, context: Context, learner: Learner, loss_fn: Callable[[PyTree], tuple[Array, Any]]
    ) -> tuple[Learner, Any]:
        """Takes one step down `loss_fn(variables) -> (loss, aux)`, in the weights alone.

        The loss runs the network as it acts, so one that needs its learning mode is refused.
        """
        if self.network is not None:
            mode = contract.check_learning(self.network, self._blank_inputs(context.env, 2))
            cause = f"{type(self).__name__} learns with the network as it acts, so its"
            if mode.is_random:
                raise InputError(f"{cause} dropout or noise would never apply; take that out")
            if mode.has_statistics and not self.tracks_statistics:
                raise InputError(f"{cause} batch statistics would never update; use LayerNorm")
        return self._step(context, learner, loss_fn)

    def descend(
        self,
        key: Array,
        context: Context,
        learner: Learner,
        network: nn.Module,
        obs: Array,
        loss_fn: Callable[[Array], tuple[Array, Any]],
        *more: Array,
    ) -> tuple[Learner, Any]:
        """Takes one step down `loss_fn(outputs) -> (loss, aux)` at `obs` and any `more` inputs.

        The network runs in learning mode, so dropout and noise apply, and statistics change.
        """
        if self.network is not None:
            contract.check_learning(self.network, self._blank_inputs(context.env, len(obs)))
        statistics = [name for name in learner.params if name != "params"]
        inputs, rngs = (self.inputs(context.env, obs), *more), streams(key)

        def of_variables(variables: PyTree) -> tuple[Array, Any]:
            outputs, changed = network.apply(
                variables, *inputs, train=True, rngs=rngs, mutable=statistics
            )
            loss, aux = loss_fn(outputs)
            return loss, (changed, aux)

        (variables, opt_state), (changed, aux) = self._step(context, learner, of_variables)
        return Learner({**variables, **changed}, opt_state), aux

    def _step(
        self, context: Context, learner: Learner, loss_fn: Callable[[PyTree], tuple[Array, Any]]
    ) -> tuple[Learner, Any]:
        self.check_hooks()
        weights, opt_state, aux = optimizers.descend(
            self._optimizer(context),
            lambda weights: loss_fn({**learner.params, "params": weights}),
            learner.params["params"],
            learner.opt_state,
        )
        return Learner({**learner.params, "params": weights}, opt_state), aux

    def _blank_inputs(self, env: Environment, count: int) -> Array:
        obs = blank_transition(env).obs
        return self.inputs(env, jnp.broadcast_to(obs, (count, *obs.shape)))

    def _optimizer(self, context: Context) -> optax.GradientTransformationExtraArgs:
        return optimizers.build(self.optimizer, self.current_rate(context), self.max_grad_norm)
