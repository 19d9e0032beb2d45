"""Convolutions over images, fast on a CPU as well as on a GPU."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rljax._xla.layers import convolve
from rljax.networks.dense import ACTIVATIONS, Layers

# Each layer's filters, kernel size and stride.
type Shapes = tuple[tuple[int, int, int], ...]

CONVOLUTIONS: dict[str, Shapes] = {
    "nature": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),  # Mnih et al. (2015)
    "minatar": ((16, 3, 1),),  # Young and Tian (2019)
    "none": (),
}


def fitting_convolutions(shape: tuple[int, ...]) -> list[str]:
    """The names of those that an observation is large enough for, the deepest first."""

    def fits(layers: Shapes) -> bool:
        side = min(shape[:2]) if len(shape) == 3 else 0
        for _, size, stride in layers:
            side = (side - size) // stride + 1
        return side > 0 or not layers

    return [name for name, layers in CONVOLUTIONS.items() if fits(layers)]


class ConvNet(Layers):
    """Unpadded convolutions, each followed by the activation: `[B, H, W, C]` to `[B, features]`.

    Layer norm is over each pixel's channels.
    """

    layers: Shapes
    activation: str = "relu"
    layer_norm: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        """Images are `[C, H, W, B]` inside. One alone, as under `vmap`, is `[1, H, W, C]`."""
        batch, axis = len(x), int(len(x) == 1)
        x = x if axis else x.swapaxes(0, 3)
        for layer, (filters, size, stride) in enumerate(self.layers):
            inputs = size * size * x.shape[-axis]
            # Centring the weights costs less than centring every pixel.
            weights = self.weights(layer, inputs, filters, centred=self.layer_norm)
            sides = [(side - size) // stride + 1 for side in x.shape[1:3]]
            x = convolve(x, *weights, size, stride, axis)
            x = self.normalize(layer, x, axis) if self.layer_norm else x
            x = ACTIVATIONS[self.activation](x)
            x = x.reshape((1, *sides, filters) if axis else (filters, *sides, batch))
        return x.reshape(1, -1) if axis else jnp.moveaxis(x, 0, 2).reshape(-1, batch).T
