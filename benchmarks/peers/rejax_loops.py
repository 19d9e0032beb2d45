"""rejax on the work of a speed case: python -m benchmarks.peers.rejax_loops dqn SEEDS STEPS.

It prints its seconds of compiling, and its steps a second. Evaluation is off, and seeds are spread
over the cores, which is faster than one `vmap`.
"""

import math
import os
import sys
import time
from typing import Any

import flax.linen as nn
import jax
import rejax
from rejax.networks import DiscreteQNetwork, EpsilonGreedyPolicy


class _Pixels(DiscreteQNetwork):
    """PQN's network for MinAtar, which rejax lacks."""

    @nn.compact
    def __call__(self, obs: jax.Array) -> jax.Array:
        x = nn.relu(nn.LayerNorm()(nn.Conv(16, (3, 3), padding="VALID")(obs)))
        x = nn.relu(nn.LayerNorm()(nn.Dense(128)(x.reshape(len(x), -1))))
        return nn.Dense(self.action_dim)(x)


def _dqn(**common: Any) -> Any:
    # Its sampling costs O(capacity), so it gets a far smaller buffer than ours.
    sizes = {"num_envs": 10, "batch_size": 128, "buffer_size": 256, "fill_buffer": 10_000}
    target = {"target_update_freq": 500, "polyak": 0.0}
    trainer = rejax.DQN.create(env="CartPole-v1", learning_rate=2.5e-4, **sizes, **target, **common)
    network = trainer.agent.clone(hidden_layer_sizes=(120, 84), activation=nn.relu)
    return trainer.replace(agent=network, ddqn=False)


def _ppo(**common: Any) -> Any:
    sizes = {"num_envs": 4, "num_steps": 128, "num_epochs": 4, "num_minibatches": 4}
    options = {"agent_kwargs": {"activation": "tanh"}, "max_grad_norm": 0.5}
    return rejax.PPO.create(env="CartPole-v1", learning_rate=2.5e-4, **sizes, **options, **common)


def _pqn(**common: Any) -> Any:
    sizes = {"num_envs": 128, "num_steps": 32, "num_epochs": 2, "num_minibatches": 32}
    trainer = rejax.PQN.create(env="Breakout-MinAtar", learning_rate=5e-4, **sizes, **common)
    network = EpsilonGreedyPolicy(_Pixels)((), nn.relu, trainer.action_dim)
    return trainer.replace(agent=network)


def main(algorithm: str, seeds: int, steps: int) -> None:
    """Compiles once, and times one call."""
    cores = math.gcd(seeds, os.cpu_count() or 1)
    jax.config.update("jax_num_cpu_devices", cores)
    make = {"dqn": _dqn, "ppo": _ppo, "pqn": _pqn}[algorithm]
    trainer = make(total_timesteps=steps, eval_freq=steps, skip_initial_evaluation=True)
    trainer = trainer.replace(eval_callback=lambda *_: None)

    def train(key: jax.Array) -> Any:
        return jax.tree.leaves(trainer.train(key)[0])

    keys = jax.random.split(jax.random.key(0), (cores, seeds // cores))
    spread: Any = jax.pmap(lambda keys: jax.lax.map(train, keys))
    program, keys = (spread, keys) if seeds > 1 else (jax.jit(train), keys[0, 0])
    started = time.perf_counter()
    compiled = program.lower(keys).compile()
    ready = time.perf_counter()
    jax.block_until_ready(compiled(keys))
    print(ready - started, seeds * steps / (time.perf_counter() - ready))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
