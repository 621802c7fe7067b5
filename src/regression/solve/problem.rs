//! What a fit is asked to solve. Nothing here depends on the types of the data or the loss.

use super::communicator::Communicator;
use super::normal_equations::NormalEquations;
use crate::error::{Best, Error, Result, Termination, require};
use crate::kernel::data::moments::Moments;
use crate::kernel::data::pass::{Affine, Samples};
use crate::kernel::data::{Dense, Rows, Units, double::Double};
use crate::kernel::vector;
use crate::magnitude::octave;
use crate::parameters::Scalar;
use crate::regression::loss::{Family, Loss};
use alloc::{sync::Arc, vec::Vec};

/// A column whose mean is this many standard deviations from zero has a large entry in most rows.
const FAR_FROM_ZERO: f64 = 2.0;
/// Up to this many columns, a dense square matrix is cheap whatever the rows.
pub(super) const FEW_COLUMNS: usize = 2048;
/// Below this many entries, no pass takes long enough to be worth any digits.
const SMALL: f64 = 262_144.0;
/// This many products of a Gram matrix take as long as one entry of a pass.
pub(super) const PRODUCTS_PER_READ: f64 = 40.0;

/// What a model adds to its data and its loss.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Settings {
    pub(crate) has_intercept: bool,
    pub(crate) l1: f64,
    pub(crate) l2: f64,
    /// What both penalties are multiplied by, for each column.
    pub(crate) factors: Option<Arc<[f64]>>,
}

impl Settings {
    /// NaN for a column that has been given none.
    #[inline(always)]
    pub(crate) fn factor(&self, column: usize) -> f64 {
        self.factors.as_ref().map_or(1.0, |factors| factors.get(column).copied().unwrap_or(f64::NAN))
    }

    pub(crate) fn is_penalized(&self) -> bool {
        (self.l1 > 0.0 || self.l2 > 0.0) && self.factors.as_ref().is_none_or(|all| all.iter().any(|&f| f > 0.0))
    }

    #[inline(always)]
    pub(crate) fn ridge_term(&self, coefficients: &[f64]) -> f64 {
        if self.l2 == 0.0 {
            return 0.0;
        }
        if self.factors.is_some() {
            return coefficients.iter().enumerate().map(|(j, w)| self.l2 / 2.0 * self.factor(j) * w * w).sum();
        }
        let norm = vector::norm(coefficients);
        self.l2 / 2.0 * norm * norm
    }

    pub(crate) fn lasso_term<T: Scalar>(&self, coefficients: &[T]) -> f64 {
        if self.l1 == 0.0 {
            return 0.0;
        }
        self.l1 * coefficients.iter().enumerate().map(|(j, w)| self.factor(j) * w.widen().abs()).sum::<f64>()
    }

    /// Coefficients that end with their intercept, as a point of the model.
    pub(crate) fn best(&self, mut entries: Vec<f64>, value: f64) -> Best {
        entries.rotate_right(1);
        Best { x: entries.split_off(usize::from(!self.has_intercept)), value }
    }
}

/// The power of two at or just below `magnitude`; 1 for zero.
pub(crate) fn power_of_two(magnitude: f64) -> f64 {
    if magnitude == 0.0 { 1.0 } else { octave(magnitude).max(f64::MIN_POSITIVE) }
}

/// A model to fit. Its statistics are of all rows, of which `samples` may be one process's share.
///
/// The unknowns are its *entries*: the coefficients, and then the score at the [`origin`](Self::origin).
#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub(crate) samples: Samples<'a>,
    pub(crate) settings: Settings,
    pub(crate) columns: Moments,
    pub(crate) targets: Moments,
    pub(crate) loss: &'a dyn Loss,
    /// The root mean square of the offsets.
    pub(super) offset_size: f64,
    /// The row that is subtracted from all, so that the intercept cancels no digits.
    pub(super) origin: Vec<f64>,
    pub(super) communicator: &'a dyn Communicator,
    /// The ε of the data's scalar.
    pub(super) precision: f64,
    pub(super) rows: f64,
    pub(super) stored: f64,
    pub(super) normal_equations: Option<NormalEquations>,
}

/// The minimum of a [`Problem`].
pub(crate) struct Solved {
    /// The coefficients, and then the caller's intercept.
    pub(crate) entries: Vec<f64>,
    pub(crate) value: f64,
    pub(crate) dependent: Option<Vec<usize>>,
    pub(crate) iterations: usize,
    pub(crate) evaluations: usize,
    pub(crate) termination: Termination,
}

impl<'a> Problem<'a> {
    /// `moments` are of this process's columns and targets.
    pub(crate) fn new(
        samples: Samples<'a>,
        loss: &'a dyn Loss,
        settings: Settings,
        precision: f64,
        moments: [Moments; 2],
        communicator: &'a dyn Communicator,
    ) -> Result<Self> {
        let offsets = samples.offsets.unwrap_or_default();
        let offsets = Moments::of(&Dense::flat(offsets.len(), 1, false, offsets), samples.offsets.and(samples.weights));
        let [columns, targets] = moments.map(|moments| communicator.merge_moments(moments));
        let offsets = communicator.merge_moments(offsets);
        require!(columns.weight > 0.0, "all the weights are 0; give some row a positive weight");
        require!(
            columns.is_finite() && targets.is_finite() && offsets.is_finite(),
            "the data are so large that their sums overflow; rescale them"
        );
        let mut sizes = [samples.x.rows() as f64, samples.x.stored() as f64];
        communicator.sum(&mut sizes);
        // Other losses can come to ignore a far row, and a mean that it has dragged along would round all the others.
        let is_centred = |j: usize| {
            let is_far = columns.mean[j].abs() > FAR_FROM_ZERO * columns.deviation[j];
            settings.has_intercept && (is_far || loss.family() == Family::Squared)
        };
        let origin = (0..columns.mean.len()).map(|j| if is_centred(j) { columns.mean[j] } else { 0.0 }).collect();
        let ([rows, stored], offset_size) = (sizes, offsets.mean[0].hypot(offsets.deviation[0]));
        Ok(Self {
            samples,
            settings,
            columns,
            targets,
            loss,
            offset_size,
            origin,
            communicator,
            precision,
            rows,
            stored,
            normal_equations: None,
        })
    }

    /// Keeps the normal equations, if they cost less than the passes of this many `fits`.
    pub(super) fn expect_fits(&mut self, fits: usize) {
        let (count, square) = (self.count(), (self.count() as f64).powi(2));
        let is_cheap =
            self.rows * square <= PRODUCTS_PER_READ * fits as f64 * self.stored && square <= self.stored / 2.0;
        if self.is_least_squares() && self.communicator.is_alone() && count <= FEW_COLUMNS && is_cheap {
            let spreads = (0..count).map(|j| self.spread(&self.columns, j)).chain([1.0]);
            let scale: Vec<f64> = spreads.map(|spread| if spread.is_normal() { spread.recip() } else { 0.0 }).collect();
            let units = Units { centre: &self.origin, scale: &scale };
            self.normal_equations = Some(NormalEquations::new(self.samples, self.columns.weight, units));
        }
    }

    /// The problem of `x`, which holds just these `columns`, without penalties.
    pub(super) fn part<'p>(&'p self, x: &'p dyn Rows, columns: &[usize]) -> Problem<'p> {
        let pick = |all: &[f64]| columns.iter().map(|&j| all[j]).collect::<Vec<f64>>();
        let factors = self.settings.factors.as_ref().map(|all| pick(all).into());
        let mut stored = [x.stored() as f64];
        self.communicator.sum(&mut stored);
        Problem {
            samples: Samples { x, ..self.samples },
            settings: Settings { l1: 0.0, l2: 0.0, factors, ..self.settings },
            columns: Moments {
                mean: pick(&self.columns.mean),
                deviation: pick(&self.columns.deviation),
                ..self.columns
            },
            origin: pick(&self.origin),
            stored: stored[0],
            targets: self.targets.clone(),
            normal_equations: None,
            ..*self
        }
    }

    /// The number of columns.
    pub(super) fn count(&self) -> usize {
        self.origin.len()
    }

    pub(crate) fn columns_per_row(&self) -> f64 {
        self.count() as f64 / self.rows
    }

    pub(super) fn is_least_squares(&self) -> bool {
        self.loss.family() == Family::Squared
    }

    pub(super) fn is_small(&self) -> bool {
        self.stored <= SMALL
    }

    /// Whether the data are much smaller than a square matrix of their columns, and so take its place.
    pub(super) fn is_wide(&self) -> bool {
        (if self.count() > FEW_COLUMNS { 1.0 } else { 4.0 }) * self.rows <= self.count() as f64
    }

    /// The weight of entry `j` in the lasso term.
    pub(super) fn lasso(&self, j: usize) -> f64 {
        if j < self.count() { self.settings.l1 * self.settings.factor(j) } else { 0.0 }
    }

    /// The weight of entry `j` in the ridge term.
    pub(super) fn ridge(&self, j: usize) -> f64 {
        if j < self.count() { self.settings.l2 * self.settings.factor(j) } else { 0.0 }
    }

    /// How far column `j` lies from where it would be centred.
    pub(crate) fn spread(&self, moments: &Moments, j: usize) -> f64 {
        if self.settings.has_intercept { moments.deviation[j] } else { hypot(moments.deviation[j], moments.mean[j]) }
    }

    pub(super) fn affine<'e>(&'e self, entries: &'e [f64]) -> Affine<'e> {
        Affine { centre: &self.origin, coefficients: &entries[..self.count()], intercept: entries[self.count()] }
    }

    /// `entries + change` with the caller's intercept, without rounding either.
    pub(super) fn uncentred_sum(&self, entries: &[f64], change: &[f64]) -> Vec<Double> {
        let mut sums: Vec<Double> = entries.iter().zip(change).map(|(&a, &b)| Double::sum(a, b)).collect();
        let (coefficients, last) = sums.split_at_mut(self.count());
        let terms = coefficients.iter().zip(&self.origin).filter(|(w, centre)| w.high != 0.0 && **centre != 0.0);
        last[0] = terms.fold(last[0], |sum, (w, centre)| sum.plus(w.times(-centre)));
        sums
    }

    /// The coefficients, and then the caller's intercept.
    pub(super) fn uncentred(&self, entries: &[f64]) -> Vec<f64> {
        self.uncentred_sum(entries, &alloc::vec![0.0; entries.len()]).into_iter().map(Double::rounded).collect()
    }

    /// Coefficients and their value, for the targets as the caller gave them.
    pub(super) fn unscaled(&self, mut entries: Vec<f64>, value: f64) -> (Vec<f64>, f64) {
        let unit = self.samples.y_scale.recip();
        vector::scale(&mut entries, unit);
        (entries, if self.is_least_squares() { value.max(0.0) * unit * unit } else { value })
    }

    /// `error` with `entries` as its best point, in the caller's units.
    pub(super) fn with_best(&self, error: Error, entries: &[f64], value: f64) -> Error {
        let (entries, value) = self.unscaled(self.uncentred(entries), value);
        error.with_best(self.settings.best(entries, value))
    }
}

/// √(a² + b²). The standard library's guards against overflow take longer than a sparse column's whole pass.
#[inline(always)]
pub(super) fn hypot(a: f64, b: f64) -> f64 {
    let squares = a * a + b * b;
    if b == 0.0 {
        a.abs()
    } else if squares.is_normal() {
        squares.sqrt()
    } else {
        a.hypot(b)
    }
}
