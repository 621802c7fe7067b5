use crate::{Loss, gradient_at, rosenbrock, uniform};
use downhill::{Error, prelude::*};
use std::cell::Cell;

fn valley(x: f64, y: f64) -> f64 {
    (x - 2.0).powi(2) + 25.0 * (y - x * x).powi(2)
}

#[track_caller]
fn assert_slope(f: impl Fn(f64) -> f64, at: f64, expected: f64, tolerance: f64) {
    let slope = gradient_at(&finite_diff(|x: &f64| f(*x)), &at);
    assert!((slope - expected).abs() <= tolerance * expected.abs(), "at {at:e}: {slope:e}, not {expected:e}");
}

/// Minimizes between `limits`, which the loss asserts.
#[track_caller]
fn assert_minimum_within(
    f: &dyn Fn(&[f64]) -> f64,
    limits: [&[f64]; 2],
    start: &[f64],
    expected: &[f64],
    tolerance: f64,
) {
    let [lower, upper] = limits.map(<[f64]>::to_vec);
    let f: Loss<Vec<f64>> = &finite_diff(|x: &Vec<f64>| {
        assert!((0..x.len()).all(|i| lower[i] <= x[i] && x[i] <= upper[i]), "{x:?} is out of bounds");
        f(x)
    });
    assert_near(
        GradientDescent::lbfgs().bounds(lower.clone(), upper.clone()).minimize(f, start.to_vec()),
        expected,
        tolerance,
    );
}

#[track_caller]
fn assert_minimum(f: &dyn Fn(&[f64]) -> f64, start: &[f64], expected: &[f64], tolerance: f64) {
    let f: Loss<Vec<f64>> = &finite_diff(|x: &Vec<f64>| f(x));
    assert_near(minimize(f, start.to_vec()), expected, tolerance);
}

#[track_caller]
fn assert_near(outcome: Result<Solution<Vec<f64>>, Error>, expected: &[f64], tolerance: f64) {
    let solution = outcome.unwrap();
    let is_near = solution.x.iter().zip(expected).all(|(x, expected)| (x - expected).abs() <= tolerance);
    assert!(solution.converged() && is_near, "expected {expected:?}, but {solution}");
}

#[test]
fn the_step_suits_a_point_of_any_size() {
    for x in [0.0, 1e-300, 1e-17, -1e-9, 1e-5, 1e-3, 0.03, 0.1, 1.0, 3.0, 3.001, 1e7, 1e12, -1e100] {
        assert_slope(|x| (x - 3.0).powi(2), x, 2.0 * (x - 3.0), 1e-9);
    }
}

#[test]
fn the_step_suits_a_variable_of_any_unit() {
    assert_slope(|x| (1e9 * x - 3.0).powi(4) + (1e9 * x - 3.0).powi(2), 1e-9, -3.6e10, 1e-8);
    for unit in [1e-20, 1e-9, 1e-3, 1.0, 1e6, 1e20] {
        for at in [0.0, 0.3, 2.0, 20.0] {
            assert_slope(|x| (x / unit).exp(), at * unit, at.exp() / unit, 1e-7);
            assert_slope(|x| (x / unit).sin(), at * unit, at.cos() / unit, 1e-7);
            assert_slope(|x| (x / unit).atan(), at * unit, 1.0 / (1.0 + at * at) / unit, 1e-7);
        }
    }
}

#[test]
fn features_far_from_the_origin_are_resolved() {
    for shift in [1e2, 1e4, 1e6, 1e8, 1e9] {
        assert_slope(|x| (x - shift).sin(), shift + 0.5, 0.5f64.cos(), 1e-5);
        assert_slope(|x| (x - shift).tanh(), shift, 1.0, 1e-5);
        assert_slope(|x| (x - shift).powi(2) + (x - shift).cos(), shift + 0.5, 1.0 - 0.5f64.sin(), 1e-5);
    }
}

#[test]
fn lost_digits_lengthen_the_step() {
    assert_slope(|x| x.sin() + 1e10, 1.0, 1f64.cos(), 1e-3);
    assert_slope(|x| (x.exp() + 1e6) - 1e6, 1.0, 1f64.exp(), 1e-6);
    assert_slope(|x| ((x.exp() + 1e6) - 1e6) / 3.0, 1.0, 1f64.exp() / 3.0, 1e-4);
    assert_slope(|x| 1.0 - x.cos(), 1e-4, 1e-4f64.sin(), 1e-6);
    assert_slope(|x| f64::from((x as f32).exp()), 1.0, 1f64.exp(), 1e-3);
}

#[test]
fn noise_is_outgrown() {
    let hash =
        |x: f64| (x.to_bits().wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(31).wrapping_pow(3) >> 11) as f64 / 9e15;
    for at in [1e-12, 0.1, 0.7, 1.3, 2.9] {
        for noise in [1e-12, 1e-8] {
            assert_slope(|x| x.exp() + noise * hash(x), at, at.exp(), 1e-3);
        }
    }
}

#[test]
fn kinks_and_edges_give_the_near_slope() {
    assert_slope(f64::abs, 0.0, 0.0, 0.0);
    assert_slope(|x| (x - 1.0).abs() + 0.5 * x, 1.0, 0.0, 0.0);
    assert_slope(|x| (x - 1.0).abs(), 1.0 + 1e-9, 1.0, 1e-6);
    assert_slope(|x| (1.0 - x).max(0.0), 2.0, 0.0, 0.0);
    assert_slope(|x| (x.abs() - 1.0).max(0.0), 0.3, 0.0, 0.0);
    assert_slope(|_| 7.0, 2.0, 0.0, 0.0);
    assert_slope(|x| -(1.0 - x).ln(), 1.0 - 2f64.powi(-30), 2f64.powi(30), 1e-4);
    assert_slope(|x| (1.0 - x).powf(1.5) + x, 1.0, 1.0, 1e-3);
    assert!(gradient_at(&finite_diff(|x: &f64| if *x == 1.0 { 0.0 } else { f64::NAN }), &1.0).is_nan());
}

#[test]
fn an_ordinary_entry_costs_two_calls() {
    for n in [1, 2, 10, 100] {
        let calls = Cell::new(0);
        let f = finite_diff(|x: &Vec<f64>| {
            calls.set(calls.get() + 1);
            x.iter().map(|x| (x - 3.0).powi(2) + x.sin()).sum()
        });
        gradient_at(&f, &(0..n).map(|i| f64::from(i).cos()).collect());
        assert!(calls.get() <= 1 + 2 * n + n / 10, "{} calls for {n} entries", calls.get());
    }
}

#[test]
fn offsets_and_factors_leave_the_minimizer() {
    for (offset, tolerance) in [(0.0, 1e-9), (-7.0, 1e-7), (1e6, 1e-5), (1e10, 1e-4), (-1e10, 1e-4)] {
        assert_minimum(&|x| valley(x[0], x[1]) + offset, &[-1.0, 2.0], &[2.0, 4.0], tolerance);
    }
    for factor in [1e-200, 1e-12, 1e12, 1e200] {
        assert_minimum(&|x| factor * valley(x[0], x[1]), &[-1.0, 2.0], &[2.0, 4.0], 1e-8);
    }
    assert_minimum(&|x| (x[0] - 3.0).powi(2) + 1e10, &[0.0], &[3.0], 1e-4);
    assert_minimum(&|x| (valley(x[0], x[1]) + 1e6) - 1e6, &[-1.0, 2.0], &[2.0, 4.0], 1e-3);
    assert_minimum(&|x| ((valley(x[0], x[1]) + 1e6) - 1e6) / 3.0, &[-1.0, 2.0], &[2.0, 4.0], 1e-3);
}

#[test]
fn shifts_and_units_leave_the_minimizer() {
    assert_minimum(
        &|x| (x[0] - 1e8 - 3.0).powi(2) + 10.0 * (x[1] - 1e8 + 1.0).powi(2),
        &[1e8; 2],
        &[1e8 + 3.0, 1e8 - 1.0],
        1e-5,
    );
    for (shift, offset) in [(0.0, 0.0), (-1.0, 0.0), (-1.0, 5.0), (1e3, 1e7), (1e4, 0.0), (1e8, 0.0)] {
        let f = |x: &[f64]| rosenbrock(x[0] - shift, x[1] - shift) + offset;
        assert_minimum(&f, &[shift - 1.2, shift + 1.0], &[shift + 1.0; 2], 1e-4);
    }
    assert_minimum(&|x| (1e9 * x[0] - 3.0).powi(4) + (1e9 * x[0] - 3.0).powi(2), &[1e-9], &[3e-9], 3e-14);
    assert_minimum(&|x| (1e-20 * x[0] - 3.0).powi(2), &[0.0], &[3e20], 1e12);
    assert_minimum(&|x| (x[0] - 1.0).powi(2) + x[1].powi(4), &[-1.2, 1.0], &[1.0, 0.0], 1e-6);
}

#[test]
fn a_domain_edge_is_stepped_around() {
    assert_minimum(&|x| 50.0 * x[0] - x[0].ln(), &[0.5], &[0.02], 1e-8);
    assert_minimum(&|x| if x[0] > 0.0 { 50.0 * x[0] - x[0].ln() } else { f64::INFINITY }, &[0.5], &[0.02], 1e-8);
    assert_minimum(&|x| (1000.0 * x[0]).exp() - 3000.0 * x[0], &[0.0], &[3f64.ln() / 1000.0], 1e-10);
    assert_minimum(&|x| (1.0 - x[0]).powf(1.5) + x[0], &[1.0], &[5.0 / 9.0], 1e-8);
}

#[test]
fn no_call_leaves_the_bounds() {
    let coupled = |x: &[f64]| 10.0 * (x[0] - x[1]).powi(2) + (x[0] + x[1] - 4.0).powi(2);
    let expected = [1.0, 13.0 / 11.0];
    assert_minimum_within(&coupled, [&[1.0, f64::NEG_INFINITY], &[1.0, f64::INFINITY]], &[1.0, 0.0], &expected, 1e-8);
    assert_minimum_within(&coupled, [&[0.0, 0.0], &[1.0, 1.5]], &[2.0, 2.0], &expected, 1e-8);
    assert_minimum_within(&coupled, [&[1.0 - 2e-16, 0.0], &[1.0, 1.5]], &[0.0, 0.0], &expected, 1e-8);
    assert_minimum_within(&|x| (1.0 - x[0]).powf(1.5) + x[0], [&[0.0], &[1.0]], &[1.0], &[5.0 / 9.0], 1e-8);
    assert_minimum_within(&|x| (1e6 * x[0] - 3.0).powi(2), [&[0.0], &[5e-6]], &[1e-6], &[3e-6], 1e-14);
    assert_minimum_within(&|x| 50.0 * x[0] - x[0].ln(), [&[0.0], &[f64::INFINITY]], &[0.5], &[0.02], 1e-8);
    assert_minimum_within(
        &|x| x[0].sqrt() + (x[1] - 1.0).powi(2),
        [&[0.0; 2], &[4.0; 2]],
        &[2.0; 2],
        &[0.0, 1.0],
        1e-7,
    );
}

#[test]
fn a_curve_with_unlike_parameters_is_fitted() {
    let model = |p: &[f64], t: f64| p[0] * (1.0 - (-p[1] * t).exp());
    let loss = |p: &[f64]| {
        (1..15).map(|k| 55.0 * f64::from(k)).map(|t| (model(p, t) - model(&[240.0, 5.5e-4], t)).powi(2)).sum()
    };
    assert_minimum(&loss, &[500.0, 1e-4], &[240.0, 5.5e-4], 1e-5);
}

#[test]
fn single_precision_converges() {
    let solve = |f: Loss<[f32; 2]>, start| minimize(f, start).unwrap().x;
    let [x, y] = solve(&finite_diff(|x: &[f32; 2]| (x[0] - 3.0).powi(2) + x[1].cosh()), [1.0, 1.0]);
    assert!((x - 3.0).abs() < 1e-3 && y.abs() < 1e-3, "{x} {y}");
    for offset in [0.0, 1.0, 100.0] {
        let f = finite_diff(|x: &[f32; 2]| 100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2) + offset);
        let [x, y] = solve(&f, [-1.2, 1.0]);
        assert!((x - 1.0).abs() < 1e-2 && (y - 1.0).abs() < 1e-2, "{offset}: {x} {y}");
    }
}

#[test]
fn every_call_is_counted_and_the_budget_holds() {
    for budget in 1..60 {
        let calls = Cell::new(0);
        let f: Loss<[f64; 2]> = &finite_diff(|x: &[f64; 2]| {
            calls.set(calls.get() + 1);
            valley(x[0], x[1])
        });
        match GradientDescent::lbfgs().stop(MaxEvaluations(budget)).minimize(f, [-1.0, 2.0]) {
            Ok(solution) => assert_eq!(solution.evaluations, calls.get()),
            Err(error) => assert!(budget < 5 && matches!(error, Error::InvalidInput(_)), "{budget}: {error}"),
        }
        assert!(calls.get() <= budget);
    }
}

#[test]
fn an_endless_slope_is_unbounded() {
    let f: Loss<Vec<f64>> = &finite_diff(|x: &Vec<f64>| 2.0 * x[0] - x[1] + 1.0);
    let outcome = minimize(f, vec![0.0, 0.0]);
    assert!(matches!(outcome, Err(Error::Unbounded(_))), "{outcome:?}");
}

#[test]
fn rounded_values_keep_their_slope() {
    let mut random = uniform(3);
    for levels in (4..13).map(|decimals| 10f64.powi(decimals)) {
        for at in (0..200).map(|_| 3.0 * random() - 1.0) {
            assert_slope(|x| (x.exp() * levels).round() / levels, at, at.exp(), 0.2);
        }
    }
}

#[test]
fn rounded_values_are_not_taken_for_a_minimum() {
    for levels in (3..=10).map(|decimals| 10f64.powi(decimals)) {
        let f: Loss<[f64; 2]> = &finite_diff(|&[x, y]: &[f64; 2]| (rosenbrock(x, y) * levels).round() / levels);
        let mut random = uniform(1);
        let starts = (0..20).map(|_| [4.0 * random() - 2.0, 4.0 * random() - 2.0]);
        for start in starts.chain([[-1.2, 1.0], [0.0, 0.0], [2.0, 2.0]]) {
            match minimize(f, start) {
                Ok(solution) => assert!(solution.value * levels <= 100.0, "{levels} from {start:?}: {solution}"),
                // With three decimals a stair can be as long as a step along the valley.
                Err(error) => assert!(levels == 1e3 && matches!(error, Error::NotConverged(_)), "{levels}: {error}"),
            }
        }
    }
}

#[test]
fn a_term_that_moves_in_stairs_keeps_its_slope() {
    for misses in [1e4, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11] {
        let f: Loss<f64> = &finite_diff(|p: &f64| -(3.0 * p.ln() + misses * (1.0 - p).ln()));
        for start in [0.5, 0.1, 0.9, 6.0 / misses] {
            let p = GradientDescent::quasi_newton().bounds(0.0, 1.0).minimize(f, start).unwrap().x;
            // 1 - p rounds by ε, which hides a relative change of √(ε·misses) in p.
            let error = p * (misses + 3.0) / 3.0 - 1.0;
            assert!(error.abs() <= 10.0 * (f64::EPSILON * misses).sqrt(), "{misses} from {start}: {p:e}");
        }
    }
}

#[test]
fn cancellation_at_a_value_of_zero_is_not_taken_for_a_slope() {
    // Closer to 0 than ε, the computed function is -k·x.
    for k in [1e-3, 0.09, 1.0, 37.0] {
        let slope = gradient_at(&finite_diff(|x: &f64| (k * x).exp() - 1.0 - k * x), &0.0);
        assert!(slope.abs() <= 1e-8 * k, "{k}: {slope:e}");
    }
}
