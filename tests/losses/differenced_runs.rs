//! What a run spends on differenced gradients, and what it remembers between them.

use crate::{Loss, normal, rosenbrock, uniform};
use downhill::{Error, prelude::*};
use std::cell::RefCell;

type Point = Vec<f64>;

/// The minimum of [`chain`].
fn target(i: usize) -> f64 {
    2.0 + (i as f64).sin()
}

/// Smooth, coupled and not quadratic, with a value that is far from zero.
fn chain(x: &[f64]) -> f64 {
    let offset = |i: usize| x[i] - target(i);
    (0..x.len()).map(|i| offset(i).exp() - offset(i) + (offset(i) - offset((i + 1) % x.len())).powi(2)).sum()
}

fn distance(x: &[f64]) -> f64 {
    x.iter().enumerate().map(|(i, x)| (x - target(i)).abs()).fold(0.0, f64::max)
}

#[test]
fn a_run_ends_soon_after_its_answer_is_right() {
    for n in [4, 30, 60] {
        let (f, mut six_digits): (Loss<Point>, _) = (&finite_diff(|x: &Point| chain(x)), None);
        let mut watch = observer(|x: &Point, at: &Snapshot| {
            six_digits = six_digits.or((distance(x) <= 1e-6).then_some(at.evaluations));
        });
        let solution = GradientDescent::quasi_newton().minimize_observed(f, vec![1.0; n], &mut watch).unwrap();
        assert!(solution.converged() && distance(&solution.x) < 1e-9, "{solution}");
        // The verification takes a gradient for each variable.
        assert!(solution.evaluations <= 3 * six_digits.unwrap() + n * n, "{six_digits:?}: {solution}");
    }
}

#[test]
fn far_from_the_minimum_an_entry_costs_one_call() {
    let (f, n): (Loss<Point>, _) = (&finite_diff(|x: &Point| chain(x)), 50);
    let calls =
        |steps| GradientDescent::lbfgs().stop(MaxIterations(steps)).minimize(f, vec![1.0; n]).unwrap().evaluations;
    assert!(calls(8) - calls(3) <= 5 * (n + 3), "{} and {}", calls(3), calls(8));
}

#[test]
fn a_tolerance_on_the_gradient_holds_for_the_true_gradient() {
    let f: Loss<[f64; 2]> = &finite_diff(|&[x, y]: &[f64; 2]| 1e4 + (x - 3.0).cosh() + (y - x).powi(2));
    let norm = |[x, y]: [f64; 2]| ((x - 3.0).sinh() - 2.0 * (y - x)).hypot(2.0 * (y - x));
    for tolerance in [1e-4, 1e-6, 1e-7] {
        let stop = GradientNorm(tolerance);
        let searched = GradientDescent::quasi_newton().stop(stop).minimize(f, [1.0, 1.0]).unwrap();
        let fixed = GradientDescent::new().step(Fixed(0.2)).stop(stop).minimize(f, [1.0, 1.0]).unwrap();
        assert!(norm(searched.x).max(norm(fixed.x)) <= 1.1 * tolerance, "{searched} and {fixed}");
    }
}

#[test]
fn bounds_and_an_l1_penalty_keep_the_digits() {
    let f: Loss<[f64; 3]> =
        &finite_diff(|&[x, y, z]: &[f64; 3]| x.exp() - 4.0 * x + (y - x).powi(2) + (z - 0.1).powi(2));
    let assert_at = |solution: Solution<[f64; 3]>, expected: [f64; 3]| {
        let is_near = (0..3).all(|i| (solution.x[i] - expected[i]).abs() < 1e-9);
        assert!(solution.converged() && is_near && solution.evaluations < 400, "{solution}");
    };
    let optimizer = GradientDescent::quasi_newton();
    assert_at(optimizer.clone().l1(0.5).minimize(f, [2.0; 3]).unwrap(), [3f64.ln(), 3f64.ln() - 0.25, 0.0]);
    assert_at(optimizer.bounds(0.5, 9.0).minimize(f, [2.0; 3]).unwrap(), [4f64.ln(), 4f64.ln(), 0.5]);
}

#[test]
fn a_noisy_loss_ends_as_near_as_its_noise_allows() {
    for (sigma, seed) in [1e-6, 1e-4, 1e-2].into_iter().flat_map(|sigma| (0..30).map(move |seed| (sigma, seed))) {
        let (noise, excess) = (RefCell::new(normal(seed)), |x: &[f64; 2]| (x[0] - 3.0).powi(2) + (x[1] - 3.0).powi(2));
        let f: Loss<[f64; 2]> = &finite_diff(|x: &[f64; 2]| 1.0 + excess(x) + sigma * noise.borrow_mut()());
        let solution = minimize(f, [0.0, 0.0]).unwrap();
        assert!(excess(&solution.x) <= 10.0 * sigma && solution.evaluations < 1000, "{sigma}, {seed}: {solution}");
    }
}

#[test]
fn a_mean_over_fresh_draws_ends_as_near_as_its_noise_allows() {
    for seed in 0..4 {
        let draw = RefCell::new(normal(seed));
        let f: Loss<f64> =
            &finite_diff(|x: &f64| (0..10_000).map(|_| (x - 3.0 - draw.borrow_mut()()).powi(2)).sum::<f64>() / 1e4);
        // One value has an error of 0.014, which hides a distance of 0.12.
        let solution = minimize(f, 0.0).unwrap();
        assert!((solution.x - 3.0).abs() < 0.3, "{solution}");
    }
}

/// Its curvature jumps, and its straight pieces give no warning of that.
fn huber(z: f64) -> f64 {
    if z.abs() < 0.1 { z * z } else { 0.2 * z.abs() - 0.01 }
}

#[test]
fn units_shifts_offsets_and_bounds_cost_no_more_than_their_rounding() {
    let shapes: [fn(f64) -> f64; 4] = [|z| z * z, |z| z.exp_m1() - z, |z| (z * z).ln_1p(), huber];
    for seed in 0..120 {
        let (mut normal, mut random) = (normal(seed), uniform(!seed));
        let mut pick = |count: usize| (random() * count as f64) as usize;
        let (n, shape, is_bounded) = (1 + pick(4), shapes[pick(4)], pick(3) == 0);
        let (shift, offset) = ([0.0, 1.0, 1e3, 1e6][pick(4)], [0.0, 1.0, -100.0][pick(3)]);
        let factor = 10f64.powi(pick(21) as i32 - 10);
        let units: Point = (0..n).map(|_| 7f64.powi(pick(13) as i32 - 6)).collect();
        let centre: Point = (0..n).map(|_| shift * normal()).collect();
        let excess = |x: &Point| {
            let z = |i: usize| x[i] / units[i] - centre[i];
            (0..n).map(|i| shape(z(i) + if i > 0 { 0.7 * z(i - 1) } else { 0.0 })).sum::<f64>()
        };
        let at = |z: &mut dyn FnMut() -> f64| (0..n).map(|i| (centre[i] + z()) * units[i]).collect::<Point>();
        let lower = at(&mut || if is_bounded { [0.0, -0.5][pick(2)] } else { f64::NEG_INFINITY });
        let f: Loss<Point> = &finite_diff(|x: &Point| factor * (excess(x) + offset));
        let optimizer = GradientDescent::quasi_newton().bounds(lower, f64::INFINITY);
        let solution = optimizer.minimize(f, at(&mut normal)).unwrap_or_else(|error| panic!("{seed}: {error}"));
        let rounding = f64::EPSILON * (1.0 + offset.abs()) + (100.0 * f64::EPSILON * shift).powi(2);
        assert!(solution.converged() && excess(&solution.x) <= 100.0 * rounding, "{seed}: {solution}");
    }
}

#[test]
fn a_plateau_is_left() {
    let decay = |p: &[f64; 2], t: f64| p[0] * (-p[1] * t).exp();
    let squares = |p: &[f64; 2]| {
        (0..20).map(|i| 100.0 * f64::from(i)).map(|t| (decay(p, t) - decay(&[5.0, 0.002], t)).powi(2)).sum()
    };
    let f: Loss<[f64; 2]> = &finite_diff(squares);
    for solution in [minimize(f, [1.0, 1.0]), GradientDescent::lbfgs().minimize(f, [1.0, 1.0])].map(Result::unwrap) {
        assert!((solution.x[0] - 5.0).abs() < 1e-8 && (solution.x[1] - 0.002).abs() < 1e-11, "{solution}");
    }
}

#[test]
fn a_resumed_run_keeps_its_bits() {
    let f: Loss<[f64; 2]> = &finite_diff(|&[x, y]: &[f64; 2]| rosenbrock(x, y) + 1.0);
    let optimizer = GradientDescent::quasi_newton();
    let whole = optimizer.minimize(f, [-1.2, 1.0]).unwrap();
    let mut run = optimizer.start(f, [-1.2, 1.0]).unwrap();
    loop {
        let resumed = optimizer.resume(f, [0.0; 2], &run.checkpoint().unwrap()).unwrap();
        assert_eq!(resumed.complete(&mut ()).unwrap(), whole, "from {:?}", run.x());
        if !run.step() {
            break;
        }
    }
}

#[cfg(feature = "parallel")]
#[test]
fn threads_change_neither_the_bits_nor_the_counts() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    let calls = AtomicUsize::new(0);
    let f = finite_diff(|x: &Point| {
        calls.fetch_add(1, Relaxed);
        chain(x)
    });
    let threaded = f.clone().parallel();
    for budget in [100, 101, 333, usize::MAX] {
        let optimizer = GradientDescent::quasi_newton().bounds(0.0, 2.5).stop(MaxEvaluations(budget));
        let [serial, parallel] = [&f as Loss<Point>, &threaded]
            .map(|f| (optimizer.minimize(f, vec![1.0; 12]).unwrap(), calls.swap(0, Relaxed)));
        assert!(serial == parallel && parallel.0.evaluations == parallel.1, "{serial:?} and {parallel:?}");
    }
}

#[test]
fn the_first_entry_s_error_ends_the_run() {
    let f = try_finite_diff(|x: &Point| match x.iter().skip(3).position(|&x| x != 1.0) {
        Some(i) => Err(format!("entry {} moved", i + 3)),
        None => Ok(chain(x)),
    });
    let is_first =
        |outcome| matches!(outcome, Err(error @ Error::Objective(..)) if error.to_string().contains("entry 3 "));
    assert!(is_first(minimize(&f as Loss<Point>, vec![1.0; 40])));
    #[cfg(feature = "parallel")]
    assert!(is_first(minimize(&f.parallel() as Loss<Point>, vec![1.0; 40])));
}

/// The first term is flat over any short step, and there the second alone has a minimum.
#[test]
fn a_rounded_term_is_not_lost_beside_a_smooth_one() {
    for (stair, start) in [1e-2, 1e-3, 1e-4].into_iter().flat_map(|stair| [(stair, 1.0), (stair, 1.001), (stair, -3.0)])
    {
        let f: Loss<f64> =
            &finite_diff(|x: &f64| ((x - 2.0).powi(2) / stair).round() * stair + (x - 1.0).powi(2) + 0.3);
        let solution = minimize(f, start).unwrap();
        assert!(2.0 * (solution.x - 1.5).powi(2) <= 4.0 * stair, "{stair} from {start}: {solution}");
    }
}
