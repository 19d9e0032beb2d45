"""Times rljax and its peers in turn, on matched work: python -m benchmarks.speed [CASE…].

`make peers` installs them. A peer for a throughput case prints its seconds of compiling and its
steps a second last. One for a whole-command case is timed from start to exit.
"""

import functools
import math
import shlex
import statistics
import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple

from absl import app, flags

from benchmarks import commands, simulators, stepping
from benchmarks.commands import print_row, run, run_script, short

_OTHERS = flags.DEFINE_multi_string("peer", [], "CASE=NAME=COMMAND adds a peer. Repeatable.")
_ROUNDS = flags.DEFINE_integer("rounds", 3, "How often each side is timed.", lower_bound=1)

# PureJaxRL's settings for CartPole.
_DQN = (
    "dqn --total_steps=100000 --num_envs=10 --hidden=120,84 --batch_size=128 --buffer_size=10000 "
    "--learning_starts=10000 --updates_per_step=0.1 --target_period=500 --learning_rate=2.5e-4 "
    "--gamma=0.99 --epsilon_end=0.05 --epsilon_fraction=0.5 --nonormalize_observations "
    "--nonormalize_rewards"
)
_PPO = (
    "ppo --total_steps=256000 --num_envs=4 --rollout_length=128 --num_epochs=4 --num_minibatches=4 "
    "--learning_rate=2.5e-4 --value_clip_range=0.2 --nonormalize_observations --nonormalize_rewards"
)
# purejaxql's settings for MinAtar.
_PQN = (
    "pqn --env=MinAtar/Breakout --total_steps=163840 --num_envs=128 --rollout_length=32 "
    "--num_minibatches=32 --num_epochs=2 --hidden=128 --optimizer=radam --learning_rate=5e-4 "
    "--lambda=0.65 --epsilon_end=0.05"
)
# The constants of benchmarks.peers.numba_loops.
_TAXI = (
    "tabular --env=Taxi --num_seeds=256 --total_steps=1e6 --learning_rate=0.5 "
    "--learning_rate_decay=0 --epsilon_start=0.1 --epsilon_end=0.1 --gamma=0.99"
)
# The settings of rl-baselines3-zoo.
_ZOO_DQN = (
    "dqn --env=gymnasium:CartPole-v1 --total_steps=20480 --num_envs=1 --rollout_length=256 "
    "--updates_per_step=0.5 --hidden=256,256 --batch_size=64 --learning_rate=2.3e-3 --gamma=0.99 "
    "--learning_rate_decay=0 --target_period=10 --epsilon_end=0.04 --epsilon_fraction=0.16 "
    "--learning_starts=0 --nonormalize_observations --nonormalize_rewards"
)
# CleanRL's settings for Atari, and its scripts' for MuJoCo.
_PPO_PONG = (
    "ppo --env=ALE/Pong-v5 --total_steps=8192 --num_envs=8 --rollout_length=128 --num_epochs=4 "
    "--num_minibatches=4 --convolutions=nature --hidden=512 --nolayer_norm "
    "--env_param=max_steps=500"
)
_PQN_PONG = (
    "pqn --env=ALE/Pong-v5 --total_steps=8192 --num_envs=128 --rollout_length=32 --num_epochs=2 "
    "--num_minibatches=32 --convolutions=nature --hidden=512 --env_param=max_steps=500"
)
_PPO_CHEETAH = (
    "ppo --env=gymnasium:HalfCheetah-v5 --total_steps=40960 --num_envs=16 --rollout_length=128 "
    "--num_epochs=10 --num_minibatches=32 --hidden=64,64"
)
_SAC_CHEETAH = (
    "sac --env=gymnasium:HalfCheetah-v5 --total_steps=2000 --learning_starts=0 --num_envs=1 "
    "--updates_per_step=1 --hidden=256,256 --batch_size=256"
)
# Those of RLtools' benchmark.
_SMALL_SAC = "sac --total_steps=10000 --learning_starts=100 --hidden=64,64 --batch_size=100"
_BASELINES = {"SBX": "sbx", "Stable-Baselines3": "stable_baselines3"}

# For each case: our command, and the module and arguments of each peer.
CASES = {
    "dqn": (f"{_DQN} --num_seeds=16", {"rejax": "rejax_loops dqn 16 100000"}),
    "dqn_one_seed": (f"{_DQN} --total_steps=500000", {"rejax": "rejax_loops dqn 1 500000"}),
    "ppo": (f"{_PPO} --num_seeds=16", {"rejax": "rejax_loops ppo 16 256000"}),
    "ppo_one_seed": (f"{_PPO} --total_steps=1024000", {"rejax": "rejax_loops ppo 1 1024000"}),
    # The peers get half of the steps, which still take them several times as long.
    "pqn": (_PQN, {"rejax": "rejax_loops pqn 1 81920"}),
    "taxi": (_TAXI, {"numba": "numba_loops"}),
    # CleanRL and RLtools cannot be installed by name, so they come by --peer.
    "ppo_pong": (_PPO_PONG, {}),
    "pqn_pong": (_PQN_PONG, {}),
    "small_sac": (_SMALL_SAC, {}),
    "ppo_cheetah": (_PPO_CHEETAH, {"SBX": "baselines sbx ppo_cheetah"}),
    "sac_cheetah": (_SAC_CHEETAH, {"SBX": "baselines sbx sac_cheetah"}),
    **{
        case: (ours, {name: f"baselines {module} {case}" for name, module in _BASELINES.items()})
        for case, ours in {
            "dqn_gymnasium": _ZOO_DQN,
            "dqn_command": "dqn --seed=0",
            "sac_command": "sac --seed=0",
        }.items()
    },
}


class Timing(NamedTuple):
    """One side's one round."""

    speed: float  # Steps a second, or whole commands a second.
    compile_seconds: float = math.nan
    peak_bytes: float = math.nan


type Timers = dict[str, Callable[[], Timing]]


def time_ours(command: str, is_whole: bool, cache: str | None = None) -> Timing:
    """Runs our script."""
    outcome = run_script(
        command if is_whole else f"{command} --num_evals=1 --eval_episodes=1", cache
    )
    speed = 1 / outcome.process.seconds if is_whole else outcome.steps_per_second
    return Timing(speed, outcome.result.seconds["compile"], outcome.process.peak_bytes)


def time_peer(arguments: list[str], is_whole: bool) -> Timing:
    """Runs a peer's command."""
    process = run(arguments)
    if is_whole:
        return Timing(1 / process.seconds, peak_bytes=process.peak_bytes)
    compile_seconds, speed = map(float, process.output.split()[-2:])
    return Timing(speed, compile_seconds, process.peak_bytes)


def contests(case: str, cache: str) -> Iterator[tuple[str, Timers, Timers]]:
    """A case's name, our timers and the peers'. Stepping has one for each environment."""
    if case == "stepping":
        for name in stepping.NAMES:
            kinds = {"gymnax": False, "gymnax with rljax's keys": True}
            steppers = {peer: stepping.gymnax(name, fast_keys) for peer, fast_keys in kinds.items()}
            yield name, _in_process({"rljax": stepping.ours(name)}), _in_process(steppers)
        return
    if case == "simulators":
        for name in simulators.CASES:
            own, library = (
                {"rljax": simulators.ours(name)},
                {"its own loop": simulators.theirs(name)},
            )
            yield name, _in_process(own), _in_process(library)
        return
    (command, modules), is_whole = CASES[case], case.endswith("_command")
    peers = {name: commands.peer(*text.split()) for name, text in modules.items()}
    for wanted, name, text in (other.split("=", 2) for other in _OTHERS.value):
        peers |= {name: shlex.split(text)} if wanted == case else {}
    ours: Timers = {"rljax": functools.partial(time_ours, command, is_whole)}
    if is_whole:
        ours["rljax, repeated"] = functools.partial(time_ours, command, is_whole, cache)
        ours["rljax, repeated"]()
    yield case, ours, {n: functools.partial(time_peer, x, is_whole) for n, x in peers.items()}


def _in_process(steppers: dict[str, stepping.Stepper]) -> Timers:
    def time(stepper: stepping.Stepper) -> Timing:
        return Timing(stepper.speed(), stepper.compile_seconds)

    return {name: functools.partial(time, stepper) for name, stepper in steppers.items()}


def report(case: str, ours: Timers, peers: Timers) -> None:
    """Times every side once in each round, so that a ratio's two sides share the machine's mood."""
    timers = ours | peers
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(_ROUNDS.value)]
    for name in timers:
        speed, compiling, peak = map(
            statistics.median, zip(*(r[name] for r in rounds), strict=True)
        )
        ratios = [[r[own].speed / r[name].speed for r in rounds] for own in ours if name in peers]
        print_row(
            case if name == "rljax" else "",
            name,
            f"{1 / speed:.1f} s" if case.endswith("_command") else f"{short(speed)} steps/s",
            "; ".join(f"{statistics.median(x):.2f} ({min(x):.2f}–{max(x):.2f})" for x in ratios),
            "" if math.isnan(compiling) else f"{compiling:.1f} s",
            "" if math.isnan(peak) else f"{peak / 1e9:.2f} GB",
        )


def main(argv: list[str]) -> None:
    """Prints a Markdown table of the cases that are named, or of all."""
    known = [*CASES, "stepping", "simulators"]
    chosen = argv[1:] or known
    if {*chosen} - {*known}:
        raise app.UsageError(f"the cases are {', '.join(known)}")
    columns = "case", "library", "speed", "rljax is faster by", "compiling", "peak memory"
    print_row(*columns, is_header=True)
    for case in chosen:
        with tempfile.TemporaryDirectory() as cache:
            for contest in contests(case, cache):
                report(*contest)


if __name__ == "__main__":
    app.run(main)
