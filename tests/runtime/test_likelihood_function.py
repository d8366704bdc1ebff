"""A `LikelihoodFunction`'s selections, simulated datasets and metadata."""

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from choice_loops import ONE_STAGE
from fixtures import run

from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load
from paramspace.spec.prior import SpecRequest

MODEL = {"name": "q-learning", "learning_rate": {"from": 0, "to": 1}}
POINTS = np.array([[0.2], [0.5], [0.9]])


@pytest.fixture(scope="module")
def likelihood():
    request = SpecRequest({"model": MODEL, "task": ONE_STAGE}, {})
    return LikelihoodFunction(request.load({}), Workspace(progress=False), request)


def test_selected_participants_keep_their_values_when_pickled(likelihood):
    selected = cloudpickle.loads(cloudpickle.dumps(likelihood.select_participants([2, 0])))
    assert selected.dataset.names == [likelihood.dataset.names[index] for index in (2, 0)]
    np.testing.assert_array_equal(
        selected.evaluate(POINTS, [0, 1, 0]), likelihood.evaluate(POINTS, [2, 0, 2])
    )


def test_simulated_dataset_is_scored_like_the_same_trials_read_from_a_table(likelihood):
    dataset = likelihood.simulate_dataset(likelihood.map_points(POINTS), [0, 1, 2])
    rows = pd.concat(
        pd.DataFrame(
            {
                "subject": index,
                "game": trials.restarts.cumsum(),
                "choice": trials.choices[:, 0],
                "reward": trials.rewards,
            }
        )
        for index, trials in enumerate(dataset.trials)
    )
    task = {"name": "table", "file": rows, "participant": "subject", "restart": "game"}
    task |= {"choice": "choice", "reward": "reward", "options": list(range(dataset.layout.symbols))}
    from_table = likelihood.with_changes("table", {"task": task})
    np.testing.assert_allclose(
        likelihood.with_dataset(dataset).evaluate(POINTS, [0, 1, 2]),
        from_table.evaluate(POINTS, [0, 1, 2]),
        rtol=1e-6,
    )


def test_result_in_memory_equals_the_one_read_from_a_file():
    spec = {"runs": 2, "model": MODEL | {"learning_rate": [0.1, 0.4]}, "task": ONE_STAGE}
    sweep = load(spec)
    with Workspace(progress=False) as workspace:
        result = Simulator(sweep, workspace).compute_result(sweep.model.space, 2)
    expected = run(spec)
    del expected.attrs["checksum"]
    xr.testing.assert_identical(result.assign_attrs(time=expected.time), expected)
