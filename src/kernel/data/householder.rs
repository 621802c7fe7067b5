//! The factor R of Z = QR, a tile at a time. It keeps the digits that forming ZᵀZ would lose.

use super::gram::roots;
use super::lines::{LANES, load};
use super::panels::{Packed, Panels};
use super::triangle::Triangle;
use super::{Rows, Units, reduce, square_pieces, tiles};
use crate::kernel::vectorized;
use alloc::{vec, vec::Vec};
use core::ops::Range;
use fearless_simd::{f64x8, prelude::*};

/// Rows in a [`Slab`].
pub(super) const ROWS: usize = 128;
/// Entries are of order 1, so a column with less than this sum of squares is rounding error many times over.
const NEGLIGIBLE: f64 = 1e-200;
/// Columns that stay in the first-level cache while all the reflections before them are applied.
const BLOCK: usize = 24;

/// One column of a [`Slab`], on whole cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Strip(pub(super) [f64; ROWS]);

/// A tile stored by columns, with a last column for the intercept. Rows beyond the data are zero.
pub(super) struct Slab {
    panels: Panels<f64>,
    pub(super) columns: Vec<Strip>,
}

impl Slab {
    pub(super) fn new(x: &dyn Rows) -> Self {
        Self { panels: Panels::new(ROWS, x.columns()), columns: vec![Strip([0.0; ROWS]); x.columns() + 1] }
    }

    /// Reads one row for each factor, from `first` on. `units.scale` ends with the intercept's.
    pub(super) fn read(&mut self, x: &dyn Rows, first: usize, factors: &[f64], units: Units) {
        x.pack(first, factors, units, Packed::Double(&mut self.panels));
        for (j, column) in self.columns.iter_mut().enumerate() {
            let (used, unused) = column.0.split_at_mut(factors.len());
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
fn dot<S: Simd>(simd: S, a: &Strip, b: &Strip) -> f64 {
    let (a, b, mut sums) = (a.0.as_chunks::<LANES>().0, b.0.as_chunks::<LANES>().0, [f64x8::splat(simd, 0.0); 4]);
    for at in 0..ROWS / LANES {
        sums[at % 4] = load(simd, &a[at]).mul_add(load(simd, &b[at]), sums[at % 4]);
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}

/// The reflection that folds into `top` a column with this sum of squares, unless that is negligible.
fn reflection(top: &mut f64, squares: f64) -> Option<(f64, f64)> {
    (squares > NEGLIGIBLE).then(|| {
        let diagonal = -(*top * *top + squares).sqrt().copysign(*top);
        let head = core::mem::replace(top, diagonal) - diagonal;
        (head, (diagonal * head).recip())
    })
}

impl Triangle {
    /// Makes this the factor of itself stacked on the rows of `columns`, which it destroys.
    fn absorb(&mut self, columns: &mut [Strip]) {
        // Column j stays as the tail of the j-th reflection's normal. These are its head, and -2 over its square.
        let mut reflections: Vec<Option<(f64, f64)>> = Vec::with_capacity(columns.len());
        vectorized!(simd => for block in tiles(0..columns.len(), BLOCK) {
            for j in 0..block.end {
                let (done, later) = columns[..block.end].split_at_mut(j + 1);
                let (normal, row) = (done[j], self.row_mut(j));
                if j >= block.start {
                    reflections.push(reflection(&mut row[0], dot(simd, &normal, &normal)));
                }
                let Some((head, inverse)) = reflections[j] else { continue };
                let skipped = block.start.saturating_sub(j + 1);
                for (top, column) in row[1 + skipped..].iter_mut().zip(&mut later[skipped..]) {
                    let factor = (head * *top + dot(simd, &normal, column)) * inverse;
                    *top += factor * head;
                    for (entries, normal) in column.0.as_chunks_mut::<LANES>().0.iter_mut().zip(normal.0.as_chunks().0) {
                        *entries = load::<_, f64>(simd, normal).mul_add(factor, load(simd, entries)).into();
                    }
                }
            }
        });
    }

    /// Makes this the factor of itself stacked on `count` rows, given by their entries.
    pub(crate) fn stack(&mut self, count: usize, entry: &dyn Fn(usize, usize) -> f64) {
        let mut columns = vec![Strip([0.0; ROWS]); self.order()];
        for rows in tiles(0..count, ROWS) {
            for (j, column) in columns.iter_mut().enumerate() {
                column.0.fill(0.0);
                column.0.iter_mut().zip(rows.clone()).for_each(|(out, i)| *out = entry(i, j));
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
    reduce(0..x.rows(), square_pieces(x, x.rows(), order), &piece, Triangle::stacked)
}

/// The rows whose factor [`factor`] is, stored by columns. With fewer rows than columns they are the smaller of the two.
pub(crate) fn copy(x: &dyn Rows, weights: Option<&[f64]>, share: f64, units: Units) -> Vec<f64> {
    let (mut slab, mut buffer, mut copy) = (Slab::new(x), [0.0; ROWS], vec![0.0; x.rows() * (x.columns() + 1)]);
    for tile in tiles(0..x.rows(), ROWS) {
        slab.read(x, tile.start, roots(weights, share, tile.clone(), &mut buffer), units);
        for (out, column) in copy.chunks_mut(x.rows()).zip(&slab.columns) {
            out[tile.clone()].copy_from_slice(&column.0[..tile.len()]);
        }
    }
    copy
}
