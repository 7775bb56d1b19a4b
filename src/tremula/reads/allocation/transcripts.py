"""A diploid transcriptome: which gene and allele each transcript belongs to."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from tremula.counts import ALLELES
from tremula.errors import InputError, listing
from tremula.genome.reference import NO_VARIANT, TRANSCRIPT_TABLE, read_reference
from tremula.io.tables import read_frame
from tremula.reads.bam import Alignments
from tremula.reads.insertions import Insertions, in_transcripts, unknown
from tremula.stats.kernel import Array

_COLUMNS = ["transcript", "gene", "allele"]


@dataclass(frozen=True)
class Transcriptome:
    """Transcripts in the order of their genes, and within one a1's before a2's.

    Attributes
    ----------
    copy
        For each transcript, twice its gene's row in `var`, plus 1 on a2.
    twin
        For each transcript, the same isoform on the other allele; or itself, if the alleles' isoforms do not pair up.
    telling
        For each gene, whether a read that fits only one allele says something about their expression.
    """

    names: pd.Index
    copy: Array
    twin: Array
    var: pd.DataFrame
    telling: Array
    alleles: tuple[str, str]
    phased_across_features: bool
    source: Path
    insertions: Insertions

    def numbers_in(self, alignments: Alignments) -> Array:
        """The transcript that each of a file's contigs is."""
        contigs = pd.Index(list(alignments.header.contigs))
        numbers: Array = self.names.get_indexer(contigs).astype(np.int32)
        if (numbers < 0).any():
            raise InputError(
                f"{alignments.path} was aligned to {listing(contigs[numbers < 0], 3)}, which {self.source} does not "
                f"list among its transcripts ({listing(self.names, 2)}). Align to that diploid transcriptome."
            )
        if len(numbers) < len(self.names):
            raise InputError(
                f"{self.source} lists {listing(self.names.difference(contigs), 3)}, which {alignments.path} was not "
                "aligned to, so that no read could fit them. Align to all of the transcripts, or list only the others."
            )
        return numbers


def from_reference(folder: Path) -> Transcriptome:
    reference = read_reference(folder)
    var = reference.genes.rename_axis(None)
    telling = (var["comparable"] & (var["status"] != NO_VARIANT)).to_numpy(bool)
    table, var = _read(folder / TRANSCRIPT_TABLE), var.drop(columns="comparable")
    found = _arranged(table, var, telling, ALLELES, reference.alleles, reference.phased_across_features, folder)
    return replace(found, insertions=in_transcripts(reference, found.names))


def from_table(path: Path) -> Transcriptome:
    table = _read(path)
    alleles = sorted(set(table["allele"]))
    if len(alleles) != 2:
        raise InputError(f"{path} must name two alleles in its column 'allele', but has {listing(alleles)}.")
    var, pair = pd.DataFrame(index=pd.Index(table["gene"].unique())), (alleles[0], alleles[1])
    found = _arranged(table, var, np.ones(len(var), bool), pair, pair, True, path)
    if not found.telling.any():
        raise InputError(
            f"In {path}, no gene has as many transcripts on {pair[0]} as on {pair[1]}. Give a gene the same name on "
            f"both alleles; its genes are {listing(var.index, 4)}."
        )
    return found


def _read(path: Path) -> pd.DataFrame:
    table = read_frame(path, _COLUMNS).astype(object).fillna("").drop_duplicates()
    if (blank := (table == "").any(axis=1)).any():
        raise InputError(f"{path} has a row with a gap: {listing(table[blank].iloc[0])}. Fill all three columns.")
    if (repeated := table["transcript"].duplicated()).any():
        raise InputError(
            f"{path} gives {listing(table['transcript'][repeated], 3)} more than one gene or allele. Each allele's "
            "copy of a transcript needs its own name, as in the alignments."
        )
    return table


def _arranged(
    table: pd.DataFrame,
    var: pd.DataFrame,
    telling: Array,
    codes: tuple[str, str],
    alleles: tuple[str, str],
    phased: bool,
    source: Path,
) -> Transcriptome:
    table = table.assign(copy=2 * var.index.get_indexer(table["gene"]) + (table["allele"] == codes[1]))
    table = table.sort_values(["copy", "transcript"])
    copy = table["copy"].to_numpy(np.int32, copy=True)
    first, second = np.bincount(copy, minlength=2 * len(var)).reshape(-1, 2).T
    shift = np.where(first == second, first, 0)[copy >> 1]
    twin = np.arange(len(copy)) + np.where(copy & 1, -shift, shift)
    names = pd.Index(table["transcript"])
    return Transcriptome(
        names, copy, twin, var, telling & (first == second), alleles, phased, source, unknown(len(names))
    )
