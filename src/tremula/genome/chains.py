"""Chain files, in UCSC's format, and the regions that they carry over to a haplotype."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from tremula.errors import InputError
from tremula.genome.contigs import match_contigs
from tremula.genome.haplotype import SUFFIXES, Chain
from tremula.io.lines import lines_of
from tremula.notes import note


def chain_lines(chain: Chain, contig: str, lifted_contig: str, number: int) -> bytes:
    """One contig's entry."""
    sides, gaps = [], []
    for name, length, start in (
        (contig, chain.length, chain.start),
        (lifted_contig, chain.lifted_length, chain.lifted_start),
    ):
        end = start + chain.size
        sides.append(f"{name} {length} + {start[0]} {end[-1]}")
        gaps.append(start[1:] - end[:-1])
    header = f"chain {chain.size.sum()} {sides[0]} {sides[1]} {number}\n"
    blocks = map("{} {} {}\n".format, chain.size[:-1].tolist(), *(gap.tolist() for gap in gaps))
    return f"{header}{''.join(blocks)}{chain.size[-1]}\n\n".encode()


def read_chains(path: Path) -> dict[str, Chain]:
    """What `chain_lines` wrote, by the reference's contig."""
    chains = {}
    for entry in filter(None, path.read_text("utf-8").split("\n\n")):
        header, _, numbers = entry.partition("\n")
        _, _, contig, length, _, start, _, _, lifted_length, _, lifted_start, _, _ = header.split()
        size, *gaps = np.fromstring(f"{numbers} 0 0", np.int64, sep=" ").reshape(-1, 3).T
        here, there = (
            np.cumsum(np.append(int(first), (size + gap)[:-1]))
            for first, gap in zip((start, lifted_start), gaps, strict=True)
        )
        chains[contig] = Chain(here, there, size.copy(), int(length), int(lifted_length))
    return chains


def read_regions(path: Path) -> pd.DataFrame:
    """A BED file's ``chrom``, ``start`` and ``end``, and as ``rest`` the text that follows them."""
    rows = []
    for number, line in enumerate(lines_of(path), 1):
        if not line.strip() or line.startswith(("#", "track ", "browser ")):
            continue
        chrom, start, end, rest = [*line.strip().split(maxsplit=3), "", "", ""][:4]
        if not (start.isdecimal() and end.isdecimal() and int(start) <= int(end)):
            raise InputError(f"Line {number:,} of {path} is not a chromosome, a start and an end. Give a BED file.")
        rows.append((chrom, int(start), int(end), rest and f"\t{rest}"))
    if not rows:
        raise InputError(f"{path} has no regions. Give a BED file that has some.")
    return pd.DataFrame(rows, columns=["chrom", "start", "end", "rest"])


def lift_regions(regions: pd.DataFrame, chains: tuple[Mapping[str, Chain], ...], source: str) -> pd.DataFrame:
    """Each region on each haplotype that has some of it."""
    names = match_contigs(regions["chrom"].unique(), {**chains[0], **chains[1]}, source, "the genome")
    parts, deleted = [], 0
    for suffix, by_contig in zip(SUFFIXES, chains, strict=True):
        for contig, part in regions.groupby(regions["chrom"].map(names), sort=False):
            if contig in by_contig:
                start, end = by_contig[contig].lift(part["start"].to_numpy(), part["end"].to_numpy())
                kept = (end > start) | (part["start"] == part["end"])
                parts.append(part.assign(chrom=contig + suffix, start=start, end=end)[kept])
                deleted += (~kept).sum()
    if (absent := (~regions["chrom"].isin(names)).sum()) or deleted:
        note(
            f"Of {len(regions):,} regions in {source}, {absent:,} are on contigs that the genome lacks, "
            f"and {deleted:,} are missing from a haplotype."
        )
    return pd.concat(parts)
