"""Actors with continuous actions that learn from replay: DDPG, TD3 and SAC."""
