//! The ways to write residuals.

use crate::{DECAY, DECAY_ERRORS, Squares, assert_close, assert_fails, decay, solve};
use downhill::nalgebra::{DMatrix, DVector};
use downhill::objective::Linearization;
use downhill::prelude::*;
use std::cell::Cell;

fn write_decay(p: &[f64], residuals: &mut [f64]) {
    let (times, targets) = decay();
    (0..20).for_each(|i| residuals[i] = p[0] * (-times[i] / p[1]).exp() - targets[i]);
}

/// The decay's residuals, with the slopes in τ multiplied by `mistake`.
fn by_hand(mistake: f64) -> impl Differentiable<Point = Vec<f64>> {
    from_residuals(20, |p: &Vec<f64>, r: &mut [f64]| write_decay(p, r)).jacobian(move |p, jacobian| {
        for (i, t) in decay().0.into_iter().enumerate() {
            jacobian[(i, 0)] = (-t / p[1]).exp();
            jacobian[(i, 1)] = (-t / p[1]).exp() * p[0] * t / (p[1] * p[1]) * mistake.powf(t);
        }
    })
}

#[test]
fn every_source_of_slopes_suits_every_method() {
    let (times, targets) = decay();
    let rows = from_residual_rows(20, |p: &Vec<f64>, i, gradient| {
        let shape = (-times[i] / p[1]).exp();
        (gradient[0], gradient[1]) = (shape, shape * p[0] * times[i] / (p[1] * p[1]));
        p[0] * shape - targets[i]
    });
    let all: [Squares; 3] =
        [&from_residuals(20, |p: &Vec<f64>, r: &mut [f64]| write_decay(p, r)), &by_hand(1.0), &rows];
    for f in all {
        for solution in [solve(f, &[1.0, 1.0]), minimize(f, vec![1.0, 1.0])].map(Result::unwrap) {
            assert!(solution.converged(), "{solution}");
            assert_close(&solution.x, &DECAY, 1e-8);
        }
    }
}

#[test]
fn the_value_is_the_sum_of_squares_for_any_point_type() {
    let f = from_residuals(2, |p: &DVector<f32>, r: &mut [f32]| r.copy_from_slice(&[p[0] * p[1] - 6.0, p[0] - 2.0]));
    let (at, mut gradient) = (DVector::from_vec(vec![1.0, 1.0]), DVector::zeros(2));
    assert_eq!((f.value(&at), f.value_and_gradient(&at, &mut gradient)), (26.0, 26.0));
    assert!((gradient - DVector::from_vec(vec![-12.0, -10.0])).amax() < 1e-3);
    let solution = GradientDescent::least_squares().minimize(&f, at).unwrap();
    assert!(solution.converged() && (solution.x[1] - 3.0).abs() < 1e-5, "{solution}");
}

#[cfg(feature = "autodiff")]
#[test]
fn autodiff_gives_the_same_fit_whole_or_by_rows() {
    let (times, targets) = decay();
    let row = |&[a, tau]: &[Dual<2>; 2], i: usize| a * (-times[i] / tau).exp() - targets[i];
    let whole = autodiff_residuals(20, |p, residuals| (0..20).for_each(|i| residuals[i] = row(p, i)));
    let all: [&dyn Differentiable<Point = [f64; 2]>; 2] = [&whole, &autodiff_residual_rows(20, row)];
    for f in all {
        assert_close(&GradientDescent::least_squares().minimize(f, [1.0, 1.0]).unwrap().x, &DECAY, 1e-8);
    }
    assert_close(&whole.standard_errors(&DECAY).unwrap(), &DECAY_ERRORS, 1e-8);
}

#[cfg(feature = "autodiff")]
#[test]
fn a_fit_inside_a_loss_may_not_capture_its_variables() {
    let outer = autodiff_forward(|&[target]| {
        let inner = autodiff_residual_rows(1, |&[x], _| x - target);
        target * GradientDescent::least_squares().minimize(&inner, [0.0]).map_or(0.0, |solution| solution.x[0])
    });
    assert_fails(minimize(&outer, [1.0]), "captures");
}

#[test]
fn a_wrong_jacobian_is_caught_by_the_check_and_by_the_run() {
    use downhill::testing::{check_gradient, within};
    assert!(check_gradient(&by_hand(1.0), within(vec![1.0; 2], vec![6.0; 2])).is_ok());
    let found = check_gradient(&by_hand(1.1), within(vec![1.0; 2], vec![6.0; 2])).unwrap_err();
    assert_eq!(found.fault, downhill::testing::Fault::WrongGradient);
    for mistake in [0.9, -1.0] {
        assert_fails(solve(&by_hand(mistake), &[1.0, 1.0]), "gradient mismatch");
    }
}

#[test]
fn differences_count_each_call_and_stay_within_the_bounds() {
    let calls = Cell::new(0);
    let f = from_residuals(2, |p: &Vec<f64>, r: &mut [f64]| {
        assert!(p.iter().all(|entry| (0.0..=1.0).contains(entry)), "{p:?}");
        calls.set(calls.get() + 1);
        r.copy_from_slice(&[p[0] + p[1] + 1.0, p[1] - 5.0]);
    });
    let solution = GradientDescent::least_squares().bounds(0.0, 1.0).minimize(&f as Squares, vec![0.5; 2]).unwrap();
    assert_eq!((solution.x, solution.evaluations), (vec![0.0, 1.0], calls.get()));
}

#[test]
fn differenced_errors_are_the_same_in_any_unit() {
    let (times, targets) = decay();
    for (u, v) in [(1.0, 1.0), (1e-23, 1.0), (1e23, 1e-9), (1e-9, 1e15)] {
        let f = from_residuals(20, |p: &Vec<f64>, r: &mut [f64]| {
            (0..20).for_each(|i| r[i] = p[0] * (-times[i] * v / p[1]).exp() - u * targets[i]);
        });
        let x = solve(&f, &[u, v]).unwrap().x;
        assert_close(&x, &[DECAY[0] * u, DECAY[1] * v], 1e-8);
        assert_close(&f.standard_errors(&x).unwrap(), &[DECAY_ERRORS[0] * u, DECAY_ERRORS[1] * v], 1e-7);
        assert_close(&[f.covariance(&x).unwrap()[(0, 1)]], &[-0.0011348488934 * u * v], 1e-7);
    }
}

#[test]
fn malformed_residuals_are_refused() {
    /// Promises two rows, and pushes this many with gradients of this length.
    struct Careless(usize, usize);
    impl Residuals for Careless {
        type Point = Vec<f64>;
        fn count(&self) -> usize {
            2
        }
        fn linearize(&self, x: &Vec<f64>, rows: &mut Linearization) {
            (0..self.0).for_each(|_| rows.push(x[0], &vec![1.0; self.1]));
        }
    }
    assert_fails(solve(&SumOfSquares(Careless(1, 1)), &[1.0]), "1 residuals were pushed");
    assert_fails(solve(&SumOfSquares(Careless(300, 1)), &[1.0]), "300 residuals were pushed");
    assert_fails(solve(&SumOfSquares(Careless(2, 3)), &[1.0]), "has 3 entries");
    assert_fails(solve(&from_residuals(0, |_: &Vec<f64>, _: &mut [f64]| ()), &[1.0]), "no residuals");

    let line = || from_residuals(1, |p: &Vec<f64>, r: &mut [f64]| r[0] = p[0]);
    assert_fails(solve(&line().jacobian(|_, jacobian| *jacobian = DMatrix::zeros(3, 3)), &[1.0]), "shape");
    assert_fails(solve(&from_residuals(1, |_: &Vec<f64>, r: &mut [f64]| r[0] = f64::NAN), &[1.0]), "not finite");
    assert_fails(solve(&finite_diff(|p: &Vec<f64>| p[0] * p[0]), &[1.0]), "needs the residuals");
    assert_fails(GradientDescent::least_squares().maximize(&line() as Squares, vec![1.0]), "cannot maximize");
    assert_fails(line().standard_errors(&vec![0.0]), "more than 1 rows");
}
