"""Which records may count, and the cell and molecule of each."""

from typing import NamedTuple

import numpy as np

from tremula.reads import fates, records
from tremula.reads.barcodes import Cells, barcode_end
from tremula.reads.hashing import hash_text, mix
from tremula.reads.records import Batch, byte, integer_tag, text_tag
from tremula.stats.kernel import Array, bare_kernel

_DASH, _SLASH, _NAMELESS = b"-/*"
_UNKNOWN, _OTHER = 4, 8
_CODES = np.full(256, _OTHER, np.uint8)
_CODES[list(b"ACGTN")] = range(5)


class Rules(NamedTuple):
    """What a record must have. Batches must locate the tags of the cell, the UMI and WASP, in that order."""

    cells: bool
    umis: bool
    duplicates: bool


class Screened(NamedTuple):
    """For each record: its fate so far, the hashes of its cell and molecule, and its cell's individual."""

    fate: Array
    cell: Array
    molecule: Array
    donor: Array


def screen(batch: Batch, rules: Rules, cells: Cells, donor: int = 0) -> Screened:
    """`donor` is the individual of reads that have no listed barcode to say so."""
    size = len(batch.records)
    found = Screened(
        np.empty(size, np.uint8), np.zeros(size, np.int64), np.zeros(size, np.int64), np.full(size, donor, np.int32)
    )
    _screen(batch, rules, found)
    if rules.cells:
        cells.look_up(batch, found.fate, found.cell, found.donor)
    return found


@bare_kernel
def _hash_name(data: Array, start: int, length: int) -> int:
    """Mates have one name, though some files end them in /1 and /2."""
    suffixed = length > 2 and byte(data, start + length - 2) == _SLASH and 49 <= byte(data, start + length - 1) <= 50
    return hash_text(data, start, start + length - 2 * suffixed)


@bare_kernel
def hash_read(data: Array, start: int, length: int, flag: int) -> int:
    """What the alignments of one read share, and its mate's do not."""
    return _hash_name(data, start, length) ^ (flag & records.SECOND_MATE)


@bare_kernel
def _pack_umi(data: Array, start: int, stop: int) -> int:
    """A 1 and then two bits a base, so that neighbours can be listed; or 0 with an N; or -1 for other text."""
    packed, odd = 1, _OTHER * (stop - start > 31)
    for at in range(start, stop):
        code = byte(_CODES, byte(data, at))
        packed, odd = packed << 2 | code & 3, odd | code
    return -1 if odd & _OTHER else 0 if odd & _UNKNOWN else packed


@bare_kernel
def _screen(batch: Batch, rules: Rules, found: Screened) -> None:
    data, tags, (fate, cells, molecules, _) = batch.data, batch.tags, found
    for i in range(len(fate)):
        record, verdict = batch.records[i], fates.COUNTED
        if record.flag & records.UNMAPPED or record.contig < 0 or record.operations == 0:
            verdict = fates.UNMAPPED
        elif record.flag & records.SECONDARY:
            verdict = fates.SECONDARY
        elif record.flag & records.SUPPLEMENTARY:
            verdict = fates.SUPPLEMENTARY
        elif record.flag & records.FAILED:
            verdict = fates.FAILED
        elif record.flag & records.DUPLICATE and not rules.duplicates:
            verdict = fates.DUPLICATE
        elif integer_tag(data, tags[i, 2], 1) != 1:
            verdict = fates.FAILED_WASP

        if verdict == fates.COUNTED and rules.cells:
            start, stop = text_tag(data, tags[i, 0])
            if start == stop or byte(data, start) == _DASH:  # STARsolo writes "-" for none
                verdict = fates.NO_BARCODE
            else:
                cells[i] = hash_text(data, start, barcode_end(data, start, stop))

        if verdict == fates.COUNTED and rules.umis:
            start, stop = text_tag(data, tags[i, 1])
            if start < stop and byte(data, start) != _DASH:
                packed = _pack_umi(data, start, stop)
                molecules[i] = hash_text(data, start, stop) if packed < 0 else packed
            if molecules[i] == 0:
                verdict = fates.NO_UMI
        elif record.name_length == 1 and byte(data, record.name_at) == _NAMELESS:
            molecules[i] = mix(record.start) ^ hash_text(data, record.name_at, record.stop_at)
        elif verdict == fates.COUNTED:
            molecules[i] = _hash_name(data, record.name_at, record.name_length)
        fate[i] = verdict
