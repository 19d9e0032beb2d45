"""Convolutions over images, fast on a CPU as well as on a GPU."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rljax._xla.convolutions import convolve
from rljax._xla.layers import convolve_small
from rljax.networks.dense import ACTIVATIONS, Layers

# Each layer's filters, kernel size and stride.
type Shapes = tuple[tuple[int, int, int], ...]

CONVOLUTIONS: dict[str, Shapes] = {
    "nature": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),  # Mnih et al. (2015)
    "small": ((16, 8, 4), (32, 4, 2)),  # Mnih et al. (2013)
    "tiny": ((16, 6, 6), (32, 4, 2)),
    "minatar": ((16, 3, 1),),  # Young and Tian (2019)
    "none": (),
}
_ONLY_IF_NAMED = "small", "tiny"
_SMALL_PATCH = 128  # The inputs of one filter, up to which a plain product is the faster.


def fitting_convolutions(shape: tuple[int, ...]) -> list[str]:
    """The names of those that an observation is large enough for. `auto` takes the first."""

    def fits(layers: Shapes) -> bool:
        side = min(shape[:2]) if len(shape) == 3 else 0
        for _, size, stride in layers:
            side = (side - size) // stride + 1
        return side > 0 or not layers

    names = [name for name, layers in CONVOLUTIONS.items() if fits(layers)]
    return sorted(names, key=lambda name: name in _ONLY_IF_NAMED)


class ConvNet(Layers):
    """Unpadded convolutions, each followed by the activation: `[B, H, W, C]` to `[B, features]`.

    Layer norm is over each pixel's channels.
    """

    layers: Shapes
    activation: str = "relu"
    layer_norm: bool = False
    bfloat16: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        """Small images are `[C, H, W, B]` inside, unless there is only one, as under `vmap`."""
        is_small = max(size for _, size, _ in self.layers) ** 2 * x.shape[-1] <= _SMALL_PATCH
        is_small &= len(self.layers) == 1
        batch, axis = len(x), int(len(x) == 1 or not is_small)
        x = x if axis else x.swapaxes(0, 3)
        for layer, (filters, size, stride) in enumerate(self.layers):
            inputs = size * size * x.shape[-axis]
            # Centring the weights costs less than centring every pixel.
            kernel, bias = self.weights(layer, inputs, filters, centred=self.layer_norm)
            sides = [(side - size) // stride + 1 for side in x.shape[1:3]]
            if is_small:
                x = convolve_small(x, kernel, bias, size, stride, axis)
            else:
                kernel = kernel.reshape(size, size, -1, filters)
                x = convolve(x, kernel, (stride, stride), bfloat16=self.bfloat16)
                x = x.reshape(-1, filters) + bias[None]
            x = self.normalize(layer, x, axis) if self.layer_norm else x
            x = ACTIVATIONS[self.activation](x)
            x = x.reshape((batch, *sides, filters) if axis else (filters, *sides, batch))
        return x.reshape(batch, -1) if axis else jnp.moveaxis(x, 0, 2).reshape(-1, batch).T
