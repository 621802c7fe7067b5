//! Sparse rows. A pass costs O(non-zeros + columns).

use super::gram::{Lane, Panels};
use super::moments::{Sums, terms};
use super::{Packed, Pick, Rows, TILE, Units};
use crate::parameters::Scalar;
use nalgebra_sparse::CsrMatrix;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sparse<'a, T>(pub(crate) &'a CsrMatrix<T>);

impl<T: Scalar> Sparse<'_, T> {
    /// The column and value of each stored entry of row `i`.
    #[inline(always)]
    fn row(&self, i: usize) -> impl Iterator<Item = (usize, f64)> {
        let (offsets, columns, values) = self.0.csr_data();
        let span = offsets[i]..offsets[i + 1];
        columns[span.clone()].iter().zip(&values[span]).map(|(&j, value)| (j, value.widen()))
    }

    fn pack_as<U: Lane>(&self, first: usize, factors: &[f64], units: Units, panels: &mut Panels<U>) {
        let convert =
            |j: usize, entry: f64, factor: f64| U::narrow((entry - units.centre[j]) * factor * units.scale[j]);
        for j in 0..self.columns() {
            panels.column_mut(j).zip(factors).for_each(|(out, &factor)| *out = convert(j, 0.0, factor));
        }
        for (i, &factor) in factors.iter().enumerate() {
            self.row(first + i).for_each(|(j, entry)| *panels.entry_mut(i, j) = convert(j, entry, factor));
        }
    }
}

impl<T: Scalar> Rows for Sparse<'_, T> {
    fn rows(&self) -> usize {
        self.0.nrows()
    }

    fn columns(&self) -> usize {
        self.0.ncols()
    }

    fn stored(&self) -> usize {
        self.0.nnz()
    }

    fn tile_rows(&self) -> usize {
        TILE / 4
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn add_scores(&self, pick: &Pick, _: &[f64], coefficients: &[f64], scores: &mut [f64]) {
        for (k, score) in scores.iter_mut().enumerate() {
            *score += self.row(pick.row(k)).map(|(j, entry)| entry * coefficients[j]).sum::<f64>();
        }
    }

    fn add_gradient(&self, pick: &Pick, _: &[f64], slopes: &[f64], gradient: &mut [f64]) {
        for (k, slope) in slopes.iter().enumerate() {
            self.row(pick.row(k)).for_each(|(j, entry)| gradient[j] += slope * entry);
        }
    }

    fn add_moments(&self, first: usize, weights: &[f64], units: Units, sums: &mut Sums) {
        for (i, &weight) in weights.iter().enumerate() {
            for (j, entry) in self.row(first + i) {
                let deviation = entry - units.centre[j];
                sums.add(j, terms([0.0; 3], deviation, deviation.abs(), weight, units.scale[j]));
                sums.stored[j].see(weight);
            }
        }
    }

    fn pack(&self, first: usize, factors: &[f64], units: Units, out: Packed) {
        match out {
            Packed::Single(panels) => self.pack_as(first, factors, units, panels),
            Packed::Double(panels) => self.pack_as(first, factors, units, panels),
        }
    }

    fn find_non_finite(&self) -> Option<(usize, usize, f64)> {
        self.0.triplet_iter().map(|(i, j, entry)| (i, j, entry.widen())).find(|found| !found.2.is_finite())
    }
}
