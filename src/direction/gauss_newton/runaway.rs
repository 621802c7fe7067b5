//! Variables that run off together, as a and b do where a - b·exp(-ct) tends to a line.
//!
//! Their effects cancel, so rounding soon hides the rest of the fall, and values alone would show a minimum.
//! The path does not: x goes on growing after the value has settled, while the Jacobian loses rank or the terms that
//! cancel grow too. A single variable, as k in kt / (1 + kt), runs off until it has lost its effect.

use super::centre::Centre;
use crate::archive::Archive;
use alloc::{vec, vec::Vec};
use num_traits::Float;

/// The value has settled while it stays within this share of itself.
const SETTLED: f64 = 0.01;
/// A variable that runs off grows by this factor meanwhile, and the Jacobian's least pivot shrinks by it.
const GROWTH: f64 = 30.0;
/// Or its effect on the residuals fades to this share of what it was, and of their terms.
const FADED: f64 = 1e-6;
/// Or else the terms of the residuals grow by this one.
const CANCELLATION: f64 = 300.0;
/// Gauss–Newton's step is then more than this multiple of the variable. If the residuals are linear in 1/xᵖ, and have
/// their minimum at any finite x further out, the step is less than x/p.
const LEAST_STEP: f64 = 3.0;
/// The verification may find a way back. After this many moves of its that did not pay, it is not asked again.
const MOST_VERIFICATIONS: usize = 3;

/// It outlasts a restart, since the verification's moves are part of the path.
#[derive(Clone, Debug)]
pub(super) struct Runaway {
    /// Where the value settled: that value, the least pivot, and the largest magnitude that each variable had had.
    value: f64,
    pivot: f64,
    sizes: Vec<f64>,
    /// The most that doubling each variable has changed the residuals by, to first order.
    effects: Vec<f64>,
    /// The size of the terms at the last point, and how much of it they gained other than in steps that paid.
    terms: f64,
    excess: f64,
    /// The magnitude of each variable before that gain. The weights of a robust loss can raise the terms by themselves.
    origins: Vec<f64>,
    /// The size at which one move left a variable that it multiplied by more than 1/ε, or 0.
    leap: f64,
    verifications: usize,
}

/// The least share of a column of the Jacobian that those before it do not explain.
fn least_pivot(centre: &Centre) -> f64 {
    (0..centre.len()).map(|j| centre.factor.get(j, j).abs() / centre.norms[j]).fold(1.0, f64::min).max(centre.accuracy)
}

impl Runaway {
    pub(super) fn new(variables: usize) -> Self {
        Self {
            value: 0.0,
            pivot: 0.0,
            sizes: vec![0.0; variables],
            effects: vec![0.0; variables],
            terms: 0.0,
            excess: 1.0,
            origins: vec![0.0; variables],
            leap: 0.0,
            verifications: 0,
        }
    }

    /// Notes a variable that is now at `x`, and was never larger than `size`.
    pub(super) fn note_move(&mut self, x: f64, size: f64, epsilon: f64) {
        if size > 0.0 && epsilon * x.abs() > size {
            self.leap = self.leap.max(x.abs());
        }
    }

    /// Takes in the next point. It `is_jump` unless a step of the method led there.
    pub(super) fn track(&mut self, centre: &Centre, sizes: &[f64], is_jump: bool) {
        let terms = centre.rounding / centre.epsilon + Float::sqrt(centre.value.abs());
        let (growth, has_paid) = (terms / self.terms, (centre.value - self.value).abs() > SETTLED * self.value.abs());
        // A value that has risen is another problem's.
        let is_new = !growth.is_normal() || (has_paid && centre.value > self.value);
        self.excess =
            if is_new { 1.0 } else { self.excess * if has_paid && !is_jump { growth.min(1.0) } else { growth } };
        (self.terms, self.excess) = (terms, self.excess.max(1.0));
        if self.excess == 1.0 {
            self.origins.iter_mut().zip(&centre.x).for_each(|(origin, x)| *origin = x.abs());
        }
        for (j, effect) in self.effects.iter_mut().enumerate() {
            *effect = (centre.norms[j] * centre.x[j].abs()).max(if is_new { 0.0 } else { *effect });
        }
        if has_paid {
            (self.value, self.pivot, self.verifications) = (centre.value, least_pivot(centre), 0);
            self.sizes.copy_from_slice(sizes);
        }
    }

    /// Whether the centre is on an asymptote, given the undamped `step` from it, if the Jacobian allows one.
    pub(super) fn is_found(&self, centre: &Centre, step: Option<&[f64]>) -> bool {
        let is_losing_rank = GROWTH * least_pivot(centre) <= self.pivot;
        (0..centre.len()).any(|j| {
            let (size, is_open) = (centre.x[j].abs(), centre.room[j][usize::from(centre.x[j] > 0.0)].is_infinite());
            let is_unsettled = step.is_none_or(|step| step[j].abs() >= LEAST_STEP * size);
            let has_grown = self.sizes[j] > 0.0 && size >= GROWTH * self.sizes[j];
            let has_raised_terms = size >= GROWTH * self.origins[j] && GROWTH * centre.norms[j] * size >= self.terms;
            let cancels = self.excess >= CANCELLATION && has_raised_terms;
            let is_lost = self.leap > 0.0 && GROWTH * size >= self.leap;
            // An effect of exactly zero may be that of a hinge, which has its minimum there.
            let (effect, former) = (centre.norms[j] * size, self.terms.min(self.effects[j]));
            let has_faded = effect > 0.0 && effect <= FADED * former;
            is_open && is_unsettled && ((has_grown && (is_losing_rank || has_faded)) || cancels || is_lost)
        })
    }

    /// Counts a finding. Returns whether the verification should still look for a way back.
    pub(super) fn is_worth_verifying(&mut self) -> bool {
        self.verifications += 1;
        self.verifications <= MOST_VERIFICATIONS
    }

    pub(super) fn record(&mut self, archive: &mut Archive) {
        archive.counter("gauss_newton.verifications", &mut self.verifications);
        archive.floats("gauss_newton.settled.sizes", &mut self.sizes);
        archive.floats("gauss_newton.effects", &mut self.effects);
        archive.floats("gauss_newton.origins", &mut self.origins);
        for (name, figure) in [
            ("gauss_newton.settled.value", &mut self.value),
            ("gauss_newton.settled.pivot", &mut self.pivot),
            ("gauss_newton.terms", &mut self.terms),
            ("gauss_newton.excess", &mut self.excess),
            ("gauss_newton.leap", &mut self.leap),
        ] {
            archive.float(name, figure);
        }
    }
}
