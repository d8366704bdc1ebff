"""Check `design` on cases of known answer, and write docs/design-method.md's results.

python benchmarks/design.py [points] [errors] [choices]
"""

import sys

import known_designs as known
import numpy as np
from pages import markdown, write

import paramspace as ps
from paramspace.analyses.design import search
from paramspace.inference.design_analysis import OUTCOME_NAMES
from paramspace.runtime.workspace import Workspace

PAGE, SEEDS = "docs/design-method.md", {"First round": 20, "Winner": 5}


class Gap(ps.Task):
    gap: float = 1.0

    def layout(self):
        sides = {"gap": {"harder": {"trial": 2}, "easier": {"trial": 1}}}
        return ps.Layout(symbols=2, trials=2, inputs=1, stimuli=[[0]], contrasts=sides)

    def make(self, rng):
        return ps.Trials(np.zeros(2, int), inputs=[[0], [self.gap]])


def points():
    """Each `d` in turn is the best of its candidates."""
    rows = []
    for people in (10, 30, 100):
        gaps, found_best = [], 0
        for d in (ds := (1, 1.5, 2, 2.5, 3, 4, 5)):
            task = {"name": Gap, "gap": [0.9 * d, d, 0.5 * d]}
            specs = [{"model": {"name": known.Slope, "x": x}, "task": task} for x in (0, 0.1)]
            result = ps.design(specs, people=people, sd=0.1 * people**0.5, unit="z", progress=False)
            found_best += result.best == {"gap": d}
            seen = result.designs.loc[0, list(OUTCOME_NAMES)].to_numpy(float)
            gaps.append(
                [
                    seen - known.compute_student_probabilities(d, people),
                    seen - known.compute_normal_probabilities(d),
                ]
            )
        student, normal = np.abs(gaps).max((0, 2))
        rows.append(
            {
                "People": people,
                "With the SD estimated": f"{student:.3f}",
                "With the SD known": f"{normal:.3f}",
                "The best of three was found": f"{found_best} of {len(ds)}",
            }
        )
    write(PAGE, "points", markdown(rows))


def _estimate_power(case, stage, seed):
    forecasts = known.build_forecaster([case], seed)
    if stage == "Winner":
        return (
            search.DesignSearch(forecasts, case.people, 0.02, Workspace(progress=False))
            .rank_candidates([0])[0]
            .power
        )
    return forecasts([0], search.INITIAL_EFFORT, False)[0].estimate_power(
        case.people, search.MIN_STUDY_COUNT
    )


def errors():
    rows, covered, search.MAX_EXTRA_DOUBLING_COUNT = (
        [],
        [],
        0,
    )  # no further runs for the people needed
    for name, case in known.CASES.items():
        truth, unsure = known.estimate_true_probabilities(case)
        rows.append({"Case": name, "True `strong`": f"{truth[1]:.3f}"})
        for stage, seeds in SEEDS.items():
            estimates = [_estimate_power(case, stage, seed) for seed in range(seeds)]
            gaps = np.array([estimate.probabilities[0] for estimate in estimates]) - truth
            stated = np.array([estimate.error[0] for estimate in estimates])
            covered += list(is_covered := (abs(gaps) <= 2 * np.hypot(stated, unsure)).ravel())
            rms = np.sqrt((gaps[:, 1] ** 2).mean())
            rows[-1][f"{stage}: rms / stated"] = f"{rms:.3f} / {stated[:, 1].mean():.3f}"
            rows[-1][f"{stage}: covered"] = f"{is_covered.sum()} of {is_covered.size}"
        print(rows[-1], flush=True)
    write(
        PAGE,
        "errors",
        f"Two stated errors covered the truth in {np.mean(covered):.1%} of {len(covered)} "
        "estimates.",
    )


def _q_learning(rates, rng, followed=None):
    """Rates are [good or bad, ...]. Plays 30 trials, or gives the log likelihood of some."""
    shape = rates.shape[1:] if followed is None else (followed.shape[-1], rates.shape[-1])
    (first, second, logs), played = np.zeros((3, *shape), np.float32), []
    for trial in range(30):
        odds = 5 * (second - first)
        if followed is None:
            choice = rng.random(shape) < 1 / (1 + np.exp(-odds))
            played.append([choice, reward := rng.random(shape) < np.where(choice, 0.6, 0.4)])
        else:
            choice, reward = followed[trial, ..., None]
            logs -= np.log1p(np.exp(np.where(choice, -odds, odds)))
        change = np.where(reward, *rates) * (reward - np.where(choice, second, first))
        first, second = first + change * ~choice, second + change * choice
    return np.array(played) if followed is None else logs


def choices(people=30, players=20_000):
    rng, grid = np.random.default_rng(0), (np.arange(14, dtype=np.float32) + 0.5) / 14
    fine = (np.arange(60, dtype=np.float32) + 0.5) / 60
    priors, sums = [np.array([fine, fine]), np.reshape(np.meshgrid(grid, grid), (2, -1))], []
    for true in (0, 1):
        played = _q_learning(rng.random((2, players))[[0, true]], rng)
        logs = [
            np.log([np.exp(_q_learning(rates, rng, some)).mean(1) for rates in priors])
            for some in np.split(played, players // 200, -1)
        ]
        leads = (np.hstack(logs)[true] - np.hstack(logs)[1 - true]).reshape(10, -1)
        sums.append([rng.choice(own, (20_000, people)).sum(1) for own in leads])
    sums = np.array(sums)
    tenths = np.array([sums > 0, sums >= known.LN10, sums <= -known.LN10]).mean((1, 3))

    model = {
        "name": "q-learning",
        "learning_rate": (rate := {"from": 0, "to": 1}),
        "decisiveness": 5,
    }
    task = {"name": "bandit", "trials": 30, "highest": 0.6, "lowest": 0.4}
    specs = [{"model": own, "task": task} for own in (model, model | {"negative_rate": rate})]
    rows = [
        {"": "Truth"}
        | {
            n: f"{own.mean():.3f} ± {own.std(ddof=1) / 10**0.5:.3f}"
            for n, own in zip(OUTCOME_NAMES, tenths)
        }
    ]
    for seed in range(3):
        row = ps.design(specs, people=people, seed=seed, precision=0.08).designs.iloc[0]
        rows.append(
            {"": f"Seed {seed}"}
            | {n: f"{row[n]:.3f} ± {row[f'{n}_error']:.3f}" for n in OUTCOME_NAMES}
        )
    write(PAGE, "choices", markdown(rows))


if __name__ == "__main__":
    for check in sys.argv[1:] or ["points", "errors", "choices"]:
        {"points": points, "errors": errors, "choices": choices}[check]()
