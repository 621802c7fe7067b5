//! Damped Gauss–Newton as a direction of the loop.

use crate::draws::Draws;
use crate::{Squares, assert_close, solve};
use downhill::nalgebra::{DMatrix, DVector};
use downhill::prelude::*;

fn rosenbrock(units: [f64; 3]) -> impl Differentiable<Point = Vec<f64>> {
    from_residual_rows(2, move |p: &Vec<f64>, i, gradient| {
        let (x, y) = (p[0] / units[0], p[1] / units[1]);
        let (residual, slopes) = if i == 0 { (10.0 * (y - x * x), [-20.0 * x, 10.0]) } else { (1.0 - x, [-1.0, 0.0]) };
        (0..2).for_each(|j| gradient[j] = units[2] * slopes[j] / units[j]);
        units[2] * residual
    })
}

/// Brown and Dennis's function, whose least value is 85822.2 (Moré, Garbow and Hillstrom, 1981).
fn brown_dennis() -> impl Differentiable<Point = Vec<f64>> {
    from_residual_rows(20, |p: &Vec<f64>, i, gradient| {
        let t = (i + 1) as f64 / 5.0;
        let (a, b) = (p[0] + t * p[1] - t.exp(), p[2] + p[3] * t.sin() - t.cos());
        gradient.copy_from_slice(&[2.0 * a, 2.0 * a * t, 2.0 * b, 2.0 * b * t.sin()]);
        a * a + b * b
    })
}

fn linear(a: &DMatrix<f64>, b: &DVector<f64>) -> impl Differentiable<Point = Vec<f64>> {
    from_residual_rows(b.len(), move |x: &Vec<f64>, i, gradient| {
        (0..x.len()).for_each(|j| gradient[j] = a[(i, j)]);
        (0..x.len()).map(|j| a[(i, j)] * x[j]).sum::<f64>() - b[i]
    })
}

#[test]
fn units_change_no_step() {
    let plain = solve(&rosenbrock([1.0; 3]), &[-1.2, 1.0]).unwrap();
    assert_close(&plain.x, &[1.0, 1.0], 1e-14);
    for powers in [[200, -200, 0], [-90, 30, 150], [10, 300, -100]] {
        let units = powers.map(|power| 2f64.powi(power));
        let scaled = solve(&rosenbrock(units), &[-1.2 * units[0], units[1]]).unwrap();
        assert_eq!([scaled.x[0] / units[0], scaled.x[1] / units[1]], plain.x[..]);
        assert_eq!(scaled.evaluations, plain.evaluations);
    }
}

#[test]
fn large_residuals_do_not_make_it_crawl() {
    let solution = solve(&brown_dennis(), &[25.0, 5.0, -5.0, -1.0]).unwrap();
    // MINPACK's method, which lacks the second-order term, takes hundreds.
    assert!(solution.converged() && (solution.value - 85822.2).abs() < 0.1 && solution.evaluations < 90, "{solution}");
}

#[test]
fn a_jacobian_without_full_rank_moves_nothing_needlessly() {
    // Only x + 2y matters, and z not at all.
    let (a, b) = (DMatrix::from_row_slice(2, 3, &[1.0, 2.0, 0.0, 1.0, 2.0, 0.0]), DVector::from_vec(vec![2.0, 4.0]));
    let solution = solve(&linear(&a, &b), &[0.0, 0.0, 7.0]).unwrap();
    assert!(solution.converged(), "{solution}");
    assert_close(&solution.x, &[1.5, 0.75, 7.0], 1e-6);

    // Powell's singular function loses rank at its minimum.
    let powell = from_residuals(4, |p: &Vec<f64>, r: &mut [f64]| {
        let [u, v] = [p[1] - 2.0 * p[2], p[0] - p[3]];
        r.copy_from_slice(&[p[0] + 10.0 * p[1], 5f64.sqrt() * (p[2] - p[3]), u * u, 10f64.sqrt() * v * v]);
    });
    let solution = solve(&powell, &[3.0, -1.0, 0.0, 1.0]).unwrap();
    assert!(solution.converged() && solution.x.iter().all(|x| x.abs() < 1e-8), "{solution}");
}

#[test]
fn a_saddle_with_a_regular_jacobian_is_left() {
    // At 0, JᵀJ is the identity. Along one direction, chosen at random, the last residual outweighs it.
    for seed in 0..40 {
        let (draws, size) = (Draws::new(seed), 1 + seed as usize % 8);
        let along = DVector::from_fn(size, |_, _| draws.normal()).normalize();
        let depth = 0.5 + 0.01 * 1000f64.powf(draws.uniform());
        let f = from_residual_rows(size + 1, |x: &Vec<f64>, i, gradient| {
            if i < size {
                gradient[i] = 1.0;
                return x[i];
            }
            let reach: f64 = (0..size).map(|j| along[j] * x[j]).sum();
            (0..size).for_each(|j| gradient[j] = 2.0 * reach * along[j]);
            reach * reach - depth
        });
        let solution = solve(&f, &vec![0.0; size]).unwrap();
        assert!(solution.converged() && (solution.value - (depth - 0.25)).abs() < 1e-12, "seed {seed}: {solution}");
    }
}

#[test]
fn a_value_that_only_tends_to_zero_is_an_asymptote() {
    let f = from_residual_rows(1, |x: &Vec<f64>, _, gradient| {
        gradient[0] = x[0].cosh().powi(-2);
        x[0].tanh() - 1.0
    });
    assert_eq!(solve(&f, &[0.5]).unwrap().termination, Termination::Asymptote);
}

#[test]
fn bounds_and_l1_meet_the_conditions_of_optimality() {
    for seed in 0..60 {
        let (draws, size) = (Draws::new(seed), 1 + seed as usize % 7);
        let rows = 1 + (draws.uniform() * 12.0) as usize;
        let (a, b) =
            (DMatrix::from_fn(rows, size, |_, _| draws.normal()), DVector::from_fn(rows, |_, _| draws.normal()));
        let (l1, limit) = [(0.0, 0.3), (0.7, 1e3), (0.7, 0.3)][seed as usize % 3];
        let optimizer = GradientDescent::least_squares().bounds(-limit, limit).l1(l1);
        let solution = optimizer.minimize(&linear(&a, &b) as Squares, vec![0.1; size]).unwrap();
        let gradient = 2.0 * a.tr_mul(&(&a * DVector::from_column_slice(&solution.x) - &b));
        for (x, slope) in solution.x.iter().zip(&gradient) {
            let shrunk = (x - slope).signum() * ((x - slope).abs() - l1).max(0.0);
            assert!(solution.converged() && (shrunk.clamp(-limit, limit) - x).abs() < 1e-6, "seed {seed}: {solution}");
        }
    }
}

#[test]
fn many_rows_give_the_answer_of_few() {
    let draws = Draws::new(1);
    let (a, b) = (DMatrix::from_fn(7, 3, |_, _| draws.normal()), DVector::from_fn(7, |_, _| draws.normal()));
    let expected = (a.tr_mul(&a)).try_inverse().unwrap() * a.tr_mul(&b);
    let (a, b) = (DMatrix::from_fn(7007, 3, |i, j| a[(i % 7, j)]), DVector::from_fn(7007, |i, _| b[i % 7]));
    let solution = solve(&linear(&a, &b), &[0.0; 3]).unwrap();
    assert_close(&solution.x, expected.as_slice(), 1e-12);
    assert!(solution.evaluations <= 6, "{solution}");
}

#[test]
fn rules_and_observers_see_each_step() {
    let (f, mut history) = (rosenbrock([1.0; 3]), History::new());
    let optimizer = GradientDescent::least_squares().stop(MaxEvaluations(4));
    let solution = optimizer.minimize_observed(&f as Squares, vec![-1.2, 1.0], &mut history).unwrap();
    assert_eq!((solution.termination, solution.evaluations), (Termination::MaxEvaluations, 4));
    assert_eq!(history.snapshots().len(), solution.iterations + 1);
    assert!(history.snapshots().is_sorted_by(|earlier, later| earlier.value > later.value));
}

#[cfg(feature = "serde")]
#[test]
fn a_run_resumes_to_the_same_bits_from_any_step() {
    let differenced = from_residuals(3, |p: &Vec<f64>, r: &mut [f64]| {
        r.copy_from_slice(&[10.0 * (p[1] - p[0] * p[0]), 1.0 - p[0], p[0] + p[1]]);
    });
    let all: [(Squares, &[f64]); 3] = [
        (&rosenbrock([1.0; 3]), &[-1.2, 1.0]),
        (&brown_dennis(), &[25.0, 5.0, -5.0, -1.0]),
        (&differenced, &[3.0, 0.0]),
    ];
    for (f, start) in all {
        for optimizer in [GradientDescent::least_squares(), GradientDescent::least_squares().bounds(-10.0, 30.0)] {
            let whole = optimizer.minimize(f, start.to_vec()).unwrap();
            let mut run = optimizer.start(f, start.to_vec()).unwrap();
            for steps in 0..=whole.iterations {
                let saved = serde_json::to_string(&run.checkpoint().unwrap()).unwrap();
                let resumed = optimizer.resume(f, start.to_vec(), &serde_json::from_str(&saved).unwrap()).unwrap();
                assert_eq!(resumed.complete(&mut ()).unwrap(), whole, "saved after {steps} steps");
                run.step();
            }
        }
    }
}
