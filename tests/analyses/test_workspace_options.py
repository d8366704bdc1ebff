"""Keyword arguments that the analyses pass on to their workspace."""

import pytest

import paramspace as ps


@pytest.mark.parametrize(
    ("analysis", "arguments"),
    [(ps.compare, [["a.nc"]]), (ps.design, [["a.toml"]]), (ps.patterns, ["a.toml", "type"])],
)
@pytest.mark.parametrize("name", ["minute", "read_only"])
def test_an_unknown_option_is_refused_before_any_file_is_read(analysis, arguments, name):
    with pytest.raises(ps.SpecError, match=f"no option '{name}'"):
        analysis(*arguments, **{name: 1})
