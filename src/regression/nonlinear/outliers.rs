//! Targets so far off that, under a robust loss, the rounding of their terms would hide all the others.
//!
//! Out there the loss is straight, so a nearer target pulls exactly as hard, and has the same minimum.

use super::model::Model;
use super::rows::Rows;
use crate::error::Result;
use crate::objective::{Context, Detail};
use crate::regression::loss::{Family, Loss};
use alloc::vec::Vec;

/// A target is brought in to the first of these multiples of the median residual at which the loss is straight.
const REACHES: [f64; 3] = [1e2, 1e6, 1e10];
/// That is worth another search if it shrinks the value by this factor.
const WORTHWHILE: f64 = 1e2;

/// Targets to fit in place of the true ones, and what that takes off the value.
pub(super) struct StandIn {
    pub(super) targets: Vec<f64>,
    pub(super) offset: f64,
}

impl<P, const N: usize, X, M: Model<X, N>, L: Loss> Rows<'_, P, N, X, M, L> {
    /// What to fit from `parameters`, unless the `present` targets will do there.
    pub(super) fn stand_in(
        &self,
        parameters: &[f64; N],
        present: &[f64],
        context: &mut Context<'_, f64>,
    ) -> Result<Option<StandIn>> {
        if self.loss.family() == Family::Squared {
            return Ok(None);
        }
        let mut fitted = Vec::new();
        self.visit((parameters, Detail::Value), context, |i, value, _| fitted.push((i, value)))?;
        let mut distances: Vec<f64> =
            fitted.iter().map(|&(i, value)| (value - self.targets[i]).abs() / self.deviation(i)).collect();
        distances.sort_by(f64::total_cmp);
        // Rows that are fitted exactly say nothing of the scale.
        let median = distances[distances.len() / 2..].iter().copied().find(|&distance| distance > 0.0).unwrap_or(0.0);
        let (mut targets, mut sums, mut is_faithful) = (self.targets.to_vec(), [0.0; 3], true);
        for (i, value) in fitted {
            let (deviation, truth) = (self.deviation(i), self.targets[i]);
            let loss = |target: f64| self.loss.value_and_derivative(value / deviation, target / deviation);
            let nearer = REACHES
                .map(|reach| truth.min(value + reach * median * deviation).max(value - reach * median * deviation));
            targets[i] = nearer.into_iter().find(|&target| loss(target).1 == loss(truth).1).unwrap_or(truth);
            is_faithful &= present[i] == truth || loss(present[i]).1 == loss(truth).1;
            for (sum, target) in sums.iter_mut().zip([truth, present[i], targets[i]]) {
                *sum += self.weight(i) * loss(target).0;
            }
        }
        let [true_value, present_value, value] = sums;
        let is_better = !is_faithful || present_value.abs() > WORTHWHILE * value.abs();
        Ok(is_better.then_some(StandIn { targets, offset: true_value - value }))
    }
}
