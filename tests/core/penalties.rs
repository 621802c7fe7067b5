//! Bounds and the L1 penalty.

use crate::problems::*;
use downhill::prelude::*;

const OPEN: f64 = f64::INFINITY;

/// Runs each method under the bounds, with an objective that refuses any point outside them.
fn check(f: impl Fn(&[f64], &mut [f64]) -> f64, bounds: &[[f64; 2]], start: &[f64], expected: &[f64], tolerance: f64) {
    let [lower, upper] = [0, 1].map(|side| bounds.iter().map(|bound| bound[side]).collect::<Vec<_>>());
    let methods: [(&str, Method); 4] = [
        ("minimize", Box::new(GradientDescent::quasi_newton().bounds(lower.clone(), upper.clone()))),
        ("lbfgs", Box::new(GradientDescent::lbfgs().bounds(lower.clone(), upper.clone()))),
        ("conjugate", Box::new(GradientDescent::conjugate_gradient().bounds(lower.clone(), upper.clone()))),
        ("steepest", Box::new(GradientDescent::new().bounds(lower, upper))),
    ];
    let guarded = |x: &[f64], g: &mut [f64]| {
        assert!(x.iter().zip(bounds).all(|(x, [lower, upper])| lower <= x && x <= upper), "{x:?} is outside");
        f(x, g)
    };
    for (name, method) in methods {
        assert_converges(name, solve(&*method, guarded, start), expected, tolerance);
    }
}

#[test]
fn an_active_bound_is_met_exactly() {
    let far = |p: &[f64], g: &mut [f64]| {
        g.copy_from_slice(&[2.0 * (p[0] - 40.0), 2.0 * (p[1] + 25.0)]);
        (g[0] * g[0] + g[1] * g[1]) / 4.0
    };
    check(far, &[[-0.3, 0.7]; 2], &[0.0; 2], &[0.7, -0.3], 0.0);
    check(scalar(|x| (-x, -1.0)), &[[0.0, 0.9]], &[0.3], &[0.9], 0.0);
    check(scalar(|x| (x.sqrt(), 0.5 / x.sqrt())), &[[0.0, OPEN]], &[2.0], &[0.0], 0.0);
    let ramp = |p: &[f64], g: &mut [f64]| (g.copy_from_slice(&[2.0, 0.0]), 2.0 * p[0]).1;
    check(ramp, &[[-1.0, 1.0]; 2], &[-1.0, 0.25], &[-1.0, 0.25], 0.0);
}

#[test]
fn free_entries_adjust_to_bound_ones() {
    let expected = [1.0, 13.0 / 11.0];
    check(coupled, &[[-OPEN, 1.0], [-OPEN, OPEN]], &[0.0; 2], &expected, 1e-12);
    check(coupled, &[[1.0, 1.0], [-OPEN, OPEN]], &[0.0; 2], &expected, 1e-12);
    check(coupled, &[[0.0, 1.0], [0.0, 1.5]], &[2.0; 2], &expected, 1e-12);
    check(valley, &[[-OPEN, 1.5], [-1.0, OPEN]], &VALLEY_START, &[1.5, 2.25], 1e-12);
}

#[test]
fn an_inner_minimum_is_found_in_any_units() {
    check(scalar(|x| ((1e6 * x - 3.0).powi(2), 2e6 * (1e6 * x - 3.0))), &[[0.0, 5e-6]], &[1e-6], &[3e-6], 1e-18);
    check(scalar(|x| (50.0 * x - x.ln(), 50.0 - 1.0 / x)), &[[0.0, OPEN]], &[0.5], &[0.02], 1e-12);
}

#[test]
fn l1_counts_in_the_value_and_against_a_maximum() {
    let f = scalar(|x| ((x - 3.0).powi(2) / 2.0, x - 3.0));
    let method: Method = Box::new(GradientDescent::lbfgs().l1(0.5));
    assert_eq!(assert_converges("minimum", solve(&*method, &f, &[-1.0]), &[2.5], 1e-12).value, 1.375);
    let hill = from_fn(|x: &Vec<f64>, g: &mut Vec<f64>| affine(&f, -1.0, 0.0)(x, g));
    assert_eq!(assert_converges("maximum", method.maximize(&hill, vec![-1.0]), &[2.5], 1e-12).value, -1.375);
}
