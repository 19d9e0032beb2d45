import copy
import importlib
import shlex
from pathlib import Path

import pytest

import rljax
from benchmarks import learning, rows
from experiments import dp
from rljax.cli.family import Family
from rljax.cli.flags import ENV_PARAM, Flags
from rljax.cli.request import Command, resolve
from rljax.running.sweep.options import Budget
from rljax.settings import settings_of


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


def test_the_table_of_results_has_a_row_for_every_preset_that_learns_a_policy():
    predictions = {("*", "mc_prediction"), ("Baird", "td0|td_lambda|tdc|lstd|gradient_mc")}
    commands = [row.command.split() for section in rows.SECTIONS.values() for row in section]
    for name in {script for script, *_ in commands}:
        script = importlib.import_module(f"experiments.{name}")
        shared = {} if name not in ("tabular", "linear", "dyna") else dp.PRESETS
        own = script.PRESETS.keys() - shared.keys() - predictions
        family, used = Family({}, {key: {key: 1} for key in own}, ""), set()
        for flags in (flags for first, *flags in commands if first == name):
            given = dict(spelled_out(flag[2:]) for flag in flags)
            default = next(iter(getattr(script, "ALGORITHMS", [name])))
            used |= family.preset(given["env"], given.get("algorithm", default), given).keys()
        assert own == used, name


@pytest.mark.parametrize(
    "path", sorted(Path("experiments/papers").glob("*.flags")), ids=lambda x: x.stem
)
def test_a_papers_flagfile_is_valid_and_leaves_nothing_to_the_preset(path):
    (command,) = (line for line in path.read_text("utf-8").splitlines() if "python -m" in line)
    _, _, _, module, *arguments = shlex.split(command)
    assert f"--flagfile={path.as_posix()}" in arguments
    name, presets = module.rpartition(".")[2], importlib.import_module(module).PRESETS
    (kind,) = (getattr(rljax.agents, x) for x in rljax.agents.__all__ if x.lower() == name)
    flags = Flags()
    flags.add("", ENV_PARAM)
    for owner in kind, Budget, Command:
        flags.define("", owner)
    given = flags.parse(["", *arguments])
    tuned, plain = (resolve(Family({name: kind}, x, ""), given) for x in (presets, {}))
    for setting in settings_of(kind).keys() - plain.grid.agent.unused_settings().keys():
        assert getattr(tuned.grid.agent, setting) == getattr(plain.grid.agent, setting), setting
    assert tuned.budget == copy.replace(plain.budget, num_evals=tuned.budget.num_evals)


def spelled_out(flag):
    if "=" in flag:
        return flag.split("=")
    return (flag[2:], False) if flag.startswith("no") else (flag, True)


def test_regenerating_one_row_keeps_the_others():
    page = learning.PAGE.read_text("utf-8")
    assert learning.updated(page, {}) == page
    changed = learning.updated(page, {"dqn --env=CartPole-v1": [*"abcde"]})
    (line,) = set(changed.splitlines()) - set(page.splitlines())
    assert line == "| `dqn --env=CartPole-v1` | a | b | c | d | e | 500 at 50k |"
