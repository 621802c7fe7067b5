//! A gradient by finite differences, beside the bare loss.

use divan::{Bencher, black_box};
use downhill::prelude::*;

const SIZES: [usize; 3] = [2, 100, 10_000];

fn rosenbrock(x: &[f64]) -> f64 {
    x.windows(2).map(|x| 100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2)).sum()
}

fn point(n: usize) -> Vec<f64> {
    (0..n).map(|i| (i as f64).cos()).collect()
}

#[divan::bench(args = SIZES)]
fn bare_loss(bencher: Bencher, n: usize) {
    let x = point(n);
    bencher.bench_local(|| rosenbrock(black_box(&x)));
}

#[divan::bench(args = SIZES)]
fn gradient(bencher: Bencher, n: usize) {
    let (f, x, mut gradient) = (finite_diff(|x: &Vec<f64>| rosenbrock(x)), point(n), vec![0.0; n]);
    bencher.bench_local(|| f.value_and_gradient(black_box(&x), &mut gradient));
}
