"""The pass over a BAM that gives each molecule its class."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from tempfile import TemporaryFile

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tremula.errors import InputError
from tremula.reads import fates, records
from tremula.reads.allocation.classes import BOTH, Classes, Distinct, Sets, commonest, distinct, link
from tremula.reads.allocation.transcripts import Transcriptome
from tremula.reads.bam import Alignments
from tremula.reads.genes import NONE
from tremula.reads.hashing import table_size
from tremula.reads.hits import HIT, TAGS, check_ties, list_hits, rank
from tremula.reads.library import Library
from tremula.reads.molecules import VOTE, label
from tremula.reads.options import Allocating
from tremula.reads.records import Batch
from tremula.reads.samples import Sample
from tremula.reads.screening import screen
from tremula.reads.spool import Spool
from tremula.stats.kernel import Array, kernel

LONGEST_FRAGMENT = 2000
_HOPELESS = -(10**6)  # the score of an alignment to the wrong strand


@dataclass
class Collecting:
    """What all BAMs share. `classes` and `fragments`, a histogram of lengths, grow with each."""

    transcriptome: Transcriptome
    library: Library
    options: Allocating
    threads: int
    classes: Classes = field(default_factory=Classes)
    fragments: Array = field(default_factory=lambda: np.zeros(LONGEST_FRAGMENT + 1, np.int64))
    _known: tuple[object, Array] = field(default_factory=lambda: (None, np.empty(0)))  # contigs, and their numbers

    def collect(self, alignments: Alignments, sample: Sample) -> None:
        """Fill the sample's account, and its spool with one vote a molecule, whose column is its class."""
        votes = self._fragments(alignments, sample)
        for part in self._molecules(votes) if self.library.umi_tag else votes:
            sample.spool.add(*sample.sort(part))

    def _fragments(self, alignments: Alignments, sample: Sample) -> Iterator[Array]:
        if alignments.header.contigs is not self._known[0]:
            self._known = alignments.header.contigs, self.transcriptome.numbers_in(alignments)
        numbers, rules = self._known[1], self.library.rules(self.options)
        contigs, unused = np.arange(len(numbers), dtype=np.int32), np.zeros(len(numbers), np.int32)
        insertions = self.transcriptome.insertions.of(numbers)

        def work(batch: Batch) -> tuple[Array, Array, Array]:
            screened, fields = screen(batch, rules, sample.cells), batch.records
            if ((fields["name_length"] == 1) & (batch.data[fields["name_at"]] == ord("*"))).any():
                raise InputError(f"The reads of {alignments.path} have no names to match their alignments by.")
            forward = (fields["flag"] & records.REVERSE == 0) == (fields["flag"] & records.SECOND_MATE == 0)
            fits = (forward == (self.library.direction > 0)) | (self.library.direction == 0)
            contig = np.where(fits, contigs.take(fields["contig"]), np.int32(NONE))
            hits = list_hits(batch, screened, contig, numbers, unused, insertions.begun_in(batch), 0)
            hits["score"][hits["gene"] < 0] = _HOPELESS
            sizes = np.where(fields["flag"] & records.PAIRED, fields["insert"], fields["length"])
            sizes = sizes[(screened.fate == fates.COUNTED) & (sizes > 0) & (sizes <= LONGEST_FRAGMENT)]
            return hits, fates.tally_fates(screened.fate), np.bincount(sizes, minlength=LONGEST_FRAGMENT + 1)

        with TemporaryFile() as file:
            reads, says_ties = Spool(file, HIT), False
            for hits, account, sizes in alignments.map(work, tags=[*self.library.tags, *TAGS], threads=self.threads):
                reads.add(hits, hits["read"] >> 8)  # mates differ in bit 7
                sample.account += account
                sample.check_cells(sample.account)
                self.fragments += sizes
                says_ties = says_ties or bool(hits["reported"].any())
            screened, sample.account[fates.COUNTED] = sample.account.copy(), 0
            for votes, found, account in reads.map(self._classify, self.threads):
                votes["column"] = self.classes.number(found)
                sample.account += account
                yield votes
            check_ties(alignments.path, screened, says_ties or bool(sample.account[fates.SECONDARY]))

    def _classify(self, hits: Array) -> tuple[Array, Distinct, Array]:
        """A vote for each fragment, the transcripts that most of its mates fit best, and the records' fates."""
        transcriptome = self.transcriptome
        first, seen, tied = rank(hits)
        fragment, leaders, mates = _join_mates(hits, first)
        best = tied & (hits["gene"] >= 0) & (leaders[fragment] >= 0)
        # An alignment that the file leaves out may be to the other allele. An `extra` one is treated alike.
        unsure = np.flatnonzero(best & ((hits["reported"] > seen[first]) | hits["extra"]))
        read = np.append(first[best], first[unsure]).astype(np.int64)
        pairs = np.sort(read << 32 | np.append(hits["gene"][best], transcriptome.twin[hits["gene"][unsure]]))
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]  # a repeat lets a read fit one transcript twice
        owners, sets = commonest(fragment[pairs >> 32], pairs & 0xFFFFFFFF)
        found, votes = distinct(sets), np.zeros(len(owners), VOTE)
        for name in ("cell", "molecule"):
            votes[name] = hits[name][leaders[owners]]

        links = link(found.sets, transcriptome.copy)
        shows = np.bincount(links.genes.owners, (links.sides != BOTH) & transcriptome.telling[links.genes.members]) > 0
        account = np.zeros(len(fates.FATES), np.int64)
        np.add.at(account, np.where(shows[found.inverse], fates.ALLELIC, fates.COUNTED), mates[owners])
        account[fates.NO_GENE] = mates.sum() - account.sum()
        account[fates.SECONDARY] = hits["primary"].sum() - mates.sum()  # Bowtie marks none
        return votes, found, account

    def _molecules(self, fragments: Iterator[Array]) -> Iterator[Array]:
        """Fragments are one molecule if they share a cell, a UMI and a gene."""
        with TemporaryFile() as file:
            spool = Spool(file, VOTE)
            for votes in fragments:
                spool.add(votes, votes["cell"] if self.library.merge_umis else votes["cell"] ^ votes["molecule"])
            classes = self.classes.sets()
            genes = link(classes, self.transcriptome.copy).genes
            for votes, found in spool.map(lambda part: self._join(part, classes, genes), self.threads):
                votes["column"] = self.classes.number(found)
                yield votes

    def _join(self, votes: Array, classes: Sets, genes: Sets) -> tuple[Array, Distinct]:
        own = genes.take(votes["column"])
        by_gene = votes[own.owners]
        by_gene["column"] = own.members
        ends = own.owners, len(votes) + label(by_gene, self.library.merge_umis)
        graph = coo_array((np.ones(len(by_gene), bool), ends), shape=(len(votes) + len(by_gene),) * 2)
        molecule = connected_components(graph, directed=False)[1][: len(votes)]
        fitted = classes.take(votes["column"])
        numbers, sets = commonest(molecule[fitted.owners], fitted.members)
        joined = votes[np.unique(molecule, return_index=True)[1]]
        joined["molecule"] = joined["molecule"] ^ numbers << 32
        return joined, distinct(sets)


@kernel
def _join_mates(hits: Array, first: Array) -> tuple[Array, Array, Array]:
    """Each hit's fragment; and for each fragment a primary hit, or -1, and the number of mates that have one."""
    size = len(hits)
    slots, fragment = np.full(table_size(size), -1, np.int32), np.empty(size, np.int32)
    leaders, mates, counted = np.full(size, -1, np.int32), np.zeros(size, np.int64), np.zeros(size, np.bool_)
    for i in range(size):
        if first[i] == i:
            name = hits[i].read | records.SECOND_MATE
            at = name >> 20 & (len(slots) - 1)
            while slots[at] >= 0 and hits[slots[at]].read | records.SECOND_MATE != name:
                at = (at + 1) & (len(slots) - 1)
            if slots[at] < 0:
                slots[at] = i
            fragment[i] = slots[at]
        fragment[i] = fragment[first[i]]
        if hits[i].primary and not counted[first[i]]:
            counted[first[i]], leaders[fragment[i]] = True, i
            mates[fragment[i]] += 1
    return fragment, leaders, mates
