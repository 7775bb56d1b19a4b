"""The reader of alignments: BAM, SAM or CRAM, as batches of columns, in constant memory."""

import gzip
import os
import struct
import subprocess
import sys
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple, TypeVar

import numpy as np

from tremula.errors import InputError
from tremula.io.lines import check_file
from tremula.progress import progress
from tremula.reads import bgzf
from tremula.reads.bgzf import Damage
from tremula.reads.records import Batch, boundaries, uint32, walk
from tremula.stats.kernel import Array, bare_kernel

BUFFER = 2**21
_MAGIC = b"BAM\1"
_Result = TypeVar("_Result")

# In a process of its own, htslib converts at full speed while this one counts. Only quickcheck minds a CRAM's end.
_CONVERT = """
import sys, pysam
try:
    pysam.quickcheck("-u", sys.argv[-1])
    pysam.view("-u", "--no-PG", *sys.argv[1:], catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(error.value.partition("stderr=")[2])
"""


class Header(NamedTuple):
    """The text of a header, and the length of each contig in the order that records number them."""

    text: str
    contigs: Mapping[str, int]


class Alignments:
    """A BAM, SAM or CRAM file. Reading one that is truncated or damaged raises `InputError`.

    Parameters
    ----------
    fasta
        The genome that a CRAM file was compressed against.
    buffer
        About how many bytes of records make a batch.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "reads.sam"
    >>> _ = path.write_text("@SQ\\tSN:1\\tLN:99\\nr\\t0\\t1\\t5\\t60\\t2M3N2M\\t*\\t0\\t0\\tACGT\\t*\\n")
    >>> alignments = Alignments(path)
    >>> alignments.header.contigs
    {'1': 99}
    >>> list(alignments.map(lambda batch: batch.records[["start", "end"]].tolist()))
    [[(4, 11)]]
    """

    def __init__(self, path: str | Path, *, fasta: Path | None = None, buffer: int = BUFFER) -> None:
        self.path, self._fasta, self._buffer = Path(path), fasta, buffer
        check_file(self.path)
        with self._stream(threads=1) as stream:
            self.header, _ = _read_header(map(bgzf.inflate, bgzf.groups(stream, min(buffer, bgzf.LARGEST_BLOCK))))

    def map(
        self, function: Callable[[Batch], _Result], *, tags: Sequence[str] = (), threads: int = 1
    ) -> Generator[_Result]:
        """Call `function` on every batch, in threads, and yield its results in the order of the file.

        Parameters
        ----------
        tags
            The different tags that `Batch.tags` is to locate.
        """

        def work(piece: _Piece) -> list[_Result]:
            data, edges = piece.whole_records()
            return [function(walk(data, edges, len(self.header.contigs), tags))] if len(edges) > 1 else []

        with self._stream(threads) as stream, ThreadPoolExecutor(threads) as pool:
            size = self.path.stat().st_size if stream.seekable() else None
            groups = bgzf.groups(stream, self._buffer)
            _, rest = _read_header(map(bgzf.inflate, groups))
            with progress(self.path.name, size) as advance:
                for results in bgzf.in_order(work, _pieces(rest, groups), pool, 2 * threads):
                    advance(stream.tell() if size else 0)
                    yield from results

    @contextmanager
    def _stream(self, threads: int) -> Iterator[IO[bytes]]:
        """The file as BAM."""
        try:
            with self.path.open("rb") if _is_bam(self.path) else self._converted(threads) as stream:
                yield stream
        except Damage as damage:
            raise InputError(f"{self.path} is truncated or damaged: {damage}. Copy it or make it again.") from None

    @contextmanager
    def _converted(self, threads: int) -> Iterator[IO[bytes]]:
        genome = ["--reference", str(self._fasta)] if self._fasta else []
        command = [sys.executable, "-P", "-c", _CONVERT, f"-@{threads - 1}", *genome, str(self.path.absolute())]
        offline = {"REF_PATH": os.devnull, **os.environ}  # or htslib may download a CRAM's genome
        with (
            TemporaryFile() as log,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=offline) as process,
        ):
            assert process.stdout
            try:
                yield process.stdout
                failed = not process.stdout.read(1) and process.wait()
            except Damage:
                if not (failed := not process.stdout.read(1) and process.wait()):
                    raise
            finally:
                process.kill()
            if failed:
                log.seek(0)
                reason = " ".join(log.read(400).decode(errors="replace").split())
                raise InputError(
                    f"{self.path} cannot be read as BAM, SAM or CRAM ({reason}). Check that it is complete and has "
                    "its header. A CRAM file needs its genome: give that with --fasta."
                )


def _is_bam(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4)
        file.seek(max(0, path.stat().st_size - 28))
        end = file.read()
    if start[:1] == b"@" and not end.endswith(b"\n"):
        raise Damage("its last line is cut short")
    if start != bgzf.MAGIC:
        return False
    if not end.endswith(bytes(8)):  # the checksum and size of an empty block
        raise Damage("it ends before its end-of-file block")
    try:
        with gzip.open(path) as contents:
            return contents.read(4) == _MAGIC
    except (OSError, EOFError, zlib.error) as error:
        raise Damage("its first block cannot be inflated") from error


def _read_header(contents: Iterator[Array]) -> tuple[Header, Array]:
    """The header, and the bytes that were inflated beyond it."""
    data = bytearray()

    def more() -> None:
        if (blocks := next(contents, None)) is None:
            raise Damage("it ends within its header")
        data.extend(blocks[bgzf.ROOM :].data)

    def take(size: int) -> bytes:
        while len(data) < size:
            more()
        taken = bytes(data[:size])
        del data[:size]
        return taken

    def number() -> int:
        if (value := int(struct.unpack("<i", take(4))[0])) < 0:
            raise Damage("its header holds a negative length")
        return value

    take(len(_MAGIC))
    lines, left, size = _text(take(number())), number(), 0
    while True:
        size, left = _pass_contigs(np.frombuffer(data, np.uint8), size, left)
        if left < 0:
            raise Damage("its header holds a negative length")
        if not left:
            return Header(lines, _contigs(take(size))), np.frombuffer(data, np.uint8)
        more()


def _text(letters: bytes) -> str:
    return letters.rstrip(b"\0").decode(errors="replace")


@bare_kernel
def _pass_contigs(data: Array, at: int, left: int) -> tuple[int, int]:
    """Go past as many of the contigs that are `left` as are there in full. -1 are left at a negative length."""
    while left and at + 4 <= len(data):
        end = at + 8 + uint32(data, at)
        if uint32(data, at) >> 31 or (end <= len(data) and uint32(data, end - 4) >> 31):
            return at, -1
        if end > len(data):
            break
        at, left = end, left - 1
    return at, left


@lru_cache(maxsize=1)  # the files of a plate have one list, which for a transcriptome is long
def _contigs(listed: bytes) -> Mapping[str, int]:
    contigs, at = {}, 0
    while at < len(listed):
        end = at + 4 + struct.unpack_from("<i", listed, at)[0]
        if (name := _text(listed[at + 4 : end])) in contigs:
            raise Damage("its header lists a contig twice")
        contigs[name], at = struct.unpack_from("<i", listed, end)[0], end + 4
    return contigs


class _Piece(NamedTuple):
    """Blocks, and the starts of the records that are cut at their two ends.

    One thread inflates a piece and works on it, while it is in that core's cache.
    """

    blocks: bgzf.Group
    before: Future[Array]
    after: Future[Array]

    def whole_records(self) -> tuple[Array, Array]:
        """Bytes that start with a record, and the `boundaries` in them."""
        try:
            contents, rest = bgzf.inflate(self.blocks), self.before.result()
            if len(rest) <= bgzf.ROOM:
                data = contents[bgzf.ROOM - len(rest) :]
                data[: len(rest)] = rest
            else:
                data = np.concatenate([rest, contents[bgzf.ROOM :]])
            edges = boundaries(data)
            self.after.set_result(data[edges[-1] :].copy())
        except BaseException as error:  # or the next piece would wait for ever
            self.after.set_exception(error)
            raise
        return data, edges


def _pieces(rest: Array, groups: Iterator[bgzf.Group]) -> Iterator[_Piece]:
    cut: Future[Array] = Future()
    cut.set_result(rest)
    for blocks in chain([bgzf.NO_BLOCKS], groups):
        yield _Piece(blocks, cut, cut := Future())
    if len(cut.result()):
        raise Damage("it ends within a record")
