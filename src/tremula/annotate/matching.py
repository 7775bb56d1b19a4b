"""A gene set beside other genes of like expression and number of cells."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tremula.annotate.results import CELLS, READS, Names, Result, by_group, read_result, with_coverage
from tremula.errors import InputError
from tremula.io.annotations import read_gene_list
from tremula.io.gene_sets import read_gene_sets
from tremula.notes import note
from tremula.stats.kernel import Array
from tremula.stats.pvalues import SMALLEST, fdr
from tremula.tl.columns import OK

Genes = str | Path | Sequence[str] | Mapping[str, Sequence[str]]
_CALIPER = 0.2  # in standard deviations of each log measure
_FEWEST_PAIRS = 6  # with fewer, no p-value is under 0.05


def matched_background(result: Result, genes: Genes, *, coverage: Result | None = None) -> pd.DataFrame:
    """Pair each gene of a set with its own gene outside it, of like expression and number of cells, in each group.

    A gene with no close partner has no ``match``.

    Parameters
    ----------
    result
        A table or file of genes, such as ``variance``. Genes that were not tested are left out.
    genes
        IDs or symbols, or a file of them; or several sets, by name or as a GMT file.
    coverage
        A table with ``n_reads`` and ``n_cells``, such as ``imbalance``. For a file, the one beside it by default.

    Examples
    --------
    >>> result = pd.DataFrame({"gene": list("abcd"), "n_reads": [10, 900, 11, 1000], "n_cells": [9, 90, 9, 91]})
    >>> matched_background(result, ["a", "b"])["match"].tolist()
    ['c', 'd']
    """
    table = with_coverage(read_result(result, (), [*READS, "theta", "fdr"]), result, coverage)
    reads = next((name for name in READS if name in table and name not in CELLS), None)
    if not reads:
        raise InputError("The result has no n_reads or mean_reads to match on. Give a table that has, as --coverage.")
    if "n_cells" not in table:
        note("Genes were matched on expression alone. To match on cells too, give --coverage.", attention=True)
    measures = list(table.filter([reads, "n_cells"]))
    table = table[(table[measures] > 0).all(axis=1) & table.filter(["theta", "fdr"]).notna().all(axis=1)]
    sets = _sets(genes)
    names, parts = Names(table, (x for members in sets.values() for x in members)), []
    table = table.reset_index(drop=True)
    groups = [(group, rows.index.to_numpy(), np.log(rows[measures].to_numpy())) for group, rows in by_group(table)]
    for name, members in sets.items():
        listed = np.isin(table.index, names.find(members))
        for group, rows, logs in groups:
            partner = _nearest(logs / np.maximum(logs.std(0), 1e-9), listed[rows])
            parts.append((name, group, rows[listed[rows]], np.where(partner < 0, -1, rows[partner])))
    pairs = pd.DataFrame(parts, columns=["set", "group", "own", "other"]).explode(["own", "other"]).dropna()
    described = table.filter(["gene", "symbol", *measures, "theta"])
    own, other = (described.reindex(pairs.pop(x).to_numpy(int)).reset_index(drop=True) for x in ("own", "other"))
    return pairs.reset_index(drop=True).join([own, other.add_prefix("match_").rename(columns={"match_gene": "match"})])


def compare_dispersion(result: Result, genes: Genes, *, coverage: Result | None = None) -> pd.DataFrame:
    """Test whether a set's genes differ in dispersion from their `matched_background`, in each group.

    Parameters
    ----------
    result
        The ``variance`` table, or its file.
    genes, coverage
        See `matched_background`.

    Examples
    --------
    >>> result = pd.DataFrame({"gene": range(40), "n_reads": 500, "n_cells": 90, "theta": np.arange(40) / 100})
    >>> bool(compare_dispersion(result, list(map(str, range(20))))["pvalue"].item() < 0.001)
    True
    """
    return dispersion_tables(result, genes, coverage)["dispersion"]


def dispersion_tables(result: Result, genes: Genes, coverage: Result | None) -> dict[str, pd.DataFrame]:
    """``dispersion``, with Wilcoxon's signed-rank test of the pairs, and ``pairs``."""
    from scipy.stats import wilcoxon

    read_result(result, ["theta"])
    pairs, rows = matched_background(result, genes, coverage=coverage), []
    for (name, group), part in pairs.groupby(["set", "group"], sort=False):
        own, other = part.dropna(subset="match")[["theta", "match_theta"]].to_numpy(float).T
        row = {"set": name, "group": group, "status": "too few pairs", "n_genes": len(part), "n_pairs": own.size}
        if own.size >= _FEWEST_PAIRS:
            # Estimates differ by orders of magnitude and may be 0, so their logs are taken with a floor.
            gap = np.log((own + 1e-3) / (other + 1e-3)).round(9)
            pvalue = max(wilcoxon(gap[gap != 0]).pvalue, SMALLEST) if gap.any() else 1.0
            lower = (1 - np.sign(gap).mean()) / 2
            row |= {"status": OK, "theta": np.median(own), "match_theta": np.median(other)}
            row |= {"share_lower": lower, "pvalue": pvalue}
        rows.append(row)
    table = pd.DataFrame(rows)
    table = table.reindex(columns=[*table.columns[:5], "theta", "match_theta", "share_lower", "pvalue"])
    table["fdr"] = table.groupby("group")["pvalue"].transform(lambda pvalue: fdr(pvalue.to_numpy()))
    return {"dispersion": table, "pairs": pairs}


def _sets(genes: Genes) -> Mapping[str, Sequence[str]]:
    if isinstance(genes, str | Path):
        return read_gene_sets(genes) if ".gmt" in Path(genes).suffixes else {Path(genes).stem: read_gene_list(genes)}
    return genes if isinstance(genes, Mapping) else {"genes": list(genes)}


def _nearest(points: Array, inside: Array) -> Array:
    """For each point inside, an unused one outside and within the caliper, or -1. The closest pairs choose first.

    Where the set outnumbers the other genes, any fixed order would leave its last genes with partners on one side.
    """
    from scipy.spatial import KDTree

    own, others = points[inside], np.flatnonzero(~inside)
    partner = np.full(len(own), -1)
    while others.size and (waiting := np.flatnonzero(partner < 0)).size:
        tree = KDTree(points[others], 64, compact_nodes=False, balanced_tree=False)
        distance, near = tree.query(own[waiting], range(1, 9), distance_upper_bound=_CALIPER)
        if not (close := np.isfinite(distance)).any():
            break
        free, (gene, _), order = np.ones(others.size, bool), np.nonzero(close), distance[close].argsort(kind="stable")
        for i, j in zip(waiting[gene[order]].tolist(), near[close][order].tolist(), strict=True):
            if partner[i] < 0 and free[j]:
                partner[i], free[j] = others[j], False
        others = others[free]
    return partner
