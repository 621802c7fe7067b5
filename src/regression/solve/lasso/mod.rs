//! Proximal Newton steps for a lasso, on a working set of columns that grows with the support.
//!
//! Coordinate descent and conjugate gradients go first. Once they have cost as much as a factor of the support would,
//! an active-set method finishes exactly; its factor is kept for as long as the weights are.

mod active_set;
mod root;
mod subproblem;
mod support;

use super::curvature::{Curvature, Request, Step};
use super::objective::least_subgradient;
use super::problem::Problem;
use crate::kernel::vector;
use active_set::ActiveSet;
use alloc::{vec, vec::Vec};
use root::Root;
use subproblem::Subproblem;
use support::SupportFactor;

/// The working set has room for at least this many columns beside the support.
const NEWCOMERS: usize = 48;
/// If every subgradient is within this share of its penalty, the value is within twice that share of the least.
const GAP: f64 = 1e-9;
/// What an incomplete step leaves of the largest subgradient: while columns wait to join, and at least.
const FORCING: [f64; 2] = [0.2, 1e-3];
/// A factor that costs less than reading this many entries is always made.
const CHEAP: f64 = 2e5;
/// A factor of more columns would take hundreds of megabytes.
const MOST_FACTORED: usize = 6000;
/// Conjugate gradient steps after a sweep: at first, and at most.
const CONJUGATE_STEPS: [usize; 2] = [6, 200];
/// The sweeps that one step may take, conjugate gradient steps included.
const MOST_SWEEPS: usize = 20_000;

pub(super) struct Lasso {
    root: Root,
    factor: SupportFactor,
    first_violation: Option<f64>,
}

impl Lasso {
    pub(super) fn new(problem: &Problem) -> Self {
        Self { root: Root::new(problem), factor: SupportFactor::default(), first_violation: None }
    }

    /// Whether new weights cost a factor of all the columns.
    pub(super) fn is_factored(&self, problem: &Problem) -> bool {
        self.root.is_factor(problem)
    }

    pub(super) fn remeasure(&mut self) {
        self.root.clear();
        self.factor = SupportFactor::default();
    }

    pub(super) fn step(&mut self, problem: &Problem, curvature: &Curvature, request: &Request) -> Step {
        let (count, scaling) = (problem.count(), &curvature.scaling);
        let l1: Vec<f64> =
            (0..=count).map(|j| (problem.lasso(j) / scaling.curvature * scaling.scale[j]).min(1e300)).collect();
        let violations: Vec<f64> =
            (0..=count).map(|j| least_subgradient(request.point[j], request.gradient[j], l1[j]).abs()).collect();
        let violation = vector::largest(&violations);
        let tolerance = |j: usize| (request.care * GAP * l1[j]).max(request.gradient_rounding);
        let is_certified = (0..count).all(|j| violations[j] <= tolerance(j));
        let may_be_last = is_certified || violation <= request.last_length;
        // Near the end, a column waits outside only if no rounding and no step could bring it in.
        let margin =
            if may_be_last { request.gradient_rounding + request.score_rounding + 100.0 * violation } else { 0.0 };
        let (working, is_whole) = self.working_set(problem, curvature, request, &l1, margin);
        self.root.load(problem, curvature, &working);

        let fall = violation / *self.first_violation.get_or_insert(violation);
        let forcing = if is_whole && violation > 0.0 { fall.sqrt().clamp(FORCING[1], FORCING[0]) } else { FORCING[0] };
        let target = if may_be_last { 0.0 } else { forcing * violation };
        // Where a penalty is below the rounding of its column's slope, only a factor can weigh the two.
        let is_visible = working.iter().all(|&j| l1[j] == 0.0 || GAP * l1[j] > 1e-3 * request.gradient_rounding);
        let mut model = Subproblem::new(&self.root, request, &working, &l1);
        let joining = working.iter().filter(|&&j| request.point[j] == 0.0 && violations[j] > 0.0).count();
        let is_settled = (is_visible || !may_be_last)
            && self.cost(&model, joining) > CHEAP
            && (is_certified || self.iterate(&mut model, joining, &|j| (tolerance(j) / 2.0).max(target)));
        let is_complete = if is_settled {
            may_be_last
        } else {
            let is_affordable = model.support().len() <= MOST_FACTORED;
            is_affordable && {
                synchronize(&mut self.factor, &model);
                ActiveSet::new(&mut model, &mut self.factor).solve(may_be_last)
            }
        };
        let (mut change, squares) = model.finish();
        change[count] = -request.gradient[count];
        Step {
            length: (squares + change[count].powi(2)).sqrt(),
            change,
            is_complete: is_complete && is_whole && may_be_last,
            least_curvature: if is_settled { 1.0 } else { self.factor.least_curvature() },
            residue: self.root.residue,
            blur: working.iter().fold(0.0, |most, &j| self.root.variable(j).rounding.max(most)),
        }
    }

    /// The support, and the columns that are nearest to joining it; and whether it holds all that are within `margin`.
    fn working_set(
        &self,
        problem: &Problem,
        curvature: &Curvature,
        request: &Request,
        l1: &[f64],
        margin: f64,
    ) -> (Vec<usize>, bool) {
        let live = (0..problem.count()).filter(|&j| curvature.scaling.scale[j] > 0.0);
        if self.root.is_factor(problem) {
            return (live.collect(), true);
        }
        let (mut working, mut waiting): (Vec<usize>, Vec<usize>) =
            live.partition(|&j| request.point[j] != 0.0 || l1[j] == 0.0);
        let excess = |j: usize| request.gradient[j].abs() - l1[j];
        let due = waiting.iter().filter(|&&j| excess(j) + margin > 0.0).count();
        // As many again as are due stand by, since the step will bring some of them in.
        let room = if margin > 0.0 { due } else { (NEWCOMERS + 2 * due).min(NEWCOMERS.max(working.len())) };
        if room < waiting.len() {
            waiting.select_nth_unstable_by(room, |&a, &b| excess(b).total_cmp(&excess(a)));
            waiting.truncate(room);
        }
        working.extend(waiting);
        working.sort_unstable();
        (working, due <= room)
    }

    /// About what an exact solution costs, in entries read, if `joining` columns have yet to join.
    fn cost(&self, model: &Subproblem, joining: usize) -> f64 {
        let support = model.support();
        let changes = joining + support.len().abs_diff(self.factor.members().len());
        let [whole, change] = factor_costs(&self.root, &support);
        if support.len() > MOST_FACTORED {
            f64::INFINITY
        } else {
            (whole + joining as f64 / 2.0 * change).min(changes as f64 * change)
        }
    }

    /// Lowers the model without a factor. Returns whether it met the `tolerance` before a factor became the cheaper.
    fn iterate(&self, model: &mut Subproblem, joining: usize, tolerance: &dyn Fn(usize) -> f64) -> bool {
        let sweep = 2.0 * self.root.entries(model.working) as f64;
        let (mut sweeps, mut most) = (0, CONJUGATE_STEPS[0]);
        let is_kept = !self.factor.members().is_empty();
        while sweeps < MOST_SWEEPS
            && sweeps as f64 * sweep < self.cost(model, if is_kept || sweeps == 0 { joining } else { 0 })
        {
            if model.sweep(tolerance) || model.sweep(tolerance) {
                return true;
            }
            let (steps, has_stopped) = model.descend_support(most, tolerance);
            sweeps += 3 + steps / 2;
            most = if has_stopped { most } else { (2 * most).min(CONJUGATE_STEPS[1]) };
        }
        false
    }
}

/// What it costs to factor these columns at once, and to let one join or leave; in entries read.
fn factor_costs(root: &Root, columns: &[usize]) -> [f64; 2] {
    let (order, entries) = (columns.len() as f64, root.entries(columns) as f64);
    // Blocked dense arithmetic runs many times as fast as a sweep does, and a sparse sweep slower still.
    let (products, speed_up) = if root.is_sparse() { (2.0, 5.0) } else { (25.0, 1.0) };
    [
        order * entries / products + order.powi(3) / 40.0 / speed_up,
        entries + root.rows as f64 + order * order / speed_up,
    ]
}

/// Makes the members of `factor` a part of the model's support: what is left of them, or most of it at once.
fn synchronize(factor: &mut SupportFactor, model: &Subproblem) {
    let (mut support, mut is_supported) = (model.support(), vec![false; model.l1.len()]);
    support.iter().for_each(|&j| is_supported[j] = true);
    let leaving: Vec<usize> =
        (0..factor.members().len()).rev().filter(|&k| !is_supported[factor.members()[k]]).collect();
    let changes = 2 * leaving.len() + support.len() - factor.members().len();
    let [whole, change] = factor_costs(model.root, &support);
    if changes as f64 * change > whole.max(CHEAP) {
        // The largest entries are the least likely to leave, and leaving is cheap at the end. Without a ridge, as many
        // columns as rows would be close to dependent.
        support.sort_by(|&a, &b| model.entry(b).abs().total_cmp(&model.entry(a).abs()));
        if support.iter().any(|&j| model.root.variable(j).ridge == 0.0) {
            support.truncate(model.root.rows - model.root.rows.div_ceil(50));
        }
        if let Some(whole) = SupportFactor::of(model.root, support) {
            return *factor = whole;
        }
    }
    leaving.into_iter().for_each(|place| factor.remove(place));
}
