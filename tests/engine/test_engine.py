import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from fixtures import Cycle, Recency, run, same_numbers, small

import paramspace as ps
from paramspace.engine import program, tiles
from paramspace.runtime import runner as runners
from paramspace.runtime.runner import Runner
from paramspace.spec.loading import load

CODES = np.array(
    [[0.9, 0.1, 0.1, 0.9], [0.1, 0.9, 0.1, 0.1], [0.1, 0.9, 0.9, 0.1], [0.1, 0.1, 0.1, 0.9]]
)


class Toy(ps.Task):
    """Every option of Layout and Trials."""

    score: str = "trial"
    freeze: str = "scattered"

    def layout(self):
        return ps.Layout(
            symbols=4,
            names="abc>",
            trials=40,
            levels={"half": ["first", "second"]},
            codes=CODES,
            items=True,
            begin=3,
            frozen=self.freeze == "scattered" or range(10, 25),
            score=self.score,
            participants=["long", "short"],
            traits={"age": [7, 70]},
            by=["half"],
            notes=["a toy"],
            contrasts={"time": {"harder": {"half": "first"}, "easier": {"half": "second"}}},
        )

    def make(self, rng, participant):
        t = np.arange([40, 31][participant])
        return ps.Trials(
            (t * t + participant) // 3 % 3,
            {"half": np.where(t < 5, -1, t >= 20)},
            starts=t % 5 == 0,
            learn=t % 3 > 0 if self.freeze == "scattered" else None,
            scored=t % 7 > 0,
            rt=100.0 * t,
        )


@pytest.mark.parametrize(("score", "freeze"), [("trial", "scattered"), ("item", "phase")])
def test_every_option_of_a_task(score, freeze):
    task = Toy(score=score, freeze=freeze)
    ds = run(
        {
            "runs": 1,
            "model": {"name": Recency, "learning_rate": 0.7},
            "task": {"name": Toy, "score": score, "freeze": freeze},
        }
    )
    assert ds.age.values.tolist() == [7, 70]
    for number, name in enumerate(["long", "short"]):
        trials = task.make(None, number)
        t = np.arange(len(trials.events))
        learn = trials.learn if freeze == "scattered" else (t < 10) | (t >= 25)
        network = reference.Recency({}, {"learning_rate": 0.7}, 4)
        outputs, targets = (
            reference.play(network, trials.events, CODES, trials.starts, 3, learn),
            CODES[trials.events],
        )
        if score == "trial":
            values, counted = 1 - (outputs * (targets > 0.5)).sum(1), trials.scored
        else:
            values = np.array(
                [
                    1 - reference.cosine(outputs[i - i % 5 : i + 1], targets[i - i % 5 : i + 1])
                    for i in t
                ]
            )
            counted = trials.scored & ((t % 5 == 4) | (t == t[-1]))
        sides = [trials.labels["half"] == half for half in (0, 1)]
        result = ds.sel(participant=name, run=0)
        np.testing.assert_allclose(
            result.response, [values[counted & side].mean() for side in sides], atol=1e-6
        )
        np.testing.assert_allclose(
            result.human_response, [np.median(trials.rt[trials.scored & side]) for side in sides]
        )


@pytest.mark.parametrize(
    ("model", "task"),
    [
        ({"name": "srn", "hidden": 5}, {"name": "lag", "blocks": 3, "sequences": 0}),
        ({"name": "srn", "hidden": 50}, {"name": "lag", "blocks": 3, "sequences": 4}),
        ({"name": "lasr", "forgetting": 2}, {"name": "triplets", "condition": "6C-FO"}),
    ],
)
def test_a_run_does_not_depend_on_the_grid_the_run_count_or_the_workers(model, task):
    alone = run(
        {"runs": 3, "model": model | {"learning_rate": 2, "momentum": 0.9}, "task": task}, workers=1
    )
    grid = model | {"momentum": [0.9, 0.5], "gain": [0.5, 1], "learning_rate": [0.1, 2, 1]}
    among = run({"runs": 7, "model": grid, "task": task}, workers=3)
    same_numbers(alone, among.sel(learning_rate=2, momentum=0.9, gain=1, run=[0, 1, 2]))


def test_cells_are_independent_conditions_are_paired_and_sequences_are_pooled():
    model = {"name": "lasr", "forgetting": 2, "learning_rate": 0, "momentum": [0.1, 0.2]}
    ds = run(
        small(model=model, task={"name": "lag", "blocks": 1, "noise": [0, 1e-12], "sequences": 2})
    )
    assert (ds.effect.sel(momentum=0.1) != ds.effect.sel(momentum=0.2)).all()
    same_numbers(ds.isel(noise=0), ds.isel(noise=1))
    first, second, third = (
        ps.replay(ds, {"momentum": m, "noise": 0}, run=r).event
        for m, r in [(0.1, 0), (0.2, 2), (0.1, 1)]
    )
    assert (first == second).all()
    assert (first != third).any()


def test_seeds_do_not_wrap():
    base = run(small())
    assert (run(small(seed=2**32)).effect != base.effect).all()


def test_a_users_settings_of_jax_change_nothing():
    model = {"name": "srn", "hidden": 3, "learning_rate": 0.1, "init_scheme": "nguyen-widrow"}
    task = {"name": "triplets", "condition": "2C-SO", "blocks": 6, "transfer_at": 3}
    spec = {"runs": 2, "model": model, "task": task}
    strict = {
        "enable_x64": True,
        "numpy_rank_promotion": "raise",
        "numpy_dtype_promotion": "strict",
    }
    before = {name: jax.config.values[f"jax_{name}"] for name in strict}
    try:
        for name, value in strict.items():
            jax.config.update(f"jax_{name}", value)
        ds = run(spec)
        assert ps.replay(ds, weights_at=[1]).response.dtype == np.float32
        ps.check_model(Recency)
    finally:
        for name, value in before.items():
            jax.config.update(f"jax_{name}", value)
    runners._programs.clear()
    same_numbers(ds, run(spec))


class Exploding(Recency):
    growth: float = 1.0

    def step(self, weights, memory, trial):
        return super().step(self.growth * weights, memory, trial)


def test_a_run_that_blows_up_is_marked_and_spares_its_neighbours():
    ds = run(small(model={"name": Exploding, "growth": [1, 5]}))
    assert ds.status.values.tolist() == [[0] * 3, [1] * 3]
    assert ds.response.sel(growth=5).isnull().all()
    same_numbers(ds.sel(growth=1), run(small(model={"name": Exploding})))
    assert ps.summary(ds).loc[0, ["diverged", "diverged_runs"]].tolist() == [0.5, 3]


def test_a_constant_response_has_an_effect_of_exactly_zero():
    ds = run(small(model={"name": Recency, "learning_rate": 0}, task={"name": "lag"}))
    assert (ds.effect == 0).all()
    assert ps.summary(ds).loc[0, ["share", "undecided"]].tolist() == [0, 1]


class Guessing(ps.Model):
    def init(self, key, size):
        return (), ()

    def step(self, weights, memory, trial):
        return (), (), jax.random.normal(trial.key, trial.target.shape)


def test_trial_keys_are_fresh_on_each_trial_and_run():
    response = run(
        {
            "runs": 2,
            "model": {"name": Guessing},
            "task": {"name": Cycle},
            "measure": {"by": "trial"},
        }
    ).response
    assert len(np.unique(response)) > 1190
    assert response.mean() == pytest.approx(0.75, abs=0.02)


def test_a_sampler_that_needs_threefry_works_in_a_model_and_in_vary():
    class Spiking(Guessing):
        def step(self, weights, memory, trial):
            return (), (), jax.random.poisson(trial.key, 3.0, trial.target.shape).astype(float)

    class Shifted(Cycle):
        def vary(self, key, trials):
            return trials._replace(events=(trials.events + jax.random.poisson(key, 2.0)) % 4)

    measure = {"by": "trial", "score": "output"}
    ds = run({"runs": 4, "model": {"name": Spiking}, "task": {"name": Shifted}, "measure": measure})
    counts = ds.response.values
    assert (counts.mean(), counts.var()) == pytest.approx((3, 3), abs=0.3)


class Counting(ps.Model):
    """Scatter and sort, which XLA compiles apart; and each kind of parameter."""

    boost: float = 1.0
    keep: int = 1
    ranked: bool = False

    def init(self, key, size):
        return jnp.ones((self.keep, size.units)), ()

    def step(self, counts, memory, trial):
        output = jnp.sort(counts[0]) if self.ranked else counts[0]
        return counts.at[0, trial.target.argmax()].add(self.boost), (), jnp.log(output)


def test_each_shape_compiles_once_whatever_the_floats_and_conditions(monkeypatch):
    traces, batch = [], program.Program.evaluate_batch
    monkeypatch.setattr(program.Program, "evaluate_batch", lambda *a: traces.append(1) or batch(*a))
    model = {"name": Counting, "boost": [1, 2, 3], "ranked": [False, True]}
    ds = run({"runs": 40, "model": model, "task": {"name": Cycle, "deviants": [0.1, 0.2]}})
    run({"runs": 3, "model": model | {"boost": 9}, "task": {"name": Cycle}})
    assert len(traces) == 2
    assert ds.ranked.values.tolist() == ["false", "true"]
    assert ds.response.dims == ("boost", "ranked", "deviants", "run", "kind")


class Deep(Recency):
    depth: int = 1

    def specialize(self, size):
        Deep.calls += 1
        return dataclasses.replace(
            self, depth=1 + (isinstance(self.decay, float) and self.decay > 0.5)
        )


def test_specialize_gets_real_values_once_for_each_setting_of_what_it_reads():
    def depths(cls):
        Deep.calls = 0
        model = {"name": cls, "decay": [0.2, 0.9], "learning_rate": np.arange(1, 11) / 10}
        runner = Runner(load(small(model=model)))
        variants = runner.list_variants(runner.schema.model, ps.Size(6, 10), "cpu")
        return [(variant.model.depth, variant.cells.tolist()) for variant in variants], Deep.calls

    expected = [(1, list(range(10))), (2, list(range(10, 20)))]
    assert depths(Deep) == (expected, 20)
    assert depths(type("Told", (Deep,), {"specialize_reads": ("decay",)})) == (expected, 2 + 4)
    with pytest.raises(ps.SpecError, match="specialize_reads does not name"):
        depths(type("Wrong", (Deep,), {"specialize_reads": ()}))


def test_bands_follow_the_platform_that_is_asked_for():
    model = {"name": "srn", "hidden": 100, "learning_rate": 0.1, "momentum": 0.95}
    runner = Runner(load(small(model=model)))
    size, key = ps.Size(6, 10), jax.random.key(0)
    for platform, bands in ("cpu", 5), ("gpu", 1):
        variant = runner.build_variant(runner.schema.model.at(0), size, platform)
        assert len(jax.eval_shape(partial(variant.init, size=size), key)[0]["lower"].bands) == bands


def test_a_small_scan_is_compiled_into_one_loop():
    """Before JAX 0.12 this rests on a patch, and without it sweeps take several times as long."""
    runners._programs.clear()
    run(small(model={"name": "ngram"}), device="cpu")
    ((compiled,),) = [cached._compiled.values() for cached in runners._programs.values()]
    assert "xla_cpu_small_call" in compiled.as_text()


def test_labels_that_differ_between_conditions_are_nan_where_absent():
    ds = run(small(task={"name": "lag", "blocks": [2, 1]}, measure={"by": ["block", "lag"]}))
    assert ds.response.sel(blocks=1, block=2).isnull().all()
    assert ds.response.sel(block=1, lag=5).notnull().all()


def test_scoring_inside_the_scan_and_the_accelerators_tiling_give_the_same_runs(monkeypatch):
    expected = run(small())
    monkeypatch.setattr(runners, "_programs", {})
    monkeypatch.setattr(program, "MAX_KEPT_OUTPUTS", 0)
    monkeypatch.setattr(tiles, "ACCELERATOR_TILE", 64)
    monkeypatch.setattr(
        program, "choose_tiling", lambda _, *rest: tiles.choose_tiling("gpu", *rest)
    )
    np.testing.assert_allclose(run(small()).response, expected.response, atol=1e-5)
    assert [cached.tiling for cached in runners._programs.values()] == [(64, 1)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"events": np.arange(600)}, "events runs from 0 to 599"),
        ({"events": np.zeros(601, int)}, "601 events"),
        ({"events": np.zeros(600)}, "must be integers"),
        ({"labels": {"kind": np.full(600, 2)}}, "label 'kind' runs from 2"),
        ({"labels": {}}, "in the layout but not in the trials"),
        ({"starts": np.ones(600)}, "go together"),
    ],
)
def test_trials_that_break_their_layout_are_refused(changes, message):
    class Broken(Cycle):
        def make(self, rng):
            return super().make(rng)._replace(**changes)

    with pytest.raises(ps.SpecError, match=message):
        run({"runs": 1, "model": {"name": Recency}, "task": {"name": Broken}})


def test_weights_that_a_step_assigns_into_are_frozen_too_and_defaults_need_no_type():
    class InPlace(Recency):
        learning_rate = 0.9

        def init(self, key, size):
            return {"w": jnp.zeros(size.units)}, ()

        def step(self, weights, memory, trial):
            log_output = jax.nn.log_softmax(weights["w"])
            weights["w"] += self.learning_rate * trial.target
            return weights, memory, log_output

    class Frozen(Cycle):
        sequences = 20

        def layout(self):
            return dataclasses.replace(super().layout(), frozen=range(600), by="kind")

    ds = run({"runs": 1, "model": {"name": InPlace}, "task": {"name": Frozen}})
    assert (ds.response == 0.75).all()
    assert (ds.learning_rate, ds.sequences) == (0.9, 20)


def test_a_task_with_randomness_of_its_own_is_refused():
    class Loose(Cycle):
        def make(self, rng):
            return super().make(np.random.default_rng())

    with pytest.raises(ps.SpecError, match="Take all randomness from its argument"):
        run({"runs": 1, "model": {"name": Recency}, "task": {"name": Loose}})
