"""Clean bandit studies simulated in NumPy, and the faults that whole files have."""

import numpy as np
import pandas as pd

from paramspace.core.diagnostics import DiagnosticError
from paramspace.core.errors import SpecError
from paramspace.spec.loading import load


def simulate_study(
    rng, participant_count=8, game_count=3, trial_count=25, probabilities=(0.75, 0.25), shuffle=True
):
    """Return the trials of delta-rule learners, with shifted Wald response times in ms."""
    option_count, shape = len(probabilities), (participant_count, game_count)
    rates = rng.uniform(0.1, 0.6, (participant_count, 1))
    decisiveness = rng.uniform(1, 6, (participant_count, 1, 1))
    payoffs = np.tile(probabilities, (*shape, 1))
    payoffs = rng.permuted(payoffs, axis=-1) if shuffle else payoffs
    values, choices, rewards = np.zeros((*shape, option_count)), [], []
    for _ in range(trial_count):
        choice = np.argmax(decisiveness * values + rng.gumbel(size=values.shape), -1)
        is_chosen = choice[..., None] == np.arange(option_count)
        reward = rng.random(shape) < (payoffs * is_chosen).sum(-1)
        values += rates[..., None] * is_chosen * (reward[..., None] - values)
        choices.append(choice)
        rewards.append(reward)
    participant, game, trial = np.indices((*shape, trial_count)).reshape(3, -1)
    means = rng.uniform(250, 700, participant_count)[participant] * (1 + 0.4 / (1 + trial / 4))
    delays = rng.uniform(200, 400, participant_count)[participant]
    columns = {"subject": participant + 1, "block": game + 1, "trial": trial + 1}
    columns["choice"] = np.stack(choices, -1).ravel() + 1
    columns["reward"] = np.stack(rewards, -1).ravel().astype(int)
    columns["rt"] = (delays + rng.wald(means, 2.5 * means)).round()
    columns["group"] = np.where(participant % 2, "patient", "control")
    columns["age"] = rng.integers(18, 76, participant_count)[participant]
    return pd.DataFrame(columns)


def build_spec(rule="diffusion", predictors=("group", "age"), **task):
    keys = {"participant": "subject", "choice": "choice", "reward": "reward", "restart": "block"}
    spec = {
        "task": {"name": "table", "rt": "rt"} | keys | task,
        "model": {"name": "q-learning", "learning_rate": {"from": 0, "to": 1}},
    }
    if predictors:
        spec["population"] = {"predictors": {"learning_rate": list(predictors)}}
    if rule:
        spec["times"] = {"rule": rule, "boundary": 1.5, "non_decision": 0.1}
        spec["times"] |= {"urgency": 1, "gain": 2} if rule == "race" else {}
    return spec


def load_dataset(source, spec):
    """Return the dataset of `source`, a DataFrame or a path, and the rule of its times."""
    (stage,) = load(spec | {"task": spec["task"] | {"file": source}}, at={}).conditions
    return stage.task.dataset, stage.layout.times


def list_refusals(source, spec):
    try:
        load_dataset(source, spec)
    except DiagnosticError as error:
        return error.codes
    except SpecError:
        return ["invalid-input"]
    return []


def simulate_varied_study(rng):
    """Return a clean study of a random design, with the lapses and pauses of real ones."""
    probabilities = [(0.75, 0.25), (0.6, 0.4), (0.8, 0.5, 0.2), (0.7, 0.5, 0.3, 0.2)][
        rng.integers(4)
    ]
    participant_count = int(rng.choice([1, 3, 8, 20, 40]))
    game_count, trial_count = [(1, 100), (3, 25), (4, 60), (12, 10)][rng.integers(4)]
    frame = simulate_study(
        rng, participant_count, game_count, trial_count, probabilities, rng.random() < 0.5
    ).astype({"choice": float, "reward": float})

    def select_rows(shares):
        return rng.random(len(frame)) < rng.choice(shares)

    is_guess, is_pause = select_rows([0, 0.02, 0.07]), select_rows([0, 0.002])
    frame.loc[is_guess, "rt"] = rng.uniform(0, 250, is_guess.sum()).round() + 1
    frame.loc[is_pause, "rt"] = rng.lognormal(9.5, 1, is_pause.sum()).round()
    frame.loc[select_rows([0, 0.01, 0.06]), ["choice", "reward", "rt"]] = np.nan
    frame = frame.drop(columns="trial") if rng.random() < 0.3 else frame
    rule = "diffusion" if len(probabilities) == 2 else "race"
    return frame, build_spec(rule, ("group", "age") if participant_count > 3 else ())


def _add_missed_code(frame, spec, rng):
    is_missed = rng.random(len(frame)) < rng.uniform(0.02, 0.2)
    code = rng.choice([0, -1, frame["choice"].max() + 1])
    return frame.assign(
        choice=frame["choice"].mask(is_missed, code), reward=frame["reward"].mask(is_missed, 0)
    )


def _impose_deadline(frame, spec, rng):
    is_late = frame["rt"] > frame["rt"].quantile(rng.uniform(0.75, 0.95))
    return frame.assign(**{name: frame[name].mask(is_late) for name in ("choice", "reward", "rt")})


def _mix_units(frame, spec, rng):
    is_affected = rng.random(len(frame)) < rng.uniform(0.05, 0.6)
    if rng.random() < 0.5:
        is_affected = (frame["subject"] == 1) & (frame["block"] == 1)
    return frame.assign(rt=frame["rt"].mask(is_affected, frame["rt"] / 1000))


def _share_identifier(frame, spec, rng):
    if frame["subject"].max() > 1:
        return frame.assign(subject=frame["subject"].replace(frame["subject"].max(), 1))
    return None


def _add_age_code(frame, spec, rng):
    if "population" in spec:
        code = rng.choice([999, -999, 99, -99, -9, -1, 0, 888, 9999, 1987])
        return frame.assign(age=frame["age"].mask(frame["subject"] == 2, code))
    return None


def _shuffle_rows(frame, spec, rng):
    return frame.iloc[rng.permutation(len(frame))] if "trial" in frame else None


# Each takes (frame, spec, rng), and returns the faulty frame; None if the fault does not apply.
STUDY_FAULTS = {
    "missed code": _add_missed_code,
    "deadline": _impose_deadline,
    "mixed units": _mix_units,
    "shared identifier": _share_identifier,
    "age code": _add_age_code,
    "shuffled rows": _shuffle_rows,
    "reversed rows": lambda frame, spec, rng: frame[::-1] if "trial" in frame else None,
    "saved twice": lambda frame, spec, rng: pd.concat([frame, frame]),
    "clock times": lambda frame, spec, rng: frame.assign(
        rt=frame.groupby(["subject", "block"])["rt"].cumsum()
    ),
    "signed times": lambda frame, spec, rng: frame.assign(
        rt=frame["rt"].mask(frame["choice"] == 1, -frame["rt"])
    ),
    "untimed option": lambda frame, spec, rng: frame.assign(
        rt=frame["rt"].mask(frame["choice"] == 1, rng.choice([np.nan, 0, 2000]))
    ),
}
