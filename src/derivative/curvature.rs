//! What the gradient tells of slopes and curvature.

use super::noise::precision;
use super::surface::{Checked, Curvature, Loss, Surface, require_finite};
use crate::error::{Result, fault};
use crate::kernel::vector;
use crate::objective::{Differentiable, Value};
use crate::parameters::{Parameters, Scalar, require_length, widened};
use alloc::vec::Vec;
use nalgebra::{DMatrix, DVector, Dyn, SymmetricEigen};
use num_traits::Float;

/// An eigenvalue counts once it is this many times its estimated error.
const SIGNIFICANCE: f64 = 4.0;
/// A gradient that cancels to zero has more rounding than its size shows. So an eigenvalue must also show in about the
/// first half of the digits, as a power of ε.
const LEAST_EIGENVALUE: f64 = 0.55;
/// Each round of equilibration halves the logarithm of the imbalance, which starts below 2¹¹.
const BALANCING_ROUNDS: usize = 16;
/// The QR algorithm needs two or three for each eigenvalue.
const MOST_SWEEPS: usize = 100;

/// What the Hessian says of a point where the gradient vanishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StationaryKind {
    /// The function curves upward in every direction.
    Minimum,
    /// It curves downward in every direction.
    Maximum,
    /// It curves upward in one direction and downward in another.
    Saddle,
    /// Some curvature is zero within its error, as for x³ and x⁴ at 0, and the others do not make a saddle.
    Undetermined,
}

/// The slope of t ↦ f(`x` + t·`direction`) at 0, which is ∇f(x)·direction. The direction is not normalized.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = finite_diff(|&[x, y]: &[f64; 2]| x * x + 3.0 * y);
/// assert!((directional_derivative(&f, &[1.0, 5.0], &[2.0, -1.0])? - 1.0).abs() < 1e-8);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn directional_derivative<F: Differentiable + ?Sized>(
    f: &F,
    x: &F::Point,
    direction: &F::Point,
) -> Result<Value<F>> {
    let gradient = Checked::new(f, x, None)?.gradient(x.entries())?;
    require_finite("the gradient", gradient.as_slice())?;
    require_length("the direction", direction, x.entries().len())?;
    require_finite("the direction", direction.entries())?;
    Ok(Scalar::narrow(vector::dot(gradient.as_slice(), &widened(direction))))
}

/// The symmetric matrix Hᵢⱼ = ∂²f/∂xᵢ∂xⱼ, by differences of the gradient. It suits small problems.
///
/// For a [`finite_diff`](super::finite_diff) loss it takes second differences of the value instead.
/// Steps adapt to the values seen, and know of no bounds. Where noise or a kink leaves an error comparable to the
/// entries, the result is [`Error::NotConverged`](crate::Error::NotConverged).
///
/// For the errors of a fit use [`covariance`](super::covariance()): an inverse can magnify the error of these entries
/// beyond any bound.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = finite_diff(|&[x, y]: &[f64; 2]| x.exp() + 3.0 * x * y);
/// let h = hessian(&f, &[0.0, 2.0])?;
/// assert!((h[(0, 0)] - 1.0).abs() < 1e-7 && (h[(0, 1)] - 3.0).abs() < 1e-7 && h[(1, 1)].abs() < 1e-7);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn hessian<F: Differentiable + ?Sized>(f: &F, x: &F::Point) -> Result<DMatrix<f64>> {
    hessian_on(&Surface::new(&Checked::new(f, x, None)?, x.entries(), None)?)
}

fn hessian_on<T: Scalar>(surface: &Surface<'_, T>) -> Result<DMatrix<f64>> {
    let axes = all_axes(surface);
    let Curvature { hessian, is_resolved, .. } = surface.curvature(&axes)?;
    if !is_resolved {
        return Err(fault!(
            NotConverged,
            "the Hessian's error is comparable to its entries; the objective is too noisy at x, or has a kink there"
        ));
    }
    Ok(hessian.map_with_location(|i, j, entry| entry / axes[(i, i)] / axes[(j, j)]))
}

fn all_axes<T: Scalar>(surface: &Surface<'_, T>) -> DMatrix<f64> {
    surface.axes(&(0..surface.gradient.len()).collect::<Vec<_>>())
}

/// The kind of the stationary point at `x`, such as a run's solution, from the signs of the Hessian's eigenvalues.
///
/// An eigenvalue counts only if it exceeds its error, which includes how much the Hessian changes over one Newton
/// step. So for an `x` that is not stationary, the answer is the kind of the stationary point that this step aims at,
/// or `Undetermined`. Bounds and L1 penalties play no part.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = finite_diff(|&[x, y]: &[f64; 2]| (x * x - 1.0).powi(2) + y * y);
/// assert_eq!(stationary_kind(&f, &[1.0, 0.0])?, StationaryKind::Minimum);
/// assert_eq!(stationary_kind(&f, &[0.0, 0.0])?, StationaryKind::Saddle);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn stationary_kind<F: Differentiable + ?Sized>(f: &F, x: &F::Point) -> Result<StationaryKind> {
    kind_on(&Surface::new(&Checked::new(f, x, None)?, x.entries(), None)?)
}

fn kind_on<T: Scalar>(surface: &Surface<'_, T>) -> Result<StationaryKind> {
    let axes = all_axes(surface);
    let curvature = surface.curvature(&axes)?;
    let Some(spectrum) = Spectrum::of(&curvature).filter(|_| curvature.is_resolved) else {
        return Ok(StationaryKind::Undetermined);
    };
    let error = SIGNIFICANCE * spectrum.norm(&curvature.errors) + precision::<T>(LEAST_EIGENVALUE);
    let (directions, eigenvalues) = (&axes * spectrum.directions(), &spectrum.eigen.eigenvalues);
    let slopes = directions.tr_mul(&surface.gradient);
    let lengths = slopes.zip_map(eigenvalues, |slope, value| if value.abs() > error { -slope / value } else { 0.0 });
    let there = surface.moved(&(directions * lengths))?.map(|there| there.curvature(&axes)).transpose()?;
    let there = there.filter(|there| there.is_resolved);
    let drift = there.map_or(f64::INFINITY, |there| spectrum.norm(&(there.hessian - &curvature.hessian)));

    let count = |sign: f64| eigenvalues.iter().filter(|&value| sign * value > error + SIGNIFICANCE * drift).count();
    Ok(match (count(1.0), count(-1.0)) {
        (1.., 1..) => StationaryKind::Saddle,
        (upward, _) if upward == eigenvalues.len() => StationaryKind::Minimum,
        (_, downward) if downward == eigenvalues.len() => StationaryKind::Maximum,
        _ => StationaryKind::Undetermined,
    })
}

/// The eigenvalues of a Hessian, in units that bring the largest entry of each row near 1 (Ruiz's equilibration).
/// Rescaling keeps their signs, and lets them be compared with one error.
pub(super) struct Spectrum {
    pub(super) units: DVector<f64>,
    pub(super) eigen: SymmetricEigen<f64, Dyn>,
}

impl Spectrum {
    /// `None` if an entry or its error is not finite.
    pub(super) fn of(Curvature { hessian, errors, .. }: &Curvature) -> Option<Self> {
        let sizes = hessian.abs() + errors;
        if !sizes.iter().all(|size| size.is_finite()) {
            return None;
        }
        let units = (0..BALANCING_ROUNDS).fold(DVector::repeat(sizes.nrows(), 1.0), |units, _| {
            units.map_with_location(|i, _, unit| {
                let largest = sizes.column(i).component_mul(&units).max() * unit;
                if largest > 0.0 { unit / Float::sqrt(largest) } else { unit }
            })
        });
        // Where eigenvalues are alike, a coupling that is only noise would mix unrelated variables.
        let known = hessian.zip_map(errors, |entry, error| if entry.abs() > error { entry } else { 0.0 });
        let eigen = rescaled(&known, &units).try_symmetric_eigen(f64::EPSILON, MOST_SWEEPS * units.len())?;
        Some(Self { units, eigen })
    }

    /// The Frobenius norm of a change to the Hessian, in these units. No eigenvalue moves by more.
    pub(super) fn norm(&self, change: &DMatrix<f64>) -> f64 {
        rescaled(change, &self.units).norm()
    }

    /// The eigenvectors, in the Hessian's own units.
    pub(super) fn directions(&self) -> DMatrix<f64> {
        self.eigen.eigenvectors.map_with_location(|i, _, entry| entry * self.units[i])
    }
}

fn rescaled(matrix: &DMatrix<f64>, units: &DVector<f64>) -> DMatrix<f64> {
    matrix.map_with_location(|i, j, entry| entry * units[i] * units[j])
}
