//! `converged()` means a local minimum: not a saddle, a plateau, or a place on the way to infinity.

use crate::draws::Draws;
use crate::problems::*;
use downhill::{Error, Result, Scalar, prelude::*};
use std::cell::Cell;
use std::f64::consts::PI;

type Loss<'a> = &'a dyn Fn(&[f64], &mut [f64]) -> f64;

/// One way of running a loss. The solution is in `f64`, and in the sign of the loss.
struct Run {
    name: &'static str,
    /// What to expect of an entry of x that is determined well.
    tolerance: f64,
    result: Result<Solution<Vec<f64>>>,
}

fn in_precision<T: Scalar>(f: Loss, start: &[f64]) -> Result<Solution<Vec<f64>>> {
    let wide = |x: &[T]| x.iter().map(|x| x.widen()).collect::<Vec<_>>();
    let narrowed = |x: &[T], g: &mut [T]| {
        let mut gradient = vec![0.0; x.len()];
        let value = f(&wide(x), &mut gradient);
        g.iter_mut().zip(gradient).for_each(|(g, wide)| *g = T::narrow(wide));
        T::narrow(value)
    };
    let found =
        solve(&GradientDescent::quasi_newton(), narrowed, &start.iter().map(|&x| T::narrow(x)).collect::<Vec<_>>())?;
    let mut solution = solve(&GradientDescent::new().stop(MaxIterations(0)), |_, g| (g.fill(1.0), 0.0).1, start)?;
    (solution.x, solution.value, solution.termination) = (wide(&found.x), found.value.widen(), found.termination);
    Ok(solution)
}

fn differenced(method: &AnyOptimizer<Vec<f64>>, f: Loss, start: &[f64]) -> Result<Solution<Vec<f64>>> {
    method.minimize(&finite_diff(|x: &Vec<f64>| f(x, &mut vec![0.0; x.len()])), start.to_vec())
}

/// `minimize` and `lbfgs()`, and then `minimize` in each of its other guises.
fn runs(f: Loss, start: &[f64]) -> Vec<Run> {
    let default: Method = Box::new(GradientDescent::quasi_newton());
    let hill = from_fn(|x: &Vec<f64>, g: &mut Vec<f64>| affine(f, -1.0, 0.0)(x, g));
    let maximum = default.maximize(&hill, start.to_vec()).map(|mut solution| (solution.value *= -1.0, solution).1);
    let open = GradientDescent::quasi_newton().bounds(f64::NEG_INFINITY, f64::INFINITY).l1(0.0);
    let mut runs = Vec::new();
    let mut add = |name, tolerance, result| runs.push(Run { name, tolerance, result });
    add("minimize", 1e-6, solve(&*default, f, start));
    add("lbfgs", 1e-6, solve(&GradientDescent::lbfgs(), f, start));
    add("maximize", 1e-6, maximum);
    add("open bounds", 1e-6, solve(&open, f, start));
    add("f32", 1e-2, in_precision::<f32>(f, start));
    add("finite_diff", 1e-5, differenced(&*default, f, start));
    runs
}

/// Every run converges, to where `error` is within its tolerance.
#[track_caller]
fn assert_minimum(f: Loss, start: &[f64], error: impl Fn(&Solution<Vec<f64>>) -> f64) {
    for Run { name, tolerance, result } in runs(f, start) {
        let solution = result.unwrap_or_else(|failure| panic!("{name}: {failure} at {:?}", failure.best()));
        assert!(solution.converged() && error(&solution) <= tolerance, "{name}: {solution}");
    }
}

/// Every run that claims a minimum is at `expected`.
#[track_caller]
fn assert_right_or_no_claim(f: Loss, start: &[f64], expected: &[f64]) {
    for Run { name, tolerance, result } in runs(f, start) {
        if let Some(solution) = result.ok().filter(Solution::converged) {
            assert!(relative(&solution.x, expected) <= tolerance, "{name}: {solution}");
        }
    }
}

#[track_caller]
fn assert_unbounded(f: Loss, start: &[f64]) {
    for Run { name, result, .. } in runs(f, start) {
        assert_fails!(name, result, Unbounded, "bounds");
    }
}

/// The largest relative difference in size.
fn relative(found: &[f64], expected: &[f64]) -> f64 {
    found.iter().zip(expected).map(|(found, expected)| (found.abs() / expected.abs() - 1.0).abs()).fold(0.0, f64::max)
}

/// The sum of squares against the values of `model` at `truth`. A model returns its value and gradient.
fn fit<const N: usize>(
    model: impl Fn([f64; N], f64) -> (f64, [f64; N]),
    truth: [f64; N],
    times: impl Iterator<Item = f64>,
) -> impl Fn(&[f64], &mut [f64]) -> f64 {
    let rows: Vec<_> = times.map(|t| (t, model(truth, t).0)).collect();
    move |p, g| {
        g.fill(0.0);
        let squares = rows.iter().map(|&(t, y)| {
            let (fitted, slopes) = model(p.try_into().unwrap(), t);
            g.iter_mut().zip(slopes).for_each(|(g, slope)| *g += 2.0 * (fitted - y) * slope);
            (fitted - y).powi(2)
        });
        squares.sum()
    }
}

fn grid(first: f64, step: f64, count: u32) -> impl Iterator<Item = f64> {
    (0..count).map(move |i| first + step * f64::from(i))
}

fn sigmoid(s: f64) -> f64 {
    1.0 / (1.0 + (-s).exp())
}

fn pair(f: impl Fn(f64, f64) -> (f64, [f64; 2])) -> impl Fn(&[f64], &mut [f64]) -> f64 {
    move |p, g| {
        let (value, gradient) = f(p[0], p[1]);
        g.copy_from_slice(&gradient);
        value
    }
}

#[test]
fn a_maximum_or_a_saddle_at_the_start_is_left() {
    let well = scalar(|x| ((x * x - 1.0).powi(2), 4.0 * x * (x * x - 1.0)));
    assert_minimum(&well, &[0.0], |found| relative(&found.x, &[1.0]));
    let likelihood = pair(|mean, spread| {
        let variance = 1.0 + spread * spread;
        let [gaps, squares] =
            [1, 2].map(|power| [-4.0, 1.0, 6.0].map(|y: f64| (y - mean).powi(power)).iter().sum::<f64>());
        let by_variance = 3.0 / variance - squares / (variance * variance);
        (3.0 * variance.ln() + squares / variance, [-2.0 * gaps / variance, 2.0 * spread * by_variance])
    });
    assert_minimum(&likelihood, &[0.0; 2], |found| relative(&found.x, &[1.0, (47.0f64 / 3.0).sqrt()]));
    let rise = fit(
        |[a, k], t| (a * (1.0 - (-k * t).exp()), [1.0 - (-k * t).exp(), a * t * (-k * t).exp()]),
        [6.0, 0.4],
        grid(1.0, 1.0, 10),
    );
    assert_right_or_no_claim(&rise, &[0.0; 2], &[6.0, 0.4]);
}

#[test]
fn a_saddle_that_symmetry_leads_to_is_left() {
    let model = |[a, b, c, d]: [f64; 4], t: f64| {
        let (first, second) = ((-b * t).exp(), (-d * t).exp());
        (a * first + c * second, [first, -a * t * first, second, -c * t * second])
    };
    assert_minimum(&fit(model, [3.0, 0.5, 2.0, 4.0], grid(0.0, 0.25, 20)), &[1.0; 4], |found| found.value.sqrt());
    assert_unbounded(&pair(|x, y| (x * x - y * y, [2.0 * x, -2.0 * y])), &[1.0, 0.0]);
    assert_unbounded(&scalar(|x| (x.powi(3), 3.0 * x * x)), &[1.0]);
    // Peano's surface rises along every line through the origin, and falls along a parabola.
    let peano = pair(|x, y| ((y - x * x) * (y - 2.0 * x * x), [8.0 * x.powi(3) - 6.0 * x * y, 2.0 * y - 3.0 * x * x]));
    for Run { name, result, .. } in runs(&peano, &[0.0; 2]) {
        assert!(!result.as_ref().is_ok_and(Solution::converged), "{name}: {result:?}");
    }
}

#[test]
fn a_saddle_in_a_corner_or_under_l1_is_left() {
    let product = pair(|x, y| (-x * y, [-y, -x]));
    let boxed: [Method; 2] = [
        Box::new(GradientDescent::quasi_newton().bounds(0.0, 1.0)),
        Box::new(GradientDescent::lbfgs().bounds(0.0, 1.0)),
    ];
    for method in boxed {
        assert_converges("exact", solve(&*method, &product, &[0.0; 2]), &[1.0; 2], 0.0);
        assert_converges("differenced", differenced(&*method, &product, &[0.0; 2]), &[1.0; 2], 0.0);
    }
    // The slope of the first term cancels the penalty's, and the saddle of the rest is at x = y = 1.
    let tilted = pair(|x, y| {
        let (sum, gap) = (x + y - 2.0, x - y);
        let by_gap = 4.0 * gap * (gap * gap - 1.0);
        (sum * sum + (gap * gap - 1.0).powi(2) - 0.1 * (x + y), [2.0 * sum + by_gap - 0.1, 2.0 * sum - by_gap - 0.1])
    });
    let x = solve(&GradientDescent::quasi_newton().l1(0.1), tilted, &[3.0; 2]).unwrap().x;
    assert_near("l1", &[x[0].min(x[1]), x[0].max(x[1])], &[0.5, 1.5], 1e-9);
}

#[test]
fn a_factorization_from_zero_finds_every_factor() {
    let (n, rank) = (40, 3);
    let factor = |i: usize, k: usize| ((i * (k + 2) + k * k) as f64).sin();
    let target = |i: usize, j: usize| (0..rank).map(|k| factor(i, k) * factor(j + n, k)).sum::<f64>();
    let target: Vec<f64> = (0..n * n).map(|at| target(at / n, at % n)).collect();
    let f = |x: &[f64], g: &mut [f64]| {
        g.fill(0.0);
        let squares = (0..n * n).map(|at| {
            let (left, right) = (at / n * rank, (n + at % n) * rank);
            let residual = (0..rank).map(|k| x[left + k] * x[right + k]).sum::<f64>() - target[at];
            for k in 0..rank {
                g[left + k] += 2.0 * residual * x[right + k];
                g[right + k] += 2.0 * residual * x[left + k];
            }
            residual * residual
        });
        squares.sum()
    };
    let solution = solve(&GradientDescent::quasi_newton(), f, &vec![0.0; 2 * n * rank]).unwrap();
    assert!(solution.converged() && solution.value < 1e-20, "{solution}");
}

#[test]
fn a_fixed_step_is_not_overruled_but_says_what_it_has_reached() {
    let fixed = GradientDescent::new().step(Fixed(0.1));
    let saddle = pair(|x, y| ((x - 1.0).powi(2) - y * y, [2.0 * (x - 1.0), -2.0 * y]));
    for start in [[1.0, 0.0], [3.0, 0.0]] {
        let error = assert_fails!("saddle", solve(&fixed, &saddle, &start), NotConverged, "saddle");
        assert_near("saddle", &error.best().unwrap().x, &[1.0, 0.0], 1e-14);
    }
}

#[test]
fn a_valley_that_falls_for_ever_is_unbounded() {
    assert_unbounded(
        &pair(|x, y| ((x - 3.0 * y).powi(2) + x, [2.0 * (x - 3.0 * y) + 1.0, -6.0 * (x - 3.0 * y)])),
        &[0.0; 2],
    );
    let chain = |x: &[f64], g: &mut [f64]| {
        let last = x.len() - 1;
        g.fill(0.0);
        g[last] = -1.0;
        let links =
            (1..=last).map(|j| (g[j] += x[j] - x[j - 1], g[j - 1] -= x[j] - x[j - 1], (x[j] - x[j - 1]).powi(2)).2);
        links.sum::<f64>() / 2.0 - x[last]
    };
    assert_unbounded(&chain, &[0.0; 3]);
    assert_fails!("long", solve(&GradientDescent::quasi_newton(), chain, &[0.0; 100]), Unbounded, "bounds");
}

#[test]
fn a_plateau_is_no_minimum() {
    let peak = |[a, m, s]: [f64; 3], t: f64| {
        let (z, height) = ((t - m) / s, (-((t - m) / s).powi(2) / 2.0).exp());
        (a * height, [height, a * height * z / s, a * height * z * z / s])
    };
    assert_right_or_no_claim(&fit(peak, [7.0, 60.0, 2.0], grid(50.0, 0.5, 41)), &[1.0; 3], &[7.0, 60.0, 2.0]);
    let step = |[a, k, m]: [f64; 3], t: f64| {
        let (rise, rest) = (sigmoid(k * (t - m)), sigmoid(k * (m - t)));
        (a * rise, [rise, a * rise * rest * (t - m), -a * rise * rest * k])
    };
    assert_right_or_no_claim(&fit(step, [50.0, 0.6, 2001.0], grid(1990.0, 1.0, 21)), &[1.0; 3], &[50.0, 0.6, 2001.0]);
    let decay = |[a, k]: [f64; 2], t: f64| (a * (-k * t).exp(), [(-k * t).exp(), -a * t * (-k * t).exp()]);
    assert_right_or_no_claim(&fit(decay, [5.0, 0.002], grid(0.0, 100.0, 20)), &[1.0; 2], &[5.0, 0.002]);
}

/// Σ 0.05w² - μw, for w = softmax(z).
fn portfolio(returns: &[f64]) -> impl Fn(&[f64], &mut [f64]) -> f64 {
    move |z, g| {
        let weights = softmax(z);
        let slopes: Vec<f64> = weights.iter().zip(returns).map(|(w, mean)| 0.1 * w - mean).collect();
        let mean: f64 = weights.iter().zip(&slopes).map(|(w, slope)| w * slope).sum();
        (0..z.len()).for_each(|i| g[i] = weights[i] * (slopes[i] - mean));
        weights.iter().zip(returns).map(|(w, mean)| 0.05 * w * w - mean * w).sum()
    }
}

fn softmax(z: &[f64]) -> Vec<f64> {
    let most = z.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total: f64 = z.iter().map(|z| (z - most).exp()).sum();
    z.iter().map(|z| (z - most).exp() / total).collect()
}

#[test]
fn a_saturated_softmax_recovers() {
    for Run { name, tolerance, result } in runs(&portfolio(&[0.0, 0.05, 0.11]), &[0.0; 3]) {
        assert_near(
            name,
            &softmax(&result.unwrap_or_else(|error| panic!("{name}: {error}")).x),
            &[0.0, 0.2, 0.8],
            tolerance,
        );
    }
    for n in [2, 3, 5, 7, 10, 23, 40] {
        assert_minimum(&portfolio(&vec![0.0; n]), &vec![0.0; n], |found| {
            relative(&softmax(&found.x), &vec![1.0 / n as f64; n])
        });
    }
}

#[test]
fn a_limit_that_no_point_reaches_is_an_asymptote() {
    let rows = [(-3.0, -1.0), (-1.0, -1.0), (1.0, 1.0), (3.0, 1.0)];
    let logistic = |softplus: fn(f64) -> f64| {
        pair(move |b, w| {
            let slopes = rows.map(|(x, y)| -y * sigmoid(-y * (b + w * x)));
            let by_weight = rows.iter().zip(slopes).map(|((x, _), slope)| x * slope).sum();
            (rows.iter().map(|(x, y)| softplus(-y * (b + w * x))).sum(), [slopes.iter().sum(), by_weight])
        })
    };
    let (naive, careful) = (logistic(|s| (1.0 + s.exp()).ln()), logistic(|s| s.max(0.0) + (-s.abs()).exp().ln_1p()));
    let variance = pair(|mean, log| ((mean - 2.0).powi(2) + log.exp() + 1.0, [2.0 * (mean - 2.0), log.exp()]));
    let slow = scalar(|x| (1.0 / (1.0 + x * x), -2.0 * x / (1.0 + x * x).powi(2)));
    let cases: [(Loss, &[f64]); 6] = [
        (&naive, &[0.0; 2]),
        (&careful, &[0.0; 2]),
        (&careful, &[1.0, 0.5]),
        (&variance, &[0.0; 2]),
        (&slow, &[1.0]),
        (&affine(&slow, 1.0, 1.0), &[1.0]),
    ];
    for (number, (f, start)) in cases.into_iter().enumerate() {
        for Run { name, result, .. } in runs(f, start) {
            let solution = result.unwrap_or_else(|error| panic!("{name}, {number}: {error}"));
            assert!(
                solution.termination == Termination::Asymptote && !solution.converged(),
                "{name}, {number}: {solution}"
            );
        }
    }
}

#[test]
fn two_terms_that_grow_and_cancel_are_an_asymptote() {
    let model = |[a, b, c]: [f64; 3], t: f64| (a - b * (-c * t).exp(), [1.0, -(-c * t).exp(), b * t * (-c * t).exp()]);
    for Run { name, tolerance, result } in runs(&fit(model, [300.0, 7.0, 2.0], grid(0.0, 0.2, 31)), &[1.0; 3]) {
        let solution = result.unwrap_or_else(|error| panic!("{name}: {error}"));
        let is_right = relative(&solution.x, &[300.0, 7.0, 2.0]) <= tolerance;
        assert!(is_right || solution.termination == Termination::Asymptote, "{name}: {solution}");
    }
}

#[test]
fn a_gradient_that_is_wrong_only_at_a_tie_is_overruled() {
    // Differentiating each branch at 0 gives a slope of 0 there, where the true one is -½.
    let softplus = scalar(|s| {
        let value = s.max(0.0) - s + (-s.abs()).exp().ln_1p() + s * s / 2.0;
        (value, if s == 0.0 { 0.0 } else { s - sigmoid(-s) })
    });
    assert_minimum(&softplus, &[0.0], |found| relative(&found.x, &[0.401_058_137_541_547]));
    let wave = scalar(|x| (x.sqrt().cos(), if x == 0.0 { 0.0 } else { -x.sqrt().sin() / (2.0 * x.sqrt()) }));
    assert_converges(
        "cos √x",
        solve(&GradientDescent::quasi_newton().bounds(0.0, 20.0), wave, &[0.0]),
        &[PI * PI],
        1e-9,
    );
}

#[test]
fn noise_ends_a_run_no_sooner_than_it_must() {
    for (deviation, seed) in
        [1e-6, 1e-4, 1e-2].into_iter().flat_map(|deviation| (0..10).map(move |seed| (deviation, seed)))
    {
        let draws = Draws::new(seed);
        let f =
            |x: &[f64], _: &mut [f64]| 1.0 + (x[0] - 3.0).powi(2) + (x[1] - 3.0).powi(2) + deviation * draws.normal();
        let result = differenced(&GradientDescent::quasi_newton(), &f, &[0.0; 2]);
        if let Some(solution) = result.ok().filter(Solution::converged) {
            assert_near(&format!("{deviation}, {seed}"), &solution.x, &[3.0; 2], (10.0 * deviation).sqrt());
        }
    }
}

#[test]
fn kinks_end_at_the_minimum_or_in_an_error_that_names_them() {
    // Under total variation, each half of a step moves towards the other by the weight over its length.
    for n in [6, 21] {
        let (half, level) = (n / 2, |i| f64::from(i >= n / 2));
        let f = |x: &[f64], g: &mut [f64]| {
            (0..n).for_each(|i| g[i] = x[i] - level(i));
            let fit: f64 = g.iter().map(|gap| gap * gap).sum();
            let jumps = (1..n).map(|i| {
                let sign = if x[i] == x[i - 1] { 0.0 } else { (x[i] - x[i - 1]).signum() };
                (g[i] += sign / 2.0, g[i - 1] -= sign / 2.0, (x[i] - x[i - 1]).abs()).2
            });
            (fit + jumps.sum::<f64>()) / 2.0
        };
        let expected: Vec<f64> =
            (0..n).map(|i| if i < half { 0.5 / half as f64 } else { 1.0 - 0.5 / (n - half) as f64 }).collect();
        for (name, method) in quasi_newton() {
            match solve(&*method, f, &(0..n).map(|i| (i as f64).sin()).collect::<Vec<_>>()) {
                Err(error @ Error::NotConverged(_)) if n > 6 => {
                    assert!(error.to_string().contains("kinks"), "{name}: {error}")
                }
                result => drop(assert_converges(name, result, &expected, 1e-5)),
            }
        }
    }
}

#[test]
fn a_gradient_of_zero_over_zero_at_the_minimum_is_no_error() {
    let cone = pair(|x, y| {
        let radius = x.hypot(y);
        (radius * radius * (2.0 + radius), [x, y].map(|entry| (4.0 + 3.0 * radius) * radius * (entry / radius)))
    });
    assert_minimum(&cone, &[1.0, 2.0], |found| found.x[0].hypot(found.x[1]));
}

#[test]
fn minima_that_are_not_isolated_raise_no_alarm() {
    let line = |p: &[f64], g: &mut [f64]| {
        let gap = p[0] + 2.0 * p[1] - 3.0;
        g.copy_from_slice(&[2.0 * gap, 4.0 * gap, 0.0]);
        gap * gap
    };
    let ring = pair(|x, y| ((x * x + y * y - 4.0).powi(2), [x, y].map(|entry| 4.0 * entry * (x * x + y * y - 4.0))));
    let product = pair(|x, y| ((x * y - 2.0).powi(2) + 1.0, [2.0 * y * (x * y - 2.0), 2.0 * x * (x * y - 2.0)]));
    let hinge = scalar(|x| ((1.0 - x).max(0.0).powi(2), -2.0 * (1.0 - x).max(0.0)));
    let quartic = scalar(|x| (x.powi(4), 4.0 * x.powi(3)));
    let cases: [(Loss, &[f64], &[f64]); 7] = [
        (&scalar(|_| (7.0, 0.0)), &[1.5], &[-2.0]),
        (&quartic, &[1.0], &[0.0]),
        (&line, &[0.0, 0.0, 5.0], &[1.0, 1.0, 5.0]),
        (&ring, &[0.5, 1.0], &[0.0, 2.0]),
        (&product, &[0.5, 1.0], &[1.0, 2.0]),
        (&hinge, &[-2.0], &[1.0]),
        (&hinge, &[0.5], &[30.0]),
    ];
    for (f, start, minimum) in cases {
        let least = f(minimum, &mut minimum.to_vec());
        assert_minimum(f, start, |found| (found.value - least).sqrt());
        assert_minimum(f, minimum, |found| if found.x == minimum { 0.0 } else { f64::INFINITY });
    }
    assert_minimum(&line, &[0.0, 0.0, 5.0], |found| (found.x[2] - 5.0).abs() + (found.x[1] - 1.2).abs() / 1e6);
}

#[test]
fn a_step_that_does_not_move_x_meets_no_tolerance() {
    let f = scalar(|x| ((x - 3.0).powi(2), 2.0 * (x - 3.0)));
    let warm_up = GradientDescent::new().step(Scheduled::new(|k| 0.01 * k.min(10) as f64)).stop(ValueChange(1e-9));
    assert_converges("warm-up", solve(&warm_up, &f, &[0.0]), &[3.0], 1e-3);
    let spent = GradientDescent::new().step(Cosine::new(0.001, 100)).stop(PointChange(1e-9));
    assert_fails!("spent", solve(&spent, &f, &[0.0]), NotConverged, "too small");
}

#[test]
fn a_rule_of_ones_own_sees_every_figure() {
    let f = from_samples(4, |x: &f64, _, g| (*g = 2.0 * (x - 3.0), (x - 3.0).powi(2)).1);
    // Step k moves x by 0.06·0.98ᵏ⁻¹, which is first below 1e-3 at k = 204.
    let near = GradientDescent::new().step(Fixed(0.01)).stop(When::new(|now| now.point_change < 1e-3));
    assert_eq!(near.minimize(&f, 0.0).unwrap().iterations, 204);

    struct Settled;
    impl Stop for Settled {
        type State = ();
        fn start(&self) -> Result<()> {
            Ok(())
        }
        fn check(&self, _: &mut (), now: &Snapshot) -> Option<Termination> {
            (now.value_change < 1e-3).then_some(Termination::Requested)
        }
    }
    // Epoch k changes the value by 9(1 - 0.98⁸)·0.98⁸⁽ᵏ⁻¹⁾, which is first below 1e-3 at k = 46.
    assert_eq!(GradientDescent::sgd(0.01).stop(Settled).minimize(&f, 0.0).unwrap().iterations, 4 * 46);
}

#[test]
fn a_budget_that_cuts_the_verification_short_makes_no_claim() {
    let solution = solve(&GradientDescent::quasi_newton().stop(MaxEvaluations(2)), bowl, &[3.0, -1.0]).unwrap();
    assert_eq!(solution.termination, Termination::MaxEvaluations);
    let saddle = pair(|x, y| (x * y, [y, x]));
    let solution = solve(&GradientDescent::quasi_newton().stop(MaxIterations(0)), saddle, &[0.0; 2]).unwrap();
    assert_eq!(solution.termination, Termination::MaxIterations);
}

#[test]
fn the_built_in_budget_ends_a_run_that_only_crawls() {
    let f = from_fn(|x: &f64, g: &mut f64| (*g = *x, x * x / 2.0).1);
    let error = assert_fails!(
        "crawl",
        GradientDescent::new().step(Fixed(1e-7)).minimize(&f, 1.0),
        NotConverged,
        "built-in budget"
    );
    assert_near("crawl", &error.best().unwrap().x, &[(-0.1f64).exp()], 1e-6);
}

#[test]
fn an_error_from_the_loss_far_along_a_flat_direction_is_a_wall() {
    let refusals = Cell::new(0);
    let f = try_from_fn(|&[x, y]: &[f64; 2], g: &mut [f64; 2]| {
        refusals.set(refusals.get() + usize::from(y.abs() > 10.0));
        *g = [2.0 * (x - 3.0), 0.0];
        if y.abs() > 10.0 { Err("out of range") } else { Ok((x - 3.0).powi(2)) }
    });
    let solution = minimize(&f, [0.0, 1.0]).unwrap();
    assert!(solution.converged() && (solution.x[0] - 3.0).abs() < 1e-12 && refusals.get() > 0, "{solution}");
}
