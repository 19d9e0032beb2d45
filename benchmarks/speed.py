"""Times rljax and a peer in turn: python -m benchmarks.speed dqn --peer='COMMAND'.

For a throughput case, the peer's command does the same work and prints its steps a second last.
For a whole-command case, it is timed from start to exit.
"""

import functools
import shlex
import statistics
import tempfile
from collections.abc import Callable

from absl import app, flags

from benchmarks import stepping
from benchmarks.commands import run, run_script
from rljax.io.terminal import print_table

_PEERS = flags.DEFINE_multi_string("peer", [], "A peer's command. Repeatable.")
_ROUNDS = flags.DEFINE_integer("rounds", 5, "How often each side is timed.", lower_bound=1)

# PureJaxRL's network, replay and number of updates.
_MATCHED_DQN = (
    "dqn --total_steps=100000 --num_envs=10 --hidden=120,84 --batch_size=128 --buffer_size=10000 "
    "--learning_starts=10000 --updates_per_step=0.1 --target_period=500 --learning_rate=2.5e-4 "
    "--gamma=0.99 --epsilon_end=0.05 --epsilon_fraction=0.5 --num_evals=1"
)
# The constants of benchmarks.taxi_loops.
_MATCHED_Q_LEARNING = (
    "tabular --learning_rate=0.5 --learning_rate_decay=0 --epsilon_start=0.1 --epsilon_end=0.1 "
    "--gamma=0.99 --num_evals=1"
)
# purejaxql's settings for MinAtar.
_MATCHED_PQN = (
    "pqn --env=MinAtar/Breakout --total_steps=409600 --num_envs=128 --rollout_length=32 "
    "--num_minibatches=32 --num_epochs=2 --hidden=128 --optimizer=radam --learning_rate=5e-4 "
    "--lambda=0.65 --epsilon_end=0.05 --num_evals=1"
)
# The settings of rl-baselines3-zoo.
_ZOO_DQN = (
    "dqn --env=gymnasium:CartPole-v1 --total_steps=50000 --num_envs=1 --rollout_length=256 "
    "--updates_per_step=0.5 --hidden=256,256 --batch_size=64 --learning_rate=2.3e-3 --gamma=0.99 "
    "--learning_rate_decay=0 --target_period=10 --epsilon_end=0.04 --epsilon_fraction=0.16 "
    "--num_evals=1"
)
# PureJaxRL's settings for CartPole.
_MATCHED_PPO = (
    "ppo --total_steps=500000 --num_envs=4 --rollout_length=128 --num_epochs=4 --num_minibatches=4 "
    "--learning_rate=2.5e-4 --value_clip_range=0.2 --nonormalize_observations "
    "--nonormalize_rewards --num_evals=1"
)
THROUGHPUT = {
    "ppo": f"{_MATCHED_PPO} --num_seeds=16",
    "ppo_one_seed": _MATCHED_PPO,
    "pqn": _MATCHED_PQN,
    "dqn_gymnasium": _ZOO_DQN,
    "pong": "dqn --env=ALE/Pong-v5 --total_steps=2e4 --learning_starts=0 --num_evals=1",
    "dqn": f"{_MATCHED_DQN} --num_seeds=16",
    "dqn_one_seed": _MATCHED_DQN,
    "taxi": f"{_MATCHED_Q_LEARNING} --env=Taxi --num_seeds=256 --total_steps=1e6",
}
WHOLE_COMMAND = {"dqn_command": "dqn --seed=0", "sac_command": "sac --seed=0"}

Timers = dict[str, Callable[[], float]]


def throughput(command: str, peers: list[str]) -> tuple[Timers, Timers]:
    """Our steps a second, and each peer's."""

    def peer_speed(peer: str) -> float:
        return float(run(shlex.split(peer))[1].split()[-1])

    ours: Timers = {"rljax": lambda: run_script(command).steps_per_second}
    return ours, {peer: functools.partial(peer_speed, peer) for peer in peers}


def whole_command(command: str, peers: list[str], cache: str) -> tuple[Timers, Timers]:
    """Our seconds without and with compiled programs on disk, and each peer's."""

    def peer_seconds(peer: str) -> float:
        return run(shlex.split(peer))[0]

    run_script(command, cache)
    ours: Timers = {
        "rljax, first run": lambda: run_script(command).seconds,
        "rljax, repeated": lambda: run_script(command, cache).seconds,
    }
    return ours, {peer: functools.partial(peer_seconds, peer) for peer in peers}


def table_sizes() -> Timers:
    """Q-learning's steps a second on one core, from a hundred states to a million."""

    def speed(side: int) -> float:
        flags = f"--env=OpenGridworld --env_param=size={side} --total_steps=5e7"
        return run_script(f"{_MATCHED_Q_LEARNING} {flags}").steps_per_second

    return {f"{side**2:,} states": functools.partial(speed, side) for side in (10, 100, 1000)}


def compare(ours: Timers, peers: Timers, in_seconds: bool) -> None:
    """Times every side once in each round, so that a ratio's two sides share the machine's mood."""
    timers = ours | peers
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(_ROUNDS.value)]
    unit, style = ("seconds", ".2f") if in_seconds else ("steps/s", ",.0f")
    rows = [[name, _spread([r[name] for r in rounds], style)] for name in timers]
    print_table(["", f"{unit}: median (range)"], rows)
    power = -1 if in_seconds else 1
    ratios = [
        [name, peer, _spread([(r[name] / r[peer]) ** power for r in rounds], ".2f")]
        for name in ours
        for peer in peers
    ]
    if ratios:
        print_table(["", "against", "times as fast: median (range)"], ratios)


def _spread(values: list[float], style: str) -> str:
    return f"{statistics.median(values):{style}} ({min(values):{style}}–{max(values):{style}})"


def main(argv: list[str]) -> None:
    """Runs the case that is named."""
    case = " ".join(argv[1:])
    if case in THROUGHPUT:
        compare(*throughput(THROUGHPUT[case], _PEERS.value), in_seconds=False)
    elif case == "table_sizes":
        compare(table_sizes(), {}, in_seconds=False)
    elif case == "stepping":
        for name in stepping.NAMES:
            peers = {"gymnax": False, "gymnax with our keys": True}
            theirs = {peer: stepping.gymnax(name, fast_keys) for peer, fast_keys in peers.items()}
            compare({name: stepping.ours(name)}, theirs, in_seconds=False)
    elif case in WHOLE_COMMAND:
        with tempfile.TemporaryDirectory() as cache:
            compare(*whole_command(WHOLE_COMMAND[case], _PEERS.value, cache), in_seconds=True)
    else:
        raise app.UsageError(
            f"name one of {', '.join([*THROUGHPUT, *WHOLE_COMMAND, 'table_sizes', 'stepping'])}"
        )


if __name__ == "__main__":
    app.run(main)
