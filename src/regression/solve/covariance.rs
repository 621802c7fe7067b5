//! The diagonal of the inverse Hessian at a fit, from which its standard errors come.

use super::curvature::Curvature;
use super::factor::Factor;
use super::problem::Problem;
use crate::error::{Result, fault, require};
use crate::kernel::data::for_each;
use alloc::{vec, vec::Vec};

/// √diag((XᵀWX)⁻¹) for the coefficients and then the intercept. W holds `weights`, or else the samples' own.
pub(crate) fn unit_errors(problem: &Problem, weights: Option<Vec<f64>>) -> Result<Vec<f64>> {
    let curvature = match weights {
        None => Curvature::uniform(problem, 1.0),
        Some(weights) => Curvature::weighted(problem, weights).ok_or_else(|| {
            fault!(InvalidInput, "the likelihood has no curvature at this fit, so no standard errors exist")
        })?,
    };
    let (factor, scaling, count) = (Factor::accurate(problem, &curvature), &curvature.scaling, problem.count());
    let dependent = factor.dependent_columns();
    require!(
        dependent.is_empty(),
        "columns {dependent:?} depend on the others, so no standard errors exist; drop them"
    );
    // Each parameter is a linear function of the standardized entries.
    let (mut errors, unit) = (vec![0.0; count + 1], curvature.moments.weight.sqrt().recip());
    for_each(&mut errors, count * count, |j, error| {
        let part = |k: usize| if j == count && k < count { -scaling.centre[k] } else { f64::from(k == j) };
        *error = unit * factor.inverse_norm(&(0..=count).map(|k| part(k) * scaling.scale[k]).collect::<Vec<f64>>());
    });
    Ok(errors)
}
