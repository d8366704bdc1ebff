"""Running a card's programs on the CPU, with their kernels in Pallas's interpreter."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import jax
import numpy as np
from jax._src import callback as jax_callback
from jax.experimental.pallas import mosaic_gpu as plgpu

from paramspace.engine import accelerators, kernel_check, program, tiles
from paramspace.engine.compiled_program import CompiledProgram
from paramspace.engine.likelihood import LikelihoodProgram
from paramspace.models.fast import two_layer_kernel
from paramspace.runtime import run, runner


def store_flattened(ref, rows):
    """The interpreter can reshape only the value."""
    ref[...] = rows.ravel()


def call_with_host_arrays(*arrays, callback, **_):
    """Replace `io_callback_impl`, which copies each argument to a device.

    Every load and store of the interpreter is a callback, and those copies are most of its time.
    It takes indices as JAX arrays or Python integers, and so int32 scalars are converted.
    """
    values = [
        array.item() if array.shape == () and array.dtype == np.int32 else array for array in arrays
    ]
    return jax.tree.map(np.asarray, callback(*values))


@contextmanager
def interpret_kernels():
    """In every thread, unlike `force_gpu_interpret_mode`."""
    plgpu.set_gpu_interpret_mode(plgpu.InterpretGPUParams())
    try:
        with (
            mock.patch.object(two_layer_kernel, "store_flattened", store_flattened),
            mock.patch.object(jax_callback, "io_callback_impl", call_with_host_arrays),
        ):
            yield
    finally:
        plgpu.set_gpu_interpret_mode(None)


@contextmanager
def emulate_card(block_runs=2, thread_runs=128, self_check=True):
    """Run a GPU's programs on the CPU.

    A call has `block_runs` runs of a kernel with a block for each, or `thread_runs` of one with a
    thread for each. `self_check=False` omits the engine's comparison of a new kernel with XLA,
    which compiles another program and runs the kernel twice. It is for callers that compare them.
    """

    def choose_tiling(record, has_block_per_run):
        return tiles.Tiling(block_runs if has_block_per_run else thread_runs, 1)

    with ExitStack() as stack:
        # The interpreter has one memory for all threads, so callers also give `workers=1`.
        stack.enter_context(mock.patch.object(run.Grid, "start_compiling"))
        stack.enter_context(interpret_kernels())
        stack.enter_context(mock.patch.object(kernel_check, "CHECKED_RUN_COUNT", 8))
        stack.enter_context(mock.patch.object(kernel_check, "MAX_NETWORK_TRIALS", 7))
        stack.enter_context(mock.patch.object(program, "choose_kernel_tiling", choose_tiling))
        stack.enter_context(mock.patch.object(runner, "_programs", {}))
        # Which is the CPU's compute capability.
        stack.enter_context(mock.patch.object(accelerators, "KERNEL_COMPUTE_CAPABILITY", None))
        if not self_check:
            compile_batch = CompiledProgram._compile_batch
            stack.enter_context(
                mock.patch.object(CompiledProgram, "_compile_kernel", compile_batch)
            )
            stack.enter_context(mock.patch.object(LikelihoodProgram, "check_differentiable"))
        yield
