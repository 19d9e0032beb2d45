from typing import NamedTuple

import jax
import jax.numpy as jnp

import rljax
from rljax.types import blank_transition, random_action


class Kept(NamedTuple):
    params: object


class Recorder(rljax.Agent):
    """Acts at random, and keeps its last rollout."""

    num_envs: int = rljax.setting(3, "Environments.", static=True)
    rollout_length = 60
    takes_multi_discrete = True

    def init(self, key, context):
        blank, shape = blank_transition(context.env), (60, self.num_envs)
        return Kept(jax.tree.map(lambda x: jnp.zeros(shape + x.shape, x.dtype), blank))

    def act(self, key, context, params, memory, obs):
        return random_action(key, context.env, obs), None

    def update(self, key, context, state, rollout):
        return Kept(rollout), {}


class Watcher(Recorder):
    """Its parameter depends on every observation so far, and on their order."""

    rollout_length = 1

    def init(self, key, context):
        return Kept(jnp.float32(0))

    def update(self, key, context, state, rollout):
        seen = sum(jnp.float32(x).mean() for x in jax.tree.leaves(rollout.next_obs))
        return Kept(0.999 * state.params + seen), {}


def record(env):
    advance = jax.jit(lambda: rljax.advance(Recorder(), env, rljax.init(Recorder(), env, 0, 1), 1))
    recorded = jax.device_get(advance()[0].agent.params)
    env.close()
    return recorded
