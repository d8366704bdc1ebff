"""Each kind of fault in a generated study, in several forms, and the ordinary forms beside it."""

import numpy as np
import pandas as pd
import pytest
from simulated_studies import build_spec, list_refusals, load_dataset, simulate_study

from paramspace.spec.loading import load

STUDY = simulate_study(np.random.default_rng(0), participant_count=12)
SPEC = build_spec()
CHOICE_SPEC = build_spec(rule=None)
IS_SECOND = STUDY["subject"] == 2
IS_LAPSE = pd.Series(np.random.default_rng(1).random(len(STUDY)) < 0.08)


def replace_cells(mask, frame=STUDY, **values):
    return frame.assign(**{n: frame[n].astype(object).mask(mask, v) for n, v in values.items()})


def list_codes(frame, spec=SPEC):
    return [diagnostic.code for diagnostic in load_dataset(frame, spec)[0].log]


def assert_same_trials(frame, spec):
    actual, expected = (load_dataset(*pair)[0] for pair in ((frame, spec), (STUDY, SPEC)))
    for name in ("choices", "rewards", "rt", "restarts", "scored"):
        np.testing.assert_array_equal(getattr(actual.arrays, name), getattr(expected.arrays, name))


def test_the_clean_study_has_no_finding():
    assert list_codes(STUDY) == []


@pytest.mark.parametrize("age", [999, -999, 99, -99, 888, -9, -1, 0, 9999, 999.9, 1987, 420])
@pytest.mark.parametrize("subjects", [[2], [2, 5, 7]])
def test_a_code_or_slip_in_a_predictor_is_refused(age, subjects):
    frame = replace_cells(STUDY["subject"].isin(subjects), age=age)
    assert list_refusals(frame, SPEC) == ["predictor-outlier"]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        *(
            ({"group": word}, "missing-predictor")
            for word in ("n/a", "NA", "", "?", "Unknown", "-")
        ),
        *(({"group": word}, "similar-levels") for word in ("patiennt", "patients", "pat")),
        ({"group": "-999"}, "doubtful-level"),
        ({"group": "adult"}, "doubtful-level"),
        ({"age": "n/a"}, "missing-predictor"),
        ({"age": "25 years"}, "words-among-numbers"),
    ],
)
def test_a_doubtful_level_of_a_predictor_is_refused(values, code):
    assert list_refusals(replace_cells(IS_SECOND, **values), SPEC) == [code]


@pytest.mark.parametrize(
    ("name", "values", "codes"),
    [
        ("group", [1, 2, 3], ["numeric-groups"]),
        ("group", [1, 2, 1, 2, 9], ["predictor-outlier"]),
        ("dose", [1, 2, 3], []),
        ("dose", [0, 10, 100], []),
        ("iq", [85, 99, 104, 120, 131], []),
        ("sex", ["male", "female", "female"], []),
        ("drug", ["drug_a", "drug_a", "drug_b", "placebo"], []),
        ("genotype", ["Aa", "Aa", "aa", "AA"], ["spelling-variants"]),
    ],
)
def test_only_doubtful_predictors_are_refused(name, values, codes):
    frame = STUDY.assign(**{name: np.resize(values, 12)[STUDY["subject"] - 1]})
    assert list_refusals(frame, build_spec(predictors=[name])) == codes


@pytest.mark.parametrize("spelling", ["Patient", "PATIENT", " patient ", "patient.", "ｐatient"])
def test_a_group_s_spellings_are_merged(spelling):
    dataset = load_dataset(replace_cells(IS_SECOND, group=spelling), SPEC)[0]
    assert dataset.layout.traits["group"] == ["control", "patient"] * 6


def test_ages_in_two_units_are_refused():
    frame = STUDY.assign(
        age=STUDY["age"].clip(lower=30).mask(STUDY["subject"] > 6, 12 * STUDY["age"])
    )
    assert list_refusals(frame, SPEC) == ["predictor-outlier"]


@pytest.mark.parametrize(
    ("level", "codes"),
    [
        (None, ["missing-level"]),
        ("stabel", ["similar-levels"]),
        ("-999", ["doubtful-level"]),
        ("Stable", []),
    ],
)
def test_the_levels_of_a_by_column_are_checked(level, codes):
    pace = (STUDY["trial"] % 2).map({0: "stable", 1: "volatile"}).mask(STUDY.index == 5, level)
    model = {"name": "q-learning", "learning_rate": {"from": 0, "to": 1, "by": "pace"}}
    assert list_refusals(STUDY.assign(pace=pace), CHOICE_SPEC | {"model": model}) == codes


def test_a_selection_finds_every_spelling():
    frame = replace_cells(IS_SECOND, group="Patient")
    for value in ("patient", "Patient", ["patient", "Patient"]):
        spec = build_spec(predictors=(), where={"group": value})
        assert load_dataset(frame, spec)[0].layout.participants == [2, 4, 6, 8, 10, 12]


def test_caps_lock_changes_no_choice():
    keys = STUDY["choice"].map({1: "f", 2: "j"})
    assert_same_trials(STUDY.assign(choice=keys.mask(IS_SECOND, keys.str.upper())), SPEC)


def test_a_predictor_is_checked_only_for_the_selected_participants():
    spec = build_spec(predictors=["age"], file=replace_cells(IS_SECOND, age=None))
    assert load(spec, at={"group": "control"}).participants
    with pytest.raises(ValueError, match="missing-predictor"):
        load(spec, at={"group": "patient"})


@pytest.mark.parametrize("code", [0, 3, -1, 5, "x"])
@pytest.mark.parametrize("reward", [0, None, "unchanged"])
def test_a_code_for_a_missed_trial_is_no_option(code, reward):
    frame = replace_cells(
        IS_LAPSE, choice=code, **({} if reward == "unchanged" else {"reward": reward})
    )
    assert list_refusals(frame, CHOICE_SPEC) == ["doubtful-option"]
    dataset = load_dataset(frame, build_spec(rule=None, missed=code))[0]
    assert (dataset.arrays.scored == ~IS_LAPSE).all()


def test_a_strong_preference_between_two_options_is_read():
    assert list_refusals(STUDY.assign(choice=1 + (STUDY.index % 30 == 0)), CHOICE_SPEC) == []


def test_a_poor_option_is_no_code():
    rng = np.random.default_rng(0)
    frame = simulate_study(rng, 20, 1, 150, probabilities=(0.9, 0.5, 0.1), shuffle=False)
    assert (frame["choice"] == 3).mean() < 1 / 6
    assert list_refusals(frame, CHOICE_SPEC) == []


def test_a_key_is_not_taken_for_the_option_of_its_number():
    left = np.random.default_rng(0).integers(1, 3, len(STUDY))
    frame = STUDY.assign(left=left, right=3 - left, key=np.where(STUDY["choice"] == left, 1, 2))
    for choice, offered, codes in [
        ("choice", ["left", "right"], []),
        ("key", {"1": "left", "2": "right"}, []),
        ("key", ["left", "right"], ["choice-is-position"]),
    ]:
        assert list_refusals(frame, build_spec(choice=choice, offered=offered)) == codes


def test_ratings_are_no_choices():
    ratings = np.random.default_rng(0).normal(50, 20, len(STUDY)).round(-1) / 2
    assert list_refusals(STUDY.assign(choice=ratings), CHOICE_SPEC) == ["numeric-responses"]


@pytest.mark.parametrize(
    ("reward", "code"),
    [
        (-999, "sentinel-value"),
        (99, "sentinel-value"),
        (-9, "sentinel-value"),
        (100, "reward-outlier"),
    ],
)
def test_a_code_or_slip_among_rewards_is_refused(reward, code):
    assert list_refusals(replace_cells(STUDY.index == 7, reward=reward), SPEC) == [code]


@pytest.mark.parametrize("is_unsigned", [True, IS_SECOND])
def test_losses_must_be_negative(is_unsigned):
    losses = -(STUDY["trial"] % 3)
    spec = build_spec(reward=["reward", "Penalty"])
    assert list_refusals(STUDY.assign(Penalty=losses), spec) == []
    frame = STUDY.assign(Penalty=np.where(is_unsigned, -losses, losses))
    assert list_refusals(frame, spec) == ["unsigned-loss"]


def test_a_model_of_the_iowa_task_needs_scaled_rewards():
    frame = STUDY.assign(choice=np.random.default_rng(0).integers(4, size=len(STUDY)))
    frame["reward"] *= 100
    for scale, codes in ((1, ["large-rewards"]), (0.01, [])):
        spec = build_spec(None, (), reward_scale=scale) | {"model": {"name": "pvl"}}
        assert list_refusals(frame, spec) == codes


@pytest.mark.parametrize(
    ("task", "code"),
    [({"correct": "acc"}, "correct-with-choices"), ({"where": {"acc": 1}}, "selected-by-outcome")],
)
def test_choices_are_not_selected_by_their_outcome(task, code):
    frame = STUDY.assign(acc=STUDY["reward"])
    assert list_refusals(frame, build_spec(None, **task)) == [code]


@pytest.mark.parametrize(("label", "codes"), [("group", ["between-participant-by"]), ("block", [])])
def test_by_needs_a_column_that_varies_within_participants(label, codes):
    model = {"name": "q-learning", "learning_rate": {"from": 0, "to": 1, "by": label}}
    assert list_refusals(STUDY, build_spec(predictors=()) | {"model": model}) == codes


@pytest.mark.parametrize(
    ("boundary", "predictors", "is_refused"),
    [
        ({"by": "block"}, [], True),
        ({}, {"boundary": ["group"]}, True),
        ({}, ["group"], True),
        ({}, {"learning_rate": ["group"]}, False),
    ],
)
def test_a_boundary_that_would_scale_the_drift_is_refused(boundary, predictors, is_refused):
    times = SPEC["times"] | {"boundary": {"from": 1, "to": 3} | boundary}
    spec = SPEC | {"times": times, "population": {"predictors": predictors}}
    assert list_refusals(STUDY, spec) == ["boundary-scales-drift"] * is_refused
    assert not list_refusals(STUDY, spec | {"times": times | {"drift": "independent"}})


@pytest.mark.parametrize(
    ("times", "code"),
    [
        (STUDY.groupby("subject")["rt"].cumsum(), "clock-times"),
        (
            STUDY["rt"].mask(IS_SECOND, STUDY.groupby(["subject", "block"])["rt"].cumsum()),
            "clock-times",
        ),
        (STUDY["rt"] / 1000, "time-unit"),
        (STUDY["rt"] * 1000, "time-unit"),
        (STUDY["rt"].mask(IS_SECOND, STUDY["rt"] / 1000), "mixed-time-units"),
        (STUDY["rt"].mask(~IS_SECOND, STUDY["rt"] / 1000), "mixed-time-units"),
        (STUDY["rt"].mask(IS_LAPSE, STUDY["rt"] * 1000), "mixed-time-units"),
        (STUDY["rt"].mask(STUDY["reward"] == 0, -STUDY["rt"]), "signed-times"),
        (STUDY["rt"].clip(upper=1200), "censored-times"),
        (STUDY["rt"].mask(STUDY["rt"] > 1200), "censored-times"),
    ],
)
@pytest.mark.parametrize("rt_range", [None, [150, 9000]])
def test_faulty_times_are_refused_even_with_a_range(times, code, rt_range):
    codes = list_refusals(STUDY.assign(rt=times), build_spec(rt_range=rt_range))
    assert codes[:1] == [code]


def test_an_option_that_often_lacks_times_is_scored_only_by_a_rule():
    frame = STUDY.assign(rt=STUDY["rt"].mask((STUDY["choice"] == 1) & (STUDY["subject"] > 6)))
    assert list_refusals(frame, SPEC) == []
    assert list_refusals(frame, SPEC | {"times": None}) == ["unscored-option"]


@pytest.mark.parametrize(
    ("deadline", "is_kept", "codes"),
    [
        (None, True, ["censored-times"]),
        (1.2, True, []),
        (False, True, []),
        (2, True, ["unexplained-censoring"]),
        (1.2, False, ["absent-misses"]),
    ],
)
def test_missed_trials_need_their_deadline_and_their_rows(deadline, is_kept, codes):
    is_late = STUDY["rt"] > 1200
    frame = (
        replace_cells(is_late, choice=None, reward=None, rt=None) if is_kept else STUDY[~is_late]
    )
    assert list_refusals(frame, SPEC | {"times": SPEC["times"] | {"deadline": deadline}}) == codes


@pytest.mark.parametrize(
    ("frame", "rt_range", "code"),
    [
        (STUDY[STUDY["rt"] < 1200], None, "censored-times"),
        (STUDY, [0, 1200], "censored-times"),
        (STUDY, [700, 9000], "narrow-rt-range"),
        (STUDY, [1, 600_000], "wide-rt-range"),
        (replace_cells(IS_LAPSE, rt=999), None, "sentinel-time"),
        (replace_cells(STUDY.index == 7, rt=99_999), None, "sentinel-time"),
        (replace_cells(STUDY.index == 7, rt=0), None, "unmodelled-times"),
    ],
)
def test_times_that_a_diffusion_would_misread_are_refused(frame, rt_range, code):
    assert list_refusals(frame, build_spec(rt_range=rt_range)) == [code]


@pytest.mark.parametrize(
    "frame",
    [
        *(replace_cells(STUDY.index == 7, rt=pause) for pause in (20_000, 600_000)),
        replace_cells(STUDY.index == 7, choice=None, reward=None, rt=5000),
    ],
)
def test_neither_a_pause_nor_a_missed_trial_widens_the_outlier_window(frame):
    dataset, times = load_dataset(frame, SPEC)
    assert times.window == (0, STUDY["rt"].max() / 1000)
    assert dataset.corrections  # so that runs stored with the wider window are not reused


def test_a_pause_is_refused_where_no_outlier_can_absorb_it():
    spec = SPEC | {"times": SPEC["times"] | {"outliers": 0}}
    assert list_refusals(STUDY, spec) == []
    assert list_refusals(replace_cells(STUDY.index == 7, rt=60_000), spec) == [
        "pauses-without-outliers"
    ]


@pytest.mark.parametrize("placeholder", [None, 0, -1, 2000])
def test_no_go_choices_are_scored_without_times(placeholder):
    frame = replace_cells(STUDY["choice"] == 1, rt=placeholder)
    assert load_dataset(frame, build_spec(None, rt_range=[100, 9000]))[0].arrays.scored.all()
