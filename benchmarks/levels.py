"""Does the interval of a difference between two conditions hold the truth? Writes its table in
docs/recovery.md. The players are a NumPy loop, which shares nothing with the engine."""

import numpy as np
import pandas as pd
from pages import markdown, write

import paramspace as ps

PLAYERS, TRIALS = 400, 240
DIFFERENCE = "learning_rate[volatile] - learning_rate[stable]"
MODEL = {"name": "q-learning", "decisiveness": {"from": 0, "to": 10}}
MODEL["learning_rate"] = {"from": 0, "to": 1, "by": "volatility"}


def played(rates, decisiveness, rng):
    """The better arm pays 75% of the time; in the second half the arms swap every 20 trials."""
    values, who, rows = np.zeros((PLAYERS, 2)), np.arange(PLAYERS), []
    for trial in range(TRIALS):
        is_volatile = int(trial >= TRIALS // 2)
        right = 1 / (1 + np.exp(decisiveness * (values[:, 0] - values[:, 1])))
        arm = (rng.random(PLAYERS) < right).astype(int)
        paid = rng.random(PLAYERS) < np.where(arm == is_volatile * (trial // 20 % 2), 0.75, 0.25)
        values[who, arm] += rates[is_volatile] * (paid - values[who, arm])
        level = ["stable", "volatile"][is_volatile]
        rows.append(pd.DataFrame({"who": who, "arm": arm, "paid": paid, "volatility": level}))
    return pd.concat(rows).sort_values("who", kind="stable")


def row(name, rates, decisiveness, rng):
    task = {"name": "table", "file": played(rates, decisiveness, rng), "participant": "who"}
    task |= {"choice": "arm", "reward": "paid", "options": [0, 1]}
    posterior = ps.compare({"model": MODEL, "task": task}, precision=0.5).posterior
    differences, truth = posterior[posterior["parameter"] == DIFFERENCE], rates[1] - rates[0]
    covered = ((differences["low"] <= truth) & (truth <= differences["high"])).mean()
    error = np.sqrt(covered * (1 - covered) / PLAYERS)
    width = (differences["high"] - differences["low"]).median()
    return {
        "Truth": name,
        "Covered": f"{covered:.1%} ± {error:.1%}",
        "Median width": f"{width:.2f}",
    }


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    rows = [
        row("Drawn from the prior", rng.random((2, PLAYERS)), 10 * rng.random(PLAYERS), rng),
        row("Rates of 0.2 and 0.5, decisiveness 5", np.array([0.2, 0.5]), 5, rng),
    ]
    write("docs/recovery.md", "levels", markdown(rows))
