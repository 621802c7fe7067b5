//! Iterative refinement of a least-squares fit, with residuals in double-double, where that gains digits.

use super::factor::Factor;
use super::newton::Optimum;
use super::problem::Problem;
use super::scaling::Standardization;
use crate::error::{Result, fault};
use crate::kernel::data::double::Double;
use crate::kernel::data::residuals::residual_sums;
use crate::kernel::vector;
use alloc::{vec, vec::Vec};

/// Each step must at least halve the next, so this many cross all the digits that there are.
const MOST_STEPS: usize = 110;
/// An entry that is smaller than this share of all of them together counts as zero, and needs no digits of its own.
const NEGLIGIBLE: f64 = 1e-8;
/// The errors, in units of the data's ε, that are let stand on large data: of all entries together, and of any one.
const WHOLE_ERROR: f64 = 500.0;
const ENTRY_ERROR: f64 = 5e5;
/// Steps that stop getting shorter have reached the rounding if they move the scores by less than this share.
const SETTLED: f64 = 1e-8;

/// The coefficients and the caller's intercept of `optimum`, refined if need be. It counts the steps in `optimum`.
pub(super) fn refine(
    problem: &Problem,
    scaling: &Standardization,
    factor: &Factor,
    optimum: &mut Optimum,
) -> Result<Vec<f64>> {
    let (sizes, plain) = (optimum.sizes, problem.uncentred(&optimum.entries));
    let size = sizes.effects + sizes.residual;
    let finest = finest_entry(scaling, &plain, NEGLIGIBLE * size);
    // Rounded scores move the minimum by the condition number, and a rounded gradient by its square.
    let error = sizes.rounding / 4.0 / factor.least.sqrt() + f64::EPSILON * sizes.residual / factor.least;
    let entry_error = if problem.is_small() { 1.0 } else { ENTRY_ERROR * problem.rows.sqrt() };
    if error <= problem.precision * (WHOLE_ERROR * size).min(entry_error * finest) {
        return Ok(plain);
    }
    // The change holds the digits that the entries cannot.
    let (mut change, mut last_length) = (vec![0.0; plain.len()], f64::INFINITY);
    for _ in 0..MOST_STEPS {
        let (gradient, value) = differentiate(problem, scaling, &problem.uncentred_sum(&optimum.entries, &change));
        let (step, length) = (factor.solve(&gradient), factor.inverse_norm(&gradient));
        vector::axpby(&mut change, 1.0, -1.0, &scaling.entries(problem, &step));
        (optimum.value, optimum.iterations) = (value - length * length, optimum.iterations + 1);
        let rate = length / core::mem::replace(&mut last_length, length);
        let is_exact =
            length == 0.0 || length * rate.max(factor.residue) <= f64::EPSILON / 4.0 * finest * factor.least.sqrt();
        if is_exact || (rate > 0.5 && length <= SETTLED * sizes.scale + sizes.rounding) {
            return Ok(problem.uncentred_sum(&optimum.entries, &change).into_iter().map(Double::rounded).collect());
        }
        if !(rate < 1.0) {
            break;
        }
    }
    let error =
        fault!(NotConverged, "the columns are too nearly dependent for the fit to settle; drop some, or add a ridge");
    Err(problem.with_best(error, &optimum.entries, optimum.value))
}

/// The standardized gradient and the value at `entries`, which end with the caller's intercept.
fn differentiate(problem: &Problem, scaling: &Standardization, entries: &[Double]) -> (Vec<f64>, f64) {
    let (weight, count) = (problem.columns.weight, problem.count());
    let sums = problem.communicator.sum_doubles(&residual_sums(&problem.samples, entries));
    let ridge = |j: usize| entries[j].times(problem.ridge(j) / 2.0 * weight);
    let slope = |j: usize| sums[j].plus(sums[count].times(-problem.origin[j])).plus(ridge(j));
    let slopes = (0..count).map(slope).chain([sums[count]]).map(|sum| 2.0 * sum.rounded() / weight).collect();
    let coefficients: Vec<f64> = entries[..count].iter().map(|w| w.high).collect();
    (scaling.gradient(problem, slopes), sums[count + 1].rounded() / weight + problem.settings.ridge_term(&coefficients))
}

/// The least standardized change that would change one of `entries` by its own magnitude, or by `least`.
fn finest_entry(scaling: &Standardization, entries: &[f64], least: f64) -> f64 {
    let means: Vec<f64> = scaling.centre.iter().zip(&scaling.scale).map(|(centre, scale)| centre * scale).collect();
    let live = entries.iter().zip(&scaling.scale).enumerate().filter(|(_, (_, scale))| **scale > 0.0);
    let leverage = |j: usize| if j == means.len() { vector::norm(&means).hypot(1.0) } else { 1.0 };
    live.map(|(j, (entry, scale))| (entry / scale).abs().max(least) / leverage(j)).fold(f64::INFINITY, f64::min)
}
