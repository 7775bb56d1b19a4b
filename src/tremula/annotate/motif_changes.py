"""Which motif sites differ between the haplotypes, and do the differences follow allelic bias?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from tremula.annotate.promoters import differences, peaks_of, promoters
from tremula.annotate.results import Names, Result, by_group, read_result, require_signs
from tremula.counts import ALLELES
from tremula.errors import DesignError, InputError
from tremula.genome.reference import read_reference
from tremula.io.motifs import Motif, read_motifs
from tremula.notes import note
from tremula.settings.followup import MotifSettings
from tremula.stats.kernel import Array, available_threads, each, own_threads_only
from tremula.stats.motif_scores import Scorer, with_hits
from tremula.stats.pvalues import SMALLEST
from tremula.tl.columns import OK, tested

ALL_MOTIFS = "all motifs"
_FEWEST_GENES = 10  # with fewer, Student's t is a poor reference for Spearman's correlation
_DIFFERENCES_AT_A_TIME = 2**13


def motif_sites(reference: str | Path, motifs: str | Path, **options: Any) -> pd.DataFrame:
    """Find the motif hits whose scores differ between the haplotypes of each promoter or peak.

    For each variant and motif, the best site over the variant is taken on each haplotype, from either strand.

    Parameters
    ----------
    reference
        The folder that ``tremula genome`` wrote.
    motifs
        A MEME or JASPAR file.
    **options
        See `MotifSettings`.

    Examples
    --------
    >>> import tremula as tr
    >>> from tremula.pipelines.genome import build_reference
    >>> folder = getfixture("tmp_path")
    >>> _ = build_reference(*tr.sim.genome({"1": 90_000}).write(folder), folder / "f1", parents=("A", "B"))
    >>> _ = (folder / "motif.jaspar").write_text(">M1 ebox\\nA 0 9 0 0\\nC 9 0 9 0\\nG 0 0 0 9\\nT 0 0 0 0\\n")
    >>> sites = motif_sites(folder / "f1", folder / "motif.jaspar", pvalue=0.01)
    >>> bool((sites["score_a1"] != sites["score_a2"]).all()), sorted(set(sites["hit"]))
    (True, ['a1', 'a2'])
    """
    return motif_tables(None, reference, motifs, MotifSettings(**options))["sites"]


def motifs(result: Result, reference: str | Path, motifs: str | Path, **options: Any) -> pd.DataFrame:
    """Correlate each motif's difference in score between a gene's two promoters with the gene's allelic bias.

    Parameters
    ----------
    result
        The ``imbalance`` table, or its file. Its a1 must be the reference's a1.
    reference, motifs, **options
        See `motif_sites`.

    Examples
    --------
    >>> import tremula as tr
    >>> from tremula.pipelines.genome import build_reference
    >>> folder = getfixture("tmp_path")
    >>> _ = build_reference(*tr.sim.genome({"1": 90_000}).write(folder), folder / "f1", parents=("A", "B"))
    >>> _ = (folder / "motif.jaspar").write_text(">M1 ebox\\nA 0 9 0 0\\nC 9 0 9 0\\nG 0 0 0 9\\nT 0 0 0 0\\n")
    >>> genes = [f"gene{k}" for k in range(1, 9)]
    >>> result = pd.DataFrame({"gene": genes, "log2fc": np.linspace(-1, 1, 8), "fdr": 0.01})
    >>> motifs(result, folder / "f1", folder / "motif.jaspar", pvalue=0.01)["motif"].tolist()
    ['all motifs', 'M1']
    """
    return motif_tables(result, reference, motifs, MotifSettings(**options))["motifs"]


def motif_tables(
    result: Result | None, folder: str | Path, motif_file: str | Path, settings: MotifSettings
) -> dict[str, pd.DataFrame]:
    """``sites``; with a result, also ``genes`` and ``motifs``."""
    if result is None and (settings.fdr or settings.min_log2fc):
        raise InputError("--fdr and --min-log2fc choose genes of a result. Give an imbalance.tsv.")
    reference, collection = read_reference(folder), read_motifs(motif_file)
    note(f"In the reference, a1 is {reference.alleles[0]}: a positive difference is a better site on it.")
    chains = reference.chains()
    regions = promoters(reference, chains, settings.flank)
    bias = None if result is None else _bias(result, regions, settings)
    if settings.peaks:
        regions = peaks_of(Path(settings.peaks), regions, chains)
    if bias is not None:
        regions = regions[regions["gene"].isin(bias["gene"])]
        if not reference.phased_across_features:
            note(
                "The variants are not phased along whole contigs. Where a promoter is not in its gene's phase block, "
                "the sign of its differences is arbitrary, which hides any correlation.",
                attention=True,
            )
    if regions.empty:
        raise DesignError("No peak overlaps the promoter of a chosen gene. Check the assembly, or raise --flank.")
    letters, changes = differences(reference, chains, regions, max(len(motif.counts) for motif in collection))
    if changes.empty:
        raise DesignError(f"The haplotypes are the same in all {len(regions):,} regions, so no motif can differ.")
    note(f"{len(collection):,} motifs were scanned over {len(changes):,} differences in {len(regions):,} regions.")
    sites = _sites(letters, changes.join(regions[["gene", "symbol", "chrom"]], on="region"), collection, settings)
    return {"sites": sites} if bias is None else {**_correlations(sites, bias, collection), "sites": sites}


def _bias(result: Result, genes: pd.DataFrame, settings: MotifSettings) -> pd.DataFrame:
    """The chosen rows of the result, under the reference's IDs. A name that fits several genes is left out."""
    table = read_result(result, ["log2fc", "fdr"]).dropna(subset=["log2fc", "fdr"])
    require_signs(table["log2fc"], "A correlation with motifs")
    table = table[(table["fdr"] < (settings.fdr or np.inf)) & (table["log2fc"].abs() >= settings.min_log2fc)]
    if table.empty:
        raise DesignError("No tested gene of the result passes --fdr and --min-log2fc.")
    found, ids = Names(genes, table["gene"]).rows, genes["gene"].to_numpy(object)
    gene = table["gene"].map({name: ids[min(rows)] for name, rows in found.items() if len(rows) == 1})
    if lost := table["gene"][gene.isna()].nunique():
        note(f"{lost:,} genes of the result have no single pair of promoters.", attention=gene.isna().mean() > 0.2)
    return table.assign(gene=gene).dropna(subset="gene")


def _sites(letters: Array, changes: pd.DataFrame, collection: Sequence[Motif], settings: MotifSettings) -> pd.DataFrame:
    threads = settings.threads or available_threads()
    background = np.array([1 - settings.gc, settings.gc, settings.gc, 1 - settings.gc]) / 2
    scorers = [Scorer.of(motif.counts, background, settings.pseudocount, settings.pvalue) for motif in collection]
    if weak := sum(not scorer.limit for scorer in scorers):
        note(f"{weak:,} motifs are too short for any site to reach p < {settings.pvalue:g}.")
    spans = [(changes[f"from_{x}"].to_numpy(), changes[f"to_{x}"].to_numpy()) for x in ALLELES]
    with own_threads_only():
        hits = _hits(letters, spans, scorers, threads)

    def best(scorer: Scorer, rows: Array) -> dict[str, Array]:
        both = scorer.best(letters, *(np.concatenate([span[side][rows] for span in spans]) for side in (0, 1)))
        return {f"{name}_{x}": values.reshape(2, -1)[k] for name, values in both.items() for k, x in enumerate(ALLELES)}

    found = each(best, scorers, hits, threads=threads)
    table = changes.iloc[np.concatenate(hits)].reset_index(drop=True)
    table = table.assign(**{name: np.concatenate([part[name] for part in found]) for name in found[0]})
    which = np.repeat(np.arange(len(hits)), [rows.size for rows in hits])
    table["motif"], table["name"] = np.array([motif[:2] for motif in collection], object)[which].T
    for x in ALLELES:
        table[f"start_{x}"] += table[f"shift_{x}"] + 1
        table[f"strand_{x}"] = np.array(["+", "-"], object)[table[f"strand_{x}"]]
    table["difference"] = table["score_a1"] - table["score_a2"]
    on_a1, on_a2 = (table[f"pvalue_{x}"] < settings.pvalue for x in ALLELES)
    table["hit"] = np.where(on_a1 & on_a2, "both", np.where(on_a1, "a1", "a2")).astype(object)
    table = table[(table["difference"].abs() > 1e-6) & ((on_a1 & on_a2) | (not settings.both_alleles))]
    # A site counts once, however many variants or peaks it lies in, and against the best that the other allele has.
    table = table.assign(side=table["difference"] > 0, size=table["difference"].abs()).sort_values(
        "size", kind="stable"
    )
    table["site"] = table["start_a1"].where(table["side"], table["start_a2"])
    table = table.drop_duplicates(["gene", "chrom", "motif", "side", "site"])
    paired = [f"{name}_{x}" for name in ("score", "pvalue", "start", "strand") for x in ALLELES]
    columns = ["gene", "symbol", "chrom", "position", *ALLELES, "motif", "name", "hit", "difference", *paired]
    return table.sort_values(["region", "position", "motif"], ignore_index=True)[columns]


def _hits(letters: Array, spans: Sequence[tuple[Array, Array]], scorers: Sequence[Scorer], threads: int) -> list[Array]:
    """For each motif, the differences that lie under a hit on either haplotype."""
    widths = np.array([scorer.losses.shape[1] * (scorer.limit > 0) for scorer in scorers])

    def piece(first: int) -> Array:
        rows = slice(first, first + _DIFFERENCES_AT_A_TIME)
        start, end = (np.concatenate([span[side][rows] for span in spans]) for side in (0, 1))
        low, found = start.min() - widths.max(), np.zeros((start.size, widths.size), bool)
        own = letters[low : end.max() + widths.max()]
        for width in np.unique(widths[widths > 0]):
            alike = np.flatnonzero(widths == width)
            found[:, alike] = with_hits(own, start - low, end - low, [scorers[k] for k in alike.tolist()])
        return np.asarray(np.argwhere(found.reshape(2, -1, widths.size).any(0)) + np.array([first, 0]))

    change, motif = np.concatenate(each(piece, range(0, spans[0][0].size, _DIFFERENCES_AT_A_TIME), threads=threads)).T
    return np.split(change[motif.argsort(kind="stable")], np.bincount(motif, minlength=widths.size).cumsum()[:-1])


def _correlations(sites: pd.DataFrame, bias: pd.DataFrame, collection: Sequence[Motif]) -> dict[str, pd.DataFrame]:
    """Spearman's correlation across genes. A gene is one point: the sum of its sites' differences."""
    both = pd.concat([sites.assign(motif=ALL_MOTIFS), sites])
    sums = both.groupby(["gene", "symbol", "motif"], sort=False)["difference"].sum().reset_index()
    names = pd.Series({ALL_MOTIFS: ALL_MOTIFS} | {motif.id: motif.name for motif in collection}, name="name")
    points, parts = [], []
    for group, rows in by_group(bias):
        genes = sums.merge(rows[["gene", "log2fc"]].drop_duplicates("gene", keep=False)).assign(group=group)
        ranks = genes.groupby("motif")[["difference", "log2fc"]].rank()
        x, y = (ranks - ranks.groupby(genes["motif"]).transform("mean")).to_numpy(float).T
        moments = pd.DataFrame({"n": 1, "xy": x * y, "xx": x * x, "yy": y * y}).groupby(genes["motif"]).sum()
        n, xy, xx, yy = moments.reindex(names.index, fill_value=0).to_numpy(float).T
        usable = (n >= _FEWEST_GENES) & (xx * yy > 0)
        rho = xy / np.sqrt(np.where(usable, xx * yy, np.nan))
        pvalue = 2 * stdtr(n - 2, -np.abs(rho) * np.sqrt((n - 2) / np.maximum(1 - rho**2, 1e-12)))
        table = names.rename_axis("motif").reset_index().assign(group=group)
        table["status"] = np.where(usable, OK, "too few genes").astype(object)
        table = table.assign(n_genes=n.astype(int), correlation=rho, **tested(np.maximum(pvalue, SMALLEST), usable))
        parts.append(table.sort_values("pvalue", kind="stable"))
        points.append(genes[["gene", "symbol", "group", "motif", "difference", "log2fc"]])
    return {"motifs": pd.concat(parts, ignore_index=True), "genes": pd.concat(points, ignore_index=True)}
