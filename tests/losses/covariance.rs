use crate::{Loss, normal, uniform};
use downhill::nalgebra::{DMatrix, DVector};
use downhill::{Error, prelude::*};

type Point = Vec<f64>;

/// The inverse of AᵀA, by a QR factorization, which does not square the condition number.
fn inverse_gram(a: DMatrix<f64>) -> DMatrix<f64> {
    let inverse = a.qr().r().try_inverse().unwrap();
    &inverse * inverse.transpose()
}

/// Compares each entry in the units that the diagonal sets.
#[track_caller]
fn assert_close(found: &DMatrix<f64>, expected: &DMatrix<f64>, tolerance: f64) {
    let size = |i: usize| expected[(i, i)].sqrt();
    let errors = (found - expected).map_with_location(|i, j, error| error / size(i) / size(j));
    assert!(errors.iter().all(|error| error.abs() <= tolerance), "{found:e} is not {expected:e}");
}

#[track_caller]
fn assert_refused(outcome: Result<DMatrix<f64>, Error>, words: &str) {
    assert!(
        matches!(&outcome, Err(error @ Error::NotConverged(_)) if error.to_string().contains(words)),
        "{outcome:?}"
    );
}

/// Checks a loss with its own gradient, and by differences.
fn both_ways(formula: impl Fn(&Point, &mut Point) -> f64, check: impl Fn(Loss<Point>)) {
    let exact = from_fn(formula);
    check(&exact);
    check(&FiniteDiff(&exact));
}

#[test]
fn a_logistic_fit_on_raw_years_has_the_right_errors() {
    let rows: Vec<(f64, f64)> = (0..48).map(|i| (f64::from(i) / 4.0, f64::from((7 * i * i + i) % 5 < 2))).collect();
    let logistic = |origin: f64| {
        let rows = &rows;
        move |w: &Point, gradient: &mut Point| {
            gradient.fill(0.0);
            let mut term = |&(t, y): &(f64, f64)| {
                let powers = [1.0, origin + t, (origin + t).powi(2)];
                let score: f64 = (0..3).map(|j| w[j] * powers[j]).sum();
                (0..3).for_each(|j| gradient[j] += (1.0 / (1.0 + (-score).exp()) - y) * powers[j]);
                score.exp().ln_1p() - y * score
            };
            rows.iter().map(&mut term).sum()
        }
    };
    // The fit is made on centred years, and moved to the raw ones.
    let w = minimize(&from_fn(logistic(0.0)), vec![0.0; 3]).unwrap().x;
    let raw = vec![w[0] - 2010.0 * w[1] + 2010.0 * 2010.0 * w[2], w[1] - 4020.0 * w[2], w[2]];
    both_ways(logistic(2010.0), |f| {
        let error = covariance(f, &raw).unwrap()[(2, 2)].sqrt();
        assert!((error / 0.0326191 - 1.0).abs() < 1e-3, "{error}");
    });
}

#[test]
fn linear_models_of_any_condition_and_units_are_right() {
    for seed in 0..60 {
        let (mut normal, mut random, n) = (normal(seed), uniform(!seed), 1 + seed as usize % 5);
        let (spread, size) = (10f64.powf(-8.0 * random()), [1e-30, 1.0, 1e12][seed as usize % 3]);
        let common = DVector::from_fn(20, |_, _| normal());
        let units: Vec<f64> = (0..n).map(|_| 10f64.powf(16.0 * random() - 8.0)).collect();
        let a = DMatrix::from_fn(20, n, |i, j| size * (common[i] + spread * normal()) / units[j]);
        let y = DVector::from_fn(20, |i, _| size * (3.0 * common[i] + normal()));
        let expected = inverse_gram(a.clone());
        let qr = a.clone().qr();
        let x = qr.r().solve_upper_triangular(&qr.q().tr_mul(&y)).unwrap().as_slice().to_vec();
        let squares = |x: &Point, gradient: &mut Point| {
            let residuals = &a * DVector::from_column_slice(x) - &y;
            gradient.copy_from_slice(a.tr_mul(&residuals).as_slice());
            residuals.norm_squared() / 2.0
        };
        both_ways(squares, |f| match covariance(f, &x) {
            Ok(found) => assert_close(&found, &expected, 0.02),
            Err(error) => panic!("{seed}, with a spread of {spread:e}, {:?}: {error}", f.hints()),
        });
    }
}

#[test]
fn the_errors_of_a_decay_do_not_depend_on_its_unit() {
    for unit in [1e-23, 1.0, 1e23] {
        let observed = |t: f64| unit * (3.0 * (-t / 5.0).exp() + 0.05 * (7.0 * t).sin());
        let squares =
            |p: &[f64; 2]| (0..20).map(f64::from).map(|t| (p[0] * (-t / p[1]).exp() - observed(t)).powi(2)).sum();
        let f: Loss<[f64; 2]> = &finite_diff(squares);
        let fit = minimize(f, [unit, 1.0]).unwrap();
        let cross = hessian(f, &fit.x).unwrap()[(0, 1)] / unit;
        let error = (covariance(f, &fit.x).unwrap()[(1, 1)] * 2.0 * fit.value / 18.0).sqrt();
        assert!((cross / 1.48940 - 1.0).abs() < 1e-5 && (error / 0.06765 - 1.0).abs() < 1e-4, "{cross} {error}");
    }
}

/// Solves the predator and prey equations from `state` for a unit of time, by Bogacki and Shampine's adaptive method.
fn advance(mut state: [f64; 2], step: &mut f64, p: &[f64], tolerance: f64) -> [f64; 2] {
    let rate = |[x, y]: [f64; 2]| [p[0] * x - p[1] * x * y, p[1] * x * y - p[2] * y];
    let mut left = 1.0;
    while left > 0.0 && *step > 1e-4 {
        let h = step.min(left);
        let moved = |from: [f64; 2], terms: &[(f64, [f64; 2])]| {
            [0, 1].map(|i| from[i] + h * terms.iter().map(|(weight, rate)| weight * rate[i]).sum::<f64>())
        };
        let a = rate(state);
        let b = rate(moved(state, &[(0.5, a)]));
        let c = rate(moved(state, &[(0.75, b)]));
        let next = moved(state, &[(2.0 / 9.0, a), (1.0 / 3.0, b), (4.0 / 9.0, c)]);
        let [dx, dy] = moved([0.0; 2], &[(-5.0 / 72.0, a), (1.0 / 12.0, b), (1.0 / 9.0, c), (-0.125, rate(next))]);
        let error = (dx / (1.0 + state[0].abs())).hypot(dy / (1.0 + state[1].abs())) / tolerance;
        if error <= 1.0 {
            (state, left) = (next, left - h);
        }
        *step = h * (0.9 / error.cbrt()).clamp(0.2, 5.0).max(if left == 0.0 { *step / h } else { 0.0 });
    }
    if left > 0.0 { [f64::NAN; 2] } else { state }
}

#[test]
fn the_error_of_an_adaptive_solver_is_not_taken_for_curvature() {
    let solve = |p: &[f64], tolerance: f64| {
        let (mut state, mut step) = ([2.0, 1.0], 0.1);
        let mut next = |_| {
            state = advance(state, &mut step, p, tolerance);
            state
        };
        (0..10).flat_map(&mut next).collect::<Vec<f64>>()
    };
    let (truth, mut answers) = (vec![1.1, 0.6, 0.8], 0);
    for (seed, sigma) in [0.01, 0.03, 0.1, 0.01, 0.03, 0.1].into_iter().enumerate() {
        let mut normal = normal(seed as u64);
        let data: Vec<f64> = solve(&truth, 1e-7).iter().map(|y| y + sigma * normal()).collect();
        let loss = |tolerance: f64| {
            let squares = |(fitted, y): (&f64, &f64)| ((fitted - y) / sigma).powi(2) / 2.0;
            let data = &data;
            finite_diff(move |p: &Point| solve(p, tolerance).iter().zip(data).map(squares).sum())
        };
        let (tight, loose): (Loss<Point>, Loss<Point>) = (&loss(1e-7), &loss(1e-4));
        let x = GradientDescent::quasi_newton().stop(MaxIterations(15)).minimize(tight, truth.clone()).unwrap().x;
        let expected = covariance(tight, &x).unwrap();
        match covariance(loose, &x) {
            Ok(found) => {
                assert_close(&found, &expected, 0.1);
                answers += 1;
            }
            outcome => assert_refused(outcome, "parameter"),
        }
    }
    assert!(answers >= 3, "{answers}");
}

#[test]
fn noise_and_ripples_give_the_right_errors_or_none() {
    let expected = DMatrix::from_row_slice(2, 2, &[2.0, -1.0, -1.0, 1.0]);
    let bowl = |x: f64, y: f64| 20.0 + ((x + y - 3.0).powi(2) + (y - 2.0).powi(2)) / 2.0;
    for size in [1e-12, 1e-9, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1] {
        let noisy = |x: f64, y: f64| size * uniform(x.to_bits() ^ y.to_bits().rotate_left(20))();
        let rippled = |x: f64, y: f64| -size * ((x - 1.0) * 300.0).cos() * ((y - 2.0) * 470.0).cos();
        for error in [&noisy as &dyn Fn(f64, f64) -> f64, &rippled] {
            let f: Loss<[f64; 2]> = &finite_diff(|&[x, y]: &[f64; 2]| bowl(x, y) + error(x, y));
            match covariance(f, &[1.0, 2.0]) {
                Ok(found) => assert_close(&found, &expected, 0.06),
                Err(error) => assert!(size > 1e-5 && matches!(error, Error::NotConverged(_)), "{size}: {error}"),
            }
        }
    }
}

#[test]
fn a_skewed_likelihood_has_the_inverse_of_its_curvature() {
    // The rate of so many events in a unit of time has the variance `events`.
    for events in [0.5, 1.0, 3.0, 1e4, 1e9] {
        let poisson = |x: &Point, gradient: &mut Point| {
            gradient[0] = 1.0 - events / x[0];
            x[0] - events * x[0].ln()
        };
        both_ways(poisson, |f| {
            assert_close(&covariance(f, &vec![events]).unwrap(), &DMatrix::repeat(1, 1, events), 1e-4)
        });
    }
    let f = finite_diff(|rate: &f32| 4.0 * rate - 100.0 * rate.ln());
    assert!((covariance(&f, &25.0).unwrap()[0].sqrt() - 2.5).abs() < 0.05);
}

#[test]
fn undetermined_parameters_are_named() {
    type Formula = fn(f64, f64) -> (f64, [f64; 2]);
    let cases: [(Formula, &str); 5] = [
        (
            |a, b| ((a + 3.0 * b - 4.0).powi(2), [1.0, 3.0].map(|k| 2.0 * k * (a + 3.0 * b - 4.0))),
            "parameters 0 and 2:",
        ),
        (|a, b| ((a * b - 6.0).powi(2), [b, a].map(|k| 2.0 * k * (a * b - 6.0))), "parameters 0 and 2:"),
        (|a, _| ((a - 2.0).powi(2), [2.0 * (a - 2.0), 0.0]), "parameter 2:"),
        (|a, b| (a * a + (b - 0.5).powi(4), [2.0 * a, 4.0 * (b - 0.5).powi(3)]), "parameter 2:"),
        (|a, b| ((-a).exp() + b * b, [-(-a).exp(), 2.0 * b]), "parameter 0:"),
    ];
    for ((formula, names), offset) in cases.into_iter().flat_map(|case| [(case, 0.0), (case, 30.0)]) {
        let loss = |x: &Point, gradient: &mut Point| {
            let (value, [by_a, by_b]) = formula(x[0], x[2]);
            *gradient = vec![by_a, 2.0 * (x[1] - 7.0), by_b];
            offset + value + (x[1] - 7.0).powi(2)
        };
        for tolerance in [1e-4, 1e-12] {
            let optimizer = GradientDescent::quasi_newton().stop(GradientNorm(tolerance));
            let x = optimizer.minimize(&from_fn(loss) as Loss<Point>, vec![1.0, 1.0, 1.3]).unwrap().x;
            both_ways(loss, |f| assert_refused(covariance(f, &x), names));
        }
    }
}

#[test]
fn a_saddle_and_a_kink_are_refused() {
    let saddle: Loss<[f64; 2]> = &finite_diff(|&[x, y]: &[f64; 2]| x * x - y * y);
    assert_refused(covariance(saddle, &[0.0, 0.0]), "parameter 1: the loss curves downward");
    let kinked: Loss<[f64; 2]> = &finite_diff(|&[x, y]: &[f64; 2]| 5.0 + (x - 1.0).abs() + y * y);
    assert_refused(covariance(kinked, &[1.0, 0.0]), "parameter 0:");
    assert!(matches!(covariance(saddle, &[f64::NAN, 0.0]), Err(Error::NonFinite(_))));
}

#[test]
fn bounds_hold_parameters_and_are_never_crossed() {
    let (lower, upper) = (vec![2.0, 0.0, -1e-3, f64::NEG_INFINITY], vec![2.0, 5.0, 9.0, f64::INFINITY]);
    let squares = |x: &Point, gradient: &mut Point| {
        assert!((0..4).all(|i| lower[i] <= x[i] && x[i] <= upper[i]), "{x:?} is out of bounds");
        let [r, s, t] = [x[0] + x[2] + x[3] - 5.0, x[3] - 3.0, x[1] + 1.0];
        *gradient = vec![r, t, r, r + s];
        (r * r + s * s + t * t) / 2.0
    };
    let optimizer = GradientDescent::quasi_newton().bounds(lower.clone(), upper.clone());
    both_ways(squares, |f| {
        let found = optimizer.covariance(f, &optimizer.minimize(f, vec![1.0; 4]).unwrap().x).unwrap();
        assert!(found.rows(0, 2).iter().chain(&found.columns(0, 2)).all(|&entry| entry == 0.0), "{found}");
        assert_close(&found.view((2, 2), (2, 2)).into(), &DMatrix::from_row_slice(2, 2, &[2.0, -1.0, -1.0, 1.0]), 1e-4);
        assert!(matches!(optimizer.covariance(f, &vec![1.0; 4]), Err(Error::InvalidInput(_))));
        assert!(matches!(optimizer.clone().l1(0.1).covariance(f, &lower), Err(Error::InvalidInput(_))));
    });
}

/// Both terms are least at 2, where the rounded one is flat for a seventh of a standard error.
#[test]
fn a_rounded_term_counts_or_is_refused() {
    let f: Loss<f64> = &finite_diff(|x: &f64| (100.0 * (x - 2.0).powi(2)).round() / 100.0 + (x - 2.0).powi(2) + 1e-3);
    match covariance(f, &2.0) {
        Ok(covariance) => assert!((covariance[0] / 0.25 - 1.0).abs() < 0.05, "{covariance}"),
        Err(error) => assert!(matches!(error, Error::NotConverged(_)), "{error}"),
    }
}
