//! Data without a finite optimum: some change of the line lowers the loss of some rows for ever, and raises none.
//!
//! The descent only suggests such a change. It is then made exact and checked on every row, so a large but finite
//! optimum raises no alarm.

use super::bends::Bends;
use super::factor::Weighting;
use super::frame::Line;
use super::{Frame, Problem};
use crate::error::{Error, Result, fault, require};
use crate::kernel::data::moments::Moments;
use crate::regression::loss::Family;
use alloc::{vec, vec::Vec};

/// A change is worth examining if it harms no row by more than this share of its greatest gain.
const PROMISING: f64 = 0.01;
/// Shares of the greatest gain: what rounding can produce, and what must survive making the change exact.
const ROUNDING: f64 = 1e-12;
const SURVIVING: f64 = 1e-4;
const MOST_ATTEMPTS: usize = 8;
/// A row with this share of the mean curvature is far out on a flat part of its loss.
const FLAT: f64 = 1e-12;

impl Problem<'_> {
    pub(super) fn separated(&self) -> Error {
        let cause = match self.loss.family() {
            Family::Logistic => "the classes separate: the columns predict some or all of the targets perfectly",
            Family::Poisson => "the columns single out a group of rows whose counts are all 0: its log mean is -∞",
            _ => "the columns separate some rows whose loss keeps falling",
        };
        fault!(
            Unbounded,
            "{cause}, so the coefficients grow without end and no finite optimum exists; \
             add a penalty, such as `ridge(1e-4)`"
        )
    }

    /// The intercept is not penalized, so it runs away if all rows pull it the same way.
    pub(super) fn require_finite_intercept(&self) -> Result<()> {
        let (target, is_constant) = (self.targets.mean[0], self.targets.deviation[0] == 0.0);
        let class = if self.loss.family() == Family::Logistic { "there is only one class and " } else { "" };
        require!(
            !(self.settings.has_intercept && is_constant && self.loss.falls_towards(target) != 0.0),
            "every target is {target}, so {class}the intercept has no finite optimum; \
             the data need other targets too"
        );
        Ok(())
    }

    /// Tries the line `after` itself, and the way that it has come from `before`.
    pub(super) fn has_moved_along_separation(&self, before: &Line, after: &Line) -> bool {
        let mut movement = after.clone();
        movement.entries.iter_mut().zip(before.about(&after.centre)).for_each(|(entry, before)| *entry -= before);
        self.can_separate() && [after, &movement].into_iter().any(|change| self.is_nearly_separating(change))
    }

    /// A long step can leave separated rows so far out that they pull no more, and the descent then looks finished.
    pub(super) fn has_leapt_along_separation(&self, line: &Line, bends: &Bends) -> bool {
        let weight = |i: usize| self.samples.weights.map_or(1.0, |weights| weights[i]);
        let is_flat = |i: usize| bends.now[i] < FLAT * bends.mean * weight(i);
        if !self.can_separate() || self.team.largest([f64::from((0..bends.now.len()).any(is_flat))]) == [0.0] {
            return false;
        }
        let mut gains = vec![0.0; bends.now.len()];
        let [gain, _] = self.write_gains(line, &mut gains);
        let pinned = (0..gains.len()).map(|i| f64::from(weight(i) > 0.0 && !is_flat(i))).collect();
        gain > 0.0 && self.separates(line.clone(), pinned, gain)
    }

    fn can_separate(&self) -> bool {
        !(self.settings.is_penalized() || self.is_least_squares())
    }

    fn is_nearly_separating(&self, change: &Line) -> bool {
        let mut gains = vec![0.0; self.samples.x.rows()];
        let [gain, harm] = self.write_gains(change, &mut gains);
        let pinned =
            |gains: Vec<f64>| gains.iter().map(|&own| f64::from(own <= 10.0 * harm + ROUNDING * gain)).collect();
        gain > 0.0 && harm <= PROMISING * gain && self.separates(change.clone(), pinned(gains), gain)
    }

    /// Whether some part of `change` leaves the `pinned` rows alone, which have a weight of 1, and benefits the others.
    /// A row that it does not clearly benefit is pinned too.
    fn separates(&self, mut change: Line, mut pinned: Vec<f64>, first_gain: f64) -> bool {
        let mut gains = vec![0.0; pinned.len()];
        for _ in 0..MOST_ATTEMPTS {
            change = self.leave_alone(change, &pinned);
            self.write_gains(&change, &mut gains);
            let free = gains.iter().zip(&pinned).filter(|(_, pin)| **pin == 0.0);
            let [gain] = self.team.largest([free.fold(0.0, |most, (gain, _)| gain.max(most))]);
            if gain <= SURVIVING * first_gain {
                return false;
            }
            let mut newly_pinned = [0.0];
            for (pin, _) in pinned.iter_mut().zip(&gains).filter(|(pin, own)| **pin == 0.0 && **own <= ROUNDING * gain)
            {
                (*pin, newly_pinned[0]) = (1.0, 1.0);
            }
            if self.team.largest(newly_pinned) == [0.0] {
                return true;
            }
        }
        false
    }

    /// Writes how far `change` moves each row's score the way that its loss falls; NaN for a row without weight.
    /// Returns the greatest gain and the greatest harm.
    fn write_gains(&self, change: &Line, gains: &mut [f64]) -> [f64; 2] {
        let loss = self.loss;
        self.samples.map_scores(change.affine(), gains, &|scores, targets, weights| {
            for ((score, &target), &weight) in scores.iter_mut().zip(targets).zip(weights) {
                let side = loss.falls_towards(target);
                let gain = if side == 0.0 { -score.abs() } else { side * *score };
                *score = if weight > 0.0 { gain } else { f64::NAN };
            }
        });
        self.team.largest(gains.iter().fold([0.0; 2], |[most, harm], &gain| [gain.max(most), (-gain).max(harm)]))
    }

    /// The part of `change` that moves the score of no pinned row.
    fn leave_alone(&self, change: Line, pinned: &[f64]) -> Line {
        let moments = self.team.merge_moments(Moments::of(self.samples.x, Some(pinned)));
        if moments.weight == 0.0 {
            return change;
        }
        let (mut frame, columns) = (Frame::new(self, &moments, 1.0), moments.mean.len());
        let mut entries = vec![0.0; columns + 1];
        for j in (0..columns).filter(|&j| self.spread(&moments, j) == 0.0) {
            (entries[j], frame.scale[j]) = (change.entries[j], 0.0);
        }
        if self.has_factor && frame.scale.iter().any(|&scale| scale > 0.0) {
            self.examine(&mut frame, Weighting { weights: Some(pinned), moments: &moments });
        }
        let Frame { centre, scale, span, .. } = frame;
        if let Some(span) = span {
            for (&k, relation) in span.dependent.iter().zip(&span.relations) {
                entries[k] = change.entries[k];
                let effect = change.entries[k] / scale[k];
                span.basic.iter().zip(relation).for_each(|(&i, share)| entries[i] -= effect * share * scale[i]);
            }
        }
        Line { centre, entries }
    }
}
