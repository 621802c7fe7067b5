//! The three ways to solve for a Newton step, and which of them suits a problem.

use super::curvature::{Curvature, Request, Step};
use super::direct::Direct;
use super::factor::Factor;
use super::iterative::{Iterative, SLIGHT_RIDGE};
use super::lasso::Lasso;
use super::problem::{FEW_COLUMNS, Problem};
use crate::error::Result;
use alloc::vec::Vec;

/// Up to this many columns, a dense factor is worth having if it is smaller than the data, or if nothing else settles.
const MANY_COLUMNS: usize = 8192;
/// The most entries of wide data that are copied in place of that factor.
const MOST_COPIED: f64 = 3e7;
/// The operations of a dense factor that nobody waits for: by products, and by reflections of wide data.
const QUICK: [f64; 2] = [1e10, 1e7];
/// The operations of a dense factor that is the last resort.
const AFFORDABLE: f64 = 1e12;
/// The passes that an iterative step may take: at least, before it gives way to a dense factor, and at most.
const PASSES: [f64; 2] = [300.0, 50_000.0];
/// A factor of this many columns costs about one pass.
const MOST_HEAVY: usize = 32;
/// Below this share of its column's curvature, the gradient keeps fewer than six digits of a ridge's pull.
const INVISIBLE_RIDGE: f64 = 1e-10;

/// How to solve for Newton steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    Direct,
    Iterative,
    Lasso,
}

impl Method {
    /// The method that is likely to be the fastest. Each of them ends by the same test of optimality.
    pub(super) fn first(problem: &Problem) -> Self {
        let (count, rows, square) = (problem.count(), problem.rows, (problem.count() as f64).powi(2));
        // Only a factor reports the rank, which is of no concern under a ridge.
        let is_direct = if problem.is_wide() && (count > FEW_COLUMNS || problem.settings.l2 > 0.0) {
            rows * rows * count as f64 <= QUICK[1] && count <= MANY_COLUMNS
        } else {
            (count <= FEW_COLUMNS || (count <= MANY_COLUMNS && square <= problem.stored))
                && rows * square <= QUICK[0] + MANY_COLUMNS as f64 * problem.stored
        };
        match (problem.settings.l1 > 0.0, is_direct) {
            (true, _) => Self::Lasso,
            (false, true) => Self::Direct,
            (false, false) if factor_cost(problem).is_finite() && has_heavy_dependence(problem) => Self::Direct,
            (false, false) => Self::Iterative,
        }
    }

    /// The method to turn to if this one does not settle.
    pub(super) fn next(self, problem: &Problem) -> Option<Self> {
        (self == Self::Iterative && factor_cost(problem).is_finite()).then_some(Self::Direct)
    }
}

/// Whether the columns beside which a ridge is slightest depend on each other, or are so many that they may. Only the
/// ridge tells how they share their effect, and only a factor can follow it there.
fn has_heavy_dependence(problem: &Problem) -> bool {
    let share = |j: usize| problem.ridge(j) / problem.spread(&problem.columns, j).powi(2);
    let mut heavy: Vec<usize> =
        (0..problem.count()).filter(|&j| problem.ridge(j) > 0.0 && share(j) < SLIGHT_RIDGE).collect();
    if heavy.iter().filter(|&&j| share(j) < INVISIBLE_RIDGE).count() >= problem.rows as usize / 2 {
        return true;
    }
    heavy.sort_by(|&a, &b| share(a).total_cmp(&share(b)));
    heavy.truncate(MOST_HEAVY.min(problem.rows as usize / 2));
    heavy.sort_unstable();
    heavy.len() > 1 && {
        let x = problem.samples.x.select(&heavy);
        let part = problem.part(&*x, &heavy);
        !Factor::rank_revealing(&part, &Curvature::uniform(&part, 1.0)).dependent_columns().is_empty()
    }
}

/// What a dense factor costs, in passes; infinite if it cannot be afforded.
fn factor_cost(problem: &Problem) -> f64 {
    let (columns, entries) = (problem.count() as f64, problem.rows * problem.count() as f64);
    let is_affordable = match problem.is_wide() {
        true => entries <= MOST_COPIED,
        false => problem.count() <= MANY_COLUMNS && entries * columns <= AFFORDABLE,
    };
    // Its operations are some twenty times as fast as those of a pass.
    let operations = entries * columns.min(20.0 * problem.rows) / 20.0;
    if is_affordable { operations / (problem.stored + 50.0 * columns) } else { f64::INFINITY }
}

/// A [`Method`] with what it has made of the Hessian.
pub(super) enum Hessian {
    Direct(Direct),
    Iterative(Iterative),
    Lasso(Lasso),
}

impl Hessian {
    pub(super) fn new(method: Method, problem: &Problem, curvature: &Curvature) -> Self {
        match method {
            Method::Direct => Self::Direct(Direct::new(Factor::rank_revealing(problem, curvature))),
            Method::Iterative => {
                Self::Iterative(Iterative::new(problem, factor_cost(problem).clamp(PASSES[0], PASSES[1])))
            }
            Method::Lasso => Self::Lasso(Lasso::new(problem)),
        }
    }

    pub(super) fn factor(&self) -> Option<&Factor> {
        if let Self::Direct(direct) = self { Some(&direct.factor) } else { None }
    }

    /// Takes in new weights.
    pub(super) fn remeasure(&mut self, problem: &Problem, curvature: &Curvature) {
        match self {
            Self::Direct(direct) => direct.remeasure(problem, curvature),
            Self::Iterative(iterative) => iterative.remeasure(problem, curvature),
            Self::Lasso(lasso) => lasso.remeasure(),
        }
    }

    /// Whether new weights would pay, after `steps` steps on the present ones, of which the last was `rate` times as long
    /// as the one before. They have been renewed `renewals` times.
    pub(super) fn is_due(&self, problem: &Problem, steps: usize, rate: f64, renewals: usize) -> bool {
        match self {
            // These steps take about as long as a factor. Where factors do not help, corrections from more steps do.
            Self::Direct(_) => steps >= 5 + problem.count() / 50 + 4 * renewals.saturating_sub(4),
            Self::Iterative(_) => steps > 0,
            Self::Lasso(lasso) if lasso.is_factored(problem) => steps > 1 + problem.count() / 250 && rate > 0.1,
            Self::Lasso(_) => steps > 0 && !(rate > 0.0 && rate < 0.05),
        }
    }

    pub(super) fn step(&mut self, problem: &Problem, curvature: &Curvature, request: &Request) -> Result<Step> {
        match self {
            Self::Direct(direct) => Ok(direct.step(problem, request)),
            Self::Iterative(iterative) => iterative.step(problem, curvature, request),
            Self::Lasso(lasso) => Ok(lasso.step(problem, curvature, request)),
        }
    }
}
