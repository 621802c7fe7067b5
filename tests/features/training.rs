//! Mini-batches without a rate.

use downhill::prelude::*;

type Point = Vec<f64>;
/// One type for all objectives, so that each method compiles once.
type Samples = dyn FiniteSum<Point = Point>;
/// The loss of a score against a target, and its slope.
type Link = fn(f64, f64) -> (f64, f64);

const SQUARED: Link = |score, target| ((score - target).powi(2), 2.0 * (score - target));
const LOGISTIC: Link = |score, target| {
    (score.max(0.0) - target * score + (-score.abs()).exp().ln_1p(), 1.0 / (1.0 + (-score).exp()) - target)
};

/// Between -1 and 1, with no pattern that a model could use.
fn scatter(i: usize) -> f64 {
    (((i + 1) as f64).sin() * 1e4).fract()
}

fn linear(data: Vec<(Point, f64)>, link: Link) -> Box<Samples> {
    Box::new(from_sparse_samples(data.len(), move |w: &Point, i, gradient| {
        let (row, target) = &data[i];
        let (loss, slope) = link(w.iter().zip(row).map(|(w, x)| w * x).sum(), *target);
        gradient.iter_mut().zip(row).for_each(|(g, x)| *g += slope * x);
        loss
    }))
}

/// Rows of a constant and two features, in these `units`, whose `target` follows a noisy score.
fn rows(count: usize, units: [f64; 3], target: impl Fn(f64) -> f64) -> Vec<(Point, f64)> {
    let row = |i| {
        let [a, b, noise] = [0, 1, 2].map(|j| scatter(3 * i + j));
        (vec![units[0], units[1] * a, units[2] * b], target(0.3 + 2.0 * a - b + 1.5 * noise))
    };
    (0..count).map(row).collect()
}

fn class(score: f64) -> f64 {
    f64::from(score > 0.0)
}

fn least(f: &Samples, length: usize) -> f64 {
    minimize(f, vec![0.0; length]).unwrap().value
}

fn default_steps(size: usize, epochs: Option<usize>) -> [(&'static str, Box<dyn Optimizer<Samples>>); 8] {
    let plain = || GradientDescent::new().batch(MiniBatch::new(size)).stop(epochs.map(MaxEpochs));
    [
        ("steepest", Box::new(plain())),
        ("momentum", Box::new(plain().direction(Momentum::new(0.9)))),
        ("Nesterov", Box::new(plain().direction(Nesterov::new(0.9)))),
        ("Adam", Box::new(plain().direction(Adam::default()))),
        ("Adagrad", Box::new(plain().direction(Adagrad::default()))),
        ("RMSProp", Box::new(plain().direction(RmsProp::default()))),
        ("Wolfe", Box::new(plain().step(Wolfe::default()))),
        ("sign", Box::new(plain().direction(Sign))),
    ]
}

fn stochastic(size: usize, epochs: usize) -> GradientDescent<ScheduleFree, Backtracking, MiniBatch, MaxEpochs> {
    GradientDescent::stochastic().batch(MiniBatch::new(size)).stop(MaxEpochs(epochs))
}

/// Beside a constant of 1, features of 1e-3 have a millionth of its curvature.
#[test]
fn steps_that_ignore_the_units_make_no_claim() {
    let f = linear(rows(60, [1.0, 1e-3, 1e-3], class), LOGISTIC);
    let least = least(&*f, 3);
    for (name, method) in default_steps(4, None).into_iter().take(2) {
        let solution = method.minimize(&*f, vec![0.0; 3]).unwrap();
        assert!(!solution.converged(), "{name}: {solution}");
    }
    assert!(stochastic(4, 40).minimize(&*f, vec![0.0; 3]).unwrap().value <= 1.02 * least);
}

#[test]
fn samples_that_each_could_be_fitted_for_ever_end_near_the_minimum() {
    let f = linear([(1.0, 1.0), (2.0, 1.0), (3.0, 1.0), (0.5, 0.0)].map(|(x, y)| (vec![x], y)).into(), LOGISTIC);
    let least = least(&*f, 1);
    for (name, method) in default_steps(1, None) {
        let solution = method.minimize(&*f, vec![0.0]).unwrap();
        assert!(solution.value <= 1.02 * least && !solution.converged(), "{name}: {solution}");
    }
}

#[test]
fn small_batches_of_a_logistic_loss_end_near_the_minimum() {
    let f = linear(rows(200, [1.0; 3], class), LOGISTIC);
    let least = least(&*f, 3);
    for (name, method) in default_steps(4, Some(30)) {
        let solution = method.minimize(&*f, vec![0.0; 3]).unwrap();
        assert!(solution.value <= 1.02 * least, "{name}: {solution}");
    }
}

/// Six tanh units, on points whose class is the sign of the product of their coordinates.
#[test]
fn a_network_learns_what_no_line_separates() {
    let point = |i| [scatter(2 * i), scatter(2 * i + 1)];
    let f: Box<Samples> = Box::new(from_sparse_samples(96, move |w: &Point, i, gradient| {
        let [a, b] = point(i);
        let output = |unit: &[f64]| (unit[0] + unit[1] * a + unit[2] * b).tanh();
        let (loss, slope) = LOGISTIC(w.chunks(4).map(|unit| unit[3] * output(unit)).sum(), class(a * b));
        for (unit, g) in w.chunks(4).zip(gradient.chunks_mut(4)) {
            let inner = slope * unit[3] * (1.0 - output(unit).powi(2));
            g.iter_mut().zip([inner, inner * a, inner * b, slope * output(unit)]).for_each(|(g, part)| *g += part);
        }
        loss
    }));
    let start: Point = (500..524).map(scatter).collect();
    let methods = default_steps(16, Some(60)).into_iter().take(4);
    for (name, method) in methods.chain([("stochastic", Box::new(stochastic(16, 60)) as _)]) {
        // A guess costs ln 2.
        let solution = method.minimize(&*f, start.clone()).unwrap();
        assert!(solution.value < 0.35, "{name}: {solution}");
    }
}

#[test]
fn stochastic_nears_the_minimum_in_any_units() {
    // Entries whose units differ need time to find them.
    for (units, epochs) in
        [([1.0; 3], 20), ([1e-6; 3], 20), ([1e6; 3], 20), ([1.0, 1e2, 1e-2], 50), ([1.0, 1e3, 1e-3], 300)]
    {
        let numbers = [1e-9, 1.0, 1e9].map(|unit| linear(rows(300, units, |score| unit * score), SQUARED));
        for f in numbers.into_iter().chain([linear(rows(300, units, class), LOGISTIC)]) {
            let solution = stochastic(32, epochs).minimize(&*f, vec![0.0; 3]).unwrap();
            assert!(solution.value <= 1.02 * least(&*f, 3), "{units:?}: {solution}");
        }
    }
}

#[test]
fn a_last_batch_of_one_sample_leaves_little_noise() {
    let f = linear(rows(65, [1.0; 3], |score| score), SQUARED);
    let least = least(&*f, 3);
    for seed in 0..8 {
        let solution = stochastic(32, 25).batch(MiniBatch::new(32).seed(seed)).minimize(&*f, vec![0.0; 3]).unwrap();
        assert!(solution.value <= 1.03 * least, "{seed}: {solution}");
    }
}

#[test]
fn stochastic_keeps_to_bounds_and_l1_and_maximizes() {
    let f = linear(rows(300, [1.0; 3], |score| score), SQUARED);
    let exact = GradientDescent::lbfgs().bounds(-0.5, 1.0).l1(0.1).minimize(&*f, vec![0.0; 3]).unwrap();
    let solution = stochastic(32, 20).bounds(-0.5, 1.0).l1(0.1).minimize(&*f, vec![0.0; 3]).unwrap();
    assert!(solution.value <= 1.02 * exact.value && solution.x.iter().all(|x| (-0.5..=1.0).contains(x)), "{solution}");

    let negated = linear(rows(300, [1.0; 3], |score| score), |s, t| (-SQUARED(s, t).0, -SQUARED(s, t).1));
    let highest = stochastic(32, 5).maximize(&*negated, vec![0.0; 3]).unwrap();
    assert_eq!(highest.x, stochastic(32, 5).minimize(&*f, vec![0.0; 3]).unwrap().x);
}

#[test]
fn stochastic_works_in_single_precision() {
    let f = from_samples(200, |t: &f32, i, gradient| {
        *gradient = t - (300.0 + (i % 5) as f32);
        *gradient * *gradient / 2.0
    });
    assert!((stochastic(32, 20).minimize(&f, 0.0).unwrap().x - 302.0).abs() < 0.1);
}

#[test]
fn a_loss_without_a_minimum_falls_until_the_budget_is_spent() {
    let f = linear(rows(40, [1.0; 3], |score| score), |score, _| (-score, -1.0));
    let ending = stochastic(8, 30).minimize(&*f, vec![0.0; 3]).unwrap();
    assert!(ending.termination == Termination::MaxEpochs && ending.value < -1.0, "{ending}");
}
