"""Exemplar and prototype models, and their attention weights."""

from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from fixtures import run
from scipy import stats

import paramspace as ps
from paramspace.models.gcm import Gcm
from paramspace.spec.loading import load
from paramspace.spec.prior import load_prior

ITEMS = Path(__file__).parents[2] / "sweeps/five-four/items.csv"
INPUTS = ["d1", "d2", "d3", "d4"]
TASK = {"name": "items", "file": ITEMS, "inputs": INPUTS, "outcome": "category", "blocks": 2}
WEIGHTS = [f"attention[{name}]" for name in INPUTS]


def chance_of_a(model, specificity, attention=(1, 1, 1, 1)):
    rows, w = pd.read_csv(ITEMS), np.array(attention) / sum(attention)
    x = rows[INPUTS].to_numpy(float)
    stored = [x[rows["category"] == name] for name in "AB"]
    stored = [own.mean(0, keepdims=True) for own in stored] if model == "prototype" else stored
    a, b = (np.exp(-specificity * abs(x[:, None] - own) @ w).sum(1) for own in stored)
    return a / (a + b)


def said_a(ds):
    return ds.response.sel(option="A", phase="test").mean("run")


@pytest.mark.parametrize("name", ["gcm", "prototype"])
def test_the_chances_are_the_equations(name):
    attention = {"d1": 4, "d2": [0, 1], "d3": 3, "d4": 2}
    model = {"name": name, "specificity": [0, 4, 500], "attention": attention}
    found = said_a(run({"model": model, "task": TASK, "runs": 2}))
    for c in model["specificity"]:
        for w in attention["d2"]:
            own = found.sel({"specificity": c, "attention[d2]": w})
            assert np.allclose(own, chance_of_a(name, c, [4, w, 3, 2]), atol=1e-4)


def test_a_subclass_keeps_its_runs_apart_by_their_weights(tmp_path):
    class Mine(Gcm):
        pass

    for attention in ([4, 1, 3, 2], [1, 1, 1, 5]):
        model = {"name": Mine, "specificity": 4, "attention": attention}
        ds = run({"model": model, "task": TASK, "runs": 1}, out=tmp_path / "mine.nc")
        assert np.allclose(said_a(ds), chance_of_a("gcm", 4, attention), atol=1e-5)


def test_free_attention_is_a_flat_dirichlet_as_a_prior_and_as_a_sample():
    spec = {"model": {"name": "gcm", "specificity": 4, "attention": "free"}, "task": TASK}
    drawn = load_prior(spec, {})[0].at(np.random.default_rng(0).random((4096, 4)))
    for values in (drawn, load(spec | {"sample": {"points": 4096}}).model.space.varied):
        weights = np.array([values[name] for name in WEIGHTS])
        assert np.allclose(weights.sum(0), 1)
        assert all(stats.kstest(own, stats.beta(1, 3).cdf).pvalue > 1e-3 for own in weights)
        assert stats.kstest(weights[:2].sum(0), stats.beta(2, 2).cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", ["gcm", "prototype"])
def test_a_persons_likelihood_has_a_gradient_by_the_weights(name):
    rows = pd.read_csv(ITEMS).sample(frac=1, random_state=0).assign(said=list("AB" * 8))
    task = {"name": "table", "file": rows, "inputs": INPUTS, "outcome": "category"}
    model = {"name": name, "specificity": 4, "attention": "free", "background": 0.01}
    f = ps.log_likelihood({"model": model, "task": task | {"choice": "said"}})
    at = dict(zip(WEIGHTS, [0.4, 0.1, 0.3, 0.2]))
    above, below = (f(at | {WEIGHTS[0]: 0.4 + step})[0] for step in (0.01, -0.01))
    gradient = jax.grad(lambda values: f(values)[0])(at)
    assert np.isclose(gradient[WEIGHTS[0]], (above - below) / 0.02, rtol=0.01)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"attention": [1, 2]}, "one weight for each of d1, d2, d3"),
        ({"attention": [0, 0, 0, 0]}, "every weight is 0"),
        ({"attention": [1, -1, 1, 1]}, r"attention\[d2\]: -1 is not allowed"),
        ({"attention": {"d1": 1}}, "give every input a weight"),
        ({"attention": "free", "attention[d1]": 0.5}, "all are free or none is"),
        ({"attention": "free"}, r"add \[sample\]"),
        ({"attention[d9]": 1}, "no such input"),
    ],
)
def test_faulty_weights_are_refused(given, message):
    with pytest.raises(ps.SpecError, match=message):
        load({"model": {"name": "gcm", "specificity": 4} | given, "task": TASK})
