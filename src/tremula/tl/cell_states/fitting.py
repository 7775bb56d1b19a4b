"""The two stages of the fit: shapes and weights from all cells, then each group's own weights."""

from functools import cached_property
from hashlib import blake2b

import numpy as np

from tremula.notes import note
from tremula.progress import progress
from tremula.stats.kernel import Array, own_threads_only
from tremula.stats.states.fit import (
    Fit,
    Model,
    Pairs,
    contents,
    copy_fits,
    fit_em,
    fit_groups,
    fit_mcmc,
    likelihood_gains,
    pairs_of,
)
from tremula.stats.states.mcmc import GOOD_RHAT
from tremula.stats.states.model import MARGIN
from tremula.tl.cell_states.cohort import Cohort

_MODELS = {"separated": Model(MARGIN, own_reads=True), "scbase": Model(0.0, own_reads=False)}


class FirstStage:
    """The fit to all cells together. It takes nearly all of the time, so it can be made in blocks of genes."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.pairs, self.model = cohort, pairs_of(cohort.pooled_tally), _MODELS[cohort.settings.method]

    def genes(self, block: int = 1, n_blocks: int = 1) -> Array:
        """The genes of a block. They are dealt out in turn, so that blocks take equally long."""
        return np.flatnonzero(self.cohort.chosen)[block - 1 :: n_blocks].copy()

    def fit(self, genes: Array) -> Fit:
        """Genes with the same counts, as most sparse SNPs have, are fitted once."""
        settings, threads, first = self.cohort.settings, self.cohort.threads, dict[bytes, int]()
        source = np.array(list(map(first.setdefault, contents(self.pairs, genes), genes.tolist())), genes.dtype)
        distinct = genes[source == genes]
        with own_threads_only(), progress("Fitting genes", len(first) if settings.engine == "mcmc" else None) as done:
            if settings.engine == "em":
                fit = fit_em(self.pairs, distinct, self.model, threads)
            else:
                seeds = {gene: (settings.seed, int.from_bytes(_digest(counts))) for counts, gene in first.items()}
                fit = fit_mcmc(self.pairs, distinct, self.model, seeds, settings.ess, threads, done)
        copy_fits(fit, self.pairs, source[source != genes], genes[source != genes])
        return fit

    @cached_property
    def fingerprint(self) -> str:
        """The same for two runs whose fits of a gene are the same."""
        settings, names = self.cohort.settings, list(map(str, self.cohort.counts.var_names))
        described = repr((settings.engine, settings.method, settings.ess, settings.seed, names)).encode()
        arrays = (self.pairs.ptr, self.pairs.keys, self.pairs.cells, self.cohort.chosen)
        return _digest(b"".join([described, *(_digest(array.tobytes()) for array in arrays)])).hex()


class Mixture:
    """Both stages. `pairs` and `fit` are by gene and group; `overall` is the first stage's fit, by gene."""

    def __init__(self, first: FirstStage, overall: Fit) -> None:
        self.first, self.cohort, self.overall = first, first.cohort, overall
        self.pairs, self.fit = first.pairs, overall
        if len(self.cohort.groups) > 1:
            self.pairs = pairs_of(self.cohort.tally)
            with own_threads_only():
                self.fit = fit_groups(self.pairs, overall.point, first.model, self.cohort.threads)
        rhat, ess = overall.diagnostics.T
        self.unconverged = rhat >= GOOD_RHAT
        if short := np.count_nonzero(self.unconverged | (ess < self.cohort.settings.ess)):
            note(
                f"For {short:,} genes the chains ended short of an R-hat under {GOOD_RHAT} or of the effective sample "
                "size: see the columns rhat and ess. A larger --ess runs them for longer."
            )

    def gain(self, pairs: Pairs) -> Array:
        """By gene, the most log-likelihood that its blocks in `pairs` can gain from weights of their own."""
        return likelihood_gains(pairs, self.overall.point, self.first.model, self.cohort.threads)


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()
