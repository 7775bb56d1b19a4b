"""Does a gene's dispersion differ between groups?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.settings import Settings
from tremula.stats import pvalues
from tremula.stats.dispersion import loglik_past_zero
from tremula.stats.kernel import Array
from tremula.stats.model import Fit, Model
from tremula.stats.scatter import averaged_pvalue, posteriors
from tremula.tl import regressors
from tremula.tl.aspen import Aspen
from tremula.tl.columns import only, passing, tested
from tremula.tl.study import Study
from tremula.tl.variance import dispersion_faults

# The score test overrules the likelihood ratio where that is over an eighth larger (less, with many groups),
# given enough cells.
_SCORE_ALLOWANCE = 0.12
# With fewer pairs of reads from one cell, a dispersion's standard error is over 0.2 even at 0.
_FEWEST_READ_PAIRS = 20


def group_variance(counts: AnnData, *, by: str, **options: Any) -> pd.DataFrame:
    """Test whether each gene's dispersion differs between groups, whatever their ratios.

    Parameters
    ----------
    counts
        Cells by genes, with the layers ``a1`` and ``a2``.
    by, **options
        See `tremula.Settings`.

    Examples
    --------
    >>> import tremula as tr
    >>> stage = np.repeat([0, 1], 100)
    >>> theta = [[0.05, 0.01], [0.05, 0.5]]
    >>> counts = tr.sim.split_alleles(tr.sim.totals(200, 2, "smartseq"), 0.5, theta, kind=stage)
    >>> counts.obs["stage"] = stage
    >>> (tr.tl.group_variance(counts, by="stage")["fdr"] < 0.001).tolist()
    [False, True]
    """
    study = Study(counts, Settings(by=by, **options))
    return Aspen(study).group_variance() if study.settings.method == "aspen" else group_variance_table(study)


def group_variance_table(study: Study) -> pd.DataFrame:
    """The likelihood-ratio test of one dispersion against one a group. Each group keeps its own ratio."""
    study.require_groups()
    dispersion, pairs = study.dispersion, study.design.by_group(study.likelihood.read_pairs)
    used = passing(dispersion_faults(study)) & (pairs >= _FEWEST_READ_PAIRS)
    df = used.sum(1) - 1
    testable = df > 0
    apart = dispersion.model
    model = apart.joined(used)
    together = model.fit(dispersion.own, where=testable[:, None])
    deviance = 2 * ((loglik_past_zero(apart, dispersion.own) * used).sum(1) - loglik_past_zero(model, together)[:, 0])

    cells = np.maximum((dispersion.df * used).sum(1), 1)
    bartlett = 1 + ((used / np.maximum(dispersion.df, 1)).sum(1) - 1 / cells) / (3 * np.maximum(df, 1))
    statistic = np.maximum(deviance, 0) / np.maximum(bartlett, 1)
    # A few odd cells, such as doublets, inflate the likelihood ratio but not the score test.
    score, information = _scores(model, together)
    limit = _score_statistic(study, score, information, cells, np.maximum(df, 1))
    statistic = pvalues.held_to(statistic, limit * (1 + _SCORE_ALLOWANCE / np.maximum(df / 2, 1)), df, cells)
    pvalue = pvalues.chi_square(statistic, np.maximum(df, 1))
    if "sample" in study.design.units:
        statistic, pvalue = _with_replicates(study, model, statistic, df, score, information, together)

    return study.table(
        {
            "n_reads": study.reads.sum(1).astype(int),
            **study.by_group("theta", np.where(used, dispersion.theta, np.nan)),
            **only(testable, statistic=statistic, df=df),
            **tested(pvalue, testable),
        },
        {"no reads": study.reads.sum(1) == 0, "fewer than two groups show a dispersion": ~testable},
    )


def _scores(model: Model, together: Fit) -> tuple[Array, Array]:
    """Each block's score for the shared dispersion, and its share of the variance that the cells' scores have."""
    data, theta = model.likelihood, model.spread(together.shared)
    each = replace(model, starts=np.arange(theta.size).reshape(theta.shape))
    score = each.fit(together, at=theta, where=data.read_pairs > 0, tolerance=1e-2).slope / (theta + 1 / each.depth)
    seen, expected = data.score_variance(together.logit, together.theta)
    share = expected / np.maximum(model.spread(model.total(expected)), 1e-300)
    return score - share * model.spread(model.total(score)), share * model.spread(model.total(seen))


def _score_statistic(study: Study, score: Array, information: Array, cells: Array, df: Array) -> Array:
    """An analysis of variance of the cells' scores."""
    score, information = map(study.dispersion.model.total, (score, information))
    between = (score**2 / np.maximum(information, 1e-300)).sum(1)
    within = 1 - (score**2 / (study.dispersion.df + 1)).sum(1) / np.maximum(information.sum(1), 1e-300)
    # Residuals around one fitted ratio are large together, which O'Brien's (1979) factor makes up for.
    usual = np.maximum((df + 1) / np.maximum(((information > 0) / np.maximum(study.dispersion.df, 1)).sum(1), 1e-9), 2)
    within *= ((usual - 0.5) / (usual - 1)) ** 2
    return pvalues.with_estimated_variance(between * cells / (cells + df) / np.maximum(within, 1e-9), df, cells)


def _with_replicates(
    study: Study, model: Model, statistic: Array, df: Array, score: Array, information: Array, together: Fit
) -> tuple[Array, Array]:
    """Discount the statistic by as much as the dispersions of a group's samples differ among themselves."""
    design, pvalue = study.design, pvalues.chi_square(statistic, np.maximum(df, 1))
    split = model.total(1 * (information > 0))[:, 0] > df + 1
    if split.any():
        # By gene and unit, on the scale of the log variance of a cell's ratio.
        blocks = model.spread(split[:, None]) & (information > 0)
        place = model.spread(split.cumsum()[:, None] - 1)[blocks], study.within.unit[blocks]
        scale = model.spread(together.shared + 1 / model.depth)[blocks]
        value, precision = np.zeros((2, split.sum(), len(design.units)))
        value[place], precision[place] = score[blocks] / information[blocks] / scale, information[blocks] * scale**2
        linear = regressors.between_groups(design, study.threads)
        grid = regressors.scatter_grid(design, precision, between=True)
        scan = linear.scan(value, precision, grid.variances)
        explained = grid.refine_statistic(scan.explained) + 0.1
        discounted = statistic[split, None] * np.minimum(explained / explained[:, [0]], 1)
        pvalue[split] = averaged_pvalue(discounted, df[split], posteriors(grid, [scan])[0])
        statistic[split] = pvalues.to_chi_square(pvalue[split], np.maximum(df[split], 1))
    return statistic, pvalue
