//! Ridge, lasso and elastic net, in the caller's units.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;
use proptest::prelude::*;

#[test]
fn a_ridge_on_wide_data_gives_the_dual_solution() {
    let x = [1.0, 0.0, 2.0, 1.0, 0.0, 1.0, 1.0, 3.0];
    let fit = LinearRegression::from_rows(&x, 4, &[4.0, -1.0]).unwrap().ridge(1.0).fit().unwrap();
    assert_close(&line(&fit), &[26.0, 5.0, -5.0, 5.0, -10.0].map(|w| w / 9.0), 1e-14);

    for (columns, l2) in [(30, 1.0), (30, 1e-7), (30, 1e-20), (2100, 1e-7)] {
        let (x, y) = (scale_columns(&uniform(6, columns, 1), |j| 10f64.powi(j as i32 % 4)), noise(6, 1));
        let centred = DMatrix::from_fn(6, columns, |i, j| x[(i, j)] - x.column(j).mean());
        let kernel = (&centred * centred.transpose()).add_scalar(1e6) + DMatrix::identity(6, 6) * (3.0 * l2);
        let expected = centred.tr_mul(&kernel.lu().solve(&y.add_scalar(-y.mean())).unwrap());
        let fit = LinearRegression::new(&x, &y).unwrap().ridge(l2).fit().unwrap();
        assert_close(fit.coefficients.as_slice(), expected.as_slice(), 1e-8);
    }
}

#[test]
fn a_ridge_on_very_wide_data_takes_a_timestamp() {
    let mut x = uniform(8, 2100, 1);
    x.set_column(5, &DVector::from_fn(8, |i, _| 1.6e9 + 2.6e6 * i as f64));
    let y = noise(8, 1);
    let fit = LinearRegression::new(&x, &y).unwrap().ridge(10.0).fit().unwrap();
    assert_optimal(&x, &y, &fit, [0.0, 10.0], 1e-10);
}

#[test]
fn any_ridge_shares_an_effect_in_proportion_to_the_columns() {
    let base = uniform(60, 2, 2).map(|entry| (entry * 1024.0).round());
    let x = DMatrix::from_fn(60, 3, |i, j| [1e6 * base[(i, 0)], base[(i, 1)] / 1024.0, 3e6 * base[(i, 0)]][j]);
    let (y, classes) = (targets(&(&base / 1024.0), 2), labels(&(&base / 1024.0), 2));
    for l2 in [1e-12, 1e-4, 1.0, 1e12] {
        let fit = LinearRegression::new(&x, &y).unwrap().ridge(l2).fit().unwrap();
        assert_close(&[fit.coefficients[2]], &[3.0 * fit.coefficients[0]], 1e-9);
        assert_optimal(&x, &y, &fit, [0.0, l2], 1e-12);
        let fit = LogisticRegression::new(&x, &classes).unwrap().ridge(l2).fit().unwrap();
        assert_close(&[fit.coefficients[2]], &[3.0 * fit.coefficients[0]], 1e-7);
        assert_optimal(&x, &classes, &fit, [0.0, l2], 1e-10);
    }
}

#[test]
fn a_lasso_on_orthogonal_columns_is_soft_thresholding() {
    let x = [1.0, 10.0, 1.0, -10.0, -1.0, 10.0, -1.0, -10.0];
    let y: Vec<f64> = x.chunks(2).map(|row| 5.0 + 0.2 * row[0] - 3.0 * row[1]).collect();
    let model = LinearRegression::from_rows(&x, 2, &y).unwrap().elastic_net(1.0, 2.0);
    for fit in [model.fit().unwrap(), model.fit_with(&GradientDescent::lbfgs()).unwrap()] {
        assert_close(&line(&fit), &[5.0, 0.0, -599.0 / 202.0], 1e-12);
        assert_eq!(fit.coefficients[0], 0.0);
        assert_close(&[fit.value], &[model.value(&DVector::from_vec(line(&fit)))], 1e-13);
    }
}

#[test]
fn a_lasso_takes_copies_of_a_column_and_very_many_columns() {
    let mut x = uniform(40, 5, 3);
    x.set_column(3, &x.column(0).into_owned());
    x.set_column(4, &(x.column(1) * 2.0));
    for x in [x, uniform(10, 2100, 3)] {
        let y = targets(&x.columns(0, 3).into(), 3);
        let fit = LinearRegression::new(&x, &y).unwrap().lasso(0.05).fit().unwrap();
        assert_optimal(&x, &y, &fit, [0.05, 0.0], 1e-9);
        assert!(fit.r_squared(&x, &y).unwrap() > 0.1);
    }
}

/// Shifting an effect between a column and its double changes only the penalty, which is lower on the double.
/// That penalty is slight beside the targets, so the fit all but matches them.
#[test]
fn a_slight_lasso_chooses_between_multiples_of_a_timestamp() {
    for seed in 0..20 {
        let mut x = uniform(12, 20, seed);
        for j in [5, 10, 16] {
            x.set_column(j, &x.column(j).map(|entry| 1.7e9 + (1e6 * entry).round()));
        }
        x.set_column(6, &(x.column(5) * 2.0));
        let y = noise(12, seed) * 1e9;
        let fit = LinearRegression::new(&x, &y).unwrap().without_intercept().lasso(1.0).fit().unwrap();
        assert_eq!(fit.coefficients[5], 0.0, "seed {seed}");
        assert!(fit.coefficients[6] != 0.0 && (fit.predict(&x).unwrap() - y).amax() < 1e3, "seed {seed}");
    }
}

/// Wide data can match any counts, so as the penalty vanishes, the means tend to them: to 0 on a loss that is almost flat.
#[test]
fn a_slight_lasso_alone_holds_back_rows_without_events() {
    let y = [0.0, 1.0, 0.0, 2.0, 4.0];
    for seed in 0..12 {
        let x = uniform(5, 20, seed).map(|entry| (10.0 + 4.0 * entry).exp());
        let fit = PoissonRegression::new(&x, &y).unwrap().lasso(1e-8).fit().unwrap();
        assert_close(fit.predict(&x).unwrap().as_slice(), &y, 1e-10);
    }
}

/// The slope is 0.5. With a free intercept the loss is 125(w - 0.5)², and through the origin it is 350(w - 0.5)².
#[test]
fn an_optimizers_bounds_and_l1_are_in_the_callers_units() {
    let model = LinearRegression::from_rows(&[0.0, 10.0, 20.0, 30.0], 1, &[0.0, 5.0, 10.0, 15.0]).unwrap();
    let (free, lbfgs) = (f64::INFINITY, GradientDescent::lbfgs);
    for (optimizer, expected) in [
        (lbfgs().bounds([-free, 0.0], [free, 1.0]), [0.0, 0.5]),
        (lbfgs().bounds([-free, 1.0], [free, 2.0]), [-7.5, 1.0]),
        (lbfgs().bounds([1.0, 0.0], [2.0, 1.0]), [1.0, 0.5 - 15.0 / 350.0]),
        (lbfgs().l1([0.0, 25.0]), [1.5, 0.4]),
        (lbfgs().l1(7.0), [0.0, 0.49]),
    ] {
        assert_close(&line(&model.fit_with(&optimizer).unwrap()), &expected, 1e-9);
    }
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn penalized_fits_are_optimal_on_badly_scaled_and_correlated_columns(
        (rows, columns) in (8..80usize, 1..40usize),
        (seed, closeness) in (0..1000u64, 0..7i32),
        share in prop::sample::select(vec![0.0, 1e-5, 1e-3, 0.5]),
        l2 in prop::sample::select(vec![1e-3, 0.0]),
    ) {
        prop_assume!(share + l2 > 0.0);
        let plain = correlated(rows, columns, 1.0 - 10f64.powi(-closeness), seed);
        let (x, y) = (scale_columns(&plain, |j| 10f64.powi(j as i32 % 5 - 2)), targets(&plain, seed));
        // A share of the penalty at which every coefficient is zero.
        let l1 = share * x.tr_mul(&y.add_scalar(-y.mean())).amax() * 2.0 / rows as f64;
        let fit = LinearRegression::new(&x, &y)?.elastic_net(l1, l2).fit()?;
        prop_assert!(fit.coefficients.amax() > 0.0);
        assert_optimal(&x, &y, &fit, [l1, l2], 1e-6);
    }
}
