"""How well reads of known parents are classified. Tallies add, so memory does not follow the number of reads.

As in the paper, the parents weigh the same, parent 2 is the positive class, and a tie is broken at random.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from tremula.stats.kernel import Array

CALLS = ("a1", "a2", "ambiguous")
AMBIGUOUS = 2
_STEP, _REACH = 0.02, 800
# The log odds of parent 1 at each level of a tally. The middle one holds exact ties alone.
LEVELS = _STEP * (np.arange(-_REACH, _REACH + 1) - np.sign(np.arange(-_REACH, _REACH + 1)) / 2)


def calls_of(probability: Array, confidence: float) -> Array:
    """Places in `CALLS`."""
    return (AMBIGUOUS - 2 * (probability > confidence) - (1 - probability > confidence)).astype(np.uint8)


def tally(probability: Array, confidence: float) -> Array:
    """Reads by call and level."""
    odds = logit(probability.clip(1e-9, 1 - 1e-9))
    levels = (np.sign(odds) * np.minimum(np.ceil(np.abs(odds) / _STEP), _REACH)).astype(int) + _REACH
    cells = calls_of(probability, confidence).astype(int) * len(LEVELS) + levels
    return np.bincount(cells, minlength=len(CALLS) * len(LEVELS)).reshape(len(CALLS), -1)


def _shares(tallies: Array) -> Array:
    """From reads by parent, call and level, each parent's share by level."""
    return np.asarray(tallies.sum(1) / np.maximum(tallies.sum((1, 2)), 1)[:, None])


def metrics(tallies: Array) -> dict[str, float]:
    """The paper's measures when forced to choose, and then the share of reads called and of calls that are wrong."""
    shares, says_two = _shares(tallies), (1 - np.sign(LEVELS)) / 2
    false, true = shares @ says_two
    preference, curve, calls = (false + true) / 2, roc(tallies), confusion(tallies).to_numpy()
    x, y = curve["false_positive_rate"].to_numpy(), curve["sensitivity"].to_numpy()
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "n_reads": int(tallies.sum()),
            "accuracy": (true + 1 - false) / 2,
            "sensitivity": true,
            "specificity": 1 - false,
            "precision": true / (true + false),
            "f1": 2 * true / (1 + true + false),
            "mcc": (true - false) / (2 * np.sqrt(preference * (1 - preference))),
            "auroc": np.trapezoid(y, x),
            "auprc": np.diff(y) @ (y[1:] / (x + y)[1:]),
            "positive_preference": preference,
            "ties": shares[:, _REACH].mean(),
            "called": calls[:, :2].sum() / 2,
            "wrong_calls": (calls[0, 1] + calls[1, 0]) / calls[:, :2].sum(),
        }


def confusion(tallies: Array) -> pd.DataFrame:
    """The share of each parent's reads that gets each call."""
    shares = tallies.sum(2) / np.maximum(tallies.sum((1, 2)), 1)[:, None]
    return pd.DataFrame(shares, index=pd.Index(CALLS[:2], name="parent"), columns=CALLS)


def roc(tallies: Array) -> pd.DataFrame:
    shares = _shares(tallies)
    rates = np.pad(shares[:, shares.any(0)].cumsum(1), ((0, 0), (1, 0)))
    return pd.DataFrame({"false_positive_rate": rates[0], "sensitivity": rates[1]})


def _folded(tallies: Array) -> tuple[Array, Array]:
    """Shares of right and wrong guesses, from the surest level to the ties."""
    shares = _shares(tallies)
    agreeing = (shares[0, ::-1] + shares[1]) / 2
    right, wrong = agreeing[: _REACH + 1].copy(), agreeing[: _REACH - 1 : -1].copy()
    right[-1] = wrong[-1] = right[-1] / 2
    return right, wrong


def error_curve(tallies: Array) -> pd.DataFrame:
    """The error among the reads assigned, as less and less sure ones are."""
    right, wrong = _folded(tallies)
    some = right + wrong > 0
    assigned, confidence = (right + wrong)[some].cumsum(), expit(-LEVELS[: _REACH + 1][some])
    return pd.DataFrame({"confidence": confidence, "assigned": assigned, "error": wrong[some].cumsum() / assigned})


def calibration(tallies: Array) -> pd.DataFrame:
    """The stated and the true share of parent 1, in bins of probability."""
    shares, stated = _shares(tallies), expit(LEVELS)
    bins = np.digitize(stated, [0.01, 0.05, 0.15, 0.3, 0.45, 0.55, 0.7, 0.85, 0.95, 0.99])
    weight, first = np.bincount(bins, shares.sum(0)), np.bincount(bins, shares[0])
    some = weight > 0
    return pd.DataFrame(
        {
            "prob_a1": np.bincount(bins, shares.sum(0) * stated)[some] / weight[some],
            "share_a1": first[some] / weight[some],
            "n_reads": np.bincount(bins, tallies.sum((0, 1)))[some].astype(int),
        }
    )


def recalibrate(tallies: Array) -> tuple[float, float]:
    """The scale and the stray share that fit best. Both act alike on either parent, so they cannot favour one."""
    right, wrong = (shares * tallies.sum() for shares in _folded(tallies))
    scale, stray = np.meshgrid(np.linspace(0.3, 1.2, 19), np.geomspace(1e-5, 0.3, 40))
    error = stray[..., None] + (1 - 2 * stray[..., None]) * expit(scale[..., None] * LEVELS[: _REACH + 1])
    # The prior keeps a few reads from moving the scale, or from claiming that none strays.
    fit = np.log1p(-error) @ right + np.log(error) @ wrong - 50 * (scale - 1) ** 2 + 0.5 * np.log(stray) - 20 * stray
    return float(scale.flat[fit.argmax()]), float(stray.flat[fit.argmax()])


def unseen_scale(tallies: Array) -> float:
    """The largest factor, up to 1, at which at most 0.5% of the reads with a probability over 0.95 are wrong.

    An error of a reference misleads every read over it, so here too much doubt is better than too little.
    """
    right, wrong = (shares * tallies.sum() for shares in _folded(tallies))
    for scale in np.linspace(1, 0.3, 15):
        sure = expit(scale * LEVELS[: _REACH + 1]) < 0.05
        if wrong[sure].sum() <= 0.005 * (right + wrong)[sure].sum():
            break
    return float(scale)
