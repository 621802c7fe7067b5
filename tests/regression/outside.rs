//! Fits of one small data set, against other implementations.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;

fn samples() -> (DMatrix<f64>, DVector<f64>) {
    let row = |i: f64| [i % 7.0, 100.0 * (i * i % 11.0) + 10.0 * i, i * 5.0 % 13.0 / 100.0, i % 7.0 + i % 2.0 / 4.0];
    (
        DMatrix::from_fn(60, 4, |i, j| row(i as f64)[j]),
        DVector::from_fn(60, |i, _| (i * i * i % 17 + 3 * (i % 7)) as f64),
    )
}

/// scikit-learn 1.9.1: `ElasticNet(alpha=(l1 + l2) / 2, l1_ratio=l1 / (l1 + l2), tol=1e-16, max_iter=10**6)`.
#[test]
fn lasso_and_elastic_net_match_scikit_learn() {
    let (x, y) = samples();
    let fit = |l1, l2| line(&LinearRegression::new(&x, &y).unwrap().elastic_net(l1, l2).fit().unwrap());
    assert_close(&fit(1.0, 0.0), &[9.616480445394014, 3.201700793532324, -0.0035837683845736804, 0.0, 0.0], 1e-11);
    let expected = [9.411755898379603, 1.8668582181690243, -0.003592933559317314, 0.0, 1.349461995611096];
    assert_close(&fit(0.5, 0.2), &expected, 1e-11);
}

/// scikit-learn 1.9.1, with these weights: `Ridge(30)`, `ElasticNet(0.5, l1_ratio=0.6)`, `LogisticRegression(C=0.1)` on
/// y > 15, and `PoissonRegressor(alpha=0.3)`. The penalties are converted as in docs/regression.md.
#[test]
fn converted_penalties_match_scikit_learn_under_weights() {
    let ((x, y), weights) = (samples(), DVector::from_fn(60, |i, _| (1 + i % 4 * 2) as f64));
    let (n, classes) = (weights.sum(), y.map(|y| f64::from(y > 15.0)));
    let linear = || LinearRegression::new(&x, &y).unwrap().weights(&weights);
    let expected = [9.586652339015, 1.881776725661, -0.004249605472186, 0.01637921894989, 1.404390273505];
    assert_close(&line(&linear().ridge(2.0 * 30.0 / n).fit().unwrap()), &expected, 1e-10);
    let expected = [9.895618735337, 1.738997027204, -0.004245342698228, 0.0, 1.439582681819];
    assert_close(&line(&linear().elastic_net(0.6, 0.4).fit().unwrap()), &expected, 1e-10);
    let fit = LogisticRegression::new(&x, &classes).unwrap().weights(&weights).ridge(1.0 / (0.1 * n)).fit().unwrap();
    assert_close(&line(&fit), &[-1.014808939, 0.5068208166, -0.002251757869, -0.05579578067, 0.5763137098], 1e-8);
    let fit = PoissonRegression::new(&x, &y).unwrap().weights(&weights).ridge(0.3).fit().unwrap();
    assert_close(&line(&fit), &[2.269312269, 0.1619198108, -0.0002328692575, 0.04504266573, 0.04333445344], 1e-7);
}

/// statsmodels 0.15.0: `GLM(y, add_constant(x), family=Poisson()).fit(tol=1e-14)`.
#[test]
fn poisson_matches_statsmodels() {
    let (x, y) = samples();
    let expected =
        [2.1822998643878058, 0.2754440434254164, -0.00019614475891770338, 1.1635966736312495, -0.06718171418550334];
    assert_close(&line(&PoissonRegression::new(&x, &y).unwrap().fit().unwrap()), &expected, 1e-10);
}

/// The columns can match any counts, so only the ridge keeps the scores of the zeros finite.
/// The coefficients are from Newton's method in mpmath 1.4.1, at 80 digits.
#[test]
fn poisson_under_a_tiny_ridge_matches_mpmath() {
    let x = DMatrix::from_fn(6, 7, |i, j| (((i + 2).pow(2) * (j + 3) + i * j * j) % 11) as f64 - 5.0);
    let model = PoissonRegression::new(&x, &[3.0, 0.0, 1.0, 0.0, 0.0, 8.0]).unwrap();
    for (ridge, expected) in [
        (1e-6, [-6.2978238, -2.53323, -0.71601006, -0.7608454, -0.3144684, 1.1733527, -0.52530142, -0.4083232]),
        (1e-10, [-11.08254, -4.0873157, -1.2565252, -1.2294996, -0.62000869, 1.8385283, -0.82473045, -0.58749308]),
        (1e-14, [-15.966445, -5.6770798, -1.7897927, -1.7228648, -0.93224974, 2.50134, -1.1253522, -0.78843452]),
    ] {
        assert_close(&line(&model.clone().ridge(ridge).fit().unwrap()), &expected, 1e-6);
    }
}

/// SciPy 1.17.1: `least_squares(loss="huber", f_scale=3, x_scale="jac", xtol=1e-15, gtol=1e-15)`.
#[test]
fn huber_matches_scipy() {
    let (x, y) = samples();
    let expected = [7.459090818741914, 5.219628328618029, -0.004101349908395, 27.71003733391133, -1.6742908152305889];
    let fit = LinearModel::with_loss(&x, &y, Huber(3.0)).unwrap().fit().unwrap();
    // SciPy stops where values tie, at half the digits; the gradient vouches for the rest.
    assert_close(&line(&fit), &expected, 1e-6);
    assert_optimal(&x, &y, &fit, [0.0; 2], 1e-13);
}
