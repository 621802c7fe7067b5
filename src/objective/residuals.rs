//! Sums of squared residuals.

use super::linearization::{Detail, Linearization};
use super::{Context, Differentiable, Hints, Objective, Value, differentiate_by_trying};
use crate::error::{Interrupt, Result, require};
use crate::parameters::{Parameters, Scalar};

/// Residuals r₁(x), …, rₘ(x) with their gradients. [`SumOfSquares`] makes them an objective.
///
/// For closures, or to leave out the gradients, see [`from_residuals`](super::from_residuals).
///
/// ```
/// use downhill::{objective::Linearization, prelude::*};
///
/// /// The distances of a point from some beacons, less those that were measured.
/// struct Ranges(Vec<([f64; 2], f64)>);
///
/// impl Residuals for Ranges {
///     type Point = [f64; 2];
///     fn count(&self) -> usize { self.0.len() }
///     fn linearize(&self, &[x, y]: &[f64; 2], rows: &mut Linearization) {
///         for &([a, b], measured) in &self.0 {
///             let distance = (x - a).hypot(y - b);
///             rows.push(distance - measured, &[(x - a) / distance, (y - b) / distance]);
///         }
///     }
/// }
///
/// let ranges = Ranges(vec![([0.0, 0.0], 5.0), ([3.0, 0.0], 4.0), ([0.0, 4.0], 3.0)]);
/// let [x, y] = GradientDescent::least_squares().minimize(&SumOfSquares(ranges), [5.0, 5.0])?.x;
/// assert!((x - 3.0).abs() < 1e-12 && (y - 4.0).abs() < 1e-12);
/// # Ok::<(), downhill::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of residuals",
    note = "implement `Residuals`, or wrap a closure in `from_residuals`"
)]
pub trait Residuals {
    /// The type of the argument.
    type Point: Parameters;

    /// The number of residuals, m.
    fn count(&self) -> usize;

    /// [Pushes](Linearization::push) each residual at `x` with its gradient.
    fn linearize(&self, x: &Self::Point, rows: &mut Linearization);

    /// What a run calls. An override must [`spend`](Context::spend) each pass over the residuals.
    #[inline]
    fn try_linearize(
        &self,
        x: &Self::Point,
        rows: &mut Linearization,
        context: &mut Context<'_, <Self::Point as Parameters>::Scalar>,
    ) -> Result<(), Interrupt> {
        context.spend(1)?;
        self.linearize(x, rows);
        Ok(())
    }

    /// The objective's [`hints`](Objective::hints).
    #[inline]
    fn hints(&self) -> Hints {
        Hints::default()
    }
}

/// The objective f(x) = Σᵢ rᵢ(x)², of any [`Residuals`].
///
/// It suits every method and every check, and [`GradientDescent::least_squares`](crate::GradientDescent::least_squares)
/// takes no other.
#[derive(Clone, Copy, Debug)]
pub struct SumOfSquares<R>(pub R);

impl<R: Residuals> SumOfSquares<R> {
    /// Leaves the figures at `x` in `rows`.
    pub(crate) fn evaluate(
        &self,
        x: &R::Point,
        detail: Detail,
        rows: &mut Linearization,
        context: &mut Context<'_, Value<Self>>,
    ) -> Result<Value<Self>, Interrupt> {
        rows.begin(x.entries(), self.0.count(), detail);
        self.0.try_linearize(x, rows, context)?;
        rows.finish(self.0.count())?;
        Ok(Scalar::narrow(rows.value()))
    }
}

impl<R: Residuals> Objective for SumOfSquares<R> {
    type Point = R::Point;

    fn value(&self, x: &R::Point) -> Value<Self> {
        self.try_value(x, &mut Context::default()).unwrap_or(Scalar::narrow(f64::NAN))
    }

    fn check_start(&self, _: &R::Point) -> Result<()> {
        require!(self.0.count() > 0, "there are no residuals");
        Ok(())
    }

    fn try_value(&self, x: &R::Point, context: &mut Context<'_, Value<Self>>) -> Result<Value<Self>, Interrupt> {
        context.with_linearization(|rows, context| self.evaluate(x, Detail::Value, rows, context))
    }

    fn hints(&self) -> Hints {
        self.0.hints()
    }
}

impl<R: Residuals> Differentiable for SumOfSquares<R> {
    differentiate_by_trying!();

    fn try_value_and_gradient(
        &self,
        x: &R::Point,
        gradient: &mut R::Point,
        context: &mut Context<'_, Value<Self>>,
    ) -> Result<Value<Self>, Interrupt> {
        let is_in_run = context.linearization.is_some();
        context.with_linearization(|rows, context| {
            let detail = if is_in_run { rows.wanted_detail(x.entries().len()) } else { Detail::Gradient };
            let value = self.evaluate(x, detail, rows, context)?;
            let entries = gradient.entries_mut().iter_mut().zip(rows.gradient());
            entries.for_each(|(entry, half)| *entry = Scalar::narrow(2.0 * half));
            Ok(value)
        })
    }

    fn is_sum_of_squares(&self) -> bool {
        true
    }
}
