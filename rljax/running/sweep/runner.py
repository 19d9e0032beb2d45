"""The host loop: it moves every block of a wave forward in short chunks, a thread to a core."""

import contextlib
import functools
import itertools
import operator
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from rljax._xla import callbacks
from rljax.envs.adapters.hosted import GymnasiumEnv
from rljax.errors import InputError
from rljax.running import cluster
from rljax.running.sweep import debugging, layout, pace
from rljax.running.sweep.block import Block, make_blocks
from rljax.running.sweep.grid import Grid, Run
from rljax.running.sweep.groups import Group, group_variants, logging_steps
from rljax.running.sweep.history import CAUSES, Columns, History
from rljax.running.sweep.hosts import Host, with_statistics
from rljax.running.sweep.options import Budget, Resources
from rljax.running.sweep.results import Report, Result, RunResult
from rljax.system import workers
from rljax.types import PyTree

_MOST_KEPT = 1000


class Runner:
    """A sweep in progress. Building one checks it, and neither compiles nor trains."""

    def __init__(
        self,
        grid: Grid,
        budget: Budget,
        resources: Resources,
        earlier_steps: Sequence[int] = (),
        has_initial_params: bool = False,
    ) -> None:
        """`earlier_steps` are the lengths that the runs had before they were made longer."""
        self.seconds = {"compile": 0.0, "train": 0.0}
        self.grid, self.budget, self.resources = grid, budget, resources
        self.earlier_steps = list(earlier_steps)
        self._log_steps, self._eval_rows = logging_steps(grid.variants, budget, earlier_steps)
        self._warm_ups = {getattr(variant.agent, "learning_starts", 0) for variant in grid.variants}
        for variant in grid.variants:
            budget.manner.check(variant.agent)
        if budget.keep_every and budget.total_steps > _MOST_KEPT * budget.keep_every:
            raise InputError(f"keep_every would keep more than {_MOST_KEPT:,} sets of parameters")
        with self._timing("compile"):
            self.groups = group_variants(grid.variants, self._log_steps, budget, has_initial_params)
        distinct = dict.fromkeys(self.groups.values())
        self._devices = layout.choose_devices(distinct, len(grid.runs), resources)
        self.fitting_memory = layout.plan(distinct, len(grid.runs), resources, self._devices)
        self.layout = layout.within_instances(self.fitting_memory, grid)
        metrics = dict.fromkeys(name for group in distinct for name in group.carry.log.metrics)
        self.history = History(grid, len(self._log_steps), metrics)

        self.first_run = 0  # Runs before this one are over.
        self.steps = 0  # How far the current wave has come.
        self.blocks: list[Block] = []  # This process's share of it.
        self.is_stopped = False  # Whether a callback has asked for that.
        # By a run's number:
        self.initial_params: dict[int, PyTree] = {}
        self.initial_statistics: dict[int, str] = {}
        self.last_params: dict[int, PyTree] = {}  # From when its wave last ended.
        self.kept: dict[int, dict[int | str, PyTree]] = {}
        self.statistics: dict[int, str] = {}  # Of a simulator's normalising wrappers.
        self.kept_statistics: dict[int, dict[int | str, str]] = {}
        # A run folder sets these, to save a wave that ends and to take one up again.
        self.shelve: Callable[[], None] = lambda: None
        self.unshelve: Callable[[], bool] = lambda: False

    @property
    def done(self) -> bool:
        """Whether every run is over."""
        return self.first_run >= len(self.grid.runs)

    @property
    def wave(self) -> slice:
        """The runs that are under way."""
        return slice(self.first_run, self.first_run + self.layout.wave_size)

    def params_shapes(self, number: int) -> PyTree:
        """The shapes of one run's parameters."""
        return self.groups[self.grid.runs[number].variant].carry.state.agent.params

    def load_wave(self) -> None:
        """Makes the current wave's blocks, still without their state.

        Only compiling shows their scratch space, so the very first wave may then get narrower.
        """
        runs, num_seeds = self.grid.runs[self.wave], len(self.grid.seeds)
        with self._timing("compile"):
            self.blocks = list(
                make_blocks(runs, self.groups, self.layout, num_seeds, self._devices)
            )
        needs = [(block.device, *block.needed_bytes) for block in self.blocks]
        is_first = not (self.first_run or self.steps or self.earlier_steps)
        if (narrower := layout.narrowed(self.layout, needs, is_first)) != self.layout:
            self.layout = narrower
            self.load_wave()

    def chunks(self) -> Iterator[Report | None]:
        """Trains to the end, with a report after each chunk, and None within a long evaluation.

        At either, the state is whole and can be saved.
        """
        length = pace.FIRST_STEPS
        while not self.done:
            if self.history.diverged[self.wave].all():
                self._finish_wave()
                continue
            if not self.steps and not self.unshelve():
                self.load_wave()
                given = self.initial_params, self.initial_statistics
                start = operator.methodcaller("start", self.budget.total_steps, *given)
                is_hosted = isinstance(self.grid.env, GymnasiumEnv)  # Opening one can take long.
                with self._timing("compile" if is_hosted else "train"):
                    self._each(self.blocks, start)
            # A row is recorded only with its evaluation, so one that a signal cut short is redone.
            first_row = int(self.history.rows[self.wave].max())
            eval_row = self._eval_rows[np.searchsorted(self._eval_rows, first_row)]
            length = pace.within_warm_up(length, self.steps, self._warm_ups)
            stop = min(self.steps + length, int(self._log_steps[eval_row]), self._next_kept())
            before, is_kept = self.steps, stop == self._next_kept()
            rows = slice(first_row, int(np.searchsorted(self._log_steps, stop, "right")))
            blocks, aim = self._live_blocks(), pace.chunk_seconds(len(self.blocks))
            with self._timing("train"):  # Waiting for the slowest process is part of it.
                started = time.perf_counter()
                logs = self._train(blocks, stop, rows)
                length = pace.next_length(length, stop - before, time.perf_counter() - started, aim)
                length = min(cluster.exchange(length))
            scores = (yield from self._evaluate(blocks, aim)) if rows.stop > eval_row else []
            self._record(logs, scores, rows)
            self._keep(is_kept, rows.stop - 1 if rows.stop > eval_row else None)
            table, wave = self.history.table(self.wave, rows), self.wave
            if self.steps == self.budget.total_steps or self.history.diverged[self.wave].all():
                self._finish_wave()
            yield self._report(table, wave)

    def result(self) -> Result:
        """The outcome so far. A run that is not over counts as interrupted."""
        params = self.last_params | self._gather_params()
        statistics = self.statistics | self._gather_statistics()
        runs = [self._run_result(run, params, statistics) for run in self.grid.runs]
        return Result(runs, self.history.table(), dict(self.seconds))

    def rewind(self) -> None:
        """Goes back to the first wave, for runs that have been made longer."""
        if self.steps:
            self._leave_wave()
        self.first_run = 0

    def own_statistics(self) -> dict[int, str]:
        """Those of the runs that this process has under way."""
        hosted = ((block.numbers.tolist(), block.host) for block in self.blocks if block.host)
        pairs = (zip(numbers, host.statistics(), strict=False) for numbers, host in hosted)
        return {number: text for number, text in itertools.chain(*pairs) if text}

    def _report(self, rows: Columns, wave: slice) -> Report:
        """How far the whole sweep has come."""
        total, count, position = self.budget.total_steps, len(self.grid.runs), self._position
        steps = self.first_run * total + self.steps * len(self.grid.runs[self.wave])

        def fetch() -> dict[int, PyTree]:
            if self._position != position:
                raise InputError("a report's params must be read within the callback")
            over = {n: self.last_params[n] for n in range(count)[wave] if n in self.last_params}
            return over | dict(pair for block in self.blocks for pair in block.params())

        stop = functools.partial(setattr, self, "is_stopped", True)
        return Report(steps, count * total, count, self.seconds["train"], rows, fetch, stop)

    @property
    def _position(self) -> tuple[int, int]:
        return self.first_run, self.steps

    def _next_kept(self) -> int:
        """The next step at which parameters are kept; past the end if there is none."""
        period = self.budget.keep_every or self.budget.total_steps + 1
        return (self.steps // period + 1) * period

    def _keep(self, is_periodic: bool, evaluated_row: int | None) -> None:
        """Keeps the periodic parameters, and those that an evaluation has found the best so far."""
        wants_best = self.budget.keep_best and evaluated_row is not None
        if not (is_periodic or wants_best):
            return
        statistics, scores = self._gather_statistics(), self.history.columns["eval_return"]
        for number, params in self._gather_params().items():
            is_best = wants_best and scores[number, evaluated_row] == np.fmax.reduce(scores[number])
            labels: list[int | str] = [self.steps] if is_periodic else []
            for label in [*labels, "best"] if is_best else labels:
                self.kept.setdefault(number, {})[label] = params
                if number in statistics:
                    self.kept_statistics.setdefault(number, {})[label] = statistics[number]

    def _train(self, blocks: list[Block], stop: int, rows: slice) -> dict[Group, list[Any]]:
        """Trains up to `stop` steps. If that completes `rows`, it returns the blocks' logs."""

        def train(block: Block) -> Any:
            block.train(self.steps, stop)
            return (block.numbers, *block.log()) if rows.stop > rows.start else None

        logs: dict[Group, list[Any]] = {}
        for block, log in zip(blocks, self._each(blocks, train), strict=True):
            if log:
                logs.setdefault(block.group, []).append(log)
        self.steps = stop
        return logs

    def _evaluate(self, blocks: list[Block], seconds: float) -> Generator[None, None, list[Any]]:
        """Returns the blocks' scores, and pauses after every so many `seconds`."""
        scores = []
        if self.steps < self.budget.total_steps:
            blocks = [block for block in blocks if not block.host or block.host.can_lend]
        while True:
            work = operator.methodcaller("evaluate", self.steps, time.perf_counter() + seconds)
            outcomes = list(zip(blocks, self._each(blocks, work), strict=True))
            scores += [(block.numbers, *outcome) for block, outcome in outcomes if outcome]
            blocks = [block for block, outcome in outcomes if not outcome]
            if not any(cluster.exchange(bool(blocks))):
                return scores
            yield

    def _record(self, logs: dict[Group, list[Any]], scores: list[Any], rows: slice) -> None:
        for group, alike in logs.items():
            runs, log, diverged_row = _concatenate(alike)
            self.history.record(runs, group.row_ends * group.stride, log, diverged_row, rows)
        if scores:
            runs, returns, is_sound = _concatenate(scores)
            self.history.record_scores(runs, rows.stop - 1, returns, is_sound)
        evaluated = {numbers[0] for numbers, *_ in scores}
        for block in self.blocks:
            if block.host:
                self._record_host(block, block.host, rows, block.numbers[0] in evaluated)
        own = np.concatenate([np.arange(0), *(block.numbers for block in self.blocks)])
        self.history.share(own, rows)

    def _record_host(self, block: Block, host: Host, rows: slice, is_evaluated: bool) -> None:
        numbers = [host.take_numbers(block.group.row_ends, rows)]
        numbers += [host.evaluation_numbers(rows.stop - 1)] if is_evaluated else []
        for (place, row), found in itertools.chain(*(each.items() for each in numbers)):
            if place < len(block.runs):
                self.history.record_info(block.runs[place].number, row, found)
        self.history.blame_actions(block.numbers[[x for x in host.failed() if x < len(block.runs)]])

    def _gather_params(self) -> dict[int, PyTree]:
        """Those of every process's runs that are under way, and have not diverged."""
        pairs = (pair for block in self._live_blocks() for pair in block.params())
        own = [[number, jax.tree.leaves(params)] for number, params in pairs]
        return {
            number: jax.tree.unflatten(jax.tree.structure(self.params_shapes(number)), leaves)
            for number, leaves in itertools.chain(*cluster.exchange(own))
            if not self.history.diverged[number]
        }

    def _gather_statistics(self) -> dict[int, str]:
        return dict(
            itertools.chain(*cluster.exchange(list(map(list, self.own_statistics().items()))))
        )

    def _leave_wave(self) -> None:
        self.last_params |= self._gather_params()
        self.statistics |= self._gather_statistics()
        if not self.history.diverged[self.wave].all():
            self.shelve()
        self.steps, self.blocks = 0, []
        self.grid.env.close()

    def _finish_wave(self) -> None:
        self._leave_wave()
        self.first_run = min(self.wave.stop, len(self.grid.runs))

    def _live_blocks(self) -> list[Block]:
        return [block for block in self.blocks if not self.history.diverged[block.numbers].all()]

    def _each(self, blocks: list[Block], work: Callable[[Block], Any]) -> list[Any]:
        # XLA releases the GIL, so threads fill every core with no change to JAX's settings.
        threads = max(workers.count_cores(), jax.local_device_count())
        with callbacks.original_errors():
            if debugging.mode():  # A debugger, and JAX's switches, follow only this thread.
                return list(map(work, blocks))
            return workers.run((functools.partial(work, block) for block in blocks), threads)

    def _run_result(
        self, run: Run, params: dict[int, PyTree], statistics: dict[int, str]
    ) -> RunResult:
        number, variant, has_diverged = run.number, run.variant, self.history.diverged[run.number]
        finished = number < self.first_run and not has_diverged
        unfinished: Any = "diverged" if has_diverged else "interrupted"
        return RunResult(
            seed=run.seed,
            hyperparameters=variant.hyperparameters,
            status="finished" if finished else unfinished,
            steps=self.history.last("step", number),
            updates=self.history.last("updates", number),
            eval_return=self.history.last("eval_return", number) if finished else None,
            params=None if has_diverged else params.get(number),
            agent=variant.agent,
            env=with_statistics(variant.env, statistics.get(number)),
            cause=CAUSES[self.history.causes[number]],
            kept=self.kept.get(number, {}),
            kept_statistics=self.kept_statistics.get(number, {}),
        )

    @contextlib.contextmanager
    def _timing(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - started


def _concatenate(trees: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *trees)
