"""`paramspace new --study` drafts a spec that loads, for each kind of response."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from paramspace.spec.loading import load
from paramspace.spec.study import list_study_models

ROW_COUNT = 200


def draft_study(cli, **columns):
    pd.DataFrame({"subject": np.arange(ROW_COUNT) // 100, **columns}).to_csv("t.csv", index=False)
    assert cli("new", "--study", "t.csv")[0] == 0
    return Path("study.toml")


def load_models(path):
    return [load(spec, at={}) for spec in list_study_models(path).values()]


@pytest.mark.parametrize("is_binary", [False, True])
def test_numbers_get_an_observation_on_their_own_scale(cli, is_binary):
    rng = np.random.default_rng(0)
    outcomes = rng.integers(2 if is_binary else 300, size=ROW_COUNT)
    path = draft_study(cli, rating=rng.integers(100, size=ROW_COUNT), outcome=outcomes)
    for sweep in load_models(path):
        assert sweep.layout.continuous and sweep.layout.learns_from == "outcome"
        assert ("slope" in sweep.model.priors) == is_binary
        assert sweep.model.priors["first_value"].high == outcomes.max()


def test_commented_times_load_once_they_are_switched_on(cli):
    rng = np.random.default_rng(0)
    choices, rewards = rng.integers(2, size=(2, ROW_COUNT))
    path = draft_study(cli, choice=choices, reward=rewards, RT=rng.lognormal(-0.3, 0.3, ROW_COUNT))
    assert load_models(path)[0].layout.times is None
    keys = r"rt |rt_unit|\[times|rule|drift|boundary|non_decision"
    path.write_text(re.sub(rf"^# (?={keys})", "", path.read_text(), flags=re.M))
    assert load_models(path)[0].layout.times.rule == "diffusion"
