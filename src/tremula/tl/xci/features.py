"""Which features lie on the X, which gene each belongs to, and their counts."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
from anndata import AnnData
from scipy.sparse import csr_array, vstack

from tremula.counts import record_of
from tremula.errors import DesignError, InputError, listing
from tremula.io.annotations import read_gene_list
from tremula.io.chunks import chunks
from tremula.io.vcf.contigs import plain_name
from tremula.notes import note
from tremula.settings import Settings
from tremula.settings.xci import Selection
from tremula.stats.kernel import Array
from tremula.tl import annotations

# Genes of the human PAR1 and of the mouse's PAR: a male has two copies of them, and a female silences neither.
_PSEUDOAUTOSOMAL = (
    "PLCXD1", "GTPBP6", "LINC00685", "PPP2R3B", "SHOX", "CRLF2", "CSF2RA", "IL3RA", "SLC25A6", "LINC00106",
    "ASMTL-AS1", "ASMTL", "P2RY8", "AKAP17A", "ASMT", "DHRSX", "ZBED1", "CD99P1", "CD99", "ERDR1",
)  # fmt: skip
_HUMAN_PAR1_END = 2_781_479
_HUMAN_X_ENDS = (150_000_000, 156_040_895)
_SAME_GENE = 20_000  # bases between SNPs that have no gene
_MOST_X_GENES = 1500  # a mammal's X has about 900 that code for a protein
_AUTOSOMAL = ("ACTB", "B2M", "EEF1A1", "FTH1", "GAPDH", "HSP90AB1", "MALAT1", "PTMA", "RPLP0", "UBC")
_INDIVIDUAL = ("individual", "donor", "patient", "subject", "participant", "animal", "mouse", "embryo")
NAME_THE_X = (
    "Give the features' chromosomes in a column chrom with --genes, or name the X's scaffolds with --x-scaffolds. "
    "If all are X-linked, add --x-scaffolds all."
)


def annotation(table: pd.DataFrame, *names: str) -> pd.Series | None:
    """The first of these columns that there is, in whatever letter case."""
    found = [column for name in names for column in table if str(column).lower() == name]
    return table[found[0]].reset_index(drop=True) if found else None


def _text(values: pd.Series | None, size: int) -> pd.Series:
    return (
        pd.Series([""] * size, dtype=object)
        if values is None
        else values.astype(object).map(str).mask(values.isna(), "")
    )


def _sites(var: pd.DataFrame) -> pd.DataFrame:
    """``chrom`` and ``pos`` of the features that are named as SNPs are."""
    names = pa.array(np.asarray(var.index.astype(str), object), pa.string())
    parts = pyarrow.compute.extract_regex(names, r"^(?P<chrom>[^:]+):(?P<pos>[0-9]+)(?::|$)").flatten()
    return pa.table(parts, ["chrom", "pos"]).to_pandas()


def on_x(var: pd.DataFrame, settings: Selection) -> Array | None:
    """Which features are X-linked, or None if nothing says."""
    if list(map(str, settings.x_scaffolds)) == ["all"]:
        return np.ones(len(var), bool)
    chrom = annotation(var, "chrom", "scaffold", "contig")
    chrom = _text(_sites(var)["chrom"] if chrom is None else chrom, len(var))
    codes, distinct = pd.factorize(chrom)
    names = pd.Series([plain_name(name) for name in distinct])
    if settings.x_scaffolds:
        listed: list[str] = []
        for item in settings.x_scaffolds:
            listed += read_gene_list(item) if isinstance(item, Path) or Path(item).is_file() else [item]
        # An accession has a version in one file, and none in the next.
        wanted = pd.Series([plain_name(name) for name in listed], dtype=object).str.replace(r"\.\d+$", "", regex=True)
        found = names.str.replace(r"\.\d+$", "", regex=True).isin(wanted).to_numpy()[codes]
        if not found.any():
            have = f"are on {listing(distinct, 4)}" if any(distinct) else "have no chrom: give it with --genes"
            raise InputError(f"--x-scaffolds names {listing(listed, 4)}, but the features {have}.")
        return np.asarray(found)
    found = (names.str.partition("_")[0] == "X").to_numpy()[codes]
    return np.asarray(found) if found.any() or names.str.fullmatch(r"\d{1,2}[LR]?").any() else None


def genes_of(var: pd.DataFrame) -> pd.DataFrame:
    """For each feature: ``gene``, its number ``code``, its ``symbol`` and ``pos``.

    SNPs take their gene from the column ``gene`` or ``symbol``; without one, neighbours are taken as one gene.
    """
    names, sites = pd.Series(var.index.astype(str), dtype=object), _sites(var)
    symbol, gene = (_text(annotation(var, *x), len(var)) for x in (["symbol"], ["gene", "gene_id"]))
    position = pd.to_numeric(sites["pos"]).astype(float)
    gene = gene.where((gene != "") | position.isna(), symbol)
    loose = sites.assign(pos=position)[(gene == "") & position.notna()].sort_values(["chrom", "pos"])
    starts = (loose["pos"].diff() > _SAME_GENE) | (loose["chrom"] != loose["chrom"].shift())
    if starts.sum() > 2:  # or else the positions are a mere numbering
        gene.loc[loose.index] = names[loose.index].where(starts.to_numpy(bool, na_value=True)).ffill()
        if not starts.all():
            note(f"SNPs within {_SAME_GENE:,} bases were taken as one gene. Name their genes with --genes.")
    code = pd.factorize(gene.where(gene != "", pd.Series(range(len(var)))))[0]
    return pd.DataFrame({"gene": gene.where(gene != "", names), "code": code, "symbol": symbol, "pos": position})


def x_features(counts: AnnData, settings: Selection, xist: str = "Xist") -> pd.DataFrame:
    """`genes_of` the X-linked features, with their ``column`` and ``name``.

    The flags are ``xist``, ``pseudoautosomal``, ``phased``, and ``assumed`` if nothing says that they are X-linked.
    """
    found = on_x(counts.var, settings)
    if found is not None and not found.any():
        raise DesignError("No feature lies on a chromosome called X. If it has another name, give --x-scaffolds.")
    columns = np.arange(counts.n_vars) if found is None else np.flatnonzero(found)
    var = counts.var.iloc[columns]
    features = genes_of(var).assign(column=columns, name=var.index.astype(str))
    upper = features[["gene", "symbol"]].apply(lambda names: names.str.upper())
    if found is None:
        _assume_x(features["code"].nunique(), upper)
    human = _HUMAN_X_ENDS[0] < features["pos"].max() <= _HUMAN_X_ENDS[1]
    phased = annotation(var, "phased")
    return features.assign(
        xist=(upper == xist.upper()).any(axis=1),
        pseudoautosomal=upper.isin(_PSEUDOAUTOSOMAL).any(axis=1) | (human & (features["pos"] <= _HUMAN_PAR1_END)),
        phased=phased if phased is not None and phased.dtype == bool and phased.any() else True,
        assumed=found is None,
    )


def _assume_x(n_genes: int, names: pd.DataFrame) -> None:
    """Refuse features that plainly are not the X's alone, and warn of others."""
    unknown = "Nothing says which features lie on the X"
    if n_genes > _MOST_X_GENES:
        raise DesignError(f"{unknown}, and {n_genes:,} genes are too many for it. {NAME_THE_X}")
    if autosomal := [name for name in _AUTOSOMAL if (names == name).any(axis=None)]:
        raise DesignError(f"{unknown}, and some are autosomal in mammals: {listing(autosomal, 3)}. {NAME_THE_X}")
    note(f"{unknown}, so all {len(names):,} were taken as X-linked. {NAME_THE_X}", attention=True)


class XCounts(NamedTuple):
    """The X's columns of both layers; and of all columns, each row's reads and the others' sums by allele."""

    a1: csr_array
    a2: csr_array
    depth: Array
    elsewhere: Array


def x_counts(counts: AnnData, columns: Array, seed: int) -> XCounts:
    """Stream the counts, and keep the X."""
    kept: tuple[list[csr_array], list[csr_array]] = ([], [])
    depth, totals = np.zeros(counts.n_obs), np.zeros((2, counts.n_vars))
    for rows, *layers in chunks(counts, seed):
        for reads, parts, total in zip(layers, kept, totals, strict=True):
            parts.append(reads[:, columns].astype(np.int64))
            depth[rows] += reads.sum(axis=1, dtype=float)
            total += np.bincount(reads.indices, reads.data, counts.n_vars)
    a1, a2 = (csr_array(vstack(parts, format="csr")) for parts in kept)
    if not (a1.count_nonzero() or a2.count_nonzero()):
        raise DesignError("The X-linked features have no reads. Are the samples male, or homozygous on the X?")
    return XCounts(a1, a2, depth, np.delete(totals, columns, axis=1))


def is_phased(counts: AnnData, unphased: bool) -> bool:
    return not unphased and bool(record_of(counts).get("phased_across_features", True))


def selected(counts: AnnData, settings: Selection) -> Array:
    """The rows that meet ``where``."""
    return annotations.selected(counts.obs, Settings(where=settings.where))


def labelled(obs: pd.DataFrame, name: str | None, option: str, *defaults: str) -> pd.Categorical | None:
    """The labels in the column that an option names, or else in a column of a usual name."""
    values = annotations.column(obs, name, option) if name else annotation(obs, *defaults)
    if values is not None and (missing := values.isna().sum()):
        if missing == len(values):
            raise InputError(f"The column {values.name!r} is empty. Choose another for --{option}.")
        if option != "sex":
            note(f"{missing:,} rows have no {values.name}, and were left out.")
    return None if values is None else annotations.labels(values, option)


def individuals_column(obs: pd.DataFrame) -> str | None:
    """The first column whose name says that it tells individuals apart."""
    patterns = (re.compile(rf"{word}[ ._-]?(id|name)?", re.IGNORECASE) for word in _INDIVIDUAL)
    return next((str(x) for word in patterns for x in obs if word.fullmatch(str(x)) and obs[x].notna().any()), None)


def sexes(obs: pd.DataFrame, name: str | None, individual: Array, names: pd.Index) -> Array:
    """Each individual's sex: "male", "female" or "". `individual` numbers the rows, with -1 for those left out."""
    found, out = labelled(obs, name, "sex", "sex"), np.full(len(names), "", object)
    if found is None:
        return out
    meaning = dict.fromkeys(["m", "male", "xy"], "male") | dict.fromkeys(["f", "female", "xx"], "female")
    if odd := [label for label in found.categories if label.strip().lower() not in meaning]:
        note(
            f"These sexes were taken as unknown: {listing(odd, 4)}. Write male and female, or M and F.", attention=True
        )
    sex = np.array([*(meaning.get(label.strip().lower(), "") for label in found.categories), ""])[found.codes]
    male, female = (np.unique(individual[(sex == x) & (individual >= 0)]) for x in ("male", "female"))
    if (both := np.intersect1d(male, female)).size:
        raise DesignError(
            f"{listing(names[both], 4)}: some rows are male and some female. Name the individuals' column."
        )
    out[male], out[female] = "male", "female"
    return out
