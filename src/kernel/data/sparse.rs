//! Sparse rows. A pass costs O(non-zeros + columns).

use super::columns::SparseColumns;
use super::moments::{Sums, terms};
use super::panels::{Lane, Packed, Panels};
use super::{Pick, Rows, TILE, Units};
use crate::parameters::Scalar;
use alloc::{borrow::Cow, boxed::Box, vec, vec::Vec};
use nalgebra_sparse::CsrMatrix;

#[derive(Clone, Debug)]
pub(crate) struct Sparse<'a, T: Scalar> {
    matrix: Cow<'a, CsrMatrix<T>>,
    gaps: Vec<bool>,
    /// Whether some column is stored in every row. It may be a timestamp, so it is centred entry by entry.
    has_full_column: bool,
}

impl<'a, T: Scalar> Sparse<'a, T> {
    pub(crate) fn new(matrix: Cow<'a, CsrMatrix<T>>) -> Self {
        let mut full = matrix.get_row(0).map(|row| row.col_indices().to_vec()).unwrap_or_default();
        for row in matrix.row_iter() {
            full.retain(|j| row.col_indices().binary_search(j).is_ok());
            if full.is_empty() {
                break;
            }
        }
        let mut gaps = vec![true; matrix.ncols()];
        full.iter().for_each(|&j| gaps[j] = false);
        Self { matrix, gaps, has_full_column: !full.is_empty() }
    }

    /// [`row`](Self::row), less the centres of the full columns.
    #[inline(always)]
    fn centred_row(&self, i: usize, centre: &[f64]) -> impl Iterator<Item = (usize, f64)> {
        let is_centred = |j: usize| self.has_full_column && !self.gaps[j];
        self.row(i).map(move |(j, entry)| (j, if is_centred(j) { entry - centre[j] } else { entry }))
    }

    /// The column and value of each stored entry of row `i`.
    #[inline(always)]
    fn row(&self, i: usize) -> impl Iterator<Item = (usize, f64)> {
        let (offsets, columns, values) = self.matrix.csr_data();
        let span = offsets[i]..offsets[i + 1];
        columns[span.clone()].iter().zip(&values[span]).map(|(&j, value)| (j, value.widen()))
    }

    /// For each column, its place among `columns`.
    fn places(&self, columns: &[usize]) -> Vec<Option<usize>> {
        let mut places = vec![None; self.columns()];
        columns.iter().enumerate().for_each(|(k, &j)| places[j] = Some(k));
        places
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
        self.matrix.nrows()
    }

    fn columns(&self) -> usize {
        self.matrix.ncols()
    }

    fn stored(&self) -> usize {
        self.matrix.nnz()
    }

    fn tile_rows(&self) -> usize {
        TILE / 4
    }

    fn gaps(&self) -> Option<&[bool]> {
        Some(&self.gaps)
    }

    fn add_scores(&self, pick: &Pick, centre: &[f64], coefficients: &[f64], scores: &mut [f64]) {
        if !self.has_full_column {
            let product = |i: usize| self.row(i).map(|(j, entry)| entry * coefficients[j]).sum::<f64>();
            return scores.iter_mut().enumerate().for_each(|(k, score)| *score += product(pick.row(k)));
        }
        for (k, score) in scores.iter_mut().enumerate() {
            *score += self.centred_row(pick.row(k), centre).map(|(j, entry)| entry * coefficients[j]).sum::<f64>();
        }
    }

    fn add_gradient(&self, pick: &Pick, centre: &[f64], slopes: &[f64], gradient: &mut [f64]) {
        for (k, slope) in slopes.iter().enumerate() {
            if self.has_full_column {
                self.centred_row(pick.row(k), centre).for_each(|(j, entry)| gradient[j] += slope * entry);
            } else {
                self.row(pick.row(k)).for_each(|(j, entry)| gradient[j] += slope * entry);
            }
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

    fn read_columns(&self, columns: &[usize]) -> Vec<Vec<f64>> {
        let (mut copies, places) = (vec![vec![0.0; self.rows()]; columns.len()], self.places(columns));
        for i in 0..self.rows() {
            self.row(i).filter_map(|(j, entry)| Some((places[j]?, entry))).for_each(|(k, entry)| copies[k][i] = entry);
        }
        copies
    }

    fn select(&self, columns: &[usize]) -> Box<dyn Rows> {
        let places = self.places(columns);
        let (starts, kept, values) = self.matrix.filter(|_, j, _| places[j].is_some()).disassemble();
        let kept = kept.into_iter().filter_map(|j| places[j]).collect();
        let matrix = CsrMatrix::try_from_csr_data(self.rows(), columns.len(), starts, kept, values);
        Box::new(Sparse::new(Cow::Owned(matrix.expect("the columns are in order"))))
    }

    fn to_sparse_columns(&self) -> Option<SparseColumns> {
        let count = u32::try_from(self.rows()).ok()?;
        let mut starts = vec![0; self.columns() + 1];
        self.matrix.col_indices().iter().for_each(|&j| starts[j + 1] += 1);
        (0..self.columns()).for_each(|j| starts[j + 1] += starts[j]);
        let (mut next, mut rows, mut values) = (starts.clone(), vec![0; self.stored()], vec![0.0; self.stored()]);
        for i in 0..count {
            for (j, entry) in self.row(i as usize) {
                (rows[next[j]], values[next[j]]) = (i, entry);
                next[j] += 1;
            }
        }
        Some(SparseColumns { starts, rows, values })
    }

    fn find_non_finite(&self) -> Option<(usize, usize, f64)> {
        self.matrix.triplet_iter().map(|(i, j, entry)| (i, j, entry.widen())).find(|found| !found.2.is_finite())
    }
}
