"""The compiled loop that finds the counts above zero in the lines of a dense table."""

import numpy as np

from tremula.stats.kernel import Array, kernel

_ZERO, _POINT, _QUOTE, _SPACE, _NEWLINE, _RETURN, _HASH, _TICK, _N, _A = b'0." \n\r#`NA'


@kernel
def scan_rows(
    text: Array, at: int, separator: int, n_labels: int, width: int, fractional: bool, missing: bool,
    rows: Array, columns: Array, values: Array,
) -> tuple[int, int]:  # fmt: skip
    """Read lines of labels and `width` counts from `at` on, up to the first that needs the general parser.

    Returns their number, and the place after them. `text` ends in a newline. `columns` and `values` get the counts
    that are not 0. `rows` gets where each line starts, where its counts start, and the entries up to its end.
    """
    n_rows = found = 0
    while at < len(text) and text[at] != _HASH and text[at] != _TICK:
        first = _after_labels(text, at, separator, n_labels)
        if first < 0:
            break
        end, found = _counts(text, first, separator, width, fractional, missing, columns, values, found)
        if end < 0:
            break
        rows[n_rows, 0], rows[n_rows, 1], rows[n_rows, 2] = at, first, found
        n_rows, at = n_rows + 1, end
    return n_rows, at


@kernel
def _after_labels(text: Array, at: int, separator: int, n_labels: int) -> int:
    """The place after some fields of text, each bare or wholly in quotes; or -1."""
    for _ in range(n_labels):
        if text[at] == _SPACE == separator:
            return -1
        while text[at] == _SPACE:
            at += 1
        quoted = text[at] == _QUOTE
        while text[at] == _QUOTE:  # again after each doubled quote
            at += 1
            while text[at] != _QUOTE:
                if text[at] == _NEWLINE:
                    return -1
                at += 1
            at += 1
        while text[at] != separator:
            if quoted or text[at] == _QUOTE or text[at] == _NEWLINE:
                return -1
            at += 1
        at += 1
    return at


@kernel
def _counts(
    text: Array, at: int, separator: int, width: int, fractional: bool, missing: bool,
    columns: Array, values: Array, found: int,
) -> tuple[int, int]:  # fmt: skip
    """Add the rest of a line to the `found` entries. Returns the start of the next line, or -1; and the entries."""
    zeros = np.uint64(_ZERO + 256 * separator) * np.uint64(0x0001000100010001)
    column = 0
    while column < width:
        if at + 8 < len(text) and column + 4 < width:
            word = np.uint64(0)
            for k in range(8):  # unsigned indices let the compiler make this one load
                word |= np.uint64(text[np.uint64(at) + np.uint64(k)]) << np.uint64(8 * k)
            if word == zeros:
                at, column = at + 8, column + 4
                continue
        while text[at] == _SPACE and separator != _SPACE:
            at += 1
        quoted = text[at] == _QUOTE
        at += quoted
        start, digits = at, 0
        while _ZERO <= text[at] <= _ZERO + 9:
            at, digits = at + 1, 10 * digits + text[at] - _ZERO
        value = float(digits)
        if not 0 < at - start <= 9:
            if not (missing and at == start and text[at] == _N and text[at + 1] == _A):
                return -1, found
            at, value = at + 2, np.nan
        elif text[at] == _POINT:
            at, scale = at + 1, 1
            while _ZERO <= text[at] <= _ZERO + 9:
                at, digits, scale = at + 1, 10 * digits + text[at] - _ZERO, 10 * scale
            # The quotient is correctly rounded only if both are exact. In 1.000, the point may mark thousands.
            if (
                at - start > 18
                or digits > 2**53
                or (not fractional if digits % scale else scale == 1000 and digits > 0)
            ):
                return -1, found
            value = digits / scale
        if quoted:
            if text[at] != _QUOTE:
                return -1, found
            at += 1
        columns[found], values[found] = column, value
        column, found = column + 1, found + (value != 0)
        if column < width:
            if text[at] != separator:
                return -1, found
            at += 1
    while text[at] == separator or text[at] == _SPACE or text[at] == _RETURN:
        at += 1
    return at + 1 if text[at] == _NEWLINE else -1, found
