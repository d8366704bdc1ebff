"""Time the reading of trial files, from file to dataset, for several shapes of study.

    python benchmarks/reading.py DIRECTORY [--rows N] [--shapes narrow wide ...]

The files are written to DIRECTORY if they are not there yet. To compare with another release, run
the script again with that release on PYTHONPATH.
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np
import pandas as pd

TRIALS_PER_PARTICIPANT = 500
REPEAT_COUNT = 3
TIMES_TASK = {"stimulus": "stim", "participant": "subj", "rt": "rt", "correct": "acc"}
CHOICES_TASK = {"choice": "choice", "reward": "reward", "participant": "subj", "restart": "block"}
SHAPES = ["narrow", "choices", "quoted", "semicolons", "wide", "gzip", "parquet", "many-files"]


def simulate_trials(row_count: int) -> pd.DataFrame:
    rng, row = np.random.default_rng(0), np.arange(row_count)
    participant, trial = np.divmod(row, TRIALS_PER_PARTICIPANT)
    return pd.DataFrame(
        {
            "subj": participant,
            "block": trial // 100,
            "trial": trial,
            "stim": rng.integers(6, size=row_count),
            "rt": rng.gamma(9, 50, row_count).round(3),
            "acc": rng.random(row_count) < 0.95,
            "group": np.where(participant % 2, "control", "patient"),
            "row": row,
        }
    )


def write_files(shape: str, directory: Path, row_count: int) -> None:
    trials, rng = simulate_trials(row_count), np.random.default_rng(1)
    directory.mkdir(parents=True)
    path = directory / "trials.csv"
    match shape:
        case "narrow":
            trials.to_csv(path, index=False)
        case "choices":
            choices, rewards = rng.integers(2, size=(2, row_count))
            trials = trials[["subj", "block", "trial"]].assign(choice=choices, reward=rewards)
            trials.to_csv(path, index=False)
        case "quoted":
            trials.to_csv(path, index=False, quoting=csv.QUOTE_ALL)
        case "semicolons":
            trials.to_csv(path, index=False, sep=";", decimal=",")
        case "wide":
            extra = {
                f"x{index}": rng.integers(10**index % 997 + 2, size=row_count)
                for index in range(24)
            }
            trials.assign(onset=trials["rt"].cumsum().round(3), **extra).to_csv(path, index=False)
        case "gzip":
            trials.to_csv(directory / "trials.csv.gz", index=False)
        case "parquet":
            trials.to_parquet(directory / "trials.parquet")
        case "many-files":
            for participant, rows in trials.groupby("subj"):
                rows.to_csv(directory / f"{participant}.csv", index=False)


def time_reading(shape: str, directory: Path) -> tuple[float, float]:
    """Return the least wall-clock and CPU seconds that loading a spec on the files takes."""
    from paramspace.spec.loading import load

    model, keys = ("q-learning", CHOICES_TASK) if shape == "choices" else ("ngram", TIMES_TASK)
    task = {"name": "table", "file": str(directory / "*"), **keys}
    durations = []
    for _ in range(REPEAT_COUNT):  # the first includes imports
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        load({"model": {"name": model}, "task": task, "measure": {"by": "block"}})
        durations.append((time.perf_counter() - wall_start, time.process_time() - cpu_start))
    wall_seconds, cpu_seconds = np.min(durations, axis=0)
    return wall_seconds, cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    arguments = parser.parse_args()
    for shape in arguments.shapes:
        directory = arguments.directory.absolute() / f"{shape}-{arguments.rows}"
        if not directory.exists():
            write_files(shape, directory, arguments.rows)
        wall_seconds, cpu_seconds = time_reading(shape, directory)
        print(f"{shape:<12}{wall_seconds:7.2f} s{cpu_seconds:7.2f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
