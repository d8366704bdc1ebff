"""`ps.run`: compute a sweep, or each sweep of a study, and return its result."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from paramspace.core.errors import SpecError
from paramspace.runtime.grid import Grid, RunsFailedError, compile_in_background
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load
from paramspace.spec.study import Source, get_result_stem, is_study, with_changes
from paramspace.spec.sweep import Sweep
from paramspace.store.reader import describe_mixed_origins


def run(
    spec: Source,
    *,
    out: str | os.PathLike[str] | None = None,
    changes: Mapping[str, Any] | None = None,
    device: str = "auto",
    workers: int | None = None,
    fresh: bool = False,
    client: Any = None,
    progress: bool = True,
) -> Any:
    """Run a sweep and return its result, a Dataset; or for a study, each model's by its name.

    Args:
        spec: The path of a TOML file, or a dict of the same shape.
        out: A `.nc` file to store the result in. Runs that are there already are not repeated.
            For a study it is a folder.
        changes: Values that replace the spec's, by dotted key: `{"model.momentum": 0.9}`.
        device: "auto", "cpu", "gpu" or "tpu".
        workers: The number of threads; by default one for each core.
        fresh: Delete the runs stored for `out` first.
        client: A `distributed.Client` to compute on.
        progress: Whether to report on stderr.
    """
    sweeps = {name: load(*arguments) for name, *arguments in with_changes(spec, changes or {})}  # type: ignore[arg-type]
    path = None if out is None else Path(out).expanduser()
    options = {"device": device, "workers": workers, "client": client, "progress": progress}
    if not is_study(spec):
        if path and path.suffix != ".nc":
            raise SpecError(f"{path}: a result's name must end in .nc.")
        (sweep,) = sweeps.values()
        return _compute_result(
            sweep, Workspace(path and path.parent, **options), path.stem if path else "", fresh
        )
    if path and path.suffix == ".nc":
        raise SpecError(f"{path}: a study has a result for each model, so out must be a folder.")
    stem = "study.toml" if isinstance(spec, Mapping) else spec
    return {
        name: _compute_result(
            sweep, Workspace(path, **options), get_result_stem(f"{stem}:{name}"), fresh
        )
        for name, sweep in sweeps.items()
    }


def _compute_result(sweep: Sweep, workspace: Workspace, name: str, fresh: bool) -> xr.Dataset:
    with workspace:
        grid = Grid(sweep, workspace, name, fresh=fresh)
        try:
            with compile_in_background([grid]):
                grid.execute()
        except RunsFailedError as error:
            error.result = grid.load_result()
            raise
        result = grid.load_result()
    if warning := describe_mixed_origins(result):
        warnings.warn(warning, stacklevel=3)
    return result
