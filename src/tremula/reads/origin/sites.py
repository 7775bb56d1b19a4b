"""The default classifier: a likelihood ratio over the sites that tell the parents apart.

A site weighs the same for either parent, and a base's error rate is the same under both. Matching a parent where
nothing is known of the other counts for nothing. So neither a library's quality nor a gene's expression is evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy.special import expit

from tremula.reads.origin.collation import FOLDS, Describe, Fragments, narrow, shuffled
from tremula.reads.origin.differences import MARGIN, Reads, is_base, quality
from tremula.reads.origin.genotypes import DOUBT, SiteTable
from tremula.reads.origin.library import Library
from tremula.reads.positions import Axis, Positions, first_from
from tremula.reads.records import ALIGNED, ON_CONTIG, ON_READ, PAIRED, REVERSE, base, block, clips, operation
from tremula.stats.kernel import Array, kernel

# A row's values: hundredths of a nat for parent 1; the percentages of bases that the other parent's reads cover, and
# the own parent's; the summed quality of all that does not fit; the first and last aligned cycle; gaps, plus 128 times
# those at no site; then marks. A mark is a mismatch: its cycle modulo 512, half of its quality in 5 bits, and a bit
# that says whether it lies at a site.
_EVIDENCE, _KNOWN, _OWN, _MISFIT, _FIRST, _LAST, _GAPS, _MARKS, _END = *range(8), 16
_ERROR = np.minimum(10 ** (-np.arange(256) / 10) + 0.0005, 0.75)
_FIDELITY = (1 - 4 * _ERROR / 3) / (1 - 2 * _ERROR / 3)  # right minus wrong, among bases that are either allele
_GAP_QUALITY, _CLIP_QUALITY = 20, 8
_MATE_UNMAPPED, _MATE_REVERSE = 0x8, 0x20
_NEAR = 10  # aligners may place one gap this far apart
_DAMPING = 5.0  # nats beyond which mismatches count less and less, since one alignment may be to a paralogue
_IF_MIXED = 90  # the percentage of a read that counts as known, at most, if it passes a mixed site
_LEAST_UNKNOWN = 0.1  # lets the references break ties, as for a gap too near a read's end to be seen


def _nothing() -> list[SiteTable]:
    return [
        SiteTable(*(np.zeros(0, kind) for kind in (np.int64, np.int8, np.int8, np.float32, bool, np.int64, np.int64)))
    ] * 2


@dataclass(frozen=True)
class Sites:
    """With no arguments, it knows nothing of the parents but their references.

    Attributes
    ----------
    tables, doubts
        For each reference. See `SiteTable` and `Genotyper.doubt`.
    scale, stray
        The calibration: a factor on the log odds, and the share of reads that are wrong however sure they look.
    unseen_scale
        The factor, in its place, on what the references say where the parents' reads say nothing.
    """

    name: ClassVar[str] = "sites"
    tables: Sequence[SiteTable] = field(default_factory=_nothing)
    doubts: tuple[float, float] = (DOUBT, DOUBT)
    scale: float = 1.0
    stray: float = 0.0
    unseen_scale: float = 1.0

    def describer(self, library: Library) -> Describe:
        return by_fold(library, [[table] for table in self.tables], 0)

    def probability(self, fragments: Fragments, *, unseen: bool = False) -> Array:
        """Of parent 1. If `unseen`, as for a gene that the parents did not express."""
        cost = [-np.log(doubt + (1 - doubt) * (1 - _FIDELITY) / (1 + _FIDELITY)) for doubt in self.doubts]
        odds = _log_odds(fragments.rows, fragments.slots, np.array(cost), unseen, self.scale, self.unseen_scale)
        return np.asarray(0.5 + (1 - 2 * self.stray) * (expit(odds) - 0.5))

    def arrays(self) -> dict[str, Array]:
        tables = {f"{name}{k}": x for k, table in enumerate(self.tables) for name, x in table._asdict().items()}
        return tables | {
            "numbers": np.array([*self.doubts, self.scale, self.stray]),
            "unseen_scale": np.array([self.unseen_scale]),
        }

    @staticmethod
    def from_arrays(arrays: dict[str, Array]) -> "Sites":
        """Raises `ValueError` unless the kernels can trust them."""
        tables = [SiteTable(*(arrays[f"{name}{side}"] for name in SiteTable._fields)) for side in (0, 1)]
        for table in tables:
            alike = [(x.dtype, x.ndim) for x in table] == [(x.dtype, 1) for x in _nothing()[0]]
            if not alike or len({len(x) for x in table[:-2]}) > 1 or len(table.known) % 2 or len(table.own) % 2:
                raise ValueError("its sites are malformed")
            if any((np.diff(places) < 0).any() for places in (table.places, table.known, table.own)):
                raise ValueError("its sites are out of order")
        first, second, scale, stray = arrays["numbers"].tolist()
        (unseen_scale,) = arrays.get("unseen_scale", np.array([scale])).tolist()
        return Sites(tables, (first, second), scale, stray, unseen_scale)


def by_fold(library: Library, tables: Sequence[Sequence[SiteTable]], seed: int) -> Describe:
    """Describe reads by one table for each side, or by that of their fold. The folds lie end to end on one axis."""
    laid = []
    for axis, folds in zip(library.axes, tables, strict=True):
        shifts, whole = axis.size * np.arange(len(folds)), Axis({"": axis.size * len(folds)})
        moved = [
            table._replace(places=table.places + shift, known=table.known + shift, own=table.own + shift)
            for table, shift in zip(folds, shifts, strict=True)
        ]
        table = SiteTable(*map(np.concatenate, zip(*moved, strict=True)))
        cuts = np.sort(np.append(table.known, table.own))
        inside = np.column_stack([np.searchsorted(edges, cuts) % 2 for edges in (table.known, table.own)])
        inside = np.pad(inside, ((0, 1), (0, 0))).astype(np.uint8)
        laid.append((np.resize(shifts, FOLDS), table, whole.index(table.places), whole.index(cuts), inside))

    def describe(side: int, reads: Reads, rows: Array) -> None:
        shifts, table, sites, cuts, inside = laid[side]
        shifts = shifts[shuffled(rows["key"].copy(), seed) % FOLDS]
        _cover(reads, shifts, cuts, inside, rows)
        _weigh_sites(reads, shifts, table, sites, rows)
        _mark_differences(reads, shifts, table, sites, rows)

    return describe


@kernel
def _nats(contrast: float, fidelity: float) -> float:
    """For parent 1, of a read with the other allele."""
    return np.log((1 + contrast * fidelity) / (1 - contrast * fidelity))  # type: ignore[no-any-return]


@kernel
def _cover(reads: Reads, shifts: Array, cuts: Positions, inside: Array, rows: Array) -> None:
    """`inside` says of the piece that ends at each cut whether the other parent has reads there, and the own."""
    data, records, places, (edges, bins) = reads.data, reads.records, reads.places, cuts
    for i in range(len(rows)):
        place, aligned, known, own = places[i] + shifts[i], 0, 0, 0
        for k in range(records[i].operations if places[i] >= 0 else 0):
            kind, span = operation(data, records[i].cigar_at, k)
            if ALIGNED >> kind & 1:
                at, piece, aligned = place, first_from(edges, bins, place + 1), aligned + span
                while at < place + span:
                    bases = min(edges[piece], place + span) - at
                    known, own = known + bases * inside[piece, 0], own + bases * inside[piece, 1]
                    at, piece = at + bases, piece + 1
            place += span * (ON_CONTIG >> kind & 1)
        percent = 100.001 / max(aligned, 1)
        rows[i]["values"][_KNOWN], rows[i]["values"][_OWN] = known * percent, own * percent


@kernel
def _weigh_sites(reads: Reads, shifts: Array, table: SiteTable, sites: Positions, rows: Array) -> None:
    """The evidence of the sites within aligned blocks."""
    data, records, places, (at, bins) = reads.data, reads.records, reads.places, sites
    _, reference, other, contrast, mixed, _, _ = table
    for i in range(len(rows)):
        record, row, place, offset, evidence = records[i], rows[i], places[i] + shifts[i], 0, 0.0
        k = 0
        while places[i] >= 0 and k < record.operations:
            kind, span, k = block(data, record.cigar_at, k, record.operations)
            s = first_from(at, bins, place) if ALIGNED >> kind & 1 else len(at) - 1
            while at[s] < place + span:
                if reference[s]:
                    shown = base(data, record.bases_at, offset + at[s] - place) or reference[s]  # 0 is "="
                    fidelity = _FIDELITY[quality(data, record.qualities_at, offset + at[s] - place)]
                    evidence += (int(shown == other[s]) - int(shown == reference[s])) * _nats(contrast[s], fidelity)
                elif place + MARGIN <= at[s] < place + span - MARGIN:
                    evidence -= _nats(contrast[s], _FIDELITY[_GAP_QUALITY])
                if mixed[s]:
                    row["values"][_KNOWN] = min(row["values"][_KNOWN], _IF_MIXED)
                s += 1
            place += span * (ON_CONTIG >> kind & 1)
            offset += span * (ON_READ >> kind & 1)
        row["values"][_EVIDENCE] = narrow(round(100 * evidence))


@kernel
def _mates_stretch(records: Array, i: int) -> tuple[int, int]:
    """Where a forward read's reverse mate lies, from the read's own start. For other reads, nowhere."""
    record = records[i]
    facing = record.flag & (PAIRED | REVERSE | _MATE_UNMAPPED | _MATE_REVERSE) == PAIRED | _MATE_REVERSE
    start = record.mate_start - record.start
    return (start, min(start, 0) + abs(record.insert)) if facing and record.mate_contig == record.contig else (0, 0)


@kernel
def _mark_differences(reads: Reads, shifts: Array, table: SiteTable, sites: Positions, rows: Array) -> None:
    """What does not fit the reference, by cycle, so that two alignments can be compared; and the evidence of gaps.

    An error of the reference shows in both of two overlapping mates, so there the forward mate's marks cost nothing.
    """
    data, records, _, places, differences, firsts = reads
    (at, bins), reference, other, contrast = sites, table.reference, table.other, table.contrast
    for i in range(len(rows)):
        if places[i] < 0:
            continue
        row, backward = rows[i], records[i].flag & REVERSE
        before, after, hidden, length = clips(data, records[i].cigar_at, records[i].operations)
        misfit, gaps, mark = 20 * (min(before, 1) + min(after, 1)) + 3 * (before + after), 0, _MARKS
        mate_start, mate_end = _mates_stretch(records, i)
        for d in range(firsts[i], firsts[i + 1]):
            found = differences[d]
            place, reach, listed = found.place + shifts[i], _NEAR * (found.gap != 0), False
            s = first_from(at, bins, place - reach)
            while at[s] <= place + reach and not listed:
                if found.gap:
                    listed = reference[s] == 0 and other[s] == min(max(found.gap, -127), 127)
                else:
                    listed = reference[s] != 0
                s += 1
            misfit += min(found.quality, 30)
            twice = mate_start <= found.place - places[i] < mate_end
            if found.gap:
                evidence = round(100 * _nats(contrast[s - 1], _FIDELITY[_GAP_QUALITY])) if listed else 0
                row["values"][_EVIDENCE] = narrow(row["values"][_EVIDENCE] + evidence)
                gaps += 0 if twice else 1 if listed else 129
            elif mark < _END and is_base(found.read) and found.quality > 1:
                cycle = length - 1 - hidden - found.offset if backward else hidden + found.offset
                grade = min(found.quality >> 1, 31) if is_base(found.reference) else 1
                row["values"][mark], mark = (cycle & 511) << 6 | (1 if twice else grade << 1 | listed), mark + 1
        first, last = (after, before) if backward else (before, after)
        row["values"][_MISFIT], row["values"][_GAPS] = narrow(misfit), narrow(gaps)
        row["values"][_FIRST], row["values"][_LAST] = narrow(first), narrow(length - 1 - last)


@kernel
def _strayed(rows: Array, own: int, rival: int) -> bool:
    """Whether either parent's reads came here from a paralogue: on their own reference, this place has none.

    The other parent's reads of that paralogue stray too, so neither alignment's sites are then believed.
    """
    one, two = rows[own]["values"], rows[rival]["values"]
    return 2 * two[_OWN] < one[_KNOWN] or 2 * one[_OWN] < two[_KNOWN]  # type: ignore[no-any-return]


@kernel
def _against(rows: Array, own: int, rival: int, cost: Array, side: int, unseen: bool) -> float:
    """Nats against one reference, from what it lacks and the other has. A sequencing error fits neither."""
    mine, theirs, unseen = rows[own], rows[rival], unseen or _strayed(rows, own, rival)
    first, last = theirs["values"][_FIRST], theirs["values"][_LAST]
    early, late, total = mine["values"][_FIRST] > first, mine["values"][_LAST] < last, 0.0
    short = max(last, mine["values"][_LAST]) < 512
    for k in range(_MARKS, _END):
        mark = mine["values"][k]
        if mark == 0:
            break
        counts = (unseen or mark & 1 == 0) and (first <= mark >> 6 <= last or not short)
        for other in range(_MARKS, _END):
            counts &= theirs["values"][other] == 0 or theirs["values"][other] >> 6 != mark >> 6
        total += counts * cost[side, mark & 62]
    for k in range(_MARKS, _END if early or late else 0):  # a clip of bases that fit neither says nothing
        mark = theirs["values"][k]
        early &= mark == 0 or mark >> 6 >= mine["values"][_FIRST]
        late &= mark == 0 or mark >> 6 <= mine["values"][_LAST]
    gaps = (mine["values"][_GAPS] & 127) - (theirs["values"][_GAPS] & 127)
    gaps = max(gaps if unseen else min(gaps, mine["values"][_GAPS] >> 7), 0)
    return total + gaps * cost[side, _GAP_QUALITY] + (early + late) * cost[side, _CLIP_QUALITY]  # type: ignore[no-any-return]


@kernel
def _learned(rows: Array, own: int, rival: int) -> tuple[float, float]:
    """An alignment's nats from sites, and the share of it that is known."""
    if _strayed(rows, own, rival):
        return 0.0, 0.0
    return rows[own]["values"][_EVIDENCE] / 100, rows[own]["values"][_KNOWN] / 100


@kernel
def _log_odds(rows: Array, index: Array, cost: Array, unseen: bool, scale: float, unseen_scale: float) -> Array:
    odds = np.zeros(len(index))
    for i in range(len(index)):
        fresh = 0.0
        for mate in range(2):
            one, two = index[i, mate], index[i, 2 + mate]
            if min(one, two) < 0:
                only = max(one, two)
                if only >= 0 and not unseen and rows[only]["values"][_OWN]:
                    odds[i] += rows[only]["values"][_EVIDENCE] / 100
                continue
            nats = _against(rows, two, one, cost, 1, unseen) - _against(rows, one, two, cost, 0, unseen)
            if unseen:
                fresh += nats
                continue
            lead = rows[two]["values"][_MISFIT] - rows[one]["values"][_MISFIT]
            better, worse = (one, two) if lead > 0 else (two, one)
            (sure, known), (second, also_known) = _learned(rows, better, worse), _learned(rows, worse, better)
            fresh += max(1 - max(known, also_known), _LEAST_UNKNOWN) * nats
            # Both alignments pass the same sites, so their evidence is not added. Where they disagree, the worse may
            # be to a paralogue, and is heard only if the parents' reads left part of the better unknown.
            if sure * second > 0:
                odds[i] += sure if abs(sure) > abs(second) else second
            else:
                odds[i] += sure + second * (min(5 * (1 - known), 1) if lead else 1)
        odds[i] = scale * odds[i] + unseen_scale * _DAMPING * np.arcsinh(fresh / _DAMPING)
    return odds
