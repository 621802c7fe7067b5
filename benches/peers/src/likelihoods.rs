//! Negative log-likelihoods of simulated data, minimized with no gradient: calls and digits beside SciPy's.

use crate::external::Program;
use crate::problems::{Job, Problem};
use downhill::prelude::*;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::{Gamma, Poisson, StandardNormal};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// The settings of `external/likelihoods.py`.
const SCIPY_SETTINGS: [&str; 3] = ["BFGS", "L-BFGS-B", "BFGS, central"];
/// It limits only the last setting. The others keep SciPy's defaults.
const JOB: Job = Job { iterations: 1000, tolerance: 1e-10 };

type Formula<T> = Box<dyn Fn(&[T]) -> T>;

struct Likelihood {
    name: String,
    start: Vec<f64>,
    value: Formula<f64>,
    /// The same formula, from which exact gradients find the true minimum.
    exact: Formula<Var>,
}

impl Likelihood {
    fn minimizer(&self) -> Vec<f64> {
        minimize(&autodiff(|x| (self.exact)(x)), self.start.clone()).expect("there is a minimum").x
    }
}

/// Builds a [`Likelihood`] from one formula in `$x`, whose numbers have the type `T`.
macro_rules! likelihood {
    ($name:expr, $start:expr, |$x:ident, $data:ident| $formula:block) => {{
        let ($data, start) = (Rc::new($data), $start);
        let value: Formula<f64> = {
            type T = f64;
            let $data = $data.clone();
            Box::new(move |$x| $formula)
        };
        type T = Var;
        Likelihood { name: format!("{}, n={}", $name, start.len()), start, value, exact: Box::new(move |$x| $formula) }
    }};
}

/// GARCH(1, 1) with a mean, on 2,000 returns. The variance's three coefficients are eˣ, to keep it positive.
fn garch(random: &mut Xoshiro256PlusPlus) -> Likelihood {
    let mut variance = 1.0_f64;
    let mut draw = |_| {
        let shock = variance.sqrt() * random.sample::<f64, _>(StandardNormal);
        variance = 0.05 + 0.1 * shock * shock + 0.85 * variance;
        0.05 + shock
    };
    let returns: Vec<f64> = (0..2000).map(&mut draw).collect();
    likelihood!("GARCH", vec![0.0, -2.0, -3.0, -0.3], |x, returns| {
        let (omega, alpha, beta) = (x[1].exp(), x[2].exp(), x[3].exp());
        let (mut variance, mut sum) = (T::from(1.0), T::from(0.0));
        for &observed in returns.iter() {
            let square = (x[0] - observed).powi(2);
            sum += (variance.ln() + square / variance) * 0.5;
            variance = omega + alpha * square + beta * variance;
        }
        sum
    })
}

/// Rows of an intercept and normal columns, of which neighbours are correlated.
fn rows(random: &mut Xoshiro256PlusPlus, count: usize, columns: usize) -> Vec<Vec<f64>> {
    let mut row = |_| {
        let mut last = 0.0;
        let rest = (1..columns).map(|_| {
            last = 0.7 * last + 0.7 * random.sample::<f64, _>(StandardNormal);
            last
        });
        std::iter::once(1.0).chain(rest).collect()
    };
    (0..count).map(&mut row).collect()
}

/// The true score of a row: its coefficients are of both signs, and none is near zero.
fn score(row: &[f64]) -> f64 {
    let coefficient = |j: usize| if j % 3 == 1 { -1.5 } else { 1.0 } / (row.len() as f64).sqrt();
    row.iter().enumerate().map(|(j, entry)| coefficient(j) * entry).sum()
}

/// A regression of 1,000 counts, with five coefficients and the logarithm of the dispersion's inverse.
fn negative_binomial(random: &mut Xoshiro256PlusPlus) -> Likelihood {
    let mut data = Vec::new();
    for row in rows(random, 1000, 5) {
        let rate = random.sample(Gamma::new(3.0, (1.0 + score(&row)).exp() / 3.0).expect("both are positive"));
        let count: f64 = random.sample(Poisson::new(rate).expect("it is positive"));
        data.push((row, count));
    }
    likelihood!("Negative binomial", vec![0.0; 6], |x, data| {
        let (size, mut sum) = (x[5].exp(), T::from(0.0));
        for (row, count) in data.iter() {
            let log_mean: T = row.iter().zip(x).map(|(&entry, &weight)| weight * entry).sum();
            let log_gamma_ratio: T = (0..*count as u32).map(|j| (size + f64::from(j)).ln()).sum();
            sum += (size + *count) * (size + log_mean.exp()).ln() - size * x[5] - log_mean * *count - log_gamma_ratio;
        }
        sum
    })
}

/// Counts in 500 channels: a level background and four normal peaks, each with a height, a place and a width.
fn spectrum(random: &mut Xoshiro256PlusPlus) -> Likelihood {
    let peaks = [[300.0, 100.0, 8.0], [120.0, 220.0, 12.0], [200.0, 255.0, 10.0], [60.0, 400.0, 20.0]];
    let mut draw = |channel: f64| {
        let signal: f64 = peaks.iter().map(|[a, m, s]| a * (-0.5 * ((channel - m) / s).powi(2)).exp()).sum();
        (channel, random.sample(Poisson::new(20.0 + signal).expect("it is positive")))
    };
    let counts: Vec<(f64, f64)> = (0..500).map(f64::from).map(&mut draw).collect();
    let start = vec![15.0, 250.0, 103.0, 10.0, 100.0, 215.0, 10.0, 150.0, 260.0, 10.0, 50.0, 395.0, 15.0];
    likelihood!("Spectrum of four peaks", start, |x, counts| {
        let mut sum = T::from(0.0);
        for &(channel, count) in counts.iter() {
            let peak = |peak: &[T]| peak[0] * (((peak[1] - channel) / peak[2]).powi(2) * -0.5).exp();
            let rate = x[0] + x[1..].chunks(3).map(peak).sum::<T>();
            sum += rate - rate.ln() * count;
        }
        sum
    })
}

/// The mean logistic loss of 1,000 rows.
fn logistic(random: &mut Xoshiro256PlusPlus, columns: usize) -> Likelihood {
    let rows = rows(random, 1000, columns);
    let label = |row: Vec<f64>| (f64::from(random.random_bool(1.0 / (1.0 + (-score(&row)).exp()))), row);
    let data: Vec<_> = rows.into_iter().map(label).collect();
    likelihood!("Logistic", vec![0.0; columns], |x, data| {
        let term = |(label, row): &(f64, Vec<f64>)| {
            let score: T = row.iter().zip(x).map(|(&entry, &weight)| weight * entry).sum();
            (score.exp() + 1.0).ln() - score * *label
        };
        data.iter().map(term).sum::<T>() / 1000.0
    })
}

fn all(seed: u64) -> Vec<Likelihood> {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    vec![garch(random), negative_binomial(random), spectrum(random), logistic(random, 30), logistic(random, 60)]
}

/// The correct digits of the worst entry, or its decimals if it is below 1.
fn digits(x: &[f64], truth: &[f64]) -> f64 {
    -x.iter().zip(truth).map(|(x, truth)| (x - truth).abs() / truth.abs().max(1.0)).fold(0.0, f64::max).log10()
}

/// Counts a peer's calls, the last of which is at its answer.
struct Counter<'a> {
    likelihood: &'a Likelihood,
    calls: Cell<usize>,
    last: RefCell<Vec<f64>>,
}

impl Problem for &Counter<'_> {
    fn value(&self, x: &[f64]) -> f64 {
        self.calls.update(|calls| calls + 1);
        self.last.replace(x.to_vec());
        (self.likelihood.value)(x)
    }

    fn value_and_gradient(&self, x: &[f64], _: &mut [f64]) -> f64 {
        self.value(x)
    }
}

fn scipy_cell(likelihood: &Likelihood, truth: &[f64], setting: &str) -> String {
    let counter = Counter { likelihood, calls: 0.into(), last: RefCell::default() };
    match Program::Python("likelihoods.py").serve(setting, JOB, &[(&counter, &likelihood.start)]) {
        Ok(()) => format!("{}, {:.1}", counter.calls.get() - 1, digits(&counter.last.borrow(), truth)),
        Err(reason) => reason,
    }
}

/// Prints the table for the data of that `seed`. Returns whether every run converged to six digits.
pub fn run(seed: u64) -> bool {
    let peers = SCIPY_SETTINGS.map(|setting| format!("SciPy {setting}")).join(" | ");
    println!("| Calls, digits | downhill | Its calls to six digits | All ÷ those | {peers} |");
    println!("|---|{}", "--:|".repeat(3 + SCIPY_SETTINGS.len()));
    let mut is_right = true;
    for likelihood in all(seed) {
        let (truth, mut to_six_digits) = (likelihood.minimizer(), None);
        let mut watch = observer(|x: &Vec<f64>, at: &Snapshot| {
            to_six_digits = to_six_digits.or((digits(x, &truth) >= 6.0).then_some(at.evaluations));
        });
        let f = finite_diff(|x: &Vec<f64>| (likelihood.value)(x));
        let outcome = GradientDescent::quasi_newton().minimize_observed(&f, likelihood.start.clone(), &mut watch);
        let solution = outcome.expect("there is a minimum");
        let (calls, found) = (solution.evaluations, digits(&solution.x, &truth));
        is_right &= solution.converged() && found >= 6.0;
        let early =
            to_six_digits.map_or("– | –".into(), |early| format!("{early} | {:.1}", calls as f64 / early as f64));
        let peers = SCIPY_SETTINGS.map(|setting| scipy_cell(&likelihood, &truth, setting)).join(" | ");
        println!("| {} | {calls}, {found:.1} | {early} | {peers} |", likelihood.name);
    }
    is_right
}
