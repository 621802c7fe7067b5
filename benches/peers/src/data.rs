//! The regression rows' data, in both layouts and in a file for the Python peers.

use downhill::nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;
use std::io::Write;
use tempfile::NamedTempFile;

/// The correlation of neighbouring columns.
const CORRELATION: f64 = 0.7;

pub struct Data {
    pub row_major: Vec<f64>,
    pub column_major: DMatrix<f64>,
    pub targets: DVector<f64>,
    /// 0 or 1, drawn from a logistic model, so that the classes overlap.
    pub labels: DVector<f64>,
    /// The rows, the targets and the labels, as raw floats.
    pub file: NamedTempFile,
}

impl Data {
    pub fn new(rows: usize, columns: usize) -> std::io::Result<Self> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut normal = || random.sample::<f64, _>(StandardNormal);
        let mut row_major: Vec<f64> = (0..rows * columns).map(|_| normal()).collect();
        for row in row_major.chunks_mut(columns) {
            for j in 1..columns {
                row[j] = CORRELATION * row[j - 1] + (1.0 - CORRELATION * CORRELATION).sqrt() * row[j];
            }
        }
        let column_major = DMatrix::from_row_slice(rows, columns, &row_major);
        let signal = &column_major * DVector::from_fn(columns, |_, _| normal() / (columns as f64).sqrt());
        let targets = signal.map(|signal| 1.0 + signal + 0.5 * normal());
        let labels = signal.map(|signal| f64::from(random.random_bool(1.0 / (1.0 + (-0.5 - signal).exp()))));

        let mut file = NamedTempFile::new()?;
        for part in [&row_major, targets.as_slice(), labels.as_slice()] {
            file.write_all(bytemuck::cast_slice(part))?;
        }
        Ok(Self { row_major, column_major, targets, labels, file })
    }
}
