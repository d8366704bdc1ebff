"""Pretraining with axes and `freeze`, and the network of Dienes, Altmann & Gao (1999)."""

import numpy as np
import pytest
import reference
import xarray as xr
from fixtures import first_weights, run

import paramspace as ps
from paramspace.spec.loading import load

NETWORK = {"learning_rate": 0.3, "momentum": 0.5, "gain": 1.5}
LETTERS = {"name": "sequence", "pattern": "abcb", "block_trials": 8}
DIGITS = {"name": "sequence", "pattern": "1232", "blocks": 1, "block_trials": 12}


class EncodingSrn:
    """The float64 reference."""

    def __init__(self, first, parameters, unit_count):
        self.parameters = parameters
        self.parts = {name: reference.Matrix(first[name], parameters) for name in first}
        self.clear()

    def clear(self):
        self.context = np.zeros(self.parameters["hidden"])

    def step(self, previous, target, learn=True):
        encoding, core, output = (self.parts[name] for name in ("encoding", "core", "output"))
        gain = self.parameters["gain"]
        encoded = reference.logistic(gain * (previous @ encoding.values[:-1] + encoding.values[-1]))
        inputs = np.concatenate([encoded, self.context, [1]])
        hidden = self.context = reference.logistic(gain * (inputs @ core.values))
        activation = reference.logistic(gain * (hidden @ output.values[:-1] + output.values[-1]))
        error = reference.output_error(activation, target, self.parameters)
        delta = gain * hidden * (1 - hidden) * (output.values[:-1] @ error)
        encoded_delta = gain * encoded * (1 - encoded) * (core.values[: len(encoded)] @ delta)
        output.learn(np.append(hidden, 1), error)
        core.learn(inputs, delta)
        encoding.learn(np.append(previous, 1), encoded_delta)
        return activation


def build_spec(model, blocks, freeze):
    pretrain = [LETTERS | {"blocks": blocks, "freeze": freeze}]
    measure = {"by": ["trial"]}
    return {"runs": 1, "model": model, "task": DIGITS, "pretrain": pretrain, "measure": measure}


@pytest.mark.parametrize(
    ("model", "part", "network_class"),
    [
        ({"name": "encoding-srn", "hidden": 4, "encoding": 3}, "core", EncodingSrn),
        ({"name": "srn", "hidden": 14}, "lower", reference.TwoLayer),  # whose learning is deferred
    ],
)
def test_each_amount_of_pretraining_with_a_frozen_part_equals_a_loop(model, part, network_class):
    amounts = [1, 3] if model["name"] == "srn" else [2]
    spec = build_spec(model | NETWORK, amounts, [part])
    result = run(spec)
    assert result.response.dims == ("pretrain_blocks", "run", "trial")
    for blocks in amounts:
        network = network_class(first_weights(spec, ps.Size(6, 36)), spec["model"], 6)
        reference.play(network, np.resize([3, 4, 5, 4], 8 * blocks), np.eye(6))
        network.clear()
        network.parts[part].learn = lambda *_: None
        events = np.resize([0, 1, 2, 1], 12)
        expected = reference.responses(reference.play(network, events, np.eye(6)), events)
        actual = result.response.sel(pretrain_blocks=blocks, run=0)
        np.testing.assert_allclose(actual, expected, atol=2e-5)


SRN = {"name": "srn", "hidden": 2, **NETWORK}


def test_runs_are_reused_along_an_axis_but_not_across_freeze(tmp_path, computed):
    out = tmp_path / "sweep.nc"
    model = {"name": "ngram"}
    first = run(build_spec(model, [1], ["counts"]), out=out)
    longer = run(build_spec(model, [3, 1], ["counts"]), out=out)
    assert computed() == 2
    xr.testing.assert_equal(longer.response.sel(pretrain_blocks=[1]), first.response)
    replayed = ps.replay(longer, {"pretrain_blocks": 3})
    np.testing.assert_allclose(replayed.response, longer.response[0, 0], atol=1e-6)
    assert np.ptp(replayed.weights_counts.values, axis=0).max() == 0
    assert load(build_spec(model, [1], [])).fingerprint.hex != first.attrs["fingerprint"]


def test_two_tables_cross_their_axes_with_the_tasks():
    def sweep(first_pattern, second_pattern, pattern):
        stages = [DIGITS | {"pattern": first_pattern}, DIGITS | {"pattern": second_pattern}]
        task = DIGITS | {"pattern": pattern}
        return run({"runs": 1, "model": {"name": "ngram"}, "task": task, "pretrain": stages})

    crossed = sweep(["123", "132"], ["1123", "1233", "1322"], ["123", "321"]).response
    for first, second, pattern in [("132", "1123", "123"), ("123", "1322", "321")]:
        at = {"pretrain1_pattern": first, "pretrain2_pattern": second, "pattern": pattern}
        np.testing.assert_array_equal(crossed.sel(at), sweep(first, second, pattern).response)
    assert len(np.unique(crossed)) > 6


def test_an_unknown_part_and_an_axis_outside_run_are_refused():
    with pytest.raises(ps.SpecError, match="pretrain.freeze.*unknown-part"):
        run(build_spec(SRN, 1, ["core"]))
    with pytest.raises(ps.SpecError, match="pretrain.blocks"):
        ps.patterns(build_spec(SRN, [1, 2], []), order="position")
