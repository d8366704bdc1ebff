"""A design from specs, through the engine; and its trial lists, back through `table`."""

import json
import tomllib
from pathlib import Path
from typing import ClassVar

import known_designs as known
import numpy as np
import pandas as pd
import pytest
from known_designs import Slope
from scipy import special, stats

import paramspace as ps
from paramspace.analyses.design import search
from paramspace.analyses.design.candidates import Candidates
from paramspace.analyses.design.experiment_export import escape_for_psychopy
from paramspace.analyses.design.findings_plan import FindingsPlan
from paramspace.analyses.design.interfaces import Effort
from paramspace.analyses.design.trial_tables import build_trial_table, name_label_columns
from paramspace.cli.output import INCOMPLETE_EXIT_STATUS
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load


class Steps(ps.Task):
    sequences: ClassVar[int] = 1
    size: float = 1.0
    late: int = 4  # of the 8 trials; the last two are not scored

    def layout(self):
        sides = {"step": {"harder": {"x y": "b"}, "easier": {"x y": "a"}}}
        levels = {"x y": ["a", "b"], "note": ["[1]"]}
        return ps.Layout(
            symbols=2, trials=10, inputs=1, stimuli=[[0]], levels=levels, contrasts=sides
        )

    def make(self, rng):
        trial = np.arange(10)
        late, labels = trial >= 8 - self.late, {"note": 0 * trial}
        features = self.size * late[:, None]
        return ps.Trials(trial >= 8, labels | {"x y": late}, scored=trial < 8, inputs=features)


def build_specs(*xs, contrast=None, **task):
    task = {"name": Steps, **task}
    return {
        f"m{i}": {"model": {"name": Slope, "x": x}, "task": task, "contrast": contrast}
        for i, x in enumerate(xs)
    }


def run_design(models, **options):
    return ps.design(
        models, **{"sd": 0.2, "unit": "z", "precision": 0.06, "progress": False} | options
    )


def assert_closed_form(row, d, people):
    probabilities = row[["right", "strong", "misleading"]].astype(float)
    np.testing.assert_allclose(
        probabilities, known.compute_student_probabilities(d, people), atol=0.02
    )


@pytest.fixture(autouse=True)
def use_few_points(monkeypatch):
    monkeypatch.setattr(search, "MIN_FINAL_POINT_COUNT", 16)
    monkeypatch.setattr(search, "INITIAL_EFFORT", Effort(16, 2))


def build_plan(sd=0.1, trial_sd=0, unit="z", contrast=None, **task):
    sweep = load(build_specs(0.1, contrast=contrast, **task)["m0"])
    return FindingsPlan(Candidates(Simulator(sweep, Workspace())), "Steps", unit, sd, trial_sd)


def test_trials_give_each_candidate_its_own_noise_and_covariance():
    halves = {"harder": {"trial": [5, 6]}, "easier": {"x y": "a"}}
    contrast = {"c": TWICE["c"], "d": halves}
    plan = build_plan({"c": 1, "d": 2}, 3, late=[4, 6], contrast=contrast)
    # A mean of k trials has the variance 1 / k, and shares that with the mean of some of them.
    np.testing.assert_allclose(
        plan.compute_covariance(0), [[1 + 9 / 2, 9 / 2], [9 / 2, 4 + 27 / 4]]
    )
    np.testing.assert_allclose(plan.compute_covariance(1), [[1 + 6, 6], [6, 4 + 9]])
    assert build_plan(0, 3, "ms").compute_covariance(0) == pytest.approx(
        9 / 2 * np.pi / 2
    )  # of medians
    assert build_plan(contrast=contrast).get_trial_noise(0).min_eigenvalue == pytest.approx(
        1 - (2 / 3) ** 0.5
    )
    unequal = build_plan(late=[1, 4])
    unequal.check_candidate(0)
    with pytest.raises(ps.SpecError, match="1.5-fold.*unequal-trial-noise"):
        unequal.check_candidate(1)


def test_a_study_of_two_groups_starts_from_the_posterior_of_the_parameters_and_scale(tmp_path):
    sides = {"harder": {"size": 1.0, "x y": "b"}, "easier": {"size": 0.5, "x y": "b"}}
    models = build_specs([-0.1, 0.1], 0.2, size=[0.5, 1.0], contrast={"c": sides})
    finding = {"name": "c", "task": "Steps", "contrast": "c", "n": 31, "mean": 50, "se": 0.5}
    earlier = ps.compare(models, {"unit": "ms", "finding": [finding]}, progress=False)
    result = run_design(models, after=earlier, unit=None, sd=100, people=16)
    assert (result.best, len(result.designs)) == ({}, 1)
    assert result._predictions.standard_errors == pytest.approx(100 * np.sqrt(2 / 16))
    # Each has found the scale at which it predicts the same as the other.
    np.testing.assert_allclose(result._predictions.draws, 50, rtol=0.06)
    assert result.designs["strong"][0] == 0
    assert "little more than a guess" in result.answer
    with pytest.raises(ps.SpecError, match="m1 differs from the m1 of that comparison in x"):
        run_design({"m1": models["m0"], "m0": models["m1"]}, after=earlier, unit=None, sd=100)

    assert [result.trials(n)["size"][0] for n in (1, 2, 3)] == [0.5, 1, 0.5]
    result.write_trials(tmp_path)
    human = tomllib.loads((tmp_path / "findings.toml").read_text() + "mean = 50\nse = 0.5")
    assert human["finding"] == [finding]
    assert len(list(tmp_path.glob("lists/*.csv"))) == 32


def test_the_command_finds_the_known_best_and_writes_a_study_that_compare_reads(cli):
    Path("mine.py").write_text(f"import runpy\nglobals().update(runpy.run_path({__file__!r}))")
    for name, x in [("<up>", 0.2), ("down", 0.1)]:
        task = 'name = "mine.py:Steps"\nsize = { from = 0.2, to = 1 }'
        Path(f"{name}.toml").write_text(f'[model]\nname = "mine.py:Slope"\nx = {x}\n[task]\n{task}')
    command = ["design", "<up>.toml", "down.toml", "--people", 4, "--sd", "step=5", "--unit", "ms"]
    command += ["--precision", 0.05, "--scale", 100, 100, "--json"]
    status, out, err = cli(*command, "-o", "report.html", "--trials", "study")
    assert status == 0, err
    designs = pd.DataFrame((result := json.loads(out))["designs"])
    assert designs["size"].tolist() == [1.0, 0.8, 0.6, 0.4, 0.2]
    assert designs["people_needed"].is_monotonic_increasing
    assert_closed_form(designs.iloc[0], 10 / (5 / 2), 4)
    assert "largest size" in result["notes"][0]
    assert "We will test 4 participants" in result["preregistration"]
    assert "&lt;up&gt;" in (page := Path("report.html").read_text())
    assert "<up>" not in page
    assert list(Path("results").glob("down.runs/*/*.npz"))
    assert "study is in use" in cli(*command, "--trials", "study")[2]
    assert cli(*command, "--minutes", 1e-9)[0] == INCOMPLETE_EXIT_STATUS

    Path("study/data").mkdir()
    for number, path in enumerate(sorted(Path("study/lists").glob("*.csv"))):
        trials = pd.read_csv(path)
        assert all(name.isidentifier() for name in trials)
        assert set(trials["note"]) == {"'[1]"}
        exact = pd.DataFrame(json.loads(path.with_suffix(".json").read_text()))
        pd.testing.assert_frame_equal(exact, trials.assign(note="[1]"))
        times = np.where(trials["scored"], 400 + (19 + number % 3) * trials["input_1"], 9000)
        welcome = pd.DataFrame({"outcome": ["<p>Welcome</p>"], "rt": 2100})
        pd.concat([welcome, trials.assign(rt=times)]).to_csv(Path("study/data", path.name))
    assert 'trial_number = "*"' in Path("study/up.toml").read_text()
    comparison = ps.compare(["study/up.toml", "study/down.toml"], scale=(100, 100), progress=False)
    assert comparison.findings[["mean", "n"]].values.tolist() == [[19.75, 4]]
    assert comparison.models["best_chi2"][0] == pytest.approx(
        (0.25 / comparison.findings["se"][0]) ** 2, 1e-3
    )


def test_a_list_of_cues_shows_each_test_item_once_and_without_its_outcome():
    task = {"name": "cues", "phases": ["3 A -> food, 3 B -> shock"], "test": "A, AB"}
    sweep = load({"model": {"name": "rescorla-wagner", "learning_rate": 0.1}, "task": task})
    lists = Simulator(sweep, Workspace()).trial_lists.generate_sequences(0, range(1, 7))
    tables = [build_trial_table(sweep.conditions[0].layout, trials, {}) for trials in lists]
    assert len({tuple(table["cues"]) for table in tables}) > 1
    for table in tables:
        assert table["trial_number"].tolist() == list(range(1, 9))
        assert table["feedback"].tolist() == [1] * 6 + [0] * 2
        assert (table["input_2"] == table["cues"].str.contains("B")).all()
        assert (
            table["outcome"][:6].tolist()
            == table["cues"][:6].map({"A": "food", "B": "shock"}).tolist()
        )
        assert table["outcome"][6:].isna().all()
    assert set(escape_for_psychopy(table, True)["phase"]) == {"phase_1", "test"}
    names = name_label_columns(
        sweep.conditions[0].layout, ["x", "2 é", "rt", "Input 1", "a b", "a-b"]
    )
    assert list(names.values()) == [
        *("label_x", "label_2_e", "label_rt", "label_Input_1", "a_b", "label_a_b")
    ]


TWICE = {name: {"harder": {"x y": "b"}, "easier": {"x y": "a"}} for name in "cd"}


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (build_specs(0.1), {}, "two specs or more"),
        (
            build_specs(0.1, 0.2) | build_specs(0.1, size=[1, 2]),
            {},
            r"differ in size \(1.0, 2.0 against 1.0",
        ),
        (build_specs(0.1, 0.2), {"sd": None}, "sd is missing"),
        (build_specs(0.1, 0.2), {"unit": None}, "unit is missing"),
        (build_specs(0.1, 0.2), {"people": 2.5}, "people must be a whole number"),
    ],
)
def test_what_cannot_be_planned_is_refused(models, options, message):
    with pytest.raises(ps.SpecError, match=message):
        run_design(models, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sd": {"stop": 1}}, "Did you mean 'step'"),
        ({"sd": 0}, "sd must be a number above 0"),
        ({"contrast": {}}, "no contrast"),
        ({"contrast": TWICE}, "would count twice"),
    ],
)
def test_findings_that_cannot_be_weighed_are_refused(options, message):
    with pytest.raises(ps.SpecError, match=message):
        build_plan(**options).find_usable_candidate()


def test_with_no_time_one_candidate_is_scored_and_the_rest_are_named():
    specs = build_specs(0.1, 0.2, size=[0.3, 0.5, 0.8, 1.0])
    result = run_design(specs, at={"size": [0.5, 0.8, 1.0]}, minutes=1e-9, people=10)
    best, unscored = result.designs.iloc[0], result.designs[1:]
    truth = known.compute_student_probabilities(0.1 * best["size"] / (0.2 / 10**0.5), 10)
    assert abs(best["right"] - truth[0]) < 3 * best["right_error"] < 0.2
    assert unscored["right"].isna().tolist() == [True, True]
    assert result.answer.startswith("No answer, because the time ran out when 1 of 3 candidates")
    assert [item.code for item in result.diagnostics] == ["time-limit"]
    assert "successive halving" not in result.methods


def test_agents_that_stay_or_not_give_the_binomial_probabilities(monkeypatch, tmp_path):
    monkeypatch.setattr(search, "MIN_FINAL_POINT_COUNT", 256)
    monkeypatch.setattr(search, "INITIAL_EFFORT", Effort(64, 2))
    model, task = {"name": "q-learning", "learning_rate": 0.0}, {"name": "bandit", "trials": [2, 6]}
    models = [{"model": model | {"stickiness": odds}, "task": task} for odds in (0.0, 1.0)]
    result = ps.design(models, people=8, precision=0.08, out=tmp_path, progress=False)
    assert result.best == {"trials": 6}

    def compute_probabilities(people):
        stays = np.arange(people * 5 + 1)
        logs = stats.binom.logpmf(stays, stays[-1], [[0.5], [special.expit(1)]])
        return [np.exp(logs)[logs - logs[::-1] >= least].sum() / 2 for least in np.log([1, 10])]

    best = result.designs.iloc[0]
    for kind, truth in zip(["right", "strong"], compute_probabilities(8)):
        assert abs(best[kind] - truth) < 3 * best[f"{kind}_error"] < 0.12
    assert (
        compute_probabilities(best["people_low"] - 1)[1]
        < 0.8
        < compute_probabilities(best["people_high"] + 1)[1]
    )
    assert list(result.trials()) == ["trial_number", "game", "reward_1", "reward_2"]
    monkeypatch.delattr(LikelihoodFunction, "evaluate_cells")  # so all must come from checkpoints
    resumed = ps.design(models, people=8, precision=0.5, out=tmp_path, progress=False)
    assert resumed.designs["strong"][1] == result.designs["strong"][1]
    with pytest.raises(ps.SpecError, match="takes no sd"):
        run_design(models)
