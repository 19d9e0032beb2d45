"""Stochastic policies that learn from their own latest experience: REINFORCE, A2C and PPO."""
