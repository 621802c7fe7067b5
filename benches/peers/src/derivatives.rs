//! The cost of automatic differentiation, as a multiple of the plain value's, beside num-dual.

use crate::timing::{Timed, least};
use downhill::nalgebra::SVector;
use downhill::prelude::*;
use num_dual::{DualNum, DualSVec64};
use std::hint::black_box;

/// Gradients agree if they differ by no more than this share of their largest entry.
const AGREEMENT: f64 = 1e-10;

fn time<P: Parameters<Scalar = f64>>(f: &impl Differentiable<Point = P>, x: &P) -> Timed {
    let mut gradient = x.clone();
    let timed = least(|| f.value_and_gradient(black_box(x), black_box(&mut gradient)), |_| Vec::new());
    Timed { answer: gradient.entries().to_vec(), ..timed }
}

/// Prints a row, and returns whether all gradients agree. `few` holds forward mode's timing and num-dual's.
fn row(title: &str, plain: impl Fn() -> f64, tape: &Timed, few: Option<[Timed; 2]>) -> bool {
    let plain = least(plain, |_| Vec::new()).seconds;
    let cells = few.as_ref().map_or(" | | ".into(), |[forward, peer]| {
        let [forward, peer] = [forward.seconds, peer.seconds];
        format!("{:.1} | {:.1} | **{:.1}×**", forward / plain, peer / plain, peer / forward)
    });
    println!("| {title} | {:.1} ns | {:.1} | {cells} |", plain * 1e9, tape.seconds / plain);
    let size = tape.answer.iter().fold(0.0, |size, slope| slope.abs().max(size));
    few.iter()
        .flatten()
        .all(|other| other.answer.iter().zip(&tape.answer).all(|(a, b)| (a - b).abs() <= AGREEMENT * size))
}

/// A row for one formula, compiled for each number type `T`.
macro_rules! few_variables {
    ($title:expr, $point:expr, $n:literal, |$x:ident| $formula:expr) => {{
        macro_rules! typed {
            ($type:ty) => {
                |$x: &[$type]| -> $type {
                    #[allow(dead_code)]
                    type T = $type;
                    $formula
                }
            };
        }
        let point: [f64; $n] = $point;
        let (plain, dual, theirs) = (typed!(f64), typed!(Dual<$n>), typed!(DualSVec64<$n>));
        let peer = from_fn(|x: &[f64; $n], gradient: &mut [f64; $n]| {
            let (value, slopes) = num_dual::gradient(|x| theirs(x.as_slice()), &SVector::from(*x));
            *gradient = slopes.into();
            value
        });
        let few = [time(&autodiff_forward(|x| dual(x)), &point), time(&peer, &point)];
        row($title, || plain(black_box(&point)), &time(&autodiff(typed!(Var)), &point), Some(few))
    }};
}

/// A row for a generic loss of many variables, which only the tape suits.
macro_rules! many_variables {
    ($title:expr, $point:expr, |$x:ident| $loss:expr) => {{
        let plain = |$x: &[f64]| $loss;
        row($title, || plain(black_box(&$point)), &time(&autodiff(|$x| $loss), &$point), None)
    }};
}

fn rosenbrock<T: Real>(x: &[T]) -> T {
    x.windows(2).map(|w| (w[1] - w[0] * w[0]).powi(2) * 100.0 + (w[0] - 1.0).powi(2)).sum()
}

fn logistic<T: Real>(rows: &[f64], margin: impl Fn(&[f64]) -> T) -> T {
    rows.chunks(50).zip([1.0, -1.0].iter().cycle()).map(|(row, label)| (margin(row) * label).softplus()).sum()
}

/// The squared outputs of 32 tanh units on 16 inputs, read out by one more dot product.
fn network<T: Real>(weights: &[T], rows: &[f64]) -> T {
    let (first, second) = weights.split_at(32 * 16);
    let output = |row: &[f64]| {
        let hidden: [T; 32] = std::array::from_fn(|j| T::dot(&first[16 * j..][..16], row).tanh());
        T::dot(second, &hidden)
    };
    rows.chunks(16).map(|row| output(row).powi(2)).sum()
}

/// Returns whether all gradients agree.
pub fn run() -> bool {
    let wave = |count: u32, size: f64| (1..=count).map(|i| size * f64::from(i).powi(2).sin()).collect::<Vec<_>>();
    let spectrum: Vec<(f64, f64)> = (1..).map(f64::from).zip(wave(250, 50.0)).collect();
    let (returns, rows) = (wave(2000, 1.5), wave(50_000, 1.0));
    let (weights, layers, long) = (wave(50, 0.2), wave(32 * 17, 0.3), wave(10_000, 1.0));

    println!("| Loss | Plain value | `autodiff` | `autodiff_forward` | num-dual | num-dual ÷ forward |");
    println!("|---|---|---|---|---|---|");
    let agreements = [
        few_variables!("Two peaks on 250 points, n = 8", [97.0, 0.01, 100.0, 65.0, 20.0, 70.0, 178.0, 16.5], 8, |p| {
            let peak = |p: &[T], t: f64| p[0] * (-((p[1] - t) / p[2]).powi(2)).exp();
            let model = |t: f64| p[0] * (-p[1] * t).exp() + peak(&p[2..], t) + peak(&p[5..], t);
            spectrum.iter().map(|&(t, y)| (model(t) - y).powi(2)).sum()
        }),
        few_variables!("GARCH on 2,000 points, n = 4", [0.02, 0.1, 0.1, 0.8], 4, |p| {
            let (mut variance, mut total) = (T::from(1.0), T::from(0.0));
            for &observed in &returns {
                let square = (p[0] - observed).powi(2);
                total += variance.ln() + square / variance;
                variance = p[1] + p[2] * square + p[3] * variance;
            }
            total * 0.5
        }),
        few_variables!("Rosenbrock, n = 2", [-1.2, 1.0], 2, |x| {
            (x[1] - x[0] * x[0]).powi(2) * 100.0 + (x[0] - 1.0).powi(2)
        }),
        many_variables!("Logistic, 1,000 × 50, by `+`", weights, |w| {
            logistic(&rows, |row| w.iter().zip(row).map(|(w, x)| w * x).reduce(|a, b| a + b).unwrap())
        }),
        many_variables!("Logistic, 1,000 × 50, by `dot`", weights, |w| logistic(&rows, |row| Real::dot(w, row))),
        many_variables!("Network of 16, 32 and 1 units, 100 rows", layers, |w| network(w, &rows[..1600])),
        many_variables!("Rosenbrock, n = 10,000", long, |x| rosenbrock(x)),
    ];
    agreements.into_iter().all(|agrees| agrees)
}
