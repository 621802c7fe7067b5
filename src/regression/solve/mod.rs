//! `fit()`: runs of the one loop, in coordinates and with a preconditioner that suit the data.
//!
//! The gradient always comes from the data, and decides the answer. The curvature only steers, so it may be stale or
//! rough. Nothing here depends on the types of the data or the loss.

mod bends;
mod descend;
mod factor;
mod frame;
mod guide;
mod local;
mod orthant;
mod refine;
mod rounds;
mod separation;
mod span;
mod team;

pub(super) use frame::Frame;
pub(super) use team::{Alone, Team};

use super::loss::{Family, Loss};
use crate::error::{Best, Error, Result, Termination, require};
use crate::kernel::data::{moments::Moments, pass::Samples};
use crate::kernel::vector;
use crate::magnitude::octave;
use crate::parameters::Scalar;
use alloc::vec::Vec;

/// Up to this many columns, a dense square matrix is cheap whatever the rows.
const FEW_COLUMNS: usize = 2048;
/// Up to this many, it is worth having if it is smaller than the data, or if a fit does not settle without it.
const MANY_COLUMNS: usize = 8192;
/// The most entries of wide data that are copied in place of that matrix.
const MOST_COPIED: f64 = 3e7;
/// The steps that a fit may take in all, and at least before it turns to a factor that it can afford.
const MOST_STEPS: usize = 50_000;
const TRIAL_STEPS: usize = 300;
/// One scale serves all columns if the widest spreads no further than this many times the typical one.
const MOST_IMBALANCE: f64 = 100.0;

/// What a model adds to its data and its loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Settings {
    pub(super) has_intercept: bool,
    pub(super) l1: f64,
    pub(super) l2: f64,
}

impl Settings {
    pub(super) fn is_penalized(&self) -> bool {
        self.l1 > 0.0 || self.l2 > 0.0
    }

    #[inline(always)]
    pub(super) fn ridge_term<T: Scalar>(&self, coefficients: &[T]) -> f64 {
        if self.l2 == 0.0 {
            return 0.0;
        }
        let norm = vector::norm(coefficients);
        self.l2 / 2.0 * norm * norm
    }

    /// A line that ends with its intercept, as a point of the model.
    pub(super) fn best(&self, mut line: Vec<f64>, value: f64) -> Best {
        line.rotate_right(1);
        Best { x: line.split_off(usize::from(!self.has_intercept)), value }
    }
}

/// The power of two at or just below `magnitude`; 1 for zero.
pub(super) fn power_of_two(magnitude: f64) -> f64 {
    if magnitude == 0.0 { 1.0 } else { octave(magnitude).max(f64::MIN_POSITIVE) }
}

/// A model to fit. Its statistics are of all rows, of which `samples` may be one process's share.
pub(super) struct Problem<'a> {
    pub(super) samples: Samples<'a>,
    pub(super) settings: Settings,
    pub(super) columns: Moments,
    pub(super) targets: Moments,
    loss: &'a dyn Loss,
    team: &'a dyn Team,
    /// The ε of the data's scalar.
    precision: f64,
    rows: f64,
    stored: f64,
    /// Whether to factor the curvature: at first, whether that costs less than the passes it saves.
    has_factor: bool,
}

/// The minimum of a [`Problem`].
pub(super) struct Solved {
    /// The coefficients, and then the intercept.
    pub(super) line: Vec<f64>,
    pub(super) value: f64,
    pub(super) dependent: Option<Vec<usize>>,
    pub(super) iterations: usize,
    pub(super) evaluations: usize,
    pub(super) termination: Termination,
}

impl<'a> Problem<'a> {
    /// `moments` are of this process's columns and targets.
    pub(super) fn new(
        samples: Samples<'a>,
        loss: &'a dyn Loss,
        settings: Settings,
        precision: f64,
        moments: [Moments; 2],
        team: &'a dyn Team,
    ) -> Result<Self> {
        let [columns, targets] = moments.map(|moments| team.merge_moments(moments));
        require!(columns.weight > 0.0, "all the weights are 0; give some row a positive weight");
        require!(
            columns.is_finite() && targets.is_finite(),
            "the data are so large that their sums overflow; rescale them"
        );
        let mut sizes = [samples.x.rows() as f64, samples.x.stored() as f64];
        team.sum(&mut sizes);
        let ([rows, stored], count) = (sizes, samples.x.columns());
        let square = (count as f64).powi(2);
        let has_factor = (count <= FEW_COLUMNS || (count <= MANY_COLUMNS && square <= stored))
            && rows * square <= 1e10 + MANY_COLUMNS as f64 * stored;
        Ok(Self { samples, settings, columns, targets, loss, team, precision, rows, stored, has_factor })
    }

    pub(super) fn solve(mut self) -> Result<Solved> {
        // Squares of targets beyond this range would overflow or vanish. Least squares scales with its targets.
        let magnitude = self.targets.mean[0].abs().max(self.targets.deviation[0]);
        if self.is_least_squares() && !(1e-30..1e30).contains(&magnitude) {
            self.samples.y_scale = power_of_two(magnitude).recip();
            self.settings.l1 = (self.settings.l1 * self.samples.y_scale).min(1e300);
        }
        self.require_finite_intercept()?;
        let mut solved =
            if self.has_factor || !self.can_afford_factor() { self.descend()? } else { self.try_unfactored()? };
        (solved.line, solved.value) = self.unscaled(solved.line, solved.value);
        Ok(solved)
    }

    /// A line and its value for the targets as the caller gave them.
    fn unscaled(&self, mut line: Vec<f64>, value: f64) -> (Vec<f64>, f64) {
        let unit = self.samples.y_scale.recip();
        vector::scale(&mut line, unit);
        (line, if self.is_least_squares() { value.max(0.0) * unit * unit } else { value })
    }

    fn is_least_squares(&self) -> bool {
        self.loss.family() == Family::Squared
    }

    fn descend(&self) -> Result<Solved> {
        let is_quadratic = self.is_least_squares() && self.settings.l1 == 0.0;
        if is_quadratic && self.has_factor { self.solve_least_squares() } else { self.solve_in_rounds(MOST_STEPS) }
    }

    /// Most data with very many columns need no factor, so one is made only for those that turn out to.
    fn try_unfactored(&mut self) -> Result<Solved> {
        if self.ridge_imbalance().is_none_or(|imbalance| imbalance <= MOST_IMBALANCE) {
            // The trial takes about as long as the factor would, whose operations are some twenty times faster.
            let columns = self.samples.x.columns() as f64;
            let operations = self.rows * columns * columns.min(20.0 * self.rows);
            let steps = operations / 20.0 / (self.stored + 50.0 * columns);
            match self.solve_in_rounds((steps as usize).clamp(TRIAL_STEPS, MOST_STEPS)) {
                Err(Error::NotConverged(_)) => {}
                result => return result,
            }
        }
        self.has_factor = true;
        self.descend()
    }

    /// Whether the data are much smaller than a square matrix of their columns, and so take its place.
    fn is_wide(&self) -> bool {
        let columns = self.samples.x.columns();
        (if columns > FEW_COLUMNS { 1.0 } else { 4.0 }) * self.rows <= columns as f64
    }

    fn can_afford_factor(&self) -> bool {
        let columns = self.samples.x.columns();
        let entries = self.rows * columns as f64;
        if self.is_wide() {
            entries <= MOST_COPIED
        } else {
            columns <= MANY_COLUMNS && entries * columns as f64 <= 1e12
        }
    }

    /// Where a ridge is slight beside about as many columns as there are rows, it alone curves some directions.
    /// Then: how much further the widest column spreads than the median one.
    fn ridge_imbalance(&self) -> Option<f64> {
        let columns = self.samples.x.columns();
        if !(self.settings.l1 == 0.0 && self.settings.l2 > 0.0 && self.rows < columns as f64) {
            return None;
        }
        let mut spreads: Vec<f64> = (0..columns).map(|j| self.spread(&self.columns, j)).filter(|s| *s > 0.0).collect();
        spreads.sort_by(f64::total_cmp);
        let slight = spreads.iter().filter(|spread| **spread > 10.0 * self.settings.l2.sqrt()).count();
        Some(
            spreads.last().filter(|_| 2.0 * slight as f64 >= self.rows)?
                / spreads[spreads.len() / 2].hypot(self.settings.l2.sqrt()),
        )
    }

    /// The frame of columns with variance 1.
    pub(super) fn standard_frame(&self) -> Frame {
        Frame::new(self, &self.columns, 2.0)
    }
}
