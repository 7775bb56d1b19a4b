"""What every way of counting does with each BAM: from its reads' votes to its rows of the matrix."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.counts import allele_names, make_counts
from tremula.errors import InputError, listing
from tremula.io.lines import check_file
from tremula.io.tools.files import sample_names
from tremula.notes import note
from tremula.reads import fates
from tremula.reads.bam import Alignments
from tremula.reads.barcodes import Cells, numbered, read_barcodes, smallest_cell
from tremula.reads.entries import ENTRY, add_totals, fill, matrices, move_rows
from tremula.reads.library import Library
from tremula.reads.molecules import VOTE, buckets_of, tally
from tremula.reads.spool import Spool
from tremula.stats.kernel import Array

_PATIENCE = 500_000  # mapped reads in none of the cells, after which the rest are not waited for
_REMEDIES = {
    fates.DUPLICATE: "Add --keep-duplicates.",
    fates.LOW_MAPQ: "Lower --min-mapq.",
    fates.NO_BARCODE: "Name the right tag with --cell-tag.",
    fates.UNLISTED: "Check that --barcodes is for this library, and for --cell-tag.",
    fates.NO_UMI: "Name the right tag with --umi-tag.",
    fates.NO_GENE: "Check that the genes are for this genome build, and check --strand and --introns.",
}


class Source(NamedTuple):
    """A BAM; its listed barcodes, each with the number of its individual; and the individual of all other reads."""

    name: str
    path: Path
    barcodes: dict[str, int] | None
    donor: int


def list_sources(paths: list[Path], barcodes: Sequence[Path]) -> list[Source]:
    """The BAMs with their lists of barcodes, as if of one individual."""
    for path in paths:
        check_file(path)
    if barcodes and len(barcodes) != len(paths):
        raise InputError(f"Give --barcodes once for each of the {len(paths)} BAMs, in their order.")
    lists = [dict.fromkeys(read_barcodes(path), 0) for path in barcodes]
    return [Source(name, paths[k], lists[k] if lists else None, 0) for k, name in enumerate(sample_names(paths))]


def largest(sources: list[Source], fasta: Path | None) -> Alignments:
    """The file that tells most about the library: one cell of a plate may have no reads at all."""
    return Alignments(max((source.path for source in sources), key=lambda path: path.stat().st_size), fasta=fasta)


class Sample:
    """One BAM while it is counted."""

    def __init__(self, source: Source, library: Library, spool: Spool) -> None:
        self.source, self.library, self.spool = source, library, spool
        self.cells = Cells(source.barcodes)
        self.account = np.zeros(len(fates.FATES), np.int64)

    def sort(self, votes: Array) -> tuple[Array, Array]:
        """The arguments of ``spool.add``."""
        return votes, buckets_of(votes, 0 if self.library.cell_tag or self.library.merge_umis else 63)

    def check_cells(self, account: Array, patience: int = _PATIENCE) -> None:
        """Raise if `patience` reads have come, and none had a cell and a UMI."""
        untagged = account[fates.NO_BARCODE : fates.NO_UMI + 1]
        if untagged.sum() >= patience and not account[fates.NO_GENE :].any():
            reason = fates.NO_BARCODE + int(np.flatnonzero(untagged)[-1])
            examples = f" The list has {listing(self.source.barcodes, 2)}." if self.source.barcodes else ""
            raise InputError(
                f"No read of {self.source.path} has both a cell and a molecule to count for. {fates.describe(account)} "
                f"Reads have the tags {listing(self.library.seen, 40)}.{examples} {_REMEDIES[reason]}"
            )


@dataclass
class Table:
    """The rows of all BAMs so far."""

    library: Library
    threads: int
    obs: list[pd.DataFrame] = field(default_factory=list)
    entries: list[Array] = field(default_factory=list)
    accounts: dict[str, Array] = field(default_factory=dict)
    molecules: Counter[str] = field(default_factory=Counter)
    rows: int = 0

    @contextmanager
    def sample(self, source: Source) -> Iterator[Sample]:
        """Yield a sample to fill with votes, and then add its rows."""
        with TemporaryFile() as file:
            yield (sample := Sample(source, self.library, Spool(file, VOTE)))
            sample.check_cells(sample.account, patience=1)
            self.accounts[source.name] = sample.account
            self._add(sample)

    def _add(self, sample: Sample) -> None:
        source, names = sample.source, sample.cells.names if self.library.cell_tag else {0: sample.source.name}
        hashes = list(names) if source.barcodes else sorted(names, key=names.__getitem__)
        index = np.array(hashes, np.int64)
        slots, numbers = numbered(index)

        def count(votes: Array) -> tuple[Array, dict[str, int]]:
            tallies = tally(votes, self.library.merge_umis)
            entries = np.empty(len(tallies), ENTRY)
            events = fill(entries, tallies, slots, numbers)
            return entries, dict(zip(("outvoted", "undecided", "merged"), events, strict=True))

        parts, sizes = [], np.zeros(len(index))
        for entries, events in sample.spool.map(count, self.threads):
            parts.append(entries)
            add_totals(entries, sizes)
            self.molecules.update(events)
        kept = np.ones(len(index), bool)
        if self.library.cell_tag and not source.barcodes and len(sizes):
            kept = sizes >= max(smallest := smallest_cell(sizes), 1)
            self.molecules.update({"in empty droplets": int(sizes[~kept].sum())})
            if not kept.all():
                note(
                    f"{source.path.name}: {kept.sum():,} barcodes are taken for cells. The other {(~kept).sum():,}, "
                    f"each with fewer than {max(np.ceil(smallest), 1):,.0f} molecules, are left out as empty "
                    f"droplets, with {sizes[~kept].sum():,.0f} molecules in all. --barcodes names the cells exactly."
                )
        if source.barcodes and (silent := np.count_nonzero(sizes == 0)) > len(sizes) / 2:
            note(
                f"{silent:,} of the {len(sizes):,} barcodes listed for {source.path.name} have no counts. Two "
                "libraries share a few barcodes by chance: check that the list is for this one.",
                attention=True,
            )
        rows = np.where(kept, self.rows + np.cumsum(kept) - 1, -1)
        self.entries += [entries[: move_rows(entries, rows)] for entries in parts]
        cells = [names[cell] for cell in index[kept].tolist()]
        donors = [source.barcodes[cell] for cell in cells] if source.barcodes else source.donor
        self.obs.append(pd.DataFrame({"library": source.name, "donor": donors}, index=pd.Index(cells, dtype=str)))
        self.rows += len(cells)

    def cells(self, individuals: list[str]) -> pd.DataFrame:
        """``obs``. The sample is the donor where there are several, or else the BAM where barcodes come in several."""
        rows = pd.concat(self.obs)
        obs = pd.DataFrame(index=rows.index)
        if self.library.cell_tag and len(self.obs) > 1:
            obs["sample"] = obs["library"] = pd.Categorical(rows["library"])
            if not obs.index.is_unique:
                obs.index = pd.Index([f"{name}_{cell}" for cell, name in rows["library"].items()])
        if len(individuals) > 1:
            obs["sample"] = pd.Categorical.from_codes(rows["donor"], individuals).remove_unused_categories()
        return obs

    @property
    def account(self) -> Array:
        return sum(self.accounts.values(), np.zeros(len(fates.FATES), np.int64))

    def check_alleles(self, shown: bool) -> None:
        """Raise with the likeliest cause, unless some molecule has `shown` an allele."""
        if not shown:
            likeliest = fates.DUPLICATE + int(np.argmax(self.account[fates.DUPLICATE :]))
            remedy = _REMEDIES.get(likeliest, "Check that the variants are for these samples and this genome build.")
            raise InputError(
                f"Nothing was counted: no molecule in {listing(self.accounts, 3)} shows an allele. "
                f"{fates.describe(self.account)} {remedy}"
            )

    def counts(self, entries: Array, var: pd.DataFrame, individuals: list[str], **record: Any) -> AnnData:
        """COUNTS from entries; see `recorded`."""
        a1, a2, total = matrices(entries, (self.rows, len(var)), ("a1", "a2", "total"), self.threads)
        if entries["block"].any():  # UMIs may merge in the gene as a whole that stay apart in one block of it
            total = total.maximum(a1 + a2)
        return self.recorded(a1, a2, total, var, individuals, **record)

    def recorded(
        self, a1: Any, a2: Any, total: Any, var: pd.DataFrame, individuals: list[str], **record: Any
    ) -> AnnData:
        """COUNTS, with the account of every record."""
        self.check_alleles(bool(a1.nnz or a2.nnz))
        obs, kind = self.cells(individuals), "umis" if self.library.umi_tag else "reads"
        counts = make_counts(a1, a2, total=total, obs=obs, var=var, molecules=kind, copy=False, **record)  # type: ignore[arg-type]
        counts.uns["tremula"]["counting"] = {
            "records": pd.DataFrame(list(self.accounts.values()), list(self.accounts), list(fates.FATES)),
            "molecules": dict(self.molecules),
            "cell_tag": self.library.cell_tag or "none",
            "umi_tag": self.library.umi_tag or "none",
            "strand": self.library.strand,
        }
        self._report()
        _add_background(counts)
        return counts

    def _report(self) -> None:
        note(fates.describe(self.account))
        if empty := [name for name, own in self.accounts.items() if not own[fates.ALLELIC]]:
            note(f"No read of {listing(empty, 3)} shows an allele.", attention=True)
        if self.molecules["outvoted"] or self.molecules["undecided"]:
            note(
                f"Molecules that show both alleles: {self.molecules['outvoted']:,} go to the better supported one, "
                f"and {self.molecules['undecided']:,} to neither."
            )
        if self.molecules["merged"]:
            note(f"{self.molecules['merged']:,} UMIs were merged with one that differs in one base.")

    def take_entries(self) -> Array:
        """All entries, which the table then forgets."""
        entries = np.empty(sum(map(len, self.entries)), ENTRY)
        stop = len(entries)
        while self.entries:
            part = self.entries.pop()
            entries[stop - len(part) : stop].view(np.int32)[:] = part.view(np.int32)  # as words, it is one copy
            stop -= len(part)
        return entries


def opened(sources: list[Source], first: Alignments, fasta: Path | None) -> Iterator[tuple[Source, Alignments]]:
    """Each source with its file, which for the first is already open."""
    for source in sources:
        yield source, first if source.path == first.path else Alignments(source.path, fasta=fasta)


def _add_background(counts: AnnData) -> None:
    """Record the typical ratio: the median over columns with 20 molecules, or else that of all molecules."""
    a1, a2 = (np.asarray(counts.layers[name].sum(axis=0, dtype=float)).ravel() for name in ("a1", "a2"))
    deep = a1 + a2 >= 20
    ratio = float(np.median(a1[deep] / (a1 + a2)[deep]) if deep.sum() >= 20 else a1.sum() / (a1 + a2).sum())
    counts.uns["tremula"]["counting"]["background_ratio"] = ratio
    odd = deep.sum() >= 20 and abs(ratio - 0.5) > 0.1
    note(
        f"The background ratio, the typical share of {allele_names(counts)[0]}, is {ratio:.3f}."
        + (" That is far from 0.5: check the genotypes, and the samples for contamination." if odd else ""),
        attention=bool(odd),
    )
