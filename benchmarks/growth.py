"""How time and memory grow with ten times the job: python -m benchmarks.growth."""

import tempfile
import time

import rljax
from benchmarks.commands import print_row, run_script, short

# For each size that grows: the command, and its usual and larger values.
_GROWTH = {
    "dqn --num_seeds=2 --total_steps": (200_000, 2_000_000),
    "ppo --num_seeds=2 --total_steps": (200_000, 2_000_000),
    "dqn --total_steps=50000 --num_seeds": (8, 80),
    "tabular --env=Taxi --total_steps=3e5 --num_seeds": (100, 1000),
    "dqn --total_steps=1e6 --buffer_size": (100_000, 1_000_000),
    "dqn --total_steps=1e6 --prioritized --buffer_size": (100_000, 1_000_000),
    "tabular --env=OpenGridworld --total_steps=2e7 --env_param=size": (100, 1000),
}
_LONG_RUNS = {
    "DQN, 4 seeds of 3M steps": (rljax.agents.DQN(), "CartPole-v1", 3_000_000, range(4)),
    "Q-learning, 256 seeds of 2M steps": (rljax.agents.QLearning(), "Taxi", 2_000_000, range(256)),
}


def overhead(agent: rljax.Agent, env: str, steps: int, seeds: range) -> tuple[float, float]:
    """A run's seconds after compiling, and the share of those that is not training."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        seconds = rljax.train(agent, env, steps, seeds, out=folder).seconds
        total = time.perf_counter() - started - seconds["compile"]
    return total, 1 - seconds["train"] / total


def main() -> None:
    """Prints two Markdown tables."""
    print_row("command", "values", "steps a second", "peak memory, GB", is_header=True)
    with tempfile.TemporaryDirectory() as cache:
        for command, values in _GROWTH.items():
            run_script(f"{command}={values[0]} --total_steps=20000", cache)
            outcomes = [run_script(f"{command}={value}", cache) for value in values]
            print_row(
                f"`{command}`",
                ", ".join(map(short, values)),
                ", ".join(short(outcome.steps_per_second) for outcome in outcomes),
                ", ".join(f"{outcome.process.peak_bytes / 1e9:.2f}" for outcome in outcomes),
            )
    print()
    print_row("run", "seconds", "logging, evaluation, checkpoints and pictures", is_header=True)
    for name, job in _LONG_RUNS.items():
        seconds, share = overhead(*job)
        print_row(name, f"{seconds:.0f}", f"{share:.1%}")


if __name__ == "__main__":
    main()
