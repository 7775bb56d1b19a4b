"""The record of a run: its inputs, versions, notes and time by stage."""

import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from tremula import __version__
from tremula.notes import Note, collect
from tremula.progress import progress

_ACTIVITIES = {
    "read": "Reading",
    "tally": "Counting",
    "tests": "Testing genes",
    "along": "Fitting curves",
    "write": "Writing tables",
    "report": "Making the report",
}


@dataclass
class Run:
    """What ``run.json`` says besides the options."""

    inputs: dict[str, Any] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    command: str = ""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time the block, show that it is under way, and keep the notes made in it."""
        start = time.perf_counter()
        with collect() as notes, progress(_ACTIVITIES.get(name, name.capitalize())):
            yield
        self.notes += [note for note in notes if note not in self.notes]
        self.seconds[name] = round(time.perf_counter() - start, 3)

    @property
    def files(self) -> list[Path]:
        """The paths among the inputs."""
        return paths_in(self.inputs)

    def record(self) -> dict[str, Any]:
        from importlib.metadata import version

        libraries = {name: version(name) for name in ("anndata", "numba", "numpy", "pandas", "scipy")}
        return {
            "command": self.command,
            "inputs": self.inputs,
            "versions": {"tremula": __version__, "python": platform.python_version(), **libraries},
            "seconds": self.seconds,
            "notes": [note._asdict() for note in self.notes],
        }


def paths_in(value: object) -> list[Path]:
    """The paths in a value, however deep in sequences, mappings and groups of options."""
    if isinstance(value, list | tuple):
        return [path for item in value for path in paths_in(item)]
    if isinstance(value, dict) or is_dataclass(value):
        return paths_in(list((value if isinstance(value, dict) else vars(value)).values()))
    return [value] if isinstance(value, Path) else []
