"""The host loop: it moves every block of a wave forward in short chunks, a thread to a core."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from rljax import host
from rljax.sweep import layout, team
from rljax.sweep.block import Block, make_blocks
from rljax.sweep.grid import Grid, Run
from rljax.sweep.groups import group_variants, logging_steps
from rljax.sweep.history import History, Table
from rljax.sweep.options import Budget, Resources
from rljax.sweep.results import Report, Result, RunResult
from rljax.types import PyTree

# A chunk is short enough to answer Ctrl-C, and long enough to hide the cost of its calls.
_CHUNK_SECONDS, _CHUNK_SECONDS_PER_BLOCK = 0.25, 0.005
_FIRST_CHUNK_STEPS, _MAX_CHUNK_GROWTH = 500, 8


class Runner:
    """A sweep in progress. Building one checks it, and neither compiles nor trains."""

    def __init__(self, grid: Grid, budget: Budget, resources: Resources) -> None:
        self.seconds = {"compile": 0.0, "train": 0.0}
        self.grid, self.budget, self.resources = grid, budget, resources
        self._log_steps = logging_steps(grid.variants, budget)
        count = len(self._log_steps)
        evals = min(budget.num_evals, count)
        self._eval_steps = self._log_steps[np.arange(1, evals + 1) * count // evals - 1]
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

    def chunks(self) -> Iterator[Report]:
        """Trains to the end. At each report, the state is whole and can be saved."""
        length = _FIRST_CHUNK_STEPS
        while not self.done:
            if not self.steps:
                self.load_wave()
                with self._timing("train"):
                    self._each(self.blocks, lambda block: block.start(self.budget.total_steps))
            start, started = self.steps, time.perf_counter()
            next_eval = int(self._eval_steps[np.searchsorted(self._eval_steps, start, "right")])
            rows = self._train(min(start + length, next_eval))
            aim = max(_CHUNK_SECONDS, _CHUNK_SECONDS_PER_BLOCK * len(self.blocks))
            fitting = (self.steps - start) * aim / (time.perf_counter() - started)
            with self._timing("train"):  # Waiting for the slowest process is part of it.
                length = min(team.exchange(max(1, int(min(fitting, length * _MAX_CHUNK_GROWTH)))))
            if self.steps == next_eval:
                self._evaluate(rows.stop - 1)
            own = np.concatenate([np.arange(0), *(block.numbers for block in self.blocks)])
            self.history.share(own, rows)
            table = self.history.table(self.wave, rows)
            if self.steps == self.budget.total_steps or self.history.diverged[self.wave].all():
                self._finish_wave()
            yield self.report(table)

    def report(self, rows: Table) -> Report:
        """How far the whole sweep has come."""
        total = self.budget.total_steps
        steps = self.first_run * total + self.steps * len(self.grid.runs[self.wave])
        count = len(self.grid.runs)
        return Report(steps, count * total, count, self.seconds["train"], rows)

    def result(self) -> Result:
        """The outcome so far. A run that is not over counts as interrupted."""
        runs = [self._run_result(run) for run in self.grid.runs]
        return Result(runs, self.history.table(), dict(self.seconds))

    def _train(self, stop: int) -> slice:
        """Trains up to `stop` steps, and returns the rows of metrics that this completes."""
        rows = slice(*np.searchsorted(self._log_steps, [self.steps, stop], "right"))
        blocks = self._live_blocks()

        def train(block: Block) -> Any:
            block.train(self.steps, stop)
            return block.log() if rows.stop > rows.start else None

        with self._timing("train"):
            logs = self._each(blocks, train)
            if rows.stop > rows.start:
                for group in dict.fromkeys(block.group for block in blocks):
                    alike = [
                        (b.numbers, x)
                        for b, x in zip(blocks, logs, strict=True)
                        if b.group is group
                    ]
                    runs, log = _concatenate(alike)
                    self.history.record(runs, group.row_ends * group.stride, log, rows)
        self.steps = stop
        return rows

    def _evaluate(self, row: int) -> None:
        if blocks := self._live_blocks():
            runs, *scores = _concatenate(
                self._each(blocks, lambda b: (b.numbers, *b.score(self.steps)))
            )
            self.history.record_scores(runs, row, *scores)

    def _finish_wave(self) -> None:
        pairs = (pair for block in self._live_blocks() for pair in block.params())
        own = [[number, jax.tree.leaves(params)] for number, params in pairs]
        for number, leaves in itertools.chain(*team.exchange(own)):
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
        threads = max(layout.count_cores(), jax.local_device_count())
        with host.original_errors(), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, blocks))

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
        )

    @contextlib.contextmanager
    def _timing(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[name] += time.perf_counter() - started


def _concatenate(trees: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *trees)
