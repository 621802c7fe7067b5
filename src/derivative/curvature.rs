//! What the gradient tells of slopes and curvature.

use super::bend::Surface;
use super::noise::precision;
use super::slope::first_step;
use super::stencil::Section;
use crate::error::{Error, Result, fault, require};
use crate::kernel::vector;
use crate::magnitude::Magnitudes;
use crate::objective::{Context, Differentiable, Value};
use crate::parameters::{Parameters, Scalar, first_non_finite, require_length, widened};
use alloc::collections::btree_map::{BTreeMap, Entry};
use alloc::vec::Vec;
use nalgebra::{DMatrix, DVector};
use num_traits::Float;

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

/// The gradient at `x`. It may hold NaN, and does wherever the value is not finite.
fn try_gradient<F: Differentiable + ?Sized>(f: &F, x: &F::Point) -> Result<F::Point> {
    let mut gradient = x.clone();
    gradient.entries_mut().fill(Float::nan());
    if !f.try_value_and_gradient(x, &mut gradient, &mut Context::default())?.is_finite() {
        gradient.entries_mut().fill(Float::nan());
    }
    require_length("the gradient", &gradient, x.entries().len())?;
    Ok(gradient)
}

/// The gradient at a point of the caller's.
fn finite_gradient<F: Differentiable + ?Sized>(f: &F, x: &F::Point) -> Result<F::Point> {
    x.check_layout()?;
    require!(!x.entries().is_empty(), "x has no entries");
    f.check_start(x)?;
    require_finite("x", x)?;
    let gradient = try_gradient(f, x)?;
    require_finite("the gradient", &gradient)?;
    Ok(gradient)
}

fn require_finite<P: Parameters>(what: &str, point: &P) -> Result<()> {
    first_non_finite(point.entries()).map_or(Ok(()), |(i, entry)| {
        Err(fault!(NonFinite, "entry {i} of {what} is {entry}; use finite points inside the objective's domain"))
    })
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
    let gradient = finite_gradient(f, x)?;
    require_length("the direction", direction, x.entries().len())?;
    require_finite("the direction", direction)?;
    Ok(Scalar::narrow(vector::dot(gradient.entries(), direction.entries())))
}

/// The symmetric matrix Hᵢⱼ = ∂²f/∂xᵢ∂xⱼ, by differences of the gradient. It suits small problems.
///
/// For a [`finite_diff`](super::finite_diff) loss it takes second differences of the value instead.
/// Steps adapt to the values seen, and know of no bounds. Where noise or a kink leaves an error comparable to the
/// entries, the result is [`Error::NotConverged`].
///
/// For a negative log-likelihood at its minimum, the inverse is the covariance of the estimates.
///
/// ```
/// use downhill::prelude::*;
///
/// // The rate of a Poisson process that gave 100 events in 4 hours.
/// let f = finite_diff(|rate: &f64| 4.0 * rate - 100.0 * rate.ln());
/// let rate = minimize(&f, 1.0)?.x;
/// let covariance = hessian(&f, &rate)?.try_inverse().expect("the curvature is positive");
/// assert!((rate - 25.0).abs() < 1e-6 && (covariance[(0, 0)].sqrt() - 2.5).abs() < 1e-4);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn hessian<F: Differentiable + ?Sized>(f: &F, x: &F::Point) -> Result<DMatrix<f64>> {
    let Curvature { hessian, is_resolved, .. } = Curvature::at(f, x)?;
    if !is_resolved {
        return Err(fault!(
            NotConverged,
            "the Hessian's error is comparable to its entries; the objective is too noisy at x, or has a kink there"
        ));
    }
    Ok(hessian)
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
    let Curvature { gradient, hessian, errors, is_resolved: true } = Curvature::at(f, x)? else {
        return Ok(StationaryKind::Undetermined);
    };
    // Rescaling the variables keeps the signs of the eigenvalues, and lets them be compared with one error.
    let units = balance(&hessian.zip_map(&errors, |entry, error| entry.abs() + error));
    let rescaled = |matrix: &DMatrix<f64>| matrix.map_with_location(|i, j, entry| entry * units[i] * units[j]);
    let Some(eigen) = rescaled(&hessian).try_symmetric_eigen(f64::EPSILON, 100 * units.len()) else {
        return Ok(StationaryKind::Undetermined);
    };
    // A gradient that cancels to zero has more rounding than its size shows.
    let error = 4.0 * rescaled(&errors).norm() + precision::<Value<F>>(0.55);

    let slopes = eigen.eigenvectors.tr_mul(&gradient.component_mul(&units));
    let lengths = slopes.zip_map(&eigen.eigenvalues, |slope, bend| if bend.abs() > error { slope / bend } else { 0.0 });
    let mut target = x.clone();
    for (entry, step) in target.entries_mut().iter_mut().zip(&(&eigen.eigenvectors * lengths).component_mul(&units)) {
        *entry = Scalar::narrow(entry.widen() - step);
    }
    let drift = match Curvature::at(f, &target) {
        Ok(there) if there.is_resolved => rescaled(&(there.hessian - hessian)).norm(),
        Ok(_) | Err(Error::NonFinite(_)) => f64::INFINITY,
        Err(error) => return Err(error),
    };

    let count = |sign: f64| eigen.eigenvalues.iter().filter(|&bend| sign * bend > error + 4.0 * drift).count();
    Ok(match (count(1.0), count(-1.0)) {
        (1.., 1..) => StationaryKind::Saddle,
        (upward, _) if upward == units.len() => StationaryKind::Minimum,
        (_, downward) if downward == units.len() => StationaryKind::Maximum,
        _ => StationaryKind::Undetermined,
    })
}

/// Factors for the rows and columns that bring the largest entry of each near 1 (Ruiz's equilibration).
fn balance(sizes: &DMatrix<f64>) -> DVector<f64> {
    (0..16).fold(DVector::repeat(sizes.nrows(), 1.0), |units, _| {
        units.map_with_location(|i, _, unit| {
            let largest = sizes.column(i).component_mul(&units).max() * unit;
            if largest > 0.0 { unit / Float::sqrt(largest) } else { unit }
        })
    })
}

/// The derivatives at one point, and the error of each entry of the Hessian.
struct Curvature {
    gradient: DVector<f64>,
    hessian: DMatrix<f64>,
    errors: DMatrix<f64>,
    /// Whether the errors are small enough for the entries to mean something.
    is_resolved: bool,
}

impl Curvature {
    fn at<F: Differentiable + ?Sized>(f: &F, x: &F::Point) -> Result<Self> {
        let gradient = DVector::from_vec(widened(&finite_gradient(f, x)?));
        // These hints together mark a gradient that is derived from the values, and so is no better than they are.
        let hints = f.hints();
        if hints.cheap_value
            && hints.trusted_gradient
            && let Some(curvature) = Self::from_values(f, x, &gradient)?
        {
            return Ok(curvature);
        }
        Self::from_gradients(f, x, gradient)
    }

    /// `None` at the edge of the domain, where only the gradient's differences can be one-sided.
    fn from_values<F: Differentiable + ?Sized>(f: &F, x: &F::Point, gradient: &DVector<f64>) -> Result<Option<Self>> {
        let (n, surface) = (gradient.len(), Surface::new(f, x)?);
        let (mut hessian, mut errors) = (DMatrix::zeros(n, n), DMatrix::zeros(n, n));
        let (mut diagonal, mut is_resolved) = (Vec::new(), true);
        for i in 0..n {
            let Some(pure) = surface.pure(i)? else { return Ok(None) };
            diagonal.push(pure);
            for j in 0..=i {
                let bend = if j == i { Some(pure) } else { surface.mixed((i, pure), (j, diagonal[j]))? };
                let Some(bend) = bend else { return Ok(None) };
                is_resolved &= bend.is_resolved();
                for at in [(i, j), (j, i)] {
                    (hessian[at], errors[at]) = (bend.value, bend.error);
                }
            }
        }
        Ok(Some(Self { gradient: gradient.clone(), hessian, errors, is_resolved }))
    }

    fn from_gradients<F: Differentiable + ?Sized>(f: &F, x: &F::Point, gradient: DVector<f64>) -> Result<Self> {
        let (n, magnitudes) = (gradient.len(), Magnitudes::of(x.entries()));
        let (mut hessian, mut errors) = (DMatrix::zeros(n, n), DMatrix::zeros(n, n));
        for (j, &at) in x.entries().iter().enumerate() {
            // Each entry of a column picks its own steps, but most pick the same ones.
            let (mut seen, mut probe) = (BTreeMap::new(), x.clone());
            for i in 0..n {
                let function = |to: Value<F>| {
                    probe.entries_mut()[j] = to;
                    let gradient = match seen.entry(to.widen().to_bits()) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(unknown) => unknown.insert(try_gradient(f, &probe)?),
                    };
                    Ok(gradient.entries()[i].widen())
                };
                // The gradient may be a difference itself, so the step is longer than for a value.
                let step = first_step(at, &magnitudes, 0.25);
                let slope = Section::new(function, at, gradient[i]).thorough().slope(step, n)?;
                if !(slope.value.is_finite() && slope.error.is_finite()) {
                    return Err(fault!(
                        NonFinite,
                        "entry {i} of the gradient has no finite slope along entry {j} of x"
                    ));
                }
                (hessian[(i, j)], errors[(i, j)]) = (slope.value, slope.error);
            }
        }
        for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (i, j))) {
            // Of two estimates of one number keep the surer, unless rounding has hidden it altogether.
            let doubt = |at: (usize, usize)| (hessian[at] == 0.0, errors[at]);
            let surer = if doubt((i, j)) <= doubt((j, i)) { (i, j) } else { (j, i) };
            let (entry, error) = (hessian[surer], errors[surer]);
            (hessian[(i, j)], hessian[(j, i)], errors[(i, j)], errors[(j, i)]) = (entry, entry, error, error);
        }
        // An entry of exactly zero is one that no step could see, whatever its error.
        let largest = hessian.amax();
        let is_resolved = hessian.iter().zip(&errors).all(|(&entry, &error)| entry == 0.0 || error < 0.25 * largest);
        Ok(Self { gradient, hessian, errors, is_resolved })
    }
}
