"""Compiled programs on disk, found by a description and so without tracing them.

JAX's persistent cache is keyed by the lowered program, and tracing and lowering a kernel take
longer than running a whole sweep of it. These entries lie in the same directory, if JAX has one.
"""

import hashlib
import os
import pickle
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import jax
from cachetools import cached
from jax.experimental import serialize_executable

from paramspace.core.atomic import write_atomically
from paramspace.core.digest import compute_digest
from paramspace.core.errors import SpecError

LIBRARIES = ("jax", "jaxlib", "numpy", "optax")


@cached({}, condition=threading.Condition())  # every compiling thread asks for it at once
def _describe_installation() -> str:
    """Return a digest of all the code that could trace a built-in model."""
    source_paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return compute_digest([[version(name) for name in LIBRARIES], source_paths])


def _get_directory() -> Path | None:
    location = jax.config.values["jax_compilation_cache_dir"]
    is_enabled = location and jax.config.values["jax_enable_compilation_cache"]
    return Path(location) if is_enabled and "://" not in location else None


def load_or_compile(
    description: str, device: jax.Device, compile_program: Callable[[str], jax.stages.Compiled]
) -> jax.stages.Compiled:
    """Return the program that `description` determines, given this package's source.

    `compile_program` takes the name to give the jitted function.
    """
    directory = _get_directory()
    if directory is None:
        return compile_program("program")
    target = device.id, device.device_kind, device.client.platform_version
    key = repr((description, _describe_installation(), target, os.environ.get("XLA_FLAGS")))
    path = directory / f"program-{hashlib.sha256(key.encode()).hexdigest()}-cache"
    with suppress(OSError, jax.errors.JaxRuntimeError):  # it is absent, or this driver refuses it
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            import_module("jax.experimental.mosaic.gpu")  # which registers the kernels' runtime
            serialized, in_tree, out_tree = pickle.loads(content[32:])
            return serialize_executable.deserialize_and_load(
                serialized, in_tree, out_tree, backend=device.client, execution_devices=[device]
            )
    # A new name misses JAX's own cache, since a program loaded from there may not serialize whole.
    compiled = compile_program(f"program_{uuid.uuid4().hex}")
    content = pickle.dumps(serialize_executable.serialize(compiled))
    # A cache that cannot be written costs only time.
    with suppress(OSError, SpecError), write_atomically(path) as temporary:
        temporary.write_bytes(hashlib.sha256(content).digest() + content)
    return compiled
