"""Agents that plan in a model: Dyna, PETS, AlphaZero and MuZero."""
