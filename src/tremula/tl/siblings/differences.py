"""SNPs at which identical siblings differ, and whether those differences last."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.errors import DesignError
from tremula.notes import note
from tremula.settings.siblings import SiblingSettings
from tremula.stats.kernel import Array, available_threads, each, own_threads_only
from tremula.stats.pvalues import SMALLEST, fdr
from tremula.stats.sibling_noise import Noise, learn_noise
from tremula.stats.sibling_test import deviance_test, fisher_test
from tremula.tl.columns import OK
from tremula.tl.siblings.families import Litter, litters
from tremula.tl.xci import features

CLASSES = ("FDR < 0.001", "FDR 0.001 to 0.01", "FDR 0.01 to 0.05", "not significant")
_STATUS = (OK, "too few reads", "one allele only")
_MOST_IN_CLASS = 20_000  # of one family
_FEW_DF = 30


def sibling_snps(counts: AnnData, **options: Any) -> pd.DataFrame:
    """Test whether siblings differ in each SNP's ratio, within each family and time.

    Parameters
    ----------
    counts
        Samples or cells by SNPs or genes.
    **options
        See `tremula.settings.siblings.SiblingSettings`.

    Examples
    --------
    >>> import tremula as tr
    >>> table = sibling_snps(tr.sim.siblings(300, canalized=0.1, founder_cells=4))
    >>> bool(0.05 < (table["fdr"] < 0.05).mean() < 0.12)
    True
    """
    return difference_tables(counts, SiblingSettings(**options), stability=False)["snps"]


def sibling_stability(counts: AnnData, **options: Any) -> pd.DataFrame:
    """Correlate siblings' ratios at the first time with those at later ones, by the first time's FDR.

    Examples
    --------
    >>> import tremula as tr
    >>> table = sibling_stability(tr.sim.siblings(300, canalized=0.1, founder_cells=4))
    >>> table["pearson_median"].round().abs().iloc[[0, -1]].tolist()
    [1.0, 0.0]
    """
    tables = difference_tables(counts, SiblingSettings(**options))
    if "stability" not in tables:
        raise DesignError("Stability needs siblings with reads at two times or more. Name their column with --time.")
    return tables["stability"]


def difference_tables(counts: AnnData, settings: SiblingSettings, *, stability: bool = True) -> dict[str, pd.DataFrame]:
    """``snps``; by default each library's ``noise``; and with several times, ``stability``."""
    families, threads = litters(counts, settings), settings.threads or available_threads()
    statuses = [_status(litter, settings.min_reads) for litter in families]
    if all(status.all() for status in statuses):
        raise DesignError(f"No SNP has both alleles, and {settings.min_reads} reads in two siblings at one time.")
    tables = {}
    if settings.method == "fisher":
        results = [fisher_test(x.a1, x.reads, settings.draws, settings.seed, threads) for x in families]
    else:
        kept = [np.flatnonzero((status == 0).any(1)) for status in statuses]
        with own_threads_only():
            noise = learn_noise([(x.a1, x.reads, rows) for x, rows in zip(families, kept, strict=True)])
        _account(noise)
        results = [deviance_test(x.a1, x.reads, noise, k, threads) for k, x in enumerate(families)]
        tables["noise"] = _noise_table(families, noise)

    def described(litter: Litter, status: Array, result: tuple[Array, Array]) -> dict[str, Array]:
        return _columns(litter, status, *result, settings.min_reads)

    parts = each(described, families, statuses, results, threads=threads)
    if stability and len(lasting := _stability(families, parts, features.on_x(counts.var, settings), settings)):
        tables["stability"] = lasting
    return {"snps": _snp_table(counts.var, families, parts), **tables}


def _status(litter: Litter, min_reads: int) -> Array:
    """By SNP and time, a place in `_STATUS`."""
    a1, reads, covered = (
        np.einsum("sti->st", x, dtype=np.int64) for x in (litter.a1, litter.reads, litter.reads >= min_reads)
    )
    return np.select([covered < 2, (a1 == 0) | (a1 == reads)], [1, 2], 0).astype(np.int8)


def _account(noise: Noise) -> None:
    if not noise.over_time:
        note(
            "Too few individuals have several time points to learn technical noise from, so each SNP was tested for "
            "excess over ordinary SNPs. A difference that most SNPs share, as on the X, cannot show, nor can one "
            "that is no larger than the noise of the noisier SNPs.",
            attention=True,
        )
    if noise.df < _FEW_DF:
        note("There are too few SNPs to learn the noise well. Give all SNPs, not a selection.", attention=True)


def _columns(litter: Litter, status: Array, statistic: Array, pvalue: Array, min_reads: int) -> dict[str, Array]:
    """By time and SNP."""
    a1, reads = (np.ascontiguousarray(x.transpose(2, 1, 0)) for x in (litter.a1, litter.reads))
    ratios = np.divide(a1, reads, out=np.full(a1.shape, np.nan, np.float32), where=reads >= min_reads)
    total, tested = reads.sum(0), status.T == 0
    pvalue = np.where(tested, pvalue.T, np.nan)
    return {
        "status": status.T,
        "n_siblings": (reads > 0).sum(0, np.int16),
        "n_reads": total,
        "ratio": np.divide(a1.sum(0), total, out=np.full(total.shape, np.nan, np.float32), where=total > 0),
        "ratio_min": np.fmin.reduce(ratios),
        "ratio_max": np.fmax.reduce(ratios),
        "statistic": np.where(tested, statistic.T, np.nan).astype(np.float32),
        "pvalue": pvalue,
        "fdr": fdr(pvalue.T).T,
    }


def _repeated(names: Any, places: Array) -> pd.Categorical:
    """Names as categories, since the table may have millions of rows."""
    codes, distinct = pd.factorize(names)
    return pd.Categorical.from_codes(codes.astype(np.int32)[places], np.asarray(distinct, object))


def _snp_table(var: pd.DataFrame, families: list[Litter], parts: list[dict[str, Array]]) -> pd.DataFrame:
    column = np.concatenate([np.tile(x.columns.astype(np.int32), len(x.times)) for x in families])
    blocks = pd.DataFrame(
        [(x.name, t, len(x.columns)) for x in families for t in x.times], columns=["family", "time", "n"]
    )
    block = np.repeat(np.arange(len(blocks), dtype=np.int32), blocks["n"])
    table = {"gene": _repeated(var.index.astype(str), column)}
    for name, heading in (("symbol", "symbol"), ("in_gene", "gene")):
        if (values := features.annotation(var, heading)) is not None:
            table[name] = _repeated(values.astype(object).map(str, na_action="ignore"), column)
    table |= {name: _repeated(blocks[name], block) for name in ("family", "time")}
    table |= {name: np.concatenate([part.pop(name).ravel() for part in parts]) for name in list(parts[0])}
    table["status"] = pd.Categorical.from_codes(table["status"], _STATUS)
    return pd.DataFrame(table, copy=False)


def _noise_table(families: list[Litter], noise: Noise) -> pd.DataFrame:
    rows = [
        (x.name, x.siblings[i], x.times[t], x.reads[:, t, i].sum(), 1 + library[t, i, 0], library[t, i, 1])
        for x, library in zip(families, noise.libraries, strict=True)
        for i, t in np.ndindex(len(x.siblings), len(x.times))
    ]
    columns = ["family", "individual", "time", "n_reads", "variance_factor", "correlation"]
    return pd.DataFrame(rows, columns=columns).query("n_reads > 0").reset_index(drop=True)


def _over_time(a1: Array, reads: Array, min_reads: int) -> dict[str, Array]:
    """Each SNP's mean correlation, across siblings, between the first time and each later one."""
    from scipy.stats import rankdata

    both = (reads[:, :1] >= min_reads) & (reads[:, 1:] >= min_reads)
    ratio = a1 / np.maximum(reads, 1)
    values = np.where(both, np.broadcast_arrays(ratio[:, :1], ratio[:, 1:]), np.inf)
    out = {}
    for name, pair in (("pearson", values), ("spearman", rankdata(values, axis=-1))):
        pair = np.where(both, pair, 0)
        x, y = both * (pair - pair.sum(-1, keepdims=True) / np.maximum(both.sum(-1, keepdims=True), 1))
        scale = np.sqrt((x * x).sum(-1) * (y * y).sum(-1))
        varies = scale > 1e-12
        total = (varies * (x * y).sum(-1) / np.maximum(scale, 1e-12)).sum(1)
        out[name] = np.where(varies.any(1), total / np.maximum(varies.sum(1), 1), np.nan)
    return out


def _stability(
    families: list[Litter], parts: list[dict[str, Array]], on_x: Array | None, settings: SiblingSettings
) -> pd.DataFrame:
    from scipy.stats import mannwhitneyu

    found = []
    for litter, part in zip(families, parts, strict=True):
        kind = np.digitize(part["fdr"][0], [0.001, 0.01, 0.05, 2])
        linked = np.zeros(len(kind), int) if on_x is None else 1 + on_x[litter.columns]
        for region, k in np.ndindex(3, len(CLASSES) * (len(litter.times) > 1)):
            rows = np.flatnonzero((kind == k) & (linked == region))
            if len(rows := rows[:: -(-len(rows) // _MOST_IN_CLASS) or 1]):
                values = _over_time(litter.a1[rows], litter.reads[rows], settings.min_reads)
                found.append(pd.DataFrame(values).assign(region=region, kind=k).dropna())
    groups = dict(list(pd.concat(found).groupby(["region", "kind"]))) if found else {}
    table = []
    for (region, k), snps in groups.items():
        rest = groups.get((region, len(CLASSES) - 1), snps)
        p = np.nan if rest is snps else mannwhitneyu(snps["pearson"], rest["pearson"], alternative="greater").pvalue
        quartiles = snps["pearson"].quantile([0.25, 0.5, 0.75]).set_axis(["pearson_q1", "pearson_median", "pearson_q3"])
        table.append(
            {"chromosomes": ("all", "autosomes", "X")[region], "class": CLASSES[k], "n_snps": len(snps), **quartiles}
            | {f"{name}_mean": snps[name].mean() for name in ("pearson", "spearman")}
            | {"pvalue": np.maximum(p, SMALLEST)}
        )
    return pd.DataFrame(table)
