//! The rows of a curve fit, as residuals.

use super::model::{Model, Request};
use crate::error::{Error, Interrupt, Result, fault, require};
use crate::kernel::vector;
use crate::magnitude::octave;
use crate::objective::{Context, Detail, Hints, Linearization, Residuals, linearize_by_trying};
use crate::parameters::Parameters;
use crate::regression::loss::{Family, Loss};
use alloc::sync::Arc;
use core::{array::from_fn, marker::PhantomData};

/// Targets outside this range are measured in a unit of their own, so that the squares of residuals stay in range.
const PLAIN_TARGETS: core::ops::Range<f64> = 1e-60..1e60;

/// The data of a fit, after their checks, as residuals in a point `P` of `N` entries.
pub(super) struct Rows<'a, P, const N: usize, X, M, L> {
    pub(super) model: &'a M,
    pub(super) loss: &'a L,
    pub(super) inputs: &'a [X],
    pub(super) targets: &'a [f64],
    pub(super) weights: Option<&'a [f64]>,
    pub(super) deviations: Option<&'a [f64]>,
    /// What each residual is multiplied by before it is squared, √v / σ / `unit`, unless all are 1.
    scales: Option<Arc<[f64]>>,
    pub(super) unit: f64,
    /// The number of rows that have any weight.
    pub(super) count: usize,
    point: PhantomData<fn(&P)>,
}

impl<'a, P, const N: usize, X, M: Model<X, N>, L: Loss> Rows<'a, P, N, X, M, L> {
    pub(super) fn new(
        (model, loss): (&'a M, &'a L),
        (inputs, targets): (&'a [X], &'a [f64]),
        [weights, deviations]: [Option<&'a [f64]>; 2],
    ) -> Result<Self> {
        loss.validate()?;
        let count = weights.map_or(targets.len(), |weights| weights.iter().filter(|&&weight| weight > 0.0).count());
        require!(count > 0, "all the weights are 0; give some row a positive weight");
        let mut rows = Self {
            model,
            loss,
            inputs,
            targets,
            weights,
            deviations,
            scales: None,
            unit: 1.0,
            count,
            point: PhantomData,
        };
        let scale = |i: usize| rows.weight(i).sqrt() / rows.deviation(i);
        let is_scaled = weights.is_some() || deviations.is_some();
        let largest = match is_scaled {
            true => targets.iter().enumerate().fold(0.0, |largest, (i, y)| (y * scale(i)).abs().max(largest)),
            false => vector::largest(targets),
        };
        let is_extreme = largest.is_normal() && !PLAIN_TARGETS.contains(&largest) && loss.family() == Family::Squared;
        let unit = if is_extreme { octave(largest) } else { 1.0 };
        let scales = (is_scaled || is_extreme).then(|| (0..targets.len()).map(|i| scale(i) / unit).collect());
        (rows.scales, rows.unit) = (scales, unit);
        Ok(rows)
    }

    pub(super) fn with_targets(&self, targets: &'a [f64]) -> Self {
        Self { targets, scales: self.scales.clone(), ..*self }
    }

    #[inline(always)]
    pub(super) fn weight(&self, i: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[i])
    }

    #[inline(always)]
    pub(super) fn deviation(&self, i: usize) -> f64 {
        self.deviations.map_or(1.0, |deviations| deviations[i])
    }

    #[inline(always)]
    pub(super) fn scale(&self, i: usize) -> f64 {
        self.scales.as_ref().map_or(1.0, |scales| scales[i])
    }

    /// The root of the scaled targets' sum of squares around their weighted mean.
    pub(super) fn spread(&self) -> f64 {
        let largest = self.scales.as_deref().map_or(1.0, vector::largest);
        let (mut sum, mut weight) = (0.0, 0.0);
        for (i, target) in self.targets.iter().enumerate() {
            let share = self.scales.as_ref().map_or(1.0, |scales| (scales[i] / largest).powi(2));
            (sum, weight) = (sum + share * target, weight + share);
        }
        let mean = sum / weight;
        self.targets.iter().enumerate().map(|(i, target)| (self.scale(i) * (target - mean)).powi(2)).sum::<f64>().sqrt()
    }

    /// The arguments of the loss at row `i`, where the model gives `value`.
    #[inline(always)]
    pub(super) fn standardized(&self, i: usize, value: f64) -> (f64, f64) {
        (value / self.deviation(i), self.targets[i] / self.deviation(i))
    }

    /// [`Model::evaluate`] on the rows that have any weight.
    #[inline(always)]
    pub(super) fn visit(
        &self,
        (parameters, detail): (&[f64; N], Detail),
        context: &mut Context<'_, f64>,
        visit: impl FnMut(usize, f64, [f64; N]),
    ) -> Result<f64, Interrupt> {
        self.model.evaluate(Request { parameters, inputs: self.inputs, weights: self.weights, detail }, context, visit)
    }

    #[inline(always)]
    fn push(&self, i: usize, value: f64, gradient: [f64; N], out: &mut Linearization) {
        let scale = self.scale(i);
        if self.loss.family() == Family::Squared {
            return out.push(scale * (value - self.targets[i]), &gradient.map(|slope| scale * slope));
        }
        // The square that has the loss's slope and curvature.
        let (score, target) = self.standardized(i, value);
        let (term, slope) = self.loss.value_and_derivative(score, target);
        let least = f64::EPSILON * (slope / (score - target)).abs().min(f64::MAX.sqrt());
        let root = (self.loss.curvature(score, target).max(least).max(f64::MIN_POSITIVE) / 2.0).sqrt();
        let (weight, gradient) = (self.weight(i), gradient.map(|slope| root * scale * slope));
        out.push_term(weight * term, weight.sqrt() * slope / (2.0 * root), &gradient);
    }

    /// The error for the first row at which the model is not finite, if there is one.
    #[cold]
    pub(super) fn explain_non_finite(&self, parameters: &[f64; N], context: &mut Context<'_, f64>) -> Option<Error> {
        let (mut in_value, mut in_slope) = (None, None);
        let note = |i, value: f64, gradient: [f64; N]| {
            in_value = in_value.or((!value.is_finite()).then_some((i, value)));
            in_slope = in_slope.or(gradient.iter().position(|slope| !slope.is_finite()).map(|j| (i, j, gradient[j])));
        };
        self.visit((parameters, Detail::Gradient), context, note).ok()?;
        let (row, what) = match (in_value, in_slope) {
            (Some((row, value)), _) => (row, alloc::format!("the model gives {value}")),
            (None, Some((row, j, slope))) => (row, alloc::format!("the model's slope in parameter {j} is {slope}")),
            (None, None) => return None,
        };
        Some(fault!(
            NonFinite,
            "{what} at row {row}, for the parameters {parameters:?}; check that row's input, start elsewhere, or set `bounds`"
        ))
    }
}

impl<P: Parameters<Scalar = f64>, const N: usize, X, M: Model<X, N>, L: Loss> Residuals for Rows<'_, P, N, X, M, L> {
    type Point = P;

    fn count(&self) -> usize {
        self.count
    }

    linearize_by_trying!();

    fn try_linearize(&self, x: &P, out: &mut Linearization, context: &mut Context<'_, f64>) -> Result<(), Interrupt> {
        let at = (&from_fn(|j| x.entries()[j]), out.detail());
        let error = self.visit(
            at,
            context,
            #[inline(always)]
            |i, value, gradient| self.push(i, value, gradient, out),
        )?;
        out.note_error(error);
        Ok(())
    }

    fn hints(&self) -> Hints {
        // The derivative of a loss that is the caller's own can be a mistake.
        Hints { trusted_gradient: self.loss.family() != Family::Custom, ..M::HINTS }
    }
}
