"""Checking a sheet, and handing its plan to Snakemake."""

import fcntl
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

from tremula.errors import InputError, TremulaError, listing
from tremula.io.outputs import SCRATCH, staged
from tremula.notes import Note
from tremula.pipelines.workflow.checks import problems_of
from tremula.pipelines.workflow.experiment import Experiment
from tremula.pipelines.workflow.options import Workflow
from tremula.pipelines.workflow.sheet import read_sheet
from tremula.pipelines.workflow.steps import SHEET, Parse, Plan, Step
from tremula.stats.kernel import available_threads

_HERE = Path(__file__).parent
_PLAN = "workflow/plan.json"
_OURS = ("workflow", "logs")  # what the workflow writes itself; commands guard their own outputs
_MOST_SHOWN = 50


def write_example(path: Path) -> None:
    """Write a commented sheet, unless the file exists."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Name another file.")
    path.write_text((_HERE / "example.csv").read_text("utf-8"), "utf-8")


def make_plan(sheet: Path, out: Path, options: Workflow, parse: Parse) -> Plan:
    """Raise with all problems at once, if there are any."""
    problems: list[str] = []
    experiment = Experiment(read_sheet(sheet, options, problems), options)
    problems += problems_of(experiment)
    if not find_spec("snakemake"):
        problems.append("Snakemake is not installed. Install it with: pip install 'tremula[workflow]'")
    if set("{}") & set(str(out.resolve())):
        problems.append(f"Snakemake cannot work in {out.resolve()}, whose path has braces. Choose another --out.")
    if not (out / _PLAN).exists():
        problems += [f"{out / name} is in the way. Choose another --out." for name in _OURS if (out / name).exists()]
    if not problems:
        plan = Plan(experiment, parse)
        problems += plan.problems
        if not (out / _PLAN).exists():
            products = (out / step.product for step in plan.steps)
            problems += [f"{path} is in the way. Choose another --out." for path in products if os.path.lexists(path)]
    if problems := list(dict.fromkeys(problems)):
        shown = [f"  - {problem}" for problem in problems[:_MOST_SHOWN]] + ["  ..."] * (len(problems) > _MOST_SHOWN)
        heading = f"{len(problems)} problems were" if problems[1:] else "A problem was"
        raise InputError("\n".join([f"{heading} found, and nothing was run:", *shown]))
    return plan


def launch(plan: Plan, out: Path, *, threads: int | None, dry_run: bool, quiet: bool, engine: Sequence[str]) -> None:
    """Run what is not yet done. `engine` goes to Snakemake as it is."""
    if threads is not None and threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}.")
    command = [sys.executable, "-m", "snakemake", "--snakefile", _HERE / "Snakefile", "--directory", out.absolute()]
    command += ["--rerun-triggers", "mtime", "params", "input"]  # and not a new version of the Snakefile
    command += ["--nolock", "--rerun-incomplete", "--keep-going", *_limits(threads, engine)]
    command += ["--dry-run", "--printshellcmds"] * dry_run + ["--quiet", "all"] * quiet
    with _locked(out) as lock:
        stamps = _stamps(plan)
        _write(plan, out, stamps)
        # Snakemake sees changes only by its records in .snakemake, a folder that people delete.
        if changed := [
            mark for mark, stamp in stamps.items() if (out / mark).exists() and _lines(out / mark) != [stamp]
        ]:
            command += ["--forcerun", *changed]
        for scratch in (
            () if dry_run else [path for depth in range(4) for path in out.glob("*/" * depth + f"{SCRATCH}*")]
        ):
            shutil.rmtree(scratch, ignore_errors=True)  # left by a step that was killed
        before = {step.log: _modified(out / step.log) for step in plan.steps}
        if subprocess.run([*map(str, command), *engine], pass_fds=[lock], check=False).returncode:
            failed = [s for s in plan.steps if _modified(out / s.log) != before[s.log] and not (out / s.mark).exists()]
            lines = [f"  - {out / step.log}: {_last_words(out / step.log)}" for step in failed[:_MOST_SHOWN]]
            raise TremulaError("\n".join(["The run stopped. The same command resumes it.", *lines]))


def outcome(plan: Plan, out: Path) -> tuple[list[str], list[Note]] | None:
    """What the analyses found, and all that any step asked attention for; or None, if they are not up to date."""
    said, stamps = {step.mark: _lines(out / step.log) for step in plan.steps}, _stamps(plan)
    if any(_lines(out / step.mark) != [stamps[step.mark]] for step in plan.targets):
        return None
    findings = [
        line for s in plan.targets for line in said[s.mark] if not line.startswith(("Note:", "Attention:", "Wrote"))
    ]
    steps: dict[str, list[Step]] = {}
    for step in plan.steps:
        for line in said[step.mark]:
            if line.startswith("Attention: "):
                steps.setdefault(line.removeprefix("Attention: "), []).append(step)
    notes = [Note(f"{text} ({own[-1].log})", True) for text, own in steps.items()]
    if split := plan.experiment.split_donors:
        remedy = "If they are of one individual, give them one sample and each its own library."
        notes.append(Note(f"Samples that share the genotypes {listing(split, 3)} count as independent. {remedy}", True))
    for kind in sorted({"states", "xci"} - {step.kind for step in plan.targets}):
        if (out / kind).exists() and (out / "workflow/done" / kind).exists():
            notes.append(Note(f"{out / kind} is from an earlier run. To bring it up to date, add --{kind}.", True))
    return findings, notes


def _limits(threads: int | None, engine: Sequence[str]) -> list[str]:
    """This machine's cores and memory, unless a profile or an executor sends jobs elsewhere."""
    words = [part for word in engine for part in word.split("=", 1)]
    if {"--profile", "--workflow-profile"} & set(words) or os.environ.get("SNAKEMAKE_PROFILE"):
        return ["--cores", str(threads)] if threads else []
    # With these executors --jobs means cores.
    if any(flag in ("--executor", "-e") and name not in ("local", "dryrun", "touch") for flag, name in pairwise(words)):
        return ["--jobs", "50", *["--max-threads", str(threads)] * bool(threads)]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 10**6
    return ["--resources", f"mem_mb={memory}", "--cores", str(threads or available_threads())]


@contextmanager
def _locked(out: Path) -> Iterator[int]:
    """Unlike Snakemake's own lock, this ends with the processes that hold it, even if they are killed."""
    (out / "workflow").mkdir(parents=True, exist_ok=True)
    (out / _PLAN).touch()
    with (out / "workflow/lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is at work in {out}. Wait for it, or stop it.") from None
        yield file.fileno()


def _stamps(plan: Plan) -> dict[str, str]:
    """By mark, a digest of each step's command and files, and of those of all steps before it."""
    stamps: dict[str, str] = {}
    for step in plan.steps:
        parts = [*step.arguments, *(f"{path} {path.stat().st_size} {_modified(path)}" for path in step.files)]
        parts += [stamps[earlier.mark] for earlier in step.after]
        parts += [plan.libraries.to_csv()] if step.kind == "merge" else []
        stamps[step.mark] = hashlib.sha256("\n".join(parts).encode()).hexdigest()
    return stamps


def _write(plan: Plan, out: Path, stamps: dict[str, str]) -> None:
    libraries = plan.libraries.to_csv(sep="\t", index=False)
    steps: dict[str, dict[str, object]] = {}
    for step in plan.steps:
        steps.setdefault(step.kind, {})[step.job] = {
            "arguments": shlex.join(step.arguments) + " --threads $THREADS" * (step.threads > 1),
            "after": [earlier.mark for earlier in step.after],
            "stamp": stamps[step.mark],
            **{name: getattr(step, name) for name in ("threads", "megabytes", "minutes")},
        }
        if not (out / step.product).exists():
            (out / step.mark).unlink(missing_ok=True)
    texts = {SHEET: libraries, _PLAN: json.dumps({"targets": [s.mark for s in plan.targets], "steps": steps}, indent=1)}
    for name, text in texts.items():
        with staged(out / name) as draft:
            draft.write_text(text, "utf-8")
    for name, target in plan.links.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).unlink(missing_ok=True)
        (out / name).symlink_to(target)


def _modified(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _lines(log: Path) -> list[str]:
    return log.read_text("utf-8", "replace").splitlines() if log.exists() else []


def _last_words(log: Path) -> str:
    lines = _lines(log)
    first = next((k for k, line in enumerate(lines) if line.startswith("Error: ")), -1)
    return "\n    ".join(lines[first:]).removeprefix("Error: ") or "it is empty, so see the scheduler's log."
