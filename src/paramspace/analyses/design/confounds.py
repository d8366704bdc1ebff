"""Find what else differs between the two sides of each finding, in participants' trial lists."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from paramspace.analyses.design.findings_plan import FindingsPlan, Term
from paramspace.analyses.design.interfaces import StudyPlan
from paramspace.core.parameters import get_parameters
from paramspace.core.task import Layout, Task, Trials

COLUMNS = ["contrast", "measure", "harder", "easier", "confounded"]
MIN_TRIALS_MEASURE, MAX_TRIALS_MEASURE = "fewest trials", "most trials"
LIST_COUNT = 64
# A feature is confounded if its rates on the two sides differ by more than both of these.
MIN_RATE_DIFFERENCE, MIN_STANDARD_ERROR_COUNT = 0.05, 3
MAX_TRIAL_COUNT_RATIO = 1.2  # between participants, on one side


class SideSummary(NamedTuple):
    """One side of one term of a finding."""

    is_easier: bool
    feature_rates: pd.DataFrame  # [list, feature]
    trial_counts: list[int]  # [list]


def find_confounds(plan: StudyPlan, candidate: int) -> pd.DataFrame:
    """Return the table `Designs.confounds` for `candidate`; empty if `plan` has no contrasts."""
    rows = list(_compare_sides(plan, candidate)) if isinstance(plan, FindingsPlan) else []
    return pd.DataFrame(rows, columns=COLUMNS).astype({"confounded": bool})


def _compute_features(layout: Layout, trials: Trials) -> dict[str, np.ndarray]:
    """Return each feature on each trial. Only a plain sequence of events has any features."""
    events, features = trials.events, {}
    if not layout.inputs and layout.begin is None:
        padded_events = np.concatenate(([-1, -1], events))
        is_repetition = events == padded_events[1:-1]
        features["repetitions"] = is_repetition
        features["reversals"] = (events == padded_events[:-2]) & ~is_repetition
        for index, name in enumerate(list(layout.names) or range(layout.symbols)):
            features[f"stimulus {name}"] = events == index
    return features


def _compare_sides(plan: FindingsPlan, candidate: int) -> Iterator[list[object]]:
    candidates, trial_lists = plan.candidates, plan.candidates.trial_lists

    @cache
    def get_sequences(condition: int) -> list[Trials]:
        return trial_lists.generate_sequences(condition, range(1, LIST_COUNT + 1))

    def summarize_sides(term: Term) -> Iterator[SideSummary]:
        condition = candidates.get_condition(candidate, term.group)
        layout = candidates.get_layout(candidate, term.group)
        rates, counts = [], []
        for trials in get_sequences(condition):
            weights = term.weight * plan.compute_trial_weights(condition, trials, term)
            side_weights, features = (
                np.maximum([weights, -weights], 0),
                _compute_features(layout, trials),
            )
            rates.append([side_weights @ values for values in features.values()])
            side_masks, _ = trial_lists.assign_strata(condition, trials)
            counts.append((side_masks & trial_lists.get_response_mask(trials)).sum(1))
        all_rates = np.reshape(rates, (len(rates), len(features), 2))  # [list, feature, side]
        for side, _ in term.sides:
            side_rates = pd.DataFrame(all_rates[..., side % 2], columns=list(features))
            side_counts = [list_counts[side] for list_counts in counts]
            yield SideSummary(bool(side % 2), side_rates, side_counts)

    for finding, terms in zip(plan.findings, plan.terms):
        summaries = [summary for term in terms for summary in summarize_sides(term)]
        side_rates, side_counts = [], []
        for is_easier in (False, True):
            parts = [summary for summary in summaries if summary.is_easier == is_easier]
            rates = pd.concat([part.feature_rates for part in parts])
            side_rates.append(rates.groupby(level=0).sum(min_count=1))
            side_counts.append(np.hstack([part.trial_counts for part in parts]))
        harder, easier = side_rates[0].align(side_rates[1], axis=1, fill_value=0)
        differences = harder - easier
        threshold = np.maximum(MIN_RATE_DIFFERENCE, MIN_STANDARD_ERROR_COUNT * differences.sem())
        is_confounded = abs(differences.mean()) > threshold
        for name in differences:
            yield [
                finding.name,
                name,
                harder[name].mean(),
                easier[name].mean(),
                is_confounded[name],
            ]
        is_uneven = any(
            max(summary.trial_counts) > MAX_TRIAL_COUNT_RATIO * min(summary.trial_counts)
            for summary in summaries
        )
        yield [finding.name, MIN_TRIALS_MEASURE, *map(min, side_counts), is_uneven]
        yield [finding.name, MAX_TRIALS_MEASURE, *map(max, side_counts), is_uneven]


def describe_confounds(table: pd.DataFrame, task: type[Task], is_matched: bool) -> Iterator[str]:
    """Yield a warning for each confounded contrast of `table`, and how `task` can balance them."""
    for contrast, rows in table[table["confounded"]].groupby("contrast", sort=False):
        rows = rows.set_index("measure")[["harder", "easier"]]
        rates = rows.drop([MIN_TRIALS_MEASURE, MAX_TRIALS_MEASURE], errors="ignore")
        stimuli = rates[rates.index.str.startswith("stimulus")]
        worst_stimulus = abs(stimuli["harder"] - stimuli["easier"]).nlargest(1).index
        rates = rates.drop(stimuli.index.difference(worst_stimulus))
        phrases = [
            f"{name} on {harder:.0%} of its first side's trials and {easier:.0%} of its second's"
            for name, harder, easier in rates.itertuples()
        ]
        if MIN_TRIALS_MEASURE in rows.index:
            for side, ordinal in [("harder", "first"), ("easier", "second")]:
                min_count, max_count = rows[side][[MIN_TRIALS_MEASURE, MAX_TRIALS_MEASURE]]
                if min_count < max_count / MAX_TRIAL_COUNT_RATIO:
                    phrases.append(
                        f"from {min_count:,.0f} to {max_count:,.0f} trials per participant on its "
                        f"{ordinal} side"
                    )
        yield f"'{contrast}' is confounded: it has {'; '.join(phrases)}."
    if table["confounded"].any() and "match" in get_parameters(task) and not is_matched:
        yield 'To match the sides, add match = "yes" to [task].'
