"""The skew of X inactivation in each individual, and the number of founder cells."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array
from scipy.special import expit, logit, logsumexp

from tremula.counts import check_counts, record_of
from tremula.errors import DesignError, InputError, listing
from tremula.notes import note
from tremula.settings.xci import SkewSettings
from tremula.stats import skew as model
from tremula.stats.kernel import Array, available_threads, each
from tremula.tl.columns import OK
from tremula.tl.xci import features

ONE_X = "one X only"
_MOST_INDIVIDUALS = 2000
_LEAST_READS = 4
_PUBLISHED_READS = 5  # each allele needs more
_LEAST_AUTOSOMAL = 200

Pair = tuple[Array, Array]


def skew(counts: AnnData, **options: Any) -> pd.DataFrame:
    """Estimate the share of each individual's cells in which its commoner X is the active one.

    Parameters
    ----------
    counts
        Samples or cells by SNPs or genes.
    **options
        See `tremula.settings.xci.SkewSettings`.

    Examples
    --------
    >>> import tremula as tr
    >>> skew(tr.sim.x_skews([0.7, 0.9], depth=200))["skew"].round(1).tolist()
    [0.7, 0.9]
    """
    return skew_tables(counts, SkewSettings(**options), by_time=False)["skew"]


def founders(counts: AnnData, **options: Any) -> pd.DataFrame:
    """Estimate how many cells chose an X, from the spread of skews between individuals. Options are `skew`'s.

    Examples
    --------
    >>> import tremula as tr
    >>> founders(tr.sim.x_skews([0.55, 0.6, 0.7, 0.8]))["n_individuals"].item()
    4
    """
    return skew_tables(counts, SkewSettings(**options), by_time=False)["founders"]


def skew_by_time(counts: AnnData, *, time: str, **options: Any) -> pd.DataFrame:
    """`skew` at each time point.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.sim.x_skews([0.7, 0.9])
    >>> counts.obs = counts.obs.assign(individual="Ada", year=[1990, 2020])
    >>> skew_by_time(counts, time="year")["time"].tolist()
    ['1990', '2020']
    """
    return skew_tables(counts, SkewSettings(time=time, **options))["skew_by_time"]


def skew_tables(counts: AnnData, settings: SkewSettings, *, by_time: bool = True) -> dict[str, pd.DataFrame]:
    """``skew``, ``founders``, the ``skew_snps`` behind them and, if there are time points, ``skew_by_time``."""
    check_counts(counts)
    individual, names, time = _design(counts, settings)
    sex = features.sexes(counts.obs, settings.sex, individual, names)
    found = features.x_features(counts, settings)
    x = features.x_counts(counts, found["column"].to_numpy(), settings.seed)
    phased = features.is_phased(counts, settings.unphased) and settings.method != "folded-normal"
    usable = (found["phased"] | (not phased)) & ~(found["xist"] | found["pseudoautosomal"])
    if settings.method == "folded-normal":
        usable[:] = True
    elif not usable.all():
        note(f"{(~usable).sum():,} features were left out: Xist, pseudoautosomal genes, or sites with no phase.")

    def estimate(unit: Array, sex: Array) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        snps = _top_snps(x, unit, len(sex), found[usable])
        status = _status(snps, sex, settings)
        snps = snps[snps["used"] & (status[snps["unit"]] == OK)]
        pairs = [(part["a1"].to_numpy(), part["a2"].to_numpy()) for _, part in snps.groupby("unit")]
        if settings.method == "folded-normal":
            rows, cells = _folded_normal(pairs)
        else:
            comparable = bool(record_of(counts).get("phased_across_samples", True))
            rows, cells = _beta_binomial(pairs, phased, comparable, x.elsewhere, settings)
        return rows.set_axis(np.flatnonzero(status == OK)).reindex(range(len(sex))).assign(status=status), cells, snps

    def described(rows: pd.DataFrame, snps: pd.DataFrame, **labels: Any) -> pd.DataFrame:
        reads = np.bincount(snps["unit"], snps["a1"] + snps["a2"], len(rows)).astype(int)
        sizes = {"n_snps": np.bincount(snps["unit"], minlength=len(rows)), "n_reads": reads}
        return pd.DataFrame(labels | {"status": rows.pop("status")} | sizes).join(rows)

    rows, cells, snps = estimate(individual, sex)
    tables = {"skew": described(rows, snps, individual=names), "founders": cells}
    _account(tables["skew"], settings)
    tables["skew_snps"] = snps.assign(individual=names[snps["unit"]])[["individual", "gene", "snp", "a1", "a2"]]
    if time is not None and by_time:
        keys, unit = np.unique(
            np.where(individual < 0, -1, individual * len(time.categories) + time.codes), False, True
        )
        who, when = np.divmod(keys[keys >= 0], len(time.categories))
        rows, _, snps = estimate(unit - (keys[0] < 0), sex[who])
        tables["skew_by_time"] = described(rows, snps, individual=names[who], time=time.categories[when])
    return {name: table.reset_index(drop=True) for name, table in tables.items()}


def _design(counts: AnnData, settings: SkewSettings) -> tuple[Array, pd.Index, pd.Categorical | None]:
    """Each row's individual by number, or -1; their names; and each row's time."""
    keep = features.selected(counts, settings)
    time = features.labelled(counts.obs, settings.time, "time")
    if time is not None:
        wanted = [str(value) for value in settings.times] or list(time.categories)
        if absent := [value for value in wanted if value not in time.categories]:
            raise InputError(f"--times: no row has {listing(absent)}. Choose from {listing(time.categories)}.")
        keep &= time.isin(wanted)
    named = settings.individual or features.individuals_column(counts.obs)
    who = features.labelled(counts.obs, named, "individual", "sample")
    if who is None:
        note("No column names the individuals, so each row was taken as one. --individual pools rows.")
    codes, names = (np.arange(counts.n_obs), counts.obs_names) if who is None else (who.codes, who.categories)
    keep &= codes >= 0
    present = np.unique(codes[keep])
    if not 0 < len(present) <= _MOST_INDIVIDUALS:
        raise DesignError(
            f"There are {len(present):,} individuals, and there must be 1 to {_MOST_INDIVIDUALS:,}. If rows are cells, "
            "name the column of their individuals with --individual."
        )
    return np.where(keep, np.searchsorted(present, codes), -1), names[present], time


def _top_snps(x: features.XCounts, unit: Array, n_units: int, found: pd.DataFrame) -> pd.DataFrame:
    """For each unit and gene, the pooled counts of the SNP with most reads: one read may cover several."""
    rows = np.flatnonzero(unit >= 0)
    pooling = csr_array((np.ones(len(rows), np.int64), (unit[rows], rows)), shape=(n_units, len(unit)))
    a1, a2 = ((pooling @ layer)[:, found.index.to_numpy()].toarray() for layer in (x.a1, x.a2))
    who, column = np.nonzero(a1 + a2)
    snps = found.iloc[column][["gene", "code", "name"]].rename(columns={"name": "snp"}).reset_index(drop=True)
    snps = snps.assign(unit=who, a1=a1[who, column], a2=a2[who, column], reads=(a1 + a2)[who, column])
    snps = snps.sort_values(["reads", "snp"], ascending=[False, True], kind="stable")
    return snps.drop_duplicates(["unit", "code"]).sort_index()


def _status(snps: pd.DataFrame, sex: Array, settings: SkewSettings) -> Array:
    """Why each unit cannot be estimated, if so. This adds ``used`` to `snps`."""
    rarer, covered = snps[["a1", "a2"]].min(axis=1), snps["reads"] >= _LEAST_READS
    snps["used"] = rarer > _PUBLISHED_READS if settings.method == "folded-normal" else covered
    # The better covered half of the genes may include some that escape, or are not on the X at all.
    deep = snps[covered].assign(rarer=rarer)
    quiet = deep[
        deep["rarer"] / deep["reads"]
        <= (deep["rarer"] / deep["reads"]).groupby(deep["unit"]).transform("quantile", 0.8)
    ]
    share = np.bincount(quiet["unit"], quiet["rarer"] / quiet["reads"], len(sex))
    genes = np.bincount(quiet["unit"], minlength=len(sex))
    one_x = (genes >= 0.8 * settings.min_snps) & (share < 0.012 * genes) & (sex != "female")
    few = np.bincount(snps["unit"], snps["used"], len(sex)) < settings.min_snps
    return np.select([sex == "male", one_x, few], ["male", ONE_X, "too few SNPs"], OK).astype(object)


def _account(table: pd.DataFrame, settings: SkewSettings) -> None:
    reasons = {
        "male": "are male",
        ONE_X: "express one X only, as males do. If they are female and completely skewed, say so with --sex",
        "too few SNPs": f"have under {settings.min_snps} genes with a usable SNP (--min-snps)",
    }
    left_out = [
        f"{len(names):,} individuals ({listing(names, 4)}) {reason}."
        for status, reason in reasons.items()
        if len(names := table["individual"][table["status"] == status])
    ]
    if not (table["status"] == OK).any():
        raise DesignError(" ".join(["No skew can be estimated.", *left_out]))
    for line in left_out:
        note(f"Left out: {line}", attention=not line.endswith("are male."))


def _columns(name: str, estimates: list[model.Estimate]) -> pd.DataFrame:
    return pd.DataFrame(estimates, columns=[name, f"{name}_low", f"{name}_high"], dtype=float)


def _founders(cells: model.Estimate, mean: model.Estimate, n: int) -> pd.DataFrame:
    status = OK if n >= 3 else "too few individuals"
    columns = [
        _columns(name, [x if n >= 3 else model.NONE])
        for name, x in (("founder_cells", cells), ("mean_a1_active", mean))
    ]
    return pd.concat([pd.DataFrame({"status": [status], "n_individuals": n}), *columns], axis=1)


def _folded_normal(pairs: list[Pair]) -> tuple[pd.DataFrame, pd.DataFrame]:
    fits = [model.folded_normal(a1 / (a1 + a2)) for a1, a2 in pairs]
    rows = _columns("skew", [fit[0] for fit in fits]).assign(sigma=[fit[1] for fit in fits])
    cells = model.founders_from_variance(rows["skew"].to_numpy()) if pairs else model.NONE
    return rows, _founders(cells, model.Estimate(0.5, np.nan, np.nan), len(pairs))


def _beta_binomial(
    pairs: list[Pair], phased: bool, comparable: bool, elsewhere: Array, settings: SkewSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`comparable` says that a1 is the same haplotype in every individual."""
    if not pairs:
        return _columns("skew", []), _founders(model.NONE, model.NONE, 0)
    threads = settings.threads or available_threads()
    if phased:
        bias = _autosomal_bias(elsewhere) if settings.null_ratio is None else float(logit(settings.null_ratio))

        def both_ways(pair: Pair) -> list[Array]:
            genes = model.gene_likelihoods(*pair, bias)
            return [model.loglik(genes, aligned) for aligned in (0.99, 0.65, 0.5)]

        ways = np.array(each(both_ways, pairs, threads=threads))
        logliks, support = ways[:, 0], logsumexp(ways, axis=(2, 3)).sum(0)
        if support[1:].max() > support[0] + 5:
            note(
                "The SNPs do not lean the same way, as phased ones would, so they were taken as unphased.",
                attention=True,
            )
            phased = False
    if not phased:
        biases = model.BIASES if settings.null_ratio is None else logit(np.array([settings.null_ratio]))
        logliks = np.array(each(lambda pair: model.unphased_logliks(pair[0], pair[1], biases), pairs, threads=threads))
        logliks, bias = model.average_over_bias(logliks, biases)
    cohort = model.Cohort(logliks, phased)
    shares = cohort.shares()
    rows = _columns("skew", [_folded(share) for share in shares])
    if phased:
        rows = rows.join(_columns("a1_active", shares))
    if phased and not comparable:
        cohort = model.Cohort(logliks, phased=False)
    return rows.assign(null_ratio=expit(bias)), _founders(*cohort.founders(), len(pairs))


def _folded(share: model.Estimate) -> model.Estimate:
    ends = sorted(max(end, 1 - end) for end in share[1:])
    return model.Estimate(max(share.value, 1 - share.value), 0.5 if share.low < 0.5 < share.high else ends[0], ends[1])


def _autosomal_bias(elsewhere: Array) -> float:
    """With phase, bias and skew move every X gene alike, so only other chromosomes can tell the bias."""
    a1, a2 = elsewhere[:, elsewhere.sum(0) >= 30]
    if a1.size >= _LEAST_AUTOSOMAL:
        return float(logit(np.clip(np.median(a1 / (a1 + a2)), 0.35, 0.65)))
    note(f"With under {_LEAST_AUTOSOMAL} genes off the X, no mapping bias was assumed. --null-ratio sets one.")
    return 0.0
