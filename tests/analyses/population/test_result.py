"""One sampled fit of a drug study: its regressors, verdict, tables and methods paragraph."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from population_studies import DRUGS, build_drug_spec, simulate_drug_study

import paramspace as ps
from paramspace.analyses.population import model
from paramspace.inference.windowed_adaptation import Schedule

TRIALS = simulate_drug_study()
POPULATION = {
    "predictors": {"learning_rate[ldopa] - learning_rate[placebo]": ["age"]},
    "reference": {"drug": "placebo"},
    "reliability": "drug",
}


@cache
def fit_study():
    spec = build_drug_spec(TRIALS, POPULATION) | {"measure": {"by": ["drug"]}}
    return ps.fit(spec, progress=False, seed=0, workers=1)


@pytest.fixture
def fit(optimised, monkeypatch):
    """These tests compare the result with its own draws, so short chains suffice."""
    schedule = Schedule(24, min_call_count=12, max_rhat=1.1)
    monkeypatch.setattr(model, "choose_schedule", lambda *_: schedule)
    return fit_study()


def test_prediction_errors_are_posterior_means(fit):
    rates = fit.to_arviz()["posterior_people"]
    rates = np.stack([rates[f"learning_rate[{drug}]"] for drug in DRUGS], -1)
    rates = np.concatenate(rates)  # [draw, participant, game]
    choices, rewards = (
        TRIALS[name].to_numpy().reshape(*rates.shape[1:], -1) for name in ("choice", "reward")
    )
    values, errors = np.zeros((*rates.shape, 2)), []
    for trial in range(choices.shape[-1]):
        is_chosen = choices[..., trial, None] == [0, 1]
        errors.append(rewards[..., trial] - (values * is_chosen).sum(-1))
        values += (rates * errors[-1])[..., None] * is_chosen
    errors = np.stack(errors, -1).reshape(len(rates), -1)  # [draw, row]
    deviations = abs(fit.trials["prediction_error"] - errors.mean(0))
    assert (deviations <= 0.4 * errors.std(0) + 1e-5).all()  # over 6 Monte Carlo errors
    assert deviations.mean() < 0.08 * errors.std(0).mean()


def test_each_interval_is_the_same_in_its_sentence_and_in_the_table(fit, tmp_path):
    fit.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    sentences = re.findall(r"difference is (\S+) \(95% credible interval (\S+ to \S+?)\)", page)
    assert len(set(sentences)) == fit.effects["bayes_factor"].count()
    assert any(mean.startswith("-") for mean, _ in sentences)
    for mean, interval in sentences:
        assert f"<td>{mean} ({interval})</td>" in page


def test_predictive_check_has_curves_by_the_measure_column(fit):
    curves, _ = fit._predictive_check.get()
    by_drug = curves[curves["over"] == "drug"]
    assert set(by_drug.loc[by_drug["model"].notna(), "level"]) == set(DRUGS)


def test_reliability_has_each_pair_of_levels(fit):
    assert fit.reliability["of"].tolist() == [
        "placebo and haloperidol",
        "placebo and ldopa",
        "haloperidol and ldopa",
    ]
    for row in fit.reliability.itertuples():
        assert f"{row.low:.2f} to {row.high:.2f}" in fit.verdict


def test_methods_give_the_chains_that_ran_and_no_code_names(fit):
    pattern = r"(\d+) chains, each of ([\d,]+) warm-up and ([\d,]+) sampling iterations, with no"
    counts = re.search(pattern, fit.methods).groups()
    chain_count, warmup_count, iteration_count = (int(n.replace(",", "")) for n in counts)
    sizes = fit.to_arviz()["posterior"].sizes
    assert (chain_count, iteration_count) == (sizes["chain"], sizes["draw"])
    assert warmup_count + iteration_count == fit.models["iterations"].item()
    assert not re.search(r"_|\[|ignored|decisiveness", fit.methods.partition("\n")[0])


def test_saved_fit_keeps_its_tables(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = ps.load(tmp_path / "fit.nc")
    assert (repr(loaded), loaded.methods) == (repr(fit), fit.methods)
    pd.testing.assert_frame_equal(loaded.trials, fit.trials)
