"""A verdict from specs, through the engine."""

import json
import re
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import paramspace as ps
from paramspace.analyses.compare import simulated_findings
from paramspace.inference.population_monte_carlo import PopulationMonteCarlo
from paramspace.spec.prior import load_prior


class Dial(ps.Model):
    """Its effect on `Halves` is `x`, or its square, plus noise. It diverges above `limit`."""

    x: float = 0.0
    noise: float = 0.0
    limit: float = 9.0
    squared: bool = False

    def init(self, key, size):
        effect = self.x ** (1 + self.squared) + self.noise * jax.random.normal(key)
        return jnp.where(self.x > self.limit, jnp.nan, effect), ()

    def step(self, weights, memory, trial):
        probability = 0.7 - weights * (trial.index >= 2)
        return weights, memory, jnp.log(jnp.array([probability, 1 - probability]))


HALVES_TRIALS = [  # made once, as a comparison asks for a sequence for each of its many runs
    ps.Trials(np.zeros(4, int), labels={"half": np.array(halves)})
    for halves in ([0, 0, 1, 1], [1, 1, 0, 0])
]


class Halves(ps.Task):
    flipped: int = 0

    def layout(self):
        contrasts = {"late": {"harder": {"half": 2}, "easier": {"half": 1}}}
        return ps.Layout(symbols=2, trials=4, levels={"half": [1, 2]}, contrasts=contrasts)

    def make(self, rng):
        return HALVES_TRIALS[self.flipped]


RANGE = {"from": 0, "to": 0.5}
FINDING = {"name": "late", "task": "Halves", "contrast": "late", "mean": 0.2, "se": 0.01}
HUMAN = {"unit": "z", "finding": [FINDING]}


def build_spec(task=(), **model):
    return {"model": {"name": Dial, "x": RANGE, **model}, "task": {"name": Halves, **dict(task)}}


def compare(models, human=HUMAN, **options):
    return ps.compare(models, human, progress=False, **options)


def test_a_spec_is_read_as_a_prior():
    model = {"name": "srn", "hidden": {"from": 2, "to": 5}, "momentum": [0.5, 0]}
    model["learning_rate"] = {"from": 1, "to": 0.01, "scale": "log", "steps": 2}
    prior, sweep = load_prior({"runs": 99, "model": model, "task": {"name": "lag"}}, {})
    values = prior.at(np.repeat((np.arange(4)[:, None] + 0.5) / 4, 3, 1))
    assert values["hidden"].tolist() == [2, 3, 4, 5]
    assert values["momentum"].tolist() == [0, 0, 0.5, 0.5]
    np.testing.assert_allclose(np.log10(values["learning_rate"]), [-1.75, -1.25, -0.75, -0.25])
    assert sweep.task.space.fixed["sequences"] == 0


def test_the_evidence_and_posterior_of_noisy_models_are_the_known_ones():
    models = {
        "line": build_spec(noise=0.015),
        "both": build_spec(noise=0.015, squared=[False, True]),
    }
    comparison = compare(models, precision=0.1)
    # The density of the effect at 0.2: 2 for the line, and 1 / sqrt(0.2) for the square.
    exact = np.log([2, (2 + 0.2**-0.5) / 2])
    assert (abs(comparison.models["log_evidence"] - exact) < 3 * comparison.models["error"]).all()
    assert (comparison.models["error"] <= 0.05).all()
    assert comparison.verdict.startswith("No answer, because these data do not tell")
    quantiles = comparison.posterior.loc[0, ["median", "low", "high"]].astype(float)
    np.testing.assert_allclose(
        quantiles, stats.norm.ppf([0.5, 0.025, 0.975], 0.2, 0.01), atol=0.007
    )
    assert ps.plot.posterior(comparison, model="both").shape == (2, 2)
    assert len(ps.plot.predictions(comparison).get_yticks()) == 2


def test_a_task_axis_is_told_apart_by_findings_or_fixed_or_joins_the_prior():
    both = build_spec({"flipped": [0, 1]}, x=[0.19, 0.3])
    exact = stats.norm.logpdf(0.2, 0.19, 0.01) - np.log(2)
    mirrored = [
        FINDING | {"at": {"flipped": 0}},
        FINDING | {"name": "m", "at": {"flipped": 1}, "mean": -0.19},
    ]
    comparisons = [
        compare([both]),
        compare([both], at={"flipped": "0"}),
        compare([both], HUMAN | {"finding": mirrored}),
    ]
    np.testing.assert_allclose(
        [comparison.models["log_evidence"].item() for comparison in comparisons],
        [exact - np.log(2), exact, exact + stats.norm.logpdf(0, 0, 0.01)],
        atol=1e-3,
    )


def test_the_command_stores_its_runs_and_goes_on_after_the_time_is_up(cli, monkeypatch):
    Path("h.toml").write_text(
        'unit = "ms"\n[[finding]]\nname = "s"\ntask = "lag"\nslope = "lag"\nmean = 5\nse = 1'
    )
    Path("a.toml").write_text(
        '[model]\nname = "ngram"\ndecay = [0.8, 0.9]\n[task]\nname = "lag"\nblocks = 1'
    )
    command, findings, calls = (
        ["compare", "a.toml", "--human", "h.toml", "--json"],
        simulated_findings.FindingsSimulator.simulate_findings,
        [],
    )

    def record_call(self, *arguments):
        calls.append(self)
        return findings(self, *arguments)

    status, printed, _ = cli(*command, "--minutes", 1e-9, "--csv", "a.csv", "-o", "a.svg")
    immediate = json.loads(printed)
    assert (status, immediate["complete"]) == (3, False)
    assert Path("a.csv").read_text().startswith("incomplete,")
    assert "INCOMPLETE" in Path("a.svg").read_text()
    assert immediate["diagnostics"][0]["code"] == "time-limit"
    assert immediate["models"][0]["error"] > 0.1
    with monkeypatch.context() as patch:
        patch.setattr(simulated_findings.FindingsSimulator, "simulate_findings", record_call)
        patch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 600 * (len(calls) > 1))
        interrupted = json.loads(cli(*command, "--minutes", 5)[1])
    assert interrupted["diagnostics"][0]["code"] == "time-limit"
    (status, complete, _), (_, repeated, progress) = cli(*command, "--csv", "a.csv"), cli(*command)
    assert (status, json.loads(complete)["complete"]) == (0, True)
    assert "incomplete" not in Path("a.csv").read_text()
    assert json.loads(complete)["models"][0]["error"] <= 0.1 < interrupted["models"][0]["error"]
    assert repeated == complete
    assert set(re.findall(r"(\S+) of them new", progress)) == {"0"}


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([build_spec(), "old.nc"], {}, "not both: old.nc is no spec"),
        ([build_spec(limit=-1.0)], {}, "diverged, or lacked a finding, at all 256 settings"),
        ([build_spec()], {"precision": 0}, "precision must be above 0"),
        ([build_spec()], {"at": {"y": 1}}, "no such axis"),
        ([build_spec(x={"from": 0, "to": 1, "scale": "log"})], {}, "model.x: a log scale"),
        (
            [build_spec()],
            {"human": HUMAN | {"finding": [FINDING | {"task": "lag"}]}},
            "not about Halves",
        ),
        ({"a": build_spec(), "b": build_spec({"flipped": 1})}, {}, "differ in"),
        (
            {"a": [build_spec(), build_spec({"flipped": 1}, x=[0.25])]},
            {},
            r"differ in x \(uniform from 0 to 0.5",
        ),
    ],
)
def test_what_cannot_be_compared_is_refused(models, options, message):
    with pytest.raises(ps.SpecError, match=message):
        compare(models, **options)


def test_the_methods_call_an_adapted_proposal_adaptive(monkeypatch):
    """A loose precision stops the sampler before its first pooled round."""
    point_counts, propose = [], PopulationMonteCarlo.propose

    def record_proposal(sampler, point_count):
        point_counts.append(point_count)
        return propose(sampler, point_count)

    monkeypatch.setattr(PopulationMonteCarlo, "propose", record_proposal)
    finding = FINDING | {"se": 0.0005}
    comparison = compare([build_spec()], HUMAN | {"finding": [finding]}, precision=2)
    assert point_counts and not comparison._model_evidences[0].sample.is_sequential
    assert "adaptive importance sampling" in comparison.methods
