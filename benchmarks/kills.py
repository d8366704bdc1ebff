"""Kill a sweep 20 times at random moments, interrupt it, and compare with an undisturbed run."""

import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import xarray as xr

SPEC = Path(__file__).resolve().parents[1] / "sweeps/gureckis-love/exp1-lasr.toml"
KILLS, RUNS = 20, 120


def start(folder, runs):
    command = [sys.executable, "-m", "paramspace", "run", SPEC, "-o", folder, "--runs", str(runs)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def main():
    rng, killed = random.Random(0), 0
    with tempfile.TemporaryDirectory() as calm, tempfile.TemporaryDirectory() as rough:
        result = Path(rough, "exp1-lasr.nc")
        interrupted = start(rough, RUNS)
        while not list(Path(rough).rglob("*.npz")):
            time.sleep(0.05)
        began = time.perf_counter()
        interrupted.send_signal(signal.SIGINT)
        print(f"Ctrl-C: status {interrupted.wait()} after {time.perf_counter() - began:.2f} s")

        runs = RUNS
        while killed < KILLS:
            process = start(rough, runs)
            try:
                process.wait(rng.uniform(1, 9))
                runs += 30  # it finished first, so give it more to do
            except subprocess.TimeoutExpired:
                process.kill()
                killed += process.wait() == -signal.SIGKILL
            xr.load_dataset(result)  # always whole
        if start(rough, runs).wait() or start(calm, runs).wait():
            sys.exit("a run failed")
        same = xr.load_dataset(result).equals(xr.load_dataset(Path(calm, result.name)))
        print(f"{killed} kills, {runs} runs a cell: {'the same' if same else 'DIFFERENT'} numbers")
        sys.exit(not same)


if __name__ == "__main__":
    main()
