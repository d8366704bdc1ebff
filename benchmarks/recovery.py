"""Simulate people from known models and parameters, and write docs/recovery.md's tables.

python benchmarks/recovery.py [verdict] [ranges] [fit]

The runs are kept in results/, or in the folder that PARAMSPACE_RUNS names.
"""

import math
import os
import sys
import warnings
from collections import Counter
from functools import partial

import known
import numpy as np
from pages import ROOT, markdown, write
from scipy import stats

import paramspace as ps
from paramspace.analyses.compare.allocation import evaluate_specs
from paramspace.analyses.compare.findings_workflow import compare_findings
from paramspace.analyses.specs import SimulatorRegistry
from paramspace.inference.importance_sampling import compute_log_bayes_factor
from paramspace.runtime.workspace import Workspace

OUT, PAGE = os.environ.get("PARAMSPACE_RUNS", ROOT / "results"), "docs/recovery.md"
QUIET = {"progress": False}
MODELS = {
    "lasr": {"forgetting": [0.5, 1, 2], "learning_rate": [0.03, 0.1, 0.3, 1], "momentum": [0, 0.5]},
    "srn": {"hidden": [10, 20], "learning_rate": [0.03, 0.1, 0.3, 1], "momentum": [0, 0.5, 0.8]},
    "ngram": {"order": [1, 2], "decay": [0.98, 0.995, 1], "smoothing": [0.3, 1, 3, 10]},
}
TASKS = [
    {"name": "lag", "sequences": 0},
    {"name": "triplets", "condition": ["2C-SO", "6C-SO", "6C-FO"]},
]
FINDINGS = [{"name": "lag", "task": "lag", "slope": "lag"}] + [
    {"name": one, "task": "triplets", "contrast": "transfer", "at": {"condition": one}}
    for one in TASKS[1]["condition"]
]
SDS = np.array([0.575, 1.04, 2.16, 4.40]) * np.sqrt([45, 26, 26, 26])  # Gureckis & Love's people
STUDIES, SIZES, PRECISION = 8, (5, 12, 40), 0.5  # studies for each true model and size


def human(people):
    findings = [
        one | {"mean": float(own.mean()), "se": float(stats.sem(own)), "n": len(own)}
        for one, own in zip(FINDINGS, people.T)
    ]
    return {"unit": "ms", "finding": findings}


def specs_of(name):
    return [{"model": {"name": name, **MODELS[name]}, "task": task} for task in TASKS]


def truths_of(name, rng):
    """Each cell's findings, from runs that no comparison sees."""
    changes = {"seed": 1, "runs": 100}
    results = [
        ps.run(spec, changes=changes, out=f"{OUT}/truth-{name}-{number}.nc", **QUIET)
        for number, spec in enumerate(specs_of(name))
    ]
    return ps.predict(results, human(rng.normal(size=(3, 4))))["mean"].values.reshape(-1, 4)


def verdict():
    """As `ps.compare` on specs, but with the simulators kept from one study to the next."""
    rng, tally, errors = np.random.default_rng(0), {n: Counter() for n in SIZES}, []
    truths = {name: truths_of(name, rng) for name in MODELS}
    with Workspace(OUT, progress=False) as workspace:
        specs = SimulatorRegistry(workspace)
        grouped = specs.group_by_model(
            {name: specs.open_specs(specs_of(name), {}) for name in MODELS}
        )
        for _ in range(STUDIES):
            for n, name in ((n, name) for n in SIZES for name in MODELS):
                means = 20 * 100 ** rng.random() * rng.choice(truths[name])
                people = human(rng.normal(means, SDS, (n, len(SDS))))
                result = compare_findings(
                    grouped, partial(evaluate_specs, specs, PRECISION), people
                )
                best, *others = sorted(
                    result._model_evidences, key=lambda model_evidence: -model_evidence.evidence.log
                )
                lead = min(
                    compute_log_bayes_factor(best.evidence, model_evidence.evidence).low
                    for model_evidence in others
                )
                side = "true" if best.name == name else "wrong"
                tally[n][f"Named the {side} model" if lead >= math.log(3) else "Named none"] += 1
                tally[n][f"Decisive for the {side} one"] += lead >= math.log(100)
                errors.append(best.evidence.error)
            _write_verdicts(tally, errors)


def _write_verdicts(tally, errors):
    columns = [f"Named {whom}" for whom in ("the true model", "the wrong model", "none")]
    columns += [f"Decisive for the {side} one" for side in ("true", "wrong")]
    rows = [{"People": n, **{name: tally[n][name] for name in columns}} for n in SIZES]
    wrong = sum(row[columns[-1]] for row in rows)
    most = stats.binomtest(wrong, len(errors)).proportion_ci().high
    write(
        PAGE,
        "verdict",
        f"{markdown(rows)}\n\nOf {len(errors)} studies, {wrong} were decisive for a wrong model; "
        f"the 95% interval of that rate ends at {most:.1%}. The leading model's log evidence had "
        f"a median error of {np.median(errors):.2f}.",
    )


def ranges():
    rng, coverages = np.random.default_rng(0), []
    for name, curve in known.CURVES.items():
        for noise in (0.03, 0.15, 0.5):
            covered = []
            for truth in rng.uniform(0.1, 1, (100, 2)):
                limits = known.fitted(curve, truth, noise, rng).compute_ranges().values()
                covered += [low <= value <= high for value, (low, high) in zip(truth, limits)]
            coverages.append(np.mean(covered))
            print(f"{name}, noise {noise}: {coverages[-1]:.1%}")
    text = f"In every case, the ranges held at least {min(coverages):.1%} of the true values."
    write(PAGE, "ranges", text)


def fit():
    """People are the mean of 46 runs of LASR with another seed, by block and lag."""
    grid = {
        "forgetting": [0.2, 0.5, 1, 2],
        "learning_rate": [0.01, 0.03, 0.1, 0.3, 1],
        "momentum": [0, 0.5, 0.9],
    }
    base, rows = {"task": TASKS[0], "measure": {"by": ["block", "lag"]}}, []
    warnings.simplefilter("ignore")
    for truth in [(0.3, 0.05, 0.3), (0.7, 0.5, 0.7), (1.5, 0.2, 0.2)]:
        model = {"name": "lasr", **dict(zip(grid, truth))}
        people = ps.run(base | {"seed": 100, "runs": 46, "model": model}, **QUIET).response
        result = ps.fit(base | {"runs": 100, "model": model | grid}, people.mean("run"), **QUIET)
        cells = {
            f"`{name}`": f"{result.parameters[name]:.2g} ({low:g} to {high:g})"
            + "\\*" * (name in result.undetermined)
            for name, (low, high) in result.ranges.items()
        }
        rows.append({"Truth": ", ".join(map(str, truth)), **cells, "r": f"{result.r:.3f}"})
    write(PAGE, "fit", markdown(rows))


if __name__ == "__main__":
    for study in sys.argv[1:] or ["verdict", "ranges", "fit"]:
        {"verdict": verdict, "ranges": ranges, "fit": fit}[study]()
