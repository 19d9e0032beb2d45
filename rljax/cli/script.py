"""A training script's whole life: flags, training, and the closing table."""

import atexit
import contextlib
import dataclasses
import gc
import inspect
import io
import logging
import sys
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import rljax
from rljax import envs
from rljax._xla import store
from rljax.cli import searching
from rljax.cli.errors import short_errors
from rljax.cli.family import Family, Presets
from rljax.cli.flags import ENV_PARAM, HELP_FLAGS, Flags
from rljax.cli.request import FOR_TRAINING, Cluster, Command, Request, resolve
from rljax.errors import InputError
from rljax.mdp.solvers import Solver
from rljax.reporting import tensorboard, terminal, values
from rljax.running import cluster, config, folder
from rljax.running.process import tune_process
from rljax.running.sweep.options import Budget, Resources
from rljax.running.sweep.results import Report, Result
from rljax.searching.halving import Plan
from rljax.settings import Setting, build, settings_of
from rljax.training import solve_into, train
from rljax.types import Actor, Agent

_SWEEP = Setting(
    "sweep",
    None,
    list,
    doc="NAME=V1,V2 runs every value with every seed. NAME is a flag of the agent, or env.NAME a "
    "parameter of the environment. Repeat it for a grid. Write layers as 64x64,128x128.",
)
_VARIANT = Setting(
    "variant",
    None,
    list,
    doc="NAME=VALUE,NAME=VALUE is one entry of a sweep that is a list. Repeat it for each entry.",
)
_SEARCH = Setting(
    "search",
    None,
    list,
    doc="Tunes NAME=log:LOW:HIGH, NAME=LOW:HIGH or NAME=A,B,C, and writes best.flags. Repeat it "
    "for each setting.",
)


def main(
    agent: type[Actor] | Mapping[str, type[Actor]],
    presets: Presets | None = None,
    *,
    env: str = "CartPole-v1",
    callback: Callable[[Report], object] | None = None,
    argv: Sequence[str] | None = None,
) -> Result:
    """Trains an agent as the command line asks.

    Args:
        agent: The agent's class, each of whose fields becomes a flag. For a family, the classes
            by their `--algorithm` names, the default first.
        presets: The flags' values that suit an environment's name, or a pair of that and an
            algorithm's or a flag's `name=value`.
            `*` stands for any text and `|` for "or". Later entries win.
        env: The default for `--env`.
        callback: Receives a `Report` after each chunk of training, as a tracker needs.
        argv: The program's name and its flags; by default `sys.argv`.
    """
    algorithms = agent if isinstance(agent, Mapping) else {agent.__name__: agent}
    family, argv = Family(algorithms, presets or {}, env), argv or sys.argv
    with short_errors("Add --resume to the same command to go on."):
        given = _define_flags(family, algorithms.values()).parse(argv)
        given = _tell_apart(given, algorithms.values())
        if HELP_FLAGS.intersection(argv):
            _print_help(family, given)
            sys.exit(0)
        if (machines := build(Cluster, given)) != Cluster():
            cluster.join_cluster(machines.coordinator, machines.num_processes, machines.process_id)
        with cluster.failing_together():
            request = resolve(family, given)
            tune_process()
            with (
                contextlib.redirect_stdout(sys.stdout if cluster.is_leader() else io.StringIO()),
                _printing_news(),
                _skipping_traces(request),
            ):
                if "search_space" in given:
                    return searching.run(request, given, callback)
                is_solver = isinstance(request.grid.agent, Solver)
                result = _solve(request, given) if is_solver else _train(request, callback)
                values.print_values(result)
        return result


def _skipping_traces(request: Request) -> contextlib.AbstractContextManager[None]:
    """Uses the store if this is one of our own scripts, and the run has no code of the user's."""
    package, script = Path(rljax.__file__).parent, getattr(sys.modules["__main__"], "__file__", "")
    scripts = package.parent / "experiments"
    if Path(script).parent != scripts or any(config.code_of(request.grid).values()):
        return contextlib.nullcontext()
    # Its objects live until the exit, so looking for garbage among them would be wasted.
    atexit.register(gc.freeze)
    gc.freeze()
    return store.in_use([Path(script), *sorted([*scripts.glob("*.py"), *package.rglob("*.py")])])


@contextlib.contextmanager
def _printing_news() -> Iterator[None]:
    """Prints what the run folder logs, such as the step from which it has resumed."""
    logger, handler = folder.logger, logging.StreamHandler(sys.stdout)
    level, propagates = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagates


def _define_flags(
    family: Family, agents: Iterable[type[Actor]], without: Collection[str] = ()
) -> Flags:
    flags = Flags()
    if len(family.algorithms) > 1:
        doc = "The agent. With it, --help lists that agent's flags."
        flags.add("The runs", Setting("algorithm", None, str, doc=doc, choices=family.algorithms))
    flags.define("The runs", Command)
    flags.add("The runs", _SWEEP)
    flags.add("The runs", _VARIANT)
    flags.add("The runs", ENV_PARAM)
    flags.add("The runs", _SEARCH)
    flags.add("The runs", settings_of(Plan)["num_trials"])
    flags.define("The runs", Budget, without)
    for agent in agents:
        flags.define("The agent", agent)
        for name in {"search", "variant"} & settings_of(agent).keys():
            flags.mention("The agent", settings_of(agent)[name])
    flags.define("The machine", Resources, without)
    flags.define("Several machines", Cluster)
    return flags


def _tell_apart(given: dict[str, Any], agents: Iterable[type[Actor]]) -> dict[str, Any]:
    """`--search` and `--variant` may also be an agent's own settings, as in `--search=puct`."""
    own = {name: field for agent in agents for name, field in settings_of(agent).items()}
    for flag, meaning in ("search", "search_space"), ("variant", "variants"):
        for text in given.pop(flag, ()):
            if flag in own and "=" not in text:
                given[flag] = own[flag].parse(text)
            else:
                given.setdefault(meaning, []).append(text)
    return given


def _print_help(family: Family, given: dict[str, Any]) -> None:
    env, algorithm = given.get("env", family.default_env), family.pick(given.get("algorithm"))
    agent = family.algorithms[algorithm]
    defaults = {"env": env, "algorithm": algorithm, **family.preset(env, algorithm, given)}
    print(inspect.cleandoc(agent.__doc__ or agent.__name__).splitlines()[0])
    if family.is_tuned_for(env):
        print(f"\nDefaults are those for {env}.")
    else:
        print(f"\nThere is no preset for {env}, so these defaults have not been tuned for it.")
    print("--flagfile=FILE reads flags, one a line.")
    without = FOR_TRAINING if issubclass(agent, Solver) else ()
    print(_define_flags(family, [agent], without).help(defaults))
    others = (
        "gymnasium:ID",
        "ALE/GAME-v5",
        "envpool:ID",
        "gymnax:ID",
        "module:factory",
        "a .csv, .npz or .txt file",
    )
    terminal.print_list("Environments", [*envs.names(), *others])


def _solve(request: Request, given: Collection[str]) -> Result:
    if request.command.init_from:
        raise InputError("dynamic programming has no parameters to start from")
    if request.command.tensorboard:
        raise InputError("dynamic programming takes no steps to log in TensorBoard")
    grid, command = request.grid, request.command
    print(f"{type(grid.agent).__name__} on {request.env_name}, in {request.out}", flush=True)
    if idle := [f"--{name}" for name in FOR_TRAINING if name in given]:
        print(f"It sweeps until it converges, whatever {' and '.join(idle)} may say.")
    options = request.env_name, command.resume, command.allow_code_changes
    result = solve_into(request.out, grid, request.budget, *options)
    terminal.print_solutions(result)
    return result


def _train(request: Request, callback: Callable[[Report], object] | None) -> Result:
    grid, stack, listeners = request.grid, contextlib.ExitStack(), [callback] if callback else []
    if request.command.tensorboard:
        tensorboard.require_few(len(grid.runs))
        # It comes first, so that it gets its rows even if a callback fails.
        listeners.insert(
            0, stack.enter_context(tensorboard.TensorBoard(request.out / "tensorboard"))
        )
    runs = f"{len(grid.runs):,} run{'s' * (len(grid.runs) > 1)}"
    print(
        f"{type(grid.agent).__name__} on {request.env_name}: "
        f"{runs} of {request.budget.total_steps:,} steps, in {request.out}",
        flush=True,
    )
    with stack:
        result = train(
            typing.cast(Agent, grid.agent),
            grid.env,
            seeds=grid.seeds,
            sweep=grid.sweep,
            presets=grid.presets,
            out=request.out,
            resume=request.command.resume,
            allow_code_changes=request.command.allow_code_changes,
            env_name=request.env_name,
            callback=lambda report: [listen(report) for listen in listeners],
            init_from=request.command.init_from,
            progress=True,
            **dataclasses.asdict(request.budget),
            **dataclasses.asdict(request.resources),
        )
    terminal.print_result(result)
    return result
