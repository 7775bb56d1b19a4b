"""Stored COUNTS of several samples into one file, with one block of rows in memory at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from tremula.counts import ALLELES, repeated_names_allowed
from tremula.errors import InputError, listing
from tremula.io.merging import plan_merge
from tremula.io.replacing import check_destination, write_output
from tremula.io.store import open_matrices, read
from tremula.io.tables import open_table
from tremula.io.tools.files import as_paths, sample_names
from tremula.io.values import as_annotation
from tremula.pipelines.importing import set_record, summary
from tremula.pipelines.load import check_labels, label
from tremula.pipelines.run import Run, paths_in
from tremula.pipelines.sources import Storing

_COLUMNS = ["counts", "library", "sample"]


def merge_files(
    files: Sequence[Path],
    samples: Sequence[str] | None,
    sheet: Path | None,
    out: Path,
    storing: Storing,
    run: Run,
) -> list[str]:
    """Merge and store. Files are named after themselves, unless `samples` or a `sheet` names them. Return a summary."""
    if sheet and (files or samples):
        raise InputError("--sheet lists the files and their samples. Leave out the others.")
    libraries = _read_sheet(sheet) if sheet else None
    paths = as_paths(files if libraries is None else list(libraries["counts"].unique()))
    if samples and (len(samples) != len(paths) or len(set(samples)) < len(samples)):
        raise InputError(
            f"--samples needs a different name for each of the {len(paths)} files, not {listing(samples)}."
        )
    check_destination(out, paths_in([paths, sheet, storing]))
    check_labels(storing)
    with run.stage("merging"):
        named = dict(zip(samples or sample_names(paths), paths, strict=True))
        parts = {name: _outline(read(path, backed=True)) for name, path in named.items()}
        for name, counts in parts.items():
            if libraries is not None:
                _describe(counts, libraries[libraries["counts"] == named[name]], prefix=len(libraries) > 1)
            elif samples and "sample" in counts.obs:
                if counts.obs["sample"].nunique() > 1:
                    raise InputError(f"The file for {name!r} already holds several samples. Leave out --samples.")
                del counts.obs["sample"]
        merged, layers = plan_merge(parts, lambda name: open_matrices(named[name]))
        label(merged, storing)
        set_record(merged, storing, run.command)
        sums = [0.0, 0.0]

        def summing(blocks: Iterator[csr_matrix], k: int) -> Iterator[csr_matrix]:
            for block in blocks:
                sums[k] += float(block.data.sum(dtype=float))
                yield block

        write_output(merged, out, layers | {name: summing(layers[name], k) for k, name in enumerate(ALLELES)})
    return summary(merged, sums)


def _outline(counts: AnnData) -> AnnData:
    """Without the stored matrices, so that thousands of files need not be open at once."""
    empty = {name: csr_matrix(counts.shape) for name in counts.layers if name}
    with repeated_names_allowed():
        return AnnData(obs=counts.obs, var=counts.var, layers=empty, uns=counts.uns)


def _read_sheet(path: Path) -> pd.DataFrame:
    with open_table(path, _COLUMNS) as table:
        names = {table.header[table.position(name)]: name for name in _COLUMNS}
        frame = table.frame().rename(columns=names)
    for name, values in frame.items():
        frame[name] = values.astype(object) if name in _COLUMNS else as_annotation(values)
    if (frame[_COLUMNS].fillna("") == "").any(axis=None) or not frame["library"].is_unique:
        raise InputError(f"{path} needs one row for each library, with its counts and its sample.")
    return frame.assign(counts=[path.parent / name for name in frame["counts"]]).set_index("library")


def _describe(counts: AnnData, libraries: pd.DataFrame, *, prefix: bool) -> None:
    """Give each row its library's annotations, and each barcode its library's name."""
    obs, whole = counts.obs, counts.obs_names.isin(libraries.index).all()
    own = obs.index if whole else obs["library"] if "library" in obs else [libraries.index[0]] * len(obs)
    rows = libraries.index.get_indexer(own := np.asarray(own, object))
    if (rows < 0).any() or len(set(own)) < len(libraries):
        raise InputError(
            f"The sheet gives {libraries['counts'].iloc[0]} the libraries {listing(libraries.index, 3)}, but its rows "
            f"are {listing(obs.index, 3)}. Name each library after the BAM that it was counted from."
        )
    donors = obs["sample"].to_numpy(object) if "sample" in obs else own
    for name, values in libraries.drop(columns="counts").items():
        obs[name] = values.array.take(rows)
    obs["sample"], obs["library"] = np.where(donors == own, obs["sample"], donors), own
    if prefix and not whole:
        obs["barcode"] = [cell.removeprefix(f"{library}_") for library, cell in zip(own, obs.index, strict=True)]
        counts.obs_names = [f"{library}_{cell}" for library, cell in zip(own, obs["barcode"], strict=True)]
