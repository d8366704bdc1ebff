"""Real studies' files are read without `accept`."""

import pytest
from fixtures import SHARED

from paramspace.spec.loading import load

DATA = SHARED / "data"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="the public trial files are absent")

SEQUENCE = {"participant": "subj", "stimulus": "stim", "rt": "rt", "correct": "acc"}
BANDIT = {"participant": "subject", "choice": "choice", "reward": "reward", "restart": "block"}
HBAYESDM = {"participant": "subjID", "choice": "choice", "reward": "outcome"}
RACE = {"rule": "race", "boundary": 1, "non_decision": 0.1, "urgency": 1, "gain": 1}
DIFFUSION = {"rule": "diffusion", "boundary": 1, "non_decision": 0.1}
REGRESSION = {"rule": "regression"}
SECONDS = {"rt": "rt", "rt_unit": "s"}

# The file, its task's keys, its [times] and its predictors.
STUDIES = [
    ("dependency-learning/adults.csv", SEQUENCE, REGRESSION, []),
    ("dependency-learning/children.csv", SEQUENCE, REGRESSION, []),
    (
        "dependency-learning/children.txt",
        SEQUENCE | {"participant": "id", "correct": "accuracy"},
        None,
        [],
    ),
    (
        "asrt-psychopy/*.csv",
        {"stimulus": "correct_answer_index", "correct": "key_resp.corr"}
        | SECONDS
        | {"rt": "key_resp.rt"},
        REGRESSION,
        [],
    ),
    ("bandit/data2.csv", BANDIT | {"rt": "RT"}, DIFFUSION, []),
    (
        "two-step/online_data_for_matlab.txt",
        {"participant": "subject_id", "choice": ["choice_1", "choice_2"], "state": "state"}
        | {
            "reward": "reward",
            "missed": 0,
            "rt": "rt_1",
            "participants": DATA / "two-step/mbmf_ages.csv",
        },
        None,
        ["age", "gender"],
    ),
    (
        "working-memory/trials.csv",
        BANDIT
        | SECONDS
        | {"state": "stimulus", "shown": "set_size", "missed": -1}
        | {"participants": DATA / "working-memory/participants.csv"},
        RACE,
        ["group"],
    ),
    (
        "pairs/data_experiment.csv",
        {"participant": "participant", "choice": "accuracy", "restart": "block_label"}
        | SECONDS
        | {"offered": {0: "inc_option", 1: "cor_option"}, "payoffs": {0: "f_inc", 1: "f_cor"}},
        DIFFUSION,
        [],
    ),
    (
        "go-no-go/data_gonogo.csv",
        {"participant": "subj_idx", "choice": "c", "reward": "r", "state": "s"} | SECONDS,
        None,
        [],
    ),
    ("hbayesdm/prl_exampleData.txt", HBAYESDM, None, []),
    ("hbayesdm/bandit4arm2_exampleData.txt", HBAYESDM, None, []),
    ("hbayesdm/igt_exampleData.txt", HBAYESDM | {"reward": ["gain", "loss"]}, None, []),
    ("hbayesdm/gng_exampleData.txt", HBAYESDM | {"choice": "keyPressed", "state": "cue"}, None, []),
    ("hbayesdm/pst_exampleData.txt", HBAYESDM | {"reward": "reward", "state": "type"}, None, []),
    (
        "hbayesdm/ra_exampleData.txt",
        HBAYESDM | {"choice": "gamble", "shown": ["gain", "loss", "cert"]},
        None,
        [],
    ),
    ("hbayesdm/hgf_ibrb_exampleData.txt", HBAYESDM | {"choice": "y", "reward": "u"}, None, []),
    (
        "hbayesdm/dd_exampleData.txt",
        HBAYESDM | {"reward": "amount_later", "shown": ["delay_later", "amount_sooner"]},
        None,
        [],
    ),
    (
        "discounting/trials.csv",
        {"participant": "subj_num", "choice": "choice", "reward": "amount_later"}
        | {"shown": ["delay_later", "amount_sooner"]},
        None,
        [],
    ),
    (
        "helicopter/trials.csv",
        {"participant": "subject", "stimulus": "noise_sd", "reset": "block"},
        None,
        ["age_group"],
    ),
]


@pytest.mark.parametrize(
    ("file", "task", "times", "predictors"), STUDIES, ids=[s[0] for s in STUDIES]
)
def test_a_public_study_needs_no_accept(file, task, times, predictors):
    spec = {
        "task": {"name": "table", "file": DATA / file} | task,
        "model": {"name": "ngram" if "stimulus" in task else "q-learning"},
        "times": times,
        "population": {"predictors": predictors},
    }
    dataset = load(spec, at={}).conditions[0].task.dataset
    assert dataset.scoring.is_scored.mean() > 0.5
