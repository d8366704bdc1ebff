"""The shape of the lag effect and its growth: Figures 4A, 7, 8 and 10."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

import paramspace as ps
from paramspace.papers import claims
from paramspace.papers.lab import Lab

LAGS = np.arange(1, 11)
LEVELS = "the change up to lag 5 is over three times the change after it"


def plateau(curves: np.ndarray) -> claims.Value:
    """From rising curves [lag, run]: the rise up to lag 5, less three times that from there to the
    mean of lags 6 to 10. It is positive if at most a quarter of the rise comes late."""
    return claims.mean_of(curves[4] - curves[0] - 3 * (curves[5:].mean(0) - curves[4]))


def curves_in(ds: xr.Dataset, blocks: Any) -> np.ndarray:
    """The response in some blocks, [lag, sequence]."""
    return claims.by_sequence(ds, ds.response.sel(block=np.atleast_1d(blocks)).mean("block"))


def effects_in(ds: xr.Dataset, blocks: Any) -> np.ndarray:
    """Lag 1 minus lag 10, for each sequence."""
    curves = curves_in(ds, blocks)
    return curves[0] - curves[9]


def repeat_chance(lab: Lab) -> np.ndarray:
    """The chance that a trial shows the same symbol as the one `lag` + 1 trials before it."""
    spec = {
        "runs": 1,
        "model": {"name": "ngram", "order": 0},
        "task": {"name": "lag", "blocks": 1000},
    }
    events = ps.replay(ps.run(spec, **lab.options), weights_at=[]).event.values
    stretches = np.array(np.split(events, 20))  # which are as good as independent
    each = np.array([(stretches[:, n + 1 :] == stretches[:, : -n - 1]).mean(1) for n in LAGS])
    chance = each.mean(1)
    with lab.figure(
        "figure-4a", "Figure 4A. How often a trial repeats the one at each lag.", (4, 3)
    ) as figure:
        ax = figure.add_subplot(
            xlabel="Lag", ylabel="Chance of a repeat", xticks=LAGS, ylim=(0, 0.22)
        )
        ax.plot(LAGS, chance, "o-", color="#22405f")
    lab.claims += [
        claims.above(
            "Fig. 4A: the chance of a repeat rises at each step up to lag 5",
            "rises",
            *map(claims.mean_of, np.diff(each[:5], axis=0)),
        ),
        claims.above(f"Fig. 4A: {LEVELS}", "levels off", plateau(each)),
    ]
    return chance


def _draw_curves(lab: Lab, number: int, about: str, ds: xr.Dataset) -> None:
    """Over all blocks, and block by block relative to lag 1."""
    caption = (
        f"Figure {number}, model side. {about}: over all trials, and by block relative to lag 1."
    )
    with lab.figure(f"figure-{number}", caption, (8, 3.3)) as figure:
        left, right = figure.subplots(1, 2)
        ps.plot.curves(ds.assign(response=ds.response.mean("block")), ax=left)
        ps.plot.curves(ds.assign(response=ds.response - ds.response.sel(lag=1)), x="lag", ax=right)
        left.get_legend().remove()
        left.set_ylabel("1 − Luce ratio")
        right.set_ylabel("Difference from lag 1")


def best_lasr(lab: Lab) -> None:
    ds = lab.run("lasr-best", 184)
    _draw_curves(lab, 7, "LASR at the paper's best setting", ds)
    first, last = effects_in(ds, 1), effects_in(ds, 6)
    lab.claims += [
        claims.above("Fig. 7: LASR has the lag effect in block 1", "strong", claims.mean_of(first)),
        claims.above("Fig. 7: it grows by block 6", "stronger", claims.mean_of(last - first)),
        claims.above(f"Fig. 7: for LASR {LEVELS}", "a plateau", plateau(-curves_in(ds, ds.block))),
    ]

    with warnings.catch_warnings():
        # At so high a rate, rounding moves a replay's averages in the third decimal.
        warnings.filterwarnings("ignore", "this replay's averages depart")
        replayed = ps.replay(ds, run=0, weights_at=[1080])
    with lab.figure(
        "figure-8", "Figure 8. LASR's last weights in run 0, for the first ten slots."
    ) as figure:
        ps.plot.weights(replayed, ax=figure)
    weights, is_own = replayed.weights_output.values[0, :5], np.eye(6, dtype=bool)
    own, others = claims.mean_of(-weights[:, is_own]), claims.mean_of(4 * abs(weights[:, ~is_own]))
    lab.claims.append(
        claims.above(
            "Fig. 8: in slots 1 to 5 of run 0, the weights to a symbol's own detector are below "
            "zero, and by over four times the size of the others",
            "negative; near zero",
            own,
            own.minus(others),
        )
    )


def long_srn(lab: Lab) -> xr.Dataset:
    ds = lab.run("srn-long", 23)
    sixths = (
        ds.response.coarsen(block=28)
        .mean(keep_attrs=True)
        .assign_coords(block=np.arange(1, 7) * 28)
    )
    _draw_curves(
        lab,
        10,
        "The SRN over 30,240 trials, in sixths",
        ds.drop_dims("block").assign(response=sixths),
    )

    last = np.arange(141, 169)
    lab.claims += [
        claims.above(
            "Fig. 10: in the last sixth of 30,240 trials the SRN has the lag effect",
            "learned",
            claims.mean_of(effects_in(ds, last)),
        ),
        claims.above(
            "Fig. 10: three times the SRN's change after lag 5 is more than the change up to it",
            "no plateau",
            plateau(curves_in(ds, last)),
        ),
    ]
    return ds
