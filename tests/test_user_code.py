"""Which edits the record of a user's code notices, and which it lets pass."""

import functools
import itertools
import json
import linecache
import os
import runpy
import sys

import gymnasium
import jax
import optax
import pytest

import rljax
from rljax import user_code
from rljax.envs import from_gymnasium
from rljax.running import config
from rljax.running.sweep.grid import Grid
from rljax.user_code import owners
from tests.helpers import SMALL_DQN, Coin, python

PROGRAM = '''\
import argparse, collections, dataclasses, enum, functools, logging, pathlib, time
import flax.linen as nn, jax, jax.numpy as jnp, numpy as np, optax
import rljax

COST = -1.0
PRIZES = {"goal": 5.0, "started": time.time()}
STATS = {"steps": 0, "scale": 2.0}
WALLS = np.arange(100)
KINDS = {"lava", "ice", "sand", "mud"}
MAP = pathlib.Path(globals().get("__file__", "notebook")).absolute().parent / "map.txt"
ARGS = argparse.Namespace(bonus=0.25, resume=False)
STEPS, LOG, CACHE, SEEN = 0, [], {}, collections.Counter()
logger = logging.getLogger("mine")
SCHEDULE = optax.linear_schedule(1.0, 0.125, 100)
act = nn.relu


class Mode(enum.Enum):
    EASY = 3
    HARD = 4


class Meter:
    def __init__(self, weight):
        self.weight, self.calls = weight, 0

    def note(self):
        self.calls += 1
        return self.weight


METER = Meter(0.375)


@jax.jit
def shaped(x, gain=1.5):
    """Adds to the reward."""
    return jnp.where(x > 2, gain * x, 0) + ARGS.bonus + PRIZES["goal"]


@functools.cache
def size():
    return len(WALLS) + len(KINDS) + len(MAP.name) + ("ice" in {"ice", "fire", "air"})


def count(world):
    global STEPS
    STEPS += 1
    STATS["steps"] += 1
    LOG.append(time.time())
    CACHE[len(LOG), "key"] = SEEN[str(STEPS)] = world
    logger.debug("%s %s %s %s", STEPS, LOG, CACHE, SEEN)
    return METER.note() * STATS["scale"]


class Walk(rljax.envs.TimedEnvironment):
    FEE = 0.75
    action_space = rljax.spaces.Discrete(2)
    observation_space = rljax.spaces.Box(0, 9, (1,))

    def start(self, key):
        return jnp.zeros(1)

    def move(self, key, world, action):
        reward = COST + shaped(world[0]) + count(world) + size() + Mode.EASY.value
        return world, reward - self.FEE * SCHEDULE(0), False

    def render(self, state):
        return np.zeros((4, 4, 3))


class Block(nn.Module):
    width: int = 24

    @property
    def depth(self):
        return 6

    @nn.compact
    def __call__(self, x):
        return act(nn.Dense(self.width)(x)) * self.depth


class Net(nn.Module):
    @nn.compact
    def __call__(self, x):
        return Block()(x)


class Mine(rljax.agents.DQN):
    def td_loss(self, *args):
        return super().td_loss(*args) * 7


def callback(report):
    print("so far", report.steps)


up, down = lambda rate: optax.sgd(rate * 8), lambda rate: optax.sgd(rate / 9)
agent, env = Mine(network=Net(), optimizer=up), Walk()
'''


def code_of(agent, env):
    return {"code": json.loads(json.dumps(config.code_of(Grid(agent, env, [0], {}))))}


@pytest.fixture(params=["file", "notebook", "no source"])
def load(request, tmp_path):
    """Runs a program, each time from another place, and gives its globals."""
    numbers = itertools.count()

    def load(text):
        if request.param == "file":
            path = tmp_path / f"project{next(numbers)}/mine.py"
            path.parent.mkdir()
            path.write_text(text)
            scope = {"__name__": "mine", "__file__": str(path)}
        else:
            path, scope = f"<cell {tmp_path.name} {next(numbers)}>", {"__name__": "__main__"}
        if request.param == "notebook":
            linecache.cache[path] = len(text), None, text.splitlines(True), path
        exec(compile(text, str(path), "exec"), scope)
        return scope

    return load


def records(scope):
    return {name: user_code.record({name: scope[name]}) for name in ("agent", "env")}


def changed(before, now):
    return [name for part in before for name in user_code.changes(before[part], now[part])]


@pytest.mark.parametrize("load", ["file", "no source"], indirect=True)
def test_an_edit_that_can_change_a_result_is_named(load):
    before = records(load(PROGRAM))
    for old, new, name in [
        ("COST = -1.0", "COST = -10.0", "COST"),
        ("COST + shaped", "COST - shaped", "Walk.move"),
        ("x > 2", "x >= 2", "shaped"),
        ('"goal": 5.0', '"goal": 6.0', "PRIZES['goal']"),
        ('"scale": 2.0', '"scale": 3.0', "STATS['scale']"),
        ("arange(100)", "arange(100)[::-1]", "WALLS"),
        ('"mud"', '"tar"', "KINDS"),
        ("map.txt", "maze.txt", "MAP"),
        ("bonus=0.25", "bonus=0.5", "ARGS.bonus"),
        ("gain=1.5", "gain=2.5", "shaped's gain"),
        ("FEE = 0.75", "FEE = 1", "Walk.FEE"),
        ("EASY = 3", "EASY = 2", "Mode.EASY"),
        ("Meter(0.375)", "Meter(1)", "METER.weight"),
        ("0.125, 100", "0.25, 100", "SCHEDULE: polynomial_schedule.end_value"),
        ("act = nn.relu", "act = nn.tanh", "act"),
        ("width: int = 24", "width: int = 25", "Block.width"),
        ("return 6", "return 5", "Block.depth"),
        ("* 7", "* 70", "Mine.td_loss"),
        ("rate * 8", "rate * 80", "agent.optimizer"),
        ("optimizer=up", "optimizer=down", "agent.optimizer"),
        ("    FEE =", "    def observe(self, world): return -world\n    FEE =", "class Walk"),
    ]:
        assert PROGRAM.count(old) == 1
        found = changed(before, records(load(PROGRAM.replace(old, new))))
        assert any(entry.startswith(name) for entry in found), (new, found)
        assert len(found) <= 2


def test_other_edits_and_running_change_nothing(load):
    before, text = records(scope := load(PROGRAM)), PROGRAM
    for _ in range(3):
        scope["count"](1)
    assert records(scope) == before
    for old, new in [
        ("import rljax\n", "import rljax  # A comment.\n\n\ndef unrelated(): return COST\n"),
        ("Adds to the reward.", "Shapes it."),
        ("def count(world):", 'def count(world: "Array") -> float:\n    """Counts."""'),
        ("where(x > 2, gain * x, 0)", "where(\n        x > 2,  # Far.\n   gain *\n x, 0\n)"),
        ("so far", "until now"),
        ("rate / 9", "rate / 90"),
        ("resume=False", "resume=True"),
        ("zeros((4, 4, 3))", "ones((8, 8, 3))"),
    ]:
        assert old in text
        text = text.replace(old, new)
    assert records(load(text)) == before


def test_the_code_that_runs_counts_and_not_a_file_edited_since(tmp_path):
    (path := tmp_path / "mine.py").write_text("def reward():\n    return -1\n")
    running = runpy.run_path(str(path))["reward"]
    before = user_code.record({"f": running})
    path.write_text("def reward():\n    return -10\n")
    edited = user_code.record({"f": runpy.run_path(str(path))["reward"]})
    assert not user_code.changes(before, user_code.record({"f": running}))
    assert user_code.changes(user_code.record({"f": running}), edited)


def test_helpers_in_other_modules_are_followed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    text = "import early\ndef f():\n    from late import B\n    return early.g() + B"

    def record(a, b, unused):
        (tmp_path / "early.py").write_text(f"A, C = {a}, {unused}\ndef g(): return A")
        (tmp_path / "late.py").write_text(f"B, D = {b}, {unused}")
        exec(text, scope := {})
        found = user_code.record({"f": scope["f"]})
        del sys.modules["early"], sys.modules["late"]
        return found

    before = record(1, 2, 3)
    assert before == record(1, 2, 4)
    assert list(user_code.changes(before, record(5, 6, 3))) == ["late.B", "A"]


def test_another_process_with_other_hashes_makes_the_same_record():
    show = "print(json.dumps([user_code.record({'agent': agent}), user_code.record({'env': env})]))"
    text = f"{PROGRAM}\nimport json\nfrom rljax import user_code\n{show}"
    theirs = json.loads(python("-c", text, env=os.environ | {"PYTHONHASHSEED": "7"}))
    linecache.cache["<cell>"] = 0, None, PROGRAM.splitlines(True), "<cell>"
    exec(compile(PROGRAM, "<cell>", "exec"), scope := {"__name__": "__main__"})
    assert theirs == list(records(scope).values())


def test_an_upgrade_changes_only_what_is_not_compared(load, monkeypatch):
    def upgraded(text):
        with monkeypatch.context() as patch:
            patch.setattr(sys.implementation, "cache_tag", "cpython-399")
            patch.setattr(optax, "__version__", "9.9")
            return records(load(text))

    before = records(load(PROGRAM))
    assert upgraded(PROGRAM) != before
    assert not changed(before, upgraded(PROGRAM))
    assert changed(before, upgraded(PROGRAM.replace("* 7", "* 70"))) == ["Mine.td_loss"]
    assert changed(before, upgraded(PROGRAM.replace("0.125", "0.5")))


def test_rljax_s_own_agents_and_environments_have_no_record():
    empty = {"code": {"agent": {}, "env": {}}}
    assert code_of(SMALL_DQN.replace(optimizer=optax.lion), rljax.envs.make("Taxi")) == empty
    assert code_of(SMALL_DQN, rljax.envs.make("gymnasium:CartPole-v1")) == empty


def test_arguments_of_decorators_and_partials_count():
    def scale(x, by=1):
        return x * by

    wrappers = [jax.jit(functools.partial(scale, by=by)) for by in (2, 3)]
    for first, second in wrappers, [jax.vmap(scale, in_axes=axis) for axis in (0, 1)]:
        assert user_code.changes(user_code.record({"f": first}), user_code.record({"f": second}))


def test_a_package_installed_from_the_user_s_folder_is_theirs(tmp_path):
    site = tmp_path / "site-packages"
    (info := site / "mine-1.dist-info").mkdir(parents=True)
    (info / "direct_url.json").write_text(json.dumps({"url": tmp_path.as_uri()}))
    (info / "RECORD").write_text("mine/env.py,,\n")
    assert owners.is_users_file(str(site / "mine/env.py"))
    assert not owners.is_users_file(str(site / "theirs/env.py"))


def test_optax_s_optimizers_are_told_apart():
    kinds = optax.adam(1e-3), optax.adam(1e-4), optax.radam(1e-3), optax.adam(1e-3, b1=0.5)
    found = [user_code.record({"optimizer": kind}) for kind in kinds]
    assert all(user_code.changes(*pair) for pair in itertools.combinations(found, 2))
    assert found[0] == user_code.record({"optimizer": optax.adam(1e-3)})


class Lever(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, prize=1.0):
        self.prize, self.pulls = prize, 0

    def set_prize(self, prize):
        self.prize = prize
        return self

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.pulls += 1
        return 0, self.prize, True, False, {}


def test_gymnasium_s_factories_and_instances_are_told_apart():
    def heavy(gravity):
        env = gymnasium.make("CartPole-v1")
        env.unwrapped.gravity = gravity
        return env

    def clipped(high):
        return gymnasium.wrappers.ClipReward(Lever(), 0, high)

    for sources in [
        [lambda: gymnasium.make("CartPole-v1"), lambda: gymnasium.make("Acrobot-v1")],
        [lambda prize=prize: Lever(prize) for prize in (1, 2)],
        [gymnasium.make("CartPole-v1", sutton_barto_reward=True), heavy(9.8), heavy(20)],
        [Lever(1), Lever(2), Lever(1).set_prize(3), clipped(0.5), clipped(0.25)],
    ]:
        found = [code_of(Coin(), from_gymnasium(source)) for source in sources]
        assert all(config.code_changes(*pair) for pair in itertools.combinations(found, 2))
    assert config.name_env(from_gymnasium(lambda: heavy(1))) == "gymnasium:<CartPole-v1>"

    for env in heavy(20), clipped(0.5):
        before = code_of(Coin(), from_gymnasium(env))
        env.reset(seed=1), env.step(env.action_space.sample()), env.spec
        assert code_of(Coin(), from_gymnasium(env)) == before
