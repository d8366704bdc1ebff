"""`paramspace benchmark`, with the CPU standing in for a GPU."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

from paramspace.runtime import benchmark, runner
from paramspace.spec.loading import load

NAME = "lasr, forgetting 2"
SPECS = benchmark.SPECS


@pytest.fixture
def short(monkeypatch):
    monkeypatch.setattr(benchmark, "COMPARED_RUN_COUNT", 2)
    monkeypatch.setattr(benchmark, "SPECS", {n: SPECS[n] for n in (NAME, "q-learning, following")})


@pytest.fixture
def card(short, monkeypatch):
    """What is asked of it is run on the CPU, in a GPU's forms; `spoil` then changes the result."""
    card = SimpleNamespace(platform="gpu", device_kind="Stand-in", spoil=lambda ds: ds)
    run, form, find = benchmark.run, runner.Runner.build_variant, benchmark.find_devices

    def run_on(spec, device, progress):
        with monkeypatch.context() as patch:
            patch.setattr(runner.Runner, "build_variant", lambda *given: form(*given[:-1], device))
            ds = run(spec, device="cpu", progress=progress)
        return card.spoil(ds) if device == "gpu" else ds

    monkeypatch.setattr(benchmark, "run", run_on)
    monkeypatch.setattr(benchmark, "find_devices", lambda k: find(k) if k == "cpu" else [card])
    return card


def verdicts(out):
    return {line[:30].strip(): line.split()[-1] for line in out.split("\n\n")[1].splitlines()[1:]}


@pytest.mark.usefixtures("short")
def test_without_an_accelerator_it_times_the_cpu_and_says_so(cli):
    status, out, _ = cli("benchmark", "--device", "cpu", "--seconds", 0)
    assert status == 0
    assert list(verdicts(out)) == list(benchmark.SPECS)
    assert all(float(speed.replace(",", "")) > 0 for speed in verdicts(out).values())
    assert "No accelerator was used, so nothing was compared" in out


@pytest.mark.usefixtures("card")
def test_a_card_that_agrees_passes(cli):
    status, out, _ = cli("benchmark", "--seconds", 0)
    assert status == 0
    assert verdicts(out) == dict.fromkeys(benchmark.SPECS, "yes")
    assert "GPU: 1 x Stand-in" in out


def test_one_wrong_trial_of_one_run_is_caught(cli, card):
    def spoil(ds):
        if ds.attrs["model"] == "q-learning":
            ds["response"].values.flat[-1] += 2 * benchmark.TOLERANCE
        return ds

    card.spoil = spoil
    status, out, err = cli("benchmark", "--seconds", 0)
    assert status == 1
    assert list(verdicts(out).values()) == ["yes", "NO"]
    assert "for: q-learning, following. Do not publish" in err
    assert "are within" not in out


def test_a_lost_number_or_run_is_an_infinite_difference():
    def result(response=(0.5, np.nan), effect=0.25, status=0):
        return xr.Dataset(
            {"response": ("trial", list(response)), "effect": effect, "status": status}
        )

    assert benchmark.compute_max_difference(result(), result()) == 0
    assert benchmark.compute_max_difference(result(), result((0.75, np.nan))) == 0.25
    assert benchmark.compute_max_difference(result(), result(effect=-0.25)) == 0.5
    for lost in result((np.nan, np.nan)), result((0.5, 0.5)), result(status=1):
        assert benchmark.compute_max_difference(result(), lost) == math.inf
    assert benchmark.compute_max_difference(result(status=1), result(status=1)) == math.inf


def test_the_sweep_grows_until_it_takes_long_enough(monkeypatch):
    clock = SimpleNamespace(now=0.0, last=0.0)

    def run(spec, **_):
        clock.last = 0.1 + spec["runs"] / 5000
        clock.now += clock.last
        return {"status": np.zeros(spec["runs"])}

    monkeypatch.setattr(benchmark, "run", run)
    monkeypatch.setattr(benchmark, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    row = next(benchmark.Benchmark("cpu", 3).measure_specs())
    assert 3 <= clock.last < 9
    assert row.cpu_speed == pytest.approx(5000, rel=0.04)


def test_every_spec_is_sound_and_has_two_cells():
    assert {load(spec).model.space.size for spec in SPECS.values()} == {2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--device", "abacus"], "no device 'abacus'"), (["--seconds", "nan"], "0 or more")],
)
def test_wrong_arguments_are_refused(cli, arguments, message):
    status, _, err = cli("benchmark", *arguments)
    assert status == 2
    assert message in err
