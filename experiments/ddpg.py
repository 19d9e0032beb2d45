"""Trains DDPG: python -m experiments.ddpg --env=Pendulum-v1."""

import rljax

PRESETS: rljax.cli.Presets = {}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.DDPG, PRESETS, env="Pendulum-v1")
