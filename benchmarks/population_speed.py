"""Hierarchical fits beside NumPyro's NUTS, in least effective sample size per CPU second.

    python benchmarks/population_speed.py [nuts] [paramspace]       # by default, both

Each figure is of a whole process of ../shared/yardstick/population_nuts.py, with imports and an
empty compilation cache. Two processes run at a time. The figures go to population_speed.json, which
keeps those of a sampler that is not named, and to the table in docs/population-method.md.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from pages import ROOT, markdown, write
from scipy.special import expit, ndtr

from paramspace.inference.convergence import MAX_RHAT

SHARED = ROOT.parent / "shared"
RESULTS_PATH = Path(__file__).with_suffix(".json")
SAMPLERS, PROCESS_COUNT = ("nuts", "paramspace"), 2
Q_LEARNING_DEFAULTS = {"decisiveness": 4, "stickiness": 0, "forgetting": 0, "lapse": 0}
Q_LEARNING_DEFAULTS |= {"first_value": 0}
# The range of each parameter, and the mean and SD of its probit over simulated participants.
Q_LEARNING_POPULATION = {
    "learning_rate": ((0, 1), -0.3, 0.5),
    "decisiveness": ((0, 10), 0, 0.4),
    "negative_rate": ((0, 1), -0.6, 0.4),
    "stickiness": ((-1, 2), 0, 0.4),
    "forgetting": ((0, 1), -1, 0.3),
    "lapse": ((0, 0.3), -0.5, 0.3),
    "first_value": ((0, 1), 0, 0.2),
}


def build_model(name, ranges, **fixed):
    bounds = {key: {"from": low, "to": high} for key, (low, high) in ranges.items()}
    return {"name": name, **fixed, **bounds}


def simulate_study(parameter_count, participant_count, trial_count, predictors):
    """Return the spec and table of Q-learners on a two-armed bandit that reverses."""
    rng, participants = np.random.default_rng(parameter_count), np.arange(participant_count)
    varying = dict(list(Q_LEARNING_POPULATION.items())[:parameter_count])
    parameters = dict(Q_LEARNING_DEFAULTS)
    for name, ((low, high), mean, sd) in varying.items():
        parameters[name] = low + (high - low) * ndtr(rng.normal(mean, sd, participant_count))
    positive_rate, first_value = parameters["learning_rate"], parameters["first_value"]
    values = np.zeros((2, participant_count)) + first_value
    previous_sign, tables = 0, []
    for trial in range(trial_count):
        log_odds = parameters["decisiveness"] * (values[1] - values[0])
        probability = expit(log_odds + parameters["stickiness"] * previous_sign)
        probability += parameters["lapse"] * (0.5 - probability)
        choice = (rng.random(participant_count) < probability).astype(int)
        reward = rng.random(participant_count) < np.where(choice == trial // 20 % 2, 0.75, 0.25)
        error = reward - values[choice, participants]
        rate = np.where(error < 0, parameters.get("negative_rate", positive_rate), positive_rate)
        values[choice, participants] += rate * error
        unchosen = 1 - choice, participants
        values[unchosen] += parameters["forgetting"] * (first_value - values[unchosen])
        previous_sign = 2 * choice - 1
        tables.append(pd.DataFrame({"subject": participants, "choice": choice, "paid": 1 * reward}))
    table = pd.concat(tables).sort_values("subject", kind="stable")
    table["age"] = rng.integers(18, 70, participant_count)[table["subject"]]
    table["group"] = np.where(table["subject"] % 2, "patient", "control")
    fixed = {} if "decisiveness" in varying else {"decisiveness": parameters["decisiveness"]}
    ranges = {name: bounds for name, (bounds, _, _) in varying.items()}
    spec = {
        "model": build_model("q-learning", ranges, **fixed),
        "task": {"participant": "subject", "choice": "choice", "reward": "paid"},
        "population": {"predictors": predictors, "pooled_sd": True},
    }
    return spec, table


def read_study(path, model, **task):
    table = pd.read_csv(SHARED / "data" / path, sep="\t" if path.endswith(".txt") else ",")
    return {"model": model, "task": task, "population": {}}, table


def build_studies():
    """Return each study's spec and table of trials, by name."""
    pairs = {"learning_rate": (0, 1), "decisiveness": (0, 2)}
    ewa = {"payoff_decay": (0, 1), "experience_decay": (0, 1), "decisiveness": (0, 10)}
    go_no_go = {"learning_rate": (0, 1), "go_bias": (-3, 3), "pavlovian": (-2, 2)}
    go_no_go |= {"reward_sensitivity": (0, 20), "lapse": (0, 0.5)}
    return {
        "Delta rule, simulated, age": simulate_study(1, 300, 40, ["age"]),
        "Delta rule, Fontanesi et al.": read_study(
            "pairs/data_experiment.csv",
            build_model("q-learning", pairs, first_value=27.5, unchosen="shown"),
            participant="participant",
            restart="block_label",
            choice="accuracy",
            offered={"0": "inc_option", "1": "cor_option"},
            payoffs={"0": "f_inc", "1": "f_cor"},
        ),
        "EWA, hBayesDM's example": read_study(
            "hbayesdm/prl_exampleData.txt",
            build_model("ewa", ewa),
            participant="subjID",
            choice="choice",
            reward="outcome",
        ),
        "Q-learning, simulated, groups": simulate_study(4, 60, 100, ["group"]),
        "Go/no-go, Gershman's data": read_study(
            "go-no-go/data_gonogo.csv",
            build_model("go-no-go", go_no_go),
            participant="subj_idx",
            choice="c",
            reward="r",
            state="s",
        ),
        "Q-learning, simulated": simulate_study(7, 30, 150, []),
    }


def run_yardstick(spec, table, sampler):
    """Fit the study in a new process, and return its CPU seconds, least ESS and highest R-hat."""
    task = spec["task"] | {"name": "table", "file": "trials.csv"}
    with tempfile.TemporaryDirectory() as directory:
        table.to_csv(Path(directory, "trials.csv"), index=False)
        spec_path = Path(directory, "study.toml")
        spec_path.write_text(tomli_w.dumps(spec | {"task": task}))
        output = subprocess.check_output(
            [sys.executable, SHARED / "yardstick/population_nuts.py", spec_path, sampler],
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(directory, "cache"))},
            text=True,
        )
    numbers = re.search(r"(\S+) CPU s; least ESS (\S+); R-hat (\S+);", output).groups()
    return dict(zip(("cpu_seconds", "ess", "rhat"), map(float, numbers)))


def measure_samplers(studies, samplers):
    """Update the results file after each fit. The fits that were longest before start first."""
    results = json.loads(RESULTS_PATH.read_text())
    jobs = [(sampler, name) for sampler in samplers for name in studies]
    jobs.sort(key=lambda job: -results[job[0]].get(job[1], {}).get("cpu_seconds", 0))
    with ThreadPoolExecutor(PROCESS_COUNT) as pool:
        futures = {
            pool.submit(run_yardstick, *studies[name], sampler): (sampler, name)
            for sampler, name in jobs
        }
        for future in as_completed(futures):
            sampler, name = futures[future]
            results[sampler][name] = future.result()
            print(sampler, name, results[sampler][name], flush=True)
            RESULTS_PATH.write_text(json.dumps(results, indent=2) + "\n")
    return results


def write_table(studies, results):
    rows = []
    for name, (spec, table) in studies.items():
        nuts, ours = (results[sampler][name] for sampler in SAMPLERS)
        ratio = ours["ess"] / ours["cpu_seconds"] / (nuts["ess"] / nuts["cpu_seconds"])
        rows.append(
            {
                "Study": name,
                "Parameters": sum(isinstance(value, dict) for value in spec["model"].values()),
                "People": table[spec["task"]["participant"]].nunique(),
                "NumPyro: ESS / s": "{ess:,.0f} / {cpu_seconds:.0f}".format(**nuts),
                "Ours": "{ess:,.0f} / {cpu_seconds:.1f}".format(**ours),
                "Ratio": f"{ratio:.1f}" + ", unconverged" * (ours["rhat"] > MAX_RHAT),
            }
        )
    write("docs/population-method.md", "nuts", markdown(rows))


if __name__ == "__main__":
    studies = build_studies()
    write_table(studies, measure_samplers(studies, sys.argv[1:] or SAMPLERS))
