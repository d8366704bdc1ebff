"""Assertions on diagnostics, by their stable codes."""

from contextlib import contextmanager

import pytest

from paramspace.core.diagnostics import DiagnosticError, decode_diagnostics
from paramspace.core.errors import SpecError


@contextmanager
def expect_refusal(code, pattern=""):
    """Assert that the block raises the refusal `code`, whose message matches `pattern`.

    `pattern` names the offending value, column or row. `code` is None for a SpecError that has no
    code of its own, which only `pattern` identifies.
    """
    assert code or pattern
    with pytest.raises(SpecError, match=pattern or None) as raised:
        yield
    if code:
        assert isinstance(raised.value, DiagnosticError), raised.value
        assert code in raised.value.codes


def get_values(diagnostics, code):
    """Return the `values` of each of `diagnostics` that has this `code`."""
    return [diagnostic.values for diagnostic in diagnostics if diagnostic.code == code]


def read_diagnostics(attributes):
    """Return the diagnostics in a result's `attrs`, or in a sweep's `data_attributes`."""
    return decode_diagnostics(attributes["diagnostics"])
