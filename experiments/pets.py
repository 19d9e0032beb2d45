"""Trains PETS: python -m experiments.pets --env=Pendulum-v1."""

import rljax

# The agent's own defaults are the preset for Pendulum. Each evaluated step is a whole search.
PRESETS: rljax.cli.Presets = {
    "*": {"total_steps": 2000, "eval_episodes": 8, "num_evals": 1, "num_logs": 10},
    # It must see the cart leave the track several times, and look far enough ahead to brake.
    "*CartPole-v1": {
        "total_steps": 8000,
        "horizon": 60,
        "noise_correlation": 0.0,
        "hidden": (32, 32),
        "ensemble_size": 3,
    },
    # Its only signal is the episode's end, which random actions seldom reach.
    "*Acrobot-v1": {
        "total_steps": 8000,
        "learning_starts": 4000,
        "horizon": 40,
        "population_size": 24,
        "ensemble_size": 3,
    },
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.PETS, PRESETS, env="Pendulum-v1")
