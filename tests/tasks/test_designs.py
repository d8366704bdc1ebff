"""The generated tasks have the structure that they claim."""

import itertools
import re

import jax
import numpy as np
import pytest
from fixtures import ROOT, run
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, ttest_ind

import paramspace as ps
from paramspace.spec.loading import load
from paramspace.tasks.lag import Lag
from paramspace.tasks.triplets import Triplets

seeds = st.integers(0, 2**32)


def made(seed=0, **task):
    """Symbols and labels by name, as played."""
    stage = load({"model": {"name": "ngram"}, "task": task, "contrast": {}}).conditions[0]
    trials = stage.task.vary(jax.random.key(seed), stage.task.make(np.random.default_rng(seed)))
    labels = {
        name: np.array([*stage.layout.levels[name], None])[np.asarray(index, int)]
        for name, index in trials.labels.items()
    }
    return np.array(stage.layout.names or range(stage.layout.symbols))[
        np.asarray(trials.events)
    ], labels


@given(seeds)
def test_lag_deals_permutations_without_repeats(seed):
    trials = Lag(blocks=50).make(np.random.default_rng(seed))
    groups = trials.events.reshape(-1, 6)
    assert (np.sort(groups) == np.arange(6)).all()
    assert (np.diff(trials.events) != 0).all()
    assert len(np.unique(groups[:720], axis=0)) == len(np.unique(groups[720:1440], axis=0)) == 720


@given(seeds, st.sampled_from([0, 0.3]))
def test_lag_counts_the_trials_in_between(seed, noise):
    trials, last = Lag(blocks=1, noise=noise).make(np.random.default_rng(seed)), {}
    for t, (event, index) in enumerate(zip(trials.events, trials.labels["lag"])):
        between = t - last.get(event, t) - 1
        assert index == (between - 1 if 1 <= between <= 10 else -1)
        last[event] = t


def index_lags(events):
    indices, last_trials = [], {}
    for trial, event in enumerate(events):
        lag = trial - last_trials.get(event, trial) - 1
        indices.append(lag - 1 if 1 <= lag <= 10 else -1)
        last_trials[event] = trial
    return indices


@pytest.mark.parametrize("noise", [0, 0.3])
def test_lag_drawn_on_the_device_has_the_rules_and_the_chances_of_the_hosts(noise):
    task, count = Lag(blocks=20, noise=noise, sequences=0, drawn="device"), 200
    hosts = [task.make(np.random.default_rng(seed)) for seed in range(count)]
    keys = jax.random.split(jax.random.key(0), count)
    drawn = jax.jit(jax.vmap(task.vary, (0, None)))(keys, hosts[0])
    for events, levels in zip(np.asarray(drawn.events), np.asarray(drawn.labels["lag"])):
        assert levels.tolist() == index_lags(events.tolist())
        groups = events.reshape(-1, 6)
        if not noise:
            assert (np.sort(groups) == np.arange(6)).all()
            assert (np.diff(events).all(), len(np.unique(groups, axis=0))) == (True, 600)
    ours, theirs = (
        np.array([np.bincount(own + 1, minlength=11) for own in each])
        for each in (np.asarray(drawn.labels["lag"]), [one.labels["lag"] for one in hosts])
    )
    assert (abs(ttest_ind(ours, theirs).statistic[1:]) < 4).all()
    assert chisquare(np.bincount(drawn.events[:, 0])).pvalue > 1e-4


def test_runs_drawn_on_the_device_differ_and_are_replayed():
    task = {"name": "lag", "blocks": 1, "sequences": 0, "drawn": "device"}
    ds = run({"runs": 3, "model": {"name": "ngram"}, "task": task, "measure": {"by": ["trial"]}})
    assert len(np.unique(ds.response, axis=0)) == 3
    np.testing.assert_allclose(ps.replay(ds, run=2).response, ds.response[2], atol=1e-6)
    with pytest.raises(ps.SpecError, match="needs sequences = 0"):
        load({"model": {"name": "ngram"}, "task": task | {"sequences": 46}})


def test_noise_replaces_that_many_symbols():
    clean, noisy = (Lag(blocks=20, noise=n).make(np.random.default_rng(0)).events for n in (0, 0.3))
    assert np.mean(clean != noisy) == pytest.approx(0.3 * 5 / 6, abs=0.03)


@pytest.mark.parametrize(
    ("condition", "trained", "added"),
    [
        ("2C-SO", "000 011 101 110", "001 010 100 111"),
        ("6C-SO", "024 035 125 134", "025 034 124 135"),
        ("6C-FO", "024 035 125 134", "042 053 152 143"),
    ],
)
def test_triplets_are_added_only_in_transfer(condition, trained, added):
    events, labels = made(name="triplets", condition=condition)
    words = np.array(["".join(map(str, row)) for row in events.reshape(-1, 3)])
    block, is_added = labels["block"][::3], labels["triplet"][::3] == "added"
    assert set(words[~is_added]) == set(trained.split())
    assert set(words[is_added]) == set(added.split())
    assert set(block[is_added]) == {11, 12}
    assert labels["phase"][::90].tolist() == [
        *["training"] * 8, *["before"] * 2, *["transfer"] * 2, *["after"] * 2, "training",
    ]  # fmt: skip


def test_triplets_need_blocks_after_the_transfer():
    with pytest.raises(ps.SpecError, match="raise blocks to 17"):
        Triplets(condition="2C-SO", transfer_at=14).layout()


@given(seeds)
def test_a_sequence_goes_on_around_a_random_block(seed):
    task = {"pattern": "4231324321", "blocks": 4, "block_trials": 25, "transfer_blocks": [3]}
    events, labels = made(seed, name="sequence", **task)
    transfer = labels["phase"] == "transfer"
    assert "".join(events[~transfer]) == ("4231324321" * 8)[:75]
    assert (events[50:75] != events[49:74]).all()
    assert labels["phase"][::25].tolist() == ["training", "before", "transfer", "after"]


def test_deviants_and_a_transfer_pattern():
    task = {"pattern": "do re mi", "transfer": "mi re do", "transfer_blocks": [1], "deviants": 0.2}
    events, labels = made(name="sequence", block_trials=300, **task)
    assert events[:300].tolist() == ["mi", "re", "do"] * 100
    deviant = events[300:] != np.resize(["do", "re", "mi"], 2100)
    assert (deviant == (labels["kind"][300:] == "deviant")).all()
    assert deviant.mean() == pytest.approx(0.2, abs=0.03)


def test_high_triplets_are_the_frequent_ones():
    events, labels = made(name="alternating", pattern="1324", blocks=200)
    assert "".join(events[labels["kind"] == "pattern"]) == "1324" * 2000
    follows = dict(zip("1324", "3241"))
    for t in np.flatnonzero(labels["triplet"].astype(bool))[:500]:
        a, b, c = events[t - 2 : t + 1]
        expected = (
            "high" if follows[a] == c else "low" if a != c else "trill" if a != b else "repetition"
        )
        assert labels["triplet"][t] == expected
    assert np.mean(labels["triplet"][labels["triplet"].astype(bool)] == "high") == pytest.approx(
        0.625, abs=0.015
    )


ROWS = [
    {"from": 0, "to": 1, "emit": "a", "weight": 3, "label": "common"},
    {"from": 0, "to": 2, "emit": "c"},
    {"from": 1, "to": 9, "emit": "x b"},
    {"from": 2, "to": 9, "emit": "x d"},
]


def test_a_grammar_is_walked_by_its_weights():
    events, labels = made(name="grammar", transitions=ROWS, end=[9], block_trials=600)
    assert re.fullmatch("(axb|cxd)+", "".join(events))
    assert np.mean(events[::3] == "a") == pytest.approx(0.75, abs=0.03)
    assert ((labels["label"] == "common") == (events == "a")).all()


@given(seeds)
def test_a_deviant_is_never_grammatical(seed):
    events, labels = made(seed, name="grammar", transitions=ROWS, end=[9], deviants=0.5, blocks=1)
    allowed = {("0", 1): "ac", ("1", 1): "x", ("2", 1): "x", ("1", 2): "b", ("2", 2): "d"}
    for event, state, position, kind in zip(
        events, labels["state"], labels["position"], labels["kind"]
    ):
        assert (event in allowed[state, position]) == (kind == "regular")


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"name": "sequence", "pattern": "4-2-3-1"}, "only spaces.*'4 2 3 1'"),
        ({"name": "alternating", "pattern": "1, 2, 4, 3"}, "only spaces.*'1 2 4 3'"),
        ({"name": "grammar", "transitions": ROWS}, "nothing leaves the state '9'"),
        ({"name": "grammar", "transitions": [{"from": 0, "to": 0}]}, "entry 1, emit"),
        ({"name": "sequence", "pattern": "1111"}, "two different symbols"),
        ({"name": "sequence", "pattern": "123", "transfer_blocks": [9]}, "no block 9"),
        ({"name": "sequence", "pattern": "123", "transfer": "321"}, "transfer_blocks"),
        ({"name": "alternating", "pattern": "1r2r3r"}, "once each"),
    ],
)
def test_a_wrong_design_is_refused(task, message):
    with pytest.raises(ps.SpecError, match=message):
        made(**task)


def test_only_two_events_of_context_see_the_alternating_triplets():
    changes = {"runs": 8, "model.decay": 1, "model.smoothing": 1, "model.order": [1, 2]}
    effect = run(ROOT / "sweeps/examples/alternating.toml", changes=changes).effect.mean("run")
    first, second = effect.values.ravel()
    assert abs(first) < 0.02 < 0.3 < second


@pytest.mark.parametrize(
    "spec", sorted(ROOT.glob("sweeps/**/*.toml")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_every_shipped_spec_is_valid(spec):
    from paramspace.analyses.summary.findings import read_human_file
    from paramspace.spec.prior import load_prior
    from paramspace.spec.study import list_study_models

    if spec.stem.startswith("adults-"):
        pytest.skip("its data are not shipped")
    if models := list_study_models(spec):
        assert all(load_prior(one, {})[0].axes for one in models.values())
        return
    assert (
        read_human_file(spec).findings if spec.stem == "humans" else load(spec).measures.contrasts
    )


def test_the_second_order_pair_has_no_first_order_difference():
    task = load(ROOT / "sweeps/examples/second-order.toml").conditions[0].task
    pairs = (sorted(itertools.pairwise(p + p[0])) for p in (task.pattern, task.transfer))
    assert next(pairs) == next(pairs) == sorted(itertools.permutations("1234", 2))


def test_a_deviant_fits_no_transition_that_begins_alike():
    rows = [{"from": 0, "to": 0, "emit": word} for word in ("a x b", "a y c")]
    events, labels = made(name="grammar", transitions=rows, deviants=1.0)
    assert set(labels["kind"]) == {"deviant"}
    assert set(events[1::3]) == {"a", "b", "c"}
    assert set(events[2::3]) == {"a", "b", "c", "x", "y"}
