//! The factor R of a matrix A = QR that arrives a few rows at a time, for columns of any size.

use super::{vector, vectorized};
use alloc::vec::Vec;
use fearless_simd::{f64x8, prelude::*};
use num_traits::Float;

/// Independent partial sums, so that a loop vectorizes.
const LANES: usize = 8;
/// Sums of squares in this range have lost nothing to overflow or underflow.
const SAFE_SQUARES: core::ops::Range<f64> = 1e-280..1e280;
/// The reciprocal of a smaller norm could overflow, so such a column counts as zero.
const LEAST_NORM: f64 = 1e-300;

/// Some rows of a matrix, stored by columns that are padded with zeros to whole vectors.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tile {
    stride: usize,
    entries: Vec<f64>,
}

impl Tile {
    /// Makes room for at least this many rows. The entries are left as they were.
    pub(crate) fn resize(&mut self, rows: usize, columns: usize) {
        self.stride = rows.max(1).next_multiple_of(LANES);
        self.entries.resize(self.stride * columns, 0.0);
    }

    #[inline(always)]
    pub(crate) fn rows(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub(crate) fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.entries[j * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, i: usize, j: usize, entry: f64) {
        self.entries[j * self.stride + i] = entry;
    }

    /// Zeroes the rows from `first` on.
    pub(crate) fn clear_from(&mut self, first: usize) {
        if first == 0 {
            self.entries.fill(0.0);
        } else if first < self.stride {
            self.entries.chunks_exact_mut(self.stride).for_each(|column| column[first..].fill(0.0));
        }
    }

    /// Adds to each of `sums` the product of its column with the column `other`.
    pub(crate) fn add_products(&self, other: usize, sums: &mut [f64]) {
        let other = &self.entries[other * self.stride..][..self.stride];
        vectorized!(simd => for (sum, column) in sums.iter_mut().zip(self.entries.chunks_exact(self.stride)) {
            *sum += dot(simd, column, other);
        });
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let (mut sum, mut other) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        // Two sums take turns, so that neither waits for the last addition.
        (sum, other) = (other, f64x8::simd_from(simd, *a).mul_add(f64x8::simd_from(simd, *b), sum));
    }
    (sum + other).reduce_sum()
}

/// An upper triangular R, stored by whole rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Factor {
    order: usize,
    entries: Vec<f64>,
}

impl Factor {
    pub(crate) fn zeros(order: usize) -> Self {
        Self { order, entries: alloc::vec![0.0; order * order] }
    }

    /// Makes this the factor of no rows.
    pub(crate) fn clear(&mut self, order: usize) {
        self.order = order;
        self.entries.clear();
        self.entries.resize(order * order, 0.0);
    }

    pub(crate) fn assign(&mut self, other: &Self) {
        self.order = other.order;
        self.entries.clone_from(&other.entries);
    }

    pub(crate) fn entries_mut(&mut self) -> &mut [f64] {
        &mut self.entries
    }

    #[inline]
    pub(crate) fn get(&self, i: usize, j: usize) -> f64 {
        self.entries[i * self.order + j]
    }

    /// Row `i`, from the diagonal on.
    #[inline]
    fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.order..][i..self.order]
    }

    /// The norm of column `j`, of R and of A alike.
    pub(crate) fn column_norm(&self, j: usize) -> f64 {
        let column = (0..=j).map(|i| self.get(i, j));
        let squares: f64 = column.clone().map(|entry| entry * entry).sum();
        if SAFE_SQUARES.contains(&squares) { Float::sqrt(squares) } else { column.fold(0.0, Float::hypot) }
    }

    /// Makes this the factor of itself stacked on the first columns of `tile`, which it destroys.
    pub(crate) fn absorb(&mut self, tile: &mut Tile) {
        self.reflect(tile, false);
    }

    /// Makes this the factor of AᵀA + diag(`diagonal`)², without the columns of A for which that gives `None`.
    /// Each of those becomes a column of the identity.
    pub(crate) fn damp(&mut self, tile: &mut Tile, diagonal: impl Fn(usize) -> Option<f64>) {
        if (0..self.order).all(|j| diagonal(j) == Some(0.0)) {
            return;
        }
        tile.resize(self.order, self.order);
        tile.clear_from(0);
        for j in 0..self.order {
            if diagonal(j).is_none() {
                (0..=j).for_each(|i| self.entries[i * self.order + j] = 0.0);
            }
            tile.set(j, j, diagonal(j).unwrap_or(1.0));
        }
        self.reflect(tile, true);
    }

    /// Householder's reflections. A tile that `is_triangular` stays so, and its zeros are skipped.
    fn reflect(&mut self, tile: &mut Tile, is_triangular: bool) {
        let (order, stride) = (self.order, tile.stride);
        vectorized!(simd => for j in 0..order {
            let rows = if is_triangular { (j + 1).next_multiple_of(LANES) } else { stride };
            let (normal, later) = tile.entries[j * stride..order * stride].split_at_mut(stride);
            let (normal, row) = (&mut normal[..rows], &mut self.entries[j * order..][j..order]);
            let squares = dot(simd, normal, normal) + row[0] * row[0];
            let norm =
                if SAFE_SQUARES.contains(&squares) { Float::sqrt(squares) } else { vector::norm(normal).hypot(row[0]) };
            if norm < LEAST_NORM {
                continue;
            }
            let diagonal = -norm.copysign(row[0]);
            let head = core::mem::replace(&mut row[0], diagonal) - diagonal;
            // With its head at 1, the normal has no unit, and no product leaves the range.
            let (shrink, weight) = (1.0 / head, head / diagonal);
            for entries in normal.as_chunks_mut::<LANES>().0 {
                *entries = (f64x8::simd_from(simd, *entries) * shrink).into();
            }
            for (top, column) in row[1..].iter_mut().zip(later.chunks_exact_mut(stride)) {
                let factor = (*top + dot(simd, normal, column)) * weight;
                *top += factor;
                for (entries, normal) in column.as_chunks_mut::<LANES>().0.iter_mut().zip(normal.as_chunks::<LANES>().0) {
                    *entries = f64x8::simd_from(simd, *normal).mul_add(factor, f64x8::simd_from(simd, *entries)).into();
                }
            }
        });
    }

    /// Makes this Cholesky's factor of AᵀA + `extra`, for the factor `base` of A.
    /// Returns false at a pivot that is no more than the share `least` of its diagonal entry.
    pub(crate) fn factor_sum(&mut self, base: &Self, extra: &[f64], least: f64) -> bool {
        let order = base.order;
        self.clear(order);
        for i in 0..order {
            let (above, row) = self.entries.split_at_mut(i * order);
            let row = &mut row[i..order];
            row.copy_from_slice(&extra[i * order..][i..order]);
            (0..=i).for_each(|k| vector::axpby(row, 1.0, base.get(k, i), &base.row(k)[i - k..]));
            let diagonal = row[0];
            above.chunks_exact(order).for_each(|earlier| vector::axpby(row, 1.0, -earlier[i], &earlier[i..]));
            if !(row[0] > least * diagonal.abs()) {
                return false;
            }
            vector::scale(row, 1.0 / Float::sqrt(row[0]));
        }
        true
    }

    /// ‖Rv‖².
    pub(crate) fn quadratic_form(&self, v: &[f64]) -> f64 {
        (0..self.order).map(|i| vector::dot(self.row(i), &v[i..]).powi(2)).sum()
    }

    /// `out += weight·RᵀRv`.
    pub(crate) fn add_product(&self, weight: f64, v: &[f64], out: &mut [f64]) {
        for i in 0..self.order {
            vector::axpby(&mut out[i..], 1.0, weight * vector::dot(self.row(i), &v[i..]), self.row(i));
        }
    }

    /// `v = R⁻ᵀv`.
    pub(crate) fn solve_transposed(&self, v: &mut [f64]) {
        for i in 0..self.order {
            let (row, (solved, rest)) = (self.row(i), v.split_at_mut(i + 1));
            solved[i] /= row[0];
            vector::axpby(rest, 1.0, -solved[i], &row[1..]);
        }
    }

    /// `v = (RᵀR)⁻¹v`.
    pub(crate) fn solve(&self, v: &mut [f64]) {
        self.solve_transposed(v);
        self.solve_upper(v);
    }

    /// `v = R⁻¹v`.
    pub(crate) fn solve_upper(&self, v: &mut [f64]) {
        for i in (0..self.order).rev() {
            let row = self.row(i);
            v[i] = (v[i] - vector::dot(&row[1..], &v[i + 1..])) / row[0];
        }
    }
}
