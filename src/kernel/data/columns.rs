//! Data stored by columns, for methods that work on one column at a time.

use super::lines::{LANES, load, split};
use crate::kernel::vectorized;
use alloc::{vec, vec::Vec};
use fearless_simd::{f64x8, prelude::*};

/// A mean of more standard deviations would cancel digits. Its column is mostly full, and is centred entry by entry.
const MOST_KEPT_MEAN: f64 = 1.0;

/// The stored entries of a sparse matrix, column after column.
#[derive(Debug)]
pub(crate) struct SparseColumns {
    /// Where each column starts, and where the last one ends.
    pub(super) starts: Vec<usize>,
    pub(super) rows: Vec<u32>,
    pub(super) values: Vec<f64>,
}

impl SparseColumns {
    /// The rows and the values of the entries of column `j`.
    pub(crate) fn column(&self, j: usize) -> (&[u32], &[f64]) {
        let span = self.starts[j]..self.starts[j + 1];
        (&self.rows[span.clone()], &self.values[span])
    }

    /// Column `j` less its `centre`, times `scale`, and with each row times its root; and a mean that it has kept.
    /// The column that is meant is the one returned, less that mean times the `roots`.
    pub(crate) fn standardized(&self, j: usize, centre: f64, scale: f64, roots: &[f64]) -> (Column, f64) {
        let (rows, values) = self.column(j);
        if (centre * scale).abs() <= MOST_KEPT_MEAN {
            let values = rows.iter().zip(values).map(|(&i, value)| value * roots[i as usize] * scale).collect();
            return (Column { rows: Some(rows.to_vec()), values }, centre * scale);
        }
        let mut whole = vec![-centre; roots.len()];
        rows.iter().zip(values).for_each(|(&i, value)| whole[i as usize] += value);
        whole.iter_mut().zip(roots).for_each(|(entry, root)| *entry *= root * scale);
        (Column::dense(whole), 0.0)
    }
}

/// One column of a matrix.
#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    /// The row of each value. If `None`, the values are those of the first rows.
    pub(crate) rows: Option<Vec<u32>>,
    pub(crate) values: Vec<f64>,
}

impl Column {
    pub(crate) fn dense(values: Vec<f64>) -> Self {
        Self { rows: None, values }
    }

    /// Its product with `v`, which has an entry for every row.
    #[inline]
    pub(crate) fn dot(&self, v: &[f64]) -> f64 {
        match &self.rows {
            None => dot(&self.values, v),
            Some(rows) => rows.iter().zip(&self.values).map(|(&i, value)| value * v[i as usize]).sum(),
        }
    }

    /// `out += factor·self`.
    #[inline]
    pub(crate) fn add_to(&self, factor: f64, out: &mut [f64]) {
        match &self.rows {
            None => axpy(factor, &self.values, out),
            Some(rows) => rows.iter().zip(&self.values).for_each(|(&i, value)| out[i as usize] += factor * value),
        }
    }
}

/// The product of `a` with the start of `b`. Four sums in turn keep up with the second-level cache.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (a, b) = (split(a, a.len()), split(b, a.len()));
    let rest: f64 = a.1.iter().zip(b.1).map(|(a, b)| a * b).sum();
    rest + vectorized!(simd => {
        let mut sums = [f64x8::splat(simd, 0.0); 4];
        for (a, b) in a.0.iter().zip(b.0) {
            sums = [sums[1], sums[2], sums[3], load(simd, a).mul_add(load(simd, b), sums[0])];
        }
        ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
    })
}

/// Adds `factor·v` to the start of `out`.
pub(crate) fn axpy(factor: f64, v: &[f64], out: &mut [f64]) {
    let (out, v) = (out[..v.len()].as_chunks_mut::<LANES>(), split(v, v.len()));
    vectorized!(simd => for (out, v) in out.0.iter_mut().zip(v.0) {
        *out = load::<_, f64>(simd, v).mul_add(factor, load(simd, out)).into();
    });
    out.1.iter_mut().zip(v.1).for_each(|(out, v)| *out += factor * v);
}
