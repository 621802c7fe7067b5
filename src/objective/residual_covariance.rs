//! The covariance of a least-squares estimate, s²(JᵀJ)⁻¹, from the factor of the Jacobian J.

use super::linearization::{Detail, Linearization};
use super::residuals::{Residuals, SumOfSquares};
use super::{Context, Objective};
use crate::error::{Result, require};
use crate::kernel::qr::{Factor, Tile};
use crate::kernel::vector;
use crate::parameters::{Parameters, require_usable_start};
use alloc::{vec, vec::Vec};
use nalgebra::DMatrix;
use num_traits::Float;

/// The error of the Jacobian may change a standard error by at most this share.
const MOST_ERROR: f64 = 0.05;
/// Damping by this share of that error makes a singular factor invertible, and changes no result that is accepted.
const DAMPING: f64 = 0.01;

/// What the rows say of the parameters.
#[derive(Clone, Debug)]
pub(crate) struct Information {
    factor: Factor,
    /// The relative error of the factor's columns.
    accuracy: f64,
    is_free: Vec<bool>,
}

/// A covariance, as the factor R and the deviation s of s²(RᵀR)⁻¹. It has the range of the errors, not of their squares.
pub(crate) struct Covariance<'a> {
    factor: Factor,
    deviation: f64,
    is_free: &'a [bool],
}

impl Information {
    /// From an evaluation that holds the factor. Parameters that are not free count as known.
    pub(crate) fn new(rows: &mut Linearization, is_free: Vec<bool>) -> Self {
        Self { factor: rows.factor().clone(), accuracy: rows.accuracy(), is_free }
    }

    #[cfg(feature = "std")]
    pub(crate) fn is_free(&self) -> &[bool] {
        &self.is_free
    }

    /// The covariance, if each residual has this `deviation`.
    pub(crate) fn covariance(&self, deviation: f64) -> Result<Covariance<'_>> {
        let (is_free, mut factor) = (&self.is_free[..], self.factor.clone());
        let norms: Vec<f64> = (0..is_free.len()).map(|j| factor.column_norm(j)).collect();
        let damping =
            |j: usize| Some(DAMPING * self.accuracy * norms[j]).filter(|entry| is_free[j] && entry.is_normal());
        factor.damp(&mut Tile::default(), damping);
        let unit = Covariance { factor, deviation: 1.0, is_free };
        // The other columns inflate a parameter's error, and the effect of their own errors on it, by one factor.
        let inflation = |j: usize| norms[j] * vector::norm(&unit.root(j));
        let is_determined = |j: usize| damping(j).is_some() && inflation(j) * self.accuracy <= MOST_ERROR;
        let undetermined: Vec<usize> = (0..is_free.len()).filter(|&j| is_free[j] && !is_determined(j)).collect();
        require!(
            undetermined.is_empty() || self.accuracy < Float::sqrt(f64::EPSILON),
            "the model's slopes are known only to {:.0e} of their size, which leaves the parameters {undetermined:?} \
             undetermined; compute the model more exactly, or fix some of them with `bounds`",
            self.accuracy
        );
        require!(
            undetermined.is_empty(),
            "the data do not determine the parameters {undetermined:?}; remove some, or fix them with `bounds`"
        );
        Ok(Covariance { deviation, ..unit })
    }
}

impl Covariance<'_> {
    /// sR⁻ᵀ`gradient`.
    fn whiten(&self, gradient: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut root: Vec<f64> =
            (0..self.is_free.len()).map(|j| if self.is_free[j] { gradient(j) } else { 0.0 }).collect();
        self.factor.solve_transposed(&mut root);
        vector::scale(&mut root, self.deviation);
        root
    }

    fn root(&self, parameter: usize) -> Vec<f64> {
        self.whiten(|j| f64::from(j == parameter))
    }

    pub(crate) fn standard_error(&self, parameter: usize) -> f64 {
        vector::norm(&self.root(parameter))
    }

    /// The standard error of a function of the parameters that has this `gradient`.
    #[cfg(feature = "std")]
    pub(crate) fn propagate(&self, gradient: &[f64]) -> f64 {
        vector::norm(&self.whiten(|j| gradient[j]))
    }

    pub(crate) fn matrix(&self) -> DMatrix<f64> {
        let roots: Vec<_> = (0..self.is_free.len()).map(|j| self.root(j)).collect();
        DMatrix::from_fn(roots.len(), roots.len(), |i, j| vector::dot(&roots[i], &roots[j]))
    }
}

/// Refuses to estimate the residuals' variance where no row is left over for it.
pub(crate) fn require_freedom(rows: usize, parameters: usize) -> Result<()> {
    require!(rows > parameters, "standard errors need more than {parameters} rows, one for each parameter");
    Ok(())
}

impl<R: Residuals> SumOfSquares<R> {
    /// The covariance of the estimate `x`, which should be the minimum: s²(JᵀJ)⁻¹, with s² = Σ r² / (m - n).
    ///
    /// A differenced Jacobian is taken at two steps, which shows its error. All entries of `x` count as free;
    /// `NonlinearRegression` also allows for bounds, weights and known deviations.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// // The variance of a mean is the sample variance over the count.
    /// let f = from_residuals(3, |mean: &f64, r: &mut [f64]| r.copy_from_slice(&[1.0, 3.0, 5.0].map(|y| mean - y)));
    /// let mean = GradientDescent::least_squares().minimize(&f, 0.0)?.x;
    /// assert!((f.covariance(&mean)?[(0, 0)] - 4.0 / 3.0).abs() < 1e-9);
    /// assert!((f.standard_errors(&mean)?[0].powi(2) - 4.0 / 3.0).abs() < 1e-9);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    ///
    /// # Errors
    /// `InvalidInput` with no more residuals than parameters, and where the data do not determine some parameters or
    /// the Jacobian is too inexact to tell. It lists those parameters.
    pub fn covariance(&self, x: &R::Point) -> Result<DMatrix<f64>> {
        let (information, deviation) = self.information(x)?;
        Ok(information.covariance(deviation)?.matrix())
    }

    /// The square roots of the diagonal of [`covariance`](Self::covariance), with its errors.
    pub fn standard_errors(&self, x: &R::Point) -> Result<Vec<f64>> {
        let (information, deviation) = self.information(x)?;
        let covariance = information.covariance(deviation)?;
        Ok((0..x.entries().len()).map(|j| covariance.standard_error(j)).collect())
    }

    fn information(&self, x: &R::Point) -> Result<(Information, f64)> {
        let (count, parameters, mut rows) = (self.0.count(), x.entries().len(), Linearization::default());
        require_usable_start(x)?;
        self.check_start(x)?;
        require_freedom(count, parameters)?;
        self.evaluate(x, Detail::Accuracy, &mut rows, &mut Context::default())?;
        require!(
            rows.value().is_finite() && rows.gradient().iter().all(|slope| slope.is_finite()),
            "the residuals or their slopes are not finite at x"
        );
        let deviation = Float::sqrt(rows.value() / (count - parameters) as f64);
        Ok((Information::new(&mut rows, vec![true; parameters]), deviation))
    }
}
