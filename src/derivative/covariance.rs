//! The inverse of the Hessian, to a few percent.
//!
//! An inverse magnifies the errors of a matrix by its condition number. So the Hessian is measured again along the
//! principal axes of the first estimate, each scaled to unit curvature, where it is close to the identity.

use super::curvature::Spectrum;
use super::noise::precision;
use super::power::HALF_DIGITS;
use super::stencil::Goal;
use super::surface::{Bounds, Checked, Curvature, Surface, second_derivative};
use crate::error::{Error, Result, fault};
use crate::magnitude::octave;
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, Scalar};
use alloc::{format, string::String, vec::Vec};
use nalgebra::DMatrix;
use num_traits::Float;

/// Each round gains as many digits of the condition number as the entries have, and no float has more than three times
/// as many as a useful entry.
const MOST_ROUNDS: usize = 4;
/// The estimated error of a variance at which the rounds end.
const ACCURACY: f64 = 0.02;
/// By how much a second, independent measurement of a variance may differ. A standard error then differs by half.
const AGREEMENT: f64 = 0.05;
/// The share of the value by which it rises over a wide step, at most. For a loss that is only proportional to a
/// log-likelihood, such as a mean or a sum of squares, a rise of ½ says nothing.
const MOST_RISE: f64 = 0.1;
/// Over a wide step, a polynomial must explain the values to this share of their rise.
const WIDE_RESIDUAL: f64 = 2.5e-4;
/// Two wide steps away, the value must have risen by this share of itself, or by ½. A shallower dip is a ripple.
const LEAST_DEPTH: f64 = 0.02;
/// The rounding of an eigenvalue, as a share of the largest. It grows only slowly with the size of the matrix.
const EIGENVALUE_ROUNDING: f64 = 16.0 * f64::EPSILON;
/// An error names the parameters that have at least this share of the largest part in an undetermined direction.
const NAMED_SHARE: f64 = 0.05;
const MOST_NAMED: usize = 12;

/// The covariance of the estimates `x` that minimize the negative log-likelihood `f`: the inverse of its Hessian.
///
/// The square roots of the diagonal are the standard errors. They are right to a few percent, and for a smooth loss
/// to several digits, or else the result is [`Error::NotConverged`], which names the parameters. That is so where the
/// data do not determine them, where `x` is no minimum, and where the loss is too noisy or has a kink.
///
/// For a sum of squares S of m residuals in n parameters, multiply by 2S/(m - n). For a mean over m samples, divide by m.
/// If the fit had bounds, use [`GradientDescent::covariance`](crate::GradientDescent::covariance).
///
/// ```
/// use downhill::prelude::*;
///
/// // The rate of a Poisson process that gave 100 events in 4 hours.
/// let f = finite_diff(|rate: &f64| 4.0 * rate - 100.0 * rate.ln());
/// let rate = minimize(&f, 1.0)?.x;
/// let error = covariance(&f, &rate)?[(0, 0)].sqrt();
/// assert!((rate - 25.0).abs() < 1e-6 && (error - 2.5).abs() < 1e-6);
///
/// let only_the_sum_matters = finite_diff(|&[a, b]: &[f64; 2]| (a + b - 3.0).powi(2));
/// assert!(covariance(&only_the_sum_matters, &[1.0, 2.0]).unwrap_err().to_string().contains("parameters 0 and 1"));
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn covariance<F: Differentiable + ?Sized>(f: &F, x: &F::Point) -> Result<DMatrix<f64>> {
    covariance_within(f, x, None)
}

/// [`covariance`] of the entries that are not on their `bounds`, which `x` must be within.
pub(crate) fn covariance_within<F: Differentiable + ?Sized>(
    f: &F,
    x: &F::Point,
    bounds: Bounds<'_, Value<F>>,
) -> Result<DMatrix<f64>> {
    let (loss, x) = (Checked::new(f, x, bounds)?, x.entries());
    let is_free = |&i: &usize| bounds.is_none_or(|(lower, upper)| lower[i] < x[i] && x[i] < upper[i]);
    let free: Vec<usize> = (0..x.len()).filter(is_free).collect();
    if free.is_empty() {
        return Ok(DMatrix::zeros(x.len(), x.len()));
    }
    inverse_hessian(&Surface::new(&loss, x, bounds)?, &free)
}

fn inverse_hessian<T: Scalar>(surface: &Surface<'_, T>, free: &[usize]) -> Result<DMatrix<f64>> {
    let wide = Goal::curvature(WIDE_RESIDUAL);
    let mut axes = Axes::new::<T>(surface.axes(free), surface.value);
    // Short steps give the most digits. But the error of an adaptive solver inside the loss can be smooth over them,
    // and curve more than the likelihood does. Steps of a standard error average it out.
    for is_wide in [false, true] {
        let mut is_accurate = false;
        for _ in 0..MOST_ROUNDS {
            let curvature = match is_wide {
                false => surface.curvature(&axes.step_basis())?,
                true => surface.curvature_from_values(&axes.step_basis(), wide)?,
            };
            is_accurate = axes.turn(&curvature)?;
            if is_accurate {
                break;
            }
        }
        if is_accurate && axes.confirm(surface, wide)? {
            let covariance = &axes.basis * axes.basis.transpose();
            return if covariance.iter().all(|entry| entry.is_finite()) {
                Ok(covariance)
            } else {
                Err(fault!(NonFinite, "the covariance is beyond the range of `f64`; rescale the parameters"))
            };
        }
    }
    Err(axes.refusal())
}

/// The principal axes of the Hessian, as far as they are known.
struct Axes {
    /// A column for each axis, along which the curvature is ±1.
    basis: DMatrix<f64>,
    /// The parameters whose variances are in doubt, and whether the curvature along them is clearly negative.
    suspects: Vec<usize>,
    curves_down: bool,
    /// For each parameter, a length over which it alone has unit curvature. Empty before the first estimate.
    units: Vec<f64>,
    /// The size of the value, and a wide step in standard errors. That is 1 before the first estimate.
    size: f64,
    reach: f64,
    /// A rise of ½ can be lost in the rounding of a large value. One in half its digits is not.
    least_rise: f64,
}

impl Axes {
    fn new<T: Scalar>(basis: DMatrix<f64>, value: f64) -> Self {
        let (size, least_rise) = (value.abs(), precision::<T>(HALF_DIGITS) * value.abs());
        Self { basis, suspects: Vec::new(), curves_down: false, units: Vec::new(), size, reach: 1.0, least_rise }
    }

    /// The axes, each as long as a first step along it.
    fn step_basis(&self) -> DMatrix<f64> {
        &self.basis * self.reach
    }

    /// Turns to the principal axes of the `curvature` that was measured along the [steps](Self::step_basis).
    /// Returns whether each curvature is positive and accurate.
    fn turn(&mut self, curvature: &Curvature) -> Result<bool> {
        let Some(spectrum) = Spectrum::of(curvature) else {
            // A later round has only strayed far along a flat axis.
            return Err(match self.suspects.is_empty() {
                true => fault!(NonFinite, "the objective is not finite around x, so it has no curvature there"),
                false => self.refusal(),
            });
        };
        let (basis, directions, eigenvalues) = (self.step_basis(), spectrum.directions(), &spectrum.eigen.eigenvalues);
        if self.units.is_empty() {
            self.units = (&basis * &spectrum.units).as_slice().to_vec();
            // Over one standard error the value rises by ½. At a value of zero, the first steps set the scale.
            let least = curvature.hessian.diagonal().iter().copied().filter(|&rise| rise > 0.0).reduce(f64::min);
            let size = self.size.max(least.unwrap_or(1.0).min(1.0));
            self.reach = octave(Float::sqrt((2.0 * MOST_RISE * size).min(self.least_rise.max(1.0))));
        }
        // The errors of the entries are independent, and the eigenvalues have a rounding of their own.
        let rounding = EIGENVALUE_ROUNDING * eigenvalues.amax();
        let scaled = curvature
            .errors
            .map_with_location(|i, j, error| Float::powi(error * spectrum.units[i] * spectrum.units[j], 2));
        let shares = spectrum.eigen.eigenvectors.map(|entry| entry * entry);
        let errors = (shares.tr_mul(&scaled) * shares).map(|variance| Float::sqrt(2.0 * variance) + rounding);
        let sizes = eigenvalues.zip_map(&errors.diagonal(), |value, error| value.abs().max(error));
        let lengths = sizes.map(|size| if size > 0.0 { 1.0 / Float::sqrt(size) } else { 1.0 });
        self.basis = basis * directions * DMatrix::from_diagonal(&lengths);
        let is_doubtful = |&k: &usize| {
            !(eigenvalues[k] > 0.0 && errors.column(k).component_mul(&lengths).norm() * lengths[k] <= ACCURACY)
        };
        let doubtful: Vec<usize> = (0..sizes.len()).filter(is_doubtful).collect();
        self.suspect(&doubtful, doubtful.iter().any(|&k| -ACCURACY * eigenvalues[k] > errors[(k, k)]));
        Ok(doubtful.is_empty())
    }

    /// Whether values show the same curvatures, over wide steps around the minimum that the axes predict.
    /// That refuses a curvature which is there only because x is not quite at the bottom of a flat valley.
    fn confirm<T: Scalar>(&mut self, surface: &Surface<'_, T>, wide: Goal) -> Result<bool> {
        let minimum = surface.moved(&-(&self.basis * self.basis.tr_mul(&surface.gradient)))?;
        let (first, depth) = (self.reach, (LEAST_DEPTH * self.size).min(0.5));
        let mut failed = Vec::new();
        for (k, axis) in self.basis.column_iter().enumerate() {
            let stencil =
                minimum.as_ref().map(|there| there.stencil_over_stairs(&axis.into(), first, wide)).transpose()?;
            let (curvature, error) = stencil.as_ref().map_or((0.0, 0.0), second_derivative);
            let step = stencil.map_or(first, |stencil| stencil.step.max(first));
            if !((curvature - 1.0).abs() + error <= AGREEMENT && surface.greater_rise(&(axis * 2.0 * step))? >= depth) {
                failed.push(k);
            }
        }
        self.suspect(&failed, false);
        Ok(failed.is_empty())
    }

    /// Notes the parameters that make up these `axes`. A later round may know them better or, having strayed far along
    /// a flat axis, worse. So the shortest list is kept.
    fn suspect(&mut self, axes: &[usize], curves_down: bool) {
        let part =
            |i: usize, k: usize| if self.units[i] > 0.0 { (self.basis[(i, k)] / self.units[i]).abs() } else { 0.0 };
        let parameters = 0..self.units.len();
        let largest: Vec<f64> =
            axes.iter().map(|&k| parameters.clone().map(|i| part(i, k)).fold(0.0, f64::max)).collect();
        let is_named = |&i: &usize| axes.iter().zip(&largest).any(|(&k, largest)| part(i, k) >= NAMED_SHARE * largest);
        let named: Vec<usize> = parameters.filter(is_named).collect();
        if !named.is_empty() && (self.suspects.is_empty() || named.len() < self.suspects.len()) {
            (self.suspects, self.curves_down) = (named, curves_down);
        }
    }

    fn refusal(&self) -> Error {
        let cause = match self.curves_down {
            true => "curves downward there, so x is not its minimum",
            false => {
                "has no steady curvature there: it is flat, noisy or kinked, or x is next to a bound or no minimum"
            }
        };
        let named = list(&self.suspects);
        fault!(NotConverged, "the data do not determine {named}: the loss {cause}; fix a parameter, or fit again")
    }
}

/// "parameter 3", or "parameters 0, 1 and 3".
fn list(indices: &[usize]) -> String {
    let mut words: Vec<String> = indices.iter().take(MOST_NAMED).map(|index| format!("{index}")).collect();
    if indices.len() > MOST_NAMED {
        words.push(format!("{} more", indices.len() - MOST_NAMED));
    }
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("parameters {} and {last}", others.join(", ")),
        _ => format!("parameter {}", words.concat()),
    }
}
