//! The coordinates that a fit descends in.

use super::Problem;
use super::span::Span;
use crate::kernel::data::{Units, double::Double, moments::Moments, pass::Affine};
use crate::kernel::sweep;
use alloc::{borrow::Cow, vec, vec::Vec};

/// Coefficients in the caller's units, with the intercept at a centre, where it cancels no digits.
#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub(super) centre: Vec<f64>,
    /// The coefficients, and then the score at the centre.
    pub(super) entries: Vec<f64>,
}

impl Line {
    pub(super) fn affine(&self) -> Affine<'_> {
        let (coefficients, last) = self.entries.split_at(self.centre.len());
        Affine { centre: &self.centre, coefficients, intercept: last[0] }
    }

    /// The entries of the same line about another centre.
    pub(super) fn about(&self, centre: &[f64]) -> Vec<f64> {
        let shifts = centre.iter().zip(&self.centre).zip(&self.entries);
        let mut entries = self.entries.clone();
        entries[centre.len()] += shifts.map(|((new, old), w)| (new - old) * w).sum::<f64>();
        entries
    }

    /// The entries of this line plus `change`, with the intercept at zero, and without rounding either.
    pub(super) fn uncentred_plus(&self, change: &[f64]) -> Vec<Double> {
        let mut entries: Vec<Double> = self.entries.iter().zip(change).map(|(&a, &b)| Double::sum(a, b)).collect();
        let (coefficients, last) = entries.split_at_mut(self.centre.len());
        last[0] = coefficients.iter().zip(&self.centre).fold(last[0], |sum, (w, centre)| sum.plus(w.times(-centre)));
        entries
    }

    /// The coefficients, and then the caller's intercept.
    pub(crate) fn uncentred(&self) -> Vec<f64> {
        self.uncentred_plus(&vec![0.0; self.entries.len()]).into_iter().map(Double::rounded).collect()
    }
}

/// Centres and scales the columns so that the Hessian has a diagonal of ones, and the intercept no part in the rest.
///
/// A point has an entry for each column and a last one for the intercept, unless a [`Span`] leaves some out.
/// An entry with a scale of 0 is *dead*: that of a constant column, or of an intercept that the model lacks.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub(super) centre: Vec<f64>,
    pub(super) scale: Vec<f64>,
    /// The mean curvature of the loss, by which values are divided.
    pub(super) curvature: f64,
    pub(super) span: Option<Span>,
}

impl Problem<'_> {
    /// How far column `j` lies from where a frame would centre it.
    pub(super) fn spread(&self, moments: &Moments, j: usize) -> f64 {
        if self.settings.has_intercept { moments.deviation[j] } else { moments.deviation[j].hypot(moments.mean[j]) }
    }
}

impl Frame {
    /// The frame for rows that are weighted as in `moments`.
    pub(super) fn new(problem: &Problem, moments: &Moments, curvature: f64) -> Self {
        let (columns, has_intercept) = (moments.mean.len(), problem.settings.has_intercept);
        let ridge = (problem.settings.l2 / curvature).sqrt();
        let scale = |j| {
            // Curvatures that vanish can hide a column's spread, but only the data can make it constant.
            let spreads = [moments, &problem.columns].map(|moments| problem.spread(moments, j));
            let spread = if spreads[0].is_normal() { spreads[0] } else { spreads[1] };
            if spreads[1].is_normal() { spread.hypot(ridge).recip() } else { 0.0 }
        };
        Self {
            centre: if has_intercept { moments.mean.clone() } else { vec![0.0; columns] },
            scale: (0..columns).map(scale).chain([f64::from(has_intercept)]).collect(),
            curvature,
            span: None,
        }
    }

    /// The frame of mean 0 and variance 1, whatever the model.
    pub(crate) fn centred(moments: &Moments) -> Self {
        let scale = moments.deviation.iter().map(|spread| if spread.is_normal() { spread.recip() } else { 0.0 });
        Self { centre: moments.mean.clone(), scale: scale.chain([1.0]).collect(), curvature: 1.0, span: None }
    }

    pub(crate) fn units(&self) -> Units<'_> {
        Units { centre: &self.centre, scale: &self.scale }
    }

    /// The weight of each entry in the term `l1`·‖w‖₁.
    pub(crate) fn lasso_weights(&self, l1: f64) -> Vec<f64> {
        self.scale[..self.centre.len()].iter().map(|scale| (l1 * scale).min(1e300)).chain([0.0]).collect()
    }

    /// The constant columns, and those that the span leaves out.
    pub(crate) fn dependent_columns(&self) -> Vec<usize> {
        let constant = (0..self.centre.len()).filter(|&j| self.scale[j] == 0.0);
        let mut columns: Vec<usize> =
            constant.chain(self.span.iter().flat_map(|span| span.dependent.clone())).collect();
        columns.sort_unstable();
        columns
    }

    /// `point`, with the entries that the span leaves out.
    pub(super) fn expanded<'p>(&self, point: &'p [f64]) -> Cow<'p, [f64]> {
        self.span.as_ref().map_or(Cow::Borrowed(point), |span| Cow::Owned(span.expand(point, self.scale.len())))
    }

    /// Writes the entries of the line at `point`.
    pub(super) fn write_entries(&self, point: &[f64], entries: &mut [f64]) {
        sweep([entries], [&self.expanded(point), &self.scale], |[entry], [scaled, scale]| {
            *entry = scaled * scale;
            []
        });
    }

    pub(crate) fn line(&self, point: &[f64]) -> Line {
        let mut entries = vec![0.0; self.scale.len()];
        self.write_entries(point, &mut entries);
        Line { centre: self.centre.clone(), entries }
    }

    /// The point of a line that lies in the span.
    pub(super) fn point(&self, line: &Line) -> Vec<f64> {
        let entries = line.about(&self.centre);
        let entry = |j: usize| if self.scale[j] > 0.0 { entries[j] / self.scale[j] } else { 0.0 };
        match &self.span {
            Some(span) => span.basic.iter().copied().map(entry).collect(),
            None => (0..entries.len()).map(entry).collect(),
        }
    }

    /// Turns the derivatives by a line's entries into those by a point's.
    pub(crate) fn pull_back(&self, slopes: &[f64], gradient: &mut [f64]) {
        let scaled = |j: usize| if self.scale[j] > 0.0 { slopes[j] * self.scale[j] } else { 0.0 };
        match &self.span {
            Some(span) => span.contract(scaled, gradient),
            None => gradient.iter_mut().enumerate().for_each(|(j, entry)| *entry = scaled(j)),
        }
    }
}
