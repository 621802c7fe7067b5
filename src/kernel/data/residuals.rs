//! The least-squares gradient in double-double arithmetic.

use super::double::Double;
use super::householder::{ROWS, Slab, Strip};
use super::lines::LANES;
use super::pass::Samples;
use super::{Pick, Units, pieces, reduce, tiles, weights_of};
use crate::kernel::vectorized;
use alloc::{vec, vec::Vec};
use core::ops::Range;

/// `N` of them, with the highs apart from the lows, so that a loop over them vectorizes.
#[derive(Clone, Copy)]
struct Doubles<const N: usize> {
    high: [f64; N],
    low: [f64; N],
}

impl<const N: usize> Doubles<N> {
    const ZERO: Self = Self { high: [0.0; N], low: [0.0; N] };

    #[inline(always)]
    fn get(&self, i: usize) -> Double {
        Double { high: self.high[i], low: self.low[i] }
    }

    #[inline(always)]
    fn set(&mut self, i: usize, value: Double) {
        (self.high[i], self.low[i]) = (value.high, value.low);
    }
}

/// Adds each of `other` to the sum of the same index.
fn add_all(mut sums: Vec<Double>, other: Vec<Double>) -> Vec<Double> {
    sums.iter_mut().zip(other).for_each(|(sum, other)| *sum = sum.plus(other));
    sums
}

/// Σ wᵢrᵢxᵢⱼ for each column j, then Σ wᵢrᵢ, then Σ wᵢrᵢ², for the residuals r = X·coefficients + intercept + offsets - y.
/// `line` is the coefficients and then the intercept. Nothing is centred, because that would round the data.
pub(crate) fn residual_sums(samples: &Samples, line: &[Double]) -> Vec<Double> {
    let (x, zeros, ones) = (samples.x, vec![0.0; line.len()], vec![1.0; line.len()]);
    let piece = |rows: Range<usize>| {
        let (mut slab, mut sums) = (Slab::new(x), vec![Doubles::<LANES>::ZERO; line.len() + 1]);
        for tile in tiles(rows, ROWS) {
            let (mut residuals, mut weights) = (Doubles::ZERO, [0.0; ROWS]);
            slab.read(x, tile.start, weights_of(None, tile.clone()), Units { centre: &zeros, scale: &ones });
            samples.y.read(&Pick::Range(tile.clone()), -samples.y_scale, &mut residuals.high);
            for (i, offset) in samples.offsets.map_or(&[][..], |offsets| &offsets[tile.clone()]).iter().enumerate() {
                residuals.set(i, Double::sum(residuals.high[i], samples.y_scale * offset));
            }
            weights[..tile.len()].copy_from_slice(weights_of(samples.weights, tile));
            vectorized!(_ => add_slab(&slab.columns, line, &weights, residuals, &mut sums));
        }
        sums.iter().map(|lanes| (0..LANES).map(|lane| lanes.get(lane)).fold(Double::default(), Double::plus)).collect()
    };
    reduce(0..x.rows(), pieces(x, x.rows(), line.len()), &piece, add_all)
}

#[inline(always)]
fn add_slab(
    columns: &[Strip],
    line: &[Double],
    weights: &[f64; ROWS],
    mut residuals: Doubles<ROWS>,
    sums: &mut [Doubles<LANES>],
) {
    for (Strip(column), &coefficient) in columns.iter().zip(line) {
        for i in 0..ROWS {
            residuals.set(i, residuals.get(i).plus(coefficient.times(column[i])));
        }
    }
    let mut unweighted = [0.0; ROWS];
    for i in 0..ROWS {
        let residual = Double::sum(residuals.high[i], residuals.low[i]);
        unweighted[i] = residual.high;
        residuals.set(i, residual.times(weights[i]));
    }
    for (j, sum) in sums.iter_mut().enumerate() {
        let (column, mut lanes) = (columns.get(j).map_or(&unweighted, |strip| &strip.0), *sum);
        for first in 0..ROWS / LANES {
            for lane in 0..LANES {
                let i = first * LANES + lane;
                lanes.set(lane, lanes.get(lane).plus(residuals.get(i).times(column[i])));
            }
        }
        *sum = lanes;
    }
}
