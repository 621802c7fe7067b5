//! The factor R of Z = QR, a tile at a time. It keeps the digits that forming ZᵀZ would lose.

use super::gram::{Panels, roots};
use super::lines::{LANES, load};
use super::triangle::Triangle;
use super::{Packed, Rows, Units, pieces, reduce, tiles};
use crate::kernel::vectorized;
use alloc::{vec, vec::Vec};
use core::ops::Range;
use fearless_simd::{f64x8, prelude::*};

/// Rows in a [`Slab`].
pub(super) const ROWS: usize = 128;
/// Entries are of order 1, so a column with less than this sum of squares is rounding error many times over.
const NEGLIGIBLE: f64 = 1e-200;

/// A tile stored by columns, with a last column for the intercept. Rows beyond the data are zero.
pub(super) struct Slab {
    panels: Panels<f64>,
    pub(super) columns: Vec<[f64; ROWS]>,
}

impl Slab {
    pub(super) fn new(x: &dyn Rows) -> Self {
        Self { panels: Panels::new(ROWS, x.columns()), columns: vec![[0.0; ROWS]; x.columns() + 1] }
    }

    /// Reads one row for each factor, from `first` on. `units.scale` ends with the intercept's.
    pub(super) fn read(&mut self, x: &dyn Rows, first: usize, factors: &[f64], units: Units) {
        x.pack(first, factors, units, Packed::Double(&mut self.panels));
        for (j, column) in self.columns.iter_mut().enumerate() {
            let (used, unused) = column.split_at_mut(factors.len());
            if j < x.columns() {
                used.iter_mut().zip(self.panels.column_mut(j)).for_each(|(out, entry)| *out = *entry);
            } else {
                used.iter_mut().zip(factors).for_each(|(out, factor)| *out = factor * units.scale[j]);
            }
            unused.fill(0.0);
        }
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f64; ROWS], b: &[f64; ROWS]) -> f64 {
    let (a, b, mut sums) = (a.as_chunks::<LANES>().0, b.as_chunks::<LANES>().0, [f64x8::splat(simd, 0.0); 4]);
    for at in 0..ROWS / LANES {
        sums[at % 4] = load(simd, &a[at]).mul_add(load(simd, &b[at]), sums[at % 4]);
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}

impl Triangle {
    /// Makes this the factor of itself stacked on the rows of `columns`, which it destroys.
    fn absorb(&mut self, columns: &mut [[f64; ROWS]]) {
        vectorized!(simd => for j in 0..columns.len() {
            let (v, row) = (columns[j], self.row_mut(j));
            let squares = dot(simd, &v, &v);
            if squares > NEGLIGIBLE {
                let diagonal = -(row[0] * row[0] + squares).sqrt().copysign(row[0]);
                let head = row[0] - diagonal;
                let inverse = (diagonal * head).recip();
                row[0] = diagonal;
                for (top, column) in row[1..].iter_mut().zip(&mut columns[j + 1..]) {
                    let factor = (head * *top + dot(simd, &v, column)) * inverse;
                    *top += factor * head;
                    for (entries, v) in column.as_chunks_mut::<LANES>().0.iter_mut().zip(v.as_chunks().0) {
                        *entries = load::<_, f64>(simd, v).mul_add(factor, load(simd, entries)).into();
                    }
                }
            }
        });
    }

    /// Makes this the factor of itself stacked on `count` rows, given by their entries.
    pub(crate) fn stack(&mut self, count: usize, entry: &dyn Fn(usize, usize) -> f64) {
        let mut columns = vec![[0.0; ROWS]; self.order()];
        for rows in tiles(0..count, ROWS) {
            for (j, column) in columns.iter_mut().enumerate() {
                column.fill(0.0);
                column.iter_mut().zip(rows.clone()).for_each(|(out, i)| *out = entry(i, j));
            }
            self.absorb(&mut columns);
        }
    }

    /// The factor of the rows of both.
    pub(crate) fn stacked(mut self, other: Self) -> Self {
        self.stack(other.order(), &|i, j| other.upper(i, j));
        self
    }

    /// An entry of the triangular matrix.
    pub(crate) fn upper(&self, i: usize, j: usize) -> f64 {
        if j < i { 0.0 } else { self.row(i)[j - i] }
    }
}

/// R with RᵀR = Σᵢ share·wᵢzᵢzᵢᵀ, where z ends with the intercept's entry.
pub(crate) fn factor(x: &dyn Rows, weights: Option<&[f64]>, share: f64, units: Units) -> Triangle {
    let order = x.columns() + 1;
    let piece = |rows: Range<usize>| {
        let (mut slab, mut factor, mut buffer) = (Slab::new(x), Triangle::zeros(order), [0.0; ROWS]);
        for tile in tiles(rows, ROWS) {
            slab.read(x, tile.start, roots(weights, share, tile, &mut buffer), units);
            factor.absorb(&mut slab.columns);
        }
        factor
    };
    reduce(0..x.rows(), pieces(x, x.rows(), 2 * order * order), &piece, Triangle::stacked)
}

/// The rows whose factor [`factor`] is, stored by columns. With fewer rows than columns they are the smaller of the two.
pub(crate) fn copy(x: &dyn Rows, weights: Option<&[f64]>, share: f64, units: Units) -> Vec<f64> {
    let (mut slab, mut buffer, mut copy) = (Slab::new(x), [0.0; ROWS], vec![0.0; x.rows() * (x.columns() + 1)]);
    for tile in tiles(0..x.rows(), ROWS) {
        slab.read(x, tile.start, roots(weights, share, tile.clone(), &mut buffer), units);
        for (out, column) in copy.chunks_mut(x.rows()).zip(&slab.columns) {
            out[tile.clone()].copy_from_slice(&column[..tile.len()]);
        }
    }
    copy
}
