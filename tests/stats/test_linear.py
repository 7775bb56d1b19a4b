import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import chi2_contingency

from tremula.stats.linear import Linear

SAMPLE = np.array([0, 0, 0, 1, 1, 2, 2, 2, 3, 4])
GROUP = np.array([0, 1, 2, 0, 1, 0, 1, 2, 2, 0])
COLUMNS = np.column_stack([np.ones(10), SAMPLE % 2, GROUP == 1, GROUP == 2])


def generalised_least_squares(columns, value, covariance):
    inverse = np.linalg.inv(covariance)
    spread = np.linalg.inv(columns.T @ inverse @ columns)
    coefficients = spread @ columns.T @ inverse @ value
    residual = value - columns @ coefficients
    return coefficients, spread, residual @ inverse @ residual


def test_equals_dense_algebra(rng):
    value, precision = rng.normal(size=(1, 10)), rng.uniform(1, 50, (1, 10))
    precision[0, 3] = 0
    seen, variances = precision[0] > 0, np.array([[0, 0], [0.3, 0], [0.1, 2.0]])
    linear, logliks = Linear(COLUMNS, 2, SAMPLE), []
    scan = linear.scan(value, precision, variances)
    for k, (unit, sample) in enumerate(variances):
        covariance = np.diag(1 / precision[0, seen] + unit) + sample * np.equal.outer(SAMPLE[seen], SAMPLE[seen])
        coefficients, spread, residual = generalised_least_squares(COLUMNS[seen], value[0, seen], covariance)
        reduced = generalised_least_squares(COLUMNS[seen, :2], value[0, seen], covariance)[2]
        logliks.append(-(residual + np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(spread)[1]) / 2)
        assert (scan.residual[0, k], scan.explained[0, k]) == pytest.approx((residual, reduced - residual))
        estimate = linear.estimate(value, precision, variances[[k]])
        np.testing.assert_allclose(estimate[0][0], coefficients[2:])
        np.testing.assert_allclose(estimate[1][0], spread.diagonal()[2:])
    assert np.diff(scan.loglik[0]) == pytest.approx(np.diff(logliks))
    assert (scan.df[0], scan.residual_df[0]) == (2, 5)


@pytest.mark.parametrize(("n_groups", "n_samples"), [(12, 4), (3, 8)])
def test_many_groups_or_many_samples_equal_dense_algebra(rng, n_groups, n_samples):
    group, sample = np.divmod(np.arange(n_groups * n_samples), n_samples)
    groups = np.eye(n_groups)[group]
    fixed = np.column_stack([np.ones(group.size), rng.normal(size=group.size), groups * (sample % 2 * 2 - 1)[:, None]])
    columns, value = np.column_stack([fixed, groups[:, 1:]]), rng.normal(size=group.size)
    precision, variances = rng.uniform(1, 50, group.size), np.array([[0.2, 0], [0.1, 2.0]])
    linear, logliks = Linear(columns, n_groups - 1, sample, group=group), []
    scan = linear.scan(value[None], precision[None], variances)
    for k, (unit, between) in enumerate(variances):
        covariance = np.diag(1 / precision + unit) + between * np.equal.outer(sample, sample)
        coefficients, spread, residual = generalised_least_squares(columns, value, covariance)
        assert scan.explained[0, k] == pytest.approx(generalised_least_squares(fixed, value, covariance)[2] - residual)
        logliks.append(-(residual + np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(spread)[1]) / 2)
        (fitted,), (errors,) = linear.estimate_jointly(value[None], precision[None], variances[[k]])
        np.testing.assert_allclose(fitted, coefficients[1 - n_groups :])
        joint = np.diag(errors[:, 0] ** 2) + errors[:, 1:] @ errors[:, 1:].T
        np.testing.assert_allclose(joint, spread[1 - n_groups :, 1 - n_groups :], atol=1e-12)
    assert np.diff(scan.loglik[0]) == pytest.approx(np.diff(logliks))
    assert (scan.df[0], scan.residual_df[0]) == (n_groups - 1, group.size - columns.shape[1])
    for absent in (0, 2):
        assert linear.scan(value[None], precision[None] * (group != absent), variances).df == n_groups - 2


def test_a_group_without_data_costs_its_degree_of_freedom():
    for absent in range(3):
        assert Linear(COLUMNS, 2).scan(np.ones((1, 10)), 1.0 * (absent != GROUP)[None], np.zeros((1, 2))).df == 1


def test_score_statistic_is_pearsons_and_the_fit_is_logistic_regression():
    a1, reads, none = np.array([[30.0, 10, 700]]), np.array([[50.0, 40, 900]]), np.zeros((1, 2))
    linear = Linear(np.column_stack([np.ones(3), np.eye(3)[:, 1:]]), 2)
    statistic = linear.scan(*linear.linearise(a1, reads, np.zeros(3), null=True), none).explained.item()
    assert statistic == pytest.approx(chi2_contingency([a1[0], reads[0] - a1[0]]).statistic, rel=0.25)

    linear, offset = Linear(np.column_stack([np.ones(3), [0, -1, 1]]), 2), np.array([0.2, 0, 0])

    def cost(x):
        ratio = expit(linear.columns @ x + offset)
        return -(a1 * np.log(ratio) + (reads - a1) * np.log(1 - ratio)).sum()

    fitted = linear.estimate(*linear.linearise(a1, reads, offset), none)[0][0]
    assert fitted == pytest.approx(minimize(cost, [0, 0]).x, abs=0.01)
