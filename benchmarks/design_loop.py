"""Does a design keep its promise? Simulate its studies as trial files, and give each to `compare`.

python benchmarks/design_loop.py [FOLDER]

The people are NumPy loops that share no code with paramspace. With a FOLDER, the verdicts are kept
there, and the same command goes on.
"""

import json
import math
import shutil
import sys
import tempfile
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pages import ROOT, markdown, write

import paramspace as ps

MODELS = ("ngram", "rescorla-wagner")
SPECS = [ROOT / f"sweeps/design/{name}.toml" for name in MODELS]
STUDIES, PEOPLE, SD, TRIAL_SD = 200, 12, 15, 80


def ngram(events, order, decay, smoothing):
    counts = np.zeros((5,) * order + (4,))
    for t, event in enumerate(events):
        context = tuple(events[t - back] if back <= t else 4 for back in range(1, order + 1))
        yield (counts[context][event] + smoothing) / (counts[context].sum() + 4 * smoothing)
        counts *= decay
        counts[context][event] += 1


def rescorla_wagner(events, learning_rate):
    strengths = np.zeros((5, 4))
    for t, event in enumerate(events):
        cues = [events[t - 1], 4] if t else [4]
        expected = strengths[cues].sum(0)
        yield np.exp(3 * expected[event]) / np.exp(3 * expected).sum()
        strengths[cues] += learning_rate * (np.eye(4)[event] - expected)


def drawn(entry, rng):
    if isinstance(entry, dict):
        return math.exp(rng.uniform(math.log(entry["from"]), math.log(entry["to"])))
    return rng.choice(entry) if isinstance(entry, list) else entry


def times(trials, probabilities, scale, rng):
    """The model's surprise in ms, a person's own departure in each effect, and trials' noise."""
    harder = np.array([trials["phase"] == "transfer", trials["kind"] == "deviant"], float)
    easier = np.array([trials["phase"].isin(["before", "after"]), trials["kind"] == "regular"])
    weights = harder / harder.sum(1)[:, None] - easier / easier.sum(1)[:, None]
    offsets = np.linalg.solve(weights @ harder.T, rng.normal(0, SD, 2)) @ harder
    return (
        600
        + scale * (1 - np.array(list(probabilities)))
        + offsets
        + rng.normal(0, TRIAL_SD, len(offsets))
    )


def lead(number, folder):
    """The true model's log Bayes factor in one study."""
    rng, true = np.random.default_rng(number), number % 2
    model = tomllib.loads(SPECS[true].read_text())["model"]
    values = {name: drawn(entry, rng) for name, entry in model.items() if name != "name"}
    scale = 20 * 100 ** rng.random()
    shutil.rmtree(folder / "data", ignore_errors=True)
    (folder / "data").mkdir()
    for path in sorted(folder.glob("lists/*.csv"))[number * PEOPLE : (number + 1) * PEOPLE]:
        trials = pd.read_csv(path)
        probabilities = [ngram, rescorla_wagner][true](trials["stimulus"].to_numpy() - 1, **values)
        trials.assign(rt=times(trials, probabilities, scale, rng)).to_csv(
            folder / "data" / path.name
        )
    specs = [folder / f"{name}.toml" for name in MODELS]
    logs = ps.compare(specs, precision=0.4, workers=1, progress=False).models["log_evidence"]
    return logs[true] - logs[1 - true]


def main(folder):
    asked = {"people": PEOPLE, "sd": SD, "trial_sd": TRIAL_SD, "unit": "ms"}
    result = ps.design(SPECS, **asked, out=folder / "runs", workers=1)
    print(result, flush=True)
    if not (cache_path := folder / "leads.json").exists():
        result.write_trials(folder / "study", people=STUDIES * PEOPLE)
    leads = json.loads(cache_path.read_text()) if cache_path.exists() else []
    while len(leads) < STUDIES:
        leads.append(lead(len(leads), folder / "study"))
        cache_path.write_text(json.dumps(leads))

    log_factors, rows = np.array(leads), []
    outcomes = {
        "right": log_factors > 0,
        "strong": log_factors >= math.log(10),
        "misleading": -log_factors >= math.log(10),
    }
    predictions = result.power[result.power["people"] == PEOPLE].to_dict("records")
    for prediction, studies in zip(
        predictions, [slice(None), slice(0, None, 2), slice(1, None, 2)]
    ):
        rows.append({"True model": prediction["model"].replace("(all)", "Either")})
        for name, has_outcome in outcomes.items():
            probability, observed = prediction[name], has_outcome[studies]
            sampling_error = math.sqrt(probability * (1 - probability) / len(observed))
            error = math.hypot(prediction[f"{name}_error"], sampling_error)
            rows[-1][name] = f"{observed.mean():.1%} ({probability:.1%} ± {error:.1%})"
    write("docs/design-method.md", "loop", markdown(rows))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
