"""The one beta-binomial optimiser.

A *set* is a run of a gene's neighbouring blocks. Within a set, blocks share either their ratio or their
dispersion, and each block has its own value of the other. Every hypothesis about cells has this form.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from tremula.stats.betabinom import Likelihood, derivatives
from tremula.stats.kernel import Array, in_threads, inline_kernel, kernel

MOST_LOGIT = 20.0
MOST_THETA = 1e3
# A dispersion that adds this share to the binomial variance cannot be told from 0, and stands for it.
_LEAST_EXCESS = 1e-4
_LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Fit:
    """A maximum. `logit` and `theta` are by block; the others are by gene and set.

    `slope` and `information` are the first derivative and minus the second of the profile log-likelihood,
    on the scale of `Model.to_scale`.
    """

    logit: Array
    theta: Array
    shared: Array
    loglik: Array
    slope: Array
    information: Array


@dataclass(frozen=True)
class Model:
    """A hypothesis about every gene.

    Attributes
    ----------
    starts
        By gene and set, the number of its first block. It runs up to the start of the next.
    offset
        Where the ratio is shared, a block's logit is the shared one plus this.
    prior
        The mean and precision of a normal prior on log dispersion, for each dispersion that is fitted.
    adjusted
        Whether to add Cox and Reid's term, which makes up for each block's fitted ratio as n - 1 does
        in a sample variance.
    """

    likelihood: Likelihood
    starts: Array
    shares: Literal["ratio", "theta"]
    offset: Array | float = 0.0
    prior: tuple[Array, Array] | None = None
    adjusted: bool = True

    @cached_property
    def _ptr(self) -> Array:
        return np.append(self.starts, self.likelihood.cells.size).astype(np.int64)

    def total(self, by_block: Array) -> Array:
        """Sum within each set."""
        if self.starts.size == by_block.size:
            return by_block.reshape(self.starts.shape)
        return np.add.reduceat(by_block.ravel(), self._ptr[:-1]).reshape(self.starts.shape)

    def spread(self, by_set: Array) -> Array:
        """Give each block the value of its set."""
        return np.repeat(np.broadcast_to(by_set, self.starts.shape), np.diff(self._ptr)).reshape(self.likelihood.shape)

    def take(self, genes: Array) -> "Model":
        """The model of the genes at which `genes` is true, without any prior or offset."""
        data, sizes = self.likelihood, np.diff(self._ptr).reshape(self.starts.shape)[genes]
        part = Likelihood(data.tally.take(np.flatnonzero(self.spread(genes[:, None]))), data.threads)
        return Model(part, sizes.cumsum().reshape(sizes.shape) - sizes, self.shares, adjusted=self.adjusted)

    @cached_property
    def depth(self) -> Array:
        """The reads in the cell of an average read, for each dispersion that is fitted."""
        data = self.likelihood
        if self.shares == "ratio":
            return np.asarray(data.depth)
        return np.asarray(1 + 2 * self.total(data.read_pairs) / np.maximum(self.total(data.reads), 1))

    @property
    def least_theta(self) -> Array:
        """The lower bound of each dispersion, which stands for 0."""
        return np.asarray(_LEAST_EXCESS / self.depth)

    @cached_property
    def _shift(self) -> Array:
        # The likelihood is nearly quadratic in log(theta + 1 / depth), and a prior is in log(theta).
        return 1 / self.depth if self.prior is None else np.zeros_like(self.depth)

    def to_scale(self, shared: Array) -> Array:
        """Put the shared logit or dispersion on the scale on which it is optimised."""
        return np.asarray(shared if self.shares == "ratio" else np.log(shared + self._shift))

    def from_scale(self, scaled: Array) -> Array:
        """The inverse of `to_scale`."""
        return scaled if self.shares == "ratio" else np.maximum(np.exp(scaled) - self._shift, self.least_theta)

    def fit(
        self,
        start: Fit | None = None,
        *,
        at: Array | float | None = None,
        where: Array | bool = True,
        tolerance: float = 1e-4,
    ) -> Fit:
        """Maximise the likelihood, with the shared logit or dispersion held `at` a value if one is given.

        Genes and sets outside `where` keep their starting values and get no likelihood.
        """
        data = self.likelihood
        shape = self.starts.shape
        logit, theta = (np.array(x, order="C") for x in ((start.logit, start.theta) if start else self._guess()))
        shared = np.empty(shape)
        if at is not None:
            shared[:] = at
        elif self.shares == "ratio":
            shared[:] = self._average(np.clip(logit, -5, 5) - self.offset)
        else:
            shared[:] = self._average(theta)
        out = np.zeros((3, *shape))
        chosen = np.flatnonzero(np.broadcast_to(where, shape))
        in_threads(
            _maximise, chosen.size, data.threads, chosen, self._ptr, *data.arranged,
            *self._constants, self.shares == "ratio", at is None, tolerance,
            logit.ravel(), theta.ravel(), shared.ravel(), out.reshape(3, -1),
        )  # fmt: skip
        return Fit(logit, theta, shared, *out)

    def _guess(self) -> tuple[Array, Array]:
        data = self.likelihood
        logit = np.log((data.a1_reads + 1e-9) / (data.reads - data.a1_reads + 1e-9))
        return np.clip(logit, -MOST_LOGIT, MOST_LOGIT), np.full(data.shape, 0.05)

    def _average(self, by_block: Array) -> Array:
        if self.starts.size == by_block.size:
            return by_block.reshape(self.starts.shape)
        weight = self.likelihood.cells + 1e-9
        return self.total(weight * by_block) / self.total(weight)

    @cached_property
    def _constants(self) -> tuple[Array, Array]:
        """What the optimiser needs to know of each block, and of each dispersion."""
        data = self.likelihood
        # A ratio of exactly 0 or 1 sits on its bound, and has used up no information.
        used = self.adjusted & (data.a1_reads > 0) & (data.a1_reads < data.reads)
        by_block = np.broadcast_arrays(self.offset, np.where(used, data.depth, 1.0))
        by_theta = np.broadcast_arrays(self._shift, self.least_theta, *(self.prior or (0.0, 0.0)))
        return np.stack(by_block, -1).reshape(-1, 2), np.stack(by_theta, -1).reshape(-1, 4)

    def joined(self, keep: Array) -> "Model":
        """The model in which the sets that a gene has in `keep` are one, and its others are left out."""
        return replace(self, likelihood=self.likelihood.only(self.spread(keep)), starts=self.starts[:, :1])

    def z_from(self, best: Fit, value: Array, where: Array) -> Array:
        """How far the shared parameter lies above `value`, as the signed root of the likelihood ratio."""
        fall = best.loglik - self.fit(best, at=value, where=where).loglik
        return np.where(where, np.sign(best.shared - value) * np.sqrt(2 * np.maximum(fall, 0)), 0)

    def interval(self, best: Fit, drop: Array, where: Array) -> tuple[Array, Array]:
        """The values of the shared parameter at which the profile log-likelihood has fallen by `drop`."""
        centre = self.to_scale(best.shared)
        if self.shares == "ratio":
            bounds = np.full_like(centre, -MOST_LOGIT), np.full_like(centre, MOST_LOGIT)
        else:
            bounds = self.to_scale(self.least_theta), self.to_scale(np.full_like(centre, MOST_THETA))
        low, high = (self.from_scale(self._limit(best, centre, bound, drop, where)) for bound in bounds)
        return low, high

    def _limit(self, best: Fit, centre: Array, bound: Array, drop: Array, where: Array) -> Array:
        """Newton's method on the root of the fall, which is nearly straight, guarded by bisection."""
        side, target, room = np.sign(bound - centre), np.sqrt(2 * drop), np.abs(bound - centre)
        distance = np.minimum(target / np.sqrt(np.maximum(best.information, 0) + 1e-9), 0.9 * room)
        inside, outside = np.zeros_like(room), room.copy()
        active, fit = where & (room > 1e-6), best
        for _ in range(40):
            if not active.any():
                break
            fit = self.fit(fit, at=self.from_scale(centre + side * distance), where=active, tolerance=1e-2)
            root = np.sqrt(2 * np.maximum(best.loglik[active] - fit.loglik[active], 1e-12))
            miss, now = target[active] - root, distance[active]
            inside[active] = low = np.where(miss > 0, now, inside[active])
            outside[active] = high = np.where(miss > 0, outside[active], now)
            newton = now + miss * root / np.maximum(-side[active] * fit.slope[active], 1e-12)
            trusted = (low <= newton) & (newton <= high)
            # Past the far end, try the bound itself once: the interval may well reach it.
            fallback = np.where((high == room[active]) & (miss > 0), high, (low + high) / 2)
            distance[active] = np.where(trusted, newton, fallback)
            active[active] = ~(trusted & (np.abs(miss) < 0.1)) & (high - low > 1e-6)
        return np.asarray(centre + side * distance)


@kernel
def _maximise(
    start: int, stop: int, chosen: Array, ptr: Array, rows: Array, spans: Array, by_block: Array,
    by_theta: Array, shares_ratio: bool, free: bool, tolerance: float,
    logit: Array, theta: Array, shared: Array, out: Array,
) -> None:  # fmt: skip
    """Newton's method with step halving. The blocks' own parameters are eliminated one by one."""
    n_units = 0
    for index in range(start, stop):
        n_units = max(n_units, ptr[chosen[index] + 1] - ptr[chosen[index]])
    own, kept, direction, own_step = (
        np.empty(n_units),
        np.empty(n_units),
        np.empty(n_units),
        np.empty(n_units),
    )
    own_pull, own_low, own_high = np.empty(n_units), np.empty(n_units), np.empty(n_units)
    for index in range(start, stop):
        problem = chosen[index]
        first, size = ptr[problem], ptr[problem + 1] - ptr[problem]
        if shares_ratio:
            value, low, high = shared[problem], -MOST_LOGIT, MOST_LOGIT
            for i in range(size):
                own[i], own_low[i], own_high[i] = _scaled(theta[first + i], by_theta, first + i)
        else:
            value, low, high = _scaled(shared[problem], by_theta, problem)
            for i in range(size):
                own[i], own_low[i], own_high[i] = logit[first + i], -MOST_LOGIT, MOST_LOGIT

        best, kept_value, step, share = -np.inf, value, 0.0, 1.0
        for _ in range(200):
            loglik = slope = curvature = gain = 0.0
            t = 0.0 if shares_ratio else math.exp(value) - by_theta[problem, 0]
            for i in range(size):
                block = first + i
                which = block if shares_ratio else problem
                if shares_ratio:
                    t = math.exp(own[i]) - by_theta[which, 0]
                elif i and spans[block, 0] == spans[block, 1]:
                    own_step[i] = own_pull[i] = 0.0
                    continue
                here = value + by_block[block, 0] if shares_ratio else own[i]
                f, dm, dt, dmm, dmt, dtt = derivatives(rows, spans[block, 0], spans[block, 1], here, t)
                precision = by_theta[which, 3] if shares_ratio or i == 0 else 0.0
                penalty, pt, ptt = _penalty(t, by_block[block, 1], by_theta[which, 2], precision)
                stretch = 1 + by_theta[which, 0] / t  # from log(t) to log(t + shift)
                dt += pt
                dt, dmt, dtt = (
                    dt * stretch,
                    dmt * stretch,
                    stretch * ((dtt + ptt) * stretch + dt * (1 - stretch)),
                )
                ds, dx, dss, dxx = (dm, dt, dmm, dtt) if shares_ratio else (dt, dm, dtt, dmm)

                bend = max(-dxx, abs(dx) / _LONGEST_STEP, 1e-12)
                stuck = (own[i] <= own_low[i] and dx < 0) or (own[i] >= own_high[i] and dx > 0)
                own_step[i] = 0.0 if stuck else dx / bend
                own_pull[i] = 0.0 if stuck or bend != -dxx else dmt / bend
                loglik += f + penalty
                slope += ds + own_pull[i] * dx
                curvature -= dss + own_pull[i] * dmt
                gain += own_step[i] * dx

            if not loglik >= best - 1e-13 * abs(best):
                share /= 4
                if share < 1e-6:
                    value = kept_value
                    for i in range(size):
                        own[i] = kept[i]
                    break
            else:
                stuck = not free or (value <= low and slope < 0) or (value >= high and slope > 0)
                step = 0.0 if stuck else slope / max(curvature, abs(slope) / _LONGEST_STEP, 1e-12)
                gain += step * slope
                step = min(max(value + step, low), high) - value
                best, kept_value, share = loglik, value, 1.0
                out[0, problem], out[1, problem], out[2, problem] = loglik + gain / 2, slope, curvature
                for i in range(size):
                    kept[i] = own[i]
                    direction[i] = own_step[i] + own_pull[i] * step
            value = kept_value + share * step
            for i in range(size):
                own[i] = min(max(kept[i] + share * direction[i], own_low[i]), own_high[i])
            if share == 1.0 and gain < tolerance:
                break

        shared[problem] = value if shares_ratio else math.exp(value) - by_theta[problem, 0]
        for i in range(size):
            block = first + i
            logit[block] = value + by_block[block, 0] if shares_ratio else own[i]
            theta[block] = math.exp(own[i]) - by_theta[block, 0] if shares_ratio else shared[problem]


@inline_kernel
def _scaled(t: float, by_theta: Array, which: int) -> tuple[float, float, float]:
    """A dispersion and its bounds, on the scale on which it is optimised."""
    shift, least = by_theta[which, 0], by_theta[which, 1]
    within = min(max(t, least), MOST_THETA)
    return math.log(within + shift), math.log(least + shift), math.log(MOST_THETA + shift)


@inline_kernel
def _penalty(t: float, depth: float, centre: float, precision: float) -> tuple[float, float, float]:
    """The adjustment log((1 + depth t) / (1 + t)) / 2 plus the log prior, with two derivatives in log t."""
    a, b = depth * t / (1 + depth * t), t / (1 + t)
    away = math.log(t) - centre if precision else 0.0
    return (
        (math.log((1 + depth * t) / (1 + t)) - precision * away * away) / 2,
        (a - b) / 2 - precision * away,
        (a * (1 - a) - b * (1 - b)) / 2 - precision,
    )
