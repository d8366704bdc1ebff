"""A checked spec made ready to compute: any runs of any cells."""

import math
import threading
import time
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import jax
import numpy as np
from cachetools import LRUCache

from paramspace.core.environment import Environment
from paramspace.core.errors import SpecError, prefix_errors
from paramspace.core.keys import Keys, derive_key_data
from paramspace.core.model import Model, Size, Specializer
from paramspace.core.parameters import get_component_name
from paramspace.core.space import Space
from paramspace.core.task import Trials
from paramspace.engine.accelerators import get_platform
from paramspace.engine.compiling import use_numeric_settings
from paramspace.engine.measure import Measurements, measure_runs
from paramspace.engine.model_checks import find_signal_shapes, is_stochastic, trace_pure_model
from paramspace.engine.program import Program
from paramspace.engine.program_setup import ProgramSetup, RunInputs
from paramspace.engine.pytrees import index_tree
from paramspace.engine.responses import RunScores
from paramspace.engine.sequence_factory import SequenceBatch
from paramspace.engine.sequences import RunIds, SequenceGenerator
from paramspace.engine.traces import PHILOX, Trace
from paramspace.engine.variants import (
    ModelVariant,
    build_specializer,
    compute_static_key,
    group_variants,
    list_float_names,
    specialize_model,
)
from paramspace.runtime.code_digests import compute_model_code, compute_task_codes
from paramspace.runtime.conditions import Conditions
from paramspace.runtime.length_buckets import LengthBuckets
from paramspace.runtime.signals import (
    build_signal_values,
    check_signal_names,
    compute_groups,
    merge_shapes,
)
from paramspace.spec import catalog
from paramspace.spec.sweep import Sweep
from paramspace.store.rows import DIVERGED, OK, Origin
from paramspace.store.schema import ResultSchema

# Kept between sweeps, so that a notebook compiles each shape once.
_programs: LRUCache[Hashable, Program] = LRUCache(512)
_tracing_lock = threading.RLock()


class Job(NamedTuple):
    """Runs of one variant, in conditions of one shape."""

    setting: dict[str, object]  # the parameters of any cell of this variant
    floats: dict[str, np.ndarray]  # this and the rest are [run]
    cell: Keys
    condition: np.ndarray
    participant: np.ndarray
    run: np.ndarray

    def take(self, rows: np.ndarray) -> "Job":
        return Job(self.setting, *index_tree(self[1:], rows))


class JobResult(NamedTuple):
    values: dict[str, np.ndarray]  # of the runs that did not fail
    codes: Keys
    failures: dict[int, str]  # by a run's index in the job, why it could not be made
    origin: Origin
    seconds: float  # without compiling the program
    compile_seconds: float
    seconds_per_run: float  # without what a job costs whatever its size


def _choose_specializer(sweep: Sweep) -> Specializer:
    model = sweep.model
    specializer = catalog.find_specializer(model.cls)
    if not specializer or (specializer.defers and model.by):
        specializer = build_specializer(model.cls)
    for name in {levels.parameter for levels in model.by} & set(specializer.reads):
        raise SpecError(
            f"{name} cannot differ by a label, as it may decide the model's shapes. A class of "
            "yours can name the floats that do, as in specialize_reads = ()."
        )
    return specializer


class Runner:
    def __init__(self, sweep: Sweep) -> None:
        if sweep.own_code:
            # JAX caches a helper's trace, with whatever it read then.
            with _tracing_lock:
                jax.clear_caches()
        self.sweep, self.conditions = sweep, Conditions(sweep)
        self.schema = ResultSchema(
            sweep.model.space,
            sweep.task.space,
            sweep.participants,
            sweep.runs,
            {label: values.tolist() for label, values in sweep.measures.levels.items()},
            list(sweep.measures.contrasts),
            self.conditions.score.is_summed,
        )
        self.name = f"model {get_component_name(sweep.model.cls)}"
        parameters = sweep.model.parameters.items()  # with those of levels and of the observation
        all_floats = (name for name, parameter in parameters if parameter.kind is float)
        self.float_names = list(dict.fromkeys([*list_float_names(sweep.model.cls), *all_floats]))
        with prefix_errors(self.name):
            self.specializer = _choose_specializer(sweep)
        self.seconds_per_run: dict[Program, float] = {}  # to size the next plan's first jobs
        self.likelihood_backends: set[str] = set()  # as `Program.backend`, of those used so far
        # Each value also holds its variant, as the key may contain an `id`.
        self._traces: dict[Hashable, tuple[Trace, Model]] = {}
        self._stochastic: dict[Hashable, tuple[bool, Model]] = {}
        self.code_token = object() if sweep.own_code else None  # for what must not outlive its code
        if sweep.measures.record:
            with prefix_errors(self.name):
                self.schema = replace(self.schema, signals=self._find_signal_shapes())
            check_signal_names(self.schema)

    def list_sizes(self) -> set[Size]:
        return {self.conditions.build_size(members[0]) for members in self.conditions.shape_groups}

    def _find_signal_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the largest shape of each recorded signal, over all cells and conditions."""
        shapes = []
        for size in self.list_sizes():
            for variant in self.list_variants(self.sweep.model.space, size, "cpu"):
                trace = self.trace_model(variant.model, size)
                generator = trace.generator if trace else PHILOX
                with _tracing_lock, use_numeric_settings():
                    shapes.append(find_signal_shapes(variant.model, size, generator))
        return reduce(merge_shapes, shapes)

    def build_variant(self, setting: Mapping[str, object], size: Size, platform: str) -> Model:
        """Return the model that is run at this `setting`."""
        with use_numeric_settings():
            model = self.sweep.model.build(setting)
            return specialize_model(model, self.specializer, size, platform)

    def list_variants(self, cells: Space, size: Size, platform: str) -> list[ModelVariant]:
        def build_variant(setting: dict[str, object]) -> Model:
            return self.build_variant(setting, size, platform)

        return group_variants(build_variant, cells, self.float_names, self.specializer.reads)

    def trace_model(self, variant: Model, size: Size) -> Trace | None:
        """Return what `variant` computes, if it is the user's."""
        if not self.sweep.model.own_code:
            return None
        key = compute_static_key(variant, self.float_names), size
        with _tracing_lock, use_numeric_settings():
            if key not in self._traces:
                self._traces[key] = trace_pure_model(variant, size), variant
            return self._traces[key][0]

    def is_random(self, cells: Space) -> bool:
        """Return whether a second run of any of `cells` could differ from its first."""
        generators = (*self.conditions.pretraining_generators, *self.conditions.generators)
        if any(generator.is_random for generator in generators):
            return True
        sizes = self.list_sizes()
        if not self.sweep.model.own_code:  # whose fast variants may have no single trial
            if not np.any((cells.fixed | cells.varied).get(self.sweep.model.cls._scales_draws, 1)):
                return False
            sizes = {replace(size, plain=False) for size in sizes}
        with prefix_errors(self.name):
            pairs = [
                (variant.model, size)
                for size in sizes
                for variant in self.list_variants(cells, size, "cpu")
            ]
            return any(self.is_variant_stochastic(*pair) for pair in pairs)

    def is_variant_stochastic(self, variant: Model, size: Size) -> bool:
        key = compute_static_key(variant, self.float_names), size
        with _tracing_lock, use_numeric_settings():
            if key not in self._stochastic:
                self._stochastic[key] = is_stochastic(variant, size), variant
            return self._stochastic[key][0]

    def get_program(
        self,
        variant: Model,
        size: Size,
        condition: int,
        platform: str,
        program_class: type[Program] = Program,
        length: int = 0,
    ) -> Program:
        """Return a cached program. `length` is that of sequences cut shorter than their layout."""
        trace, score = self.trace_model(variant, size), self.conditions.get_score(size)
        shapes = self.conditions.list_shapes(condition)
        generator = self.conditions.generators[condition]
        if length:
            shapes = *shapes[:-1], replace(shapes[-1], trials=length)
        if trace:
            shapes = tuple(replace(shape, generator=trace.generator) for shape in shapes)
        environment = generator.task if isinstance(generator.task, Environment) else None
        group_count = math.prod(self.conditions.measure_shape.by) if size.signals else 0
        setup = ProgramSetup(variant, size, shapes, environment, self.sweep.model.by, group_count)
        labels = tuple(generator.labels if environment else ())
        key = (
            (program_class, trace or compute_static_key(variant, self.float_names), size, shapes),
            (score, labels, platform, setup.by, tuple(self.float_names), group_count),
        )
        with _tracing_lock, use_numeric_settings():
            if key not in _programs:
                _programs[key] = program_class(setup, score, labels, platform, trace)
            # The earlier variant computed the same, but what it reads may have changed since.
            _programs[key].setup, _programs[key].score = setup, score
            return _programs[key]

    def build_job(
        self,
        cells: Space,
        cell: np.ndarray,
        condition: np.ndarray,
        participant: np.ndarray,
        run: np.ndarray,
    ) -> Job:
        """Return the job for these indices, each [run]. The cells must share a variant."""
        columns = self.sweep.model.add_first_levels(cells.columns(cell))
        with np.errstate(over="ignore"):
            floats = {name: columns[name].astype(np.float32) for name in self.float_names}
        for field, parameter in self.specializer.fed_integers:
            floats[field] = columns[parameter].astype(np.float32)
        return Job(cells.at(cell[0]), floats, cells.keys[cell], condition, participant, run)

    def build_inputs(
        self,
        job: Job,
        rows: np.ndarray,
        batches: list[SequenceBatch],
        generator: SequenceGenerator,
        device: jax.Device,
    ) -> tuple[RunInputs, Trials]:
        """Return what a program needs for these `rows` of `job`, and their labelled trials."""
        conditions, condition = self.conditions, int(job.condition[0])
        runs = self.identify_runs(job).take(rows)
        generators = [*conditions.get_pretraining_generators(condition), generator]
        streams = [
            "weights",
            *(f"weights after {earlier_generator.stage}" for earlier_generator in generators[:-1]),
        ]
        keys = np.stack([derive_key_data(stream, runs.keys) for stream in streams], axis=1)
        sequences = []
        for stage_generator, batch in zip(generators, batches):
            sequence, trials = stage_generator.send_batch(
                batch.sequences, batch.indices[rows], runs, device
            )
            sequences.append(sequence)
        if self.schema.signals:
            groups = compute_groups(
                conditions.measure_shape, conditions.get_tables(condition), trials
            )
            levels = sequence.trials.levels._replace(signal_groups=groups)
            sequences[-1] = sequence._replace(trials=sequence.trials._replace(levels=levels))
        codes = [stage_generator.codes for stage_generator in generators]
        inputs = RunInputs(index_tree(job.floats, rows), keys, sequences, codes=codes)
        return jax.device_put(inputs, device), trials

    def identify_runs(self, job: Job) -> RunIds:
        return self.conditions.identify_runs(job.cell, job.participant, job.run)

    @cached_property
    def buckets(self) -> LengthBuckets:
        return LengthBuckets(self.conditions.build_generator(self.sweep.conditions[0], "task", []))

    def _collect_values(self, scored: RunScores, measured: Measurements) -> dict[str, np.ndarray]:
        """Return the result's variables for the runs that were `measured`."""
        diverged = measured.diverged
        arrays = measured._asdict() | build_signal_values(
            self.schema, scored.signals or {}, diverged
        )
        values = {
            name: arrays[name] for name in self.schema.create_empty_values(0) if name != "status"
        }
        if scored.total is not None:
            total = np.asarray(scored.total)[: len(diverged)]
            values["log_likelihood"] = np.where(diverged, np.float32(np.nan), total)
        values["status"] = np.where(diverged, DIVERGED, OK).astype(np.int8)
        if crossed_contrasts := self.sweep.measures.crossed:  # no one condition has their effects
            values["effect"][:, np.isin(self.schema.contrasts, list(crossed_contrasts))] = np.nan
        return values

    def compute(self, job: Job, device: jax.Device) -> JobResult:
        """Compute a `job` of no more runs than one call holds."""
        start_time, conditions = time.perf_counter(), self.conditions
        condition, platform = int(job.condition[0]), get_platform(device)
        size = conditions.build_size(condition)
        variant = self.build_variant(job.setting, size, platform)
        program = self.get_program(variant, size, condition, platform)
        if len(job.run) > program.tiling.runs:
            raise SpecError(
                "a worker runs another form of the model than was planned. Give every process "
                "the same JAX."
            )
        make_start = time.perf_counter()
        batches = conditions.make_sequences(job.condition, self.identify_runs(job))
        run_seconds = time.perf_counter() - make_start  # those that grow with the number of runs
        failures = {
            int(row): str(batch.sequences[batch.indices[row]])
            for batch in batches
            for row in np.flatnonzero(batch.is_failed)
        }
        valid_rows = np.delete(np.arange(len(job.run)), list(failures))
        values, compile_seconds = self.schema.create_empty_values(0), 0.0
        if run_count := len(valid_rows):
            rows = valid_rows[np.minimum(np.arange(program.tiling.runs), run_count - 1)]
            generator, tables = conditions.generators[condition], conditions.get_tables(condition)
            with use_numeric_settings(device.platform):
                inputs, trials = self.build_inputs(job, rows, batches, generator, device)
                call_start = time.perf_counter()
                scored, compile_seconds = program.call(device, run_count, inputs)
                run_seconds += time.perf_counter() - call_start - compile_seconds
                played = (
                    scored.response,
                    scored.apply_to_trials(trials),
                    inputs.sequences[-1].length,
                )
                measured = measure_runs(conditions.measure_shape, tables, *played, run_count)
            values, diverged = self._collect_values(scored, measured), measured.diverged
            if cause := program.setup.model._nan_means:
                failures |= dict.fromkeys(valid_rows[diverged].tolist(), f"{self.name}: {cause}")
                values = {name: array[~diverged] for name, array in values.items()}
                valid_rows = valid_rows[~diverged]

        codes = compute_model_code(program.trace, program.score)
        codes = codes | compute_task_codes(conditions, job.condition, batches)
        return JobResult(
            values,
            codes[valid_rows],
            failures,
            Origin(device.device_kind, device.platform, jax.__version__, program.backend),
            time.perf_counter() - start_time - compile_seconds,
            compile_seconds,
            run_seconds / len(job.run),
        )
