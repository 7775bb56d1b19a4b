"""From alignments to stored COUNTS."""

from collections.abc import Callable, Sequence
from pathlib import Path

from anndata import AnnData

from tremula.io.replacing import check_destination, write_output
from tremula.pipelines.importing import summary
from tremula.pipelines.load import check_labels, label
from tremula.pipelines.run import Run
from tremula.pipelines.sources import Labels
from tremula.reads.options import Reading


def run_count(
    count: Callable[..., AnnData],
    bams: Sequence[Path],
    out: Path,
    options: Reading,
    labels: Labels,
    run: Run,
) -> list[str]:
    """Count or allocate, annotate and store. Return a summary."""
    run.inputs |= {"bams": bams, **vars(options), **vars(labels)}
    check_destination(out, run.files)
    check_labels(labels)
    with run.stage("tally"):
        counts = count(bams, **vars(options))
        label(counts, labels)
    counts.uns["tremula"]["command"] = run.command
    write_output(counts, out)
    return summary(counts)[:1]
