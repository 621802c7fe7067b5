//! Logistic, Poisson, Huber and users' losses.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::regression::{Fit, Logistic};
use downhill::{Error, Result, prelude::*};
use proptest::prelude::*;

/// A quarter of the first group is positive, and three quarters of the second: w = ln 9 and b = -ln 3.
const GROUPS: [f64; 8] = [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0];
const LABELS: [f64; 8] = [0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0];

fn logistic(x: &[f64], y: &[f64], l2: f64) -> Result<Fit<f64, Logistic>> {
    LogisticRegression::from_rows(x, x.len() / y.len(), y)?.ridge(l2).fit()
}

fn with_row(x: f64, label: f64) -> Vec<f64> {
    line(&logistic(&[&GROUPS[..], &[x]].concat(), &[&LABELS[..], &[label]].concat(), 0.0).unwrap())
}

#[track_caller]
fn assert_separates<T: std::fmt::Debug>(result: Result<T>) {
    assert_unbounded(result, "the classes separate");
}

#[track_caller]
fn assert_unbounded<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let error = result.unwrap_err();
    let message = error.to_string();
    assert!(matches!(error, Error::Unbounded(_)) && message.contains(cause) && message.contains("ridge"), "{message}");
    assert!(error.best().is_some());
}

#[test]
fn logistic_gives_the_log_odds_in_any_units() {
    let (ln_3, ln_9) = (3f64.ln(), 9f64.ln());
    for unit in [1.0, 1e-8, 1e8, 1e100, 1e-150] {
        let fit = logistic(&GROUPS.map(|x| x * unit), &LABELS, 0.0).unwrap();
        assert_close(&[fit.intercept, fit.coefficients[0], fit.value], &[-ln_3, ln_9 / unit, 0.562335144618808], 1e-12);
    }
    let times = GROUPS.map(|x| 1.6e9 + 3600.0 * x);
    let fit = logistic(&times, &LABELS, 0.0).unwrap();
    assert_close(fit.coefficients.as_slice(), &[ln_9 / 3600.0], 1e-12);
    assert_close(fit.predict(&RowMajor::new(&times[3..5], 1)).unwrap().as_slice(), &[0.25, 0.75], 1e-9);
}

#[test]
fn one_is_the_positive_class_wherever_it_stands() {
    let [x, y] = [GROUPS, LABELS].map(|v| v.into_iter().rev().collect::<Vec<f64>>());
    assert_close(&line(&logistic(&x, &y, 0.0).unwrap()), &[-3f64.ln(), 9f64.ln()], 1e-12);
    assert_close(&with_row(1.0, 1.0), &[-3f64.ln(), 12f64.ln()], 1e-12);
}

#[test]
fn a_far_row_on_the_right_side_changes_nothing() {
    for far in [1e3, 1e6, 1e12, 1e30, 1e100] {
        assert_close(&with_row(far, 1.0), &[-3f64.ln(), 9f64.ln()], 1e-10);
    }
}

#[test]
fn large_margins_neither_overflow_nor_round_to_zero() {
    let loss = |label: f64, w| {
        LogisticRegression::from_rows(&[1.0], 1, &[label]).unwrap().value(&DVector::from_vec(vec![0.0, w]))
    };
    assert_close(&[loss(0.0, 1000.0), loss(1.0, -1000.0)], &[1000.0; 2], 0.0);
    assert_close(&[loss(1.0, 40.0), loss(0.0, -40.0)], &[4.248354255291589e-18; 2], 1e-15);
}

#[test]
fn separated_classes_are_an_error_that_a_ridge_mends() {
    let (x, y) = ([-3.0, -1.0, 1.0, 3.0], [0.0, 0.0, 1.0, 1.0]);
    assert_separates(logistic(&x, &y, 0.0));
    assert_close(&line(&logistic(&x, &y, 0.1).unwrap()), &[0.0, 1.3255430530674], 1e-12);
    assert_close(&line(&logistic(&x, &y, 1e-12).unwrap()), &[0.0, 23.769471872], 1e-10);
}

#[test]
fn partly_separated_classes_are_an_error() {
    assert_separates(logistic(&[0.0, 0.0, 0.0, 1.0, 1.0], &[0.0, 1.0, 0.0, 1.0, 1.0], 0.0));
    for seed in 0..6 {
        let mut x = uniform(120, 4, seed);
        let mut y = labels(&x, seed);
        y.rows_mut(0, 2).fill(1.0);
        // First a rare dummy predicts its rows; then only the difference of two columns does.
        x.set_column(3, &DVector::from_fn(120, |i, _| f64::from(i < 2)));
        assert_separates(LogisticRegression::new(&x, &y).unwrap().fit());
        x.set_column(3, &(x.column(3) + x.column(0)));
        assert_separates(LogisticRegression::new(&x, &y).unwrap().fit());
    }
}

#[test]
fn rows_that_one_long_step_separates_are_noticed() {
    let x = [[-2.0, -2.0], [1.0, 1.0], [0.0, 0.0], [0.0, 0.0], [1.0, 1.0], [0.0, 0.0], [-1.0, -2.0], [0.0, 0.0]];
    let model = LogisticRegression::from_rows(x.as_flattened(), 2, &[0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0]).unwrap();
    assert_separates(model.weights(&[0.041, 0.145, 0.016, 11.4, 37.2, 0.026, 0.14, 3.38]).fit());
}

#[test]
fn huber_crosses_a_valley_that_only_a_slight_ridge_curves() {
    // The dummy's two rows are outliers on either side, so their loss is the same all the way between them.
    let x = DMatrix::from_fn(20, 2, |i, j| [i as f64, f64::from(i < 2)][j]);
    let y = DVector::from_fn(20, |i, _| i as f64 + (i as f64).sin() + [5000.0, -900.0, 0.0][i.min(2)]);
    let fit = LinearModel::with_loss(&x, &y, Huber(0.1)).unwrap().ridge(1e-8).fit().unwrap();
    assert!(fit.coefficients[1].abs() < 1e-6, "{fit}");
}

#[test]
fn a_slight_overlap_is_not_separation() {
    let fit = logistic(&[-3.0, -1.0, 1.0, 3.0, -1e-6, 1e-6], &[0.0, 0.0, 1.0, 1.0, 1.0, 0.0], 0.0).unwrap();
    assert_close(&line(&fit), &[0.0, 14.508649984], 1e-9);
}

#[test]
fn without_an_intercept_a_threshold_or_one_class_need_not_separate() {
    let slope = |x: &[f64], y: &[f64]| {
        LogisticRegression::from_rows(x, 1, y).unwrap().without_intercept().fit().unwrap().coefficients[0]
    };
    let found = [slope(&[1.0, 2.0, 3.0, 4.0], &[0.0, 0.0, 1.0, 1.0]), slope(&[-1.0, 1.0, 1.0], &[1.0; 3])];
    assert_close(&found, &[0.287699781859, 2f64.ln()], 1e-11);
}

#[test]
fn one_class_is_an_error_with_or_without_a_ridge() {
    for l2 in [0.0, 1.0] {
        let message = refusal(logistic(&GROUPS, &[1.0; 8], l2));
        assert!(message.contains("one class") && !message.contains("ridge"), "{message}");
    }
}

#[test]
fn collinear_columns_share_their_effect() {
    let fit = logistic(GROUPS.map(|x| [x, 7.0, 2.0 * x]).as_flattened(), &LABELS, 0.0).unwrap();
    assert_close(&line(&fit), &[-3f64.ln(), 3f64.ln(), 0.0, 3f64.ln() / 2.0], 1e-11);
    assert_eq!(fit.dependent_columns, Some(vec![1, 2]));
}

#[test]
fn poisson_gives_the_log_means_unless_a_group_has_no_events() {
    let fit = |counts: [f64; 8]| PoissonRegression::from_rows(&GROUPS, 1, &counts).unwrap().fit();
    assert_close(&line(&fit([0.0, 1.0, 2.0, 5.0, 1e6, 3e6, 0.0, 0.0]).unwrap()), &[2f64.ln(), 5e5f64.ln()], 1e-9);
    assert_unbounded(fit([0.0, 0.0, 0.0, 0.0, 1.0, 3.0, 0.0, 2.0]), "counts are all 0");
    assert!(refusal(fit([0.0; 8])).contains("every target is 0, so the intercept has no finite optimum"));
}

/// ln cosh of the residual, with only what the trait requires. A `bias` makes its derivative wrong.
#[derive(Clone, Debug)]
struct LogCosh {
    bias: f64,
}

impl Loss for LogCosh {
    fn value(&self, score: f64, target: f64) -> f64 {
        let distance = (score - target).abs();
        distance + (-2.0 * distance).exp().ln_1p()
    }

    fn derivative(&self, score: f64, target: f64) -> f64 {
        (score - target).tanh() + self.bias
    }
}

#[test]
fn a_wrong_derivative_is_not_a_fit() {
    let x = uniform(50, 2, 1);
    let message = refusal(LinearModel::with_loss(&x, &targets(&x, 1), LogCosh { bias: 0.3 }).unwrap().fit());
    assert!(message.contains("derivative"), "{message}");
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn every_loss_meets_its_optimality_conditions(columns in 1..10usize, seed in 0..1000u64, exponent in -3..3i32) {
        let plain = correlated(150, columns, 0.95, seed);
        let x: DMatrix<f64> = scale_columns(&plain.add_scalar(2.0), |j| 10f64.powi(5 - 3 * (j as i32 % 4)));
        let (classes, mut y) = (labels(&plain, seed), targets(&plain, seed));
        let counts = y.map(|score| score.exp().floor());
        y[0] = 1e9;
        for penalties @ [l1, l2] in [[0.0, 0.0], [0.0, 0.01], [0.01, 0.0]] {
            let fit = LogisticRegression::new(&x, &classes)?.elastic_net(l1, l2).fit()?;
            // The first column is so large that no lasso here leaves it out.
            prop_assert!(fit.coefficients[0] != 0.0);
            assert_optimal(&x, &classes, &fit, penalties, 1e-10);
            let fit = PoissonRegression::new(&x, &counts)?.elastic_net(l1, l2).fit()?;
            assert_optimal(&x, &counts, &fit, penalties, 1e-10);
            let fit = LinearModel::with_loss(&x, &y, Huber(10f64.powi(exponent)))?.elastic_net(l1, l2).fit()?;
            assert_optimal(&x, &y, &fit, penalties, 1e-9);
            let fit = LinearModel::with_loss(&x, &y, LogCosh { bias: 0.0 })?.elastic_net(l1, l2).fit()?;
            assert_optimal(&x, &y, &fit, penalties, 1e-10);
        }
    }

    #[test]
    fn classes_on_two_sides_of_a_plane_separate(rows in 10..200usize, columns in 1..8usize, seed in 0..1000u64) {
        let x = uniform(rows, columns, seed);
        let scores = &x * noise(columns, seed);
        let y = scores.map(|score| f64::from(score > scores.mean()));
        assert_separates(LogisticRegression::new(&x, &y)?.fit());
        assert_optimal(&x, &y, &LogisticRegression::new(&x, &y)?.ridge(1e-9).fit()?, [0.0, 1e-9], 1e-8);
    }
}
