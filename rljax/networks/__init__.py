"""Flax networks. A torso turns observations into features, and a head turns those into outputs."""

from rljax.networks.actor_critic import POLICY_GAIN, ActorCritic, Network, Outputs
from rljax.networks.convolution import CONVOLUTIONS, ConvNet, fitting_convolutions
from rljax.networks.dense import ACTIVATIONS, MLP
from rljax.networks.inputs import Branches, encode
from rljax.networks.q_network import QNetwork
from rljax.networks.recurrent import GRU

__all__ = [
    "ACTIVATIONS",
    "CONVOLUTIONS",
    "GRU",
    "MLP",
    "POLICY_GAIN",
    "ActorCritic",
    "Branches",
    "ConvNet",
    "Network",
    "Outputs",
    "QNetwork",
    "encode",
    "fitting_convolutions",
]
