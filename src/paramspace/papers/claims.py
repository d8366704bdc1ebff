"""A claim, and the one rule that gives its verdict."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

VERDICTS = ("reproduced", "inconclusive", "same direction", "not reproduced", "not testable")
REPRODUCED, INCONCLUSIVE, SAME_DIRECTION, NOT_REPRODUCED, NOT_TESTABLE = VERDICTS

RULE = """\
Each claim is about one quantity, which has a known value for a model that learns nothing: \
the **null**. That is 0 for an effect, a correlation or a difference, and 50% for a share. \
Two values **agree** if they are within two standard errors of their difference. \
Where a paper gives words and no number, they set a bar, which is stated in the claim, \
and whatever is not two errors short of the bar agrees.

| Ours | Verdict |
|---|---|
| Agrees with the paper, and is two errors beyond the null, which does not agree. \
With a bar: two errors beyond it | reproduced |
| Agrees, but no more can be said: the null agrees too, or our error is too large | inconclusive |
| Does not agree, but is two errors from the null on the paper's side | same direction |
| Anything else | not reproduced |

A claim of several parts gets the lowest of their verdicts, and one that needs unpublished data \
is not testable. After ± stands one standard error. Over a grid its units are the cells, as in \
the papers' own tests, and it includes the luck of sequences or tunes that all cells share. \
A paper's error is from its printed spread, or else taken to be like ours. It includes the \
rounding of a printed mean, and for Kuhn & Dienes's z the luck of their single set of tunes."""


class Claim(NamedTuple):
    claim: str
    printed: str
    ours: str
    verdict: str


class Value(NamedTuple):
    mean: float
    error: float

    def minus(self, other: "Value") -> "Value":
        """Of two that are independent."""
        return Value(self.mean - other.mean, math.hypot(self.error, other.error))

    def __format__(self, form: str) -> str:
        return f"{self.mean:{form or '.3f'}} ± {self.error:{form or '.3f'}}"


def against_number(ours: Value, printed: Value, null: float = 0) -> str:
    margin = 2 * math.hypot(ours.error, printed.error)
    has_side = abs(printed.mean - null) > margin
    is_beyond = has_side and (ours.mean - null) * np.sign(printed.mean - null) > 2 * ours.error
    if abs(ours.mean - printed.mean) > margin:
        return SAME_DIRECTION if is_beyond else NOT_REPRODUCED
    return REPRODUCED if is_beyond else INCONCLUSIVE


def against_bar(ours: Value, bar: float = 0) -> str:
    """The paper's words say that the quantity is above `bar`. Its null is 0."""
    if ours.mean + 2 * ours.error < bar:
        return SAME_DIRECTION if ours.mean > 2 * ours.error else NOT_REPRODUCED
    return REPRODUCED if ours.mean - 2 * ours.error > max(bar, 0) else INCONCLUSIVE


def mean_of(values: Any) -> Value:
    """Of independent values; those that are NaN are left out."""
    known = np.ravel(values)[np.isfinite(np.ravel(values))].astype(float)
    return Value(known.mean(), known.std(ddof=1) / math.sqrt(len(known)))


def fraction(share: float, count: int) -> Value:
    """With the error of Agresti & Coull, which is not 0 at either end."""
    steadied = (share * count + 2) / (count + 4)
    return Value(share, math.sqrt(steadied * (1 - steadied) / (count + 4)))


def resampled(statistic: Callable[[np.ndarray], float], runs: np.ndarray) -> float:
    """The bootstrap's error of a statistic of the mean over the last axis."""
    count, rng = runs.shape[-1], np.random.default_rng(0)
    draws = (xr.DataArray(runs[..., rng.integers(count, size=count)]) for _ in range(200))
    return float(np.std([statistic(one.mean(axis=-1).values) for one in draws], ddof=1))


def by_sequence(ds: xr.Dataset, values: xr.DataArray) -> np.ndarray:
    """Along the last axis, what is independent: a pool's sequences, or else the runs."""
    if pool := int(ds.coords.get("sequences", 0)):
        values = values.assign_coords(run=values.run % pool).groupby("run").mean()
    return values.transpose(..., "run").values


def share_of(ds: xr.Dataset) -> Value:
    """Of the cells on people's side, in one condition."""
    effects = ds.effect.mean("run")
    share = fraction(float((effects > 0).mean()), effects.size)
    if not ds.coords.get("sequences", 0):
        return share
    luck = resampled(lambda means: float(np.mean(means > 0)), by_sequence(ds, ds.effect))
    return Value(share.mean, math.hypot(share.error, luck))


def share(claim: str, printed: float, ds: xr.Dataset) -> Claim:
    ours, cells = share_of(ds), ds.effect.size // ds.sizes["run"]
    luck = ours.error**2 - fraction(ours.mean, cells).error ** 2
    theirs = Value(printed, math.sqrt(fraction(printed, cells).error ** 2 + max(luck, 0)))
    shown = f"{theirs:.1%}", f"{ours:.1%} ({ds.sizes['run']} runs)"
    return Claim(claim, *shown, against_number(ours, theirs, 0.5))


def printed_mean(text: str, error: float) -> Value:
    """With the error of its rounding, which is uniform over one unit of the last digit."""
    unit = 10.0 ** -len(text.partition(".")[2])
    return Value(float(text), math.hypot(error, unit / math.sqrt(12)))


def number(claim: str, printed: Value, ours: Value, form: str = "") -> Claim:
    return Claim(claim, format(printed, form), format(ours, form), against_number(ours, printed))


def above(claim: str, printed: str, *parts: Value, bar: float = 0, form: str = "") -> Claim:
    """Each part is a quantity whose null is 0, and which the paper's words put above `bar`."""
    ours = ", ".join(format(part, form) for part in parts)
    ours += f"; the bar is {bar:{form or '.3f'}}" * bool(bar)
    verdict = max((against_bar(part, bar) for part in parts), key=VERDICTS.index)
    return Claim(claim, printed, ours, verdict)
