"""Run the manual's three comparisons, and write their answers into it.

python benchmarks/verdicts.py [gureckis-love] [kuhn-dienes] [adults=PATH/adults.csv]

The runs are kept in results/, or in the folder that PARAMSPACE_RUNS names.
"""

import os
import sys
import tomllib

from pages import ROOT, markdown, quoted, write

import paramspace as ps

OUT, PAGE = os.environ.get("PARAMSPACE_RUNS", ROOT / "results"), "docs/verdicts.md"


def shown(result):
    rows = [
        {
            "Model": row.name,
            "Log evidence": f"{row.log_evidence:.2f} ± {row.error:.2f}",
            "Runs": f"{row.simulated:,}",
            "With people's pattern": f"{row.like_people:.0%} ± {row.like_people_error:.0%}",
            "Best χ²": f"{row.best_chi2:.1f}",
        }
        for row in result.models.itertuples()
    ]
    changes = result.sensitivity
    leads = changes["lead"] * (2 * (changes["best"] == changes["best"][0]) - 1)
    return (
        f"{quoted(result.verdict.splitlines())}\n\n{markdown(rows)}\n\n"
        f"The log Bayes factor is {leads[0]:.2f} ± "
        f"{changes['error'][0]:.2f}. Under {len(leads) - 1} changes of the prior, the lead of "
        f"{changes['best'][0]} is {leads.min():.1f} to {leads.max():.1f}."
    )


def gureckis_love():
    folder = ROOT / "sweeps/gureckis-love"
    specs = [folder / f"exp{n}-{model}.toml" for model in ("lasr", "srn") for n in (1, 2)]
    result = ps.compare(specs, folder / "humans.toml", out=OUT)
    write(PAGE, "gureckis-love", shown(result))
    write("README.md", "verdict", quoted(result.verdict.splitlines()[:1]))
    for kind in ("predictions", "posterior"):
        axes = getattr(ps.plot, kind)(result)
        axes.flat[0].figure.savefig(ROOT / f"docs/{kind}.png", dpi=110)


def kuhn_dienes():
    folder = ROOT / "sweeps/kuhn-dienes"
    specs = [folder / "srn.toml", folder / "buffer.toml"]
    result = ps.compare(
        specs, folder / "humans.toml", at={"coding": "local"}, precision=0.5, out=OUT
    )
    write(PAGE, "kuhn-dienes", shown(result))


def adults(file):
    spec = tomllib.loads((ROOT / "sweeps/tie/adults-ngram.toml").read_text())
    spec["task"]["file"] = file
    others = [ROOT / f"sweeps/gureckis-love/exp1-{name}.toml" for name in ("lasr", "srn")]
    specs = [spec, *(spec | {"model": tomllib.loads(path.read_text())["model"]} for path in others)]
    write(PAGE, "adults", shown(ps.compare(specs, out=OUT)))


if __name__ == "__main__":
    for study in sys.argv[1:] or ["gureckis-love", "kuhn-dienes"]:
        name, *file = study.split("=", 1)
        {"gureckis-love": gureckis_love, "kuhn-dienes": kuhn_dienes, "adults": adults}[name](*file)
