"""Response times: the density's speed, what times add, and a real study. For docs/times-method.md.

python benchmarks/times.py [density] [cost] [narrowing] [study] [unlearning] [shuffled]

`density` needs `pip install hddm-wfpt`; `study` and the next two need the data of ../shared.
"""

import os
import sys
import time
from functools import partial
from unittest import mock

import jax
import numpy as np
import pandas as pd
from pages import ROOT, markdown, write
from scipy import special, stats

import paramspace as ps
from paramspace.engine.observations.wiener import compute_log_density
from paramspace.inference import joint_search
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.prior import load_prior

joint_search.REFINEMENT_FACTOR = 1  # no more precision than is asked for
PAGE = "docs/times-method.md"
AGENT = {"name": "q-learning", "learning_rate": {"from": 0, "to": 1}}
AGENT["decisiveness"] = {"from": 0, "to": 10}
DIFFUSION = {"rule": "diffusion", "boundary": {"from": 1, "to": 3}}
DIFFUSION["non_decision"] = {"from": 0.2, "to": 0.6}
RACE = DIFFUSION | {"rule": "race", "urgency": {"from": 0, "to": 2}, "gain": {"from": 0, "to": 4}}
RATE = {"from": 0.01, "to": 1, "scale": "log"}
SEQUENCES = {
    "LASR": {
        "name": "lasr",
        "slots": 4,
        "init_range": 0,
        "learning_rate": RATE,
        "forgetting": {"from": 0, "to": 3},
    },
    "SRN": {"name": "srn", "hidden": 10, "learning_rate": RATE},
    "n-gram": {"name": "ngram", "order": [1, 2], "decay": {"from": 0.9, "to": 1}},
}


def seconds(call, repeats=7):
    """The least CPU time, after a first call that compiles."""
    taken = []
    for _ in range(repeats + 1):
        began = time.process_time()
        jax.block_until_ready(call())
        taken.append(time.process_time() - began)
    return min(taken[1:])


def density():
    os.environ["OMP_NUM_THREADS"] = "1"  # or its idle threads count as work
    from hddm_wfpt import wfpt

    rng, settings = np.random.default_rng(0), 200
    t = rng.gamma(2, 0.4, (settings, 2000)) + 0.02
    upper = rng.random(t.shape) < 0.5
    parameters = rng.uniform([-3, 0.8, 0.3], [3, 3, 0.7], (settings, 3))
    ours = partial(
        jax.jit(compute_log_density), *map(jax.numpy.asarray, (t, *parameters.T[..., None], upper))
    )

    def theirs(error, signed=np.where(upper, t, -t)):  # noqa: B008
        rows = zip(signed, parameters)
        return [wfpt.pdf_array(x, v, 0, a, w, 0, 0, 0, error, True) for x, (v, a, w) in rows]

    exact = np.array(theirs(1e-300))
    calls = {
        "paramspace, float32": ours,
        "hddm-wfpt's `pdf_array`, float64": lambda: theirs(1e-4),
    }
    rows = [
        {"Wiener density": name, "CPU ns each": f"{seconds(call) / t.size * 1e9:.1f}"}
        | {"Largest error of its log": f"{abs(np.array(call()) - exact).max():.1g}"}
        for name, call in calls.items()
    ]
    about = f"Over {t.size:,} times, and against hddm-wfpt at its finest tolerance."
    write(PAGE, "density", f"{markdown(rows)}\n\n{about}")


def build_likelihood(spec):
    prior, sweep = load_prior(spec, {})
    return prior, LikelihoodFunction(sweep, Workspace(progress=False, workers=1))


def players(count, trials):
    """Their table, and their true parameters."""
    task = {"name": "bandit", "games": 1, "trials": trials}
    times = DIFFUSION | {"rt_range": [0, 20_000]}
    prior, sweep = load_prior({"model": AGENT, "task": task, "times": times}, {})
    truth = prior.at(np.random.default_rng(0).random((count, len(prior.axes))))
    simulator = Simulator(sweep, Workspace(progress=False, workers=1))
    dataset = simulator.simulate_dataset(sweep.model.space.at_points(truth))
    tables = [
        pd.DataFrame(
            {"who": index, "choice": run.choices[:, 0], "reward": run.rewards, "rt": run.rt}
        )
        for index, run in zip(dataset.indices, dataset.trials)
    ]
    keys = {"name": "table", "participant": "who", "choice": "choice", "reward": "reward"}
    keys |= {"rt": "rt", "rt_range": times["rt_range"], "accept": ["wide-rt-range"]}
    return keys | {"file": pd.concat(tables, ignore_index=True)}, truth


def cost():
    table, rng, runs, rows_by_name = players(40, 240)[0], np.random.default_rng(0), 40_000, {}
    for name, times in {"None": None, "Diffusion": DIFFUSION, "Race": RACE}.items():
        spec = {"model": AGENT, "task": table, "times": times}
        prior, likelihood = build_likelihood(spec)
        values = prior.at(rng.random((runs, len(prior.axes))))
        cells, f = likelihood.sweep.model.space.at_points(values), ps.log_likelihood(spec)
        some = {n: jax.numpy.asarray(v[:4000].reshape(100, 40)) for n, v in values.items()}
        calls = [
            jax.jit(jax.vmap(function)) for function in (f, jax.grad(lambda at, f=f: f(at).sum()))
        ]
        rows_by_name[name] = [
            seconds(partial(likelihood.evaluate_cells, cells, np.arange(runs) % 40), 3) / runs
        ]
        rows_by_name[name] += [seconds(partial(call, some)) / 4000 for call in calls]
    heads = "`compare`", "`ps.log_likelihood`", "Its gradient"
    rows = [
        {"Rule": name} | {head: f"{1e6 * duration:.1f}" for head, duration in zip(heads, durations)}
        for name, durations in rows_by_name.items()
    ]
    write(PAGE, "cost", markdown(rows))


def narrowing(count=200):
    (table, truth), rows, widths = players(count, 100), [], {}
    # The lapse stands for the outliers, so that both accounts are true.
    specs = {
        "Choices": {"model": AGENT | {"lapse": 0.02}},
        "With times": {"model": AGENT, "times": DIFFUSION},
    }
    for name, spec in specs.items():
        result = ps.compare([spec | {"task": table}], precision=0.3, progress=False)
        for parameter, parameter_rows in result.posterior.groupby("parameter", sort=False):
            widths[name, parameter] = width = (
                parameter_rows["high"] - parameter_rows["low"]
            ).to_numpy()
            covered = (parameter_rows["low"] <= truth[parameter]) & (
                truth[parameter] <= parameter_rows["high"]
            )
            rows.append(
                {"Data": name, "Parameter": f"`{parameter}`"}
                | {"Mean width of the 95% interval": f"{width.mean():.3f}"}
                | {"Covered": f"{covered.mean():.1%}"}
            )
    before, after = (widths[name, "learning_rate"] for name in specs)
    ratio = after.mean() / before.mean()
    error = (after - ratio * before).std() / before.mean() / count**0.5
    print(markdown(rows))
    coverages = sorted((row["Covered"] for row in rows), key=lambda cell: float(cell[:-1]))
    text = (
        f"Times narrow the learning rate's 95% credible interval by {1 - ratio:.0%} (± "
        f"{error:.0%}). Over {count} participants, the parameters' intervals cover the truth in "
        f"{coverages[0]} to {coverages[-1]} of cases."
    )
    write(PAGE, "narrowing", text)


def real_people():
    folder, columns = ROOT.parent / "shared/data/dependency-learning", ["subj", "stim", "rt", "acc"]
    tables = [
        pd.read_csv(folder / f"{n}.csv")[columns].assign(group=n) for n in ("adults", "children")
    ]
    return pd.concat(tables, ignore_index=True).astype({"acc": int})


def real_study(table, models=SEQUENCES):
    task = {"name": "table", "file": table, "participant": ["group", "subj"], "stimulus": "stim"}
    task |= {"rt": "rt", "correct": "acc", "rt_range": [100, 3000]}
    return {
        "task": task,
        "models": models,
        "times": {"rule": "regression"},
    }


def roughly(spec, **more):
    """The SRN's first weights make its likelihood vary so much that it would use any budget."""
    with mock.patch.object(joint_search, "MAX_EVALUATION_COUNT", 4000):
        return ps.compare(spec, precision=0.5, progress=False, workers=1, **more)


def verdicts(result, names):
    for group, group_result in result.groups.items():
        models = group_result.models.set_index("name").loc[names]
        top = models["frequency"].idxmax()
        sums = {r.Index: f"{r.log_evidence:.1f} ± {r.error:.1f}" for r in models.itertuples()}
        frequent = f"{top} ({models['protected_exceedance'][top]:.2f})"
        if np.isinf(models["error"]).any():
            sums = {name: text.replace(" ± inf", ", error unknown") for name, text in sums.items()}
            frequent = "No verdict"
        print(group, group_result.verdict, group_result.models.to_string(), sep="\n")
        yield {"Group": group, **sums, "Most frequent": frequent}


def study():
    result = roughly(real_study(real_people()), by="group")
    short = (result.people["error"] > 0.25).groupby(result.people["model"], sort=False).sum()
    counts = ", ".join(f"{name} {count}" for name, count in short.items())
    about = f"Participants short of that precision, whose evidence may be too low: {counts}."
    write(PAGE, "study", f"{markdown(list(verdicts(result, list(SEQUENCES))))}\n\n{about}")
    rows = []
    for (model, name), parameter_rows in result.posterior.groupby(["model", "parameter"]):
        medians = {
            group: group_rows["median"].astype(float)
            for group, group_rows in parameter_rows.groupby("group")
        }
        rows.append({"Model": model, "Parameter": f"`{name}`"})
        rows[-1] |= {
            group.title(): f"{group_rows.median():.3g}" for group, group_rows in medians.items()
        }
        rows[-1]["Mann-Whitney p"] = f"{stats.mannwhitneyu(*medians.values()).pvalue:.2g}"
    print(markdown(rows))


def unlearning(runs=2000):
    """The SRN's evidence if it never learns, by plain Monte Carlo over its first weights."""
    spec = real_study(real_people(), {"SRN": SEQUENCES["SRN"] | {"learning_rate": 0}})
    _, likelihood = build_likelihood(spec)
    groups = np.array(likelihood.sweep.conditions[0].layout.traits["group"])
    who, run = np.divmod(np.arange(len(groups) * runs), runs)
    cells = likelihood.sweep.model.space.at_points({}, len(who))
    logs = special.logsumexp(
        likelihood.evaluate_cells(cells, who, run).reshape(-1, runs), 1, 1 / runs
    )
    sums = " and ".join(
        f"{logs[groups == name].sum():.0f} for {name}" for name in np.unique(groups)
    )
    text = f"An SRN that never learns has a log evidence of {sums}, from {runs:,} runs a person."
    write(PAGE, "unlearning", text)


def shuffled(times=2):
    rng, people = np.random.default_rng(0), real_people()
    stimuli = people.groupby(["group", "subj"])["stim"]
    tables = [
        people.assign(stim=stimuli.transform(rng.permutation), subj=people["subj"] + 1000 * number)
        for number in range(times)
    ]
    result = roughly(real_study(pd.concat(tables)))
    rows = [
        {"Model": name}
        | {
            f"Over a factor of {n}": f"{(logs > np.log(n)).sum()} ({(logs > np.log(n)).mean():.1%})"
            for n in (3, 10)
        }
        | {"Mean log evidence": f"{logs.mean():.2f}"}
        for name, logs in result.people.groupby("model", sort=False)["log_evidence"]
    ]
    about = f"Of {times} shuffles of each of {stimuli.ngroups} people, with the usual covariates."
    write(PAGE, "shuffled", f"{markdown(rows)}\n\n{about}")


if __name__ == "__main__":
    for part in (density, cost, narrowing, study, unlearning, shuffled):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            began = time.process_time()
            part()
            print(f"{part.__name__}: {time.process_time() - began:.0f} CPU s", flush=True)
