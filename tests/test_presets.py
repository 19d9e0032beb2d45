import importlib

import pytest

import rljax
from rljax.cli.family import Family
from rljax.cli.request import resolve
from rljax.settings import settings_of
from rljax.sweep.options import Budget


@pytest.mark.parametrize("name", ["REINFORCE", "A2C", "PPO", "DDPG", "TD3", "SAC"])
def test_every_environment_that_a_policy_fits_has_a_valid_preset(name):
    kind, script = (
        getattr(rljax.agents, name),
        importlib.import_module(f"experiments.{name.lower()}"),
    )
    family = Family({name: kind}, script.PRESETS, "")
    for preset in script.PRESETS.values():
        assert preset.keys() <= settings_of(kind).keys() | settings_of(Budget).keys()
    fitting = [env for env in rljax.envs.names() if not env.startswith("Probe")]
    if "tau" in settings_of(kind):
        fitting = ["Pendulum-v1", "MountainCarContinuous-v0"]
    for env in fitting:
        assert family.preset(env, name, {}) or (name, env) == ("PPO", "CartPole-v1")
        assert type(resolve(family, {"env": env}).grid.agent) is kind


@pytest.mark.parametrize("name", ["PETS", "AlphaZero", "MuZero"])
def test_the_planners_presets_are_valid(name):
    kind, script = (
        getattr(rljax.agents, name),
        importlib.import_module(f"experiments.{name.lower()}"),
    )
    for preset in script.PRESETS.values():
        assert preset.keys() <= settings_of(kind).keys() | settings_of(Budget).keys()
    for env in "CartPole", "Acrobot", "MinAtar/Breakout":
        assert (
            type(resolve(Family({name: kind}, script.PRESETS, ""), {"env": env}).grid.agent) is kind
        )
