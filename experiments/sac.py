"""Trains SAC: python -m experiments.sac --env=Pendulum-v1."""

import rljax

PRESETS: rljax.cli.Presets = {}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.SAC, PRESETS, env="Pendulum-v1")
