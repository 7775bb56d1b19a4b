"""Design matrices over units, and whether they can answer the question."""

import numpy as np
import pandas as pd

from tremula.errors import DesignError, listing
from tremula.notes import note
from tremula.stats.kernel import Array
from tremula.stats.linear import Linear
from tremula.stats.scatter import NO_SCATTER, Grid
from tremula.tl.design import CELLS_ON_PURPOSE, Design

_MOSTLY = 0.8


def within_group(design: Design, units: slice) -> tuple[Array, Array]:
    """A group's centred covariates, and its cross directions: no column if it has only one.

    Covariates that would use up all of a group's samples are left out, and their effect counts as scatter.
    """
    direction = design.direction[units, None]
    direction, level = direction[:, : int(np.ptp(direction) > 0)], np.ones_like(direction)
    covariates = np.column_stack([level[:, :0], *_covariates(design, units).values()])
    if "sample" in design.units and _rank(covariates, direction, level) >= len(level):
        return level[:, :0], direction
    if direction.size and _rank(covariates, direction, level) == _rank(covariates, level):
        raise DesignError(
            "The direction of the cross cannot be told apart from the batch or a covariate. Leave that out."
        )
    return covariates, direction


def between_groups(design: Design, threads: int, scatter: Array | float = 1.0) -> Linear:
    """Columns for the level, the covariates and each group's parent effect, and last for every group but the first."""
    groups = np.eye(len(design.groups))[design.codes("group")]
    columns = [np.ones((len(groups), 1))]
    for name, values in _covariates(design, slice(None)).items():
        before, after = np.column_stack(columns), np.column_stack([*columns, values])
        if _rank(after, groups) - _rank(after) == _rank(before, groups) - _rank(before):
            columns.append(values)
        elif name in design.covariates:
            raise DesignError(f"The groups cannot be told apart from the covariate {name!r}. Leave it out.")
        else:
            note(
                f"The groups cannot be told apart from {name}, so their differences include its effect.", attention=True
            )
    parent = groups * design.direction[:, None]
    both = (parent.max(0) > 0) & (parent.min(0) < 0)
    if parent.any() and not both.all():
        note(
            f"Only one direction of the cross is in {listing(np.array(design.groups)[~both], 4)}, so imprinted genes "
            "will seem to differ there from the other groups.",
            attention=True,
        )
    sample = design.codes("sample") if "sample" in design.units else None
    matrix = np.column_stack([*columns, parent[:, both], groups[:, 1:]])
    return Linear(matrix, len(design.groups) - 1, sample, threads, scatter, design.codes("group"))


def require_free(fixed: Array, tested: Array, name: str) -> None:
    """Raise if the other columns explain the one under test."""
    if _rank(fixed, tested) == _rank(fixed):
        raise DesignError(f"{name!r} cannot be told apart from the covariates, batches or cross directions.")


def require_replicates(design: Design, *matrices: Array) -> None:
    """Raise if no model leaves a sample over to show how much samples differ."""
    if "sample" in design.units and all(len(matrix) <= _rank(matrix) for matrix in matrices):
        kind = "group" + " and cross direction" * ("maternal" in design.units)
        raise DesignError(
            f"With one {design.replicate or 'row'} for each {kind}"
            + ", once the covariates are allowed for," * (design.covariates.shape[1] > 0 or "batch" in design.units)
            + f" a real effect cannot be told from chance differences between samples. {CELLS_ON_PURPOSE}"
        )


def is_paired(design: Design) -> bool:
    """Whether nearly all samples hold several groups, and link every group with every other."""
    holds = pd.crosstab(design.codes("sample"), design.codes("group")).to_numpy()
    linked = _rank(np.diag(holds.sum(0)) - holds.T @ (holds / holds.sum(1, keepdims=True))) == holds.shape[1] - 1
    return bool(linked and np.mean(holds.sum(1) > 1) >= _MOSTLY)


def scatter_grid(design: Design, precision: Array, *, between: bool = False) -> Grid:
    """The variances to average over, within a group or between groups."""
    if "sample" not in design.units:
        return NO_SCATTER
    if not between or design.units["sample"].is_unique:
        return Grid.covering(precision)
    if is_paired(design):
        return Grid.covering(precision, paired=True)
    return Grid.covering(precision, sample_shares=(0.0, 0.5, 0.85, 1.0))


def _covariates(design: Design, units: slice) -> dict[str, Array]:
    columns = {}
    for name, values in design.covariates.join(design.units.filter(["batch"]).add_prefix("the "))[units].items():
        if values.nunique() > 1:
            coded = pd.get_dummies(values.astype(object), drop_first=True) if values.dtype == "category" else values
            matrix = coded.to_numpy(float).reshape(len(values), -1)
            columns[name] = (matrix - matrix.mean(0)) / matrix.std(0)
    return columns


def _rank(*blocks: Array) -> int:
    return int(np.linalg.matrix_rank(np.column_stack(blocks), tol=1e-8))
