"""Resuming, comparing and loading run folders after the user's code has changed."""

import json
import shutil
import sys

import numpy as np
import optax
import pytest

import rljax
from rljax.reporting import plots
from rljax.running import config
from rljax.running.describe import label
from rljax.running.sweep.grid import Grid
from rljax.running.sweep.options import Budget
from tests.helpers import SMALL_DQN, Coin, contents, refused

CORRIDOR = """\
import jax.numpy as jnp
import rljax

REWARD = -1.0
TRACES = []


def note(log):
    log.append(len(log))


class Corridor(rljax.envs.TimedEnvironment):
    max_steps = 8
    action_space = observation_space = rljax.spaces.Discrete(2)

    def start(self, key):
        return jnp.int32(0)

    def move(self, key, world, action):
        note(TRACES)
        return world, REWARD, False
"""

pytestmark = pytest.mark.usefixtures("rough_compiling")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(
        plots, "save", lambda *_, **__: None
    )  # Drawing would take most of the time.
    yield
    sys.modules.pop("corridor", None)


def test_an_edited_reward_is_refused_kept_apart_and_still_played(tmp_path, capsys):
    def write(text):
        (tmp_path / "corridor.py").write_text(text)
        sys.modules.pop("corridor", None)

    def main(*flags):
        argv = ["", "--env=corridor:Corridor", "--total_steps=100", *flags]
        return rljax.cli.main(Coin, argv=argv).eval_returns

    write(CORRIDOR)
    assert main() == -8
    (old,) = (tmp_path / "runs").iterdir()
    assert main("--resume") == -8  # The log has grown since, through another name.
    assert "already over" in capsys.readouterr().out

    write(CORRIDOR.replace("-1.0", "-10.0"))
    before = contents(old)
    with pytest.raises(SystemExit, match="2"):
        main("--resume")
    (line,) = capsys.readouterr().err.splitlines()
    assert "REWARD was -1.0, and is now -10.0" in line
    assert "--allow_code_changes" in line
    assert contents(old) == before

    assert main("--out=new") == -80
    cells = rljax.compare([old, "new"]).cells
    assert [cell.returns.tolist() for cell in cells.values()] == [[-8], [-80]]
    assert all(env.startswith("corridor:Corridor code=") for _, env in cells)
    assert rljax.load(old, Coin, "corridor:Corridor").runs[0].params is not None

    assert main("--resume", "--allow_code_changes") == main("--resume") == -8
    assert config.read(old)["allowed_code_changes"] == ["REWARD was -1.0, and is now -10.0"]


def test_python_is_refused_too_unless_nothing_was_saved(tmp_path):
    exec(CORRIDOR, scope := {"__name__": "__main__"})

    def train(**options):
        return rljax.train(Coin(), scope["Corridor"](), 100, out="run", resume=True, **options)

    train()
    scope["REWARD"] = -2.0
    with refused("with other code: REWARD was -1.0, and is now -2.0"):
        train()
    for name in "checkpoint.npz", "summary.json":
        shutil.move(f"run/{name}", name)
    train()
    assert config.read(tmp_path / "run")["code"]["env"]["REWARD"] == "-2.0"


def test_a_class_that_shares_a_name_with_one_of_rljax_s_is_not_loaded_as_that(tmp_path):
    class CartPole(rljax.envs.CartPole):
        def observe(self, world):
            return -world

    saved = config.build(Grid(Coin(), CartPole(), [0], {}), Budget(), "CartPole-v1")
    (tmp_path / "config.json").write_text(json.dumps(saved))
    with refused("holds your own CartPole-v1"):
        rljax.load(tmp_path, Coin)


def test_format_1_s_digests_are_trusted_as_far_as_they_can_be_checked():
    def differences(optimizer, saved_optimizer, optax_version=optax.__version__):
        grid = Grid(SMALL_DQN.replace(optimizer=optimizer), rljax.envs.make("CartPole"), [0], {})
        wanted = config.settings(grid, Budget())
        saved = json.loads(json.dumps(config.settings(grid, Budget(), with_code=False)))
        saved["agent"]["optimizer"], saved["versions"] = saved_optimizer, {"optax": optax_version}
        return config.differences(saved, wanted)

    def mine(rate):
        return optax.sgd(rate)

    assert not differences(mine, f"{mine.__qualname__} #0123456789ab")
    assert differences(mine, "other #0123456789ab")
    chain = ["chain.<locals>.init_fn #0123456789ab", "chain.<locals>.update_fn #0123456789ab"]
    assert not differences(optax.adam(lambda step: 0.1), chain)
    assert not differences(optax.adam(0.1), chain, optax_version="0.1")
    assert differences(optax.adam(0.1), chain) == ["optimizer has other arguments"]


def test_swept_functions_and_objects_have_labels_of_their_own():
    class Scale:
        def __init__(self, factor):
            self.factor = factor

    values = [lambda x: x, lambda x: -x, Scale(1), Scale(np.ones(20)), {1}, {2}]
    assert len(set(map(label, values))) == len(values)


@pytest.fixture
def unchanged_code():
    """Here the code does change."""
