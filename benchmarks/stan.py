"""The peer of benchmarks/population.py: CmdStan on the two-step population of ../shared/yardstick.

    python benchmarks/stan.py CMDSTAN FOLDER

One chain of 500 + 1,000 iterations, about half an hour. FOLDER then holds its draws and its CPU
seconds, without those of compiling. Run it where CmdStan's compiler is on the PATH.
"""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(__file__).parents[2] / "shared"
PARAMETERS = {  # in the order of two_step.stan
    "learning_rate_1": (0, 1),
    "learning_rate_2": (0, 1),
    "decisiveness_1": (0, 20),
    "decisiveness_2": (0, 20),
    "model_based": (0, 1),
    "eligibility": (0, 1),
    "stickiness": (-1, 4),
}


def data():
    """Each person's complete trials come first."""
    rows = pd.read_csv(SHARED / "data/two-step/online_data_for_matlab.txt")
    ages = pd.read_csv(SHARED / "data/two-step/mbmf_ages.csv", encoding="utf-8-sig", index_col=0)
    age = ages["age"][rows["subject_id"].unique()]
    names = {"c1": "choice_1", "c2": "choice_2", "st": "state", "r": "reward"}
    columns = {
        name: rows[column].to_numpy().reshape(len(age), -1) for name, column in names.items()
    }
    is_complete = (columns["c1"] > 0) & (columns["c2"] > 0) & (columns["st"] > 0)
    columns["st"] = columns["st"] - 1
    order = np.argsort(~is_complete, kind="stable")
    stan_data = {name: np.take_along_axis(values, order, 1) for name, values in columns.items()}
    stan_data |= {"N": len(age), "T": is_complete.shape[1], "n": is_complete.sum(1)}
    stan_data |= {"x": (age - age.mean()) / age.std()}
    stan_data |= dict(zip(("lo", "hi"), zip(*PARAMETERS.values())))
    return {name: np.asarray(value).tolist() for name, value in stan_data.items()}


def sample(cmdstan, folder):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(SHARED / "yardstick/two_step.stan", folder)
    (folder / "data.json").write_text(json.dumps(data()))
    subprocess.run(["make", "STANCFLAGS=--O1", folder / "two_step"], cwd=cmdstan, check=True)
    how = "sample num_warmup=500 num_samples=1000 init=0.5 random seed=1 data file=data.json"
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([folder / "two_step", *how.split()], cwd=folder, check=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    (folder / "seconds.txt").write_text(f"{seconds}\n")


def kept(folder):
    """CPU seconds, and the draws of each (parameter, term)."""
    draws = pd.read_csv(folder / "output.csv", comment="#")
    draws_by_name = {("model_based", "age"): draws["slope"].to_numpy()}
    for number, name in enumerate(PARAMETERS, 1):
        draws_by_name[name, "intercept"] = draws[f"mu.{number}"].to_numpy()
        draws_by_name[name, "sd"] = draws[f"sigma.{number}"].to_numpy()
    return float((folder / "seconds.txt").read_text()), draws_by_name


if __name__ == "__main__":
    sample(*(Path(argument).resolve() for argument in sys.argv[1:]))
