"""Where one paper's sweeps run, and its claims, figures and tables gather."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

import paramspace as ps
from paramspace.papers.claims import Claim

PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel; at the top of a checkout.
SWEEPS = PACKAGE / "sweeps" if (PACKAGE / "sweeps").is_dir() else PACKAGE.parents[1] / "sweeps"


@dataclass
class Lab:
    paper: str
    out: Path
    quick: bool
    options: dict[str, Any]
    claims: list[Claim] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)  # file name -> caption
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by caption
    readings: dict[str, list[Claim]] = field(default_factory=dict)  # the claims under each

    def file(self, name: str) -> Path:
        """One of this paper's, or "folder/name" for another of the sweeps."""
        return (SWEEPS if "/" in name else SWEEPS / self.paper) / f"{name}.toml"

    def run(
        self,
        spec: str,
        quick_runs: int,
        variant: str = "",
        changes: Mapping[str, Any] | None = None,
    ) -> xr.Dataset:
        """A spec's result, stored under the name that `paramspace run` would give it."""
        changes = {**(changes or {}), **({"runs": quick_runs} if self.quick else {})}
        stem = Path(spec).name + (variant and f"-{variant}")
        return ps.run(self.file(spec), out=self.out / f"{stem}.nc", changes=changes, **self.options)

    @staticmethod
    def each_reading(ds: xr.Dataset, axes: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each combination of these axes' values, and its name."""
        for values in product(*(ds[name].values.tolist() for name in axes)):
            at = dict(zip(axes, values))
            yield ", ".join(v if isinstance(v, str) else f"{n} {v:g}" for n, v in at.items()), at

    @contextmanager
    def figure(
        self, name: str, caption: str, size: tuple[float, float] = (7, 3.2)
    ) -> Iterator[Figure]:
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        if self.quick:
            figure.supxlabel("Quick run: fewer runs than the paper's", fontsize=9, color="#c2410c")
        file = f"{self.paper}-{name}.png"
        ps.plot.save(figure, self.out / file)
        self.figures[file] = caption
