//! Residuals from closures.

use super::linearization::Linearization;
use super::residuals::{Residuals, SumOfSquares};
use super::{Context, Hints, closure_type, jacobian};
use crate::error::{Interrupt, Result, require};
use crate::parameters::{Parameters, Scalar, clear};
use alloc::{vec, vec::Vec};
use nalgebra::DMatrix;

/// The objective Σᵢ rᵢ(x)², from a closure that writes `count` residuals.
///
/// The Jacobian comes from central differences, which cost two calls for each variable, and more where the step has to
/// adapt. Every call counts as an evaluation, and none leaves the run's bounds. To give the Jacobian yourself, see
/// [`jacobian`](SumOfSquares::jacobian) and [`from_residual_rows`]; the feature `autodiff` adds `autodiff_residuals`.
///
/// ```
/// use downhill::prelude::*;
///
/// let (times, counts) = ([0.0, 1.0, 2.0, 3.0], [80.0, 40.0, 20.0, 10.0]);
/// let f = from_residuals(4, |&[start, half_life]: &[f64; 2], residuals: &mut [f64]| {
///     for i in 0..4 {
///         residuals[i] = start * (-times[i] / half_life).exp2() - counts[i];
///     }
/// });
/// let [start, half_life] = GradientDescent::least_squares().minimize(&f, [1.0, 3.0])?.x;
/// assert!((start - 80.0).abs() < 1e-10 && (half_life - 1.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn from_residuals<P: Parameters, C: Fn(&P, &mut [P::Scalar])>(
    count: usize,
    residuals: C,
) -> SumOfSquares<ResidualFn<P, C>> {
    SumOfSquares(ResidualFn::new(count, residuals))
}

/// The objective Σᵢ rᵢ(x)², from a closure that returns residual `i` and writes its gradient, which arrives zeroed.
///
/// No Jacobian is stored, so the memory does not grow with `count`. A pass over all rows is one evaluation.
///
/// ```
/// use downhill::prelude::*;
///
/// let f = from_residual_rows(1000, |&[a, k]: &[f64; 2], i, gradient| {
///     let t = i as f64 / 1000.0;
///     *gradient = [(k * t).exp(), a * t * (k * t).exp()];
///     a * (k * t).exp() - 2.0 * t.exp()
/// });
/// assert!((GradientDescent::least_squares().minimize(&f, [1.0, 0.0])?.x[0] - 2.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
pub fn from_residual_rows<P: Parameters, C: Fn(&P, usize, &mut P) -> P::Scalar>(
    count: usize,
    row: C,
) -> SumOfSquares<RowFn<P, C>> {
    SumOfSquares(RowFn::new(count, row))
}

closure_type! {
    /// The residuals of [`from_residuals`].
    ResidualFn, count: usize
}

closure_type! {
    /// The residuals of [`from_residuals`] with their [`jacobian`](SumOfSquares::jacobian).
    JacobianFn, count: usize
}

closure_type! {
    /// The residuals of [`from_residual_rows`].
    RowFn, count: usize
}

impl<P: Parameters, C: Fn(&P, &mut [P::Scalar])> SumOfSquares<ResidualFn<P, C>> {
    /// Replaces the differences by a closure that writes ∂rᵢ/∂xⱼ into entry `(i, j)` of a matrix of zeros.
    /// `testing::check_gradient` tests it.
    ///
    /// ```
    /// use downhill::prelude::*;
    ///
    /// let f = from_residuals(2, |&[x, y]: &[f64; 2], r: &mut [f64]| r.copy_from_slice(&[10.0 * (y - x * x), 1.0 - x]))
    ///     .jacobian(|&[x, _], j| (j[(0, 0)], j[(0, 1)], j[(1, 0)]) = (-20.0 * x, 10.0, -1.0));
    /// assert!(GradientDescent::least_squares().minimize(&f, [-1.2, 1.0])?.value < 1e-28);
    /// # Ok::<(), downhill::Error>(())
    /// ```
    pub fn jacobian<J: Fn(&P, &mut DMatrix<P::Scalar>)>(self, jacobian: J) -> SumOfSquares<JacobianFn<P, (C, J)>> {
        SumOfSquares(JacobianFn::new(self.0.count, (self.0.closure, jacobian)))
    }
}

fn written<T: Scalar>(count: usize, write: impl FnOnce(&mut [T])) -> Vec<T> {
    let mut residuals = vec![T::zero(); count];
    write(&mut residuals);
    residuals
}

/// [`Residuals::linearize`] for residuals that only [`Residuals::try_linearize`] can evaluate.
/// A failure leaves rows missing, which the objective reports.
macro_rules! linearize_by_trying {
    () => {
        fn linearize(&self, x: &Self::Point, rows: &mut Linearization) {
            self.try_linearize(x, rows, &mut Context::default()).ok();
        }
    };
}
#[cfg(feature = "std")]
pub(crate) use linearize_by_trying;

impl<P: Parameters, C: Fn(&P, &mut [P::Scalar])> Residuals for ResidualFn<P, C> {
    type Point = P;

    fn count(&self) -> usize {
        self.count
    }

    linearize_by_trying!();

    fn try_linearize(
        &self,
        x: &P,
        rows: &mut Linearization,
        context: &mut Context<'_, P::Scalar>,
    ) -> Result<(), Interrupt> {
        let mut probe = x.clone();
        let mut function = |entries: &[P::Scalar], residuals: &mut [P::Scalar]| {
            probe.entries_mut().copy_from_slice(entries);
            (self.closure)(&probe, residuals);
        };
        let differenced = jacobian::differentiate(&mut function, x.entries(), self.count, rows.detail(), context)?;
        rows.note_error(differenced.error);
        rows.push_all(&differenced.values, &differenced.columns);
        Ok(())
    }

    fn hints(&self) -> Hints {
        jacobian::HINTS
    }
}

impl<P, C, J> Residuals for JacobianFn<P, (C, J)>
where
    P: Parameters,
    C: Fn(&P, &mut [P::Scalar]),
    J: Fn(&P, &mut DMatrix<P::Scalar>),
{
    type Point = P;

    fn count(&self) -> usize {
        self.count
    }

    linearize_by_trying!();

    fn try_linearize(
        &self,
        x: &P,
        rows: &mut Linearization,
        context: &mut Context<'_, P::Scalar>,
    ) -> Result<(), Interrupt> {
        context.spend(1)?;
        let (residuals, shape) = (written(self.count, |out| self.closure.0(x, out)), (self.count, x.entries().len()));
        let mut jacobian = DMatrix::zeros(shape.0, if rows.needs_gradients() { shape.1 } else { 0 });
        if rows.needs_gradients() {
            self.closure.1(x, &mut jacobian);
            require!(
                jacobian.shape() == shape,
                "the Jacobian's shape is {:?}, but must be {shape:?}",
                jacobian.shape()
            );
        }
        rows.push_all(&residuals, jacobian.as_slice());
        Ok(())
    }
}

impl<P: Parameters, C: Fn(&P, usize, &mut P) -> P::Scalar> Residuals for RowFn<P, C> {
    type Point = P;

    fn count(&self) -> usize {
        self.count
    }

    fn linearize(&self, x: &P, rows: &mut Linearization) {
        let mut gradient = x.clone();
        for i in 0..self.count {
            clear(&mut gradient);
            rows.push((self.closure)(x, i, &mut gradient), gradient.entries());
        }
    }
}
