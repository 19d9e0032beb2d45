"""The host loop: it moves every block of a wave forward in short chunks, a thread to a core."""

import contextlib
import functools
import itertools
import operator
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

import jax
import numpy as np

from rljax._xla import callbacks
from rljax.running import cluster
from rljax.running.sweep import debugging, layout, pace
from rljax.running.sweep.block import Block, make_blocks
from rljax.running.sweep.grid import Grid, Run
from rljax.running.sweep.groups import Group, group_variants, logging_steps
from rljax.running.sweep.history import CAUSES, Columns, History
from rljax.running.sweep.options import Budget, Resources
from rljax.running.sweep.results import Report, Result, RunResult
from rljax.system import workers
from rljax.types import PyTree


class Runner:
    """A sweep in progress. Building one checks it, and neither compiles nor trains."""

    def __init__(self, grid: Grid, budget: Budget, resources: Resources) -> None:
        self.seconds = {"compile": 0.0, "train": 0.0}
        self.grid, self.budget, self.resources = grid, budget, resources
        self._log_steps = logging_steps(grid.variants, budget)
        count = len(self._log_steps)
        evals = min(budget.num_evals, count)
        self._eval_rows = np.arange(1, evals + 1) * count // evals - 1
        self._warm_ups = {getattr(variant.agent, "learning_starts", 0) for variant in grid.variants}
        with self._timing("compile"):
            self.groups = group_variants(grid.variants, self._log_steps, budget.eval_episodes)
        distinct = dict.fromkeys(self.groups.values())
        self.layout = layout.plan(distinct, len(grid.runs), resources)
        metrics = dict.fromkeys(name for group in distinct for name in group.carry.log.metrics)
        self.history = History(grid, count, metrics)

        self.first_run = 0  # Runs before this one are over.
        self.steps = 0  # How far the current wave has come.
        self.blocks: list[Block] = []  # This process's share of it.
        self.final_params: dict[int, PyTree] = {}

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
        """Makes the current wave's blocks, still without their state."""
        runs, num_seeds = self.grid.runs[self.wave], len(self.grid.seeds)
        with self._timing("compile"):
            self.blocks = list(make_blocks(runs, self.groups, self.layout, num_seeds))

    def chunks(self) -> Iterator[Report | None]:
        """Trains to the end, with a report after each chunk, and None within a long evaluation.

        At either, the state is whole and can be saved.
        """
        length = pace.FIRST_STEPS
        while not self.done:
            if not self.steps:
                self.load_wave()
                with self._timing("train"):
                    self._each(self.blocks, lambda block: block.start(self.budget.total_steps))
            # A row is recorded only with its evaluation, so one that a signal cut short is redone.
            first_row = int(self.history.rows[self.wave].max())
            eval_row = self._eval_rows[np.searchsorted(self._eval_rows, first_row)]
            length = pace.within_warm_up(length, self.steps, self._warm_ups)
            start, stop = self.steps, min(self.steps + length, int(self._log_steps[eval_row]))
            rows = slice(first_row, int(np.searchsorted(self._log_steps, stop, "right")))
            blocks, aim = self._live_blocks(), pace.chunk_seconds(len(self.blocks))
            with self._timing("train"):  # Waiting for the slowest process is part of it.
                started = time.perf_counter()
                logs = self._train(blocks, stop, rows)
                length = pace.next_length(length, stop - start, time.perf_counter() - started, aim)
                length = min(cluster.exchange(length))
            scores = (yield from self._evaluate(blocks, aim)) if rows.stop > eval_row else []
            self._record(logs, scores, rows)
            table = self.history.table(self.wave, rows)
            if self.steps == self.budget.total_steps or self.history.diverged[self.wave].all():
                self._finish_wave()
            yield self.report(table)

    def report(self, rows: Columns) -> Report:
        """How far the whole sweep has come."""
        total = self.budget.total_steps
        steps = self.first_run * total + self.steps * len(self.grid.runs[self.wave])
        count = len(self.grid.runs)
        return Report(steps, count * total, count, self.seconds["train"], rows)

    def result(self) -> Result:
        """The outcome so far. A run that is not over counts as interrupted."""
        runs = [self._run_result(run) for run in self.grid.runs]
        return Result(runs, self.history.table(), dict(self.seconds))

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
        own = np.concatenate([np.arange(0), *(block.numbers for block in self.blocks)])
        self.history.share(own, rows)

    def _finish_wave(self) -> None:
        pairs = (pair for block in self._live_blocks() for pair in block.params())
        own = [[number, jax.tree.leaves(params)] for number, params in pairs]
        for number, leaves in itertools.chain(*cluster.exchange(own)):
            if not self.history.diverged[number]:
                structure = jax.tree.structure(self.params_shapes(number))
                self.final_params[number] = jax.tree.unflatten(structure, leaves)
        self.first_run = min(self.wave.stop, len(self.grid.runs))
        self.steps, self.blocks = 0, []
        self.grid.env.close()

    def _live_blocks(self) -> list[Block]:
        return [block for block in self.blocks if not self.history.diverged[block.numbers].all()]

    def _each(self, blocks: list[Block], work: Callable[[Block], Any]) -> list[Any]:
        # XLA releases the GIL, so threads fill every core with no change to JAX's settings.
        threads = max(workers.count_cores(), jax.local_device_count())
        with callbacks.original_errors():
            if debugging.mode():  # A debugger, and JAX's switches, follow only this thread.
                return list(map(work, blocks))
            return workers.run((functools.partial(work, block) for block in blocks), threads)

    def _run_result(self, run: Run) -> RunResult:
        number, variant = run.number, run.variant
        finished = number in self.final_params
        unfinished: Any = "diverged" if self.history.diverged[number] else "interrupted"
        return RunResult(
            seed=run.seed,
            hyperparameters=variant.hyperparameters,
            status="finished" if finished else unfinished,
            steps=self.history.last("step", number),
            updates=self.history.last("updates", number),
            eval_return=self.history.last("eval_return", number) if finished else None,
            params=self.final_params.get(number),
            agent=variant.agent,
            env=variant.env,
            cause=CAUSES[self.history.causes[number]],
        )

    @contextlib.contextmanager
    def _timing(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - started


def _concatenate(trees: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *trees)
