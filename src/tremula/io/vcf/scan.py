"""The compiled parser of VCF records.

An allele is a number: 0 to 3 for A, C, G and T, more for a longer one, and less than 0 where it cannot be used.
"""

import numpy as np

from tremula.stats.kernel import Array, kernel

BASES = "ACGT"
FILTERED, DOUBTED, MISSING, SPANNED, SYMBOLIC, AMBIGUOUS, POLYPLOID, NOT_INBRED = range(-1, -9, -1)
NO_PHASE = -1

BASE_CODES = np.full(256, AMBIGUOUS, np.int32)
BASE_CODES[list(b"ACGTacgt")] = [0, 1, 2, 3] * 2
_TAB, _RETURN, _COLON, _COMMA, _DOT, _BAR, _SLASH, _STAR, _ZERO, _HASH = b"\t\r:,.|/*0#"
_PASS, _GT, _FI, _FT, _PS, _PSL = (np.frombuffer(word, np.uint8) for word in b"PASS GT FI FT PS PSL".split())
_LAST_POSITION = 2**31 - 1


@kernel
def _until(text: Array, at: int, stop: int, mark: int) -> int:
    while at < stop and text[at] != mark:
        at += 1
    return at


@kernel
def _spells(text: Array, at: int, stop: int, word: Array) -> bool:
    same = stop - at == len(word)
    for i in range(len(word) if same else 0):
        same &= text[at + i] == word[i]
    return same


@kernel
def _repeats(text: Array, at: int, stop: int, earlier: int, earlier_stop: int) -> bool:
    same = stop - at == earlier_stop - earlier
    for i in range(stop - at if same else 0):
        same &= text[at + i] == text[earlier + i]
    return same


@kernel
def _number(text: Array, at: int, stop: int) -> int:
    """The whole number that is written there, or -1."""
    value = 0 if 0 < stop - at <= 18 else -1
    while at < stop and value >= 0:
        value = 10 * value + text[at] - _ZERO if _ZERO <= text[at] <= _ZERO + 9 else -1
        at += 1
    return value if value <= _LAST_POSITION else -1


@kernel
def _allele(text: Array, at: int, stop: int, letters: Array, offsets: Array, used: Array) -> int:
    """The number of an allele that is not one plain base. A long one is added to `letters`, in capitals."""
    if stop == at or (stop - at == 1 and text[at] == _DOT):
        return MISSING
    if stop - at == 1:
        return SPANNED if text[at] == _STAR else AMBIGUOUS
    end, problem = offsets[used[0]], 0
    for i in range(at, stop):
        letters[end + i - at] = text[i] & 0xDF
        if BASE_CODES[text[i]] < 0:
            if not 65 <= text[i] & 0xDF <= 90:
                return SYMBOLIC
            problem = AMBIGUOUS
    if problem:
        return problem
    used[0] += 1
    offsets[used[0]] = end + stop - at
    return int(used[0]) + 3


@kernel
def _place(text: Array, at: int, stop: int, key: Array) -> int:
    """Where `key` stands in a FORMAT field, or -1."""
    place = 0
    while at < stop:
        end = _until(text, at, stop, _COLON)
        if _spells(text, at, end, key):
            return place
        at, place = end + 1, place + 1
    return -1


@kernel
def _value(text: Array, at: int, stop: int, place: int) -> tuple[int, int]:
    """The bounds of one value in a sample's field; empty where it is left out."""
    for _ in range(place):
        at = min(_until(text, at, stop, _COLON) + 1, stop)
    at = at if place >= 0 else stop
    return at, _until(text, at, stop, _COLON)


@kernel
def _genotype(text: Array, at: int, stop: int) -> tuple[int, int, bool]:
    """Which alleles are called (below 0 if unusable), and whether they are phased. A haploid call repeats its one."""
    # Since VCF 4.4 the first allele may have a mark of its own. The phase of either allele gives the other's.
    led = at < stop and text[at] == _BAR
    at += led or (at < stop and text[at] == _SLASH)
    split, marks, phased = stop, 0, True
    for i in range(at, stop):
        if text[i] == _BAR or text[i] == _SLASH:
            split, marks, phased = i, marks + 1, led or text[i] == _BAR
    first, second = _number(text, at, split), _number(text, split + 1 if marks else at, stop)
    problem = POLYPLOID if marks > 1 else MISSING if min(first, second) < 0 else 0
    return problem or first, problem or second, phased and not problem


@kernel
def _phase_set(text: Array, at: int, stop: int) -> int:
    name = _number(text, at, stop) if at < stop and text[at] != _DOT else 0
    for i in range(at, stop if name < 0 else at):  # some callers name their sets with words
        name = (name * 131 + text[i]) % _LAST_POSITION
    return name


@kernel
def _listed_phase_set(text: Array, at: int, stop: int) -> tuple[int, bool]:
    """From ``PSL``, which names the haplotype of each allele: one of them, and whether that is the second's."""
    comma = _until(text, at, stop, _COMMA)
    first, second = _phase_set(text, at, comma), _phase_set(text, comma + 1, stop)
    return max(first, second), second > first


@kernel
def _passes(text: Array, at: int, stop: int) -> bool:
    """Whether ``FILTER`` or ``FT`` has no objection."""
    return at == stop or text[at] == _DOT or _spells(text, at, stop, _PASS)


@kernel
def scan(
    text: Array, ends: Array, slots: Array, sites: Array, calls: Array, runs: Array, letters: Array, offsets: Array
) -> tuple[int, int, int, int]:
    """Parse the lines that stop at `ends`.

    `slots` gives each sample column's place in `calls`, or -1. A row of `sites` gets the position, REF and the first
    ALT; of `calls`, both alleles and the phase set; of `runs`, the first record of a contig and its name's bounds.
    Returns the numbers of records, runs and long alleles, and the first malformed line or -1.
    """
    tabs = np.empty(10 + len(slots), np.int64)
    choices = np.empty(1024, np.int32)
    used = np.zeros(1, np.int64)
    offsets[0] = n = n_runs = keys_at = keys_end = 0
    gt = fi = ft = ps = psl = -1
    n_fields = 9 + len(slots) if len(slots) else 8
    for line in range(len(ends)):
        start, stop = ends[line - 1] + 1 if line else 0, ends[line]
        if stop > start and text[stop - 1] == _RETURN:
            stop -= 1
        if stop == start or text[start] == _HASH:
            continue
        tabs[0] = start - 1
        for field in range(n_fields):
            if tabs[field] == stop:
                return n, n_runs, used[0], line
            tabs[field + 1] = _until(text, tabs[field] + 1, stop, _TAB)
        position = _number(text, tabs[1] + 1, tabs[2])
        if position < 0:
            return n, n_runs, used[0], line
        if not n_runs or not _repeats(text, start, tabs[1], runs[n_runs - 1, 1], runs[n_runs - 1, 2]):
            runs[n_runs, 0], runs[n_runs, 1], runs[n_runs, 2] = n, start, tabs[1]
            n_runs += 1

        at, n_choices = tabs[3] + 1, 0
        while at <= tabs[5] and n_choices < len(choices):
            end = _until(text, at, tabs[5], _COMMA) if n_choices else tabs[4]
            if end - at == 1 and BASE_CODES[text[at]] >= 0:
                choices[n_choices] = BASE_CODES[text[at]]
            else:
                choices[n_choices] = _allele(text, at, end, letters, offsets, used)
            at, n_choices = end + 1, n_choices + 1
        problem = min(choices[0], 0) if position else SYMBOLIC  # position 0 stands for a telomere
        if not _passes(text, tabs[6] + 1, tabs[7]):
            problem = FILTERED
        sites[n, 0], sites[n, 1], sites[n, 2] = position - 1, choices[0], problem or choices[1]

        if len(slots):
            at, end = tabs[8] + 1, tabs[9]
            if not _repeats(text, at, end, keys_at, keys_end):
                gt, fi, ft = _place(text, at, end, _GT), _place(text, at, end, _FI), _place(text, at, end, _FT)
                ps, psl = _place(text, at, end, _PS), _place(text, at, end, _PSL)
                keys_at, keys_end = at, end
            for column, slot in enumerate(slots):
                if slot < 0:
                    continue
                at, end = tabs[9 + column] + 1, tabs[10 + column]
                left, right = _value(text, at, end, gt)
                first, second, phased = _genotype(text, left, right)
                if max(first, second) >= n_choices:
                    first = second = MISSING
                elif first >= 0:
                    first, second = choices[first], choices[second]
                left, right = _value(text, at, end, fi)
                if problem or _number(text, left, right) == 0:
                    first = second = problem or DOUBTED
                if ft >= 0 and not _passes(text, *_value(text, at, end, ft)):
                    first = second = FILTERED
                name = _phase_set(text, *_value(text, at, end, ps))
                if psl >= 0 and phased and not name:
                    name, turned = _listed_phase_set(text, *_value(text, at, end, psl))
                    first, second = (second, first) if turned else (first, second)
                calls[n, slot, 0], calls[n, slot, 1] = first, second
                calls[n, slot, 2] = name if phased else NO_PHASE
        n += 1
    return n, n_runs, used[0], -1
