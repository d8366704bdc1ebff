"""Compiling a program for a device, checking its kernel, and calling it."""

import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial

import jax
import numpy as np
from jax import Array

from paramspace.core.errors import SpecError
from paramspace.core.model import KernelModel
from paramspace.core.parameters import get_component_name, get_parameter_values
from paramspace.engine import cpu, kernel_check
from paramspace.engine.accelerators import KERNEL_COMPILER_OPTIONS, get_work_bytes
from paramspace.engine.backends.jaxprs import UnsupportedStepError
from paramspace.engine.compiling import use_numeric_settings
from paramspace.engine.executable_cache import load_or_compile
from paramspace.engine.model_checks import trace_model
from paramspace.engine.program_setup import ProgramSetup, RunInputs
from paramspace.engine.pytrees import PyTree
from paramspace.engine.scores.base import Score
from paramspace.engine.tiles import Tiling
from paramspace.engine.traces import Trace
from paramspace.engine.user_score import UserScore
from paramspace.engine.variants import list_float_names


class CompiledProgram(ABC):
    """The executables of a program. A subclass says what they compute, and sets these fields."""

    tiling: Tiling
    uses_kernel: bool  # turns false if the step proves unsuited to a kernel, or that is rejected

    def __init__(
        self,
        setup: ProgramSetup,
        score: Score,
        labels: Sequence[str],
        platform: str,
        trace: Trace | None,
    ) -> None:
        """`labels` are those that are measured, and `trace` is that of a user's model."""
        self.setup, self.score, self.labels = setup, score, labels
        self.platform, self.trace = platform, trace
        self._compiled: dict[Hashable, jax.stages.Compiled] = {}
        self._lock = threading.RLock()

    @abstractmethod
    def evaluate_batch(self, count: Array, inputs: RunInputs) -> PyTree:
        """Evaluate at least the first `count` runs of a call."""

    @abstractmethod
    def run_reference(self, runs: Array, inputs: RunInputs) -> PyTree:
        """Evaluate some `runs` by XLA, as `kernel_check.check_agreement` expects them."""

    @property
    def backend(self) -> str:
        """What a result records of how an accelerator ran the program; empty for a CPU."""
        return "" if self.platform == "cpu" else "pallas" if self.uses_kernel else "xla"

    @property
    def compiler_options(self) -> dict[str, object] | None:
        if self.platform == "cpu":
            return cpu.get_compiler_options()
        return {**KERNEL_COMPILER_OPTIONS} if self.uses_kernel else None

    def _compile(
        self, function: Callable[..., PyTree], device: jax.Device, *arguments: PyTree
    ) -> jax.stages.Compiled:
        compile_program = partial(self._trace_and_compile, function, arguments)
        model = self.setup.model
        has_user_code = self.trace is not None or isinstance(self.score, UserScore)
        is_cacheable = self.uses_kernel and isinstance(model, KernelModel) and not has_user_code
        if device.platform == "cpu" or not is_cacheable:
            return compile_program(function.__name__)
        # Such a variant is built in, with no Environment and no `by`, so it reads only these.
        float_names = list_float_names(type(model))
        settings = {
            name: value
            for name, value in get_parameter_values(model).items()
            if name not in float_names
        }
        leaves, structure = jax.tree.flatten(arguments)
        description = (
            (type(self), function.__name__, self.tiling, self.labels),
            (type(model), settings, astuple(self.setup.size), self.setup.shapes, self.score),
            (structure, [jax.typeof(leaf) for leaf in leaves]),
        )
        return load_or_compile(repr(description), device, compile_program)

    def _trace_and_compile(
        self, function: Callable[..., PyTree], arguments: PyTree, name: str
    ) -> jax.stages.Compiled:
        # A new function, since JAX knows one by its identity, and this one depends on the tiling.
        def call_function(*arrays: PyTree) -> PyTree:
            return function(*arrays)

        call_function.__name__ = name
        with use_numeric_settings(self.platform):
            lowered = jax.jit(call_function).lower(*arguments)
        with use_numeric_settings():  # as the trace was taken, whatever the platform
            has_changed = (
                self.trace and trace_model(self.setup.model, self.setup.size) != self.trace
            )
            if isinstance(self.score, UserScore) and not has_changed:
                has_changed = self.score.compute_digest(self.setup.size) != self.score.digest
        if has_changed:
            raise SpecError(
                "something that the model or the score reads changed as the sweep ran; run it "
                "again."
            )
        return lowered.compile(self.compiler_options)

    def _compile_batch(self, device: jax.Device, *arguments: PyTree) -> jax.stages.Compiled:
        """Compile `evaluate_batch`, with tiles whose work fits in the device's memory."""
        while True:
            compiled = self._compile(self.evaluate_batch, device, *arguments)
            memory = compiled.memory_analysis()
            excess = memory.temp_size_in_bytes / get_work_bytes(device) if memory else 0
            if excess <= 1 or self.tiling.tile == 1:
                return compiled
            self.tiling = self.tiling.divide_tiles(excess)

    def _compile_kernel(
        self, device: jax.Device, count: Array, inputs: RunInputs
    ) -> jax.stages.Compiled:
        """Compile `evaluate_batch` with its kernel, and check the first tile against XLA's."""
        runs = kernel_check.choose_checked_runs(min(int(count), self.tiling.tile))

        def compute_reference() -> PyTree:
            return self._compile(self.run_reference, device, runs, inputs)(runs, inputs)

        with ThreadPoolExecutor(1) as pool:
            reference = pool.submit(compute_reference)
            compiled = self._compile_batch(device, count, inputs)
            actual = jax.tree.map(lambda array: np.asarray(array)[runs], compiled(count, inputs))
            kernel_check.check_agreement(actual, reference.result())
        return compiled

    def reject_kernel(self, error: Exception) -> None:
        """Use XLA from now on, and say why unless the step is simply not one for a kernel."""
        self.uses_kernel = False
        self._compiled.clear()
        if not isinstance(error, UnsupportedStepError):
            cause = str(error).partition("\n")[0].rstrip(".")
            is_mismatch = isinstance(error, kernel_check.KernelMismatchError)
            reason = cause if is_mismatch else f"it failed with {type(error).__name__}: {cause}"
            model = get_component_name(type(self.setup.model))
            warnings.warn(
                kernel_check.KERNEL_REPLACED(model=model, reason=reason).message, stacklevel=1
            )

    def get_executable(self, device: jax.Device, *arguments: PyTree) -> jax.stages.Compiled:
        """Return `evaluate_batch`, compiled for arguments like these."""
        # Studies that share a program may differ in how many participants their table has.
        leaves, structure = jax.tree.flatten(arguments)
        key = device, structure, *map(np.shape, leaves)
        with self._lock:
            if self.uses_kernel and key not in self._compiled:
                try:
                    self._compiled[key] = self._compile_kernel(device, *arguments)
                except SpecError:
                    raise
                except Exception as error:  # Mosaic GPU's errors have no common type
                    self.reject_kernel(error)
            if key not in self._compiled:
                self._compiled[key] = self._compile_batch(device, *arguments)
            return self._compiled[key]

    def call(self, device: jax.Device, count: int, inputs: RunInputs) -> tuple[PyTree, float]:
        """Return `evaluate_batch` and the seconds spent compiling.

        Tiles are halved if the device runs out of memory.
        """
        arguments, compile_seconds = (jax.device_put(np.int32(count), device), inputs), 0.0
        while True:
            tiling, start_time = self.tiling, time.perf_counter()
            try:
                compiled = self.get_executable(device, *arguments)
                tiling, compile_seconds = (
                    self.tiling,
                    compile_seconds + time.perf_counter() - start_time,
                )
                return jax.block_until_ready(compiled(*arguments)), compile_seconds
            except jax.errors.JaxRuntimeError as error:
                if "RESOURCE_EXHAUSTED" not in str(error):
                    raise
                if tiling.tile == 1:
                    raise MemoryError(f"one run does not fit on {device}: {error}") from None
            with self._lock:
                if self.tiling == tiling:  # or another thread has done so
                    self.tiling = tiling.divide_tiles(2)
                    self._compiled.clear()
