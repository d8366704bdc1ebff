"""Evaluate participants' log likelihoods at cells, in jobs or as a pure JAX function."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from copy import copy

import jax
import numpy as np
from jax.tree_util import Partial
from numpy.typing import ArrayLike

from paramspace.core.diagnostics import DiagnosticType, Outcome
from paramspace.core.errors import SpecError, prefix_errors
from paramspace.core.model import WholeRunModel
from paramspace.core.space import Space
from paramspace.engine.accelerators import get_platform
from paramspace.engine.likelihood import LikelihoodProgram
from paramspace.runtime.context import ExecutionContext
from paramspace.runtime.likelihood_jobs import compute_log_likelihoods
from paramspace.runtime.runner import Job, Runner

MIN_RUNS_PER_JOB = 512  # fewer are not worth a thread

LIKELIHOOD_BACKEND = DiagnosticType(
    "likelihood-backend",
    Outcome.RECORDED,
    "The likelihoods of {name} were computed on {device}, by the backend {backend}.",
)


def _evaluate_job(runner: Runner, job: Job, device: jax.Device) -> tuple[np.ndarray, float]:
    """Return the log likelihoods of `job`, and the seconds that they took."""
    start_time = time.perf_counter()
    return compute_log_likelihoods(runner, job, device), time.perf_counter() - start_time


def _evaluate_in_bucket(
    function: Callable[[Mapping[str, jax.Array], jax.Array], jax.Array],
    bucket_rows: jax.Array,
    floats: Mapping[str, jax.Array],
    participants: jax.Array,
) -> jax.Array:
    return function(floats, bucket_rows[participants])


class LikelihoodEvaluator:
    """Participants are indexed as in the spec's layout."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context, self._runner, self._sweep = context, context.runner, context.sweep
        self._runs_per_second = 0.0  # of one worker

    def check_cells(self, cells: Space) -> None:
        """Check that the spec has a likelihood, and that its model runs at `cells`."""
        if not self._runner.conditions.score.is_summed:
            raise SpecError(
                f"{self._sweep.source}: a likelihood is of participants' choices. Give the task "
                '"table" with `choice`, or a [times] rule; and no other score.'
            )
        if self._sweep.task.space.size > 1:
            raise SpecError(f"{self._sweep.source}: its table has axes; give each key one value.")
        if not self._context.is_checked:
            participants = np.zeros(cells.size, int)
            self._context.check_plan(self._context.build_plan(cells, 1, 0, participants))

    def evaluate(self, cells: Space, participants: ArrayLike, run_numbers: ArrayLike) -> np.ndarray:
        """Return the log likelihood of each cell's participant."""
        self.check_cells(cells)
        context, runner = self._context, self._runner
        workspace, executor = context.workspace, context.workspace.scheduler.executor
        indices = context.check_participant_indices(participants, cells.size)
        numbers = np.broadcast_to(run_numbers, cells.size)

        def generate_jobs() -> Iterator[tuple[np.ndarray, Job]]:
            for variant in runner.list_variants(
                cells, runner.conditions.build_size(0), context.platform
            ):
                remaining = variant.cells
                even_size = math.ceil(len(remaining) / executor.count_workers())
                while len(remaining):
                    timed_size = int(self._runs_per_second * executor.job_seconds)
                    size = max(min(even_size, timed_size), MIN_RUNS_PER_JOB)
                    rows, remaining = remaining[:size], remaining[size:]
                    conditions = np.zeros_like(rows)
                    yield (
                        rows,
                        runner.build_job(cells, rows, conditions, indices[rows], numbers[rows]),
                    )

        log_likelihoods = np.empty(cells.size)
        with prefix_errors(self._sweep.source):
            for rows, (values, seconds) in workspace.scheduler.run_jobs(
                _evaluate_job, context.shared_runner, generate_jobs(), deadline=workspace.deadline
            ):
                log_likelihoods[rows] = values
                self._runs_per_second = len(rows) / seconds
                workspace.count_runs(len(rows), len(rows))
        self._record_backends()
        return log_likelihoods

    def _record_backends(self) -> None:
        name, device = self._context.name, self._context.device.device_kind
        for backend in sorted(self._runner.likelihood_backends - {""}):
            self._context.store.record_diagnostic(
                LIKELIHOOD_BACKEND(name=name, device=device, backend=backend)
            )

    def _check_deterministic(self, cell: Space) -> None:
        if self._sweep.pretraining or self._context.is_random(cell):
            cause = "is pretrained" if self._sweep.pretraining else "draws random numbers"
            raise SpecError(
                f"{self._sweep.source}: {self._runner.name} {cause}, so a setting has no one "
                "likelihood. `compare` averages over its runs; and a network draws none at "
                "init_range = 0."
            )

    def build_jax_function(self, setting: Mapping[str, object], padded_length: int) -> Partial:
        """Implement `LikelihoodFunction.build_jax_function`."""
        runner, model, device = self._runner, self._sweep.model, self._context.device
        cell = model.space.at_points({name: [value] for name, value in setting.items()})
        self.check_cells(cell)
        self._check_deterministic(cell)
        size, static_names = runner.conditions.build_size(0), runner.specializer.reads
        if (static_names or size.plain) and not model.own_code:
            # A fast variant holds only for some values of a float, so use the plain model.
            variant, static_names = model.build(setting), ()
        else:
            variant = runner.build_variant(dict(setting), size, device.platform)
        length = 0 if isinstance(variant, WholeRunModel) else padded_length
        program = runner.get_program(
            variant, size, 0, get_platform(device), LikelihoodProgram, length
        )
        assert isinstance(program, LikelihoodProgram)
        values = model.add_first_levels(setting)
        free_values = {
            name: values[name] for name in runner.float_names if name not in static_names
        }
        fixed_values = {name: values[name] for name in runner.float_names if name in static_names}
        table, bucket_rows = runner.buckets.get_table(device, length)
        # Two of a user's models may share a program, and yet differ in their derivatives.
        program = copy(program) if model.own_code else program
        program.check_differentiable(table, free_values, fixed_values)
        runner.likelihood_backends.add(program.backend)
        self._record_backends()
        jitted = (
            jax.jit(program.compute_log_likelihoods)
            if model.own_code
            else program.jitted_log_likelihoods
        )
        function = Partial(jitted, table, free_values, fixed_values)
        return Partial(_evaluate_in_bucket, function, bucket_rows) if length else function
