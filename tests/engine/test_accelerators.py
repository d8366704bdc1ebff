"""Every built-in program lowers for a GPU and a TPU. `make gpu-check` also compiles them."""

from functools import cache

import h100
import jax
import numpy as np
import pytest
import samplers
from fixtures import Recency
from programs import SPECS, build

import paramspace as ps
from paramspace.engine.compiling import use_numeric_settings
from paramspace.engine.scores.registry import SCORES
from paramspace.runtime.runner import Runner
from paramspace.spec import catalog
from paramspace.spec.loading import load

MULTIPLYING = ("srn", "lasr", "aarn", "buffer", "jordan", "configural", "ngram", "rescorla-wagner")
MULTIPLYING += ("encoding-srn", "gru", "lstm", "transformer", "tracx")


@cache
def built(name):
    return build(SPECS[name], "tpu")


def rough_products(traced):
    """How many products of floats a program has in less than full precision; and in all.

    Each is there twice, for a GPU and for a TPU.
    """
    lines = traced.lower(lowering_platforms=("cuda", "tpu")).as_text().splitlines()
    assert any("func.func public @main" in line for line in lines)
    products = [line for line in lines if "dot_general" in line and "f32>" in line]
    return sum("HIGHEST" not in line for line in products), len(products)


def test_a_product_in_less_than_full_precision_is_seen():
    for platform, expected in [("cpu", (2, 2)), ("tpu", (0, 2))]:
        with use_numeric_settings(platform):
            assert (
                rough_products(jax.jit(lambda a: a @ a).trace(np.ones(3, np.float32))) == expected
            )


def test_the_list_has_every_model_and_score_and_every_agent_both_playing_and_following():
    sweeps, models = [built(name).runner.sweep for name in SPECS], catalog.built_ins("model")
    assert {sweep.model.cls for sweep in sweeps} == set(models.values())
    assert {built(name).program.score.name for name in SPECS} == set(SCORES)
    ways = {(one.model.cls, isinstance(one.conditions[0].task, ps.Environment)) for one in sweeps}
    agents = [cls for cls in models.values() if issubclass(cls, ps.Agent)]
    assert {(cls, False) for cls in agents} <= ways
    assert {(cls, True) for cls in agents if cls._learns_from != "nothing"} <= ways


@pytest.mark.parametrize("name", SPECS)
def test_a_program_lowers_in_full_precision(name):
    rough, products = rough_products(next(built(name).traced()))
    assert rough == 0
    assert bool(products) == (name.partition(",")[0] in MULTIPLYING)


def test_the_samplers_lower_in_full_precision_and_never_call_the_host():
    programs = [one for _, one, _ in samplers.traced("two-step-hybrid", "tpu")]
    rough, products = np.transpose(list(map(rough_products, programs)))
    assert (rough.sum(), products[-2:].all()) == (0, True)
    assert not any("callback" in str(one.jaxpr) for one in programs)


def test_measuring_each_score_lowers_in_full_precision():
    for one in {built(name).program.score: built(name) for name in SPECS}.values():
        _, measures = one.traced()
        assert rough_products(measures) == (0, 0)
        assert measures.out_info.diverged.shape == (one.program.tiling.runs,)


@pytest.mark.parametrize(
    "task",
    [
        {"name": "triplets", "condition": "6C-FO"},
        {"name": "lag", "sequences": 0, "drawn": "device", "noise": 0.1},
        {"name": "inversion", "test_set": "abstract", "training": "none"},
    ],
    ids=str,
)
def test_varying_trials_lowers_in_full_precision(task):
    task = load({"model": {"name": "ngram"}, "task": task}).conditions[0].task
    made = jax.tree.map(np.asarray, task.make(np.random.default_rng(0)))
    with use_numeric_settings("tpu"):
        traced = jax.jit(task.vary).trace(jax.random.key(0, impl="philox4x32"), made)
    assert rough_products(traced) == (0, 0)
    assert traced.out_info.events.shape == made.events.shape


PROGRAM = """
%trial (p: (s32[], f32[4])) -> (s32[], f32[4]) {
  %p = (s32[], f32[4]{0}) parameter(0)
  %a = f32[4]{0} get-tuple-element(%p), index=1
  %b = f32[4]{0} fusion(%a), kind=kLoop, calls=%inside
  %c = (f32[4]{0}, /*index=1*/s8[9]{0}) custom-call(%b), custom_call_target="gemm"
  ROOT %d = (s32[], f32[4]{0}) tuple(%a, %c)
}
%tile (p: f32[4]) -> f32[4] {
  %e = f32[4]{0} copy(%p)
  ROOT %f = f32[4]{0} while(%e), body=%trial, backend_config={"known_trip_count":{"n":"100"}}
}
ENTRY %main (p: f32[4]) -> f32[4] {
  %g = f32[4]{0} fusion(), kind=kLoop, calls=%inside
  ROOT %h = f32[4]{0} while(%g), condition=%more, body=%tile
}
"""


def test_launches_are_counted_for_each_turn_of_a_loop_and_never_guessed():
    assert h100.launches(PROGRAM) == 1 + 1 + 100 * 2
    with pytest.raises(ValueError, match="unknown length"):
        h100.launches(PROGRAM.replace("known_trip_count", "other"))


def test_a_users_model_gives_the_cpus_numbers_by_an_accelerators_program():
    """The CPU stands in for the card. Its precision must not pass for an edit of the model."""
    runner = Runner(load({"model": {"name": Recency}, "task": {"name": "lag", "blocks": 1}}))
    conditions, cpu, rows = runner.conditions, jax.devices("cpu")[0], np.arange(2)
    job, size = (
        runner.build_job(runner.schema.model, *[0 * rows] * 3, rows),
        conditions.build_size(0),
    )
    made, found = conditions.make_sequences(job.condition, runner.identify_runs(job)), []
    for platform in "cpu", "gpu":
        program = runner.get_program(
            runner.build_variant(job.setting, size, platform), size, 0, platform
        )
        with use_numeric_settings(platform):
            filled = np.resize(rows, program.tiling.runs)
            inputs, _ = runner.build_inputs(job, filled, made, conditions.generators[0], cpu)
            found.append(program.call(cpu, 2, inputs)[0].response[:2])
    np.testing.assert_allclose(*found, atol=1e-6)
