"""Choices: are the evidences and their errors right, and how long do they take?

    python benchmarks/choices.py DATA [errors] [studies] [speed]

DATA is a folder with the two public studies that docs/choice-evidence.md names, as bandit/data2.csv
and two-step/online_data_for_matlab.txt. It rewrites that page's tables.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from pages import markdown, write
from scipy.special import log_ndtr, logsumexp

import paramspace as ps

PAGE, DATA = "docs/choice-evidence.md", Path(sys.argv[1]).absolute()
BANDIT = {"name": "table", "file": str(DATA / "bandit/data2.csv"), "participant": "subject"}
BANDIT |= {"choice": "choice", "reward": "reward", "restart": "block"}
STEPS = {"name": "table", "file": str(DATA / "two-step/online_data_for_matlab.txt")}
STEPS |= {"participant": "subject_id", "choice": ["choice_1", "choice_2"], "state": "state"}
STEPS |= {"reward": "reward", "missed": 0}
KALMAN = {
    "ucb": {"value_weight": (0, 1), "uncertainty_weight": (-2, 2)},
    "thompson": {"value_weight": (0, 5)},
    "hybrid": {"value_weight": (0, 5), "uncertainty_weight": (-2, 2)},
    "value": {"value_weight": (0, 1)},
}
HYBRID = dict.fromkeys(["learning_rate_1", "learning_rate_2"], (0, 1))
HYBRID |= dict.fromkeys(["decisiveness_1", "decisiveness_2"], (0, 20))
HYBRID |= {"model_based": (0, 1), "eligibility": (0, 1), "stickiness": (-5, 5)}
DELTA = {"learning_rate": (0, 1), "decisiveness": (0, 2)}
QUIET = {"workers": 1, "progress": False}


def spec(name, ranges, task, **fixed):
    axes = {n: {"from": low, "to": high} for n, (low, high) in ranges.items()}
    return {"model": {"name": name, **fixed, **axes}, "task": task}


def four(widen=lambda low, high: (low, high)):
    return {
        rule: spec("kalman", {n: widen(*ends) for n, ends in ranges.items()}, BANDIT, rule=rule)
        for rule, ranges in KALMAN.items()
    }


def bandit_games():
    rows = pd.read_csv(BANDIT["file"]).eval("choice = choice - 1")
    return [
        [game[["choice", "reward"]].to_numpy() for _, game in subject_rows.groupby("block")]
        for _, subject_rows in rows.groupby("subject")
    ]


def step_games():
    rows = pd.read_csv(STEPS["file"]).query("choice_1 > 0 and choice_2 > 0 and state > 0")
    columns = ["choice_1", "state", "choice_2", "reward"]
    return {
        w: [subject_rows[columns].to_numpy(int) - [1, 2, 1, 0]]
        for w, subject_rows in rows.groupby("subject_id")
    }


def regressors(games, rule):
    """[trial, weight], signed by the choice. No weight changes them, so they are found once."""
    rows = []
    for game in games:
        m, s = np.zeros(2), np.full(2, 100.0)
        for choice, reward in game:
            v = (m[0] - m[1]) / (s.sum() ** 0.5 if rule in ("thompson", "hybrid") else 1)
            rows.append((1 - 2 * choice) * np.array([v, s[0] ** 0.5 - s[1] ** 0.5]))
            gain = s[choice] / (s[choice] + 10)
            m[choice] += gain * (reward - m[choice])
            s[choice] -= gain * s[choice]
    return np.array(rows)[:, : len(KALMAN[rule])]


def by_quadrature(log_likelihood, ranges, steps):
    axes = [low + (high - low) * (np.arange(steps) + 0.5) / steps for low, high in ranges.values()]
    logs = log_likelihood(*np.meshgrid(*axes, indexing="ij", sparse=True))
    return logsumexp(logs) - len(axes) * np.log(steps)


def delta(games):
    def log_likelihood(rate, decisiveness):
        total = 0
        for game in games:
            q = [0 * rate, 0 * rate]
            for choice, reward in game:
                total = total - np.log1p(np.exp(decisiveness * (q[1 - choice] - q[choice])))
                q[choice] = q[choice] + rate * (reward - q[choice])
        return total

    return log_likelihood


def row(case, tables, truth, unsure=0):
    """`found` has a comparison's `people` for each seed."""
    gaps = np.array([table["log_evidence"] - truth for table in tables])
    stated = np.hypot([table["error"] for table in tables], unsure)
    return {
        "Case": case,
        "Estimates": gaps.size,
        "Bias": f"{gaps.mean():+.3f}",
        "Rms / stated": f"{np.sqrt((gaps**2).mean()):.3f} / {np.sqrt((stated**2).mean()):.3f}",
        "Worst": f"{abs(gaps).max():.3f}",
        "Within two errors": f"{(abs(gaps) < 2 * stated).mean():.1%}",
    }


def errors():
    people = bandit_games()
    truth = [by_quadrature(delta(games), DELTA, 400) for games in people]
    model_spec = spec("q-learning", DELTA, BANDIT)
    tables = [ps.compare(model_spec, seed=seed, **QUIET).people for seed in range(2)]
    rows = [row("Delta rule, bandit; 400 × 400 midpoints", tables, truth)]

    write(PAGE, "errors", markdown(rows))

    def probit(x):
        return lambda *weights: sum(log_ndtr(sum(map(np.multiply, weights, t))) for t in x)

    truth = [
        by_quadrature(probit(regressors(games, rule)), ranges, 200)
        for games in people[::3]
        for rule, ranges in KALMAN.items()
    ]
    tables = [ps.compare(four(), at={"participant": list(range(1, 45, 3))}, **QUIET).people]
    rows.append(row("Four Kalman rules, every third person; 200 midpoints an axis", tables, truth))

    model_spec = spec("two-step-hybrid", HYBRID, STEPS)
    some = {"at": {"participant": list(step_games())[::6]}, **QUIET}
    fine = ps.compare(model_spec, seed=1, precision=0.04, **some).people
    tables = [ps.compare(model_spec, seed=0, **some).people]
    case = "Two-step hybrid, every sixth person; another seed at `precision` 0.04"
    write(PAGE, "errors", markdown([*rows, row(case, tables, fine["log_evidence"], fine["error"])]))


def studies():
    def counts(method, models):
        indexed_models = models.set_index("name")
        chance = indexed_models.loc["hybrid", "protected_exceedance"]
        formatted = {rule: f"{indexed_models.loc[rule, 'count']:.3f}" for rule in KALMAN}
        return {"From": method, **formatted, "The hybrid's protected exceedance": f"{chance:.4f}"}

    rows = [counts("`fit`'s BIC", ps.fit(four(), **QUIET).models)]
    for method, times in [
        ("The evidence", 1),
        ("With ranges 4 times as wide", 4),
        ("16 times", 16),
    ]:
        specs = four(lambda low, high, times=times: (times * low, times * high))
        rows.append(counts(method, ps.compare(specs, **QUIET).models))
    write(PAGE, "counts", markdown(rows))

    def stays(who, values, over):
        mean, se = values.mean(over), values.std(over, ddof=1) / values.sizes[over] ** 0.5
        cells = [
            ({"rewarded_before": level, "transition_before": kind}, f"{word}, {kind}")
            for level, word in [("true", "Rewarded"), ("false", "Not rewarded")]
            for kind in ("common", "rare")
        ]
        formatted = {
            name: f"{mean.loc[at].item():.4f} ({se.loc[at].item():.4f})" for at, name in cells
        }
        return {"Who": who, **formatted}

    measure = {"score": "stay", "by": ["rewarded_before", "transition_before"]}
    model = {"name": "two-step-hybrid"}
    ds = ps.run({"runs": 1, "model": model, "task": STEPS, "measure": measure}, **QUIET)
    rows = [stays("The 151 people", ds["human_response"], "participant")]
    played = {"runs": 2000, "model": model | {"model_based": [0, 1]}, "task": {"name": "two-step"}}
    response = ps.run(played, **QUIET)["response"]
    for weight, who in enumerate(["Model-free, playing", "Model-based, playing"]):
        rows.append(stays(who, response.sel(model_based=weight), "run"))
    write(PAGE, "stays", markdown(rows))


def speed():
    """Whole processes, with a cold compile cache and an empty store."""
    rows = []
    cases = {"Four Kalman rules, 44 people": four()}
    cases["Two-step hybrid, 151 people"] = {"hybrid": spec("two-step-hybrid", HYBRID, STEPS)}
    for case, specs in cases.items():
        for command in ["compare"]:
            with tempfile.TemporaryDirectory() as folder:
                for name, model_spec in specs.items():
                    Path(folder, f"{name}.toml").write_text(tomli_w.dumps(model_spec))
                words = [command, *(f"{name}.toml" for name in specs), "--json", "--workers", "2"]
                before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
                out = subprocess.run(
                    [sys.executable, "-m", "paramspace", *words],
                    cwd=folder,
                    env=os.environ | {"JAX_COMPILATION_CACHE_DIR": folder},
                    check=True,
                    capture_output=True,
                ).stdout
                wall, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
            people = pd.DataFrame(json.loads(out)["people"])
            rows.append(
                {
                    "Study": case,
                    "Command": f"`{command}`",
                    "Wall s": f"{wall:.0f}",
                    "CPU s": f"{sum(after[:2]) - sum(before[:2]):.0f}",
                    "Load": f"{os.getloadavg()[0]:.1f}",
                    "Largest error": f"{people['error'].max():.3f}" if "error" in people else "",
                }
            )
        write(PAGE, "speed", markdown(rows))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, studies, speed)}
    for name in sys.argv[2:] or parts:
        parts[name]()
