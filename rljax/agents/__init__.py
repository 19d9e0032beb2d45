"""Agents: frozen pytrees of hyperparameters with pure `init`, `act` and `update`."""

from rljax.agents.a2c import A2C
from rljax.agents.alphazero import AlphaZero
from rljax.agents.ddpg import DDPG, TD3
from rljax.agents.dqn import DQN, Rainbow
from rljax.agents.dyna import DynaQ, DynaQPlus, PrioritizedSweeping
from rljax.agents.eligibility import QLambda, SarsaLambda, TDLambda, TrueOnlineSarsa
from rljax.agents.fitted_q import FittedQ
from rljax.agents.least_squares import LSPI, LSTD
from rljax.agents.monte_carlo import MonteCarloControl, MonteCarloPrediction
from rljax.agents.muzero import MuZero
from rljax.agents.pets import PETS
from rljax.agents.ppo import PPO
from rljax.agents.pqn import PQN
from rljax.agents.q_learning import DoubleQLearning, QLearning
from rljax.agents.reinforce import REINFORCE
from rljax.agents.sac import SAC
from rljax.agents.sarsa import ExpectedSarsa, NStepSarsa, Sarsa
from rljax.agents.td import TD0, TDC

__all__ = [
    "A2C",
    "DDPG",
    "DQN",
    "LSPI",
    "LSTD",
    "PETS",
    "PPO",
    "PQN",
    "REINFORCE",
    "SAC",
    "TD0",
    "TD3",
    "TDC",
    "AlphaZero",
    "DoubleQLearning",
    "DynaQ",
    "DynaQPlus",
    "ExpectedSarsa",
    "FittedQ",
    "MonteCarloControl",
    "MonteCarloPrediction",
    "MuZero",
    "NStepSarsa",
    "PrioritizedSweeping",
    "QLambda",
    "QLearning",
    "Rainbow",
    "Sarsa",
    "SarsaLambda",
    "TDLambda",
    "TrueOnlineSarsa",
]
