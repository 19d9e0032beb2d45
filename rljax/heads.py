"""What a Q-network's outputs mean: each action's mean return, or a distribution of returns.

Outputs are `[B, A, size]`. A head's `loss` takes them with the step, the target network's head and
outputs, and the values, `[B, A]`, that pick the next action. It returns each step's loss and its
error for prioritized replay, `[B]`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import losses

type ActionRewardDiscount = tuple[Array, Array, Array]


class Scalar(NamedTuple):
    """The mean return (Mnih et al., 2015)."""

    td_loss: Callable[..., Array]  # Takes the arguments of `losses.double_q_learning`.

    def values(self, outputs: Array) -> Array:
        """The outputs themselves."""
        return outputs[..., 0]

    def loss(
        self,
        outputs: Array,
        step: ActionRewardDiscount,
        target_head: Any,
        targets: Array,
        selector: Array,
    ) -> tuple[Array, Array]:
        """A loss on the TD error."""
        arguments = outputs[..., 0], *step, targets[..., 0], selector
        return self.td_loss(*arguments), jnp.abs(losses.double_q_learning(*arguments))


class Categorical(NamedTuple):
    """The logits of evenly spaced returns: C51 (Bellemare et al., 2017)."""

    low: ArrayLike
    high: ArrayLike
    size: int

    @property
    def atoms(self) -> Array:
        """The returns, `[size]`."""
        return jnp.linspace(self.low, self.high, self.size, dtype=jnp.float32)

    def values(self, outputs: Array) -> Array:
        """The distributions' means."""
        return (jax.nn.softmax(outputs) * self.atoms).sum(-1)

    def loss(
        self,
        outputs: Array,
        step: ActionRewardDiscount,
        target_head: Any,
        targets: Array,
        selector: Array,
    ) -> tuple[Array, Array]:
        """The cross-entropy. The target's atoms are narrower if these have grown since its copy."""
        loss = losses.categorical_double_q_learning(
            self.atoms, outputs, *step, target_head.atoms, targets, selector
        )
        return loss, loss


class Quantile(NamedTuple):
    """The returns at evenly spaced quantiles: QR-DQN (Dabney et al., 2018)."""

    huber_delta: float
    size: int

    def values(self, outputs: Array) -> Array:
        """The distributions' means."""
        return outputs.mean(-1)

    def loss(
        self,
        outputs: Array,
        step: ActionRewardDiscount,
        target_head: Any,
        targets: Array,
        selector: Array,
    ) -> tuple[Array, Array]:
        """The quantile Huber loss."""
        taus = (jnp.arange(self.size, dtype=jnp.float32) + 0.5) / self.size
        loss = losses.quantile_q_learning(
            outputs.mT, taus, *step, selector[:, None], targets.mT, self.huber_delta
        )
        return loss, loss


type Head = Scalar | Categorical | Quantile
