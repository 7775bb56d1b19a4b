"""The active X of each cell, and each gene's escape from inactivation."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.counts import check_counts
from tremula.errors import DesignError, listing
from tremula.notes import note
from tremula.settings.xci import CellSettings
from tremula.stats import escape as model
from tremula.stats.active_x import CONTRASTS, Calls, Entries, call_cells, second_pattern
from tremula.stats.kernel import Array, available_threads, each, own_threads_only
from tremula.stats.pvalues import fdr
from tremula.tl.columns import OK
from tremula.tl.xci import features
from tremula.tl.xci.individuals import ONE_X

SURE = 0.95
_LEAST_EVIDENCE = 10.0
_LEAST_GENES = 3
_SKEWED = 0.15  # the rarer allele's share in the median feature
# Single females, real and simulated, have a second pattern up to 0.06 as strong as the first.
_SECOND_PATTERN, _SECOND_PATTERN_Z = 0.12, 4.0
_MIXED, _NOT_X = "several individuals", "not X-linked"
_UNCALLED = {
    _MIXED: "have more than one phase, as several individuals do, whose silenced genes would seem to escape. Name "
    "the individuals' column with --sample. If they are one female's, add --sample none",
    _NOT_X: f"express both alleles of most genes, so those are not all X-linked. {features.NAME_THE_X[:-1]}",
    "male": "are male",
    ONE_X: "express one X only, as males do. If they are female and completely skewed, say so with --sex",
    "too few genes": f"have reads in under {_LEAST_GENES} X-linked genes outside the pseudoautosomal region",
    "no inactivation seen": "show no sign that cells differ in their active X: they may be male, too sparsely "
    "sequenced, a mix of individuals, or have both copies active",
}


def xci_cells(counts: AnnData, **options: Any) -> pd.DataFrame:
    """Find the probability that each cell has a1's X active.

    Parameters
    ----------
    counts
        Cells by genes or SNPs. Only the X is held in memory.
    **options
        See `tremula.settings.xci.CellSettings`.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.sim.x_cells(300)
    >>> right = (xci_cells(counts)["prob_a1_active"].to_numpy() > 0.5) == (counts.obs["active"] == "a1")
    >>> bool(right.mean() > 0.99)
    True
    """
    return cell_tables(counts, CellSettings(**options))["cells"]


def escape(counts: AnnData, **options: Any) -> pd.DataFrame:
    """Estimate and test the share of each gene's expression that comes from the inactive X. See `xci_cells`.

    Examples
    --------
    >>> import tremula as tr
    >>> table = escape(tr.sim.x_cells(500, inactive_fraction=[0.3] + [0] * 29))
    >>> table.query("fdr < 0.001")["gene"].tolist()
    ['gene1']
    """
    return cell_tables(counts, CellSettings(**options))["escape"]


def xci_samples(counts: AnnData, **options: Any) -> pd.DataFrame:
    """Count each individual's cells by their active X. See `xci_cells`.

    Examples
    --------
    >>> import tremula as tr
    >>> xci_samples(tr.sim.x_cells(500, a1_active=0.8))["a1_active"].round(1).item()
    0.8
    """
    return cell_tables(counts, CellSettings(**options))["samples"]


class _Fit(NamedTuple):
    """One individual. Only its status is known unless that is `OK`."""

    status: str
    phased: bool = False
    calls: Calls | None = None
    excess: model.Excess | None = None
    one_allele: Array | None = None
    background: float = np.nan


def cell_tables(counts: AnnData, settings: CellSettings) -> dict[str, pd.DataFrame]:
    """``cells``, ``samples``, ``escape``; with several samples ``escape_by_sample``; without phase ``phase``."""
    check_counts(counts)
    everyone = pd.Categorical(["all"] * counts.n_obs)
    pooled = (settings.sample or "").lower() == "none"
    named = settings.sample or _sample_column(counts.obs)
    sample = None if pooled else features.labelled(counts.obs, named, "sample")
    if sample is None and not pooled:
        note("With no samples named, the cells were taken as one individual's. Name individuals with --sample.")
    group = features.labelled(counts.obs, settings.by, "by")
    keep = features.selected(counts, settings) & (True if sample is None else sample.codes >= 0)
    if not keep.any():
        raise DesignError("No cell that meets --where has a sample.")
    sample, group = ((everyone if x is None else x)[keep].remove_unused_categories() for x in (sample, group))
    if not len(group.categories):
        raise DesignError(f"No cell that is left has a {settings.by}. Choose another --by.")
    sex = features.sexes(counts.obs[keep], settings.sex, sample.codes, sample.categories)
    found = features.x_features(counts, settings, settings.xist)
    x = features.x_counts(counts, found["column"].to_numpy(), settings.seed)
    x = x._replace(a1=x.a1[keep], a2=x.a2[keep], depth=x.depth[keep])
    phased = features.is_phased(counts, settings.unphased)
    members = [np.flatnonzero(sample.codes == k) for k in range(len(sex))]

    def fit(rows: Array, sex: str) -> _Fit:
        return _fit(_entries(x, rows, found), found, phased, sex, group[rows], x.depth[rows], may_mix=not pooled)

    with own_threads_only():
        fits = each(fit, members, sex, threads=settings.threads or available_threads())
    _account(fits, sample.categories, phased)
    cells = _cell_table(fits, members, np.asarray((x.a1 + x.a2).sum(axis=1)))
    cells.insert(0, "cell", counts.obs_names[keep])
    cells.insert(1, "sample", np.asarray(sample, object))
    cells.insert(2, "group", np.asarray(group, object))
    called = {name: fit for name, fit in zip(sample.categories, fits, strict=True) if fit.status == OK}
    tables = {
        "cells": cells,
        "samples": _sample_table(cells, fits, members, sample.categories),
        "escape": _escape_table(list(called.values()), found, group.categories, settings),
    }
    if len(called) > 1:
        parts = {name: _escape_table([fit], found, group.categories, settings) for name, fit in called.items()}
        tables["escape_by_sample"] = _stacked(parts)
    if inferred := {
        name: _phase_table(fit.calls, found) for name, fit in called.items() if fit.calls and not fit.phased
    }:
        tables["phase"] = _stacked(inferred)
    return tables


def _sample_column(obs: pd.DataFrame) -> str | None:
    """``sample``, unless there is none or a sample holds several individuals."""
    individual = features.individuals_column(obs)
    sample = next((name for name in obs if str(name).lower() == "sample"), None)
    if sample and not (individual and obs.groupby(sample, observed=True)[individual].nunique().max() > 1):
        return str(sample)
    if individual:
        note(f"Each {individual} was taken as one individual. --sample names another column.")
    return individual


def _stacked(by_sample: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(by_sample, names=["sample"]).reset_index(level=0).reset_index(drop=True)


def _entries(x: features.XCounts, rows: Array, found: pd.DataFrame) -> Entries:
    a1, reads = x.a1[rows], (x.a1[rows] + x.a2[rows]).tocoo()
    gene = found["code"].to_numpy()[reads.col]
    order = np.lexsort((reads.col, gene, reads.row))
    order = order[reads.data[order] > 0]
    cell, feature = reads.row[order].astype(np.int64), reads.col[order].astype(np.int64)
    first = np.asarray(a1[cell, feature]) if len(order) else cell
    return Entries(cell, feature, gene[order], first, reads.data[order] - first, len(rows), len(found))


def _fit(
    entries: Entries, found: pd.DataFrame, phased: bool, sex: str, group: pd.Categorical, depth: Array, *, may_mix: bool
) -> _Fit:
    xist, votes = found["xist"].to_numpy(), ~found["pseudoautosomal"].to_numpy()
    a1, reads = entries.by_feature(entries.a1), entries.by_feature(entries.reads)
    if sex == "male":
        return _Fit("male")
    if found["code"][votes & (reads > 0)].nunique() < _LEAST_GENES:
        return _Fit("too few genes")
    if may_mix:
        strength, z = second_pattern(entries, votes)
        if strength > _SECOND_PATTERN and z > _SECOND_PATTERN_Z:
            return _Fit(_MIXED)
    covered = votes & ~xist & (reads >= min(10, reads[votes & ~xist].max()))
    rarer = np.median(np.minimum(a1, reads - a1)[covered] / reads[covered])
    phase = np.where(xist, -1, 1) * (found["phased"].to_numpy() & phased)
    calls = call_cells(entries, phase, votes, skewed=rarer < _SKEWED)
    if found["assumed"].any() and rarer >= _SKEWED and _mostly_biallelic(calls, covered):
        return _Fit(_NOT_X)
    if phased and _phase_is_wrong(calls, phase, votes):
        return _fit(entries, found, False, sex, group, depth, may_mix=False)
    mosaic = calls.evidence > _LEAST_EVIDENCE
    female = sex == "female" or reads[xist].sum() > 0.005 * reads.sum()
    if rarer < (0.02 if mosaic else _SKEWED) and not female:
        return _Fit(ONE_X)
    if rarer >= _SKEWED and not mosaic:
        return _Fit("no inactivation seen")
    one_allele = model.one_allele_only(entries, calls)
    lean = model.oriented_lean(entries, calls, np.where(xist & (phase == 0), -2, phase)) * ~one_allele[entries.feature]
    typical = (~(found["xist"] | found["pseudoautosomal"])).groupby(found["code"]).all().to_numpy()
    excess, background = _excess(entries, lean, calls.ratio, typical, group, depth)
    return _Fit(OK, phased, calls, excess, one_allele, background)


def _phase_is_wrong(calls: Calls, phase: Array, votes: Array) -> bool:
    """Whether many features that should agree with the cells' calls go against them, or none does either."""
    agree, oppose = ((calls.contrast[(phase > 0) & votes] @ (sign * CONTRASTS > 0.4) > 0.9).sum() for sign in (1, -1))
    return bool(oppose >= max(2, 0.25 * agree) or (calls.evidence <= _LEAST_EVIDENCE and not agree))


def _mostly_biallelic(calls: Calls, covered: Array) -> bool:
    """Whether the cells have an active X that most features do not follow."""
    follows = calls.contrast[covered] @ (np.abs(CONTRASTS) > 0.3)
    return bool(calls.evidence > _LEAST_EVIDENCE and follows.mean() < 0.5)


def _excess(
    entries: Entries, lean: Array, ratio: Array, typical: Array, group: pd.Categorical, depth: Array
) -> tuple[model.Excess, float]:
    """Each group's genes beside its background; and the share of background reads in the whole individual."""
    n_groups, n_genes = len(group.categories), len(typical)
    codes = group.codes.astype(np.int64)
    whole = model.sums(entries, lean, ratio, np.zeros(len(lean), int), (1, n_genes))
    overall = model.background(model.Sums(*(x[0] for x in whole)), np.ones(n_genes), typical)
    sums = model.sums(entries, lean, ratio, codes[entries.cell], (n_groups, n_genes))
    # A gene that a cell type hardly expresses has mostly the other types' reads there.
    usual = np.bincount(entries.gene, entries.reads, n_genes) / depth.sum()
    used = codes[entries.cell] >= 0
    place = codes[entries.cell[used]] * n_genes + entries.gene[used]
    reads = np.bincount(place, entries.reads[used], n_groups * n_genes).reshape(n_groups, n_genes)
    group_depth = np.bincount(codes + 1, depth, n_groups + 1)[1:, None]
    parts, all_reads = [], entries.reads.sum()
    for k, dilution in enumerate(np.maximum((usual * group_depth + 5) / (reads + 5), 1)):
        found = model.Sums(*(x[k] for x in sums))
        everyone = reads[k].sum() == all_reads
        posterior = overall if everyone else model.background(found, dilution, typical, overall)
        parts.append(model.excess(found, dilution, posterior))
    return model.Excess(*np.array(parts).swapaxes(0, 1)), model.background_share(overall)


def _account(fits: list[_Fit], names: pd.Index, phased: bool) -> None:
    status = np.array([fit.status for fit in fits])
    lines = {
        key: f"{'The cells' if list(names) == ['all'] else 'Samples ' + listing(names[status == key], 4)} {reason}."
        for key, reason in _UNCALLED.items()
        if key in status
    }
    if OK not in status:
        raise DesignError(" ".join(["No active X can be called.", *lines.values()]))
    for key, line in lines.items():
        note(f"Not called: {line}", attention=key != "male")
    if inferred := [name for name, fit in zip(names, fits, strict=True) if fit.status == OK and not fit.phased]:
        cause = f"The genes of {listing(inferred, 4)} do not agree as phased ones would. " * phased
        note(
            f"{cause}The phase was inferred. In cells.tsv, a1 means the X that is active in most of a sample's cells; "
            "phase.tsv says which alleles lie on it.",
            attention=phased,
        )


def _cell_table(fits: list[_Fit], members: list[Array], reads: Array) -> pd.DataFrame:
    states, status = np.full((len(reads), 3), np.nan), np.full(len(reads), OK, object)
    for fit, rows in zip(fits, members, strict=True):
        status[rows] = fit.status
        if fit.calls:
            states[rows] = fit.calls.states
    status[(reads == 0) & (status == OK)] = "no reads"
    states[reads == 0] = np.nan
    # A cell that expresses both copies counts half to each, so that neither end of the scale can be misread.
    a1, both = states[:, 0] + states[:, 1] / 2, states[:, 1]
    call = np.select([both > 0.5, a1 >= SURE, a1 <= 1 - SURE], ["both", "a1", "a2"], "undetermined").astype(object)
    return pd.DataFrame({"status": status, "n_reads": reads, "prob_a1_active": a1, "prob_both": both, "call": call})


def _sample_table(cells: pd.DataFrame, fits: list[_Fit], members: list[Array], names: pd.Index) -> pd.DataFrame:
    rows = []
    for name, fit, own in zip(names, fits, members, strict=True):
        part = cells.iloc[own]
        calls = {f"n_{call}": int((part["call"] == call).sum()) for call in ("a1", "a2", "both", "undetermined")}
        both = part["prob_both"].mean()
        shares = {"a1_active": (part["prob_a1_active"].mean() - both / 2) / (1 - both), "both_active": both}
        described = {"sample": name, "status": fit.status, "phased": fit.phased, "n_cells": len(own)}
        rows.append(described | calls | shares | {"background": fit.background})
    return pd.DataFrame(rows)


def _escape_table(fits: list[_Fit], found: pd.DataFrame, groups: pd.Index, settings: CellSettings) -> pd.DataFrame:
    excess = model.pool([fit.excess for fit in fits if fit.excess])
    genes = found.groupby("code").agg(
        {"gene": "first", "symbol": "first", "xist": "any", "pseudoautosomal": "any", "phased": "all"}
    )
    xist, one_allele = (
        genes["xist"].to_numpy(),
        np.any([fit.one_allele for fit in fits if fit.one_allele is not None], axis=0),
    )
    # Without phase, the allele that follows the active X is by definition the commoner one.
    inferred = ~genes["phased"].to_numpy() | (not any(fit.phased for fit in fits))
    balanced = excess.null + excess.slope / 2
    excess = excess._replace(against=np.where(inferred & ~xist, np.minimum(excess.against, balanced), excess.against))
    fraction, low, high, pvalue = model.inactive_fraction(excess)
    fraction, low, high = (
        np.where(inferred, np.where(xist, x.clip(0.5), x.clip(0, 0.5)), x) for x in (fraction, low, high)
    )
    few = excess.reads < settings.min_reads
    faults = {
        "one allele only": few & (np.bincount(found["code"], one_allele) > 0),
        "too few reads": few,
        "mostly background": excess.slope < 0.15,
        "opposite phase": (low > 0.6) & ~xist,
    }
    status = np.select(list(faults.values()), list(faults), OK).astype(object)
    estimated, pvalue = np.isin(status, [OK, "opposite phase"]), np.where(status == OK, pvalue, np.nan)
    estimates = {
        "inactive_fraction": fraction,
        "inactive_fraction_low": low,
        "inactive_fraction_high": high,
        "against_call": excess.against,
        "against_call_if_silenced": excess.null,
    }
    names = ["gene", *["symbol"] * bool((genes["symbol"] != "").any())]
    columns = {name: np.tile(genes[name].to_numpy(), len(groups)) for name in names}
    columns |= {"group": np.repeat(np.asarray(groups, object), len(genes)), "status": status}
    columns |= {"n_cells": excess.cells.astype(int), "n_reads": excess.reads.astype(int)}
    columns |= {name: np.where(estimated, values, np.nan) for name, values in estimates.items()}
    columns |= {"pvalue": pvalue, "fdr": fdr(pvalue.T).T}
    columns |= {name: np.tile(genes[name], len(groups)) for name in ("pseudoautosomal", "xist")}
    return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()})


def _phase_table(calls: Calls, found: pd.DataFrame) -> pd.DataFrame:
    """The probability that each feature's a1 lies on the X that ``cells`` calls a1."""
    follows = calls.contrast @ (np.sign(CONTRASTS) + 1) / 2
    return pd.DataFrame(
        {"feature": found["name"], "gene": found["gene"], "prob_on_a1": np.where(found["xist"], 1 - follows, follows)}
    )
