//! Data without a finite optimum: some change of the line lowers the loss of some rows for ever, and raises none.
//!
//! The descent only suggests such a change. It is then made exact and checked on every row, so a large but finite
//! optimum raises no alarm.

use super::factor::Weighting;
use super::frame::Line;
use super::{Frame, Problem};
use crate::error::{Result, fault, require};
use crate::kernel::data::moments::Moments;
use alloc::vec;

/// A change is worth examining if it harms no row by more than this share of its greatest gain.
const PROMISING: f64 = 0.01;
/// Shares of the greatest gain: what rounding can produce, and what must survive making the change exact.
const ROUNDING: f64 = 1e-12;
const SURVIVING: f64 = 1e-4;
const MOST_ATTEMPTS: usize = 8;

impl Problem<'_> {
    /// The intercept is not penalized, so it runs away if all rows pull it the same way.
    pub(super) fn require_two_classes(&self) -> Result<()> {
        let (target, is_constant) = (self.targets.mean[0], self.targets.deviation[0] == 0.0);
        require!(
            !(self.settings.has_intercept && is_constant && self.loss.falls_towards(target) != 0.0),
            "every target is {target}, so there is only one class and the intercept has no finite optimum; \
             the data need other targets too"
        );
        Ok(())
    }

    /// Tries the line `after` itself, and the way that it has come from `before`.
    pub(super) fn require_no_separation(&self, before: &Line, after: &Line) -> Result<()> {
        if self.settings.is_penalized() || self.is_least_squares() {
            return Ok(());
        }
        let mut movement = after.clone();
        movement.entries.iter_mut().zip(before.about(&after.centre)).for_each(|(entry, before)| *entry -= before);
        if !(self.separates(after.clone()) || self.separates(movement)) {
            return Ok(());
        }
        Err(fault!(
            Unbounded,
            "the classes separate: the columns predict some or all of the targets perfectly, so the coefficients \
             grow without end and no finite optimum exists; add a penalty, such as `ridge(1e-4)`"
        ))
    }

    fn separates(&self, mut change: Line) -> bool {
        let mut gains = vec![0.0; self.samples.x.rows()];
        let [first_gain, harm] = self.write_gains(&change, &mut gains);
        if !(first_gain > 0.0 && harm <= PROMISING * first_gain) {
            return false;
        }
        // Rows that do not clearly gain are pinned, with a weight of 1: the change must leave their scores alone.
        let (mut pinned, mut unclear) = (vec![0.0; gains.len()], 10.0 * harm.max(0.0) + ROUNDING * first_gain);
        for _ in 0..MOST_ATTEMPTS {
            let mut newly_pinned = [0.0];
            for (pin, _) in pinned.iter_mut().zip(&gains).filter(|(pin, gain)| **pin == 0.0 && **gain <= unclear) {
                (*pin, newly_pinned[0]) = (1.0, 1.0);
            }
            if self.team.largest(newly_pinned) == [0.0] {
                return true;
            }
            change = self.leave_alone(&change, &pinned);
            self.write_gains(&change, &mut gains);
            let free = gains.iter().zip(&pinned).filter(|(_, pin)| **pin == 0.0);
            let [gain] = self.team.largest([free.fold(0.0, |most, (gain, _)| gain.max(most))]);
            if gain <= SURVIVING * first_gain {
                return false;
            }
            unclear = ROUNDING * gain;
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
    fn leave_alone(&self, change: &Line, pinned: &[f64]) -> Line {
        let moments = self.team.merge_moments(Moments::of(self.samples.x, Some(pinned)));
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
