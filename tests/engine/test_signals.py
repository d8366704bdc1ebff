"""`measure.record` and a user's score, against float64 loops and closed forms."""

import json
import shutil
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
import xarray as xr
from fixtures import first_weights, run
from kernel_interpreter import emulate_card

import paramspace as ps
from paramspace.core.model import KERNEL_PLATFORM
from paramspace.engine import compiled_program, program
from paramspace.runtime.runner import Runner
from paramspace.spec.loading import load

PATTERN = "1213432"
TASK = {"name": "sequence", "pattern": PATTERN, "blocks": 2, "block_trials": 14}
EVENTS = np.resize([int(symbol) - 1 for symbol in PATTERN], 28)
XOR_BITS = np.array(
    [(a, b, a ^ b) for a, b in np.random.default_rng(0).integers(2, size=(20, 2))]
).ravel()
NETWORK = {"learning_rate": 0.3, "momentum": 0.5}
GAIN = {"signal": 1.0, "score": 1.0}  # a global that user code reads


class Counter(ps.Model):
    """Its weights count the trials, and it has signals of known values."""

    width: int = 2
    step_size: float = 1.0

    def init(self, key, size):
        return jnp.zeros(()), jnp.zeros(size.units)

    def step(self, weights, memory, trial):
        return weights + self.step_size, trial.previous, jnp.log(0.5 + 0 * weights * memory)

    def signals(self, weights, memory, trial):
        table = jnp.full((self.width, 3), 0.1)
        return {"count": GAIN["signal"] * weights, "seen": memory, "table": table}


class Xor(ps.Task):
    """Elman's (1990) sequence on one unit: two bits, and then their exclusive or."""

    def layout(self):
        return ps.Layout(symbols=2, trials=len(XOR_BITS), codes=[[0], [1]])

    def make(self, rng):
        return ps.Trials(XOR_BITS, {})


def build_spec(model, task=TASK, **measure):
    return {"runs": 1, "model": model, "task": task, "measure": {"by": ["block"]} | measure}


def compute_score(output, target, trial):
    return GAIN["score"] * (output @ target) + output @ trial.previous + trial.index / 100


def play_reference(spec):
    """Return the hidden and output activations of each trial, in float64."""
    model = spec["model"]
    network = reference.TwoLayer(first_weights(spec, ps.Size(4, 28)), model, 4)
    previous, hidden, outputs = np.zeros(4), [], []
    for target in np.eye(4)[EVENTS]:
        inputs = np.concatenate([previous, network.memory, [1]])
        hidden.append(reference.logistic(inputs @ network.parts["lower"].values))
        outputs.append(network.step(previous, target))
        previous = target
    return np.array(hidden), np.array(outputs)


@pytest.mark.parametrize(
    ("name", "hidden"), [("srn", 30), ("aarn", 5), ("buffer", 5), ("jordan", 5)]
)
def test_a_networks_signals_equal_a_float64_loop(name, hidden):
    model = {"name": name, "hidden": hidden, **NETWORK}
    spec = build_spec(model, by=["block", "position"], record=["hidden", "output"])
    result = run(spec).isel(run=0)
    assert result.signal_hidden.dims == ("block", "position", "hidden_unit")
    for actual, trials in zip([result.signal_hidden, result.signal_output], play_reference(spec)):
        np.testing.assert_allclose(actual, trials.reshape(2, 2, 7, -1).mean(1), atol=2e-5)


def test_lasr_records_its_output_where_it_would_otherwise_play_a_whole_run_at_once():
    model = {"name": "lasr", "forgetting": 0.01, "learning_rate": 0.05}
    spec = build_spec(model, TASK | {"blocks": 4}, by=["trial"], record=["output"])
    network = reference.Lasr(first_weights(spec, ps.Size(4, 56)), model, 4)
    expected = reference.play(network, np.tile(EVENTS, 2), np.eye(4))
    np.testing.assert_allclose(run(spec).signal_output[0], expected, atol=1e-5)


def test_signals_of_any_shape_are_padded_and_nan_for_a_diverged_run():
    model = {"name": Counter, "width": [1, 2], "step_size": [1, 3e38]}
    result = run(build_spec(model, record=["count", "seen", "table"])).isel(run=0)
    finite = result.sel(step_size=1)
    np.testing.assert_allclose(finite.signal_count, [[6.5, 20.5]] * 2)  # from before each step
    np.testing.assert_allclose(finite.signal_seen.sel(block=2, width=1), np.array([2, 2, 2, 1]) / 7)
    assert finite.signal_table.dims == ("width", "block", "table_axis0", "table_axis1")
    assert finite.signal_table.notnull().sum(["block", "table_axis1"]).values.tolist() == [
        [6, 0],
        [6, 6],
    ]
    diverged = result.sel(step_size=3e38)
    assert (diverged.status == 1).all() and diverged.signal_table.isnull().all()


def test_only_scored_trials_with_a_level_count():
    class Gaps(ps.Task):
        def layout(self):
            return ps.Layout(symbols=2, trials=8, levels={"kind": ["a", "b", "never"]})

        def make(self, rng):
            scored = np.array([0, 1, 1, 1, 1, 1], bool)
            return ps.Trials(
                np.zeros(6, int), {"kind": np.array([0, 0, 1, -1, 0, 1])}, scored=scored
            )

    result = run(build_spec({"name": Counter}, {"name": Gaps}, by=["kind"], record="count"))
    np.testing.assert_array_equal(result.signal_count[0], [2.5, 3.5, np.nan])


def test_a_long_run_neither_loses_precision_nor_needs_memory_for_each_trials_signal():
    task = TASK | {"blocks": 1, "block_trials": 50_000}
    runner = Runner(load(build_spec({"name": Counter, "width": 100}, task, record="table")))
    job = runner.build_job(runner.schema.model, *np.zeros((4, 1), int))
    means = runner.compute(job, jax.devices("cpu")[0]).values["signal_table"]
    np.testing.assert_allclose(means, 0.1, rtol=3e-7)
    size = runner.conditions.build_size(0)
    built = runner.get_program(runner.build_variant(job.setting, size, "cpu"), size, 0, "cpu")
    (compiled,) = built._compiled.values()
    bytes_per_trial = compiled.memory_analysis().temp_size_in_bytes / built.tiling.tile / 50_000
    assert bytes_per_trial < means.nbytes / 10


def test_stored_runs_are_reused_only_with_the_same_signals(tmp_path, computed, monkeypatch):
    out = tmp_path / "sweep.nc"

    def sweep(widths, **measure):
        return run(build_spec({"name": Counter, "width": widths}, **measure), out=out)

    record = ["count", "table"]
    narrow = sweep([1], record=record)
    assert computed() == 1
    wide = sweep([1, 2], record=record[::-1])
    assert computed() == 1
    xr.testing.assert_equal(wide.signal_table.sel(width=[1], table_axis0=[0]), narrow.signal_table)
    fingerprints = {load(build_spec(SRN, record=names)).fingerprint for names in ([], "a", "b")}
    assert len(fingerprints) == 3
    shutil.rmtree(tmp_path / "sweep.runs")  # the file alone has all its runs
    xr.testing.assert_equal(sweep([1], record=record).signal_table, narrow.signal_table)
    assert computed() == 0
    monkeypatch.setitem(GAIN, "signal", 2.0)
    np.testing.assert_allclose(sweep([1], record=record).signal_count, 2 * narrow.signal_count)
    assert computed() == 1


def test_the_commands_take_a_result_with_signals_and_dry_run_gives_their_size(cli, tmp_path):
    (tmp_path / "s.toml").write_text(
        'runs = 5\n[model]\nname = "ngram"\ndecay = [0.9, 1]\n[task]\nname = "lag"\nblocks = 1\n'
        '[measure]\nby = ["block"]\nrecord = ["output"]\n'
    )
    assert f"signals take {10 * 6 * 4} bytes" in cli("run", "s.toml", "--dry-run")[1]
    for command in ("run s.toml", "show results/s.nc --csv s.csv", "plot results/s.nc -o s.html"):
        status, _, error = cli(*command.split())
        assert status == 0, error
    with xr.open_dataset("results/s.nc") as result:
        np.testing.assert_allclose(result.signal_output.sum("output_unit"), 1, rtol=1e-5)


class OwnStep(ps.models.Srn):
    def step(self, weights, memory, trial):
        return super().step(weights, 0.5 * memory, trial)


@pytest.mark.parametrize(
    ("model", "task", "message"),
    [
        ({"name": "lasr", "forgetting": 1, **NETWORK}, TASK, "unknown-signal"),
        ({"name": OwnStep, "hidden": 2, **NETWORK}, TASK, "inherited-signals"),
        ({"name": "q-learning"}, {"name": "bandit"}, "measure.record"),
    ],
)
def test_a_signal_that_cannot_be_recorded_is_refused(model, task, message):
    with pytest.raises(ps.SpecError, match=message):
        run(build_spec(model, task, by=[], record=["hidden"]))


SRN = {"name": "srn", "hidden": 3, **NETWORK}


def compute_expected_scores(spec):
    outputs, targets = play_reference(spec)[1], np.eye(4)[EVENTS]
    if spec["measure"]["score"] == "squared-error":
        return ((outputs - targets) ** 2).sum(1)
    previous = np.vstack([np.zeros(4), targets[:-1]])
    return (outputs * (targets + previous)).sum(1) + np.arange(28) / 100


@pytest.mark.parametrize("score", ["squared-error", compute_score])
def test_a_score_equals_a_float64_loop_in_a_sweep_and_in_a_replay(score):
    spec = build_spec(SRN, by=["trial"], score=score)
    result, expected = run(spec), compute_expected_scores(spec)
    np.testing.assert_allclose(result.response[0], expected, atol=1e-5)
    if callable(score):
        np.testing.assert_allclose(ps.replay(result, score=score).response, expected, atol=1e-5)


def test_on_a_card_signals_and_a_users_score_are_right():
    recording = build_spec(SRN, by=["trial"], record=["hidden"])
    task = TASK | {"blocks": 1, "block_trials": 3}
    with emulate_card(self_check=False):
        scored = run(build_spec({"name": Counter}, task, by=["trial"], score=compute_score))
        recorded = run(recording)
    np.testing.assert_allclose(scored.response[0], [0.5, 1.01, 1.02], atol=1e-6)
    np.testing.assert_allclose(recorded.signal_hidden[0], play_reference(recording)[0], atol=1e-5)
    backends = [json.loads(result.attrs["computed_with"])[0][3] for result in (scored, recorded)]
    assert backends == ["pallas", "xla"]


@pytest.mark.parametrize("measure", [{}, {"score": compute_score}, {"record": "hidden"}])
def test_only_a_program_without_signals_or_a_users_score_is_cached_on_disk(measure, monkeypatch):
    monkeypatch.setattr(compiled_program, "load_or_compile", lambda *_: "cached")
    monkeypatch.setattr(program.Program, "_trace_and_compile", lambda *_: "compiled")
    runner = Runner(load(build_spec(SRN, **measure)))
    size = runner.conditions.build_size(0)
    variant = runner.build_variant(runner.schema.model.at(0), size, KERNEL_PLATFORM)
    built = runner.get_program(variant, size, 0, KERNEL_PLATFORM)
    outcome = built._compile(built.evaluate_batch, SimpleNamespace(platform="gpu"))
    assert outcome == ("compiled" if measure else "cached")


def test_an_edit_to_a_scores_file_is_noticed_and_a_comment_is_not(tmp_path, computed):
    spec, out = tmp_path / "s.toml", tmp_path / "s.nc"
    spec.write_text(
        'runs = 1\n[model]\nname = "ngram"\n[task]\nname = "lag"\nblocks = 1\n'
        '[measure]\nscore = "scores.py:compute_score"\n'
    )

    def sweep(body):
        (tmp_path / "scores.py").write_text(f"def compute_score(output, target, trial):\n {body}")
        return run(spec, out=out), computed()

    first, _ = sweep("return output @ target")
    assert sweep("return output @ target  # the chance")[1] == 0
    doubled, run_count = sweep("return 2 * output @ target")
    assert run_count == 1
    np.testing.assert_allclose(doubled.response, 2 * first.response, rtol=1e-6)
    assert doubled.attrs["score_code"] != first.attrs["score_code"]
    with pytest.raises(ps.SpecError, match="score="):  # reading a result runs none of its code
        ps.replay(out)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda output, target, trial: output - target, r"shape \(4,\)"),
        (lambda output, target, trial: None, "NoneType"),
        (lambda output, target, trial: output[0] + np.random.rand(), "pure JAX"),
        (lambda output, target, trial: float(output[0]), "traced value"),
        (3, "not a function"),
    ],
)
def test_a_faulty_score_is_refused(score, message):
    with pytest.raises(ps.SpecError, match=f"measure.score.*{message}"):
        run(build_spec(SRN, score=score))


def test_an_srn_with_one_unit_equals_a_float64_loop_on_xor():
    spec = build_spec(SRN, {"name": Xor}, by=["trial"], score="squared-error")
    network = reference.TwoLayer(first_weights(spec, ps.Size(1, 60)), SRN, 1)
    outputs = reference.play(network, XOR_BITS, np.array([[0.0], [1.0]]))[:, 0]
    np.testing.assert_allclose(run(spec).response[0], (outputs - XOR_BITS) ** 2, atol=1e-5)
    with pytest.raises(ps.SpecError, match="constant-activation"):
        run(spec | {"model": {"name": "rescorla-wagner", "learning_rate": 0.1}})
