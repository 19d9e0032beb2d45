"""Dense layers, with layer norm and learned noise as options."""

import itertools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rljax._xla.arrays import barrier, written_out
from rljax._xla.layers import affine, feature_axis

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": nn.relu,
    "silu": nn.silu,
    "tanh": nn.tanh,
}


class Layers(nn.Module):
    """The parts of a layer, on a matrix whose features run along `axis`: 0 or 1.

    Weights and biases start uniform in ±1/√inputs, as in PyTorch. With Flax's zero biases every
    ReLU bends at the origin, and DQN is much less reliable.
    """

    def weights(
        self, layer: int, inputs: int, width: int, centred: bool = False, gain: float = 1.0
    ) -> tuple[Array, Array]:
        """A kernel, `[inputs, width]`, and a bias. If `centred`, their outputs have mean zero."""
        kernel = self.param(f"kernel_{layer}", _uniform, (inputs, width), gain * inputs**-0.5)
        bias = self.param(f"bias_{layer}", _uniform, (width,), gain * inputs**-0.5)
        if centred:
            return kernel - kernel.mean(1, keepdims=True), bias - bias.mean()
        return kernel, bias

    def normalize(self, layer: int, x: Array, axis: int) -> Array:
        """Layer norm (Ba et al., 2016) of features that already have mean zero."""
        scale = self.param(f"scale_{layer}", nn.initializers.ones, x.shape[axis], jnp.float32)
        shift = self.param(f"shift_{layer}", nn.initializers.zeros, x.shape[axis], jnp.float32)
        x *= jax.lax.rsqrt(jnp.square(x).mean(axis, keepdims=True) + 1e-6)
        return x * jnp.expand_dims(scale, 1 - axis) + jnp.expand_dims(shift, 1 - axis)


class MLP(Layers):
    """Dense layers, each followed by the activation if there is one: `[B, ...]` to `[B, width]`.

    If `noisy`, each weight has factorised Gaussian noise of a learned size (Fortunato et al.,
    2018). It is drawn once for each call that has a `"noise"` key, and is zero in other calls.
    """

    widths: tuple[int, ...]
    activation: str | None = "relu"
    layer_norm: bool = False
    noisy: bool = False
    gain: float = 1.0  # Scales the first weights.
    initial_noise: float = 0.5  # σ₀, which the paper divides by √inputs.
    bfloat16: bool = False  # Whether wide layers round their factors to that before multiplying.

    @nn.compact
    def __call__(self, x: Array) -> Array:
        """Flattens each input and passes it through the layers."""
        x = x.reshape(len(x), -1).astype(jnp.result_type(x, 0.0))
        sizes = x.shape[1], *self.widths
        axis = feature_axis(len(x), sizes)
        x = x if axis else x.T
        for layer, (inputs, width) in enumerate(itertools.pairwise(sizes)):
            weights = self.weights(layer, inputs, width, gain=self.gain)
            if self.noisy:
                y = self._noisy(layer, x, *weights, axis)
            else:
                y = affine(x, *weights, axis, self.bfloat16)
            if self.layer_norm:
                y = self.normalize(layer, y - y.mean(axis, keepdims=True), axis)
            x = ACTIVATIONS[self.activation](y) if self.activation else y
        if not self.activation:  # Or the loss's gradient is worked out again for each input.
            x = barrier(x)
        return x if axis else x.T

    def _noisy(self, layer: int, x: Array, kernel: Array, bias: Array, axis: int) -> Array:
        start = nn.initializers.constant(self.initial_noise * len(kernel) ** -0.5, jnp.float32)
        kernel_noise = self.param(f"kernel_noise_{layer}", start, kernel.shape)
        bias_noise = self.param(f"bias_noise_{layer}", start, bias.shape)
        if not self.has_rng("noise"):
            return affine(x, kernel, bias, axis, self.bfloat16)
        normal = jax.random.normal(self.make_rng("noise"), (sum(kernel.shape),), jnp.float32)
        factors = written_out(jnp.sign(normal) * jnp.sqrt(jnp.abs(normal)))
        before, after = jnp.split(factors, [len(kernel)])
        bias += bias_noise * after
        if x.shape[1 - axis] == 1:  # Under vmap, this spares each environment a kernel of its own.
            return x @ kernel + (x * before) @ kernel_noise * after + bias
        return affine(
            x, kernel + kernel_noise * jnp.outer(before, after), bias, axis, self.bfloat16
        )


def _uniform(key: Array, shape: tuple[int, ...], bound: float) -> Array:
    return jax.random.uniform(key, shape, jnp.float32, -bound, bound)
