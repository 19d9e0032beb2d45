"""Checks and times rljax on a GPU, within ten minutes: python -m benchmarks.gpu [PART…].

`families` trains each family, and resumes it after a stop. `seeds` times 1 to 2,048 seeds,
beside any `--peer`. `precision` times the Atari network in float32 and in bfloat16.
"""

import shlex
import sys
import tempfile
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from absl import app, flags

import rljax
from benchmarks.commands import print_row, run, short
from rljax import agents

_PEER = flags.DEFINE_string(
    "peer",
    None,
    "A command with {agent}, {seeds} and {steps}, which prints its steps a second last.",
)
_SEEDS = flags.DEFINE_list("sweep_sizes", "1,16,256,2048", "The sizes of the timed sweeps.")

# An agent, its task, its steps, and the return that the median of its seeds must reach.
_FAMILIES: dict[str, tuple[Any, str, int, float]] = {
    "Q-learning": (agents.QLearning(), "CliffWalking", 30_000, -13),
    "DQN": (agents.DQN(), "CartPole-v1", 100_000, 475),
    "Rainbow": (agents.Rainbow(min_return=0.0), "CartPole-v1", 60_000, 300),
    "PQN": (agents.PQN(num_envs=128, hidden=(128,), num_epochs=1), "MinAtar/Breakout", 10**6, 8),
    "PPO": (agents.PPO(), "CartPole-v1", 100_000, 475),
    "SAC": (agents.SAC(gamma=0.98, learning_rate=1e-2, batch_size=64), "Pendulum-v1", 8000, -200),
    "MuZero": (agents.MuZero(num_outcomes=1), "Probe/Match", 5000, 1),
}
# PureJaxRL's settings for CartPole, and the steps that are timed.
_SHARED: dict[str, Any] = {
    "learning_rate": 2.5e-4,
    "normalize_observations": False,
    "normalize_rewards": False,
}
_TIMED = {
    "dqn": (
        agents.DQN(
            hidden=(120, 84),
            batch_size=128,
            buffer_size=10_000,
            learning_starts=10_000,
            updates_per_step=0.1,
            target_period=500,
            **_SHARED,
        ),
        200_000,
    ),
    "ppo": (agents.PPO(num_envs=4, rollout_length=128, value_clip_range=0.2, **_SHARED), 128_000),
}
_BRIEF: dict[str, Any] = {"num_evals": 1, "progress": False}


class _Screen(rljax.envs.TimedEnvironment):
    """Pictures of Atari's size that take no time to make."""

    observation_space = rljax.spaces.Box(0, 255, (84, 84, 4), np.uint8)
    action_space = rljax.spaces.Discrete(2)
    max_steps = 100

    def start(self, key: jax.Array) -> jax.Array:
        return jax.random.randint(key, (), 0, 80)

    def observe(self, world: jax.Array) -> jax.Array:
        return jnp.broadcast_to(jnp.uint8(jnp.arange(84) == world)[:, None, None], (84, 84, 4))

    def move(self, key: jax.Array, world: jax.Array, action: jax.Array) -> Any:
        return self.start(key), action == world % 2, False


def families() -> bool:
    """Says whether every family has learned, and has resumed exactly."""
    print_row("agent", "task", "median of 4 seeds", "goal", "resumes exactly", is_header=True)
    passes = []
    for name, (agent, env, steps, goal) in _FAMILIES.items():
        problem: Any = agent, env, steps, range(10_000, 10_004)
        options: Any = _BRIEF | {"vmap_width": 4}
        whole = rljax.train(*problem, **options)
        with tempfile.TemporaryDirectory() as out:
            rljax.train(*problem, **options, out=out, callback=lambda report: report.stop())
            resumed = rljax.train(*problem, **options, out=out, resume=True)
        params = ([each.params for each in result.runs] for result in (whole, resumed))
        is_exact, score = (
            jax.tree.all(jax.tree.map(np.array_equal, *params)),
            np.median(whole.eval_returns),
        )
        print_row(name, env, f"{score:.4g}", goal, "yes" if is_exact else "NO")
        passes.append(is_exact and score >= goal)
    return all(passes)


def seeds() -> bool:
    """Steps a second over all seeds, without compiling."""
    print_row("agent", "seeds", "rljax", "peer", "rljax is faster by", is_header=True)
    for name, (agent, steps) in _TIMED.items():
        for count in map(int, _SEEDS.value):
            result = rljax.train(
                agent, "CartPole-v1", steps, range(count), eval_episodes=1, **_BRIEF
            )
            speed, cells = count * steps / result.seconds["train"], ("", "")
            if _PEER.value:
                command = shlex.split(_PEER.value.format(agent=name, seeds=count, steps=steps))
                theirs = float(
                    run(command, XLA_PYTHON_CLIENT_PREALLOCATE="false").output.split()[-1]
                )
                cells = short(theirs), f"{speed / theirs:.2f}"
            print_row(name.upper(), count, short(speed), *cells)
    return True


def precision() -> bool:
    """PPO with the Nature network. The best return is 100, and chance gets 50."""
    print_row("precision", "steps a second", "final return", is_header=True)
    for name in "float32", "bfloat16":
        sizes: Any = {"num_envs": 128, "hidden": (512,), "shared": True, "activation": "relu"}
        agent = agents.PPO(**sizes, learning_rate=2.5e-4, gamma=0.5, precision=name)
        result = rljax.train(agent, _Screen(), 2**19, **_BRIEF)
        print_row(name, short(2**19 / result.seconds["train"]), f"{result.eval_returns[0]:.4g}")
    return True


def main(argv: list[str]) -> None:
    """Runs the parts that are named, or all. It fails if a family does."""
    parts = {part.__name__: part for part in (families, seeds, precision)}
    if {*argv[1:]} - {*parts}:
        raise app.UsageError(f"the parts are {', '.join(parts)}")
    print(f"{jax.local_devices()[0].device_kind}, jax {jax.__version__}\n")
    outcomes = [parts[name]() for name in argv[1:] or parts]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    app.run(main)
