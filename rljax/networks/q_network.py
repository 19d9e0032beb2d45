"""The Q-network, in its plain, dueling and state-action forms."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rljax.networks.dense import MLP
from rljax.networks.torso import features


class QNetwork(nn.Module):
    """Any torso, then dense layers, then a linear head: `[B, ...]` to `[B, A, size]`.

    Attributes:
        torso: What reads the observation first, if anything does.
        hidden: The dense layers, as a template.
        num_actions: A.
        size: The outputs for each action: one value, or a distribution.
        dueling: Whether the last dense layer splits into a state's value and each action's
            advantage (Wang et al., 2016).
        action_input: Whether the dense layers take a one-hot action beside the state and give one
            action's outputs, so that each action needs a pass of its own.
    """

    torso: nn.Module | None
    hidden: MLP
    num_actions: int
    size: int = 1
    dueling: bool = False
    action_input: bool = False

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        """Passes `train` on to a torso that takes it, as dropout and batch norm need."""
        x = features(self.torso, x, train)
        widths, actions = self.hidden.widths, self.num_actions
        shared = 0 if self.action_input else len(widths) - self.dueling

        def stream(name: str, x: Array, outputs: int) -> Array:
            x = self.hidden.copy(widths=widths[shared:], name=f"{name}_layers")(x)
            head = self.hidden.copy(widths=(outputs,), activation=None, layer_norm=False, name=name)
            return head(x)

        x = self.hidden.copy(widths=widths[:shared], name="layers")(x)
        self.sow("intermediates", "features", x)
        if self.action_input:
            one_hot = jnp.tile(jnp.eye(actions, dtype=x.dtype), (len(x), 1))
            pairs = jnp.hstack([x.repeat(actions, 0), one_hot])
            q = stream("head", pairs, self.size)
        else:
            q = stream("head", x, actions * self.size)
        q = q.reshape(len(x), actions, self.size)
        if self.dueling:
            return stream("value", x, self.size)[:, None] + q - q.mean(1, keepdims=True)
        return q
