"""A training script's whole life: flags, training, and the closing table."""

import dataclasses
import inspect
import sys
from collections.abc import Sequence

from rljax import envs
from rljax.cli.errors import short_errors
from rljax.cli.flags import Flags
from rljax.cli.request import Command, Presets, Request, resolve
from rljax.io import terminal
from rljax.process import tune_process
from rljax.sweep.options import Budget, Resources
from rljax.sweep.results import Result
from rljax.training import train
from rljax.types import Agent

HELP_FLAGS = {"-h", "--help", "-help", "--helpshort", "--helpfull"}


def main(
    agent: type[Agent],
    presets: Presets | None = None,
    *,
    env: str = "CartPole-v1",
    argv: Sequence[str] | None = None,
) -> Result:
    """Trains an agent as the command line asks.

    Args:
        agent: The agent's class. Each of its fields becomes a flag.
        presets: For an environment's name, the flags' values that suit it.
        env: The default for `--env`.
        argv: The program's name and its flags; by default `sys.argv`.
    """
    argv, presets = argv or sys.argv, presets or {}
    flags = _define_flags(agent)
    with short_errors("Add --resume to the same command to go on."):
        given = flags.parse([arg for arg in argv if arg not in HELP_FLAGS])
        if HELP_FLAGS.intersection(argv):
            shown = given.get("env", env)
            print(inspect.cleandoc(agent.__doc__ or agent.__name__).splitlines()[0])
            print(f"\nDefaults are those for {shown}. --flagfile=FILE reads flags, one a line.")
            print(flags.help({"env": shown, **presets.get(shown, {})}))
            terminal.print_list("Environments", envs.names())
            sys.exit(0)
        tune_process()
        return _train(resolve(agent, presets, env, given))


def _define_flags(agent: type[Agent]) -> Flags:
    flags = Flags()
    flags.define("The runs", Command)
    flags.define_repeatable(
        "The runs",
        "sweep",
        "NAME=V1,V2 runs every value with every seed. NAME is a flag of the agent, or env.NAME "
        "a parameter of the environment. Repeat it for a grid. Write layers as 64x64,128x128.",
    )
    flags.define_repeatable("The runs", "env_param", "NAME=VALUE sets an environment's parameter.")
    flags.define("The runs", Budget)
    flags.define("The agent", agent)
    flags.define("The machine", Resources)
    return flags


def _train(request: Request) -> Result:
    grid = request.grid
    runs = f"{len(grid.runs):,} run{'s' * (len(grid.runs) > 1)}"
    print(
        f"{type(grid.agent).__name__} on {request.env_name}: "
        f"{runs} of {request.budget.total_steps:,} steps, in {request.out}",
        flush=True,
    )
    with terminal.showing_progress() as show:
        result = train(
            grid.agent,
            grid.env,
            seeds=grid.seeds,
            sweep=grid.axes,
            out=request.out,
            resume=request.resume,
            env_name=request.env_name,
            callback=show,
            **dataclasses.asdict(request.budget),
            **dataclasses.asdict(request.resources),
        )
    terminal.print_result(result)
    return result
