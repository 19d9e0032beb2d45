"""Agents whose values are linear in features. With the default, one-hot features, they are tabular.

Sections refer to Sutton and Barto, "Reinforcement Learning: An Introduction", second edition.
"""
