"""Follow the tutorials as printed, and write their verdicts and the manual's other pictures.

python benchmarks/pictures.py [your-groups ... next-study] [patterns] [sweeps] [explorer]
    [configural]
"""

import io
import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path

from pages import ROOT, markdown, quoted, write

import paramspace as ps
from paramspace.cli.app import app

sys.path.append(str(ROOT / "tests"))

DOCS, OUT = ROOT / "docs", Path(os.environ.get("PARAMSPACE_RUNS", ROOT / "results"))
# Each tutorial's pictures, from the answer behind its report.
TUTORIALS = {
    "your-groups": {"population": ps.plot.population},
    "your-predictions": {"age-groups": ps.plot.population},
    "your-choices": {"people": ps.plot.people, "play": ps.plot.play},
    "your-times": {"times": ps.plot.play},
    "your-data": {"study": lambda _: ps.plot.curves("results/study-transitions.nc", color="order")},
    "your-sequence-times": {"surprise": ps.plot.surprise},
    "your-items": {"five-four": ps.plot.items},
    "your-design": {},
    "your-model": {"recency": lambda _: ps.plot.scatter("results/recency.nc", color="decay")},
    "next-study": {"design": ps.plot.design},
}


def printed_by(*words):
    with redirect_stdout(io.StringIO()) as printed:
        app([str(word) for word in words], standalone_mode=False)
    return printed.getvalue()


def tutorial(page):
    from tutorials import run_tutorial

    reports = []

    def cli(*words):
        printed = printed_by(*words)
        if "report.html" in words:
            reports.append((words, printed))
        return 0, printed, ""

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sys.path.append(folder)
        result = run_tutorial(f"{page}.md", cli)
        ((words, printed),) = reports
        print(printed)
        for name, plot in TUTORIALS[page].items():
            ps.plot.save(plot(result), DOCS / f"{name}.png")
        if page == "your-design":
            patterns_of(page, "verdict", words[:-2], "inverse-base-rate")
        elif result:
            lines = result.verdict.splitlines()
            write(f"docs/{page}.md", "verdict", quoted(lines))
        if page == "your-groups":
            write("README.md", "groups", quoted(line for line in lines if "patient" in line))


def patterns_of(page, block, words, picture):
    results = json.loads(printed_by(*words, "--json", "-o", DOCS / f"{picture}.png"))
    write(f"docs/{page}.md", block, quoted(result["answer"][0] for result in results))


def patterns():
    words = "patterns alcove.toml alcove-no-attention.toml --order type --people people.csv"
    with chdir(ROOT / "sweeps/six-types"):
        patterns_of("patterns", "six-types", [*words.split(), "--store", OUT], "six-types")


def sweeps():
    blocking = ps.run(ROOT / "sweeps/conditioning/blocking.toml")
    ps.plot.save(ps.plot.scatter(blocking, color="learning_rate"), DOCS / "blocking.png")
    played = ps.run(ROOT / "sweeps/examples/staying.toml")
    panels_data = [played.sel(model_based=weight) for weight in (0, 1)]
    axes = ps.plot.curves(panels_data, x="rewarded_before")
    for panel, title in zip(axes, ["Model-free", "Model-based"]):
        panel.set_title(title, fontsize=10)
    ps.plot.save(axes, DOCS / "staying.png")


def similarity():
    import matplotlib.pyplot as plt
    from tutorials import read_code_blocks

    ((_, _, body),) = read_code_blocks("your-network.md")
    plt.figure(figsize=(5, 3.4), layout="constrained")
    exec(body, {})
    panel, colorbar = plt.gcf().axes
    panel.set(
        title="", xlabel="Share of deviant trials", ylabel="Learning rate", xticks=[0.05, 0.1, 0.15]
    )
    colorbar.set_ylabel("Correlation with the predicted symbol")
    ps.plot.save(panel, DOCS / "similarity.png")


def explorer():
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "page.html")
        ps.explore(ROOT / "results/papers/exp1-lasr.nc", path, color="learning_rate")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1060, "height": 900})
        page.goto(path.as_uri())
        page.locator("#explorer-brushes .bars").first.click(position={"x": 110, "y": 25})
        page.wait_for_timeout(3000)
        page.screenshot(path=DOCS / "explorer.png")


def configural():
    cells = ps.cells(ps.run(ROOT / "sweeps/examples/configural.toml", out=OUT / "configural.nc"))
    cells = cells[cells.salience == 1]
    rows = [
        {"Transfer": when}
        | {
            f"Rate {rate:g}": f"{group.effect.mean():.3f} ({(group.verdict == 'for').sum()})"
            for rate, group in transfer_cells.groupby("learning_rate")
        }
        for when, (_, transfer_cells) in zip(
            ["After 900 trials", "After 9,450"], cells.groupby("transfer_at")
        )
    ]
    write("docs/papers.md", "configural", markdown(rows))


if __name__ == "__main__":
    every = {page: partial(tutorial, page) for page in TUTORIALS}
    every |= {one.__name__: one for one in (patterns, sweeps, similarity, explorer, configural)}
    for name in sys.argv[1:] or every:
        began = time.process_time()
        every[name]()
        print(f"{name}: {time.process_time() - began:.0f} s of CPU time", flush=True)
