"""Any settings on any environment either trace into a whole run, or are refused by name."""

import re

import jax
import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rljax
from rljax.running.sweep.grid import Grid
from rljax.running.sweep.options import Budget, Resources
from rljax.running.sweep.runner import Runner
from rljax.settings import settings_of

AGENTS = [getattr(rljax.agents, name) for name in rljax.agents.__all__]
AGENTS = [x for x in AGENTS if isinstance(x, type) and issubclass(x, rljax.Agent)]
ENVS = "CartPole", "Pendulum", "Rooms", "MinAtar/Breakout", "RandomWalk", "Probe/Match"
VALUES = {
    bool: [True, False],
    int: [1, 2, 3, 7, 64, 0, -1, 10**5, 2**31 - 1, 10**12],
    float: [0.0, 1.0, 0.5, 1e-9, 2.0, -1.0, 1e30, np.nan],
    str: ["auto", "bounds", "", "0:1", "0:1,0:1,0:0,5:2", "1:-1"],
    tuple: [(), (1,), (3, 2, 1), (0,), (10**6, 10**6)],
}


@st.composite
def requests(draw):
    kind = draw(st.sampled_from(AGENTS))
    fields = {name: field for name, field in settings_of(kind).items() if field.kind}
    changes = {}
    for name in draw(st.lists(st.sampled_from(sorted(fields)), min_size=1, max_size=4)):
        field = fields[name]
        values = [*(field.choices or VALUES[field.kind]), *[None] * field.optional]
        changes[name] = draw(st.sampled_from(values))
    return kind, changes, draw(st.sampled_from(ENVS))


def refusal(kind, changes, env):
    """The error's text, or None if a whole run traces."""
    try:
        grid = Grid(kind(**changes), rljax.envs.make(env), [0], {})
        params = Runner(grid, Budget(1000), Resources()).params_shapes(0)
    except rljax.InputError as error:
        return str(error)
    scores = jax.eval_shape(
        lambda p: rljax.evaluate(grid.agent, grid.env, p, jax.random.key(0), 2), params
    )
    assert scores.shape == (2,)
    return None


def is_huge(value):
    return isinstance(value, int | tuple) and np.max(value, initial=0) >= 10**5


@settings(max_examples=60)
@given(requests())
@example((rljax.agents.PETS, {}, "MinAtar/Breakout"))
def test_settings_work_or_are_refused_by_the_name_of_one_that_was_changed(request_):
    kind, changes, env = request_
    message = refusal(kind, changes, env)
    assert (
        message is None
        or any(re.search(rf"\b{name.rstrip('_')}_?\b", message) for name in changes)
        or ("GB of memory" in message and any(map(is_huge, changes.values())))
        # The agent does not fit the environment, whatever was changed.
        or (refusal(kind, {}, env) and re.search("actions|observations|states", message))
    ), message
