"""Specs and human files that are too deep, too large, or typed on Windows."""

import pytest

import paramspace as ps
from paramspace.analyses.summary.findings import read_human_file
from paramspace.core import documents
from paramspace.spec.loading import load

SPEC = {"model": {"name": "ngram"}, "task": {"name": "lag"}}
DEEP = "nested more than 32 deep"


@pytest.mark.parametrize("reader", [load, read_human_file])
@pytest.mark.parametrize("depth", [40, 5000])
@pytest.mark.parametrize(
    "nested",
    [
        lambda n: "a = " + "[" * n + "]" * n,
        lambda n: "a = " + "{a=" * n + "1" + "}" * n,
        lambda n: "a" + ".a" * n + " = 1",
        lambda n: "[a" + ' . "a"' * n + "]",
    ],
)
def test_a_file_nested_too_deep_is_refused(tmp_path, reader, depth, nested):
    (tmp_path / "deep.toml").write_text(nested(depth))
    with pytest.raises(ps.SpecError, match=f"deep.toml: .*{DEEP}"):
        reader(tmp_path / "deep.toml")


def test_a_dict_that_is_too_deep_or_holds_itself_is_refused(monkeypatch):
    deep, circle, wide = [], [], [0]
    for _ in range(5000):
        deep = [{"a": deep}]
    circle.append(circle)
    for value in (deep, circle):
        with pytest.raises(ps.SpecError, match=DEEP):
            load(SPEC | {"seed": value})
        with pytest.raises(ps.SpecError, match=DEEP):
            load(SPEC, {"model.order": value})
        with pytest.raises(ps.SpecError, match=DEEP):
            read_human_file({"unit": "ms", "finding": value})
    with pytest.raises(ps.SpecError, match=DEEP):
        load(SPEC, {"model" + ".a" * 5000: 1})
    monkeypatch.setattr(documents, "MAX_ENTRY_COUNT", 10_000)
    for _ in range(20):
        wide = [wide] * 10
    with pytest.raises(ps.SpecError, match="more than 10,000 values"):
        load(SPEC | {"seed": wide})


def test_what_only_looks_deep_is_read():
    dots = ".a" * 100 + "[" * 100
    text = f"# {dots}\na = \"\\\"{dots}\"\nb = '''\n'{dots}'''\nc = [{'0.5, ' * 100}]\n"
    assert documents.parse_toml(text) == {"a": f'"{dots}', "b": f"'{dots}", "c": [0.5] * 100}
    assert documents.parse_toml("a = " + "[" * 31 + "]" * 31)


def test_a_file_that_is_too_large_is_refused(tmp_path, monkeypatch):
    (tmp_path / "s.toml").write_text("seed = " + "1" * 5000)
    with pytest.raises(ps.SpecError, match="thousands of digits"):
        load(tmp_path / "s.toml")
    monkeypatch.setattr(documents, "MAX_CHARACTER_COUNT", 1000)
    with pytest.raises(ps.SpecError, match="more than 1,000 characters"):
        load(tmp_path / "s.toml")


def table_spec(tmp_path, line):
    text = f'[model]\nname = "ngram"\n[task]\nname = "table"\nstimulus = "stim"\n{line}\n'
    (tmp_path / "s.toml").write_text(text, "utf-8")
    return tmp_path / "s.toml"


@pytest.mark.parametrize(
    "line",
    [
        r'file = "C:\Users\me\t.csv"',
        r'file = "data\*.csv"',
        r'file = "data\"',
        r'file = "data\trials.csv"',
        r'file = "C:\new"',
        r'file = ["raw\bob.csv", "raw\fay.csv"]',
        r"file = 'data\p1.csv'",
        'file = "s.toml"\n' + r'prepare = "code\fix.py:fix"',
    ],
)
def test_a_windows_path_gets_a_hint(tmp_path, line):
    with pytest.raises(ps.SpecError, match="Windows path.*forward slashes") as refusal:
        load(table_spec(tmp_path, line))
    assert str(refusal.value).isprintable()


def test_an_escape_that_is_meant_gets_none(tmp_path):
    with pytest.raises(ps.SpecError, match="no file matches") as refusal:
        load(table_spec(tmp_path, 'file = "t.csv"\n' + r'missing = ["\t", "a\nb"]'))
    assert "Windows" not in str(refusal.value)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('file\u00a0= "t.csv"', "no-break space"),
        ("file = “t.csv”", "left double quotation mark"),
        ("```", "backticks"),
        ('rt_range = [.5, 2] # für "älter"', "a digit before the point"),
    ],
)
def test_text_pasted_from_a_page_is_refused_with_the_cause(tmp_path, line, cause):
    with pytest.raises(ps.SpecError, match=f"line 6.*{cause}"):
        load(table_spec(tmp_path, line))
