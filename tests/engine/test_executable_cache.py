"""Compiled programs on disk."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import jax
import numpy as np
import pytest

from paramspace.engine import executable_cache
from paramspace.engine.responses import RunScores


@pytest.fixture
def multiply(tmp_path, monkeypatch):
    """Return a function that multiplies 2 by a program that is cached under `description`."""
    monkeypatch.setattr(executable_cache, "_get_directory", lambda: tmp_path)

    def call(description, factor):
        def compile_program(name):
            def compute(x):
                return RunScores(factor * x)

            compute.__name__ = name
            return jax.jit(compute).lower(np.float32(2)).compile()

        compiled = executable_cache.load_or_compile(description, jax.devices()[0], compile_program)
        return compiled(np.float32(2)).response

    return call


def test_a_program_is_found_by_its_description_and_the_source(multiply, monkeypatch):
    assert [multiply("a", 3), multiply("a", 5), multiply("b", 5)] == [6, 6, 10]
    monkeypatch.setattr(executable_cache, "_describe_installation", lambda: "edited")
    assert multiply("a", 7) == 14


def test_a_truncated_entry_is_replaced(multiply, tmp_path):
    multiply("a", 3)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert [multiply("a", 5), multiply("a", 7)] == [10, 10]


def test_concurrent_threads_digest_the_source_once(monkeypatch):
    digest = mock.Mock(side_effect=lambda _: time.sleep(0.05) or "digest")
    monkeypatch.setattr(executable_cache, "compute_digest", digest)
    describe_installation = executable_cache._describe_installation
    describe_installation.cache_clear()
    try:
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda _: describe_installation(), range(4))) == {"digest"}
    finally:
        describe_installation.cache_clear()
    assert digest.call_count == 1
