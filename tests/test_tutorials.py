"""The tutorials run as printed, and give the numbers that their pages quote.

Those on choices and on response times are tested in analyses/participants/.
"""

import json
import math
import tomllib
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fixtures import ROOT
from scipy import stats
from tutorials import (
    MAX_STANDARD_ERRORS,
    assert_matches_printed,
    read_code_blocks,
    read_page_files,
    read_printed_numbers,
    run_tutorial,
)

import paramspace as ps
from paramspace.analyses.patterns import report as patterns_report
from paramspace.spec.prior import load_prior

# The standard error of a normal sample's 2.5% quantile, relative to that of its mean.
QUANTILE_ERROR_RATIO = math.sqrt(0.025 * 0.975) / stats.norm.pdf(stats.norm.ppf(0.025))


@pytest.fixture
def run_to_report(cli, optimised, tmp_path, monkeypatch):
    """Return a function that runs a tutorial and checks that it wrote a complete report."""
    monkeypatch.syspath_prepend(tmp_path)

    def run_page(page, *report_options):
        result = run_tutorial(page, cli, *report_options)
        assert "</html>" in Path("report.html").read_text(encoding="utf-8")
        return result

    return run_page


@pytest.mark.parametrize(
    ("page", "parameters"),
    [
        ("your-groups.md", ["learning_rate", "decisiveness"]),
        ("your-predictions.md", ["learning_rate"]),
    ],
)
def test_a_population_tutorial_prints_its_effects(page, parameters, run_to_report):
    fit = run_to_report(page)
    effects = fit.effects.query("bayes_factor > 10").set_index("parameter")
    assert sorted(effects.index) == sorted(parameters)
    for parameter in parameters:
        label = {"learning_rate": "learning rate", "decisiveness": "inverse temperature"}[parameter]
        pattern = rf"(?i)> (?:the )?{label} is .*?difference is -?#.*?interval -?# to -?#\)"
        mean, *bounds = read_printed_numbers(page, pattern)
        effect = effects.loc[parameter]
        # The page's fit had the same stopping rule, and so about the same error.
        mean_error = effect["sd"] * math.sqrt(2 / fit.models["ess"].item())
        assert_matches_printed(abs(effect["mean"]), mean, mean_error)
        for value, printed in zip(sorted(effect[["low", "high"]].abs()), sorted(bounds, key=float)):
            assert_matches_printed(value, printed, QUANTILE_ERROR_RATIO * mean_error)
    if page == "your-predictions.md":
        (generating_difference,) = read_printed_numbers(page, "built in a difference of #")
        low, high = sorted(effect[["low", "high"]].abs())
        assert low < float(generating_difference) < high


def test_the_reaction_time_tutorial_prints_its_bayes_factor(run_to_report):
    """The models and the sequences are deterministic, so the only error is rounding."""
    models = run_to_report("your-data.md").models
    (bayes_factor,) = read_printed_numbers("your-data.md", "the Bayes factor is #")
    assert models["name"].tolist() == ["transitions", "frequencies"]
    assert_matches_printed(math.exp(-models["log_bayes_factor"][1]), bayes_factor)


def test_the_items_tutorial_prints_the_bayes_factors_of_its_static_models(cli, optimised):
    """Training has one block, which changes no prediction of the GCM or the prototype model.

    The ratio of their Bayes factors against ALCOVE is compared. Those of ALCOVE and SUSTAIN take
    minutes, and `benchmarks/pictures.py` computes them.
    """
    page, spec_path = "your-items.md", Path("five-four.toml")

    def call_with_one_block(*arguments):
        spec_path.write_text(spec_path.read_text().replace("blocks = 16", "blocks = 1"))
        return cli(*arguments)

    run_tutorial(page, call_with_one_block, "--minutes", "1e-6")
    assert "</html>" in Path("report.html").read_text(encoding="utf-8")

    specs = [f"{spec_path}:prototype", f"{spec_path}:gcm"]
    models = ps.compare(specs, "people.csv", precision=1, progress=False).models.set_index("name")
    printed = [
        read_printed_numbers(page, rf"# \(# to #\) over the {label}")
        for label in ("GCM", "prototype model")
    ]
    log_factors, lows, highs = np.log(np.array(printed, float)).T
    printed_errors = (highs - lows) / 4  # each interval spans two standard errors on both sides
    tolerance = MAX_STANDARD_ERRORS * math.hypot(*printed_errors, *models["error"])
    log_evidence = models["log_evidence"]
    expected = pytest.approx(log_factors[0] - log_factors[1], abs=tolerance)
    assert log_evidence["prototype"] - log_evidence["gcm"] == expected
    assert tolerance < log_factors[0] - log_factors[1]  # so that equal evidences would fail


def test_the_patterns_tutorial_prints_its_shares(run_to_report):
    """The points have the page's seed, so the only error is rounding."""
    with mock.patch.object(patterns_report, "write_page", wraps=patterns_report.write_page) as spy:
        run_to_report("your-design.md")
    exit_row, baseline_row = (
        result.table.query("people > 0").squeeze() for result in spy.call_args.args[0]
    )
    printed = read_printed_numbers("your-design.md", r"fills #% .*?\(#% to #%\)")
    for column, percentage in zip(["share", "low", "high"], printed, strict=True):
        assert_matches_printed(100 * exit_row[column], percentage)
    (upper_bound,) = read_printed_numbers("your-design.md", "at most #%")
    assert baseline_row["share"] == 0
    assert_matches_printed(100 * baseline_row["high"], upper_bound)


def test_the_model_tutorial_runs_the_printed_grid(run_to_report):
    run_to_report("your-model.md")
    run_count, cell_count = read_printed_numbers("your-model.md", "# times at each of # settings")
    result = ps.load("results/recency.nc")
    assert (result.sizes["run"], len(ps.cells(result))) == (int(run_count), int(cell_count))


def test_the_design_tutorial_prints_its_power(run_to_report):
    """Only the best pattern is scored, and at a lower precision than the page's."""
    page = "next-study.md"
    pattern, deviants, trial_count = read_printed_numbers(
        page, "pattern = #, deviants = #, with # trials"
    )
    result = run_to_report(page, "--at", f"pattern={pattern}", "--precision", "0.2")
    design = result.designs.set_index("deviants").loc[float(deviants)]
    assert design["trials"] == len(result.trials()) == int(trial_count)
    assert result.best["deviants"] == float(deviants)
    prefixes = {"strong": "true model is", "right": "most evidence in", "misleading": "of 10 in"}
    for column, prefix in prefixes.items():
        percentage, printed_error = read_printed_numbers(page, f"{prefix} #% ± #%")
        standard_error = math.hypot(100 * design[f"{column}_error"], float(printed_error))
        assert_matches_printed(100 * design[column], percentage, standard_error)


def test_the_design_examples_are_the_tutorials_study():
    study = tomllib.loads(read_page_files("next-study.md")["plan.toml"])
    for name, model in study.pop("models").items():
        example = tomllib.loads((ROOT / f"sweeps/design/{name}.toml").read_text("utf-8"))
        assert example == study | {"model": model}


def test_the_network_tutorial_maps_similarity_in_25_lines(optimised):
    ((_, _, source),) = read_code_blocks("your-network.md")
    assert len([line for line in source.splitlines() if line]) <= 25
    exec(source, namespace := {})
    (mesh,) = plt.gcf().axes[0].collections
    states = namespace["states"].sel(deviants=0.1, learning_rate=0.1)
    symbols, pairs = np.array(list("121342314324")), np.triu_indices(12, 1)
    is_same = (symbols[:, None] == symbols)[pairs]
    expected = [np.corrcoef(np.corrcoef(run)[pairs], is_same)[0, 1] for run in states.values]
    correlations = mesh.get_array()  # [learning_rate, deviants]
    assert correlations.shape == (5, 3)
    assert correlations[2, 1] == pytest.approx(np.mean(expected), abs=1e-4)
    (best_rate,) = read_printed_numbers("your-network.md", "only at a learning rate near #")
    best_index = namespace["states"].learning_rate.values.tolist().index(float(best_rate))
    assert (correlations.argmax(0) == best_index).all()
    assert (np.diff(correlations[best_index]) < 0).all()  # less so as deviants grow more common


def test_the_readme_runs_as_printed(cli, optimised):
    """Its spec is the one behind its figure, and is run here at one size of network."""
    spec = tomllib.loads(read_page_files("../README.md")["sweep.toml"])
    assert spec == tomllib.loads((ROOT / "sweeps/gureckis-love/exp1-srn.toml").read_text("utf-8"))
    options = ["--runs", "2", "--set", "model.hidden=5"]
    run_tutorial("../README.md", lambda *arguments: cli(*arguments, *options))
    assert ps.load("results/sweep.nc").sizes["learning_rate"] == 13
    assert Path("results/sweep.png").exists()


def test_the_manuals_custom_task_is_learned():
    exec(
        next(source for language, _, source in read_code_blocks("python.md") if "Cycle" in source),
        namespace := {},
    )
    assert namespace["shares"]["for"].item() == 1


@pytest.mark.parametrize(
    ("page", "condition_count", "participant_count"),
    [
        ("from-hbayesdm.md", 1, 2),
        ("from-hddm.md", 1, 2),
        ("from-catlearn.md", 6, 0),
        ("features.md", 2, 0),
    ],
)
def test_a_how_to_pages_spec_loads(page, condition_count, participant_count, tmp_path):
    """The generated files have the column names of the other packages."""
    rng, participants = np.random.default_rng(0), np.repeat([1, 2], 40)
    choice, reward = rng.integers(2, size=(2, 80))
    hbayesdm = {"subjID": participants, "choice": choice + 1, "outcome": 2 * reward - 1}
    pd.DataFrame(hbayesdm).to_csv(tmp_path / "prl.txt", sep="\t", index=False)
    hddm = {"subj_idx": participants, "split_by": rng.integers(3, size=80), "q_init": 0.5}
    hddm |= {"response": choice, "feedback": reward, "rt": rng.uniform(0.4, 2, 80)}
    pd.DataFrame(hddm).to_csv(tmp_path / "data.csv", index=False)
    ((name, source),) = read_page_files(page).items()
    (tmp_path / name).write_text(source)
    _, sweep = load_prior(tmp_path / name, {})
    assert len(sweep.conditions) == condition_count
    assert len(sweep.conditions[0].layout.participants) == participant_count


def test_the_notebook_runs():
    namespace = {}
    for cell in json.loads((ROOT / "docs/tour.ipynb").read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    assert "control < blocking" not in set(namespace["found"].table["pattern"])
    assert "more typical of Any rate" in namespace["verdict"].verdict
