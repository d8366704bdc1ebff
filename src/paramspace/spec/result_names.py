"""The names that a spec's parameters and labels may take in its result."""

from collections.abc import Sequence

from paramspace.core.errors import SpecError
from paramspace.core.names import MAX_NAME_BYTES, is_netcdf_name

RESERVED = (
    *("response", "harder", "easier", "effect", "status", "human_response", "human_effect"),
    *("run", "contrast", "participant", "point", "log_likelihood"),
)
SUMMARY_COLUMNS = (
    *("mean", "sd", "se", "runs", "cells", "share", "for", "against", "undecided", "diverged"),
    *("missing", "ok", "verdict", "finding", "people", "human_mean", "human_se"),
)


def check_result_names(
    model: Sequence[str], task: Sequence[str], by: Sequence[str], varied: Sequence[str]
) -> None:
    """Parameters, the labels averaged by and the result's variables share one namespace.

    Whatever is `varied`, or averaged by, also stands beside the columns of summaries.
    """
    relabel = 'rename the label; for a table, add rename = {{ "{0}" = "my_label" }} to [task]'
    owners = dict.fromkeys(RESERVED, "a name in every result")
    for names, owner, fix in [
        (model, "a parameter of the model", "rename the field in your model"),
        (task, "a parameter of the task", "rename the field in your own model or task"),
        (by, "a label", relabel + ", or rename the field in your own class"),
    ]:
        for name in names:
            if name in owners:
                raise SpecError(f"'{name}' is {owner} and {owners[name]}; {fix.format(name)}.")
            if name in SUMMARY_COLUMNS and name in (*varied, *by):
                raise SpecError(
                    f"'{name}' is {owner} and a column of summaries; {fix.format(name)}."
                )
            if not is_netcdf_name(name):
                raise SpecError(
                    f"'{name}' cannot be a name in netCDF, which takes {MAX_NAME_BYTES} bytes "
                    f"that start with a letter or digit and hold no '/'; {fix.format(name)}."
                )
            owners[name] = owner
