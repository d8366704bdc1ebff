import os
import threading
from functools import partial

import jax
import numpy as np
import pytest

import paramspace as ps
from paramspace.engine.sequences import stack_sequences
from paramspace.runtime import sequence_pool
from paramspace.runtime.conditions import Conditions
from paramspace.spec.loading import load


def task(held):
    class Signed(ps.Task):
        """Its label tells whether this process made it."""

        bias: float = 0.5

        def layout(self):
            return ps.Layout(symbols=2, trials=20, levels={"maker": ["another", "this"]})

        def make(self, rng):
            if rng.random() < 0.1:
                raise ps.SpecError("bad luck")
            return ps.Trials(rng.random(20) < self.bias, {"maker": [os.getpid() == held[0]] * 20})

    return {"name": Signed, "bias": [0.2, 0.8]}


@pytest.mark.parametrize(("held", "made_here"), [(None, {0, 1}), (threading.Lock(), {1})])
def test_other_processes_make_the_same_sequences_and_errors(held, made_here, monkeypatch):
    monkeypatch.setattr(sequence_pool, "MIN_OFFLOAD_SECONDS", -1)
    conditions = Conditions(load({"model": {"name": "ngram"}, "task": task([os.getpid(), held])}))
    number = np.arange(90)
    runs = conditions.identify_runs(np.ones(90, np.uint64), 0 * number, number)
    (expected,) = conditions.make_sequences(number % 2, runs)
    conditions.factory = sequence_pool.ParallelSequenceFactory(2)
    (actual,) = conditions.make_sequences(number % 2, runs)

    assert 0 < actual.is_failed.sum() < 30
    errors = [
        [str(batch.sequences[i]) for i in batch.indices[batch.is_failed]]
        for batch in (actual, expected)
    ]
    assert errors[0] == errors[1]
    is_valid, generator, cpu = ~expected.is_failed, conditions.generators[0], jax.devices("cpu")[0]
    actual_trials, expected_trials = (
        generator.send_batch(batch.sequences, batch.indices[is_valid], runs.take(is_valid), cpu)[1]
        for batch in (actual, expected)
    )
    np.testing.assert_array_equal(actual_trials.events, expected_trials.events)
    assert actual_trials.events[number[is_valid] % 2 == 0].mean() < 0.3
    is_here = np.asarray(actual_trials.labels["maker"][:, 0])
    assert set(is_here.tolist()) == made_here
    assert ((actual.digests == expected.digests)[is_valid] == is_here).all()


def test_a_users_task_never_meets_the_processes_of_an_earlier_sweep(monkeypatch):
    class Told(ps.Task):
        def layout(self):
            return ps.Layout(symbols=2, trials=5)

        def make(self, rng):
            return ps.Trials(np.full(5, int(os.environ["SYMBOL"])), {})

    monkeypatch.setattr(sequence_pool, "MIN_OFFLOAD_SECONDS", -1)
    spec = {"model": {"name": "ngram"}, "task": {"name": Told}, "measure": {"by": ["trial"]}}
    number = np.arange(2 * sequence_pool.PROBE_COUNT)
    for symbol in 0, 1:
        monkeypatch.setenv("SYMBOL", str(symbol))
        conditions = Conditions(load(spec))
        conditions.factory = sequence_pool.ParallelSequenceFactory(1)
        runs = conditions.identify_runs(np.ones(len(number), np.uint64), 0 * number, number)
        (actual,) = conditions.make_sequences(0 * number, runs)
        assert (stack_sequences(actual.sequences).trials.events == symbol).all()


@pytest.mark.parametrize("options", [{}, {"noise": 0.9, "blocks": 1}, {"blocks": 30}])
def test_sequences_made_in_a_batch_equal_those_made_singly(options):
    spec = {"model": {"name": "ngram"}, "task": {"name": "lag", "sequences": 0, **options}}
    generator = Conditions(load(spec | {"measure": {"by": ["block", "lag"]}})).generators[0]
    batch, singles = (
        generator.make_batch(range(5)),
        [generator.make_padded(key, 0) for key in range(5)],
    )
    jax.tree.map(
        partial(np.testing.assert_array_equal, strict=True), *map(stack_sequences, (batch, singles))
    )
    assert [sequence.digest for sequence in batch] == [sequence.digest for sequence in singles]
