import jax

import rljax
from tests.helpers import python


def test_importing_changes_no_setting_and_starts_no_backend():
    program = """
import os, sys, jax
from jax._src import xla_bridge
before = dict(jax.config.values), dict(os.environ)
import rljax.losses
print([name for name in ("flax", "optax", "rljax.types") if name in sys.modules])
from rljax import *
changed = {name for name, value in before[0].items() if jax.config.values[name] != value}
print(changed, before[1] == os.environ, xla_bridge.backends_are_initialized())
print("matplotlib" in sys.modules)
"""
    assert python("-c", program).splitlines() == ["[]", "set() True False", "False"]


def test_jit_can_tell_classes_with_the_same_fields_apart():
    for pair in [
        (rljax.agents.QLearning(), rljax.agents.Sarsa()),
        (rljax.envs.minatar.Breakout(), rljax.envs.minatar.Freeway(max_steps=10_000)),
    ]:
        first, second = (jax.tree.structure(x.replace()) for x in pair)
        assert first != second
