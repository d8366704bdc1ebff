"""Compiling for an H100 without one, and counting the kernels that the program would launch."""

import ctypes
import os
import re
import sys
import tempfile
from functools import cache
from unittest import mock

import jax
from jax.experimental import topologies

CARD = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 65536,
    "registers_per_core_limit": 65536,
    "shared_memory_per_block": 48 * 1024,
    "shared_memory_per_block_optin": 227 * 1024,
    "shared_memory_per_core": 228 * 1024,
    "l2_cache_size": 50 * 2**20,
    "device_memory_size": 84_978_434_048,
    "memory_bandwidth": 3_352_320_000_000,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": {"major": 9},
}
TARGET = {
    "platform_name": '"CUDA"',
    "device_description_str": '"NVIDIA H100 80GB HBM3"',
    "dnn_version_info": {"major": 9, "minor": 7},
    "gpu_device_info": CARD,
}
# Operations that only name memory, or wait. Any other is a kernel, a library call or a copy.
FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all"}
FREE |= {"add-dependency", "opt-barrier", "async-done", "copy-done", "fusion-done"}


_resources_by_kernels = {}


def _protobuf(fields):
    return " ".join(
        f"{name} {{ {_protobuf(value)} }}" if isinstance(value, dict) else f"{name}: {value}"
        for name, value in fields.items()
    )


@cache
def sharding():
    """Arguments that have this are on the H100. It needs JAX's CUDA plugin."""
    config = _protobuf(TARGET)
    topology = topologies.get_topology_desc("h100", "cuda", target_config=config, topology="1x1x1")
    return jax.sharding.SingleDeviceSharding(topology.devices[0])


def launches(text):
    """Of one call of a compiled program, from its text: each loop's body counts once for each turn.

    The engine's loop over tiles has no fixed length, and counts once. Any other such loop, or a
    branch, is an error, as the count would be a guess.
    """
    blocks = re.findall(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", text, re.S | re.M)
    bodies, open_ended = {name: body for _, name, body in blocks}, []

    def of_line(line):
        operation = re.search(r" = .*?\s([a-z][a-z-]*)\(", line)[1]
        if operation == "while":
            turns = re.search(r'"known_trip_count":\{"n":"(\d+)"', line)
            open_ended.extend([] if turns else [line])
            return (int(turns[1]) if turns else 1) * of(re.search(r"body=%([\w.-]+)", line)[1])
        if operation == "call":
            return of(re.search(r"to_apply=%([\w.-]+)", line)[1])
        if operation == "conditional":
            raise ValueError(f"launches depend on a branch: {line}")
        return operation not in FREE

    def of(name):
        return sum(of_line(line) for line in bodies[name].splitlines() if " = " in line)

    (count,) = [of(name) for is_entry, name, _ in blocks if is_entry]
    if len(open_ended) > 1:
        raise ValueError(f"launches depend on a loop of unknown length: {open_ended[-1]}")
    return count


def compile_with_resources(lowered, options):
    """Return the compiled program, and its kernels' most registers and spilled bytes in a thread.

    ptxas prints those under MOSAIC_GPU_DUMP_PTXAS, from C++. They are None if there is no kernel.
    """
    with (
        tempfile.TemporaryFile("w+") as log,
        mock.patch.dict(os.environ, MOSAIC_GPU_DUMP_PTXAS="1"),
    ):
        sys.stdout.flush()
        stdout = os.dup(1)
        os.dup2(log.fileno(), 1)
        try:
            compiled = lowered.compile(options)
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(stdout, 1)
            os.close(stdout)
        log.seek(0)
        report = log.read()
    patterns = r"Used (\d+) registers", r"(\d+) bytes spill stores"
    resources = [max(map(int, re.findall(pattern, report)), default=None) for pattern in patterns]
    # Mosaic GPU compiles each distinct kernel only once in a process.
    kernel_hashes = tuple(re.findall(r'kernel_hash = "([^"]*)"', lowered.as_text()))
    return compiled, *_resources_by_kernels.setdefault(kernel_hashes, resources)
