//! Seeded data, and plain formulas to compare with.

use downhill::nalgebra::{DMatrix, DVector};
use downhill::regression::{Fit, Loss};
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Entries that are uniform on [-1, 1].
pub fn uniform(rows: usize, columns: usize, seed: u64) -> DMatrix<f64> {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    DMatrix::from_fn(rows, columns, |_, _| generator.random_range(-1.0..1.0))
}

pub fn noise(rows: usize, seed: u64) -> DVector<f64> {
    uniform(rows, 1, !seed).column(0).into()
}

/// Each column is `correlation` times the one before, plus noise.
pub fn correlated(rows: usize, columns: usize, correlation: f64, seed: u64) -> DMatrix<f64> {
    let mut x = uniform(rows, columns, seed);
    for j in 1..columns {
        let mixed = x.column(j - 1) * correlation + x.column(j) * (1.0 - correlation * correlation).sqrt();
        x.set_column(j, &mixed);
    }
    x
}

/// Targets that depend on every column, with noise.
pub fn targets(x: &DMatrix<f64>, seed: u64) -> DVector<f64> {
    (x * noise(x.ncols(), seed + 100) + noise(x.nrows(), seed)).add_scalar(0.5)
}

/// Labels that depend on the columns, and do not separate unless the rows are few.
pub fn labels(x: &DMatrix<f64>, seed: u64) -> DVector<f64> {
    (targets(x, seed) + noise(x.nrows(), seed + 200) * 4.0).map(|score| f64::from(score > 0.0))
}

pub fn scale_columns(x: &DMatrix<f64>, scale: impl Fn(usize) -> f64) -> DMatrix<f64> {
    DMatrix::from_fn(x.nrows(), x.ncols(), |i, j| x[(i, j)] * scale(j))
}

pub fn row_major(x: &DMatrix<f64>) -> Vec<f64> {
    x.transpose().as_slice().to_vec()
}

/// Compares to a relative `tolerance`; an expected zero, to that absolute one.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (k, (&a, &b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= tolerance * if b == 0.0 { 1.0 } else { b.abs() }, "entry {k} is {a:e}, not {b:e}");
    }
}

/// The intercept, and then the coefficients.
pub fn line<L>(fit: &Fit<f64, L>) -> Vec<f64> {
    [&[fit.intercept], fit.coefficients.as_slice()].concat()
}

/// Asserts that zero is a subgradient at `fit`, to `tolerance` times the sum of the magnitudes of each entry's terms.
#[track_caller]
pub fn assert_optimal<L: Loss>(
    x: &DMatrix<f64>,
    y: &DVector<f64>,
    fit: &Fit<f64, L>,
    [l1, l2]: [f64; 2],
    tolerance: f64,
) {
    let scores = (x * &fit.coefficients).add_scalar(fit.intercept);
    let slopes = scores.zip_map(y, |score, target| fit.loss.derivative(score, target)) / y.len() as f64;
    assert!(slopes.sum().abs() <= tolerance * slopes.abs().sum(), "the intercept's slope is {:e}", slopes.sum());
    for (j, (column, &w)) in x.column_iter().zip(&fit.coefficients).enumerate() {
        let slope = column.dot(&slopes) + l2 * w;
        let excess = if w == 0.0 { slope.abs() - l1 } else { (slope + l1 * w.signum()).abs() };
        let size = column.abs().dot(&slopes.abs());
        assert!(excess <= tolerance * size, "coefficient {j} = {w:e} has the slope {excess:e}, of {size:e}");
    }
}

/// The message of an error.
#[track_caller]
pub fn refusal<T: std::fmt::Debug>(result: downhill::Result<T>) -> String {
    result.unwrap_err().to_string()
}
