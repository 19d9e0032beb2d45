"""The parts that agents are made of: groups of settings, and functions that agents call."""
