"""Whether siblings can be recognised at one time from their ratios at the others."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from tremula.errors import DesignError, InputError, listing
from tremula.io.gene_sets import read_gene_sets
from tremula.notes import note
from tremula.settings.siblings import IdentitySettings
from tremula.stats import identity as model
from tremula.stats.canalization import simulated_points
from tremula.stats.kernel import Array, available_threads, each
from tremula.stats.pvalues import fdr
from tremula.stats.sibling_noise import inflation, learn_noise
from tremula.tl.columns import OK
from tremula.tl.siblings.families import Litter, litters
from tremula.tl.xci import features

X_SET = "X chromosome"
_MODEL_CELLS = (4, 16, 64, 256, 1024, 4096, 16384)
_MODEL_GENES = (0, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000)
_MODEL_REPEATS = 10


def identity(counts: AnnData, **options: Any) -> pd.DataFrame:
    """Score how many siblings are recognised at a held-out time. Chance gives 1. The first row is for all families.

    Parameters
    ----------
    counts
        Samples or cells by SNPs or genes.
    **options
        See `tremula.settings.siblings.IdentitySettings`.

    Examples
    --------
    >>> import tremula as tr
    >>> float(identity(tr.sim.siblings(200, n_families=2, canalized=1, founder_cells=8))["score"][0])
    4.0
    """
    return identity_tables(counts, IdentitySettings(**options))["identity"]


def identity_sets(counts: AnnData, *, gmt: str | Path, **options: Any) -> pd.DataFrame:
    """`identity` from each set of genes in a GMT file, in each family and in all.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.sim.siblings(200, n_families=2, canalized=1, founder_cells=8)
    >>> gmt = getfixture("tmp_path") / "sets.gmt"
    >>> _ = gmt.write_text("\\t".join(["first", "", *counts.var_names[:100]]))
    >>> identity_sets(counts, gmt=gmt)["score"].tolist()
    [4.0, 4.0, 4.0]
    """
    return identity_tables(counts, IdentitySettings(gmt=Path(gmt), **options))["identity_sets"]


def identity_model(counts: AnnData, **options: Any) -> pd.DataFrame:
    """The score that these families would have, by the numbers of canalized genes and of founder cells.

    Examples
    --------
    >>> import tremula as tr
    >>> identity_model(tr.sim.siblings(50, n_families=2), draws=20).columns.tolist()
    ['founder_cells', 'canalized_genes', 'score', 'score_sd']
    """
    return identity_tables(counts, IdentitySettings(model=True, **options))["identity_model"]


class _Scored(NamedTuple):
    """One family. The last axis of each array is for all its genes, and then for each set."""

    litter: Litter
    n_genes: Array
    n_chosen: Array  # by held-out time
    points: Array  # by held-out time
    permuted: Array  # by relabelling, at equal depth
    random: Array  # by draw


def identity_tables(counts: AnnData, settings: IdentitySettings) -> dict[str, pd.DataFrame]:
    """``identity`` and ``held_out``; with sets or a known X ``identity_sets``; if asked ``identity_model``."""
    on_x, wanted = _chromosomes(counts, settings)
    names, sets = _sets(counts.var, settings, on_x & (settings.chromosomes == "all"))
    gene = features.annotation(counts.var, "gene", "gene_id", "symbol")
    code = np.full(counts.n_vars, -1) if gene is None else pd.factorize(gene.astype(object).replace("", None))[0]
    code = np.where(code < 0, -1 - np.arange(counts.n_vars), code)
    families = [_best_snps(_complete(litter), code, wanted, settings.min_reads) for litter in litters(counts, settings)]
    status = [_status(litter, settings) for litter in families]
    kept = [litter for litter, reason in zip(families, status, strict=True) if reason == OK]
    left_out = pd.DataFrame({"family": [x.name for x in families], "status": status}).query("status != @OK")
    reasons = " ".join(f"{listing(part['family'], 4)}: {reason}." for reason, part in left_out.groupby("status"))
    if not kept:
        raise DesignError(f"No family can be scored. {reasons} See --time, --min-genes and --min-reads.")
    if reasons:
        note(f"Some families were left out. {reasons}", attention=True)

    def score(litter: Litter, rng: np.random.Generator) -> _Scored:
        family = model.Family(litter.a1, litter.reads, on_x[litter.columns], settings.features)
        return _score(litter, family, sets[:, litter.columns], settings, rng)

    threads = settings.threads or available_threads()
    scored = each(score, kept, np.random.default_rng(settings.seed).spawn(len(kept)), threads=threads)

    def rows(k: int) -> list[dict[str, Any]]:
        covered = [x for x in scored if x.n_genes[k] >= settings.min_genes]
        parts = [("all", covered), *((x.litter.name, [x]) for x in covered)]
        return [{"family": name} | _summary(part, k) for name, part in parts]

    table = pd.concat([pd.DataFrame(rows(0)), left_out], ignore_index=True).astype({"n_genes": "Int64"})
    tables = {
        "identity": table.drop(columns=["random_pvalue"] * (settings.features == "all")),
        "held_out": _folds(scored),
    }
    if names:
        table = pd.DataFrame([{"set": name} | row for k, name in enumerate(names, 1) for row in rows(k)])
        table = table.reindex(columns=["set", *tables["identity"].columns.union(["random_pvalue"], sort=False)])
        for name in ("", "random_"):
            table[f"{name}fdr"] = table.groupby("family")[f"{name}pvalue"].transform(lambda p: fdr(p.to_numpy(float)))
        tables["identity_sets"] = table.astype({"n_genes": "Int64"})
    if settings.model:
        tables["identity_model"] = _model_table(kept, on_x, settings, threads)
    return tables


def _chromosomes(counts: AnnData, settings: IdentitySettings) -> tuple[Array, Array]:
    """Which features lie on the X, and which to use."""
    on_x = features.on_x(counts.var, settings)
    if on_x is None:
        if settings.chromosomes == "autosomes":
            raise InputError("Nothing says which features lie on the X. Give chrom with --genes, or --x-scaffolds.")
        if settings.chromosomes == "x" or settings.features == "imbalanced":
            note("Nothing says which features lie on the X, so all were taken as X-linked.", attention=True)
        on_x = np.ones(counts.n_vars, bool)
    return on_x, {"all": np.ones_like(on_x), "x": on_x, "autosomes": ~on_x}[settings.chromosomes]


def _sets(var: pd.DataFrame, settings: IdentitySettings, on_x: Array) -> tuple[list[str], csr_array]:
    """The sets' names; and the features of everything, and then of each set."""
    members = {X_SET: np.flatnonzero(on_x), "Autosomes": np.flatnonzero(~on_x)} if 0 < on_x.mean() < 1 else {}
    if settings.gmt:
        sets = read_gene_sets(settings.gmt)
        columns = [pd.Series(var.index), *(features.annotation(var, name) for name in ("gene", "gene_id", "symbol"))]

        def keys(names: pd.Series) -> pd.Series:
            return names.dropna().astype(str).str.upper().str.replace(r"^(ENS\w+)\.\d+$", r"\1", regex=True)

        known = keys(pd.concat([x.astype(object) for x in columns if x is not None])).reset_index(name="key")
        listed = keys(pd.Series(sets).explode()).rename_axis("set").reset_index(name="key")
        found = listed.merge(known).groupby("set")["index"].unique()
        if found.empty:
            raise InputError(
                f"{settings.gmt} lists genes such as {listing(listed['key'], 3)}, but the counts have "
                f"{listing(var.index, 3)}. Give a column symbol or gene with --genes."
            )
        members |= {name: np.sort(found.get(name, np.zeros(0, int))) for name in sets}
    rows = [np.arange(len(var)), *members.values()]
    ptr = np.cumsum([0, *map(len, rows)])
    return list(members), csr_array((np.ones(ptr[-1], bool), np.concatenate(rows), ptr), shape=(len(rows), len(var)))


def _complete(litter: Litter) -> Litter:
    """The largest block of siblings and times with no missing sample, found by dropping the emptiest first."""
    present = np.asarray(litter.reads.any(0))
    times, siblings = np.arange(present.shape[0]), np.arange(present.shape[1])
    if present.all() or not present.any():
        return litter
    while not (block := present[np.ix_(times, siblings)]).all():
        by_time, by_sibling = block.mean(1), block.mean(0)
        if len(siblings) <= 2 or (len(times) > 2 and by_time.min() < by_sibling.min()):
            times = np.delete(times, by_time.argmin())
        else:
            siblings = np.delete(siblings, by_sibling.argmin())
    dropped = [*litter.siblings.delete(siblings), *(f"time {time}" for time in litter.times.delete(times))]
    note(f"Family {litter.name!r} lacks some samples, so it was scored without {listing(dropped, 4)}.", attention=True)
    a1, reads = (x[:, times][:, :, siblings] for x in (litter.a1, litter.reads))
    return litter._replace(siblings=litter.siblings[siblings], times=litter.times[times], a1=a1, reads=reads)


def _best_snps(litter: Litter, gene: Array, wanted: Array, min_reads: int) -> Litter:
    """Of each gene's SNPs that show both alleles and have reads in every sample, the one with most."""
    a1, reads = litter.a1.sum(axis=(1, 2)), litter.reads.sum(axis=(1, 2))
    usable = wanted[litter.columns] & (litter.reads >= min_reads).all(axis=(1, 2)) & (a1 > 0) & (a1 < reads)
    rows = np.flatnonzero(usable)[np.argsort(-reads[usable], kind="stable")]
    rows = np.sort(rows[np.unique(gene[litter.columns[rows]], return_index=True)[1]])
    return litter._replace(columns=litter.columns[rows], a1=litter.a1[rows], reads=litter.reads[rows])


def _status(litter: Litter, settings: IdentitySettings) -> str:
    if len(litter.times) < 2:
        return "under two time points"
    return OK if len(litter.columns) >= settings.min_genes else "too few genes"


def _score(
    litter: Litter, family: model.Family, sets: csr_array, settings: IdentitySettings, rng: np.random.Generator
) -> _Scored:
    folds = [family.ranks(t) for t in range(len(litter.times))]
    n_genes, n_chosen = np.diff(sets.indptr), np.array([sets @ chosen.astype(int) for *_, chosen in folds])
    points = np.array([model.points(model.assign(model.votes(*x, sets.indptr, sets.indices), rng)) for x in folds])
    permuted = model.permuted_points(family.at_equal_depth(rng), sets, settings.draws, rng)
    # The rule's choice is compared with as many genes of any kind; a set, with as many genes put to the same rule.
    random = np.zeros((settings.draws, sets.shape[0]), int)
    if settings.features != "all":
        anything = [(trained, tested, np.ones_like(chosen)) for trained, tested, chosen in folds]
        random[:, :1] = model.random_points(anything, n_chosen[:, :1], settings.draws, rng)
    if len(n_genes) > 1:
        random[:, 1:] = model.random_points(folds, np.tile(n_genes[1:], (len(folds), 1)), settings.draws, rng)
    return _Scored(litter, n_genes, n_chosen, points, permuted, random)


def _summary(families: list[_Scored], k: int) -> dict[str, Any]:
    """Set `k` in some families together."""
    if not families:
        return {"status": "too few genes"}
    sizes = [len(x.litter.siblings) for x in families for _ in x.litter.times]
    points, equal = (
        sum(int(y.sum()) for y in ys)
        for ys in zip(*((x.points[:, k], x.permuted[0, k]) for x in families), strict=True)
    )
    return {
        "status": OK,
        "n_siblings": np.mean(sizes),
        "n_genes": round(np.concatenate([x.n_chosen[:, k] for x in families]).mean()),
        "score": points / model.TIE_BREAKS / len(sizes),
        "score_equal_depth": equal / model.TIE_BREAKS / len(sizes),
        "pvalue": model.tail_of_sum([x.permuted[:, k] for x in families], equal),
        "convolution_pvalue": model.convolution_pvalue(sizes, points),
        "random_pvalue": model.tail_of_sum([np.append(x.random[:, k], x.points[:, k].sum()) for x in families], points),
    }


def _folds(scored: list[_Scored]) -> pd.DataFrame:
    rows = [
        (x.litter.name, time, len(x.litter.siblings), x.n_chosen[t, 0], x.points[t, 0] / model.TIE_BREAKS)
        for x in scored
        for t, time in enumerate(x.litter.times)
    ]
    return pd.DataFrame(rows, columns=["family", "held_out", "n_siblings", "n_genes", "score"])


def _model_table(families: list[Litter], on_x: Array, settings: IdentitySettings, threads: int) -> pd.DataFrame:
    noise = learn_noise([(x.a1, x.reads, np.arange(len(x.a1))) for x in families])
    genes = np.unique(np.minimum(_MODEL_GENES, max(len(x.columns) for x in families)))

    def simulate(litter: Litter, library: Array, rng: np.random.Generator) -> Array:
        family = model.Family(litter.a1, litter.reads, on_x[litter.columns], settings.features)
        inflated = inflation(litter.reads, library)
        return np.array([simulated_points(family, inflated, _MODEL_CELLS, genes, rng) for _ in range(_MODEL_REPEATS)])

    streams = np.random.default_rng([settings.seed, 1]).spawn(len(families))
    points = np.sum(each(simulate, families, noise.libraries, streams, threads=threads), axis=0)
    scores = (points / model.TIE_BREAKS / sum(len(x.times) for x in families)).reshape(_MODEL_REPEATS, -1)
    grid = pd.MultiIndex.from_product([_MODEL_CELLS, genes], names=["founder_cells", "canalized_genes"])
    return pd.DataFrame({"score": scores.mean(0), "score_sd": scores.std(0, ddof=1)}, grid).reset_index()
