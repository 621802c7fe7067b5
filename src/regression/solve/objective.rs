//! The model as the loop sees it, with each entry in a unit that suits its column.

use super::normal_equations::NormalEquations;
use super::problem::{Problem, power_of_two};
use crate::kernel::data::{Pick, pass::Scratch};
use crate::kernel::vector;
use crate::objective::{Differentiable, Hints, Objective};
use crate::regression::loss::Family;
use alloc::{vec, vec::Vec};
use core::cell::{Cell, Ref, RefCell};

/// The mean loss at some entries. It leaves out the penalties, so it serves any of them.
#[derive(Default)]
pub(super) struct Evaluation {
    pub(super) entries: Vec<f64>,
    loss: f64,
    slopes: Vec<f64>,
    /// The mean magnitude of the loss's derivative.
    pub(super) pull: f64,
    /// Of this process's rows. Least squares needs none.
    pub(super) scores: Vec<f64>,
    /// How far the entries have moved, in scores, since the data were last read.
    drift: f64,
}

impl Evaluation {
    /// Moves to `entries` without reading the data, if that is as exact: while the drift is less than a residual.
    fn update(&mut self, equations: &NormalEquations, entries: &[f64]) -> bool {
        if self.entries.is_empty() {
            return false;
        }
        let change: Vec<f64> = entries.iter().zip(&self.entries).map(|(new, old)| new - old).collect();
        let response = equations.respond(&change);
        let (loss, drift) =
            (self.loss + vector::dot(&self.slopes, &change) + response.value, self.drift + response.distance);
        let is_exact = drift < loss.sqrt();
        if is_exact {
            vector::axpby(&mut self.slopes, 1.0, 1.0, &response.slopes);
            (self.pull, self.loss, self.drift) = (self.pull * (loss / self.loss).sqrt(), loss, drift);
        }
        is_exact
    }

    pub(super) fn value(&self, problem: &Problem) -> f64 {
        let coefficients = &self.entries[..problem.count()];
        self.loss + problem.settings.ridge_term(coefficients) + problem.settings.lasso_term(coefficients)
    }

    /// The derivative by entry `j`, without the lasso term.
    pub(super) fn slope(&self, problem: &Problem, j: usize) -> f64 {
        self.slopes[j] + problem.ridge(j) * self.entries[j]
    }

    /// The subgradient of least magnitude, which is zero only at the optimum.
    pub(super) fn subgradient(&self, problem: &Problem, j: usize) -> f64 {
        least_subgradient(self.entries[j], self.slope(problem, j), problem.lasso(j))
    }

    /// Each row's weight times the curvature of its loss.
    pub(super) fn irls_weights(&self, problem: &Problem, damping: f64) -> Vec<f64> {
        let samples = problem.samples;
        samples.map(self.scores.clone(), &|scores, y, weights| samples.loss.curve(scores, y, weights, damping))
    }
}

/// The member of `slope + weight·∂|entry|` that is nearest to zero.
#[inline(always)]
pub(super) fn least_subgradient(entry: f64, slope: f64, weight: f64) -> f64 {
    if entry == 0.0 { slope - slope.clamp(-weight, weight) } else { slope + weight.copysign(entry) }
}

/// The whole objective, lasso term included. It keeps its last evaluation, for the direction to read.
pub(super) struct Scaled<'a> {
    problem: &'a Problem<'a>,
    /// Powers of two, so that a point and its entries convert without rounding; 0 for a dead entry.
    units: Vec<f64>,
    last: RefCell<Evaluation>,
    scratch: RefCell<Scratch>,
    evaluations: Cell<usize>,
}

impl<'a> Scaled<'a> {
    /// `last` is any evaluation of the same data and loss.
    pub(super) fn new(problem: &'a Problem<'a>, last: Evaluation) -> Self {
        let spreads = (0..problem.count()).map(|j| problem.spread(&problem.columns, j));
        let units = spreads.map(|spread| if spread.is_normal() { power_of_two(spread).recip() } else { 0.0 });
        let units = units.chain([f64::from(problem.settings.has_intercept)]).collect();
        let scratch = RefCell::new(Scratch::new(problem.samples.x));
        Self { problem, units, last: RefCell::new(last), scratch, evaluations: Cell::new(0) }
    }

    pub(super) fn point(&self, entries: &[f64]) -> Vec<f64> {
        entries.iter().zip(&self.units).map(|(entry, &unit)| if unit > 0.0 { entry / unit } else { 0.0 }).collect()
    }

    pub(super) fn evaluations(&self) -> usize {
        self.evaluations.get()
    }

    pub(super) fn into_last(self) -> Evaluation {
        self.last.into_inner()
    }

    /// The evaluation at `point`, which may cost a pass unless it was the last.
    pub(super) fn at(&self, point: &[f64]) -> Ref<'_, Evaluation> {
        let entries = point.iter().zip(&self.units).map(|(entry, unit)| entry * unit);
        if !entries.clone().eq(self.last.borrow().entries.iter().copied()) {
            let (last, entries) = (&mut *self.last.borrow_mut(), entries.collect::<Vec<f64>>());
            let is_updated = self.problem.normal_equations.as_ref().is_some_and(|kept| last.update(kept, &entries));
            last.entries = entries;
            if !is_updated {
                self.read(last);
            }
            self.evaluations.set(self.evaluations.get() + 1);
        }
        self.last.borrow()
    }

    /// Evaluates the entries of `at` by a pass over the data.
    fn read(&self, at: &mut Evaluation) {
        let (problem, scratch) = (self.problem, &mut *self.scratch.borrow_mut());
        let (rows, count) = (problem.samples.x.rows(), problem.count());
        at.scores.resize(if problem.is_least_squares() { 0 } else { rows }, 0.0);
        let line = problem.affine(&at.entries);
        let sums = problem.samples.sum_recording(&Pick::Range(0..rows), line, true, scratch, &mut at.scores);
        problem.communicator.sum(sums);
        let share = problem.columns.weight.recip();
        at.slopes = sums[..=count].iter().map(|sum| sum * share).collect();
        (at.pull, at.loss, at.drift) = (share * sums[count + 1], share * sums[count + 2], 0.0);
    }
}

impl Objective for Scaled<'_> {
    type Point = Vec<f64>;

    fn value(&self, point: &Vec<f64>) -> f64 {
        self.at(point).value(self.problem)
    }

    fn hints(&self) -> Hints {
        Hints { trusted_gradient: self.problem.loss.family() != Family::Custom, ..Hints::default() }
    }
}

impl Differentiable for Scaled<'_> {
    fn gradient(&self, point: &Vec<f64>, gradient: &mut Vec<f64>) {
        let at = self.at(point);
        for (j, (entry, &unit)) in gradient.iter_mut().zip(&self.units).enumerate() {
            *entry = if unit > 0.0 { unit * at.subgradient(self.problem, j) } else { 0.0 };
        }
    }
}

/// The entries with this score everywhere.
pub(super) fn flat_entries(problem: &Problem, intercept: f64) -> Vec<f64> {
    let mut entries = vec![0.0; problem.count() + 1];
    entries[problem.count()] = intercept;
    entries
}
