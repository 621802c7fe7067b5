//! The model as the loop sees it: in a frame, and divided by the mean curvature.

use super::descend::{Course, Outcome};
use super::frame::Line;
use super::{Frame, Problem};
use crate::error::{Error, Result};
use crate::kernel::data::{Pick, pass::Scratch};
use crate::kernel::vector;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};

pub(super) struct Local<'a> {
    problem: &'a Problem<'a>,
    frame: &'a Frame,
    buffers: RefCell<(Line, Scratch)>,
    /// The mean magnitude of the loss's derivative at the last point, over the curvature: a typical residual.
    pub(super) residual: Cell<f64>,
}

impl<'a> Local<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, frame: &'a Frame) -> Self {
        let line = Line { centre: frame.centre.clone(), entries: frame.scale.clone() };
        let buffers = RefCell::new((line, Scratch::new(problem.samples.x)));
        Self { problem, frame, buffers, residual: Cell::new(0.0) }
    }

    /// The value without the lasso term, which is the loop's own.
    pub(super) fn evaluate(&self, point: &[f64], gradient: &mut [f64]) -> f64 {
        let (Problem { samples, settings, team, columns, .. }, (line, scratch)) =
            (self.problem, &mut *self.buffers.borrow_mut());
        self.frame.write_entries(point, &mut line.entries);
        let (affine, count) = (line.affine(), line.centre.len());
        let sums = samples.sum(&Pick::Range(0..samples.x.rows()), affine, true, scratch);
        team.sum(sums);
        vector::scale(sums, (columns.weight * self.frame.curvature).recip());
        vector::blend(&mut sums[..count], 1.0, settings.l2 / self.frame.curvature, affine.coefficients);
        self.frame.pull_back(sums, gradient);
        self.residual.set(sums[count + 1]);
        sums[count + 2] + settings.ridge_term(affine.coefficients) / self.frame.curvature
    }

    /// Runs the loop from `start`.
    pub(super) fn descend(&self, course: Course, start: Vec<f64>) -> Result<Outcome> {
        course.run(&|point, gradient| self.evaluate(point, gradient), start).map_err(|error| {
            match error.best().cloned() {
                Some(best) => self.blame(error, &best.x, best.value),
                None => error,
            }
        })
    }

    /// `error` with `point` as its best, in the caller's units.
    pub(super) fn blame(&self, error: Error, point: &[f64], value: f64) -> Error {
        let (line, value) = self.problem.unscaled(self.frame.line(point).uncentred(), value * self.frame.curvature);
        error.with_best(self.problem.settings.best(line, value))
    }

    /// The scale of the scores' variation and of the residuals at `point`, and the magnitude of the intercept.
    pub(super) fn sizes(&self, point: &[f64]) -> Sizes {
        let entries = self.frame.expanded(point);
        let (coefficients, last) = entries.split_at(self.frame.centre.len());
        Sizes { signal: vector::norm(coefficients), residual: self.residual.get(), intercept: last[0].abs() }
    }

    /// How much `step` changes the largest effect of a column, as a share of that effect.
    /// It goes by the data's own spreads, so it sees a coefficient move where the curvature no longer does.
    pub(super) fn relative_change(&self, point: &[f64], step: &[f64]) -> f64 {
        let largest_effect = |point: &[f64]| {
            let effects = (0..self.frame.centre.len()).zip(self.frame.line(point).entries);
            effects.fold(0.0, |most, (j, w)| (w * self.problem.spread(&self.problem.columns, j)).abs().max(most))
        };
        largest_effect(step) / (largest_effect(point) + self.residual.get()).max(f64::MIN_POSITIVE)
    }
}

/// Magnitudes in the units of the score.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub(super) signal: f64,
    pub(super) residual: f64,
    pub(super) intercept: f64,
}

impl Sizes {
    /// What a tolerance is a share of.
    pub(super) fn scale(&self) -> f64 {
        self.signal + self.residual
    }

    /// The rounding of a score.
    pub(super) fn rounding(&self) -> f64 {
        4.0 * f64::EPSILON * (self.scale() + self.intercept)
    }
}
