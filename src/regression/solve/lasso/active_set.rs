//! The exact minimum of a [`Subproblem`], by an active-set method.
//!
//! Columns whose slope exceeds their penalty join the support. A Newton step on it stops at the first entry to reach
//! zero, which leaves. A column that depends on the support takes the place of a member, as in the simplex method.

use super::subproblem::Subproblem;
use super::support::{Projection, SupportFactor};
use crate::kernel::vector;
use alloc::{vec, vec::Vec};

/// At least this many columns may join in one round, and at most this share of the support besides.
const NEWCOMERS: (usize, usize) = (8, 16);
/// A slope that exceeds its penalty by less than this share of it is a tie.
const TIE: f64 = 1e-11;
/// The share of its terms that the slope along dependent columns may keep, because their relation is rounded.
const RELATION_ERROR: f64 = 1e-6;
/// Below this curvature, a solve on the support is refined this many times.
const ILL_CONDITIONED: f64 = 1e-10;
const REFINEMENTS: usize = 2;

pub(super) struct ActiveSet<'s, 'a> {
    model: &'s mut Subproblem<'a>,
    factor: &'s mut SupportFactor,
    /// For each column: its slope at the start of the round, and as a member the sign that it keeps (0 for any).
    slopes: Vec<f64>,
    signs: Vec<f64>,
}

impl<'s, 'a> ActiveSet<'s, 'a> {
    /// The members of `factor` must be in the model's support.
    pub(super) fn new(model: &'s mut Subproblem<'a>, factor: &'s mut SupportFactor) -> Self {
        let zeros = vec![0.0; model.l1.len()];
        let mut set = Self { model, factor, slopes: zeros.clone(), signs: zeros };
        set.factor.members().to_vec().into_iter().for_each(|j| set.keep_sign(j, set.model.entry(j)));
        set
    }

    fn keep_sign(&mut self, j: usize, side: f64) {
        self.signs[j] = if self.model.l1[j] > 0.0 { side.signum() } else { 0.0 };
    }

    /// Returns whether it reached the minimum. If `is_thorough`, it also tries the columns whose slopes are too
    /// rounded to compare with their penalties.
    pub(super) fn solve(mut self, is_thorough: bool) -> bool {
        let (working, count) = (self.model.working, self.slopes.len());
        // The columns that have been refused since the support last changed.
        let (mut is_refused, mut quiet) = (vec![false; count], 0);
        for round in 0..20 + 4 * working.len() {
            working.iter().zip(self.model.slopes(working)).for_each(|(&j, slope)| self.slopes[j] = slope);
            let before = self.factor.members().to_vec();
            let mut is_closed = is_refused.clone();
            before.iter().for_each(|&j| is_closed[j] = true);
            let mut candidates = self.candidates(&is_closed, 0.0);
            if candidates.is_empty() && round > 0 && is_thorough {
                candidates = self.candidates(&is_closed, self.model.request.gradient_rounding);
            }
            // An ill-conditioned solve leaves errors in the slopes, which further rounds remove.
            let is_blurred = is_thorough && self.factor.least_curvature() < ILL_CONDITIONED;
            quiet = if candidates.is_empty() && round > 0 { quiet + 1 } else { 0 };
            if quiet > if is_blurred { REFINEMENTS } else { 0 } {
                return self.factor.is_reliable();
            }
            let tried = self.admit(&candidates);
            self.descend();
            self.model.refresh();
            // The first round's slopes are from before the support was solved for, so they refuse nothing.
            if round > 0 && self.factor.members() == before {
                candidates[..tried].iter().for_each(|&j| is_refused[j] = true);
            } else {
                is_refused.fill(false);
            }
        }
        false
    }

    /// By how much the slope of column `j` exceeds its penalty, beyond a tie.
    fn excess(&self, j: usize) -> f64 {
        let weight = self.model.l1[j];
        self.slopes[j].abs() - weight - (TIE * weight).min(self.model.request.gradient_rounding)
    }

    /// The open columns that are not at zero, and then those that should leave it or come within `doubt` of that.
    fn candidates(&self, is_closed: &[bool], doubt: f64) -> Vec<usize> {
        let urgency = |j: usize| if self.model.entry(j) != 0.0 { f64::INFINITY } else { self.excess(j) };
        let is_doubtful = |j: usize| doubt > TIE * self.model.l1[j] && urgency(j) > -doubt;
        let open = self.model.working.iter().copied().filter(|&j| !is_closed[j]);
        let mut candidates: Vec<usize> = open.filter(|&j| urgency(j) > 0.0 || is_doubtful(j)).collect();
        candidates.sort_by(|&a, &b| urgency(b).total_cmp(&urgency(a)));
        candidates
    }

    /// Lets the first `candidates` join. Returns how many it tried.
    fn admit(&mut self, candidates: &[usize]) -> usize {
        let (most, mut joined) = (NEWCOMERS.0 + self.factor.members().len() / NEWCOMERS.1, 0);
        for (tried, &j) in candidates.iter().enumerate() {
            loop {
                let (projection, entry) = (self.factor.project(self.model.root, j), self.model.entry(j));
                if !self.is_redundant(j, &projection) {
                    if entry != 0.0 || self.excess(j) > 0.0 {
                        self.factor.push(self.model.root, j, projection);
                        self.keep_sign(j, if entry == 0.0 { -self.slopes[j] } else { entry });
                        joined += usize::from(entry == 0.0);
                    }
                    break;
                }
                // Members that are still at zero would stop an exchange before it began.
                if joined > 0 {
                    return tried;
                }
                if !self.exchange(j, projection) {
                    break;
                }
            }
            if joined == most {
                return tried + 1;
            }
        }
        candidates.len()
    }

    /// Whether trading column `j` for its combination of the members changes nothing but the penalty.
    fn is_redundant(&self, j: usize, projection: &Projection) -> bool {
        projection.is_dependent() && {
            let terms = self.factor.members().iter().zip(&projection.relation).map(|(&i, t)| t * self.slopes[i]);
            let (slope, size) =
                terms.fold((self.slopes[j], 0.0), |(slope, size), term| (slope - term, size + term.abs()));
            let (request, norm) = (self.model.request, 1.0 + projection.relation.iter().map(|t| t.abs()).sum::<f64>());
            let rounding = norm * request.gradient_rounding + projection.rounding * request.residual;
            slope.abs() <= 100.0 * rounding + RELATION_ERROR * size
        }
    }

    /// Makes that trade, the way that lowers the penalty, until an entry is zero. Returns whether it was a member's.
    fn exchange(&mut self, j: usize, projection: Projection) -> bool {
        let (mut moves, weight, entry) = (projection.relation, self.model.l1[j], self.model.entry(j));
        moves.iter_mut().filter(|t| t.abs() <= projection.rounding).for_each(|t| *t = 0.0);
        let terms = self.factor.members().iter().zip(&moves).map(|(&i, t)| t * self.model.l1[i] * self.signs[i]);
        let (saving, size) = terms.fold((0.0, weight), |(saving, size), term| (saving + term, size + term.abs()));
        // The relation is as uncertain as a fit of the rounding would be large.
        let pulls = self.factor.members().iter().map(|&i| self.model.l1[i] * self.signs[i]).collect();
        let tie = TIE * size + projection.rounding * self.factor.inverse_norm(pulls);
        let side = if entry == 0.0 {
            if saving.abs() <= weight + tie {
                return false;
            }
            saving.signum()
        } else {
            // A tie goes to the fit with fewer columns.
            let gain = saving - weight.copysign(entry);
            if gain.abs() > tie { gain.signum() } else { -entry.signum() }
        };
        vector::scale(&mut moves, -side);
        let own = if side * entry < 0.0 { entry.abs() } else { f64::INFINITY };
        let (length, stopped) = self.first_zero(&moves, own);
        if length.is_finite() {
            self.model.shift(j, side * length);
            self.advance(&moves, length, stopped);
            if stopped.is_none() {
                self.model.zero(j);
            }
        }
        stopped.is_some()
    }

    /// How far the members can go along `moves`, up to `most`, and the place of the one that then reaches zero.
    fn first_zero(&self, moves: &[f64], most: f64) -> (f64, Option<usize>) {
        let members = self.factor.members().iter().zip(moves).enumerate();
        let inward = members.filter(|(_, (j, by))| **by * self.signs[**j] < 0.0);
        let reaches = inward.map(|(place, (&j, by))| ((-self.model.entry(j) / by).max(0.0), Some(place)));
        reaches.fold((most, None), |first, next| if next.0 < first.0 { next } else { first })
    }

    fn advance(&mut self, moves: &[f64], length: f64, stopped: Option<usize>) {
        self.factor.members().iter().zip(moves).for_each(|(&j, by)| self.model.shift(j, length * by));
        if let Some(place) = stopped {
            self.model.zero(self.factor.members()[place]);
            self.factor.remove(place);
        }
    }

    /// Goes to the minimum over the members that keep their signs on the way.
    fn descend(&mut self) {
        let downhill = |&j: &usize| -(self.slopes[j] + self.model.l1[j] * self.signs[j]);
        let mut descent: Vec<f64> = self.factor.members().iter().map(downhill).collect();
        loop {
            let moves = self.factor.solve(descent.clone());
            let (length, stopped) = self.first_zero(&moves, 1.0);
            self.advance(&moves, length, stopped);
            let Some(place) = stopped else { return };
            descent.remove(place);
            vector::scale(&mut descent, 1.0 - length);
        }
    }
}
