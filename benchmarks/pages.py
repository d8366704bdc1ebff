"""Writing a benchmark's result into its place in the manual."""

import re
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]


def markdown(rows):
    table = pd.DataFrame(rows)
    lines = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write(page, name, text):
    """Replace what stands between <!-- name --> and <!-- end -->."""
    print(text, flush=True)
    path, pattern = ROOT / page, rf"(<!-- {name} -->\n).*?(<!-- end -->)"
    old = path.read_text(encoding="utf-8")
    new, match_count = re.subn(pattern, lambda m: f"{m[1]}{text}\n{m[2]}", old, flags=re.S)
    assert match_count, f"{page} has no place for {name}"
    path.write_text(new, encoding="utf-8")


def quoted(lines):
    return "\n>\n".join(f"> {line}" for line in lines)
