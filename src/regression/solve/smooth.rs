//! The fit of a smooth loss: runs of Newton's method, each of which may start from the last.

use super::curvature::Curvature;
use super::hessian::{Hessian, Method};
use super::least_squares::refine;
use super::newton::{Model, Newton, Optimum};
use super::objective::{Evaluation, Scaled, flat_entries};
use super::problem::{Problem, Solved};
use super::start::first_intercept;
use crate::descent::minimize;
use crate::error::{Error, Result};
use crate::kernel::vector;
use crate::regression::loss::Family;
use alloc::vec::Vec;

/// A change of this share is far above rounding: of a score, of a derivative, or of a value.
const CLEAR: f64 = 1e-10;
/// A search finds values that are lower by this many roundings of the scores.
const ROUNDINGS: f64 = 64.0;

/// What one fit leaves for the next on the same data.
#[derive(Default)]
pub(crate) struct WarmStart {
    /// The last point that was evaluated, which is next to the optimum.
    last: Evaluation,
    /// The Hessian there, with its method and the ridge that it holds.
    model: Option<(Model, Method, f64)>,
    /// Whether `last` is of another loss or other offsets.
    is_stale: bool,
    pub(super) entries: Vec<f64>,
}

impl WarmStart {
    /// Keeps the point alone, because the loss or the offsets have changed.
    pub(super) fn forget_loss(&mut self) {
        self.is_stale = true;
    }
}

pub(super) fn solve(problem: &Problem, warm: &mut WarmStart) -> Result<Solved> {
    let method = Method::first(problem);
    match (solve_by(method, problem, warm), method.next(problem)) {
        (Err(Error::NotConverged(_)), Some(next)) => solve_by(next, problem, warm),
        (result, _) => result,
    }
}

fn solve_by(method: Method, problem: &Problem, warm: &mut WarmStart) -> Result<Solved> {
    let WarmStart { mut last, model, is_stale, .. } = core::mem::take(warm);
    // Where columns are dependent, the start decides among the optima unless the same kind of penalty does.
    let model = model.filter(|(_, was, l2)| {
        *was == method && (method == Method::Lasso || (*l2 > 0.0) == (problem.settings.l2 > 0.0))
    });
    let is_warm = model.is_some();
    let mut start = if is_warm { last.entries.clone() } else { flat_entries(problem, first_intercept(problem)) };
    if is_stale {
        last = Evaluation::default();
    }
    let objective = Scaled::new(problem, last);
    let mut model = match model {
        Some((model, _, l2)) if l2 == problem.settings.l2 => model,
        _ => {
            // The rank is a matter of the data, so the first Hessian goes by the samples' own weights.
            let curvature = Curvature::uniform(problem, mean_curvature(problem, &objective, &start));
            Model { hessian: Hessian::new(method, problem, &curvature), curvature }
        }
    };
    if !is_warm && let Some(estimate) = model.hessian.factor().and_then(|factor| factor.estimate.as_ref()) {
        vector::axpby(&mut start, 1.0, 1.0, &model.curvature.scaling.entries(problem, estimate));
    }
    let is_stale = is_warm || problem.offset_size > 0.0;
    let mut optimum = Newton::new(problem, &objective, &mut model, method).minimize(&start, is_stale)?;
    if let Some(lower) = leave_saddle(problem, &objective, &optimum) {
        let before = optimum.iterations;
        optimum = Newton::new(problem, &objective, &mut model, method).minimize(&lower, true)?;
        optimum.iterations += before;
    }
    let (factor, steps) = (model.hessian.factor(), optimum.iterations);
    let entries = match factor.filter(|_| problem.is_least_squares()) {
        Some(factor) => refine(problem, &model.curvature.scaling, factor, &mut optimum)?,
        None => problem.uncentred(&optimum.entries),
    };
    let dependent = factor.filter(|_| !problem.settings.is_penalized()).map(|factor| factor.dependent_columns());
    let (iterations, termination) = (optimum.iterations, optimum.termination);
    let ((entries, value), evaluations) =
        (problem.unscaled(entries, optimum.value), objective.evaluations() + iterations - steps);
    let model = Some((model, method, problem.settings.l2));
    *warm = WarmStart { last: objective.into_last(), model, is_stale: false, entries: optimum.entries };
    Ok(Solved { entries, value, dependent, iterations, evaluations, termination })
}

/// The entries of a lower minimum, if `optimum` is a saddle. Newton's model takes every row as convex, so where a
/// user's loss is not, the general method has to verify the point.
fn leave_saddle(problem: &Problem, objective: &Scaled, optimum: &Optimum) -> Option<Vec<f64>> {
    let (loss, point) = (problem.loss, objective.point(&optimum.entries));
    if loss.family() != Family::Custom {
        return None;
    }
    let scores = objective.at(&point).scores.clone();
    let is_concave = problem.samples.map(scores, &|scores, targets, weights| {
        for ((score, &target), &weight) in scores.iter_mut().zip(targets).zip(weights) {
            let step = CLEAR.sqrt() * (*score - target).abs() + CLEAR * score.abs();
            let [before, after] = [*score - step, *score + step].map(|score| loss.derivative(score, target));
            *score = f64::from(weight > 0.0 && after < before - CLEAR * before.abs());
        }
    });
    if problem.communicator.largest([vector::largest(&is_concave)]) == [0.0] {
        return None;
    }
    let point = minimize(objective, point).map_or_else(|error| Some(error.best()?.x.clone()), |found| Some(found.x))?;
    let at = objective.at(&point);
    // Far along dependent columns, a value can be lower by its rounding alone.
    let rounding = ROUNDINGS * f64::EPSILON * vector::norm(&point) * at.pull;
    (at.value(problem) < optimum.value - CLEAR * optimum.value.abs() - rounding).then(|| at.entries.clone())
}

fn mean_curvature(problem: &Problem, objective: &Scaled, entries: &[f64]) -> f64 {
    if problem.is_least_squares() {
        return 2.0;
    }
    let mut total = [objective.at(&objective.point(entries)).irls_weights(problem, 1.0).iter().sum::<f64>()];
    problem.communicator.sum(&mut total);
    if total[0].is_normal() { total[0] / problem.columns.weight } else { 1.0 }
}
