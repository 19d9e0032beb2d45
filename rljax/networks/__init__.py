"""Flax networks. A torso turns observations into features, and a head turns those into outputs."""

from rljax.networks.convolution import CONVOLUTIONS, ConvNet, fitting_convolutions
from rljax.networks.dense import ACTIVATIONS, MLP
from rljax.networks.inputs import encode
from rljax.networks.q_network import QNetwork

__all__ = [
    "ACTIVATIONS",
    "CONVOLUTIONS",
    "MLP",
    "ConvNet",
    "QNetwork",
    "encode",
    "fitting_convolutions",
]
