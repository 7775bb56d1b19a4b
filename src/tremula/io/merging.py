"""Several samples' COUNTS as one."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix, vstack

from tremula.counts import ALLELES, allele_names, check_counts, make_counts, record_of
from tremula.errors import InputError, listing
from tremula.io.limits import check_shape
from tremula.io.matrix import named
from tremula.io.row_blocks import matrices_of, n_entries, roomy, row_blocks, terms_of
from tremula.notes import note

_OF_A_SAMPLE = ("n_sites", "n_suspect_sites", "suspect")  # what counting saw; the largest value is kept


def merge(samples: Mapping[str, AnnData]) -> AnnData:
    """Stack the cells of several COUNTS, joining their genes by name.

    ``obs["sample"]`` is kept where there is one, and is otherwise the key in `samples`. If cells of two inputs
    share a name, every name gets its key as a prefix. A gene that an input lacks holds no counts there.

    Examples
    --------
    >>> import tremula as tr
    >>> both = merge({"m1": tr.make_counts([[3]], [[1]]), "m2": tr.make_counts([[0]], [[2]])})
    >>> both.obs["sample"].to_dict()
    {'m1_0': 'm1', 'm2_0': 'm2'}
    """
    merged, layers = plan_merge(samples)
    for name, blocks in layers.items():
        matrix = vstack(list(blocks), format="csr")
        if name == "X":
            merged.X = matrix
        else:
            merged.layers[name] = matrix
    return merged


def plan_merge(
    samples: Mapping[str, AnnData], reopen: Callable[[str], Mapping[str, Any]] | None = None
) -> tuple[AnnData, dict[str, Iterator[csr_matrix]]]:
    """The merged COUNTS with empty matrices, and the rows of ``X`` and of each layer, a block at a time.

    `reopen` gives a sample's matrices, where `samples` hold only their annotations and the names of their layers.
    """
    if not samples:
        raise InputError("There is nothing to merge. Give at least one set of counts.")
    for name, counts in samples.items():
        check_counts(counts, name)
    parts = list(samples.values())
    alleles, swapped = _alleles(samples)
    turned = dict(zip(samples, swapped, strict=True))
    var, places = _genes({name: _turned(c.var, alleles) if turned[name] else c.var for name, c in samples.items()})
    shape = sum(part.n_obs for part in parts), len(var)
    check_shape("The merged matrix", *shape[::-1])

    def blocks(layer: str) -> Iterator[csr_matrix]:
        def terms(name: str) -> list[Any]:
            matrices = reopen(name) if reopen else matrices_of(samples[name])
            return terms_of(matrices, _mirrored(layer) if turned[name] else layer)

        kinds, sizes = zip(*((term.dtype, n_entries(term)) for name in samples for term in terms(name)), strict=True)
        kind, index = roomy(np.result_type(*set(kinds))), np.int32 if sum(sizes) < 2**31 else np.int64
        for name, columns in zip(samples, places, strict=True):
            for block in row_blocks(terms(name), f"The file for {name!r}"):
                arrays = block.data.astype(kind, copy=False), columns[block.indices], block.indptr
                (moved := csr_matrix(arrays, (block.shape[0], len(var)))).sort_indices()
                moved.indices, moved.indptr = moved.indices.astype(index, copy=False), moved.indptr.astype(index)
                yield moved

    records = [record_of(part) for part in parts]
    molecules = {record.get("molecules", "unknown") for record in records}
    if {"umis", "reads"} <= molecules:
        note("Some samples count UMIs and others reads, which vary more.", attention=True)
    individuals = {record.get("individual") for record in records}
    merged = make_counts(
        csr_matrix(shape, dtype=np.int32),
        csr_matrix(shape, dtype=np.int32),
        obs=_cells({name: _turned(c.obs, alleles) if turned[name] else c.obs for name, c in samples.items()}),
        var=var,
        alleles=alleles,
        molecules=molecules.pop() if len(molecules) == 1 else "unknown",
        phased_across_features=all(record.get("phased_across_features", True) for record in records),
        phased_across_samples=len(individuals) == 1 and all(r.get("phased_across_samples", True) for r in records),
        command="tremula.io.merge",
    )
    if len(individuals) == 1 and None not in individuals:
        merged.uns["tremula"]["individual"] = individuals.pop()
    for flag in ("bias_protected", "allocated"):
        if all(flag in record for record in records):
            merged.uns["tremula"][flag] = all(record[flag] for record in records)
    names = ["X"]
    for layer in sorted({name for part in parts for name in part.layers if name} - {"X"}):
        if all({layer, _mirrored(layer)} <= set(part.layers) for part in parts):
            names.append(layer)
        else:
            note(f"The layer {layer!r} is not in every sample, and was left out.")
    return merged, {name: blocks(name) for name in names}


def _mirrored(name: str) -> str:
    return re.sub(r"(?<![^_])a[12](?![^_])", lambda found: "a2" if found[0] == "a1" else "a1", name)


def _turned(table: pd.DataFrame, alleles: tuple[str, str]) -> pd.DataFrame:
    """Annotations as they read once a1 and a2 have been exchanged."""
    table = table.copy()
    for name, column in table.items():
        if name == "null_ratio" and pd.api.types.is_numeric_dtype(column):
            table[name] = (1 - column).round(12)
        elif column.dtype.kind == "O" and column.isin(ALLELES).any():
            labels = set(map(str, column.dropna().unique()))
            if not any(re.fullmatch(r"[a-p][0-9]+", label) for label in labels - {*ALLELES, *alleles}):  # not wells
                table[name] = column.astype(object).replace({"a1": "a2", "a2": "a1"})
    return table.rename(columns=lambda name: _mirrored(name) if isinstance(name, str) else name)


def _alleles(samples: Mapping[str, AnnData]) -> tuple[tuple[str, str], list[bool]]:
    """The first sample's alleles, and which samples have them the other way round."""
    first, alleles = next((name, allele_names(counts)) for name, counts in samples.items())
    swapped = []
    for name, counts in samples.items():
        if set(own := allele_names(counts)) != set(alleles):
            raise InputError(
                f"The alleles of {first} are {listing(alleles)}, but those of {name} are {listing(own)}. "
                "If they are the same, import both with the same --alleles."
            )
        swapped.append(own != alleles)
        if swapped[-1]:
            note(f"a1 and a2 of {name} were exchanged, so that a1 is {alleles[0]} throughout.")
    return alleles, swapped


def _cells(samples: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    tables = []
    for name, obs in samples.items():
        own = obs["sample"].astype(object) if "sample" in obs else pd.Series(None, obs.index)
        tables.append(obs.assign(sample=[name if pd.isna(value) else str(value) for value in own]))
    inputs = Counter(sample for table in tables for sample in table["sample"].unique())
    if shared := [sample for sample, count in inputs.items() if count > 1]:
        note(
            f"Several inputs have the sample {listing(shared, 3)}, which is taken to be one replicate.", attention=True
        )
    obs = _concat(tables)
    if not obs.index.is_unique:
        obs = obs.assign(barcode=obs.get("barcode", obs.index))
        obs.index = named(f"{name}_{cell}" for name, table in samples.items() for cell in table.index).index
        note(f"The samples share names of cells, so each now starts with its sample's, as in {obs.index[0]!r}.")
    return obs


def _concat(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack annotations. A column whose types differ becomes text, which can be stored."""
    stack = pd.concat([table.astype(dict.fromkeys(table.select_dtypes("category"), object)) for table in tables])
    for name, column in stack.items():
        if column.dtype.kind == "O":
            stack[name] = pd.Categorical(column.map(str, na_action="ignore"))
    return stack


def _genes(samples: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """All genes with their annotations, and each sample's places among them."""
    tables = list(samples.values())
    by_allele = all({"ref", "alt"} <= set(table) for table in tables)  # sites with two ALT alleles stay apart
    keys = [t.index + ":" + t["ref"].astype(str) + ">" + t["alt"].astype(str) if by_allele else t.index for t in tables]
    keys = [pd.Index(np.asarray(key, object)) for key in keys]
    if all(key.equals(keys[0]) for key in keys):
        codes = np.tile(np.arange(len(keys[0])), len(keys))
    else:
        for name, key in zip(samples, keys, strict=True):
            if not key.is_unique:
                raise InputError(
                    f"{name} repeats gene names, such as {key[key.duplicated()][0]!r}, so it can be merged only with "
                    "samples that list the same genes in the same order. Import them by gene ID."
                )
        codes = pd.factorize(np.concatenate(keys))[0]
    seen = np.bincount(codes)
    if len(samples) > 1 and seen.max() == 1:
        raise InputError(
            f"No two samples share a gene: they start with {listing(key[0] for key in keys)}. Name genes alike in all."
        )
    if partial := np.count_nonzero(seen < len(samples)):
        note(f"{partial:,} of {len(seen):,} genes are not in every sample, and hold no counts where they are absent.")
    stack = _concat(tables)
    var = named(stack.index[np.unique(codes, return_index=True)[1]])
    for name, column in stack.items():
        values = column.reset_index(drop=True).groupby(codes)
        if name == "phased" and column.dtype == bool:
            var[name] = values.all().array
        elif name in _OF_A_SAMPLE:
            var[name] = values.max().array
        elif values.nunique().max() <= 1:
            var[name] = values.first().array
        elif name in ("chrom", "symbol"):  # without them, sex-linked and listed genes would not be known
            var[name] = values.first().array
            note(f"The samples disagree about some genes' {name}. Each gene has that of its first sample.")
        else:
            note(f"The samples disagree about the gene annotation {name!r}, which was left out.", attention=True)
    return var, np.split(codes, np.cumsum([len(key) for key in keys])[:-1])
