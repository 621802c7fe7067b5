//! Passes over a data matrix, whose rows are samples. Whatever its scalar, the arithmetic is in `f64`.
//!
//! A layout implements [`Rows`] on one tile at a time, and everything above that is compiled once.

// Only the regression module, which needs `std`, has data.
#![cfg(feature = "std")]

mod cholesky;
pub(crate) mod columns;
mod dense;
pub(crate) mod double;
pub(crate) mod elementary;
pub(crate) mod gram;
pub(crate) mod householder;
mod lines;
pub(crate) mod moments;
pub(crate) mod panels;
pub(crate) mod pass;
mod prefetch;
pub(crate) mod residuals;
pub(crate) mod sample;
#[cfg(feature = "sparse")]
mod sparse;
pub(crate) mod triangle;

pub(crate) use dense::{Dense, is_mostly_zero};
pub(crate) use panels::Units;
pub(crate) use prefetch::prefetch;
#[cfg(feature = "sparse")]
pub(crate) use sparse::Sparse;

use super::join;
use alloc::{boxed::Box, vec::Vec};
use columns::SparseColumns;
use core::ops::Range;
use panels::Packed;
use prefetch::Upcoming;

/// The most rows in a tile. It stays in cache between its scores and its gradient.
pub(crate) const TILE: usize = 512;
/// The least work for one thread, in entries. A pass over it takes about as long as waking a thread does.
const LEAST_WORK: usize = 1 << 18;
const MOST_PIECES: usize = 64;

/// Some of the rows.
#[derive(Clone, Debug)]
pub(crate) enum Pick<'a> {
    Range(Range<usize>),
    Listed(&'a [usize]),
}

impl Pick<'_> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Listed(rows) => rows.len(),
        }
    }

    #[inline(always)]
    fn row(&self, position: usize) -> usize {
        match self {
            Self::Range(range) => range.start + position,
            Self::Listed(rows) => rows[position],
        }
    }

    fn part(&self, positions: Range<usize>) -> Self {
        match self {
            Self::Range(range) => Self::Range(range.start + positions.start..range.start + positions.end),
            Self::Listed(rows) => Self::Listed(&rows[positions]),
        }
    }
}

/// A data matrix. A method that takes rows takes at most one tile of them.
pub(crate) trait Rows: Sync {
    fn rows(&self) -> usize;
    fn columns(&self) -> usize;
    /// How many entries a pass reads.
    fn stored(&self) -> usize;
    /// The best number of rows for a tile, at most [`TILE`].
    fn tile_rows(&self) -> usize;
    /// For sparse rows: which columns lack some entries. Scores and gradients leave their centres to the caller.
    fn gaps(&self) -> Option<&[bool]>;
    /// Starts to fetch these rows.
    fn prefetch(&self, _rows: &[usize]) {}
    /// The memory of the `count` rows after this one, if they are likely to follow it without a gap.
    fn rows_after(&self, _row: usize, _count: usize) -> Option<Upcoming> {
        None
    }
    /// `scores += (X - centre)·coefficients`.
    fn add_scores(&self, pick: &Pick, centre: &[f64], coefficients: &[f64], scores: &mut [f64]);
    /// `gradient += (X - centre)ᵀ·slopes`.
    fn add_gradient(&self, pick: &Pick, centre: &[f64], slopes: &[f64], gradient: &mut [f64]);
    /// Adds [`moments::terms`] of the stored entries in the rows from `first` on, one row for each weight.
    fn add_moments(&self, first: usize, weights: &[f64], units: Units, sums: &mut moments::Sums);
    /// Writes the rows from `first` on in these units, each times its factor.
    fn pack(&self, first: usize, factors: &[f64], units: Units, out: Packed);
    /// A copy of each of these columns, whole.
    fn read_columns(&self, columns: &[usize]) -> Vec<Vec<f64>>;
    /// A copy with only these columns, which are in order. It is sparse if this is.
    fn select(&self, columns: &[usize]) -> Box<dyn Rows>;
    /// For sparse rows: a copy that is stored by columns.
    fn to_sparse_columns(&self) -> Option<SparseColumns> {
        None
    }
    /// The row, column and value of an entry that is NaN or infinite.
    fn find_non_finite(&self) -> Option<(usize, usize, f64)>;
}

/// `range` in consecutive parts of at most `length`.
fn tiles(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(length).map(move |start| start..range.end.min(start + length))
}

/// Into how many pieces to cut `rows` rows of `x`, if each piece needs `private` numbers of its own.
fn pieces(x: &dyn Rows, rows: usize, private: usize) -> usize {
    // A row's loss costs about as much as eight entries.
    let work = rows.saturating_mul(x.stored() / x.rows().max(1) + 8);
    // Less than half a tile would be read in runs that are too short.
    let most = (work / LEAST_WORK.max(4 * private)).min(2 * rows / x.tile_rows()).clamp(1, MOST_PIECES);
    1 << most.ilog2()
}

/// Into how many pieces to cut a sum of `terms` outer products, each piece into a square matrix of its own `order`.
fn square_pieces(x: &dyn Rows, terms: usize, order: usize) -> usize {
    // A second matrix pays for itself long before the data are as large as it is.
    let is_long = terms >= TILE && terms * order * order >= 64 * LEAST_WORK;
    pieces(x, x.rows(), 2 * order * order).max(if is_long { 2 } else { 1 })
}

/// Calls `piece` on `count` parts of `rows`, in parallel, and merges the results pairwise.
fn reduce<R: Send>(
    rows: Range<usize>,
    count: usize,
    piece: &(dyn Fn(Range<usize>) -> R + Sync),
    merge: fn(R, R) -> R,
) -> R {
    if count == 1 {
        return piece(rows);
    }
    let middle = rows.start + rows.len() / 2;
    let (left, right) = join(
        || reduce(rows.start..middle, count / 2, piece, merge),
        || reduce(middle..rows.end, count / 2, piece, merge),
    );
    merge(left, right)
}

/// Calls `piece` on each chunk of `out` with its index from `first` on, in parallel.
fn for_each_chunk<T: Send>(out: &mut [T], length: usize, first: usize, piece: &(dyn Fn(usize, &mut [T]) + Sync)) {
    if out.len() <= length {
        return piece(first, out);
    }
    let half = out.len().div_ceil(length) / 2;
    let (left, right) = out.split_at_mut(half * length);
    join(|| for_each_chunk(left, length, first, piece), || for_each_chunk(right, length, first + half, piece));
}

/// Calls `change` on each of `items` with its index, in parallel if they are many. Each takes about `work` entries.
pub(crate) fn for_each<T: Send>(items: &mut [T], work: usize, change: impl Fn(usize, &mut T) + Sync) {
    let length = LEAST_WORK.div_ceil(work.max(1));
    for_each_chunk(items, length, 0, &|piece, items| {
        items.iter_mut().enumerate().for_each(|(k, item)| change(piece * length + k, item));
    });
}

/// The weights of a tile's rows: all 1 if there are none.
fn weights_of(weights: Option<&[f64]>, rows: Range<usize>) -> &[f64] {
    static ONES: [f64; TILE] = [1.0; TILE];
    weights.map_or(&ONES[..rows.len()], |weights| &weights[rows])
}
