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
