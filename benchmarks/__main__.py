"""Run every benchmark, or those named, and write one table of all figures and the hardware to FOLDER/table.txt."""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

from tremula.stats.kernel import available_threads

WITH_FOLDER = ["shapes", "importing", "genome", "count", "allocate", "origin", "million"]
NAMES = ["aspen", "scdali", "scale", "report", "states", "siblings", "followup", *WITH_FOLDER]


def hardware():
    described = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    model = next((line.split(": ")[1] for line in described if line.startswith("model name")), platform.machine())
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{available_threads()} cores of {model}, {gigabytes:.0f} GB, Python {platform.python_version()}"


def lines(folder, names, peers, failed):
    yield hardware()
    for name in names:
        arguments = [*peers.get(name, ()), *["bcftools"] * (name == "count")]
        if name in ("aspen", "scdali") and not arguments:
            yield f"{name:10}skipped: give --peer {name} PATH"
            continue
        if name in WITH_FOLDER:
            (folder / name).mkdir(exist_ok=True)
            arguments.insert(0, folder / name)
        command = [sys.executable, "-u", "-m", f"benchmarks.{name}", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            yield from (f"{name:10}{line.rstrip()}" for line in process.stdout)
        failed += [name] * bool(process.returncode)


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("folder", type=Path, help="inputs are simulated into it once, and take 45 GB")
parser.add_argument("names", nargs="*", default=NAMES)
parser.add_argument("--peer", nargs="+", action="append", default=[], help="a benchmark, then what its module asks for")
given, missed = parser.parse_args(), []
given.folder.mkdir(parents=True, exist_ok=True)
with (given.folder / "table.txt").open("w") as table:
    for line in lines(given.folder, given.names, {name: rest for name, *rest in given.peer}, missed):
        print(line, flush=True)
        print(line, file=table, flush=True)
sys.exit(f"Missed a target, or failed: {', '.join(missed)}" if missed else 0)
