"""Whether endorsements are traced to the model that made them.

python benchmarks/items.py groups [STUDIES [MINUTES]] | people [PEOPLE [MINUTES]]
"""

import sys
import time
import tomllib

import numpy as np
import pandas as pd
from pages import ROOT, markdown, write

import paramspace as ps
from paramspace.presentation.bayes_factors import format_bayes_factor

PAGE, EXAMPLES = "docs/recovery.md", ROOT / "sweeps/examples"
STUDY = tomllib.loads((EXAMPLES / "endorsement.toml").read_text(encoding="utf-8"))
STUDY["task"]["file"] = EXAMPLES / "strings.csv"
GROUP, PASSES = 40, 4  # people behind each proportion; times that one person meets each string


def chances(source, people, rng):
    """[person, string], at one setting that is drawn from the middle of the prior."""
    model = dict(STUDY["models"][source])
    if source == "srn":
        model["learning_rate"] = float(np.exp(rng.uniform(np.log(0.1), np.log(0.5))))
    measure = {"score": "endorse", "by": ["string"]}
    measure |= {"sharpness": rng.uniform(1, 3), "criterion": rng.uniform(-0.5, 0.5)}
    spec = {"model": model, "task": STUDY["task"], "measure": measure, "runs": people}
    ds = ps.run(spec | {"seed": int(rng.integers(1, 2**31))}, progress=False)
    return ds.response.dropna("string").transpose("run", "string").to_pandas()


def groups(studies=1, minutes=2):
    rng, rows = np.random.default_rng(0), []
    for source in [*STUDY["models"]] * int(studies):
        probabilities = chances(source, GROUP, rng)
        said = (
            (rng.random(probabilities.shape) < probabilities)
            .mean()
            .rename("proportion")
            .reset_index()
        )
        result = ps.compare(STUDY, said.assign(n=GROUP), precision=1, minutes=float(minutes))
        models = result.models.set_index("name")
        (other,) = models.index.drop(source)
        lead = models["log_evidence"][source] - models["log_evidence"][other]
        rows.append({"Made by": source, "Bayes factor for it": format_bayes_factor(lead)})
        min_lead = models["low"][source] - models["high"][other]
        rows[-1] |= {"At least, within two errors": format_bayes_factor(min_lead)}
        write(PAGE, "groups", markdown(rows))


def people(count=4, minutes=10):
    rng, rows = np.random.default_rng(1), []
    for source in STUDY["models"]:
        for number, (_, values) in enumerate(chances(source, int(count), rng).iterrows()):
            shown = pd.concat([values.sample(frac=1, random_state=rng) for _ in range(PASSES)])
            said = (rng.random(len(shown)) < shown).astype(int).rename("choice").reset_index()
            rows.append(said.assign(who=f"{source} {number + 1}"))
    task = {"name": "judgments", "answers": pd.concat(rows), "participant": "who", "yes": 1}
    result = ps.compare(STUDY | {"task": STUDY["task"] | task}, precision=1, minutes=float(minutes))
    logs = result.people.pivot(index="participant", columns="model", values="log_evidence")
    leads, rows = logs["srn"] - logs["chunk-strength"], []
    for source, values in leads.groupby(leads.index.str.split().str[0]):
        values = values if source == "srn" else -values
        rows.append(
            {"Made by": source, "People traced to it": f"{(values > 0).sum()} of {len(values)}"}
        )
        errors = result.people["error"][result.people["participant"].isin(values.index)]
        rows[-1] |= {"Bayes factor for it, over all": format_bayes_factor(values.sum())}
        rows[-1] |= {"Error of its log": f"{np.linalg.norm(errors):.1f}"}
    write(PAGE, "people", markdown(rows))
    return result


if __name__ == "__main__":
    {"groups": groups, "people": people}[sys.argv[1]](*sys.argv[2:])
    print(f"{time.process_time():.0f} s of CPU time")
