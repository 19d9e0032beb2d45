"""Distributions over actions. Their values and gradients stay finite at the extremes.

Each is a pytree with any batch axes, `...`. A continuous action's `D` numbers are independent,
and its log-probability is their sum.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax import keys, losses

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_WIDEST_LOG_STD = 15.0


class Categorical(NamedTuple):
    """A softmax over actions. One whose logit is -inf is never drawn."""

    logits: Array  # [..., A]

    def sample(self, key: Array) -> Array:
        """Draws actions, `[...]`."""
        return keys.draw(key, jnp.exp(losses.log_probabilities(jnp.float32(self.logits))))

    def mode(self) -> Array:
        """The likeliest actions, `[...]`."""
        return self.logits.argmax(-1).astype(jnp.int32)

    def log_prob(self, action: Array) -> Array:
        """The log-probabilities of actions, `[...]`."""
        return losses.select_action(losses.log_probabilities(self.logits), action)

    def entropy(self) -> Array:
        """The entropy in nats, `[...]`."""
        return losses.softmax_entropy(self.logits)


class Factorised(NamedTuple):
    """K independent choices, each a softmax. A choice of under A options has logits of -inf."""

    logits: Array  # [..., K, A]

    @classmethod
    def of(cls, logits: Array, sizes: tuple[int, ...]) -> Factorised:
        """From the logits of choices of these sizes, end to end: `[..., sum(sizes)]`."""
        options, counts = np.arange(max(sizes)), np.c_[list(sizes)]
        places = np.minimum(counts.cumsum(0) - counts + options, sum(sizes) - 1)
        return cls(jnp.where(options < counts, logits[..., places], -jnp.inf))

    def sample(self, key: Array) -> Array:
        """Draws actions, `[..., K]`."""
        return Categorical(self.logits).sample(key)

    def mode(self) -> Array:
        """The likeliest actions, `[..., K]`."""
        return Categorical(self.logits).mode()

    def log_prob(self, action: Array) -> Array:
        """The log-probabilities, `[...]`, of actions `[..., K]`."""
        return Categorical(self.logits).log_prob(action).sum(-1)

    def entropy(self) -> Array:
        """The entropy in nats, `[...]`."""
        return Categorical(self.logits).entropy().sum(-1)


class Gaussian(NamedTuple):
    """A normal distribution. A `log_std` beyond ±15 counts as ±15."""

    mean: Array  # [..., D]
    log_std: Array  # [..., D] or [D]

    def sample(self, key: Array) -> Array:
        """Draws actions, `[..., D]`. Gradients flow through them."""
        return self.from_noise(jax.random.normal(key, self.mean.shape, self.mean.dtype))

    def from_noise(self, noise: Array) -> Array:
        """The actions that standard normal draws, `[..., D]`, stand for."""
        return self.mean + jnp.exp(self._log_std) * noise

    def mode(self) -> Array:
        """The likeliest actions, `[..., D]`."""
        return self.mean

    def log_prob(self, action: Array) -> Array:
        """The log-densities, `[...]`, of actions `[..., D]`."""
        return self.log_prob_of_noise((action - self.mean) * jnp.exp(-self._log_std))

    def log_prob_of_noise(self, noise: Array) -> Array:
        """`log_prob(from_noise(noise))`, which is exact even where the mean dwarfs the noise."""
        return -(0.5 * jnp.square(noise) + self._log_std + _LOG_SQRT_2PI).sum(-1)

    def entropy(self) -> Array:
        """The entropy in nats, `[...]`."""
        return -self.log_prob_of_noise(jnp.ones_like(self.mean))  # The mean of noise² is 1.

    @property
    def _log_std(self) -> Array:
        return jnp.clip(self.log_std, -_WIDEST_LOG_STD, _WIDEST_LOG_STD)


class TanhGaussian(NamedTuple):
    """The tanh of a `Gaussian`, which lies within ±1 (Haarnoja et al., 2018, appendix C)."""

    mean: Array  # [..., D], before the tanh.
    log_std: Array

    def sample(self, key: Array) -> Array:
        """Draws actions, `[..., D]`. Gradients flow through them."""
        return jnp.tanh(Gaussian(*self).sample(key))

    def from_noise(self, noise: Array) -> Array:
        """The actions that standard normal draws, `[..., D]`, stand for."""
        return jnp.tanh(Gaussian(*self).from_noise(noise))

    def sample_and_log_prob(self, key: Array) -> tuple[Array, Array]:
        """Draws actions, `[..., D]`, with log-densities that are exact where tanh rounds to ±1."""
        normal = Gaussian(*self)
        noise = jax.random.normal(key, self.mean.shape, self.mean.dtype)
        pre_tanh = normal.from_noise(noise)
        return jnp.tanh(pre_tanh), normal.log_prob_of_noise(noise) - _log_slope(pre_tanh)

    def mode(self) -> Array:
        """The actions without noise, `[..., D]`. Strictly, they are the median."""
        return jnp.tanh(self.mean)

    def log_prob(self, action: Array) -> Array:
        """The log-densities, `[...]`, of actions `[..., D]`. ±1 counts as the number inside it."""
        edge = 1 - jnp.finfo(jnp.result_type(action, float)).epsneg
        return self.log_prob_of_pre_tanh(jnp.arctanh(jnp.clip(action, -edge, edge)))

    def log_prob_of_pre_tanh(self, pre_tanh: Array) -> Array:
        """The log-densities, `[...]`, of the actions `tanh(pre_tanh)`, `[..., D]`."""
        return Gaussian(*self).log_prob(pre_tanh) - _log_slope(pre_tanh)


def bounded_log_std(x: Array, low: float, high: float) -> Array:
    """A network's output, squashed into a range. A clip would leave no gradient to come back by."""
    return low + (high - low) * jax.nn.sigmoid(x)


def _log_slope(x: Array) -> Array:
    """Σ log(1 - tanh² x), in a form that does not round to log 0."""
    return 2 * (math.log(2) - jnp.logaddexp(x, -x)).sum(-1)
