//! ZᵀWZ for centred and scaled data Z, without ever holding more than a tile of Z.
//!
//! A general matrix product would do twice the work, and copy each tile once more.

use super::panels::{Lane, Panels};
use super::triangle::Triangle;
use super::{Rows, TILE, Units, reduce, square_pieces, tiles, weights_of};
use crate::kernel::vectorized;
use alloc::{vec, vec::Vec};
use core::ops::Range;

/// Rows in a tile. Three panels of it stay in the first-level cache, and sums of `f32` are widened this often.
const ROWS: usize = 192;

/// Writes `√(weight·share)` for the given rows to the start of `buffer`, and returns that part.
pub(super) fn roots<'b>(weights: Option<&[f64]>, share: f64, rows: Range<usize>, buffer: &'b mut [f64]) -> &'b [f64] {
    let roots = &mut buffer[..rows.len()];
    match weights {
        None => roots.fill(share.sqrt()),
        Some(_) => roots.iter_mut().zip(weights_of(weights, rows)).for_each(|(root, w)| *root = (w * share).sqrt()),
    }
    roots
}

/// Writes one number for each of some rows.
pub(crate) type Targets<'a> = &'a (dyn Fn(Range<usize>, &mut [f64]) + Sync);

/// Σᵢ share·wᵢzᵢzᵢᵀ with products in `U`, and a last row and column of zeros for the intercept.
pub(crate) fn gram<U: Lane>(x: &dyn Rows, weights: Option<&[f64]>, share: f64, units: Units) -> Triangle {
    bordered_gram::<U>(x, weights, share, units, None)
}

/// [`gram`], whose last column holds Σᵢ share·wᵢtᵢzᵢ if there are `targets` t. They take no further read of the data.
pub(crate) fn bordered_gram<U: Lane>(
    x: &dyn Rows,
    weights: Option<&[f64]>,
    share: f64,
    units: Units,
    targets: Option<Targets>,
) -> Triangle {
    let columns = x.columns();
    let piece = |rows: Range<usize>| {
        let (mut panels, mut buffer) = (Panels::<U>::new(ROWS.min(rows.len()), columns), [0.0; TILE]);
        let (mut sum, mut read, mut weighted) = (Triangle::zeros(columns + 1), [0.0; ROWS], [U::zero(); ROWS]);
        for tile in tiles(rows, ROWS) {
            let roots = roots(weights, share, tile.clone(), &mut buffer);
            x.pack(tile.start, roots, units, U::packed(&mut panels));
            panels.add_products(tile.len(), 0, 1.0, &mut sum, x.rows_after(tile.end - 1, ROWS));
            if let Some(targets) = targets {
                targets(tile.clone(), &mut read[..tile.len()]);
                weighted.iter_mut().zip(read.iter().zip(roots)).for_each(|(out, (t, root))| *out = U::narrow(t * root));
                panels.add_combination(&weighted[..tile.len()], &mut sum);
            }
        }
        sum
    };
    reduce(0..x.rows(), square_pieces(x, x.rows(), columns), &piece, Triangle::plus)
}

/// ZZᵀ for the data Z in these units: the product of each row with each other.
pub(crate) fn row_products(x: &dyn Rows, units: Units) -> Triangle {
    let (rows, zeros, ones) = (x.rows(), vec![0.0; x.rows()], vec![1.0; x.rows()]);
    let piece = |columns: Range<usize>| {
        let (mut panels, mut sum) = (Panels::<f64>::new(ROWS.min(columns.len()), rows), Triangle::zeros(rows));
        for tile in tiles(columns, ROWS) {
            let mut copies = x.read_columns(&tile.clone().collect::<Vec<usize>>());
            vectorized!(simd => for (k, (copy, j)) in copies.iter_mut().zip(tile.clone()).enumerate() {
                let centre = units.centre[j];
                copy.iter_mut().for_each(|entry| *entry -= centre);
                panels.write_rows(simd, k, [copy], [units.scale[j]], Units { centre: &zeros, scale: &ones });
            });
            panels.add_products(tile.len(), 0, 1.0, &mut sum, None);
        }
        sum
    };
    reduce(0..x.columns(), square_pieces(x, x.columns(), rows), &piece, Triangle::plus)
}
