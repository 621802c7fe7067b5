//! `fit()` for least squares, on the data that people have.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::{Error, prelude::*, regression::Fit};
use proptest::prelude::*;

/// Fits the rows that `sample` makes.
fn fit<const P: usize>(rows: usize, sample: impl Fn(f64) -> ([f64; P], f64)) -> Fit {
    let (x, y): (Vec<[f64; P]>, Vec<f64>) = (0..rows).map(|i| sample(i as f64)).unzip();
    LinearRegression::from_rows(x.as_flattened(), P, &y).unwrap().fit().unwrap()
}

fn fit_matrix(x: &DMatrix<f64>, y: &DVector<f64>) -> Fit {
    LinearRegression::new(x, y).unwrap().fit().unwrap()
}

fn houses(i: f64) -> ([f64; 2], f64) {
    let x = [500.0 + 50.0 * i, 1.0 + i % 4.0];
    (x, 20.0 + 0.3 * x[0] - 5.0 * x[1])
}

#[test]
fn unscaled_columns_and_tiny_targets_need_no_tuning() {
    assert_close(&line(&fit(40, houses)), &[20.0, 0.3, -5.0], 1e-14);
    let tiny = fit(40, |i| ([(i - 19.5) / 10.0], 1e-4 * (2.0 * (i - 19.5) / 10.0 + 1.0)));
    assert_close(&line(&tiny), &[1e-4, 2e-4], 1e-14);
}

#[test]
fn sgd_diverges_on_raw_columns_and_converges_on_standardized_ones() {
    let (x, y): (Vec<_>, Vec<_>) = (0..40).map(|i| houses(i.into())).unzip();
    let model = LinearRegression::from_rows(x.as_flattened(), 2, &y).unwrap();
    let sgd = GradientDescent::sgd(0.01).stop(MaxEpochs(100));
    assert!(matches!(sgd.minimize(&model, DVector::zeros(3)), Err(Error::Diverged(_))));
    assert_close(&line(&model.fit_with(&sgd).unwrap()), &[20.0, 0.3, -5.0], 1e-9);

    let error = model.fit_with(&GradientDescent::new().step(Fixed(5.0))).unwrap_err();
    let best = error.best().unwrap();
    assert_close(&[model.value(&DVector::from_vec(best.x.clone()))], &[best.value], 1e-12);
}

#[test]
fn timestamps_keep_their_digits() {
    let monthly = fit(20, |j| ([1.6e9 + 2592000.0 * j, j % 2.0], 7.0 + j / 2.0 + 3.0 * (j % 2.0)));
    assert_close(&line(&monthly), &[7.0 - 1.6e9 / 5184000.0, 1.0 / 5184000.0, 3.0], 1e-15);
    let nanoseconds = fit(50, |j| ([1.6e18 + 1048576.0 * j * j, j % 3.0], j * j - j % 3.0));
    assert_close(&line(&nanoseconds), &[-1.6e18 / 1048576.0, 1.0 / 1048576.0, -1.0], 1e-15);
}

#[test]
fn a_constant_column_gets_zero() {
    let fit = fit(7, |j| ([j, 0.1], 2.0 * j + 1.0));
    assert_close(&line(&fit), &[1.0, 2.0, 0.0], 1e-15);
    assert_eq!((fit.rank(), fit.dependent_columns), (Some(1), Some(vec![1])));
}

#[test]
fn collinear_columns_share_their_effect_and_are_reported() {
    let copies = fit(7, |j| ([j, 2.0 * j], 5.0 * j + 1.0));
    assert_close(&line(&copies), &[1.0, 2.5, 1.25], 1e-14);
    assert!(copies.to_string().contains("lost rank"));
    assert_eq!(copies.dependent_columns, Some(vec![1]));

    let celsius = |j: f64| 20.0 + 0.01 * (j * j).sin();
    let thermometers = fit(30, |j| ([celsius(j) + 273.15, celsius(j), 1.8 * celsius(j) + 32.0], celsius(j)));
    assert_close(thermometers.coefficients.as_slice(), &[1.0 / 3.0, 1.0 / 3.0, 1.0 / 5.4], 1e-9);
    assert_eq!(thermometers.rank(), Some(1));

    let one_hot = fit(30, |j| ([0.0, 1.0, 2.0].map(|level| f64::from(j % 3.0 == level)), j % 3.0));
    assert_close(&line(&one_hot), &[1.0, -1.0, 0.0, 1.0], 1e-14);
    assert_eq!(one_hot.rank(), Some(2));
}

#[test]
fn a_tiny_column_is_not_mistaken_for_a_constant() {
    let fit = fit(7, |j| ([1e-9 * j, j % 2.0], 2.0 * j + 3.0 * (j % 2.0) + 1.0));
    assert_close(&line(&fit), &[1.0, 2e9, 3.0], 1e-14);
    assert_eq!(fit.rank(), Some(2));
}

#[test]
fn more_columns_than_rows_interpolate() {
    for (rows, columns) in [(2, 4), (10, 40), (6, 2100)] {
        let (x, y) = (scale_columns(&uniform(rows, columns, 1), |j| 10f64.powi(j as i32 % 7 - 3)), noise(rows, 1));
        let fit = fit_matrix(&x, &y);
        assert!((fit.predict(&x).unwrap() - &y).amax() < 1e-11);

        let centred = DMatrix::from_fn(rows, columns, |i, j| x[(i, j)] - x.column(j).mean());
        let standard = scale_columns(&centred, |j| centred.column(j).norm().recip());
        let dual = (&standard * standard.transpose()).add_scalar(1.0).lu().solve(&y.add_scalar(-y.mean())).unwrap();
        let least = DVector::from_fn(columns, |j, _| standard.column(j).dot(&dual) / centred.column(j).norm());
        assert_close(fit.coefficients.as_slice(), least.as_slice(), 1e-7);
    }
}

#[test]
fn one_row_gives_its_target() {
    assert_eq!(line(&fit(1, |_| ([3.0, 4.0], 5.0))), [5.0, 0.0, 0.0]);
    let nothing = LinearRegression::from_rows(&[0.0, 0.0], 1, &[1.0, 2.0]).unwrap().without_intercept();
    assert_eq!(line(&nothing.fit().unwrap()), [0.0, 0.0]);
}

#[test]
fn a_weight_counts_as_repeated_rows() {
    let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0], [1.0, 3.0, 2.0, 6.0, 1000.0]);
    let (repeated_x, repeated_y) = ([0.0, 1.0, 1.0, 2.0, 2.0, 2.0, 3.0], [1.0, 3.0, 3.0, 2.0, 2.0, 2.0, 6.0]);
    let weighted = [1.0, 1e-12, 1e12, 1e300].map(|unit| {
        LinearRegression::from_rows(&x, 1, &y).unwrap().weights(&[1.0, 2.0, 3.0, 1.0, 0.0].map(|w| w * unit))
    });
    for model in weighted.into_iter().chain([LinearRegression::from_rows(&repeated_x, 1, &repeated_y).unwrap()]) {
        let fit = model.fit().unwrap();
        assert_close(&line(&fit), &[41.0 / 40.0, 43.0 / 40.0], 1e-14);
        assert_close(&[fit.value, model.value(&DVector::from_vec(line(&fit)))], &[353.0 / 280.0; 2], 1e-14);
        assert_close(&line(&model.ridge(1.0).fit().unwrap()), &[5.0 / 3.0, 2.0 / 3.0], 1e-14);
    }
}

#[test]
fn single_precision_sums_do_not_drift() {
    let x = DMatrix::from_fn(200_000, 2, |k, j| [5000 + k % 100, 3000 + k % 7][j] as f32);
    let y = DVector::from_fn(200_000, |k, _| 2.0 * x[(k, 0)] - 3.0 * x[(k, 1)] + 4.0);
    let model = LinearRegression::new(&x, &y).unwrap();
    assert!((model.value(&DVector::zeros(3)) - 1200205.2).abs() <= 0.25);
    let fit = model.fit().unwrap();
    assert_close(&[fit.intercept, fit.coefficients[0], fit.coefficients[1]].map(f64::from), &[4.0, 2.0, -3.0], 1e-6);
}

/// The times are exact in `f32`. The intercept is -3(2²³ + 1)/7 ≈ -3.6·10⁶, which `f32` holds to 1/4.
#[test]
fn single_precision_predictions_survive_an_offset() {
    let x = DMatrix::from_fn(100, 1, |i, _| 128.0 * (8_388_609 + 7 * i) as f32);
    let y = DVector::from_fn(100, |i, _| (3 * i) as f32 + [1.0, -1.0, -1.0, 1.0][i % 4]);
    let trend = DVector::from_fn(100, |i, _| (3 * i) as f32);
    let model = LinearRegression::new(&x, &y).unwrap();
    for mut fit in [model.fit().unwrap(), model.fit_with(&GradientDescent::lbfgs()).unwrap()] {
        assert!((fit.predict(&x).unwrap() - &trend).amax() < 1e-3);
        let errors = [fit.value.into(), fit.mse(&x, &y).unwrap().into(), model.summary(&fit).unwrap().mse];
        assert_close(&errors, &[1.0; 3], 1e-6);
        #[cfg(feature = "serde")]
        assert_eq!(fit, serde_json::from_str(&serde_json::to_string(&fit).unwrap()).unwrap());

        (fit.coefficients[0], fit.intercept) = (0.5, 0.0);
        assert_eq!(fit.scores(&x).unwrap(), x.column(0) / 2.0, "changed fields count");
    }
}

#[test]
fn single_precision_rounding_does_not_hide_lost_rank() {
    let mut x = uniform(50, 3, 2).cast::<f32>();
    x.set_column(2, &(x.column(0) * 0.3 + x.column(1) * 0.7));
    let fit = LinearRegression::new(&x, &noise(50, 2).cast()).unwrap().fit().unwrap();
    assert!(fit.rank() == Some(2) && fit.coefficients.amax() < 1.0);
}

#[test]
fn extreme_units_only_rescale_the_fit() {
    let x = uniform(30, 3, 3);
    let y = targets(&x, 3);
    let plain = line(&fit_matrix(&x, &y));
    for (scales, unit) in [([1e150, 1e-150, 1.0], 1.0), ([1e250, 1e10, 1e200], 1e200), ([1e-250, 1.0, 1e-9], 1e-200)] {
        let fit = fit_matrix(&scale_columns(&x, |j| scales[j]), &(&y * unit));
        let expected: Vec<f64> =
            plain.iter().zip([1.0].iter().chain(&scales)).map(|(w, scale)| w * unit / scale).collect();
        assert_close(&line(&fit), &expected, 1e-13);
    }
}

#[test]
fn an_outlier_in_the_first_row_costs_no_digits() {
    let fit = fit(20, |j| {
        let x = if j == 0.0 { 1e12 } else { j };
        ([x, j % 2.0], 3.0 * x - 2.0 * (j % 2.0) + 1.0)
    });
    assert_close(&line(&fit), &[1.0, 3.0, -2.0], 1e-14);
}

/// Fourth differences annihilate a cubic, so residuals in that pattern leave the exact answer where it was.
#[test]
fn a_large_residual_on_ill_conditioned_columns_costs_no_digits() {
    let fit = fit(40, |i| {
        let t = 1000.0 + i;
        ([t, t * t, t * t * t], 1.0 + t + t * t + t * t * t + 1e6 * [1.0, -4.0, 6.0, -4.0, 1.0][i as usize % 5])
    });
    assert_close(&line(&fit), &[1.0; 4], 1e-14);
}

/// Large enough for products in `f32` and for several threads.
#[test]
fn large_data_keep_a_rare_dummy_and_lose_a_copy() {
    let mut x = correlated(4200, 64, 0.5, 4).map(|entry| (entry * 1024.0).round());
    x.set_column(7, &DVector::from_fn(4200, |i, _| f64::from(i == 4199)));
    let truth = DVector::from_fn(64, |j, _| j as f64 + 1.0);
    let fit = fit_matrix(&x, &(&x * &truth));
    assert_close(fit.coefficients.as_slice(), truth.as_slice(), 1e-10);
    assert_eq!(fit.rank(), Some(64));

    x.set_column(60, &(x.column(1) - x.column(2)));
    assert_eq!(fit_matrix(&x, &(&x * &truth)).rank(), Some(63));
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn the_fit_solves_the_normal_equations(rows in 60..300usize, columns in 1..56usize, seed in 0..1000u64) {
        let x = correlated(rows, columns, 0.9, seed);
        let y = targets(&x, seed);
        assert_optimal(&x, &y, &fit_matrix(&x, &y), [0.0; 2], 1e-12);
    }

    #[test]
    fn predictions_ignore_order_units_and_layout(seed in 0..1000u64, exponent in -100..100i32, shift in -1e4..1e4f64) {
        let x = uniform(40, 4, seed);
        let (y, classes) = (targets(&x, seed), labels(&x, seed));
        let other = DMatrix::from_fn(40, 4, |i, j| (x[(39 - i, j)] + shift * j as f64) * 10f64.powi(exponent * (j as i32 - 2)));
        let flat = row_major(&other);
        let reversed = |v: &DVector<f64>| DVector::from_iterator(40, v.iter().rev().copied());

        let predicted = LinearRegression::from_rows(&flat, 4, &reversed(&y))?.fit()?.predict(&other)?;
        prop_assert!((reversed(&predicted) - fit_matrix(&x, &y).predict(&x)?).amax() < 1e-9);
        let predicted = LogisticRegression::from_rows(&flat, 4, &reversed(&classes))?.fit()?.predict(&other)?;
        prop_assert!((reversed(&predicted) - LogisticRegression::new(&x, &classes)?.fit()?.predict(&x)?).amax() < 1e-9);
    }
}
