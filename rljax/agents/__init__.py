"""Agents: frozen pytrees of hyperparameters with pure `init`, `act` and `update`."""

from rljax.agents.dqn import DQN

__all__ = ["DQN"]
