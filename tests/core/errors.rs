//! What must be an error, and what must not.

use crate::problems::*;
use downhill::prelude::*;
use std::cell::Cell;

fn fixed(step: f64) -> GradientDescent<Steepest, Fixed> {
    GradientDescent::new().step(Fixed(step))
}

#[test]
fn what_is_not_finite_at_the_start_is_named() {
    for (name, method) in searching() {
        assert_fails!(name, solve(&*method, scalar(|_| (f64::INFINITY, 0.0)), &[0.0]), NonFinite, "value is inf");
        assert_fails!(name, solve(&*method, scalar(|_| (f64::NAN, 0.0)), &[0.0]), NonFinite, "value is NaN");
        assert_fails!(name, solve(&*method, bowl, &[0.0, f64::NAN]), NonFinite, "entry 1 of the start");
        let forgetful = |_: &[f64], g: &mut [f64]| (g[0] = 0.0, 1.0).1;
        assert_fails!(name, solve(&*method, forgetful, &[0.0; 2]), NonFinite, "entry 1 of the gradient");
        assert_fails!(name, solve(&*method, |_, _| 0.0, &[]), InvalidInput, "no entries");
        let resizing = from_fn(|_: &Vec<f64>, g: &mut Vec<f64>| (*g = vec![1.0; 3], 0.0).1);
        assert_fails!(name, method.minimize(&resizing, vec![0.0; 2]), InvalidInput, "gradient has 3 entries");
    }
}

#[test]
fn a_function_without_a_minimum_is_unbounded() {
    let plane = |p: &[f64], g: &mut [f64]| (g.copy_from_slice(&[2.0, -1.0]), 2.0 * p[0] - p[1] + 1.0).1;
    let trough = |p: &[f64], g: &mut [f64]| (g.copy_from_slice(&[1.0, 2.0 * p[1]]), p[0] + p[1] * p[1]).1;
    for (name, method) in searching() {
        for factor in [1.0, 1e-12, 1e12] {
            assert_fails!(name, solve(&*method, affine(plane, factor, 0.0), &[0.0; 2]), Unbounded, "bounds");
        }
        assert_fails!(name, solve(&*method, scalar(|x| (-x * x, -2.0 * x)), &[1.0]), Unbounded, "bounds");
        assert_fails!(name, solve(&*method, scalar(|x| (-x.ln(), -1.0 / x)), &[1.0]), Unbounded, "bounds");
    }
    for (name, method) in quasi_newton() {
        assert_fails!(name, solve(&*method, trough, &[0.0, 1.0]), Unbounded, "bounds");
    }
    assert_fails!("steepest", solve(&GradientDescent::new(), trough, &[0.0, 1.0]), Unbounded | NotConverged, "");
    assert_fails!("fixed", solve(&fixed(0.5), scalar(|x| (-x * x, -2.0 * x)), &[1.0]), Unbounded, "bounds");
}

#[test]
fn a_wrong_gradient_is_a_mismatch() {
    type Fault = fn(&[f64], &mut [f64]) -> f64;
    let faults: [(&str, Fault); 4] = [
        ("negated", |p, g| (bowl(p, g), g.iter_mut().for_each(|g| *g = -*g)).0),
        ("forgotten term", |p, g| bowl(p, g) + p[0] * p[0]),
        ("one entry negated", |p, g| (bowl(p, g), g[1] = -g[1]).0),
        ("one entry zero", |p, g| (bowl(p, g), g[1] = 0.0).0),
    ];
    for (name, method) in searching() {
        for (fault, f) in faults {
            for (factor, offset) in [(1.0, 0.0), (1e-12, 0.0), (1e12, 0.0), (1.0, 1e6)] {
                let (label, result) = (
                    format!("{name}, {fault}, {factor} {offset}"),
                    solve(&*method, affine(f, factor, offset), &[0.0; 2]),
                );
                assert!(assert_fails!(label, result, GradientMismatch, "check_gradient").best().is_some());
            }
        }
    }
}

#[test]
fn a_wall_is_not_a_minimum() {
    for (name, method) in searching() {
        let cut = scalar(|x| if x < 1.0 { (f64::NAN, f64::NAN) } else { (x, 1.0) });
        let error = assert_fails!(name, solve(&*method, cut, &[5.0]), NonFinite, "bounds");
        assert_near(name, &error.best().unwrap().x, &[1.0], 1e-9);
        let jump = scalar(|x| (if x < 1.0 { 1e10 } else { x * x }, 2.0 * x));
        assert_fails!(name, solve(&*method, jump, &[5.0]), GradientMismatch, "bounds");
    }
}

#[test]
fn a_cycle_or_a_step_too_small_is_not_convergence() {
    let flip = scalar(|x| ((x - 0.5).powi(2), 2.0 * (x - 0.5)));
    assert_fails!("flip", solve(&fixed(1.0), &flip, &[0.0]), NotConverged, "cycle");
    assert_fails!("offset", solve(&fixed(1.0), affine(&flip, 1.0, 1e20), &[0.0]), NotConverged, "cycle");
    assert_fails!("edge", solve(&fixed(0.1), bowl, &[0.0; 2]), NotConverged, "cycle");
    assert_fails!("tiny", solve(&fixed(1e-20), bowl, &[1.0; 2]), NotConverged, "too small");
    assert_fails!("shifted", solve(&fixed(1e-10), shifted(bowl, 1e8), &[1e8; 2]), NotConverged, "too small");
    assert!(!solve(&fixed(1e-20).stop(MaxIterations(100)), bowl, &[1.0; 2]).unwrap().converged());
}

#[test]
fn a_narrow_valley_does_not_pass_for_the_floor() {
    // Every entry of the gradient is within the rounding of x, yet the minimum at (2, 2) is far away.
    let narrow = |p: &[f32], g: &mut [f32]| {
        let (gap, sum) = (p[0] - p[1], p[0] + p[1] - 4.0);
        g.copy_from_slice(&[2e5 * gap + 2.0 * sum, 2.0 * sum - 2e5 * gap]);
        1e5 * gap * gap + sum * sum
    };
    assert_fails!("fixed", solve(&fixed(1e-6), narrow, &[1.99, 1.99]), NotConverged, "too small");
    for (name, method) in searching::<f32>() {
        assert_converges(name, solve(&*method, narrow, &[1.0, 0.0]), &[2.0, 2.0], 1e-4);
    }
}

#[test]
fn a_line_through_raw_timestamps_is_found() {
    // Even with each variable scaled, the condition number is above 1e16.
    for (first, count, start) in [(1.7e9, 10, 0.0), (1.7e9, 50, 1.0), (1.7e12, 50, 0.0)] {
        let squares = |p: &[f64], g: &mut [f64]| {
            g.fill(0.0);
            let terms = (0..count).map(f64::from).map(|i| {
                let residual = p[0] + p[1] * (first + i) - i;
                (g[0], g[1]) = (g[0] + 2.0 * residual, g[1] + 2.0 * residual * (first + i));
                residual * residual
            });
            terms.sum()
        };
        for (name, method) in searching() {
            let x = solve(&*method, squares, &[start; 2]).unwrap().x;
            assert_near(name, &[x[0] / first, x[1]], &[-1.0, 1.0], 1e-4);
        }
    }
}

#[test]
fn a_kink_does_not_pass_for_the_floor() {
    // The absolute values hold x on the planes x₀ + x₁ = 0 and x₂ = x₃, where the rest is least at c's projection.
    let c = [0.3, -0.9, 0.5, 0.1, 0.7];
    let ridges = |x: &[f64], g: &mut [f64]| {
        let (sum, gap) = (x[0] + x[1], x[2] - x[3]);
        let pulls = [sum.signum(), sum.signum(), gap.signum(), -gap.signum(), 0.0];
        (0..5).for_each(|i| g[i] = x[i] - c[i] + 10.0 * pulls[i]);
        (0..5).map(|i| (x[i] - c[i]).powi(2) / 2.0).sum::<f64>() + 10.0 * (sum.abs() + gap.abs())
    };
    for (name, method) in quasi_newton() {
        for seed in 1..=10 {
            let start = [1, 2, 3, 4, 5].map(|i| 2.0 * f64::from(i * seed).sin());
            assert_converges(name, solve(&*method, ridges, &start), &[0.6, -0.6, 0.3, 0.3, 0.7], 1e-5);
        }
    }
}

#[test]
fn a_step_too_long_diverges_even_within_a_budget() {
    let error = assert_fails!("overflow", solve(&fixed(0.11), bowl, &[0.0; 2]), Diverged, "smaller step");
    assert!(error.best().unwrap().value <= 19.0 && format!("{error:?}").len() < 200);
    assert_fails!("budget", solve(&fixed(0.11).stop(MaxIterations(200)), bowl, &[0.0; 2]), Diverged, "smaller step");
    assert_fails!("huge", solve(&fixed(1e300), bowl, &[0.0; 2]), Diverged, "smaller step");
    let momentum = GradientDescent::momentum(0.2, 0.9).stop(MaxIterations(100));
    assert_fails!("momentum", solve(&momentum, bowl, &[0.0; 2]), Diverged, "smaller step");
}

#[test]
fn a_rise_that_passes_is_not_divergence() {
    let adam = GradientDescent::adam(0.1).stop(MaxIterations(3));
    assert!(solve(&adam, bowl, &[3f64.next_up(), (-1f64).next_up()]).unwrap().value > 1e-10);
    let decaying = GradientDescent::new().step(InverseTime::new(0.5, 0.05)).stop(MaxIterations(2000));
    assert_near("decaying", &solve(&decaying, bowl, &[0.0; 2]).unwrap().x, &[3.0, -1.0], 1e-9);
}

#[test]
fn a_late_nan_keeps_the_best_point() {
    let calls = Cell::new(0);
    let failing = |p: &[f64], g: &mut [f64]| if calls.replace(calls.get() + 1) < 4 { parabola(p, g) } else { f64::NAN };
    let error = assert_fails!("late", solve(&fixed(0.5), failing, &[1.0]), NonFinite, "step 4");
    assert_eq!(error.best().unwrap().x, [0.125]);
}

#[test]
fn bad_settings_and_pairings_are_refused_with_the_reason() {
    let new = GradientDescent::new;
    let refused: Vec<(Method, &str)> = vec![
        (Box::new(fixed(0.0)), "fixed step"),
        (Box::new(fixed(-0.1)), "fixed step"),
        (Box::new(fixed(f64::NAN)), "fixed step"),
        (Box::new(fixed(f64::INFINITY)), "fixed step"),
        (Box::new(new().step(Scheduled::new(|k| 0.01 - 0.02 * k as f64))), "rate"),
        (Box::new(new().step(Candidates::new([]))), "empty"),
        (Box::new(GradientDescent::lbfgs().step(Wolfe::new(0.4, 0.1))), "c1 < c2"),
        (Box::new(GradientDescent::lbfgs().direction(Lbfgs::new(0))), "memory"),
        (Box::new(GradientDescent::momentum(0.1, 1.0)), "momentum"),
        (Box::new(GradientDescent::lbfgs().stop(MaxEvaluations(0))), "MaxEvaluations"),
        (Box::new(new().stop(GradientNorm(f64::NAN))), "GradientNorm"),
        (Box::new(GradientDescent::conjugate_gradient().step(Fixed(0.01))), "line search"),
        (Box::new(GradientDescent::adamw(0.1, 0.01).step(Wolfe::default())), "weight decay"),
        (Box::new(new().l1(-1.0)), "L1 weight"),
        (Box::new(new().bounds([0.0, 2.0], [1.0, 1.0])), "entry 1"),
        (Box::new(new().bounds([0.0, f64::NAN], 1.0)), "entry 1"),
        (Box::new(new().bounds([0.0], [1.0])), "1 lower bounds"),
    ];
    for (method, words) in refused {
        assert_fails!(words, solve(&*method, bowl, &[0.0; 2]), InvalidInput, words);
    }
}
