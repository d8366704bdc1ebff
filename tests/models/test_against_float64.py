"""Every model, in the form that sweeps really run, against a plain loop, trial by trial."""

from itertools import product

import numpy as np
import pytest
import reference
from fixtures import first_weights, run

import paramspace as ps
from paramspace.runtime.runner import Runner
from paramspace.spec.loading import load

pytestmark = pytest.mark.usefixtures("optimised")
LOSSES = ["cross-entropy", "squared-error", "mean-squared-error"]
MATLAB = {"loss": "mean-squared-error", "rule": "damped-momentum", "init_scheme": "nguyen-widrow"}


def get_played_trials(spec, stage=-1):
    """Run 0's trials in the task, or in a stage of pretraining."""
    import jax

    runner, zero = Runner(load(spec)), np.zeros(1, int)
    runs = runner.conditions.identify_runs(runner.schema.model.keys, zero, zero)
    feeder = [*runner.conditions.pretraining_generators, *runner.conditions.generators][stage]
    trials = feeder.send_batch(
        *runner.conditions.make_sequences(zero, runs)[stage], runs, jax.devices()[0]
    )[1]
    return jax.tree.map(lambda array: np.asarray(array[0]), trials)


def compute_both_responses(model, blocks):
    spec = {"runs": 1, "model": model, "task": {"name": "lag", "blocks": blocks}}
    actual = run(spec | {"measure": {"by": ["trial"]}}).response.values[0]
    first = first_weights(spec, ps.Size(6, len(actual)))
    network, events = (
        reference.MODELS[model["name"]](first, model, 6),
        get_played_trials(spec).events,
    )
    return actual, reference.responses(reference.play(network, events, np.eye(6)), events)


@pytest.mark.parametrize(
    ("forgetting", "loss"), [*product([0.001, 2], LOSSES), (0.1, LOSSES[0]), (0.2, LOSSES[1])]
)
def test_lasr_over_a_whole_run(forgetting, loss):
    rate = 0.002 if forgetting < 0.01 else 0.05
    model = {"forgetting": forgetting, "learning_rate": rate, "momentum": 0.8, "loss": loss}
    np.testing.assert_allclose(
        *compute_both_responses({"name": "lasr", **model}, 6), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("hidden", [5, 80])
def test_srn_over_a_whole_run(hidden, loss):
    model = {"hidden": hidden, "learning_rate": 0.01, "momentum": 0.8, "loss": loss}
    np.testing.assert_allclose(
        *compute_both_responses({"name": "srn", **model}, 6), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(("rate", "momentum"), [(1e-5, 0.9), (0.001, 0.9), (0.001, 0.999)])
def test_momentum_does_not_build_on_rounding_at_the_smallest_rates(rate, momentum):
    model = {"name": "srn", "hidden": 80, "learning_rate": rate, "momentum": momentum}
    np.testing.assert_allclose(*compute_both_responses(model, 6), atol=2e-5, rtol=0)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "model", [{"name": "srn", "hidden": 80}, {"name": "lasr", "forgetting": 0.001}]
)
def test_the_first_trials_at_a_chaotic_setting(model, loss):
    actual, expected = compute_both_responses(
        model | {"learning_rate": 2, "momentum": 0.9, "loss": loss}, 6
    )
    np.testing.assert_allclose(actual[:10], expected[:10], atol=1e-4, rtol=0)
    assert np.isfinite(actual).all()


@pytest.mark.parametrize(
    "model",
    [
        {"name": "lasr", "forgetting": 0, "rule": "damped-momentum", "gain": 0.5},
        {"name": "lasr", "forgetting": 0.01, "momentum": 0},
        {"name": "lasr", "forgetting": 0.01, "slots": 100},
        {"name": "lasr", "forgetting": 0.05, "rule": "adam", "learning_rate": 0.003},
        {"name": "configural", "forgetting": 0.5, "salience": 0.7},
        {"name": "srn", "hidden": 16, "gain": 1.5, "init_range": 0.3},
        {"name": "srn", "hidden": 7, "rule": "adam", "learning_rate": 0.01},
        {"name": "aarn", "hidden": 9, "loss": "mean-squared-error"},
        {"name": "jordan", "hidden": 12, "decay": 0.7},
        {"name": "buffer", "hidden": 12, "slots": 3},
    ],
    ids=str,
)
def test_other_networks_rules_and_gains(model):
    model = {"learning_rate": 0.02, "momentum": 0.6} | model
    np.testing.assert_allclose(*compute_both_responses(model, 2), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "model", [{"name": "srn", "hidden": 5}, {"name": "lasr", "forgetting": 1, "slots": 3}]
)
def test_quickprop_over_its_first_trials(model):
    # It divides by the difference of two gradients, so rounding soon sets runs apart.
    actual, expected = compute_both_responses(
        model | {"rule": "quickprop", "learning_rate": 0.05}, 1
    )
    np.testing.assert_allclose(actual[:30], expected[:30], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "model",
    [
        {"name": "rescorla-wagner", "learning_rate": 0.2, "sensitivity": 2},
        {"name": "ngram", "order": 0},
        {"name": "ngram", "order": 2, "decay": 0.98, "smoothing": 0.3},
    ],
    ids=str,
)
def test_baselines(model):
    np.testing.assert_allclose(*compute_both_responses(model, 2), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("name", "coding"), [("srn", "pitch"), ("buffer", "fifths"), ("buffer", "local")]
)
def test_tune_by_tune_and_z(name, coding):
    model = {"name": name, "hidden": 15, "learning_rate": 0.5, "momentum": 0.3, **MATLAB}
    task = {"name": "inversion", "test_set": "abstract", "coding": coding}
    spec = {"runs": 1, "model": model, "task": task, "measure": {"by": ["item"]}}
    ds, trials, codes = run(spec), get_played_trials(spec), load(spec).conditions[0].layout.codes

    units = codes.shape[1]
    network = reference.TwoLayer(first_weights(spec, ps.Size(units, 1296, 0.1, 0.9)), model, units)
    outputs = reference.play(network, trials.events, codes, np.arange(1296) % 9 == 0, begin=8)
    tunes = zip(np.split(outputs, 144), np.split(codes[trials.events], 144))
    cosines = np.array([reference.cosine(*tune) for tune in tunes])
    np.testing.assert_allclose(ds.response[0], 1 - cosines, atol=1e-4, rtol=0)

    grammatical, ungrammatical = (cosines[trials.labels["kind"][::9] == kind] for kind in (0, 1))
    pooled = np.sqrt((grammatical.var(ddof=1) + ungrammatical.var(ddof=1)) / 2)
    z = (grammatical.mean() - ungrammatical.mean()) / pooled
    assert ds.effect.item() == pytest.approx(z, abs=1e-4)


@pytest.mark.parametrize("name", ["srn", "jordan"])
def test_a_trial_is_learned_at_its_own_levels_rate(name):
    model = {"name": name, "hidden": 32, "init_range": 0, "learning_rate": 0.3}
    spec = {"runs": 1, "model": model, "task": {"name": "lag", "blocks": 2}}
    network = reference.MODELS[name](first_weights(spec, ps.Size(6, 360)), model, 6)
    events, spec["measure"] = get_played_trials(spec).events, {"by": ["trial"]}
    levels = {"learning_rate[1]": 0.3, "learning_rate[2]": 0.0}
    spec["model"] = model | levels | {"learning_rate": {"values": [0.3], "by": "block"}}
    outputs = reference.play(network, events, np.eye(6), learn=np.arange(360) < 180)
    np.testing.assert_allclose(
        run(spec).response[0], reference.responses(outputs, events), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("redraw", [[], ["output"], ["lower"]])
def test_pretraining_carries_weights_over_and_redraws_a_part(redraw):
    model = {"name": "srn", "hidden": 6, "learning_rate": 0.1, "momentum": 0.5}
    earlier = {"name": "lag", "blocks": 2, "noise": 0.1, "redraw": redraw}
    spec = {"runs": 1, "model": model, "task": {"name": "lag", "blocks": 1}, "pretrain": [earlier]}
    actual = run(spec | {"measure": {"by": ["trial"]}}).response[0]

    size, before, events = (
        ps.Size(6, 540),
        get_played_trials(spec, 0).events,
        get_played_trials(spec).events,
    )
    assert (before[:180] != events).mean() > 0.5
    network = reference.TwoLayer(first_weights(spec, size), model, 6)
    reference.play(network, before, np.eye(6))
    network.clear()
    fresh = first_weights(spec, size, "weights after pretraining 0")
    network.parts |= {part: reference.Matrix(fresh[part], model) for part in redraw}
    expected = reference.responses(reference.play(network, events, np.eye(6)), events)
    np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)
