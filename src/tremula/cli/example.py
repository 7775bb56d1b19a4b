"""``tremula example``."""

from pathlib import Path
from typing import Literal

from tremula.cli.options import (
    Quiet,
    Threads,
)
from tremula.cli.printing import conclude, working
from tremula.errors import InputError


def example(
    name: Literal["mice", "embryos", "plants", "donors"],
    /,
    *,
    out: Path,
    seed: int = 0,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Write the simulated input files of a tutorial, with a sample sheet for 'tremula run'.

    Parameters
    ----------
    name
        A reciprocal cross on 10x; embryos on plates; hybrids of two species; or donors with BAMs and a VCF.
    out
        A new folder.
    seed
        Seed of the simulation.
    """
    import numpy as np

    from tremula.io.outputs import staged
    from tremula.sim.examples import EXAMPLES

    if out.exists() or seed < 0:
        raise InputError(f"{out} exists already. Name a new folder." if seed >= 0 else "--seed must be 0 or more.")
    with working(quiet, threads):
        with staged(out) as folder:
            folder.mkdir()
            EXAMPLES[name](folder, np.random.default_rng(seed))
        conclude([], [], out / "samples.csv")


COMMAND = example
