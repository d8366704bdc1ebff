"""What else differs between a contrast's sides, and lists in which nothing does."""

import numpy as np
import pytest
from fixtures import ROOT

from paramspace.analyses.design.candidates import Candidates
from paramspace.analyses.design.confounds import describe_confounds, find_confounds
from paramspace.analyses.design.findings_plan import FindingsPlan
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load
from paramspace.tasks.grammar import Grammar, Transition
from paramspace.tasks.sequence import Sequence


def build_confound_table(**task):
    changes = {f"task.{key}": value for key, value in task.items()} | {"task.sequences": 0}
    simulator = Simulator(load(ROOT / "sweeps/design/ngram.toml", changes), Workspace())
    return find_confounds(FindingsPlan(Candidates(simulator), "sequence", "ms", 25, 0), 0)


def test_unmatched_deviants_repeat_as_often_as_chance_has_it_and_are_flagged():
    table = build_confound_table(pattern="1234", deviants=0.1, match="no")
    deviant = table[table["contrast"] == "deviant"].set_index("measure")
    # One of a deviant's three symbols is the last trials. A regular trial repeats only a deviant.
    assert deviant["harder"]["repetitions"] == pytest.approx(0.9 / 3 + 0.1 * 2 / 9, abs=0.04)
    assert deviant["easier"]["repetitions"] == pytest.approx(0.1 / 3, abs=0.01)
    assert deviant["confounded"][["repetitions", "reversals", "most trials"]].all()
    assert not deviant["confounded"]["stimulus 1"]
    *_, warning, advice = describe_confounds(table, Sequence, False)
    assert warning.startswith("'deviant' is confounded: it has repetitions on 3")
    assert 'match = "yes"' in advice


def test_the_manuals_example_has_no_confound():
    assert not build_confound_table(pattern="4231324321", deviants=0.1)["confounded"].any()


ROWS = [("a", "b", "x y"), ("a", "a", "z"), ("b", "a", "w"), ("b", "a", "z x")]
WALK = tuple(Transition(**dict(zip(["from", "to", "emit"], row))) for row in ROWS)


@pytest.mark.parametrize(
    "task",
    [
        Sequence(pattern="121342314324", blocks=3, deviants=0.1, match="yes"),
        Grammar(transitions=WALK, blocks=3, deviants=0.1, match="yes"),
    ],
)
def test_every_matched_list_has_as_many_deviants_and_they_are_like_the_other_trials(task):
    lists = [task.make(np.random.default_rng(seed)) for seed in range(20)]
    assert len({trials.events.tobytes() for trials in lists}) > 15
    for trials in lists:
        events, deviant = trials.events, trials.labels["kind"][2:] == 1
        assert np.bincount(trials.labels["block"], trials.labels["kind"]).tolist() == [10] * 3
        reversal = (events[2:] == events[:-2]) & (events[2:] != events[1:-1])
        for feature in (events[2:] == events[1:-1], reversal, *(events[2:] == n for n in range(4))):
            assert abs(feature[deviant].mean() - feature[~deviant].mean()) < 0.07
        if isinstance(task, Sequence):
            due = np.resize([int(symbol) - 1 for symbol in task.pattern], len(events))
            assert ((events != due) == trials.labels["kind"]).all()
