"""The ratio that each gene is tested against."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from tremula.errors import DesignError
from tremula.notes import note
from tremula.stats.background import background_logit
from tremula.stats.kernel import Array
from tremula.tl.null_ratio import own_nulls

if TYPE_CHECKING:
    from tremula.tl.study import Study

FEWEST_GENES = 200
_PLAUSIBLE = (0.4, 0.6)


class Null:
    """A logit for each gene and unit: the unit's background, its dose of each parent, and the gene's own bias.

    Attributes
    ----------
    unit_background
        By unit, with the dose of each parent.
    group_background
        By group, without it.
    has_own
        Whether some genes have a null of their own.
    variance
        By gene (one column): of its own null, on the logit scale.
    """

    def __init__(self, study: "Study") -> None:
        design, given = study.design, study.settings.null_ratio
        ratio, error = own_nulls(study.counts.var, study.settings)
        known = ~np.isnan(ratio)
        self.has_own = bool(known.any())
        dose = design.direction * logit(study.settings.maternal_share)
        if given is None or given == "estimate":
            self.unit_background = _estimate(study, dose, matters=known.mean() < 0.5)
        else:
            self.unit_background = logit(given) + dose
        weight = study.likelihood.reads.sum(0) + 1e-9
        self.group_background = design.by_group(weight * (self.unit_background - dose)) / design.by_group(weight)

        # A gene's own null replaces the level of the background, but not the differences between units.
        level = np.average(self.unit_background - dose, weights=weight)
        self._shift = np.where(known, logit(ratio) - level, 0)[:, None] if self.has_own else np.zeros((1, 1))
        self.variance = np.nan_to_num((error / (ratio * (1 - ratio))) ** 2)[:, None]
        self.logit = self.group_background + self._shift

    @cached_property
    def unit_logit(self) -> Array:
        return np.asarray(self.unit_background + self._shift)


def _estimate(study: "Study", dose: Array, *, matters: bool) -> Array:
    """Each unit's background. If its level `matters`, one that is unknown or implausible is reported."""
    reads, asked = study.reads.sum(1), study.settings.null_ratio == "estimate"
    usable = ~study.excluded & (reads >= 10)
    if usable.sum() < (1 if asked else FEWEST_GENES):
        if matters:
            note(
                f"Only {usable.sum()} autosomal genes have reads, too few to estimate a background ratio, so "
                "genes are tested against 0.5. If mapping favours one allele, set --null-ratio.",
                attention=True,
            )
        return dose
    estimate, error = background_logit(
        *study.unit_effective_counts, reads * usable, dose, study.design.runs("group", "maternal")
    )
    # A small unit is not held against the run for an estimate that may be chance.
    bias = estimate - dose
    sure = expit(np.sign(bias) * np.maximum(np.abs(bias) - np.where(error > 0.05, 3 * error, 0), 0))
    if matters and not asked and (odd := np.flatnonzero((sure < _PLAUSIBLE[0]) | (sure > _PLAUSIBLE[1]))).size:
        unit = study.design.units.drop(columns="n_cells").iloc[odd[0]]
        place = ", ".join(f"{role} {name!r}" for role, name in unit.items() if (role, name) != ("group", "all"))
        remedy = "--maternal-share 0.667, or " if "maternal" in unit and not dose.any() else ""
        raise DesignError(
            f"The typical gene has a ratio of {expit(estimate[odd[0]]):.2f}{' in ' * bool(place)}{place}, where about "
            f"{expit(dose[odd[0]]):.2f} was expected. If that is mapping bias, add --null-ratio estimate. If it is "
            f"biology, as in zygotes or endosperm, say what to test against, such as {remedy}--null-ratio 0.5."
        )
    return estimate
