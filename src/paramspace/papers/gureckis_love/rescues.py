"""What does and does not make a network with a hidden layer show the lag effect."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

import paramspace as ps
from paramspace.papers import claims
from paramspace.papers.claims import NOT_TESTABLE, Claim
from paramspace.papers.gureckis_love.learning import effects_in
from paramspace.papers.lab import Lab

RUNS = 10
# These side sweeps take four of the eight sizes, and so 260 cells.
HIDDEN = [10, 30, 80, 120]
VARIANTS: dict[str, dict[str, Any]] = {
    "gain 0.5": {"model.gain": 0.5},
    "gain 2": {"model.gain": 2},
    "init_range 0.001": {"model.init_range": 0.001},
    "init_range 0.1": {"model.init_range": 0.1},
    "init_range 2": {"model.init_range": 2},
    "quickprop": {"model.rule": "quickprop", "model.momentum": 0},
    "aarn": {"model.name": "aarn"},
}
CORRELATIONS = {"LASR": 0.981, "SRN": -0.111, "Jordan network": 0.97, "buffer network": 0.94}


def _curves(ds: xr.Dataset) -> np.ndarray:
    return ds.response.mean("run").values.reshape(-1, 10)


def _steady(ds: xr.Dataset) -> int:
    return int((np.diff(_curves(ds)) < 0).all(axis=1).sum())


def _best_r(ds: xr.Dataset, chance: np.ndarray) -> claims.Value:
    def best(curves: np.ndarray) -> float:
        return float(np.nanmax(stats.pearsonr(curves.reshape(-1, 10), -chance, axis=1).statistic))

    error = claims.resampled(best, claims.by_sequence(ds, ds.response))
    return claims.Value(best(_curves(ds)), error)


def variants(lab: Lab, srn: xr.Dataset, chance: np.ndarray) -> None:
    cells = len(_curves(srn))
    lab.claims.append(
        claims.number(
            "The share of SRN cells that fall steadily over all ten lags",
            claims.fraction(0, cells),
            claims.fraction(_steady(srn) / cells, cells),
            ".1%",
        )
    )

    def swept(name: str, changes: dict[str, Any]) -> xr.Dataset:
        hidden = HIDDEN[:2] if lab.quick else HIDDEN
        changes = {"runs": RUNS, "model.hidden": hidden} | changes
        return lab.run("exp1-srn", 2, name.replace(" ", "-"), changes)

    for name, changes in VARIANTS.items():
        share = claims.share_of(ds := swept(name, changes))
        row = ps.summary(ds).iloc[0]
        lab.claims.append(
            Claim(
                f"The SRN is not rescued by {name}: its share stays under half",
                "not rescued",
                f"{share:.1%} of {row['cells']} cells; {row['diverged']:.0%} diverged, and "
                f"{_steady(ds)} fall steadily",
                claims.against_bar(claims.Value(0.5, 0).minus(share)),
            )
        )

    srn_best = _best_r(srn, chance)
    for name in ("Jordan", "buffer"):
        best = _best_r(swept(name.lower(), {"model.name": name.lower()}), chance)
        lab.claims.append(
            Claim(
                f"The best {name} network follows the task's own curve (Fig. 4A, in place of "
                "people's) better than the best SRN",
                "fits much better",
                f"r = {best}; the SRN {srn_best}",
                claims.against_bar(best.minus(srn_best)),
            )
        )

    for name, r in CORRELATIONS.items():
        ours = "people's times by lag were published only as a picture"
        lab.claims.append(
            Claim(f"Correlation of the best {name} with people", f"r = {r}", ours, NOT_TESTABLE)
        )


def pretraining(lab: Lab, plain: xr.Dataset) -> None:
    effects = {}
    for part in ("none", "output", "lower"):
        stage = {
            "name": "lag",
            "blocks": 168,
            "noise": 0.1,
            "redraw": [] if part == "none" else part,
        }
        ds = lab.run("srn-pretrained", 23, f"redraw-{part}", {"pretrain": [stage]})
        effects[part] = effects_in(ds, [1, 2])
    kept, output, lower = effects.values()
    lab.claims += [
        claims.above(
            "After pretraining with 10% noise, the SRN has the lag effect in blocks 1 and 2",
            "at once",
            claims.mean_of(kept),
        ),
        claims.above(
            "Redrawing the output weights leaves over half of that effect",
            "little changes",
            claims.mean_of(output),
            bar=kept.mean() / 2,
        ),
        claims.above(
            "Redrawing the lower weights takes away over three quarters of it",
            "the gain is lost",
            claims.mean_of(kept - lower),
            bar=kept.mean() * 3 / 4,
        ),
    ]

    changes = {"runs": RUNS, "task.condition": "6C-SO", "pretrain": [{"name": "lag", "blocks": 24}]}
    after = lab.run("exp2-srn", 2, "pretrained", changes)
    gain = after.effect.mean("run") - plain.effect.sel(condition="6C-SO").mean("run")
    claim = "After 24 blocks of the lag task, SRN, 6C-SO"
    lab.claims += [
        claims.share(f"{claim}: share of cells on people's side", 0.97, after),
        claims.above(f"{claim}: the mean effect grows", "larger", claims.mean_of(gain), form=".4f"),
    ]


def second_order(lab: Lab) -> None:
    ds = lab.run("examples/second-order", 2, changes={"runs": RUNS})
    lab.claims.append(
        claims.above(
            'LASR learns a "second-order" pair in the manner of Reed & Johnson: the mean effect',
            "can learn",
            claims.mean_of(ds.effect.mean("run")),
        )
    )
