"""Read the manual's code blocks, run them as printed, and compare the numbers that it quotes."""

import math
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from fixtures import ROOT

from paramspace.analyses.result import Result

NUMBER_PATTERN = r"(\d+(?:\.\d+)?)"
# A correct estimate differs from another by more than this once in 16,000 comparisons.
MAX_STANDARD_ERRORS = 4


class CodeBlock(NamedTuple):
    language: str
    file_name: str | None  # from a comment on the first line
    source: str


def read_page(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def read_code_blocks(page) -> Iterator[CodeBlock]:
    for language, source in re.findall(r"^```(\w+)\n(.*?)^```", read_page(page), re.S | re.M):
        header = re.match(r"# (\S+\.(?:py|toml))\n", source)
        yield CodeBlock(language, header and header[1], source)


def read_page_files(page):
    """Return the source of each file that `page` prints, by file name."""
    return {block.file_name: block.source for block in read_code_blocks(page) if block.file_name}


def run_tutorial(page, cli, *report_options):
    """Run the code blocks of `page`, and return the last result that wrote an HTML report.

    `report_options` are appended to the command that writes report.html.
    """
    if page == "your-items.md":
        shutil.copytree(ROOT / "sweeps/five-four", ".", dirs_exist_ok=True)
    namespace, step_count = {"__name__": "__main__"}, 0
    with mock.patch.object(Result, "to_html", autospec=True, side_effect=Result.to_html) as to_html:
        for language, file_name, source in read_code_blocks(page):
            if file_name:
                Path(file_name).write_text(source)
            elif language == "python":
                exec(compile(source, page, "exec"), namespace)
                step_count += 1
            elif language == "sh":
                for line in source.splitlines():
                    program, *arguments = shlex.split(line, comments=True)
                    if program in ("make", "pip"):
                        continue
                    if "report.html" in arguments:
                        arguments += report_options
                    status, _, stderr = cli(*arguments)
                    assert status == 0 or (status == 3 and "--minutes" in arguments), stderr
                    step_count += 1
    for file_name in read_page_files(page):
        sys.modules.pop(Path(file_name).stem, None)
    assert step_count
    return to_html.call_args and to_html.call_args.args[0]


def read_printed_numbers(page, pattern):
    """Return the numbers, as text, at each `#` of the regular expression `pattern` in `page`."""
    match = re.search(pattern.replace("#", NUMBER_PATTERN), read_page(page))
    assert match, f"{page} has no text that matches {pattern!r}."
    return match.groups()


def assert_matches_printed(value, printed, standard_error=0.0):
    """Assert that `value` equals the text `printed`, up to rounding and Monte Carlo error.

    `standard_error` is that of the difference between the two.
    """
    rounding_error = 0.5 * 10.0 ** -len(printed.partition(".")[2])
    tolerance = rounding_error + MAX_STANDARD_ERRORS * standard_error
    assert abs(value - float(printed)) <= tolerance, (
        f"The page prints {printed}, and the result is {value:.4g} (tolerance {tolerance:.2g})."
    )


def assert_group_verdict_matches_page(comparison, page):
    """Compare the leading model's frequency, interval, exceedance and Bayes factor with `page`'s.

    The page's Monte Carlo errors are taken to be those of `comparison`, which has no more draws.
    """
    leader, runner_up = comparison.models.iloc[0], comparison.models.iloc[1]
    frequencies = read_printed_numbers(page, r"estimated #% .*?interval #% to #%\)")
    (exceedance,) = read_printed_numbers(page, "exceedance probability is #")
    (exponent,) = read_printed_numbers(page, r"is 10\^#")
    frequency_error = 100 * math.sqrt(2) * leader["frequency_error"]
    for column, printed in zip(["frequency", "frequency_low", "frequency_high"], frequencies):
        assert_matches_printed(100 * leader[column], printed, frequency_error)
    assert_matches_printed(
        leader["protected_exceedance"],
        exceedance,
        math.sqrt(2) * leader["exceedance_error"],
    )
    log_factor = leader["log_evidence"] - runner_up["log_evidence"]
    log_factor_error = math.sqrt(2) * math.hypot(leader["error"], runner_up["error"])
    assert_matches_printed(log_factor / math.log(10), exponent, log_factor_error / math.log(10))
