//! Losses that are straight in places, or have kinks.

use crate::support::*;
use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;

/// The outlier pulls with δ = 1, which the eight other rows share.
#[test]
fn huber_ignores_how_far_an_outlier_lies() {
    let x: Vec<f64> = (0..9).map(f64::from).collect();
    for far in [1e3, 1e20, 1e150] {
        let y: Vec<f64> = x.iter().map(|&x| if x == 4.0 { far } else { 1.0 + 2.0 * x }).collect();
        let fit = LinearModel::with_loss(&RowMajor::new(&x, 1), &y, Huber(1.0)).unwrap().fit().unwrap();
        assert_close(&line(&fit), &[1.125, 2.0], 1e-12);
    }
}

/// Each group's pulls balance anywhere between its two targets, less δ. The slightest penalty picks the least slope.
#[test]
fn a_slight_penalty_finds_the_end_of_a_flat_stretch() {
    let (x, y) = (RowMajor::new(&[0.0, 0.0, 1.0, 1.0], 1), [-1.0, 1.0, 2.0, 9.0]);
    for [l1, l2] in [[1e-12, 0.0], [0.0, 1e-12]] {
        let fit = LinearModel::with_loss(&x, &y, Huber(0.01)).unwrap().elastic_net(l1, l2).fit().unwrap();
        assert_close(&line(&fit), &[0.99, 1.02], 1e-7);
    }
}

/// The loss whose optimum is this quantile.
#[derive(Clone, Debug)]
pub struct Pinball(pub f64);

impl Loss for Pinball {
    fn value(&self, score: f64, target: f64) -> f64 {
        (score - target) * self.derivative(score, target)
    }

    fn derivative(&self, score: f64, target: f64) -> f64 {
        f64::from(score > target) - self.0
    }
}

/// Some optimum of a linear program passes through as many rows as it has parameters, so trying them all finds it.
#[test]
fn a_pinball_loss_reaches_the_best_of_all_lines_through_two_rows() {
    for (seed, quantile, unit) in [(0, 0.5, 1.0), (1, 0.9, 1e6), (2, 0.25, 1e-6), (3, 0.5, 1.0)] {
        let x = uniform(24, 1, seed).map(|entry| if seed == 3 { (3.0 * entry).round() } else { entry });
        let y = targets(&x, seed).map(|y| if seed == 3 { y.round() } else { y * unit });
        let model = LinearModel::with_loss(&x, &y, Pinball(quantile)).unwrap();
        let through = |i: usize, k: usize| {
            let slope = (y[i] - y[k]) / (x[i] - x[k]);
            model.value(&DVector::from_vec(vec![y[i] - slope * x[i], slope]))
        };
        let least = (0..24 * 24).map(|pair| through(pair / 24, pair % 24)).fold(f64::INFINITY, f64::min);
        let fit = model.fit().unwrap();
        assert_close(&[fit.value, fit.mean_loss(&x, &y).unwrap()], &[least; 2], 1e-10);
    }
}

/// Adding a multiple of a column to the targets only shifts its coefficient. The products here are exact.
#[test]
fn a_quantile_keeps_its_digits_beside_a_strong_trend() {
    for seed in 0..8 {
        let (x, y) = (uniform(60, 3, seed).map(|entry| (64.0 * entry).round()), noise(60, seed));
        let fit = |y: &DVector<f64>| LinearModel::with_loss(&x, y, Pinball(0.7)).unwrap().fit().unwrap().intercept;
        assert!((fit(&(&y + x.column(0) * 2f64.powi(24))) - fit(&y)).abs() < 1e-5, "seed {seed}");
    }
}

/// The quantile of each group is one of its own targets: the eighth of nine.
#[test]
fn a_quantile_of_mostly_tied_targets_ignores_how_far_an_outlier_lies() {
    let x: Vec<f64> = (0..18).map(|i| f64::from(i / 9)).collect();
    for far in [1e3, 1e12, 1e40] {
        let y = [[0.0; 6], [0.5, 1.0, far, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 2.0, 4.0, 7.0]].concat();
        let fit = LinearModel::with_loss(&RowMajor::new(&x, 1), &y, Pinball(0.85)).unwrap().fit().unwrap();
        assert_close(&line(&fit), &[1.0, 3.0], 1e-12);
    }
}

/// Tukey's biweight, which is level beyond a residual of 1.
#[derive(Clone, Debug)]
pub struct Biweight;

impl Loss for Biweight {
    fn value(&self, score: f64, target: f64) -> f64 {
        1.0 - (1.0 - (score - target).powi(2)).max(0.0).powi(3)
    }

    fn derivative(&self, score: f64, target: f64) -> f64 {
        6.0 * (score - target) * (1.0 - (score - target).powi(2)).max(0.0).powi(2)
    }
}

/// The rows lie in pairs on both sides of a line, but for a pair of outliers, which have no pull at all.
#[test]
fn a_loss_that_levels_off_ignores_outliers() {
    for seed in 0..8 {
        let draws = noise(12, seed);
        let x = DMatrix::from_fn(24, 1, |i, _| draws[i / 2]);
        let y = DVector::from_fn(24, |i, _| 1.0 + 0.6 * x[i] + if i < 2 { 5.0 } else { [0.1, -0.1][i % 2] });
        assert_close(&line(&LinearModel::with_loss(&x, &y, Biweight).unwrap().fit().unwrap()), &[1.0, 0.6], 1e-10);
    }
}

#[derive(Clone, Debug)]
pub struct Hinge;

impl Loss for Hinge {
    fn value(&self, score: f64, side: f64) -> f64 {
        (1.0 - side * score).max(0.0)
    }

    fn derivative(&self, score: f64, side: f64) -> f64 {
        if side * score < 1.0 { -side } else { 0.0 }
    }
}

/// The nearest rows of the two classes lie at 1 and 3, so the widest margin is that of the score x - 2.
#[test]
fn a_hinge_loss_finds_the_widest_margin() {
    let x = DMatrix::from_column_slice(6, 1, &[-4.0, 0.0, 1.0, 3.0, 5.0, 9.0]);
    let model = LinearModel::with_loss(&x, &[-1.0, -1.0, -1.0, 1.0, 1.0, 1.0], Hinge).unwrap();
    for model in [model.clone().ridge(0.01), model.lasso(0.01)] {
        assert_close(&line(&model.fit().unwrap()), &[-2.0, 1.0], 1e-9);
    }
}

/// Cauchy's loss, ln(1 + r²), which is concave beyond a residual of 1.
#[derive(Clone, Debug)]
struct Cauchy;

impl Loss for Cauchy {
    fn value(&self, score: f64, target: f64) -> f64 {
        (score - target).powi(2).ln_1p()
    }

    fn derivative(&self, score: f64, target: f64) -> f64 {
        2.0 * (score - target) / (1.0 + (score - target).powi(2))
    }
}

/// Two crossing lines make the start a maximum. ln((1 + (w - 3)²)(1 + (w + 3)²)) is least at w² = 8.
#[test]
fn a_loss_that_is_not_convex_does_not_stop_on_a_saddle() {
    let (x, y) = (RowMajor::new(&[-1.0_f64, -1.0, 1.0, 1.0], 1), [-3.0, 3.0, -3.0, 3.0]);
    let fit = LinearModel::with_loss(&x, &y, Cauchy).unwrap().without_intercept().fit().unwrap();
    assert_close(&[fit.coefficients[0].powi(2), fit.value], &[8.0, 6f64.ln()], 1e-10);
}
