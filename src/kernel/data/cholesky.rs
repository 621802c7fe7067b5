//! The blocked Cholesky factorization.

use super::lines::Tile;
use super::panels::Panels;
use super::tiles;
use super::triangle::Triangle;
use crate::kernel::{vector, vectorized};

/// Rows that are factored together, so that the rest of the matrix is updated by one matrix product.
const BLOCK: usize = 32;

impl Triangle {
    /// The Cholesky factor, or `None` at a pivot of `least` or less.
    ///
    /// nalgebra's is not blocked, and on a thousand columns it would take longer than the rest of a fit.
    pub(crate) fn cholesky(mut self, least: f64) -> Option<Self> {
        let (order, stride) = (self.order(), self.stride());
        let mut panels = Panels::<f64>::new(BLOCK, if order > BLOCK { order } else { 0 });
        for block in tiles(0..order, BLOCK) {
            for i in block.clone() {
                let (above, row) = self.storage_mut().split_at_mut(i * stride);
                let row = &mut row[i..order];
                let earlier = |k: usize| &above[(block.start + k) * stride + i..];
                let factors = &mut [0.0; BLOCK][..i - block.start];
                factors.iter_mut().enumerate().for_each(|(k, factor)| *factor = -earlier(k)[0]);
                let tile = Tile::<_, false> { line: earlier, centre: &[0.0; BLOCK], extent: factors.len() };
                vectorized!(simd => tile.add_combination(simd, factors, row));
                let pivot = Some(row[0]).filter(|&pivot| pivot > least)?;
                vector::scale(row, pivot.sqrt().recip());
            }
            if block.end < order {
                let entries = self.storage_mut();
                for j in block.end..order {
                    panels.column_mut(j).zip(block.clone()).for_each(|(out, i)| *out = entries[i * stride + j]);
                }
                panels.add_products(BLOCK, block.end, -1.0, &mut self, None);
            }
        }
        Some(self)
    }
}
