//! The upper triangle of a square matrix: half of a symmetric matrix, or its factor R in A = RᵀR.

use super::columns::{axpy, dot};
use crate::kernel::vector;
use alloc::{vec, vec::Vec};

/// Stored by rows, padded for whole vectors. What lies below the diagonal means nothing.
#[derive(Clone, Debug)]
pub(crate) struct Triangle {
    order: usize,
    stride: usize,
    entries: Vec<f64>,
}

impl Triangle {
    pub(crate) fn zeros(order: usize) -> Self {
        let stride = order.next_multiple_of(16);
        Self { order, stride, entries: vec![0.0; stride * stride] }
    }

    pub(crate) fn order(&self) -> usize {
        self.order
    }

    /// The distance from one row to the next in [`storage_mut`](Self::storage_mut).
    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    /// Row `i`, from the diagonal on.
    #[inline(always)]
    pub(crate) fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.stride..][i..self.order]
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.entries[i * self.stride..][i..self.order]
    }

    /// An entry of the symmetric matrix.
    pub(crate) fn symmetric(&self, i: usize, j: usize) -> f64 {
        self.row(i.min(j))[i.abs_diff(j)]
    }

    /// The product of the symmetric matrix with `v`.
    pub(crate) fn symmetric_product(&self, v: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.order];
        for i in 0..self.order {
            product[i] += dot(self.row(i), &v[i..]);
            axpy(v[i], &self.row(i)[1..], &mut product[i + 1..]);
        }
        product
    }

    /// All the memory, padding included.
    pub(crate) fn storage_mut(&mut self) -> &mut [f64] {
        &mut self.entries
    }

    pub(super) fn plus(mut self, other: Self) -> Self {
        (0..self.order).for_each(|i| vector::axpby(self.row_mut(i), 1.0, 1.0, other.row(i)));
        self
    }

    /// `v = R⁻ᵀv`.
    pub(crate) fn solve_transposed(&self, v: &mut [f64]) {
        for i in 0..self.order {
            let row = self.row(i);
            let solved = v[i] / row[0];
            v[i] = solved;
            if solved != 0.0 {
                vector::axpby(&mut v[i + 1..], 1.0, -solved, &row[1..]);
            }
        }
    }

    /// `v = (RᵀR)⁻¹v`.
    pub(crate) fn solve(&self, v: &mut [f64]) {
        self.solve_transposed(v);
        for i in (0..self.order).rev() {
            let row = self.row(i);
            v[i] = (v[i] - vector::dot(&row[1..], &v[i + 1..])) / row[0];
        }
    }

    /// The least eigenvalue of RᵀR, by inverse iteration. The estimate is too high, seldom by more than a few times.
    pub(crate) fn least_eigenvalue(&self) -> f64 {
        // Sines of squares follow no pattern that data are likely to share.
        let mut v: Vec<f64> = (1..=self.order).map(|i| ((i * i) as f64).sin()).collect();
        for _ in 0..3 {
            let norm = vector::norm(&v);
            vector::scale(&mut v, norm.recip());
            self.solve(&mut v);
        }
        vector::norm(&v).recip()
    }
}
