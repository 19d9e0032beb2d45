"""Agents: frozen pytrees of hyperparameters with pure `init`, `act` and `update`."""

from rljax.agents.dqn import DQN, Rainbow
from rljax.agents.linear.batch import LSPI, LSTD
from rljax.agents.linear.eligibility import QLambda, SarsaLambda, TDLambda, TrueOnlineSarsa
from rljax.agents.linear.fitted_q import FittedQ
from rljax.agents.linear.multistep import MonteCarloControl, MonteCarloPrediction, NStepSarsa
from rljax.agents.linear.one_step import DoubleQLearning, ExpectedSarsa, QLearning, Sarsa
from rljax.agents.linear.td import TD0, TDC
from rljax.agents.model_based.alphazero import AlphaZero
from rljax.agents.model_based.dyna import DynaQ, DynaQPlus, PrioritizedSweeping
from rljax.agents.model_based.muzero import MuZero
from rljax.agents.model_based.pets import PETS
from rljax.agents.off_policy.ddpg import DDPG, TD3
from rljax.agents.off_policy.sac import SAC
from rljax.agents.on_policy.a2c import A2C
from rljax.agents.on_policy.ppo import PPO
from rljax.agents.on_policy.reinforce import REINFORCE
from rljax.agents.pqn import PQN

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
