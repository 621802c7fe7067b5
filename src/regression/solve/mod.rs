//! `fit()`: Newton's method on the one loop.
//!
//! | Part | Files |
//! |---|---|
//! | The problem, its start, and its objective | `problem`, `communicator`, `start`, `objective` |
//! | The direction, and when it is done | `newton`, `progress`, `optimality`, `separation` |
//! | The Hessian, in standardized coordinates | `curvature`, `scaling`, `hessian`, `normal_equations` |
//! | Its steps | `direct` with `factor` and `rank`; `iterative`; `lasso` |
//! | Around the runs | `smooth`, `continuation`, `kinks`, `least_squares`, `covariance` |

mod communicator;
mod continuation;
mod covariance;
mod curvature;
mod direct;
mod factor;
mod hessian;
mod iterative;
mod kinks;
mod lasso;
mod least_squares;
mod newton;
mod normal_equations;
mod objective;
mod optimality;
mod problem;
mod progress;
mod rank;
mod scaling;
mod separation;
mod smooth;
mod start;

pub(super) use communicator::{Alone, Communicator};
pub(super) use covariance::unit_errors;
pub(super) use problem::{Problem, Settings, Solved, power_of_two};
pub(super) use scaling::Standardization;
pub(super) use start::first_intercept;

use crate::error::{Error, Result};
use alloc::vec::Vec;
use kinks::Kink;
use objective::{Evaluation, Scaled, flat_entries};
use smooth::WarmStart;

/// Squares of targets beyond this range would overflow or vanish.
const SAFE_TARGETS: core::ops::Range<f64> = 1e-30..1e30;

/// Fits one model under one pair of penalties after another, each from where the last ended.
pub(super) struct Solver<'a> {
    problem: Problem<'a>,
    kink: Option<Kink>,
    warm: WarmStart,
    /// Whether the columns without a penalty are known to have a finite optimum.
    is_bounded: bool,
}

impl<'a> Solver<'a> {
    pub(super) fn new(mut problem: Problem<'a>) -> Result<Self> {
        // Least squares scales with its targets.
        let magnitude = problem.targets.mean[0].abs().max(problem.targets.deviation[0]).max(problem.offset_size);
        if problem.is_least_squares() && !SAFE_TARGETS.contains(&magnitude) {
            problem.samples.y_scale = power_of_two(magnitude).recip();
        }
        separation::require_finite_intercept(&problem)?;
        Ok(Self { kink: Kink::find(&problem), problem, warm: WarmStart::default(), is_bounded: false })
    }

    /// The fit under the problem's own penalties.
    pub(super) fn fit(problem: Problem<'a>) -> Result<Solved> {
        let Settings { l1, l2, .. } = problem.settings;
        Self::new(problem)?.solve(l1, l2)
    }

    /// The fit under each pair of a lasso and a ridge penalty.
    pub(super) fn path(mut problem: Problem<'a>, penalties: &[[f64; 2]]) -> Result<Vec<Solved>> {
        problem.expect_fits(penalties.len());
        let mut solver = Self::new(problem)?;
        penalties.iter().map(|&[l1, l2]| solver.solve(l1, l2)).collect()
    }

    fn solve(&mut self, l1: f64, l2: f64) -> Result<Solved> {
        let settings = &mut self.problem.settings;
        (settings.l1, settings.l2) = ((l1 * self.problem.samples.y_scale).min(1e300), l2);
        if !settings.is_penalized() {
            (settings.l1, settings.l2) = (0.0, 0.0);
        } else if !self.is_bounded && settings.factors.is_some() && separation::can_fall(&self.problem) {
            // Only a change of the columns without a penalty can go on for ever.
            if let Err(error @ Error::Unbounded(_)) = self.fit_unpenalized(&self.unpenalized_columns()) {
                return Err(error);
            }
            self.is_bounded = true;
        }
        match &self.kink {
            Some(kink) => kink.solve(&self.problem),
            None => continuation::solve(&self.problem, &mut self.warm),
        }
    }

    fn unpenalized_columns(&self) -> Vec<usize> {
        (0..self.problem.count()).filter(|&j| self.problem.settings.factor(j) == 0.0).collect()
    }

    /// The entries of the fit on these columns alone, without penalties.
    fn fit_unpenalized(&self, columns: &[usize]) -> Result<Vec<f64>> {
        let (whole, count) = (&self.problem, self.problem.count());
        let x = whole.samples.x.select(columns);
        let part = whole.part(&*x, columns);
        // The entries of all columns, from those of the part.
        let spread_out = |own: &[f64]| {
            let mut entries = flat_entries(whole, own[columns.len()]);
            columns.iter().zip(own).for_each(|(&j, &entry)| entries[j] = entry);
            entries
        };
        let solved = match &self.kink {
            Some(kink) => kink.solve(&part),
            None => smooth::solve(&part, &mut WarmStart::default()),
        };
        let solved = solved.map_err(|error| {
            let Some(mut best) = error.best().cloned() else { return error };
            if whole.settings.has_intercept {
                best.x.rotate_left(1)
            } else {
                best.x.push(0.0)
            }
            error.with_best(whole.settings.best(spread_out(&best.x), best.value))
        })?;
        let mut entries = spread_out(&solved.entries);
        entries[count] += crate::kernel::vector::dot(&entries[..count], &whole.origin);
        crate::kernel::vector::scale(&mut entries, whole.samples.y_scale);
        Ok(entries)
    }

    /// The best intercept for coefficients of zero.
    pub(super) fn null_intercept(&self) -> Result<f64> {
        Ok(self.fit_unpenalized(&[])?[self.problem.count()] / self.problem.samples.y_scale)
    }

    /// The least lasso penalty at which every penalized coefficient is zero.
    pub(super) fn critical_penalty(&self) -> Result<f64> {
        let (problem, entries) = (&self.problem, self.fit_unpenalized(&self.unpenalized_columns())?);
        let objective = Scaled::new(problem, Evaluation::default());
        let at = objective.at(&objective.point(&entries));
        let is_counted =
            |&j: &usize| problem.settings.factor(j) > 0.0 && problem.spread(&problem.columns, j).is_normal();
        let ratios =
            (0..problem.count()).filter(is_counted).map(|j| at.slope(problem, j).abs() / problem.settings.factor(j));
        Ok(ratios.fold(0.0, f64::max) / problem.samples.y_scale)
    }
}
