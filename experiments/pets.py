"""Trains PETS: python -m experiments.pets --env=Pendulum-v1."""

import rljax

PRESETS: rljax.cli.Presets = {}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.PETS, PRESETS, env="Pendulum-v1")
