"""The mixture's kernels against scipy, and the sampler against weighted draws from the prior."""

import numpy as np
import pytest
from scipy import optimize, signal, special, stats

from tremula.stats.states import special as fast
from tremula.stats.states.convergence import diagnose
from tremula.stats.states.em import likelihood_gain
from tremula.stats.states.fit import Model, fit_em, fit_mcmc, pairs_of
from tremula.stats.states.model import MARGIN, expect, log_posterior, make_gene, shapes, weights
from tremula.stats.stratified import associate
from tremula.stats.tally import Tally

A1, A2, CELLS = np.array([[1, 0, 9, 0, 5, 40, 300], [0, 1, 0, 12, 4, 1, 170], [3, 2, 4, 2, 3, 1, 1]])
PAIRS = pairs_of(Tally((1,), np.array([0, A1.size]), a1=A1, a2=A2, cells=CELLS))


def gene(margin):
    return make_gene(PAIRS.a1, PAIRS.a2, PAIRS.cells, margin)


def by_state(a, alpha, beta):
    """Each pair's likelihood, by state."""
    return np.stack([stats.betabinom.pmf(A1, A1 + A2, *pair) for pair in ((a, 1), (alpha, beta), (1, a))], -1)


def slow_log_posterior(point, margin):
    def natural(x):
        return np.array([*weights(x)[::2], *shapes(x, margin)])

    jacobian = [(natural(point + step) - natural(point - step)) / 2e-5 for step in 1e-5 * np.eye(5)]
    prior = stats.halfcauchy.logpdf(shapes(point, margin), [7, 2, 2], 2).sum()
    return CELLS @ np.log(by_state(*shapes(point, margin)) @ weights(point)) + prior + np.linalg.slogdet(jacobian)[1]


def test_special_functions():
    z = np.geomspace(2, 1e10, 500)
    log_z, out, small = np.empty(500), np.empty(500), -np.geomspace(1e-9, 600, 500)
    fast.logs(z, log_z)
    np.testing.assert_allclose(log_z, np.log(z), rtol=1e-13)
    fast.log_gammas(z, log_z, out)
    np.testing.assert_allclose(out, special.gammaln(z), rtol=1e-13, atol=2e-6)
    fast.digammas(z, log_z, out)
    np.testing.assert_allclose(out, special.digamma(z), atol=1e-5)
    expected = np.exp(small)
    fast.exponentiate(small)
    np.testing.assert_allclose(small, expected, rtol=1e-10)


@pytest.mark.parametrize("margin", [0.0, MARGIN])
def test_posterior_and_its_slope(margin, rng):
    points, slope = rng.normal(0, 1.5, (8, 5)), np.empty(5)
    assert np.ptp([log_posterior(gene(margin), x) - slow_log_posterior(x, margin) for x in points]) < 1e-4
    for point in points:
        expect(gene(margin), point, slope, np.empty(6))
        expected = optimize.approx_fprime(point, lambda x: log_posterior(gene(margin), x), 1e-6)
        np.testing.assert_allclose(slope, expected, atol=1e-3)


def test_the_biallelic_mean_can_reach_its_margin_and_not_pass_it():
    _, alpha, beta = np.array([shapes(np.array([0, 0, 0, -20, size]), MARGIN) for size in np.linspace(-5, 15, 500)]).T
    assert MARGIN <= (alpha / (alpha + beta)).min() < MARGIN + 1e-4


def test_em_finds_the_highest_mode(rng):
    found = fit_em(PAIRS, np.array([0]), Model(MARGIN, True)).point[0]
    climbs = [optimize.minimize(lambda x: -log_posterior(gene(MARGIN), x), start) for start in rng.normal(size=(6, 5))]
    np.testing.assert_allclose(found, min(climbs, key=lambda climb: climb.fun).x, atol=0.01)


def test_gain_is_that_of_the_likeliest_weights():
    point = np.array([-1.0, 1.0, 1.0, 0.0, 1.0])
    likelihood = by_state(*shapes(point, MARGIN))
    best = optimize.minimize(lambda x: -CELLS @ np.log(likelihood @ special.softmax(x)), np.zeros(3))
    expected = -best.fun - CELLS @ np.log(likelihood @ weights(point))
    assert likelihood_gain(gene(MARGIN), point) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("model", [Model(0.0, False), Model(MARGIN, True)])
def test_mcmc_agrees_with_importance_sampling(model, rng):
    excess = 2 * np.abs(rng.standard_cauchy((60_000, 3)))
    c = excess[:, 1:].sum(1)
    excess = excess[excess[:, 1:].min(1) / c > model.margin * c**2 / (c**2 + 24**2)]
    (a, alpha, beta), shares = (excess + np.array([7, 2, 2])).T[..., None], rng.dirichlet([1, 1, 1], len(excess))
    joint = by_state(a, alpha, beta) * shares[:, None]
    weight = special.softmax(np.log(joint.sum(2)) @ CELLS)
    states, n, own = joint / joint.sum(2, keepdims=True), A1 + A2, model.own_reads
    means = (a + own * A1) / (a + 1 + own * n), (alpha + A1) / (alpha + beta + n), (1 + own * A1) / (a + 1 + own * n)

    fit = fit_mcmc(PAIRS, np.array([0]), model, {0: (1,)}, ess=5000)
    values = fit.values[np.searchsorted(PAIRS.keys, A1 << 31 | A2)]
    np.testing.assert_allclose(fit.weights[0], weight @ shares, atol=0.01)
    np.testing.assert_allclose(fit.weights_sd[0] ** 2, weight @ (shares - weight @ shares) ** 2, rtol=0.1)
    np.testing.assert_allclose(values[:, :3], np.tensordot(weight, states, 1), atol=0.015)
    np.testing.assert_allclose(values[:, 3], weight @ (states * np.stack(means, -1)).sum(2), atol=0.01)


def test_diagnostics_of_autoregressive_chains(rng):
    chains = signal.lfilter([1], [1, -0.6], rng.normal(size=(4, 20_000)))
    rhat, ess = diagnose(chains)
    assert rhat < 1.01
    assert ess == pytest.approx(chains.size * 0.4 / 1.6, rel=0.1)
    chains[0] += 2
    assert diagnose(chains)[0] > 1.1


def test_one_table_has_woolfs_error_and_fishers_mid_p():
    result = associate(np.array([[[3, 4, 9]]], np.int32), np.array([30]))
    law = stats.hypergeom(30, 12, 13)
    assert result.log_odds_ratio[0] == pytest.approx(np.log(9 * 14 / (3 * 4)))
    assert result.error[0] == pytest.approx(np.sqrt(1 / 9 + 1 / 14 + 1 / 3 + 1 / 4))
    assert result.pvalue[0] == pytest.approx(2 * law.sf(9) + law.pmf(9))


def test_strata_convolve():
    result = associate(np.array([[[1, 2, 4], [3, 1, 5]]], np.int32), np.array([10, 12]))
    law = np.convolve(stats.hypergeom.pmf(range(9), 10, 5, 6), stats.hypergeom.pmf(range(9), 12, 8, 6))
    assert result.pvalue[0] == pytest.approx(2 * law[10:].sum() + law[9])
    assert np.exp(result.log_odds_ratio[0]) == pytest.approx((4 * 3 / 10 + 5 * 3 / 12) / (2 / 10 + 3 / 12))
