//! Least squares: Newton steps with one factor, and the last of them in double-double where that gains digits.

use super::descend::{Course, Outcome, Proposal};
use super::factor::{Factor, SMALL};
use super::frame::Line;
use super::guide::Corrected;
use super::local::{Local, Sizes};
use super::{Frame, Problem, Solved};
use crate::error::{Result, Termination};
use crate::kernel::data::double::{Double, residual_sums};
use crate::kernel::vector;
use alloc::{vec, vec::Vec};

/// Each step must at least halve the next, so this many are never needed.
const MOST_STEPS: usize = 60;
/// An entry that is smaller than this share of all of them together counts as zero, and needs no digits of its own.
const NEGLIGIBLE: f64 = 1e-8;
/// The errors, in units of the data's ε, that are let stand on large data: of the whole line, and of any one entry.
const WHOLE_ERROR: f64 = 500.0;
const ENTRY_ERROR: f64 = 5e5;

impl Problem<'_> {
    pub(super) fn solve_least_squares(&self) -> Result<Solved> {
        let mut frame = self.standard_frame();
        let factor = self.examine(&mut frame, self.sample_weighting());
        let local = Local::new(self, &frame);
        let start = frame.point(&self.flat_line(&frame, self.first_intercept()));
        let is_last = |next: &Proposal| {
            next.rate > 0.5 || next.length * next.rate.max(factor.residue) <= local.sizes(next.point).rounding()
        };
        let mut outcome = local.descend(newton(&mut Corrected::new(Some(&factor.triangle), 0), &is_last), start)?;

        let (line, sizes) = (frame.line(&outcome.point), local.sizes(&outcome.point));
        let (mut entries, finest) = (line.uncentred(), finest_entry(&frame, &line, sizes));
        // Rounded scores move the minimum by the condition number, and a rounded gradient by its square.
        let error = sizes.rounding() / 4.0 / factor.least.sqrt() + f64::EPSILON * sizes.residual / factor.least;
        let entry_error = if self.stored <= SMALL { 1.0 } else { ENTRY_ERROR * self.rows.sqrt() };
        if error > self.precision * (WHOLE_ERROR * sizes.scale()).min(entry_error * finest) {
            let refined = self.refine(&frame, &factor, &line, f64::EPSILON / 4.0 * finest)?;
            entries =
                line.uncentred_plus(&frame.line(&refined.point).entries).into_iter().map(Double::rounded).collect();
            outcome.value = refined.value;
            outcome.iterations += refined.iterations;
            outcome.evaluations += refined.evaluations;
        }
        Ok(Solved {
            line: entries,
            value: outcome.value * frame.curvature,
            dependent: (!self.settings.is_penalized()).then(|| frame.dependent_columns()),
            iterations: outcome.iterations,
            evaluations: outcome.evaluations,
            termination: Termination::PrecisionFloor,
        })
    }

    /// Descends in the change to `line`, which holds the digits that its entries cannot.
    fn refine(&self, frame: &Frame, factor: &Factor, line: &Line, tolerance: f64) -> Result<Outcome> {
        let (weight, columns) = (self.columns.weight, frame.centre.len());
        let evaluate = |change: &[f64], gradient: &mut [f64]| {
            let entries = line.uncentred_plus(&frame.line(change).entries);
            let sums = self.team.sum_doubles(&residual_sums(&self.samples, &entries));
            let (total, ridge) = (sums[columns], self.settings.l2 / 2.0 * weight);
            let slope = |j: usize| sums[j].plus(total.times(-frame.centre[j])).plus(entries[j].times(ridge));
            let slopes: Vec<f64> = (0..columns).map(slope).chain([total]).map(|sum| sum.rounded() / weight).collect();
            frame.pull_back(&slopes, gradient);
            let coefficients: Vec<f64> = entries[..columns].iter().map(|w| w.high).collect();
            (sums[columns + 1].rounded() / weight + self.settings.ridge_term(&coefficients)) / 2.0
        };
        let is_last = |next: &Proposal| {
            next.rate > 0.5 || next.length * next.rate.max(factor.residue) <= tolerance * factor.least.sqrt()
        };
        let start = vec![0.0; factor.triangle.order()];
        newton(&mut Corrected::new(Some(&factor.triangle), 0), &is_last).run(&evaluate, start)
    }
}

/// On a quadratic, the whole Newton step is the exact one.
fn newton<'a>(guide: &'a mut Corrected, is_last: &'a dyn Fn(&Proposal) -> bool) -> Course<'a> {
    Course { guide, is_last, l1: None, searches: false, most_steps: MOST_STEPS }
}

/// The least change of a point that would change a coefficient, or the caller's intercept, by its own magnitude.
fn finest_entry(frame: &Frame, line: &Line, sizes: Sizes) -> f64 {
    let (columns, least) = (frame.centre.len(), NEGLIGIBLE * sizes.scale());
    let offsets: Vec<f64> = frame.centre.iter().zip(&frame.scale).map(|(centre, scale)| centre * scale).collect();
    let entries = line.uncentred().into_iter().zip(&frame.scale).enumerate().filter(|(_, (_, scale))| **scale > 0.0);
    let leverage = |j: usize| if j == columns { vector::norm(&offsets).hypot(1.0) } else { 1.0 };
    entries.map(|(j, (entry, scale))| (entry / scale).abs().max(least) / leverage(j)).fold(f64::INFINITY, f64::min)
}
