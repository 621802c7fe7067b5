//! The weighted mean and standard deviation of each column, in one pass and at any scale.

use super::{Pick, Rows, TILE, Units, pieces, reduce, tiles, weights_of};
use alloc::{vec, vec::Vec};
use core::ops::{Add, Mul};

/// Where the sum of absolute deviations is in this range, their squares neither overflow nor vanish.
const SAFE: core::ops::Range<f64> = 1e-100..1e100;

#[derive(Clone, Debug)]
pub(crate) struct Moments {
    /// The sum of the weights.
    pub(crate) weight: f64,
    pub(crate) mean: Vec<f64>,
    /// About the mean, without Bessel's correction. It is exactly 0 for a constant column.
    pub(crate) deviation: Vec<f64>,
}

/// A count of the rows that have any weight, and their weight.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Coverage {
    rows: usize,
    weight: f64,
}

impl Coverage {
    fn of(rows: usize, weights: Option<&[f64]>) -> Self {
        let Some(weights) = weights else { return Self { rows, weight: rows as f64 } };
        let mut all = Self::default();
        weights.iter().for_each(|&weight| all.see(weight));
        all
    }

    #[inline(always)]
    pub(super) fn see(&mut self, weight: f64) {
        self.absorb(Self { rows: usize::from(weight > 0.0), weight });
    }

    #[inline(always)]
    fn absorb(&mut self, other: Self) {
        (self.rows, self.weight) = (self.rows + other.rows, self.weight + other.weight);
    }
}

/// The running [`terms`] of each column.
#[derive(Debug)]
pub(crate) struct Sums {
    pub(super) totals: [Vec<f64>; 3],
    /// For sparse rows: where each column has a stored entry.
    pub(super) stored: Vec<Coverage>,
}

/// Adds wd, w|d| and w(sd)² to `totals`, for a deviation d, a weight w and a scale s.
#[inline(always)]
pub(super) fn terms<V>(totals: [V; 3], deviation: V, magnitude: V, weight: V, scale: V) -> [V; 3]
where
    V: Copy + Add<Output = V> + Mul<Output = V>,
{
    let weighted = weight * deviation;
    [totals[0] + weighted, totals[1] + weight * magnitude, totals[2] + (weighted * scale) * (deviation * scale)]
}

impl Sums {
    #[inline(always)]
    pub(super) fn add(&mut self, column: usize, totals: [f64; 3]) {
        self.totals.iter_mut().zip(totals).for_each(|(sums, total)| sums[column] += total);
    }

    fn merge(mut self, other: Self) -> Self {
        for j in 0..other.totals[0].len() {
            self.add(j, other.totals.each_ref().map(|sums| sums[j]));
        }
        self.stored.iter_mut().zip(other.stored).for_each(|(mine, theirs)| mine.absorb(theirs));
        self
    }

    fn of(x: &dyn Rows, weights: Option<&[f64]>, units: Units, all: Coverage) -> Self {
        let columns = x.columns();
        let piece = |rows| {
            let stored = vec![Coverage::default(); if x.gaps().is_some() { columns } else { 0 }];
            let mut sums = Self { totals: core::array::from_fn(|_| vec![0.0; columns]), stored };
            for tile in tiles(rows, TILE) {
                x.add_moments(tile.start, weights_of(weights, tile), units, &mut sums);
            }
            sums
        };
        let mut sums = reduce(0..x.rows(), pieces(x, x.rows(), 4 * columns), &piece, Self::merge);
        for (j, stored) in core::mem::take(&mut sums.stored).into_iter().enumerate() {
            if stored.rows < all.rows {
                let (deviation, zeros) = (-units.centre[j], (all.weight - stored.weight).max(0.0));
                sums.add(j, terms([0.0; 3], deviation, deviation.abs(), zeros, units.scale[j]));
            }
        }
        sums
    }
}

/// Σᵢ wᵢ|xᵢⱼ - centreⱼ| for each column j, and then Σᵢ wᵢ.
pub(crate) fn absolute_sums(x: &dyn Rows, weights: &[f64], centre: &[f64]) -> Vec<f64> {
    let (all, zeros) = (Coverage::of(x.rows(), Some(weights)), vec![0.0; x.columns()]);
    let [_, mut sums, _] = Sums::of(x, Some(weights), Units { centre, scale: &zeros }, all).totals;
    sums.push(all.weight);
    sums
}

impl Moments {
    /// A column with an entry that is not finite gets figures that are not finite.
    pub(crate) fn of(x: &dyn Rows, weights: Option<&[f64]>) -> Self {
        let columns = x.columns();
        let all = Coverage::of(x.rows(), weights);
        let heavier =
            |most: (usize, f64), (i, &weight): (usize, &f64)| if weight > most.1 { (i, weight) } else { most };
        let heaviest = weights.unwrap_or_default().iter().enumerate().fold((0, 0.0), heavier);
        let (mut mean, mut deviation) = (vec![0.0; columns], vec![0.0; columns]);
        if all.rows == 0 {
            return Self { weight: 0.0, mean, deviation };
        }
        // The heaviest row lies within √n standard deviations of the mean, so sums about it cancel few digits.
        x.add_gradient(&Pick::Range(heaviest.0..heaviest.0 + 1), &deviation, &[1.0], &mut mean);
        let mut scale = vec![1.0; columns];
        let mut sums = Sums::of(x, weights, Units { centre: &mean, scale: &scale }, all);
        let is_extreme = |spread: &f64| spread.is_normal() && !SAFE.contains(spread);
        if sums.totals[1].iter().any(is_extreme) {
            scale = sums.totals[1].iter().map(|spread| if is_extreme(spread) { spread.recip() } else { 1.0 }).collect();
            sums = Sums::of(x, weights, Units { centre: &mean, scale: &scale }, all);
        }
        for j in 0..columns {
            let [shift, _, squares] = sums.totals.each_ref().map(|sums| sums[j] / all.weight);
            mean[j] += shift;
            deviation[j] = (squares - (shift * scale[j]).powi(2)).abs().sqrt() / scale[j];
        }
        Self { weight: all.weight, mean, deviation }
    }

    /// The moments of the rows of both.
    pub(crate) fn merge(mut self, other: Self) -> Self {
        if self.weight == 0.0 {
            return other;
        }
        let weight = self.weight + other.weight;
        let [mine, theirs] = [self.weight / weight, other.weight / weight];
        for j in 0..self.mean.len() {
            let gap = other.mean[j] - self.mean[j];
            let within = (mine.sqrt() * self.deviation[j]).hypot(theirs.sqrt() * other.deviation[j]);
            self.deviation[j] = within.hypot((mine * theirs).sqrt() * gap);
            self.mean[j] += theirs * gap;
        }
        Self { weight, ..self }
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.mean.iter().chain(&self.deviation).all(|figure| figure.is_finite())
    }
}
