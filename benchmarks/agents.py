"""Times every agent by command and through `rljax.train`: python -m benchmarks.agents [REGEX…].

No speed-up was tuned on these environments or sizes. Updates start with the first step.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
from absl import app, flags

import rljax
from benchmarks import arithmetic
from benchmarks.commands import print_row, run_script, short
from experiments import dyna, linear, tabular
from rljax import agents
from rljax.settings import settings_of
from rljax.system.workers import count_cores

_SEEDS = flags.DEFINE_multi_integer("seeds", [1, 16, 256], "Numbers of seeds. Repeatable.")
_SECONDS = flags.DEFINE_float("seconds", 0.3, "About how long to train each time.")
_COMMANDS = flags.DEFINE_bool("commands", True, "Whether to time the commands too.")

_STEPS_FOR_EACH_SEED = 1000  # At least, so that starting the runs is not all that is timed.
_MOST_SECONDS = 8
_OPTIONS: dict[str, Any] = {"num_evals": 1, "eval_episodes": 1, "num_logs": 2}


class Case(NamedTuple):
    """An agent, and the script that trains it."""

    name: str
    script: str
    agent: rljax.Agent
    env: str


def cases() -> Iterator[Case]:
    """Every algorithm, and the deep ones at two sizes."""
    for script, family in ("tabular", tabular.ALGORITHMS), ("dyna", dyna.ALGORITHMS):
        for name, kind in family.items():
            yield Case(name, f"{script} --algorithm={name}", kind(), "FrozenLake8x8")
    for name in "true_online_sarsa", "tdc", "lstd", "lspi", "fqi":
        is_batch = name in ("lstd", "lspi", "fqi")
        agent: Any = linear.ALGORITHMS[name](features="fourier" if is_batch else "tiles")
        yield Case(name, f"linear --algorithm={name}", agent, "MountainCar-v0")
    discrete = agents.DQN, agents.Rainbow, agents.PQN, agents.REINFORCE, agents.A2C, agents.PPO
    continuous = agents.DDPG, agents.TD3, agents.SAC, agents.PETS
    for deep in *discrete, *continuous, agents.AlphaZero, agents.MuZero:
        env = "MountainCarContinuous-v0" if deep in continuous else "Acrobot-v1"
        at_once: Any = {"learning_starts": 0} if "learning_starts" in settings_of(deep) else {}
        for width in 32, 256:
            name, agent = deep.__name__.lower(), deep(hidden=(width, width), **at_once)
            yield Case(f"{name} {width}x{width}", name, agent, env)


def through_python(case: Case, seeds: int, steps: int) -> float:
    """Steps a second, over all seeds."""
    result = rljax.train(case.agent, case.env, steps, range(seeds), **_OPTIONS)
    return sum(run.steps for run in result.runs) / result.seconds["train"]


def through_command(case: Case, seeds: int, steps: int) -> float:
    """The same work, with every field given so that no preset applies."""
    agent, unused = case.agent, case.agent.unused_settings()
    names = [
        name for name, field in settings_of(agent).items() if field.kind and name not in unused
    ]
    values = {name: getattr(agent, name) for name in names} | _OPTIONS
    values |= {"env": case.env, "num_seeds": seeds, "total_steps": steps}
    texts = {
        name: ",".join(map(str, x)) if isinstance(x, tuple) else x for name, x in values.items()
    }
    given = " ".join(f"--{name}={text}" for name, text in texts.items())
    cache = jax.config.jax_compilation_cache_dir
    return run_script(f"{case.script} {given}", cache).steps_per_second


def measure(case: Case, peak: float) -> list[str]:
    """A row of the table: the speeds, then the floor and how near the best speed is to it."""
    fewest = 2 * case.agent.rollout_size
    steps = fewest
    through_python(case, 1, steps)  # A program's first call is slow.
    while steps / (speed := through_python(case, 1, steps)) < _SECONDS.value / 8:
        steps *= 4
    cells, best = [], 0.0
    for seeds in _SEEDS.value:
        total = speed * min(seeds, count_cores())
        least = min(_STEPS_FOR_EACH_SEED, int(speed * _SECONDS.value))
        steps = max(fewest, least, int(total * _SECONDS.value * seeds**0.25 / seeds))
        if seeds > 1 and steps * seeds / total > _MOST_SECONDS:
            cells.append("–")
            continue
        timers = [through_python, through_command][: 1 + _COMMANDS.value]
        speeds = [timer(case, seeds, steps) for timer in timers]
        cells.append(", ".join(map(short, speeds)))
        best = max(best, *speeds)
    flops = arithmetic.flops_per_step(case.agent, rljax.envs.make(case.env))
    floor = [short(flops), f"{best * flops / peak:.0%}"] if flops > 100 else ["–", "–"]
    return [case.name, *cells, *floor]


def main(argv: list[str]) -> None:
    """Prints a Markdown table, row by row."""
    with tempfile.TemporaryDirectory() as cache:
        jax.config.update(
            "jax_compilation_cache_dir", os.getenv("JAX_COMPILATION_CACHE_DIR", cache)
        )
        rljax.tune_process()
        peak = arithmetic.peak_flops()
        print(f"Steps a second through Python, then by command. The peak is {short(peak)}FLOPS.\n")
        columns = ["agent", *(f"seeds: {n}" for n in _SEEDS.value), "FLOP a step", "share of peak"]
        print_row(*columns, is_header=True)
        for case in cases():
            if any(re.search(pattern, case.name) for pattern in argv[1:] or [""]):
                print_row(*measure(case, peak))


if __name__ == "__main__":
    app.run(main)
