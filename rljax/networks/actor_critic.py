"""The networks of policies, and of the critics that judge them."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rljax.networks.dense import MLP
from rljax.networks.recurrent import GRU
from rljax.networks.torso import features

# A policy starts out nearly the same in every state (Andrychowicz et al., 2021).
POLICY_GAIN = 0.01


class Network(nn.Module):
    """Any torso, then dense layers, then a linear head: `[B, ...]` to `[B, outputs]`.

    It serves as an actor. Given actions, `[B, D]`, beside the torso's features, it is a critic.
    """

    torso: nn.Module | None
    hidden: MLP
    outputs: int
    gain: float = 1.0  # Of the head's first weights.

    @nn.compact
    def __call__(self, x: Array, action: Array | None = None, train: bool = False) -> Array:
        """Passes `train` on to a torso that takes it."""
        x = features(self.torso, x, train)
        x = self.hidden(x if action is None else jnp.hstack([x, action]))
        self.sow("intermediates", "features", x)
        return MLP((self.outputs,), activation=None, gain=self.gain, name="head")(x)


class Outputs(NamedTuple):
    """What `ActorCritic` makes of `B` observations."""

    actions: Array  # [B, size]: logits, or a Gaussian's means.
    log_std: Array | None  # [size]
    value: Array  # [B]; zero without a critic.
    memory: tuple[Array, ...]  # [B, width] for each GRU.


class ActorCritic(nn.Module):
    """A policy and a state's value. Each is a linear head on a body: torso, layers and any GRU.

    Attributes:
        torso: What reads the observation first, if anything does, as a template.
        hidden: The dense layers, as a template.
        size: The number of actions, or of numbers in a continuous one.
        continuous: Whether there is a learned spread, which is the same in every state.
        has_critic: Whether there is a value.
        shared: Whether the two heads have one body.
    """

    torso: nn.Module | None
    hidden: MLP
    size: int
    continuous: bool
    has_critic: bool = True
    shared: bool = False

    @property
    def bodies(self) -> tuple[str, ...]:
        """Their names."""
        return ("actor", "critic") if self.has_critic and not self.shared else ("actor",)

    @nn.compact
    def __call__(
        self,
        x: Array,
        memory: tuple[Array, ...] = (),
        done: Array | None = None,
        train: bool = False,
    ) -> Outputs:
        """Given a `memory` for each body, it is recurrent, and takes sequences as `GRU` does."""
        ends = []
        for index, name in enumerate(self.bodies):
            torso = self.torso and self.torso.copy(name=f"{name}_torso")
            y = self.hidden.copy(name=f"{name}_layers")(features(torso, x, train))
            ends.append(GRU(name=f"{name}_gru")(y, memory[index], done) if memory else y)
        self.sow("intermediates", "features", ends[0])
        actions = MLP((self.size,), activation=None, gain=POLICY_GAIN, name="actor")(ends[0])
        value = jnp.zeros(len(actions), actions.dtype)
        if self.has_critic:
            value = MLP((1,), activation=None, name="critic")(ends[-1])[:, 0]
        log_std = None
        if self.continuous:
            log_std = self.param("log_std", nn.initializers.zeros, self.size, jnp.float32)
        return Outputs(actions, log_std, value, tuple(ends) if memory else ())
