"""Our loop under a trivial policy, beside each library's own stepping of the same environments."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import rljax
from benchmarks.stepping import Random, Stepper
from rljax.errors import import_extra

NUM_ENVS = 16


def _gymnasium(name: str) -> Any:
    return import_extra("gymnasium", "gymnasium").make_vec(name, NUM_ENVS, "sync")


def _ale() -> Any:
    options = {"repeat_action_probability": 0.25, "use_fire_reset": False}
    return import_extra("ale_py", "atari").AtariVectorEnv("pong", NUM_ENVS, **options)


def _envpool(name: str) -> Any:
    return import_extra("envpool", "envpool").make_gymnasium(name, num_envs=NUM_ENVS)


# Our name, the library's own vector environment, and steps that take a few seconds.
CASES: dict[str, tuple[Callable[[], Any], int]] = {
    "gymnasium:CartPole-v1": (functools.partial(_gymnasium, "CartPole-v1"), 240_000),
    "gymnasium:HalfCheetah-v5": (functools.partial(_gymnasium, "HalfCheetah-v5"), 32_000),
    "envpool:HalfCheetah-v5": (functools.partial(_envpool, "HalfCheetah-v5"), 64_000),
    "ALE/Pong-v5": (_ale, 16_000),
    "envpool:Pong-v5": (functools.partial(_envpool, "Pong-v5"), 16_000),
}


class _Trivial(Random):
    num_envs = NUM_ENVS


def ours(name: str) -> Stepper:
    """Times `rljax.train` between its first report and its last, which leaves out opening."""
    env, steps = rljax.envs.make(name), CASES[name][1]

    def speed() -> float:
        reports: list[rljax.Report] = []

        def note(report: rljax.Report) -> None:
            reports.append(report)
            if report.steps >= steps:
                report.stop()

        rljax.train(_Trivial(), env, 10 * steps, num_evals=1, callback=note, progress=False)
        first, last = reports[0], reports[-1]
        return (last.steps - first.steps) / (last.train_seconds - first.train_seconds)

    return Stepper(speed, float("nan"))


def theirs(name: str) -> Stepper:
    """Times a bare loop, with actions that were drawn beforehand. Reset steps count as steps."""
    (make, steps), random = CASES[name], np.random.default_rng(0)
    env = make()
    choices = np.array([env.single_action_space.sample() for _ in range(1000)])
    actions = choices[random.integers(len(choices), size=(steps // NUM_ENVS, NUM_ENVS))]
    env.reset()

    def speed() -> float:
        started = time.perf_counter()
        for action in actions:
            env.step(action)
        return steps / (time.perf_counter() - started)

    return Stepper(speed, float("nan"))
