"""The pass over the counts: in one process, or split over jobs by sample."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.counts import ALLELES
from tremula.errors import DesignError
from tremula.io.blocks import store_block, stored_blocks
from tremula.io.chunks import chunks
from tremula.stats.counter import tally
from tremula.stats.kernel import Array
from tremula.stats.tally import Tally, combine
from tremula.tl.design import Design

MOST_BLOCKS = 200_000_000
_PROBES = 16


def tally_cells(
    counts: AnnData, design: Design, seed: int, threads: int, units: Array | None = None
) -> tuple[Tally, Array]:
    """The tally and each cell's reads. With `units`, only their cells count, and only their stretch of rows is read."""
    if counts.n_vars * len(design.units) > MOST_BLOCKS:
        raise DesignError(
            f"{counts.n_vars:,} genes in {len(design.units):,} sets of cells exceed the limit of "
            f"{MOST_BLOCKS:,} combinations. Analyse fewer groups at a time, with --where."
        )
    unit, span = design.unit, range(counts.n_obs)
    if units is not None:
        wanted = np.isin(unit, units)
        unit, span = np.where(wanted, unit, -1), range(wanted.argmax(), counts.n_obs - wanted[::-1].argmax())
    pieces = ((a1, a2, unit[rows]) for rows, a1, a2 in chunks(counts, seed, span))
    tallied, reads = tally(pieces, counts.n_vars, len(design.units), threads, design.units["n_cells"].max())
    return tallied, np.pad(reads, ((span.start, counts.n_obs - span.stop), (0, 0)))


def tally_block(counts: AnnData, design: Design, seed: int, threads: int, block: tuple[int, int], folder: Path) -> int:
    """Store the tally of the Ith of N sets of samples, or else of units. Return the number of its cells."""
    owner = design.codes("sample") if "sample" in design.units else np.arange(len(design.units))
    units = np.flatnonzero(owner * block[1] // (owner.max() + 1) == block[0] - 1)
    whole, reads = tally_cells(counts, design, seed, threads, units)
    own, cells = whole.take(whole.starts(np.append(units, 0))), np.flatnonzero(np.isin(design.unit, units))
    arrays = {"ptr": own.ptr, "pairs": np.stack([own.a1, own.a2, own.cells]), "cells": cells, "reads": reads[cells]}
    store_block(folder, block, _fingerprint(counts, design, seed), units=units, **arrays)
    return len(cells)


def join_tallies(counts: AnnData, design: Design, seed: int, folders: Sequence[Path]) -> tuple[Tally, Array]:
    """What `tally_cells` gives, from the folders of all blocks."""
    parts, reads = [], np.zeros((counts.n_obs, 2), np.int64)
    for stored in stored_blocks(folders, _fingerprint(counts, design, seed)):
        parts.append((stored["units"], Tally((counts.n_vars, len(stored["units"])), stored["ptr"], *stored["pairs"])))
        reads[stored["cells"]] = stored["reads"]
    return combine(parts, (counts.n_vars, len(design.units))), reads


def _fingerprint(counts: AnnData, design: Design, seed: int) -> str:
    """Of the names, the design, and the counts of a few cells: reading all would undo the gain."""
    digest = hashlib.sha256(f"tally {seed}".encode() + design.unit.tobytes())
    for names in (counts.obs_names, counts.var_names):
        digest.update(pd.util.hash_pandas_object(names).to_numpy().tobytes())
    for row in np.linspace(0, counts.n_obs - 1, _PROBES).astype(int).tolist():
        for name in ALLELES:
            reads = counts.layers[name][row : row + 1]
            digest.update(np.asarray(reads.toarray() if hasattr(reads, "toarray") else reads).tobytes())
    return digest.hexdigest()
